//! Properties.

use ash::vk;

use super::PhysicalDevice;
use super::limits::{MAX_ALLOCATION_BYTES, MAX_DYNAMIC, limits};
use crate::ffi::{Out, OutChain, c_string};
use crate::tracker::descriptor::MAX_DESCRIPTORS;

pub const UUID: [u8; 16] = *b"warpscope driver";

fn core(device: &PhysicalDevice) -> vk::PhysicalDeviceProperties {
    vk::PhysicalDeviceProperties {
        api_version: device.version,
        driver_version: 1,
        // No vendor's, so that programs take no vendor's short cuts.
        vendor_id: 0,
        device_id: 0,
        // llama.cpp passes over a CPU.
        device_type: vk::PhysicalDeviceType::OTHER,
        device_name: c_string(&format!("warpscope ({})", device.options.device.name)),
        pipeline_cache_uuid: UUID,
        limits: limits(device.options),
        sparse_properties: Default::default(),
    }
}

pub extern "system" fn properties(device: &PhysicalDevice, out: Out<vk::PhysicalDeviceProperties>) {
    out.write(core(device));
}

/// Fills each structure that the chain has.
macro_rules! fill {
    ($chain:expr; $($structure:ident { $($field:ident: $value:expr),* $(,)? })*) => {$(
        $chain.fill(vk::$structure { $($field: $value,)* ..Default::default() });
    )*};
}

/// Despite their names, these limits count every descriptor of a pipeline layout.
macro_rules! allow_descriptors {
    ($structure:expr) => {
        $structure
            .max_per_stage_descriptor_update_after_bind_samplers(MAX_DESCRIPTORS)
            .max_per_stage_descriptor_update_after_bind_uniform_buffers(MAX_DESCRIPTORS)
            .max_per_stage_descriptor_update_after_bind_storage_buffers(MAX_DESCRIPTORS)
            .max_per_stage_descriptor_update_after_bind_sampled_images(MAX_DESCRIPTORS)
            .max_per_stage_descriptor_update_after_bind_storage_images(MAX_DESCRIPTORS)
            .max_per_stage_update_after_bind_resources(MAX_DESCRIPTORS)
            .max_descriptor_set_update_after_bind_samplers(MAX_DESCRIPTORS)
            .max_descriptor_set_update_after_bind_uniform_buffers(MAX_DESCRIPTORS)
            .max_descriptor_set_update_after_bind_uniform_buffers_dynamic(MAX_DYNAMIC)
            .max_descriptor_set_update_after_bind_storage_buffers(MAX_DESCRIPTORS)
            .max_descriptor_set_update_after_bind_storage_buffers_dynamic(MAX_DYNAMIC)
            .max_descriptor_set_update_after_bind_sampled_images(MAX_DESCRIPTORS)
            .max_descriptor_set_update_after_bind_storage_images(MAX_DESCRIPTORS)
    };
}

pub unsafe extern "system" fn properties2(
    device: &PhysicalDevice,
    out: &mut vk::PhysicalDeviceProperties2,
) {
    use vk::SubgroupFeatureFlags as Subgroup;
    out.properties = core(device);
    let size = device.options.subgroup_size;
    // wgpu offers subgroups only if fragment shaders have them too.
    let stages = vk::ShaderStageFlags::COMPUTE | vk::ShaderStageFlags::FRAGMENT;
    let operations = (Subgroup::BASIC | Subgroup::VOTE | Subgroup::ARITHMETIC | Subgroup::BALLOT)
        | (Subgroup::SHUFFLE | Subgroup::SHUFFLE_RELATIVE | Subgroup::CLUSTERED | Subgroup::QUAD);
    let (name, version) = (c_string("warpscope"), c_string(env!("CARGO_PKG_VERSION")));
    // SAFETY: valid usage.
    let mut chain = unsafe { OutChain::new(&out.p_next) };
    fill! { chain;
        PhysicalDeviceVulkan11Properties {
            device_uuid: UUID,
            driver_uuid: UUID,
            subgroup_size: size,
            subgroup_supported_stages: stages,
            subgroup_supported_operations: operations,
            subgroup_quad_operations_in_all_stages: vk::TRUE,
            max_per_set_descriptors: MAX_DESCRIPTORS,
            max_memory_allocation_size: MAX_ALLOCATION_BYTES,
        }
        PhysicalDeviceIDProperties { device_uuid: UUID, driver_uuid: UUID }
        PhysicalDeviceSubgroupProperties {
            subgroup_size: size,
            supported_stages: stages,
            supported_operations: operations,
            quad_operations_in_all_stages: vk::TRUE,
        }
        PhysicalDeviceMaintenance3Properties {
            max_per_set_descriptors: MAX_DESCRIPTORS,
            max_memory_allocation_size: MAX_ALLOCATION_BYTES,
        }
        PhysicalDeviceDriverProperties { driver_name: name, driver_info: version }
        PhysicalDeviceTimelineSemaphoreProperties { max_timeline_semaphore_value_difference: u64::MAX }
        PhysicalDevicePushDescriptorPropertiesKHR { max_push_descriptors: 1024 }
        PhysicalDeviceRobustness2PropertiesEXT {
            robust_storage_buffer_access_size_alignment: 1,
            robust_uniform_buffer_access_size_alignment: 1,
        }
        PhysicalDeviceSubgroupSizeControlProperties {
            min_subgroup_size: size,
            max_subgroup_size: size,
            max_compute_workgroup_subgroups: device.options.device.limits.workgroup_invocations.div_ceil(size),
            required_subgroup_size_stages: vk::ShaderStageFlags::COMPUTE,
        }
        PhysicalDeviceCooperativeMatrixPropertiesKHR {
            cooperative_matrix_supported_stages: vk::ShaderStageFlags::COMPUTE,
        }
        PhysicalDeviceDepthStencilResolveProperties {}
        PhysicalDeviceFloatControlsProperties {}
        PhysicalDeviceMultiviewProperties {}
        PhysicalDevicePointClippingProperties {}
        PhysicalDeviceProtectedMemoryProperties {}
        PhysicalDeviceSamplerFilterMinmaxProperties {}
    }
    chain.fill(allow_descriptors!(vk::PhysicalDeviceDescriptorIndexingProperties::default()));
    chain.fill(allow_descriptors!(vk::PhysicalDeviceVulkan12Properties {
        driver_name: name,
        driver_info: version,
        max_timeline_semaphore_value_difference: u64::MAX,
        ..Default::default()
    }));
}
