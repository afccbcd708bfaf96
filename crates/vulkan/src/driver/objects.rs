//! Buffers, images, their views, samplers, and the names of objects.

use ash::vk;

use super::device::Device;
use super::memory::check_size;
use crate::calls::objects;
use crate::ffi::{Callbacks, Out, create, guard, guard_void};
use crate::tracker::sampler::sampler;

pub extern "system" fn create_buffer(
    device: &Device,
    info: &vk::BufferCreateInfo,
    _: Callbacks,
    out: Out<vk::Buffer>,
) -> vk::Result {
    create(out, |new| {
        check_size(info.size).map(|()| device.tracker().objects.add_buffer(new, info))
    })
}

pub extern "system" fn address(device: &Device, info: &vk::BufferDeviceAddressInfo) -> u64 {
    let mut address = 0;
    guard_void(|| {
        let objects = &mut device.tracker().objects;
        address = objects.buffer_range(info.buffer, 0, vk::WHOLE_SIZE)?.device_address();
        objects.take_address(info.buffer, address);
        Ok(())
    });
    address
}

pub extern "system" fn create_texel_view(
    device: &Device,
    info: &vk::BufferViewCreateInfo,
    _: Callbacks,
    out: Out<vk::BufferView>,
) -> vk::Result {
    create(out, |new| device.tracker().objects.add_texel_view(new, info))
}

pub extern "system" fn create_image(
    device: &Device,
    info: &vk::ImageCreateInfo,
    _: Callbacks,
    out: Out<vk::Image>,
) -> vk::Result {
    create(out, |new| {
        let objects = &mut device.tracker().objects;
        objects.add_image(new, info, false)?;
        check_size(objects.images.get(new)?.memory.bytes).inspect_err(|_| objects.remove_image(new))
    })
}

pub extern "system" fn subresource_layout(
    device: &Device,
    image: vk::Image,
    wanted: &vk::ImageSubresource,
    out: Out<vk::SubresourceLayout>,
) {
    let (out, images) = (out.write(Default::default()), &device.tracker().objects.images);
    guard_void(|| images.get(image).map(|image| *out = image.subresource_layout(wanted)));
}

pub extern "system" fn create_image_view(
    device: &Device,
    info: &vk::ImageViewCreateInfo,
    _: Callbacks,
    out: Out<vk::ImageView>,
) -> vk::Result {
    create(out, |new| device.tracker().objects.add_image_view(new, info))
}

pub extern "system" fn create_sampler(
    device: &Device,
    info: &vk::SamplerCreateInfo,
    _: Callbacks,
    out: Out<vk::Sampler>,
) -> vk::Result {
    create(out, |new| {
        device.tracker().objects.samplers.insert(new, sampler(info));
        Ok(())
    })
}

pub unsafe extern "system" fn set_name(
    device: &Device,
    info: &vk::DebugUtilsObjectNameInfoEXT,
) -> vk::Result {
    // SAFETY: valid usage.
    guard(|| unsafe { objects::set_name(&mut device.tracker().objects, info) })
}
