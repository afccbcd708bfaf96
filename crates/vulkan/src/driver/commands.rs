//! Command buffers, and the commands that are not in the shared table.

use std::sync::Arc;

use ash::vk::{self, Handle};

use super::device::{Child, Device};
use crate::calls::commands::{Backend, Call};
use crate::ffi::{Callbacks, Out, create, guard, guard_void, lock, out_slice, slice, text};

pub struct Driver;

impl Backend for Driver {
    unsafe fn take(Call { name, buffer, return_address, follow, .. }: Call) {
        // SAFETY: a command buffer's handle is its address.
        let own: &Child = unsafe { &*std::ptr::with_exposed_provenance(buffer.as_raw() as usize) };
        guard_void(|| follow(&mut own.tracker().recorder(buffer, name, return_address)?));
    }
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
    guard(|| device.tracker().reset_command_pool(pool).map(drop))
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
    guard_void(|| buffer.tracker().recorder(buffer.handle(), "", 0)?.begin_region(&name));
}

pub extern "system" fn end_region(buffer: &Child) {
    guard_void(|| buffer.tracker().recorder(buffer.handle(), "", 0)?.end_region());
}
