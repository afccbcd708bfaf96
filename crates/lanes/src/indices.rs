//! Loops over indices: their shape, their bounds, and their sum over several dimensions.

use crate::simd::{Active, Entry, Routine, Simd, routines};
use crate::vector::{Isa, OCTET, Vector};
use crate::{CHUNK, CHUNKS, Mask, set_bits};

/// How the indices within every vector relate to its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Shape {
    /// They count up by one.
    Run,
    Repeat,
    /// They lie in the two vectors that start there.
    Near,
    Scattered,
    /// As `Scattered`, and a load must leave the inactive lanes alone.
    Exact,
}

/// An index's range and shape over all lanes, active or not, of the chunks that were active. It
/// only chooses a loop: a wrong summary gives wrong values but touches no other memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IndexSummary {
    pub(crate) shape: Shape,
    /// The shape is that of the widest vectors, and not just of eight lanes.
    pub(crate) wide: bool,
    smallest: u32,
    pub largest: u32,
}

impl IndexSummary {
    /// With this summary, a load writes only the active lanes.
    pub const UNKNOWN: Self =
        Self { shape: Shape::Exact, wide: false, smallest: 0, largest: u32::MAX };

    /// The summary after adding the same number to every index.
    #[inline(always)]
    pub fn shifted(self, addend: u32) -> Self {
        let (smallest, largest) =
            (self.smallest.wrapping_add(addend), self.largest.wrapping_add(addend));
        let (smallest, largest) =
            if smallest <= largest { (smallest, largest) } else { (0, u32::MAX) };
        Self { smallest, largest, ..self }
    }
}

/// An array of indices, and the largest that is in bounds.
struct Bounded {
    indices: *const u32,
    limit: u32,
    factor: u32,
}

/// The loops for one instruction set. They panic unless each slice covers the active chunks.
pub struct IndexLoops {
    summarise: Entry<Summarising>,
    exceeds: Entry<Exceeds>,
    accumulate: [Entry<Accumulate<false>>; 2],
}

impl IndexLoops {
    pub fn new(simd: Simd) -> Self {
        Self {
            summarise: simd.entry::<Summarising>(),
            exceeds: simd.entry::<Exceeds>(),
            accumulate: [simd.entry::<Accumulate<false>>(), simd.entry::<Accumulate<true>>()],
        }
    }

    #[inline(always)]
    pub fn summarise(&self, indices: &[u32], active: &Active) -> IndexSummary {
        let mut summary = IndexSummary::UNKNOWN;
        // SAFETY: the slice covers the chunks.
        unsafe { (self.summarise)(&mut summary, &active.array(indices), active) };
        summary
    }

    /// The active lanes whose index is past the limit.
    #[inline(always)]
    pub fn exceeds(&self, indices: &[u32], limit: u32, active: &Active) -> Mask {
        let (mut lanes, indices) = (Mask::NONE, active.array(indices));
        // SAFETY: the slice covers the chunks.
        unsafe { (self.exceeds)(&mut lanes, &Bounded { indices, limit, factor: 1 }, active) };
        lanes
    }

    /// Adds `index * factor` to each sum, or to zero if it is the `first`. A sum becomes `u32::MAX`
    /// if it overflows or the index is past the limit. `limit * factor` must not overflow.
    #[inline(always)]
    pub fn accumulate(
        &self,
        (sums, indices): (&mut [u32], &[u32]),
        limit: u32,
        factor: u32,
        first: bool,
        active: &Active,
    ) {
        let bounded = Bounded { indices: active.array(indices), limit, factor };
        // SAFETY: the slices cover the chunks.
        unsafe { self.accumulate[usize::from(first)](active.array_mut(sums), &bounded, active) };
    }
}

struct Summarising;
struct Exceeds;
struct Accumulate<const FIRST: bool>;

/// # Safety
/// The array has this chunk.
#[inline(always)]
unsafe fn chunk_of<'a>(lanes: *const u32, chunk: usize) -> &'a [u32; CHUNK] {
    // SAFETY: the caller vouches for the chunk.
    unsafe { &*lanes.add(chunk * CHUNK).cast() }
}

/// # Safety
/// The processor has the vectors, and the array has the chunks.
#[inline(always)]
unsafe fn summarise<V: Vector>(indices: *const u32, chunks: u32) -> IndexSummary {
    const COUNTING: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    // SAFETY: the caller vouches for all.
    unsafe {
        let (counting, zero) = (V::read(COUNTING.as_ptr()), V::splat(0));
        let (mut spread, mut off_run, mut smallest, mut largest) = (zero, zero, V::splat(!0), zero);
        for chunk in set_bits(chunks) {
            for vector in 0..CHUNK / V::WIDTH {
                let first = indices.add(chunk * CHUNK + vector * V::WIDTH);
                let words = V::read(first);
                let offsets = words.sub(V::splat(*first));
                (spread, off_run) = (spread.or(offsets), off_run.or(offsets.sub(counting)));
                (smallest, largest) = (smallest.min(words), largest.max(words));
            }
        }
        let any = |vector: V| vector.words().iter().fold(0, |any, word| any | word);
        let shape = match any(spread) as usize {
            0 => Shape::Repeat,
            far if far >= 2 * V::WIDTH => Shape::Scattered,
            _ if any(off_run) == 0 => Shape::Run,
            _ => Shape::Near,
        };
        let smallest = smallest.words().iter().copied().fold(u32::MAX, u32::min);
        let largest = largest.words().iter().copied().fold(0, u32::max);
        IndexSummary { shape, wide: V::WIDTH > OCTET, smallest, largest }
    }
}

routines! {
    Summarising, |found: IndexSummary, indices: *const u32, active| {
        let Some(chunk) = set_bits(active.chunks()).next() else { return };
        // The first vector tells which width is worth trying.
        let first = chunk_of(*indices, chunk);
        let reach = |lane: usize| first[lane].wrapping_sub(first[0]) as usize;
        *found = if I::Wide::WIDTH > OCTET && reach(OCTET - 1) < 2 * OCTET && reach(OCTET) >= 3 * OCTET {
            summarise::<I::Octet>(*indices, active.chunks())
        } else {
            summarise::<I::Wide>(*indices, active.chunks())
        };
    }

    Exceeds, |lanes: Mask, bounded: Bounded, active| {
        let Bounded { indices, limit, .. } = *bounded;
        for chunk in set_bits(active.chunks()) {
            let mut past = *chunk_of(indices, chunk);
            past.iter_mut().for_each(|index| *index = u32::from(*index > limit).wrapping_neg());
            (*lanes).0[chunk % CHUNKS] = I::pack(&past) & active.lanes.0[chunk % CHUNKS];
        }
    }

    Accumulate<FIRST> where [const FIRST: bool], |sums: u32, bounded: Bounded, active| {
        let Bounded { indices, limit, factor } = *bounded;
        for chunk in set_bits(active.chunks()) {
            let mut lanes = if FIRST { [0; CHUNK] } else { *chunk_of(sums, chunk) };
            for (sum, &index) in lanes.iter_mut().zip(chunk_of(indices, chunk)) {
                let past = u32::from(index > limit).wrapping_neg();
                *sum = sum.saturating_add(index.wrapping_mul(factor)) | past;
            }
            *sums.add(chunk * CHUNK).cast() = lanes;
        }
    }
}
