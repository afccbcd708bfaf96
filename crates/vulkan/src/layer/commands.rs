//! Command buffers, and the commands that are not in the shared tables.

use ash::vk;

use super::device::{Device, Recording, follow};
use super::hooks::{down, hooks};
use super::log::Entry;
use crate::calls::commands::{Backend, Call};
use crate::calls::keep::Copier;
use crate::calls::objects::set_name;
use crate::ffi::{Callbacks, slice, text};
use crate::tracker::Result;

pub struct Layer;

impl Backend for Layer {
    unsafe fn take(call: Call) {
        let Call { name, buffer, effect, .. } = call;
        // SAFETY: the caller's promise.
        let device = unsafe { Device::of_commands(buffer) };
        let function = device.next(name);
        (call.pass_on)(function);
        let Recording { tracker, logs, .. } = &mut *device.recording();
        let is_followed = follow(name, || {
            (call.follow)(&mut tracker.recorder(buffer, name, call.return_address)?)
        });
        if let Some(log) = logs.open(buffer) {
            let replay =
                (call.keep)(&mut Copier { kept: &mut log.kept, objects: &tracker.objects });
            log.add(Entry::Call { name, effect, function, replay });
            log.is_opaque |= !is_followed;
        }
    }
}

impl Recording {
    fn execute(&mut self, primary: vk::CommandBuffer, secondary: vk::CommandBuffer) -> Result {
        let entry = Entry::Execute(secondary, self.logs.get(secondary));
        if let Some(log) = self.logs.open(primary) {
            log.add(entry);
        }
        self.tracker.execute_commands(primary, secondary)
    }
}

/// # Safety
/// It is a valid call of `vkBeginCommandBuffer`.
unsafe fn begin(
    device: &Device,
    buffer: vk::CommandBuffer,
    info: &vk::CommandBufferBeginInfo,
) -> vk::Result {
    use vk::CommandBufferUsageFlags as Usage;
    let mut recording = device.recording();
    recording.tracker.reset_command_buffer(buffer);
    recording.logs.begin(buffer);
    // A secondary may be executed both by its primary and by that one's replay.
    let flags = match recording.logs.secondaries.contains(&buffer) {
        true => info.flags & !Usage::ONE_TIME_SUBMIT | Usage::SIMULTANEOUS_USE,
        false => info.flags,
    };
    let graves = recording.logs.take_old_graves();
    drop(recording);
    graves.into_iter().for_each(|grave| grave.destroy(device));
    // SAFETY: the caller's promise.
    unsafe { down!(device, vkBeginCommandBuffer(buffer, &info.flags(flags))) }
}

hooks! { find, device: Device, status, pass_on;
    after vkCreateCommandPool(
        handle: vk::Device, info: *const u8, allocator: Callbacks, out: *mut vk::CommandPool
    )
        => device.recording().tracker.command_pools.insert(*out, Default::default());
    before vkResetCommandPool(handle: vk::Device, pool: vk::CommandPool, flags: u32) => {
        let Recording { tracker, logs, .. } = &mut *device.recording();
        tracker.reset_command_pool(pool).map(|buffers| logs.remove(buffers))
    };
    before vkDestroyCommandPool(
        handle: vk::Device, pool: vk::CommandPool, allocator: Callbacks
    ) => {
        let Recording { tracker, logs, .. } = &mut *device.recording();
        logs.remove(tracker.destroy_command_pool(pool));
    };
    after vkAllocateCommandBuffers(
        handle: vk::Device, info: &vk::CommandBufferAllocateInfo, out: *mut vk::CommandBuffer
    ) => {
        let Recording { tracker, logs, .. } = &mut *device.recording();
        slice(out, info.command_buffer_count).iter().try_for_each(|&new| {
            match info.level {
                vk::CommandBufferLevel::SECONDARY => logs.secondaries.insert(new),
                _ => logs.secondaries.remove(&new),
            };
            tracker.add_command_buffer(info.command_pool, new)
        })
    };
    before vkFreeCommandBuffers(
        handle: vk::Device, pool: vk::CommandPool, count: u32, buffers: *const vk::CommandBuffer
    ) => {
        let Recording { tracker, logs, .. } = &mut *device.recording();
        logs.remove(slice(buffers, count).iter().copied());
        slice(buffers, count).iter().try_for_each(|old| tracker.free_command_buffer(pool, *old))
    };
    around vkBeginCommandBuffer(buffer: vk::CommandBuffer, info: &vk::CommandBufferBeginInfo)
        => begin(device, buffer, info);
    before vkResetCommandBuffer(buffer: vk::CommandBuffer, flags: u32) => {
        let Recording { tracker, logs, .. } = &mut *device.recording();
        logs.remove([buffer]);
        tracker.reset_command_buffer(buffer);
    };
    before vkCmdExecuteCommands(
        buffer: vk::CommandBuffer, count: u32, secondaries: *const vk::CommandBuffer
    )
        => slice(secondaries, count)
            .iter()
            .try_for_each(|it| device.recording().execute(buffer, *it));
}

// These come for warpscope's own device too, whose handles the tracker here does not know.
hooks! { find_debug, device: Device, status, pass_on;
    before vkSetDebugUtilsObjectName(handle: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT)
        => set_name(&mut device.recording().tracker.objects, info).ok();
    before vkCmdBeginDebugUtilsLabel(buffer: vk::CommandBuffer, label: &vk::DebugUtilsLabelEXT)
        => device
            .recording()
            .tracker
            .recorder(buffer, "", 0)
            .and_then(|mut it| it.begin_region(&text(label.p_label_name)))
            .ok();
    before vkCmdEndDebugUtilsLabel(buffer: vk::CommandBuffer)
        => device
            .recording()
            .tracker
            .recorder(buffer, "", 0)
            .and_then(|mut it| it.end_region())
            .ok();
}
