//! Checks, captures and compares the dispatches of one batch.

use warpscope_check::Footprint;
use warpscope_commands::{Command, Dispatch, Groups, Step};
use warpscope_exec::{Admitted, ranges_used, report_gap};
use warpscope_memory::{BufferRange, Descriptor};
use warpscope_shader::ResourceKind;

use super::Work;
use crate::host::note_caller;
use crate::layer::compare::{Results, describe};
use crate::layer::device::{Device, follow};
use crate::layer::player::{Player, Stop, Submission};
use crate::layer::swapchain::frame;
use crate::tracker::Result;

const COMPARED: &str =
    "the driver's results were compared with warpscope's, up to any first difference";

/// As many bytes of a uniform block as tell dispatches apart.
const PEEKED_BYTES: u32 = 256;

impl Work {
    pub(super) fn run_steps(&mut self, device: &Device, player: &mut Player, steps: Vec<Step>) {
        let submission = player.submission;
        let mut positions =
            (0..).zip(&submission.tracked.dispatches).filter(|(_, recorded)| recorded.is_some());
        let (is_captured, mut has_admitted) = (self.capture_batch(device, player, &steps), false);
        for step in steps {
            let Command::Dispatch(dispatch) = &step.command else {
                self.follow_step(step);
                continue;
            };
            let (position, _) = positions.next().expect("each step is of a recorded dispatch");
            let admitted = self.offer(submission, position, (&step, dispatch));
            has_admitted |= admitted.is_some();
            self.was_admitted = has_admitted;
            let Some(admitted) = admitted else {
                self.mirror.follow(&step);
                continue;
            };
            let label = &step.origin.label;
            if follow(label, || self.prepare(device, player, position, dispatch)) {
                let footprint = self.check(admitted, &step, is_captured);
                follow(label, || self.follow_up(device, player, (position, &step), &footprint));
            } else {
                self.mirror.follow(&step);
                self.monitor.note(&step);
            }
            self.monitor.charge();
        }
    }

    /// Decides whether to check the dispatch at this position in its batch.
    fn offer(
        &mut self,
        submission: &Submission,
        position: usize,
        (step, dispatch): (&Step, &Dispatch),
    ) -> Option<Admitted> {
        self.dispatches += 1;
        if !self.is_in_frames() {
            return self.monitor.offer(step, 0, false);
        }
        self.peek_uniforms(dispatch);
        let obstacle = self.obstacle(submission, position).inspect(|cause| {
            let name = &dispatch.shader.name;
            report_gap(format!("a dispatch of `{name}` was not checked, since {cause}"), None);
        });
        self.monitor.offer(step, 0, obstacle.is_none())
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
        if let Some(recorded) = &player.submission.tracked.dispatches[position] {
            let (run, touches) =
                ((dispatch, player.submission.number), |it: &_| footprint.touches(it));
            recorded.note_reached(&mut device.recording().tracker.objects, run, touches);
        }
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
}
