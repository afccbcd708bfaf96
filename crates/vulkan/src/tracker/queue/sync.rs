//! Fences, events and semaphores, and what the host does with them.

use std::collections::VecDeque;

use ash::vk::{self, Handle};

use super::Queue;
use crate::tracker::progress::BatchNumber;
use crate::tracker::{Result, invalid};

/// A wait for an older value of a timeline is taken as one for the oldest that is kept.
const MOST_POINTS: usize = 4096;

/// The checker's name for a signal by the host, which follows no command.
const BY_HOST: &str = "the host";

/// A fence or an event.
pub struct Flag(Option<Origin>);

/// Where a signal came from.
#[derive(Clone, Default)]
pub(super) struct Origin {
    /// The checker's name for it, if the device gave it.
    name: Option<String>,
    batch: BatchNumber,
    is_seen_by_host: bool,
}

pub struct Semaphore {
    is_timeline: bool,
    /// Each value that it took, in ascending order. A binary one has its signal, or nothing.
    points: VecDeque<(u64, Origin)>,
}

impl Origin {
    pub fn device(name: &str, batch: BatchNumber) -> Self {
        Self { name: Some(name.to_owned()), batch, is_seen_by_host: false }
    }

    /// The name and the batch, the first time that the host sees it.
    pub fn news(&mut self) -> Option<(String, BatchNumber)> {
        let was_seen = std::mem::replace(&mut self.is_seen_by_host, true);
        self.name.as_ref().filter(|_| !was_seen).map(|name| (name.clone(), self.batch))
    }
}

impl Flag {
    /// As the host makes it.
    pub fn new(is_set: bool) -> Self {
        Self(is_set.then(Origin::default))
    }

    pub(super) fn set(&mut self, origin: Origin) {
        self.0 = Some(origin);
    }

    pub(super) fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn signal(&self) -> &str {
        self.0.as_ref().and_then(|origin| origin.name.as_deref()).unwrap_or(BY_HOST)
    }
}

impl Semaphore {
    /// `first` is a timeline's first value, and `None` makes a binary one.
    pub fn new(first: Option<u64>) -> Self {
        let points = first.map(|value| (value, Origin::default())).into_iter().collect();
        Self { is_timeline: first.is_some(), points }
    }

    fn value(&self) -> u64 {
        self.points.back().map_or(0, |(value, _)| *value)
    }

    /// On a single queue a binary semaphore's signal comes before its wait, or never.
    pub(super) fn holds_back(&self, value: u64) -> bool {
        self.is_timeline && self.value() < value
    }

    /// The signal that first gave it this value or more.
    fn reaching(&mut self, value: u64) -> Option<&mut Origin> {
        let first = self.points.partition_point(|(reached, _)| *reached < value);
        self.points.get_mut(first).map(|(_, origin)| origin)
    }

    /// The name of the device's signal that ends a wait for this value.
    pub(super) fn take_signal(&mut self, value: u64) -> Result<Option<String>> {
        if self.is_timeline {
            return Ok(self.reaching(value).and_then(|origin| origin.name.clone()));
        }
        let signal = self.points.pop_back().map(|(_, origin)| origin.name);
        signal.ok_or_else(|| invalid("it waits for a binary semaphore that nothing has signalled"))
    }

    pub(super) fn signal_name(&self, own: vk::Semaphore, value: u64) -> String {
        match self.is_timeline {
            true => format!("semaphore {} at {value}", own.as_raw()),
            false => format!("semaphore {}", own.as_raw()),
        }
    }

    pub(super) fn raise(&mut self, value: u64, origin: Origin) {
        if !self.is_timeline || self.points.len() == MOST_POINTS {
            self.points.pop_front();
        }
        self.points.push_back((value.max(self.value()), origin));
    }
}

/// Each `host_sees` call returns whether its condition holds. The host then knows of the work
/// before the signals that it saw, and of no other.
impl Queue {
    /// A wait for any one of several teaches only the earliest, which the host may have known of.
    fn host_sees_some<T: Copy>(
        &mut self,
        call: &str,
        (wanted, all): (&[T], bool),
        origin: fn(&mut Self, T) -> Result<Option<&mut Origin>>,
    ) -> Result<bool> {
        let mut met = Vec::new();
        for &each in wanted {
            let signal = origin(self, each)?;
            met.extend(signal.map(|it| (it.name.is_some() && !it.is_seen_by_host, it.batch, each)));
        }
        if if all { met.len() < wanted.len() } else { met.is_empty() } {
            return Ok(false);
        }
        if !all {
            met.sort_by_key(|&(is_news, batch, _)| (is_news, batch));
            met.truncate(1);
        }
        for (.., each) in met {
            let news = origin(self, each)?.and_then(Origin::news);
            self.host_sees(call, news);
        }
        Ok(true)
    }

    pub fn host_sees_fences(&mut self, fences: &[vk::Fence], all: bool) -> Result<bool> {
        self.host_sees_some("a wait for a fence", (fences, all), |queue, fence| {
            Ok(queue.fences.get_mut(fence)?.0.as_mut())
        })
    }

    pub fn host_sees_values(&mut self, values: &[(vk::Semaphore, u64)], all: bool) -> Result<bool> {
        self.host_sees_some("vkWaitSemaphores", (values, all), |queue, (semaphore, value)| {
            Ok(queue.semaphores.get_mut(semaphore)?.reaching(value))
        })
    }

    pub fn host_sees_event(&mut self, event: vk::Event) -> Result<bool> {
        let event = self.events.get_mut(event)?;
        let (is_set, news) = (event.is_set(), event.0.as_mut().and_then(Origin::news));
        self.host_sees("vkGetEventStatus", news);
        Ok(is_set)
    }

    pub fn host_reads_counter(&mut self, semaphore: vk::Semaphore) -> Result<u64> {
        let value = self.semaphores.get(semaphore)?.value();
        self.host_sees_values(&[(semaphore, value)], true).map(|_| value)
    }

    pub fn host_signals(&mut self, semaphore: vk::Semaphore, value: u64) -> Result {
        self.semaphores.get_mut(semaphore).map(|it| it.raise(value, Origin::default()))
    }

    pub fn host_sets_event(&mut self, event: vk::Event) -> Result {
        self.events.get_mut(event).map(|event| _ = event.0.get_or_insert_default())
    }
}
