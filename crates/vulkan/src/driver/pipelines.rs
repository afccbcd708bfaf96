//! Shader modules, pipelines, their layouts and their caches.

use std::ffi::c_void;

use ash::vk;

use super::device::Device;
use super::ffi::{Callbacks, InChain, Out, create, out_slice, slice, text};
use super::physical::properties::UUID;
use crate::tracker::pipeline::{Module, StageInfo};

pub unsafe extern "system" fn create_module(
    device: &Device,
    info: &vk::ShaderModuleCreateInfo,
    _: Callbacks,
    out: Out<vk::ShaderModule>,
) -> vk::Result {
    // SAFETY: valid usage.
    let code = unsafe { slice(info.p_code.cast(), info.code_size) };
    create(out, |new| {
        device.tracker().objects.modules.insert(new, Module::new(code));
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

/// # Safety
/// Its pointers are valid.
unsafe fn stage_info<'a>(stage: &'a vk::PipelineShaderStageCreateInfo) -> StageInfo<'a> {
    // SAFETY: the caller's promise.
    unsafe {
        let given = stage.p_specialization_info.as_ref().copied().unwrap_or_default();
        let required: Option<&vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo> =
            InChain::new(&stage.p_next).find();
        StageInfo {
            module: stage.module,
            entry: text(stage.p_name),
            constants: slice(given.p_map_entries, given.map_entry_count),
            constant_data: slice(given.p_data.cast(), given.data_size),
            subgroup_size: required.map(|required| required.required_subgroup_size),
        }
    }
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
    let (stages, out) = unsafe {
        (slice(infos, count).iter().map(|info| stage_info(&info.stage)), out_slice(out, count))
    };
    let add = |(stage, out)| create(out, |new| device.tracker().objects.add_pipeline(new, stage));
    stages.zip(out).map(add).min_by_key(|status| status.as_raw()).unwrap_or_default()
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
