//! The engine's observer: turns events into counts, and into a record of each workgroup.

mod clocks;
mod locality;
mod narrow;
mod patterns;
mod requests;

use clocks::Clocks;
pub(crate) use clocks::WorkgroupRecord;
pub(crate) use locality::Footprints;
use locality::Locality;
use patterns::Patterns;
use requests::Requests;
pub(crate) use requests::{Port, SECTOR_BYTES};
use warpscope_engine::{
    AccessEvent, Arrival, Batch, Interests, Mask, Observer, Place, set_bits, widest,
};
use warpscope_kernel::{BlockId, Geometry};

use crate::code::Delay;
use crate::counts::{Counts, Example};
use crate::subject::Subject;
use crate::{Operation, scatter};

/// One in how many workgroups is followed closely, and one in how many leaves a record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SamplingRates {
    pub follow: u64,
    pub record: u64,
}

/// A mask, with what the counts need to know of it.
#[derive(Clone, Copy)]
struct Lanes {
    subgroup_size: usize,
    subgroups_per_group: usize,
    mask: Mask,
    /// One bit for each subgroup of the batch that has a lane, and one for each workgroup.
    set: u64,
    groups: u64,
    subgroup_count: f64,
    lane_count: f64,
}

/// The workgroups in flight in one of the engine's slots.
struct SlotState {
    count: usize,
    /// The first batch of the workgroup, until that ends.
    running: Option<Batch>,
    is_followed: bool,
    clocks: Clocks,
    /// By block and batch: passes by a workgroup. By block: the workgroups that came.
    passes: Vec<u64>,
    came: Vec<u64>,
}

pub(crate) struct Watcher<'a> {
    subject: &'a Subject,
    geometry: Geometry,
    rates: SamplingRates,
    /// Of the last event. Most events have the mask of the one before.
    lanes: Lanes,
    slots: Vec<SlotState>,
    patterns: Patterns,
    requests: Requests,
    locality: Locality,
    counts: Counts,
    records: Vec<WorkgroupRecord>,
}

impl<'a> Watcher<'a> {
    pub fn new(subject: &'a Subject, rates: SamplingRates) -> Self {
        let (function, geometry) = (&subject.kernel.function, subject.kernel.geometry);
        let banks = subject.calculator.multiprocessor.shared_banks;
        Self {
            subject,
            geometry,
            rates,
            lanes: Lanes {
                subgroup_size: geometry.subgroup_size as usize,
                subgroups_per_group: (geometry.stride / geometry.subgroup_size) as usize,
                mask: Mask::NONE,
                set: 0,
                groups: 0,
                subgroup_count: 0.0,
                lane_count: 0.0,
            },
            slots: Vec::new(),
            patterns: Patterns::new(function.sites.len()),
            requests: Requests::new(function.shared_bytes, banks, &subject.timing),
            locality: Locality::default(),
            counts: Counts::new(function),
            records: Vec::new(),
        }
    }

    /// A workgroup that has not ended counts for what it has done.
    pub fn into_results(mut self) -> (Counts, Footprints, Vec<WorkgroupRecord>) {
        let running: Vec<_> = self.slots.iter().filter_map(|slot| slot.running).collect();
        running.iter().for_each(|batch| self.count_end(batch));
        (self.counts, self.locality.footprints, self.records)
    }

    #[inline(always)]
    fn turn_to(&mut self, batch: &Batch, mask: &Mask) {
        if self.lanes.mask != *mask {
            self.lanes.change(mask, self.geometry.groups_per_batch);
        }
        let first = batch.first_lane >> self.geometry.subgroup_size.trailing_zeros();
        self.slots[batch.slot as usize].clocks.turn_to(self.lanes.set, first as usize);
    }

    #[inline(always)]
    fn count_block(&mut self, batch: &Batch, block: usize, mask: &Mask) {
        self.turn_to(batch, mask);
        let (lanes, cost) = (&self.lanes, &self.subject.code.blocks[block]);
        let (slot, counts) = (&mut self.slots[batch.slot as usize], &mut self.counts.blocks[block]);
        counts.subgroups += lanes.subgroup_count;
        counts.lanes += lanes.lane_count;
        slot.clocks.delay += cost.delay;
        slot.clocks.demand.issue_cycles += cost.issue * lanes.subgroup_count;
        // A workgroup of several batches has batches of a power of two.
        let position = batch.first_lane >> self.geometry.lanes_per_batch.trailing_zeros();
        let passes =
            &mut slot.passes[block * self.geometry.batches_per_group as usize + position as usize];
        let is_first_pass = *passes == 0;
        *passes += u64::from(lanes.groups.count_ones());
        slot.came[block] |= lanes.groups;
        if is_first_pass
            && self.counts.examples[block].as_ref().is_none_or(|e| e.group == batch.first_group)
        {
            self.keep_example(batch, block, mask);
        }
    }

    #[cold]
    fn keep_example(&mut self, batch: &Batch, block: usize, mask: &Mask) {
        let mut invocations =
            mask.lanes().map(|lane| batch.invocation(&self.geometry, lane)).peekable();
        let Some(&(group, _)) = invocations.peek() else { return };
        let words = self.geometry.invocations.div_ceil(64) as usize;
        let example = self.counts.examples[block]
            .get_or_insert_with(|| Example { group, lanes: vec![0; words] });
        for (_, index) in invocations.take_while(|&(other, _)| other == group) {
            example.lanes[index as usize / 64] |= 1 << (index % 64);
        }
    }

    #[inline(always)]
    fn count_access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        let Some(port) = self.subject.ports[event.site.index()] else { return };
        self.turn_to(batch, event.lanes);
        let Self { patterns, requests, lanes, .. } = self;
        let traffic = patterns.traffic(event, || {
            widest(
                #[inline(always)]
                || requests.measure(port, event, lanes),
            )
        });
        let (slot, counts) =
            (&mut self.slots[batch.slot as usize], &mut self.counts.sites[event.site.index()]);
        counts.traffic.add(&traffic, 1.0);
        let demand = &mut slot.clocks.demand;
        demand.port_cycles += traffic.port_cycles;
        let Place::Allocation(allocation) = event.place else { return };
        match port.operation {
            Operation::Load => demand.loaded += traffic.units,
            _ => demand.stored += traffic.units,
        }
        if slot.is_followed {
            let reuse =
                self.locality.access(batch, (port.operation, allocation.id()), event, lanes);
            counts.reuse.add(&reuse, 1.0);
            counts.reuse.sectors += traffic.units;
        }
    }

    #[inline(always)]
    fn count_end(&mut self, batch: &Batch) {
        let slot = &mut self.slots[batch.slot as usize];
        slot.running = None;
        let passes = slot.passes.chunks_mut(self.geometry.batches_per_group as usize);
        for ((counts, passes), came) in
            self.counts.blocks.iter_mut().zip(passes).zip(&mut slot.came)
        {
            let most = passes.iter_mut().map(std::mem::take).max().unwrap_or(0);
            let absent = slot.count as u64 - u64::from(std::mem::take(came).count_ones());
            counts.turns += (most + absent) as f64;
        }
        slot.clocks.end(batch.first_group, slot.count, |record| {
            self.counts.life_cycles += record.life.nominal();
            if is_picked(record.group, self.rates.record) {
                self.records.push(record);
            }
        });
    }
}

impl Observer for Watcher<'_> {
    fn interests(&self) -> Interests {
        Interests { control_flow: true, ..Interests::default() }
    }

    fn start(&mut self, batch: &Batch, count: u32) {
        let (blocks, geometry) = (self.counts.blocks.len(), &self.geometry);
        while self.slots.len() <= batch.slot as usize {
            self.slots.push(SlotState {
                count: 0,
                running: None,
                is_followed: false,
                clocks: Clocks::new(
                    geometry.groups_per_batch as usize,
                    self.lanes.subgroups_per_group,
                ),
                passes: vec![0; blocks * geometry.batches_per_group as usize],
                came: vec![0; blocks],
            });
        }
        let slot = &mut self.slots[batch.slot as usize];
        (slot.count, slot.running) = (count as usize, Some(*batch));
        slot.is_followed = is_picked(batch.first_group, self.rates.follow);
        self.locality.footprints.followed += u64::from(slot.is_followed);
    }

    fn end(&mut self, batch: &Batch) {
        widest(
            #[inline(always)]
            || self.count_end(batch),
        );
    }

    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        widest(
            #[inline(always)]
            || self.count_access(batch, event),
        );
    }

    fn release(&mut self, batch: &Batch, arrivals: &[Arrival], _complete: bool) {
        let (site, timing) = (arrivals[0].site.index(), &self.subject.timing);
        let subgroups = self.lanes.subgroups_per_group as f64;
        let mut after = self.subject.code.sites[site].delay_after;
        after +=
            Delay::cycles(timing.barrier_cycles + timing.barrier_cycles_per_subgroup * subgroups);
        let waits = &mut self.counts.sites[site].waits;
        waits.executions += 1.0;
        waits.cycles += self.slots[batch.slot as usize].clocks.barrier(after).max(0.0);
    }

    fn block(&mut self, batch: &Batch, block: BlockId, lanes: &Mask) {
        widest(
            #[inline(always)]
            || self.count_block(batch, block.index(), lanes),
        );
    }

    fn branch(&mut self, _: &Batch, block: BlockId, lanes: &Mask, taken: &Mask) {
        if !taken.is_empty() && taken != lanes {
            let both = self.lanes.set_of(taken) & self.lanes.set_of(&(*lanes & !*taken));
            self.counts.blocks[block.index()].divergent += f64::from(both.count_ones());
        }
    }
}

impl Lanes {
    #[inline(always)]
    fn change(&mut self, mask: &Mask, groups_per_batch: u32) {
        self.mask = *mask;
        self.set = self.set_of(mask);
        self.subgroup_count = self.set.count_ones().into();
        self.lane_count = mask.count().into();
        self.groups = match (groups_per_batch, self.subgroups_per_group) {
            (1, _) => 1,
            (_, 1) => self.set,
            (_, each) => {
                members(self.set).fold(0, |groups, subgroup| groups | 1 << (subgroup / each))
            }
        };
    }

    #[inline(always)]
    fn set_of(&self, mask: &Mask) -> u64 {
        if self.subgroup_size == warpscope_engine::CHUNK {
            return mask.chunks().into();
        }
        let subgroups = warpscope_kernel::MAX_LANES as usize / self.subgroup_size;
        let has_lane =
            |subgroup| mask.subgroup(subgroup * self.subgroup_size, self.subgroup_size) != 0;
        (0..subgroups).fold(0, |set, subgroup| set | u64::from(has_lane(subgroup)) << subgroup)
    }

    fn subgroups(&self) -> impl Iterator<Item = usize> + use<> {
        members(self.set)
    }
}

/// The members of a set of subgroups, lowest first.
#[inline(always)]
fn members(set: u64) -> impl Iterator<Item = usize> {
    set_bits(set as u32).chain(set_bits((set >> 32) as u32).map(|bit| bit + 32))
}

/// Picks about one workgroup in `every`, and always the first.
fn is_picked(group: u64, every: u64) -> bool {
    every <= 1 || scatter(group) <= u64::MAX / every
}
