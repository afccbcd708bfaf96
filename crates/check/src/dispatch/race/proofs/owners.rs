//! Clears a buffer or an image in which no two invocations can touch the same byte, unless both
//! only read it or are atomic. That covers `data[id] += 1`, a store at the invocation's own
//! coordinates, a row for each invocation, and a loop in which the grid strides over the data.
//!
//! **Soundness.** The [`Forecast`] gives the bytes of every access that can run in this dispatch,
//! whatever the data and the schedule. Each pair that conflicts, an access with itself included, is
//! shown to meet only within one invocation, whose accesses never race with each other.

use rustc_hash::FxHashSet;
use warpscope_forecast::{Among, Forecast, Reach};
use warpscope_kernel::SiteId;

use super::{ProofInput, RaceProof};
use crate::dispatch::race::Shortcut;
use crate::dispatch::race::model::rules::{Mode, Rules};
use crate::dispatch::race::shadow::regions::ShadowRegion;

/// The pairs of more accesses than this would take too long.
pub(super) const MOST_ACCESSES: usize = 256;

pub struct Owners {
    /// By region.
    is_proven: Vec<bool>,
}

impl RaceProof for Owners {
    const SHORTCUT: Shortcut = Shortcut::Owners;

    fn new(input: &mut ProofInput<'_>, regions: &[ShadowRegion]) -> Self {
        let is_proven = |region: &ShadowRegion| region.allocation.is_some() && prove(input, region);
        Self { is_proven: regions.iter().map(is_proven).collect() }
    }

    fn clears(&self, number: usize, _: &ShadowRegion, _: SiteId, _: &Rules) -> bool {
        self.is_proven[number]
    }
}

fn prove(input: &mut ProofInput<'_>, region: &ShadowRegion) -> bool {
    let (function, rules, forecast) = (&input.kernel.function, input.rules, input.forecast());
    let (mut seen, mut count) = (FxHashSet::default(), 0);
    let mut accesses: Vec<(Mode, Reach)> = Vec::new();
    for (block, instruction) in forecast.live_instructions() {
        let site = function.site_of(instruction).map(|(site, _)| site);
        let site = site.filter(|site| region.sites.binary_search(site).is_ok());
        let Some(rule) = site.and_then(|site| rules.access(site)) else { continue };
        count += 1;
        let is_tractable = rule.whole_vector.is_none() && count <= MOST_ACCESSES;
        let Some(reaches) = is_tractable.then(|| forecast.reaches(block, instruction)).flatten()
        else {
            return false;
        };
        for reach in reaches.into_iter().filter(|reach| lies_in(reach, region)) {
            if seen.insert((rule.mode, reach.clone())) {
                accesses.push((rule.mode, reach));
                if last_may_race(forecast, region, &accesses) {
                    return false;
                }
            }
        }
    }
    true
}

fn lies_in(reach: &Reach, region: &ShadowRegion) -> bool {
    reach.allocation == region.allocation
        && region.start < reach.bytes.end
        && (reach.bytes.start as usize) < region.start as usize + region.bytes()
}

fn last_may_race(
    forecast: &mut Forecast<'_>,
    region: &ShadowRegion,
    all: &[(Mode, Reach)],
) -> bool {
    all.last().is_some_and(|(mode, new)| {
        let mut rivals = all.iter().filter(|it| region.conflicts[*mode as usize] & it.0.bit() != 0);
        rivals.any(|(_, old)| forecast.may_meet(old, new, Among::Dispatch))
    })
}
