//! The bytes of a buffer that unfinished commands use.

use std::collections::BTreeMap;
use std::ops::Range;

/// Disjoint runs of bytes, by their start: the end of each, and the time of its last use.
#[derive(Default)]
pub struct Runs(BTreeMap<u32, (u32, u64)>);

impl Runs {
    /// The parts that lie in `bytes`, in ascending order and with their times.
    pub fn within(&self, bytes: Range<u32>) -> impl Iterator<Item = (Range<u32>, u64)> {
        let first = self.0.range(..=bytes.start).next_back().map_or(bytes.start, |(&at, _)| at);
        let near = self.0.range(first..bytes.end.max(first));
        near.map(move |(&start, &(end, time))| (start.max(bytes.start)..end.min(bytes.end), time))
            .filter(|(part, _)| !part.is_empty())
    }

    /// Whether each of these bytes was used after a time.
    pub fn cover(&self, bytes: Range<u32>, since: u64) -> bool {
        let recent = self.within(bytes.clone()).filter(|&(_, time)| time > since);
        recent.map(|(part, _)| part.len()).sum::<usize>() == bytes.len()
    }

    pub fn insert(&mut self, bytes: Range<u32>, time: u64) {
        let Range { mut start, end } = bytes;
        if start >= end {
            return;
        }
        self.split(end);
        self.split(start);
        while let Some((&covered, _)) = self.0.range(start..end).next() {
            self.0.remove(&covered);
        }
        if let Some((&before, &run)) = self.0.range(..start).next_back()
            && run == (start, time)
        {
            start = before;
        }
        self.0.insert(start, (end, time));
    }

    fn split(&mut self, at: u32) {
        if let Some((_, run)) = self.0.range_mut(..at).next_back().filter(|(_, run)| run.0 > at) {
            let rest = std::mem::replace(run, (at, run.1));
            self.0.insert(at, rest);
        }
    }

    /// Drops those that were last used at this time or before.
    pub fn retire(&mut self, time: u64) {
        self.0.retain(|_, (_, last)| *last > time);
    }
}
