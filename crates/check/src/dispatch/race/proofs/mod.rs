//! Proofs, made before a dispatch runs, that some sites cannot race in a region. Those sites are
//! not watched there. A site that is watched nowhere can run as machine code, with no events.

mod intervals;
mod no_conflict;
mod owners;
mod shared_owners;

use warpscope_engine::Launch;
use warpscope_forecast::{Forecast, Reading, Written};
use warpscope_kernel::{Kernel, SiteId};

use super::model::rules::{Mode, Rules};
use super::shadow::regions::{ShadowRegion, ShadowRegions};
use super::{Inputs, Shortcut, Shortcuts};

/// What a proof may look at.
pub struct ProofInput<'a> {
    kernel: &'a Kernel,
    rules: &'a Rules,
    launch: &'a Launch<'a>,
    written: Option<Written>,
    forecast: Option<Forecast<'a>>,
}

impl<'a> ProofInput<'a> {
    /// No proof has dropped any of the `regions` yet.
    pub fn new(
        kernel: &'a Kernel,
        rules: &'a Rules,
        launch: &'a Launch<'a>,
        regions: &[ShadowRegion],
        inputs: Inputs,
    ) -> Self {
        let writes = Mode::Write.bit() | Mode::AtomicWrite.bit();
        let written = regions.iter().filter(|region| region.modes & writes != 0).filter_map(|it| {
            let end = u32::try_from(it.start as usize + it.bytes()).unwrap_or(u32::MAX);
            Some((it.allocation?, it.start..end))
        });
        let written = (inputs == Inputs::Read).then(|| written.collect());
        Self { kernel, rules, launch, written, forecast: None }
    }

    /// It is made when it is first needed.
    pub fn forecast(&mut self) -> &mut Forecast<'a> {
        let new = || Forecast::new(self.kernel, self.launch, self.written.take());
        self.forecast.get_or_insert_with(new)
    }

    /// The words of memory on which the proofs rest.
    pub fn into_readings(self) -> Vec<Reading> {
        self.forecast.map(|forecast| forecast.readings).unwrap_or_default()
    }
}

trait RaceProof {
    const SHORTCUT: Shortcut;

    fn new(input: &mut ProofInput<'_>, regions: &[ShadowRegion]) -> Self;

    /// Whether no access of this site races with any access in the region of this number,
    /// whatever the data and the schedule.
    fn clears(&self, number: usize, region: &ShadowRegion, site: SiteId, rules: &Rules) -> bool;
}

/// Leaves each region only the sites that no proof clears, and drops the regions that have none.
pub fn apply(input: &mut ProofInput<'_>, shortcuts: &Shortcuts, regions: &mut ShadowRegions) {
    apply_one::<no_conflict::NoConflict>(input, shortcuts, &mut regions.all);
    apply_one::<owners::Owners>(input, shortcuts, &mut regions.all);
    apply_one::<intervals::Intervals>(input, shortcuts, &mut regions.all);
    apply_one::<shared_owners::SharedOwners>(input, shortcuts, &mut regions.all);
    regions.index_by_site();
}

fn apply_one<P: RaceProof>(
    input: &mut ProofInput<'_>,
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
