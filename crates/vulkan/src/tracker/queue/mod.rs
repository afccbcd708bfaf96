//! The queues: how batches, and what the host learns of them, become the checker's steps.
//!
//! A batch becomes steps as soon as nothing holds it back. That it has run orders nothing: the
//! checker hears of each signal where it stands among the commands, and of each wait by the host
//! when the host makes it.

mod present;
mod query;
mod sync;

use std::collections::VecDeque;

use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;
use warpscope_commands::{
    Accesses, Barrier, Command, Dependency, DeviceQueue, Signal, Stages, Step,
};
use warpscope_exec::report_gap;

pub use self::query::{QueryPool, ResultLayout};
use self::sync::Origin;
pub use self::sync::{Flag, Semaphore};
use super::progress::{BatchNumber, Progress};
use super::record::Operation;
use super::{Error, Result, Table, report_misuse, step};

/// A batch waits for a semaphore before these stages, or signals it after them.
#[derive(Clone, Copy)]
pub struct SemaphoreUse {
    pub semaphore: vk::Semaphore,
    /// Of a timeline semaphore.
    pub value: u64,
    pub stages: Stages,
}

#[derive(Default)]
pub struct Batch {
    pub number: BatchNumber,
    /// `None` on a device that has only one.
    pub queue: Option<DeviceQueue>,
    /// Steps that cannot wait for the batch, since those of other queues may need them.
    pub news: Vec<Step>,
    pub waits: Vec<SemaphoreUse>,
    pub operations: VecDeque<Operation>,
    pub signals: Vec<SemaphoreUse>,
    pub fence: vk::Fence,
}

/// One of the device's queues.
#[derive(Default)]
struct Lane {
    queue: Option<DeviceQueue>,
    /// The first of these is held back, and the others by it.
    pending: VecDeque<Batch>,
    /// The batch that started last.
    latest: BatchNumber,
}

#[derive(Default)]
pub struct Queue {
    pub fences: Table<vk::Fence, Flag>,
    pub events: Table<vk::Event, Flag>,
    pub semaphores: Table<vk::Semaphore, Semaphore>,
    pub query_pools: Table<vk::QueryPool, QueryPool>,
    /// The last presentation of each image.
    presented: FxHashMap<vk::Image, Origin>,
    lanes: Vec<Lane>,
    /// The queue that the steps so far have named last.
    named: Option<DeviceQueue>,
    /// Steps that are ready to run.
    due: Vec<Step>,
    /// The batch that started last.
    current: BatchNumber,
    progress: Progress,
    is_watching: bool,
}

impl Queue {
    pub(super) fn new(progress: Progress, is_watching: bool) -> Self {
        Self { progress, is_watching, ..Self::default() }
    }

    pub fn submit(&mut self, mut batch: Batch) {
        self.due.append(&mut batch.news);
        let lane =
            self.lanes.iter().position(|lane| lane.queue == batch.queue).unwrap_or_else(|| {
                self.lanes.push(Lane { queue: batch.queue.clone(), ..Lane::default() });
                self.lanes.len() - 1
            });
        self.lanes[lane].pending.push_back(batch);
    }

    /// Hands over the steps of all that nothing holds back. They have ended when `run` returns.
    pub fn advance(&mut self, run: &mut dyn FnMut(&[Step])) {
        while let Some((lane, mut batch)) = self.start_batch() {
            if !self.advance_batch(&mut batch, run) {
                self.lanes[lane].pending.push_front(batch);
                break;
            }
        }
        self.run_due(run);
    }

    /// As `advance`, for a driver that takes each batch whole: the next one's number and steps.
    pub fn next_batch(&mut self) -> Option<(BatchNumber, Vec<Step>)> {
        let (_, mut batch) = self.start_batch()?;
        self.advance_batch(&mut batch, &mut |_| {});
        Some((batch.number, self.take_due()))
    }

    pub fn take_due(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.due)
    }

    /// Call it when the device's life ends.
    pub fn close(&self) {
        if !self.has_started_all(None) {
            let message = "a submission never ran, since it waits for a semaphore or an event \
                           that nothing signalled";
            report_gap(message, None);
        }
    }

    /// The queues that a wait for one, or for the whole device, covers.
    fn lanes_of<'a>(&'a self, only: Option<&'a DeviceQueue>) -> impl Iterator<Item = &'a Lane> {
        self.lanes.iter().filter(move |lane| only.is_none() || lane.queue.as_ref() == only)
    }

    pub fn has_started_all(&self, only: Option<&DeviceQueue>) -> bool {
        self.lanes_of(only).all(|lane| lane.pending.is_empty())
    }

    /// Whether all work of a queue or of the device is done, which the host then knows.
    pub fn host_sees_idle(&mut self, only: Option<&DeviceQueue>) -> bool {
        let is_idle = self.has_started_all(only);
        let lanes = self.lanes_of(only).filter(|_| is_idle).map(|it| (it.queue.clone(), it.latest));
        for (queue, latest) in Vec::from_iter(lanes) {
            self.progress.reach(latest);
            self.switch_to(&queue);
            self.due.push(step("a wait for idle", Command::Finish));
        }
        is_idle
    }

    fn host_sees(&mut self, call: &str, news: Option<(String, BatchNumber)>) {
        if let Some((name, batch)) = news {
            self.progress.reach(batch);
            self.due.push(step(call, Command::WaitFence(name)));
        }
    }

    fn switch_to(&mut self, queue: &Option<DeviceQueue>) {
        if let Some(new) = queue.as_ref().filter(|_| self.named != *queue) {
            self.named.clone_from(queue);
            self.due.push(step("vkQueueSubmit", Command::Queue(new.clone())));
        }
    }

    fn run_due(&mut self, run: &mut dyn FnMut(&[Step])) {
        if !self.due.is_empty() {
            run(&self.take_due());
        }
    }

    /// Takes the oldest batch that can start, with the position of its queue.
    fn start_batch(&mut self) -> Option<(usize, Batch)> {
        let firsts =
            self.lanes.iter().enumerate().filter_map(|(at, it)| Some((at, it.pending.front()?)));
        let (lane, _) =
            firsts.filter(|(_, it)| self.can_start(it)).min_by_key(|(_, it)| it.number)?;
        let batch = self.lanes[lane].pending.pop_front()?;
        (self.current, self.lanes[lane].latest) = (batch.number, batch.number);
        self.switch_to(&batch.queue);
        Some((lane, batch))
    }

    fn can_start(&self, batch: &Batch) -> bool {
        let is_coming = |semaphore| {
            let earlier =
                self.lanes.iter().flat_map(|it| &it.pending).filter(|it| it.number < batch.number);
            earlier.flat_map(|it| &it.signals).any(|signal| signal.semaphore == semaphore)
        };
        let holds_back = |wait: &SemaphoreUse| {
            let semaphore = self.semaphores.get(wait.semaphore);
            semaphore.is_ok_and(|it| it.holds_back(wait.value, || is_coming(wait.semaphore)))
        };
        !(batch.waits.iter().any(holds_back) || (self.is_watching && self.awaits_host(batch)))
    }

    fn is_unset(&self, event: vk::Event) -> bool {
        self.events.get(event).is_ok_and(|event| !event.is_set())
    }

    /// Whether the batch waits for an event that it does not set itself, and that is not set.
    fn awaits_host(&self, batch: &Batch) -> bool {
        let mut own = Vec::new();
        batch.operations.iter().any(|operation| match operation {
            Operation::SetEvent(event, _) => {
                own.push(*event);
                false
            }
            Operation::WaitEvents(_, all) => {
                all.iter().any(|it| !own.contains(&it.0) && self.is_unset(it.0))
            }
            _ => false,
        })
    }

    /// Returns whether the batch has ended.
    fn advance_batch(&mut self, batch: &mut Batch, run: &mut dyn FnMut(&[Step])) -> bool {
        batch.waits.drain(..).for_each(|wait| go_on(self.wait_for_semaphore(wait)));
        while let Some(operation) = batch.operations.pop_front() {
            match &operation {
                _ if self.is_watching => {}
                Operation::WaitEvents(_, all) if all.iter().any(|it| self.is_unset(it.0)) => {
                    batch.operations.push_front(operation);
                    return false;
                }
                Operation::WriteTimestamp(..) => self.run_due(run),
                _ => {}
            }
            go_on(self.perform(operation));
        }
        batch.signals.iter().for_each(|signal| go_on(self.signal_semaphore(signal)));
        match batch.fence.is_null() {
            true => self.due.push(step("vkQueueSubmit", Command::Flush)),
            false => go_on(self.signal_fence(batch.fence)),
        }
        true
    }

    fn wait_for_semaphore(&mut self, wait: SemaphoreUse) -> Result {
        let after = self.semaphores.get_mut(wait.semaphore)?.take_signal(wait.value)?;
        if after.is_some() {
            let [source, destination] =
                [Stages::ALL_COMMANDS, wait.stages].map(|stages| (stages, Accesses::empty()));
            let barrier = vec![Dependency { after, ..Dependency::new(source, destination) }];
            self.due
                .push(step("a wait for a semaphore", Command::Barrier(Barrier::Vulkan(barrier))));
        }
        Ok(())
    }

    fn signal_semaphore(&mut self, used: &SemaphoreUse) -> Result {
        let semaphore = self.semaphores.get_mut(used.semaphore)?;
        let name = semaphore.signal_name(used.semaphore, used.value);
        semaphore.raise(used.value, Origin::device(&name, self.current));
        // Whoever shares it may tell the host, or a later batch, by ways that are not seen.
        let news = semaphore.is_shared.then(|| (name.clone(), self.current));
        let signal = Signal { name, stages: used.stages, is_semaphore: true };
        self.due.push(step("a semaphore's signal", Command::Signal(signal)));
        self.host_sees("a wait outside the program", news);
        Ok(())
    }

    fn signal_fence(&mut self, fence: vk::Fence) -> Result {
        let name = format!("fence {}", fence.as_raw());
        let flag = self.fences.get_mut(fence)?;
        if flag.is_set() {
            report_misuse("a fence was submitted again without `vkResetFences`".to_owned());
        }
        flag.set(Origin::device(&name, self.current));
        self.due.push(step("vkQueueSubmit", Command::SignalFence(name)));
        Ok(())
    }

    fn perform(&mut self, operation: Operation) -> Result {
        let signal = |name, stages| Command::Signal(Signal { name, stages, is_semaphore: false });
        match operation {
            Operation::Step(step) => self.due.push(step),
            Operation::SetEvent(handle, stages) => {
                // Setting an event that is set does nothing, so it then follows only older work.
                let event = self.events.get_mut(handle)?;
                if !event.is_set() {
                    let name = format!("event {}", handle.as_raw());
                    event.set(Origin::device(&name, self.current));
                    self.due.push(step("vkCmdSetEvent", signal(name, stages)));
                }
            }
            Operation::ResetEvent(event) => *self.events.get_mut(event)? = Flag::new(false),
            Operation::WaitEvents(origin, waits) => {
                let mut parts = Vec::new();
                for (event, dependencies) in waits {
                    let after = Some(self.events.get(event)?.signal().to_owned());
                    let follow = |part| Dependency { after: after.clone(), ..part };
                    parts.extend(dependencies.into_iter().map(follow));
                }
                self.due.push(Step { command: Command::Barrier(Barrier::Vulkan(parts)), origin });
            }
            Operation::WriteTimestamp(pool, query, stages) => {
                let name = format!("query {query} of pool {}", pool.as_raw());
                self.query_pools
                    .get_mut(pool)?
                    .stamp(query, Origin::device(&name, self.current))?;
                self.due.push(step("vkCmdWriteTimestamp", signal(name, stages)));
            }
            Operation::ResetQueries(pool, queries) => {
                self.query_pools.get_mut(pool)?.reset(queries)?
            }
            Operation::CopyQueries(pool, queries, layout, to) => {
                let copy = self.query_pools.get_mut(pool)?.copy(queries, layout, &to)?;
                self.due.push(step("vkCmdCopyQueryPoolResults", copy));
            }
        }
        Ok(())
    }
}

/// A batch goes on after an operation that is not valid.
fn go_on(result: Result) {
    match result {
        Ok(()) => {}
        Err(Error::Invalid(cause) | Error::Unsupported(cause)) => {
            report_misuse(format!("part of a submission was not followed, since {cause}"));
        }
        Err(Error::Status(status)) => report_misuse(format!("a submission failed with {status:?}")),
    }
}
