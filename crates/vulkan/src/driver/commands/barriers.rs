//! Barriers and events.

use ash::vk;

use super::{note, record, stages};
use crate::driver::device::Child;
use crate::driver::ffi::slice;
use crate::tracker::record::Operation;
use crate::tracker::record::barrier::BarrierPart;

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

pub unsafe extern "system" fn pipeline_barrier(
    buffer: &Child,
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
    // SAFETY: valid usage.
    let (memory, buffers, images) = unsafe {
        (slice(memory, memory_count), slice(buffers, buffer_count), slice(images, image_count))
    };
    let parts = BarrierPart::legacy([source, destination], memory, buffers, images);
    record(buffer, |recorder| recorder.pipeline_barrier("vkCmdPipelineBarrier", &parts));
}

pub unsafe extern "system" fn pipeline_barrier2(buffer: &Child, info: &vk::DependencyInfo) {
    // SAFETY: valid usage.
    let parts = unsafe { parts(info) };
    record(buffer, |recorder| recorder.pipeline_barrier("vkCmdPipelineBarrier2", &parts));
}

pub unsafe extern "system" fn wait_events(
    buffer: &Child,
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
    // SAFETY: valid usage.
    let (events, memory, buffers, images) = unsafe {
        let (events, memory) = (slice(events, count), slice(memory, memory_count));
        (events, memory, slice(buffers, buffer_count), slice(images, image_count))
    };
    let parts = BarrierPart::legacy([source, destination], memory, buffers, images);
    record(buffer, |recorder| recorder.wait_events(events, &parts));
}

pub unsafe extern "system" fn wait_events2(
    buffer: &Child,
    count: u32,
    events: *const vk::Event,
    infos: *const vk::DependencyInfo,
) {
    // SAFETY: valid usage.
    let waits: Vec<_> = unsafe {
        let barriers = slice(infos, count).iter().map(|info| parts(info));
        slice(events, count).iter().copied().zip(barriers).collect()
    };
    record(buffer, |recorder| recorder.wait_events2(&waits));
}

pub extern "system" fn set_event(buffer: &Child, event: vk::Event, after: u32) {
    note(buffer, |recorder| recorder.push(Operation::SetEvent(event, stages(after))));
}

/// The wait must repeat these barriers, and they take effect there.
pub unsafe extern "system" fn set_event2(
    buffer: &Child,
    event: vk::Event,
    info: &vk::DependencyInfo,
) {
    // SAFETY: valid usage.
    let after = unsafe { parts(info) }.iter().map(BarrierPart::source_stages).collect();
    note(buffer, |recorder| recorder.push(Operation::SetEvent(event, after)));
}

pub extern "system" fn reset_event(buffer: &Child, event: vk::Event) {
    note(buffer, |recorder| recorder.push(Operation::ResetEvent(event)));
}
