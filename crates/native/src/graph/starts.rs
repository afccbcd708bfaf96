//! Indices that follow one progression through a whole vector. Its first lane then stands for all,
//! and scalar instructions do the rest.

use smallvec::SmallVec;

use super::{Graph, Node, Progression, Value};
use crate::x86::opcodes::{ADD, MULTIPLY, SHIFT_LEFT};

/// Kept small, since each costs a few instructions in every access.
const MOST_ADDENDS: usize = 4;
const DEEPEST: u32 = 6;

/// Values, each with its factor.
pub(crate) type Addends = SmallVec<[(Value, u32); 2]>;

impl Graph {
    /// The index of the first lane. It gives up unless the active lanes follow from that as
    /// guessed, and all would be within the limit.
    pub(super) fn start_within(&mut self, index: Value, limit: Value, guess: Progression) -> Value {
        let mut addends = Addends::new();
        self.take_apart(index, 1, DEEPEST, &mut addends);
        if addends.iter().filter(|(value, _)| self.varies(*value)).count() > MOST_ADDENDS {
            addends = [(index, 1)][..].into();
        }
        for &(value, _) in &addends {
            if let Some(guess) = self.guesses.get(&value).copied().filter(|guess| !guess.is_proven)
            {
                let firsts = self.firsts(value, self.width.lanes() as u32);
                let expected = self.count_up(firsts, guess.progression);
                self.add(Node::Guard(expected, value));
            }
        }
        let (start, highest) = (self.scalar(addends), self.highest_first(limit, guess));
        self.add(Node::AtMost(start, highest));
        start
    }

    /// Indices that are sums of the same values share the tests of those.
    fn take_apart(&self, value: Value, factor: u32, depth: u32, addends: &mut Addends) {
        let mut parts = Addends::new();
        match self.nodes[value.index()] {
            _ if depth == 0 || !self.varies(value) => {}
            Node::Binary(ADD, a, b) => parts.extend([(a, 1), (b, 1)]),
            Node::Binary(MULTIPLY, a, b) => parts.extend(self.word_of(b).map(|word| (a, word))),
            Node::Binary(SHIFT_LEFT, a, b) => {
                parts.extend(self.word_of(b).and_then(|count| Some((a, 1u32.checked_shl(count)?))));
            }
            _ => {}
        }
        let step = parts.iter().try_fold(0, |sum: u32, &(part, factor)| {
            Some(sum.wrapping_add(self.whole_step(part)?.wrapping_mul(factor)))
        });
        if parts.is_empty() || step != self.whole_step(value) {
            return addends.push((value, factor));
        }
        for (part, own) in parts {
            self.take_apart(part, factor.wrapping_mul(own), depth - 1, addends);
        }
    }

    /// The step that a value is likely to have through a whole vector.
    fn whole_step(&self, value: Value) -> Option<u32> {
        if !self.varies(value) {
            return Some(0);
        }
        let Progression { band, step } = self.guesses.get(&value)?.progression;
        (band as usize >= self.width.lanes()).then_some(step)
    }

    /// The sum of the first lanes. Some addend must vary.
    pub(super) fn scalar(&mut self, addends: Addends) -> Value {
        let (mut varying, uniform): (Addends, Addends) =
            addends.into_iter().partition(|&(value, _)| self.varies(value));
        varying.iter_mut().for_each(|(value, _)| *value = self.in_memory(*value));
        let sum = uniform.into_iter().fold(None, |sum, (value, factor)| {
            let product = self.times(value, factor);
            Some(sum.map_or(product, |sum| self.binary(ADD, sum, product)))
        });
        varying.extend(sum.map(|sum| (sum, 1)));
        match varying[..] {
            [(value, 1)] => value,
            _ => self.add(Node::Scalar(varying)),
        }
    }

    /// The same words, where scalar instructions can read them.
    pub(super) fn in_memory(&mut self, value: Value) -> Value {
        match self.nodes[value.index()] {
            Node::Input(_) | Node::Scalar(..) | Node::Offsets(_) if self.varies(value) => value,
            _ => self.add(Node::Offsets(value)),
        }
    }
}
