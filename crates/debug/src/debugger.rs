//! The debugger: where it stands, and going anywhere else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warpscope_commands::Workload;
use warpscope_findings::{Finding, Invocation};
use warpscope_queue::Settings;

use crate::recorder::{Window, record};
use crate::recording::Recording;
use crate::replay::Replay;
use crate::stops::Stops;
use crate::target::Target;
use crate::witness::Witnesses;
use crate::{Declared, Direction, Error, Motion, Reason, Result, Stop, invalid, triple};

/// A motion pauses once it has passed through this many windows, in case the loop never ends.
const MOST_WINDOWS: u32 = 6;

/// Checks the same work. It is called when findings are first needed.
pub type FindingSource = Box<dyn FnOnce() -> Result<Vec<Finding>> + Send>;

/// Where to stand at first. By default that is before the first statement of all.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// From 1.
    pub dispatch: Option<usize>,
    /// A global id.
    pub invocation: Option<[u32; 3]>,
    /// As [`selector`](crate::selector) gives it.
    pub finding: Option<String>,
}

#[derive(Clone, Debug)]
pub struct DispatchInfo {
    /// From 1, among `count`.
    pub number: usize,
    pub count: usize,
    pub label: String,
    pub groups: [u32; 3],
    pub workgroup_size: [u32; 3],
    pub subgroup_size: u32,
}

/// Before a step of a unit, with one of its invocations chosen. The order is that of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub dispatch: usize,
    /// The unit's first workgroup.
    pub group: u64,
    /// Past the last means the unit's end.
    pub step: u64,
    pub position: u32,
}

pub struct Debugger {
    pub(crate) replay: Replay,
    pub(crate) target: Arc<Target>,
    pub(crate) recording: Recording,
    /// Of the chosen invocation.
    pub(crate) position: u32,
    /// The global id that the user follows, while another stands in because this dispatch lacks it.
    pub(crate) absent: Option<[u32; 3]>,
    pub(crate) stops: Stops,
    pub(crate) witnesses: Witnesses,
    /// Nothing has run yet, so the statement that it stands before counts as being reached.
    pub(crate) is_fresh: bool,
    /// The chosen invocation is at its end, and memory at the end of all the work.
    pub(crate) is_at_end: bool,
    pub(crate) window: Window,
    /// How many more windows this motion may pass through.
    pub(crate) windows_left: u32,
}

impl Debugger {
    /// The workload must not have run.
    pub fn open(
        workload: Workload,
        declared: Vec<Declared>,
        settings: Settings,
        start: &Start,
        findings: FindingSource,
    ) -> Result<(Self, Stop)> {
        let mut replay = Replay::new(workload, declared, settings);
        let dispatch = match start.dispatch {
            Some(number) => index_of(&replay, number)?,
            None => first_with_work(&mut replay)?,
        };
        let (group, position) = locate(&mut replay, dispatch, start.invocation)?;
        let (target, window) = (Arc::new(replay.target(dispatch)?), Window::default());
        let mut this = Self {
            recording: record(&mut replay, &target, group, (0, window))?,
            replay,
            target,
            position,
            absent: None,
            stops: Stops::default(),
            witnesses: Witnesses::new(findings),
            is_fresh: true,
            is_at_end: false,
            window,
            windows_left: MOST_WINDOWS,
        };
        let stop = match &start.finding {
            Some(wanted) => this.open_finding(wanted)?,
            None => this.go_to_first_statement().map(|()| Stop::new(Reason::Start, ""))?,
        };
        Ok((this, stop))
    }

    /// Keeps only about this many bytes of steps in memory, and runs again for the others.
    pub fn limit_memory(&mut self, bytes: usize) -> Result<()> {
        self.window = Window { least_ahead: bytes / 16, most: bytes };
        let here = self.moment();
        self.replay.seek(here.dispatch, 0)?;
        self.visit(here)
    }

    /// Setting it makes a motion stop with [`Reason::Paused`].
    pub fn interrupter(&self) -> Arc<AtomicBool> {
        self.replay.interrupt.clone()
    }

    pub fn invocation(&self) -> Invocation {
        self.recording.grid.invocation(self.recording.groups.start, self.position)
    }

    pub fn dispatch(&self) -> DispatchInfo {
        let grid = &self.recording.grid;
        DispatchInfo {
            number: self.target.index + 1,
            count: self.replay.dispatches.len(),
            label: self.replay.step(self.target.index).origin.label.clone(),
            groups: grid.groups,
            workgroup_size: grid.geometry.workgroup_size,
            subgroup_size: grid.geometry.subgroup_size,
        }
    }

    /// The label of each dispatch, in order.
    pub fn dispatches(&self) -> Vec<&str> {
        let all = 0..self.replay.dispatches.len();
        all.map(|index| self.replay.step(index).origin.label.as_str()).collect()
    }

    /// Within the workgroup the moment stays. Any other invocation is found at its start.
    pub fn choose(&mut self, dispatch: Option<usize>, global_id: [u32; 3]) -> Result<()> {
        let index =
            dispatch.map_or(Ok(self.target.index), |number| index_of(&self.replay, number))?;
        self.or_stay(|this| {
            let here = this.moment();
            let (group, position) = locate(&mut this.replay, index, Some(global_id))?;
            let neighbours = this.recording.grid.workgroup_of(here.position);
            if (index, group) == (here.dispatch, here.group) && neighbours.contains(&position) {
                this.position = position;
                return Ok(());
            }
            this.visit(Moment { dispatch: index, group, step: 0, position })?;
            this.is_fresh = true;
            this.go_to_first_statement()
        })?;
        self.absent = None;
        Ok(())
    }

    pub fn resume(&mut self, motion: Motion, direction: Direction) -> Result<Stop> {
        let followed = self.followed();
        self.replay.stuck.set(None);
        let moved = self.or_stay(|this| match (motion, direction) {
            (_, Direction::Forward) if this.is_at_end => {
                Ok(Stop::new(Reason::End, "nothing is left to run"))
            }
            (Motion::Continue, _) => this.run_to_stop(direction),
            (Motion::Finding, _) => this.run_to_finding(direction),
            (Motion::Barrier, _) => this.run_to_barrier(direction),
            (_, Direction::Forward) => this.step_forward(motion),
            (_, Direction::Back) => this.step_back(motion),
        });
        self.is_fresh &= moved.is_err();
        self.absent = Some(followed).filter(|&id| self.recording.grid.locate(id).is_none());
        match moved {
            Err(Error::Incomplete(cause))
                if (motion, direction) == (Motion::Continue, Direction::Forward) =>
            {
                Err(Error::Incomplete(cause + &self.go_to_stuck_workgroup().unwrap_or_default()))
            }
            Err(Error::Interrupted) => Ok(Stop::new(Reason::Paused, "paused")),
            other => other,
        }
    }

    pub(crate) fn followed(&self) -> [u32; 3] {
        self.absent.unwrap_or(self.invocation().global_id)
    }

    /// Comes back to where it was if the work fails.
    pub(crate) fn or_stay<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (before, was_at_end) = (self.moment(), self.is_at_end);
        self.allow_windows();
        let result = work(self);
        // The way back must not be cut short, so the flag is taken out of the user's reach.
        let interrupt = std::mem::take(&mut self.replay.interrupt);
        let back = match result {
            Ok(_) => Ok(()),
            Err(_) if was_at_end => self.go_to_end(before),
            Err(_) => self.visit(before),
        };
        interrupt.store(false, Relaxed);
        self.replay.interrupt = interrupt;
        back.and(result)
    }

    pub(crate) fn moment(&self) -> Moment {
        let Recording { groups, cursor, .. } = &self.recording;
        let (dispatch, position) = (self.target.index, self.position);
        Moment { dispatch, group: groups.start, step: *cursor, position }
    }

    /// Records the unit, unless the moment is in the recording and memory has not moved since.
    pub(crate) fn visit(&mut self, moment: Moment) -> Result<()> {
        let (here, recording) = (self.moment(), &self.recording);
        let is_kept = recording.epoch == self.replay.epoch
            && (here.dispatch, here.group) == (moment.dispatch, moment.group)
            && recording.first <= moment.step
            && (recording.is_complete || moment.step < recording.end());
        if !is_kept {
            let target = self.target_of(moment.dispatch)?;
            // The steps are of no more use, and two windows need not be in memory at once.
            self.recording.steps.clear();
            self.recording.epoch = 0;
            self.recording =
                record(&mut self.replay, &target, moment.group, (moment.step, self.window))?;
            self.target = target;
        }
        self.recording.move_to(moment.step);
        (self.position, self.is_at_end) = (moment.position, false);
        Ok(())
    }

    pub(crate) fn target_of(&mut self, dispatch: usize) -> Result<Arc<Target>> {
        match dispatch == self.target.index {
            true => Ok(self.target.clone()),
            false => self.replay.target(dispatch).map(Arc::new),
        }
    }

    pub(crate) fn go_to_step(&mut self, step: u64) -> Result<()> {
        let epoch = self.replay.epoch;
        self.visit(Moment { step, ..self.moment() })?;
        self.windows_left = self.windows_left.saturating_sub((epoch != self.replay.epoch).into());
        Ok(())
    }

    /// Leaves the invocation of a moment at its end, and memory with the results of all the work.
    pub(crate) fn go_to_end(&mut self, moment: Moment) -> Result<()> {
        let (end, steps) = (Moment { step: u64::MAX, ..moment }, self.replay.steps.len());
        let here = self.moment();
        if !self.recording.is_complete || (here.dispatch, here.group) != (end.dispatch, end.group) {
            self.run_unit_plainly(end)?;
        }
        self.visit(end)?;
        self.replay.seek_step(steps)?;
        self.is_at_end = true;
        Ok(())
    }

    pub(crate) fn allow_windows(&mut self) {
        self.windows_left = MOST_WINDOWS;
    }

    /// Why a long motion should stop here, if it should.
    pub(crate) fn pause(&self) -> Option<Stop> {
        if self.replay.check_interrupt().is_err() {
            return Some(Stop::new(Reason::Paused, "paused"));
        }
        (self.windows_left == 0).then(|| {
            let text =
                format!("paused after {} statements of this workgroup", self.recording.cursor);
            Stop::new(Reason::Paused, text + ", in case a loop never ends")
        })
    }
}

fn index_of(replay: &Replay, number: usize) -> Result<usize> {
    match replay.dispatches.len() {
        count if (1..=count).contains(&number) => Ok(number - 1),
        count => invalid(format!("there is no dispatch {number}: they go from 1 to {count}")),
    }
}

pub(crate) fn first_with_work(replay: &mut Replay) -> Result<usize> {
    for index in 0..replay.dispatches.len() {
        if replay.grid(index)?.count() > 0 {
            return Ok(index);
        }
    }
    invalid("no workgroup is dispatched, so there is nothing to debug")
}

/// The unit and position of an invocation, or of the first.
fn locate(replay: &mut Replay, index: usize, global_id: Option<[u32; 3]>) -> Result<(u64, u32)> {
    let (grid, label) = (replay.grid(index)?, &replay.step(index).origin.label);
    let Some(id) = global_id.filter(|_| grid.count() > 0) else {
        return if grid.count() > 0 {
            Ok((0, 0))
        } else {
            invalid(format!("{label} has no workgroups"))
        };
    };
    let [first, last] = [(0, 0), (grid.count() - 1, grid.geometry.invocations - 1)]
        .map(|(group, position)| triple(grid.invocation(group, position).global_id));
    let outside =
        || format!("{label} has no invocation {}: its ids go from {first} to {last}", triple(id));
    grid.locate(id).ok_or_else(|| Error::Invalid(outside()))
}
