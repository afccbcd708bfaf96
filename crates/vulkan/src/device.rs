//! Devices.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;

use crate::ffi::{Callbacks, Out, find, guard, guard_void, slice};
use crate::handle::{Handle, LoaderSlot, create};
use crate::physical::PhysicalDevice;
use crate::submit::Queue;

#[repr(C)]
pub struct Device {
    loader: LoaderSlot,
    pub queue: Arc<Queue>,
    pub robust: Robustness,
}

/// The features that the program enabled to bound or define what an overrun does.
#[derive(Clone, Copy, Default)]
pub struct Robustness {
    pub buffers: bool,
    pub buffers2: bool,
    pub images: bool,
}

pub unsafe extern "system" fn create_device(
    physical: &PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    _: Callbacks,
    out: Out<vk::Device>,
) -> vk::Result {
    create(out, || {
        let is_offered = |name| physical.extensions().any(|(known, _)| *known == name);
        let extensions = slice(info.pp_enabled_extension_names, info.enabled_extension_count);
        if !extensions.iter().all(|name| is_offered(CStr::from_ptr(*name))) {
            return Err(vk::Result::ERROR_EXTENSION_NOT_PRESENT.into());
        }
        let chained = find::<vk::PhysicalDeviceFeatures2>(info.p_next).map(|all| &all.features);
        let features = info.p_enabled_features.as_ref().or(chained);
        let second = find::<vk::PhysicalDeviceRobustness2FeaturesEXT>(info.p_next);
        let enabled = Robustness {
            buffers: features.is_some_and(|features| features.robust_buffer_access != vk::FALSE),
            buffers2: second.is_some_and(|second| second.robust_buffer_access2 != vk::FALSE),
            images: second.is_some_and(|second| second.robust_image_access2 != vk::FALSE),
        };
        // wgpu always asks for robustness, but WGSL promises no one result for an overrun.
        let robust = if physical.is_wgpu { Robustness::default() } else { enabled };
        Ok(Device { loader: LoaderSlot::default(), queue: Queue::new(physical.options), robust })
    })
}

pub unsafe extern "system" fn destroy_device(device: vk::Device, _: Callbacks) {
    guard_void(|| {
        device.optional().inspect(|device| device.queue.close());
        device.release();
        Ok(())
    });
}

pub extern "system" fn queue(device: &Device, _family: u32, _index: u32, out: Out<vk::Queue>) {
    out.write(Handle::borrowed(&device.queue));
}

pub extern "system" fn queue2(device: &Device, _: &vk::DeviceQueueInfo2, out: Out<vk::Queue>) {
    queue(device, 0, 0, out);
}

pub extern "system" fn wait_idle(device: &Device) -> vk::Result {
    guard(|| device.queue.wait_idle())
}
