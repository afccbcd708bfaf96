//! The running workgroup's accesses to one region, searched for the cells that an invocation has
//! touched before. The search may miss some, which at worst makes a speculation fail. It never
//! finds one that the invocation has not touched.

use warpscope_engine::Batch;
use warpscope_kernel::SiteId;

use crate::dispatch::shapes::{AccessShape, PlacedShape, Shapes, seen_from};

/// The latest entries are always searched.
const ALWAYS_SEARCHED: usize = 3;
/// So are this many on each side of where the site last found one, if the cell has been touched.
const NEARBY: usize = 8;
/// Searches beyond those may visit this many entries in all, and so many more for each new one.
const FIRST_CREDIT: usize = 1 << 16;
const CREDIT_PER_ENTRY: usize = 16;
const MOST_ENTRIES: usize = 1 << 20;

#[derive(Clone, Copy)]
struct RecentAccess {
    cells: PlacedShape,
    site: SiteId,
    /// Tells apart the batches of a workgroup.
    first_lane: u32,
}

#[derive(Default)]
pub struct RecentAccesses {
    entries: Vec<RecentAccess>,
    /// Entries added, and entries visited by long searches, over all workgroups.
    added: usize,
    searched: usize,
    /// By site: the position of the entry at which its last long search ended.
    found_at: Vec<usize>,
}

/// Which of an access's cells the same invocations have touched before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Revisit {
    /// All, and at the same site.
    Repeated,
    All,
    /// All but these, as far as can be told.
    AllBut(PlacedShape),
}

impl RecentAccesses {
    #[inline]
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// Looks an access up, and adds it. `has_one_user` says if just one invocation has touched a
    /// cell, since only then is it worth a long search.
    #[inline(always)]
    pub fn add(
        &mut self,
        shapes: &mut Shapes,
        batch: &Batch,
        site: SiteId,
        cells: PlacedShape,
        has_one_user: impl FnOnce(u32) -> bool,
    ) -> Revisit {
        if self.entries.len() == MOST_ENTRIES {
            self.entries.drain(..MOST_ENTRIES / 2);
        }
        let new = RecentAccess { cells, site, first_lane: batch.first_lane };
        let known = self.search(shapes, new, has_one_user);
        if known != Revisit::Repeated {
            self.entries.push(new);
            self.added += 1;
        }
        known
    }

    #[inline(always)]
    fn search(
        &mut self,
        shapes: &mut Shapes,
        new: RecentAccess,
        has_one_user: impl FnOnce(u32) -> bool,
    ) -> Revisit {
        if self.entries.is_empty() {
            return Revisit::AllBut(new.cells);
        }
        let mut search = Remainder { new, left: *shapes.shape(new.cells), has_shrunk: false };
        for old in self.entries.iter().rev().take(ALWAYS_SEARCHED) {
            if let Some(known) = search.subtract(shapes, old) {
                return known;
            }
        }
        if self.entries.len() > ALWAYS_SEARCHED
            && let Some(lane) = search.left.lanes().first()
            && let cell = new.cells.base.wrapping_add(shapes.offset(&search.left, lane))
            && has_one_user(cell.wrapping_add(search.left.cells.trailing_zeros()))
            && let Some(known) = self.search_further(shapes, &mut search)
        {
            return known;
        }
        match search.has_shrunk {
            true => {
                Revisit::AllBut(PlacedShape { shape: shapes.intern(&search.left), ..new.cells })
            }
            false => Revisit::AllBut(new.cells),
        }
    }

    #[inline(never)]
    fn search_further(&mut self, shapes: &Shapes, search: &mut Remainder) -> Option<Revisit> {
        let Self { entries, added, searched, found_at } = self;
        let site = search.new.site.index();
        found_at.resize(found_at.len().max(site + 1), 0);
        let (found_at, end) = (&mut found_at[site], entries.len() - ALWAYS_SEARCHED);
        let credit = (FIRST_CREDIT + CREDIT_PER_ENTRY * *added).saturating_sub(*searched);
        // A second pass over the same cells finds each a little way from the one before.
        let nearby = found_at.saturating_sub(NEARBY)..end.min(*found_at + NEARBY + 1);
        let all = (0..end).rev().take(credit).inspect(|_| *searched += 1);
        let mut positions = nearby.rev().chain(all);
        warpscope_engine::widest(
            #[inline(always)]
            || loop {
                let at = positions.next()?;
                if let Some(known) = search.subtract(shapes, &entries[at]) {
                    *found_at = at;
                    return Some(known);
                }
            },
        )
    }
}

struct Remainder {
    new: RecentAccess,
    /// The lanes and cells that have not been found yet.
    left: AccessShape,
    has_shrunk: bool,
}

impl Remainder {
    /// Takes away what the same lanes touched in an earlier entry. `None` while something is left.
    #[inline(always)]
    fn subtract(&mut self, shapes: &Shapes, old: &RecentAccess) -> Option<Revisit> {
        let new = self.new;
        if old.first_lane != new.first_lane {
            return None;
        }
        let is_repeat = old.site == new.site && !self.has_shrunk;
        let whole = Some(if is_repeat { Revisit::Repeated } else { Revisit::All });
        if old.cells == new.cells {
            return whole;
        }
        let (shape, distance) =
            (shapes.shape(old.cells), new.cells.base.wrapping_sub(old.cells.base));
        if old.cells.shape == new.cells.shape && seen_from(shape.cells, distance) == 0 {
            return None;
        }
        let common = shape.lanes() & self.left.lanes();
        let lane = common.first()?;
        let apart = shapes.offset(&self.left, lane).wrapping_sub(shapes.offset(shape, lane));
        let cells = seen_from(shape.cells, distance.wrapping_add(apart)) & self.left.cells;
        if cells == 0 || !shapes.are_parallel(shape, &self.left, &common, lane) {
            return None;
        }
        // What is left must still be a shape: the same cells in each of some lanes.
        match (common == self.left.lanes(), cells == self.left.cells) {
            (true, true) => return whole,
            (true, false) => self.left.cells &= !cells,
            (false, true) => self.left.remove_lanes(common),
            (false, false) => return None,
        }
        self.has_shrunk = true;
        None
    }
}
