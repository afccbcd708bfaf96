//! The driver's queues, and the calls that submit to them.
//!
//! A batch that waits for a signal which has not been submitted yet is held back in the layer. So
//! all that the driver has can end, and a check may wait for it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use ash::prelude::VkResult;
use ash::vk;
use warpscope_commands::{DeviceQueue, Stages};

use super::device::{Device, follow};
use super::hooks::hooks;
use crate::calls::submissions::{GivenBatch, batch, batch2, ending_in, semaphore_uses};
use crate::ffi::{InChain, lock, slice};
use crate::tracker::queue::{Batch, SemaphoreUse};

pub struct DriverQueue {
    handle: vk::Queue,
    pub name: DeviceQueue,
    pub can_draw: bool,
    /// Held for each call on it, since the layer may use it from any of the program's threads.
    pub access: Mutex<()>,
    /// It may have work that has not ended.
    is_busy: AtomicBool,
}

impl DriverQueue {
    /// Runs a call that gives it work.
    pub fn give(&self, call: impl FnOnce() -> vk::Result) -> vk::Result {
        let _access = lock(&self.access);
        self.is_busy.store(true, Relaxed);
        call()
    }

    /// Each wait holds back all stages, and each signal follows them all.
    pub fn submit(
        &self,
        device: &Device,
        buffers: &[vk::CommandBuffer],
        [waits, signals]: [&[SemaphoreUse]; 2],
        fence: vk::Fence,
    ) -> VkResult<()> {
        let semaphores =
            [waits, signals].map(|all| Vec::from_iter(all.iter().map(|it| it.semaphore)));
        let values = [waits, signals].map(|all| Vec::from_iter(all.iter().map(|it| it.value)));
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()];
        let mut timeline = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&values[0])
            .signal_semaphore_values(&values[1]);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&semaphores[0])
            .wait_dst_stage_mask(&stages)
            .command_buffers(buffers)
            .signal_semaphores(&semaphores[1]);
        let info =
            if device.has_timelines.load(Relaxed) { info.push_next(&mut timeline) } else { info };
        // SAFETY: the program gave these handles in a valid submission, or the layer made them.
        self.give(|| unsafe { (device.raw.fp_v1_0().queue_submit)(self.handle, 1, &info, fence) })
            .result()
    }

    pub fn wait(&self, device: &Device) -> VkResult<()> {
        let _access = lock(&self.access);
        match self.is_busy.swap(false, Relaxed) {
            // SAFETY: the queue is the device's, and no other thread is using it.
            true => unsafe { device.raw.queue_wait_idle(self.handle) },
            false => Ok(()),
        }
    }
}

impl Device {
    fn add_queue(&self, handle: vk::Queue, family: u32, index: u32) {
        // SAFETY: the physical device is the instance's.
        let families =
            unsafe { self.instance.raw.get_physical_device_queue_family_properties(self.physical) };
        let can_draw = families
            .get(family as usize)
            .is_some_and(|it| it.queue_flags.contains(vk::QueueFlags::GRAPHICS));
        let name = DeviceQueue { name: format!("queue {index} of family {family}").into(), family };
        let new =
            DriverQueue { handle, name, can_draw, access: Mutex::new(()), is_busy: false.into() };
        lock(&self.queues).entry(handle).or_insert(new.into());
    }

    pub fn queue(&self, handle: vk::Queue) -> Arc<DriverQueue> {
        lock(&self.queues)
            .get(&handle)
            .expect("a queue comes from one of two calls, and both are followed")
            .clone()
    }

    fn all_queues(&self) -> Vec<Arc<DriverQueue>> {
        lock(&self.queues).values().cloned().collect()
    }

    pub fn wait_for_queues(&self) -> VkResult<()> {
        self.all_queues().iter().try_for_each(|queue| queue.wait(self))
    }

    fn submit(
        &self,
        queue: vk::Queue,
        batches: Vec<GivenBatch>,
        fence: vk::Fence,
        pass_on: impl Fn() -> vk::Result,
    ) -> vk::Result {
        let status =
            self.work().submit(self, &self.queue(queue), ending_in(batches, fence), &pass_on);
        self.changed.notify_all();
        status
    }

    /// For one queue, or for all.
    fn wait_idle(
        &self,
        only: Option<Arc<DriverQueue>>,
        pass_on: impl Fn() -> vk::Result,
    ) -> vk::Result {
        let name = only.as_ref().map(|queue| queue.name.clone());
        let started =
            self.changed.wait_while(self.work(), |work| !work.queue.has_started_all(name.as_ref()));
        drop(started.unwrap_or_else(PoisonError::into_inner));
        let queues = only.map_or_else(|| self.all_queues(), |queue| vec![queue]);
        let access = Vec::from_iter(queues.iter().map(|queue| lock(&queue.access)));
        let status = pass_on();
        drop(access);
        follow("a wait for idle", || {
            self.after_wait(status, |queue| Ok(queue.host_sees_idle(name.as_ref())))
        });
        status
    }

    /// # Safety
    /// They are the arguments of a valid call.
    unsafe fn bind_sparse(
        &self,
        queue: &DriverQueue,
        infos: &[vk::BindSparseInfo],
        fence: vk::Fence,
    ) {
        // SAFETY: the caller's promise.
        let batches = infos.iter().map(|info| unsafe {
            let values: vk::TimelineSemaphoreSubmitInfo =
                InChain::new(&info.p_next).find().copied().unwrap_or_default();
            let uses = |semaphores, values| {
                semaphore_uses(semaphores, values, std::iter::repeat(Stages::ALL_COMMANDS))
            };
            let waits = uses(
                slice(info.p_wait_semaphores, info.wait_semaphore_count),
                slice(values.p_wait_semaphore_values, values.wait_semaphore_value_count),
            );
            let signals = uses(
                slice(info.p_signal_semaphores, info.signal_semaphore_count),
                slice(values.p_signal_semaphore_values, values.signal_semaphore_value_count),
            );
            (Batch { waits, signals, ..Batch::default() }, Vec::new())
        });
        let batches = ending_in(batches.collect(), fence);
        follow("vkQueueBindSparse", || self.work().bind_sparse(self, queue, batches));
    }
}

hooks! { find, device: Device, status, pass_on;
    around vkGetDeviceQueue(handle: vk::Device, family: u32, index: u32, out: *mut vk::Queue) => {
        let status = pass_on();
        device.add_queue(*out, family, index);
        status
    };
    around vkGetDeviceQueue2(
        handle: vk::Device, info: &vk::DeviceQueueInfo2, out: *mut vk::Queue
    ) => {
        let status = pass_on();
        device.add_queue(*out, info.queue_family_index, info.queue_index);
        status
    };
    around vkQueueSubmit(
        queue: vk::Queue, count: u32, infos: *const vk::SubmitInfo, fence: vk::Fence
    )
        => device.submit(
            queue,
            slice(infos, count).iter().map(|info| batch(info)).collect(),
            fence,
            pass_on,
        );
    around vkQueueSubmit2(
        queue: vk::Queue, count: u32, infos: *const vk::SubmitInfo2, fence: vk::Fence
    )
        => device.submit(
            queue,
            slice(infos, count).iter().map(|info| batch2(info)).collect(),
            fence,
            pass_on,
        );
    around vkQueueBindSparse(
        handle: vk::Queue, count: u32, infos: *const vk::BindSparseInfo, fence: vk::Fence
    ) => {
        let queue = device.queue(handle);
        let status = queue.give(pass_on);
        device.bind_sparse(&queue, slice(infos, count), fence);
        status
    };
    around vkQueueWaitIdle(queue: vk::Queue)
        => device.wait_idle(Some(device.queue(queue)), pass_on);
    around vkDeviceWaitIdle(handle: vk::Device) => device.wait_idle(None, pass_on);
}
