//! Device memory, and binding resources to it.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk;
use warpscope_exec::Mapping;
use warpscope_memory::Allocation;

use super::device::Device;
use super::physical::{ALL_MEMORY_TYPES, HOST_VISIBLE_TYPE, MAX_ALLOCATION_BYTES};
use crate::ffi::{Callbacks, Out, OutChain, create, guard, guard_void, lock, slice};
use crate::tracker::{Result, invalid};

/// Suits every kind of descriptor.
const ALIGNMENT: u64 = 64;

const NAME: &str = "device memory";

pub const NO_ROOM: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;

pub extern "system" fn allocate(
    device: &Device,
    info: &vk::MemoryAllocateInfo,
    _: Callbacks,
    out: Out<vk::DeviceMemory>,
) -> vk::Result {
    create(out, |handle| {
        let len = u32::try_from(info.allocation_size).map_err(|_| NO_ROOM)?;
        let is_visible = info.memory_type_index == HOST_VISIBLE_TYPE;
        let mapping = is_visible.then(|| Mapping::new(len)).transpose().map_err(|_| NO_ROOM)?;
        let allocation = Arc::new(match &mapping {
            Some(mapping) => mapping.allocation(NAME),
            None => Allocation::zeroed(NAME, len.into()).map_err(|_| NO_ROOM)?,
        });
        lock(&device.work).runner.add_memory(&allocation, mapping.clone()).map_err(|_| NO_ROOM)?;
        lock(&device.mappings).extend(mapping.map(|mapping| (handle, mapping)));
        device.tracker().objects.add_memory(handle, allocation);
        Ok(())
    })
}

pub extern "system" fn free(device: &Device, memory: vk::DeviceMemory, _: Callbacks) {
    guard_void(|| {
        let allocation = device.tracker().objects.remove_memory(memory);
        lock(&device.mappings).remove(&memory);
        allocation.inspect(|allocation| lock(&device.work).runner.free_memory(allocation.id()));
        Ok(())
    });
}

pub extern "system" fn map(
    device: &Device,
    memory: vk::DeviceMemory,
    offset: u64,
    _size: u64,
    _: vk::MemoryMapFlags,
    out: Out<*mut c_void>,
) -> vk::Result {
    guard(|| {
        let start = lock(&device.mappings).get(&memory).map(|mapping| mapping.host_pointer());
        let start = start.ok_or_else(|| invalid("it maps memory that is not host-visible"))?;
        out.write(start.wrapping_add(offset as usize).cast());
        Ok(())
    })
}

pub extern "system" fn commitment(device: &Device, memory: vk::DeviceMemory, out: Out<u64>) {
    out.write(device.tracker().objects.memories.get(memory).map_or(0, |it| it.len() as u64));
}

/// Refuses a resource that no allocation could hold.
pub fn check_size(bytes: u64) -> Result {
    if bytes > MAX_ALLOCATION_BYTES { Err(NO_ROOM.into()) } else { Ok(()) }
}

fn requirements(bytes: Result<u64>) -> vk::MemoryRequirements {
    let mut size = 0;
    guard_void(|| bytes.map(|bytes| size = bytes.next_multiple_of(ALIGNMENT)));
    vk::MemoryRequirements { size, alignment: ALIGNMENT, memory_type_bits: ALL_MEMORY_TYPES }
}

fn of_buffer(device: &Device, buffer: vk::Buffer) -> vk::MemoryRequirements {
    requirements(device.tracker().objects.buffers.get(buffer).map(|it| it.memory.bytes))
}

fn of_image(device: &Device, image: vk::Image) -> vk::MemoryRequirements {
    requirements(device.tracker().objects.images.get(image).map(|it| it.memory.bytes))
}

pub extern "system" fn buffer_requirements(
    device: &Device,
    buffer: vk::Buffer,
    out: Out<vk::MemoryRequirements>,
) {
    out.write(of_buffer(device, buffer));
}

pub extern "system" fn image_requirements(
    device: &Device,
    image: vk::Image,
    out: Out<vk::MemoryRequirements>,
) {
    out.write(of_image(device, image));
}

pub unsafe extern "system" fn buffer_requirements2(
    device: &Device,
    info: &vk::BufferMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    out.memory_requirements = of_buffer(device, info.buffer);
    // SAFETY: valid usage.
    unsafe { OutChain::new(&out.p_next) }.fill(vk::MemoryDedicatedRequirements::default());
}

pub unsafe extern "system" fn image_requirements2(
    device: &Device,
    info: &vk::ImageMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    out.memory_requirements = of_image(device, info.image);
    // SAFETY: valid usage.
    unsafe { OutChain::new(&out.p_next) }.fill(vk::MemoryDedicatedRequirements::default());
}

pub extern "system" fn bind_buffer(
    device: &Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    guard(|| device.tracker().objects.bind_buffer(buffer, memory, offset))
}

pub extern "system" fn bind_image(
    device: &Device,
    image: vk::Image,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    guard(|| device.tracker().objects.bind_image(image, memory, offset))
}

pub unsafe extern "system" fn bind_buffers(
    device: &Device,
    count: u32,
    infos: *const vk::BindBufferMemoryInfo,
) -> vk::Result {
    // SAFETY: valid usage.
    let (mut infos, objects) =
        (unsafe { slice(infos, count) }.iter(), &mut device.tracker().objects);
    guard(|| infos.try_for_each(|it| objects.bind_buffer(it.buffer, it.memory, it.memory_offset)))
}

pub unsafe extern "system" fn bind_images(
    device: &Device,
    count: u32,
    infos: *const vk::BindImageMemoryInfo,
) -> vk::Result {
    // SAFETY: valid usage.
    let (mut infos, objects) =
        (unsafe { slice(infos, count) }.iter(), &mut device.tracker().objects);
    guard(|| infos.try_for_each(|it| objects.bind_image(it.image, it.memory, it.memory_offset)))
}
