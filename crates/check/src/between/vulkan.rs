//! Vulkan's execution dependencies and their chains, within a queue and between queues.
//!
//! Whatever orders an access also orders the earlier ones of its queue and stage. So each relation
//! is kept as the time before which it holds, and a barrier costs the same however much came
//! before it. Only semaphores and the host link two queues. Both make every write that they follow
//! visible, so between queues the order of execution is all that counts.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_commands::{Accesses, Dependency, PassPart, Signal, Stages};

use super::clock::Clock;
use super::history::{AccessHistory, AccessInfo, PastAccess};
use super::ranges::RangeMap;
use super::stages::{
    ANY_SHADER, NOT_IN_PASS, STAGES, earlier_scope, later_scope, positions, stage_position,
};
use super::usage::Usage;
use super::visibility::{Effect, Visibility, WriteStatus};
use super::{QueueNumber, StepNumber};

/// By queue: what its buffer and image barriers did to an allocation.
pub type RangeStatus = Vec<RangeMap<WriteStatus>>;

/// What the barriers between two accesses fail to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierGap {
    Execution,
    Availability,
    Visibility,
}

/// A [`Signal`] that has been given.
#[derive(Clone, Default)]
struct PastSignal {
    time: StepNumber,
    queue: QueueNumber,
    follows: Clock,
    is_semaphore: bool,
}

#[derive(Default)]
struct QueueOrder {
    /// `finished[b]`: what has ended before stage `b` of any later command starts.
    finished: [Clock; STAGES.len()],
    /// The same for the commands of the open subpass, by the dependencies into it.
    in_subpass: [Clock; STAGES.len()],
    /// The same for any subpass so far. It holds no later command back, but links chains.
    in_any_subpass: [Clock; STAGES.len()],
    /// What the semaphores and fences so far follow. A queue signals them in order.
    signalled: Clock,
    visibility: Visibility,
}

pub struct VulkanBarriers {
    queues: Vec<QueueOrder>,
    /// The queue that takes the steps.
    current: QueueNumber,
    /// What the host has seen to have ended, other than on a queue whose own fence it waited for.
    seen_by_host: Clock,
    /// What each part of the latest barrier waits for.
    latest_parts: Vec<Clock>,
    signals: FxHashMap<String, PastSignal>,
    pub last: StepNumber,
    /// The last signal that a barrier waited for, and that barrier.
    pub last_wait: Range<StepNumber>,
    /// Some barrier has had the host's reads as its destination.
    pub has_host_barrier: bool,
}

impl Default for VulkanBarriers {
    fn default() -> Self {
        Self {
            queues: vec![QueueOrder::default()],
            current: 0,
            seen_by_host: Clock::default(),
            latest_parts: Vec::new(),
            signals: FxHashMap::default(),
            last: 0,
            last_wait: 0..0,
            has_host_barrier: false,
        }
    }
}

impl VulkanBarriers {
    pub fn switch_to(&mut self, queue: QueueNumber) {
        if self.queues.len() <= queue {
            self.queues.resize_with(queue + 1, QueueOrder::default);
        }
        self.current = queue;
    }

    pub fn add_full(&mut self, time: StepNumber) {
        let all = self.first_scope(time, Stages::ALL_COMMANDS | Stages::HOST);
        let queue = &mut self.queues[self.current];
        queue.finished.fill(all);
        queue.visibility.add_full(time);
        self.last = time;
    }

    /// What a dependency with these source stages waits for, directly or through a chain.
    fn first_scope(&self, time: StepNumber, source: Stages) -> Clock {
        self.first_scope_without(time, source, Stages::empty())
    }

    /// It reaches the work of the `absent` stages only through a chain.
    fn first_scope_without(&self, time: StepNumber, source: Stages, absent: Stages) -> Clock {
        let (source, mut scope) = (earlier_scope(source), Clock::default());
        let queue = &self.queues[self.current];
        for link in positions(source - ANY_SHADER) {
            scope.raise(&queue.finished[link]);
            scope.raise(&queue.in_any_subpass[link]);
        }
        positions(source - absent).for_each(|stage| scope.of_mut(self.current)[stage] = time);
        scope
    }

    pub fn signal(&mut self, time: StepNumber, signal: &Signal) {
        let (mut follows, is_semaphore) =
            (self.first_scope(time, signal.stages), signal.is_semaphore);
        if is_semaphore {
            let signalled = &mut self.queues[self.current].signalled;
            signalled.raise(&follows);
            follows = signalled.clone();
        }
        let past = PastSignal { time, queue: self.current, follows, is_semaphore };
        self.signals.insert(signal.name.clone(), past);
    }

    /// Returns what the fence follows on the other queues.
    pub fn signal_fence(&mut self, time: StepNumber) -> Clock {
        let all = self.first_scope(time, Stages::ALL_COMMANDS | Stages::HOST);
        let signalled = &mut self.queues[self.current].signalled;
        signalled.raise(&all);
        let mut others = signalled.clone();
        others.of_mut(self.current).fill(0);
        others
    }

    /// `waited` gives the step before which all of a queue's work is over, so that waiting for its
    /// signals changes nothing.
    pub fn forget_signals(&mut self, waited: impl Fn(QueueNumber) -> StepNumber) {
        self.signals.retain(|_, signal| signal.time > waited(signal.queue));
    }

    /// The host has seen a signal. Returns what that follows, if it is as good as a fence.
    pub fn host_sees_signal(&mut self, time: StepNumber, name: &str) -> Option<Clock> {
        let PastSignal { follows, is_semaphore, .. } = self.signals.get(name)?.clone();
        self.host_sees(time, &follows, is_semaphore);
        is_semaphore.then_some(follows)
    }

    /// What the host has seen to end precedes all that it submits from now on, and submitting
    /// makes visible whatever is available.
    pub fn host_sees(&mut self, time: StepNumber, ended: &Clock, is_available: bool) {
        self.seen_by_host.raise(ended);
        let everything = (Stages::ALL_COMMANDS, Accesses::MEMORY_READ);
        let part = Dependency::new((Stages::empty(), Accesses::empty()), everything);
        for (number, queue) in self.queues.iter_mut().enumerate() {
            queue.hold_back(Stages::ALL_COMMANDS, ended);
            queue.visibility.add_global(time, &Effect::new(&part, ended.of(number), is_available));
        }
    }

    pub fn host_has_seen(&self, access: &PastAccess) -> bool {
        self.seen_by_host.follows(access)
    }

    pub fn add(
        &mut self,
        time: StepNumber,
        parts: &[Dependency],
        history: &mut AccessHistory<RangeStatus>,
    ) {
        // The parts of one barrier form no chain with each other, so all sources come first.
        let source_of = |part: &Dependency| match &part.after {
            Some(name) => self.signals.get(name).cloned().unwrap_or_default(),
            None => {
                let absent = match part.in_pass {
                    Some(PassPart::Inner | PassPart::Exit) => NOT_IN_PASS,
                    _ => Stages::empty(),
                };
                let follows = self.first_scope_without(time, part.source_stages, absent);
                PastSignal { time, queue: self.current, follows, is_semaphore: false }
            }
        };
        let sources: Vec<_> = parts.iter().map(source_of).collect();
        if parts.iter().any(|part| part.in_pass == Some(PassPart::Exit)) {
            self.queues[self.current].in_subpass = Default::default();
        }
        for (part, source) in parts.iter().zip(&sources) {
            self.add_part(time, part, source, history);
            if part.after.is_some() {
                self.last_wait = source.time..time;
            }
            self.has_host_barrier |= part.destination_stages.contains(Stages::HOST)
                && part.destination_access.intersects(Accesses::HOST_READ | Accesses::MEMORY_READ);
        }
        self.latest_parts = sources.iter().map(|source| source.follows.clone()).collect();
        // A wait for several events repeats each part, and its transition follows them all.
        let waits = || parts.iter().enumerate().filter(|(_, part)| part.after.is_some());
        let bytes = |part: &Dependency| part.range.as_ref().map(|it| (it.device_address(), it.len));
        for (index, part) in waits().filter(|(_, part)| part.transition.is_some()) {
            for (twin, _) in waits().filter(|(_, twin)| bytes(twin) == bytes(part)) {
                self.latest_parts[index].raise(&sources[twin].follows);
            }
        }
        self.last = time;
    }

    fn add_part(
        &mut self,
        time: StepNumber,
        part: &Dependency,
        source: &PastSignal,
        history: &mut AccessHistory<RangeStatus>,
    ) {
        // An event does not reach from one queue to another.
        if source.queue != self.current && !source.is_semaphore {
            return;
        }
        let (number, queue) = (self.current, &mut self.queues[self.current]);
        match part.in_pass {
            None | Some(PassPart::Exit) => {
                queue.hold_back(part.destination_stages, &source.follows)
            }
            Some(PassPart::Entry | PassPart::Inner) => {
                queue.hold_back_subpass(part.destination_stages, &source.follows);
            }
            Some(PassPart::Attachment) => {}
        }
        if source.is_semaphore {
            // Whatever stages wait, the batch does not end before the wait has.
            queue.hold_back(Stages::BOTTOM_OF_PIPE, &source.follows);
        }
        let effect = Effect::new(part, source.follows.of(number), source.is_semaphore);
        let Some(range) = &part.range else { return queue.visibility.add_global(time, &effect) };
        if let Some(record) = history.get_mut(range.allocation.id()).filter(|_| range.len > 0) {
            if record.extra.len() <= number {
                record.extra.resize_with(number + 1, RangeMap::default);
            }
            record.extra[number]
                .update(range.bytes(), |status| queue.visibility.add_ranged(status, &effect));
        }
    }

    /// Whether any stage at all of the current queue waits for this access.
    pub fn is_awaited(&self, access: &PastAccess) -> bool {
        self.queues[self.current].finished.iter().any(|clock| clock.follows(access))
    }

    /// What is missing between two accesses to these bytes, of which at least one writes.
    pub fn gap(
        &self,
        earlier: &PastAccess,
        later: &AccessInfo,
        ranged: &RangeStatus,
        bytes: Range<u32>,
    ) -> Option<BarrierGap> {
        // A depth or stencil attachment is loaded in the early tests.
        let is_depth = later.stage == Stages::LATE_FRAGMENT_TESTS;
        let start = if is_depth { Stages::EARLY_FRAGMENT_TESTS } else { later.stage };
        let gap_on = |number: QueueNumber| {
            let (queue, is_local) = (&self.queues[number], number == earlier.queue);
            let is_ordered = match (earlier.info.usage, later.usage) {
                _ if !is_local && !later.usage.is_host() && self.host_has_seen(earlier) => true,
                (_, Usage::Transition { part, .. }) => self.latest_parts[part].follows(earlier),
                (Usage::Transition { before, .. }, _)
                    if is_local && later_scope(before).contains(start) =>
                {
                    true
                }
                _ => [&queue.finished, &queue.in_subpass]
                    .iter()
                    .any(|clocks| clocks[stage_position(start)].follows(earlier)),
            };
            if !is_ordered {
                return Some(BarrierGap::Execution);
            }
            // A transition's own writes are made available with no barrier.
            if !is_local || !earlier.info.wrote || earlier.info.usage.is_transition() {
                return None;
            }
            queue.visibility.gap(earlier, later, ranged.get(number), bytes.clone())
        };
        match later.usage.is_host() {
            // A barrier to the host may be on any queue.
            true if (0..self.queues.len()).any(|queue| gap_on(queue).is_none()) => None,
            true => gap_on(earlier.queue),
            false => gap_on(self.current),
        }
    }
}

impl QueueOrder {
    fn hold_back_subpass(&mut self, stages: Stages, until: &Clock) {
        for stage in positions(later_scope(stages) - NOT_IN_PASS) {
            self.in_subpass[stage].raise(until);
            self.in_any_subpass[stage].raise(until);
        }
    }

    fn hold_back(&mut self, stages: Stages, until: &Clock) {
        positions(later_scope(stages)).for_each(|stage| self.finished[stage].raise(until));
    }
}
