//! The queue: how batches, and what the host learns of them, become the checker's steps.
//!
//! A batch becomes steps as soon as nothing holds it back. That it has run orders nothing: the
//! checker hears of each signal where it stands among the commands, and of each wait by the host
//! when the host makes it.

mod query;
mod sync;

use std::collections::VecDeque;

use ash::vk::{self, Handle};
use warpscope_commands::{Accesses, Barrier, Command, Dependency, Signal, Stages, Step};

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
    pub waits: Vec<SemaphoreUse>,
    pub operations: VecDeque<Operation>,
    pub signals: Vec<SemaphoreUse>,
    pub fence: vk::Fence,
}

#[derive(Default)]
pub struct Queue {
    pub fences: Table<vk::Fence, Flag>,
    pub events: Table<vk::Event, Flag>,
    pub semaphores: Table<vk::Semaphore, Semaphore>,
    pub query_pools: Table<vk::QueryPool, QueryPool>,
    /// Only the host can release the first of these.
    pending: VecDeque<Batch>,
    /// Steps that are ready to run.
    due: Vec<Step>,
    /// The batch that started last.
    current: BatchNumber,
    progress: Progress,
}

impl Queue {
    pub(super) fn new(progress: Progress) -> Self {
        Self { progress, ..Self::default() }
    }

    pub fn submit(&mut self, mut batches: Vec<Batch>, fence: vk::Fence) {
        let last = batches.pop().unwrap_or_default();
        self.pending.extend(batches.into_iter().chain([Batch { fence, ..last }]));
    }

    /// Hands over the steps of all that nothing holds back. They have ended when `run` returns.
    pub fn advance(&mut self, run: &mut dyn FnMut(&[Step])) {
        while let Some(mut batch) = self.pending.pop_front() {
            if !self.advance_batch(&mut batch, run) {
                self.pending.push_front(batch);
                break;
            }
        }
        self.run_due(run);
    }

    pub fn is_held_back(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Whether all work is done, which the host then knows.
    pub fn host_sees_idle(&mut self) -> bool {
        if !self.is_held_back() {
            self.progress.reach(self.current);
            self.due.push(step("a wait for idle", Command::Finish));
        }
        !self.is_held_back()
    }

    fn host_sees(&mut self, call: &str, news: Option<(String, BatchNumber)>) {
        if let Some((name, batch)) = news {
            self.progress.reach(batch);
            self.due.push(step(call, Command::WaitFence(name)));
        }
    }

    fn run_due(&mut self, run: &mut dyn FnMut(&[Step])) {
        if !self.due.is_empty() {
            run(&std::mem::take(&mut self.due));
        }
    }

    /// Returns whether the batch has ended.
    fn advance_batch(&mut self, batch: &mut Batch, run: &mut dyn FnMut(&[Step])) -> bool {
        let holds_back = |wait: &SemaphoreUse| {
            self.semaphores.get(wait.semaphore).is_ok_and(|it| it.holds_back(wait.value))
        };
        if batch.waits.iter().any(holds_back) {
            return false;
        }
        self.current = self.current.max(batch.number);
        batch.waits.drain(..).for_each(|wait| go_on(self.wait_for_semaphore(wait)));
        while let Some(operation) = batch.operations.pop_front() {
            let is_unset = |event| self.events.get(event).is_ok_and(|event| !event.is_set());
            if matches!(&operation, Operation::WaitEvents(_, all) if all.iter().any(|it| is_unset(it.0)))
            {
                batch.operations.push_front(operation);
                return false;
            }
            go_on(self.perform(operation, run));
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
        let signal = Signal { name, stages: used.stages, is_semaphore: true };
        self.due.push(step("a semaphore's signal", Command::Signal(signal)));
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

    fn perform(&mut self, operation: Operation, run: &mut dyn FnMut(&[Step])) -> Result {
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
            Operation::WaitEvents(label, waits) => {
                let mut parts = Vec::new();
                for (event, dependencies) in waits {
                    let after = Some(self.events.get(event)?.signal().to_owned());
                    let follow = |part| Dependency { after: after.clone(), ..part };
                    parts.extend(dependencies.into_iter().map(follow));
                }
                self.due.push(step(label, Command::Barrier(Barrier::Vulkan(parts))));
            }
            Operation::WriteTimestamp(pool, query, stages) => {
                self.run_due(run);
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
            report_misuse(format!("part of a submission was ignored, since {cause}"));
        }
        Err(Error::Status(status)) => report_misuse(format!("a submission failed with {status:?}")),
    }
}
