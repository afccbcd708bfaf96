//! The motions that stay within a workgroup.

use warpscope_kernel::Point;

use crate::endless::LONG_WAIT;
use crate::recording::{Recording, Step};
use crate::search::Focus;
use crate::state::Status;
use crate::{Debugger, Direction, LaneState, Motion, Reason, Result, Stop, triple};

/// Where an invocation stands: before its next statement, or at its last if it cannot go on.
#[derive(Clone, Copy)]
pub(crate) struct Whereabouts {
    pub state: LaneState,
    pub point: Point,
    /// The number of that step, if it is in the window.
    pub step: Option<u64>,
}

impl Debugger {
    pub(crate) fn whereabouts(&self, position: u32) -> Whereabouts {
        let (recording, is_own) = (&self.recording, |(_, step): &(u64, &Step)| step.has(position));
        let can_run = recording.state.status(position).is_none();
        let next = can_run.then(|| recording.ahead().find(is_own)).flatten();
        let (state, point) = self.standing(position, next);
        let own = next.or_else(|| recording.behind().find(is_own));
        let point = point.or(own.map(|(_, step)| step.point)).unwrap_or(recording.steps[0].point);
        Whereabouts { state, point, step: own.map(|(number, _)| number) }
    }

    /// An invocation's state, and its statement if that is known, given its next step.
    pub(crate) fn standing(
        &self,
        position: u32,
        next: Option<(u64, &Step)>,
    ) -> (LaneState, Option<Point>) {
        let Recording { state, cursor, is_complete, halt, .. } = &self.recording;
        match (state.status(position), next) {
            (Some(Status::AtBarrier(point)), _) => (LaneState::Barrier, Some(point)),
            (Some(Status::Finished(point)), _) => (LaneState::Finished, Some(point)),
            (None, Some((number, step))) if number != *cursor => {
                (LaneState::Inactive, Some(step.point))
            }
            (None, Some((_, step))) if step.waits => (LaneState::Barrier, Some(step.point)),
            (None, Some((_, step))) => (LaneState::Active, Some(step.point)),
            (None, None) if *is_complete && halt.is_none() => (LaneState::Finished, None),
            (None, None) => (LaneState::Inactive, None),
        }
    }

    /// Goes on to the chosen invocation's next step, which may be the one at the cursor. Returns why
    /// not, if it does not get there.
    pub(crate) fn find_ahead(&mut self) -> Result<Option<Stop>> {
        let mut patience = Some(self.recording.cursor + LONG_WAIT);
        loop {
            let own = self.recording.ahead().find(|(_, step)| step.has(self.position));
            match own.map(|(number, _)| number) {
                Some(number) => return self.go_to_step(number).map(|()| None),
                None if self.recording.is_complete => return Ok(Some(self.finished())),
                None => {}
            }
            let end = self.recording.end();
            if let Some(step) = patience.take_if(|step| *step < end)
                && let Some(pause) = self.pause_if_endless(step)?
            {
                return Ok(Some(pause));
            }
            self.go_to_step(end)?;
            if let Some(pause) = self.pause() {
                return Ok(Some(pause));
            }
        }
    }

    /// Goes back to its last step before the cursor, as `find_ahead` goes on.
    fn find_behind(&mut self) -> Result<Option<Stop>> {
        loop {
            let own = self.recording.behind().find(|(_, step)| step.has(self.position));
            match (own.map(|(number, _)| number), self.recording.first) {
                (Some(number), _) => return self.go_to_step(number).map(|()| None),
                (None, 0) => return self.start_of_invocation().map(Some),
                (None, first) => {
                    self.go_to_step(first - 1).and_then(|()| self.go_to_step(first))?
                }
            }
            if let Some(pause) = self.pause() {
                return Ok(Some(pause));
            }
        }
    }

    pub(crate) fn go_to_first_statement(&mut self) -> Result<()> {
        self.go_to_step(0)?;
        self.find_ahead().map(drop)
    }

    fn start_of_invocation(&mut self) -> Result<Stop> {
        self.go_to_first_statement()?;
        Ok(Stop::new(Reason::Start, "this is the invocation's first statement"))
    }

    fn finished(&self) -> Stop {
        match (&self.recording.halt, self.recording.state.status(self.position)) {
            (Some(halt), None | Some(Status::AtBarrier(_))) => {
                Stop::new(Reason::Paused, halt.to_string())
            }
            _ => {
                let id = triple(self.invocation().global_id);
                Stop::new(Reason::Finished, format!("invocation {id} has finished"))
            }
        }
    }

    pub(crate) fn step_forward(&mut self, motion: Motion) -> Result<Stop> {
        let Whereabouts { point: from, step: own, .. } = self.whereabouts(self.position);
        let mut next = own.map_or(0, |own| own + 1).max(self.recording.cursor);
        loop {
            self.go_to_step(next)?;
            if let Some(stop) = self.find_ahead()?.or_else(|| self.arrive(motion, from)) {
                return Ok(stop);
            }
            next = self.recording.cursor + 1;
        }
    }

    pub(crate) fn step_back(&mut self, motion: Motion) -> Result<Stop> {
        let Whereabouts { state, point: from, step: own } = self.whereabouts(self.position);
        let waits_at = own.filter(|_| state == LaneState::Barrier);
        self.go_to_step(waits_at.unwrap_or(self.recording.cursor))?;
        loop {
            if let Some(stop) = self.find_behind()?.or_else(|| self.arrive(motion, from)) {
                return Ok(stop);
            }
        }
    }

    /// Why a step that began at `from` ends at the cursor, if it does.
    fn arrive(&mut self, motion: Motion, from: Point) -> Option<Stop> {
        let step = self.recording.current()?;
        let symbols = &self.target.function().symbols;
        let frame = symbols.stack(from).position(|point| point.call == step.point.call);
        let ends = match (motion, frame) {
            (Motion::Into, _) => true,
            (_, Some(0)) => motion == Motion::Over && !step.resumes,
            (_, callers) => callers.is_some() && !self.copies_out(step),
        };
        match ends {
            true => Some(Stop::new(Reason::Step, "")),
            false => self.hit(&Focus::only(self.moment())).or_else(|| self.pause()),
        }
    }

    pub(crate) fn run_to_barrier(&mut self, direction: Direction) -> Result<Stop> {
        let (here, was_at_end) = (self.moment(), self.is_at_end);
        self.visit(here)?;
        while self.advance(direction)? {
            if self.recording.current().is_some_and(|step| step.releases) {
                return Ok(Stop::new(Reason::Barrier, "the workgroup has arrived at a barrier"));
            }
            if let Some(pause) = self.pause() {
                return Ok(pause);
            }
        }
        if was_at_end {
            self.go_to_end(here)?
        } else {
            self.visit(here)?
        }
        let side = if direction == Direction::Forward { "later" } else { "earlier" };
        Ok(Stop::new(Reason::Step, format!("this workgroup meets at no {side} barrier")))
    }

    /// Crosses one step, unless the unit has no more that way.
    pub(crate) fn advance(&mut self, direction: Direction) -> Result<bool> {
        let cursor = self.recording.cursor;
        let next = match direction {
            Direction::Forward => self.recording.current().map(|_| cursor + 1),
            Direction::Back => cursor.checked_sub(1),
        };
        next.map_or(Ok(false), |next| self.go_to_step(next).map(|()| true))
    }
}
