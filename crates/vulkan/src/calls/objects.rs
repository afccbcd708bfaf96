//! Devices, pipelines, and the names of objects.

use ash::vk;

use crate::ffi::{InChain, slice, text};
use crate::tracker::graphics::GraphicsPipeline;
use crate::tracker::pipeline::{Module, StageInfo};
use crate::tracker::{Objects, Result, Settings};

/// Whether it is an implementation of WebGPU: wgpu, or Dawn, which is treated alike.
///
/// # Safety
/// Its pointers are valid.
pub unsafe fn is_wgpu(info: &vk::InstanceCreateInfo) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        info.p_application_info.as_ref().is_some_and(|it| {
            ["wgpu", "Dawn"].iter().any(|name| text(it.p_engine_name).starts_with(name))
        })
    }
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn enabled_extensions(info: &vk::DeviceCreateInfo) -> Vec<String> {
    // SAFETY: the caller's promise.
    unsafe {
        let names = slice(info.pp_enabled_extension_names, info.enabled_extension_count);
        names.iter().map(|name| text(*name)).collect()
    }
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn core_features<'a>(
    info: &'a vk::DeviceCreateInfo,
) -> Option<&'a vk::PhysicalDeviceFeatures> {
    // SAFETY: the caller's promise.
    let (plain, chain) = unsafe { (info.p_enabled_features.as_ref(), InChain::new(&info.p_next)) };
    plain.or(chain.find::<vk::PhysicalDeviceFeatures2>().map(|all| &all.features))
}

/// With the kinds of robust access that a new device asks for.
///
/// # Safety
/// Its pointers are valid.
pub unsafe fn settings(info: &vk::DeviceCreateInfo, is_wgpu: bool) -> Settings {
    // wgpu always asks for robustness, but WGSL promises no one result for an overrun.
    if is_wgpu {
        return Settings { is_wgpu, ..Settings::default() };
    }
    // SAFETY: the caller's promise.
    let (core, chain) = unsafe { (core_features(info), InChain::new(&info.p_next)) };
    let second = chain.find::<vk::PhysicalDeviceRobustness2FeaturesEXT>();
    let images = [
        second.map(|it| it.robust_image_access2),
        chain.find::<vk::PhysicalDeviceImageRobustnessFeatures>().map(|it| it.robust_image_access),
        chain.find::<vk::PhysicalDeviceVulkan13Features>().map(|it| it.robust_image_access),
    ];
    Settings {
        robust_buffers: core.is_some_and(|core| core.robust_buffer_access != vk::FALSE),
        robust_buffers2: second.is_some_and(|second| second.robust_buffer_access2 != vk::FALSE),
        robust_images: images.contains(&Some(vk::TRUE)),
        ..Settings::default()
    }
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn module(info: &vk::ShaderModuleCreateInfo) -> Module {
    // SAFETY: the caller's promise.
    Module::new(unsafe { slice(info.p_code.cast(), info.code_size) })
}

/// A stage may bring its code itself.
///
/// # Safety
/// Its pointers are valid.
unsafe fn module_of(
    objects: &Objects,
    stage: &vk::PipelineShaderStageCreateInfo,
) -> Result<Module> {
    // SAFETY: the caller's promise.
    let inline = unsafe { InChain::new(&stage.p_next).find().map(|info| module(info)) };
    objects.modules.get(stage.module).cloned().or_else(|error| inline.ok_or(error))
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn add_compute_pipeline(
    objects: &mut Objects,
    handle: vk::Pipeline,
    vk::ComputePipelineCreateInfo { stage, .. }: &vk::ComputePipelineCreateInfo,
) -> Result {
    // SAFETY: the caller's promise.
    let stage = unsafe {
        let given = stage.p_specialization_info.as_ref().copied().unwrap_or_default();
        let required: Option<&vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo> =
            InChain::new(&stage.p_next).find();
        StageInfo {
            module: module_of(objects, stage)?,
            entry: text(stage.p_name),
            constants: slice(given.p_map_entries, given.map_entry_count),
            constant_data: slice(given.p_data.cast(), given.data_size),
            subgroup_size: required.map(|required| required.required_subgroup_size),
        }
    };
    objects.add_pipeline(handle, stage)
}

/// # Safety
/// The pointers that it does not ignore are valid.
pub unsafe fn add_graphics_pipeline(
    objects: &mut Objects,
    handle: vk::Pipeline,
    info: &vk::GraphicsPipelineCreateInfo,
) -> Result {
    use vk::GraphicsPipelineLibraryFlagsEXT as Part;
    let mut pipeline = GraphicsPipeline::default();
    // SAFETY: the caller's promise. Only the parts that it has itself are read.
    unsafe {
        let chain = InChain::new(&info.p_next);
        let libraries = chain.find::<vk::PipelineLibraryCreateInfoKHR>();
        let libraries = libraries.map_or(&[][..], |it| slice(it.p_libraries, it.library_count));
        let whole = Part::from_raw(if libraries.is_empty() { !0 } else { 0 });
        let parts =
            chain.find::<vk::GraphicsPipelineLibraryCreateInfoEXT>().map_or(whole, |it| it.flags);
        if parts.intersects(Part::PRE_RASTERIZATION_SHADERS | Part::FRAGMENT_SHADER) {
            for stage in slice(info.p_stages, info.stage_count) {
                pipeline.shaders.push((
                    stage.stage,
                    module_of(objects, stage)?,
                    text(stage.p_name),
                ));
            }
        }
        let dynamic = info.p_dynamic_state.as_ref();
        let dynamic =
            dynamic.map_or(&[][..], |it| slice(it.p_dynamic_states, it.dynamic_state_count));
        if parts.contains(Part::VERTEX_INPUT_INTERFACE)
            && !dynamic.contains(&vk::DynamicState::VERTEX_INPUT_EXT)
            && pipeline.shaders.iter().all(|(stage, ..)| *stage != vk::ShaderStageFlags::MESH_EXT)
        {
            pipeline.vertex_bindings =
                info.p_vertex_input_state.as_ref().and_then(|it| vertex_bindings(it));
        }
        for library in libraries {
            pipeline.link(objects.graphics_pipelines.get(*library)?);
        }
    }
    objects.graphics_pipelines.insert(handle, pipeline);
    Ok(())
}

/// Those that attributes read. `None` if a chain may give them divisors.
///
/// # Safety
/// Its pointers are valid.
unsafe fn vertex_bindings(
    input: &vk::PipelineVertexInputStateCreateInfo,
) -> Option<Vec<vk::VertexInputBindingDescription>> {
    // SAFETY: the caller's promise.
    let (bindings, attributes) = unsafe {
        (
            slice(input.p_vertex_binding_descriptions, input.vertex_binding_description_count),
            slice(input.p_vertex_attribute_descriptions, input.vertex_attribute_description_count),
        )
    };
    let read = bindings.iter().filter(|it| attributes.iter().any(|own| own.binding == it.binding));
    input.p_next.is_null().then(|| read.copied().collect())
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn set_name(objects: &mut Objects, info: &vk::DebugUtilsObjectNameInfoEXT) -> Result {
    // SAFETY: the caller's promise.
    match without_dawn_prefix(&unsafe { text(info.p_object_name) }) {
        "" => Ok(()),
        name => objects.set_name(info.object_type, info.object_handle, name),
    }
}

/// Dawn writes the author's label `ring` as `DawnDbg=1;Dawn_ShaderModule_ring`.
fn without_dawn_prefix(name: &str) -> &str {
    let marked = name.strip_prefix("DawnDbg=").and_then(|rest| rest.split_once(';'));
    let Some((_, name)) = marked else { return name };
    name.splitn(3, '_').nth(2).unwrap_or(name)
}
