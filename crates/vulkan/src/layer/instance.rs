//! Instances, and which devices and extensions a program is offered.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ash::vk::{self, Handle};

use super::entry::{GetAddress, Registry, take_link};
use super::hooks::{down, hooks};
use crate::calls::objects::is_wgpu;
use crate::driver::UUID;
use crate::ffi::{Callbacks, Function, enumerate, slice};

/// With these a program's shaders, descriptors or mappings would be out of sight.
pub const HIDDEN_EXTENSIONS: [&str; 12] = [
    "VK_EXT_descriptor_buffer",
    "VK_EXT_descriptor_heap",
    "VK_EXT_device_generated_commands",
    "VK_EXT_map_memory_placed",
    "VK_EXT_shader_module_identifier",
    "VK_EXT_shader_object",
    "VK_KHR_pipeline_binary",
    "VK_KHR_shared_presentable_image",
    "VK_NV_device_generated_commands",
    "VK_NV_device_generated_commands_compute",
    "VK_NV_per_stage_descriptor_set",
    "VK_VALVE_descriptor_set_host_mapping",
];

/// The functions of the instance's extensions, and others that the layer calls by name. Once an
/// instance is made, the loader would answer with this layer's own.
/// Each has its suffix in Vulkan 1.0, and from 1.1 on.
const CALLED: [(&str, [&str; 2]); 9] = [
    ("vkCmdBeginDebugUtilsLabel", ["EXT"; 2]),
    ("vkCmdEndDebugUtilsLabel", ["EXT"; 2]),
    ("vkDestroyInstance", [""; 2]),
    ("vkEnumerateDeviceExtensionProperties", [""; 2]),
    ("vkEnumeratePhysicalDeviceGroups", ["KHR", ""]),
    ("vkGetPhysicalDeviceQueueFamilyProperties", [""; 2]),
    ("vkGetPhysicalDeviceQueueFamilyProperties2", ["KHR", ""]),
    ("vkGetPhysicalDeviceSurfaceCapabilities", ["KHR"; 2]),
    ("vkSetDebugUtilsObjectName", ["EXT"; 2]),
];

static INSTANCES: Registry<Instance> = Registry::new();

pub struct Instance {
    pub raw: ash::Instance,
    get_address: GetAddress,
    called: [usize; CALLED.len()],
    pub version: u32,
    pub is_wgpu: bool,
    has_surfaces: bool,
}

impl Instance {
    /// # Safety
    /// The handle is an instance or a physical device that is alive.
    pub unsafe fn of(handle: impl Handle) -> Arc<Self> {
        // SAFETY: the caller's promise.
        unsafe { INSTANCES.get(handle) }
    }

    /// # Safety
    /// The name is a C string.
    pub unsafe fn address(&self, name: *const c_char) -> Function {
        // SAFETY: the caller's promise.
        unsafe { (self.get_address)(self.raw.handle().as_raw(), name) }
    }

    /// The next layer's function, for one of the names in [`CALLED`].
    pub fn next(&self, name: &str) -> Function {
        let position = CALLED.iter().position(|(own, _)| *own == name);
        position.map_or(null(), |at| std::ptr::with_exposed_provenance(self.called[at]))
    }

    /// # Safety
    /// The device is one of its own.
    pub unsafe fn is_warpscope(&self, physical: vk::PhysicalDevice) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.raw.get_physical_device_properties(physical) }.pipeline_cache_uuid == UUID
    }

    /// Puts warpscope's device last, so that a program picks what it would pick without it. One
    /// that may draw is spared it if there is another: Dawn and the loader complain of each device
    /// that cannot.
    ///
    /// # Safety
    /// The devices are its own.
    unsafe fn arrange<T>(&self, all: &mut Vec<T>, device: fn(&T) -> vk::PhysicalDevice) {
        // SAFETY: the caller's promise.
        let is_warpscope = |each: &T| unsafe { self.is_warpscope(device(each)) };
        all.sort_by_key(is_warpscope);
        if (self.is_wgpu || self.has_surfaces) && all.len() > 1 {
            all.pop_if(|last| is_warpscope(last));
        }
    }

    /// A program that draws with no window then passes warpscope's device over, if there is another.
    ///
    /// # Safety
    /// The device is one of its own.
    unsafe fn adjust(
        &self,
        physical: vk::PhysicalDevice,
        family: Option<&mut vk::QueueFamilyProperties>,
    ) {
        // SAFETY: the caller's promise.
        let is_rival = || unsafe {
            self.is_warpscope(physical)
                && self.raw.enumerate_physical_devices().is_ok_and(|all| all.len() > 1)
        };
        family
            .filter(|_| is_rival())
            .into_iter()
            .for_each(|it| it.queue_flags &= !vk::QueueFlags::GRAPHICS);
    }

    /// # Safety
    /// `into` is null, or has room for `count`.
    unsafe fn groups(
        &self,
        count: &mut u32,
        into: *mut vk::PhysicalDeviceGroupProperties,
    ) -> vk::Result {
        let (handle, mut len) = (self.raw.handle(), 0u32);
        // SAFETY: the caller's promise, and the array has the length that is given.
        unsafe {
            _ = down!(
                self,
                vkEnumeratePhysicalDeviceGroups(handle, &raw mut len, null_mut::<u8>())
            );
            let mut all = vec![vk::PhysicalDeviceGroupProperties::default(); len as usize];
            let status = down!(
                self,
                vkEnumeratePhysicalDeviceGroups(handle, &raw mut len, all.as_mut_ptr())
            );
            if status.as_raw() < 0 {
                return status;
            }
            all.truncate(len as usize);
            self.arrange(&mut all, |group| group.physical_devices[0]);
            enumerate(&all, count, into)
        }
    }
}

pub fn first_found(name: &str, suffixes: &[&str], find: impl Fn(&CStr) -> Function) -> Function {
    let names = suffixes.iter().filter_map(|suffix| CString::new([name, suffix].concat()).ok());
    names.map(|name| find(&name)).find(|found| !found.is_null()).unwrap_or(null())
}

pub unsafe extern "system" fn create(
    info: &vk::InstanceCreateInfo,
    allocator: Callbacks,
    out: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: valid usage, and the loader has put its structures in the chain.
    unsafe {
        let Some(link) = take_link(&info.p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO)
        else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let get_address = link.instance_address;
        let next: vk::PFN_vkCreateInstance =
            std::mem::transmute(get_address(0, c"vkCreateInstance".as_ptr()));
        let status = next(info, allocator.cast(), out);
        if status == vk::Result::SUCCESS {
            let find = |name: &CStr| get_address((*out).as_raw(), name.as_ptr());
            let raw = ash::Instance::load_with(find, *out);
            let version = info.p_application_info.as_ref().map_or(0, |it| it.api_version);
            let called = CALLED.map(|(name, [old, new])| {
                let suffixes = if version >= vk::API_VERSION_1_1 { [new, old] } else { [old, new] };
                first_found(name, &suffixes, find).expose_provenance()
            });
            let extensions = slice(info.pp_enabled_extension_names, info.enabled_extension_count);
            let has_surfaces =
                extensions.iter().any(|it| CStr::from_ptr(*it) == ash::khr::surface::NAME);
            let is_wgpu = is_wgpu(info);
            INSTANCES
                .add(*out, Instance { raw, get_address, called, version, is_wgpu, has_surfaces });
        }
        status
    }
}

hooks! { find, instance: Instance, status, pass_on;
    before vkDestroyInstance(handle: vk::Instance, allocator: Callbacks)
        => INSTANCES.remove(handle);
    around vkEnumeratePhysicalDevices(
        handle: vk::Instance, count: *mut u32, into: *mut vk::PhysicalDevice
    ) => match instance.raw.enumerate_physical_devices() {
        Ok(mut all) => {
            instance.arrange(&mut all, |physical| *physical);
            enumerate(&all, &mut *count, into)
        }
        Err(status) => status,
    };
    around vkEnumeratePhysicalDeviceGroups(
        handle: vk::Instance, count: *mut u32, into: *mut vk::PhysicalDeviceGroupProperties
    ) => instance.groups(&mut *count, into);
    around vkGetPhysicalDeviceQueueFamilyProperties(
        physical: vk::PhysicalDevice, count: *mut u32, into: *mut vk::QueueFamilyProperties
    ) => {
        let status = pass_on();
        instance.adjust(physical, into.as_mut().filter(|_| *count > 0));
        status
    };
    around vkGetPhysicalDeviceQueueFamilyProperties2(
        physical: vk::PhysicalDevice, count: *mut u32, into: *mut vk::QueueFamilyProperties2
    ) => {
        let status = pass_on();
        instance.adjust(
            physical,
            into.as_mut().filter(|_| *count > 0).map(|it| &mut it.queue_family_properties),
        );
        status
    };
    around vkEnumerateDeviceExtensionProperties(
        physical: vk::PhysicalDevice, layer: *const c_char, count: *mut u32,
        into: *mut vk::ExtensionProperties
    ) => match instance.raw.enumerate_device_extension_properties(physical) {
        Ok(mut all) if layer.is_null() => {
            let is_hidden = |name: &CStr| HIDDEN_EXTENSIONS.contains(&&*name.to_string_lossy());
            all.retain(|it| !it.extension_name_as_c_str().is_ok_and(is_hidden));
            enumerate(&all, &mut *count, into)
        }
        _ => pass_on(),
    };
}
