//! Pending batches, and how they become the checker's steps.
//!
//! Batches are numbered from 1, and each ends in a fence of the checker's. The checker hears of a
//! wait by the host only before the first batch that was submitted after it, so running late does
//! not order anything that the program left unordered.

use std::collections::VecDeque;
use std::sync::Arc;

use warpscope_commands::{Accesses, Barrier, Command, Dependency, Holder, HostPath, Stages, Step};
use warpscope_exec::{Monitor, Options};
use warpscope_memory::BufferRange;
use warpscope_shader::Api;

use super::watch::MappedSnapshot;
use super::{Flag, Semaphore};
use crate::record::{Operation, step};

/// With more batches pending, the oldest runs unasked.
const MAX_PENDING: usize = 64;

/// The checker's fences are reused after this many batches.
const FENCES: u64 = 4 * MAX_PENDING as u64;

#[derive(Default)]
pub struct Batch {
    pub waits: Vec<(Arc<Semaphore>, u64)>,
    /// For each wait, the stages that it holds back.
    pub waiting_stages: Vec<Stages>,
    pub operations: VecDeque<Operation>,
    pub signals: Vec<(Arc<Semaphore>, u64)>,
    pub fence: Option<Arc<Flag>>,
    pub watch: MappedSnapshot,
    /// The last batch that the host knew to be done when it submitted this one.
    pub follows: u64,
    /// What the host wrote since, each with the last batch that it then knew to be done.
    pub host_writes: Vec<(BufferRange, u64)>,
}

pub struct Schedule {
    monitor: Monitor,
    pending: VecDeque<Batch>,
    /// Steps that are due. They run together, so that they are captured together.
    due: Vec<Step>,
    /// The last batch that has run, that the host knows of, and that the checker knows it knows of.
    done: u64,
    seen: u64,
    told: u64,
}

impl Schedule {
    pub fn new(options: &'static Options) -> Self {
        let monitor = Monitor::new(Api::Vulkan, options, None);
        Self { monitor, pending: VecDeque::new(), due: Vec::new(), done: 0, seen: 0, told: 0 }
    }

    pub fn pending(&self) -> impl Iterator<Item = &Batch> {
        self.pending.iter()
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn push(&mut self, batch: Batch) {
        self.pending.push_back(Batch { follows: self.seen, ..batch });
        if self.pending.len() > MAX_PENDING {
            self.run_until(|schedule| schedule.pending.len() <= MAX_PENDING / 2);
        }
    }

    pub fn host_sees_progress(&mut self) {
        if self.seen < self.done {
            self.find_host_writes();
            self.seen = self.done;
        }
    }

    pub fn accept_host_writes(&mut self) {
        for batch in &mut self.pending {
            batch.watch.refresh();
            batch.host_writes.clear();
        }
    }

    /// Checks what the program never waited for, and records the totals.
    pub fn close(&mut self) {
        self.run_until(Self::is_idle);
        self.monitor.record();
    }

    /// Runs batches until the condition holds or one is blocked. Returns whether it tried any.
    pub fn run_until(&mut self, is_met: impl Fn(&Self) -> bool) -> bool {
        if is_met(self) || self.is_idle() {
            return false;
        }
        self.find_host_writes();
        let work_left = |this: &Self| (this.done, this.pending.front().map(|b| b.operations.len()));
        let before = work_left(self);
        while !is_met(self)
            && let Some(mut batch) = self.pending.pop_front()
        {
            if !self.advance(&mut batch) {
                self.pending.push_front(batch);
                break;
            }
        }
        self.run_due();
        self.pending.iter_mut().for_each(|batch| batch.watch.refresh());
        work_left(self) != before
    }

    fn find_host_writes(&mut self) {
        for batch in &mut self.pending {
            batch
                .host_writes
                .extend(batch.watch.take_changes().into_iter().map(|range| (range, self.seen)));
        }
    }

    fn run_due(&mut self) {
        self.monitor.run(&std::mem::take(&mut self.due));
    }

    /// Returns whether the batch has ended.
    fn advance(&mut self, batch: &mut Batch) -> bool {
        if !batch.waits.iter().all(|(semaphore, value)| semaphore.has_reached(*value)) {
            return false;
        }
        self.tell_of_wait(batch.follows);
        let waits = batch.waits.drain(..).zip(batch.waiting_stages.drain(..));
        let ordering = waits.filter(|((semaphore, _), _)| semaphore.follows_work());
        self.due.extend(ordering.map(|(_, stages)| semaphore_barrier(stages)));
        while let Some(operation) = batch.operations.pop_front() {
            if matches!(&operation, Operation::WaitEvent(event) if !event.is_set()) {
                batch.operations.push_front(operation);
                return false;
            }
            self.perform(operation);
        }
        self.done += 1;
        self.due.push(step("vkQueueSubmit", Command::SignalFence(fence_name(self.done))));
        batch.host_writes.drain(..).for_each(|(range, seen)| self.check_host_write(range, seen));
        batch.signals.iter().for_each(|(semaphore, value)| semaphore.signal_from_device(*value));
        batch.fence.iter().for_each(|fence| fence.set(true));
        true
    }

    fn perform(&mut self, operation: Operation) {
        match operation {
            Operation::Step(step) => self.due.push(step),
            Operation::SetEvent(event, value) => event.set(value),
            Operation::WaitEvent(_) => {}
            Operation::WriteTimestamp(pool, query) => {
                self.run_due();
                pool.stamp(query);
            }
            Operation::ResetQueries(pool, queries) => pool.reset(queries),
            Operation::CopyQueries(pool, queries, layout, to) => {
                for (offset, pattern) in pool.results(queries, layout) {
                    let Some(range) = to.slice(offset, pattern.len() as u64) else { continue };
                    let fill = Command::Fill { holder: Holder::Buffer, range, pattern };
                    self.due.push(step("vkCmdCopyQueryPoolResults", fill));
                }
            }
        }
    }

    fn tell_of_wait(&mut self, batch: u64) {
        if batch > self.told {
            self.told = batch;
            self.due.push(step("the host's wait", Command::WaitFence(fence_name(batch))));
        }
    }

    /// The checker knows which bytes the work really used.
    fn check_host_write(&mut self, range: BufferRange, seen: u64) {
        self.tell_of_wait(seen);
        self.run_due();
        let path = HostPath::Mapped { coherent: true };
        let write = Command::HostWrite { holder: Holder::Buffer, range, bytes: Vec::new(), path };
        self.monitor.note(&step("a write to mapped memory", write));
    }
}

fn fence_name(batch: u64) -> String {
    format!("batch {}", batch % FENCES)
}

/// It orders all earlier work, which is no less than the work before the signal.
fn semaphore_barrier(stages: Stages) -> Step {
    let dependency = Dependency {
        source_stages: Stages::ALL_COMMANDS,
        source_access: Accesses::MEMORY_WRITE,
        destination_stages: stages,
        destination_access: Accesses::MEMORY_READ | Accesses::MEMORY_WRITE,
        range: None,
    };
    step("a wait for a semaphore", Command::Barrier(Barrier::Vulkan(vec![dependency])))
}
