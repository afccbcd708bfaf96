//! Barriers and events. Waiting for an event counts as a barrier at that point, which orders no
//! less than the event does.

use ash::vk;
use warpscope_commands::{Accesses, Barrier, Command, Dependency, Stages};
use warpscope_memory::BufferRange;

use super::{CommandBuffer, Operation};
use crate::ffi::{Result, slice};
use crate::handle::Handle;

/// The barriers of one call in the form before synchronization2.
struct LegacyBarriers<'a> {
    stages: [vk::PipelineStageFlags; 2],
    memory: &'a [vk::MemoryBarrier<'a>],
    buffers: &'a [vk::BufferMemoryBarrier<'a>],
    images: &'a [vk::ImageMemoryBarrier<'a>],
}

fn dependency(stages: [u64; 2], access: [u64; 2], range: Option<BufferRange>) -> Dependency {
    let [source_stages, destination_stages] = stages.map(Stages::from_bits_retain);
    let [source_access, destination_access] = access.map(Accesses::from_bits_retain);
    Dependency { source_stages, source_access, destination_stages, destination_access, range }
}

/// Each level's layers lie apart from the next level's.
unsafe fn image_ranges(
    image: vk::Image,
    subresources: &vk::ImageSubresourceRange,
) -> Result<Vec<BufferRange>> {
    Ok(image.get().levels(subresources)?.into_iter().map(|level| level.bytes).collect())
}

impl LegacyBarriers<'_> {
    unsafe fn command(&self) -> Result<Command> {
        let stages = self.stages.map(|stages| stages.as_raw().into());
        let of = |source: vk::AccessFlags, destination: vk::AccessFlags, range| {
            dependency(stages, [source, destination].map(|access| access.as_raw().into()), range)
        };
        let mut all: Vec<_> =
            self.memory.iter().map(|b| of(b.src_access_mask, b.dst_access_mask, None)).collect();
        for b in self.buffers {
            all.push(of(
                b.src_access_mask,
                b.dst_access_mask,
                Some(b.buffer.get().range(b.offset, b.size)?),
            ));
        }
        for b in self.images {
            let ranges = image_ranges(b.image, &b.subresource_range)?.into_iter();
            all.extend(ranges.map(|range| of(b.src_access_mask, b.dst_access_mask, Some(range))));
        }
        if all.is_empty() {
            all.push(dependency(stages, [0; 2], None));
        }
        Ok(Command::Barrier(Barrier::Vulkan(all)))
    }
}

unsafe fn command2(infos: &[vk::DependencyInfo]) -> Result<Command> {
    macro_rules! of {
        ($barrier:expr, $range:expr) => {
            dependency(
                [$barrier.src_stage_mask.as_raw(), $barrier.dst_stage_mask.as_raw()],
                [$barrier.src_access_mask.as_raw(), $barrier.dst_access_mask.as_raw()],
                $range,
            )
        };
    }
    let mut all = Vec::new();
    for info in infos {
        all.extend(
            slice(info.p_memory_barriers, info.memory_barrier_count).iter().map(|b| of!(b, None)),
        );
        for b in slice(info.p_buffer_memory_barriers, info.buffer_memory_barrier_count) {
            all.push(of!(b, Some(b.buffer.get().range(b.offset, b.size)?)));
        }
        for b in slice(info.p_image_memory_barriers, info.image_memory_barrier_count) {
            all.extend(
                image_ranges(b.image, &b.subresource_range)?
                    .into_iter()
                    .map(|range| of!(b, Some(range))),
            );
        }
    }
    Ok(Command::Barrier(Barrier::Vulkan(all)))
}

pub unsafe extern "system" fn pipeline_barrier(
    buffer: &CommandBuffer,
    source: vk::PipelineStageFlags,
    destination: vk::PipelineStageFlags,
    _: vk::DependencyFlags,
    memory_count: u32,
    memory: *const vk::MemoryBarrier,
    buffer_count: u32,
    buffers: *const vk::BufferMemoryBarrier,
    image_count: u32,
    images: *const vk::ImageMemoryBarrier,
) {
    let (memory, buffers, images) =
        (slice(memory, memory_count), slice(buffers, buffer_count), slice(images, image_count));
    let barriers = LegacyBarriers { stages: [source, destination], memory, buffers, images };
    buffer.add("vkCmdPipelineBarrier", || barriers.command());
}

pub unsafe extern "system" fn pipeline_barrier2(buffer: &CommandBuffer, info: &vk::DependencyInfo) {
    buffer.add("vkCmdPipelineBarrier2", || command2(std::slice::from_ref(info)));
}

unsafe fn wait_for(buffer: &CommandBuffer, events: &[vk::Event]) {
    events.iter().for_each(|event| buffer.push(|| Ok(Operation::WaitEvent(event.shared()))));
}

pub unsafe extern "system" fn wait_events(
    buffer: &CommandBuffer,
    count: u32,
    events: *const vk::Event,
    source: vk::PipelineStageFlags,
    destination: vk::PipelineStageFlags,
    memory_count: u32,
    memory: *const vk::MemoryBarrier,
    buffer_count: u32,
    buffers: *const vk::BufferMemoryBarrier,
    image_count: u32,
    images: *const vk::ImageMemoryBarrier,
) {
    wait_for(buffer, slice(events, count));
    let (memory, buffers, images) =
        (slice(memory, memory_count), slice(buffers, buffer_count), slice(images, image_count));
    let barriers = LegacyBarriers { stages: [source, destination], memory, buffers, images };
    buffer.add("vkCmdWaitEvents", || barriers.command());
}

pub unsafe extern "system" fn wait_events2(
    buffer: &CommandBuffer,
    count: u32,
    events: *const vk::Event,
    infos: *const vk::DependencyInfo,
) {
    wait_for(buffer, slice(events, count));
    buffer.add("vkCmdWaitEvents2", || command2(slice(infos, count)));
}

/// Both forms. The wait repeats the stages that follow the event here.
pub unsafe extern "system" fn set_event(buffer: &CommandBuffer, event: vk::Event) {
    buffer.push(|| Ok(Operation::SetEvent(event.shared(), true)));
}

pub unsafe extern "system" fn reset_event(buffer: &CommandBuffer, event: vk::Event) {
    buffer.push(|| Ok(Operation::SetEvent(event.shared(), false)));
}
