//! Finds the pairs of atomics that do not commute, and that belong to no protocol which copes with
//! either order, and the sites that the order of atomics can steer. Whether the order matters in a
//! dispatch is for a checker to try.

use rustc_hash::{FxHashMap, FxHashSet};

use super::divergence::Divergence;
use super::touch::Touch;
use crate::flow::Flow;
use crate::*;

/// What an atomic is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    /// It reads, and leaves the value as it is. In GLSL that is an addition of zero.
    Load,
    /// It writes a value that does not depend on the old one.
    Reset,
    /// An addition or a subtraction.
    Count,
    /// Any other update, such as a maximum.
    Combine,
    CompareExchange,
}

/// Atomics of one purpose on one variable or member.
struct Group<'f> {
    purpose: Purpose,
    members: Vec<Touch<'f>>,
}

/// Each pair has the load or the reset first.
pub(super) fn non_commuting(function: &Function, flow: &Flow, facts: &Facts) -> Vec<[SiteId; 2]> {
    use Purpose::*;
    let groups = groups(function, facts);
    let mut influences = FxHashMap::default();
    let mut depends = |site: SiteId, on: usize| {
        let is_member = |id| groups[on].members.iter().any(|member| member.site == id);
        influences.entry(on).or_insert_with(|| influence(function, flow, is_member))[site.index()]
    };
    let overlap = |a: &Group<'_>, b: &Group<'_>| {
        a.members.iter().any(|one| b.members.iter().any(|other| one.may_overlap(other)))
    };
    let is_fence = |site: &Site| site.barrier().is_some_and(|barrier| barrier.execution.is_none());
    let mut pairs = Vec::new();
    for (first, leading) in groups.iter().enumerate() {
        let others = || groups.iter().enumerate().filter(|(_, other)| overlap(leading, other));
        let has_partner = match leading.purpose {
            // A load that a compare-exchange could follow up is the start of a retry loop, and one
            // that decides whether to make a memory barrier is a poll.
            Load => {
                others().any(|(_, other)| other.purpose != Load)
                    && others().all(|(_, other)| other.purpose != CompareExchange)
                    && !function.live_sites().any(|(id, site)| is_fence(site) && depends(id, first))
            }
            Reset => true,
            _ => false,
        };
        for (second, other) in others().filter(|_| has_partner) {
            for (a, b) in cross(leading, other).filter(|(a, b)| a.may_overlap(b)) {
                let is_ticket = facts.result_used[b.site.index()];
                let is_paired = match (leading.purpose, other.purpose) {
                    // An unlock, or a reset by the last to arrive, follows from an update's result.
                    (Reset, Count | Combine | CompareExchange) => !depends(a.site, second),
                    // A load can be a cheap test of whether the update or the append is needed.
                    (Load, Combine) => !depends(b.site, first),
                    (Load, Count) => !(is_ticket && depends(b.site, first)),
                    // Between workgroups this is how a flag is polled, unless the store follows from
                    // the load, which makes it an update that others can overwrite.
                    (Load, Reset) => a.access.class == Class::Shared || depends(b.site, first),
                    _ => false,
                };
                pairs.extend(is_paired.then_some([a.site, b.site]));
            }
        }
    }
    pairs.sort();
    pairs.dedup();
    without_barrier_between(function, pairs)
}

/// See [`Facts::follows_arrival`]. A load of shared memory does not count: most follow a barrier,
/// and the others are polls or among the pairs that do not commute.
pub(super) fn follows_arrival(function: &Function, flow: &Flow, result_used: &[bool]) -> Vec<bool> {
    let atomics = Touch::all_in(function, 0..function.blocks.len())
        .filter_map(|touch| Some((purpose(function, &touch)? == Purpose::Load, touch)));
    let (loads, writes): (Vec<_>, Vec<_>) = atomics.partition(|(is_load, _)| *is_load);
    let polls = loads.iter().filter(|(_, load)| {
        load.access.class != Class::Shared && writes.iter().any(|(_, it)| it.may_overlap(load))
    });
    let sites = polls.chain(&writes).map(|(_, touch)| touch.site);
    let origins: FxHashSet<_> = sites.filter(|site| result_used[site.index()]).collect();
    match origins.is_empty() {
        true => vec![false; function.sites.len()],
        false => influence(function, flow, |site| origins.contains(&site)),
    }
}

fn cross<'g, 'f>(
    a: &'g Group<'f>,
    b: &'g Group<'f>,
) -> impl Iterator<Item = (&'g Touch<'f>, &'g Touch<'f>)> {
    a.members.iter().flat_map(|one| b.members.iter().map(move |other| (one, other)))
}

/// Leaves out the polls of waiting loops, and loads that acquire, which are polls too.
fn groups<'f>(function: &'f Function, facts: &Facts) -> Vec<Group<'f>> {
    let is_poll = |site| facts.waiting_loops.iter().any(|wait| wait.polls.contains(&site));
    let mut groups: Vec<Group<'_>> = Vec::new();
    for touch in Touch::all_in(function, 0..function.blocks.len()) {
        let Some(purpose) = purpose(function, &touch).filter(|_| !is_poll(touch.site)) else {
            continue;
        };
        let is_used = facts.result_used[touch.site.index()];
        if purpose == Purpose::Load && (!is_used || touch.access.orders_memory()) {
            continue;
        }
        let place = |one: &Touch<'_>| (one.access.target, one.access.memory().map(|m| m.offset));
        let is_alike =
            |g: &&mut Group<'_>| g.purpose == purpose && place(&g.members[0]) == place(&touch);
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.add(touch),
            None => groups.push(Group { purpose, members: vec![touch] }),
        }
    }
    groups
}

impl<'f> Group<'f> {
    /// The copies of a site in an unrolled loop become one member.
    fn add(&mut self, touch: Touch<'f>) {
        match self.members.iter_mut().find(|member| member.site == touch.site) {
            Some(Touch { bytes, .. }) => {
                *bytes = bytes.start.min(touch.bytes.start)..bytes.end.max(touch.bytes.end);
            }
            None => self.members.push(touch),
        }
    }
}

fn purpose(function: &Function, touch: &Touch<'_>) -> Option<Purpose> {
    let AccessKind::Atomic(atomic) = touch.access.kind else { return None };
    let is_zero = touch.constant_operand(function) == Some(0);
    Some(match atomic {
        Atomic::Load => Purpose::Load,
        Atomic::Update(Op::Add | Op::Sub | Op::Or | Op::Xor | Op::UMax) if is_zero => Purpose::Load,
        Atomic::Store | Atomic::Exchange => Purpose::Reset,
        Atomic::Update(Op::And | Op::UMin) if is_zero => Purpose::Reset,
        Atomic::Update(Op::Add | Op::Sub | Op::FAdd) => Purpose::Count,
        Atomic::Update(_) => Purpose::Combine,
        Atomic::CompareExchange => Purpose::CompareExchange,
    })
}

/// By site: whether it runs, or with what operands, depends on the results of some atomics.
/// Values are followed through shared and private variables too.
fn influence(function: &Function, flow: &Flow, is_origin: impl Fn(SiteId) -> bool) -> Vec<bool> {
    let mut relays: Vec<Target> = Vec::new();
    loop {
        let is_source = |i: &Instruction, _| {
            function.site_of(i).is_some_and(|(id, site)| {
                is_origin(id) || site.access().is_some_and(|access| relays.contains(&access.target))
            })
        };
        let dependence = Divergence::analyse(function, flow, is_source);
        let (mut influenced, known) = (vec![false; function.sites.len()], relays.len());
        for (index, block) in function.blocks.iter().enumerate() {
            for i in block.instructions.iter().filter(|i| dependence.steers(flow, i, index)) {
                let Some((id, site)) = function.site_of(i) else { continue };
                influenced[id.index()] = true;
                if let Some(access) = site.access()
                    && access.kind == AccessKind::Store
                    && matches!(access.class, Class::Shared | Class::Private)
                    && !relays.contains(&access.target)
                {
                    relays.push(access.target);
                }
            }
        }
        if relays.len() == known {
            return influenced;
        }
    }
}

/// Drops the pairs in shared memory that a workgroup barrier always separates.
fn without_barrier_between(function: &Function, mut pairs: Vec<[SiteId; 2]>) -> Vec<[SiteId; 2]> {
    let mut leading: Vec<SiteId> = pairs.iter().map(|pair| pair[0]).collect();
    leading.dedup();
    if leading.is_empty() {
        return pairs;
    }
    // Past 64 sites several share a bit, which only keeps more pairs.
    let bit = |site| leading.binary_search(&site).map_or(0, |place| 1 << (place % 64));
    let stops = |site| function.site(site).barrier().is_some_and(Barrier::stops_workgroup);
    let near = function.marks_in_intervals(stops, bit);
    let is_shared = |site| function.site(site).access().is_some_and(|a| a.class == Class::Shared);
    pairs.retain(|&[a, b]| !is_shared(a) || near[b.index()] & bit(a) != 0);
    pairs
}
