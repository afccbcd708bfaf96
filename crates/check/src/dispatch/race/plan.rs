//! What is known about a dispatch before it runs. Its threads share this.

use std::sync::Arc;

use warpscope_engine::Launch;
use warpscope_forecast::{Reading, WholeStore};
use warpscope_kernel::{AccessKind, Atomic, Geometry, Kernel, Op, SiteId};
use warpscope_shader::Dialect;

use super::model::channels::Channels;
use super::model::clock;
use super::model::rules::{Domain, Mode, Rules};
use super::shadow::regions::{ShadowRegion, ShadowRegions};
use super::{Shortcut, Shortcuts, proofs};

pub struct RacePlan {
    pub kernel: Arc<Kernel>,
    pub geometry: Geometry,
    pub shortcuts: Shortcuts,
    pub rules: Rules,
    /// The memory that the proofs have left to be watched.
    pub regions: ShadowRegions,
    pub channels: Channels,
    /// Those with a region.
    pub domains: Vec<Domain>,
    /// By domain: the kernel has an acquire, without which barriers order nothing.
    pub acquires: [bool; 3],
    /// The bits of an epoch that tell invocations apart.
    pub position_bits: u32,
    /// By site.
    pub roles: Vec<SiteRole>,
    /// By site: it writes a buffer or an image where the dispatch may also read.
    pub overwrites_input: Vec<bool>,
    /// The order of workgroups can show in what atomics return or leave, although they do not race.
    pub atomic_order_shows: bool,
    /// Shared memory is watched, and every workgroup makes the same accesses and barriers there.
    pub shared_pattern_repeats: bool,
    /// Their footprints need no events.
    pub whole_stores: Vec<WholeStore>,
    /// The words of memory on which all this rests.
    pub readings: Vec<Reading>,
}

/// Whether a plan may rest on what is in the memory that the dispatch only reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inputs {
    Read,
    Ignored,
}

/// What a site's own events mean to the detector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SiteRole {
    /// Nothing. That includes workgroup barriers, which count once all have arrived.
    None,
    /// An access that could race.
    Access,
    /// An atomic that may order other accesses, whether or not it could race itself.
    Synchronisation,
    /// A memory barrier or a subgroup barrier.
    Fence,
}

impl RacePlan {
    pub fn new(
        kernel: &Arc<Kernel>,
        dialect: Dialect,
        launch: &Launch<'_>,
        shortcuts: &Shortcuts,
        inputs: Inputs,
    ) -> Self {
        let rules = Rules::new(kernel, dialect);
        let mut regions = ShadowRegions::new(kernel, &rules, launch);
        let overwrites_input = regions.overwrites_input(&rules);
        let atomic_order_shows = regions.all.iter().any(|it| atomic_order_shows(kernel, it));
        let overwrites_anything = regions
            .all
            .iter()
            .any(|it| it.allocation.is_some() && it.modes & Mode::Write.bit() != 0);
        let mut input = proofs::ProofInput::new(kernel, &rules, launch, &regions.all, inputs);
        proofs::apply(&mut input, shortcuts, &mut regions);
        let shared_pattern_repeats = shortcuts.allow(Shortcut::FirstWorkgroup)
            && regions.all.iter().any(|region| region.allocation.is_none())
            && (kernel.facts.shared_pattern_repeats || input.forecast().shared_pattern_repeats());
        let finds_whole = shortcuts.allow(Shortcut::WholeStores) && overwrites_anything;
        let whole_stores = if finds_whole { input.forecast().whole_stores() } else { Vec::new() };
        let readings = input.into_readings();

        let has_region = |d: &Domain| regions.all.iter().any(|region| region.domains[*d as usize]);
        let domains: Vec<_> = Domain::ALL.into_iter().filter(has_region).collect();
        let channels = Channels::new(kernel, &rules, &domains, launch);
        for &domain in &domains {
            if channels.exist(domain) || rules.can_order_part_of_a_workgroup(kernel, domain) {
                let theirs = regions.all.iter_mut().filter(|r| r.domains[domain as usize]);
                theirs.for_each(|region| region.keeps_all = true);
            }
        }

        let role = |site: SiteId| match kernel.function.site(site).barrier() {
            Some(barrier) if barrier.stops_workgroup() => SiteRole::None,
            Some(_) => SiteRole::Fence,
            None if rules.fence(site).is_some() || channels.carries(site) => {
                SiteRole::Synchronisation
            }
            None if regions.of_site[site.index()].is_empty() => SiteRole::None,
            None => SiteRole::Access,
        };
        Self {
            roles: (0..kernel.function.sites.len() as u32).map(SiteId).map(role).collect(),
            kernel: kernel.clone(),
            geometry: kernel.geometry,
            shortcuts: shortcuts.clone(),
            acquires: Domain::ALL.map(|domain| rules.acquires(domain)),
            position_bits: clock::position_bits(&kernel.geometry),
            rules,
            regions,
            channels,
            domains,
            overwrites_input,
            atomic_order_shows,
            shared_pattern_repeats,
            whole_stores,
            readings,
        }
    }

    /// Whether a race between workgroups could decide a value that the kernel reads.
    pub fn reads_could_race(&self) -> bool {
        let mut watched = self.regions.all.iter().flat_map(|region| &region.sites);
        watched.any(|site| self.overwrites_input[site.index()])
    }

    /// Whether accesses of different workgroups could race.
    pub fn watches_allocations(&self) -> bool {
        self.domains.iter().any(|&domain| domain != Domain::Shared)
    }
}

/// It cannot if all atomics there apply one operation that commutes, and nothing uses their
/// results. The sum of floats depends on the order through its rounding.
fn atomic_order_shows(kernel: &Kernel, region: &ShadowRegion) -> bool {
    if region.allocation.is_none() || region.modes & Mode::AtomicWrite.bit() == 0 {
        return false;
    }
    let mut common = None;
    region.sites.iter().any(|&site| match kernel.function.site(site).access().map(|it| it.kind) {
        Some(AccessKind::Atomic(_)) if kernel.facts.result_used[site.index()] => true,
        Some(AccessKind::Atomic(Atomic::Update(op))) => {
            let op = if op == Op::Sub { Op::Add } else { op };
            op == Op::FAdd || *common.get_or_insert(op) != op
        }
        Some(AccessKind::Atomic(atomic)) => atomic != Atomic::Load,
        _ => false,
    })
}
