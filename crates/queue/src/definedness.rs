//! Which bytes of buffers and images have been written.
//!
//! An allocation with unwritten bytes has a shadow of its size, whose bytes are not zero where it
//! is written. The engine is slow on memory with a shadow, so it gets one only if the dispatch can
//! reach an unwritten byte. A summary by pages answers that, and spares most of the shadow.

use std::ops::Range;
use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_commands::{Dispatch, DrawAccess};
use warpscope_memory::{Allocation, AllocationId, BufferRange, OutOfMemory};

use crate::transfer::{copy, fill};

const PAGE_BYTES: u32 = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Page {
    /// Only the shadow can tell.
    Unknown,
    /// All of it is written, but the shadow does not say so yet.
    WrittenUnmarked,
    Written,
}

struct Record {
    owner: Weak<Allocation>,
    shadow: BufferRange,
    pages: Vec<Page>,
    /// By page: a byte of it that was unwritten when it was last searched.
    gaps: Vec<u16>,
}

#[derive(Default)]
pub struct Definedness {
    records: FxHashMap<AllocationId, Record>,
    /// At this many records, those of freed allocations are dropped.
    next_sweep: usize,
}

fn pages_of(range: &BufferRange) -> Range<usize> {
    let end = if range.len == 0 { 0 } else { range.bytes().end.div_ceil(PAGE_BYTES) };
    (range.offset / PAGE_BYTES) as usize..end as usize
}

impl Record {
    fn new(of: &Arc<Allocation>, state: Page) -> Result<Self, OutOfMemory> {
        let shadow = BufferRange::whole(Arc::new(Allocation::zeroed(of.name(), of.len() as u64)?));
        let pages = vec![state; pages_of(&shadow).end];
        Ok(Self { owner: Arc::downgrade(of), shadow, gaps: vec![0; pages.len()], pages })
    }

    fn shadow_of(&self, range: &BufferRange) -> BufferRange {
        BufferRange { offset: range.offset, len: range.len, ..self.shadow.clone() }
    }

    fn shadow_of_page(&self, page: usize) -> BufferRange {
        let offset = page as u32 * PAGE_BYTES;
        BufferRange { offset, len: PAGE_BYTES.min(self.shadow.len - offset), ..self.shadow.clone() }
    }

    /// Brings the shadow up to date.
    fn mark(&mut self, range: &BufferRange) {
        for page in pages_of(range) {
            if self.pages[page] == Page::WrittenUnmarked {
                fill(&self.shadow_of_page(page), &[!0]);
                self.pages[page] = Page::Written;
            }
        }
    }

    /// The shadow of a range, for a change that may leave bytes unwritten.
    fn open(&mut self, range: &BufferRange) -> BufferRange {
        self.mark(range);
        pages_of(range).for_each(|page| self.pages[page] = Page::Unknown);
        self.shadow_of(range)
    }

    fn define(&mut self, range: &BufferRange) {
        for page in pages_of(range) {
            if self.pages[page] == Page::Unknown {
                let whole = self.shadow_of_page(page);
                match whole.within(range.bytes()) {
                    Some(part) if part.len < whole.len => fill(&part, &[!0]),
                    _ => self.pages[page] = Page::WrittenUnmarked,
                }
            }
        }
    }

    /// The part of the range in a page, if any of that part is unwritten.
    fn unwritten_part(&mut self, range: &BufferRange, page: usize) -> Option<BufferRange> {
        if self.pages[page] != Page::Unknown {
            return None;
        }
        let whole = self.shadow_of_page(page);
        let start = whole.offset + u32::from(self.gaps[page]);
        // While that byte stays unwritten, the rest of the page need not be searched.
        if self.first_unwritten(start..start + 1).is_none() {
            let Some(gap) = self.first_unwritten(whole.bytes()) else {
                self.pages[page] = Page::Written;
                return None;
            };
            self.gaps[page] = gap as u16;
        }
        range.within(whole.bytes()).filter(|part| self.first_unwritten(part.bytes()).is_some())
    }

    /// How far into the bytes it lies.
    fn first_unwritten(&self, bytes: Range<u32>) -> Option<usize> {
        const PIECE: usize = 256;
        let mut room = [0; PIECE];
        (0..bytes.len()).step_by(PIECE).find_map(|done| {
            let marks = &mut room[..PIECE.min(bytes.len() - done)];
            self.shadow.allocation.read(bytes.start as usize + done, marks);
            let has_gap = marks.iter().fold(false, |any, &mark| any | (mark == 0));
            has_gap.then(|| done + marks.iter().take_while(|&&mark| mark != 0).count())
        })
    }
}

impl Definedness {
    fn make_record(&mut self, of: &Arc<Allocation>, state: Page) -> Result<(), OutOfMemory> {
        if self.records.len() >= self.next_sweep {
            self.records.retain(|_, record| record.owner.strong_count() > 0);
            self.next_sweep = 2 * self.records.len() + 1;
        }
        self.records.insert(of.id(), Record::new(of, state)?);
        Ok(())
    }

    /// `None` if all of the allocation has always been defined.
    fn record(&mut self, of: &Arc<Allocation>) -> Result<Option<&mut Record>, OutOfMemory> {
        if of.starts_undefined() && !self.records.contains_key(&of.id()) {
            self.make_record(of, Page::Unknown)?;
            let record = self.records.get_mut(&of.id()).expect("it was just made");
            let whole = BufferRange::whole(of.clone());
            let starts = std::iter::once(0).chain(of.undefined_parts().iter().map(|it| it.end));
            let ends = of.undefined_parts().iter().map(|it| it.start).chain([whole.len]);
            let between = starts.zip(ends).filter_map(|(start, end)| whole.within(start..end));
            between.for_each(|defined| record.define(&defined));
        }
        Ok(self.records.get_mut(&of.id()))
    }

    fn open(&mut self, range: &BufferRange) -> Result<BufferRange, OutOfMemory> {
        if self.record(&range.allocation)?.is_none() {
            self.make_record(&range.allocation, Page::WrittenUnmarked)?;
        }
        Ok(self.records.get_mut(&range.allocation.id()).expect("it was just made").open(range))
    }

    /// Nothing has written any of this allocation.
    pub fn start_undefined(&mut self, allocation: &Arc<Allocation>) -> Result<(), OutOfMemory> {
        self.make_record(allocation, Page::Unknown)
    }

    /// Pieces of the range, of a page at most, that between them hold all its unwritten bytes.
    pub fn unwritten_parts(&mut self, range: &BufferRange) -> impl Iterator<Item = BufferRange> {
        // With no memory for a record, the dispatch that needs one is refused.
        let record = self.record(&range.allocation).ok().flatten();
        let parts =
            record.map(|it| pages_of(range).filter_map(|page| it.unwritten_part(range, page)));
        parts.into_iter().flatten()
    }

    /// The offsets of the aligned words in the range of which no byte is written.
    pub fn unwritten_words(&mut self, range: &BufferRange) -> Vec<u32> {
        let parts: Vec<_> = self.unwritten_parts(range).collect();
        let Some(record) = self.records.get(&range.allocation.id()) else { return Vec::new() };
        let mut offsets = Vec::new();
        for part in parts {
            let first = part.offset.next_multiple_of(4);
            let Some(aligned) = part.within(first..part.bytes().end) else { continue };
            let marks = record.shadow_of(&aligned).to_vec();
            let words = (first..).step_by(4).zip(marks.as_chunks::<4>().0);
            offsets.extend(words.filter(|(_, marks)| **marks == [0; 4]).map(|(offset, _)| offset));
        }
        offsets
    }

    pub fn has_unwritten(&mut self, range: &BufferRange) -> bool {
        self.unwritten_parts(range).next().is_some()
    }

    /// The shadows that the engine needs.
    pub(crate) fn of_dispatch(
        &mut self,
        dispatch: &Dispatch,
    ) -> Result<Vec<(BufferRange, Arc<Allocation>)>, OutOfMemory> {
        let mut shadows = Vec::new();
        for range in dispatch.ranges() {
            let Some(record) = self.record(&range.allocation)? else { continue };
            if pages_of(range).any(|page| record.unwritten_part(range, page).is_some()) {
                shadows.push((range.clone(), record.shadow.allocation.clone()));
            }
        }
        let shadowed: FxHashSet<_> = shadows.iter().map(|(it, _)| it.allocation.id()).collect();
        for range in dispatch.ranges() {
            let id = range.allocation.id();
            let is_needed = shadowed.contains(&id);
            self.records
                .get_mut(&id)
                .filter(|_| is_needed)
                .into_iter()
                .for_each(|it| it.mark(range));
        }
        Ok(shadows)
    }

    pub fn define(&mut self, range: &BufferRange) -> Result<(), OutOfMemory> {
        self.record(&range.allocation)?.into_iter().for_each(|record| record.define(range));
        Ok(())
    }

    pub fn define_drawn(&mut self, uses: &[DrawAccess]) -> Result<(), OutOfMemory> {
        uses.iter().filter(|one| one.how.writes()).try_for_each(|one| self.define(&one.range))
    }

    pub fn undefine(&mut self, range: &BufferRange) -> Result<(), OutOfMemory> {
        self.open(range).map(|shadow| fill(&shadow, &[0]))
    }

    /// For a dispatch whose writes were not all seen: later ones are not blamed for that.
    pub fn assume_written(&mut self, dispatch: &Dispatch) {
        // With no memory for a record, the dispatch that needs one is refused.
        dispatch.writable_ranges().for_each(|range| _ = self.define(range));
    }

    /// Undefined bytes stay so when copied.
    pub(crate) fn copy(&mut self, from: &BufferRange, to: &BufferRange) -> Result<(), OutOfMemory> {
        if !self.has_unwritten(from) {
            return self.define(to);
        }
        let source = self.open(from)?;
        self.open(to).map(|target| copy(&source, &target))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: u32 = 3 * PAGE_BYTES + 100;

    #[test]
    fn the_summary_agrees_with_a_flag_for_each_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let new = || Allocation::zeroed("b", LEN.into()).unwrap();
        let memory = [new(), new().undefined()].map(|it| BufferRange::whole(Arc::new(it)));
        let mut flags = [true, false].map(|is_written| vec![is_written; LEN as usize]);
        let mut record = Definedness::default();
        for _ in 0..2000 {
            let most = if random.bool() { 20 } else { LEN };
            let len = random.u32(..=most);
            let [(side, range), (other, target)] = [(); 2].map(|()| {
                let (side, offset) = (random.usize(..2), random.u32(..=LEN - len));
                (side, memory[side].slice(offset.into(), len.into()).unwrap())
            });
            let at = |range: &BufferRange| range.offset as usize..range.bytes().end as usize;
            assert_eq!(record.has_unwritten(&range), flags[side][at(&range)].contains(&false));
            let (done, now) = match random.u8(..4) {
                0 => (record.undefine(&target), vec![false; len as usize]),
                1 => (record.copy(&range, &target), flags[side][at(&range)].to_vec()),
                _ => (record.define(&target), vec![true; len as usize]),
            };
            done.unwrap();
            flags[other][at(&target)].copy_from_slice(&now);
        }
    }
}
