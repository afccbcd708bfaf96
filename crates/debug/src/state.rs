//! What a unit's invocations hold at one moment, and the changes that lead to the next.

use std::sync::Arc;

use warpscope_engine::MarkEvent;
use warpscope_kernel::{Access, Function, Mark, MemoryShape, Point, Storage, VariableId};
use warpscope_memory::Allocation;

/// A cell holds a word, or this.
const UNSET: u64 = u64::MAX;

/// The tables of cells: one by word of shared memory, one by position, and then one for each
/// variable, by word and then by position.
const SHARED: usize = 0;
const STATUS: usize = 1;
const VARIABLES: usize = 2;

/// Why an invocation cannot run, with the statement that it ran last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    AtBarrier(Point),
    Finished(Point),
}

#[derive(Default)]
pub(crate) struct State {
    /// How many positions there are.
    width: usize,
    /// A table grows as it is written.
    tables: Vec<Vec<u64>>,
}

/// The values that places held on the other side of a step. Swapping them in crosses the step, and
/// leaves in the change what crosses it back.
pub(crate) enum Change {
    Cells {
        table: usize,
        indices: Vec<u32>,
        values: Vec<u64>,
    },
    /// Words by their byte offsets. The last of an allocation may be cut short.
    Memory {
        allocation: Arc<Allocation>,
        words: Vec<(u32, [u8; 4])>,
    },
}

impl Change {
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Cells { indices, .. } => 12 * indices.capacity(),
                Self::Memory { words, .. } => 8 * words.capacity(),
            }
    }

    /// A place may be listed twice, so undoing goes through the list from its end.
    pub fn swap(&mut self, state: &mut State, is_undo: bool) {
        let order =
            |count: usize| (0..count).map(move |at| if is_undo { count - 1 - at } else { at });
        match self {
            Self::Cells { table, indices, values } => {
                for at in order(indices.len()) {
                    std::mem::swap(
                        &mut state.tables[*table][indices[at] as usize],
                        &mut values[at],
                    );
                }
            }
            Self::Memory { allocation, words } => {
                for at in order(words.len()) {
                    let (offset, other) = words[at];
                    words[at].1 = word_at(allocation, offset);
                    let length = (allocation.len() - offset as usize).min(4);
                    allocation.write(offset as usize, &other[..length]);
                }
            }
        }
    }
}

pub(crate) fn word_at(allocation: &Allocation, offset: u32) -> [u8; 4] {
    let mut word = [0; 4];
    let length = (allocation.len() - offset as usize).min(4);
    allocation.read(offset as usize, &mut word[..length]);
    word
}

/// Writes one table, and keeps the old values if they are wanted.
struct Writer<'a> {
    cells: &'a mut Vec<u64>,
    table: usize,
    old: Option<(Vec<u32>, Vec<u64>)>,
}

impl Writer<'_> {
    #[inline(always)]
    fn set(&mut self, index: usize, value: u64) {
        if index >= self.cells.len() {
            self.cells.resize((index + 1).next_multiple_of(256), UNSET);
        }
        let before = std::mem::replace(&mut self.cells[index], value);
        if let Some((indices, values)) = self.old.as_mut().filter(|_| before != value) {
            indices.push(index as u32);
            values.push(before);
        }
    }

    fn finish(self) -> Option<Change> {
        let (indices, values) = self.old.filter(|(indices, _)| !indices.is_empty())?;
        Some(Change::Cells { table: self.table, indices, values })
    }
}

impl State {
    /// As a unit starts.
    pub fn reset(&mut self, width: usize) {
        self.width = width;
        self.tables.iter_mut().for_each(Vec::clear);
    }

    pub fn zero_shared_variables(&mut self, function: &Function) {
        let mut writer = self.writer(SHARED, false);
        for variable in &function.variables {
            if let Storage::Shared { bytes, zeroed: true } = &variable.storage {
                (bytes.start / 4..bytes.end.div_ceil(4)).for_each(|at| writer.set(at as usize, 0));
            }
        }
    }

    fn writer(&mut self, table: usize, is_logged: bool) -> Writer<'_> {
        self.tables.resize_with(self.tables.len().max(table + 1), Vec::new);
        Writer { cells: &mut self.tables[table], table, old: is_logged.then(Default::default) }
    }

    #[inline]
    fn cell(&self, table: usize, index: usize) -> Option<u64> {
        self.tables.get(table)?.get(index).copied().filter(|&cell| cell != UNSET)
    }

    #[inline]
    pub fn private_word(&self, variable: VariableId, word: usize, position: u32) -> Option<u64> {
        self.cell(VARIABLES + variable.index(), word * self.width + position as usize)
    }

    pub fn shared_word(&self, word: usize) -> Option<u64> {
        self.cell(SHARED, word)
    }

    pub fn status(&self, position: u32) -> Option<Status> {
        let cell = self.cell(STATUS, position as usize)?;
        let point = Point { statement: (cell >> 32) as u32, call: cell as u32 >> 1 };
        Some(if cell & 1 == 1 { Status::Finished(point) } else { Status::AtBarrier(point) })
    }

    pub fn set_status(
        &mut self,
        each: impl Iterator<Item = (u32, Option<Status>)>,
    ) -> Option<Change> {
        let packed = |point: Point| u64::from(point.statement) << 32 | u64::from(point.call) << 1;
        let mut writer = self.writer(STATUS, true);
        for (position, status) in each {
            let cell = match status {
                Some(Status::AtBarrier(point)) => packed(point),
                Some(Status::Finished(point)) => packed(point) | 1,
                None => UNSET,
            };
            writer.set(position as usize, cell);
        }
        writer.finish()
    }

    /// Takes over the words at these byte offsets.
    pub fn copy_shared(&mut self, shared: &Allocation, offsets: &[u32]) -> Option<Change> {
        let mut writer = self.writer(SHARED, true);
        for &offset in offsets {
            writer.set(offset as usize / 4, u32::from_le_bytes(word_at(shared, offset)).into());
        }
        writer.finish()
    }

    /// Follows a mark that gives a private variable a value, or takes it away.
    pub fn assign(
        &mut self,
        function: &Function,
        event: &MarkEvent<'_>,
        first_lane: u32,
        is_logged: bool,
    ) -> Option<Change> {
        let mark = function.site(event.site).mark()?;
        let (width, first_lane) = (self.width, first_lane as usize);
        let mut writer = self.writer(VARIABLES + function.assigned_by(mark)?.index(), is_logged);
        let Mark::Access(marked) = mark else {
            for row in (0..writer.cells.len()).step_by(width) {
                let indices = event.lanes.lanes().map(|lane| row + first_lane + lane);
                let length = writer.cells.len();
                indices.filter(|&at| at < length).for_each(|at| writer.set(at, UNSET));
            }
            return writer.finish();
        };
        let shape = function.site(marked.site).access().and_then(Access::memory)?;
        for lane in event.lanes.lanes() {
            let Some(address) = address(shape, event, lane) else { continue };
            for (argument, part) in (1 + shape.indices.len()..).zip(&shape.parts) {
                let bits = event.argument(argument, lane);
                let index = (address + part.offset as usize) / 4 * width + first_lane + lane;
                writer.set(index, bits & 0xffff_ffff);
                if part.bytes == 8 {
                    writer.set(index + width, bits >> 32);
                }
            }
        }
        writer.finish()
    }
}

/// `None` if an index is out of bounds, so that the engine dropped the store.
#[inline]
fn address(shape: &MemoryShape, event: &MarkEvent<'_>, lane: usize) -> Option<usize> {
    (1..).zip(&shape.indices).try_fold(shape.offset as usize, |address, (argument, index)| {
        let at = event.argument(argument, lane) as u32;
        (at < index.bound?).then(|| address + at as usize * index.stride as usize)
    })
}
