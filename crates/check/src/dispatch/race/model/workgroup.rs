//! The state of one running workgroup, and what barriers and atomics do to it.

use warpscope_engine::{AccessEvent, Arrival, Batch};
use warpscope_kernel::{AccessKind, Atomic, Scope, SiteId};

use super::barriers::{BarrierOrder, Invocations};
use super::clock::{Clock, Time, TimeSource, TimeTable};
use super::handoff::{Carrier, GlobalHandoffs, HandoffContext, Handoffs};
use super::rules::Domain;
use crate::dispatch::race::RacePlan;
use crate::dispatch::race::shadow::Shadow;
use crate::dispatch::race::shadow::regions::allocation_of;

/// Shared memory's times are reused once there are this many, and all are settled.
const REWIND_AFTER: Time = 1 << 16;

/// The two kinds of memory that have separate shadows, and so separate times.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShadowKind {
    Shared,
    /// Buffers and images.
    Allocations,
}

impl ShadowKind {
    #[inline(always)]
    pub fn of(domain: Domain) -> Self {
        if domain == Domain::Shared { Self::Shared } else { Self::Allocations }
    }
}

/// Shared memory's shadow. To save clearing it, it outlives a workgroup, whose accesses then count
/// as settled for the next.
pub struct SharedShadow {
    pub times: TimeSource,
    /// By region.
    pub regions: Vec<Shadow>,
}

pub struct WorkgroupState {
    group: u64,
    pub shared: SharedShadow,
    /// By kind of memory: a filter has taken it over, so barriers need not be followed for it.
    is_paused: [bool; 2],
    /// By kind of memory.
    pub clocks: [Clock; 2],
    /// By domain.
    pub barriers: [BarrierOrder; 3],
    pub handoffs: [Handoffs; 3],
}

fn shared_shadows(plan: &RacePlan) -> Vec<Shadow> {
    let shared = plan.regions.all.iter().take_while(|region| region.allocation.is_none());
    shared.map(Shadow::new).collect()
}

impl WorkgroupState {
    pub fn new(plan: &RacePlan) -> Self {
        let times = TimeSource::new(TimeTable::default(), plan.position_bits);
        Self {
            group: 0,
            shared: SharedShadow { times, regions: shared_shadows(plan) },
            is_paused: [false; 2],
            clocks: Default::default(),
            barriers: Default::default(),
            handoffs: Default::default(),
        }
    }

    /// Memory that is paused stays so.
    pub fn start(&mut self, plan: &RacePlan, group: u64) {
        self.group = group;
        self.rewind_shared(plan);
        self.clocks.iter_mut().for_each(Clock::restart);
        for domain in self.domains(plan) {
            let now = self.tick(domain);
            self.barriers[domain as usize].restart(&plan.geometry, now);
            if plan.channels.exist(domain) {
                self.handoffs[domain as usize].restart(&plan.geometry);
            }
        }
    }

    /// While memory is paused, none of its accesses may be checked.
    #[inline]
    pub fn set_paused(&mut self, memory: ShadowKind, is_paused: bool) {
        self.is_paused[memory as usize] = is_paused;
    }

    /// Checks shared memory from here on, with all before settled.
    pub fn resume_shared(&mut self, plan: &RacePlan) {
        self.set_paused(ShadowKind::Shared, false);
        self.rewind_shared(plan);
        let now = self.tick(Domain::Shared);
        self.barriers[Domain::Shared as usize].restart(&plan.geometry, now);
    }

    /// All of shared memory must be settled.
    fn rewind_shared(&mut self, plan: &RacePlan) {
        let clock = &mut self.clocks[ShadowKind::Shared as usize];
        if clock.consecutive.end > REWIND_AFTER && !plan.channels.exist(Domain::Shared) {
            self.shared.times.rewind();
            self.shared.regions = shared_shadows(plan);
            *clock = Clock::default();
            self.barriers[Domain::Shared as usize].restart(&plan.geometry, clock.tick());
        }
    }

    #[inline]
    fn tick(&mut self, domain: Domain) -> Time {
        self.clocks[ShadowKind::of(domain) as usize].tick()
    }

    /// The domains in which it could race.
    #[inline]
    fn domains<'p>(&self, plan: &'p RacePlan) -> impl Iterator<Item = Domain> + use<'p> {
        let is_paused = self.is_paused;
        plan.domains
            .iter()
            .copied()
            .filter(move |&domain| !is_paused[ShadowKind::of(domain) as usize])
    }

    /// Runs `act` if the domain can be handed off.
    #[inline]
    fn hand_off(
        &mut self,
        plan: &RacePlan,
        globals: &mut [GlobalHandoffs; 3],
        domain: Domain,
        act: impl FnOnce(&mut Handoffs, &mut HandoffContext<'_>),
    ) {
        let index = domain as usize;
        if plan.channels.exist(domain) {
            let mut context = HandoffContext {
                geometry: &plan.geometry,
                global: &mut globals[index],
                barriers: &self.barriers[index],
                scopes: &plan.channels.scopes[index],
                has_relays: plan.channels.has_relays[index],
                group: self.group,
                now: self.clocks[ShadowKind::of(domain) as usize].consecutive.end,
            };
            act(&mut self.handoffs[index], &mut context);
        }
    }

    /// The acquiring half of a site's ordering.
    pub fn acquire(
        &mut self,
        plan: &RacePlan,
        globals: &mut [GlobalHandoffs; 3],
        site: SiteId,
        who: Invocations<'_>,
    ) {
        let Some(fence) = plan.rules.fence(site).filter(|fence| fence.acquires) else { return };
        for domain in self.domains(plan) {
            self.hand_off(plan, globals, domain, |handoffs, cx| match fence.scope(domain) {
                Some(scope) => handoffs.acquire(cx, who.positions(), scope),
                None => handoffs.relay_in(cx, who, fence.widest_scope()),
            });
        }
    }

    /// The releasing half.
    pub fn release(
        &mut self,
        plan: &RacePlan,
        globals: &mut [GlobalHandoffs; 3],
        site: SiteId,
        who: Invocations<'_>,
    ) {
        let Some(fence) = plan.rules.fence(site).filter(|fence| fence.releases) else { return };
        for domain in self.domains(plan) {
            match fence.scope(domain) {
                Some(Scope::Invocation) => {}
                Some(scope) => {
                    let now = self.tick(domain);
                    self.barriers[domain as usize].release(&plan.geometry, who, scope, now);
                    self.hand_off(plan, globals, domain, |handoffs, cx| {
                        handoffs.release(cx, who.positions(), scope)
                    });
                }
                None => self.hand_off(plan, globals, domain, |handoffs, cx| {
                    handoffs.relay_out(cx, who, fence.widest_scope())
                }),
            }
        }
    }

    pub fn subgroup_barrier(
        &mut self,
        plan: &RacePlan,
        globals: &mut [GlobalHandoffs; 3],
        who: Invocations<'_>,
    ) {
        for domain in self.domains(plan).filter(|&domain| plan.acquires[domain as usize]) {
            self.barriers[domain as usize].subgroup_barrier(&plan.geometry, who);
            self.hand_off(plan, globals, domain, |handoffs, cx| handoffs.subgroup_barrier(cx, who));
        }
    }

    /// A barrier that only some invocations reach is a finding of its own, and counts as if all
    /// had, so that it causes no others.
    ///
    /// Departure: it needs no acquire after it, so long as the kernel has one for the domain.
    #[inline]
    pub fn workgroup_barrier(
        &mut self,
        plan: &RacePlan,
        globals: &mut [GlobalHandoffs; 3],
        arrivals: &[Arrival],
    ) {
        for domain in self.domains(plan) {
            if !plan.acquires[domain as usize] {
                self.barriers[domain as usize].met = self.tick(domain);
                continue;
            }
            let fences = || arrivals.iter().filter_map(|arrival| plan.rules.fence(arrival.site));
            let released = fences().filter(|f| f.releases).filter_map(|f| f.scope(domain)).max();
            let everyone = 0..plan.geometry.invocations as usize;
            self.hand_off(plan, globals, domain, |handoffs, cx| {
                let acquired = fences().filter(|f| f.acquires).filter_map(|f| f.scope(domain));
                if let Some(scope) = acquired.max() {
                    handoffs.acquire(cx, everyone.clone(), scope);
                }
                if let Some(scope) =
                    released.filter(|&s| s > Scope::Invocation && handoffs.has_news())
                {
                    handoffs.release(cx, everyone, scope);
                }
                handoffs.workgroup_barrier(cx);
            });
            let now = self.tick(domain);
            let barriers = &mut self.barriers[domain as usize];
            barriers.workgroup_barrier(&plan.geometry, released, now);
            if domain == Domain::Shared && barriers.settled == now {
                self.rewind_shared(plan);
            }
        }
    }

    /// Passes hand-offs through an atomic. `time` is the atomic's own, if it got one.
    pub fn carry(
        &mut self,
        plan: &RacePlan,
        globals: &mut [GlobalHandoffs; 3],
        batch: &Batch,
        event: &AccessEvent<'_>,
        time: Option<Time>,
    ) {
        let access = plan.kernel.function.site(event.site).access();
        let Some((rule, access)) = plan.rules.access(event.site).zip(access) else { return };
        for domain in self.domains(plan) {
            let carrier = Carrier {
                event,
                allocation: allocation_of(event),
                first: batch.first_lane,
                scope: rule.atomicity.min(rule.domain.reach()),
                reads: plan.kernel.facts.result_used[event.site.index()],
                replaces: access.kind == AccessKind::Atomic(Atomic::Store),
                time: time.filter(|_| domain == rule.domain),
            };
            self.hand_off(plan, globals, domain, |handoffs, cx| handoffs.carry(cx, &carrier));
        }
    }
}
