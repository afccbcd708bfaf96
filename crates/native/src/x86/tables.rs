//! What the code reads besides the register file: constants, and each thread's frame.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::assembler::MemoryOperand;
use super::{CONSTANTS, FRAME};
use crate::graph::{Limit, Pattern};

/// The widest vector.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(C, align(64))]
pub(crate) struct Line(pub Pattern);

/// A line of the frame that is filled when memory is bound.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Entry {
    /// The start of a buffer, or of shared memory.
    Pointer(Option<u32>),
    Limit(Limit),
}

/// A list without repeats.
pub(crate) struct Pool<T> {
    pub items: Vec<T>,
    positions: FxHashMap<T, usize>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { items: Vec::new(), positions: FxHashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> Pool<T> {
    fn position(&mut self, item: T) -> i32 {
        let add = || {
            self.items.push(item);
            self.items.len() - 1
        };
        *self.positions.entry(item).or_insert_with(add) as i32
    }
}

const LINE: i32 = size_of::<Line>() as i32;

/// The frame has the entries below its pointer, the first highest, and temporary lines above.
#[derive(Default)]
pub(crate) struct Tables {
    pub constants: Pool<Line>,
    pub entries: Pool<Entry>,
    pub temporaries: usize,
}

impl Tables {
    pub(super) fn constant(&mut self, pattern: Pattern) -> MemoryOperand {
        MemoryOperand::at(CONSTANTS, self.constants.position(Line(pattern)) * LINE)
    }

    pub(super) fn entry(&mut self, entry: Entry) -> MemoryOperand {
        MemoryOperand::at(FRAME, -(self.entries.position(entry) + 1) * LINE)
    }

    pub(super) fn temporary(&mut self, number: usize) -> MemoryOperand {
        self.temporaries = self.temporaries.max(number + 1);
        MemoryOperand::at(FRAME, number as i32 * LINE)
    }
}
