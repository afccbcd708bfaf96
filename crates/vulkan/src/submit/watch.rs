//! Seeing the host's writes to mapped memory, which make no call, by keeping a copy to compare.

use std::ops::Range;

use rustc_hash::FxHashSet;
use warpscope_exec::ranges_used;
use warpscope_memory::{AllocationId, BufferRange};

use crate::record::Operation;

/// The most that is copied for one batch. Small ranges come first: they are the ones that change.
const MAX_BYTES: u64 = 16 << 20;

/// The most runs of changed bytes that are taken from one range.
const MAX_RUNS: usize = 64;

#[derive(Default)]
pub struct MappedSnapshot(Vec<(BufferRange, Vec<u8>)>);

impl MappedSnapshot {
    /// Starts to watch the mappable memory that these operations may use.
    pub fn of<'a>(
        operations: impl Iterator<Item = &'a Operation>,
        mappable: &FxHashSet<AllocationId>,
    ) -> Self {
        let used = operations.flat_map(|operation| match operation {
            Operation::Step(step) => ranges_used(&step.command),
            _ => Vec::new(),
        });
        let mut ranges: Vec<_> = used.map(|(range, _)| range).collect();
        ranges.retain(|range| mappable.contains(&range.allocation.id()));
        ranges.sort_by_key(|range| (range.len, range.device_address()));
        ranges.dedup_by_key(|range| (range.len, range.device_address()));
        let mut total = 0;
        ranges.retain(|range| {
            total += u64::from(range.len);
            total <= MAX_BYTES
        });
        Self(ranges.into_iter().map(|range| (range.clone(), range.to_vec())).collect())
    }

    /// Forgets the changes so far.
    pub fn refresh(&mut self) {
        self.0
            .iter_mut()
            .for_each(|(range, copy)| range.allocation.read(range.offset as usize, copy));
    }

    pub fn take_changes(&mut self) -> Vec<BufferRange> {
        let mut changes = Vec::new();
        for (range, copy) in &mut self.0 {
            let now = range.to_vec();
            if now != *copy {
                let runs = differing_runs(copy, &now).take(MAX_RUNS);
                changes
                    .extend(runs.filter_map(|run| range.slice(run.start as u64, run.len() as u64)));
                *copy = now;
            }
        }
        changes
    }
}

fn differing_runs(before: &[u8], after: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = (end..before.len()).find(|at| before[*at] != after[*at])?;
        end = (start..before.len()).find(|at| before[*at] == after[*at]).unwrap_or(before.len());
        Some(start..end)
    })
}
