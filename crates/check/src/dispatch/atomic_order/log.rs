//! Notes when each atomic in question ran, and finds those that two runs took in opposite orders.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warpscope_engine::{AccessEvent, Batch, Observer, Place};
use warpscope_kernel::{Kernel, SiteId};
use warpscope_memory::AllocationId;

use crate::dispatch::faults::InvocationIndex;

/// Later accesses are not noted. A run that takes the steps meant for it makes far fewer.
const MOST_ACCESSES: u32 = 1 << 22;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MemoryId {
    /// Of this workgroup.
    Shared(u64),
    Allocation(AllocationId),
}

type AtomicAddress = (MemoryId, u32);

pub struct AtomicLog<'a> {
    kernel: &'a Kernel,
    /// By site.
    is_in_question: Vec<bool>,
    /// Where and when each invocation ran each site, in order.
    accesses: FxHashMap<(InvocationIndex, SiteId), Vec<(AtomicAddress, u32)>>,
    now: u32,
}

/// Two accesses to one location, which came in one order in one run and in the other in another.
#[derive(Clone, Copy)]
pub struct Reversal {
    /// As in `Facts::non_commuting`: the load or the reset is first.
    pub sites: [SiteId; 2],
    pub invocations: [InvocationIndex; 2],
    /// `None` for shared memory.
    pub allocation: Option<AllocationId>,
    pub address: u32,
}

impl Reversal {
    pub fn crosses_workgroups(&self) -> bool {
        self.invocations[0].0 != self.invocations[1].0
    }
}

/// An access that both runs made.
#[derive(Clone, Copy)]
struct Matched {
    location: AtomicAddress,
    times: [u32; 2],
    site: SiteId,
    by: InvocationIndex,
}

impl<'a> AtomicLog<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        let mut is_in_question = vec![false; kernel.function.sites.len()];
        for site in kernel.facts.non_commuting.as_flattened() {
            is_in_question[site.index()] = true;
        }
        Self { kernel, is_in_question, accesses: FxHashMap::default(), now: 0 }
    }

    /// One for each pair of sites that has any: between workgroups if there is such a one, since
    /// its fix cures the others too.
    pub fn reversals(&self, other: &Self) -> Vec<Reversal> {
        let mut found: BTreeMap<[SiteId; 2], Reversal> = BTreeMap::new();
        for same in self.matched(other).chunk_by(|a, b| a.location == b.location) {
            // By site: of the accesses so far in this run, the one that came last in the other.
            let mut latest: BTreeMap<SiteId, Matched> = BTreeMap::new();
            for &access in same {
                let overtaken =
                    latest.values().filter(|earlier| earlier.times[1] > access.times[1]);
                for reversal in overtaken.filter_map(|&earlier| self.pair(earlier, access)) {
                    let rank =
                        |one: &Reversal| (Reverse(one.crosses_workgroups()), one.invocations);
                    let known = found.entry(reversal.sites).or_insert(reversal);
                    *known = std::cmp::min_by_key(*known, reversal, rank);
                }
                let known = latest.entry(access.site).or_insert(access);
                *known = std::cmp::max_by_key(*known, access, |one| one.times[1]);
            }
        }
        found.into_values().collect()
    }

    /// By location, and then in this run's order. An invocation's nth access at a site is the same
    /// in both runs if it is to the same location.
    fn matched(&self, other: &Self) -> Vec<Matched> {
        let mut matched = Vec::new();
        for (&(by, site), own) in &self.accesses {
            let both = own.iter().zip(other.accesses.get(&(by, site)).into_iter().flatten());
            let same = both.filter(|(a, b)| a.0 == b.0);
            matched.extend(same.map(|(a, b)| Matched {
                location: a.0,
                times: [a.1, b.1],
                site,
                by,
            }));
        }
        matched.sort_unstable_by_key(|access| (access.location, access.times));
        matched
    }

    /// `None` unless their sites are a pair that does not commute.
    fn pair(&self, a: Matched, b: Matched) -> Option<Reversal> {
        let is_listed = |pair: &[Matched; 2]| {
            self.kernel.facts.non_commuting.binary_search(&pair.map(|one| one.site)).is_ok()
        };
        let pair = [[a, b], [b, a]].into_iter().find(is_listed).filter(|_| a.by != b.by)?;
        let (memory, address) = a.location;
        Some(Reversal {
            sites: pair.map(|one| one.site),
            invocations: pair.map(|one| one.by),
            allocation: if let MemoryId::Allocation(id) = memory { Some(id) } else { None },
            address,
        })
    }
}

impl Observer for AtomicLog<'_> {
    fn ignores(&self, site: SiteId, _: Place<'_>) -> bool {
        !self.is_in_question[site.index()]
    }

    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        if self.ignores(event.site, event.place) || self.now >= MOST_ACCESSES {
            return;
        }
        for lane in event.lanes.lanes() {
            let by = batch.invocation(&self.kernel.geometry, lane);
            let memory = match event.place {
                Place::Shared => MemoryId::Shared(by.0),
                Place::Allocation(allocation) => MemoryId::Allocation(allocation.id()),
            };
            let access = ((memory, event.address(lane)), self.now);
            self.accesses.entry((by, event.site)).or_default().push(access);
            self.now += 1;
        }
    }
}
