//! Clears the stores to shared memory whose bytes no other invocation touches between the same two
//! barriers, as when each fills its own part of a tile. It then clears the accesses that conflict
//! only with such stores, and those that cannot run in this dispatch.
//!
//! **Soundness.** As in `intervals`, two accesses can race only if their sites share an interval.
//! The [`Forecast`] shows that a store meets every access of those intervals, its own included,
//! only within one invocation. Any other site is cleared only if all that it conflicts with are, so
//! it touches no byte that has a race, and leaving it out changes no witness.

use rustc_hash::FxHashMap;
use warpscope_forecast::{Among, Forecast, Reach};
use warpscope_kernel::SiteId;

use super::owners::MOST_ACCESSES;
use super::{ProofInput, RaceProof};
use crate::dispatch::race::Shortcut;
use crate::dispatch::race::model::rules::{Mode, Rules};
use crate::dispatch::race::shadow::regions::ShadowRegion;

#[derive(Default)]
pub struct SharedOwners {
    /// By region, for those in shared memory: the sites, in order.
    cleared: Vec<Vec<SiteId>>,
}

/// The watched accesses to shared memory that can run.
struct SharedAccesses<'r> {
    rules: &'r Rules,
    /// What each site touches, where that is known.
    reaches: FxHashMap<SiteId, Option<Vec<Reach>>>,
    /// A bit for each site. Past 64 several share one, and only seem to have more neighbours.
    bits: Vec<u64>,
    /// By site: the bits of those in its intervals.
    neighbours: Vec<u64>,
}

impl<'r> SharedAccesses<'r> {
    fn new(input: &mut ProofInput<'r>, shared: &[ShadowRegion]) -> Self {
        let (kernel, rules, forecast) = (input.kernel, input.rules, input.forecast());
        let (mut reaches, mut count) = (FxHashMap::default(), 0);
        let mut bits = vec![0; kernel.function.sites.len()];
        for (block, instruction) in forecast.live_instructions() {
            let Some((site, _)) = kernel.function.site_of(instruction) else { continue };
            if !shared.iter().any(|region| region.sites.binary_search(&site).is_ok()) {
                continue;
            }
            if bits[site.index()] == 0 {
                bits[site.index()] = 1 << (reaches.len() % u64::BITS as usize);
            }
            count += 1;
            let is_exact = rules.access(site).is_some_and(|rule| rule.whole_vector.is_none());
            let known: &mut Option<Vec<_>> = reaches.entry(site).or_insert(Some(Vec::new()));
            *known =
                known.take().filter(|_| is_exact && count <= MOST_ACCESSES).and_then(|mut all| {
                    all.extend(forecast.reaches(block, instruction)?);
                    Some(all)
                });
        }
        let settles = |site| rules.settles_shared_memory(kernel, site);
        let neighbours = kernel.function.marks_in_intervals(settles, |site| bits[site.index()]);
        Self { rules, reaches, bits, neighbours }
    }

    fn mode(&self, site: SiteId) -> Mode {
        self.rules.access(site).expect("only accesses are watched").mode
    }

    /// The sites in a site's intervals that it conflicts with. One that cannot run has none.
    fn rivals(&self, region: &ShadowRegion, site: SiteId) -> impl Iterator<Item = SiteId> {
        let near = if self.bits[site.index()] == 0 { 0 } else { self.neighbours[site.index()] };
        let conflicts = region.conflicts[self.mode(site) as usize];
        let sites = region.sites.iter().copied();
        sites.filter(move |&it| {
            near & self.bits[it.index()] != 0 && conflicts & self.mode(it).bit() != 0
        })
    }

    fn are_apart(&self, forecast: &mut Forecast<'_>, a: SiteId, b: SiteId) -> bool {
        let (Some(a), Some(b)) = (&self.reaches[&a], &self.reaches[&b]) else { return false };
        !a.iter().any(|a| b.iter().any(|b| forecast.may_meet(a, b, Among::Workgroup)))
    }

    fn cleared(&self, forecast: &mut Forecast<'_>, region: &ShadowRegion) -> Vec<SiteId> {
        let (mut stores, mut all) = (region.sites.clone(), region.sites.clone());
        stores.retain(|&site| {
            self.mode(site) == Mode::Write
                && self.rivals(region, site).all(|rival| self.are_apart(forecast, site, rival))
        });
        let is_own_store = |site: SiteId| stores.binary_search(&site).is_ok();
        all.retain(|&site| is_own_store(site) || self.rivals(region, site).all(is_own_store));
        all
    }
}

impl RaceProof for SharedOwners {
    const SHORTCUT: Shortcut = Shortcut::SharedOwners;

    fn new(input: &mut ProofInput<'_>, regions: &[ShadowRegion]) -> Self {
        let shared = &regions[..regions.partition_point(|region| region.allocation.is_none())];
        if shared.is_empty() {
            return Self::default();
        }
        let accesses = SharedAccesses::new(input, shared);
        Self { cleared: shared.iter().map(|it| accesses.cleared(input.forecast(), it)).collect() }
    }

    fn clears(&self, number: usize, _: &ShadowRegion, site: SiteId, _: &Rules) -> bool {
        self.cleared.get(number).is_some_and(|sites| sites.binary_search(&site).is_ok())
    }
}
