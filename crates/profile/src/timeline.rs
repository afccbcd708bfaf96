//! When each command and workgroup runs: a discrete-event model of a host, a queue and a device.
//!
//! Commands reach the device when the host submits them, and start in order. A dispatch flows in
//! behind the last one as soon as that has launched all its workgroups, unless a barrier drains
//! the device first. Time 0 is the first submission.

mod machine;
mod picture;
mod pieces;
mod tournament;

use std::collections::HashMap;

use warpscope_device::{Multiprocessor, Timing};

use crate::cost::Cost;
use crate::counts::ratio;
use machine::Machine;
pub use picture::{Picture, WorkgroupSpan};

/// A dispatch as the device sees it.
pub(crate) struct Launch {
    pub workgroups: u64,
    /// Of every workgroup in launch order; or of the first, evenly spread samples, and the last.
    pub costs: Vec<Cost>,
    /// Workgroups per multiprocessor; not 0.
    pub resident: u32,
    /// The share of a multiprocessor's places for subgroups that one workgroup takes.
    pub occupancy_each: f32,
}

impl Launch {
    fn is_sampled(&self) -> bool {
        self.costs.len() as u64 != self.workgroups
    }

    /// The samples that stand for other workgroups.
    fn typical(&self) -> &[Cost] {
        match &self.costs[..] {
            [_, between @ .., _] if !between.is_empty() => between,
            all => all,
        }
    }

    /// A figure's sum over all workgroups.
    pub fn total(&self, figure: impl Fn(&Cost) -> f32) -> f64 {
        let sum = |costs: &[Cost]| costs.iter().map(|cost| f64::from(figure(cost))).sum::<f64>();
        let missing = self.workgroups - self.costs.len() as u64;
        sum(&self.costs) + ratio(sum(self.typical()), self.typical().len() as f64) * missing as f64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActivityKind {
    Dispatch,
    /// A copy, a fill or an upload.
    Transfer,
    /// From when a barrier holds back the next command until the device has drained.
    Barrier,
    HostSubmit,
    HostWait,
}

/// Something that the device or the host spends time on.
#[derive(Clone, Debug, PartialEq)]
pub struct Activity {
    pub kind: ActivityKind,
    /// The step's label.
    pub label: String,
    pub start_seconds: f64,
    pub end_seconds: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// In the order of the commands.
    pub activities: Vec<Activity>,
    /// When the device finishes its last command.
    pub end_seconds: f64,
    /// What each multiprocessor held, if that was asked for.
    pub picture: Option<Picture>,
}

impl Timeline {
    pub fn of_kind(&self, kind: ActivityKind) -> impl Iterator<Item = &Activity> {
        self.activities.iter().filter(move |activity| activity.kind == kind)
    }

    /// How long the host stood still before the job's end.
    pub fn host_wait_seconds(&self) -> f64 {
        self.of_kind(ActivityKind::HostWait).fold(0.0, |sum, wait| sum + wait.seconds())
    }

    /// How long the device had no command to work on.
    pub fn idle_seconds(&self) -> f64 {
        let (mut idle, mut busy_until) = (0.0, 0.0_f64);
        for work in &self.activities {
            if matches!(work.kind, ActivityKind::Dispatch | ActivityKind::Transfer) {
                idle += (work.start_seconds - busy_until).max(0.0);
                busy_until = busy_until.max(work.end_seconds);
            }
        }
        idle
    }
}

impl Activity {
    pub fn seconds(&self) -> f64 {
        self.end_seconds - self.start_seconds
    }
}

/// Takes commands in order. Recording one costs the host nothing, so each is known to be
/// submitted at the host's present time.
pub(crate) struct Scheduler {
    timing: Timing,
    machine: Machine,
    activities: Vec<Activity>,
    /// Where each dispatch stands in `activities`.
    dispatches: Vec<usize>,
    host: f64,
    /// When the queue can take its next command.
    queue: f64,
    /// When the last transfer ends.
    transfers: f64,
    unsubmitted: bool,
    /// For each fence, the dispatches before it and the end of the transfers before it.
    fences: HashMap<String, (usize, f64)>,
}

impl Scheduler {
    pub fn new(unit: &Multiprocessor, timing: &Timing, with_picture: bool) -> Self {
        Self {
            timing: *timing,
            machine: Machine::new(unit.count as usize, timing, with_picture),
            activities: Vec::new(),
            dispatches: Vec::new(),
            host: 0.0,
            queue: 0.0,
            transfers: 0.0,
            unsubmitted: false,
            fences: HashMap::new(),
        }
    }

    pub fn dispatch(&mut self, label: &str, launch: &Launch) {
        let start = self.next_start();
        let setup = if self.machine.idle_at(start) { self.timing.drain_us * 1e-6 } else { 0.0 };
        let launches = self.machine.launch(launch, start + setup);
        self.queue = launches.end.max(start + self.timing.command_us * 1e-6);
        self.dispatches.push(self.activities.len());
        // Setting up an idle device counts as part of the dispatch, as it does in timestamps.
        let start = if setup > 0.0 { start } else { launches.start };
        self.record(ActivityKind::Dispatch, label, start, start);
    }

    /// A command that has the device to itself for `seconds`.
    pub fn transfer(&mut self, label: &str, seconds: f64) {
        let start = self.next_start().max(self.machine.drain());
        self.transfers = start + self.timing.drain_us * 1e-6 + seconds;
        self.queue = self.transfers;
        self.record(ActivityKind::Transfer, label, start, self.transfers);
    }

    pub fn barrier(&mut self, label: &str) {
        let start = self.next_start();
        self.queue = start.max(self.machine.drain());
        self.record(ActivityKind::Barrier, label, start, self.queue);
    }

    pub fn flush(&mut self, label: &str) {
        if std::mem::take(&mut self.unsubmitted) {
            let start = self.host;
            self.host += self.timing.submit_us * 1e-6;
            self.record(ActivityKind::HostSubmit, label, start, self.host);
        }
    }

    pub fn finish(&mut self, label: &str) {
        self.wait(label, (self.dispatches.len(), self.transfers));
    }

    pub fn signal(&mut self, label: &str, fence: &str) {
        self.flush(label);
        self.fences.insert(fence.to_owned(), (self.dispatches.len(), self.transfers));
    }

    pub fn wait_for(&mut self, label: &str, fence: &str) {
        if let Some(&before) = self.fences.get(fence) {
            self.wait(label, before);
        }
    }

    pub fn into_timeline(mut self) -> Timeline {
        let end_seconds = self.machine.drain().max(self.transfers);
        let (ends, picture) = self.machine.into_results();
        for (&index, end) in self.dispatches.iter().zip(ends) {
            self.activities[index].end_seconds = end;
        }
        Timeline { activities: self.activities, end_seconds, picture }
    }

    fn wait(&mut self, label: &str, (dispatches, transfers): (usize, f64)) {
        self.flush(label);
        let done = self.machine.complete(dispatches).max(transfers);
        if done > self.host {
            let start = self.host;
            self.host = done + self.timing.wake_us * 1e-6;
            self.record(ActivityKind::HostWait, label, start, self.host);
        }
    }

    fn next_start(&mut self) -> f64 {
        self.unsubmitted = true;
        self.queue.max(self.host)
    }

    fn record(&mut self, kind: ActivityKind, label: &str, start_seconds: f64, end_seconds: f64) {
        self.activities.push(Activity {
            kind,
            label: label.to_owned(),
            start_seconds,
            end_seconds,
        });
    }
}

#[cfg(test)]
mod tests;
