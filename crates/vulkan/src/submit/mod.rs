//! The queue. Work runs only when the program waits for it or polls it, so that a read with no wait
//! sees stale data, as it may on a real device.

pub mod query;
mod schedule;
pub mod sync;
mod watch;

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::{Duration, Instant};

use ash::vk;
use rustc_hash::FxHashSet;
use warpscope_commands::{Command, Stages};
use warpscope_exec::Options;
use warpscope_memory::AllocationId;

pub use self::query::{QueryPool, ResultLayout};
use self::schedule::{Batch, Schedule};
pub use self::sync::{Flag, Semaphore};
use crate::buffer::Buffer;
use crate::ffi::{Result, find, guard, guard_void, lock, slice};
use crate::handle::{Handle, LoaderSlot};
use crate::record::Operation;

#[repr(C)]
pub struct Queue {
    loader: LoaderSlot,
    schedule: Mutex<Schedule>,
    /// Notified whenever a waiting thread may be able to go on.
    changed: Condvar,
    reach: Mutex<AddressableMemory>,
}

/// The memory that can be reached without a descriptor.
#[derive(Default)]
pub struct AddressableMemory {
    pub host_visible: FxHashSet<AllocationId>,
    pub addressable: BTreeMap<vk::Buffer, Arc<Buffer>>,
}

static QUEUES: Mutex<Vec<Weak<Queue>>> = Mutex::new(Vec::new());

unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> std::ffi::c_int;
}

/// Many programs never destroy their device.
extern "C" fn close_all() {
    guard_void(|| {
        for queue in lock(&QUEUES).iter().filter_map(Weak::upgrade) {
            // Another thread may be in the middle of a long dispatch.
            queue.schedule.try_lock().into_iter().for_each(|mut schedule| schedule.close());
        }
        Ok(())
    });
}

impl Queue {
    pub fn new(options: &'static Options) -> Arc<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| _ = atexit(close_all));
        let (loader, changed, reach) = Default::default();
        let queue =
            Arc::new(Self { loader, schedule: Mutex::new(Schedule::new(options)), changed, reach });
        let mut queues = lock(&QUEUES);
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        queue
    }

    pub fn reach(&self) -> MutexGuard<'_, AddressableMemory> {
        lock(&self.reach)
    }

    pub fn close(&self) {
        lock(&self.schedule).close();
    }

    pub fn wait_idle(&self) -> Result {
        self.wait_until(u64::MAX, Schedule::is_idle)
    }

    /// Runs work until the condition holds. `VK_TIMEOUT` if only another thread could bring that about.
    fn wait_until(&self, nanoseconds: u64, is_met: impl Fn(&Schedule) -> bool) -> Result {
        let deadline = Instant::now().checked_add(Duration::from_nanos(nanoseconds));
        let mut schedule = lock(&self.schedule);
        loop {
            if schedule.run_until(&is_met) {
                self.changed.notify_all();
            }
            if is_met(&schedule) {
                schedule.host_sees_progress();
                return Ok(());
            }
            let left =
                deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                return Err(vk::Result::TIMEOUT.into());
            }
            schedule =
                self.changed.wait_timeout(schedule, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Runs the work that an answer depends on, if any of it is pending.
    fn poll(&self, depends_on: impl Fn(&Batch) -> bool) {
        let _ = self.wait_until(0, |schedule| !schedule.pending().any(&depends_on));
        lock(&self.schedule).host_sees_progress();
    }

    /// The host releases work that waited for it, and may have written that work's input till now.
    fn signal_from_host(&self, signal: impl FnOnce()) {
        let mut schedule = lock(&self.schedule);
        signal();
        schedule.accept_host_writes();
        self.changed.notify_all();
    }

    unsafe fn submit(&self, mut batches: Vec<Batch>, fence: vk::Fence) -> Result {
        if batches.is_empty() {
            batches.push(Batch::default());
        }
        if let Some(last) = batches.last_mut() {
            last.fence = fence.optional();
        }
        for mut batch in batches {
            let reach = self.reach();
            add_addressable(batch.operations.iter_mut(), &reach)?;
            batch.watch = watch::MappedSnapshot::of(batch.operations.iter(), &reach.host_visible);
            drop(reach);
            lock(&self.schedule).push(batch);
        }
        self.changed.notify_all();
        Ok(())
    }
}

fn add_addressable<'a>(
    operations: impl Iterator<Item = &'a mut Operation>,
    reach: &AddressableMemory,
) -> Result {
    for operation in operations {
        if let Operation::Step(step) = operation
            && let Command::Dispatch(dispatch) = &mut step.command
            && dispatch.shader.uses_device_addresses()
        {
            let ranges = reach.addressable.values().map(|buffer| buffer.range(0, vk::WHOLE_SIZE));
            dispatch.addressable = ranges.collect::<Result<_>>()?;
        }
    }
    Ok(())
}

unsafe fn batch(info: &vk::SubmitInfo) -> Batch {
    let timeline =
        find::<vk::TimelineSemaphoreSubmitInfo>(info.p_next).copied().unwrap_or_default();
    let with_values = |semaphores: &[vk::Semaphore], values: &[u64]| -> Vec<_> {
        let values = values.iter().copied().chain(std::iter::repeat(0));
        semaphores.iter().map(|semaphore| semaphore.shared()).zip(values).collect()
    };
    let stages = slice(info.p_wait_dst_stage_mask, info.wait_semaphore_count).iter();
    let buffers = slice(info.p_command_buffers, info.command_buffer_count).iter();
    Batch {
        waits: with_values(
            slice(info.p_wait_semaphores, info.wait_semaphore_count),
            slice(timeline.p_wait_semaphore_values, timeline.wait_semaphore_value_count),
        ),
        waiting_stages: stages
            .map(|stages| Stages::from_bits_retain(stages.as_raw().into()))
            .collect(),
        operations: buffers.flat_map(|buffer| buffer.get().operations()).collect(),
        signals: with_values(
            slice(info.p_signal_semaphores, info.signal_semaphore_count),
            slice(timeline.p_signal_semaphore_values, timeline.signal_semaphore_value_count),
        ),
        ..Batch::default()
    }
}

unsafe fn batch2(info: &vk::SubmitInfo2) -> Batch {
    let waits = slice(info.p_wait_semaphore_infos, info.wait_semaphore_info_count);
    let signals = slice(info.p_signal_semaphore_infos, info.signal_semaphore_info_count);
    let buffers = slice(info.p_command_buffer_infos, info.command_buffer_info_count).iter();
    let with_value = |each: &vk::SemaphoreSubmitInfo| (each.semaphore.shared(), each.value);
    Batch {
        waits: waits.iter().map(with_value).collect(),
        waiting_stages: waits
            .iter()
            .map(|wait| Stages::from_bits_retain(wait.stage_mask.as_raw()))
            .collect(),
        operations: buffers.flat_map(|each| each.command_buffer.get().operations()).collect(),
        signals: signals.iter().map(with_value).collect(),
        ..Batch::default()
    }
}

pub unsafe extern "system" fn submit(
    queue: &Queue,
    count: u32,
    infos: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    guard(|| queue.submit(slice(infos, count).iter().map(|info| batch(info)).collect(), fence))
}

pub unsafe extern "system" fn submit2(
    queue: &Queue,
    count: u32,
    infos: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    guard(|| queue.submit(slice(infos, count).iter().map(|info| batch2(info)).collect(), fence))
}

pub extern "system" fn wait_idle(queue: &Queue) -> vk::Result {
    guard(|| queue.wait_idle())
}
