//! Takes all of shared memory once one workgroup has ended with no race there, in a kernel whose
//! workgroups all use it alike.
//!
//! **Soundness.** The kernel's facts, or the forecast for this dispatch, show that no address in
//! shared memory, and no branch around such an access or a barrier, depends on the workgroup or on
//! writable memory. Every workgroup then makes the same accesses and barriers in the same order,
//! and with no hand-offs those alone decide the races.

use warpscope_engine::{AccessEvent, Batch, Place};

use super::RaceFilter;
use crate::dispatch::race::model::rules::Domain;
use crate::dispatch::race::model::workgroup::ShadowKind;
use crate::dispatch::race::{Detector, RacePlan, Shortcut};

pub struct FirstWorkgroup {
    has_ended_clean: bool,
}

impl FirstWorkgroup {
    pub fn new(plan: &RacePlan) -> Option<Self> {
        let applies = plan.shared_pattern_repeats && !plan.channels.exist(Domain::Shared);
        applies.then_some(Self { has_ended_clean: false })
    }

    /// Whether a race in shared memory means that it will never take anything.
    #[inline]
    pub fn has_failed(&self, detector: &Detector<'_>) -> bool {
        !self.has_ended_clean && detector.tally.in_shared != 0
    }
}

impl RaceFilter for FirstWorkgroup {
    #[inline(always)]
    fn takes_all(&self, memory: Place<'_>) -> bool {
        self.has_ended_clean && matches!(memory, Place::Shared)
    }

    #[inline(always)]
    fn takes(&mut self, _: &mut Detector<'_>, _: &Batch, event: &AccessEvent<'_>) -> bool {
        self.takes_all(event.place)
    }

    #[inline]
    fn start(&mut self, detector: &mut Detector<'_>, batch: &Batch) {
        if self.has_ended_clean {
            detector.workgroup(batch).set_paused(ShadowKind::Shared, true);
            detector.plan.shortcuts.note(Shortcut::FirstWorkgroup);
        }
    }

    #[inline]
    fn end(&mut self, detector: &mut Detector<'_>, _: &Batch) {
        self.has_ended_clean |= detector.tally.in_shared == 0;
    }
}
