//! Local arrays. They lie in the register file, with a row of all the lanes for each word, so an
//! access at a uniform index moves one vector.

use warpscope_lanes::Rows;
use warpscope_ops::Op;

use super::{Graph, Home, Node, SegmentAccess, Value};
use crate::x86::opcodes::*;

/// In words past the first lane's place in the register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cells {
    pub start: u32,
    /// A uniform one leads to a row, and a varying one to each lane's word.
    pub offsets: Option<Value>,
}

impl Graph {
    pub(super) fn load_private(&mut self, access: &SegmentAccess, indices: &[Value]) -> Vec<Value> {
        let (rows, offsets) = self.row_offsets(access, indices);
        let offsets = offsets.map(|it| if self.varies(it) { self.in_memory(it) } else { it });
        let load = |start| {
            let cells = Cells { start, offsets };
            self.stored.get(&cells).copied().unwrap_or_else(|| {
                let value = self.add(Node::LoadPrivate(cells));
                self.forbid_unset(value);
                value
            })
        };
        starts(rows, access).map(load).collect()
    }

    pub(super) fn store_private(
        &mut self,
        access: &SegmentAccess,
        indices: &[Value],
        values: &[Value],
    ) {
        let (rows, offsets) = self.row_offsets(access, indices);
        for (start, &value) in starts(rows, access).zip(values) {
            self.forbid_unset(value);
            let (offsets, value) = match offsets {
                // Inactive lanes store to the spare row, which saves a branch for each.
                Some(offsets) if self.varies(offsets) => {
                    let (active, spare) =
                        (self.add(Node::Active), self.constant(rows.spare() - start));
                    let offsets = self.select(active, offsets, spare);
                    (Some(self.in_memory(offsets)), self.in_memory(value))
                }
                _ => (offsets, value),
            };
            let cells = Cells { start, offsets };
            self.stored.extend(offsets.is_none().then_some((cells, value)));
            self.add(Node::StorePrivate(cells, value));
        }
    }

    /// From now on it gives up on a vector that loads this word from a local array, or stores it there.
    pub fn reserve_for_unset(&mut self, word: u32) {
        self.unset = Some(word);
    }

    fn forbid_unset(&mut self, value: Value) {
        if let Some(unset) = self.unset
            && self.word_of(value).is_none_or(|word| word == unset)
        {
            let unset = self.constant(unset);
            let is_unset = self.operation(Op::Eq, &[value, unset]);
            self.forbid(is_unset);
        }
    }

    fn row_offsets(&mut self, access: &SegmentAccess, indices: &[Value]) -> (Rows, Option<Value>) {
        let Home::Private { rows, first, len } = access.home else {
            panic!("it is no local array")
        };
        assert!(access.is_possible(true, len) && first + len / 4 <= rows.count());
        self.register_words = self.register_words.max(rows.reach());
        let outer_limit = access.limit().and_then(|limit| limit.within(len));
        let mut sum = None;
        for (position, (term, &index)) in access.terms.iter().zip(indices).enumerate() {
            let limit = match Some(position) == access.outermost() {
                true => outer_limit,
                false => term.bound.map(|bound| bound - 1),
            };
            let limit = self.constant(limit.expect("a possible access fits"));
            let clamped = self.clamp(index, limit);
            let offset = self.times(clamped, term.stride / 4 * rows.lanes());
            sum = Some(sum.map_or(offset, |sum| self.binary(ADD, sum, offset)));
        }
        if let Some(varying) = sum.filter(|&sum| self.varies(sum)) {
            let lanes = self.pattern(|lane| lane);
            sum = Some(self.binary(ADD, varying, lanes));
        }
        (rows, sum)
    }
}

/// Where each part's row starts if all indices are zero.
fn starts(rows: Rows, access: &SegmentAccess) -> impl Iterator<Item = u32> {
    let first = if let Home::Private { first, .. } = access.home { first } else { 0 };
    access.parts.iter().map(move |part| rows.start(first + (access.offset + part.offset) / 4))
}
