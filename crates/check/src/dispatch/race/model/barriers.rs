//! What barriers have ordered within one workgroup, for one domain.
//!
//! It takes two steps. A memory barrier *releases* an invocation's accesses so far, and the next
//! control barrier *publishes* what has been released to all who meet there. Both are kept as a
//! reading of the workgroup's clock for each invocation, which covers its accesses below that.

use std::ops::Range;

use warpscope_engine::Mask;
use warpscope_kernel::{Geometry, Scope};

use super::clock::Time;
use crate::dispatch::runs::LaneRuns;

/// A time for each invocation, stored as one while they are all the same.
#[derive(Clone, Default)]
pub struct InvocationTimes {
    all: Time,
    /// Empty, or by position. `all` counts where it is later.
    each: Vec<Time>,
}

impl InvocationTimes {
    #[inline]
    pub fn of(&self, position: u32) -> Time {
        self.each.get(position as usize).map_or(self.all, |&time| time.max(self.all))
    }

    /// The time, if it is the same for all.
    pub fn common(&self) -> Option<Time> {
        let first = self.of(0);
        self.each.iter().all(|&time| time.max(self.all) == first).then_some(first)
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.each)
    }

    #[inline]
    fn set_all(&mut self, time: Time) {
        self.all = time;
        self.each.clear();
    }

    fn each_mut(&mut self, geometry: &Geometry) -> &mut [Time] {
        self.each.resize(geometry.invocations as usize, 0);
        &mut self.each
    }

    fn set(&mut self, geometry: &Geometry, who: Invocations<'_>, time: Time) {
        if who.is_everyone(geometry) {
            return self.set_all(time);
        }
        let each = &mut self.each_mut(geometry)[who.first as usize..];
        LaneRuns::new(who.lanes, &Mask::ALL).iter().for_each(|run| each[run].fill(time));
    }

    fn catch_up(&mut self, geometry: &Geometry, other: &Self) {
        self.all = self.all.max(other.all);
        if !other.each.is_empty() {
            let pairs = self.each_mut(geometry).iter_mut().zip(&other.each);
            pairs.for_each(|(time, other)| *time = (*time).max(*other));
        }
    }
}

/// Some invocations of a workgroup, as lanes of one batch.
#[derive(Clone, Copy)]
pub struct Invocations<'a> {
    /// The position of lane 0 in its workgroup.
    pub first: u32,
    pub lanes: &'a Mask,
}

impl Invocations<'_> {
    pub fn positions(self) -> impl Iterator<Item = usize> + use<> {
        let first = self.first as usize;
        self.lanes.lanes().map(move |lane| first + lane)
    }

    /// The positions of each subgroup that has a lane here.
    pub fn subgroups(self, geometry: &Geometry) -> impl Iterator<Item = Range<usize>> {
        let (size, end) = (geometry.subgroup_size as usize, geometry.invocations as usize);
        let starts = (0..geometry.lanes_per_batch as usize).step_by(size);
        let starts = starts.filter(move |&start| self.lanes.subgroup(start, size) != 0);
        starts.map(move |start| self.first as usize + start).map(move |at| at..end.min(at + size))
    }

    fn is_everyone(self, geometry: &Geometry) -> bool {
        self.lanes.count() == geometry.invocations
    }

    #[inline]
    fn batch(self, geometry: &Geometry) -> usize {
        if self.first == 0 { 0 } else { (self.first / geometry.lanes_per_batch) as usize }
    }
}

#[derive(Clone, Default)]
pub struct BarrierOrder {
    /// All accesses before this are ordered before all that are to come.
    pub settled: Time,
    /// When the workgroup last met at a barrier, whatever that ordered.
    pub met: Time,
    /// There has been a subgroup barrier.
    pub subgroups_met: bool,
    /// By batch: the lanes with accesses that they have not released to the workgroup.
    unreleased: Vec<Mask>,
    /// By scope, from `Subgroup` up: each invocation's last release.
    released: [InvocationTimes; 3],
    /// What barriers have passed on of those releases: to the invocation's subgroup, to its
    /// workgroup, and to whoever the workgroup hands off to.
    published: [InvocationTimes; 3],
}

/// The scopes that hold more than one invocation.
pub const SCOPES: [Scope; 3] = [Scope::Subgroup, Scope::Workgroup, Scope::Device];

/// A scope's place in [`SCOPES`].
pub fn level(scope: Scope) -> usize {
    scope as usize - 1
}

impl BarrierOrder {
    pub fn restart(&mut self, geometry: &Geometry, now: Time) {
        (self.settled, self.met, self.subgroups_met) = (now, now, false);
        self.unreleased.clear();
        self.unreleased.resize(geometry.batches_per_group as usize, Mask::NONE);
        self.released.iter_mut().chain(&mut self.published).for_each(|times| times.set_all(0));
    }

    #[inline]
    pub fn access(&mut self, geometry: &Geometry, who: Invocations<'_>) {
        self.unreleased[who.batch(geometry)] |= *who.lanes;
    }

    /// A memory barrier, which orders nothing until a control barrier or an atomic passes it on.
    pub fn release(&mut self, geometry: &Geometry, who: Invocations<'_>, scope: Scope, now: Time) {
        for reached in SCOPES.into_iter().filter(|&reached| reached <= scope) {
            let released = &mut self.released[level(reached)];
            released.set(geometry, who, now);
            if self.subgroups_met && !who.is_everyone(geometry) {
                // It releases what its subgroup has passed to it, too.
                let (each, passed) = (released.each_mut(geometry), &self.published[0]);
                for position in who.subgroups(geometry).flatten() {
                    each[position] = each[position].max(passed.of(position as u32));
                }
            }
        }
        if scope >= Scope::Workgroup {
            self.unreleased[who.batch(geometry)] &= !*who.lanes;
        }
    }

    pub fn subgroup_barrier(&mut self, geometry: &Geometry, who: Invocations<'_>) {
        self.subgroups_met = true;
        let (released, published) = (&self.released[0], &mut self.published[0]);
        if who.is_everyone(geometry) {
            return published.catch_up(geometry, released);
        }
        let each = published.each_mut(geometry);
        who.positions().for_each(|position| each[position] = released.of(position as u32));
    }

    /// `scope` is how far the barrier itself releases.
    #[inline]
    pub fn workgroup_barrier(&mut self, geometry: &Geometry, scope: Option<Scope>, now: Time) {
        for reached in SCOPES {
            let (released, published) =
                (&mut self.released[level(reached)], &mut self.published[level(reached)]);
            if Some(reached) <= scope {
                released.set_all(now);
                published.set_all(now);
            } else {
                published.catch_up(geometry, released);
            }
        }
        self.met = now;
        if scope >= Some(Scope::Workgroup) || self.unreleased.iter().all(Mask::is_empty) {
            self.unreleased.fill(Mask::NONE);
            self.settled = now;
        }
    }

    /// Whether barriers order an access before all that an invocation this far from it does next.
    pub fn order(&self, time: Time, position: u32, distance: Scope) -> bool {
        time < self.settled
            || (SCOPES[..2].iter())
                .any(|&scope| scope >= distance && time < self.published(scope).of(position))
    }

    /// A time before which all accesses of each of these lanes' subgroups are published within it.
    #[inline(always)]
    pub fn settled_in_subgroups(&self, geometry: &Geometry, who: Invocations<'_>) -> Time {
        let InvocationTimes { all, each } = &self.published[0];
        let mut least = if each.is_empty() || !self.subgroups_met { 0 } else { u32::MAX };
        if least != 0 {
            for subgroup in who.subgroups(geometry) {
                least = each[subgroup].iter().fold(least, |least, &time| least.min(time));
            }
        }
        least.max(*all)
    }

    pub fn published(&self, scope: Scope) -> &InvocationTimes {
        &self.published[level(scope)]
    }

    pub fn released(&self, scope: Scope) -> &InvocationTimes {
        &self.released[level(scope)]
    }
}
