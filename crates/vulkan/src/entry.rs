//! What the loader calls, and the table of every function.
//!
//! A function may leave out trailing parameters that it ignores, and a handle that is never null
//! may be taken as a reference: both are alike to the caller in the 64-bit C calling conventions.

use std::ffi::{CStr, c_char, c_void};

use ash::vk;
use warpscope_exec::report_gap;

use crate::ffi::Callbacks;
use crate::handle::destroy;
use crate::physical::{self, features, formats, properties};
use crate::record::{self, barrier, compute, transfer};
use crate::submit::{self, query, sync};
use crate::{
    buffer, descriptor, descriptor_update, device, image, instance, memory, names, pipeline,
    sampler,
};

type Function = *const c_void;

/// From this version on, the loader leaves the check of the API version to itself.
const LOADER_INTERFACE: u32 = 5;

#[unsafe(export_name = "vk_icdNegotiateLoaderICDInterfaceVersion")]
extern "system" fn negotiate(version: &mut u32) -> vk::Result {
    *version = LOADER_INTERFACE.min(*version);
    vk::Result::SUCCESS
}

#[unsafe(export_name = "vk_icdGetInstanceProcAddr")]
unsafe extern "system" fn instance_address(_: vk::Instance, name: *const c_char) -> Function {
    look_up(name, &[of_instance, of_physical_device, of_device, of_command_buffer])
}

#[unsafe(export_name = "vk_icdGetPhysicalDeviceProcAddr")]
unsafe extern "system" fn physical_device_address(
    _: vk::Instance,
    name: *const c_char,
) -> Function {
    look_up(name, &[of_physical_device])
}

unsafe extern "system" fn device_address(_: vk::Device, name: *const c_char) -> Function {
    look_up(name, &[of_device, of_command_buffer])
}

/// An extension's function is the same as the core function that it became.
unsafe fn look_up(name: *const c_char, tables: &[fn(&str) -> Option<Function>]) -> Function {
    let name = CStr::from_ptr(name).to_str().unwrap_or_default();
    let core = name.strip_suffix("KHR").or(name.strip_suffix("EXT")).unwrap_or(name);
    let core = core.strip_prefix("vk").unwrap_or_default();
    tables.iter().find_map(|table| table(core)).unwrap_or(std::ptr::null())
}

/// For a call that needs no work here.
extern "system" fn succeed() -> vk::Result {
    vk::Result::SUCCESS
}

extern "system" fn refuse_graphics() -> vk::Result {
    let help = "check the compute work in a program or test of its own";
    report_gap("the program draws, but warpscope's Vulkan driver only computes", Some(help));
    vk::Result::ERROR_FEATURE_NOT_PRESENT
}

unsafe extern "system" fn refuse_graphics_pipelines(
    _: vk::Device,
    _: vk::PipelineCache,
    count: u32,
    _: *const vk::GraphicsPipelineCreateInfo,
    _: Callbacks,
    out: *mut vk::Pipeline,
) -> vk::Result {
    out.write_bytes(0, count as usize);
    refuse_graphics()
}

macro_rules! table {
    ($table:ident: $($($name:ident)|+ => $function:expr,)*) => {
        fn $table(name: &str) -> Option<Function> {
            match name {
                $($(stringify!($name))|+ => Some($function as Function),)*
                _ => None,
            }
        }
    };
}

table! { of_instance:
    GetInstanceProcAddr => instance_address,
    EnumerateInstanceVersion => instance::version,
    EnumerateInstanceExtensionProperties => instance::extension_properties,
    CreateInstance => instance::create_instance,
    DestroyInstance => instance::destroy_instance,
    EnumeratePhysicalDevices => instance::physical_devices,
    EnumeratePhysicalDeviceGroups => instance::physical_device_groups,
}

table! { of_physical_device:
    CreateDevice => device::create_device,
    EnumerateDeviceExtensionProperties => physical::extension_properties,
    GetPhysicalDeviceCooperativeMatrixProperties => physical::matrices::properties,
    GetPhysicalDeviceFeatures => features::features,
    GetPhysicalDeviceFeatures2 => features::features2,
    GetPhysicalDeviceProperties => properties::properties,
    GetPhysicalDeviceProperties2 => properties::properties2,
    GetPhysicalDeviceQueueFamilyProperties => physical::queue_families,
    GetPhysicalDeviceQueueFamilyProperties2 => physical::queue_families2,
    GetPhysicalDeviceMemoryProperties => physical::memory_properties,
    GetPhysicalDeviceMemoryProperties2 => physical::memory_properties2,
    GetPhysicalDeviceFormatProperties => formats::properties,
    GetPhysicalDeviceFormatProperties2 => formats::properties2,
    GetPhysicalDeviceImageFormatProperties => formats::image_properties,
    GetPhysicalDeviceImageFormatProperties2 => formats::image_properties2,
    GetPhysicalDeviceSparseImageFormatProperties => formats::sparse_properties,
    GetPhysicalDeviceSparseImageFormatProperties2 => formats::sparse_properties2,
    GetPhysicalDeviceExternalBufferProperties => physical::external_buffer,
    GetPhysicalDeviceExternalFenceProperties => physical::external_fence,
    GetPhysicalDeviceExternalSemaphoreProperties => physical::external_semaphore,
}

table! { of_device:
    GetDeviceProcAddr => device_address,
    DestroyDevice => device::destroy_device,
    GetDeviceQueue => device::queue,
    GetDeviceQueue2 => device::queue2,
    DeviceWaitIdle => device::wait_idle,
    QueueSubmit => submit::submit,
    QueueSubmit2 => submit::submit2,
    QueueWaitIdle => submit::wait_idle,

    AllocateMemory => memory::allocate,
    FreeMemory => memory::free,
    MapMemory => memory::map,
    GetDeviceMemoryCommitment => memory::commitment,
    UnmapMemory | FlushMappedMemoryRanges | InvalidateMappedMemoryRanges => succeed,

    CreateBuffer => buffer::create_buffer,
    DestroyBuffer => buffer::destroy_buffer,
    GetBufferMemoryRequirements => buffer::requirements,
    GetBufferMemoryRequirements2 => buffer::requirements2,
    BindBufferMemory => buffer::bind,
    BindBufferMemory2 => buffer::bind2,
    GetBufferDeviceAddress => buffer::address,
    CreateBufferView => buffer::create_view,
    DestroyBufferView => destroy::<vk::BufferView>,

    CreateImage => image::create_image,
    DestroyImage => destroy::<vk::Image>,
    GetImageMemoryRequirements => image::requirements,
    GetImageMemoryRequirements2 => image::requirements2,
    GetImageSparseMemoryRequirements | GetImageSparseMemoryRequirements2 => formats::sparse_properties2,
    GetImageSubresourceLayout => image::subresource_layout,
    BindImageMemory => image::bind,
    BindImageMemory2 => image::bind2,
    CreateImageView => image::create_view,
    DestroyImageView => destroy::<vk::ImageView>,
    CreateSampler => sampler::create_sampler,
    DestroySampler => destroy::<vk::Sampler>,

    CreateDescriptorSetLayout => descriptor::create_layout,
    DestroyDescriptorSetLayout => destroy::<vk::DescriptorSetLayout>,
    GetDescriptorSetLayoutSupport => descriptor::layout_support,
    CreateDescriptorPool => descriptor::create_pool,
    DestroyDescriptorPool => destroy::<vk::DescriptorPool>,
    ResetDescriptorPool => descriptor::reset_pool,
    AllocateDescriptorSets => descriptor::allocate,
    FreeDescriptorSets => descriptor::free,
    UpdateDescriptorSets => descriptor_update::update,
    CreateDescriptorUpdateTemplate => descriptor_update::create_template,
    DestroyDescriptorUpdateTemplate => destroy::<vk::DescriptorUpdateTemplate>,
    UpdateDescriptorSetWithTemplate => descriptor_update::update_with_template,

    CreateShaderModule => pipeline::create_module,
    DestroyShaderModule => destroy::<vk::ShaderModule>,
    CreatePipelineLayout => pipeline::create_layout,
    DestroyPipelineLayout => destroy::<vk::PipelineLayout>,
    CreateComputePipelines => pipeline::create_compute,
    DestroyPipeline => destroy::<vk::Pipeline>,
    CreatePipelineCache => pipeline::create_cache,
    DestroyPipelineCache => destroy::<vk::PipelineCache>,
    GetPipelineCacheData => pipeline::cache_data,
    MergePipelineCaches => succeed,

    CreateCommandPool => record::create_pool,
    DestroyCommandPool => destroy::<vk::CommandPool>,
    ResetCommandPool => record::reset_pool,
    TrimCommandPool => succeed,
    AllocateCommandBuffers => record::allocate,
    FreeCommandBuffers => record::free,

    CreateFence => sync::create_fence,
    DestroyFence => destroy::<vk::Fence>,
    ResetFences => sync::reset_fences,
    GetFenceStatus => sync::fence_status,
    WaitForFences => sync::wait_for_fences,
    CreateEvent => sync::create_event,
    DestroyEvent => destroy::<vk::Event>,
    GetEventStatus => sync::event_status,
    SetEvent => sync::set_event,
    ResetEvent => sync::reset_event,
    CreateSemaphore => sync::create_semaphore,
    DestroySemaphore => destroy::<vk::Semaphore>,
    GetSemaphoreCounterValue => sync::semaphore_value,
    WaitSemaphores => sync::wait_semaphores,
    SignalSemaphore => sync::signal_semaphore,
    CreateQueryPool => query::create_pool,
    DestroyQueryPool => destroy::<vk::QueryPool>,
    ResetQueryPool => query::reset,
    GetQueryPoolResults => query::results,

    SetDebugUtilsObjectName => names::set_name,
    SetDebugUtilsObjectTag | QueueBeginDebugUtilsLabel | QueueEndDebugUtilsLabel
        | QueueInsertDebugUtilsLabel => succeed,

    CreateGraphicsPipelines => refuse_graphics_pipelines,
    CreateRenderPass | CreateRenderPass2 | CreateFramebuffer | GetRenderAreaGranularity => refuse_graphics,
    DestroyRenderPass | DestroyFramebuffer => succeed,
}

table! { of_command_buffer:
    BeginCommandBuffer | ResetCommandBuffer => record::reset,
    EndCommandBuffer | CmdSetDeviceMask | CmdInsertDebugUtilsLabel => succeed,
    CmdExecuteCommands => record::execute_commands,
    CmdBeginDebugUtilsLabel => record::begin_region,
    CmdEndDebugUtilsLabel => record::end_region,
    CmdWriteTimestamp => record::write_timestamp,
    CmdWriteTimestamp2 => record::write_timestamp2,
    CmdResetQueryPool => record::reset_queries,
    CmdCopyQueryPoolResults => record::copy_queries,

    CmdBindPipeline => compute::bind_pipeline,
    CmdBindDescriptorSets => compute::bind_sets,
    CmdPushDescriptorSet => compute::push_set,
    CmdPushDescriptorSetWithTemplate => compute::push_set_with_template,
    CmdPushConstants => compute::push_constants,
    CmdDispatch => compute::dispatch,
    CmdDispatchBase => compute::dispatch_base,
    CmdDispatchIndirect => compute::dispatch_indirect,

    CmdCopyBuffer => transfer::copy_buffer,
    CmdFillBuffer => transfer::fill_buffer,
    CmdUpdateBuffer => transfer::update_buffer,
    CmdClearColorImage => transfer::clear_image,
    CmdCopyImage => transfer::copy_image,
    CmdCopyBufferToImage => transfer::copy_buffer_to_image,
    CmdCopyImageToBuffer => transfer::copy_image_to_buffer,

    CmdPipelineBarrier => barrier::pipeline_barrier,
    CmdPipelineBarrier2 => barrier::pipeline_barrier2,
    CmdSetEvent | CmdSetEvent2 => barrier::set_event,
    CmdResetEvent | CmdResetEvent2 => barrier::reset_event,
    CmdWaitEvents => barrier::wait_events,
    CmdWaitEvents2 => barrier::wait_events2,

    CmdBeginRenderPass | CmdBeginRenderPass2 | CmdNextSubpass | CmdNextSubpass2 | CmdEndRenderPass
        | CmdEndRenderPass2 | CmdBindIndexBuffer | CmdBindVertexBuffers | CmdDraw | CmdDrawIndexed
        | CmdDrawIndirect | CmdDrawIndexedIndirect | CmdDrawIndirectCount | CmdDrawIndexedIndirectCount
        | CmdBlitImage | CmdResolveImage | CmdClearAttachments | CmdClearDepthStencilImage
        | CmdBeginQuery | CmdEndQuery | CmdSetViewport | CmdSetScissor | CmdSetLineWidth
        | CmdSetDepthBias | CmdSetBlendConstants | CmdSetDepthBounds | CmdSetStencilCompareMask
        | CmdSetStencilWriteMask | CmdSetStencilReference => refuse_graphics,
}
