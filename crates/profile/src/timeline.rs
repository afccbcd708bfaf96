//! When each command and workgroup runs: a discrete-event model of a host, queues and a device.
//!
//! Commands reach the device when the host submits them, and start in order. A dispatch flows in
//! behind the last one as soon as that has launched all its workgroups, unless a barrier drains
//! its queue first. Queues share the multiprocessors. Time 0 is the first submission.

mod machine;
mod picture;
mod pieces;
mod queues;
mod tournament;

use std::collections::HashMap;
use std::sync::Arc;

use warpscope_device::{Multiprocessor, Timing};

use crate::cost::Cost;
use crate::counts::ratio;
pub use picture::{Picture, WorkgroupSpan};
use queues::{Mark, Queues, Work};

/// A dispatch as the device sees it.
pub(crate) struct Launch {
    pub workgroups: u64,
    /// Of every workgroup in launch order; or of the first, evenly spread samples, and the last.
    pub costs: Vec<Cost>,
    /// Workgroups per multiprocessor; not 0.
    pub resident: u32,
    /// The share of a multiprocessor's places for subgroups that one workgroup takes.
    pub occupancy_each: f32,
    /// Barriers make a workgroup's subgroups wait at the same time, and work at the same time.
    pub has_phases: bool,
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
    /// A queue waits for a semaphore or an event.
    QueueWait,
    HostSubmit,
    HostWait,
}

/// Something that the device or the host spends time on.
#[derive(Clone, Debug, PartialEq)]
pub struct Activity {
    pub kind: ActivityKind,
    /// The step's label.
    pub label: String,
    /// `None` for the host, and for a queue with no name.
    pub queue: Option<Arc<str>>,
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
        let kinds = [ActivityKind::Dispatch, ActivityKind::Transfer];
        let mut work: Vec<_> = kinds.into_iter().flat_map(|kind| self.of_kind(kind)).collect();
        work.sort_by(|a, b| a.start_seconds.total_cmp(&b.start_seconds));
        for work in work {
            idle += (work.start_seconds - busy_until).max(0.0);
            busy_until = busy_until.max(work.end_seconds);
        }
        idle
    }

    /// The names of the queues that have activities, in the order of first use.
    pub fn queues(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for name in self.activities.iter().filter_map(|activity| activity.queue.as_deref()) {
            names.extend(Some(name).filter(|name| !names.contains(name)));
        }
        names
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
    queues: Queues,
    /// Empty until a step names a queue.
    names: Vec<Arc<str>>,
    current: usize,
    activities: Vec<Activity>,
    /// Where each dispatch stands in `activities`.
    dispatches: Vec<usize>,
    host: f64,
    unsubmitted: bool,
    /// Fences, semaphores and events.
    signals: HashMap<String, Mark>,
}

impl Scheduler {
    pub fn new(unit: &Multiprocessor, timing: &Timing, with_picture: bool) -> Self {
        Self {
            timing: *timing,
            queues: Queues::new(unit, timing, with_picture),
            names: Vec::new(),
            current: 0,
            activities: Vec::new(),
            dispatches: Vec::new(),
            host: 0.0,
            unsubmitted: false,
            signals: HashMap::new(),
        }
    }

    /// The commands that follow go to this queue.
    pub fn switch_to(&mut self, name: &Arc<str>) {
        self.current = self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.clone());
            self.names.len() - 1
        });
        self.queues.open(self.current);
    }

    pub fn dispatch(&mut self, label: &str, launch: Launch) {
        let number = self.dispatches.len();
        self.dispatches.push(self.activities.len());
        self.submit(ActivityKind::Dispatch, label, Work::Dispatch(number, launch));
    }

    /// A command that has its queue to itself for `seconds`.
    pub fn transfer(&mut self, label: &str, seconds: f64) {
        let seconds = self.timing.drain_us * 1e-6 + seconds;
        self.submit(ActivityKind::Transfer, label, Work::Exclusive(seconds));
    }

    pub fn barrier(&mut self, label: &str) {
        self.submit(ActivityKind::Barrier, label, Work::Barrier);
    }

    /// The queue waits for a signal.
    pub fn wait_on_queue(&mut self, label: &str, signal: &str) {
        if let Some(&mark) = self.signals.get(signal) {
            self.submit(ActivityKind::QueueWait, label, Work::Wait(mark));
        }
    }

    /// The queue waits for all that the others have been given.
    pub fn join_queues(&mut self, label: &str) {
        for other in 0..self.names.len() {
            if other != self.current {
                let mark = self.queues.mark(other);
                self.submit(ActivityKind::QueueWait, label, Work::Wait(mark));
            }
        }
    }

    pub fn flush(&mut self, label: &str) {
        if std::mem::take(&mut self.unsubmitted) {
            self.spend(ActivityKind::HostSubmit, label, self.host + self.timing.submit_us * 1e-6);
        }
    }

    pub fn finish(&mut self, label: &str) {
        self.wait(label, self.queues.mark(self.current));
    }

    /// The signal comes once the queue's commands so far are done.
    pub fn signal(&mut self, name: &str) {
        self.signals.insert(name.to_owned(), self.queues.mark(self.current));
    }

    /// The host waits for a signal.
    pub fn wait_for(&mut self, label: &str, signal: &str) {
        if let Some(&mark) = self.signals.get(signal) {
            self.wait(label, mark);
        }
    }

    pub fn into_timeline(mut self) -> Timeline {
        let end_seconds = self.queues.complete_all(&mut self.activities);
        let (ends, picture) = self.queues.into_results();
        for (&index, end) in self.dispatches.iter().zip(ends) {
            self.activities[index].end_seconds = end;
        }
        Timeline { activities: self.activities, end_seconds, picture }
    }

    fn wait(&mut self, label: &str, mark: Mark) {
        self.flush(label);
        let done = self.queues.complete(mark, &mut self.activities);
        if done > self.host {
            self.spend(ActivityKind::HostWait, label, done + self.timing.wake_us * 1e-6);
        }
    }

    fn submit(&mut self, kind: ActivityKind, label: &str, work: Work) {
        self.unsubmitted = true;
        self.queues.push(self.current, work, self.activities.len());
        self.record(kind, label, self.names.get(self.current).cloned(), self.host);
        // With no other queue, no later command can start before this one.
        if self.names.is_empty() {
            self.queues.start_all(&mut self.activities);
        }
    }

    /// The host is busy until that time.
    fn spend(&mut self, kind: ActivityKind, label: &str, until: f64) {
        self.record(kind, label, None, until);
        self.host = until;
    }

    fn record(
        &mut self,
        kind: ActivityKind,
        label: &str,
        queue: Option<Arc<str>>,
        end_seconds: f64,
    ) {
        let (label, start_seconds) = (label.to_owned(), self.host);
        self.activities.push(Activity { kind, label, queue, start_seconds, end_seconds });
    }
}

#[cfg(test)]
mod tests;
