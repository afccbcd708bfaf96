//! Binding and dispatching.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ash::vk;
use warpscope_commands::{Command, Dispatch, Groups, Origin, Step};
use warpscope_exec::python;
use warpscope_memory::{Allocation, BufferRange, Descriptor};
use warpscope_shader::{Layout, Resource, ResourceKind, Shader};

use super::{Operation, Recorder, Requirement};
use crate::tracker::descriptor::{Set, Write};
use crate::tracker::{Result, invalid};

pub const PUSH_CONSTANT_BYTES: usize = 256;

/// Three `u32` counts.
const INDIRECT_BYTES: u64 = 12;

#[derive(Default)]
pub struct BoundState {
    pipeline: vk::Pipeline,
    sets: BTreeMap<u32, BoundSet>,
    /// `None` for a byte that was never pushed.
    push_constants: Vec<Option<u8>>,
}

enum BoundSet {
    Allocated { set: vk::DescriptorSet, dynamic_offsets: Vec<u32> },
    Pushed(Set),
}

/// The line of a Python program that is recording. A shader that a library generated has nothing
/// else that leads back to the program.
fn caller() -> Option<(String, u32)> {
    let ((file, line), here) = (python::place()?, std::env::current_dir().unwrap_or_default());
    Some((
        Path::new(&file).strip_prefix(here).map_or(file.clone(), |it| it.display().to_string()),
        line,
    ))
}

impl Recorder<'_> {
    pub fn bind_pipeline(&mut self, pipeline: vk::Pipeline) {
        self.recording.bound.pipeline = pipeline;
    }

    pub fn bind_sets(&mut self, first: u32, sets: &[vk::DescriptorSet], offsets: &[u32]) -> Result {
        let mut offsets = offsets.iter().copied();
        for (number, &set) in (first..=u32::MAX).zip(sets) {
            let count = self.objects.sets.get(set)?.layout.dynamic_count;
            let dynamic_offsets = offsets.by_ref().take(count).collect();
            self.recording.bound.sets.insert(number, BoundSet::Allocated { set, dynamic_offsets });
        }
        Ok(())
    }

    /// Descriptors that were pushed earlier stay while the layout is alike.
    pub fn push_descriptors(
        &mut self,
        layout: vk::PipelineLayout,
        number: u32,
        writes: &[Write],
    ) -> Result {
        let layout = self.objects.pipeline_layouts.get(layout)?.get(number as usize);
        let layout = layout.ok_or_else(|| invalid("a pushed set is not in its layout"))?;
        let mut set = match self.recording.bound.sets.remove(&number) {
            Some(BoundSet::Pushed(set)) if set.layout.is_like(layout) => set,
            _ => Set::new(layout.clone()),
        };
        writes.iter().try_for_each(|write| set.store(self.objects.look_up(write)))?;
        self.recording.bound.sets.insert(number, BoundSet::Pushed(set));
        Ok(())
    }

    pub fn push_constants(&mut self, offset: u32, values: &[u8]) -> Result {
        let block = &mut self.recording.bound.push_constants;
        block.resize(PUSH_CONSTANT_BYTES, None);
        let part = block.get_mut(offset as usize..offset as usize + values.len());
        let part = part.ok_or_else(|| invalid("push constants are past the limit"))?;
        part.iter_mut().zip(values).for_each(|(byte, value)| *byte = Some(*value));
        Ok(())
    }

    pub fn dispatch_indirect(&mut self, counts: vk::Buffer, offset: u64) -> Result {
        let counts = self.objects.buffer_range(counts, offset, INDIRECT_BYTES)?;
        self.dispatch("vkCmdDispatchIndirect", [0; 3], Groups::Indirect(counts))
    }

    pub fn dispatch(&mut self, call: &str, base_group: [u32; 3], groups: Groups) -> Result {
        let settings = self.objects.settings;
        let pipeline = self.objects.pipelines.get(self.recording.bound.pipeline)?;
        let Some(shader) = pipeline.shader() else { return Ok(()) };
        let bindings = shader.reflection.resources.iter().map(|it| self.descriptors(it));
        let dispatch = Dispatch {
            base_group,
            subgroup_size: pipeline.subgroup_size,
            robust: settings.robust_buffers,
            robust2: settings.robust_buffers2,
            robust_images: settings.robust_images,
            ..Dispatch::new(shader.clone(), groups, bindings.collect::<Result<_>>()?)
        };
        let call = format!("{call} of `{}`", shader.name);
        self.add_requirements(&call, shader)?;
        let origin = Origin { label: self.label(&call), place: caller() };
        self.push(Operation::Step(Step { command: Command::Dispatch(dispatch), origin }));
        Ok(())
    }

    /// The set with this number, and its dynamic offsets.
    fn bound_set(&self, number: u32) -> Result<Option<(&Set, &[u32])>> {
        Ok(match self.recording.bound.sets.get(&number) {
            Some(BoundSet::Allocated { set, dynamic_offsets }) => {
                Some((self.objects.sets.get(*set)?, dynamic_offsets))
            }
            Some(BoundSet::Pushed(set)) => Some((set, &[])),
            None => None,
        })
    }

    fn descriptors(&self, resource: &Resource) -> Result<Vec<Descriptor>> {
        if !resource.used {
            return Ok(Vec::new());
        }
        if let ResourceKind::PushConstants(layout) = &resource.kind {
            return self.push_constant_block(layout).map(|block| vec![Descriptor::Buffer(block)]);
        }
        let (number, binding) = (resource.set, resource.binding.unwrap_or(0));
        let bound = self.bound_set(number)?;
        let found = bound.map(|(set, offsets)| self.objects.descriptors(set, binding, offsets));
        let mut descriptors = found.transpose()?.filter(|it| !it.is_empty()).ok_or_else(|| {
            invalid(format!("a dispatch has no descriptor for set {number}, binding {binding}"))
        })?;
        descriptors.truncate(resource.count.map_or(usize::MAX, |count| count as usize));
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
    fn push_constant_block(&self, layout: &Layout) -> Result<BufferRange> {
        let block = Allocation::zeroed("push constants", PUSH_CONSTANT_BYTES as u64);
        let block = block.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        let pushed = &self.recording.bound.push_constants;
        block.write(0, &pushed.iter().map(|byte| byte.unwrap_or(0)).collect::<Vec<_>>());
        // Padding is left out, so that a block whose members were all pushed is wholly defined.
        let mut missing = Vec::new();
        layout.for_each_scalar(PUSH_CONSTANT_BYTES as u64, &mut |offset, scalar| {
            let is_pushed = pushed.get(offset as usize).is_some_and(Option::is_some);
            if !is_pushed && !self.objects.settings.is_wgpu {
                missing.push(offset as u32..offset as u32 + scalar.bytes());
            }
        });
        missing.sort_by_key(|bytes| bytes.start);
        Ok(BufferRange::whole(Arc::new(block.undefined_in(missing))))
    }

    fn add_requirements(&mut self, call: &str, shader: &Shader) -> Result {
        let (objects, mut numbers) = (self.objects, Vec::new());
        for resource in shader.reflection.resources.iter().filter(|resource| resource.used) {
            let Some(binding) = resource.binding else { continue };
            numbers.extend(Some(resource.set).filter(|number| !numbers.contains(number)));
            let image = self.bound_set(resource.set)?.and_then(|(set, _)| set.only_image(binding));
            if let Some((view, layout)) = image {
                let view = objects.image_views.get(view)?;
                self.expect_layout(call, (view.image, view.subresources), layout, None);
            }
        }
        for number in numbers {
            if let Some(&BoundSet::Allocated { set, .. }) = self.recording.bound.sets.get(&number) {
                let (version, by) = (objects.sets.get(set)?.version, self.label(call));
                self.recording.requirements.push(Requirement::Unchanged { set, version, by });
            }
        }
        Ok(())
    }
}
