//! Command buffers. Recording resolves every resource, so an operation needs no other state.

pub mod barrier;
pub mod compute;
pub mod transfer;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use ash::vk;
use warpscope_commands::{Command, Origin, Step};
use warpscope_memory::BufferRange;

use crate::buffer::Buffer;
use crate::device::Device;
use crate::ffi::{Callbacks, Out, Result, guard, guard_void, lock, slice, text};
use crate::handle::{Handle, LoaderSlot, Pool, create};
use crate::submit::{Flag, QueryPool, ResultLayout};

/// A command for the checker, or one that only the driver knows.
#[derive(Clone)]
pub enum Operation {
    Step(Step),
    SetEvent(Arc<Flag>, bool),
    WaitEvent(Arc<Flag>),
    WriteTimestamp(Arc<QueryPool>, u32),
    ResetQueries(Arc<QueryPool>, Range<u32>),
    CopyQueries(Arc<QueryPool>, Range<u32>, ResultLayout, BufferRange),
}

#[repr(C)]
pub struct CommandBuffer {
    loader: LoaderSlot,
    robust: crate::device::Robustness,
    recording: Mutex<Recording>,
}

#[derive(Default)]
pub struct Recording {
    operations: Vec<Operation>,
    bound: compute::BoundState,
    /// The open debug regions.
    regions: Vec<String>,
}

impl CommandBuffer {
    pub fn operations(&self) -> Vec<Operation> {
        lock(&self.recording).operations.clone()
    }

    /// The body of a `vkCmd` call.
    fn record(&self, body: impl FnOnce(&mut Recording) -> Result) {
        guard_void(|| body(&mut lock(&self.recording)));
    }

    /// The body of a call that adds one command.
    fn add(&self, call: &str, command: impl FnOnce() -> Result<Command>) {
        self.record(|recording| command().map(|command| recording.add(call, command)));
    }

    fn push(&self, operation: impl FnOnce() -> Result<Operation>) {
        self.record(|recording| operation().map(|operation| recording.operations.push(operation)));
    }

    fn reset(&self) {
        *lock(&self.recording) = Recording::default();
    }
}

impl Recording {
    fn add(&mut self, call: &str, command: Command) {
        let label = match self.regions.iter().rfind(|region| !region.is_empty()) {
            Some(region) => format!("{call} in `{region}`"),
            None => call.to_owned(),
        };
        self.operations.push(Operation::Step(step(label, command)));
    }
}

pub fn step(label: impl Into<String>, command: Command) -> Step {
    Step { command, origin: Origin { label: label.into(), place: None } }
}

pub extern "system" fn create_pool(
    _: &Device,
    _: &vk::CommandPoolCreateInfo,
    _: Callbacks,
    out: Out<vk::CommandPool>,
) -> vk::Result {
    create(out, || Ok(Pool::new()))
}

pub extern "system" fn reset_pool(_: &Device, pool: &Pool<vk::CommandBuffer>) -> vk::Result {
    pool.for_each(|buffer| buffer.reset());
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn allocate(
    device: &Device,
    info: &vk::CommandBufferAllocateInfo,
    out: *mut vk::CommandBuffer,
) -> vk::Result {
    guard(|| {
        for index in 0..info.command_buffer_count as usize {
            let (loader, recording) = Default::default();
            let buffer = CommandBuffer { loader, robust: device.robust, recording };
            out.add(index).write(info.command_pool.get().allocate(buffer));
        }
        Ok(())
    })
}

pub unsafe extern "system" fn free(
    _: &Device,
    pool: &Pool<vk::CommandBuffer>,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    pool.free(slice(buffers, count));
}

/// Beginning resets too.
pub extern "system" fn reset(buffer: &CommandBuffer) -> vk::Result {
    buffer.reset();
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn execute_commands(
    buffer: &CommandBuffer,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    guard_void(|| {
        let inner: Vec<_> =
            slice(secondaries, count).iter().flat_map(|each| each.get().operations()).collect();
        lock(&buffer.recording).operations.extend(inner);
        Ok(())
    });
}

pub unsafe extern "system" fn begin_region(buffer: &CommandBuffer, label: &vk::DebugUtilsLabelEXT) {
    lock(&buffer.recording).regions.push(text(label.p_label_name));
}

pub extern "system" fn end_region(buffer: &CommandBuffer) {
    lock(&buffer.recording).regions.pop();
}

pub unsafe extern "system" fn write_timestamp(
    buffer: &CommandBuffer,
    _: vk::PipelineStageFlags,
    pool: vk::QueryPool,
    query: u32,
) {
    buffer.push(|| Ok(Operation::WriteTimestamp(pool.shared(), query)));
}

pub unsafe extern "system" fn write_timestamp2(
    buffer: &CommandBuffer,
    _: vk::PipelineStageFlags2,
    pool: vk::QueryPool,
    query: u32,
) {
    buffer.push(|| Ok(Operation::WriteTimestamp(pool.shared(), query)));
}

pub unsafe extern "system" fn reset_queries(
    buffer: &CommandBuffer,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
) {
    buffer.push(|| Ok(Operation::ResetQueries(pool.shared(), pool.get().range(first, count)?)));
}

pub unsafe extern "system" fn copy_queries(
    buffer: &CommandBuffer,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    to: &Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    buffer.push(|| {
        let (queries, layout) = (pool.get().range(first, count)?, ResultLayout { stride, flags });
        Ok(Operation::CopyQueries(
            pool.shared(),
            queries,
            layout,
            to.range(offset, layout.bytes(count))?,
        ))
    });
}
