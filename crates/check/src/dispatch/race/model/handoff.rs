//! Follows one domain's accesses from a release, through atomics, to an acquire.
//!
//! An atomic that writes attaches to its address all that its invocation has released. An atomic
//! that reads there has *seen* that, and its invocation's next acquire orders it before all that
//! follows. Each scope has its own attachments, since a hand-off reaches only as far as its
//! narrowest step.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_engine::AccessEvent;
use warpscope_kernel::{Geometry, Scope};
use warpscope_memory::AllocationId;

use super::barriers::{BarrierOrder, Invocations, SCOPES, level};
use super::clock::Time;
use super::graph::{AccessSet, OwnAccesses, SyncGraph};

const EMPTY: AccessSet = AccessSet::EMPTY;

/// Where an atomic is, and whose view of it: a subgroup's number, or `u32::MAX` for any wider.
type FlagAddress = (Option<AllocationId>, u32, u32);

/// What the atomics at each address carry to whoever reads them.
type Attachments = FxHashMap<FlagAddress, AccessSet>;

/// What a thread's workgroups have in common.
#[derive(Default)]
pub struct GlobalHandoffs {
    pub graph: SyncGraph,
    /// At the scope of the device.
    attached: Attachments,
}

/// What one invocation knows of other invocations' accesses. The arrays are by scope.
#[derive(Clone, Copy, Default)]
struct KnownAccesses {
    /// Ordered before all that it does next.
    acquired: AccessSet,
    /// The same as of its last release, which a control barrier passes on.
    acquired_at_release: AccessSet,
    /// Read by its atomics, and waiting for an acquire.
    seen: [AccessSet; 3],
    /// What it had seen at its last acquire of any storage class.
    relayed: [AccessSet; 3],
    /// What its atomics carry beside its own accesses.
    released: [AccessSet; 3],
}

/// One workgroup's part.
#[derive(Default)]
pub struct Handoffs {
    /// By position.
    invocations: Vec<KnownAccesses>,
    /// By scope: what barriers have published, once asked for.
    published: [Option<AccessSet>; 3],
    /// What invocations had released to the dispatch before a barrier, beyond their own accesses.
    pooled: AccessSet,
    /// Some invocation knows something that the others have not been told of.
    has_news: bool,
    /// At scopes within the workgroup.
    attached: Attachments,
}

/// The surroundings of one event.
pub struct HandoffContext<'a> {
    pub geometry: &'a Geometry,
    pub global: &'a mut GlobalHandoffs,
    pub barriers: &'a BarrierOrder,
    /// Those at which the domain can be handed off.
    pub scopes: &'a [Scope],
    /// The kernel has fences for other storage classes, which could pass a hand-off on.
    pub has_relays: bool,
    pub group: u64,
    pub now: Time,
}

impl HandoffContext<'_> {
    fn scopes_within(&self, widest: Scope) -> impl Iterator<Item = Scope> + Clone + use<> {
        let scopes = SCOPES.map(|scope| self.scopes.contains(&scope).then_some(scope));
        scopes.into_iter().flatten().filter(move |&scope| scope <= widest)
    }

    fn union(&mut self, a: AccessSet, b: AccessSet) -> AccessSet {
        self.global.graph.union(a, b)
    }

    fn union_of(
        &mut self,
        all: &[KnownAccesses],
        part: impl Fn(&KnownAccesses) -> AccessSet,
    ) -> AccessSet {
        // From the last, since a later lane has mostly heard all that an earlier one has.
        let distinct = all.chunk_by(|a, b| part(a) == part(b)).rev().map(|same| part(&same[0]));
        distinct.fold(EMPTY, |all, set| self.union(all, set))
    }

    fn add(
        &mut self,
        base: AccessSet,
        positions: Range<usize>,
        which: Option<OwnAccesses>,
    ) -> AccessSet {
        let (graph, when) = (&mut self.global.graph, (self.group, self.now));
        which.map_or(base, |which| graph.add(base, when, positions, which))
    }

    fn subgroup_of(&self, position: usize) -> Range<usize> {
        let size = self.geometry.subgroup_size as usize;
        let first = position / size * size;
        first..(first + size).min(self.geometry.invocations as usize)
    }
}

/// An atomic that may carry a hand-off.
pub struct Carrier<'a> {
    pub event: &'a AccessEvent<'a>,
    pub allocation: Option<AllocationId>,
    /// The position of lane 0.
    pub first: u32,
    pub scope: Scope,
    /// Its result is used.
    pub reads: bool,
    /// It is a store, which ends the release sequence that an update would continue.
    ///
    /// Departure: a plain store to the same address does not end it.
    pub replaces: bool,
    /// Its own time, if it is of this domain and could race.
    pub time: Option<Time>,
}

/// What one lane of an atomic does. Neighbouring lanes that do the same are taken together.
#[derive(Clone, Copy, PartialEq)]
struct Message {
    address: FlagAddress,
    writes: bool,
    /// The invocation has made a release at this scope.
    has_released: bool,
    /// Its own accesses before this are released, and no barrier has published them yet.
    own_before: Time,
    others: AccessSet,
}

impl Handoffs {
    pub fn restart(&mut self, geometry: &Geometry) {
        self.invocations.clear();
        self.invocations.resize(geometry.invocations as usize, KnownAccesses::default());
        (self.published, self.pooled, self.has_news) = Default::default();
        self.attached.clear();
    }

    pub fn acquired(&self, position: u32) -> AccessSet {
        self.invocations.get(position as usize).map_or(EMPTY, |one| one.acquired)
    }

    pub fn has_news(&self) -> bool {
        self.has_news
    }

    pub fn acquire(
        &mut self,
        cx: &mut HandoffContext<'_>,
        who: impl Iterator<Item = usize>,
        at: Scope,
    ) {
        let scopes = cx.scopes_within(at);
        for position in who {
            let one = &mut self.invocations[position];
            for level in scopes.clone().map(level) {
                let seen = std::mem::take(&mut one.seen[level]);
                if seen != EMPTY {
                    (one.acquired, self.has_news) = (cx.union(one.acquired, seen), true);
                    if cx.has_relays {
                        one.relayed[level] = cx.union(one.relayed[level], seen);
                    }
                }
            }
        }
    }

    pub fn release(
        &mut self,
        cx: &mut HandoffContext<'_>,
        who: impl Iterator<Item = usize>,
        at: Scope,
    ) {
        let published = self.published(cx, Scope::Workgroup);
        let by_subgroup = cx.barriers.published(Scope::Subgroup);
        let by_subgroup = cx.barriers.subgroups_met.then(|| cx.global.graph.snapshot(by_subgroup));
        let (mut subgroup, mut by_barriers) = (0..0, published);
        for position in who {
            if let Some(which) = by_subgroup.filter(|_| !subgroup.contains(&position)) {
                subgroup = cx.subgroup_of(position);
                by_barriers = cx.add(published, subgroup.clone(), which);
            }
            let one = &mut self.invocations[position];
            let known = cx.union(by_barriers, one.acquired);
            one.acquired_at_release = one.acquired;
            for level in 0..=level(at) {
                one.released[level] = cx.union(known, one.relayed[level]);
                self.has_news |= one.released[level] != EMPTY;
            }
        }
    }

    /// An acquire of another storage class. It orders nothing of this domain for the invocation,
    /// but lets a later release pass on what it has seen.
    ///
    /// Departure: the model also wants the first release and the last acquire to name that class.
    pub fn relay_in(&mut self, cx: &mut HandoffContext<'_>, who: Invocations<'_>, at: Scope) {
        for level in cx.scopes_within(at).map(level) {
            for position in who.positions() {
                let one = &mut self.invocations[position];
                one.relayed[level] = cx.union(one.relayed[level], one.seen[level]);
                self.has_news |= one.relayed[level] != EMPTY;
            }
        }
    }

    /// A release of another storage class. It covers none of the invocation's own accesses.
    pub fn relay_out(&mut self, cx: &mut HandoffContext<'_>, who: Invocations<'_>, at: Scope) {
        for level in cx.scopes_within(at).map(level) {
            for position in who.positions() {
                let one = &mut self.invocations[position];
                one.released[level] = cx.union(one.released[level], one.relayed[level]);
                self.has_news |= one.released[level] != EMPTY;
            }
        }
    }

    fn published(&mut self, cx: &mut HandoffContext<'_>, scope: Scope) -> AccessSet {
        *self.published[level(scope)].get_or_insert_with(|| {
            let which = cx.global.graph.snapshot(cx.barriers.published(scope));
            let pooled = if scope == Scope::Device { self.pooled } else { EMPTY };
            cx.add(pooled, 0..cx.geometry.invocations as usize, which)
        })
    }

    pub fn subgroup_barrier(&mut self, cx: &mut HandoffContext<'_>, who: Invocations<'_>) {
        if self.has_news {
            who.subgroups(cx.geometry).for_each(|subgroup| self.share(cx, subgroup));
        }
    }

    /// Departure: what any invocation released before the barrier is carried by any invocation's
    /// atomic after it, with no further release.
    pub fn workgroup_barrier(&mut self, cx: &mut HandoffContext<'_>) {
        self.published = Default::default();
        if std::mem::take(&mut self.has_news) {
            self.share(cx, 0..cx.geometry.invocations as usize);
            let released = cx.union_of(&self.invocations, |one| one.released[level(Scope::Device)]);
            self.pooled = cx.union(self.pooled, released);
        }
    }

    /// These invocations meet at a control barrier. What one has seen, any of them may acquire.
    fn share(&mut self, cx: &mut HandoffContext<'_>, positions: Range<usize>) {
        let all = &mut self.invocations[positions];
        let (mut seen, mut relayed) = ([EMPTY; 3], [EMPTY; 3]);
        for level in cx.scopes_within(Scope::Device).map(level) {
            seen[level] = cx.union_of(all, |one| one.seen[level]);
            relayed[level] = cx.union_of(all, |one| one.relayed[level]);
        }
        let passed = cx.union_of(all, |one| one.acquired_at_release);
        for one in all {
            // What it had acquired by its last release is part of `passed`.
            let own = if one.acquired == one.acquired_at_release { EMPTY } else { one.acquired };
            (one.seen, one.relayed, one.acquired) = (seen, relayed, cx.union(own, passed));
        }
    }

    /// Takes an atomic's lanes in the order in which they ran: each sees what is attached to its
    /// address, and then attaches what it has released.
    pub fn carry(&mut self, cx: &mut HandoffContext<'_>, carrier: &Carrier<'_>) {
        for scope in cx.scopes_within(carrier.scope) {
            let published = if scope == Scope::Device { self.published(cx, scope) } else { EMPTY };
            let mut lanes = carrier.event.lanes.lanes().peekable();
            while let Some(lane) = lanes.next() {
                let message_of = |lane| self.message(cx, carrier, scope, lane);
                let (message, mut end) = (message_of(lane), lane + 1);
                while lanes.next_if(|&next| next == end && message_of(next) == message).is_some() {
                    end += 1;
                }
                let positions = carrier.first as usize + lane..carrier.first as usize + end;
                let message = Message { others: cx.union(published, message.others), ..message };
                self.take_turns(cx, carrier, scope, positions, message);
            }
        }
    }

    fn message(
        &self,
        cx: &HandoffContext<'_>,
        carrier: &Carrier<'_>,
        at: Scope,
        lane: usize,
    ) -> Message {
        let position = carrier.first + lane as u32;
        let subgroup = position / cx.geometry.subgroup_size;
        let viewer = if at == Scope::Subgroup { subgroup } else { u32::MAX };
        let released = cx.barriers.released(at).of(position);
        let is_published = released <= cx.barriers.published(at).of(position);
        Message {
            address: (carrier.allocation, carrier.event.address(lane), viewer),
            writes: carrier.event.wrote.contains(lane),
            has_released: released != 0,
            own_before: if is_published { 0 } else { released },
            others: self.invocations[position as usize].released[level(at)],
        }
    }

    /// Consecutive invocations with the same message take their turns at its address.
    fn take_turns(
        &mut self,
        cx: &mut HandoffContext<'_>,
        carrier: &Carrier<'_>,
        scope: Scope,
        positions: Range<usize>,
        Message { address, writes, has_released, own_before, others }: Message,
    ) {
        let attached = if scope == Scope::Device { &cx.global.attached } else { &self.attached };
        let before = attached.get(&address).copied().unwrap_or_default();
        // Departure: the atomic itself is handed off after a fence too, not only where it is the
        // release, so that the receiver may reset the counter with a plain store.
        let atomic = carrier.time.filter(|_| has_released || others != EMPTY).unwrap_or(0);
        let own = (writes && own_before | atomic != 0)
            .then_some(OwnAccesses::Before { time: own_before, atomic });
        let after = match (writes, carrier.replaces) {
            (false, _) => before,
            (true, true) => cx.add(others, positions.end - 1..positions.end, own),
            (true, false) => {
                let base = cx.union(before, others);
                cx.add(base, positions.clone(), own)
            }
        };
        if after != before {
            let across = scope == Scope::Device;
            (if across { &mut cx.global.attached } else { &mut self.attached })
                .insert(address, after);
        }
        if !carrier.reads || after == EMPTY {
            return;
        }
        for (turn, one) in self.invocations[positions].iter_mut().enumerate() {
            let there = match turn {
                0 => before,
                _ if own.is_some() => after.limited_to(turn),
                _ => after,
            };
            one.seen[level(scope)] = cx.union(one.seen[level(scope)], there);
        }
        self.has_news = true;
    }
}
