//! Limits. Those of compute come from the device model. Those of graphics mean nothing, but wgpu
//! refuses a device on which they are lower than WebGPU's.

use ash::vk;
use warpscope_exec::Options;

use crate::tracker::descriptor::MAX_DESCRIPTORS;
use crate::tracker::record::PUSH_CONSTANT_BYTES;

pub const MAX_ALLOCATION_BYTES: u64 = 1 << 31;

/// Descriptors of each kind that take a dynamic offset.
pub const MAX_DYNAMIC: u32 = 16;

pub fn limits(options: &Options) -> vk::PhysicalDeviceLimits {
    let model = options.device.limits;
    let one_sample = vk::SampleCountFlags::TYPE_1;
    vk::PhysicalDeviceLimits {
        max_compute_shared_memory_size: model.shared_bytes,
        max_compute_work_group_count: model.workgroup_count,
        max_compute_work_group_invocations: model.workgroup_invocations,
        max_compute_work_group_size: model.workgroup_size,
        max_image_dimension1_d: 16384,
        max_image_dimension2_d: 16384,
        max_image_dimension3_d: 2048,
        max_image_dimension_cube: 16384,
        max_image_array_layers: 2048,
        max_texel_buffer_elements: 1 << 27,
        max_uniform_buffer_range: 1 << 16,
        max_storage_buffer_range: MAX_ALLOCATION_BYTES as u32,
        max_push_constants_size: PUSH_CONSTANT_BYTES as u32,
        max_memory_allocation_count: 1 << 20,
        max_sampler_allocation_count: 1 << 16,
        buffer_image_granularity: 1,
        max_bound_descriptor_sets: 32,
        max_per_stage_descriptor_samplers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_uniform_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_sampled_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_input_attachments: 8,
        max_per_stage_resources: MAX_DESCRIPTORS,
        max_descriptor_set_samplers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers_dynamic: MAX_DYNAMIC,
        max_descriptor_set_storage_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_storage_buffers_dynamic: MAX_DYNAMIC,
        max_descriptor_set_sampled_images: MAX_DESCRIPTORS,
        max_descriptor_set_storage_images: MAX_DESCRIPTORS,
        max_descriptor_set_input_attachments: 8,
        sub_texel_precision_bits: 8,
        mipmap_precision_bits: 8,
        max_sampler_lod_bias: 16.0,
        max_sampler_anisotropy: 1.0,
        min_memory_map_alignment: 64,
        min_texel_buffer_offset_alignment: 16,
        min_uniform_buffer_offset_alignment: 64,
        min_storage_buffer_offset_alignment: 16,
        min_texel_offset: -8,
        max_texel_offset: 7,
        min_texel_gather_offset: -32,
        max_texel_gather_offset: 31,
        sampled_image_color_sample_counts: one_sample,
        sampled_image_integer_sample_counts: one_sample,
        sampled_image_depth_sample_counts: one_sample,
        sampled_image_stencil_sample_counts: one_sample,
        storage_image_sample_counts: one_sample,
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: 1.0,
        discrete_queue_priorities: 2,
        optimal_buffer_copy_offset_alignment: 1,
        optimal_buffer_copy_row_pitch_alignment: 1,
        non_coherent_atom_size: 64,
        ..graphics()
    }
}

fn graphics() -> vk::PhysicalDeviceLimits {
    vk::PhysicalDeviceLimits {
        max_vertex_input_attributes: 32,
        max_vertex_input_bindings: 32,
        max_vertex_input_attribute_offset: 2047,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: 128,
        max_fragment_input_components: 128,
        max_fragment_output_attachments: 8,
        max_fragment_combined_output_resources: MAX_DESCRIPTORS,
        max_color_attachments: 8,
        max_viewports: 1,
        max_viewport_dimensions: [16384; 2],
        max_framebuffer_width: 16384,
        max_framebuffer_height: 16384,
        max_framebuffer_layers: 2048,
        ..Default::default()
    }
}
