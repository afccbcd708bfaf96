//! The races found so far, grouped by their two sites.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use warpscope_engine::Mask;
use warpscope_findings::Severity;
use warpscope_kernel::{Scope, SiteId};
use warpscope_memory::AllocationId;

/// Why two accesses race, the mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RaceCause {
    /// Plain stores of one value.
    SameValue,
    /// A read, a control barrier that does not cover its storage class, and then a write.
    UnfencedRead,
    /// They are ordered, but the write need not be seen.
    NotCoherent,
    /// Atomics whose scope does not hold them both.
    NarrowAtomic,
    /// A control barrier lies between them, but does not cover their storage class.
    Unfenced,
    Unordered,
}

/// One side of a race.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RacingAccess {
    pub group: u64,
    pub local_index: u32,
    pub site: SiteId,
}

#[derive(Clone, Copy, Debug)]
pub struct Witness {
    pub cause: RaceCause,
    /// The narrowest scope that holds both.
    pub distance: Scope,
    pub allocation: Option<AllocationId>,
    /// A byte that both touch.
    pub address: u32,
    pub earlier: RacingAccess,
    pub later: RacingAccess,
    /// The earlier invocation made a memory barrier after its access. Known within a workgroup.
    pub released: bool,
}

impl Witness {
    pub fn severity(&self) -> Severity {
        match self.cause {
            RaceCause::SameValue | RaceCause::UnfencedRead => Severity::Warning,
            RaceCause::NotCoherent if self.distance < Scope::Device => Severity::Warning,
            _ => Severity::Error,
        }
    }

    /// The least is shown: the worst, at the greatest distance, since its fix cures the nearer
    /// ones too. The rest makes the choice independent of which thread ran which workgroup.
    pub fn rank(&self) -> impl Ord + use<> {
        let racers = (self.earlier.min(self.later), self.earlier.max(self.later));
        let worst = Reverse((self.severity(), self.distance, self.cause));
        (worst, racers.0.group, racers.1.group, self.allocation, self.address, racers)
    }
}

#[derive(Clone, Debug)]
pub struct Race {
    pub witness: Witness,
    /// The accesses that raced with one before them.
    pub count: u64,
    /// The last event, and its lanes that have been counted.
    counted: (u64, Mask),
}

#[derive(Default)]
pub struct RaceTally {
    pub races: FxHashMap<(SiteId, SiteId), Race>,
    /// How many were in shared memory.
    pub in_shared: u64,
    /// Some race was between workgroups.
    pub has_crossed_workgroups: bool,
    /// Some access could not be compared with all before it, since the shadow had no room for them.
    pub met_forgotten: bool,
    /// Only a hand-off ordered some two accesses, so in another order they might race.
    pub relied_on_handoff: bool,
    /// Numbers the events.
    pub event: u64,
}

impl RaceTally {
    pub fn add(&mut self, witness: Witness, lane: usize) {
        let (a, b) = (witness.earlier.site, witness.later.site);
        self.in_shared += u64::from(witness.allocation.is_none());
        self.has_crossed_workgroups |= witness.distance == Scope::Device;
        let blank = || Race { witness, count: 0, counted: (0, Mask::NONE) };
        let race = self.races.entry((a.min(b), a.max(b))).or_insert_with(blank);
        if race.counted.0 != self.event {
            race.counted = (self.event, Mask::NONE);
        }
        race.count += u64::from(!race.counted.1.contains(lane));
        race.counted.1.insert(lane);
        if witness.rank() < race.witness.rank() {
            race.witness = witness;
        }
    }

    /// Counts more of a race in shared memory that it has had, with no better witness.
    pub fn repeat_shared(&mut self, sites: (SiteId, SiteId), count: u64) {
        self.in_shared += count;
        self.races.entry(sites).and_modify(|race| race.count += count);
    }
}
