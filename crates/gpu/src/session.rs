//! The Vulkan objects of one workload: their memory, their submission and their end.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use ash::vk;

use crate::Gpu;
use crate::error::{Error, Result};

/// A submission that takes longer than this is taken to hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// The function of [`ash::Device`] that destroys a kind of object.
type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>);

pub(crate) struct Session<'a> {
    pub gpu: &'a Gpu,
    pool: vk::CommandPool,
    fence: vk::Fence,
    /// Run last to first.
    destructors: Vec<Box<dyn FnOnce() + 'a>>,
}

/// A buffer that the host can reach, for as long as its session lives.
#[derive(Clone, Copy)]
pub(crate) struct Staging {
    pub buffer: vk::Buffer,
    start: *mut u8,
    len: usize,
}

impl<'a> Session<'a> {
    /// For objects that are never submitted. A device that only compiles has no fences.
    pub fn without_queue(gpu: &'a Gpu) -> Self {
        let (pool, fence) = Default::default();
        Self { gpu, pool, fence, destructors: Vec::new() }
    }

    pub fn new(gpu: &'a Gpu) -> Result<Self> {
        if gpu.is_stuck.get() {
            return Err(Error::Lost);
        }
        let mut session = Self::without_queue(gpu);
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(gpu.family);
        // SAFETY: see the crate's safety argument.
        unsafe {
            session.pool = session.own(
                gpu.device.create_command_pool(&info, None)?,
                ash::Device::destroy_command_pool,
            );
            session.fence = session.own(
                gpu.device.create_fence(&Default::default(), None)?,
                ash::Device::destroy_fence,
            );
        }
        Ok(session)
    }

    /// Has an object of this device destroyed with the session.
    pub fn own<T: Copy + 'a>(&mut self, object: T, destroy: Destroy<T>) -> T {
        let device = &self.gpu.device;
        // SAFETY: this runs once, when the device is idle.
        self.destructors.push(Box::new(move || unsafe { destroy(device, object, None) }));
        object
    }

    /// Memory with the first of these sets of properties that the device offers.
    pub fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        choices: &[vk::MemoryPropertyFlags],
    ) -> Result<vk::DeviceMemory> {
        let (device, memory) = (&self.gpu.device, &self.gpu.memory);
        let with = |wanted: &vk::MemoryPropertyFlags| {
            let mut allowed = (0..)
                .zip(memory.memory_types_as_slice())
                .filter(|(n, _)| needs.memory_type_bits >> n & 1 == 1);
            allowed.find(|(_, kind)| kind.property_flags.contains(*wanted))
        };
        let fits = |(_, kind): &(u32, &vk::MemoryType)| {
            needs.size <= memory.memory_heaps[kind.heap_index as usize].size
        };
        let (index, _) =
            choices.iter().filter_map(with).find(fits).ok_or(Error::OutOfMemory("device"))?;
        let mut addressable =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut info =
            vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        if self.gpu.features.addresses {
            info = info.push_next(&mut addressable);
        }
        // SAFETY: see the crate's safety argument.
        Ok(self.own(unsafe { device.allocate_memory(&info, None) }?, ash::Device::free_memory))
    }

    fn bound_buffer(
        &mut self,
        bytes: usize,
        usage: vk::BufferUsageFlags,
        choices: &[vk::MemoryPropertyFlags],
    ) -> Result<(vk::Buffer, vk::DeviceMemory)> {
        let device = &self.gpu.device;
        let usage = usage | vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(bytes.max(4) as u64).usage(usage);
        // SAFETY: the memory meets the buffer's requirements.
        unsafe {
            let buffer = self.own(device.create_buffer(&info, None)?, ash::Device::destroy_buffer);
            let memory = self.allocate(device.get_buffer_memory_requirements(buffer), choices)?;
            device.bind_buffer_memory(buffer, memory, 0)?;
            Ok((buffer, memory))
        }
    }

    /// A buffer in device-local memory, for any use.
    pub fn buffer(&mut self, bytes: usize) -> Result<vk::Buffer> {
        use vk::BufferUsageFlags as Usage;
        let mut usage = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | Usage::INDIRECT_BUFFER;
        usage |= Usage::STORAGE_TEXEL_BUFFER | Usage::UNIFORM_TEXEL_BUFFER;
        if self.gpu.features.addresses {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
        }
        Ok(self.bound_buffer(bytes, usage, &[vk::MemoryPropertyFlags::DEVICE_LOCAL])?.0)
    }

    pub fn staging(&mut self, len: usize) -> Result<Staging> {
        use vk::MemoryPropertyFlags as Memory;
        let visible = Memory::HOST_VISIBLE | Memory::HOST_COHERENT;
        let (buffer, memory) =
            self.bound_buffer(len, Default::default(), &[visible | Memory::HOST_CACHED, visible])?;
        // SAFETY: the memory is visible to the host, and at least `len` bytes long.
        let start = unsafe {
            let start = self
                .gpu
                .device
                .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?
                .cast::<u8>();
            start.write_bytes(0, len);
            start
        };
        Ok(Staging { buffer, start, len })
    }

    /// The contents of one of this session's staging buffers.
    pub fn bytes(&mut self, staging: Staging) -> &mut [u8] {
        // SAFETY: the mapping lives as long as the session, whose borrow excludes a submission.
        unsafe { std::slice::from_raw_parts_mut(staging.start, staging.len) }
    }

    pub fn begin(&mut self) -> Result<vk::CommandBuffer> {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        // SAFETY: see the crate's safety argument.
        unsafe {
            let commands = self.gpu.device.allocate_command_buffers(&info)?[0];
            self.gpu.device.begin_command_buffer(commands, &Default::default())?;
            Ok(commands)
        }
    }

    /// Orders every earlier command before every later one.
    pub fn barrier(&self, commands: vk::CommandBuffer) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let later = Access::MEMORY_READ | Access::MEMORY_WRITE;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(later);
        let all = Stage::ALL_COMMANDS;
        // SAFETY: the command buffer is being recorded.
        unsafe {
            self.gpu.device.cmd_pipeline_barrier(
                commands,
                all,
                all,
                Default::default(),
                &[barrier],
                &[],
                &[],
            )
        }
    }

    /// Ends a command buffer with all its writes visible to later ones and to the host.
    pub fn end(&self, commands: vk::CommandBuffer) -> Result<vk::CommandBuffer> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        self.barrier(commands);
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(Access::TRANSFER_WRITE)
            .dst_access_mask(Access::HOST_READ);
        let device = &self.gpu.device;
        // SAFETY: the command buffer is being recorded.
        unsafe {
            device.cmd_pipeline_barrier(
                commands,
                Stage::TRANSFER,
                Stage::HOST,
                Default::default(),
                &[barrier],
                &[],
                &[],
            );
            device.end_command_buffer(commands)?;
        }
        Ok(commands)
    }

    /// Runs an ended command buffer, and gives the seconds from submission to idle.
    pub fn submit(&mut self, commands: vk::CommandBuffer) -> Result<f64> {
        let (device, commands) = (&self.gpu.device, [commands]);
        let submit = vk::SubmitInfo::default().command_buffers(&commands);
        // SAFETY: nothing is pending, and a `Gpu` is not shared between threads.
        unsafe {
            let queue = device.get_device_queue(self.gpu.family, 0);
            device.reset_fences(&[self.fence])?;
            let start = Instant::now();
            device.queue_submit(queue, &[submit], self.fence)?;
            let waited = device.wait_for_fences(&[self.fence], true, PATIENCE.as_nanos() as u64);
            self.gpu.is_stuck.set(waited.is_err());
            match waited {
                Err(vk::Result::TIMEOUT) => Err(Error::TimedOut(PATIENCE.as_secs())),
                waited => Ok(waited.map(|()| start.elapsed().as_secs_f64())?),
            }
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if !self.gpu.is_stuck.get() {
            self.destructors.drain(..).rev().for_each(|destroy| destroy());
        }
    }
}
