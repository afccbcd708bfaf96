//! Shader modules, pipelines, their layouts and their caches.

use std::ffi::c_void;

use ash::vk;

use super::device::Device;
use super::physical::properties::UUID;
use crate::calls::objects::{add_compute_pipeline, module};
use crate::ffi::{Callbacks, Out, create, out_slice, slice};

pub unsafe extern "system" fn create_module(
    device: &Device,
    info: &vk::ShaderModuleCreateInfo,
    _: Callbacks,
    out: Out<vk::ShaderModule>,
) -> vk::Result {
    // SAFETY: valid usage.
    let module = unsafe { module(info) };
    create(out, |new| {
        device.tracker().objects.modules.insert(new, module);
        Ok(())
    })
}

pub unsafe extern "system" fn create_layout(
    device: &Device,
    info: &vk::PipelineLayoutCreateInfo,
    _: Callbacks,
    out: Out<vk::PipelineLayout>,
) -> vk::Result {
    // SAFETY: valid usage.
    let sets = unsafe { slice(info.p_set_layouts, info.set_layout_count) };
    create(out, |new| device.tracker().objects.add_pipeline_layout(new, sets))
}

pub unsafe extern "system" fn create_compute(
    device: &Device,
    _: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo,
    _: Callbacks,
    out: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let add = |(info, out)| {
            create(out, |new| add_compute_pipeline(&mut device.tracker().objects, new, info))
        };
        let statuses = slice(infos, count).iter().zip(out_slice(out, count)).map(add);
        statuses.min_by_key(|status| status.as_raw()).unwrap_or_default()
    }
}

pub extern "system" fn create_cache(
    _: &Device,
    _: &vk::PipelineCacheCreateInfo,
    _: Callbacks,
    out: Out<vk::PipelineCache>,
) -> vk::Result {
    create(out, |_| Ok(()))
}

/// A cache holds nothing but its header.
pub unsafe extern "system" fn cache_data(
    _: &Device,
    _: vk::PipelineCache,
    size: &mut usize,
    into: *mut c_void,
) -> vk::Result {
    const BYTES: usize = size_of::<vk::PipelineCacheHeaderVersionOne>();
    if !into.is_null() {
        if *size < BYTES {
            *size = 0;
            return vk::Result::INCOMPLETE;
        }
        let header = vk::PipelineCacheHeaderVersionOne::default()
            .header_size(BYTES as u32)
            .header_version(vk::PipelineCacheHeaderVersion::ONE)
            .pipeline_cache_uuid(UUID);
        // SAFETY: valid usage, and `size` says that there is room.
        unsafe { into.cast::<vk::PipelineCacheHeaderVersionOne>().write_unaligned(header) };
    }
    *size = BYTES;
    vk::Result::SUCCESS
}
