//! Judges how grave a step's conflicts are, and finds what came close to ordering them.

use std::cmp::Reverse;

use warpscope_commands::{DeviceQueue, GlBarrierBits};
use warpscope_findings::Severity;
use warpscope_shader::Api;

use super::vulkan::BarrierGap;
use super::{Conflict, SyncVerdict, Tracker};

/// A step's conflicts on one allocation, which one barrier or wait would fix.
pub struct Hazard<'a> {
    /// The worst first. There is at least one, and all have the same verdict.
    pub conflicts: Vec<Conflict<'a>>,
    pub severity: Severity,
    pub near_miss: Option<NearMiss>,
    /// Those of the earlier and the later access, if they differ.
    pub queues: Option<[DeviceQueue; 2]>,
}

/// Something between two commands that the program may have expected to order them.
#[derive(Clone, Copy)]
pub enum NearMiss {
    FenceNotAwaited,
    Flush,
    /// OpenGL barriers for other uses.
    OtherBits(GlBarrierBits),
    VulkanBarrier(BarrierGap),
    /// An event or a semaphore is waited for between them, but was signalled before both.
    EarlySignal,
    /// The queue waits for the other, but only at a later stage.
    LateWait,
}

impl Conflict<'_> {
    /// Both only add to the same total, or the like, so their order does not show.
    pub fn commutes(&self) -> bool {
        let (first, second) = (&self.earlier.info, &self.later.info);
        first.accumulates.is_some() && first.accumulates == second.accumulates
    }

    /// Either is by a draw that may use only part of the bytes.
    pub fn is_guess(&self) -> bool {
        self.guessed_bytes().is_some()
    }

    /// The conflict covers only part of what that draw binds, so the draw may well avoid it.
    fn is_partial_guess(&self) -> bool {
        self.earlier.info.is_candidate
            || self.later.info.is_candidate
            || self.guessed_bytes().is_some_and(|bound| self.bytes.len() < bound as usize)
    }

    fn guessed_bytes(&self) -> Option<u32> {
        self.earlier.info.guessed_bytes.or(self.later.info.guessed_bytes)
    }

    fn severity(&self, api: Api) -> Severity {
        match (self.verdict, api) {
            (SyncVerdict::OnlyWaited, _) => Severity::Note,
            (SyncVerdict::Unpublished, Api::Vulkan) => Severity::Warning,
            (SyncVerdict::Unordered, Api::OpenGl) if !self.earlier.info.wrote => Severity::Warning,
            (SyncVerdict::NotOwned(_), _) if !self.later.is_image => Severity::Warning,
            _ if self.commutes() || self.is_partial_guess() => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

impl Tracker {
    pub(super) fn hazard<'a>(&mut self, mut conflicts: Vec<Conflict<'a>>) -> Option<Hazard<'a>> {
        let api = self.api;
        conflicts
            .sort_by_key(|it| Reverse((it.severity(api), !it.later.info.wrote, it.earlier.time)));
        let verdict = conflicts.first()?.verdict;
        conflicts.retain(|conflict| conflict.verdict == verdict);
        if (api, verdict) == (Api::Vulkan, SyncVerdict::Unpublished)
            && std::mem::replace(&mut self.host.told_of_host_barrier, true)
        {
            return None;
        }
        let (severity, near_miss) = (conflicts[0].severity(api), self.near_miss(&conflicts[0]));
        let queues = [conflicts[0].earlier.queue, self.current];
        let is_crossing = queues[0] != queues[1] && !conflicts[0].later.info.usage.is_host();
        let queues = is_crossing.then(|| queues.map(|queue| self.queues[queue].clone()));
        Some(Hazard { conflicts, severity, near_miss, queues })
    }

    fn near_miss(&self, conflict: &Conflict<'_>) -> Option<NearMiss> {
        let time = conflict.earlier.time;
        let flush = (self.host.flushed > time).then_some(NearMiss::Flush);
        if conflict.verdict == SyncVerdict::InFlight {
            let has_fence = self
                .host
                .pending
                .values()
                .any(|it| it.queue == conflict.earlier.queue && it.fence.time > time);
            has_fence.then_some(NearMiss::FenceNotAwaited).or(flush)
        } else if self.api == Api::OpenGl {
            let given = self.opengl.given_since(time);
            (!given.is_empty()).then_some(NearMiss::OtherBits(given)).or(flush)
        } else if matches!(conflict.verdict, SyncVerdict::NotOwned(_)) {
            None
        } else if conflict.earlier.queue != self.current && !conflict.later.info.usage.is_host() {
            let early = self.vulkan.last_wait.contains(&time).then_some(NearMiss::EarlySignal);
            self.vulkan.is_awaited(&conflict.earlier).then_some(NearMiss::LateWait).or(early)
        } else if self.vulkan.last_wait.contains(&time) {
            Some(NearMiss::EarlySignal)
        } else {
            conflict.gap.filter(|_| self.vulkan.last >= time).map(NearMiss::VulkanBarrier)
        }
    }
}
