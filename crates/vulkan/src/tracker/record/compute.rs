//! Dispatches.

use std::cell::LazyCell;
use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashSet;
use warpscope_commands::{Command, Dispatch, Groups, LayoutUse, Origin, Step, ranges_of};
use warpscope_memory::{Allocation, AllocationId, BufferRange, Descriptor};
use warpscope_shader::{Layout, Resource, ResourceKind, Shader};

use super::bound::{Bound, BoundSet};
use super::{Recorded, Recorder, label};
use crate::tracker::progress::BatchNumber;
use crate::tracker::{Objects, Result, invalid, report_misuse};

/// What the own device offers.
pub const PUSH_CONSTANT_BYTES: usize = 256;

/// Far above any device's limit.
const MAX_PUSHED_BYTES: usize = 1 << 16;

/// Three `u32` counts.
const INDIRECT_BYTES: u64 = 12;

#[derive(Clone, Copy)]
pub enum Counts {
    /// The first workgroup, and the number of them.
    Direct([u32; 3], [u32; 3]),
    Indirect(vk::Buffer, u64),
}

/// A dispatch as it is recorded.
pub struct PendingDispatch {
    call: &'static str,
    region: Option<Arc<str>>,
    place: Option<(String, u32)>,
    counts: Counts,
    bound: Bound,
    /// Each bound set's version at that time.
    versions: Vec<Option<u64>>,
    push_constants: Arc<Vec<Option<u8>>>,
}

impl Recorder<'_> {
    pub fn push_constants(
        &mut self,
        stages: vk::ShaderStageFlags,
        offset: u32,
        values: &[u8],
    ) -> Result {
        if !stages.contains(vk::ShaderStageFlags::COMPUTE) {
            return Ok(());
        }
        let block = Arc::make_mut(&mut self.recording.push_constants);
        let bytes = offset as usize..offset as usize + values.len();
        block.resize(block.len().max(bytes.end).min(MAX_PUSHED_BYTES), None);
        let part =
            block.get_mut(bytes).ok_or_else(|| invalid("push constants are past the limit"))?;
        part.iter_mut().zip(values).for_each(|(byte, value)| *byte = Some(*value));
        Ok(())
    }

    pub fn dispatch(&mut self, counts: Counts) -> Result {
        let (bound, objects) = (self.recording.compute.clone(), self.objects);
        let version = |number| Some(bound.set(objects, number).ok()??.0.version);
        let dispatch = PendingDispatch {
            call: self.call,
            region: self.region(),
            place: self.place(),
            counts,
            versions: (0..bound.sets.len() as u32).map(version).collect(),
            bound,
            push_constants: self.recording.push_constants.clone(),
        };
        self.recording.commands.push(Recorded::Dispatch(dispatch.into()));
        Ok(())
    }
}

impl PendingDispatch {
    /// The step that gives the layouts which it expects, if any, and its own. `None` if its shader
    /// cannot be compiled, which has then been reported.
    pub(in crate::tracker) fn submit(
        &self,
        objects: &mut Objects,
        batch: BatchNumber,
    ) -> Result<Option<(Option<Step>, Step)>> {
        let (pipeline, settings) = (objects.pipelines.get(self.bound.pipeline)?, objects.settings);
        let Some(shader) = pipeline.shader().cloned() else { return Ok(None) };
        let (base_group, groups) = match self.counts {
            Counts::Direct(base, counts) => (base, Groups::Direct(counts)),
            Counts::Indirect(buffer, offset) => {
                ([0; 3], Groups::Indirect(objects.buffer_range(buffer, offset, INDIRECT_BYTES)?))
            }
        };
        let bindings = shader.reflection.resources.iter().map(|it| self.descriptors(objects, it));
        let dispatch = Dispatch {
            base_group,
            subgroup_size: pipeline.subgroup_size,
            robust: settings.robust_buffers,
            robust2: settings.robust_buffers2,
            robust_images: settings.robust_images,
            addressable: if shader.uses_device_addresses() {
                objects.addressable()
            } else {
                vec![]
            },
            ..Dispatch::new(shader.clone(), groups, bindings.collect::<Result<_>>()?)
        };
        let label = label(format!("{} of `{}`", self.call, shader.name), self.region.as_deref());
        objects.pipelines.get_mut(self.bound.pipeline)?.last_use = batch;
        self.use_sets(objects, &shader, batch, &label);
        let (layouts, origin) =
            (self.layouts(objects, &shader), Origin { label, place: self.place.clone() });
        let layouts = (!layouts.is_empty())
            .then(|| Step { command: Command::Layouts(layouts), origin: origin.clone() });
        Ok(Some((layouts, Step { command: Command::Dispatch(dispatch), origin })))
    }

    /// Notes the partly bound descriptors that a run of it used. `touches` tells that of a range.
    pub fn note_reached(
        &self,
        objects: &mut Objects,
        (dispatch, batch): (&Dispatch, BatchNumber),
        touches: impl Fn(&BufferRange) -> bool,
    ) {
        let unshared = LazyCell::new(|| unshared_ranges(dispatch));
        for (resource, bound) in dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings)
        {
            if let Some(Some(BoundSet::Allocated { set, .. })) =
                self.bound.sets.get(resource.set as usize)
                && let Ok(set) = objects.sets.get_mut(*set)
                && let Some(binding) = resource.binding.filter(|it| set.is_partly_bound(*it))
            {
                let is_used = |it: &BufferRange| touches(it) && unshared.contains(&start_of(it));
                for (element, descriptor) in bound.iter().enumerate() {
                    if ranges_of(descriptor).any(is_used) {
                        set.note_element(binding, element, batch);
                    }
                }
            }
        }
    }

    fn descriptors(&self, objects: &Objects, resource: &Resource) -> Result<Vec<Descriptor>> {
        if !resource.used {
            return Ok(Vec::new());
        }
        if let ResourceKind::PushConstants(layout) = &resource.kind {
            let block = self.push_constant_block(layout, objects.settings.is_wgpu)?;
            return Ok(vec![Descriptor::Buffer(block)]);
        }
        let bound = self.bound.set(objects, resource.set)?;
        let unbound = || invalid(format!("a dispatch has no descriptor set {}", resource.set));
        let mut descriptors = objects.descriptors(bound.ok_or_else(unbound)?, resource)?;
        // A shader may take the two halves of a combined descriptor as separate variables.
        for descriptor in &mut descriptors {
            *descriptor = match (&resource.kind, &*descriptor) {
                (ResourceKind::Sampler, Descriptor::Combined(_, sampler)) => {
                    Descriptor::Sampler(*sampler)
                }
                (ResourceKind::Texture(_), Descriptor::Combined(view, _)) => {
                    Descriptor::Image(view.clone())
                }
                _ => continue,
            };
        }
        Ok(descriptors)
    }

    /// Each dispatch has its own copy, so no command can race on it.
    fn push_constant_block(&self, layout: &Layout, is_cleared: bool) -> Result<BufferRange> {
        let pushed = &self.push_constants;
        let mut bytes: Vec<_> = pushed.iter().map(|byte| byte.unwrap_or(0)).collect();
        bytes.resize(bytes.len().max(PUSH_CONSTANT_BYTES), 0);
        let block = Allocation::from_bytes("push constants", &bytes);
        let block = block.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        // Padding is left out, so that a block whose members were all pushed is wholly defined.
        let mut missing = Vec::new();
        layout.for_each_scalar(bytes.len() as u64, &mut |offset, scalar| {
            if !is_cleared && pushed.get(offset as usize).is_none_or(Option::is_none) {
                missing.push(offset as u32..offset as u32 + scalar.bytes());
            }
        });
        missing.sort_by_key(|bytes| bytes.start);
        Ok(BufferRange::whole(Arc::new(block.undefined_in(missing))))
    }

    /// A descriptor that is not valid expects none.
    fn layouts(&self, objects: &Objects, shader: &Shader) -> Vec<LayoutUse> {
        let expected = |(set, binding)| {
            let (view, layout) = self.bound.set(objects, set).ok()??.0.only_image(binding)?;
            let view = objects.image_views.get(view).ok()?;
            let image = objects.images.get(view.image).ok()?;
            image.layout_uses(&view.subresources, Some(layout), None).ok()
        };
        used_bindings(shader).filter_map(expected).flatten().collect()
    }

    fn use_sets(&self, objects: &mut Objects, shader: &Shader, batch: BatchNumber, by: &str) {
        for (number, binding) in used_bindings(shader) {
            let set = self.bound.set(objects, number).ok().flatten();
            let source = set.and_then(|(set, _)| set.only_source(binding));
            if let Some(resource) = source.and_then(|source| objects.placement_of(source)) {
                resource.last_use = batch;
            }
            if let Some(Some(BoundSet::Allocated { set, .. })) =
                self.bound.sets.get(number as usize)
                && let Ok(set) = objects.sets.get_mut(*set)
            {
                set.note_use(binding, batch);
                if Some(set.version) != self.versions[number as usize] && !set.layout.is_volatile {
                    report_misuse(format!(
                        "a descriptor set of {by} was changed between recording and submission"
                    ));
                }
            }
        }
    }
}

fn start_of(range: &BufferRange) -> (AllocationId, u32) {
    (range.allocation.id(), range.offset)
}

/// The starts of the dispatch's ranges that overlap no other, so that an access tells which it used.
fn unshared_ranges(dispatch: &Dispatch) -> FxHashSet<(AllocationId, u32)> {
    let end_of = |range: &BufferRange| (range.allocation.id(), range.bytes().end);
    let (mut all, mut reached) = (Vec::from_iter(dispatch.ranges()), None);
    all.sort_by_key(|range| start_of(range));
    let unshared = all.iter().enumerate().filter(|(at, range)| {
        let is_after_all = reached <= Some(start_of(range));
        reached = reached.max(Some(end_of(range)));
        is_after_all && all.get(at + 1).is_none_or(|next| end_of(range) <= start_of(next))
    });
    unshared.map(|(_, range)| start_of(range)).collect()
}

fn used_bindings(shader: &Shader) -> impl Iterator<Item = (u32, u32)> {
    let used = shader.reflection.resources.iter().filter(|resource| resource.used);
    used.filter_map(|resource| Some((resource.set, resource.binding?)))
}
