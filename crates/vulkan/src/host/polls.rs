//! No real device is done as soon as it is given work, but checked work is. So a fence's first poll
//! fails if it comes soon after, and a program that ignores the answer is seen not to have waited.

use std::time::{Duration, Instant};

use ash::vk;

const LATENCY: Duration = Duration::from_millis(10);

/// The fence of the latest submission, until the host first asks about it.
#[derive(Default)]
pub struct Polls(Option<(vk::Fence, Instant)>);

impl Polls {
    pub fn submitted(&mut self, fence: vk::Fence) {
        self.0 = Some((fence, Instant::now()));
    }

    /// Whether a wait for all or any of these fences is to time out.
    pub fn fails(&mut self, fences: &[vk::Fence], all: bool, nanoseconds: u64) -> bool {
        let latest = self.0.take_if(|(fence, _)| fences.contains(fence));
        let is_too_soon = latest.is_some_and(|(_, submitted)| submitted.elapsed() < LATENCY);
        is_too_soon && (all || fences.len() == 1) && nanoseconds == 0
    }
}
