//! What the device says about itself.

pub mod features;
pub mod formats;
mod limits;
pub mod matrices;
pub mod properties;

use std::ffi::c_char;

use ash::{ext, khr, vk};
use warpscope_exec::Options;

pub use self::limits::MAX_ALLOCATION_BYTES;
use crate::driver::instance::{Extension, extensions, listed};
use crate::ffi::{Dispatchable, Out, enumerate};

pub type PhysicalDevice = Dispatchable<Description>;

pub struct Description {
    pub options: &'static Options,
    pub version: u32,
    pub is_wgpu: bool,
}

const EXTENSIONS: &[Extension] = extensions![
    ext::host_query_reset,
    ext::image_robustness,
    ext::robustness2,
    ext::scalar_block_layout,
    ext::shader_atomic_float,
    ext::subgroup_size_control,
    khr::_16bit_storage,
    khr::_8bit_storage,
    khr::bind_memory2,
    khr::buffer_device_address,
    khr::cooperative_matrix,
    khr::dedicated_allocation,
    khr::descriptor_update_template,
    khr::driver_properties,
    khr::get_memory_requirements2,
    khr::image_format_list,
    khr::maintenance1,
    khr::maintenance2,
    khr::maintenance3,
    khr::push_descriptor,
    khr::relaxed_block_layout,
    khr::sampler_mirror_clamp_to_edge,
    khr::shader_atomic_int64,
    khr::shader_clock,
    khr::shader_float16_int8,
    khr::shader_non_semantic_info,
    khr::shader_subgroup_extended_types,
    khr::storage_buffer_storage_class,
    khr::synchronization2,
    khr::timeline_semaphore,
    khr::uniform_buffer_standard_layout,
    khr::vulkan_memory_model,
    khr::zero_initialize_workgroup_memory,
];

/// The index of the memory type that can be mapped. The one before it cannot.
pub const HOST_VISIBLE_TYPE: u32 = 1;

pub const ALL_MEMORY_TYPES: u32 = 0b11;

/// Pages are only taken when they are touched.
const HEAP_BYTES: u64 = 16 << 30;

impl Description {
    pub fn extensions(&self) -> impl Iterator<Item = &'static Extension> {
        let states_conformance = self.version >= vk::API_VERSION_1_2;
        let is_offered = move |name| states_conformance || name != khr::driver_properties::NAME;
        EXTENSIONS
            .iter()
            .filter(move |(name, _)| is_offered(*name))
            .chain([&(matrices::BFLOAT16_EXTENSION, 1)])
    }
}

pub unsafe extern "system" fn extension_properties(
    device: &PhysicalDevice,
    _layer: *const c_char,
    count: &mut u32,
    into: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe { enumerate(&listed(device.extensions()), count, into) }
}

/// wgpu takes only a queue with the graphics flag.
fn queue_family() -> vk::QueueFamilyProperties {
    vk::QueueFamilyProperties {
        queue_flags: vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE | vk::QueueFlags::TRANSFER,
        queue_count: 1,
        timestamp_valid_bits: 64,
        min_image_transfer_granularity: vk::Extent3D { width: 1, height: 1, depth: 1 },
    }
}

pub unsafe extern "system" fn queue_families(
    _: &PhysicalDevice,
    count: &mut u32,
    into: *mut vk::QueueFamilyProperties,
) {
    // SAFETY: valid usage.
    let _ = unsafe { enumerate(&[queue_family()], count, into) };
}

pub unsafe extern "system" fn queue_families2(
    _: &PhysicalDevice,
    count: &mut u32,
    into: *mut vk::QueueFamilyProperties2,
) {
    // SAFETY: valid usage.
    unsafe {
        let given = if *count > 0 { into.as_ref().copied() } else { None };
        let family = given.unwrap_or_default().queue_family_properties(queue_family());
        let _ = enumerate(&[family], count, into);
    }
}

fn memory() -> vk::PhysicalDeviceMemoryProperties {
    use vk::MemoryPropertyFlags as Flags;
    let mapped = Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    let types = [Flags::DEVICE_LOCAL, Flags::DEVICE_LOCAL | mapped];
    let heap = vk::MemoryHeap { size: HEAP_BYTES, flags: vk::MemoryHeapFlags::DEVICE_LOCAL };
    vk::PhysicalDeviceMemoryProperties::default()
        .memory_types(&types.map(|property_flags| vk::MemoryType { property_flags, heap_index: 0 }))
        .memory_heaps(&[heap])
}

pub extern "system" fn memory_properties(
    _: &PhysicalDevice,
    out: Out<vk::PhysicalDeviceMemoryProperties>,
) {
    out.write(memory());
}

pub extern "system" fn memory_properties2(
    _: &PhysicalDevice,
    out: &mut vk::PhysicalDeviceMemoryProperties2,
) {
    out.memory_properties = memory();
}

// Nothing can be shared with other APIs or processes.

pub extern "system" fn external_buffer(
    _: &PhysicalDevice,
    _: &vk::PhysicalDeviceExternalBufferInfo,
    out: &mut vk::ExternalBufferProperties,
) {
    out.external_memory_properties = Default::default();
}

pub extern "system" fn external_fence(
    _: &PhysicalDevice,
    _: &vk::PhysicalDeviceExternalFenceInfo,
    out: &mut vk::ExternalFenceProperties,
) {
    *out = vk::ExternalFenceProperties { p_next: out.p_next, ..Default::default() };
}

pub extern "system" fn external_semaphore(
    _: &PhysicalDevice,
    _: &vk::PhysicalDeviceExternalSemaphoreInfo,
    out: &mut vk::ExternalSemaphoreProperties,
) {
    *out = vk::ExternalSemaphoreProperties { p_next: out.p_next, ..Default::default() };
}
