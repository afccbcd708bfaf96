//! Work that never ends: finding that out soon, and standing where it goes round.

use crate::debugger::Moment;
use crate::{Debugger, Error, Reason, Result, Stop, triple};

/// An invocation that waits for more steps of others than this may be waiting for ever.
pub(crate) const LONG_WAIT: u64 = 2000;

impl Debugger {
    /// Only a plain run finds out soon that a long unit never ends. It moves memory.
    pub(crate) fn run_unit_plainly(
        &mut self,
        Moment { dispatch, group, .. }: Moment,
    ) -> Result<()> {
        let grid = self.replay.known_grid(dispatch);
        let next = if grid.is_entangled { grid.count() } else { grid.unit_of(group).end };
        self.replay.seek(dispatch, next)
    }

    /// Pauses at a step if the unit never ends. If it does end, memory has moved.
    pub(crate) fn pause_if_endless(&mut self, step: u64) -> Result<Option<Stop>> {
        match self.run_unit_plainly(self.moment()) {
            Err(Error::Incomplete(cause)) => {
                self.go_to_step(step).map(|()| Some(Stop::new(Reason::Paused, cause)))
            }
            other => other.map(|()| None),
        }
    }

    /// Goes far into the workgroup in which a run did not end, and chooses an invocation that
    /// still runs there. Gives the words that say so.
    pub(crate) fn go_to_stuck_workgroup(&mut self) -> Option<String> {
        let ((dispatch, group), here) = (self.replay.stuck.take()?, self.moment());
        let go = |this: &mut Self| {
            let group = this.replay.grid(dispatch)?.unit_of(group).start;
            let is_here = (dispatch, group) == (here.dispatch, here.group);
            this.visit(if is_here {
                here
            } else {
                Moment { dispatch, group, step: 0, position: 0 }
            })?;
            this.go_to_step(this.recording.end() - 1)
        };
        self.or_stay(go).ok()?;
        let step = self.recording.current()?;
        if !step.has(self.position) {
            self.position = step.positions(&step.lanes).next()?;
        }
        (self.is_fresh, self.absent) = (false, None);
        let (id, line) = (triple(self.invocation().global_id), self.frames()[0].span.line);
        Some(format!("\nthe debugger now stands at invocation {id}, on line {line}"))
    }
}
