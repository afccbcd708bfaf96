//! What a segment is told of an access, and the indices that keep it within its memory.

use smallvec::SmallVec;
use warpscope_lanes::Rows;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    /// A variable at these bytes of the workgroup's shared memory.
    Shared { start: u32, len: u32 },
    /// The buffer at this position among those bound.
    Buffer(u32),
    /// A local array from this row on, of `len` bytes for each invocation.
    Private { rows: Rows, first: u32, len: u32 },
}

/// What an index adds to the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub stride: u32,
    pub bound: Option<u32>,
}

/// One scalar of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: u32,
    pub bytes: u32,
}

/// The parts of the element at `offset` plus the terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SegmentAccess {
    pub home: Home,
    pub offset: u32,
    pub terms: SmallVec<[Term; 2]>,
    pub parts: SmallVec<[Part; 4]>,
}

/// Bytes past the start of a buffer, or of shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub buffer: Option<u32>,
    pub displacement: i32,
}

/// The largest outermost index that fits a buffer, whatever the inner ones are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Limit {
    pub buffer: u32,
    /// The bytes that index 0 needs.
    least: u32,
    stride: u32,
    last: u32,
}

impl Limit {
    pub fn within(self, len: u32) -> Option<u32> {
        Some((len.checked_sub(self.least)? / self.stride).min(self.last))
    }
}

/// Keeps displacements within the 31 bits that an instruction has.
const LARGEST_REACH: u64 = 1 << 30;

impl SegmentAccess {
    /// Whether a segment can make it, in memory of `len` bytes that starts at a word.
    pub fn is_possible(&self, stores: bool, len: u32) -> bool {
        let addresses = self.terms.iter().fold(self.offset, |bits, term| bits | term.stride);
        let suits = |part: &Part| {
            (part.bytes == 4 || !stores && matches!(part.bytes, 1 | 2))
                && (addresses | part.offset).is_multiple_of(part.bytes)
        };
        let starts_well = match self.home {
            Home::Shared { start, .. } => start % 4 == 0 && u64::from(start) < LARGEST_REACH,
            Home::Buffer(_) => true,
            Home::Private { rows, .. } => {
                self.parts.iter().all(|part| part.bytes == 4)
                    && 4 * (rows.reach() as u64) < LARGEST_REACH
            }
        };
        starts_well
            && self.parts.iter().all(suits)
            && self.limit().is_some_and(|limit| limit.within(len).is_some())
    }

    pub(super) fn outermost(&self) -> Option<usize> {
        let size = |&at: &usize| (self.terms[at].bound.is_none(), self.terms[at].stride);
        (0..self.terms.len()).max_by_key(size)
    }

    pub(super) fn limit(&self) -> Option<Limit> {
        let span = self.parts.iter().map(|part| u64::from(part.offset) + u64::from(part.bytes));
        let mut least = u64::from(self.offset) + span.max()?;
        let buffer = if let Home::Buffer(buffer) = self.home { buffer } else { 0 };
        let mut limit = Limit { buffer, least: 0, stride: 1, last: 0 };
        for (position, term) in self.terms.iter().enumerate() {
            let last = term.bound.map_or(Some(u32::MAX), |bound| bound.checked_sub(1))?;
            if Some(position) == self.outermost() {
                (limit.stride, limit.last) = (term.stride, last);
            } else {
                least = least.saturating_add(u64::from(last) * u64::from(term.stride));
            }
        }
        (least < LARGEST_REACH && limit.stride > 0)
            .then_some(Limit { least: least as u32, ..limit })
    }

    pub(super) fn location(&self, past: u32) -> Location {
        let (buffer, start) = match self.home {
            Home::Shared { start, .. } => (None, start),
            Home::Buffer(buffer) => (Some(buffer), 0),
            Home::Private { .. } => panic!("a local array has no addresses"),
        };
        Location { buffer, displacement: (start + past) as i32 }
    }

    pub(super) fn has_word_strides(&self) -> bool {
        self.terms.iter().all(|term| term.stride % 4 == 0)
    }
}
