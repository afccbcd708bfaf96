//! Just enough of a Vulkan program for tests. It never frees anything.
//!
//! Safety: every call follows Vulkan's valid usage, which the validation layer confirms in CI.
//! The faults that tests plant are races on the device, which the driver turns into findings.

use std::ffi::{CStr, CString};

use ash::{ext, khr, vk};
use warpscope_shader::{Api, Language, Options, compile};

pub struct Client {
    _entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub queue: vk::Queue,
    pub pool: vk::CommandPool,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub handle: vk::Buffer,
    pub memory: vk::DeviceMemory,
    mapping: *mut u32,
    words: usize,
}

#[derive(Clone, Copy)]
pub struct Pipeline {
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set_layout: vk::DescriptorSetLayout,
}

impl Buffer {
    pub unsafe fn read(self) -> Vec<u32> {
        std::slice::from_raw_parts(self.mapping, self.words).to_vec()
    }

    pub unsafe fn word(self, index: usize) -> u32 {
        assert!(index < self.words);
        self.mapping.add(index).read_volatile()
    }

    pub unsafe fn bytes<'a>(self) -> &'a mut [u8] {
        std::slice::from_raw_parts_mut(self.mapping.cast(), 4 * self.words)
    }

    pub unsafe fn write(self, index: usize, value: u32) {
        assert!(index < self.words);
        self.mapping.add(index).write_volatile(value);
    }

    pub fn whole(self) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo { buffer: self.handle, offset: 0, range: vk::WHOLE_SIZE }
    }
}

impl Client {
    pub unsafe fn new() -> Self {
        Self::with(&[], Default::default()).unwrap()
    }

    /// With these extensions and features too.
    pub unsafe fn with(
        more: &[&CStr],
        mut wanted: vk::PhysicalDeviceFeatures2,
    ) -> Result<Self, vk::Result> {
        let entry = ash::Entry::load().unwrap();
        let about = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let extensions = [ext::debug_utils::NAME.as_ptr()];
        let info = vk::InstanceCreateInfo::default().application_info(&about);
        let instance =
            entry.create_instance(&info.enabled_extension_names(&extensions), None).unwrap();
        let physical = instance.enumerate_physical_devices().unwrap()[0];
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions =
            [&[khr::push_descriptor::NAME, khr::synchronization2::NAME], more].concat();
        let extensions: Vec<_> = extensions.into_iter().map(CStr::as_ptr).collect();
        let mut features = vk::PhysicalDeviceVulkan12Features::default()
            .timeline_semaphore(true)
            .buffer_device_address(true);
        let mut synchronization =
            vk::PhysicalDeviceSynchronization2Features::default().synchronization2(true);
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut wanted)
            .push_next(&mut features)
            .push_next(&mut synchronization);
        let device = instance.create_device(physical, &info, None)?;
        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        Ok(Self {
            _entry: entry,
            instance,
            physical,
            queue: device.get_device_queue(0, 0),
            device,
            pool,
        })
    }

    pub unsafe fn memory(&self, needs: vk::MemoryRequirements, mapped: bool) -> vk::DeviceMemory {
        let all = self.instance.get_physical_device_memory_properties(self.physical);
        let mut types = all.memory_types_as_slice().iter();
        // A CPU driver may have only memory that can be mapped.
        let coherent = vk::MemoryPropertyFlags::HOST_COHERENT;
        let kind = types.position(|each| each.property_flags.contains(coherent) == mapped);
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(kind.unwrap_or(0) as u32)
            .push_next(&mut flags);
        self.device.allocate_memory(&info, None).unwrap()
    }

    unsafe fn name(&self, object: impl vk::Handle, name: &str) {
        let name = CString::new(name).unwrap();
        let info =
            vk::DebugUtilsObjectNameInfoEXT::default().object_handle(object).object_name(&name);
        ext::debug_utils::Device::new(&self.instance, &self.device)
            .set_debug_utils_object_name(&info)
            .unwrap();
    }

    pub unsafe fn buffer(&self, name: &str, contents: &[u32]) -> Buffer {
        let buffer = self.unwritten_buffer(name, contents.len(), true);
        buffer.mapping.copy_from(contents.as_ptr(), contents.len());
        buffer
    }

    pub unsafe fn unwritten_buffer(&self, name: &str, words: usize, mapped: bool) -> Buffer {
        use vk::BufferUsageFlags as Usage;
        let usage = (Usage::STORAGE_BUFFER | Usage::INDIRECT_BUFFER | Usage::SHADER_DEVICE_ADDRESS)
            | (Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let info = vk::BufferCreateInfo::default().size(4 * words as u64).usage(usage);
        let handle = self.device.create_buffer(&info, None).unwrap();
        let memory = self.memory(self.device.get_buffer_memory_requirements(handle), mapped);
        self.device.bind_buffer_memory(handle, memory, 0).unwrap();
        self.name(handle, name);
        if !mapped {
            return Buffer { handle, memory, mapping: std::ptr::dangling_mut(), words: 0 };
        }
        let mapping = self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default());
        Buffer { handle, memory, mapping: mapping.unwrap().cast(), words }
    }

    /// With these bindings in set 0, and 16 bytes of push constants.
    pub unsafe fn pipeline_with(
        &self,
        name: &str,
        source: &str,
        kinds: &[vk::DescriptorType],
        flags: vk::DescriptorSetLayoutCreateFlags,
    ) -> Pipeline {
        let (device, stage) = (&self.device, vk::ShaderStageFlags::COMPUTE);
        let binding =
            vk::DescriptorSetLayoutBinding::default().descriptor_count(1).stage_flags(stage);
        let bindings: Vec<_> =
            (0..).zip(kinds).map(|(n, kind)| binding.binding(n).descriptor_type(*kind)).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).flags(flags);
        self.pipeline_on(name, source, device.create_descriptor_set_layout(&info, None).unwrap())
    }

    pub unsafe fn pipeline_on(
        &self,
        name: &str,
        source: &str,
        set: vk::DescriptorSetLayout,
    ) -> Pipeline {
        let (device, stage, sets) = (&self.device, vk::ShaderStageFlags::COMPUTE, [set]);
        let options = Options { api: Some(Api::Vulkan), ..Options::default() };
        let code = compile(name, source, Language::Glsl, &options).unwrap().words;
        let module =
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None);
        let constants = [vk::PushConstantRange { stage_flags: stage, offset: 0, size: 16 }];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&constants);
        let layout = device.create_pipeline_layout(&info, None).unwrap();
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(stage)
            .module(module.unwrap())
            .name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        let handle =
            device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None).unwrap()[0];
        self.name(handle, name);
        Pipeline { handle, layout, set_layout: sets[0] }
    }

    pub unsafe fn new_set(&self, pipeline: Pipeline, ty: vk::DescriptorType) -> vk::DescriptorSet {
        let (sizes, layouts) =
            ([vk::DescriptorPoolSize { ty, descriptor_count: 1 }], [pipeline.set_layout]);
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let pool = self.device.create_descriptor_pool(&info, None).unwrap();
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool);
        self.device.allocate_descriptor_sets(&info.set_layouts(&layouts)).unwrap()[0]
    }

    pub unsafe fn bind_set(
        &self,
        commands: vk::CommandBuffer,
        pipeline: Pipeline,
        set: vk::DescriptorSet,
        offsets: &[u32],
    ) {
        let point = vk::PipelineBindPoint::COMPUTE;
        self.device.cmd_bind_pipeline(commands, point, pipeline.handle);
        self.device.cmd_bind_descriptor_sets(commands, point, pipeline.layout, 0, &[set], offsets);
    }

    /// With one storage buffer, which is pushed.
    pub unsafe fn pipeline(&self, name: &str, source: &str) -> Pipeline {
        let pushed = vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR;
        self.pipeline_with(name, source, &[vk::DescriptorType::STORAGE_BUFFER], pushed)
    }

    pub unsafe fn push(
        &self,
        commands: vk::CommandBuffer,
        pipeline: Pipeline,
        write: vk::WriteDescriptorSet,
    ) {
        let point = vk::PipelineBindPoint::COMPUTE;
        self.device.cmd_bind_pipeline(commands, point, pipeline.handle);
        let push = khr::push_descriptor::Device::new(&self.instance, &self.device);
        push.cmd_push_descriptor_set(commands, point, pipeline.layout, 0, &[write]);
    }

    pub unsafe fn bind(
        &self,
        commands: vk::CommandBuffer,
        pipeline: Pipeline,
        range: vk::DescriptorBufferInfo,
    ) {
        let write =
            vk::WriteDescriptorSet::default().descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        self.push(commands, pipeline, write.buffer_info(&[range]));
    }

    /// One workgroup.
    pub unsafe fn dispatch(&self, commands: vk::CommandBuffer, pipeline: Pipeline, buffer: Buffer) {
        self.bind(commands, pipeline, buffer.whole());
        self.device.cmd_dispatch(commands, 1, 1, 1);
    }

    /// From all commands to all commands.
    pub unsafe fn barrier(
        &self,
        commands: vk::CommandBuffer,
        from: vk::AccessFlags,
        to: vk::AccessFlags,
    ) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let barrier = vk::MemoryBarrier::default().src_access_mask(from).dst_access_mask(to);
        self.device.cmd_pipeline_barrier(
            commands,
            all,
            all,
            Default::default(),
            &[barrier],
            &[],
            &[],
        );
    }

    pub unsafe fn full_barrier(&self, commands: vk::CommandBuffer) {
        use vk::AccessFlags as Access;
        self.barrier(commands, Access::MEMORY_WRITE, Access::MEMORY_READ | Access::MEMORY_WRITE);
    }

    pub unsafe fn record(&self, body: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        let commands = self.device.allocate_command_buffers(&info).unwrap()[0];
        self.device.begin_command_buffer(commands, &Default::default()).unwrap();
        body(commands);
        self.device.end_command_buffer(commands).unwrap();
        commands
    }

    pub unsafe fn submit(&self, body: impl FnOnce(vk::CommandBuffer)) -> vk::Fence {
        let (commands, fence) =
            ([self.record(body)], self.device.create_fence(&Default::default(), None).unwrap());
        let info = vk::SubmitInfo::default().command_buffers(&commands);
        self.device.queue_submit(self.queue, &[info], fence).unwrap();
        fence
    }

    pub unsafe fn semaphore(&self, kind: vk::SemaphoreType) -> vk::Semaphore {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        self.device.create_semaphore(&info, None).unwrap()
    }

    pub unsafe fn timestamps(&self, count: u32) -> vk::QueryPool {
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        let pool = self.device.create_query_pool(&info.query_count(count), None).unwrap();
        self.run(|commands| self.device.cmd_reset_query_pool(commands, pool, 0, count));
        pool
    }

    pub unsafe fn synchronization2(&self) -> khr::synchronization2::Device {
        khr::synchronization2::Device::new(&self.instance, &self.device)
    }

    /// With no fence.
    pub unsafe fn submit_between(
        &self,
        waits: &[vk::SemaphoreSubmitInfo],
        signals: &[vk::SemaphoreSubmitInfo],
        body: impl FnOnce(vk::CommandBuffer),
    ) {
        let commands = [vk::CommandBufferSubmitInfo::default().command_buffer(self.record(body))];
        let info = vk::SubmitInfo2::default()
            .wait_semaphore_infos(waits)
            .command_buffer_infos(&commands)
            .signal_semaphore_infos(signals);
        self.synchronization2().queue_submit2(self.queue, &[info], vk::Fence::null()).unwrap();
    }

    pub unsafe fn wait(&self, fence: vk::Fence) {
        self.device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
    }

    pub unsafe fn run(&self, body: impl FnOnce(vk::CommandBuffer)) {
        self.wait(self.submit(body));
    }
}
