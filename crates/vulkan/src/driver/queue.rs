//! Submitting, and the calls by which the host synchronises with the queue.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use ash::vk;
use warpscope_commands::Stages;
use warpscope_exec::report_gap;

use super::commands::{queries, stages};
use super::device::{Child, Device, State, Work};
use super::ffi::{Callbacks, InChain, Out, create, guard, guard_void, lock, out_slice, slice};
use crate::tracker::queue::{Batch, Flag, QueryPool, ResultLayout, Semaphore, SemaphoreUse};
use crate::tracker::{Queue, Result, invalid};

/// No real device is done as soon as it is given work. So a fence's first poll within this time of
/// its submission fails, and a program that ignores the answer is seen not to have waited.
const LATENCY: Duration = Duration::from_millis(10);

impl Work {
    fn is_polled_too_soon(&mut self, fences: &[vk::Fence]) -> bool {
        let latest = self.latest_fence.take_if(|(fence, _)| fences.contains(fence));
        latest.is_some_and(|(_, submitted)| submitted.elapsed() < LATENCY)
    }

    fn advance(&mut self) {
        self.queue.advance(&mut |steps| self.runner.run(steps));
    }

    pub fn close(&mut self) {
        if self.queue.is_held_back() {
            let message = "a submission never ran, since it waits for a semaphore or an event \
                           that nothing signalled";
            report_gap(message, None);
        }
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

    fn submit(&self, given: Vec<(Batch, Vec<vk::CommandBuffer>)>, fence: vk::Fence) -> Result {
        let mut batches = Vec::new();
        for (mut batch, buffers) in given {
            self.tracker().submit(&mut batch, &buffers)?;
            batches.push(batch);
        }
        self.change(|queue| {
            queue.submit(batches, fence);
            Ok(())
        })?;
        lock(&self.work).latest_fence = Some((fence, Instant::now()));
        Ok(())
    }

    fn wait_for_fences(&self, fences: &[vk::Fence], all: bool, nanoseconds: u64) -> Result {
        let needs_each = all || fences.len() == 1;
        let is_too_soon = lock(&self.work).is_polled_too_soon(fences);
        if is_too_soon && needs_each && nanoseconds == 0 {
            return Err(vk::Result::TIMEOUT.into());
        }
        self.wait(nanoseconds, |queue| queue.host_sees_fences(fences, all))
    }
}

fn semaphore_uses(
    semaphores: &[vk::Semaphore],
    values: &[u64],
    stages: impl Iterator<Item = Stages>,
) -> Vec<SemaphoreUse> {
    let values = values.iter().copied().chain(std::iter::repeat(0));
    let all = semaphores.iter().zip(values).zip(stages);
    all.map(|((&semaphore, value), stages)| SemaphoreUse { semaphore, value, stages }).collect()
}

/// # Safety
/// Its pointers are valid.
unsafe fn batch(info: &vk::SubmitInfo) -> (Batch, Vec<vk::CommandBuffer>) {
    // SAFETY: the caller's promise.
    unsafe {
        let timeline: vk::TimelineSemaphoreSubmitInfo =
            InChain::new(&info.p_next).find().copied().unwrap_or_default();
        let waiting = slice(info.p_wait_dst_stage_mask, info.wait_semaphore_count).iter();
        let waits = semaphore_uses(
            slice(info.p_wait_semaphores, info.wait_semaphore_count),
            slice(timeline.p_wait_semaphore_values, timeline.wait_semaphore_value_count),
            waiting.map(|it| stages(it.as_raw())).chain(std::iter::repeat(Stages::ALL_COMMANDS)),
        );
        let signals = semaphore_uses(
            slice(info.p_signal_semaphores, info.signal_semaphore_count),
            slice(timeline.p_signal_semaphore_values, timeline.signal_semaphore_value_count),
            std::iter::repeat(Stages::ALL_COMMANDS),
        );
        let buffers = slice(info.p_command_buffers, info.command_buffer_count);
        (Batch { waits, signals, ..Batch::default() }, buffers.to_vec())
    }
}

/// # Safety
/// Its pointers are valid.
unsafe fn batch2(info: &vk::SubmitInfo2) -> (Batch, Vec<vk::CommandBuffer>) {
    // SAFETY: the caller's promise.
    let (waits, signals, buffers) = unsafe {
        (
            slice(info.p_wait_semaphore_infos, info.wait_semaphore_info_count),
            slice(info.p_signal_semaphore_infos, info.signal_semaphore_info_count),
            slice(info.p_command_buffer_infos, info.command_buffer_info_count),
        )
    };
    let used = |it: &vk::SemaphoreSubmitInfo| SemaphoreUse {
        semaphore: it.semaphore,
        value: it.value,
        stages: stages(it.stage_mask.as_raw()),
    };
    let [waits, signals] = [waits, signals].map(|all| all.iter().map(used).collect());
    let buffers = buffers.iter().map(|each| each.command_buffer).collect();
    (Batch { waits, signals, ..Batch::default() }, buffers)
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
    guard(|| queue.wait(u64::MAX, |queue| Ok(queue.host_sees_idle())))
}

pub extern "system" fn device_wait_idle(device: &Device) -> vk::Result {
    guard(|| device.wait(u64::MAX, |queue| Ok(queue.host_sees_idle())))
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
    let kind = unsafe { InChain::new(&info.p_next) }.find::<vk::SemaphoreTypeCreateInfo>();
    let timeline = kind.filter(|kind| kind.semaphore_type == vk::SemaphoreType::TIMELINE);
    let semaphore = Semaphore::new(timeline.map(|kind| kind.initial_value));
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
    let (count, all) = (info.semaphore_count, !info.flags.contains(vk::SemaphoreWaitFlags::ANY));
    // SAFETY: valid usage.
    let (semaphores, values) =
        unsafe { (slice(info.p_semaphores, count), slice(info.p_values, count)) };
    let wanted: Vec<_> = semaphores.iter().copied().zip(values.iter().copied()).collect();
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
        QueryPool::new(info).map(|it| lock(&device.work).queue.query_pools.insert(new, it))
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
