//! A page of a shadow: for each cell, the epochs of the accesses that a later one could race with.
//!
//! For each mode, a cell keeps the *last* access, and the *furthest* from it among those that are
//! not ordered before it. Two are enough where barriers order whole workgroups at once: if a later
//! access races with any that was dropped, it races at least as badly with one of these. Where
//! hand-offs or barriers can order only some invocations, the others are kept too, as *overflow*.
//!
//! A plain store replaces the last one. The two are either ordered, or have been reported.

use rustc_hash::FxHashMap;

use crate::dispatch::race::model::clock::Epoch;
use crate::dispatch::race::model::rules::Mode;

pub const PAGE_CELLS: usize = 4096;
pub const MOST_PAGE_BYTES: usize = 2 * Mode::ALL.len() * PAGE_CELLS * size_of::<Epoch>();

/// How far an earlier access is from a new one. Of two, the more remote is the one to keep.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remoteness {
    /// It can be forgotten.
    Ordered,
    /// A control barrier lies between, so a race with it may be only a warning.
    BeforeBarrier,
    SameSubgroup,
    OtherSubgroup,
    OtherWorkgroup,
}

/// An epoch for each cell, made on first use.
pub type Plane = Option<Box<[Epoch]>>;

#[derive(Default)]
pub struct ShadowPage {
    /// By mode.
    pub last: [Plane; 4],
    pub furthest: [Plane; 4],
    /// By cell and mode.
    pub overflow: FxHashMap<(u16, Mode), Vec<Epoch>>,
    /// The modes, as bits, of which some overflow was dropped for lack of room.
    pub forgotten: u8,
    cells: usize,
}

impl ShadowPage {
    pub fn new(cells: usize) -> Self {
        Self { cells, ..Self::default() }
    }

    pub fn planes(&mut self) -> impl Iterator<Item = &mut Plane> {
        self.last.iter_mut().chain(&mut self.furthest)
    }

    pub fn bytes(&mut self) -> usize {
        self.planes().flatten().count() * self.cells * size_of::<Epoch>()
    }

    #[inline(always)]
    pub fn last_mut(&mut self, mode: Mode) -> &mut [Epoch] {
        let cells = self.cells;
        self.last[mode as usize].get_or_insert_with(|| blank(cells))
    }

    #[inline(always)]
    pub fn furthest_mut(&mut self, mode: Mode) -> &mut [Epoch] {
        let cells = self.cells;
        self.furthest[mode as usize].get_or_insert_with(|| blank(cells))
    }

    /// Whether the planes hold all that its cells have to remember.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.overflow.is_empty() && self.forgotten == 0
    }

    /// Every epoch that a cell holds for a mode.
    #[inline]
    pub fn epochs(&self, cell: usize, mode: Mode) -> impl Iterator<Item = Epoch> {
        let kept = [&self.last, &self.furthest].map(|planes| &planes[mode as usize]);
        let kept = kept.into_iter().flatten().map(move |plane| plane[cell]);
        let overflow = self.overflow.get(&(cell as u16, mode)).into_iter().flatten().copied();
        kept.filter(|&epoch| epoch != 0).chain(overflow)
    }
}

#[cold]
fn blank(cells: usize) -> Box<[Epoch]> {
    vec![0; cells].into_boxed_slice()
}
