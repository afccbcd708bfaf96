//! Where a batch keeps its values.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use warpscope_ops::Type;

use crate::{Active, CHUNK, CHUNKS, Mask, set_bits};

/// A register's place in the file, in words.
///
/// A uniform register is one chunk with its value in every lane, and a step of 0, so that one loop
/// serves both kinds. A `Bool` is a [`Mask`], full or empty if it is uniform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    offset: u32,
    /// Counts all registers from 0.
    id: u32,
    step: u16,
    ty: Type,
    uniform: bool,
}

impl Slot {
    #[inline(always)]
    pub fn id(self) -> usize {
        self.id as usize
    }

    #[inline(always)]
    pub fn ty(self) -> Type {
        self.ty
    }

    #[inline(always)]
    pub fn is_uniform(self) -> bool {
        self.uniform
    }

    /// The first word of a chunk.
    #[inline(always)]
    pub fn start(self, chunk: usize) -> usize {
        self.offset as usize + chunk * usize::from(self.step)
    }

    /// The end of the last chunk that the widest batch has.
    pub fn reach(self) -> usize {
        self.start(CHUNKS - 1) + 2 * CHUNK
    }
}

/// The part of the file that holds local arrays: a row of all the lanes for each word, and then a
/// spare row. Places are in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rows {
    offset: usize,
    count: u32,
    lanes: u32,
}

impl Rows {
    pub fn count(self) -> u32 {
        self.count
    }

    pub fn lanes(self) -> u32 {
        self.lanes
    }

    /// Only for a file of less than 4 Gi words.
    pub fn start(self, row: u32) -> u32 {
        self.offset as u32 + row * self.lanes
    }

    pub fn spare(self) -> u32 {
        self.start(self.count)
    }

    /// The end of the spare row in the widest batch.
    pub fn reach(self) -> usize {
        self.words().end + CHUNKS * CHUNK
    }

    #[inline(always)]
    pub fn words(self) -> Range<usize> {
        self.offset..self.offset + self.count as usize * self.lanes as usize
    }
}

/// Hands out the slots of a register file.
pub struct Layout {
    chunks: usize,
    words: usize,
    reach: usize,
    count: u32,
}

impl Layout {
    pub fn new(lanes: usize) -> Self {
        Self { chunks: lanes.div_ceil(CHUNK), words: 0, reach: 0, count: 0 }
    }

    pub fn add(&mut self, ty: Type, uniform: bool) -> Slot {
        let (step, words) = match (ty, uniform) {
            (Type::Bool, _) => (1, LINE),
            (Type::Word, true) => (0, CHUNK),
            (Type::Double, true) => (0, 2 * CHUNK),
            (Type::Word, false) => (CHUNK, CHUNK * self.chunks),
            (Type::Double, false) => (2 * CHUNK, 2 * CHUNK * self.chunks),
        };
        let offset = u32::try_from(self.words).expect("lowering limits a kernel's size");
        self.words += words;
        self.count += 1;
        let slot = Slot { offset, id: self.count - 1, step: step as u16, ty, uniform };
        self.reach = self.reach.max(slot.reach());
        slot
    }

    /// Comes after the last slot.
    pub fn add_rows(&mut self, count: u32) -> Rows {
        let rows = Rows { offset: self.words, count, lanes: self.lanes() as u32 };
        self.words = rows.reach();
        self.reach = self.reach.max(self.words);
        rows
    }

    /// The lanes of a varying register, in whole chunks.
    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.chunks * CHUNK
    }

    pub fn count(&self) -> usize {
        self.count as usize
    }

    pub fn bytes(&self) -> usize {
        self.reach * 4
    }
}

/// Words in a cache line.
const LINE: usize = 16;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u32; LINE]);

// SAFETY: a line is plain words, with no padding.
unsafe impl Zeroable for Line {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Line {}

#[derive(Clone)]
pub struct Registers {
    lines: Vec<Line>,
    lanes: usize,
}

impl Registers {
    pub fn new(layout: &Layout) -> Self {
        Self { lines: vec![Line::zeroed(); layout.reach.div_ceil(LINE)], lanes: layout.lanes() }
    }

    #[inline(always)]
    fn all(&self) -> &[u32] {
        bytemuck::cast_slice(&self.lines)
    }

    #[inline(always)]
    pub fn all_mut(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    #[inline(always)]
    fn lanes_of(&self, slot: Slot) -> usize {
        if slot.uniform { CHUNK } else { self.lanes }
    }

    /// Every lane of a varying `Word`, or one chunk of a uniform one.
    #[inline(always)]
    pub fn words(&self, slot: Slot) -> &[u32] {
        &self.all()[slot.start(0)..][..self.lanes_of(slot)]
    }

    #[inline(always)]
    pub fn words_mut(&mut self, slot: Slot) -> &mut [u32] {
        let lanes = self.lanes_of(slot);
        &mut self.all_mut()[slot.start(0)..][..lanes]
    }

    /// As `words`, for a `Double`.
    #[inline(always)]
    pub fn doubles(&self, slot: Slot) -> &[u64] {
        &bytemuck::cast_slice(&self.lines)[slot.start(0) / 2..][..self.lanes_of(slot)]
    }

    /// Two different varying `Word`s: one to write, and one to read.
    #[inline(always)]
    pub fn split(&mut self, written: Slot, read: Slot) -> (&mut [u32], &[u32]) {
        let ranges = [written, read].map(|slot| slot.start(0)..slot.start(0) + self.lanes);
        let [written, read] = self.all_mut().get_disjoint_mut(ranges).expect("the slots differ");
        (written, read)
    }

    /// The words of all slots, and those of the rows.
    #[inline(always)]
    pub fn split_rows(&mut self, rows: Rows) -> (&mut [u32], &mut [u32]) {
        self.all_mut()[..rows.words().end].split_at_mut(rows.offset)
    }

    /// Panics unless the slot has all the active chunks.
    #[inline(always)]
    pub(crate) fn offset_of_varying(&self, slot: Slot, active: &Active) -> usize {
        active.array(self.words(slot));
        slot.start(0)
    }

    /// One lane of a `Word`.
    #[inline(always)]
    pub fn word(&self, slot: Slot, lane: usize) -> u32 {
        self.all()[slot.start(lane / CHUNK) + lane % CHUNK]
    }

    #[inline(always)]
    pub fn mask(&self, slot: Slot) -> Mask {
        Mask(*self.all()[slot.start(0)..].first_chunk().expect("a slot lies in the file"))
    }

    #[inline(always)]
    pub fn set_mask(&mut self, slot: Slot, mask: Mask) {
        self.all_mut()[slot.start(0)..][..CHUNKS].copy_from_slice(&mask.0);
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot, lane: usize) -> u64 {
        let (start, bit) = (slot.start(lane / CHUNK), lane % CHUNK);
        match slot.ty {
            Type::Word => self.all()[start + bit].into(),
            Type::Bool => (self.all()[start] >> bit & 1).into(),
            Type::Double => bytemuck::cast_slice(&self.lines)[start / 2 + bit],
        }
    }

    /// Sets one lane of a varying register.
    #[inline(always)]
    pub fn set(&mut self, slot: Slot, lane: usize, bits: u64) {
        let (start, bit) = (slot.start(lane / CHUNK), lane % CHUNK);
        match slot.ty {
            Type::Word => self.all_mut()[start + bit] = bits as u32,
            Type::Bool => {
                let word = &mut self.all_mut()[start];
                *word = *word & !(1 << bit) | (bits as u32 & 1) << bit;
            }
            Type::Double => bytemuck::cast_slice_mut(&mut self.lines)[start / 2 + bit] = bits,
        }
    }

    /// Sets every lane.
    #[inline(always)]
    pub fn fill(&mut self, slot: Slot, bits: u64) {
        match slot.ty {
            Type::Word if slot.uniform => {
                self.all_mut()[slot.start(0)..][..CHUNK].fill(bits as u32);
            }
            Type::Word => self.words_mut(slot).fill(bits as u32),
            Type::Bool => self.set_mask(slot, if bits & 1 == 0 { Mask::NONE } else { Mask::ALL }),
            Type::Double => {
                let lanes = self.lanes_of(slot);
                bytemuck::cast_slice_mut(&mut self.lines)[slot.start(0) / 2..][..lanes].fill(bits);
            }
        }
    }

    /// Appends the words of a varying register.
    pub fn save(&self, slot: Slot, into: &mut Vec<u32>) {
        into.extend_from_slice(&self.all()[slot.start(0)..slot.start(self.lanes / CHUNK)]);
    }

    /// Puts back some lanes from what `save` gave, and moves past that.
    pub fn restore(&mut self, slot: Slot, lanes: &Mask, from: &mut &[u32]) {
        let step = usize::from(slot.step);
        let saved = from.split_off(..step * (self.lanes / CHUNK)).expect("it was saved");
        for chunk in set_bits(lanes.chunks()) {
            let (to, from) =
                (&mut self.all_mut()[slot.start(chunk)..][..step], &saved[chunk * step..][..step]);
            match (lanes.0[chunk], step / CHUNK) {
                (u32::MAX, _) => to.copy_from_slice(from),
                (bits, 0) => to[0] = to[0] & !bits | from[0] & bits,
                (bits, words) => set_bits(bits).for_each(|lane| {
                    to[lane * words..][..words].copy_from_slice(&from[lane * words..][..words]);
                }),
            }
        }
    }

    /// Sets some lanes, which are all the active ones if the register is uniform.
    pub fn fill_lanes(&mut self, slot: Slot, lanes: &Mask, bits: u64) {
        if slot.uniform {
            self.fill(slot, bits);
        } else {
            lanes.lanes().for_each(|lane| self.set(slot, lane, bits));
        }
    }

    /// Those of `lanes` in which a register has the value that it has in the first, and that value.
    #[inline]
    pub fn like_first(&self, slot: Slot, lanes: &Mask) -> (Mask, u64) {
        if slot.uniform {
            return (*lanes, self.get(slot, 0));
        }
        let value = self.get(slot, lanes.first().unwrap_or(0));
        if slot.ty != Type::Word {
            return (lanes.lanes().filter(|&lane| self.get(slot, lane) == value).collect(), value);
        }
        let (mut alike, chunks) = (Mask::NONE, self.words(slot).as_chunks::<CHUNK>().0);
        for chunk in set_bits(lanes.chunks()) {
            let words = chunks[chunk].iter().enumerate();
            alike.0[chunk] =
                words.fold(0, |bits, (lane, &word)| bits | u32::from(word == value as u32) << lane);
        }
        (alike & *lanes, value)
    }
}
