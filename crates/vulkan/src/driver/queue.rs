//! Submitting, and the calls by which the host synchronises with the queue.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use ash::vk;

use super::device::{Child, Device, State, Work};
use crate::calls::compute::queries;
use crate::calls::submissions::{self, GivenBatch, batch, batch2, ending_in};
use crate::ffi::{Callbacks, Out, create, guard, guard_void, lock, out_slice, slice};
use crate::tracker::queue::{Flag, QueryPool, ResultLayout};
use crate::tracker::{Queue, Result, invalid};

impl Work {
    fn advance(&mut self) {
        self.queue.advance(&mut |steps| self.runner.run(steps));
    }

    pub fn close(&mut self) {
        self.queue.close();
        self.runner.close();
    }
}

impl State {
    /// Runs whatever the change makes due.
    fn change<T>(&self, change: impl FnOnce(&mut Queue) -> Result<T>) -> Result<T> {
        let mut work = lock(&self.work);
        let result = change(&mut work.queue);
        work.advance();
        self.changed.notify_all();
        result
    }

    /// Only another thread can bring about a condition that does not hold at first.
    fn wait(&self, nanoseconds: u64, mut is_met: impl FnMut(&mut Queue) -> Result<bool>) -> Result {
        let deadline = Instant::now().checked_add(Duration::from_nanos(nanoseconds));
        let mut work = lock(&self.work);
        loop {
            let is_met = is_met(&mut work.queue)?;
            work.advance();
            let left =
                deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
            if is_met || left.is_zero() {
                return if is_met { Ok(()) } else { Err(vk::Result::TIMEOUT.into()) };
            }
            work = self.changed.wait_timeout(work, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// The body of a call that makes an object of the queue.
    fn add<H: vk::Handle + Copy>(
        &self,
        out: Out<H>,
        add: impl FnOnce(&mut Queue, H),
    ) -> vk::Result {
        create(out, |new| {
            add(&mut lock(&self.work).queue, new);
            Ok(())
        })
    }

    fn submit(&self, given: Vec<GivenBatch>, fence: vk::Fence) -> Result {
        let mut batches = Vec::new();
        for (mut batch, buffers) in ending_in(given, fence) {
            let errors = self.tracker().submit(&mut batch, &buffers).errors;
            errors.into_iter().for_each(|error| guard_void(|| Err(error)));
            batches.push(batch);
        }
        self.change(|queue| {
            batches.into_iter().for_each(|batch| queue.submit(batch));
            Ok(())
        })?;
        lock(&self.work).polls.submitted(fence);
        Ok(())
    }

    fn wait_for_fences(&self, fences: &[vk::Fence], all: bool, nanoseconds: u64) -> Result {
        if lock(&self.work).polls.fails(fences, all, nanoseconds) {
            return Err(vk::Result::TIMEOUT.into());
        }
        self.wait(nanoseconds, |queue| queue.host_sees_fences(fences, all))
    }
}

pub unsafe extern "system" fn submit(
    queue: &Child,
    count: u32,
    infos: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: valid usage.
    let batches = unsafe { slice(infos, count).iter().map(|info| batch(info)).collect() };
    guard(|| queue.submit(batches, fence))
}

pub unsafe extern "system" fn submit2(
    queue: &Child,
    count: u32,
    infos: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: valid usage.
    let batches = unsafe { slice(infos, count).iter().map(|info| batch2(info)).collect() };
    guard(|| queue.submit(batches, fence))
}

pub extern "system" fn queue_wait_idle(queue: &Child) -> vk::Result {
    guard(|| queue.wait(u64::MAX, |queue| Ok(queue.host_sees_idle(None))))
}

pub extern "system" fn device_wait_idle(device: &Device) -> vk::Result {
    guard(|| device.wait(u64::MAX, |queue| Ok(queue.host_sees_idle(None))))
}

pub extern "system" fn create_fence(
    device: &Device,
    info: &vk::FenceCreateInfo,
    _: Callbacks,
    out: Out<vk::Fence>,
) -> vk::Result {
    let is_set = info.flags.contains(vk::FenceCreateFlags::SIGNALED);
    device.add(out, |queue, new| queue.fences.insert(new, Flag::new(is_set)))
}

pub unsafe extern "system" fn reset_fences(
    device: &Device,
    count: u32,
    fences: *const vk::Fence,
) -> vk::Result {
    // SAFETY: valid usage.
    let (mut fences, queue) =
        (unsafe { slice(fences, count) }.iter(), &mut lock(&device.work).queue);
    guard(|| fences.try_for_each(|it| queue.fences.get_mut(*it).map(|it| *it = Flag::new(false))))
}

pub extern "system" fn fence_status(device: &Device, fence: vk::Fence) -> vk::Result {
    match guard(|| device.wait_for_fences(&[fence], true, 0)) {
        vk::Result::TIMEOUT => vk::Result::NOT_READY,
        status => status,
    }
}

pub unsafe extern "system" fn wait_for_fences(
    device: &Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    // SAFETY: valid usage.
    let (fences, all) = (unsafe { slice(fences, count) }, all != vk::FALSE);
    guard(|| device.wait_for_fences(fences, all, timeout))
}

pub extern "system" fn create_event(
    device: &Device,
    _: &vk::EventCreateInfo,
    _: Callbacks,
    out: Out<vk::Event>,
) -> vk::Result {
    device.add(out, |queue, new| queue.events.insert(new, Flag::new(false)))
}

pub extern "system" fn event_status(device: &Device, event: vk::Event) -> vk::Result {
    guard(|| {
        let is_set = device.change(|queue| queue.host_sees_event(event))?;
        Err(if is_set { vk::Result::EVENT_SET } else { vk::Result::EVENT_RESET }.into())
    })
}

pub extern "system" fn set_event(device: &Device, event: vk::Event) -> vk::Result {
    guard(|| device.change(|queue| queue.host_sets_event(event)))
}

pub extern "system" fn reset_event(device: &Device, event: vk::Event) -> vk::Result {
    guard(|| lock(&device.work).queue.events.get_mut(event).map(|it| *it = Flag::new(false)))
}

pub unsafe extern "system" fn create_semaphore(
    device: &Device,
    info: &vk::SemaphoreCreateInfo,
    _: Callbacks,
    out: Out<vk::Semaphore>,
) -> vk::Result {
    // SAFETY: valid usage.
    let semaphore = unsafe { submissions::semaphore(info) };
    device.add(out, |queue, new| queue.semaphores.insert(new, semaphore))
}

pub extern "system" fn semaphore_value(
    device: &Device,
    semaphore: vk::Semaphore,
    out: Out<u64>,
) -> vk::Result {
    guard(|| device.change(|queue| queue.host_reads_counter(semaphore)).map(|it| _ = out.write(it)))
}

pub unsafe extern "system" fn wait_semaphores(
    device: &Device,
    info: &vk::SemaphoreWaitInfo,
    timeout: u64,
) -> vk::Result {
    // SAFETY: valid usage.
    let (wanted, all) = unsafe { submissions::awaited(info) };
    guard(|| device.wait(timeout, |queue| queue.host_sees_values(&wanted, all)))
}

pub extern "system" fn signal_semaphore(
    device: &Device,
    info: &vk::SemaphoreSignalInfo,
) -> vk::Result {
    guard(|| device.change(|queue| queue.host_signals(info.semaphore, info.value)))
}

pub extern "system" fn create_query_pool(
    device: &Device,
    info: &vk::QueryPoolCreateInfo,
    _: Callbacks,
    out: Out<vk::QueryPool>,
) -> vk::Result {
    create(out, |new| {
        QueryPool::new(info, false).map(|it| lock(&device.work).queue.query_pools.insert(new, it))
    })
}

pub extern "system" fn reset_queries(device: &Device, pool: vk::QueryPool, first: u32, count: u32) {
    guard_void(|| lock(&device.work).queue.query_pools.get_mut(pool)?.reset(queries(first, count)));
}

pub unsafe extern "system" fn query_results(
    device: &Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    room: usize,
    into: *mut u8,
    stride: u64,
    flags: vk::QueryResultFlags,
) -> vk::Result {
    // SAFETY: valid usage.
    let (out, layout) = (unsafe { out_slice(into, room) }, ResultLayout { stride, flags });
    guard(|| {
        if layout.bytes(count) > out.len() as u64 {
            return Err(invalid("the results of queries do not fit in their array"));
        }
        let (mut results, mut are_available) = (Vec::new(), false);
        device.wait(u64::MAX, |queue| {
            are_available = queue.host_sees_queries(pool, queries(first, count))?;
            results = queue.query_pools.get_mut(pool)?.results(queries(first, count), layout)?;
            Ok(are_available || !flags.contains(vk::QueryResultFlags::WAIT))
        })?;
        for (offset, bytes) in results {
            out[offset as usize..]
                .iter_mut()
                .zip(bytes)
                .for_each(|(out, byte)| _ = out.write(byte));
        }
        if are_available { Ok(()) } else { Err(vk::Result::NOT_READY.into()) }
    })
}
