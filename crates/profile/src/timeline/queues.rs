//! The commands that wait in the device's queues. Of those that stand first, the one that can start
//! earliest goes next. A dispatch launches all its workgroups before another queue's launches any.

use std::collections::VecDeque;

use warpscope_device::{Multiprocessor, Timing};

use super::machine::Machine;
use super::{Activity, Launch, Picture};

pub(super) enum Work {
    /// With its number among all the job's dispatches.
    Dispatch(usize, Launch),
    /// It waits for the queue to drain, and then takes so many seconds.
    Exclusive(f64),
    Barrier,
    Wait(Mark),
}

/// The first so many commands of a queue.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    queue: usize,
    commands: usize,
}

enum Started {
    Dispatch(usize),
    /// Any other command, with the time at which it ends.
    Until(f64),
}

#[derive(Default)]
struct Queue {
    /// Each with the position of its activity, whose start is still the time of its submission.
    waiting: VecDeque<(Work, usize)>,
    started: Vec<Started>,
    /// For the commands known to be done, when each and all before it were.
    done_by: Vec<f64>,
    /// When it can take its next command.
    free: f64,
}

pub(super) struct Queues {
    timing: Timing,
    machine: Machine,
    queues: Vec<Queue>,
}

impl Queues {
    pub fn new(unit: &Multiprocessor, timing: &Timing, with_picture: bool) -> Self {
        let machine = Machine::new(unit.count as usize, timing, with_picture);
        Self { timing: *timing, machine, queues: vec![Queue::default()] }
    }

    pub fn open(&mut self, queue: usize) {
        self.queues.resize_with(self.queues.len().max(queue + 1), Queue::default);
    }

    pub fn push(&mut self, queue: usize, work: Work, activity: usize) {
        self.queues[queue].waiting.push_back((work, activity));
    }

    /// All that the queue has been given.
    pub fn mark(&self, queue: usize) -> Mark {
        let Queue { waiting, started, .. } = &self.queues[queue];
        Mark { queue, commands: waiting.len() + started.len() }
    }

    pub fn start_all(&mut self, activities: &mut [Activity]) {
        while self.queues.iter().any(|queue| !queue.waiting.is_empty()) {
            self.advance(activities);
        }
    }

    /// Runs until those commands are done, and gives that time.
    pub fn complete(&mut self, mark: Mark, activities: &mut [Activity]) -> f64 {
        loop {
            match self.done_at(mark) {
                Some(time) => return time,
                None => self.advance(activities),
            }
        }
    }

    pub fn complete_all(&mut self, activities: &mut [Activity]) -> f64 {
        let ends = (0..self.queues.len()).map(|queue| self.complete(self.mark(queue), activities));
        ends.fold(0.0, f64::max)
    }

    /// The end of each dispatch, and the picture.
    pub fn into_results(self) -> (Vec<f64>, Option<Picture>) {
        self.machine.into_results()
    }

    /// `None` if they have not all ended yet.
    fn done_at(&mut self, Mark { queue, commands }: Mark) -> Option<f64> {
        let Queue { started, done_by, .. } = &mut self.queues[queue];
        while done_by.len() < commands {
            let end = match *started.get(done_by.len())? {
                Started::Dispatch(number) => self.machine.end_of(number)?,
                Started::Until(end) => end,
            };
            done_by.push(done_by.last().map_or(end, |last| last.max(end)));
        }
        Some(done_by[..commands].last().map_or(0.0, |end| *end))
    }

    fn drained_at(&mut self, queue: usize) -> Option<f64> {
        self.done_at(Mark { queue, commands: self.queues[queue].started.len() })
    }

    /// When a queue's first command can go, unless what it waits for is still to end.
    fn ready_at(&mut self, queue: usize, activities: &[Activity]) -> Option<f64> {
        let (work, activity) = self.queues[queue].waiting.front()?;
        let reached = self.queues[queue].free.max(activities[*activity].start_seconds);
        Some(reached.max(match *work {
            Work::Dispatch(..) => 0.0,
            Work::Exclusive(_) | Work::Barrier => self.drained_at(queue)?,
            Work::Wait(mark) => self.done_at(mark)?,
        }))
    }

    /// Starts one command or ends one workgroup, whichever comes first. A wait names only earlier
    /// commands, so while any work is left there is one of the two.
    fn advance(&mut self, activities: &mut [Activity]) {
        let ready =
            (0..self.queues.len()).filter_map(|it| Some((it, self.ready_at(it, activities)?)));
        match ready.min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((queue, time)) if !self.machine.has_finish_by(time) => {
                self.start(queue, time, activities)
            }
            _ => self.machine.retire(),
        }
    }

    fn start(&mut self, queue: usize, time: f64, activities: &mut [Activity]) {
        let Some((work, activity)) = self.queues[queue].waiting.pop_front() else { return };
        let reached = self.queues[queue].free.max(activities[activity].start_seconds);
        let (start, free, started) = match work {
            Work::Dispatch(number, launch) => {
                let is_idle = self.drained_at(queue).is_some_and(|drained| drained <= time);
                let setup = if is_idle { self.timing.drain_us * 1e-6 } else { 0.0 };
                // Setting up an idle queue counts as part of the dispatch, as it does in timestamps.
                let set_up_from = time.max(self.machine.now() - setup);
                let launches = self.machine.launch(number, &launch, time + setup);
                let start = if setup > 0.0 { set_up_from } else { launches.start };
                let free = launches.end.max(time + self.timing.command_us * 1e-6);
                (start, free, Started::Dispatch(number))
            }
            Work::Exclusive(seconds) => (time, time + seconds, Started::Until(time + seconds)),
            // Neither is work that anyone would wait for.
            Work::Barrier => (reached, time, Started::Until(0.0)),
            Work::Wait(mark) => (reached, time, Started::Until(self.done_at(mark).unwrap_or(time))),
        };
        (activities[activity].start_seconds, activities[activity].end_seconds) = (start, free);
        self.queues[queue].free = free;
        self.queues[queue].started.push(started);
    }
}
