//! Clears the sites whose mode conflicts with none that reaches their region: loads of memory that
//! nothing writes, and atomics on memory that only atomics of a wide enough scope touch.
//!
//! **Soundness.** Only accesses that conflict can race, and a region lists the mode of every site
//! whose indices, within their bounds, can reach it.

use warpscope_kernel::SiteId;

use super::{ProofInput, RaceProof};
use crate::dispatch::race::Shortcut;
use crate::dispatch::race::model::rules::Rules;
use crate::dispatch::race::shadow::regions::ShadowRegion;

pub struct NoConflict;

impl RaceProof for NoConflict {
    const SHORTCUT: Shortcut = Shortcut::NoConflict;

    fn new(_: &mut ProofInput<'_>, _: &[ShadowRegion]) -> Self {
        Self
    }

    fn clears(&self, _: usize, region: &ShadowRegion, site: SiteId, rules: &Rules) -> bool {
        rules.access(site).is_some_and(|rule| region.conflicts[rule.mode as usize] == 0)
    }
}
