//! Vulkan's rules: execution dependencies, their chains, availability and visibility.
//!
//! Whatever orders an access also orders the earlier ones of its stage. So each relation is kept
//! as the time before which it holds, and a barrier costs the same however much came before it.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_commands::{Accesses, Dependency, Signal, Stages};

use super::StepNumber;
use super::history::{AccessHistory, AccessInfo, PastAccess};
use super::stages::{STAGES, earlier_scope, later_scope, named, positions, stage_position};
use super::usage::Usage;

const WRITES: [(Stages, Accesses); 4] = [
    (Stages::COMPUTE_SHADER, Accesses::SHADER_STORAGE_WRITE),
    (Stages::COPY, Accesses::TRANSFER_WRITE),
    (Stages::CLEAR, Accesses::TRANSFER_WRITE),
    (Stages::COLOR_ATTACHMENT_OUTPUT, Accesses::COLOR_ATTACHMENT_WRITE),
];

const READS: [(Stages, Accesses); 11] = [
    (Stages::COMPUTE_SHADER, Accesses::SHADER_STORAGE_READ),
    (Stages::COMPUTE_SHADER, Accesses::SHADER_SAMPLED_READ),
    (Stages::COMPUTE_SHADER, Accesses::UNIFORM_READ),
    (Stages::FRAGMENT_SHADER, Accesses::SHADER_STORAGE_READ),
    (Stages::FRAGMENT_SHADER, Accesses::SHADER_SAMPLED_READ),
    (Stages::FRAGMENT_SHADER, Accesses::UNIFORM_READ),
    (Stages::DRAW_INDIRECT, Accesses::INDIRECT_COMMAND_READ),
    (Stages::INDEX_INPUT, Accesses::INDEX_READ),
    (Stages::VERTEX_ATTRIBUTE_INPUT, Accesses::VERTEX_ATTRIBUTE_READ),
    (Stages::COPY, Accesses::TRANSFER_READ),
    (Stages::HOST, Accesses::HOST_READ),
];

fn position(table: &[(Stages, Accesses)], info: &AccessInfo) -> usize {
    let key = (info.usage.stage(), info.usage.access(info.wrote));
    table.iter().position(|&known| known == key).expect("every usage is in its table")
}

fn covers(stages: Stages, mask: Accesses, (stage, access): (Stages, Accesses)) -> bool {
    let is_write = WRITES.iter().any(|&(_, write)| write == access);
    let mut names = access | if is_write { Accesses::MEMORY_WRITE } else { Accesses::MEMORY_READ };
    if access == Accesses::SHADER_STORAGE_WRITE {
        names |= Accesses::SHADER_WRITE;
    } else if (Accesses::SHADER_STORAGE_READ | Accesses::SHADER_SAMPLED_READ).contains(access) {
        names |= Accesses::SHADER_READ;
    }
    stages.contains(stage) && mask.intersects(names)
}

/// By kind of write and kind of read.
type Pairs = [[StepNumber; READS.len()]; WRITES.len()];

/// The times before which writes to some bytes are available, and visible.
#[derive(Clone, Default, PartialEq)]
struct WriteStatus {
    available: [StepNumber; WRITES.len()],
    visible: Pairs,
}

/// What buffer and image barriers did to an allocation, by offset. Each status holds for the bytes
/// up to the next offset.
#[derive(Default)]
pub struct RangeStatus(BTreeMap<u32, WriteStatus>);

impl RangeStatus {
    fn update(&mut self, range: Range<u32>, change: impl Fn(&mut WriteStatus)) {
        for edge in [range.start, range.end] {
            let before = self.0.range(..=edge).next_back().map(|(_, status)| status.clone());
            self.0.insert(edge, before.unwrap_or_default());
        }
        let (mut previous, mut repeats) = (None, Vec::new());
        for (&start, status) in self.0.range_mut(range) {
            change(status);
            if previous.replace(&*status) == Some(status) {
                repeats.push(start);
            }
        }
        for start in repeats {
            self.0.remove(&start);
        }
    }

    fn all(&self, range: Range<u32>, holds: impl Fn(&WriteStatus) -> bool) -> bool {
        let Some((&first, _)) = self.0.range(..=range.start).next_back() else { return false };
        self.0.range(first..range.end).all(|(_, status)| holds(status))
    }
}

/// What the barriers between two accesses fail to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierGap {
    Execution,
    Availability,
    Visibility,
}

/// By stage: the step before which every command has ended that stage.
type Ended = [StepNumber; STAGES.len()];

/// A [`Signal`] that has been given.
#[derive(Clone, Copy, Default)]
struct PastSignal {
    time: StepNumber,
    follows: Ended,
    is_semaphore: bool,
}

#[derive(Default)]
pub struct VulkanBarriers {
    /// `finished[b]`: what has ended before stage `b` of any later command starts.
    finished: [Ended; STAGES.len()],
    /// What the host has seen to have ended, by other means than a fence.
    seen_by_host: Ended,
    /// What each part of the latest barrier waits for.
    latest_parts: Vec<Ended>,
    signals: FxHashMap<String, PastSignal>,
    /// What the semaphores and fences so far follow. A queue signals them in order.
    signalled: Ended,
    global: WriteStatus,
    /// The writes that global barriers would have made visible, had they been available, and the
    /// time of the last such barrier. This joins them to barriers with a range.
    exposed: Pairs,
    exposed_at: Pairs,
    pub last: StepNumber,
    /// The last signal that a barrier waited for, and that barrier.
    pub last_wait: Range<StepNumber>,
    /// Some barrier has had the host's reads as its destination.
    pub has_host_barrier: bool,
}

impl VulkanBarriers {
    pub fn add_full(&mut self, time: StepNumber) {
        self.finished = [[time; STAGES.len()]; STAGES.len()];
        self.global =
            WriteStatus { available: [time; WRITES.len()], visible: [[time; READS.len()]; _] };
        self.last = time;
    }

    /// What a dependency with these source stages waits for, directly or through a chain.
    fn first_scope(&self, time: StepNumber, source: Stages) -> Ended {
        let source = earlier_scope(source);
        std::array::from_fn(|stage| match source.intersects(STAGES[stage]) {
            true => time,
            false => positions(source).map(|link| self.finished[link][stage]).max().unwrap_or(0),
        })
    }

    pub fn signal(&mut self, time: StepNumber, signal: &Signal) {
        let (mut follows, is_semaphore) =
            (self.first_scope(time, signal.stages), signal.is_semaphore);
        if is_semaphore {
            raise(&mut self.signalled, &follows);
            follows = self.signalled;
        }
        self.signals.insert(signal.name.clone(), PastSignal { time, follows, is_semaphore });
    }

    pub fn signal_fence(&mut self, time: StepNumber) {
        self.signalled = [time; STAGES.len()];
    }

    /// For when everything before this step is over, so that waiting for it changes nothing.
    pub fn forget_signals_before(&mut self, time: StepNumber) {
        self.signals.retain(|_, signal| signal.time > time);
    }

    /// The host has seen a signal. What that follows precedes all that the host submits from now
    /// on, and submitting makes visible whatever is available. Returns the signal's time if it is
    /// as good as a fence.
    pub fn host_sees(
        &mut self,
        time: StepNumber,
        name: &str,
        history: &mut AccessHistory<RangeStatus>,
    ) -> Option<StepNumber> {
        let signal = *self.signals.get(name)?;
        raise(&mut self.seen_by_host, &signal.follows);
        let everything = (Stages::ALL_COMMANDS, Accesses::MEMORY_READ);
        let part = Dependency::new((Stages::empty(), Accesses::empty()), everything);
        self.add_part(time, &part, &signal, history);
        let mut device_stages = positions(named(Stages::ALL_COMMANDS));
        let is_whole = device_stages.all(|stage| signal.follows[stage] == signal.time);
        (signal.is_semaphore && is_whole).then_some(signal.time)
    }

    pub fn host_has_seen(&self, access: &PastAccess) -> bool {
        has_ended(access, &self.seen_by_host)
    }

    pub fn add(
        &mut self,
        time: StepNumber,
        parts: &[Dependency],
        history: &mut AccessHistory<RangeStatus>,
    ) {
        // The parts of one barrier form no chain with each other, so all sources come first.
        let source_of = |part: &Dependency| match &part.after {
            Some(name) => self.signals.get(name).copied().unwrap_or_default(),
            None => {
                let follows = self.first_scope(time, part.source_stages);
                PastSignal { time, follows, is_semaphore: false }
            }
        };
        let sources: Vec<_> = parts.iter().map(source_of).collect();
        for (part, source) in parts.iter().zip(&sources) {
            self.add_part(time, part, source, history);
            if part.after.is_some() {
                self.last_wait = source.time..time;
            }
            let host_read = (Stages::HOST, Accesses::HOST_READ);
            self.has_host_barrier |=
                covers(part.destination_stages, part.destination_access, host_read);
        }
        self.latest_parts = sources.iter().map(|source| source.follows).collect();
        self.last = time;
    }

    fn add_part(
        &mut self,
        time: StepNumber,
        part: &Dependency,
        source: &PastSignal,
        history: &mut AccessHistory<RangeStatus>,
    ) {
        for stage in positions(later_scope(part.destination_stages)) {
            raise(&mut self.finished[stage], &source.follows);
        }
        let (first, second) = (named(part.source_stages), named(part.destination_stages));
        let ended = |(stage, _)| source.follows[stage_position(stage)];
        let flushed = WRITES.map(|write| {
            let is_covered = source.is_semaphore || covers(first, part.source_access, write);
            if is_covered { ended(write) } else { 0 }
        });
        let reaches = |read: (Stages, Accesses)| match source.is_semaphore {
            true => read.0 != Stages::HOST,
            false => covers(second, part.destination_access, read),
        };
        let exposed: Pairs =
            WRITES.map(|write| READS.map(|read| if reaches(read) { ended(write) } else { 0 }));
        let globally = self.global.available;
        let apply = |status: &mut WriteStatus| {
            for write in 0..WRITES.len() {
                status.available[write] = status.available[write].max(flushed[write]);
                let available = status.available[write].max(globally[write]);
                for (visible, &exposed) in status.visible[write].iter_mut().zip(&exposed[write]) {
                    *visible = exposed.min(available).max(*visible);
                }
            }
        };
        let pairs = || (0..WRITES.len()).flat_map(|w| (0..READS.len()).map(move |r| (w, r)));
        let Some(range) = &part.range else {
            apply(&mut self.global);
            for (w, r) in pairs().filter(|&(w, r)| exposed[w][r] > 0) {
                self.exposed[w][r] = self.exposed[w][r].max(exposed[w][r]);
                self.exposed_at[w][r] = time;
            }
            return;
        };
        if let Some(record) = history.get_mut(range.allocation.id()).filter(|_| range.len > 0) {
            record.extra.update(range.offset..range.offset + range.len, |status| {
                pairs().for_each(|(w, r)| status.visible[w][r] = self.visible(status, w, r));
                apply(status);
            });
        }
    }

    fn visible(&self, status: &WriteStatus, write: usize, read: usize) -> StepNumber {
        let available = status.available[write];
        let since = self.exposed_at[write][read] > available;
        let joined = if since { available.min(self.exposed[write][read]) } else { 0 };
        status.visible[write][read].max(joined)
    }

    /// What is missing between two accesses to these bytes, of which at least one writes.
    pub fn gap(
        &self,
        earlier: &PastAccess,
        later: &AccessInfo,
        ranged: &RangeStatus,
        bytes: Range<u32>,
    ) -> Option<BarrierGap> {
        let is_ordered = match (earlier.info.usage, later.usage) {
            (_, Usage::Transition { part, .. }) => has_ended(earlier, &self.latest_parts[part]),
            (Usage::Transition { before, .. }, usage)
                if later_scope(before).contains(usage.stage()) =>
            {
                true
            }
            (_, usage) => has_ended(earlier, &self.finished[stage_position(usage.stage())]),
        };
        if !is_ordered {
            return Some(BarrierGap::Execution);
        }
        // A transition's own writes are made available with no barrier.
        if !earlier.info.wrote || earlier.info.usage.is_transition() {
            return None;
        }
        let write = position(&WRITES, &earlier.info);
        let passed = |before: &dyn Fn(&WriteStatus) -> StepNumber| {
            let holds = |status: &WriteStatus| before(status) > earlier.time;
            holds(&self.global) || ranged.all(bytes.clone(), holds)
        };
        if !passed(&|status| status.available[write]) {
            return Some(BarrierGap::Availability);
        }
        // By the memory model's location order, a later write needs no visibility.
        let read = (!later.wrote).then(|| position(&READS, later))?;
        (!passed(&|status| self.visible(status, write, read))).then_some(BarrierGap::Visibility)
    }
}

fn raise(marks: &mut Ended, to: &Ended) {
    marks.iter_mut().zip(to).for_each(|(mark, to)| *mark = (*mark).max(*to));
}

/// A transition has ended once any stage that waits for it has.
fn has_ended(access: &PastAccess, marks: &Ended) -> bool {
    let stages = match access.info.usage {
        Usage::Transition { before, .. } => later_scope(before | Stages::BOTTOM_OF_PIPE),
        usage => return marks[stage_position(usage.stage())] > access.time,
    };
    positions(stages).any(|stage| marks[stage] > access.time)
}

/// A small number for each way of using memory that barriers tell apart.
pub fn usage_number(info: &AccessInfo) -> usize {
    if info.wrote {
        READS.len() + stage_position(info.usage.stage())
    } else {
        position(&READS, info)
    }
}
