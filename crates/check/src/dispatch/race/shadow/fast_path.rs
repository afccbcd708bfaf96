//! Records accesses without the full check, where arithmetic on epochs shows that they race with
//! nothing. The loops over consecutive cells have no branches, so that they become SIMD.
//!
//! **Soundness.** A workgroup's recent times are consecutive, so a range of epochs holds its
//! accesses and no others. An epoch in that range is ordered before a new one if it is of the same
//! invocation, or below the time up to which barriers have ordered the whole workgroup or subgroup.
//! Every other epoch is *in doubt*. An access that conflicts with one in doubt is left to the full
//! check, with nothing changed. Otherwise the cell ends up as that would have left it.

use warpscope_engine::{CHUNK, CHUNKS, Mask, set_bits};
use warpscope_kernel::MAX_LANES;

use super::page::ShadowPage;
use super::regions::ShadowRegion;
use crate::dispatch::race::model::barriers::{BarrierOrder, Invocations};
use crate::dispatch::race::model::clock::{Clock, Epoch, Time};
use crate::dispatch::race::model::rules::{Domain, Mode};
use crate::dispatch::race::{RacePlan, Shortcut};

/// What is known about one event's workgroup. An epoch's *age* is how far it is past `start`.
#[derive(Clone, Copy)]
pub struct FastPath {
    mode: Mode,
    /// The modes that it conflicts with, as bits.
    conflicts: u8,
    start: Epoch,
    /// Ages below this are the workgroup's own, and those below `met` are from before a barrier.
    own: u32,
    met: u32,
    /// By the mode of the earlier access.
    settled: [Settled; 4],
    /// The bits of an epoch that tell invocations apart, and those that tell subgroups apart.
    position_mask: u32,
    subgroup_mask: u32,
    /// Only the full check can tell which of the epochs in doubt a cell must keep.
    cannot_drop: bool,
}

/// The ages below which accesses are ordered before an event, and seen by it.
#[derive(Clone, Copy, Default)]
struct Settled {
    all: u32,
    /// For those of the same subgroup.
    near: u32,
}

/// All ones or zero. Compilers vectorise arithmetic on these more readily than on `bool`.
#[inline(always)]
fn when(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

#[inline(always)]
fn block<const N: usize>(plane: &[Epoch], cell: usize) -> [Epoch; N] {
    *plane[cell..].first_chunk().expect("a block ends within its page")
}

impl FastPath {
    /// `None` if the shortcut is off.
    #[inline(always)]
    pub fn new(
        plan: &RacePlan,
        clock: &Clock,
        barriers: &[BarrierOrder; 3],
        region: &ShadowRegion,
        mode: Mode,
        who: Invocations<'_>,
    ) -> Option<Self> {
        if !plan.shortcuts.allow(Shortcut::FastPath) {
            return None;
        }
        plan.shortcuts.note(Shortcut::FastPath);
        // What earlier workgroups left in shared memory's shadow is below this one's `settled`.
        let start = if region.allocation.is_none() { 0 } else { clock.consecutive.start };
        let [mut all, mut near, mut met] = [clock.consecutive.end; 3];
        for domain in Domain::ALL.into_iter().filter(|&domain| region.domains[domain as usize]) {
            let barriers = &barriers[domain as usize];
            (all, met) = (all.min(barriers.settled), met.min(barriers.met));
            near = near.min(barriers.settled_in_subgroups(&plan.geometry, who));
        }
        let age = |time: Time| time.saturating_sub(start) << plan.position_bits;
        let settled = Settled { all: age(all), near: age(near) };
        let of_writes = if region.coherent { settled } else { Settled::default() };
        let position_mask = (1 << plan.position_bits) - 1;
        Some(Self {
            mode,
            conflicts: region.conflicts[mode as usize],
            start: start << plan.position_bits,
            own: age(clock.consecutive.end),
            met: age(met),
            settled: Mode::ALL.map(|mode| if mode.writes() { of_writes } else { settled }),
            position_mask,
            subgroup_mask: position_mask & !(plan.geometry.subgroup_size - 1),
            cannot_drop: region.keeps_all || clock.has_gaps,
        })
    }

    /// Not zero unless the old epoch is none, or certainly ordered before the new one.
    #[inline(always)]
    fn doubt(&self, old: Epoch, new: Epoch, settled: Settled) -> u32 {
        let age = old.wrapping_sub(self.start);
        let apart = self.subgroup_mask | self.position_mask & when(age >= settled.near);
        ((old ^ new) & apart | when(age >= self.own)) & when(age >= settled.all) & when(old != 0)
    }

    /// Whether an old epoch of this mode is none, or certainly ordered before the new one.
    #[inline(always)]
    pub fn precedes(&self, old: Epoch, new: Epoch, mode: Mode) -> bool {
        self.doubt(old, new, self.settled[mode as usize]) == 0
    }

    /// [`Remoteness`](super::page::Remoteness), as the numbers 0, 1, 3, 7 and 15.
    #[inline(always)]
    fn remoteness(&self, old: Epoch, new: Epoch, settled: Settled) -> u32 {
        let age = old.wrapping_sub(self.start);
        let in_workgroup =
            (3 | when((old ^ new) & self.subgroup_mask != 0) & 7) & when(age >= self.met);
        (1 | in_workgroup | when(age >= self.own) & 15) & when(self.doubt(old, new, settled) != 0)
    }

    /// Which of a cell's two epochs to keep beside a new one.
    #[inline(always)]
    fn further(&self, last: Epoch, furthest: Epoch, new: Epoch, settled: Settled) -> Epoch {
        let is_last = when(
            self.remoteness(last, new, settled) >= self.remoteness(furthest, new, settled) | 1,
        );
        last & is_last | furthest & !is_last
    }

    #[inline(always)]
    fn all_precede<const N: usize>(&self, old: [Epoch; N], first: Epoch, mode: usize) -> bool {
        let (mut doubts, settled) = (0, self.settled[mode]);
        for (lane, &old) in old.iter().enumerate() {
            doubts |= self.doubt(old, first + lane as u32, settled);
        }
        doubts == 0
    }

    /// Records consecutive epochs in `N` cells. If in doubt it changes nothing, and is false.
    #[inline(always)]
    pub fn admit<const N: usize>(&self, page: &mut ShadowPage, cell: usize, first: Epoch) -> bool {
        for mode in set_bits(u32::from(self.conflicts) & 15) {
            for planes in [&page.last, &page.furthest] {
                let Some(plane) = &planes[mode] else { break };
                if !page.is_plain() || !self.all_precede::<N>(block(plane, cell), first, mode) {
                    return false;
                }
            }
        }
        self.record::<N>(page, cell, first)
    }

    /// As `admit`, for accesses that are known to conflict with none.
    #[inline(always)]
    fn record<const N: usize>(&self, page: &mut ShadowPage, cell: usize, first: Epoch) -> bool {
        let (mode, last) = (self.mode as usize, block::<N>(page.last_mut(self.mode), cell));
        if self.mode != Mode::Write && !self.all_precede(last, first, mode) {
            if self.cannot_drop {
                return false;
            }
            let (plane, settled) = (page.furthest_mut(self.mode), self.settled[mode]);
            let mut furthest = block::<N>(plane, cell);
            for lane in 0..N {
                furthest[lane] =
                    self.further(last[lane], furthest[lane], first + lane as u32, settled);
            }
            plane[cell..cell + N].copy_from_slice(&furthest);
        }
        for (lane, last) in page.last_mut(self.mode)[cell..cell + N].iter_mut().enumerate() {
            *last = first + lane as u32;
        }
        true
    }

    /// Takes lanes out of the mask and records them, in a page that starts at cell `start`.
    /// It stops at the first that is in doubt or in another page, and returns that.
    #[inline(never)]
    pub fn admit_each(
        &self,
        page: &mut ShadowPage,
        start: u32,
        cells: &[u32; MAX_LANES as usize],
        lanes: &mut Mask,
        first: Epoch,
    ) -> Option<usize> {
        page.last_mut(self.mode);
        let mut lanes = PendingLanes { cells, left: lanes, start, first };
        let is_plain = page.is_plain();
        let (mut own, mut others) = ([None, None], [(&[][..], Settled::default()); 3]);
        let mut count = 0;
        for (kept, planes) in own.iter_mut().zip([&mut page.last, &mut page.furthest]) {
            for (mode, plane) in planes.iter_mut().enumerate() {
                if mode == self.mode as usize {
                    *kept = plane.as_deref_mut();
                } else if let Some(plane) =
                    plane.as_deref().filter(|_| self.conflicts >> mode & 1 != 0)
                {
                    others[count.min(2)] = (plane, self.settled[mode]);
                    count += 1;
                }
            }
        }
        let [Some(last), furthest] = own else { unreachable!("the plane was just made") };
        let [a, b, c] = others;
        let meets_itself = self.conflicts >> self.mode as u8 & 1 != 0;
        match count {
            // These cases are rare, and go lane by lane.
            _ if !is_plain && self.conflicts != 0 || meets_itself && furthest.is_some() => {
                lanes.take_first()
            }
            0 => self.admit_scattered(&mut lanes, last, furthest, []),
            1 => self.admit_scattered(&mut lanes, last, furthest, [a]),
            2 => self.admit_scattered(&mut lanes, last, furthest, [a, b]),
            3 => self.admit_scattered(&mut lanes, last, furthest, [a, b, c]),
            _ => lanes.take_first(),
        }
    }

    /// The loop of `admit_each`, with the `N` planes of other modes that conflict.
    #[inline(never)]
    fn admit_scattered<const N: usize>(
        &self,
        lanes: &mut PendingLanes<'_>,
        last: &mut [Epoch],
        furthest: Option<&mut [Epoch]>,
        others: [(&[Epoch], Settled); N],
    ) -> Option<usize> {
        let (known, settled) = (*self, self.settled[self.mode as usize]);
        let others = others.map(|(plane, settled)| (&plane[..last.len()], settled));
        let mut furthest = furthest.filter(|_| !self.cannot_drop);
        for chunk in 0..CHUNKS {
            let mut left = lanes.left.0[chunk];
            while left != 0 {
                let lane = chunk * CHUNK + left.trailing_zeros() as usize % CHUNK;
                left &= left - 1;
                let cell = lanes.cells[lane].wrapping_sub(lanes.start) as usize;
                let new = lanes.first + lane as u32;
                let is_clear = |&(plane, settled): &(&[Epoch], Settled)| {
                    known.mostly_precedes(plane[cell], new, settled)
                };
                if cell < last.len() && others.iter().all(is_clear) {
                    if known.mostly_precedes(last[cell], new, settled) {
                        last[cell] = new;
                        continue;
                    }
                    if let Some(furthest) = &mut furthest {
                        furthest[cell] = known.further(last[cell], furthest[cell], new, settled);
                        last[cell] = new;
                        continue;
                    }
                }
                lanes.left.0[chunk] = left;
                return Some(lane);
            }
            lanes.left.0[chunk] = 0;
        }
        None
    }

    /// As `precedes`, with a branch for the usual case.
    #[inline(always)]
    fn mostly_precedes(&self, old: Epoch, new: Epoch, settled: Settled) -> bool {
        old.wrapping_sub(self.start) < settled.all || self.doubt(old, new, settled) == 0
    }
}

/// The lanes that have yet to be recorded.
struct PendingLanes<'a> {
    cells: &'a [u32; MAX_LANES as usize],
    left: &'a mut Mask,
    start: u32,
    first: Epoch,
}

impl PendingLanes<'_> {
    fn take_first(&mut self) -> Option<usize> {
        self.left.first().inspect(|&lane| self.left.remove(lane))
    }
}
