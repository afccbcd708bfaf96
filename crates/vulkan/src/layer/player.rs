//! Gives a batch to the driver in parts that end at dispatches.
//!
//! A command buffer in which no part ends is submitted as it is. Any other is recorded again from
//! its log, and each part of it starts by setting the state that the earlier parts left.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;

use super::device::Device;
use super::log::{Entry, Log};
use super::queues::DriverQueue;
use super::scratch::{Scratch, full_barrier};
use crate::calls::commands::Effect;
use crate::tracker::queue::SemaphoreUse;
use crate::tracker::{BatchNumber, Submitted};

/// A batch, as the driver needs it.
pub struct Submission {
    pub number: BatchNumber,
    pub queue: Arc<DriverQueue>,
    pub waits: Vec<SemaphoreUse>,
    pub buffers: Vec<(vk::CommandBuffer, Arc<Log>)>,
    pub signals: Vec<SemaphoreUse>,
    pub fence: vk::Fence,
    pub tracked: Submitted,
}

/// Dispatches count from 0 in their batch.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// After its waits for semaphores.
    Start,
    Before(usize),
    After(usize),
    End,
}

pub struct Player<'a> {
    pub submission: &'a Submission,
    /// The first command buffer that has not been begun.
    next_buffer: usize,
    /// The first dispatch that has not been recorded.
    next_dispatch: usize,
    /// What is left of the command buffer in which the last part ended, backwards.
    rest: Vec<&'a Entry>,
    /// The calls that have set state in that one, and that still matter.
    state: Vec<&'a Entry>,
    pub has_started: bool,
}

impl Submission {
    /// Whether it may use memory in ways that its steps do not show.
    pub fn is_opaque(&self) -> bool {
        self.buffers.iter().any(|(_, log)| log.is_opaque)
            || !self.tracked.errors.is_empty()
            || self.tracked.dispatches.iter().any(Option::is_none)
    }

    /// Why no part can end at this dispatch.
    pub fn obstacle(&self, mut dispatch: usize) -> Option<String> {
        for (_, log) in &self.buffers {
            match log.dispatches.get(dispatch) {
                Some(true) => return Some("a query is active around it".to_owned()),
                Some(false) => {
                    return log.obstacle().map(|what| {
                        format!("its command buffer also has {what}, which warpscope cannot follow")
                    });
                }
                None => dispatch -= log.dispatches.len(),
            }
        }
        Some("its command buffer was not recorded as Vulkan requires".to_owned())
    }

    pub fn send_whole(&self, device: &Device) -> VkResult<()> {
        let buffers = Vec::from_iter(self.buffers.iter().map(|(handle, _)| *handle));
        self.queue.submit(device, &buffers, [&self.waits, &self.signals], self.fence)
    }
}

fn issue(entry: &Entry, device: &Device, commands: vk::CommandBuffer) {
    match entry {
        // SAFETY: it lives as long as the log that holds the entry.
        Entry::Call { function, replay, .. } => unsafe { (**replay)(*function, commands) },
        // SAFETY: the program's own command buffer executes it at this point.
        Entry::Execute(secondary, _) => unsafe {
            device.raw.cmd_execute_commands(commands, &[*secondary])
        },
    }
}

fn state_key(entry: &Entry) -> Option<(u64, &str)> {
    match entry {
        Entry::Call { name, effect: Effect::State(key), .. } => Some((*key, name)),
        _ => None,
    }
}

impl<'a> Player<'a> {
    pub fn new(submission: &'a Submission) -> Self {
        let (rest, state) = Default::default();
        Self { submission, next_buffer: 0, next_dispatch: 0, rest, state, has_started: false }
    }

    /// Submits the batch up to a stop. When it returns, every queue of the device is idle, and the
    /// host can see all that they wrote.
    pub fn play(&mut self, device: &Device, scratch: &mut Scratch, stop: Stop) -> VkResult<()> {
        let Submission { queue, waits, signals, fence, .. } = self.submission;
        let mut buffers = self.gather(device, scratch, stop)?;
        if stop != Stop::End {
            let last = scratch.begin(device, queue.name.family)?;
            full_barrier(device, last, &[]);
            // SAFETY: the layer began it.
            buffers.push(unsafe { device.raw.end_command_buffer(last) }.map(|()| last)?);
        }
        let waits = if std::mem::replace(&mut self.has_started, true) { &[][..] } else { waits };
        let (signals, fence) =
            if stop == Stop::End { (&signals[..], *fence) } else { Default::default() };
        queue.submit(device, &buffers, [waits, signals], fence)?;
        device.wait_for_queues()?;
        scratch.recycle(device)
    }

    fn gather(
        &mut self,
        device: &Device,
        scratch: &mut Scratch,
        stop: Stop,
    ) -> VkResult<Vec<vk::CommandBuffer>> {
        let (mut buffers, target) = match stop {
            Stop::Start => return Ok(Vec::new()),
            Stop::Before(target) | Stop::After(target) => (Vec::new(), target),
            Stop::End => (Vec::new(), usize::MAX),
        };
        loop {
            if self.rest.is_empty() {
                let Some((handle, log)) = self.submission.buffers.get(self.next_buffer) else {
                    return Ok(buffers);
                };
                self.next_buffer += 1;
                if self.next_dispatch + log.dispatches.len() <= target {
                    self.next_dispatch += log.dispatches.len();
                    buffers.push(*handle);
                    continue;
                }
                log.flatten(&mut self.rest);
                self.rest.reverse();
                self.state.clear();
            }
            let commands = scratch.begin(device, self.submission.queue.name.family)?;
            let has_stopped = self.record(device, commands, stop);
            // SAFETY: the layer began it.
            buffers.push(unsafe { device.raw.end_command_buffer(commands) }.map(|()| commands)?);
            if has_stopped {
                return Ok(buffers);
            }
        }
    }

    /// Returns whether the stop came before the command buffer's end.
    fn record(&mut self, device: &Device, commands: vk::CommandBuffer, stop: Stop) -> bool {
        self.state.iter().for_each(|entry| issue(entry, device, commands));
        while let Some(&entry) = self.rest.last() {
            let dispatch = matches!(entry, Entry::Call { effect: Effect::Dispatch, .. })
                .then_some(self.next_dispatch);
            if dispatch.map(Stop::Before) == Some(stop) {
                return true;
            }
            issue(entry, device, commands);
            self.rest.pop();
            self.next_dispatch += usize::from(dispatch.is_some());
            if let key @ Some(_) = state_key(entry) {
                self.state.retain(|earlier| state_key(earlier) != key);
                self.state.push(entry);
            }
            if dispatch.map(Stop::After) == Some(stop) {
                return true;
            }
        }
        false
    }
}
