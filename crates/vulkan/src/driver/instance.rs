//! Instances.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use ash::{ext, khr, vk};
use warpscope_exec::Options;

use super::physical::{Description, PhysicalDevice};
use super::refusals;
use crate::calls::objects::is_wgpu;
use crate::ffi::{Callbacks, Dispatchable, Out, c_string, enumerate, guard};

/// Overrides the version that the device reports: `1.1` or `1.2`.
const VERSION_VARIABLE: &str = "WARPSCOPE_VULKAN_VERSION";

type Instance = Dispatchable<Arc<PhysicalDevice>>;

/// An extension's name and version.
pub type Extension = (&'static CStr, u32);

macro_rules! extensions {
    ($($vendor:ident::$name:ident),* $(,)?) => {
        &[$(($vendor::$name::NAME, $vendor::$name::SPEC_VERSION)),*]
    };
}
pub(crate) use extensions;

const EXTENSIONS: &[Extension] =
    extensions![ext::debug_utils, khr::get_physical_device_properties2];

pub fn listed(
    extensions: impl Iterator<Item = &'static Extension>,
) -> Vec<vk::ExtensionProperties> {
    let properties = extensions.map(|&(name, spec_version)| vk::ExtensionProperties {
        extension_name: c_string(&name.to_string_lossy()),
        spec_version,
    });
    properties.collect()
}

pub unsafe extern "system" fn extension_properties(
    _layer: *const c_char,
    count: &mut u32,
    into: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe { enumerate(&listed(EXTENSIONS.iter()), count, into) }
}

pub extern "system" fn version(out: Out<u32>) -> vk::Result {
    out.write(vk::API_VERSION_1_2);
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn create_instance(
    info: &vk::InstanceCreateInfo,
    _: Callbacks,
    out: Out<vk::Instance>,
) -> vk::Result {
    // SAFETY: valid usage.
    let (is_wgpu, wanted) =
        unsafe { (is_wgpu(info), info.p_application_info.as_ref().map_or(0, |it| it.api_version)) };
    let out = out.write(vk::Instance::null());
    guard(|| {
        let options = Options::inherited().ok_or(vk::Result::ERROR_INCOMPATIBLE_DRIVER)?;
        // wgpu hides a device that says it is not conformant, which from 1.2 on it must say.
        let version = match std::env::var(VERSION_VARIABLE).as_deref() {
            Ok("1.1") => vk::API_VERSION_1_1,
            Ok("1.2") => vk::API_VERSION_1_2,
            _ if is_wgpu => vk::API_VERSION_1_1,
            _ => vk::API_VERSION_1_2,
        };
        refusals::instance_was_made(wanted, version);
        let device = PhysicalDevice::new(Description { options, version, is_wgpu });
        *out = Instance::new(device).into_handle();
        Ok(())
    })
}

pub unsafe extern "system" fn destroy_instance(instance: vk::Instance, _: Callbacks) {
    // SAFETY: valid usage.
    drop(unsafe { Instance::from_handle(instance) });
}

pub unsafe extern "system" fn physical_devices(
    instance: &Instance,
    count: &mut u32,
    into: *mut vk::PhysicalDevice,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe { enumerate(&[PhysicalDevice::handle(instance)], count, into) }
}

pub unsafe extern "system" fn physical_device_groups(
    instance: &Instance,
    count: &mut u32,
    into: *mut vk::PhysicalDeviceGroupProperties,
) -> vk::Result {
    // SAFETY: valid usage.
    let given = if *count > 0 { unsafe { into.as_ref() } } else { None };
    let mut group = given.copied().unwrap_or_default();
    (group.physical_device_count, group.subset_allocation) = (1, vk::FALSE);
    group.physical_devices[0] = PhysicalDevice::handle(instance);
    // SAFETY: valid usage.
    unsafe { enumerate(&[group], count, into) }
}
