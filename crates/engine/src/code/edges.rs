//! How lanes leave a block, and the moves that set the next block's parameters.

use std::collections::HashMap;

use warpscope_kernel::flow::{Flow, Incoming};
use warpscope_kernel::{Kernel, Source, Terminator};
use warpscope_lanes::{Loop, Slot};

use super::Slots;
use crate::Simd;

pub(crate) enum Exit {
    Return,
    Jump(Jump),
    Branch(Slot, Box<[Jump; 2]>),
}

pub(crate) struct Jump {
    pub target: u32,
    pub moves: Vec<Move>,
    /// One of the moves reads an undefined value.
    pub reads_undefined: bool,
    pub goes_back: bool,
    /// The index in `Facts::waiting_loops` of the loop that it closes.
    pub closes_wait: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub copy: Loop,
    /// Inactive lanes keep their values.
    pub masked: bool,
}

impl Move {
    pub fn new(simd: Simd, to: Slot, from: Slot, masked: bool) -> Self {
        let masked = masked && !to.is_uniform();
        Self { copy: Loop::copy(simd, to, from, masked), masked }
    }
}

pub(super) struct Edges<'a> {
    pub kernel: &'a Kernel,
    pub flow: &'a Flow,
    pub simd: Simd,
    /// By type and uniformity: a register for breaking cycles.
    pub spares: [Option<Slot>; 6],
}

impl Edges<'_> {
    pub fn exit(&mut self, slots: &mut Slots, block: usize) -> Exit {
        let terminator = &self.kernel.function.blocks[block].terminator;
        let mut jump = |edge| self.jump(slots, Incoming { block, edge });
        match terminator {
            Terminator::Return => Exit::Return,
            Terminator::Jump(_) => Exit::Jump(jump(0)),
            Terminator::Branch { condition, .. } => {
                let jumps = Box::new([jump(0), jump(1)]);
                Exit::Branch(slots.operand(*condition), jumps)
            }
        }
    }

    fn jump(&mut self, slots: &mut Slots, from: Incoming) -> Jump {
        let function = &self.kernel.function;
        let edge = &function.blocks[from.block].terminator.edges()[from.edge];
        let target = edge.target.index();
        let goes_back = target <= from.block;
        // No lane waits at the target yet, so the moves may overwrite inactive lanes.
        let is_first = self.flow.incoming[target][0] == from
            && self.flow.loops_left(from.block, target).next().is_none()
            && function.blocks[from.block]
                .terminator
                .edges()
                .iter()
                .filter(|e| e.target == edge.target)
                .count()
                == 1;
        let pairs = (function.blocks[target].params.iter().zip(&edge.args))
            .filter_map(|(&param, &arg)| Some((slots.find(param)?, slots.operand(arg))))
            .filter(|(to, from)| to != from)
            .collect();
        let moves = self.in_order(slots, pairs).into_iter();
        let mut waits = self.kernel.facts.waiting_loops.iter();
        Jump {
            target: edge.target.0,
            moves: moves
                .map(|(to, from)| Move::new(self.simd, to, from, !goes_back && !is_first))
                .collect(),
            reads_undefined: edge
                .args
                .iter()
                .any(|&arg| function.values.source(arg) == Source::Undefined),
            goes_back,
            closes_wait: waits.position(|wait| goes_back && *wait.blocks.start() == edge.target),
        }
    }

    /// Orders moves that happen at once so that none overwrites what another has still to read.
    fn in_order(&mut self, slots: &mut Slots, pairs: Vec<(Slot, Slot)>) -> Vec<(Slot, Slot)> {
        let mut readers: HashMap<usize, u32> = HashMap::new();
        pairs.iter().for_each(|(_, from)| *readers.entry(from.id()).or_default() += 1);
        let (mut left, mut ordered) = (pairs, Vec::new());
        while let Some(&(blocked, _)) = left.first() {
            let before = ordered.len();
            left.retain(|&(to, from)| {
                let is_read = readers.get(&to.id()).is_some_and(|&count| count > 0);
                if !is_read {
                    ordered.push((to, from));
                    readers.entry(from.id()).and_modify(|count| *count -= 1);
                }
                is_read
            });
            if ordered.len() == before {
                let (ty, uniform) = (blocked.ty(), blocked.is_uniform());
                let spare = &mut self.spares[ty as usize * 2 + usize::from(uniform)];
                let spare = *spare.get_or_insert_with(|| slots.layout.add(ty, uniform));
                ordered.push((spare, blocked));
                left.iter_mut().filter(|pair| pair.1 == blocked).for_each(|pair| pair.1 = spare);
                readers.remove(&blocked.id());
            }
        }
        ordered
    }
}
