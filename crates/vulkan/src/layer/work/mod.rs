//! Takes a device's batches in order: follows their steps, checks the dispatches that the monitor
//! admits, and gives the batches to the driver.

mod dispatches;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use rustc_hash::FxHashMap;
use warpscope_check::Checker;
use warpscope_commands::{Barrier, Command, Step, Transition};
use warpscope_exec::{Mapping, Monitor, Options};
use warpscope_memory::{Allocation, AllocationId, BufferRange};
use warpscope_shader::Api;

use super::device::{Device, follow, report};
use super::mapped::Mapped;
use super::mirror::Mirror;
use super::player::{Player, Stop, Submission};
use super::queues::DriverQueue;
use super::scratch::Scratch;
use super::swapchain::frame;
use crate::calls::submissions::GivenBatch;
use crate::host::{Polls, check_free};
use crate::tracker::queue::{Batch, SemaphoreUse};
use crate::tracker::{BatchNumber, Queue, Result, Tracker};

/// The allowance of a program that presents, whose user is waiting for frames.
const INTERACTIVE_ALLOWANCE: Duration = Duration::from_secs(10);

/// How long a check waits for a signal from outside the program.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Work {
    options: Options,
    pub queue: Queue,
    pub polls: Polls,
    pub mapped: Mapped,
    monitor: Monitor,
    mirror: Mirror,
    scratch: Scratch,
    /// Those that the queue has yet to release.
    waiting: FxHashMap<BatchNumber, Submission>,
    /// Those that have been followed, and can go to the driver whole.
    unsent: Vec<Submission>,
    /// The allocations that may have unwritten bytes.
    undefined: Vec<Weak<Allocation>>,
    /// Some batch has written memory unseen, so a later one may too.
    has_blind_spots: bool,
    /// Some dispatch was checked, in the last batch that had any.
    was_admitted: bool,
    /// The values of timeline semaphores that the driver awaits from outside the program.
    awaited: Vec<SemaphoreUse>,
    dispatches: u64,
}

impl Work {
    /// wgpu places all barriers itself.
    pub fn new(options: Options, tracker: &Tracker, is_wgpu: bool) -> Self {
        let mut monitor = Monitor::new(Api::Vulkan, &options, None);
        if is_wgpu {
            monitor.with_checker(Checker::excuse_host_barriers);
        }
        let (polls, mirror, scratch, waiting, unsent, undefined) = Default::default();
        Self {
            options,
            queue: tracker.new_queue(),
            polls,
            mapped: Mapped::new(is_wgpu),
            monitor,
            mirror,
            scratch,
            waiting,
            unsent,
            undefined,
            has_blind_spots: false,
            was_admitted: true,
            awaited: Vec::new(),
            dispatches: 0,
        }
    }

    fn is_in_frames(&self) -> bool {
        self.options.frames.as_ref().is_none_or(|frames| frames.contains(&frame()))
    }

    /// Whether dispatches are being checked, so that the host's accesses deserve time too.
    fn is_attentive(&self) -> bool {
        self.was_admitted && self.is_in_frames() && !self.monitor.is_out_of_time()
    }

    fn add_allocation(&mut self, allocation: &Arc<Allocation>, is_hidden: bool) {
        self.mirror.add(allocation, is_hidden);
        if self.undefined.len() == self.undefined.capacity() {
            self.undefined.retain(|old| old.strong_count() > 0);
        }
        self.undefined.extend(allocation.starts_undefined().then(|| Arc::downgrade(allocation)));
    }

    /// `is_hidden` if only commands can change it.
    pub fn add_memory(
        &mut self,
        mirror: &Arc<Allocation>,
        mapping: Option<Arc<Mapping>>,
        is_cached: bool,
        is_hidden: bool,
    ) {
        self.add_allocation(mirror, is_hidden);
        mapping.into_iter().for_each(|mapping| self.mapped.add(mirror, mapping, is_cached));
    }

    /// With its own range and whether it is shared, and the memory that it is bound to.
    pub fn add_image(
        &mut self,
        image: Option<(BufferRange, bool)>,
        memory: Option<Arc<Allocation>>,
    ) {
        image.inspect(|(range, is_shared)| self.add_allocation(&range.allocation, !is_shared));
        memory.inspect(|memory| self.mapped.add_image(memory.id(), &mut self.monitor));
    }

    pub fn free_memory(&mut self, allocation: AllocationId) {
        self.mapped.remove(allocation, &mut self.monitor);
        if self.is_attentive() {
            self.monitor.with_checker(|checker| check_free(checker, allocation));
        }
    }

    pub fn map(&mut self, mirror: &Arc<Allocation>) -> Option<*mut u8> {
        let is_attentive = self.is_attentive();
        self.mapped.map(mirror, is_attentive, &mut self.monitor)
    }

    /// The host has written these bytes by a call.
    pub fn define(&mut self, range: &BufferRange) {
        self.mirror.forget(range);
        self.monitor.define(range);
    }

    /// `pass_on` makes the program's call as it came.
    pub fn submit(
        &mut self,
        device: &Device,
        queue: &Arc<DriverQueue>,
        batches: Vec<GivenBatch>,
        pass_on: &dyn Fn() -> vk::Result,
    ) -> vk::Result {
        let mut numbers = Vec::new();
        let is_tracked = follow("a submission", || {
            numbers.extend(batches.into_iter().map(|batch| self.enqueue(device, queue, batch)));
            Ok(())
        });
        // What is only tracked can be done while the device works.
        self.monitor.postpone();
        let news = self.queue.take_due();
        self.follow_all(news);
        let result = self.run_ready(device);
        let is_untouched = result.is_ok() && self.unsent.iter().map(|it| it.number).eq(numbers);
        let status = if is_untouched || !is_tracked {
            self.unsent.clear();
            queue.give(pass_on)
        } else {
            result.and_then(|()| self.flush(device)).err().unwrap_or_default()
        };
        follow("a submission", || {
            self.monitor.resume();
            Ok(())
        });
        status
    }

    fn enqueue(
        &mut self,
        device: &Device,
        queue: &Arc<DriverQueue>,
        (mut batch, buffers): GivenBatch,
    ) -> BatchNumber {
        let mut recording = device.recording();
        batch.queue = Some(queue.name.clone());
        let tracked = recording.tracker.submit(&mut batch, &buffers);
        tracked.errors.iter().for_each(|error| report("a submission", error.clone()));
        let (number, fence, waits, signals) =
            (batch.number, batch.fence, batch.waits.clone(), batch.signals.clone());
        let buffers =
            buffers.into_iter().map(|handle| (handle, recording.logs.get(handle))).collect();
        self.waiting.insert(
            number,
            Submission { number, queue: queue.clone(), waits, buffers, signals, fence, tracked },
        );
        self.queue.submit(batch);
        number
    }

    pub fn present(&mut self, device: &Device, batch: Batch) -> Result {
        self.monitor.shorten_allowance(INTERACTIVE_ALLOWANCE);
        self.queue.submit(batch);
        self.catch_up(device)
    }

    /// The driver has these batches already.
    pub fn bind_sparse(
        &mut self,
        device: &Device,
        queue: &DriverQueue,
        batches: Vec<GivenBatch>,
    ) -> Result {
        self.mirror.forget_all();
        // No step will name the memory behind a sparse resource.
        let uses = self.mapped.before_batch(&[], false, false, &mut self.monitor);
        self.mapped.after_batch(uses, false, &mut self.monitor);
        for (mut batch, _) in batches {
            batch.queue = Some(queue.name.clone());
            device.recording().tracker.submit(&mut batch, &[]);
            self.queue.submit(batch);
        }
        self.catch_up(device)
    }

    /// Follows what the host has learnt, and gives the driver all that is no longer held back.
    pub fn catch_up(&mut self, device: &Device) -> Result {
        let steps = self.queue.take_due();
        self.follow_all(steps);
        Ok(self.run_ready(device).and_then(|()| self.flush(device))?)
    }

    fn follow_all(&mut self, steps: Vec<Step>) {
        let has_wait =
            steps.iter().any(|it| matches!(it.command, Command::Finish | Command::WaitFence(_)));
        // What the host did must be judged before a wait changes the verdict.
        if has_wait {
            self.mapped.interrupt(&mut self.monitor);
        }
        steps.into_iter().for_each(|step| self.follow_step(step));
        if has_wait {
            self.mapped.after_wait(&mut self.monitor);
        }
    }

    fn follow_step(&mut self, mut step: Step) {
        if let (Command::Barrier(Barrier::Vulkan(parts)), true) =
            (&mut step.command, self.has_blind_spots)
        {
            for part in parts {
                let real = part.transition.filter(|it| *it != Transition::NotStored);
                part.transition = real.and(Some(Transition::Preserve));
            }
        }
        self.mirror.follow(&step);
        self.monitor.follow(step);
    }

    fn flush(&mut self, device: &Device) -> VkResult<()> {
        self.unsent.drain(..).try_for_each(|submission| submission.send_whole(device))
    }

    fn run_ready(&mut self, device: &Device) -> VkResult<()> {
        while let Some((number, steps)) = self.queue.next_batch() {
            let Some(submission) = self.waiting.remove(&number) else {
                self.follow_all(steps);
                continue;
            };
            if !self.run_batch(device, &submission, steps)? {
                self.unsent.push(submission);
            }
        }
        Ok(())
    }

    /// Returns whether the driver has run it. Whatever goes wrong in a check, it is not lost.
    fn run_batch(
        &mut self,
        device: &Device,
        submission: &Submission,
        steps: Vec<Step>,
    ) -> VkResult<bool> {
        self.note_outside_waits(device, submission);
        let is_opaque = submission.is_opaque();
        let is_attentive = self.is_attentive() && self.awaited.is_empty();
        let is_whole = !is_opaque && !submission.tracked.has_graphics;
        let (mut player, mut uses, mut start) =
            (Player::new(submission), Default::default(), Instant::now());
        follow("a submission", || {
            uses = self.mapped.before_batch(&steps, is_whole, is_attentive, &mut self.monitor);
            if is_attentive {
                self.mirror.forget_reachable()
            } else {
                self.mirror.forget_all()
            }
            if is_opaque {
                self.assume_all_written();
            }
            self.monitor.spend(start.elapsed());
            self.run_steps(device, &mut player, steps);
            Ok(())
        });
        let is_watched =
            is_attentive && (self.mapped.is_watching() || (is_whole && !uses.ranges.is_empty()));
        let runs_now = player.has_started || is_watched;
        start = Instant::now();
        if runs_now {
            self.flush(device)?;
            player.play(device, &mut self.scratch, Stop::End)?;
            self.polls.submitted(submission.fence);
        }
        follow("a submission", || {
            self.mapped.after_batch(uses, runs_now, &mut self.monitor);
            Ok(())
        });
        self.monitor.spend(start.elapsed());
        Ok(runs_now)
    }

    /// Such a signal may in turn depend on this thread, so the device cannot be waited for until it
    /// has come. It gets a moment to do so.
    fn note_outside_waits(&mut self, device: &Device, submission: &Submission) {
        let new = submission.waits.iter().filter(|wait| self.queue.is_from_outside(wait));
        let patience =
            if self.awaited.is_empty() && self.is_attentive() { PATIENCE } else { Duration::ZERO };
        self.awaited.extend(new);
        let semaphores = &self.queue.semaphores;
        self.awaited
            .retain(|it| semaphores.get(it.semaphore).is_ok() && !device.has_reached(it, patience));
    }

    /// Later dispatches are not blamed for reading what was written unseen.
    fn assume_all_written(&mut self) {
        self.has_blind_spots = true;
        let undefined = self.undefined.drain(..).filter_map(|it| it.upgrade());
        undefined.for_each(|allocation| self.monitor.define(&BufferRange::whole(allocation)));
    }

    /// Checks what the host has done since its last call, and records the totals.
    pub fn close(&mut self) -> Result {
        self.queue.close();
        self.mapped.close(&mut self.monitor);
        self.monitor.record();
        Ok(())
    }

    pub fn destroy(&mut self, device: &Device) -> Result {
        self.close()?;
        self.mapped = Mapped::default();
        Ok(self.scratch.destroy(device)?)
    }
}
