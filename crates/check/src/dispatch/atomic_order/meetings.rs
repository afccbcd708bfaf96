//! Notices in the checked run whether both atomics of a pair in shared memory ran between the same
//! two workgroup barriers. The code alone often cannot tell, as where a loop skips a barrier only
//! on its last lap. If a barrier always lay between them, no other order can reverse them.

use warpscope_engine::Batch;
use warpscope_kernel::{Class, Kernel, SiteId};

pub struct Meetings {
    /// By site: its own bit, and the bits of those that it is paired with. Past 64 sites several
    /// share a bit, which only makes more seem to meet.
    bits: Vec<(u64, u64)>,
    /// By slot: the sites that its workgroup has run since its last barrier.
    since_barrier: Vec<u64>,
    pub has_met: bool,
}

pub fn is_shared(kernel: &Kernel, site: SiteId) -> bool {
    kernel.function.site(site).access().is_some_and(|access| access.class == Class::Shared)
}

impl Meetings {
    /// `None` if the kernel has no such pair.
    pub fn new(kernel: &Kernel) -> Option<Self> {
        let pairs = kernel.facts.non_commuting.iter().filter(|pair| is_shared(kernel, pair[0]));
        let mut sites: Vec<_> = pairs.clone().flatten().copied().collect();
        sites.sort();
        sites.dedup();
        let mut bits = vec![(0, 0); sites.last()?.index() + 1];
        let bit = |site| sites.binary_search(&site).map_or(0, |place| 1 << (place % 64));
        for (site, other) in pairs.flat_map(|&[a, b]| [(a, b), (b, a)]) {
            bits[site.index()] = (bit(site), bits[site.index()].1 | bit(other));
        }
        Some(Self { bits, since_barrier: Vec::new(), has_met: false })
    }

    pub fn needs(&self, site: SiteId) -> bool {
        !self.has_met && self.bits.get(site.index()).is_some_and(|bits| bits.0 != 0)
    }

    /// A workgroup starts, or passes a barrier.
    pub fn restart(&mut self, batch: &Batch) {
        let slot = batch.slot as usize;
        self.since_barrier.resize(self.since_barrier.len().max(slot + 1), 0);
        self.since_barrier[slot] = 0;
    }

    #[inline]
    pub fn access(&mut self, batch: &Batch, site: SiteId) {
        if let Some(&(own, partners)) = self.bits.get(site.index()) {
            let seen = &mut self.since_barrier[batch.slot as usize];
            *seen |= own;
            self.has_met |= *seen & partners != 0;
        }
    }
}
