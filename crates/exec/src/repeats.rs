//! What a dispatch that is not checked is taken to touch, so that its barriers are still tracked.
//!
//! It is credited only with the bytes that all checked runs like it touched: those with its
//! constants if there were some, and otherwise all with its bindings. One run alone says nothing
//! of how the bytes vary, so there must be two.
//!
//! Runs that move through a buffer have no bytes in common. But if each checked one depended on
//! the one before, as the passes of a scan do, then so does an unchecked one.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use warpscope_check::{Footprint, WeakFootprint};

use crate::likeness::Likeness;

/// Past this many sets of bindings, the half that was used longest ago is forgotten.
const REMEMBERED: usize = 1024;

/// For one set of bindings.
const VARIANTS: usize = 16;

/// So many pairs of checked runs must show a dependency before it is assumed of others.
const LINKS: u32 = 3;

/// The bytes that some runs have in common.
#[derive(Default)]
struct Common {
    bytes: Arc<WeakFootprint>,
    runs: u32,
}

#[derive(Default)]
struct Runs {
    all: Common,
    variants: FxHashMap<u64, Common>,
    latest: WeakFootprint,
    /// Of the pairs of consecutive checked runs: those that conflicted, and whether any did not.
    links: u32,
    has_independent_runs: bool,
    /// The run before: whether it was checked, and how many barriers and waits had come by then.
    previous: (bool, u64),
    used: u64,
}

#[derive(Default)]
pub(crate) struct Repeats {
    /// By bindings.
    known: FxHashMap<u64, Runs>,
    barriers: u64,
    clock: u64,
    next_sweep: usize,
}

impl Common {
    fn add(&mut self, footprint: &Footprint) {
        let mut bytes = footprint.clone();
        if self.runs > 0 {
            bytes.intersect(&self.bytes.upgrade());
        }
        *self = Self { bytes: bytes.downgrade().into(), runs: self.runs.saturating_add(1) };
    }
}

impl Repeats {
    /// A barrier or a wait has come.
    pub fn barrier(&mut self) {
        self.barriers += 1;
    }

    /// If a run depends on the one before, with no barrier between them and one of the two not
    /// checked: a footprint that shows the conflict when it stands for both.
    pub fn unordered_pair(&self, likeness: Likeness, is_checked: bool) -> Option<Footprint> {
        let runs = self.known.get(&likeness.bindings)?;
        let (was_checked, barriers) = runs.previous;
        let is_chain = runs.links >= LINKS && !runs.has_independent_runs;
        (is_chain && barriers == self.barriers && !(was_checked && is_checked))
            .then(|| runs.latest.upgrade())
    }

    /// For a run that is not checked: its bytes, and a hash that stands for them and the bindings.
    pub fn assume(&mut self, likeness: Likeness) -> (Arc<WeakFootprint>, u64) {
        let Likeness { bindings, variant, .. } = likeness;
        let Some(runs) = self.known.get_mut(&bindings) else { return (Arc::default(), bindings) };
        self.clock += 1;
        (runs.previous, runs.used) = ((false, self.barriers), self.clock);
        let (common, variant) = match runs.variants.get(&variant) {
            Some(common) if common.runs > 1 => (common, Some(variant)),
            _ if runs.variants.len() > 1 => (&runs.all, None),
            _ => return (Arc::default(), bindings),
        };
        (common.bytes.clone(), FxBuildHasher.hash_one((bindings, variant, common.runs)))
    }

    /// From a run that was checked.
    pub fn learn(&mut self, likeness: Likeness, footprint: &Footprint) {
        self.make_room();
        let runs = self.known.entry(likeness.bindings).or_default();
        if runs.previous.0 && !runs.has_independent_runs {
            runs.has_independent_runs = !footprint.conflicts_with(&runs.latest.upgrade());
            runs.links = runs.links.saturating_add(1);
        }
        runs.all.add(footprint);
        if runs.variants.len() < VARIANTS || runs.variants.contains_key(&likeness.variant) {
            runs.variants.entry(likeness.variant).or_default().add(footprint);
        }
        self.clock += 1;
        runs.latest = footprint.clone().downgrade();
        (runs.previous, runs.used) = ((true, self.barriers), self.clock);
    }

    /// Instead of `learn`, while nothing is about to be left out.
    pub fn forget(&mut self, likeness: Likeness) {
        self.known.remove(&likeness.bindings);
    }

    fn make_room(&mut self) {
        if self.known.len() < self.next_sweep {
            return;
        }
        self.known.retain(|_, runs| !runs.latest.has_freed_memory());
        if self.known.len() >= REMEMBERED {
            let mut uses: Vec<_> = self.known.values().map(|runs| runs.used).collect();
            let median = *uses.select_nth_unstable(self.known.len() / 2).1;
            self.known.retain(|_, runs| runs.used >= median);
        }
        self.next_sweep = (2 * self.known.len() + 8).min(REMEMBERED);
    }
}
