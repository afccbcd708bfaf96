//! What one unit did, step by step, and a cursor that moves through it.

use std::collections::VecDeque;
use std::ops::Range;

use warpscope_engine::Mask;
use warpscope_kernel::{MAX_LANES, Point};

use crate::Error;
use crate::effects::{Bytes, Effect};
use crate::grid::Grid;
use crate::place::View;
use crate::state::{Change, State};

/// Lanes of one batch run a statement.
pub(crate) struct Step {
    pub point: Point,
    /// The statement began in an earlier step, and goes on after a call or a barrier.
    pub resumes: bool,
    /// The position of lane 0.
    pub first_lane: u32,
    pub lanes: Mask,
    /// Its lanes arrive at a workgroup barrier.
    pub waits: bool,
    /// They are the last to do so, and the workgroup then goes on.
    pub releases: bool,
    /// The lanes that make or use an undefined value here, overrun, or miss others at a barrier.
    pub suspect: Mask,
    pub effects: Vec<Effect>,
    pub changes: Vec<Change>,
    /// The memory that it takes.
    pub bytes: usize,
}

impl Step {
    pub fn new(point: Point, resumes: bool, first_lane: u32, lanes: Mask) -> Self {
        let (waits, releases, suspect, bytes) = (false, false, Mask::NONE, size_of::<Self>());
        let (effects, changes) = Default::default();
        Self {
            point,
            resumes,
            first_lane,
            lanes,
            waits,
            releases,
            suspect,
            effects,
            changes,
            bytes,
        }
    }

    /// The lane of a position, if it is in this batch.
    pub fn lane(&self, position: u32) -> Option<usize> {
        position.checked_sub(self.first_lane).filter(|&it| it < MAX_LANES).map(|it| it as usize)
    }

    pub fn has(&self, position: u32) -> bool {
        self.lane(position).is_some_and(|lane| self.lanes.contains(lane))
    }

    /// Each store to some bytes, with its lane and its address.
    pub fn writers<'a>(
        &'a self,
        bytes: &'a Bytes,
    ) -> impl Iterator<Item = (&'a Effect, usize, u32)> {
        self.effects.iter().flat_map(move |effect| {
            let lanes = effect.writes.iter().flat_map(move |write| write.meeting(bytes));
            lanes.map(move |(lane, address)| (effect, lane, address))
        })
    }

    pub fn positions(&self, lanes: &Mask) -> impl Iterator<Item = u32> + use<> {
        let first = self.first_lane;
        lanes.lanes().map(move |lane| first + lane as u32)
    }
}

/// A long unit does not fit in memory, so a recording may hold only a window of its steps.
pub(crate) struct Recording {
    pub grid: Grid,
    pub groups: Range<u64>,
    /// Before the step at the cursor. So is the workload's memory, for as long as it is lent.
    pub state: State,
    /// That of the loan.
    pub epoch: u64,
    pub steps: VecDeque<Step>,
    /// The number of the first step that is kept.
    pub first: u64,
    pub cursor: u64,
    /// No step follows those that are kept.
    pub is_complete: bool,
    /// Why the unit never ends.
    pub halt: Option<Error>,
}

impl Recording {
    pub fn end(&self) -> u64 {
        self.first + self.steps.len() as u64
    }

    pub fn step(&self, number: u64) -> Option<&Step> {
        self.steps.get(number.checked_sub(self.first)? as usize)
    }

    pub fn current(&self) -> Option<&Step> {
        self.step(self.cursor)
    }

    /// The kept steps from the cursor on, with their numbers.
    pub fn ahead(&self) -> impl Iterator<Item = (u64, &Step)> {
        (self.cursor..).zip(self.steps.range((self.cursor - self.first) as usize..))
    }

    /// The next step of each of some positions, unless it has finished or waits at a barrier.
    pub fn next_steps(&self, positions: Range<u32>) -> Vec<Option<(u64, &Step)>> {
        let size = self.grid.geometry.lanes_per_batch;
        let mut wanted = vec![Mask::NONE; positions.end.div_ceil(size) as usize];
        for position in positions.clone().filter(|&it| self.state.status(it).is_none()) {
            wanted[(position / size) as usize].insert((position % size) as usize);
        }
        let (mut left, mut found) =
            (wanted.iter().map(Mask::count).sum::<u32>(), vec![None; positions.len()]);
        for (number, step) in self.ahead() {
            let own = &mut wanted[(step.first_lane / size) as usize];
            let new = *own & step.lanes;
            if !new.is_empty() {
                step.positions(&new)
                    .for_each(|it| found[(it - positions.start) as usize] = Some((number, step)));
                (*own, left) = (*own & !new, left - new.count());
            }
            if left == 0 {
                break;
            }
        }
        found
    }

    /// Those before it, the latest first.
    pub fn behind(&self) -> impl Iterator<Item = (u64, &Step)> {
        let steps = self.steps.range(..(self.cursor - self.first) as usize);
        (self.first..self.cursor).rev().zip(steps.rev())
    }

    /// Goes as far towards a step as the window allows.
    pub fn move_to(&mut self, number: u64) {
        while self.cursor < number.min(self.end()) {
            let step = &mut self.steps[(self.cursor - self.first) as usize];
            step.changes.iter_mut().for_each(|change| change.swap(&mut self.state, false));
            self.cursor += 1;
        }
        while self.cursor > number.max(self.first) {
            self.cursor -= 1;
            let step = &mut self.steps[(self.cursor - self.first) as usize];
            step.changes.iter_mut().rev().for_each(|change| change.swap(&mut self.state, true));
        }
    }

    pub fn view(&self, position: u32) -> View<'_> {
        View { grid: &self.grid, state: &self.state, first_group: self.groups.start, position }
    }
}
