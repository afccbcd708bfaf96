//! The driver's memory that the host can map.
//!
//! The program gets the driver's own pages. So guards stand on them only while the device is idle,
//! and the pattern that shows the host's writes is taken out before the device can see it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use warpscope_commands::Step;
use warpscope_exec::{Mapping, Monitor};
use warpscope_memory::{Allocation, AllocationId, BufferRange};

use crate::host::pattern::{PATTERN, written_by_host};
use crate::host::{RangesByMemory, Watch, ranges_in};

/// Larger memory gets no pattern, as it would take too long to search: if the host reads it past
/// its caches, and if not.
const MOST_PATTERNED: [usize; 2] = [1 << 20, 256 << 20];

const PIECE_BYTES: u32 = 64 << 10;

#[derive(Default)]
pub struct Mapped {
    memories: FxHashMap<AllocationId, Memory>,
    /// The mappings that work in flight uses.
    watches: FxHashMap<AllocationId, Watch>,
    /// The parts that still hold the pattern, or what the host wrote over it.
    patterned: FxHashMap<AllocationId, Vec<Range<u32>>>,
    /// Counts the batches of which it is not known what memory they use.
    epoch: u64,
    /// WebGPU maps a buffer only once the device is done with it, so there is nothing to watch for.
    is_webgpu: bool,
}

struct Memory {
    whole: BufferRange,
    mapping: Arc<Mapping>,
    is_cached: bool,
    /// If this is the current epoch, the device has never used it.
    unused_in: Option<u64>,
    was_mapped: bool,
}

/// What a batch has to do with mapped memory.
#[derive(Default)]
pub struct Uses {
    pub ranges: RangesByMemory,
    /// The pattern has left these, so after the batch a write of zeros could not be seen.
    settled: Vec<BufferRange>,
    /// The batch uses no mapped memory but `ranges`.
    is_exact: bool,
}

impl Mapped {
    pub fn new(is_webgpu: bool) -> Self {
        Self { is_webgpu, ..Self::default() }
    }

    pub fn add(&mut self, allocation: &Arc<Allocation>, mapping: Arc<Mapping>, is_cached: bool) {
        let (whole, unused_in) = (BufferRange::whole(allocation.clone()), Some(self.epoch));
        self.memories.insert(
            allocation.id(),
            Memory { whole, mapping, is_cached, unused_in, was_mapped: false },
        );
    }

    pub fn has(&self, allocation: AllocationId) -> bool {
        self.memories.contains_key(&allocation)
    }

    pub fn is_watching(&self) -> bool {
        !self.watches.is_empty()
    }

    pub fn remove(&mut self, allocation: AllocationId, monitor: &mut Monitor) {
        if let Some(mut watch) = self.watches.remove(&allocation) {
            watch.lift_guard();
            monitor.with_checker(|checker| watch.check_all(checker));
        }
        self.patterned.remove(&allocation);
        self.memories.remove(&allocation);
    }

    /// The program maps it. `None` if the layer has not.
    pub fn map(
        &mut self,
        mirror: &Arc<Allocation>,
        is_attentive: bool,
        monitor: &mut Monitor,
    ) -> Option<*mut u8> {
        let Some(memory) = self.memories.get_mut(&mirror.id()) else {
            monitor.define(&BufferRange::whole(mirror.clone()));
            return None;
        };
        if !std::mem::replace(&mut memory.was_mapped, true) && mirror.starts_undefined() {
            let is_affordable =
                is_attentive && mirror.len() <= MOST_PATTERNED[usize::from(memory.is_cached)];
            if is_affordable && memory.unused_in == Some(self.epoch) {
                memory
                    .mapping
                    .words()
                    .iter()
                    .for_each(|word| word.store(u32::from_ne_bytes(PATTERN), Relaxed));
                self.patterned.insert(mirror.id(), vec![memory.whole.bytes()]);
            } else {
                monitor.define(&memory.whole);
            }
        }
        Some(memory.mapping.host_pointer())
    }

    /// An image lies in it, whose bytes no step will name.
    pub fn add_image(&mut self, allocation: AllocationId, monitor: &mut Monitor) {
        let Some(memory) = self.memories.get_mut(&allocation) else { return };
        memory.unused_in = None;
        let whole = memory.whole.clone();
        if self.patterned.contains_key(&allocation) {
            self.interrupt(monitor);
            self.settle(&whole, monitor).iter().for_each(|range| monitor.define(range));
            self.resume();
        }
    }

    /// Copies a range into the mirror if that is quick, and returns whether it did. No guard may stand.
    pub fn copy_out(&self, range: &BufferRange) -> bool {
        let Some(memory) = self.memories.get(&range.allocation.id()).filter(|it| it.is_cached)
        else {
            return false;
        };
        memory.mapping.copy_to(range);
        true
    }

    /// Lifts the guards, and judges what the host has done since they were set.
    pub fn interrupt(&mut self, monitor: &mut Monitor) {
        if self.is_watching() {
            self.watches.values().for_each(Watch::lift_guard);
            monitor.with_checker(|checker| {
                self.watches.values_mut().for_each(|it| it.check_all(checker))
            });
        }
    }

    /// As `interrupt`, but writes to pages that the batch does not use can wait.
    fn interrupt_for(&mut self, uses: &Uses, monitor: &mut Monitor) {
        if !uses.is_exact || !self.is_watching() {
            return self.interrupt(monitor);
        }
        self.watches.values().for_each(Watch::lift_guard);
        monitor.with_checker(|checker| {
            for (id, watch) in &mut self.watches {
                watch.check(checker, uses.ranges.get(id).map_or(&[], Vec::as_slice));
            }
        });
    }

    fn resume(&self) {
        self.watches.values().for_each(Watch::guard);
    }

    /// After `interrupt`, and the steps of a wait by the host.
    pub fn after_wait(&mut self, monitor: &mut Monitor) {
        if self.is_watching() {
            monitor.with_checker(|checker| self.watches.retain(|_, watch| watch.release(checker)));
            self.resume();
        }
    }

    /// `steps` are a batch's, if they name all the memory that it uses.
    pub fn before_batch(
        &mut self,
        steps: &[Step],
        is_whole: bool,
        looks: bool,
        monitor: &mut Monitor,
    ) -> Uses {
        let looks = looks && !self.is_webgpu;
        let mut uses = Uses { is_exact: looks && is_whole, ..Uses::default() };
        if looks {
            uses.ranges = ranges_in(steps, |id| self.has(id));
            uses.ranges
                .keys()
                .for_each(|id| _ = self.memories.get_mut(id).map(|it| it.unused_in = None));
        }
        self.interrupt_for(&uses, monitor);
        let due = match uses.is_exact {
            true => Vec::from_iter(uses.ranges.values().flatten().cloned()),
            false => {
                self.epoch += 1;
                self.patterned.keys().map(|id| self.memories[id].whole.clone()).collect()
            }
        };
        due.iter().for_each(|range| uses.settled.extend(self.settle(range, monitor)));
        uses
    }

    /// `has_ended` says that the device is idle. If it is not, nothing can be watched.
    pub fn after_batch(&mut self, uses: Uses, has_ended: bool, monitor: &mut Monitor) {
        uses.settled.iter().for_each(|range| monitor.define(range));
        if !has_ended {
            return self.watches.clear();
        }
        for (id, watch) in &mut self.watches {
            match uses.is_exact {
                true => watch.copy_again(uses.ranges.get(id).map_or(&[], Vec::as_slice)),
                false => watch.copy_again(std::slice::from_ref(&self.memories[id].whole)),
            }
        }
        monitor.with_checker(|checker| {
            for (id, ranges) in &uses.ranges {
                let new = || Watch::new(self.memories[id].mapping.clone());
                self.watches.entry(*id).or_insert_with(new).add(checker, ranges);
            }
        });
        self.resume();
    }

    pub fn close(&mut self, monitor: &mut Monitor) {
        self.interrupt(monitor);
        self.watches.clear();
    }

    /// Learns what the host has written in a range, and puts zeros in place of the rest of the
    /// pattern. Returns the parts that had it.
    fn settle(&mut self, range: &BufferRange, monitor: &mut Monitor) -> Vec<BufferRange> {
        let (id, bytes) = (range.allocation.id(), range.bytes());
        let Some(patterned) = self.patterned.remove(&id) else { return Vec::new() };
        let parts = Vec::from_iter(patterned.iter().filter_map(|it| range.within(it.clone())));
        let sides = patterned
            .iter()
            .flat_map(|it| [it.start..it.end.min(bytes.start), it.start.max(bytes.end)..it.end]);
        let rest = Vec::from_iter(sides.filter(|side| !side.is_empty()));
        self.patterned.extend((!rest.is_empty()).then_some((id, rest)));
        let mapping = &self.memories[&id].mapping;
        for part in &parts {
            let pieces = part.bytes().step_by(PIECE_BYTES as usize);
            let pieces =
                pieces.filter_map(|start| part.within(start..start.saturating_add(PIECE_BYTES)));
            pieces
                .flat_map(|piece| written_by_host(mapping, &piece, range))
                .for_each(|it| monitor.define(&it));
            erase_pattern(mapping, part.bytes());
        }
        parts
    }
}

/// A single word may be the host's own data, so only runs are erased.
fn erase_pattern(mapping: &Mapping, bytes: Range<u32>) {
    let words = mapping
        .words()
        .get(bytes.start.div_ceil(4) as usize..bytes.end as usize / 4)
        .unwrap_or_default();
    let (pattern, mut follows) = (u32::from_ne_bytes(PATTERN), false);
    for (at, word) in words.iter().enumerate() {
        let is_pattern = word.load(Relaxed) == pattern;
        if is_pattern
            && (follows || words.get(at + 1).is_some_and(|next| next.load(Relaxed) == pattern))
        {
            // Another thread may be writing it.
            _ = word.compare_exchange(pattern, 0, Relaxed, Relaxed);
        }
        follows = is_pattern;
    }
}
