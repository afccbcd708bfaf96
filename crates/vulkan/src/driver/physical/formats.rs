//! What each format can be used for.

use ash::vk;
use warpscope_memory::Numeric;

use super::PhysicalDevice;
use super::limits::{MAX_ALLOCATION_BYTES, limits};
use crate::driver::refusals;
use crate::ffi::Out;
use crate::tracker::known_format;

fn features(number: vk::Format) -> vk::FormatProperties {
    use vk::FormatFeatureFlags as Can;
    let Ok(format) = known_format(number) else {
        refusals::was_asked_about([format!("`{number:?}`")]);
        return Default::default();
    };
    let is_depth = (vk::Format::D16_UNORM..=vk::Format::D32_SFLOAT).contains(&number);
    let (mut image, mut buffer) =
        (Can::SAMPLED_IMAGE | Can::TRANSFER_SRC | Can::TRANSFER_DST, Can::empty());
    if !format.is_integer() {
        image |= Can::SAMPLED_IMAGE_FILTER_LINEAR;
    }
    if !is_depth && format.numeric != Numeric::Srgb {
        image |= Can::STORAGE_IMAGE;
        buffer |= Can::UNIFORM_TEXEL_BUFFER | Can::STORAGE_TEXEL_BUFFER;
    }
    if [vk::Format::R32_UINT, vk::Format::R32_SINT].contains(&number) {
        image |= Can::STORAGE_IMAGE_ATOMIC;
        buffer |= Can::STORAGE_TEXEL_BUFFER_ATOMIC;
    }
    vk::FormatProperties {
        linear_tiling_features: image,
        optimal_tiling_features: image,
        buffer_features: buffer,
    }
}

pub extern "system" fn properties(
    _: &PhysicalDevice,
    format: vk::Format,
    out: Out<vk::FormatProperties>,
) {
    out.write(features(format));
}

pub extern "system" fn properties2(
    _: &PhysicalDevice,
    format: vk::Format,
    out: &mut vk::FormatProperties2,
) {
    out.format_properties = features(format);
}

pub extern "system" fn image_properties(
    device: &PhysicalDevice,
    format: vk::Format,
    kind: vk::ImageType,
    _: vk::ImageTiling,
    usage: vk::ImageUsageFlags,
    flags: vk::ImageCreateFlags,
    out: Out<vk::ImageFormatProperties>,
) -> vk::Result {
    let out = out.write(Default::default());
    let can = features(format).optimal_tiling_features;
    let may_store = can.contains(vk::FormatFeatureFlags::STORAGE_IMAGE)
        || flags.contains(vk::ImageCreateFlags::EXTENDED_USAGE);
    if can.is_empty() || (usage.contains(vk::ImageUsageFlags::STORAGE) && !may_store) {
        return vk::Result::ERROR_FORMAT_NOT_SUPPORTED;
    }
    let limits = limits(device.options);
    let (flat, deep) = (limits.max_image_dimension2_d, limits.max_image_dimension3_d);
    let ([width, height, depth], max_array_layers) = match kind {
        vk::ImageType::TYPE_1D => ([flat, 1, 1], limits.max_image_array_layers),
        vk::ImageType::TYPE_2D => ([flat, flat, 1], limits.max_image_array_layers),
        _ => ([deep; 3], 1),
    };
    *out = vk::ImageFormatProperties {
        max_extent: vk::Extent3D { width, height, depth },
        max_mip_levels: width.ilog2() + 1,
        max_array_layers,
        sample_counts: vk::SampleCountFlags::TYPE_1,
        max_resource_size: MAX_ALLOCATION_BYTES,
    };
    vk::Result::SUCCESS
}

pub extern "system" fn image_properties2(
    device: &PhysicalDevice,
    info: &vk::PhysicalDeviceImageFormatInfo2,
    out: &mut vk::ImageFormatProperties2,
) -> vk::Result {
    let mut found = std::mem::MaybeUninit::new(Default::default());
    let result = image_properties(
        device,
        info.format,
        info.ty,
        info.tiling,
        info.usage,
        info.flags,
        &mut found,
    );
    // SAFETY: it started initialised.
    out.image_format_properties = unsafe { found.assume_init() };
    result
}

pub extern "system" fn sparse_properties(
    _: &PhysicalDevice,
    _: vk::Format,
    _: vk::ImageType,
    _: vk::SampleCountFlags,
    _: vk::ImageUsageFlags,
    _: vk::ImageTiling,
    count: Out<u32>,
) {
    count.write(0);
}

/// Also the sparse requirements of an image, which take the same arguments.
pub extern "system" fn sparse_properties2(_: usize, _: usize, count: Out<u32>) {
    count.write(0);
}
