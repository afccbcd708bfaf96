//! Turning on what a device offers to compute shaders.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};

use ash::{amd, ext, khr, nv, vk};
use spirv::Capability;

/// Those that add no feature structure.
const PLAIN_EXTENSIONS: [&CStr; 8] = [
    amd::gcn_shader::NAME,
    amd::shader_ballot::NAME,
    amd::shader_trinary_minmax::NAME,
    c"VK_KHR_portability_subset",
    khr::shader_non_semantic_info::NAME,
    ext::shader_subgroup_ballot::NAME,
    ext::shader_subgroup_vote::NAME,
    nv::shader_subgroup_partitioned::NAME,
];

/// The features of `VK_KHR_shader_bfloat16`, which is newer than ash's headers.
#[repr(C)]
struct Bfloat16Features {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    bfloat16: vk::Bool32,
    dot_product: vk::Bool32,
    cooperative_matrix: vk::Bool32,
}

// SAFETY: it has the layout of `VkPhysicalDeviceShaderBfloat16FeaturesKHR`, which extends that.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Bfloat16Features {}

/// What was turned on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Features {
    /// Capabilities of SPIR-V that depend on a feature which the device lacks.
    pub missing: Vec<Capability>,
    pub extensions: Vec<&'static CStr>,
    pub addresses: bool,
    pub statistics: bool,
    pub robustness: bool,
    pub subgroup_size_control: bool,
    pub multiprocessor_ids: bool,
}

impl Features {
    /// A vendor's extension of SPIR-V needs the Vulkan one of that name. The capabilities of the
    /// others say what they need.
    pub fn allow(&self, spirv_extension: &str) -> bool {
        let name = spirv_extension.trim_start_matches("SPV_");
        ["KHR_", "EXT_", "GOOGLE_"].iter().any(|author| name.starts_with(author))
            || self.extensions.iter().any(|on| on.to_bytes().ends_with(name.as_bytes()))
    }
}

/// Makes a device with one queue of a family, and every feature that costs no speed.
pub(crate) fn create_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    version: u32,
    family: u32,
) -> crate::Result<(ash::Device, Features)> {
    let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
    let mut float = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
    let mut float2 = vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT::default();
    let mut image64 = vk::PhysicalDeviceShaderImageAtomicInt64FeaturesEXT::default();
    let mut clock = vk::PhysicalDeviceShaderClockFeaturesKHR::default();
    let mut ids = vk::PhysicalDeviceShaderSMBuiltinsFeaturesNV::default();
    let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default();
    let mut robustness = vk::PhysicalDevicePipelineRobustnessFeaturesEXT::default();
    let mut blocks = vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR::default();
    let mut rotate = vk::PhysicalDeviceShaderSubgroupRotateFeaturesKHR::default();
    let mut converge = vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR::default();
    let mut uniform = vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR::default();
    let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default();
    let mut bf16 = Bfloat16Features {
        s_type: vk::StructureType::from_raw(1_000_141_000),
        p_next: std::ptr::null_mut(),
        bfloat16: vk::FALSE,
        dot_product: vk::FALSE,
        cooperative_matrix: vk::FALSE,
    };
    let optional: [(&CStr, &mut dyn vk::ExtendsPhysicalDeviceFeatures2); 13] = [
        (c"VK_KHR_shader_bfloat16", &mut bf16),
        (khr::cooperative_matrix::NAME, &mut matrices),
        (ext::shader_atomic_float::NAME, &mut float),
        (ext::shader_atomic_float2::NAME, &mut float2),
        (ext::shader_image_atomic_int64::NAME, &mut image64),
        (khr::shader_clock::NAME, &mut clock),
        (nv::shader_sm_builtins::NAME, &mut ids),
        (khr::pipeline_executable_properties::NAME, &mut statistics),
        (ext::pipeline_robustness::NAME, &mut robustness),
        (khr::workgroup_memory_explicit_layout::NAME, &mut blocks),
        (khr::shader_subgroup_rotate::NAME, &mut rotate),
        (khr::shader_maximal_reconvergence::NAME, &mut converge),
        (khr::shader_subgroup_uniform_control_flow::NAME, &mut uniform),
    ];
    // SAFETY: the physical device is of this instance.
    let offered = unsafe { instance.enumerate_device_extension_properties(physical) }?;
    let is_offered = |name: &CStr| offered.iter().any(|e| e.extension_name_as_c_str() == Ok(name));
    let mut names: Vec<&CStr> =
        PLAIN_EXTENSIONS.into_iter().filter(|name| is_offered(name)).collect();
    let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
    if version >= vk::API_VERSION_1_3 {
        chain = chain.push_next(&mut v13);
    }
    for (name, features) in optional.into_iter().filter(|(name, _)| is_offered(name)) {
        names.push(name);
        chain = chain.push_next(features);
    }
    // SAFETY: the device knows every structure in the chain.
    unsafe { instance.get_physical_device_features2(physical, &mut chain) };
    chain.features.robust_buffer_access = vk::FALSE;
    let core = chain.features;
    let pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let queues =
        [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&pointers);
    // SAFETY: the features and extensions are those that the device reported.
    let device = unsafe { instance.create_device(physical, &info.push_next(&mut chain), None) }?;
    let needs = [
        (Capability::Float64, core.shader_float64),
        (Capability::Int64, core.shader_int64),
        (Capability::Int16, core.shader_int16),
        (Capability::Float16, v12.shader_float16),
        (Capability::Int8, v12.shader_int8),
        (Capability::Int64Atomics, v12.shader_buffer_int64_atomics),
        (Capability::StorageBuffer16BitAccess, v11.storage_buffer16_bit_access),
        (Capability::StorageBuffer8BitAccess, v12.storage_buffer8_bit_access),
        (Capability::VariablePointers, v11.variable_pointers),
        (Capability::VulkanMemoryModel, v12.vulkan_memory_model),
        (Capability::PhysicalStorageBufferAddresses, v12.buffer_device_address),
        (Capability::RuntimeDescriptorArray, v12.runtime_descriptor_array),
        (Capability::DotProduct, v13.shader_integer_dot_product),
        (Capability::AtomicFloat32AddEXT, float.shader_buffer_float32_atomic_add),
        (Capability::AtomicFloat64AddEXT, float.shader_buffer_float64_atomic_add),
        (Capability::AtomicFloat16AddEXT, float2.shader_buffer_float16_atomic_add),
        (Capability::AtomicFloat16MinMaxEXT, float2.shader_buffer_float16_atomic_min_max),
        (Capability::AtomicFloat32MinMaxEXT, float2.shader_buffer_float32_atomic_min_max),
        (Capability::AtomicFloat64MinMaxEXT, float2.shader_buffer_float64_atomic_min_max),
        (Capability::Int64ImageEXT, image64.shader_image_int64_atomics),
        (Capability::ShaderClockKHR, clock.shader_subgroup_clock),
        (Capability::ShaderSMBuiltinsNV, ids.shader_sm_builtins),
        (Capability::WorkgroupMemoryExplicitLayoutKHR, blocks.workgroup_memory_explicit_layout),
        (Capability::GroupNonUniformRotateKHR, rotate.shader_subgroup_rotate),
        (Capability::CooperativeMatrixKHR, matrices.cooperative_matrix),
        (Capability::BFloat16TypeKHR, bf16.bfloat16),
        (Capability::BFloat16DotProductKHR, bf16.dot_product),
        (Capability::BFloat16CooperativeMatrixKHR, bf16.cooperative_matrix),
        (Capability::CooperativeMatrixNV, vk::FALSE),
        (Capability::RayQueryKHR, vk::FALSE),
    ];
    let features = Features {
        missing: needs.iter().filter(|need| need.1 == vk::FALSE).map(|need| need.0).collect(),
        extensions: names,
        addresses: v12.buffer_device_address == vk::TRUE,
        statistics: statistics.pipeline_executable_info == vk::TRUE,
        robustness: robustness.pipeline_robustness == vk::TRUE,
        subgroup_size_control: v13.subgroup_size_control == vk::TRUE,
        multiprocessor_ids: ids.shader_sm_builtins == vk::TRUE,
    };
    Ok((device, features))
}
