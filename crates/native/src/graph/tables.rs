//! Constant tables that are small enough to look up by permuting vectors.

use super::{Graph, Node, SegmentAccess, Value};
use crate::x86::opcodes::*;

/// Past this a permutation and a blend for each cost more than a load for each lane.
const MOST_VECTORS: usize = 4;

impl Graph {
    /// Gives each part of a load from these words, unless there are too many.
    pub fn look_up(
        &mut self,
        table: &[u32],
        access: &SegmentAccess,
        indices: &[Value],
    ) -> Option<Vec<Value>> {
        let ([term], &[index]) = (&access.terms[..], indices) else { return None };
        let last = access.limit()?.within(4 * table.len() as u32)?;
        let is_words = access.is_possible(true, 4 * table.len() as u32);
        if !is_words || !self.varies(index) || last as usize >= MOST_VECTORS * self.width.lanes() {
            return None;
        }
        let limit = self.constant(last);
        let index = self.clamp(index, limit);
        let columns = access.parts.iter().map(|part| {
            let word = |at| table[((access.offset + part.offset + at * term.stride) / 4) as usize];
            self.choose(&Vec::from_iter((0..=last).map(word)), index)
        });
        Some(columns.collect())
    }

    fn choose(&mut self, words: &[u32], index: Value) -> Value {
        if words.len() <= self.width.lanes() {
            let pattern = std::array::from_fn(|at| words.get(at).copied().unwrap_or(0));
            let table = self.add(Node::Table(pattern));
            return self.binary(PERMUTE, index, table);
        }
        let half = words.len().next_power_of_two() / 2;
        let [low, high] = [&words[..half], &words[half..]].map(|words| self.choose(words, index));
        let bit = self.with(SHIFT_LEFT, index, 31 - half.ilog2());
        let is_high = self.with(SHIFT_SIGNED, bit, 31);
        self.select(is_high, high, low)
    }
}
