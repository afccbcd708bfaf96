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
//!
//! A sequence that has races can be a precedent too, so that a faulty kernel is not much slower. A
//! later workgroup that repeats it exactly has the same races, so their counts are added again. Its
//! witnesses would lose to those of the earlier workgroup. Two stores must not be among the races,
//! since their values decide the cause. Any other workgroup goes to the detector.

use warpscope_engine::{AccessEvent, Arrival, Batch, Mask, Place};
use warpscope_kernel::SiteId;

use super::RaceFilter;
use super::interval_log::{IntervalLog, KnownRaces, LoggedEvent, barrier_event};
use crate::dispatch::race::model::rules::{Domain, Mode};
use crate::dispatch::race::model::tally::RaceTally;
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
        if self.is_following
            && let Some(races) = self.log.known_races()
        {
            if races.group < batch.first_group && self.log.has_repeated_all() {
                detector.plan.shortcuts.note(Shortcut::KnownRaces);
                races.counts.iter().for_each(|&(sites, n)| detector.tally.repeat_shared(sites, n));
            } else {
                self.leave(detector, batch);
            }
        }
        if self.is_following {
            self.log.confirm();
        } else if let Some(steps) = self.log.take_recorded() {
            match detector.tally.in_shared == self.races_before {
                true => self.learn(detector, batch, steps),
                false => self.learn_races(detector, batch, steps),
            }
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
            let trial = rehearse(detector, batch, &wider);
            (trial.in_shared == 0 && !trial.met_forgotten).then_some(wider)
        });
        self.log.adopt(wider.unwrap_or(steps), None);
    }

    /// Makes steps that had races the precedent, if the addresses alone decide those.
    #[cold]
    fn learn_races(&mut self, detector: &mut Detector<'_>, batch: &Batch, steps: Vec<LoggedEvent>) {
        let plan = detector.plan;
        if !plan.shortcuts.allow(Shortcut::KnownRaces) {
            return;
        }
        let RaceTally { races, met_forgotten, .. } = rehearse(detector, batch, &steps);
        let stores = |site| plan.rules.access(site).is_some_and(|rule| rule.mode == Mode::Write);
        if !met_forgotten && !races.keys().any(|&(a, b)| stores(a) && stores(b)) {
            let counts = races.into_iter().map(|(sites, race)| (sites, race.count)).collect();
            self.log.adopt(steps, Some(KnownRaces { group: batch.first_group, counts }));
        }
    }
}

/// The races that steps would have. They stay out of the detector's own tally.
fn rehearse(detector: &mut Detector<'_>, batch: &Batch, steps: &[LoggedEvent]) -> RaceTally {
    let real = std::mem::take(&mut detector.tally);
    replay(detector, batch, steps);
    std::mem::replace(&mut detector.tally, real)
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
