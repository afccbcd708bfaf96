//! Checks a dispatch, or has the monitor take it to repeat those that were checked.

mod binder;
mod stand_ins;

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use warpscope_check::Footprint;
use warpscope_commands::{Command, Dispatch, Groups, Origin, Step};
use warpscope_exec::{Admitted, ranges_used, report_gap};

use self::binder::{Binder, Bound};
use crate::group::Group;
use crate::program::Compiled;
use crate::transfer::Reach;
use crate::{Result, driver, process};

#[derive(Clone, Copy)]
pub enum Counts {
    Direct([u32; 3]),
    /// At this offset in the indirect buffer.
    Indirect(usize),
}

impl Group {
    pub fn dispatch(&mut self, counts: Counts, size: Option<[u32; 3]>) {
        process::start_tracking();
        if let Err(cause) = self.watch_dispatch(counts, size) {
            self.expect_any_write();
            report_gap(format!("a dispatch was not checked: {cause}"), None);
        }
    }

    fn watch_dispatch(&mut self, counts: Counts, size: Option<[u32; 3]>) -> Result<()> {
        let program = driver::current_program(gl::COMPUTE_SHADER);
        // The driver refuses a dispatch that has no shader or no arguments.
        let Some(compiled) = self.programs.compiled(program, size, &self.context)? else {
            return Ok(());
        };
        let Some((dispatch, bound)) = self.gather(&compiled, counts, false)? else { return Ok(()) };
        let name = &compiled.shader.name;
        if let Some((file, line)) = self.programs.place(program) {
            self.monitor.annotate(name, || format!("`{name}` was linked at {file}:{line}"));
        }
        bound
            .objects
            .iter()
            .for_each(|&(object, writes)| self.blind_spots.dispatch(object, writes));
        self.note_early_reads();
        bound.buffers.iter().for_each(|(_, range)| self.find_early_write(range));
        self.draws.forget_noted();
        self.mappings.tick();

        let caller = self.callers.current();
        let origin = Origin { label: format!("{} of `{name}`", self.call), place: caller.place };
        let step = Step { command: Command::Dispatch(dispatch), origin };
        // Integer uniforms choose passes and offsets, so new values deserve a check of their own.
        let mut hasher = FxHasher::default();
        caller.address.hash(&mut hasher);
        compiled.integer_uniforms().for_each(|bits| bits.hash(&mut hasher));
        let is_in_frames =
            self.options.frames.as_ref().is_none_or(|frames| frames.contains(&process::frame()));
        let Some(admitted) = self.monitor.offer(&step, hasher.finish(), is_in_frames) else {
            self.assume_mapped_uses(&step);
            return Ok(());
        };
        if self.mappings.is_watching() {
            let written = ranges_used(&step.command).into_iter().filter(|(_, writes)| *writes);
            written.for_each(|(range, _)| self.expect_write(&range));
        }
        driver::publish_writes();
        self.check(admitted, &compiled, counts, step.origin)
    }

    /// A dispatch that is left out uses what checked runs like it did, and may use all that it binds.
    fn assume_mapped_uses(&mut self, step: &Step) {
        if self.mappings.is_watching() {
            let bound = ranges_used(&step.command).into_iter();
            let uses: Vec<_> =
                bound.map(|(range, writes)| (range, writes, Reach::Possible)).collect();
            self.use_mapped(&uses);
            self.use_mapped_footprint(&self.monitor.assumed_footprint());
        }
    }

    fn check(
        &mut self,
        admitted: Admitted,
        compiled: &Compiled,
        counts: Counts,
        origin: Origin,
    ) -> Result<()> {
        let Some((mut dispatch, bound)) = self.gather(compiled, counts, true)? else {
            return Ok(());
        };
        if let error @ 1.. = driver::take_error() {
            let name = &compiled.shader.name;
            return Err(format!(
                "the driver would not give back a resource of `{name}` (error {error:#06x})"
            ));
        }
        dispatch.robust = self.context.is_robust;
        if !(self.options.is_subgroup_size_chosen || self.options.is_device_chosen) {
            dispatch.subgroup_size = self.context.subgroup_size(&compiled.shader)?;
        }
        let steps = [Step { command: Command::Dispatch(dispatch), origin }];
        let capture = self.monitor.start_capture(&steps);
        let footprint = self.monitor.check_admitted(admitted, &steps[0]);
        capture.into_iter().for_each(|capture| self.monitor.finish_capture(capture));
        self.follow_up(&steps[0], &bound, &footprint);
        self.monitor.charge();
        Ok(())
    }

    /// What follows from the bytes that a checked dispatch touched.
    fn follow_up(&mut self, step: &Step, bound: &Bound, footprint: &Footprint) {
        if self.blind_spots.sharer.is_some() {
            for (range, _) in ranges_used(&step.command) {
                if footprint.runs(range.allocation.id()).next().is_some() {
                    self.blind_spots.share(self.call, &range, footprint.writes(&range));
                }
            }
        }
        bound
            .buffers
            .iter()
            .for_each(|(buffer, range)| self.watch_mapping(*buffer, range, footprint));
        self.use_mapped_footprint(footprint);
        if let Command::Dispatch(Dispatch { groups: Groups::Indirect(counts), .. }) = &step.command
        {
            self.use_mapped(&[(counts.clone(), false, Reach::Exact)]);
        }
        for unusable in &bound.unusable {
            unusable
                .finding(&step.origin, footprint)
                .into_iter()
                .for_each(|it| self.monitor.report(it));
        }
        for command in bound.swizzled.iter().filter_map(|copy| copy.reads(footprint)) {
            self.monitor.note(&Step { command, origin: step.origin.clone() });
        }
    }

    fn gather(
        &mut self,
        compiled: &Compiled,
        counts: Counts,
        loads: bool,
    ) -> Result<Option<(Dispatch, Bound)>> {
        let mut binder = Binder::new(&mut self.mirrors, &self.context, loads);
        let groups = match counts {
            Counts::Direct(counts) => Groups::Direct(counts),
            Counts::Indirect(offset) => match driver::bound_buffer(gl::DISPATCH_INDIRECT_BUFFER) {
                0 => return Ok(None),
                buffer => match binder.buffer(buffer, offset, 12, false)? {
                    range if range.len < 12 || !offset.is_multiple_of(4) => return Ok(None),
                    range => Groups::Indirect(range),
                },
            },
        };
        let mut bindings = Vec::new();
        for (resource, slots) in compiled.shader.reflection.resources.iter().zip(&compiled.slots) {
            let descriptors =
                slots.iter().filter_map(|slot| binder.descriptor(slot, resource).transpose());
            bindings.push(descriptors.collect::<Result<_>>()?);
        }
        Ok(Some((Dispatch::new(compiled.shader.clone(), groups, bindings), binder.bound)))
    }
}
