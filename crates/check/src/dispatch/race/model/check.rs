//! Decides by the whole model whether an access races with those that one cell remembers, and
//! which of them the cell must go on remembering.

use warpscope_engine::{AccessEvent, Batch, set_bits};
use warpscope_kernel::{MAX_LANES, Scope, SiteId};

use super::barriers::BarrierOrder;
use super::clock::{Epoch, Time, TimeSource};
use super::handoff::{GlobalHandoffs, Handoffs};
use super::rules::{AccessRule, Domain, Mode};
use super::tally::{RaceCause, RaceTally, RacingAccess, Witness};
use crate::dispatch::race::RacePlan;
use crate::dispatch::race::shadow::Shadow;
use crate::dispatch::race::shadow::fast_path::FastPath;
use crate::dispatch::race::shadow::page::{PAGE_CELLS, Remoteness, ShadowPage};
use crate::dispatch::race::shadow::regions::ShadowRegion;

/// One event, in one region.
pub struct AccessCheck<'a> {
    pub plan: &'a RacePlan,
    pub region: &'a ShadowRegion,
    pub shadow: &'a Shadow,
    pub batch: &'a Batch,
    pub event: &'a AccessEvent<'a>,
    pub rule: &'a AccessRule,
    /// `None` where that shortcut is off.
    pub fast_path: Option<FastPath>,
    /// The epoch of the event's lane 0.
    pub first: Epoch,
    pub times: &'a mut TimeSource,
    pub barriers: &'a [BarrierOrder; 3],
    pub handoffs: &'a [Handoffs; 3],
    pub globals: &'a mut [GlobalHandoffs; 3],
    pub tally: &'a mut RaceTally,
}

/// An access that a cell remembers, looked up and seen from a new one.
struct Earlier<'a> {
    epoch: Epoch,
    time: Time,
    position: u32,
    /// The first workgroup of its batch.
    group: u64,
    site: SiteId,
    rule: &'a AccessRule,
    /// Workgroups that share a batch count as one here. They have no barriers.
    distance: Scope,
}

impl<'a> AccessCheck<'a> {
    /// Checks and records one lane's access, and is true if it has no race. `cell` counts from the
    /// start of the region.
    #[inline(never)]
    pub fn visit(&mut self, page: &mut ShadowPage, cell: usize, lane: usize) -> bool {
        let (new, in_page, mode) = (self.first + lane as u32, cell % PAGE_CELLS, self.rule.mode);
        let conflicts = self.region.conflicts[mode as usize];
        if !page.overflow.is_empty() && self.has_settled_for_good(page, in_page) {
            self.shadow.drop_overflow(page, in_page);
        }
        let mut worst = None;
        for other in set_bits(conflicts.into()).map(|other| Mode::ALL[other]) {
            for old in page.epochs(in_page, other) {
                if !self.is_plainly_ordered(old, new, other) {
                    worst = worst.max(self.compare(old, cell, lane));
                }
            }
        }
        self.tally.met_forgotten |= worst.is_none() && conflicts & page.forgotten != 0;
        match (mode, worst) {
            // Whatever races with those accesses from now on races with this write too.
            (Mode::Write, None) => self.shadow.drop_overflow(page, in_page),
            // That is only a warning, which must not hide a later error with the other store.
            (Mode::Write, Some(RaceCause::SameValue))
            | (Mode::Read | Mode::AtomicRead | Mode::AtomicWrite, _) => {
                self.keep_last(page, in_page, new);
            }
            (Mode::Write, Some(_)) => {}
        }
        page.last_mut(mode)[in_page] = new;
        worst.is_none()
    }

    /// Whether all accesses to a cell are ordered before all that are to come. Only in shared
    /// memory can a workgroup know that.
    fn has_settled_for_good(&self, page: &ShadowPage, cell: usize) -> bool {
        let settled = self.barriers[Domain::Shared as usize].settled;
        self.region.allocation.is_none()
            && page
                .last
                .iter()
                .flatten()
                .all(|last| last[cell] >> self.plan.position_bits < settled)
    }

    /// A test that needs no look-up. False says nothing.
    #[inline]
    fn is_plainly_ordered(&self, old: Epoch, new: Epoch, mode: Mode) -> bool {
        match &self.fast_path {
            Some(fast_path) => fast_path.precedes(old, new, mode),
            // Shared memory's shadow still holds the accesses of the workgroups before.
            None if self.region.allocation.is_none() => {
                old >> self.plan.position_bits < self.barriers[Domain::Shared as usize].settled
            }
            None => old == 0,
        }
    }

    /// The new access is about to replace the cell's last of its mode. Keeps that one too, if a
    /// later access could race with it and not with the new one.
    fn keep_last(&mut self, page: &mut ShadowPage, cell: usize, new: Epoch) {
        let mode = self.rule.mode;
        let last = page.last_mut(mode)[cell];
        let of_last = self.remoteness(last, new);
        if of_last == Remoteness::Ordered {
            return;
        }
        let furthest = &mut page.furthest_mut(mode)[cell];
        let of_furthest = self.remoteness(*furthest, new);
        let third = if of_last >= of_furthest { std::mem::replace(furthest, last) } else { last };
        // With two workgroups among the kept, any conflicting access is an error already, unless
        // a hand-off can order it after both.
        let two_suffice = !self.region.keeps_all
            || of_furthest == Remoteness::Ordered
            || of_last.max(of_furthest) == Remoteness::OtherWorkgroup
                && !self.plan.channels.cross_workgroups();
        if two_suffice {
            return;
        }
        let earlier = self.look_up(third, new);
        if !self.barriers_order(&earlier) {
            let shadow = self.shadow;
            shadow.overflow(page, cell, mode, third, |old| {
                self.remoteness(old, new) == Remoteness::Ordered
            });
        }
    }

    /// Hand-offs are left out, since searching them for every read would be slow.
    fn remoteness(&mut self, old: Epoch, new: Epoch) -> Remoteness {
        if self.is_plainly_ordered(old, new, self.rule.mode) {
            return Remoteness::Ordered;
        }
        let earlier = self.look_up(old, new);
        let is_seen = self.region.coherent || !self.rule.mode.writes();
        match earlier.distance {
            Scope::Invocation => Remoteness::Ordered,
            Scope::Device => Remoteness::OtherWorkgroup,
            _ if is_seen && self.barriers_order(&earlier) => Remoteness::Ordered,
            _ if earlier.time < self.barriers[earlier.rule.domain as usize].met => {
                Remoteness::BeforeBarrier
            }
            Scope::Subgroup => Remoteness::SameSubgroup,
            Scope::Workgroup => Remoteness::OtherSubgroup,
        }
    }

    fn position(&self, epoch: Epoch) -> u32 {
        epoch & ((1 << self.plan.position_bits) - 1)
    }

    fn look_up(&mut self, epoch: Epoch, new: Epoch) -> Earlier<'a> {
        let (time, position) = (epoch >> self.plan.position_bits, self.position(epoch));
        let (group, site) = self.times.look_up(time);
        let rule = self.plan.rules.access(site).expect("only accesses get times");
        let distance =
            self.distance((group, position), (self.batch.first_group, self.position(new)));
        Earlier { epoch, time, position, group, site, rule, distance }
    }

    /// The narrowest scope that holds two invocations, each as a workgroup and a position in it.
    fn distance(&self, a: (u64, u32), b: (u64, u32)) -> Scope {
        match a.1 ^ b.1 {
            _ if a.0 != b.0 => Scope::Device,
            0 => Scope::Invocation,
            differing if differing < self.plan.geometry.subgroup_size => Scope::Subgroup,
            _ => Scope::Workgroup,
        }
    }

    fn barriers_order(&self, earlier: &Earlier<'_>) -> bool {
        let barriers = &self.barriers[earlier.rule.domain as usize];
        match earlier.distance {
            Scope::Invocation => true,
            Scope::Device => false,
            distance => barriers.order(earlier.time, earlier.position, distance),
        }
    }

    /// Tallies the race if there is one, and returns its cause.
    fn compare(&mut self, old: Epoch, cell: usize, lane: usize) -> Option<RaceCause> {
        let new = self.first + lane as u32;
        let (earlier, position) = (self.look_up(old, new), self.position(new));
        let invocation = |first_group, position: u32| {
            Batch { first_group, ..Batch::default() }
                .invocation(&self.plan.geometry, position as usize)
        };
        let (a, b) = (
            invocation(earlier.group, earlier.position),
            invocation(self.batch.first_group, position),
        );
        let distance = self.distance(a, b);
        let cause = self.cause(&earlier, position, distance)?;
        let released = self.barriers[earlier.rule.domain as usize].released(Scope::Workgroup);
        let witness = Witness {
            cause: if self.stores_same_value(&earlier, lane) {
                RaceCause::SameValue
            } else {
                cause
            },
            distance,
            allocation: self.region.allocation,
            address: self.region.start + ((cell as u32) << self.region.shift),
            earlier: RacingAccess { group: a.0, local_index: a.1, site: earlier.site },
            later: RacingAccess { group: b.0, local_index: b.1, site: self.event.site },
            released: earlier.distance < Scope::Device
                && earlier.time < released.of(earlier.position),
        };
        self.tally.add(witness, lane);
        Some(witness.cause)
    }

    /// Why an earlier access that conflicts races with the one at `position`, if it does.
    fn cause(
        &mut self,
        earlier: &Earlier<'_>,
        position: u32,
        distance: Scope,
    ) -> Option<RaceCause> {
        let (first, second) = (earlier.rule, self.rule);
        if distance == Scope::Invocation || first.atomicity.min(second.atomicity) >= distance {
            return None;
        }
        let domain = first.domain as usize;
        let acquired = self.handoffs[domain].acquired(position);
        let by_barriers = self.barriers_order(earlier);
        let graph = &mut self.globals[domain].graph;
        if by_barriers || graph.contains(acquired, earlier.group, earlier.time, earlier.position) {
            self.tally.relied_on_handoff |= !by_barriers;
            // Departure: a later write need not be coherent, and nor need a read before a write.
            let needs_to_see = second.mode != Mode::Write;
            let is_seen =
                first.available >= distance && (!needs_to_see || second.visible >= distance);
            return (first.mode.writes() && !is_seen).then_some(RaceCause::NotCoherent);
        }
        let met = distance < Scope::Device && earlier.time < self.barriers[domain].met;
        Some(match (first.mode.is_atomic() && second.mode.is_atomic(), met) {
            (true, _) => RaceCause::NarrowAtomic,
            (_, true) if first.mode.writes() => RaceCause::Unfenced,
            (_, true) => RaceCause::UnfencedRead,
            _ => RaceCause::Unordered,
        })
    }

    /// Whether both accesses are plain stores of one value. The earlier is in memory by now, unless
    /// it is a lane of the same event.
    fn stores_same_value(&self, earlier: &Earlier<'_>, lane: usize) -> bool {
        let is_plain = |rule: &AccessRule| rule.mode == Mode::Write && rule.whole_vector.is_none();
        let store = self.event.store.filter(|_| is_plain(earlier.rule) && is_plain(self.rule));
        let Some(store) = store else { return false };
        let other = earlier.epoch.wrapping_sub(self.first) as usize;
        let same_event = other != lane
            && other < MAX_LANES as usize
            && self.event.lanes.contains(other)
            && self.event.address(other) == self.event.address(lane);
        if same_event { store.lanes_agree(other, lane) } else { store.matches_memory(lane) }
    }
}
