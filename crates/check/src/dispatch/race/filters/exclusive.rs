//! Takes all accesses to a buffer or an image, on the speculation that no cell there has accesses
//! by two invocations that conflict. In most kernels none has. An event then costs a few words of
//! a bitmap that is its thread's own, where the shadow would take an epoch for each cell and a
//! lock.
//!
//! **Soundness.** Each access marks its cells. It leaves out only those that [`RecentAccesses`] shows the
//! same invocation to have marked. So a cell that two invocations touch is marked twice, which
//! shows at once if one thread ran both, and otherwise when the threads' bitmaps are compared at
//! the end. If that breaks the region's [`Assumption`], the speculation fails: the run counts for
//! nothing, and the dispatch is run again from the same memory with a weaker assumption or none.
//! Otherwise no two accesses conflict, so there is no race, whatever orders them.

use warpscope_engine::{AccessEvent, Batch, Mask, widest};

use super::RaceFilter;
use super::recent::{RecentAccesses, Revisit};
use super::speculation::{Assumption, Speculation};
use crate::bitmap::Bitmap;
use crate::dispatch::race::model::rules::{AccessRule, Mode};
use crate::dispatch::race::shadow::regions::ShadowRegion;
use crate::dispatch::race::{Detector, RacePlan, Shortcut};
use crate::dispatch::runs::last_lane;
use crate::dispatch::shapes::{PlacedShape, Shapes, WORD_CELLS, windows};

/// Past this the shapes are forgotten between workgroups, so that the useful ones stay in the
/// cache.
const SHAPE_BYTES_BETWEEN_WORKGROUPS: usize = 64 << 10;
/// Past this they are forgotten within a workgroup too, with its recent accesses.
const MOST_SHAPE_BYTES: usize = 32 << 20;

/// One thread's marks in one region, a bit for each cell.
#[derive(Default)]
struct Marks {
    touched: Bitmap,
    /// Touched by two invocations, and touched in a mode that may not be shared. No cell may be
    /// both. They are kept only for [`Assumption::SharedReads`].
    shared: Bitmap,
    written: Bitmap,
}

pub struct Exclusive<'a> {
    plan: &'a RacePlan,
    speculation: &'a Speculation,
    shapes: Shapes,
    /// By region.
    regions: Vec<(Marks, RecentAccesses)>,
}

/// Whether invocations may share a cell in this mode. Of a region with atomic updates those are
/// its atomics, and of any other its loads.
#[inline(always)]
fn may_share(region: &ShadowRegion, mode: Mode) -> bool {
    let has_updates = region.modes & Mode::AtomicWrite.bit() != 0;
    match has_updates && !region.conflicts_with_itself(Mode::AtomicWrite) {
        true => mode.is_atomic(),
        false => !mode.writes(),
    }
}

impl<'a> Exclusive<'a> {
    pub fn new(plan: &'a RacePlan, speculation: &'a Speculation) -> Option<Self> {
        speculation.can_fail().then(|| Self {
            plan,
            speculation,
            shapes: Shapes::default(),
            regions: plan.regions.all.iter().map(|_| Default::default()).collect(),
        })
    }

    /// Fails the speculation if the threads' marks together break an assumption.
    pub fn compare(mut threads: impl Iterator<Item = Self>) {
        let Some(mut all) = threads.next() else { return };
        for thread in threads {
            for (number, ((own, _), (other, _))) in
                all.regions.iter_mut().zip(thread.regions).enumerate()
            {
                if !own.absorb(other, all.speculation.assumptions[number]) {
                    return all.speculation.fail(number, Assumption::None);
                }
            }
        }
    }

    /// The error is what may still be assumed of the region.
    #[inline(always)]
    fn access(
        &mut self,
        (number, region): (usize, &ShadowRegion),
        batch: &Batch,
        event: &AccessEvent<'_>,
        rule: &AccessRule,
    ) -> Result<(), Assumption> {
        let vector = rule.whole_vector.map(|bytes| 0..bytes);
        let extents = vector.as_ref().map_or(event.extents, std::slice::from_ref);
        let in_vector = vector.as_ref().map_or(0, |bytes| bytes.end.next_power_of_two() - 1);
        if event.scale & (in_vector | ((1 << region.shift) - 1)) != 0 {
            // The lanes are not whole cells apart, which a shape cannot express.
            return Err(Assumption::None);
        }
        let ends: Mask;
        let lanes = match event.index {
            Some(_) => event.lanes,
            None => {
                // All touch the same cells, and two of them show that as well as all do.
                ends = event.lanes.first().into_iter().chain(last_lane(event.lanes)).collect();
                &ends
            }
        };
        for (offset, cells) in windows(extents, region.shift) {
            let window = (offset.wrapping_sub(event.base & in_vector), cells);
            let mut at = self.shapes.place(event, lanes, window, region.shift);
            at.base = at.base.wrapping_sub(region.start >> region.shift);
            let is_sharing = may_share(region, rule.mode);
            match self.speculation.assumptions[number] {
                Assumption::Exclusive => {
                    self.mark_exclusive((number, region), batch, event, at, is_sharing)?
                }
                _ => self.mark_shared((number, region), batch, event, at, is_sharing)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn mark_exclusive(
        &mut self,
        (number, region): (usize, &ShadowRegion),
        batch: &Batch,
        event: &AccessEvent<'_>,
        at: PlacedShape,
        is_sharing: bool,
    ) -> Result<(), Assumption> {
        let (shapes, (Marks { touched, .. }, recent)) =
            (&mut self.shapes, &mut self.regions[number]);
        let is_touched = |cell| touched.contains(cell);
        let Revisit::AllBut(new) = recent.add(shapes, batch, event.site, at, is_touched) else {
            return Ok(());
        };
        let is_apart = mark(shapes, new, region, |word, bits| touched.insert(word, bits));
        match (is_apart, is_sharing) {
            (true, _) => Ok(()),
            (false, true) => Err(Assumption::SharedReads),
            (false, false) => Err(Assumption::None),
        }
    }

    #[inline(always)]
    fn mark_shared(
        &mut self,
        (number, region): (usize, &ShadowRegion),
        batch: &Batch,
        event: &AccessEvent<'_>,
        at: PlacedShape,
        is_sharing: bool,
    ) -> Result<(), Assumption> {
        self.plan.shortcuts.note(Shortcut::SharedReads);
        let (shapes, (Marks { touched, shared, written }, recent)) =
            (&mut self.shapes, &mut self.regions[number]);
        let has_one_user = |cell| touched.contains(cell) && !shared.contains(cell);
        let known = recent.add(shapes, batch, event.site, at, has_one_user);
        let mut holds = true;
        if let Revisit::AllBut(new) = known {
            holds &= mark(shapes, new, region, |word, bits| match touched.insert(word, bits) {
                0 => 0,
                again => {
                    shared.insert(word, again);
                    again & written.word(word)
                }
            });
        }
        if !is_sharing && known != Revisit::Repeated {
            holds &= mark(shapes, at, region, |word, bits| {
                written.insert(word, bits);
                bits & shared.word(word)
            });
        }
        if holds { Ok(()) } else { Err(Assumption::None) }
    }
}

/// Gives `each` the words of some cells, as far as they lie in the region. It returns the cells
/// that it objects to, and this is true if there are none.
#[inline(always)]
fn mark(
    shapes: &mut Shapes,
    at: PlacedShape,
    region: &ShadowRegion,
    mut each: impl FnMut(u32, u64) -> u64,
) -> bool {
    let words = region.cells.div_ceil(WORD_CELLS);
    // A function of its own, so that its loops have the registers to themselves.
    widest(
        #[inline(always)]
        move || {
            let mut objections = 0;
            shapes.words(
                at,
                #[inline(always)]
                |word, bits| objections |= if word < words { each(word, bits) } else { 0 },
            );
            objections == 0
        },
    )
}

impl Marks {
    /// Adds another thread's marks, and says if the assumption still holds.
    fn absorb(&mut self, other: Self, assumption: Assumption) -> bool {
        let by_both = self.touched.absorb(other.touched);
        if assumption == Assumption::Exclusive {
            return by_both.is_empty();
        }
        self.shared.absorb(by_both);
        self.shared.absorb(other.shared);
        self.written.absorb(other.written);
        !self.shared.meets(&self.written)
    }
}

impl RaceFilter for Exclusive<'_> {
    #[inline(never)]
    fn takes(&mut self, _: &mut Detector<'_>, batch: &Batch, event: &AccessEvent<'_>) -> bool {
        let (plan, speculation) = (self.plan, self.speculation);
        let Some(rule) = plan.rules.access(event.site) else { return false };
        if self.shapes.bytes() > MOST_SHAPE_BYTES {
            self.regions.iter_mut().for_each(|(_, recent)| recent.clear());
            self.shapes.clear();
        }
        for region in plan.regions.of_event(event) {
            if speculation.assumptions[region.0] == Assumption::None {
                return false;
            }
            plan.shortcuts.note(Shortcut::Exclusive);
            let marked = widest(
                #[inline(always)]
                || self.access(region, batch, event, rule),
            );
            if let Err(instead) = marked {
                speculation.fail(region.0, instead);
            }
        }
        true
    }

    #[inline]
    fn start(&mut self, _: &mut Detector<'_>, _: &Batch) {
        self.regions.iter_mut().for_each(|(_, recent)| recent.clear());
        if self.shapes.bytes() > SHAPE_BYTES_BETWEEN_WORKGROUPS {
            self.shapes.clear();
        }
    }
}
