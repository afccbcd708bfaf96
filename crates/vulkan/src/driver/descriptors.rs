//! Descriptor sets, their pools and their templates.

use ash::vk;

use super::device::Device;
use crate::calls::descriptors;
use crate::ffi::{Callbacks, Out, create, guard, guard_void, out_slice, slice};
use crate::tracker::unsupported;

pub unsafe extern "system" fn create_layout(
    device: &Device,
    info: &vk::DescriptorSetLayoutCreateInfo,
    _: Callbacks,
    out: Out<vk::DescriptorSetLayout>,
) -> vk::Result {
    create(out, |new| {
        if info.flags.contains(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL) {
            return unsupported("descriptors that are updated after they are bound");
        }
        // SAFETY: valid usage.
        unsafe { descriptors::add_layout(&mut device.tracker().objects, new, info) }
    })
}

pub extern "system" fn layout_support(
    _: &Device,
    _: &vk::DescriptorSetLayoutCreateInfo,
    out: &mut vk::DescriptorSetLayoutSupport,
) {
    out.supported = vk::TRUE;
}

pub extern "system" fn create_pool(
    device: &Device,
    _: &vk::DescriptorPoolCreateInfo,
    _: Callbacks,
    out: Out<vk::DescriptorPool>,
) -> vk::Result {
    create(out, |new| {
        device.tracker().objects.descriptor_pools.insert(new, Default::default());
        Ok(())
    })
}

pub extern "system" fn reset_pool(device: &Device, pool: vk::DescriptorPool) -> vk::Result {
    guard(|| device.tracker().objects.reset_descriptor_pool(pool))
}

pub extern "system" fn destroy_pool(device: &Device, pool: vk::DescriptorPool) {
    device.tracker().objects.remove_descriptor_pool(pool);
}

pub unsafe extern "system" fn allocate(
    device: &Device,
    info: &vk::DescriptorSetAllocateInfo,
    out: *mut vk::DescriptorSet,
) -> vk::Result {
    let (pool, count) = (info.descriptor_pool, info.descriptor_set_count);
    // SAFETY: valid usage.
    let (layouts, out) = unsafe { (slice(info.p_set_layouts, count), out_slice(out, count)) };
    let add =
        |(&layout, out)| create(out, |new| device.tracker().objects.add_set(pool, new, layout));
    layouts.iter().zip(out).map(add).min_by_key(|status| status.as_raw()).unwrap_or_default()
}

pub unsafe extern "system" fn free(
    device: &Device,
    pool: vk::DescriptorPool,
    count: u32,
    sets: *const vk::DescriptorSet,
) -> vk::Result {
    // SAFETY: valid usage.
    let sets = unsafe { slice(sets, count) };
    guard(|| sets.iter().try_for_each(|set| device.tracker().objects.free_set(pool, *set)))
}

pub unsafe extern "system" fn update(
    device: &Device,
    write_count: u32,
    writes: *const vk::WriteDescriptorSet,
    copy_count: u32,
    copies: *const vk::CopyDescriptorSet,
) {
    // SAFETY: valid usage.
    guard_void(|| unsafe {
        let (writes, copies) = (slice(writes, write_count), slice(copies, copy_count));
        descriptors::update(&mut device.tracker().objects, writes, copies)
    });
}

pub unsafe extern "system" fn create_template(
    device: &Device,
    info: &vk::DescriptorUpdateTemplateCreateInfo,
    _: Callbacks,
    out: Out<vk::DescriptorUpdateTemplate>,
) -> vk::Result {
    // SAFETY: valid usage.
    create(out, |new| unsafe {
        descriptors::add_template(&mut device.tracker().objects, new, info)
    })
}

pub unsafe extern "system" fn update_with_template(
    device: &Device,
    set: vk::DescriptorSet,
    template: vk::DescriptorUpdateTemplate,
    data: *const u8,
) {
    // SAFETY: valid usage.
    guard_void(|| unsafe {
        descriptors::update_with_template(&mut device.tracker().objects, set, template, data)
    });
}
