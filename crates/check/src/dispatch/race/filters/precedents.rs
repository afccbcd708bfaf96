//! Takes the accesses to shared memory in which a workgroup does what others have done before it.
//! This serves the kernels that `first_workgroup` cannot, such as those with a bounds test.
//!
//! Between two barriers that settle shared memory, a workgroup makes a sequence of accesses and
//! lesser barriers. A *precedent* is such a sequence that the detector has found free of races.
//!
//! **Soundness.** Leaving out accesses, or lanes of them, adds no race so long as the lesser
//! barriers stay the same and there are no hand-offs. So an event is held back only while the
//! interval so far is part of its precedent, at the same addresses. At the first event that is not,
//! the detector gets all that were held back, in order. A precedent grows to cover several
//! workgroups only after the detector has checked the whole of it.

use warpscope_engine::{AccessEvent, Arrival, Batch, Mask, Place};
use warpscope_kernel::SiteId;

use super::RaceFilter;
use super::interval_log::{IntervalLog, LoggedEvent, barrier_event};
use crate::dispatch::race::model::rules::Domain;
use crate::dispatch::race::model::workgroup::ShadowKind;
use crate::dispatch::race::{Detector, RacePlan, Shortcut};

/// It serves the workgroups of slot 0, which are all unless some wait for others.
#[derive(Default)]
pub struct Precedents {
    log: IntervalLog,
    is_following: bool,
    /// The races in shared memory when the workgroup left its precedent.
    races_before: u64,
}

impl Precedents {
    pub fn new(plan: &RacePlan, groups: u64) -> Option<Self> {
        let orders_shared = |site| {
            let fence = plan.rules.access(site).and(plan.rules.fence(site));
            fence.is_some_and(|fence| fence.scope(Domain::Shared).is_some())
        };
        let applies = plan.shortcuts.allow(Shortcut::Precedents)
            && plan.domains.contains(&Domain::Shared)
            && groups > 1
            && !plan.channels.exist(Domain::Shared)
            && !(0..plan.roles.len() as u32).map(SiteId).any(orders_shared);
        applies.then(Self::default)
    }

    #[inline]
    fn begin_interval(&mut self, detector: &mut Detector<'_>, batch: &Batch, is_first: bool) {
        self.is_following = self.log.begin(is_first);
        let plan = detector.plan;
        match self.is_following {
            true => detector.workgroup(batch).set_paused(ShadowKind::Shared, true),
            false => detector.workgroup(batch).resume_shared(plan),
        }
    }

    #[inline]
    fn end_interval(&mut self, detector: &mut Detector<'_>, batch: &Batch) {
        if self.is_following {
            self.log.confirm();
        } else if let Some(steps) = self.log.take_recorded()
            && detector.tally.in_shared == self.races_before
        {
            self.learn(detector, batch, steps);
        }
    }

    /// Whether the precedent covers an access or a lesser barrier.
    #[inline(never)]
    fn follows(
        &mut self,
        detector: &mut Detector<'_>,
        batch: &Batch,
        event: &AccessEvent<'_>,
    ) -> bool {
        if self.is_following {
            let log = &mut self.log;
            if warpscope_engine::widest(
                #[inline(always)]
                || log.follow(batch.first_lane, event),
            ) {
                detector.plan.shortcuts.note(Shortcut::Precedents);
                return true;
            }
            self.leave(detector, batch);
        }
        self.log.record(batch.first_lane, event);
        false
    }

    #[cold]
    fn leave(&mut self, detector: &mut Detector<'_>, batch: &Batch) {
        (self.is_following, self.races_before) = (false, detector.tally.in_shared);
        replay(detector, batch, &self.log.leave());
    }

    /// Makes steps that had no race the precedent, joined with the old one if that has none either.
    #[cold]
    fn learn(&mut self, detector: &mut Detector<'_>, batch: &Batch, steps: Vec<LoggedEvent>) {
        let wider = [detector.plan.geometry.invocations, 0].into_iter().find_map(|guess| {
            let wider = self.log.widen(&steps, guess)?;
            // No workgroup has done all of it, so its races are no findings.
            let real = std::mem::take(&mut detector.tally);
            replay(detector, batch, &wider);
            let trial = std::mem::replace(&mut detector.tally, real);
            (trial.in_shared == 0 && !trial.met_forgotten).then_some(wider)
        });
        self.log.adopt(wider.unwrap_or(steps));
    }
}

/// Gives steps to the detector, as the start of an interval.
fn replay(detector: &mut Detector<'_>, batch: &Batch, steps: &[LoggedEvent]) {
    let plan = detector.plan;
    detector.workgroup(batch).resume_shared(plan);
    // Buffers and images have had these barriers already.
    detector.workgroup(batch).set_paused(ShadowKind::Allocations, true);
    for step in steps {
        let batch = Batch { first_lane: step.first_lane, ..*batch };
        match step.is_barrier() {
            true => detector.fence(&batch, step.site, &step.lanes),
            false => drop(detector.check(&batch, &step.event())),
        }
    }
    detector.workgroup(batch).set_paused(ShadowKind::Allocations, false);
}

impl RaceFilter for Precedents {
    #[inline(always)]
    fn takes(
        &mut self,
        detector: &mut Detector<'_>,
        batch: &Batch,
        event: &AccessEvent<'_>,
    ) -> bool {
        batch.slot == 0
            && matches!(event.place, Place::Shared)
            && self.follows(detector, batch, event)
    }

    fn start(&mut self, detector: &mut Detector<'_>, batch: &Batch) {
        if batch.slot == 0 {
            self.begin_interval(detector, batch, true);
        }
    }

    fn fence(&mut self, detector: &mut Detector<'_>, batch: &Batch, site: SiteId, lanes: &Mask) {
        self.takes(detector, batch, &barrier_event(site, lanes));
    }

    #[inline]
    fn workgroup_barrier(&mut self, detector: &mut Detector<'_>, batch: &Batch, at: &[Arrival]) {
        let plan = detector.plan;
        if batch.slot != 0 {
            return;
        }
        if at.iter().any(|arrival| plan.rules.settles_shared_memory(&plan.kernel, arrival.site)) {
            self.end_interval(detector, batch);
            return self.begin_interval(detector, batch, false);
        }
        // Precedents know of no such barrier, so the rest of the interval goes without.
        if self.is_following {
            self.leave(detector, batch);
        }
        self.log.take_recorded();
    }

    fn end(&mut self, detector: &mut Detector<'_>, batch: &Batch) {
        if batch.slot == 0 {
            self.end_interval(detector, batch);
        }
    }
}
