//! What the host has submitted, and what it has waited for.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpscope_commands::Origin;

use super::clock::Clock;
use super::{QueueNumber, StepNumber};

#[derive(Clone, Copy, Default)]
pub struct HostFence {
    pub time: StepNumber,
    /// In OpenGL, the last barrier before it that made writes visible through mappings.
    pub published: StepNumber,
}

/// A fence that the host has yet to wait for.
pub struct PendingFence {
    pub queue: QueueNumber,
    pub fence: HostFence,
    /// What it follows on the other queues, through semaphores.
    pub others: Clock,
}

#[derive(Default)]
pub struct Host {
    /// By queue: the latest fence that it has waited for.
    waited: Vec<HostFence>,
    pub pending: FxHashMap<String, PendingFence>,
    pub flushed: StepNumber,
    /// The last step in which the host read or wrote memory.
    pub accessed: StepNumber,
    pub told_of_host_barrier: bool,
    /// The first command that was found to write memory which the host has mapped.
    pub first_mapped_write: Option<Arc<Origin>>,
}

impl Host {
    pub fn waited(&self, queue: QueueNumber) -> HostFence {
        self.waited.get(queue).copied().unwrap_or_default()
    }

    pub fn wait(&mut self, queue: QueueNumber, fence: HostFence) {
        if fence.time > self.waited(queue).time {
            self.waited.resize(self.waited.len().max(queue + 1), HostFence::default());
            self.waited[queue] = fence;
        }
    }

    /// Drops the fences whose waits would teach it nothing.
    pub fn forget_passed_fences(&mut self) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.retain(|_, it| it.fence.time > self.waited(it.queue).time);
        self.pending = pending;
    }
}
