//! One thread's race detector: takes the engine's events to the model and the shadow.

use warpscope_engine::{AccessEvent, Arrival, Batch, Mask, Place};
use warpscope_kernel::{Scope, SiteId};

use super::model::barriers::Invocations;
use super::model::check::AccessCheck;
use super::model::clock::{Time, TimeSource};
use super::model::handoff::GlobalHandoffs;
use super::model::tally::RaceTally;
use super::model::workgroup::{ShadowKind, WorkgroupState};
use super::plan::{RacePlan, SiteRole};
use super::shadow::Shadows;
use super::shadow::fast_path::FastPath;
use super::shadow::walk::walk;

pub struct Detector<'a> {
    pub(super) plan: &'a RacePlan,
    shadows: &'a Shadows,
    /// For accesses to allocations. Each workgroup's shared memory has its own.
    times: TimeSource,
    /// By slot.
    workgroups: Vec<WorkgroupState>,
    /// By domain.
    globals: [GlobalHandoffs; 3],
    pub tally: RaceTally,
    /// It ran out of room, and has checked nothing since.
    gave_up: bool,
    /// The most times that one workgroup has taken from `times`.
    most_times: u32,
}

impl<'a> Detector<'a> {
    pub fn new(plan: &'a RacePlan, shadows: &'a Shadows) -> Self {
        Self {
            plan,
            shadows,
            times: TimeSource::new(shadows.times.clone(), plan.position_bits),
            workgroups: Vec::new(),
            globals: Default::default(),
            tally: RaceTally::default(),
            gave_up: false,
            most_times: 0,
        }
    }

    /// Whether it lacked the room to check everything.
    pub fn is_incomplete(&self) -> bool {
        self.gave_up || self.tally.met_forgotten
    }

    /// Whether its thread has run any workgroup.
    pub fn has_started(&self) -> bool {
        !self.workgroups.is_empty()
    }

    pub(super) fn workgroup(&mut self, batch: &Batch) -> &mut WorkgroupState {
        &mut self.workgroups[batch.slot as usize]
    }

    pub(super) fn start(&mut self, batch: &Batch) {
        let (plan, slot) = (self.plan, batch.slot as usize);
        if slot >= self.workgroups.len() {
            self.workgroups.resize_with(slot + 1, || WorkgroupState::new(plan));
        }
        self.times.reserve(self.most_times);
        self.workgroups[slot].start(plan, batch.first_group);
    }

    pub(super) fn end(&mut self, batch: &Batch) {
        let count = self.workgroup(batch).clocks[ShadowKind::Allocations as usize].count;
        self.most_times = self.most_times.max(count);
    }

    /// `is_filtered` says that the access is known not to race. It may still order others.
    #[inline(always)]
    pub(super) fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>, is_filtered: bool) {
        match self.plan.roles[event.site.index()] {
            SiteRole::Access if !is_filtered => drop(self.check(batch, event)),
            SiteRole::Synchronisation => self.synchronise(batch, event, is_filtered),
            _ => {}
        }
    }

    #[inline(never)]
    fn synchronise(&mut self, batch: &Batch, event: &AccessEvent<'_>, is_filtered: bool) {
        if self.is_out_of_room() {
            return;
        }
        let (plan, slot) = (self.plan, batch.slot as usize);
        let who = |lanes| Invocations { first: batch.first_lane, lanes };
        self.workgroups[slot].release(plan, &mut self.globals, event.site, who(event.wrote));
        let can_race = !is_filtered && !plan.regions.of_site[event.site.index()].is_empty();
        let time = if can_race { self.check(batch, event) } else { None };
        let workgroup = &mut self.workgroups[slot];
        if plan.channels.carries(event.site) {
            workgroup.carry(plan, &mut self.globals, batch, event, time);
        }
        workgroup.acquire(plan, &mut self.globals, event.site, who(event.lanes));
    }

    fn is_out_of_room(&mut self) -> bool {
        self.gave_up |= self.globals.iter().any(|global| global.graph.is_full());
        self.gave_up
    }

    /// Compares an access with the shadow and records it there. Returns its time.
    #[inline(never)]
    pub(super) fn check(&mut self, batch: &Batch, event: &AccessEvent<'_>) -> Option<Time> {
        warpscope_engine::widest(
            #[inline(always)]
            || self.check_inlined(batch, event),
        )
    }

    #[inline(always)]
    fn check_inlined(&mut self, batch: &Batch, event: &AccessEvent<'_>) -> Option<Time> {
        let plan = self.plan;
        let rule = plan.rules.access(event.site).filter(|_| !self.gave_up)?;
        let WorkgroupState { shared, clocks, barriers, handoffs, .. } =
            &mut self.workgroups[batch.slot as usize];
        let (times, shadows) = match event.place {
            Place::Shared => (&mut shared.times, &shared.regions),
            Place::Allocation(_) => (&mut self.times, &self.shadows.regions),
        };
        let clock = &mut clocks[ShadowKind::of(rule.domain) as usize];
        let time = clock.time_of(times, batch.first_group, event.site);
        self.gave_up = time.is_none();
        let first = time? << plan.position_bits | batch.first_lane;
        let who = Invocations { first: batch.first_lane, lanes: event.lanes };
        barriers[rule.domain as usize].access(&plan.geometry, who);
        self.tally.event += 1;

        for (number, region) in plan.regions.of_event(event) {
            let mut check = AccessCheck {
                plan,
                region,
                shadow: &shadows[number],
                batch,
                event,
                rule,
                fast_path: FastPath::new(plan, clock, barriers, region, rule.mode, who),
                first,
                times,
                barriers,
                handoffs,
                globals: &mut self.globals,
                tally: &mut self.tally,
            };
            warpscope_engine::widest(
                #[inline(always)]
                || walk(&mut check),
            );
        }
        time
    }

    /// A memory barrier or a subgroup barrier.
    #[inline(never)]
    pub(super) fn fence(&mut self, batch: &Batch, site: SiteId, lanes: &Mask) {
        if self.is_out_of_room() {
            return;
        }
        let (plan, who) = (self.plan, Invocations { first: batch.first_lane, lanes });
        let workgroup = &mut self.workgroups[batch.slot as usize];
        workgroup.acquire(plan, &mut self.globals, site, who);
        workgroup.release(plan, &mut self.globals, site, who);
        let barrier = plan.kernel.function.site(site).barrier();
        if barrier.is_some_and(|barrier| barrier.execution == Some(Scope::Subgroup)) {
            workgroup.subgroup_barrier(plan, &mut self.globals, who);
        }
    }

    #[inline]
    pub(super) fn workgroup_barrier(&mut self, batch: &Batch, arrivals: &[Arrival]) {
        if !self.gave_up {
            let workgroup = &mut self.workgroups[batch.slot as usize];
            workgroup.workgroup_barrier(self.plan, &mut self.globals, arrivals);
        }
    }
}
