//! Command buffers, and the commands that are not in a file of their own.

pub mod barriers;
pub mod compute;
pub mod transfers;

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use warpscope_commands::Stages;

use super::device::{Child, Device};
use super::ffi::{Callbacks, Out, create, guard, guard_void, lock, out_slice, slice, text};
use crate::tracker::Result;
use crate::tracker::queue::ResultLayout;
use crate::tracker::record::{Operation, Recorder};

/// The body of a `vkCmd` call.
fn record(buffer: &Child, body: impl FnOnce(&mut Recorder) -> Result) {
    guard_void(|| body(&mut buffer.tracker().recorder(buffer.handle())?));
}

/// As [`record`], for a call that cannot be wrong.
fn note(buffer: &Child, body: impl FnOnce(&mut Recorder)) {
    guard_void(|| buffer.tracker().recorder(buffer.handle()).map(|mut it| body(&mut it)));
}

/// From the flags of either generation.
pub fn stages(raw: impl Into<u64>) -> Stages {
    Stages::from_bits_retain(raw.into())
}

pub fn queries(first: u32, count: u32) -> Range<u32> {
    first..first.saturating_add(count)
}

pub extern "system" fn create_pool(
    device: &Device,
    _: &vk::CommandPoolCreateInfo,
    _: Callbacks,
    out: Out<vk::CommandPool>,
) -> vk::Result {
    create(out, |new| {
        device.tracker().command_pools.insert(new, Default::default());
        Ok(())
    })
}

pub extern "system" fn reset_pool(device: &Device, pool: vk::CommandPool) -> vk::Result {
    guard(|| device.tracker().reset_command_pool(pool))
}

pub extern "system" fn destroy_pool(device: &Device, pool: vk::CommandPool) {
    let buffers = device.tracker().destroy_command_pool(pool);
    buffers.iter().for_each(|buffer| drop(lock(&device.command_buffers).remove(buffer)));
}

pub unsafe extern "system" fn allocate(
    device: &Device,
    info: &vk::CommandBufferAllocateInfo,
    out: *mut vk::CommandBuffer,
) -> vk::Result {
    // SAFETY: valid usage.
    let out = unsafe { out_slice(out, info.command_buffer_count) };
    guard(|| {
        out.iter_mut().try_for_each(|out| {
            let buffer = Child::new(Arc::clone(device));
            device.tracker().add_command_buffer(info.command_pool, buffer.handle())?;
            lock(&device.command_buffers).insert(*out.write(buffer.handle()), buffer);
            Ok(())
        })
    })
}

pub unsafe extern "system" fn free(
    device: &Device,
    pool: vk::CommandPool,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    // SAFETY: valid usage.
    for buffer in unsafe { slice(buffers, count) } {
        guard_void(|| device.tracker().free_command_buffer(pool, *buffer));
        lock(&device.command_buffers).remove(buffer);
    }
}

/// Beginning resets too.
pub extern "system" fn reset(buffer: &Child) -> vk::Result {
    buffer.tracker().reset_command_buffer(buffer.handle());
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn execute_commands(
    buffer: &Child,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    // SAFETY: valid usage.
    for secondary in unsafe { slice(secondaries, count) } {
        guard_void(|| buffer.tracker().execute_commands(buffer.handle(), *secondary));
    }
}

pub unsafe extern "system" fn begin_region(buffer: &Child, label: &vk::DebugUtilsLabelEXT) {
    // SAFETY: valid usage.
    let name = unsafe { text(label.p_label_name) };
    note(buffer, |recorder| recorder.begin_region(name));
}

pub extern "system" fn end_region(buffer: &Child) {
    note(buffer, |recorder| recorder.end_region());
}

pub extern "system" fn write_timestamp(
    buffer: &Child,
    after: u32,
    pool: vk::QueryPool,
    query: u32,
) {
    write_timestamp2(buffer, after.into(), pool, query);
}

pub extern "system" fn write_timestamp2(
    buffer: &Child,
    after: u64,
    pool: vk::QueryPool,
    query: u32,
) {
    note(buffer, |recorder| recorder.push(Operation::WriteTimestamp(pool, query, stages(after))));
}

pub extern "system" fn reset_queries(buffer: &Child, pool: vk::QueryPool, first: u32, count: u32) {
    note(buffer, |recorder| recorder.push(Operation::ResetQueries(pool, queries(first, count))));
}

pub extern "system" fn copy_queries(
    buffer: &Child,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    to: vk::Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    let layout = ResultLayout { stride, flags };
    record(buffer, |recorder| {
        recorder.copy_queries(pool, queries(first, count), layout, to, offset)
    });
}
