//! The layer's own command buffers, buffers and images. Whatever uses them is waited for at once.

use std::collections::hash_map::Entry;

use ash::prelude::VkResult;
use ash::vk::{
    self, AccessFlags as Access, MemoryPropertyFlags as Property, PipelineStageFlags as Stage,
};
use rustc_hash::FxHashMap;

use super::device::Device;

/// Smaller copies share one submission.
const LEAST_STAGING_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Scratch {
    /// By queue family.
    pools: FxHashMap<u32, Pool>,
    staging: Option<Staging>,
    images: Vec<(vk::Image, vk::DeviceMemory)>,
}

struct Pool {
    handle: vk::CommandPool,
    buffers: Vec<vk::CommandBuffer>,
    used: usize,
}

#[derive(Clone, Copy)]
pub struct Staging {
    pub buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    address: usize,
    pub len: u64,
}

impl Staging {
    /// # Safety
    /// The device has ended its writes, and makes no others while the slice lives.
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the memory is mapped and coherent, and the caller excludes writers.
        unsafe {
            std::slice::from_raw_parts(
                std::ptr::with_exposed_provenance(self.address),
                self.len as usize,
            )
        }
    }

    /// # Safety
    /// Nothing uses it any more.
    unsafe fn destroy(self, device: &Device) {
        // SAFETY: the caller's promise.
        unsafe {
            device.raw.destroy_buffer(self.buffer, None);
            device.raw.free_memory(self.memory, None);
        }
    }
}

/// Orders all commands before it with all after it, and with the host.
pub fn full_barrier(
    device: &Device,
    commands: vk::CommandBuffer,
    images: &[vk::ImageMemoryBarrier],
) {
    let all = Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ;
    let memory =
        [vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE).dst_access_mask(all)];
    let (from, to, flags) =
        (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST, Default::default());
    // SAFETY: the layer is recording this command buffer, outside any render pass.
    unsafe { device.raw.cmd_pipeline_barrier(commands, from, to, flags, &memory, &[], images) };
}

/// Of the first of the wanted kinds that suits.
fn allocate(
    device: &Device,
    needs: vk::MemoryRequirements,
    wanted: &[Property],
) -> VkResult<vk::DeviceMemory> {
    let suits = |wanted: &Property| {
        let mut types = (0..).zip(device.memory.memory_types_as_slice());
        types.find(|(at, it)| {
            needs.memory_type_bits >> at & 1 == 1 && it.property_flags.contains(*wanted)
        })
    };
    let (kind, _) = wanted.iter().find_map(suits).ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
    let info =
        vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(kind);
    // SAFETY: the description is valid.
    unsafe { device.raw.allocate_memory(&info, None) }
}

impl Scratch {
    /// A command buffer that is being recorded. It lasts until the next `recycle`.
    pub fn begin(&mut self, device: &Device, family: u32) -> VkResult<vk::CommandBuffer> {
        // SAFETY: the descriptions are valid, and the pool is the layer's alone.
        unsafe {
            let pool = match self.pools.entry(family) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(room) => {
                    let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
                    let handle = device.raw.create_command_pool(&info, None)?;
                    room.insert(Pool { handle, buffers: Vec::new(), used: 0 })
                }
            };
            if pool.used == pool.buffers.len() {
                let info = vk::CommandBufferAllocateInfo::default()
                    .command_pool(pool.handle)
                    .command_buffer_count(1);
                let new = device.raw.allocate_command_buffers(&info)?[0];
                device.set_loader_data.ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?(
                    device.raw.handle(),
                    new,
                )
                .result()?;
                pool.buffers.push(new);
            }
            let commands = pool.buffers[pool.used];
            pool.used += 1;
            let info = vk::CommandBufferBeginInfo::default()
                .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            device.raw.begin_command_buffer(commands, &info).map(|()| commands)
        }
    }

    /// One of at least this size. Call it only while the last one is not in use.
    pub fn staging(&mut self, device: &Device, len: u64) -> VkResult<Staging> {
        // SAFETY: the descriptions are valid, and the old one is not in use.
        unsafe {
            self.staging
                .take_if(|old| old.len < len)
                .into_iter()
                .for_each(|old| old.destroy(device));
            if let Some(staging) = self.staging {
                return Ok(staging);
            }
            let len = len.max(LEAST_STAGING_BYTES);
            let info =
                vk::BufferCreateInfo::default().size(len).usage(vk::BufferUsageFlags::TRANSFER_DST);
            let buffer = device.raw.create_buffer(&info, None)?;
            let wanted = [Property::HOST_COHERENT | Property::HOST_CACHED, Property::HOST_COHERENT];
            let memory =
                allocate(device, device.raw.get_buffer_memory_requirements(buffer), &wanted)
                    .inspect_err(|_| device.raw.destroy_buffer(buffer, None))?;
            let new = Staging { buffer, memory, address: 0, len };
            let bound = device.raw.bind_buffer_memory(buffer, memory, 0);
            let start = bound.and_then(|()| {
                device.raw.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())
            });
            let address = start.inspect_err(|_| new.destroy(device))?.expose_provenance();
            Ok(*self.staging.insert(Staging { address, ..new }))
        }
    }

    /// To blit to and copy from. It lasts until the next `recycle`.
    pub fn image(
        &mut self,
        device: &Device,
        format: vk::Format,
        extent: vk::Extent3D,
    ) -> VkResult<vk::Image> {
        let info = vk::ImageCreateInfo::default()
            .image_type(if extent.depth > 1 {
                vk::ImageType::TYPE_3D
            } else {
                vk::ImageType::TYPE_2D
            })
            .format(format)
            .extent(extent)
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        // SAFETY: the description is valid.
        unsafe {
            let image = device.raw.create_image(&info, None)?;
            let memory = allocate(
                device,
                device.raw.get_image_memory_requirements(image),
                &[Property::empty()],
            );
            self.images.push((image, memory.unwrap_or_default()));
            device.raw.bind_image_memory(image, memory?, 0).map(|()| image)
        }
    }

    /// Call it once all that the layer submitted has ended.
    pub fn recycle(&mut self, device: &Device) -> VkResult<()> {
        // SAFETY: nothing uses them any more.
        unsafe {
            for pool in self.pools.values_mut().filter(|pool| pool.used > 0) {
                pool.used = 0;
                device.raw.reset_command_pool(pool.handle, Default::default())?;
            }
            for (image, memory) in self.images.drain(..) {
                device.raw.destroy_image(image, None);
                device.raw.free_memory(memory, None);
            }
        }
        Ok(())
    }

    pub fn destroy(&mut self, device: &Device) -> VkResult<()> {
        self.recycle(device)?;
        // SAFETY: nothing uses them any more.
        unsafe {
            self.pools
                .drain()
                .for_each(|(_, pool)| device.raw.destroy_command_pool(pool.handle, None));
            self.staging.take().into_iter().for_each(|staging| staging.destroy(device));
        }
        Ok(())
    }
}
