//! Runs on, or back, to the next stop in any workgroup of any dispatch.
//!
//! A probe at full speed finds the next unit that may stop. Only that one is recorded and searched.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::Direction::{self, Back, Forward};
use crate::debugger::{Moment, first_with_work};
use crate::expression::Binder;
use crate::place::Home;
use crate::probe::{Wanted, probe};
use crate::replay::written_by;
use crate::stops::Stops;
use crate::target::Target;
use crate::{Debugger, Reason, Result, Stop};

/// The invocation that the user follows, in one dispatch. A breakpoint with no condition waits for
/// it, if it runs that statement at all: the thousands of others that do are of no interest.
#[derive(Default)]
pub(crate) struct Focus {
    moment: Option<Moment>,
    /// The statements that it runs.
    statements: FxHashSet<u32>,
    /// No other invocation stops for any reason.
    is_exclusive: bool,
}

impl Focus {
    pub fn only(moment: Moment) -> Self {
        Self { moment: Some(moment), is_exclusive: true, ..Self::default() }
    }

    pub fn position_in(&self, here: Moment) -> Option<u32> {
        let own =
            self.moment.filter(|own| (own.dispatch, own.group) == (here.dispatch, here.group));
        own.map(|own| own.position)
    }

    pub fn admits(&self, position: u32) -> bool {
        !self.is_exclusive || self.moment.is_some_and(|own| own.position == position)
    }

    /// Whether an invocation stops at a breakpoint that has no condition.
    pub fn stops_plainly(&self, statement: u32, unit: (usize, u64), position: u32) -> bool {
        let is_own = |own: Moment| ((own.dispatch, own.group), own.position) == (unit, position);
        !self.statements.contains(&statement) || self.moment.is_some_and(is_own)
    }
}

impl Debugger {
    pub(crate) fn run_to_stop(&mut self, direction: Direction) -> Result<Stop> {
        let (start, global_id) = (self.moment(), self.followed());
        match (self.next_stop(direction)?, direction) {
            (Some(stop), _) => Ok(stop),
            (None, Forward) => {
                let last = self.in_last_dispatch(global_id, start)?;
                self.go_to_end(last)?;
                Ok(Stop::new(Reason::End, "all the work has ended"))
            }
            (None, Back) => {
                let dispatch = first_with_work(&mut self.replay)?;
                let (group, position) =
                    self.replay.grid(dispatch)?.locate(global_id).unwrap_or((0, 0));
                self.visit(Moment { dispatch, group, step: 0, position })?;
                self.go_to_first_statement()?;
                Ok(Stop::new(Reason::Start, "nothing stops earlier"))
            }
        }
    }

    /// An invocation, or else the first, in the last dispatch that has work.
    fn in_last_dispatch(&mut self, global_id: [u32; 3], start: Moment) -> Result<Moment> {
        for dispatch in (start.dispatch + 1..self.replay.dispatches.len()).rev() {
            let grid = self.replay.grid(dispatch)?;
            if grid.count() > 0 {
                let (group, position) = grid.locate(global_id).unwrap_or((0, 0));
                return Ok(Moment { dispatch, group, step: 0, position });
            }
        }
        Ok(start)
    }

    /// If there is none, it may be left anywhere.
    pub(crate) fn next_stop(&mut self, direction: Direction) -> Result<Option<Stop>> {
        let (start, global_id) = (self.moment(), self.followed());
        let count = self.replay.dispatches.len();
        let mut dispatches = match direction {
            Forward => start.dispatch + 1..count,
            Back if self.is_at_end => 0..count,
            Back => 0..start.dispatch,
        };
        if !self.is_at_end && self.may_stop_in(start.dispatch) {
            let (focus, unit) = (self.focus_here(), self.recording.groups.clone());
            let rest = if direction == Forward {
                unit.end..self.recording.grid.count()
            } else {
                0..unit.start
            };
            let counts_own_step = self.is_fresh && direction == Forward;
            if let Some(stop) = self.search_unit(&focus, direction, counts_own_step)? {
                return Ok(Some(stop));
            }
            if let Some(stop) = self.search_groups(start.dispatch, rest, &focus, direction)? {
                return Ok(Some(stop));
            }
        }
        while let Some(dispatch) =
            if direction == Forward { dispatches.next() } else { dispatches.next_back() }
        {
            if self.may_stop_in(dispatch) {
                let (all, focus) =
                    (0..self.replay.grid(dispatch)?.count(), self.focus_in(dispatch, global_id)?);
                if let Some(stop) = self.search_groups(dispatch, all, &focus, direction)? {
                    return Ok(Some(stop));
                }
            }
        }
        Ok(None)
    }

    /// Goes to the first step of a dispatch that runs a statement. Returns whether there is one.
    pub(crate) fn run_to_statement(&mut self, dispatch: usize, statement: u32) -> Result<bool> {
        let all = 0..self.replay.grid(dispatch)?.count();
        let only = Stops::only_at(&self.replay.dispatch(dispatch).shader, statement);
        let own = std::mem::replace(&mut self.stops, only);
        self.allow_windows();
        let stop = self.search_groups(dispatch, all, &Focus::default(), Forward);
        self.stops = own;
        Ok(stop?.is_some_and(|stop| stop.reason != Reason::Paused))
    }

    fn may_stop_in(&self, index: usize) -> bool {
        let (shader, written) =
            (&self.replay.dispatch(index).shader, written_by(&self.replay.step(index).command));
        self.stops.at_nan
            || self.stops.breakpoints.iter().any(|it| it.statement_in(shader).is_some())
            || self.stops.watchpoints.iter().any(|watchpoint| {
                watchpoint.unit.is_some_and(|unit| unit.0 == index)
                    || written
                        .iter()
                        .any(|it| watchpoint.bytes.meets(Some(it.allocation.id()), it.bytes()))
            })
    }

    fn focus_here(&self) -> Focus {
        let own = self.recording.steps.iter().filter(|step| step.has(self.position));
        let statements = own.map(|step| step.point.statement).collect();
        Focus { moment: Some(self.moment()), statements, is_exclusive: false }
    }

    /// The invocation with the same id in another dispatch, if a breakpoint could wait for it.
    fn focus_in(&mut self, dispatch: usize, global_id: [u32; 3]) -> Result<Focus> {
        let shader = &self.replay.dispatch(dispatch).shader;
        let mut plain = self.stops.breakpoints.iter().filter(|it| it.condition.is_none());
        let matters = plain.any(|it| it.statement_in(shader).is_some());
        let Some((group, position)) =
            self.replay.grid(dispatch)?.locate(global_id).filter(|_| matters)
        else {
            return Ok(Focus::default());
        };
        self.visit(Moment { dispatch, group, step: 0, position })?;
        Ok(self.focus_here())
    }

    /// Walks from the cursor to the unit's end or start.
    fn search_unit(
        &mut self,
        focus: &Focus,
        direction: Direction,
        mut counts: bool,
    ) -> Result<Option<Stop>> {
        let mut is_probed = direction == Back;
        loop {
            if let Some(stop) = counts.then(|| self.hit(focus)).flatten().or_else(|| self.pause()) {
                return Ok(Some(stop));
            }
            let leaves_window =
                !self.recording.is_complete && self.recording.cursor + 1 == self.recording.end();
            if leaves_window
                && !std::mem::replace(&mut is_probed, true)
                && !self.may_stop_here(focus)?
            {
                return Ok(None);
            }
            counts = self.advance(direction)?;
            if !counts {
                let halt = self.recording.halt.as_ref().filter(|_| direction == Forward);
                return Ok(halt.map(|halt| Stop::new(Reason::Paused, halt.to_string())));
            }
        }
    }

    /// Asked of a unit that is too long to walk through for nothing.
    fn may_stop_here(&mut self, focus: &Focus) -> Result<bool> {
        let (here, unit) = (self.moment(), self.recording.groups.clone());
        if self.units_known_to_stop(here.dispatch, focus).contains(&here.group) {
            return Ok(true);
        }
        let (target, wanted) = (self.target.clone(), self.wanted(&self.target, focus, true));
        Ok(probe(&mut self.replay, &target, &wanted, unit, Forward)?.is_some())
    }

    /// Those that no probe looks for: the followed invocation's, and those with watched shared memory.
    fn units_known_to_stop(&self, dispatch: usize, focus: &Focus) -> Vec<u64> {
        let shader = &self.replay.dispatch(dispatch).shader;
        let plain = self.stops.breakpoints.iter().filter(|it| it.condition.is_none());
        let waits =
            plain.filter_map(|it| it.statement_in(shader)).any(|it| focus.statements.contains(&it));
        let followed = focus.moment.filter(|_| waits).map(|own| (own.dispatch, own.group));
        let units = self.stops.watchpoints.iter().filter_map(|it| it.unit).chain(followed);
        units.filter(|unit| unit.0 == dispatch).map(|unit| unit.1).collect()
    }

    fn search_groups(
        &mut self,
        dispatch: usize,
        mut groups: Range<u64>,
        focus: &Focus,
        direction: Direction,
    ) -> Result<Option<Stop>> {
        let (target, grid) = (self.target_of(dispatch)?, self.replay.grid(dispatch)?);
        let mut is_exact = false;
        loop {
            let known = self
                .units_known_to_stop(dispatch, focus)
                .into_iter()
                .filter(|it| groups.contains(it));
            let known = if direction == Forward { known.min() } else { known.max() };
            let nearer = match (known, direction) {
                (Some(group), Forward) => groups.start..group,
                (Some(group), Back) => grid.unit_of(group).end..groups.end,
                (None, _) => groups.clone(),
            };
            let wanted = self.wanted(&target, focus, is_exact);
            let Some(group) =
                probe(&mut self.replay, &target, &wanted, nearer, direction)?.or(known)
            else {
                return Ok(None);
            };
            let (unit, step) =
                (grid.unit_of(group), if direction == Forward { 0 } else { u64::MAX });
            self.visit(Moment { dispatch, group: unit.start, step, position: 0 })?;
            if let Some(stop) = self.search_unit(focus, direction, direction == Forward)? {
                return Ok(Some(stop));
            }
            groups =
                if direction == Forward { unit.end..groups.end } else { groups.start..unit.start };
            is_exact = true;
        }
    }

    /// Unless `is_exact`, a condition on ids is tested as each workgroup starts, which costs a loop
    /// around the breakpoint nothing. The invocation may then turn out not to get there.
    fn wanted(&self, target: &Target, focus: &Focus, is_exact: bool) -> Wanted {
        let watched = self.stops.watchpoints.iter().filter(|it| it.unit.is_none());
        let bytes = watched.map(|it| it.bytes.clone()).collect();
        let mut wanted = Wanted { bytes, nan: self.stops.at_nan, ..Wanted::default() };
        for breakpoint in &self.stops.breakpoints {
            let statement = breakpoint.statement_in(&target.compiled.shader);
            let is_probed =
                |it: &u32| breakpoint.condition.is_some() || !focus.statements.contains(it);
            for point in statement.filter(is_probed).into_iter().flat_map(|it| target.points_of(it))
            {
                let parts = breakpoint.condition.iter().flat_map(|condition| condition.conjuncts());
                let bound = parts.map(|part| Binder { target, point: Some(point) }.condition(part));
                let Ok(mut parts) = bound.collect::<Result<Vec<_>>>() else { continue };
                // A probe does not follow shared memory, and takes such a part to hold.
                parts.retain(|part| !part.homes().iter().any(|home| matches!(home, Home::Shared)));
                let is_of_ids = |home: &&Home| matches!(home, Home::Builtin(_) | Home::Literal(_));
                let of_ids: Vec<_> =
                    parts.iter().filter(|it| it.homes().iter().all(is_of_ids)).cloned().collect();
                match is_exact || of_ids.is_empty() {
                    true => wanted.at_points.push((point, parts)),
                    false => wanted.at_start.push(of_ids),
                }
            }
        }
        wanted
    }
}
