//! Checks a dispatch, or takes it to repeat those that were checked.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};
use warpscope_check::Footprint;
use warpscope_commands::{Command, Dispatch, Groups, Origin, Step};
use warpscope_exec::report_gap;
use warpscope_memory::{BufferRange, Descriptor};
use warpscope_shader::ResourceKind;

use crate::bindings::Binder;
use crate::group::Group;
use crate::mirror::clip;
use crate::program::Compiled;
use crate::{Name, Result, driver, process};

/// Past this many, the footprints are forgotten and learnt again.
const REMEMBERED: usize = 1024;

#[derive(Clone, Copy, Hash)]
pub enum Counts {
    Direct([u32; 3]),
    /// At this offset in the indirect buffer.
    Indirect(usize),
}

/// For each call, program, size and set of bindings: the bytes that every checked run touched.
/// Runs that are not checked are taken to touch those, so that barriers are still tracked.
pub type Repeats = FxHashMap<u64, Footprint>;

impl Group {
    pub fn dispatch(&mut self, counts: Counts, size: Option<[u32; 3]>) {
        process::start_dispatching();
        if let Err(cause) = self.watch_dispatch(counts, size) {
            report_gap(format!("a dispatch was not checked: {cause}"), None);
        }
    }

    fn watch_dispatch(&mut self, counts: Counts, size: Option<[u32; 3]>) -> Result<()> {
        let program = driver::current_program(gl::COMPUTE_SHADER);
        // The driver refuses a dispatch that has no shader or no arguments.
        let Some(compiled) = self.programs.compiled(program, size)? else { return Ok(()) };
        let Some((bound, _)) = self.gather(&compiled, counts, false)? else { return Ok(()) };
        let caller = self.callers.current();
        let label = format!("{} of `{}`", self.call, compiled.shader.name);
        let origin = Origin { label, place: caller.place };

        let mut hasher = FxHasher::default();
        (caller.address, Arc::as_ptr(&compiled.shader), counts).hash(&mut hasher);
        hash_storage(&bound, &mut hasher);
        let key = hasher.finish();
        // Integer uniforms choose passes and offsets, so new values deserve a check of their own.
        compiled.integer_uniforms().for_each(|bits| bits.hash(&mut hasher));
        let in_frames =
            self.options.frames.as_ref().is_none_or(|frames| frames.contains(&process::frame()));
        if !(in_frames && self.monitor.admit_variant(&origin, &bound, hasher.finish())) {
            let (step, unknown) =
                (Step { command: Command::Dispatch(bound), origin }, Footprint::default());
            let footprint = self.repeats.get(&key).unwrap_or(&unknown);
            self.monitor.with_checker(|checker| checker.note_repeat(&step, footprint));
            return Ok(());
        }

        driver::publish_writes();
        let Some((loaded, buffers)) = self.gather(&compiled, counts, true)? else { return Ok(()) };
        if let error @ 1.. = driver::take_error() {
            let name = &compiled.shader.name;
            return Err(format!(
                "the driver would not give back a resource of `{name}` (error {error:#06x})"
            ));
        }
        let steps = [Step { command: Command::Dispatch(loaded), origin }];
        let capture = self.monitor.start_capture(&steps);
        self.monitor.check(&steps[0]);
        capture.into_iter().for_each(|capture| self.monitor.finish_capture(capture));
        let footprint = self.monitor.with_checker(|checker| checker.take_footprint());
        self.watch_mappings(&buffers, &footprint);
        if self.repeats.len() >= REMEMBERED {
            self.repeats.clear();
        }
        self.repeats
            .entry(key)
            .and_modify(|known| known.intersect(&footprint))
            .or_insert(footprint);
        Ok(())
    }

    fn gather(
        &mut self,
        compiled: &Compiled,
        counts: Counts,
        loads: bool,
    ) -> Result<Option<(Dispatch, Buffers)>> {
        let mut binder = Binder::new(&mut self.mirrors, loads);
        let groups = match counts {
            Counts::Direct(counts) => Groups::Direct(counts),
            Counts::Indirect(offset) => match driver::bound_buffer(gl::DISPATCH_INDIRECT_BUFFER) {
                0 => return Ok(None),
                buffer => match binder.buffer(buffer, offset, 12)? {
                    range if range.len < 12 || !offset.is_multiple_of(4) => return Ok(None),
                    range => Groups::Indirect(range),
                },
            },
        };
        let mut bindings = Vec::new();
        for (resource, slots) in compiled.shader.reflection.resources.iter().zip(&compiled.slots) {
            let descriptors =
                slots.iter().filter_map(|slot| binder.descriptor(slot, &resource.name).transpose());
            bindings.push(descriptors.collect::<Result<_>>()?);
        }
        let dispatch = Dispatch::new(compiled.shader.clone(), groups, bindings);
        Ok(Some((Dispatch { robust: loads && driver::is_robust(), ..dispatch }, binder.buffers)))
    }

    fn watch_mappings(&mut self, buffers: &Buffers, footprint: &Footprint) {
        const READABLE: u32 = gl::MAP_PERSISTENT_BIT | gl::MAP_READ_BIT;
        for (buffer, range) in buffers.iter().filter(|(_, range)| footprint.writes(range)) {
            let (bytes, bits) = driver::mapping(*buffer);
            let mapped =
                clip(&BufferRange::whole(range.allocation.clone()), bytes.start, bytes.len());
            if bits & READABLE == READABLE {
                let coherent = bits & gl::MAP_COHERENT_BIT != 0;
                self.monitor.with_checker(|checker| checker.watch_mapping(&mapped, coherent));
            }
        }
    }
}

type Buffers = Vec<(Name, BufferRange)>;

/// Which memory is bound. Uniform blocks move through ring buffers, so their offsets do not count.
fn hash_storage(dispatch: &Dispatch, hasher: &mut FxHasher) {
    for (resource, descriptors) in
        dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings)
    {
        for descriptor in descriptors {
            let range = match descriptor {
                Descriptor::Buffer(range) => range,
                Descriptor::Image(view) | Descriptor::Combined(view, _) => &view.levels[0].bytes,
                Descriptor::Sampler(_) => continue,
            };
            range.allocation.id().hash(hasher);
            if !matches!(resource.kind, ResourceKind::UniformBuffer(_)) {
                (range.offset, range.len).hash(hasher);
            }
        }
    }
}
