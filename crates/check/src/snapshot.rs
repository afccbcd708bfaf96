//! Saved memory, so that a run can be repeated from the same start.

use std::sync::Arc;

use warpscope_memory::{Allocation, BufferRange};

pub struct Snapshot(Vec<(BufferRange, Vec<u8>)>);

impl Snapshot {
    pub fn take<'a>(allocations: impl IntoIterator<Item = &'a Arc<Allocation>>) -> Self {
        let mut distinct: Vec<_> = allocations.into_iter().collect();
        distinct.sort_by_key(|allocation| allocation.id());
        distinct.dedup_by_key(|allocation| allocation.id());
        let ranges: Vec<_> = distinct.into_iter().cloned().map(BufferRange::whole).collect();
        Self::of_ranges(&ranges)
    }

    pub fn of_ranges<'a>(ranges: impl IntoIterator<Item = &'a BufferRange>) -> Self {
        Self(ranges.into_iter().map(|range| (range.clone(), range.to_vec())).collect())
    }

    /// The same memory as it is now.
    pub fn retake(&self) -> Self {
        Self::of_ranges(self.0.iter().map(|(range, _)| range))
    }

    pub fn restore(&self) {
        for (range, bytes) in &self.0 {
            range.allocation.write(range.offset as usize, bytes);
        }
    }
}
