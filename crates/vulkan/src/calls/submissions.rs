//! Submissions and semaphores.

use ash::vk;
use warpscope_commands::Stages;

use super::compute::stages;
use crate::ffi::{InChain, slice};
use crate::tracker::queue::{Batch, Semaphore, SemaphoreUse};

/// With its semaphores, and nothing else yet.
pub type GivenBatch = (Batch, Vec<vk::CommandBuffer>);

pub fn semaphore_uses(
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
pub unsafe fn batch(info: &vk::SubmitInfo) -> GivenBatch {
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
pub unsafe fn batch2(info: &vk::SubmitInfo2) -> GivenBatch {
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

/// # Safety
/// Its chain is valid.
pub unsafe fn semaphore(info: &vk::SemaphoreCreateInfo) -> Semaphore {
    // SAFETY: the caller's promise.
    let kind = unsafe { InChain::new(&info.p_next) }.find::<vk::SemaphoreTypeCreateInfo>();
    let timeline = kind.filter(|kind| kind.semaphore_type == vk::SemaphoreType::TIMELINE);
    Semaphore::new(timeline.map(|kind| kind.initial_value))
}

/// The values that the host waits for, and whether it wants them all.
///
/// # Safety
/// Its pointers are valid.
pub unsafe fn awaited(info: &vk::SemaphoreWaitInfo) -> (Vec<(vk::Semaphore, u64)>, bool) {
    let (count, all) = (info.semaphore_count, !info.flags.contains(vk::SemaphoreWaitFlags::ANY));
    // SAFETY: the caller's promise.
    let (semaphores, values) =
        unsafe { (slice(info.p_semaphores, count), slice(info.p_values, count)) };
    (semaphores.iter().copied().zip(values.iter().copied()).collect(), all)
}

/// Gives a call's fence to its last batch.
pub fn ending_in(mut batches: Vec<GivenBatch>, fence: vk::Fence) -> Vec<GivenBatch> {
    let (last, buffers) = batches.pop().unwrap_or_default();
    batches.push((Batch { fence, ..last }, buffers));
    batches
}
