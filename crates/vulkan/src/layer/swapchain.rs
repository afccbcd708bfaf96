//! Swapchains and presentation, which counts the frames.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ash::vk;
use warpscope_commands::Stages;

use super::device::{Device, follow};
use super::hooks::{down, hooks};
use super::memory::readable;
use crate::calls::submissions::semaphore_uses;
use crate::ffi::{Callbacks, InChain, lock, slice};
use crate::tracker::queue::Batch;
use crate::tracker::{Queue, Result};

static FRAME: AtomicU64 = AtomicU64::new(0);

/// How many times the process has presented.
pub fn frame() -> u64 {
    FRAME.load(Relaxed)
}

pub struct Swapchain {
    /// As the program described its images, and the usage that the driver was given.
    description: vk::ImageCreateInfo<'static>,
    usage: vk::ImageUsageFlags,
    images: Vec<vk::Image>,
}

// Each unsafe one must be given the arguments of a valid call.
impl Device {
    unsafe fn create_swapchain(
        &self,
        info: &vk::SwapchainCreateInfoKHR,
        allocator: Callbacks,
        out: *mut vk::SwapchainKHR,
    ) -> vk::Result {
        let mut surface = vk::SurfaceCapabilitiesKHR::default();
        // SAFETY: the caller's promise.
        let (handle, usage) = unsafe {
            _ = down!(
                self.instance,
                vkGetPhysicalDeviceSurfaceCapabilities(
                    self.physical,
                    info.surface,
                    &raw mut surface
                )
            );
            let usage =
                info.image_usage | readable(info.image_usage) & surface.supported_usage_flags;
            let status = down!(
                self,
                vkCreateSwapchain(self.raw.handle(), &info.image_usage(usage), allocator, out)
            );
            if status != vk::Result::SUCCESS {
                return status;
            }
            (*out, usage)
        };
        let description = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(info.image_format)
            .extent(info.image_extent.into())
            .mip_levels(1)
            .array_layers(info.image_array_layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(info.image_usage)
            .sharing_mode(info.image_sharing_mode);
        self.recording()
            .swapchains
            .insert(handle, Swapchain { description, usage, images: Vec::new() });
        vk::Result::SUCCESS
    }

    fn add_swapchain_images(&self, swapchain: vk::SwapchainKHR, images: &[vk::Image]) -> Result {
        let mut recording = self.recording();
        let Some(own) = recording.swapchains.get_mut(&swapchain) else { return Ok(()) };
        let (new, description, usage) =
            (images.get(own.images.len()..).unwrap_or_default(), own.description, own.usage);
        own.images.extend(new);
        drop(recording);
        (images.len() - new.len()..).zip(new).try_for_each(|(index, &image)| {
            self.add_image(image, &description, usage, false)?;
            self.recording().tracker.objects.images.get_mut(image)?.memory.name =
                format!("swapchain image {index}").into();
            self.bind_image(image, vk::DeviceMemory::null())
        })
    }

    fn swapchain_image(&self, swapchain: vk::SwapchainKHR, index: u32) -> Option<vk::Image> {
        self.recording().swapchains.get(&swapchain)?.images.get(index as usize).copied()
    }

    fn acquire(
        &self,
        status: vk::Result,
        image: (vk::SwapchainKHR, u32),
        semaphore: vk::Semaphore,
        fence: vk::Fence,
    ) {
        if matches!(status, vk::Result::SUCCESS | vk::Result::SUBOPTIMAL_KHR) {
            let image = self.swapchain_image(image.0, image.1).unwrap_or_default();
            self.work().queue.acquire(image, semaphore, fence);
        }
    }

    unsafe fn present(&self, family: u32, info: &vk::PresentInfoKHR) -> Result {
        let count = info.swapchain_count;
        // SAFETY: the caller's promise.
        let (waits, chosen, fences) = unsafe {
            let fences = InChain::new(&info.p_next).find::<vk::SwapchainPresentFenceInfoEXT>();
            (
                slice(info.p_wait_semaphores, info.wait_semaphore_count),
                slice(info.p_swapchains, count).iter().zip(slice(info.p_image_indices, count)),
                fences.map_or(&[][..], |it| slice(it.p_fences, count)),
            )
        };
        let images =
            Vec::from_iter(chosen.filter_map(|(it, index)| self.swapchain_image(*it, *index)));
        let waits = semaphore_uses(waits, &[], std::iter::repeat(Stages::ALL_COMMANDS));
        let (mut work, mut batch) = (self.work(), Batch { waits, ..Batch::default() });
        self.recording().tracker.present(&mut batch, family, &images)?;
        for (at, image) in images.iter().enumerate() {
            work.queue.note_presentation(
                &batch,
                *image,
                fences.get(at).copied().unwrap_or_default(),
            );
        }
        work.present(self, batch)
    }
}

hooks! { find, device: Device, status, pass_on;
    around vkCreateSwapchain(
        handle: vk::Device, info: &vk::SwapchainCreateInfoKHR, allocator: Callbacks,
        out: *mut vk::SwapchainKHR
    )
        => device.create_swapchain(info, allocator, out);
    before vkDestroySwapchain(handle: vk::Device, old: vk::SwapchainKHR, allocator: Callbacks) => {
        let old = device.recording().swapchains.remove(&old);
        old.into_iter().flat_map(|it| it.images).for_each(|image| device.remove_image(image))
    };
    after vkGetSwapchainImages(
        handle: vk::Device, swapchain: vk::SwapchainKHR, count: *mut u32, images: *mut vk::Image
    )
        => device.add_swapchain_images(swapchain, slice(images, *count));
    after vkAcquireNextImage(
        handle: vk::Device, swapchain: vk::SwapchainKHR, timeout: u64, semaphore: vk::Semaphore,
        fence: vk::Fence, index: *mut u32
    ) => device.acquire(status, (swapchain, *index), semaphore, fence);
    after vkAcquireNextImage2(
        handle: vk::Device, info: &vk::AcquireNextImageInfoKHR, index: *mut u32
    )
        => device.acquire(status, (info.swapchain, *index), info.semaphore, info.fence);
    around vkQueuePresent(handle: vk::Queue, info: &vk::PresentInfoKHR) => {
        let queue = device.queue(handle);
        follow("vkQueuePresentKHR", || device.present(queue.name.family, info));
        FRAME.fetch_add(1, Relaxed);
        let _access = lock(&queue.access);
        pass_on()
    };
    after vkWaitForPresent(handle: vk::Device, swapchain: vk::SwapchainKHR, id: u64, timeout: u64)
        => device.after_wait(status, Queue::host_sees_presentations);
    after vkWaitForPresent2(handle: vk::Device, swapchain: vk::SwapchainKHR, info: *const u8)
        => device.after_wait(status, Queue::host_sees_presentations);
}
