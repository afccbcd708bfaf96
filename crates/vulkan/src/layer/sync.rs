//! Fences, semaphores, events and queries. The driver answers first, and the tracker is then told
//! what the host has learnt.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ash::vk;

use super::device::{Device, follow};
use super::hooks::{down, hooks};
use crate::calls::compute::queries;
use crate::calls::submissions::{awaited, semaphore};
use crate::ffi::{Callbacks, slice};
use crate::tracker::queue::{Flag, QueryPool, SemaphoreUse};
use crate::tracker::{Queue, Result};

impl Device {
    /// Checks, and gives the driver, whatever the change makes due.
    fn change<T>(&self, change: impl FnOnce(&mut Queue) -> Result<T>) -> Result {
        let mut work = self.work();
        change(&mut work.queue)?;
        let result = work.catch_up(self);
        self.changed.notify_all();
        result
    }

    pub fn after_wait<T>(
        &self,
        status: vk::Result,
        learn: impl FnOnce(&mut Queue) -> Result<T>,
    ) -> Result {
        if status == vk::Result::SUCCESS { self.change(learn) } else { Ok(()) }
    }

    /// `None` if a poll is to fail whatever the driver says.
    fn wait_for_fences(
        &self,
        fences: &[vk::Fence],
        all: bool,
        timeout: u64,
        pass_on: impl Fn() -> vk::Result,
    ) -> Option<vk::Result> {
        if self.work().polls.fails(fences, all, timeout) {
            return None;
        }
        let status = pass_on();
        follow("a wait for a fence", || {
            self.after_wait(status, |queue| queue.host_sees_fences(fences, all))
        });
        Some(status)
    }

    /// Waits this long for a timeline semaphore.
    pub fn has_reached(&self, wait: &SemaphoreUse, patience: Duration) -> bool {
        let (semaphores, values) = ([wait.semaphore], [wait.value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is a timeline of this device, which therefore has the function.
        let status = unsafe {
            down!(self, vkWaitSemaphores(self.raw.handle(), &info, patience.as_nanos() as u64))
        };
        status != vk::Result::TIMEOUT
    }

    /// Whoever has the other end may tell the host of its signals.
    fn share(&self, semaphore: vk::Semaphore) -> Result {
        self.change(|queue| {
            queue.semaphores.get_mut(semaphore)?.is_shared = true;
            queue.host_reads_counter(semaphore)
        })
    }
}

hooks! { find, device: Device, status, pass_on;
    after vkCreateFence(
        handle: vk::Device, info: &vk::FenceCreateInfo, allocator: Callbacks, out: *mut vk::Fence
    )
        => device
            .work()
            .queue
            .fences
            .insert(*out, Flag::new(info.flags.contains(vk::FenceCreateFlags::SIGNALED)));
    before vkDestroyFence(handle: vk::Device, old: vk::Fence, allocator: Callbacks)
        => device.work().queue.fences.remove(old);
    before vkResetFences(handle: vk::Device, count: u32, fences: *const vk::Fence) => {
        let all = &mut device.work().queue.fences;
        slice(fences, count).iter().for_each(|fence| all.insert(*fence, Flag::new(false)))
    };
    around vkGetFenceStatus(handle: vk::Device, fence: vk::Fence)
        => device.wait_for_fences(&[fence], true, 0, pass_on).unwrap_or(vk::Result::NOT_READY);
    around vkWaitForFences(
        handle: vk::Device, count: u32, fences: *const vk::Fence, all: vk::Bool32, timeout: u64
    )
        => device
            .wait_for_fences(slice(fences, count), all != vk::FALSE, timeout, pass_on)
            .unwrap_or(vk::Result::TIMEOUT);
    // The host may wait for the file descriptor, and taking one may reset the fence.
    after vkGetFenceFd(
        handle: vk::Device, info: &vk::FenceGetFdInfoKHR, out: *mut i32
    ) => device.change(|queue| {
        queue
            .host_sees_fences(&[info.fence], true)
            .map(|_| queue.fences.insert(info.fence, Flag::new(false)))
    });

    after vkCreateSemaphore(
        handle: vk::Device, info: &vk::SemaphoreCreateInfo, allocator: Callbacks,
        out: *mut vk::Semaphore
    ) => {
        let new = semaphore(info);
        device.has_timelines.fetch_or(new.is_timeline, Relaxed);
        device.work().queue.semaphores.insert(*out, new)
    };
    before vkDestroySemaphore(handle: vk::Device, old: vk::Semaphore, allocator: Callbacks)
        => device.work().queue.semaphores.remove(old);
    after vkGetSemaphoreCounterValue(handle: vk::Device, semaphore: vk::Semaphore, value: *mut u64)
        => device.change(|queue| queue.host_sees_values(&[(semaphore, *value)], true));
    after vkWaitSemaphores(handle: vk::Device, info: &vk::SemaphoreWaitInfo, timeout: u64) => {
        let (wanted, all) = awaited(info);
        device.after_wait(status, |queue| queue.host_sees_values(&wanted, all))
    };
    after vkSignalSemaphore(handle: vk::Device, info: &vk::SemaphoreSignalInfo)
        => device.change(|queue| queue.host_signals(info.semaphore, info.value));
    after vkGetSemaphoreFd(handle: vk::Device, info: &vk::SemaphoreGetFdInfoKHR, out: *mut i32)
        => device.share(info.semaphore);
    after vkImportSemaphoreFd(handle: vk::Device, info: &vk::ImportSemaphoreFdInfoKHR)
        => device.share(info.semaphore);

    after vkCreateEvent(
        handle: vk::Device, info: *const u8, allocator: Callbacks, out: *mut vk::Event
    )
        => device.work().queue.events.insert(*out, Flag::new(false));
    before vkDestroyEvent(handle: vk::Device, old: vk::Event, allocator: Callbacks)
        => device.work().queue.events.remove(old);
    after vkGetEventStatus(handle: vk::Device, event: vk::Event)
        => device.change(|queue| {
            if status == vk::Result::EVENT_SET {
                queue.host_sees_event(event)
            } else {
                Ok(false)
            }
        });
    after vkSetEvent(handle: vk::Device, event: vk::Event)
        => device.change(|queue| queue.host_sets_event(event));
    after vkResetEvent(handle: vk::Device, event: vk::Event)
        => device.work().queue.events.insert(event, Flag::new(false));

    after vkCreateQueryPool(
        handle: vk::Device, info: &vk::QueryPoolCreateInfo, allocator: Callbacks,
        out: *mut vk::QueryPool
    )
        => QueryPool::new(info, true).map(|new| device.work().queue.query_pools.insert(*out, new));
    before vkDestroyQueryPool(handle: vk::Device, old: vk::QueryPool, allocator: Callbacks)
        => device.work().queue.query_pools.remove(old);
    before vkResetQueryPool(handle: vk::Device, pool: vk::QueryPool, first: u32, count: u32)
        => device
            .work()
            .queue
            .query_pools
            .get_mut(pool)
            .and_then(|it| it.reset(queries(first, count)));
    after vkGetQueryPoolResults(
        handle: vk::Device, pool: vk::QueryPool, first: u32, count: u32, room: usize, into: *mut u8,
        stride: u64, flags: u32
    ) => device.after_wait(status, |queue| queue.host_sees_queries(pool, queries(first, count)));
}
