//! The checks between commands: missing barriers and semaphores, image layouts, and races with the host.
//!
//! Commands overlap unless something orders them. Two conflict only if they touch the same byte
//! and one writes it. Each step is checked against the history of its bytes, and then added to it.
//!
//! What it can miss: a byte remembers only its last write, so one fault can hide another on the
//! same bytes until it is fixed. In Vulkan, a write's availability and its execution dependency
//! may come from barriers that form no chain with each other.

mod bits;
pub mod cache;
mod clock;
mod hazard;
mod history;
mod host;
mod idle;
mod in_flight;
mod mappings;
mod opengl;
mod ranges;
mod reads;
mod repeats;
mod resources;
mod stages;
#[cfg(test)]
mod tests;
mod usage;
mod uses;
mod visibility;
mod vulkan;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bits::{PageBytes, Pages};
use clock::Clock;
pub use hazard::{Hazard, NearMiss};
use history::{AccessHistory, PageEntry};
pub use history::{AccessInfo, PastAccess};
use host::{Host, HostFence, PendingFence};
use idle::IdleBarriers;
pub use in_flight::PageInFlight;
pub use mappings::WrittenMapping;
pub use repeats::WeakFootprint;
use resources::Resources;
pub use resources::{Discard, OwnershipGap};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
pub use stages::ANY_SHADER;
pub use usage::Usage;
pub use uses::{Footprint, MemoryUse};
pub use vulkan::BarrierGap;
use vulkan::RangeStatus;
use warpscope_commands::{
    Barrier, Command, DeviceQueue, Dispatch, GlBarrierBits, HostPath, Origin, Step,
};
use warpscope_findings::Finding;
use warpscope_memory::AllocationId;
use warpscope_shader::Api;

use crate::describe;

/// A step's number, from 1.
type StepNumber = u64;

/// A queue's position in the order of first use.
type QueueNumber = usize;

/// How a later access stands to an earlier one that it conflicts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncVerdict {
    /// It needs no barrier.
    Implicit,
    Ordered,
    /// The host waited in between, in place of a barrier.
    OnlyWaited,
    /// The host waited, but no barrier made the write visible to it.
    Unpublished,
    Unordered,
    /// The host did not wait.
    InFlight,
    /// It is ordered, but the contents belong to another queue family.
    NotOwned(OwnershipGap),
}

impl SyncVerdict {
    fn is_fine(self) -> bool {
        matches!(self, Self::Implicit | Self::Ordered)
    }
}

/// With what a Vulkan barrier lacks, and the first bytes that it lacks it for.
type Judgement = (SyncVerdict, Option<(BarrierGap, Range<u32>)>);

/// Two accesses that are not properly ordered, with their first bytes in common.
pub struct Conflict<'a> {
    pub earlier: Arc<PastAccess>,
    pub later: &'a MemoryUse,
    pub verdict: SyncVerdict,
    gap: Option<BarrierGap>,
    pub bytes: Range<u32>,
}

pub struct Tracker {
    api: Api,
    time: StepNumber,
    /// The first takes the steps until one names a queue.
    queues: Vec<DeviceQueue>,
    current: QueueNumber,
    /// False during a step of which only the effect on order and state counts.
    is_judging: bool,
    resources: Resources,
    history: AccessHistory<RangeStatus>,
    opengl: opengl::GlBarriers,
    vulkan: vulkan::VulkanBarriers,
    host: Host,
    mappings: BTreeMap<AllocationId, WrittenMapping>,
    /// With the whole queue known: the allocations that one step may write and another use.
    contested: Option<FxHashSet<AllocationId>>,
    /// Only with the whole queue known can a barrier be called idle.
    idle: Option<IdleBarriers>,
}

impl Tracker {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            time: 0,
            queues: vec![DeviceQueue { name: "".into(), family: 0 }],
            current: 0,
            is_judging: true,
            resources: Resources::default(),
            history: AccessHistory::default(),
            opengl: Default::default(),
            vulkan: Default::default(),
            host: Host::default(),
            mappings: BTreeMap::new(),
            contested: None,
            idle: None,
        }
    }

    /// Announces all the steps that will come, so that unshared allocations need no footprint.
    pub fn foresee(&mut self, steps: &[Step]) {
        let mut users: FxHashMap<AllocationId, (Range<usize>, bool)> = FxHashMap::default();
        for (number, step) in steps.iter().enumerate() {
            for (allocation, writes) in uses::reach(&step.command) {
                let (span, written) = users.entry(allocation).or_insert((number..number, false));
                (span.end, *written) = (number, *written || writes);
            }
        }
        users.retain(|_, (span, written)| *written && span.start < span.end);
        self.contested = Some(users.into_keys().collect());
        self.idle = Some(IdleBarriers::new(steps.len()));
    }

    /// The allocations for which the dispatch's footprint is needed.
    pub fn watched(&self, dispatch: &Dispatch) -> Vec<AllocationId> {
        let all = crate::reach::declared(dispatch).map(|bound| bound.range.allocation.id());
        let is_contested = |id: &_| self.contested.as_ref().is_none_or(|set| set.contains(id));
        all.filter(|id| !self.api.orders_commands() && is_contested(id)).collect()
    }

    pub fn step(&mut self, step: &Step, footprint: &Footprint) -> Vec<Finding> {
        // Such an API also maps a buffer only once the device is done with it.
        if self.api.orders_commands() {
            return Vec::new();
        }
        let origin = Arc::new(step.origin.clone());
        let mut findings = self.begin(step, &origin);
        let mut direct = uses::of_command(&step.command);
        if let Command::Barrier(Barrier::Vulkan(parts)) = &step.command {
            direct.retain(|one| {
                !matches!(one.info.usage, Usage::Transition { part, .. } if self.is_acquire(&parts[part]))
            });
        }
        findings.extend(self.follow_contents(step, &direct));
        let mut uses: Vec<_> = direct.iter().chain(&footprint.0).collect();
        uses.sort_by_key(|one| (one.resource.allocation.id(), one.info.wrote));
        let same_memory = |a: &&MemoryUse, b: &&MemoryUse| {
            a.resource.allocation.id() == b.resource.allocation.id()
        };
        for uses in uses.chunk_by(same_memory) {
            let runs: SmallVec<[_; 4]> = reads::runs(uses).collect();
            let mut conflicts = Vec::new();
            for &(run, union) in &runs {
                if !union.is_some_and(|union| self.clears_union(run[0], union)) {
                    conflicts.extend(run.iter().flat_map(|one| self.check(one)));
                }
            }
            // A step that writes the bytes too may read only what it wrote, and needs no owner's.
            conflicts.retain(|it| {
                !matches!(it.verdict, SyncVerdict::NotOwned(_))
                    || !uses.iter().any(|one| one.info.wrote && one.touches(it.bytes.start))
            });
            if let Some(hazard) = self.hazard(conflicts) {
                findings.push(describe::commands::hazard(self.api, &origin, &hazard));
            }
            runs.into_iter().for_each(|(run, union)| self.remember(&origin, run, union));
        }
        findings
    }

    /// Whether reads like this one have no conflict anywhere in those pages. A job's idle barriers,
    /// and ownership between queues, are judged by each site's own bytes.
    fn clears_union(&mut self, like: &MemoryUse, pages: &Arc<Pages>) -> bool {
        self.idle.is_none()
            && self.queues.len() == 1
            && self.check(&MemoryUse { pages: pages.clone(), ..like.clone() }).is_empty()
    }

    /// Adds a run of uses of one allocation to its history.
    fn remember(&mut self, origin: &Arc<Origin>, run: &[&MemoryUse], union: Option<&Arc<Pages>>) {
        let (time, queue) = (self.time, self.current);
        let access = |one: &MemoryUse, members| {
            let (origin, info, settled) = (origin.clone(), one.info.clone(), 0.into());
            Arc::new(PastAccess { time, queue, origin, info, settled, members })
        };
        if run.iter().any(|one| one.info.usage.is_host()) {
            self.host.accessed = time;
        }
        let record = self.history.open(&run[0].resource.allocation);
        let mut add = |access: Arc<PastAccess>, pages: &Pages| {
            pages.iter().for_each(|(page, bits)| record.add(&access, *page, bits));
        };
        let each = run.iter().map(|one| (access(one, Vec::new()), one.pages.clone()));
        match union.filter(|_| self.idle.is_none()) {
            Some(pages) => add(access(run[0], each.collect()), pages),
            None => each.for_each(|(access, pages)| add(access, &pages)),
        }
    }

    /// Takes a barrier for what it orders and the state that it leaves, at no cost by its bytes.
    pub fn pass(&mut self, step: &Step) {
        self.is_judging = false;
        self.begin(step, &Arc::new(step.origin.clone()));
        self.is_judging = true;
    }

    fn begin(&mut self, step: &Step, origin: &Arc<Origin>) -> Vec<Finding> {
        self.time += 1;
        self.synchronise(step);
        self.follow_resources(step, origin)
    }

    /// Whether hazards between two such uses are reported. In Vulkan those between two draws are
    /// left to the validation layers, and so in a running program are all between a draw and
    /// anything but a dispatch.
    fn is_ours(&self, one: Usage, other: Usage) -> bool {
        match (one.is_draw(), other.is_draw()) {
            _ if self.api != Api::Vulkan => true,
            (true, true) => false,
            (false, false) => true,
            _ => self.idle.is_some() || one.is_dispatch() || other.is_dispatch(),
        }
    }

    fn family(&self, queue: QueueNumber) -> u32 {
        self.queues[queue].family
    }

    fn switch_to(&mut self, queue: &DeviceQueue) {
        let is_it = |known: &DeviceQueue| known.name == queue.name || known.name.is_empty();
        self.current = self.queues.iter().position(is_it).unwrap_or(self.queues.len());
        match self.queues.get_mut(self.current) {
            Some(known) => known.clone_from(queue),
            None => self.queues.push(queue.clone()),
        }
        self.vulkan.switch_to(self.current);
    }

    pub fn forget(&mut self, allocation: AllocationId) {
        self.resources.forget(allocation);
        self.history.remove(allocation);
    }

    /// Notes on the barriers that ordered nothing, once all foreseen steps have come.
    pub fn idle_barriers(&self) -> Vec<Finding> {
        self.idle.as_ref().map(|idle| idle.idle_barriers(self.time)).unwrap_or_default()
    }

    fn synchronise(&mut self, step: &Step) {
        let time = self.time;
        let here =
            HostFence { time, published: self.opengl.last(GlBarrierBits::CLIENT_MAPPED_BUFFER) };
        match &step.command {
            Command::Barrier(Barrier::Full) => {
                self.opengl.add(time, GlBarrierBits::all());
                self.vulkan.add_full(time);
            }
            Command::Barrier(Barrier::OpenGl(bits)) => self.opengl.add(time, *bits),
            Command::Barrier(Barrier::Vulkan(parts)) => {
                self.vulkan.add(time, parts, &mut self.history);
            }
            Command::Signal(signal) => self.vulkan.signal(time, signal),
            Command::Flush => self.host.flushed = time,
            Command::Queue(queue) => self.switch_to(queue),
            Command::Finish => {
                self.host.pending.retain(|_, fence| fence.queue != self.current);
                let fence = self.fence(here);
                self.wait_for(fence);
            }
            Command::SignalFence(name) => {
                let fence = self.fence(here);
                self.host.pending.insert(name.clone(), fence);
            }
            Command::WaitFence(name) => match self.host.pending.remove(name) {
                Some(fence) => self.wait_for(fence),
                None => {
                    let seen = self.vulkan.host_sees_signal(time, name);
                    self.host_knows(&seen.unwrap_or_default());
                }
            },
            _ => {}
        }
        if let (Some(idle), Command::Barrier(barrier)) = (&mut self.idle, &step.command) {
            idle.barrier(time, &step.origin, barrier);
        }
    }

    fn fence(&mut self, fence: HostFence) -> PendingFence {
        PendingFence { queue: self.current, fence, others: self.vulkan.signal_fence(fence.time) }
    }

    fn wait_for(&mut self, PendingFence { queue, fence, others }: PendingFence) {
        self.host.wait(queue, fence);
        if self.queues.len() > 1 {
            self.vulkan.host_sees(self.time, &others, true);
        }
        self.host_knows(&others);
    }

    /// The host has seen this much end, as if it had waited for a fence on each queue.
    fn host_knows(&mut self, ended: &Clock) {
        for queue in 0..self.queues.len() {
            self.host.wait(queue, HostFence { time: ended.completed(queue), published: 0 });
        }
        // A job keeps old signals, to tell a needless wait by the host from a needed one.
        if self.idle.is_none() {
            self.vulkan.forget_signals(|queue| self.host.waited(queue).time);
            self.host.forget_passed_fences();
        }
    }

    /// The conflicts of one use with earlier accesses. Of earlier accesses that are alike, only the
    /// latest is given, with the first run of bytes in common.
    fn check<'a>(&mut self, later: &'a MemoryUse) -> Vec<Conflict<'a>> {
        let Some(record) = self.history.get(later.resource.allocation.id()) else {
            return Vec::new();
        };
        let (mut conflicts, mut awaited) = (Vec::<Conflict<'a>>::new(), SmallVec::<[_; 4]>::new());
        awaited.resize(self.queues.len(), 0);
        for (page, bits) in later.pages.iter() {
            for entry in record.entries(*page) {
                let earlier = &entry.access;
                if !(earlier.info.wrote || later.info.wrote)
                    || !self.is_ours(earlier.info.usage, later.info.usage)
                    || !entry.bits.meets(bits)
                {
                    continue;
                }
                awaited[earlier.queue] = awaited[earlier.queue].max(earlier.time + 1);
                let (verdict, missing) = self.judge(entry, later, (*page, bits), &record.extra);
                if let Some(idle) = self.idle.as_mut().filter(|_| verdict != SyncVerdict::Implicit)
                {
                    let usage = match self.api {
                        Api::OpenGl => later.info.usage.barrier_bit().bits().into(),
                        _ => 1 << visibility::usage_number(&later.info),
                    };
                    idle.dependency(earlier, usage, verdict == SyncVerdict::Ordered);
                }
                if !verdict.is_fine() && earlier.members.is_empty() {
                    keep(&mut conflicts, conflict(entry, later, (*page, bits), (verdict, missing)));
                } else if !verdict.is_fine() {
                    for member in reads::split(entry, *page).iter().filter(|it| it.bits.meets(bits))
                    {
                        let judged = self.judge(member, later, (*page, bits), &record.extra);
                        if !judged.0.is_fine() {
                            keep(&mut conflicts, conflict(member, later, (*page, bits), judged));
                        }
                    }
                } else if let Some(new) = self.unowned(entry, later, (*page, bits)) {
                    keep(&mut conflicts, new);
                }
            }
        }
        if self.api != Api::OpenGl && matches!(later.info.usage, Usage::Host(_, HostPath::Api)) {
            for (queue, time) in awaited.into_iter().enumerate() {
                self.host.wait(queue, HostFence { time, published: 0 });
            }
        }
        conflicts
    }

    /// The conflict of a read on the device with a write by another queue family.
    fn unowned<'a>(
        &self,
        PageEntry { access: earlier, bits: earlier_bits }: &PageEntry,
        later: &'a MemoryUse,
        (page, bits): (u32, &PageBytes),
    ) -> Option<Conflict<'a>> {
        let is_read = !later.info.wrote && !later.info.usage.is_host();
        if self.queues.len() == 1 || !is_read || earlier.info.usage.is_transition() {
            return None;
        }
        let bytes = earlier_bits.common(bits, page).next()?;
        let families = [earlier.queue, self.current].map(|queue| self.family(queue));
        let memory = (later.resource.allocation.id(), bytes.clone());
        let verdict =
            SyncVerdict::NotOwned(self.resources.ownership_gap(memory, earlier.time, families)?);
        Some(Conflict { earlier: earlier.clone(), later, verdict, gap: None, bytes })
    }

    fn judge(
        &self,
        earlier: &PageEntry,
        later: &MemoryUse,
        bytes: (u32, &PageBytes),
        ranges: &RangeStatus,
    ) -> Judgement {
        match self.api {
            Api::OpenGl => (self.opengl.judge(&self.host, &earlier.access, &later.info), None),
            _ => self.judge_vulkan(earlier, &later.info, bytes, ranges),
        }
    }

    fn judge_vulkan(
        &self,
        PageEntry { access: earlier, bits: earlier_bits }: &PageEntry,
        later: &AccessInfo,
        (page, bits): (u32, &PageBytes),
        ranges: &RangeStatus,
    ) -> Judgement {
        let waited = self.host.waited(earlier.queue).time > earlier.time;
        let unordered = match later.usage {
            // A host access that is not mapped implies its barrier, staging copy and wait.
            Usage::Host(_, HostPath::Api) => return (SyncVerdict::Ordered, None),
            Usage::Host(..) if earlier.info.usage.is_transition() => {
                return (SyncVerdict::Implicit, None);
            }
            Usage::Host(..) if self.is_in_flight(earlier) => return (SyncVerdict::InFlight, None),
            // In Direct3D the wait alone makes writes visible to the host.
            Usage::Host(..) if later.wrote || self.api.is_direct3d() => {
                return (SyncVerdict::Implicit, None);
            }
            // In a running program only some of the reads after a wait are seen. A remark stands
            // for them all.
            Usage::Host(..) if self.idle.is_none() => return (SyncVerdict::Implicit, None),
            Usage::Host(..) => SyncVerdict::Unpublished,
            _ if !waited => SyncVerdict::Unordered,
            // A fence makes writes available, and the next submission makes them visible.
            _ if self.idle.is_none() => return (SyncVerdict::Implicit, None),
            _ if self.host.accessed > earlier.time || earlier.queue != self.current => {
                SyncVerdict::Ordered
            }
            _ => SyncVerdict::OnlyWaited,
        };
        let gap = |bytes| self.vulkan.gap(earlier, later, ranges, bytes);
        // A strided access has many runs in a page, and one barrier mostly covers them all.
        let missing = gap(bits::bytes_of(page)).and_then(|_| {
            earlier_bits.common(bits, page).find_map(|bytes| Some((gap(bytes.clone())?, bytes)))
        });
        (if missing.is_some() { unordered } else { SyncVerdict::Ordered }, missing)
    }
}

fn conflict<'a>(
    earlier: &PageEntry,
    later: &'a MemoryUse,
    (page, bits): (u32, &PageBytes),
    (verdict, missing): Judgement,
) -> Conflict<'a> {
    let (gap, bytes) = missing.unzip();
    let bytes = bytes.or_else(|| earlier.bits.common(bits, page).next()).unwrap_or_default();
    Conflict { earlier: earlier.access.clone(), later, verdict, gap, bytes }
}

fn keep<'a>(conflicts: &mut Vec<Conflict<'a>>, new: Conflict<'a>) {
    let kind = |c: &Conflict<'_>| {
        let AccessInfo { usage, wrote, stage, guessed_bytes, accumulates, .. } = c.earlier.info;
        (c.verdict, c.earlier.queue, usage, wrote, stage, guessed_bytes.is_some(), accumulates)
    };
    match conflicts.iter_mut().find(|known| kind(known) == kind(&new)) {
        None => conflicts.push(new),
        Some(known) if known.earlier.time < new.earlier.time => *known = new,
        Some(known) if known.bytes.end == new.bytes.start => {
            if Arc::ptr_eq(&known.earlier, &new.earlier) {
                known.bytes.end = new.bytes.end;
            }
        }
        Some(_) => {}
    }
}
