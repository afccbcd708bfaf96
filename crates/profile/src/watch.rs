//! The engine's observer: turns events into counts, and into a record of each workgroup.

mod clocks;
mod followed;
mod locality;
mod narrow;
mod patterns;
mod requests;
mod samples;
mod tiling;

use clocks::Clocks;
pub(crate) use clocks::WorkgroupRecord;
pub(crate) use followed::Followed;
pub(crate) use locality::{Footprints, LineUse, Stream, Trace};
use patterns::Patterns;
pub(crate) use requests::{LINE_SECTORS, Port, SECTOR_BYTES};
use requests::{Request, Requests};
use samples::{Samples, Sampling};
pub(crate) use tiling::Tilings;
use warpscope_engine::{
    AccessEvent, Arrival, Batch, Interests, Mask, Observer, Place, set_bits, widest,
};
use warpscope_kernel::{BlockId, Geometry, MAX_LANES, SiteId};
use warpscope_memory::AllocationId;

use crate::code::Delay;
use crate::counts::{Counts, Example, Traffic};
use crate::subject::Subject;
use crate::{Memory, Operation, scatter};

/// What all watchers of a run share.
#[derive(Clone, Copy)]
pub(crate) struct Brief<'a> {
    pub followed: &'a Followed,
    pub tilings: &'a Tilings,
    /// One in so many workgroups leaves a record.
    pub record_every: u64,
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
    /// Present if it is followed.
    trace: Option<Trace>,
    clocks: Clocks,
    /// By block and batch: passes by a workgroup. By block: the workgroups that came.
    passes: Vec<u64>,
    came: Vec<u64>,
}

pub(crate) struct Watcher<'a> {
    subject: &'a Subject,
    geometry: Geometry,
    brief: Brief<'a>,
    /// Of the last event. Most events have the mask of the one before.
    lanes: Lanes,
    slots: Vec<SlotState>,
    patterns: Patterns,
    requests: Requests,
    samples: Samples,
    footprints: Footprints,
    counts: Counts,
    records: Vec<WorkgroupRecord>,
}

impl<'a> Watcher<'a> {
    pub fn new(subject: &'a Subject, brief: Brief<'a>) -> Self {
        let (function, geometry) = (&subject.kernel.function, subject.kernel.geometry);
        let banks = subject.calculator.multiprocessor.shared_banks;
        Self {
            subject,
            geometry,
            brief,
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
            samples: Samples::default(),
            footprints: Footprints::default(),
            counts: Counts::new(function),
            records: Vec::new(),
        }
    }

    /// A workgroup that has not ended counts for what it has done.
    pub fn into_results(mut self) -> (Counts, Footprints, Vec<WorkgroupRecord>) {
        let running: Vec<_> = self.slots.iter().filter_map(|slot| slot.running).collect();
        running.iter().for_each(|batch| self.count_end(batch));
        (self.counts, self.footprints, self.records)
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
        self.settle_samples();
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
        match (self.subject.ports[event.site.index()], event.place) {
            (Some(port), Place::Allocation(image)) if port.memory == Memory::Image => {
                self.count_texels(batch, port, image.id(), event);
            }
            (Some(port), _) => self.count_request(batch, port, event),
            (None, _) if event.index.is_some() => self.count_constants(batch, event),
            (None, _) => {}
        }
    }

    #[inline(always)]
    fn count_request(&mut self, batch: &Batch, port: Port, event: &AccessEvent<'_>) {
        self.settle_samples();
        self.turn_to(batch, event.lanes);
        let Self { patterns, requests, lanes, .. } = self;
        let traffic = patterns.traffic(event, || {
            widest(
                #[inline(always)]
                || requests.measure(port, event, lanes),
            )
        });
        self.count_traffic(batch, event.site, Some(port), &traffic);
        if let Place::Allocation(allocation) = event.place
            && self.slots[batch.slot as usize].trace.is_some()
        {
            self.follow(batch, port, allocation.id(), event);
        }
    }

    #[inline(always)]
    fn count_traffic(
        &mut self,
        batch: &Batch,
        site: SiteId,
        port: Option<Port>,
        traffic: &Traffic,
    ) {
        self.counts.sites[site.index()].traffic.add(traffic, 1.0);
        let demand = &mut self.slots[batch.slot as usize].clocks.demand;
        demand.port_cycles += traffic.port_cycles;
        demand.texture_cycles += traffic.texture_cycles;
        match port.filter(|port| port.memory != Memory::Shared).map(|port| port.operation) {
            Some(Operation::Load) => demand.loaded += traffic.units,
            Some(_) => demand.stored += traffic.units,
            None => {}
        }
    }

    #[inline(never)]
    fn count_constants(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        self.turn_to(batch, event.lanes);
        let traffic = self.patterns.traffic(event, || self.requests.constants(event, &self.lanes));
        self.count_traffic(batch, event.site, None, &traffic);
    }

    #[inline(never)]
    fn count_texels(
        &mut self,
        batch: &Batch,
        port: Port,
        image: AllocationId,
        event: &AccessEvent<'_>,
    ) {
        let mut tiled = [0; MAX_LANES as usize];
        widest(
            #[inline(always)]
            || self.brief.tilings.place(image, event, &mut tiled),
        );
        let event = AccessEvent { base: 0, scale: 1, index: Some(&tiled), ..*event };
        if !port.has_sampler {
            return widest(
                #[inline(always)]
                || self.count_request(batch, port, &event),
            );
        }
        if self.samples.sampling.is_some_and(|it| (it.site, it.image) != (event.site, image)) {
            self.count_samples();
        }
        self.samples.add(Sampling::of(batch, port, image, &event), event.lanes, &tiled);
    }

    /// Counts the samples whose texels have been gathered. Any other event calls for it.
    #[inline(never)]
    fn count_samples(&mut self) {
        let Some(Sampling { batch, site, port, image, texel_bytes }) = self.samples.sampling.take()
        else {
            return;
        };
        let (mask, mut sum) = (self.samples.lanes, Traffic::default());
        self.turn_to(&batch, &mask);
        let size = self.lanes.subgroup_size;
        for subgroup in self.lanes.subgroups() {
            let (texels, quads) = self.samples.take(subgroup * size..(subgroup + 1) * size);
            if let Some(trace) = &mut self.slots[batch.slot as usize].trace {
                let stream = batch.first_lane as usize / size + subgroup;
                trace.add(stream, (site, image), std::slice::from_ref(&(0..texel_bytes)), texels);
            }
            sum.add(&self.requests.samples(port, 0..texel_bytes, texels, quads), 1.0);
        }
        self.count_traffic(&batch, site, Some(port), &sum);
    }

    #[inline(always)]
    fn settle_samples(&mut self) {
        if self.samples.sampling.is_some() {
            self.count_samples();
        }
    }

    #[inline(never)]
    fn follow(&mut self, batch: &Batch, port: Port, memory: AllocationId, event: &AccessEvent<'_>) {
        let Some(trace) = &mut self.slots[batch.slot as usize].trace else { return };
        let first = batch.first_lane as usize / self.lanes.subgroup_size;
        let queue_lines = self.subject.timing.atomic_queue_lines;
        Request::each(event, &self.lanes, |subgroup, addresses| {
            trace.add(first + subgroup, (event.site, memory), event.extents, addresses);
            if port.operation == Operation::Atomic {
                self.footprints.queue_up(batch, (memory, queue_lines), addresses);
            }
        });
    }

    #[inline(always)]
    fn count_end(&mut self, batch: &Batch) {
        self.settle_samples();
        let slot = &mut self.slots[batch.slot as usize];
        slot.running = None;
        self.footprints.traces.extend(slot.trace.take());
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
            if is_picked(record.group, self.brief.record_every) {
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
                trace: None,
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
        slot.trace =
            (self.brief.followed.has_any(batch.first_group..batch.first_group + u64::from(count)))
                .then(|| Trace::new(batch.first_group, self.lanes.subgroups_per_group));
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
        self.settle_samples();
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
        let subgroups = MAX_LANES as usize / self.subgroup_size;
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
