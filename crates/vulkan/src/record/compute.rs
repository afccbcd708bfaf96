//! Binding and dispatching.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, PipelineBindPoint as BindPoint};
use warpscope_commands::{Command, Dispatch, Groups};
use warpscope_memory::{Allocation, BufferRange, Descriptor};
use warpscope_shader::{Resource, ResourceKind};

use super::CommandBuffer;
use crate::buffer::Buffer;
use crate::descriptor::Set;
use crate::descriptor_update::{self, Template};
use crate::ffi::{Result, bytes, invalid, slice};
use crate::handle::Handle;
use crate::physical::PUSH_CONSTANT_BYTES;
use crate::pipeline::{Layout, Pipeline};

/// Three `u32` counts.
const INDIRECT_BYTES: u64 = 12;

#[derive(Default)]
pub struct BoundState {
    pipeline: Option<Arc<Pipeline>>,
    sets: BTreeMap<u32, BoundSet>,
    push_constants: Vec<u8>,
}

struct BoundSet {
    set: Arc<Set>,
    dynamic_offsets: Vec<u32>,
    is_pushed: bool,
}

impl BoundState {
    fn descriptors(&self, resource: &Resource) -> Result<Vec<Descriptor>> {
        if !resource.used {
            return Ok(Vec::new());
        }
        if let ResourceKind::PushConstants(_) = resource.kind {
            return self.push_constant_block().map(|block| vec![Descriptor::Buffer(block)]);
        }
        let (set, binding) = (resource.set, resource.binding.unwrap_or(0));
        let bound =
            self.sets.get(&set).map(|bound| bound.set.resolve(binding, &bound.dynamic_offsets));
        let mut descriptors =
            bound.transpose()?.filter(|found| !found.is_empty()).ok_or_else(|| {
                invalid(format!("a dispatch has no descriptor for set {set}, binding {binding}"))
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
    fn push_constant_block(&self) -> Result<BufferRange> {
        let block = Allocation::zeroed("push constants", PUSH_CONSTANT_BYTES as u64);
        let block = block.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        block.write(0, &self.push_constants);
        Ok(BufferRange::whole(Arc::new(block)))
    }

    /// Descriptors that were pushed earlier stay while the layout is alike.
    fn pushed_set(&mut self, layout: &Layout, number: u32) -> Result<&Set> {
        let layout = layout
            .0
            .get(number as usize)
            .ok_or_else(|| invalid("a pushed set is not in its layout"))?;
        if !self
            .sets
            .get(&number)
            .is_some_and(|bound| bound.is_pushed && bound.set.layout.is_like(layout))
        {
            let set = Arc::new(Set::new(layout.clone()));
            self.sets
                .insert(number, BoundSet { set, dynamic_offsets: Vec::new(), is_pushed: true });
        }
        Ok(&self.sets[&number].set)
    }
}

pub unsafe extern "system" fn bind_pipeline(
    buffer: &CommandBuffer,
    point: BindPoint,
    pipeline: vk::Pipeline,
) {
    buffer.record(|recording| {
        if point == BindPoint::COMPUTE {
            recording.bound.pipeline = Some(pipeline.shared());
        }
        Ok(())
    });
}

pub unsafe extern "system" fn bind_sets(
    buffer: &CommandBuffer,
    point: BindPoint,
    _: vk::PipelineLayout,
    first: u32,
    count: u32,
    sets: *const vk::DescriptorSet,
    offset_count: u32,
    offsets: *const u32,
) {
    buffer.record(|recording| {
        let mut offsets = slice(offsets, offset_count).iter().copied();
        for (number, set) in
            (first..).zip(slice(sets, count)).filter(|_| point == BindPoint::COMPUTE)
        {
            let set = set.shared();
            let dynamic_offsets = offsets.by_ref().take(set.layout.dynamic_count).collect();
            recording
                .bound
                .sets
                .insert(number, BoundSet { set, dynamic_offsets, is_pushed: false });
        }
        Ok(())
    });
}

pub unsafe extern "system" fn push_set(
    buffer: &CommandBuffer,
    _: BindPoint,
    layout: &Layout,
    number: u32,
    count: u32,
    writes: *const vk::WriteDescriptorSet,
) {
    buffer.record(|recording| {
        let set = recording.bound.pushed_set(layout, number)?;
        slice(writes, count).iter().try_for_each(|write| descriptor_update::write(set, write))
    });
}

pub unsafe extern "system" fn push_set_with_template(
    buffer: &CommandBuffer,
    template: &Template,
    layout: &Layout,
    number: u32,
    data: *const c_void,
) {
    buffer.record(|recording| template.apply(recording.bound.pushed_set(layout, number)?, data));
}

pub unsafe extern "system" fn push_constants(
    buffer: &CommandBuffer,
    _: vk::PipelineLayout,
    _: vk::ShaderStageFlags,
    offset: u32,
    len: u32,
    values: *const c_void,
) {
    buffer.record(|recording| {
        let block = &mut recording.bound.push_constants;
        block.resize(PUSH_CONSTANT_BYTES, 0);
        let part = block.get_mut(offset as usize..offset as usize + len as usize);
        part.ok_or_else(|| invalid("push constants are past the limit"))?
            .copy_from_slice(bytes(values, len as usize));
        Ok(())
    });
}

fn add_dispatch(buffer: &CommandBuffer, call: &str, base_group: [u32; 3], groups: Result<Groups>) {
    buffer.record(|recording| {
        let bound = &recording.bound;
        let pipeline =
            bound.pipeline.as_ref().ok_or_else(|| invalid("a dispatch has no pipeline"))?;
        let Some(shader) = pipeline.shader() else { return Ok(()) };
        let bindings =
            shader.reflection.resources.iter().map(|resource| bound.descriptors(resource));
        let dispatch = Dispatch {
            base_group,
            subgroup_size: pipeline.subgroup_size,
            robust: buffer.robust.buffers,
            robust2: buffer.robust.buffers2,
            robust_images: buffer.robust.images,
            ..Dispatch::new(shader.clone(), groups?, bindings.collect::<Result<_>>()?)
        };
        recording.add(&format!("{call} of `{}`", shader.name), Command::Dispatch(dispatch));
        Ok(())
    });
}

pub extern "system" fn dispatch(buffer: &CommandBuffer, x: u32, y: u32, z: u32) {
    add_dispatch(buffer, "vkCmdDispatch", [0; 3], Ok(Groups::Direct([x, y, z])));
}

pub extern "system" fn dispatch_base(
    buffer: &CommandBuffer,
    base_x: u32,
    base_y: u32,
    base_z: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    add_dispatch(
        buffer,
        "vkCmdDispatchBase",
        [base_x, base_y, base_z],
        Ok(Groups::Direct([x, y, z])),
    );
}

pub extern "system" fn dispatch_indirect(buffer: &CommandBuffer, counts: &Buffer, offset: u64) {
    let groups = counts.range(offset, INDIRECT_BYTES).map(Groups::Indirect);
    add_dispatch(buffer, "vkCmdDispatchIndirect", [0; 3], groups);
}
