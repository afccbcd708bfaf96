//! Filters, which learn during a run that accesses cannot race, and keep them from the detector.

mod exclusive;
mod first_workgroup;
mod interval_log;
mod precedents;
mod recent;
mod speculation;

use exclusive::Exclusive;
use first_workgroup::FirstWorkgroup;
use precedents::Precedents;
pub use speculation::Speculation;
use warpscope_engine::{AccessEvent, Arrival, Batch, Mask, Place};
use warpscope_kernel::{Class, SiteId};

use super::plan::SiteRole;
use super::{Detector, RacePlan, Shadows};

/// A filter hears of each event before the detector does, except that a workgroup has started in
/// the detector first. It may pause the detector, or give it events that it had held back.
#[allow(unused_variables)]
trait RaceFilter {
    /// Whether it takes all of a site's accesses in the workgroups that have yet to start, so that
    /// the engine need not report them.
    fn takes_all(&self, memory: Place<'_>) -> bool {
        false
    }

    /// Whether it takes an access, which the detector then does not check.
    fn takes(
        &mut self,
        detector: &mut Detector<'_>,
        batch: &Batch,
        event: &AccessEvent<'_>,
    ) -> bool;

    fn start(&mut self, detector: &mut Detector<'_>, batch: &Batch) {}

    /// A memory barrier or a subgroup barrier.
    fn fence(&mut self, detector: &mut Detector<'_>, batch: &Batch, site: SiteId, lanes: &Mask) {}

    fn workgroup_barrier(&mut self, detector: &mut Detector<'_>, batch: &Batch, at: &[Arrival]) {}

    fn end(&mut self, detector: &mut Detector<'_>, batch: &Batch) {}
}

/// One thread's detector, behind the filters that suit the dispatch.
pub struct FilteredDetector<'a> {
    pub detector: Detector<'a>,
    first_workgroup: Option<FirstWorkgroup>,
    precedents: Option<Precedents>,
    spare_precedents: Option<Precedents>,
    exclusive: Option<Exclusive<'a>>,
}

impl<'a> FilteredDetector<'a> {
    pub fn new(
        plan: &'a RacePlan,
        shadows: &'a Shadows,
        speculation: &'a Speculation,
        groups: u64,
    ) -> Self {
        let first_workgroup = FirstWorkgroup::new(plan);
        Self {
            detector: Detector::new(plan, shadows),
            // Both would take shared memory, so this waits until the other has failed.
            precedents: Precedents::new(plan, groups).filter(|_| first_workgroup.is_none()),
            spare_precedents: Precedents::new(plan, groups).filter(|_| first_workgroup.is_some()),
            first_workgroup,
            exclusive: Exclusive::new(plan, speculation),
        }
    }

    /// Offers something to each filter, until one answers true.
    #[inline(always)]
    fn any(
        &mut self,
        mut offer: impl FnMut(&mut dyn RaceFilter, &mut Detector<'a>) -> bool,
    ) -> bool {
        let Self { detector, first_workgroup, precedents, exclusive, .. } = self;
        first_workgroup.as_mut().is_some_and(|filter| offer(filter, detector))
            || precedents.as_mut().is_some_and(|filter| offer(filter, detector))
            || exclusive.as_mut().is_some_and(|filter| offer(filter, detector))
    }

    #[inline(always)]
    fn tell(&mut self, mut tell: impl FnMut(&mut dyn RaceFilter, &mut Detector<'a>)) {
        self.any(|filter, detector| {
            tell(filter, detector);
            false
        });
    }

    /// Whether it can do without a site's events in the workgroups that have yet to start.
    pub fn ignores(&self, site: SiteId, memory: Place<'_>) -> bool {
        match self.detector.plan.roles[site.index()] {
            SiteRole::Access => {
                self.first_workgroup.as_ref().is_some_and(|it| it.takes_all(memory))
            }
            role => role == SiteRole::None,
        }
    }

    /// Whether no access is left for a barrier to order.
    pub fn ignores_barriers(&self) -> bool {
        let plan = self.detector.plan;
        let is_shared_taken =
            self.first_workgroup.as_ref().is_some_and(|it| it.takes_all(Place::Shared));
        plan.roles.iter().zip(&plan.kernel.function.sites).all(|(role, site)| match role {
            SiteRole::None | SiteRole::Fence => true,
            SiteRole::Access => {
                is_shared_taken && site.access().is_some_and(|it| it.class == Class::Shared)
            }
            SiteRole::Synchronisation => false,
        })
    }

    pub fn start(&mut self, batch: &Batch) {
        let has_failed = |it: &mut FirstWorkgroup| batch.slot == 0 && it.has_failed(&self.detector);
        if self.first_workgroup.take_if(has_failed).is_some() {
            self.precedents = self.spare_precedents.take();
        }
        self.detector.start(batch);
        self.tell(|filter, detector| filter.start(detector, batch));
    }

    pub fn end(&mut self, batch: &Batch) {
        self.tell(|filter, detector| filter.end(detector, batch));
        self.detector.end(batch);
    }

    #[inline(always)]
    pub fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        if self.detector.plan.roles[event.site.index()] != SiteRole::None {
            let is_filtered = self.any(|filter, detector| filter.takes(detector, batch, event));
            self.detector.access(batch, event, is_filtered);
        }
    }

    /// Lanes reach a barrier of any kind.
    #[inline(always)]
    pub fn barrier(&mut self, batch: &Batch, site: SiteId, lanes: &Mask) {
        if self.detector.plan.roles[site.index()] == SiteRole::Fence {
            self.tell(|filter, detector| filter.fence(detector, batch, site, lanes));
            self.detector.fence(batch, site, lanes);
        }
    }

    #[inline]
    pub fn workgroup_barrier(&mut self, batch: &Batch, arrivals: &[Arrival]) {
        self.tell(|filter, detector| filter.workgroup_barrier(detector, batch, arrivals));
        self.detector.workgroup_barrier(batch, arrivals);
    }

    /// Once the run has ended: compares what the threads have speculated on.
    pub fn finish<'t>(threads: impl Iterator<Item = &'t mut Self>)
    where
        'a: 't,
    {
        Exclusive::compare(threads.filter_map(|thread| thread.exclusive.take()));
    }
}
