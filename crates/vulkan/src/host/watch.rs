//! What the host does to mapped memory while work that uses it is in flight.
//!
//! Its writes show against a copy of each page that the work used. Its reads show as faults, since
//! the bytes that the work wrote are guarded. The checker judges both.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use warpscope_check::Checker;
use warpscope_commands::{Command, Holder, HostPath};
use warpscope_exec::{HostAccess, Mapping};
use warpscope_memory::BufferRange;

use crate::tracker::step;

const PATH: HostPath = HostPath::Mapped { coherent: true };

pub struct Watch {
    mapping: Arc<Mapping>,
    /// By the offset of their end.
    pages: BTreeMap<u32, Page>,
}

struct Page {
    range: BufferRange,
    copy: Vec<u8>,
    written: Vec<Range<u32>>,
    /// The parts of it that commands have bound, under their resources' names.
    bound: SmallVec<[BufferRange; 1]>,
}

/// Returns whether it is a race.
fn note_access(checker: &mut Checker, range: BufferRange, is_write: bool) -> bool {
    let (holder, path) = (Holder::Buffer, PATH);
    let access = match is_write {
        true => Command::HostWrite { holder, range, bytes: Vec::new(), path },
        false => Command::HostRead { holder, range, path },
    };
    checker.note_host_access(&step("the host", access))
}

impl Page {
    fn check_writes(&mut self, mapping: &Mapping, checker: &mut Checker) {
        if mapping.holds(self.range.bytes(), &self.copy) {
            return;
        }
        let before = std::mem::replace(&mut self.copy, mapping.read(self.range.bytes()));
        let runs = differing_runs(&before, &self.copy, self.range.offset);
        let mut writes =
            runs.flat_map(|run| self.bound.iter().filter_map(move |it| it.within(run.clone())));
        // One race stands for the page.
        writes.any(|range| note_access(checker, range, true));
    }
}

impl Watch {
    pub fn new(mapping: Arc<Mapping>) -> Self {
        Self { mapping, pages: BTreeMap::new() }
    }

    fn pages_in(&self, bytes: Range<u32>) -> impl Iterator<Item = (&u32, &Page)> {
        let from_start = self.pages.range(bytes.start.saturating_add(1)..);
        from_start.take_while(move |(_, page)| page.range.offset < bytes.end)
    }

    fn check_faults(&self, checker: &mut Checker) {
        for HostAccess { bytes, is_write } in self.mapping.take_races() {
            let bound = self.pages_in(bytes.clone()).flat_map(|(_, page)| &page.bound);
            let mut ranges = bound.filter_map(|bound| bound.within(bytes.clone()));
            ranges.any(|range| note_access(checker, range, is_write));
        }
    }

    /// Judges all that the host has done since it was last asked.
    pub fn check_all(&mut self, checker: &mut Checker) {
        self.check_faults(checker);
        self.pages.values_mut().for_each(|page| page.check_writes(&self.mapping, checker));
    }

    /// As `check_all`, but writes outside these ranges can wait.
    pub fn check(&mut self, checker: &mut Checker, ranges: &[BufferRange]) {
        self.check_faults(checker);
        let mapping = self.mapping.clone();
        self.visit(ranges, |page| page.check_writes(&mapping, checker));
    }

    /// Visits each page of the ranges once. They are sorted by their offsets.
    fn visit(&mut self, ranges: &[BufferRange], mut visit: impl FnMut(&mut Page)) {
        let mut done = 0;
        for range in ranges {
            let from_start = self.pages.range_mut(range.offset.max(done).saturating_add(1)..);
            for (end, page) in from_start.take_while(|(_, it)| it.range.offset < range.bytes().end)
            {
                done = *end;
                visit(page);
            }
        }
    }

    /// After work has run that may have used these ranges.
    pub fn add(&mut self, checker: &mut Checker, ranges: &[BufferRange]) {
        // The ranges are sorted by their offsets, so pages up to here have their copies.
        let mut copied = 0;
        for range in ranges {
            let whole = BufferRange::whole(range.allocation.clone());
            for used in checker.in_flight(range) {
                let Some(part) = range.within(used.bytes.clone()) else { continue };
                let end = used.bytes.end.min(whole.len);
                let page = self.pages.entry(end).or_insert_with(|| {
                    let offset = used.bytes.start;
                    let range = BufferRange { offset, len: end - offset, ..whole.clone() };
                    Page { range, copy: Vec::new(), written: Vec::new(), bound: SmallVec::new() }
                });
                if end > copied {
                    self.mapping.read_into(page.range.bytes(), &mut page.copy);
                    (page.written, copied) = (used.written, end);
                }
                if page.bound.iter().all(|known| known.bytes() != part.bytes()) {
                    page.bound.push(part);
                }
            }
        }
    }

    /// After the host has waited. Returns whether any work is still in flight.
    pub fn release(&mut self, checker: &mut Checker) -> bool {
        self.pages.retain(|_, page| {
            let used = checker.in_flight(&page.range);
            let is_used = !used.is_empty();
            page.written = used.into_iter().flat_map(|used| used.written).collect();
            is_used
        });
        !self.pages.is_empty()
    }

    /// Takes what the pages of these ranges hold now for the device's doing.
    pub fn copy_again(&mut self, ranges: &[BufferRange]) {
        let mapping = self.mapping.clone();
        self.visit(ranges, |page| mapping.read_into(page.range.bytes(), &mut page.copy));
    }

    pub fn lift_guard(&self) {
        self.mapping.guard([]);
    }

    /// Call it after `add` and `release`.
    pub fn guard(&self) {
        self.mapping.guard(self.pages.values().flat_map(|page| page.written.iter().cloned()));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.lift_guard();
    }
}

/// As offsets from `first`.
fn differing_runs(before: &[u8], after: &[u8], first: u32) -> impl Iterator<Item = Range<u32>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = (end..before.len()).find(|at| before[*at] != after[*at])?;
        end = (start..before.len()).find(|at| before[*at] == after[*at]).unwrap_or(before.len());
        Some(first + start as u32..first + end as u32)
    })
}
