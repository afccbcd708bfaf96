//! Memory, buffers and images. Each resource that a dispatch can read is also made a source of copies.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{
    self, Handle, ImageUsageFlags as Usage, MemoryPropertyFlags as Property, StructureType as Tag,
};
use warpscope_commands::{Command, Step};
use warpscope_exec::Mapping;
use warpscope_memory::{Allocation, MAX_ALLOCATION_BYTES};

use super::device::{Device, follow};
use super::hooks::{down, hooks};
use crate::ffi::{Callbacks, Function, InChain, slice};
use crate::tracker::Result;

/// Memory with any other structure in its chain may be shared with something outside the program.
const PRIVATE: [Tag; 4] = [
    Tag::MEMORY_ALLOCATE_FLAGS_INFO,
    Tag::MEMORY_DEDICATED_ALLOCATE_INFO,
    Tag::MEMORY_OPAQUE_CAPTURE_ADDRESS_ALLOCATE_INFO,
    Tag::MEMORY_PRIORITY_ALLOCATE_INFO_EXT,
];

/// `VK_MEMORY_ALLOCATE_ZERO_INITIALIZE_BIT_EXT`.
const ZEROED: vk::MemoryAllocateFlags = vk::MemoryAllocateFlags::from_raw(8);

pub fn readable(usage: Usage) -> Usage {
    let is_reachable = usage.intersects(Usage::SAMPLED | Usage::STORAGE | Usage::TRANSFER_DST);
    if is_reachable { usage | Usage::TRANSFER_SRC } else { usage }
}

/// Runs `call` on a description with the added usage. That may lie in the chain, which then has to
/// be changed in place for the time of the call.
///
/// # Safety
/// Its chain is valid.
unsafe fn with_readable_buffer<T>(
    info: &vk::BufferCreateInfo,
    call: impl FnOnce(&vk::BufferCreateInfo) -> T,
) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(wide) =
            InChain::new(&info.p_next).position::<vk::BufferUsageFlags2CreateInfoKHR>()
        else {
            return call(&info.usage(info.usage | vk::BufferUsageFlags::TRANSFER_SRC));
        };
        let given = (*wide).usage;
        (*wide).usage |= vk::BufferUsageFlags2KHR::TRANSFER_SRC;
        let result =
            call(&info.usage(vk::BufferUsageFlags::from_raw((*wide).usage.as_raw() as u32)));
        (*wide).usage = given;
        result
    }
}

// Each of these must be given the arguments of a valid call.
impl Device {
    unsafe fn allocate(
        &self,
        info: &vk::MemoryAllocateInfo,
        allocator: Callbacks,
        out: *mut vk::DeviceMemory,
    ) -> vk::Result {
        // SAFETY: the caller's promise.
        let chain = unsafe { InChain::new(&info.p_next) };
        let kind = self
            .memory
            .memory_types
            .get(info.memory_type_index as usize)
            .map(|it| it.property_flags);
        let (kind, is_private) =
            (kind.unwrap_or_default(), chain.types().all(|tag| PRIVATE.contains(&tag)));
        let len = u32::try_from(info.allocation_size).ok();
        let mapped_len = len.filter(|_| is_private && kind.contains(Property::HOST_COHERENT));
        // A CPU driver takes memory from the heap, where other data could share its last page.
        let dedicated = chain.find::<vk::MemoryDedicatedAllocateInfo>();
        let may_grow = dedicated.is_none_or(|it| it.buffer.is_null() && it.image.is_null());
        let grows = self.is_cpu && may_grow && mapped_len.is_some();
        let size =
            info.allocation_size.next_multiple_of(if grows { Mapping::page_bytes() } else { 1 });
        // SAFETY: the caller's promise. The mapping is dropped before the memory is freed.
        let (handle, mapping) = unsafe {
            let status = down!(
                self,
                vkAllocateMemory(self.raw.handle(), &info.allocation_size(size), allocator, out)
            );
            if status != vk::Result::SUCCESS {
                return status;
            }
            let mapping = mapped_len.and_then(|len| {
                let start =
                    self.raw.map_memory(*out, 0, vk::WHOLE_SIZE, Default::default()).ok()?;
                Some(Mapping::in_place(start.cast(), len, grows || !self.is_cpu))
            });
            (*out, mapping)
        };
        let is_zeroed =
            chain.find::<vk::MemoryAllocateFlagsInfo>().is_some_and(|it| it.flags.contains(ZEROED));
        follow("vkAllocateMemory", || {
            let mirror =
                Allocation::zeroed("device memory", info.allocation_size.min(MAX_ALLOCATION_BYTES));
            let mirror = mirror.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
            let is_undefined = is_private && !is_zeroed && !self.instance.is_wgpu;
            let mirror = Arc::new(if is_undefined { mirror.undefined() } else { mirror });
            let is_hidden = is_private && !kind.contains(Property::HOST_VISIBLE);
            self.work().add_memory(
                &mirror,
                mapping,
                kind.contains(Property::HOST_CACHED),
                is_hidden,
            );
            self.objects(|all| all.add_memory(handle, mirror));
            Ok(())
        });
        vk::Result::SUCCESS
    }

    fn mirror_of(&self, memory: vk::DeviceMemory) -> Option<Arc<Allocation>> {
        self.objects(|all| all.memories.get(memory).ok().cloned())
    }

    /// The layer keeps most memory mapped, and hands out its own pointer.
    unsafe fn map(
        &self,
        memory: vk::DeviceMemory,
        offset: u64,
        out: *mut *mut c_void,
    ) -> Option<vk::Result> {
        let mirror = self.mirror_of(memory)?;
        let start = self.work().map(&mirror)?;
        // SAFETY: the caller's promise.
        unsafe { *out = start.wrapping_add(offset as usize).cast() };
        Some(vk::Result::SUCCESS)
    }

    fn stays_mapped(&self, memory: vk::DeviceMemory) -> bool {
        self.mirror_of(memory).is_some_and(|mirror| self.work().mapped.has(mirror.id()))
    }

    unsafe fn create_buffer(
        &self,
        info: &vk::BufferCreateInfo,
        allocator: Callbacks,
        out: *mut vk::Buffer,
    ) -> vk::Result {
        // SAFETY: the caller's promise.
        unsafe {
            with_readable_buffer(info, |info| {
                let status = down!(self, vkCreateBuffer(self.raw.handle(), info, allocator, out));
                let add = |all: &mut crate::tracker::Objects| {
                    all.add_buffer(*out, info);
                    let is_sparse = info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING);
                    if is_sparse {
                        all.bind_buffer(*out, vk::DeviceMemory::null(), 0)
                    } else {
                        Ok(())
                    }
                };
                _ = status == vk::Result::SUCCESS && follow("vkCreateBuffer", || self.objects(add));
                status
            })
        }
    }

    /// Whether the driver can make the image with more usage.
    fn allows(&self, info: &vk::ImageCreateInfo, usage: Usage) -> bool {
        // What another process or API shares must be made exactly as that one expects.
        if info.tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT {
            return usage == info.usage;
        }
        // SAFETY: a query about a valid description.
        let answer = unsafe {
            self.instance.raw.get_physical_device_image_format_properties(
                self.physical,
                info.format,
                info.image_type,
                info.tiling,
                usage,
                info.flags,
            )
        };
        usage == info.usage || answer.is_ok()
    }

    fn usage_for(&self, info: &vk::ImageCreateInfo) -> Usage {
        Some(readable(info.usage)).filter(|more| self.allows(info, *more)).unwrap_or(info.usage)
    }

    unsafe fn create_image(
        &self,
        info: &vk::ImageCreateInfo,
        allocator: Callbacks,
        out: *mut vk::Image,
    ) -> vk::Result {
        let usage = self.usage_for(info);
        // SAFETY: the caller's promise.
        let (handle, external) = unsafe {
            let status =
                down!(self, vkCreateImage(self.raw.handle(), &info.usage(usage), allocator, out));
            if status != vk::Result::SUCCESS {
                return status;
            }
            (*out, InChain::new(&info.p_next).find::<vk::ExternalMemoryImageCreateInfo>())
        };
        follow("vkCreateImage", || {
            let is_external = external.is_some_and(|it| !it.handle_types.is_empty());
            self.add_image(handle, info, usage, is_external)?;
            let is_sparse = info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING);
            if is_sparse { self.bind_image(handle, vk::DeviceMemory::null()) } else { Ok(()) }
        });
        vk::Result::SUCCESS
    }

    /// `usage` is what the driver was given.
    pub fn add_image(
        &self,
        handle: vk::Image,
        info: &vk::ImageCreateInfo,
        usage: Usage,
        is_external: bool,
    ) -> Result {
        let mut recording = self.recording();
        recording.usages.extend((usage != info.usage).then_some((handle, info.usage)));
        recording.unreadable.extend((!usage.contains(Usage::TRANSFER_SRC)).then_some(handle));
        recording.tracker.objects.add_image(handle, info, is_external)
    }

    pub fn bind_image(&self, image: vk::Image, memory: vk::DeviceMemory) -> Result {
        let range = self.objects(|all| -> Result<_> {
            all.bind_image(image, memory, 0)?;
            let image = all.images.get(image)?;
            Ok(image.memory.range().ok().map(|range| (range, image.is_shared)))
        })?;
        let memory = self.mirror_of(memory);
        self.work().add_image(range, memory);
        Ok(())
    }

    pub fn remove_image(&self, image: vk::Image) {
        let mut recording = self.recording();
        recording.usages.remove(&image);
        recording.unreadable.remove(&image);
        recording.tracker.objects.remove_image(image);
    }

    /// A framebuffer with no images must name the exact usage of its views, so they keep the old one.
    unsafe fn create_view(
        &self,
        info: &vk::ImageViewCreateInfo,
        allocator: Callbacks,
        out: *mut vk::ImageView,
    ) -> vk::Result {
        let given = self
            .recording()
            .usages
            .get(&info.image)
            .copied()
            .filter(|_| self.has_imageless_framebuffers);
        let usage = vk::ImageViewUsageCreateInfo {
            p_next: info.p_next,
            usage: given.unwrap_or_default(),
            ..Default::default()
        };
        // SAFETY: the caller's promise.
        unsafe {
            let has_own =
                InChain::new(&info.p_next).find::<vk::ImageViewUsageCreateInfo>().is_some();
            let p_next =
                if given.is_none() || has_own { info.p_next } else { (&raw const usage).cast() };
            let changed = vk::ImageViewCreateInfo { p_next, ..*info };
            let status =
                down!(self, vkCreateImageView(self.raw.handle(), &changed, allocator, out));
            let add = || self.objects(|all| all.add_image_view(*out, info));
            _ = status == vk::Result::SUCCESS && follow("vkCreateImageView", add);
            status
        }
    }

    fn host_writes_image(&self, image: vk::Image) -> Result {
        let range = self.objects(|all| all.images.get(image)?.memory.range())?;
        self.work().define(&range);
        Ok(())
    }

    fn host_transitions(&self, transition: &vk::HostImageLayoutTransitionInfoEXT) -> Result {
        let tracker = &mut self.recording().tracker;
        let image = tracker.objects.images.get(transition.image)?;
        let uses =
            image.layout_uses(&transition.subresource_range, None, Some(transition.new_layout))?;
        let origin = tracker.origin("vkTransitionImageLayout");
        tracker.add_news(Step { command: Command::Layouts(uses), origin });
        Ok(())
    }
}

/// The one call that returns a number.
unsafe extern "system" fn buffer_address(
    handle: vk::Device,
    info: &vk::BufferDeviceAddressInfo,
) -> u64 {
    // SAFETY: valid usage.
    let (address, device) = unsafe {
        let device = Device::of(handle);
        let next = device.next("vkGetBufferDeviceAddress");
        (
            std::mem::transmute::<Function, vk::PFN_vkGetBufferDeviceAddress>(next)(handle, info),
            device,
        )
    };
    device.objects(|all| all.take_address(info.buffer, address));
    address
}

pub fn find(name: &str) -> Option<Function> {
    if name == "vkGetBufferDeviceAddress" {
        Some(buffer_address as Function)
    } else {
        find_other(name)
    }
}

hooks! { find_other, device: Device, status, pass_on;
    around vkAllocateMemory(
        handle: vk::Device, info: &vk::MemoryAllocateInfo, allocator: Callbacks,
        out: *mut vk::DeviceMemory
    )
        => device.allocate(info, allocator, out);
    before vkFreeMemory(handle: vk::Device, memory: vk::DeviceMemory, allocator: Callbacks)
        => device
            .objects(|all| all.remove_memory(memory))
            .map(|mirror| device.work().free_memory(mirror.id()));
    around vkMapMemory(
        handle: vk::Device, memory: vk::DeviceMemory, offset: u64, len: u64, flags: u32,
        out: *mut *mut c_void
    )
        => device.map(memory, offset, out).unwrap_or_else(pass_on);
    around vkMapMemory2(handle: vk::Device, info: &vk::MemoryMapInfoKHR, out: *mut *mut c_void)
        => device.map(info.memory, info.offset, out).unwrap_or_else(pass_on);
    around vkUnmapMemory(handle: vk::Device, memory: vk::DeviceMemory)
        => if device.stays_mapped(memory) { vk::Result::SUCCESS } else { pass_on() };
    around vkUnmapMemory2(handle: vk::Device, info: &vk::MemoryUnmapInfoKHR)
        => if device.stays_mapped(info.memory) { vk::Result::SUCCESS } else { pass_on() };

    around vkCreateBuffer(
        handle: vk::Device, info: &vk::BufferCreateInfo, allocator: Callbacks, out: *mut vk::Buffer
    )
        => device.create_buffer(info, allocator, out);
    around vkGetDeviceBufferMemoryRequirements(
        handle: vk::Device, info: &vk::DeviceBufferMemoryRequirements, out: *mut u8
    )
        => with_readable_buffer(&*info.p_create_info, |changed| {
            let info = vk::DeviceBufferMemoryRequirements { p_create_info: changed, ..*info };
            down!(device, vkGetDeviceBufferMemoryRequirements(handle, &info, out))
        });
    before vkDestroyBuffer(handle: vk::Device, old: vk::Buffer, allocator: Callbacks)
        => device.objects(|all| all.remove_buffer(old));
    after vkBindBufferMemory(
        handle: vk::Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64
    )
        => device.objects(|all| all.bind_buffer(buffer, memory, offset));
    after vkBindBufferMemory2(
        handle: vk::Device, count: u32, infos: *const vk::BindBufferMemoryInfo
    )
        => device.objects(|all| {
            slice(infos, count)
                .iter()
                .try_for_each(|it| all.bind_buffer(it.buffer, it.memory, it.memory_offset))
        });

    around vkCreateImage(
        handle: vk::Device, info: &vk::ImageCreateInfo, allocator: Callbacks, out: *mut vk::Image
    )
        => device.create_image(info, allocator, out);
    around vkGetDeviceImageMemoryRequirements(
        handle: vk::Device, info: &vk::DeviceImageMemoryRequirements, out: *mut u8
    ) => {
        let changed = (*info.p_create_info).usage(device.usage_for(&*info.p_create_info));
        let info = vk::DeviceImageMemoryRequirements { p_create_info: &changed, ..*info };
        down!(device, vkGetDeviceImageMemoryRequirements(handle, &info, out))
    };
    before vkDestroyImage(handle: vk::Device, old: vk::Image, allocator: Callbacks)
        => device.remove_image(old);
    after vkBindImageMemory(
        handle: vk::Device, image: vk::Image, memory: vk::DeviceMemory, offset: u64
    )
        => device.bind_image(image, memory);
    after vkBindImageMemory2(handle: vk::Device, count: u32, infos: *const vk::BindImageMemoryInfo)
        => slice(infos, count).iter().try_for_each(|it| device.bind_image(it.image, it.memory));
    around vkCreateImageView(
        handle: vk::Device, info: &vk::ImageViewCreateInfo, allocator: Callbacks,
        out: *mut vk::ImageView
    )
        => device.create_view(info, allocator, out);
    before vkDestroyImageView(handle: vk::Device, old: vk::ImageView, allocator: Callbacks)
        => device.objects(|all| all.image_views.remove(old));

    after vkCopyMemoryToImage(handle: vk::Device, info: &vk::CopyMemoryToImageInfoEXT)
        => device.host_writes_image(info.dst_image);
    after vkCopyImageToImage(handle: vk::Device, info: &vk::CopyImageToImageInfoEXT)
        => device.host_writes_image(info.dst_image);
    after vkTransitionImageLayout(
        handle: vk::Device, count: u32, all: *const vk::HostImageLayoutTransitionInfoEXT
    )
        => slice(all, count).iter().try_for_each(|transition| device.host_transitions(transition));
}
