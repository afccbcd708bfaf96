//! Proofs, made before a dispatch runs, that some sites cannot race in a region. Those sites are
//! not watched there. A site that is watched nowhere can run as machine code, with no events.

mod intervals;
mod no_conflict;
mod owners;

use warpscope_engine::Launch;
use warpscope_kernel::{Kernel, SiteId};

use super::model::rules::Rules;
use super::shadow::regions::{ShadowRegion, ShadowRegions};
use super::{Shortcut, Shortcuts};

/// What a proof may look at.
pub struct ProofInput<'a> {
    pub kernel: &'a Kernel,
    pub rules: &'a Rules,
    pub launch: &'a Launch<'a>,
}

trait RaceProof {
    const SHORTCUT: Shortcut;

    fn new(input: &ProofInput<'_>, regions: &[ShadowRegion]) -> Self;

    /// Whether no access of this site races with any access in the region of this number,
    /// whatever the data and the schedule.
    fn clears(&self, number: usize, region: &ShadowRegion, site: SiteId, rules: &Rules) -> bool;
}

/// Leaves each region only the sites that no proof clears, and drops the regions that have none.
pub fn apply(input: &ProofInput<'_>, shortcuts: &Shortcuts, regions: &mut ShadowRegions) {
    apply_one::<no_conflict::NoConflict>(input, shortcuts, &mut regions.all);
    apply_one::<owners::Owners>(input, shortcuts, &mut regions.all);
    apply_one::<intervals::Intervals>(input, shortcuts, &mut regions.all);
    regions.index_by_site();
}

fn apply_one<P: RaceProof>(
    input: &ProofInput<'_>,
    shortcuts: &Shortcuts,
    regions: &mut Vec<ShadowRegion>,
) {
    if !shortcuts.allow(P::SHORTCUT) {
        return;
    }
    let proof = P::new(input, regions);
    for (number, region) in regions.iter_mut().enumerate() {
        let mut sites = std::mem::take(&mut region.sites);
        let before = sites.len();
        sites.retain(|&site| !proof.clears(number, region, site, input.rules));
        if sites.len() < before {
            shortcuts.note(P::SHORTCUT);
        }
        region.sites = sites;
    }
    regions.retain(|region| !region.sites.is_empty());
}
