//! The switches for all that makes the race checker faster without changing what it finds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Each is explained, with the argument for its soundness, in the file of its name. `SharedReads`
/// is the second stage of `Exclusive`, and `KnownRaces` is part of `Precedents`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortcut {
    NoConflict,
    Owners,
    Intervals,
    SharedOwners,
    WholeStores,
    FirstWorkgroup,
    Precedents,
    KnownRaces,
    Exclusive,
    SharedReads,
    FastPath,
}

impl Shortcut {
    pub const ALL: [Self; 11] = [
        Self::NoConflict,
        Self::Owners,
        Self::Intervals,
        Self::SharedOwners,
        Self::WholeStores,
        Self::FirstWorkgroup,
        Self::Precedents,
        Self::KnownRaces,
        Self::Exclusive,
        Self::SharedReads,
        Self::FastPath,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::NoConflict => "no-conflict",
            Self::Owners => "owners",
            Self::Intervals => "intervals",
            Self::SharedOwners => "shared-owners",
            Self::WholeStores => "whole-stores",
            Self::FirstWorkgroup => "first-workgroup",
            Self::Precedents => "precedents",
            Self::KnownRaces => "known-races",
            Self::Exclusive => "exclusive",
            Self::SharedReads => "shared-reads",
            Self::FastPath => "fast-path",
        }
    }

    fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// Which shortcuts may be taken, and which have been. Clones share the latter.
#[derive(Clone, Debug)]
pub struct Shortcuts {
    off: u32,
    taken: Arc<AtomicU32>,
}

impl Shortcuts {
    /// All but these.
    pub fn without(off: impl IntoIterator<Item = Shortcut>) -> Self {
        Self { off: off.into_iter().fold(0, |bits, one| bits | one.bit()), taken: Arc::default() }
    }

    /// All but those that `WARPSCOPE_WITHOUT` names, with commas between. It may also be `all`.
    pub fn from_environment() -> Self {
        let names = std::env::var("WARPSCOPE_WITHOUT").unwrap_or_default();
        let is_named = |one: &Shortcut| names.split(',').any(|n| n == "all" || n == one.name());
        Self::without(Shortcut::ALL.into_iter().filter(is_named))
    }

    pub fn allow(&self, shortcut: Shortcut) -> bool {
        self.off & shortcut.bit() == 0
    }

    pub fn allow_all(&self) -> bool {
        self.off == 0
    }

    /// Whether it has spared the checker some work.
    #[inline(always)]
    pub fn has_taken(&self, shortcut: Shortcut) -> bool {
        self.taken.load(Relaxed) & shortcut.bit() != 0
    }

    #[inline(always)]
    pub(crate) fn note(&self, shortcut: Shortcut) {
        // Testing first keeps the threads from contending for the word.
        if !self.has_taken(shortcut) {
            self.taken.fetch_or(shortcut.bit(), Relaxed);
        }
    }
}
