//! Finds the barriers that order nothing. It errs towards calling a barrier useful.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use warpscope_commands::{Barrier, Dependency, Origin};
use warpscope_findings::Finding;

use super::StepNumber;
use super::history::PastAccess;
use crate::describe;

pub struct IdleBarriers {
    steps: StepNumber,
    /// Each barrier step, with the number at which it first ran and whether it was ever useful.
    barriers: FxHashMap<Origin, (StepNumber, bool)>,
    /// The barriers that have not yet stood between two accesses that conflict, in order.
    unproven: Vec<(StepNumber, Origin)>,
    /// The last step after which all earlier commands were ordered before all later ones.
    last_full: Option<StepNumber>,
    /// Barriers with a range may order some bytes of an access and not others.
    saw_range: bool,
}

impl IdleBarriers {
    pub fn new(steps: usize) -> Self {
        let (barriers, unproven) = Default::default();
        Self { steps: steps as StepNumber, barriers, unproven, last_full: None, saw_range: false }
    }

    pub fn barrier(&mut self, time: StepNumber, origin: &Origin, barrier: &Barrier) {
        // A barrier with no place in a file was added by warpscope, and gets no note.
        let changes_state =
            |part: &Dependency| part.transition.is_some() || part.families.is_some();
        let has_effect =
            matches!(barrier, Barrier::Vulkan(parts) if parts.iter().any(changes_state));
        if origin.place.is_some() && !has_effect {
            self.barriers.entry(origin.clone()).or_insert((time, false));
        }
        let follows_full = self.last_full == Some(time - 1);
        let is_full = match barrier {
            Barrier::Full => true,
            Barrier::OpenGl(bits) => bits.is_all(),
            Barrier::Vulkan(parts) => {
                self.saw_range |= parts.iter().any(|part| part.range.is_some());
                false
            }
        };
        if is_full || follows_full {
            self.last_full = Some(time);
        }
        if !follows_full {
            self.unproven.push((time, origin.clone()));
        }
    }

    /// The current step needs a barrier after `earlier`, for the usage that has this flag.
    pub fn dependency(&mut self, earlier: &PastAccess, usage: u64, is_ordered: bool) {
        let settles = if is_ordered && !self.saw_range { usage } else { 0 };
        if earlier.settled.fetch_or(settles, Relaxed) & usage != 0 {
            return;
        }
        while let Some((_, origin)) = self.unproven.pop_if(|(time, _)| *time > earlier.time) {
            self.barriers.entry(origin).and_modify(|(_, useful)| *useful = true);
        }
    }

    pub fn idle_barriers(&self, steps_done: StepNumber) -> Vec<Finding> {
        let mut idle: Vec<_> = self.barriers.iter().filter(|(_, (_, useful))| !useful).collect();
        idle.retain(|_| steps_done == self.steps);
        idle.sort_by_key(|(_, (time, _))| *time);
        idle.into_iter().map(|(origin, _)| describe::commands::idle_barrier(origin)).collect()
    }
}
