//! Chooses how many vectors a strip has. More hide the time that each result takes, and share the
//! scalar work, but they need that many times the registers.

use rustc_hash::FxHashMap;
use warpscope_kernel::{Kind, Type, Value};

use super::Analysis;
use crate::Place;

/// The values that four vectors each leave room for, and what an elementary function holds besides.
const MOST_FOR_FOUR: u32 = 3;
const ELEMENTARY: u32 = 2;
/// In instructions for a vector. Below the first, a strip's own overhead counts for more than any
/// spills. Past the second, the code's size does.
const LITTLE_WORK: u32 = 16;
const MUCH_WORK: u32 = 900;

impl Analysis<'_> {
    pub(super) fn vectors_for(&self, start: Place, end: Place, work: u32) -> usize {
        match work {
            MUCH_WORK.. => 1,
            _ if work <= LITTLE_WORK && start.block == end.block => 4,
            _ if self.most_alive(start, end) <= MOST_FOR_FOUR => 4,
            _ => 2,
        }
    }

    /// About the most varying values that a region's code holds at once. Inputs stay in memory.
    fn most_alive(&self, start: Place, end: Place) -> u32 {
        let size = |value: Value| match self.function.values.type_of(value) {
            _ if !self.varies(value) => 0,
            Type::Double => 2,
            Type::Word | Type::Bool => 1,
        };
        let (mut uses_left, mut alive, mut most) = (FxHashMap::<Value, u32>::default(), 0, 0);
        let mut step = |read: &mut dyn Iterator<Item = Value>, made: &[Value], extra: u32| {
            for value in read {
                let Some(left) = uses_left.get_mut(&value) else { continue };
                *left -= 1;
                alive -= if *left == 0 { size(value) } else { 0 };
            }
            for &value in made.iter().filter(|value| self.uses[value.index()] > 0) {
                uses_left.insert(value, self.uses[value.index()]);
                alive += size(value);
            }
            most = most.max(alive + extra);
        };
        for (block, range) in self.pieces(start, end) {
            let contents = &self.function.blocks[block];
            if block > start.block {
                step(&mut std::iter::empty(), &contents.params, 0);
            }
            for instruction in &contents.instructions[range] {
                let is_long =
                    matches!(instruction.kind, Kind::Op(_)) && self.work(instruction) > Some(10);
                step(
                    &mut instruction.args.iter().copied(),
                    &instruction.results,
                    if is_long { ELEMENTARY } else { 0 },
                );
            }
            if block < end.block {
                let has_mask = contents.terminator.condition().is_some_and(|it| self.varies(it));
                step(&mut contents.terminator.uses(), &[], has_mask.into());
            }
        }
        most
    }
}
