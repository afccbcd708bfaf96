//! What the loader calls, and the table of every function.
//!
//! A function may leave out trailing parameters that it ignores, and a dispatchable handle may
//! be taken as a reference: both are alike to the caller in the 64-bit C calling conventions.

use std::ffi::c_char;

use ash::vk;
use warpscope_exec::report_gap;

use super::commands::{self, Driver};
use super::device::{self, Device};
use super::physical::{self, features, formats, properties};
use super::{descriptors, instance, memory, objects, pipelines, queue, refusals};
use crate::calls;
use crate::ffi::{Callbacks, Function, lock, out_slice, text};

/// From this version on, the loader leaves the check of the API version to itself.
const LOADER_INTERFACE: u32 = 5;

#[unsafe(export_name = "vk_icdNegotiateLoaderICDInterfaceVersion")]
extern "system" fn negotiate(version: &mut u32) -> vk::Result {
    refusals::driver_was_loaded();
    *version = LOADER_INTERFACE.min(*version);
    vk::Result::SUCCESS
}

#[unsafe(export_name = "vk_icdGetInstanceProcAddr")]
unsafe extern "system" fn instance_address(_: vk::Instance, name: *const c_char) -> Function {
    // SAFETY: valid usage.
    look_up(
        &unsafe { text(name) },
        &[
            of_instance,
            of_physical_device,
            of_device,
            of_command_buffer,
            calls::compute::find::<Driver>,
        ],
    )
}

#[unsafe(export_name = "vk_icdGetPhysicalDeviceProcAddr")]
unsafe extern "system" fn physical_device_address(
    _: vk::Instance,
    name: *const c_char,
) -> Function {
    // SAFETY: valid usage.
    look_up(&unsafe { text(name) }, &[of_physical_device])
}

unsafe extern "system" fn device_address(_: vk::Device, name: *const c_char) -> Function {
    // SAFETY: valid usage.
    look_up(&unsafe { text(name) }, &[of_device, of_command_buffer, calls::compute::find::<Driver>])
}

fn look_up(name: &str, tables: &[fn(&str) -> Option<Function>]) -> Function {
    tables.iter().find_map(|table| table(calls::core_name(name))).unwrap_or(std::ptr::null())
}

/// For a call that needs no work here.
extern "system" fn succeed() -> vk::Result {
    vk::Result::SUCCESS
}

extern "system" fn refuse_graphics() -> vk::Result {
    let help = "install a Vulkan driver, such as lavapipe, and leave out `--driver` and `--device`";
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
    // SAFETY: valid usage.
    unsafe { out_slice(out, count) }.iter_mut().for_each(|out| _ = out.write(vk::Pipeline::null()));
    refuse_graphics()
}

/// The function that removes a handle from one of the tracker's tables, or of the queue's.
macro_rules! destroy {
    ($handle:ident, $table:ident) => {
        destroy!($handle, |device, handle| device.tracker().objects.$table.remove(handle))
    };
    ($handle:ident, queue.$table:ident) => {
        destroy!($handle, |device, handle| lock(&device.work).queue.$table.remove(handle))
    };
    ($type:ident, |$device:ident, $handle:ident| $removal:expr) => {{
        extern "system" fn destroy($device: &Device, $handle: vk::$type) {
            $removal;
        }
        destroy
    }};
}

macro_rules! table {
    ($table:ident: $($($name:ident)|+ => $function:expr,)*) => {
        fn $table(name: &str) -> Option<Function> {
            match name.strip_prefix("vk")? {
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
    DeviceWaitIdle => queue::device_wait_idle,
    QueueSubmit => queue::submit,
    QueueSubmit2 => queue::submit2,
    QueueWaitIdle => queue::queue_wait_idle,

    AllocateMemory => memory::allocate,
    FreeMemory => memory::free,
    MapMemory => memory::map,
    GetDeviceMemoryCommitment => memory::commitment,
    UnmapMemory | FlushMappedMemoryRanges | InvalidateMappedMemoryRanges => succeed,

    CreateBuffer => objects::create_buffer,
    DestroyBuffer => destroy!(Buffer, |device, it| device.tracker().objects.remove_buffer(it)),
    GetBufferMemoryRequirements => memory::buffer_requirements,
    GetBufferMemoryRequirements2 => memory::buffer_requirements2,
    BindBufferMemory => memory::bind_buffer,
    BindBufferMemory2 => memory::bind_buffers,
    GetBufferDeviceAddress => objects::address,
    CreateBufferView => objects::create_texel_view,
    DestroyBufferView => destroy!(BufferView, texel_views),

    CreateImage => objects::create_image,
    DestroyImage => destroy!(Image, |device, it| device.tracker().objects.remove_image(it)),
    GetImageMemoryRequirements => memory::image_requirements,
    GetImageMemoryRequirements2 => memory::image_requirements2,
    GetImageSparseMemoryRequirements | GetImageSparseMemoryRequirements2 => formats::sparse_properties2,
    GetImageSubresourceLayout => objects::subresource_layout,
    BindImageMemory => memory::bind_image,
    BindImageMemory2 => memory::bind_images,
    CreateImageView => objects::create_image_view,
    DestroyImageView => destroy!(ImageView, image_views),
    CreateSampler => objects::create_sampler,
    DestroySampler => destroy!(Sampler, samplers),

    CreateDescriptorSetLayout => descriptors::create_layout,
    DestroyDescriptorSetLayout => destroy!(DescriptorSetLayout, set_layouts),
    GetDescriptorSetLayoutSupport => descriptors::layout_support,
    CreateDescriptorPool => descriptors::create_pool,
    DestroyDescriptorPool => descriptors::destroy_pool,
    ResetDescriptorPool => descriptors::reset_pool,
    AllocateDescriptorSets => descriptors::allocate,
    FreeDescriptorSets => descriptors::free,
    UpdateDescriptorSets => descriptors::update,
    CreateDescriptorUpdateTemplate => descriptors::create_template,
    DestroyDescriptorUpdateTemplate => destroy!(DescriptorUpdateTemplate, templates),
    UpdateDescriptorSetWithTemplate => descriptors::update_with_template,

    CreateShaderModule => pipelines::create_module,
    DestroyShaderModule => destroy!(ShaderModule, modules),
    CreatePipelineLayout => pipelines::create_layout,
    DestroyPipelineLayout => destroy!(PipelineLayout, pipeline_layouts),
    CreateComputePipelines => pipelines::create_compute,
    DestroyPipeline => destroy!(Pipeline, |device, it| device.tracker().objects.remove_pipeline(it)),
    CreatePipelineCache => pipelines::create_cache,
    DestroyPipelineCache => succeed,
    GetPipelineCacheData => pipelines::cache_data,
    MergePipelineCaches => succeed,

    CreateCommandPool => commands::create_pool,
    DestroyCommandPool => commands::destroy_pool,
    ResetCommandPool => commands::reset_pool,
    TrimCommandPool => succeed,
    AllocateCommandBuffers => commands::allocate,
    FreeCommandBuffers => commands::free,

    CreateFence => queue::create_fence,
    DestroyFence => destroy!(Fence, queue.fences),
    ResetFences => queue::reset_fences,
    GetFenceStatus => queue::fence_status,
    WaitForFences => queue::wait_for_fences,
    CreateEvent => queue::create_event,
    DestroyEvent => destroy!(Event, queue.events),
    GetEventStatus => queue::event_status,
    SetEvent => queue::set_event,
    ResetEvent => queue::reset_event,
    CreateSemaphore => queue::create_semaphore,
    DestroySemaphore => destroy!(Semaphore, queue.semaphores),
    GetSemaphoreCounterValue => queue::semaphore_value,
    WaitSemaphores => queue::wait_semaphores,
    SignalSemaphore => queue::signal_semaphore,
    CreateQueryPool => queue::create_query_pool,
    DestroyQueryPool => destroy!(QueryPool, queue.query_pools),
    ResetQueryPool => queue::reset_queries,
    GetQueryPoolResults => queue::query_results,

    SetDebugUtilsObjectName => objects::set_name,
    SetDebugUtilsObjectTag | QueueBeginDebugUtilsLabel | QueueEndDebugUtilsLabel
        | QueueInsertDebugUtilsLabel => succeed,

    CreateGraphicsPipelines => refuse_graphics_pipelines,
    CreateRenderPass | CreateRenderPass2 | CreateFramebuffer | GetRenderAreaGranularity => refuse_graphics,
    DestroyRenderPass | DestroyFramebuffer => succeed,
}

table! { of_command_buffer:
    BeginCommandBuffer | ResetCommandBuffer => commands::reset,
    EndCommandBuffer | CmdInsertDebugUtilsLabel => succeed,
    CmdExecuteCommands => commands::execute_commands,
    CmdBeginDebugUtilsLabel => commands::begin_region,
    CmdEndDebugUtilsLabel => commands::end_region,

    CmdBeginRenderPass | CmdBeginRenderPass2 | CmdNextSubpass | CmdNextSubpass2 | CmdEndRenderPass
        | CmdEndRenderPass2 | CmdBindIndexBuffer | CmdBindVertexBuffers | CmdDraw | CmdDrawIndexed
        | CmdDrawIndirect | CmdDrawIndexedIndirect | CmdDrawIndirectCount | CmdDrawIndexedIndirectCount
        | CmdBlitImage | CmdResolveImage | CmdClearAttachments | CmdClearDepthStencilImage
        | CmdBeginQuery | CmdEndQuery | CmdSetViewport | CmdSetScissor | CmdSetLineWidth
        | CmdSetDepthBias | CmdSetBlendConstants | CmdSetDepthBounds | CmdSetStencilCompareMask
        | CmdSetStencilWriteMask | CmdSetStencilReference => refuse_graphics,
}
