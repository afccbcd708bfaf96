//! The bytes that each site really read and wrote, for the checks between commands.

use rustc_hash::FxHashMap;
use warpscope_engine::{AccessEvent, Mask};
use warpscope_kernel::{AccessKind, SiteId};
use warpscope_memory::AllocationId;

use super::race::WholeStore;
use super::shapes::{PlacedShape, Shapes, windows};
use crate::byte_set::ByteSet;

/// Past this the interned shapes are dropped, so that shapes which are used only once do not push
/// the others out of the processor's cache.
const MOST_SHAPE_BYTES: usize = 256 << 10;
const MOST_PENDING: usize = 32;

/// The bytes of one allocation that one site read, or wrote. An atomic update has one of each.
#[derive(Clone, Debug)]
pub struct Touched {
    pub site: SiteId,
    pub allocation: AllocationId,
    pub wrote: bool,
    pub bytes: ByteSet,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Read,
    Wrote,
    Both,
}

#[derive(Default)]
struct SiteRecord {
    bytes: ByteSet,
    /// Events whose lanes are far apart, not yet in `bytes`, each with the cells that every lane
    /// has touched, as bits. Where each lane walks along a row, the next events only add bits here,
    /// which is much cheaper than a bitmap word for each lane.
    pending: Vec<(PlacedShape, u64)>,
}

#[derive(Default)]
pub struct FootprintRecorder {
    records: FxHashMap<(SiteId, AllocationId, Side), SiteRecord>,
    shapes: Shapes,
}

impl FootprintRecorder {
    #[inline(always)]
    pub fn add(&mut self, allocation: AllocationId, kind: AccessKind, event: &AccessEvent<'_>) {
        if self.shapes.bytes() > MOST_SHAPE_BYTES {
            self.forget_shapes();
        }
        let writers = if kind.is_atomic() { event.wrote } else { event.lanes };
        let sides: &[_] = match (kind.reads(), kind.may_write() && !writers.is_empty()) {
            (true, true) if writers == event.lanes => &[(Side::Both, writers)],
            (true, true) => &[(Side::Read, event.lanes), (Side::Wrote, writers)],
            (true, false) => &[(Side::Read, event.lanes)],
            (false, true) => &[(Side::Wrote, writers)],
            (false, false) => &[],
        };
        for &(side, lanes) in sides {
            let record = self.records.entry((event.site, allocation, side)).or_default();
            record.add(&mut self.shapes, event, lanes);
        }
    }

    pub fn add_whole(&mut self, WholeStore { site, allocation, bytes }: &WholeStore) {
        let record = self.records.entry((*site, *allocation, Side::Wrote)).or_default();
        record.bytes.absorb(ByteSet::of_range(bytes.clone()));
    }

    #[cold]
    fn forget_shapes(&mut self) {
        self.records.values_mut().for_each(|record| record.flush(&mut self.shapes));
        self.shapes.clear();
    }

    pub fn merge(&mut self, mut other: Self) {
        other.forget_shapes();
        for (key, record) in other.records {
            self.records.entry(key).or_default().bytes.absorb(record.bytes);
        }
    }

    pub fn into_list(mut self) -> Vec<Touched> {
        self.forget_shapes();
        let mut sets = FxHashMap::<_, ByteSet>::default();
        for ((site, allocation, side), SiteRecord { bytes, .. }) in self.records {
            if side == Side::Both {
                sets.entry((site, allocation, false)).or_default().absorb(bytes.clone());
            }
            sets.entry((site, allocation, side != Side::Read)).or_default().absorb(bytes);
        }
        let touched =
            |((site, allocation, wrote), bytes)| Touched { site, allocation, wrote, bytes };
        let mut list: Vec<_> = sets.into_iter().map(touched).collect();
        list.sort_by_key(|touched| (touched.site, touched.allocation, touched.wrote));
        list
    }
}

impl SiteRecord {
    #[inline(always)]
    fn add(&mut self, shapes: &mut Shapes, event: &AccessEvent<'_>, lanes: &Mask) {
        let edges = event.extents.iter().fold(0, |edges, extent| edges | extent.start | extent.end);
        let alignment = event.base | event.scale | edges;
        if !self.bytes.fits(alignment) {
            self.flush(shapes);
            self.bytes.refine();
        }
        let shift = self.bytes.shift();
        let lanes = if event.index.is_some() { lanes } else { &Mask::range(0..1) };
        for window in windows(event.extents, shift) {
            let at = shapes.place(event, lanes, window, shift);
            match shapes.is_sparse(at) {
                true => self.defer(shapes, at),
                false => self.insert(shapes, at),
            }
        }
    }

    #[inline(always)]
    fn insert(&mut self, shapes: &mut Shapes, at: PlacedShape) {
        let bytes = &mut self.bytes;
        warpscope_engine::widest(
            #[inline(always)]
            move || shapes.words(at, |word, bits| bytes.insert(word, bits)),
        );
    }

    #[inline(never)]
    fn defer(&mut self, shapes: &mut Shapes, at: PlacedShape) {
        let cells = shapes.shape(at).cells;
        for (start, so_far) in self.pending.iter_mut().rev() {
            let distance = at.base.wrapping_sub(start.base);
            if start.shape == at.shape && distance <= cells.leading_zeros() {
                return *so_far |= cells << distance;
            }
        }
        if self.pending.len() == MOST_PENDING {
            self.flush(shapes);
        }
        self.pending.push((at, cells));
    }

    fn flush(&mut self, shapes: &mut Shapes) {
        while let Some((start, cells)) = self.pending.pop() {
            let mut shape = *shapes.shape(start);
            shape.cells = cells;
            let at = PlacedShape { shape: shapes.intern(&shape), ..start };
            self.insert(shapes, at);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use warpscope_engine::Place;
    use warpscope_kernel::{Atomic, Op};
    use warpscope_memory::Allocation;

    use super::*;
    use crate::byte_set::runs;

    #[test]
    fn lanes_that_go_along_rows_touch_exactly_their_bytes() {
        let allocation = Allocation::zeroed("rows", 4).unwrap();
        let index: Vec<_> = (0..128).map(|lane| lane * 500).collect();
        let (lanes, some) = (Mask::range(0..128), Mask::range(3..100));
        let (mut footprint, mut expected) =
            (FootprintRecorder::default(), [(); 2].map(|()| BTreeSet::new()));
        for step in (0..480).filter(|step| step % 7 != 3) {
            // The last few are single bytes.
            let extent = 0..if step < 470 { 4 } else { 1 };
            let event = AccessEvent {
                site: SiteId(0),
                lanes: &lanes,
                place: Place::Allocation(&allocation),
                base: 4 * step,
                scale: 4,
                index: Some(&index),
                extents: std::slice::from_ref(&extent),
                store: None,
                wrote: [&lanes, &some, &Mask::NONE][step as usize % 3],
            };
            footprint.add(allocation.id(), AccessKind::Atomic(Atomic::Update(Op::Add)), &event);
            for (bytes, lanes) in expected.iter_mut().zip([event.lanes, event.wrote]) {
                let addresses = lanes.lanes().map(|lane| event.address(lane));
                bytes.extend(addresses.flat_map(|address| address..address + extent.end));
            }
        }
        let bytes = |touched: &Touched| -> BTreeSet<_> {
            runs(touched.bytes.pages::<64>().flat_map(|(page, words)| (page * 64..).zip(words)))
                .flatten()
                .collect()
        };
        assert!(footprint.into_list().iter().map(bytes).eq(expected));
    }
}
