//! What the `exclusive` filter assumes of each buffer and image in one run, and whether that held.

use std::sync::OnceLock;

use crate::dispatch::race::{RacePlan, Shortcut};

/// A smaller dispatch is checked before the filter would have paid for a second run.
const FEWEST_INVOCATIONS: u64 = 4096;
/// After this many failures, nothing more is assumed of any region.
const MOST_FAILURES: u32 = 3;
/// What the threads' bitmaps may take beyond the size of the regions.
const SPARE_BYTES: usize = 32 << 20;

/// What is assumed of a region's cells, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assumption {
    /// No two invocations touch one cell.
    Exclusive,
    /// Where they do, none of their accesses conflict, as when all only read.
    SharedReads,
    /// Nothing, so the detector checks the region.
    None,
}

/// The threads of one run share this.
pub struct Speculation {
    /// By region. The regions of one allocation have the same.
    pub(super) assumptions: Vec<Assumption>,
    /// The region whose assumption failed, and what may be assumed of it instead.
    failure: OnceLock<(usize, Assumption)>,
    failures: u32,
}

impl Speculation {
    fn with(assumptions: Vec<Assumption>, failures: u32) -> Self {
        Self { assumptions, failure: OnceLock::new(), failures }
    }

    /// For a run that assumes nothing, and so cannot fail.
    pub fn none(plan: &RacePlan) -> Self {
        Self::with(vec![Assumption::None; plan.regions.all.len()], 0)
    }

    /// For the first run of a dispatch in which each thread runs one workgroup at a time.
    pub fn first(plan: &RacePlan, groups: u64, threads: usize) -> Self {
        let regions = &plan.regions.all;
        // Every thread may come to have a few bits for each cell.
        let bitmaps =
            regions.iter().map(|region| region.cells as usize / 4).sum::<usize>() * threads;
        let applies = plan.shortcuts.allow(Shortcut::Exclusive)
            && groups.saturating_mul(plan.geometry.invocations.into()) >= FEWEST_INVOCATIONS
            && bitmaps <= regions.iter().map(|region| region.bytes()).sum::<usize>() + SPARE_BYTES
            && !plan.channels.cross_workgroups();
        let assume = |is_allocation| match applies && is_allocation {
            true => Assumption::Exclusive,
            false => Assumption::None,
        };
        Self::with(regions.iter().map(|region| assume(region.allocation.is_some())).collect(), 0)
    }

    pub fn can_fail(&self) -> bool {
        self.assumptions.iter().any(|&assumption| assumption != Assumption::None)
    }

    #[inline(always)]
    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    #[cold]
    pub(super) fn fail(&self, region: usize, instead: Assumption) {
        self.failure.get_or_init(|| (region, instead));
    }

    /// For the next run: the same, less what has failed.
    pub fn revised(&self, plan: &RacePlan) -> Self {
        let mut assumptions = self.assumptions.clone();
        let Some(&(failed, instead)) = self.failure.get() else {
            return Self::with(assumptions, self.failures);
        };
        if self.failures + 1 == MOST_FAILURES {
            return Self::none(plan);
        }
        let instead =
            if plan.shortcuts.allow(Shortcut::SharedReads) { instead } else { Assumption::None };
        let regions = &plan.regions.all;
        for (assumption, region) in assumptions.iter_mut().zip(regions) {
            if region.allocation == regions[failed].allocation {
                *assumption = instead;
            }
        }
        Self::with(assumptions, self.failures + 1)
    }
}
