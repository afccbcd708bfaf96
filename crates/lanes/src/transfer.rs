//! Loops between registers and memory.

mod scattered;
mod shaped;
mod shuffle;

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, Ordering::Relaxed};

use scattered::{Add, Gather, Quads, Scatter};
use shaped::{LoadNear, LoadRepeat, LoadRun, Shaped, StoreRun};
use shuffle::{Shuffle, Sources};

use crate::compute::blend;
use crate::indices::Shape;
use crate::simd::{Active, Entry, Routine, Simd, routines};
use crate::vector::Isa;
use crate::{CHUNK, CHUNKS, IndexSummary, Registers, Slot, Window, set_bits};

#[derive(Clone, Copy)]
pub struct Indices<'a> {
    pub lanes: &'a [u32],
    pub summary: &'a IndexSummary,
}

/// The operands of a load or store, without their lifetimes.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    start: *mut u8,
    scale: usize,
    limit: u32,
    indices: *const u32,
    /// Words from one chunk of the values to the next.
    step: usize,
}

type TransferEntry = Entry<Scatter<u32>>;

/// The loops for one instruction set. They panic unless each slice covers the active chunks.
pub struct Transfers {
    blend: Entry<Blend>,
    shuffle: Entry<Shuffle>,
    /// For scalars of 1, 2 and 4 bytes.
    gather: [TransferEntry; 3],
    gather_exactly: [TransferEntry; 3],
    scatter: [TransferEntry; 3],
    /// For words: by whether the summary is wide, and for loads by its shape.
    load_shaped: [[TransferEntry; 3]; 2],
    store_runs: [TransferEntry; 2],
    add: TransferEntry,
    load_quads: Entry<Quads<false>>,
    store_quads: Entry<Quads<true>>,
}

/// Values to store, and the step between their chunks: one chunk serves for all.
#[inline(always)]
fn source(values: &[u32], active: &Active) -> (*mut u32, usize) {
    match values.len() {
        CHUNK => (values.as_ptr().cast_mut(), 0),
        _ => (active.array(values).cast_mut(), CHUNK),
    }
}

impl Transfers {
    pub fn new(simd: Simd) -> Self {
        macro_rules! entries {
            ($($routine:ty),*) => { [$(simd.entry::<$routine>()),*] };
        }
        Self {
            blend: simd.entry::<Blend>(),
            shuffle: simd.entry::<Shuffle>(),
            gather: entries![Gather<u8, false>, Gather<u16, false>, Gather<u32, false>],
            gather_exactly: entries![Gather<u8, true>, Gather<u16, true>, Gather<u32, true>],
            scatter: entries![Scatter<u8>, Scatter<u16>, Scatter<u32>],
            load_shaped: [
                entries![Shaped<LoadRun, false>, Shaped<LoadRepeat, false>, Shaped<LoadNear, false>],
                entries![Shaped<LoadRun, true>, Shaped<LoadRepeat, true>, Shaped<LoadNear, true>],
            ],
            store_runs: entries![Shaped<StoreRun, false>, Shaped<StoreRun, true>],
            add: simd.entry::<Add>(),
            load_quads: simd.entry::<Quads<false>>(),
            store_quads: simd.entry::<Quads<true>>(),
        }
    }

    /// Copies the active lanes alone.
    #[inline(always)]
    pub fn blend(&self, to: &mut [u32], from: &[u32], active: &Active) {
        // SAFETY: the slices cover the chunks.
        unsafe { (self.blend)(active.array_mut(to), &source(from, active), active) };
    }

    /// Gives every lane of the active chunks the word at its `wanted` position in its own subgroup,
    /// whose `size` is a power of two up to a chunk.
    #[inline(always)]
    pub fn shuffle(
        &self,
        registers: &mut Registers,
        [to, from, wanted]: [Slot; 3],
        size: usize,
        active: &Active,
    ) {
        let [to, from] = [to, from].map(|slot| registers.offset_of_varying(slot, active));
        let step = source(registers.words(wanted), active).1;
        let file = registers.all_mut().as_mut_ptr();
        let wanted = (file.wrapping_add(wanted.start(0)), step);
        let sources = Sources { values: file.wrapping_add(from), wanted, within: size as u32 - 1 };
        // SAFETY: the slots cover the chunks, and words are picked from registers, not by address.
        unsafe { (self.shuffle)(file.add(to), &sources, active) }
    }

    /// Loads scalars of up to a word. It may write inactive lanes, as the summary allows.
    #[inline(always)]
    pub fn load(&self, to: &mut [u32], window: &Window<'_>, indices: Indices<'_>, active: &Active) {
        let Some(bytes) = window.aligned_bytes() else {
            return window.load_unaligned(to, indices.lanes, &active.lanes);
        };
        let (IndexSummary { shape, wide, .. }, size) = (*indices.summary, bytes as usize / 2);
        let shaped = &self.load_shaped[usize::from(wide)];
        let (entry, window) = match (shape, window.dense()) {
            (Shape::Run, Some(dense)) => (shaped[0], dense),
            (Shape::Repeat, _) if bytes == 4 => (shaped[1], *window),
            (Shape::Near, Some(dense)) => (shaped[2], dense),
            (Shape::Exact, _) => (self.gather_exactly[size], *window),
            _ => (self.gather[size], *window),
        };
        let window = &window;
        // SAFETY: the slices cover the chunks, and the window suits the loop.
        unsafe {
            entry(
                active.array_mut(to),
                &Transfer::new(window, indices.lanes, CHUNK, active),
                active,
            )
        }
    }

    /// Stores scalars of up to a word, for the active lanes alone.
    #[inline(always)]
    pub fn store(&self, from: &[u32], window: &Window<'_>, indices: Indices<'_>, active: &Active) {
        let Some(bytes) = window.aligned_bytes() else {
            return window.store_unaligned(from, indices.lanes, &active.lanes);
        };
        let (entry, window) = match (indices.summary.shape, window.dense()) {
            (Shape::Run, Some(dense)) => {
                (self.store_runs[usize::from(indices.summary.wide)], dense)
            }
            _ => (self.scatter[bytes as usize / 2], *window),
        };
        let window = &window;
        let (from, step) = source(from, active);
        // SAFETY: as for `load`. The values are only read.
        unsafe { entry(from, &Transfer::new(window, indices.lanes, step, active), active) }
    }

    /// Adds to aligned words that no other thread adds to, one lane after another.
    #[inline(always)]
    pub fn add(&self, addends: &[u32], window: &Window<'_>, indices: &[u32], active: &Active) {
        assert_eq!(window.aligned_bytes(), Some(4));
        let (from, step) = source(addends, active);
        // SAFETY: as for `store`.
        unsafe { (self.add)(from, &Transfer::new(window, indices, step, active), active) }
    }

    /// Loads four adjacent words for all lanes of the active chunks.
    #[inline(always)]
    pub fn load_quads(
        &self,
        registers: &mut Registers,
        to: [Slot; 4],
        window: &Window<'_>,
        index: Slot,
        active: &Active,
    ) {
        assert!(window.holds_quads());
        let parts = to.map(|slot| registers.offset_of_varying(slot, active));
        let indices = registers.offset_of_varying(index, active);
        let file = registers.all_mut().as_mut_ptr();
        let Window { start, scale, limit, .. } = *window;
        let transfer =
            Transfer { start, scale, limit, indices: file.wrapping_add(indices), step: CHUNK };
        // SAFETY: the slots cover the chunks, and the window holds quads.
        unsafe { (self.load_quads)(&mut parts.map(|at| (file.add(at), CHUNK)), &transfer, active) }
    }

    /// Stores four adjacent words for each active lane.
    #[inline(always)]
    pub fn store_quads(
        &self,
        from: [&[u32]; 4],
        window: &Window<'_>,
        indices: &[u32],
        active: &Active,
    ) {
        assert!(window.holds_quads());
        let transfer = Transfer::new(window, indices, CHUNK, active);
        // SAFETY: the slices cover the chunks and are only read, and the window holds quads.
        unsafe { (self.store_quads)(&mut from.map(|part| source(part, active)), &transfer, active) }
    }
}

impl Transfer {
    #[inline(always)]
    fn new(window: &Window<'_>, indices: &[u32], step: usize, active: &Active) -> Self {
        let Window { start, scale, limit, .. } = *window;
        Self { start, scale, limit, indices: active.array(indices), step }
    }

    #[inline(always)]
    fn at<T>(&self, index: u32) -> *mut T {
        self.start.wrapping_add(index.min(self.limit) as usize * self.scale).cast()
    }
}

/// An integer in memory. The pointers must be aligned and valid.
trait Scalar {
    unsafe fn read(from: *mut Self) -> u32;
    unsafe fn write(to: *mut Self, value: u32);
}

macro_rules! scalars {
    ($($scalar:ty: $atomic:ty),*) => {$(
        impl Scalar for $scalar {
            #[inline(always)]
            unsafe fn read(from: *mut Self) -> u32 {
                // SAFETY: the caller vouches for the pointer.
                unsafe { <$atomic>::from_ptr(from) }.load(Relaxed).into()
            }

            #[inline(always)]
            unsafe fn write(to: *mut Self, value: u32) {
                // SAFETY: the caller vouches for the pointer.
                unsafe { <$atomic>::from_ptr(to) }.store(value as Self, Relaxed);
            }
        }
    )*};
}

scalars!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32);

struct Blend;

routines! {
    Blend, |to: u32, from: (*mut u32, usize), active| {
        let (from, step) = *from;
        for chunk in set_bits(active.chunks()) {
            let to = to.add(chunk * CHUNK);
            blend::<I>(to, active.lanes.0[chunk % CHUNKS], from.add(chunk * step), to);
        }
    }
}

#[cfg(test)]
mod tests;
