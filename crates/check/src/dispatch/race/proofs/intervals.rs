//! Clears the loads and atomics of shared memory that a barrier separates from every access that
//! they conflict with, as when a tile is filled, then read, and then filled again.
//!
//! **Soundness.** A workgroup barrier that releases and acquires shared memory orders all before it
//! with all after it. So two accesses can race only if their sites lie in one interval between such
//! barriers, and the kernel's control flow shows which do. That takes the invocations of a
//! workgroup to pass the same barriers. Where they do not, that is reported as an error of its own.

use warpscope_kernel::SiteId;

use super::{ProofInput, RaceProof};
use crate::dispatch::race::Shortcut;
use crate::dispatch::race::model::rules::{Mode, Rules};
use crate::dispatch::race::shadow::regions::ShadowRegion;

pub struct Intervals {
    /// By site: the regions and modes of the accesses in its intervals, as given by [`bits`].
    neighbours: Vec<u64>,
}

/// Moves a set of modes to a region's place in a word. Regions that come to share a place only
/// seem to have more neighbours.
fn bits(region: usize, modes: u8) -> u64 {
    u64::from(modes) << (region * Mode::ALL.len() % u64::BITS as usize)
}

impl RaceProof for Intervals {
    const SHORTCUT: Shortcut = Shortcut::Intervals;

    fn new(
        ProofInput { kernel, rules, .. }: &mut ProofInput<'_>,
        regions: &[ShadowRegion],
    ) -> Self {
        let shared = &regions[..regions.partition_point(|region| region.allocation.is_none())];
        if shared.is_empty() {
            return Self { neighbours: Vec::new() };
        }
        let mut marks = vec![0; kernel.function.sites.len()];
        for (number, region) in shared.iter().enumerate() {
            for &site in &region.sites {
                let modes = rules.access(site).map_or(0, |rule| rule.mode.bit());
                marks[site.index()] |= bits(number, modes);
            }
        }
        let settles = |site| rules.settles_shared_memory(kernel, site);
        Self { neighbours: kernel.function.marks_in_intervals(settles, |site| marks[site.index()]) }
    }

    fn clears(&self, number: usize, region: &ShadowRegion, site: SiteId, rules: &Rules) -> bool {
        let rule = rules.access(site).filter(|_| region.allocation.is_none());
        rule.is_some_and(|rule| {
            self.neighbours[site.index()] & bits(number, region.conflicts[rule.mode as usize]) == 0
        })
    }
}
