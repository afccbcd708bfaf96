//! Follows a few workgroups closely: what their first-level cache catches, which memory they
//! reach, and where their atomics queue. All of it feeds estimates, and none the exact counts.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_engine::{AccessEvent, Batch};
use warpscope_memory::AllocationId;

use super::Lanes;
use super::requests::{LINE_SECTORS, Request, most_alike, queueing, sectors_of};
use crate::counts::Reuse;
use crate::{Operation, scatter};

/// The lines of first-level cache that one workgroup can count on.
const CACHE_LINES: usize = 1024;
const MOST_ATOMIC_LINES: usize = 1 << 16;

/// How the followed workgroups used one allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct AllocationUse {
    pub sectors: Range<u32>,
    /// Sectors that went past the first-level cache, by site.
    pub missed: FxHashMap<u32, f64>,
}

/// The atomics on one line.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LineAtomics {
    pub turns: f64,
    pub batches: u64,
    last_batch: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Footprints {
    /// Workgroups that share a batch count once.
    pub followed: u64,
    pub allocations: FxHashMap<AllocationId, AllocationUse>,
    pub queues: FxHashMap<(AllocationId, u32), LineAtomics>,
}

#[derive(Default)]
pub(super) struct Locality {
    pub footprints: Footprints,
    /// Direct-mapped: a tag that covers the workgroup, with the sectors present in its low bits.
    cache: Vec<u64>,
}

impl Locality {
    pub fn access(
        &mut self,
        batch: &Batch,
        (operation, allocation): (Operation, AllocationId),
        event: &AccessEvent<'_>,
        lanes: &Lanes,
    ) -> Reuse {
        self.cache.resize(CACHE_LINES, 0);
        let mut reuse = Reuse::default();
        let (mut low, mut high) = (u32::MAX, 0);
        Request::each(event, lanes, |subgroup, addresses| {
            let group = batch.first_group + (subgroup / lanes.subgroups_per_group) as u64;
            // Stores merge with each other on their way out, but give later loads nothing.
            let owner = scatter(group ^ u64::from(allocation.0) << 40 ^ (operation as u64) << 62);
            let (mut missed, mut last) = (0_u32, u32::MAX);
            for &address in &*addresses {
                for sector in sectors_of(event, address) {
                    if std::mem::replace(&mut last, sector) != sector {
                        (low, high) = (low.min(sector), high.max(sector));
                        missed += u32::from(self.fetch(owner, sector));
                    }
                }
            }
            if operation == Operation::Atomic {
                missed = self.footprints.queue_up(batch, allocation, event, addresses);
            }
            reuse.requests += 1.0;
            reuse.missed_requests += f64::from(missed > 0);
            reuse.missed_sectors += f64::from(missed);
        });
        let reach = self.footprints.allocations.entry(allocation).or_default();
        reach.widen(&(low..high + 1));
        *reach.missed.entry(event.site.0).or_default() += reuse.missed_sectors;
        reuse
    }

    /// Whether the sector had to be fetched.
    fn fetch(&mut self, owner: u64, sector: u32) -> bool {
        let hash = (owner ^ u64::from(sector / LINE_SECTORS)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (tag, bit) = (hash << LINE_SECTORS, 1 << (sector % LINE_SECTORS));
        let slot = &mut self.cache[(hash >> 40) as usize % CACHE_LINES];
        let held = if (*slot ^ tag) >> LINE_SECTORS == 0 { *slot } else { tag };
        *slot = held | bit;
        held & bit == 0
    }
}

impl AllocationUse {
    fn widen(&mut self, other: &Range<u32>) {
        self.sectors = match self.sectors.is_empty() {
            true => other.clone(),
            false => self.sectors.start.min(other.start)..self.sectors.end.max(other.end),
        };
    }
}

impl Footprints {
    /// Gives the request's sectors, all of which go to the last-level cache.
    fn queue_up(
        &mut self,
        batch: &Batch,
        allocation: AllocationId,
        event: &AccessEvent<'_>,
        addresses: &mut [u32],
    ) -> u32 {
        let is_combined = queueing(most_alike(addresses), addresses) == 0.0;
        let sector = |address: &u32| sectors_of(event, *address).next().unwrap_or(0);
        let mut sectors = 0;
        for lanes in addresses.chunk_by_mut(|a, b| sector(a) == sector(b)) {
            sectors += 1;
            let key = (allocation, sector(&lanes[0]) / LINE_SECTORS);
            if self.queues.len() == MOST_ATOMIC_LINES && !self.queues.contains_key(&key) {
                continue;
            }
            let queue = self.queues.entry(key).or_default();
            queue.turns += if is_combined { 1.0 } else { most_alike(lanes) as f64 };
            if queue.batches == 0 || queue.last_batch != batch.first_group {
                (queue.batches, queue.last_batch) = (queue.batches + 1, batch.first_group);
            }
        }
        sectors
    }

    /// `weight` is that of the counts which these go with.
    pub fn add(&mut self, other: &Self, weight: f64) {
        self.followed += other.followed;
        for (id, theirs) in &other.allocations {
            let mine = self.allocations.entry(*id).or_default();
            mine.widen(&theirs.sectors);
            for (site, missed) in &theirs.missed {
                *mine.missed.entry(*site).or_default() += missed * weight;
            }
        }
        for (key, theirs) in &other.queues {
            let mine = self.queues.entry(*key).or_default();
            mine.turns += theirs.turns;
            mine.batches += theirs.batches;
        }
    }
}
