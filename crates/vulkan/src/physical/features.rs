//! Optional features.

use ash::vk;

use super::PhysicalDevice;
use crate::ffi::{Out, find_mut};

fn core() -> vk::PhysicalDeviceFeatures {
    vk::PhysicalDeviceFeatures::default()
        .robust_buffer_access(true)
        .image_cube_array(true)
        .shader_image_gather_extended(true)
        .shader_storage_image_extended_formats(true)
        .shader_storage_image_read_without_format(true)
        .shader_storage_image_write_without_format(true)
        .shader_uniform_buffer_array_dynamic_indexing(true)
        .shader_sampled_image_array_dynamic_indexing(true)
        .shader_storage_buffer_array_dynamic_indexing(true)
        .shader_storage_image_array_dynamic_indexing(true)
        .shader_float64(true)
        .shader_int64(true)
        .shader_int16(true)
}

pub extern "system" fn features(_: &PhysicalDevice, out: Out<vk::PhysicalDeviceFeatures>) {
    out.write(core());
}

/// Fills each structure that the chain has. Those after `+` are also part of the first, which
/// gathers a version's features.
macro_rules! enable {
    ($chain:expr; $whole:ident $(+ $part:ident { $($field:ident),* })+) => {
        enable!($chain; $whole { $($($field,)*)+ } $($part { $($field,)* })+);
    };
    ($chain:expr; $($structure:ident { $($field:ident),* $(,)? })+) => {$(
        if let Some(out) = find_mut::<vk::$structure>($chain) {
            *out = vk::$structure { p_next: out.p_next, $($field: vk::TRUE,)* ..Default::default() };
        }
    )+};
}

pub unsafe extern "system" fn features2(_: &PhysicalDevice, out: &mut vk::PhysicalDeviceFeatures2) {
    out.features = core();
    enable! { out.p_next; PhysicalDeviceVulkan11Features
        + PhysicalDevice16BitStorageFeatures {
            storage_buffer16_bit_access, uniform_and_storage_buffer16_bit_access, storage_push_constant16
        }
        + PhysicalDeviceMultiviewFeatures {}
        + PhysicalDeviceProtectedMemoryFeatures {}
        + PhysicalDeviceSamplerYcbcrConversionFeatures {}
        + PhysicalDeviceShaderDrawParametersFeatures {}
        + PhysicalDeviceVariablePointersFeatures {}
    }
    enable! { out.p_next; PhysicalDeviceVulkan12Features
        + PhysicalDevice8BitStorageFeatures {
            storage_buffer8_bit_access, uniform_and_storage_buffer8_bit_access, storage_push_constant8
        }
        + PhysicalDeviceBufferDeviceAddressFeatures { buffer_device_address }
        + PhysicalDeviceDescriptorIndexingFeatures {}
        + PhysicalDeviceHostQueryResetFeatures { host_query_reset }
        + PhysicalDeviceImagelessFramebufferFeatures {}
        + PhysicalDeviceScalarBlockLayoutFeatures { scalar_block_layout }
        + PhysicalDeviceSeparateDepthStencilLayoutsFeatures {}
        + PhysicalDeviceShaderAtomicInt64Features { shader_buffer_int64_atomics, shader_shared_int64_atomics }
        + PhysicalDeviceShaderFloat16Int8Features { shader_float16, shader_int8 }
        + PhysicalDeviceShaderSubgroupExtendedTypesFeatures { shader_subgroup_extended_types }
        + PhysicalDeviceTimelineSemaphoreFeatures { timeline_semaphore }
        + PhysicalDeviceUniformBufferStandardLayoutFeatures { uniform_buffer_standard_layout }
        + PhysicalDeviceVulkanMemoryModelFeatures { vulkan_memory_model, vulkan_memory_model_device_scope }
    }
    if let Some(out) = find_mut::<vk::PhysicalDeviceVulkan12Features>(out.p_next) {
        *out = out.sampler_mirror_clamp_to_edge(true).subgroup_broadcast_dynamic_id(true);
    }
    if let Some(out) = find_mut::<super::matrices::Bfloat16Features>(out.p_next) {
        out.features = [vk::TRUE; 3];
    }
    enable! { out.p_next;
        PhysicalDeviceCooperativeMatrixFeaturesKHR { cooperative_matrix }
        PhysicalDeviceShaderClockFeaturesKHR { shader_subgroup_clock, shader_device_clock }
        PhysicalDeviceRobustness2FeaturesEXT { robust_buffer_access2, robust_image_access2 }
        PhysicalDeviceShaderAtomicFloatFeaturesEXT {
            shader_buffer_float32_atomics, shader_buffer_float32_atomic_add,
            shader_shared_float32_atomics, shader_shared_float32_atomic_add,
        }
        PhysicalDeviceSubgroupSizeControlFeatures { subgroup_size_control, compute_full_subgroups }
        PhysicalDeviceSynchronization2Features { synchronization2 }
        PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures { shader_zero_initialize_workgroup_memory }
    }
}
