//! Takes a device's batches in order: follows their steps, checks the dispatches that the monitor
//! admits, and gives the batches to the driver.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use rustc_hash::FxHashMap;
use warpscope_check::{Checker, Footprint};
use warpscope_commands::{Barrier, Command, Dispatch, Groups, Step, Transition};
use warpscope_exec::{Admitted, Mapping, Monitor, Options, ranges_used, report_gap};
use warpscope_memory::{Allocation, AllocationId, BufferRange, Descriptor};
use warpscope_shader::{Api, ResourceKind};

use super::compare::{Results, describe};
use super::device::{Device, follow, report};
use super::mapped::Mapped;
use super::mirror::Mirror;
use super::player::{Player, Stop, Submission};
use super::queues::DriverQueue;
use super::scratch::Scratch;
use super::swapchain::frame;
use crate::calls::submissions::GivenBatch;
use crate::host::{Polls, check_free, note_caller};
use crate::tracker::queue::{Batch, SemaphoreUse};
use crate::tracker::{BatchNumber, Queue, Result, Tracker};

/// The allowance of a program that presents, whose user is waiting for frames.
const INTERACTIVE_ALLOWANCE: Duration = Duration::from_secs(10);

const COMPARED: &str =
    "the driver's results were compared with warpscope's, up to any first difference";

const PATIENCE: Duration = Duration::from_millis(100);

/// As many bytes of a uniform block as tell dispatches apart.
const PEEKED_BYTES: u32 = 256;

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
        let news = self.queue.take_due();
        self.follow_all(news);
        let result = self.run_ready(device);
        if !is_tracked || (result.is_ok() && self.unsent.iter().map(|it| it.number).eq(numbers)) {
            self.unsent.clear();
            return queue.give(pass_on);
        }
        result.and_then(|()| self.flush(device)).err().unwrap_or_default()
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
            parts
                .iter_mut()
                .for_each(|part| part.transition = part.transition.and(Some(Transition::Preserve)));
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
        follow("a submission", || Ok(self.mapped.after_batch(uses, runs_now, &mut self.monitor)));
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

    /// Why a dispatch cannot be checked.
    fn obstacle(&self, submission: &Submission, position: usize) -> Option<String> {
        match self.awaited.is_empty() {
            true => submission.obstacle(position),
            false => {
                Some("the device was waiting for a signal from outside the program".to_owned())
            }
        }
    }

    /// Later dispatches are not blamed for reading what was written unseen.
    fn assume_all_written(&mut self) {
        self.has_blind_spots = true;
        let undefined = self.undefined.drain(..).filter_map(|it| it.upgrade());
        undefined.for_each(|allocation| self.monitor.define(&BufferRange::whole(allocation)));
    }

    fn run_steps(&mut self, device: &Device, player: &mut Player, steps: Vec<Step>) {
        let submission = player.submission;
        let mut positions =
            (0..).zip(&submission.tracked.dispatches).filter(|(_, has_step)| **has_step);
        let (is_captured, mut has_admitted) = (self.capture_batch(device, player, &steps), false);
        for step in steps {
            let Command::Dispatch(dispatch) = &step.command else {
                self.follow_step(step);
                continue;
            };
            let (position, _) = positions.next().expect("each step is of a recorded dispatch");
            self.dispatches += 1;
            self.peek_uniforms(dispatch);
            let obstacle = self.is_in_frames().then(|| self.obstacle(submission, position));
            let admitted = self.monitor.offer(&step, 0, obstacle == Some(None));
            has_admitted |= admitted.is_some();
            self.was_admitted = has_admitted;
            if let Some(Some(cause)) = obstacle {
                report_gap(
                    format!(
                        "a dispatch of `{}` was not checked, since {cause}",
                        dispatch.shader.name
                    ),
                    None,
                );
            }
            let is_checked = admitted.is_some_and(|admitted| {
                let is_ready =
                    follow(&step.origin.label, || self.prepare(device, player, position, dispatch));
                if is_ready {
                    let footprint = self.check(admitted, &step, is_captured);
                    follow(&step.origin.label, || {
                        self.follow_up(device, player, (position, &step), &footprint)
                    });
                } else {
                    self.monitor.note(&step);
                }
                self.monitor.charge();
                is_ready
            });
            if !is_checked {
                self.mirror.follow(&step);
            }
        }
    }

    /// A batch that the engine can run whole is captured whole, as on the own device.
    fn capture_batch(&mut self, device: &Device, player: &mut Player, steps: &[Step]) -> bool {
        let submission = player.submission;
        let is_whole = !submission.tracked.has_graphics && !submission.is_opaque();
        let is_wanted = is_whole
            && self.awaited.is_empty()
            && self.is_in_frames()
            && self.monitor.would_capture(steps);
        is_wanted
            && follow("a capture", || {
                let ranges =
                    Vec::from_iter(steps.iter().flat_map(|step| ranges_used(&step.command)));
                self.flush(device)?;
                player.play(device, &mut self.scratch, Stop::Start)?;
                let target = (device, &*submission.queue, &mut self.scratch);
                self.mirror.fetch(target, &self.mapped, ranges.iter().map(|(range, _)| range))?;
                self.monitor.capture(steps);
                self.mirror.forget_all();
                Ok(())
            })
    }

    /// Uniforms tell dispatches apart, so the mirror gets those that are quick to read.
    fn peek_uniforms(&mut self, dispatch: &Dispatch) {
        if !self.is_in_frames() {
            return;
        }
        for (resource, bound) in dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings)
        {
            if let (ResourceKind::UniformBuffer(_), [Descriptor::Buffer(range)]) =
                (&resource.kind, &bound[..])
            {
                let start = BufferRange { len: range.len.min(PEEKED_BYTES), ..range.clone() };
                self.mapped.copy_out(&start);
            }
        }
    }

    /// Runs the batch up to the dispatch, and mirrors all that it can reach.
    fn prepare(
        &mut self,
        device: &Device,
        player: &mut Player,
        position: usize,
        dispatch: &Dispatch,
    ) -> Result {
        self.flush(device)?;
        player.play(device, &mut self.scratch, Stop::Before(position))?;
        if player.submission.is_opaque() {
            self.mirror.forget_all();
        }
        let counts =
            if let Groups::Indirect(counts) = &dispatch.groups { Some(counts) } else { None };
        let target = (device, &*player.submission.queue, &mut self.scratch);
        self.mirror.fetch(target, &self.mapped, dispatch.ranges().chain(counts))
    }

    fn check(&mut self, admitted: Admitted, step: &Step, is_captured: bool) -> Footprint {
        note_caller(&mut self.monitor, step);
        let capture =
            (!is_captured).then(|| self.monitor.start_capture(std::slice::from_ref(step)));
        let footprint = self.monitor.check_admitted(admitted, step);
        capture.flatten().into_iter().for_each(|capture| self.monitor.finish_capture(capture));
        footprint
    }

    /// The mirror now holds the engine's results, which need not be the driver's.
    fn follow_up(
        &mut self,
        device: &Device,
        player: &mut Player,
        (position, step): (usize, &Step),
        footprint: &Footprint,
    ) -> Result {
        let Command::Dispatch(dispatch) = &step.command else { return Ok(()) };
        let is_written =
            |range: &BufferRange| footprint.written_runs(range.allocation.id()).next().is_some();
        // Of all the buffers behind addresses, the driver is taken to write those that the engine did.
        let bound = dispatch.writable_ranges().count() - dispatch.addressable.len();
        let written =
            dispatch.writable_ranges().enumerate().filter(|(at, it)| *at < bound || is_written(it));
        written.for_each(|(_, range)| self.mirror.forget(range));
        if !self.options.compares {
            return Ok(());
        }
        let results = Results::of(dispatch, is_written);
        player.play(device, &mut self.scratch, Stop::After(position))?;
        self.mirror.fetch(
            (device, &player.submission.queue, &mut self.scratch),
            &self.mapped,
            results.ranges(),
        )?;
        if let Some(difference) = results.first_difference() {
            let is_faulty = self.monitor.with_checker(|checker| checker.finding_count() > 0);
            self.monitor.fail(describe(
                &step.origin,
                (self.dispatches, frame()),
                difference,
                is_faulty,
            ));
            self.options.compares = false;
        }
        self.monitor.remark(COMPARED);
        Ok(())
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
