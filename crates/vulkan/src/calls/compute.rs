//! The commands that warpscope's own device has too.

use std::ops::Range;

use ash::vk::{self, ImageLayout as Layout, PipelineBindPoint as BindPoint};
use warpscope_commands::{Holder, Stages};

use super::commands::Effect::{self, Action, Dispatch};
use super::commands::{commands, state};
use super::descriptors::{read_template, read_write, template_bytes};
use crate::ffi::{InChain, slice};
use crate::tracker::queue::ResultLayout;
use crate::tracker::record::barrier::BarrierPart;
use crate::tracker::record::bound::bind_points;
use crate::tracker::record::compute::Counts;
use crate::tracker::record::transfer::{Pixels, Texels};
use crate::tracker::record::{Operation, Recorder};
use crate::tracker::{Result, unsupported};

/// From the flags of either generation.
pub fn stages(raw: impl Into<u64>) -> Stages {
    Stages::from_bits_retain(raw.into())
}

pub fn queries(first: u32, count: u32) -> Range<u32> {
    first..first.saturating_add(count)
}

// These two read the regions of either generation, which have the same fields.

macro_rules! pixels {
    ($regions:expr) => {
        &Vec::from_iter($regions.iter().map(|it| Pixels {
            offset: it.buffer_offset,
            pitch: [it.buffer_row_length, it.buffer_image_height],
            texels: Texels {
                layers: it.image_subresource,
                offset: it.image_offset,
                extent: it.image_extent,
            },
        }))
    };
}

macro_rules! boxes {
    ($regions:expr) => {
        &Vec::from_iter($regions.iter().map(|it| {
            let sides = [(it.src_subresource, it.src_offset), (it.dst_subresource, it.dst_offset)];
            sides.map(|(layers, offset)| Texels { layers, offset, extent: it.extent })
        }))
    };
}
pub(super) use boxes;

/// The two images of a command that takes a structure.
macro_rules! images {
    ($info:expr) => {
        [($info.src_image, $info.src_image_layout), ($info.dst_image, $info.dst_image_layout)]
    };
}
pub(super) use images;

/// # Safety
/// Its pointers are valid.
unsafe fn parts(info: &vk::DependencyInfo) -> Vec<BarrierPart> {
    // SAFETY: the caller's promise.
    unsafe {
        BarrierPart::all(
            slice(info.p_memory_barriers, info.memory_barrier_count),
            slice(info.p_buffer_memory_barriers, info.buffer_memory_barrier_count),
            slice(info.p_image_memory_barriers, info.image_memory_barrier_count),
        )
    }
}

/// A push of descriptors replaces only an earlier one of the same descriptors.
fn pushed(place: (u32, u32), writes: &[vk::WriteDescriptorSet]) -> Effect {
    let each = writes.iter().map(|it| [it.dst_binding, it.dst_array_element, it.descriptor_count]);
    state((place, Vec::from_iter(each)))
}

/// # Safety
/// The writes' pointers are valid.
unsafe fn push_writes(
    recorder: &mut Recorder,
    point: BindPoint,
    set: (vk::PipelineLayout, u32),
    writes: &[vk::WriteDescriptorSet],
) -> Result {
    // SAFETY: the caller's promise.
    let writes: Vec<_> = writes.iter().filter_map(|it| unsafe { read_write(it) }).collect();
    recorder.push_descriptors(point, set, &writes)
}

/// # Safety
/// `data` holds what the template describes.
unsafe fn push_template(
    recorder: &mut Recorder,
    template: vk::DescriptorUpdateTemplate,
    set: (vk::PipelineLayout, u32),
    data: *const u8,
) -> Result {
    let template = recorder.objects.templates.get(template)?;
    // SAFETY: the caller's promise.
    recorder.push_descriptors(template.point, set, &unsafe { read_template(template, data) })
}

/// # Safety
/// `next` is a valid chain.
unsafe fn has_own_layout(next: &*const std::ffi::c_void) -> Result {
    // SAFETY: the caller's promise.
    match unsafe { InChain::new(next) }.find::<vk::PipelineLayoutCreateInfo>() {
        Some(_) => unsupported("pipeline layouts that are given with a command"),
        None => Ok(()),
    }
}

commands! { find, objects, recorder:
    vkCmdBindPipeline(point: BindPoint, pipeline: vk::Pipeline): state(point)
        => recorder.bind_pipeline(point, pipeline);
    vkCmdBindDescriptorSets(
        point: BindPoint, layout: vk::PipelineLayout, first: u32, count: u32,
        sets: *const vk::DescriptorSet [count], offset_count: u32,
        offsets: *const u32 [offset_count]
    ): state((point, first, count)) => recorder.bind_sets(point, first, sets, offsets);
    vkCmdBindDescriptorSets2(info: *const vk::BindDescriptorSetsInfoKHR<'static> [1]):
        state(((*info).stage_flags, (*info).first_set, (*info).descriptor_set_count)) => {
            let sets = slice(info[0].p_descriptor_sets, info[0].descriptor_set_count);
            let offsets = slice(info[0].p_dynamic_offsets, info[0].dynamic_offset_count);
            bind_points(info[0].stage_flags)
                .try_for_each(|point| recorder.bind_sets(point, info[0].first_set, sets, offsets))
        };
    vkCmdPushDescriptorSet(
        point: BindPoint, layout: vk::PipelineLayout, set: u32, count: u32,
        writes: *const vk::WriteDescriptorSet<'static> [count]
    ): pushed((point.as_raw() as u32, set), slice(writes, count))
        => push_writes(recorder, point, (layout, set), writes);
    vkCmdPushDescriptorSet2(info: *const vk::PushDescriptorSetInfoKHR<'static> [1]):
        pushed(
            ((*info).stage_flags.as_raw(), (*info).set),
            slice((*info).p_descriptor_writes, (*info).descriptor_write_count),
        ) => {
            has_own_layout(&info[0].p_next)?;
            let writes = slice(info[0].p_descriptor_writes, info[0].descriptor_write_count);
            bind_points(info[0].stage_flags)
                .try_for_each(|point| push_writes(recorder, point, (info[0].layout, info[0].set), writes))
        };
    vkCmdPushDescriptorSetWithTemplate(
        template: vk::DescriptorUpdateTemplate, layout: vk::PipelineLayout, set: u32,
        data: *const u8 [template_bytes(objects, template)]
    ): state((template, set)) => push_template(recorder, template, (layout, set), data.as_ptr());
    vkCmdPushDescriptorSetWithTemplate2(
        info: *const vk::PushDescriptorSetWithTemplateInfoKHR<'static> [1]
    ):
        state(((*info).descriptor_update_template, (*info).set)) => {
            let (info, set) = (&info[0], (info[0].layout, info[0].set));
            has_own_layout(&info.p_next)?;
            push_template(recorder, info.descriptor_update_template, set, info.p_data.cast())
        };
    vkCmdPushConstants(
        layout: vk::PipelineLayout, shaders: vk::ShaderStageFlags, offset: u32, len: u32,
        values: *const u8 [len]
    ): state((shaders, offset, len)) => recorder.push_constants(shaders, offset, values);
    vkCmdPushConstants2(info: *const vk::PushConstantsInfoKHR<'static> [1]):
        state(((*info).stage_flags, (*info).offset, (*info).size)) => {
            let values = slice(info[0].p_values.cast(), info[0].size);
            recorder.push_constants(info[0].stage_flags, info[0].offset, values)
        };
    vkCmdSetDeviceMask(mask: u32): state(());

    @located vkCmdDispatch(x: u32, y: u32, z: u32): Dispatch
        => recorder.dispatch(Counts::Direct([0; 3], [x, y, z]));
    @located vkCmdDispatchBase(
        base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32
    ): Dispatch
        => recorder.dispatch(Counts::Direct([base_x, base_y, base_z], [x, y, z]));
    @located vkCmdDispatchIndirect(counts: vk::Buffer, offset: u64): Dispatch
        => recorder.dispatch(Counts::Indirect(counts, offset));

    @located vkCmdCopyBuffer(
        from: vk::Buffer, to: vk::Buffer, count: u32, regions: *const vk::BufferCopy [count]
    ): Action
        => recorder.copy_buffer(
            [from, to],
            regions.iter().map(|it| [it.src_offset, it.dst_offset, it.size]),
        );
    @located vkCmdCopyBuffer2(info: *const vk::CopyBufferInfo2<'static> [1]): Action => {
        let regions = slice(info[0].p_regions, info[0].region_count).iter();
        let regions = regions.map(|it| [it.src_offset, it.dst_offset, it.size]);
        recorder.copy_buffer([info[0].src_buffer, info[0].dst_buffer], regions)
    };
    @located vkCmdFillBuffer(to: vk::Buffer, offset: u64, len: u64, word: u32): Action
        => recorder.fill_buffer(to, offset, len, word);
    @located vkCmdUpdateBuffer(to: vk::Buffer, offset: u64, len: u64, data: *const u8 [len]): Action
        => recorder.update_buffer(to, offset, data);
    // Every member of `VkClearColorValue` is four words.
    @located vkCmdClearColorImage(
        image: vk::Image, layout: Layout, colour: *const [u32; 4] [1], count: u32,
        ranges: *const vk::ImageSubresourceRange [count]
    ): Action => recorder.clear_image((image, layout), Some(colour[0]), ranges);
    @located vkCmdCopyImage(
        from: vk::Image, from_layout: Layout, to: vk::Image, to_layout: Layout, count: u32,
        regions: *const vk::ImageCopy [count]
    ): Action => recorder.copy_image([(from, from_layout), (to, to_layout)], boxes!(regions));
    @located vkCmdCopyImage2(info: *const vk::CopyImageInfo2<'static> [1]): Action
        => recorder.copy_image(
            images!(info[0]),
            boxes!(slice(info[0].p_regions, info[0].region_count)),
        );
    @located vkCmdCopyBufferToImage(
        from: vk::Buffer, to: vk::Image, layout: Layout, count: u32,
        regions: *const vk::BufferImageCopy [count]
    ): Action => recorder.copy_pixels(from, (to, layout), Holder::Image, pixels!(regions));
    @located vkCmdCopyBufferToImage2(
        info: *const vk::CopyBufferToImageInfo2<'static> [1]
    ): Action => {
        let (info, regions) = (&info[0], slice(info[0].p_regions, info[0].region_count));
        let image = (info.dst_image, info.dst_image_layout);
        recorder.copy_pixels(info.src_buffer, image, Holder::Image, pixels!(regions))
    };
    @located vkCmdCopyImageToBuffer(
        from: vk::Image, layout: Layout, to: vk::Buffer, count: u32,
        regions: *const vk::BufferImageCopy [count]
    ): Action => recorder.copy_pixels(to, (from, layout), Holder::Buffer, pixels!(regions));
    @located vkCmdCopyImageToBuffer2(
        info: *const vk::CopyImageToBufferInfo2<'static> [1]
    ): Action => {
        let (info, regions) = (&info[0], slice(info[0].p_regions, info[0].region_count));
        let image = (info.src_image, info.src_image_layout);
        recorder.copy_pixels(info.dst_buffer, image, Holder::Buffer, pixels!(regions))
    };

    @located vkCmdPipelineBarrier(
        source: vk::PipelineStageFlags, destination: vk::PipelineStageFlags,
        flags: vk::DependencyFlags,
        memory_count: u32, memory: *const vk::MemoryBarrier<'static> [memory_count],
        buffer_count: u32, buffers: *const vk::BufferMemoryBarrier<'static> [buffer_count],
        image_count: u32, images: *const vk::ImageMemoryBarrier<'static> [image_count]
    ): Action
        => recorder.pipeline_barrier(&BarrierPart::legacy(
            [source, destination],
            memory,
            buffers,
            images,
        ));
    @located vkCmdPipelineBarrier2(info: *const vk::DependencyInfo<'static> [1]): Action
        => recorder.pipeline_barrier(&parts(&info[0]));
    @located vkCmdWaitEvents(
        count: u32, events: *const vk::Event [count],
        source: vk::PipelineStageFlags, destination: vk::PipelineStageFlags,
        memory_count: u32, memory: *const vk::MemoryBarrier<'static> [memory_count],
        buffer_count: u32, buffers: *const vk::BufferMemoryBarrier<'static> [buffer_count],
        image_count: u32, images: *const vk::ImageMemoryBarrier<'static> [image_count]
    ): Action
        => recorder.wait_events(
            events,
            &BarrierPart::legacy([source, destination], memory, buffers, images),
        );
    @located vkCmdWaitEvents2(
        count: u32, events: *const vk::Event [count],
        infos: *const vk::DependencyInfo<'static> [count]
    ): Action
        => recorder.wait_events2(&Vec::from_iter(
            events.iter().zip(infos).map(|(it, info)| (*it, parts(info))),
        ));
    vkCmdSetEvent(event: vk::Event, after: u32): Action
        => recorder.push(Operation::SetEvent(event, stages(after)));
    // The wait must repeat these barriers, and they take effect there.
    vkCmdSetEvent2(event: vk::Event, info: *const vk::DependencyInfo<'static> [1]): Action
        => recorder.push(Operation::SetEvent(
            event,
            parts(&info[0]).iter().map(BarrierPart::source_stages).collect(),
        ));
    vkCmdResetEvent(event: vk::Event, after: u32): Action
        => recorder.push(Operation::ResetEvent(event));
    vkCmdResetEvent2(event: vk::Event, after: u64): Action
        => recorder.push(Operation::ResetEvent(event));

    vkCmdWriteTimestamp(after: u32, pool: vk::QueryPool, query: u32): Action
        => recorder.push(Operation::WriteTimestamp(pool, query, stages(after)));
    vkCmdWriteTimestamp2(after: u64, pool: vk::QueryPool, query: u32): Action
        => recorder.push(Operation::WriteTimestamp(pool, query, stages(after)));
    vkCmdResetQueryPool(pool: vk::QueryPool, first: u32, count: u32): Action
        => recorder.push(Operation::ResetQueries(pool, queries(first, count)));
    vkCmdCopyQueryPoolResults(
        pool: vk::QueryPool, first: u32, count: u32, to: vk::Buffer, offset: u64, stride: u64,
        flags: vk::QueryResultFlags
    ): Action
        => recorder.copy_queries(
            pool,
            queries(first, count),
            ResultLayout { stride, flags },
            to,
            offset,
        );
}
