//! Converts an event's addresses to words of a bitmap that has one bit for each cell of memory.
//!
//! Most events have the same pattern of addresses as an earlier one, moved by a constant. So an
//! event is split into that pattern, its *shape*, and a base. Shapes are interned, and the bits of
//! one that is used often are computed once and then only shifted.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use warpscope_engine::{AccessEvent, CHUNK, CHUNKS, Mask, set_bits};

use super::runs::{LANES, agree, last_lane};

pub const WORD_CELLS: u32 = u64::BITS;
/// Sorting a shape's cells costs as much as a few uses of it.
const USES_BEFORE_SORTING: u32 = 12;
const TABLE_SLOTS: usize = 128;

/// Each lane touches `cells`, as bits, from cell `step * pattern[lane]`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AccessShape {
    /// Not a `Mask`, whose alignment would keep a list of shapes from growing in place.
    lanes: [u32; CHUNKS],
    pub cells: u64,
    /// Where its indices start among those of all patterns.
    pattern: u32,
    step: u32,
}

impl AccessShape {
    #[inline(always)]
    pub fn lanes(&self) -> Mask {
        Mask(self.lanes)
    }

    #[inline(always)]
    pub fn remove_lanes(&mut self, lanes: Mask) {
        self.lanes = (self.lanes() & !lanes).0;
    }
}

/// A shape, moved along by `base` cells, wrapping.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PlacedShape {
    pub shape: u32,
    pub base: u32,
}

struct Interned {
    shape: AccessShape,
    uses: u32,
    /// Its range of `Shapes::pieces`. Empty until it has been sorted.
    pieces: Range<u32>,
}

#[derive(Default)]
pub struct Shapes {
    /// All patterns, end to end, and then padding, so that each can be read as `LANES` indices.
    indices: Vec<u32>,
    interned: Vec<Interned>,
    /// The sorted shapes, each as pieces of up to a word: cells as bits, and the cell of bit 0.
    pieces: Vec<(u64, u32)>,
    /// By site: the shape that it had last.
    latest: Vec<u32>,
    /// A cache for interning, by hash: the last pattern and the last shape that had that hash.
    table: Vec<[u32; 2]>,
}

/// An event's extents in stretches of up to a word of cells: a byte offset, and cells from there.
#[inline(always)]
pub fn windows(extents: &[Range<u32>], shift: u32) -> impl Iterator<Item = (u32, u64)> {
    let (mut ahead, mut done) = (extents, 0);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let first = (ahead.first()?.start >> shift).max(done);
            let mut cells = 0;
            done = first + WORD_CELLS;
            while let [extent, rest @ ..] = ahead {
                let (start, end) = (extent.start >> shift, extent.end.div_ceil(1 << shift));
                let (from, to) = (start.max(first), end.min(done));
                if from < to {
                    cells |= u64::MAX >> (WORD_CELLS - (to - from)) << (from - first);
                }
                if end > done {
                    break;
                }
                ahead = rest;
            }
            Some((first << shift, cells))
        },
    )
}

/// Those of `cells` that are in the word of cells which starts `distance` further on, wrapping.
#[inline(always)]
pub fn seen_from(cells: u64, distance: u32) -> u64 {
    cells.checked_shr(distance).or(cells.checked_shl(distance.wrapping_neg())).unwrap_or(0)
}

impl Shapes {
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.indices) + size_of_val(&*self.interned) + size_of_val(&*self.pieces)
    }

    pub fn clear(&mut self) {
        self.indices.clear();
        self.interned.clear();
        self.pieces.clear();
        self.latest.clear();
        self.table.clear();
    }

    #[inline(always)]
    pub fn shape(&self, placed: PlacedShape) -> &AccessShape {
        &self.interned[placed.shape as usize].shape
    }

    /// Whether it has been used often enough to be sorted, and is spread over many words.
    #[inline(always)]
    pub fn is_sparse(&self, placed: PlacedShape) -> bool {
        self.interned[placed.shape as usize].pieces.len() > CHUNK
    }

    #[inline(always)]
    fn pattern(&self, pattern: u32) -> &[u32; LANES] {
        self.indices[pattern as usize..].first_chunk().expect("a batch follows each pattern")
    }

    /// A lane's first cell, before the shape is placed.
    #[inline(always)]
    pub fn offset(&self, shape: &AccessShape, lane: usize) -> u32 {
        self.indices[shape.pattern as usize + lane].wrapping_mul(shape.step)
    }

    /// Each lane's first cell.
    #[inline(always)]
    fn first_cells(&self, placed: PlacedShape) -> [u32; LANES] {
        let shape = self.shape(placed);
        let mut cells = *self.pattern(shape.pattern);
        for cell in &mut cells {
            *cell = placed.base.wrapping_add(cell.wrapping_mul(shape.step));
        }
        cells
    }

    /// Whether `a`'s offset less `b`'s is the same in all of `lanes` as in `lane`.
    #[inline(always)]
    pub fn are_parallel(
        &self,
        a: &AccessShape,
        b: &AccessShape,
        lanes: &Mask,
        lane: usize,
    ) -> bool {
        let (ours, theirs) = (self.pattern(a.pattern), self.pattern(b.pattern));
        if a.step == b.step {
            return a.pattern == b.pattern || self.fits(a.pattern, theirs, lanes, lane);
        }
        let gap = |lane: usize| {
            ours[lane].wrapping_mul(a.step).wrapping_sub(theirs[lane].wrapping_mul(b.step))
        };
        lanes.lanes().all(|other| gap(other) == gap(lane))
    }

    #[inline(always)]
    fn fits(&self, pattern: u32, index: &[u32], lanes: &Mask, lane: usize) -> bool {
        let pattern = self.pattern(pattern);
        agree(lanes, index, pattern, index[lane].wrapping_sub(pattern[lane]))
    }

    /// One of the [`windows`] of some of an event's lanes, in cells of `1 << shift` bytes from
    /// address 0. There must be a lane, and the event's scale must be whole cells.
    #[inline(always)]
    pub fn place(
        &mut self,
        event: &AccessEvent<'_>,
        lanes: &Mask,
        (offset, cells): (u32, u64),
        shift: u32,
    ) -> PlacedShape {
        let (site, index) = (event.site.index(), event.index.unwrap_or(&[0; LANES]));
        let lane = lanes.first().expect("an event has lanes");
        let mut id = self.latest.get(site).copied().unwrap_or(u32::MAX);
        let latest = self.interned.get(id as usize).map(|interned| &interned.shape);
        let mut shape =
            AccessShape { lanes: lanes.0, cells, pattern: 0, step: event.scale >> shift };
        let is_latest = match latest {
            Some(latest) if self.fits(latest.pattern, index, lanes, lane) => {
                shape.pattern = latest.pattern;
                shape == *latest
            }
            _ => {
                shape.pattern = self.find_pattern(index, lanes, lane);
                false
            }
        };
        if !is_latest {
            id = self.intern(&shape);
            self.latest.resize(self.latest.len().max(site + 1), u32::MAX);
            self.latest[site] = id;
        }
        let cell = event.address(lane).wrapping_add(offset) >> shift;
        PlacedShape { shape: id, base: cell.wrapping_sub(self.offset(&shape, lane)) }
    }

    #[inline(always)]
    fn slot(&mut self, key: impl std::hash::Hash) -> &mut [u32; 2] {
        self.table.resize(TABLE_SLOTS, [u32::MAX; 2]);
        &mut self.table[FxBuildHasher.hash_one(key) as usize % TABLE_SLOTS]
    }

    #[inline(always)]
    fn find_pattern(&mut self, index: &[u32], lanes: &Mask, lane: usize) -> u32 {
        let last = last_lane(lanes).unwrap_or(lane);
        let second = lanes.lanes().nth(1).unwrap_or(lane);
        let key = [second, last].map(|other| index[other].wrapping_sub(index[lane]));
        let newest = self.interned.last().map_or(u32::MAX, |interned| interned.shape.pattern);
        for pattern in [self.slot(key)[0], newest] {
            let span = |index: &[u32]| index[last].wrapping_sub(index[lane]);
            if pattern != u32::MAX
                && span(self.pattern(pattern)) == span(index)
                && self.fits(pattern, index, lanes, lane)
            {
                return pattern;
            }
        }
        let start = self.indices.len().saturating_sub(LANES);
        self.indices.resize(start + index.len() + LANES, 0);
        self.indices[start..start + index.len()].copy_from_slice(index);
        self.slot(key)[0] = start as u32;
        start as u32
    }

    /// Returns its number. An equal shape gets the same one unless it has left the cache.
    #[inline(never)]
    pub fn intern(&mut self, shape: &AccessShape) -> u32 {
        let id = self.slot(shape)[1];
        if self.interned.get(id as usize).is_some_and(|interned| interned.shape == *shape) {
            return id;
        }
        let id = self.interned.len() as u32;
        self.interned.push(Interned { shape: *shape, uses: 0, pieces: 0..0 });
        self.slot(shape)[1] = id;
        id
    }

    /// Gives the cells as numbered words of bits. A cell that several lanes touch comes more than
    /// once.
    #[inline(always)]
    pub fn words(&mut self, placed: PlacedShape, mut each: impl FnMut(u32, u64)) {
        let interned = &mut self.interned[placed.shape as usize];
        if interned.pieces.is_empty() {
            interned.uses += 1;
            if interned.uses < USES_BEFORE_SORTING {
                return self.words_by_chunk(placed, each);
            }
            self.sort(placed.shape as usize);
        }
        let Range { start, end } = self.interned[placed.shape as usize].pieces;
        for &(bits, first) in &self.pieces[start as usize..end as usize] {
            align(placed.base.wrapping_add(first), bits, &mut each);
        }
    }

    #[inline(always)]
    fn words_by_chunk(&self, placed: PlacedShape, mut each: impl FnMut(u32, u64)) {
        let (shape, firsts) = (*self.shape(placed), self.first_cells(placed));
        for (firsts, active) in firsts.as_chunks::<CHUNK>().0.iter().zip(shape.lanes) {
            if active == 0 {
                continue;
            }
            if let Some((first, bits)) = within_a_word(firsts, active, shape.cells) {
                align(first, bits, &mut each);
            } else if shape.cells == 1 {
                for cell in set_bits(active).map(|lane| firsts[lane % CHUNK]) {
                    each(cell / WORD_CELLS, 1 << (cell % WORD_CELLS));
                }
            } else {
                for lane in set_bits(active) {
                    align(firsts[lane % CHUNK], shape.cells, &mut each);
                }
            }
        }
    }

    /// Sorts a shape's lanes by address, and merges those that fit one word into a piece.
    #[cold]
    fn sort(&mut self, id: usize) {
        let (shape, start) = (self.interned[id].shape, self.pieces.len() as u32);
        let mut firsts: Vec<_> = shape.lanes().lanes().map(|l| self.offset(&shape, l)).collect();
        firsts.sort_unstable();
        let mut ahead = &firsts[..];
        while let Some(&first) = ahead.first() {
            let near = ahead.partition_point(|cell| cell - first <= shape.cells.leading_zeros());
            let (mut once, mut twice) = (0, 0);
            for bits in ahead[..near].iter().map(|cell| shape.cells << (cell - first)) {
                twice |= once & bits;
                once |= bits;
            }
            self.pieces.push((once, first));
            self.pieces.extend((twice != 0).then_some((twice, first)));
            ahead = &ahead[near..];
        }
        self.interned[id].pieces = start..self.pieces.len() as u32;
    }
}

/// Shifts bits that start at cell `first` into the one or two bitmap words that hold them.
#[inline(always)]
fn align(first: u32, bits: u64, each: &mut impl FnMut(u32, u64)) {
    let inset = first % WORD_CELLS;
    each(first / WORD_CELLS, bits << inset);
    let spilled = bits >> 1 >> (WORD_CELLS - 1 - inset);
    if spilled != 0 {
        each(first.wrapping_add(WORD_CELLS) / WORD_CELLS, spilled);
    }
}

/// A chunk's cells as bits from its first lane's, if they fit a word and no two lanes meet.
#[inline(always)]
fn within_a_word(firsts: &[u32; CHUNK], active: u32, cells: u64) -> Option<(u32, u64)> {
    let (first, room) = (firsts[active.trailing_zeros() as usize % CHUNK], cells.leading_zeros());
    if firsts[active.ilog2() as usize].wrapping_sub(first) > room {
        return None;
    }
    let mut distances = [0; CHUNK];
    for lane in 0..CHUNK {
        let is_active = u32::from(active & 1 << lane != 0).wrapping_neg();
        distances[lane] = firsts[lane].wrapping_sub(first) & is_active;
    }
    let furthest = distances.iter().fold(0, |furthest, &distance| distance.max(furthest));
    let bits = distances.iter().fold(0, |bits, &distance| bits | cells.wrapping_shl(distance));
    let are_apart = bits.count_ones() == active.count_ones() * cells.count_ones();
    (furthest <= room && are_apart).then_some((first, bits))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use fastrand::Rng;
    use warpscope_engine::Place;
    use warpscope_kernel::SiteId;

    use super::*;

    /// Counts how often each cell comes, up to twice.
    fn count(counts: &mut BTreeMap<u32, u32>, cell: u32) {
        counts.entry(cell).and_modify(|count| *count = 2).or_insert(1);
    }

    #[test]
    fn words_hold_each_cell_and_repeat_those_of_several_lanes() {
        let mut shapes = Shapes::default();
        for seed in 0..200 {
            let random = &mut Rng::with_seed(seed);
            let (spread, stride) = (1 << random.u32(..10), random.u32(..4));
            let index: Vec<_> = (0..96).map(|lane| lane * stride + random.u32(..spread)).collect();
            let lanes: Mask = (0..96).filter(|&lane| lane == 40 || random.u32(..4) > 0).collect();
            let extents = [4..8, 12..12 + 4 * random.u32(1..3), 300..304 + 80 * random.u32(..5)];
            let extents = &extents[..random.usize(1..4)];
            let scale = 4 * random.u32(1..4);
            // Often enough for the shapes to be sorted.
            for _ in 0..=USES_BEFORE_SORTING {
                let moved = random.u32(..100);
                let index: Vec<_> = index.iter().map(|index| index + moved).collect();
                let event = AccessEvent {
                    site: SiteId(seed as u32 % 3),
                    lanes: &lanes,
                    place: Place::Shared,
                    base: 4 * random.u32(..100),
                    scale,
                    index: Some(&index),
                    extents,
                    store: None,
                    wrote: &Mask::NONE,
                };
                let (mut expected, mut given) = (BTreeMap::new(), BTreeMap::new());
                for byte in extents.iter().flat_map(|extent| extent.clone().step_by(4)) {
                    lanes.lanes().for_each(|l| count(&mut expected, (event.address(l) + byte) / 4));
                }
                for window in windows(extents, 2) {
                    let placed = shapes.place(&event, &lanes, window, 2);
                    shapes.words(placed, |word, bits| {
                        let set = (0..WORD_CELLS).filter(|bit| bits >> bit & 1 != 0);
                        set.for_each(|bit| count(&mut given, word * WORD_CELLS + bit));
                    });
                }
                assert!(given == expected, "seed {seed}");
            }
        }
    }
}
