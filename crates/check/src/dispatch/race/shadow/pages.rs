//! The pages of a region's shadow, and their locks.
//!
//! A cell of one byte can need twelve bytes of epochs. So once the open pages outgrow the region,
//! the oldest are compressed, which works well: neighbouring epochs mostly differ by a pattern.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::page::{MOST_PAGE_BYTES, PAGE_CELLS, ShadowPage};
use super::regions::ShadowRegion;
use crate::dispatch::race::model::clock::Epoch;
use crate::dispatch::race::model::rules::Mode;

/// What the open pages may take beyond their share of the region's size.
const SPARE_BYTES: usize = 32 << 20;
/// A page that is wanted again so often stays open, which bounds the time spent on it.
const MOST_PACKINGS: u8 = 4;
/// What a region's overflow may take, and what a cell's list takes beside its epochs.
const MOST_OVERFLOW_BYTES: usize = 256 << 20;
const LIST_BYTES: usize = 64;

/// A page, either open or compressed.
#[derive(Default)]
#[repr(align(128))]
struct StoredPage {
    page: ShadowPage,
    is_open: bool,
    packings: u8,
    /// By plane, while it is not open.
    packed: Vec<Option<Box<[u8]>>>,
}

impl StoredPage {
    /// It stays open unless that halves it.
    fn close(&mut self) {
        let packed: Vec<_> = self.page.planes().map(|plane| plane.as_deref().map(pack)).collect();
        if packed.iter().flatten().map(|bytes| bytes.len()).sum::<usize>() <= self.page.bytes() / 2
        {
            self.page.planes().for_each(|plane| *plane = None);
            (self.packed, self.is_open, self.packings) = (packed, false, self.packings + 1);
        }
    }

    fn open(&mut self) {
        for (plane, packed) in self.page.planes().zip(std::mem::take(&mut self.packed)) {
            *plane = packed.as_deref().map(unpack);
        }
        self.is_open = true;
    }
}

fn pack(epochs: &[Epoch]) -> Box<[u8]> {
    let later = epochs.iter().skip(1).zip(epochs).map(|(next, last)| next.wrapping_sub(*last));
    let steps: Vec<_> = epochs[..1].iter().copied().chain(later).map(u32::to_ne_bytes).collect();
    lz4_flex::block::compress_prepend_size(steps.as_flattened()).as_slice().into()
}

fn unpack(packed: &[u8]) -> Box<[Epoch]> {
    let steps = lz4_flex::block::decompress_size_prepended(packed).expect("`pack` made it");
    let mut epoch: Epoch = 0;
    let add = |step: &[u8; 4]| {
        epoch = epoch.wrapping_add(u32::from_ne_bytes(*step));
        epoch
    };
    steps.as_chunks().0.iter().map(add).collect()
}

pub struct Shadow {
    cells: usize,
    pages: OnceLock<Box<[Mutex<StoredPage>]>>,
    /// The open pages that may be closed, in the order of their turns.
    open: Mutex<VecDeque<usize>>,
    most_open_bytes: usize,
    overflow_bytes: AtomicUsize,
}

impl Shadow {
    pub fn new(region: &ShadowRegion) -> Self {
        Self::sized(region.cells, region.bytes())
    }

    fn sized(cells: u32, region_bytes: usize) -> Self {
        Self {
            cells: cells as usize,
            pages: OnceLock::new(),
            open: Mutex::default(),
            // With the region and its undo log, that makes four times its size.
            most_open_bytes: region_bytes + region_bytes / 4 * 3 + SPARE_BYTES,
            overflow_bytes: AtomicUsize::new(0),
        }
    }

    /// Keeps an epoch beside the two of a page's cell, in place of those that have become needless.
    pub fn overflow(
        &self,
        page: &mut ShadowPage,
        cell: usize,
        mode: Mode,
        epoch: Epoch,
        mut is_needless: impl FnMut(Epoch) -> bool,
    ) {
        if self.overflow_bytes.load(Relaxed) > MOST_OVERFLOW_BYTES {
            return page.forgotten |= mode.bit();
        }
        let list = page.overflow.entry((cell as u16, mode)).or_default();
        let before = bytes_of(list);
        // Going through the list only when it is full keeps the cost for each epoch constant.
        if list.len() == list.capacity() {
            list.retain(|&old| !is_needless(old));
            list.reserve(list.len());
        }
        if list.last() != Some(&epoch) {
            list.push(epoch);
        }
        self.overflow_bytes.fetch_add(bytes_of(list) - before, Relaxed);
    }

    #[inline]
    pub fn drop_overflow(&self, page: &mut ShadowPage, cell: usize) {
        if !page.overflow.is_empty() {
            let lists =
                Mode::ALL.iter().filter_map(|&mode| page.overflow.remove(&(cell as u16, mode)));
            self.overflow_bytes.fetch_sub(lists.map(|list| bytes_of(&list)).sum(), Relaxed);
        }
    }

    #[inline]
    fn lock(&self, number: usize) -> MutexGuard<'_, StoredPage> {
        let pages = self.pages.get_or_init(|| {
            let sizes =
                (0..self.cells).step_by(PAGE_CELLS).map(|at| PAGE_CELLS.min(self.cells - at));
            sizes
                .map(|cells| {
                    StoredPage { page: ShadowPage::new(cells), ..StoredPage::default() }.into()
                })
                .collect()
        });
        let mut stored = pages[number].lock().unwrap_or_else(PoisonError::into_inner);
        if !stored.is_open {
            self.open(pages, number, &mut stored);
        }
        stored
    }

    #[cold]
    fn open(&self, pages: &[Mutex<StoredPage>], number: usize, stored: &mut StoredPage) {
        stored.open();
        if stored.packings == MOST_PACKINGS || pages.len() * MOST_PAGE_BYTES <= self.most_open_bytes
        {
            return;
        }
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.push_back(number);
        // An old page stands for all, since the newest have yet to get their planes.
        if let Ok(mut oldest) = pages[open[0]].try_lock()
            && oldest.page.bytes() * open.len() > self.most_open_bytes
        {
            open.pop_front();
            drop(open);
            oldest.close();
        } else {
            open.rotate_left(1);
        }
    }
}

fn bytes_of(list: &Vec<Epoch>) -> usize {
    if list.capacity() == 0 { 0 } else { LIST_BYTES + list.capacity() * size_of::<Epoch>() }
}

/// Waits for one page's lock at a time, so that threads cannot deadlock.
pub struct Cursor<'a> {
    shadow: &'a Shadow,
    held: Option<(usize, MutexGuard<'a, StoredPage>)>,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(shadow: &'a Shadow) -> Self {
        Self { shadow, held: None }
    }

    #[inline(always)]
    pub fn page(&mut self, cell: usize) -> &mut ShadowPage {
        let number = cell / PAGE_CELLS;
        self.held.take_if(|(held, _)| *held != number);
        &mut self.held.get_or_insert_with(|| (number, self.shadow.lock(number))).1.page
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGES: usize = 40;
    /// The last page is short.
    const CELLS: usize = PAGES * PAGE_CELLS - 5;

    fn filled(mut epoch: impl FnMut(usize) -> Epoch) -> Shadow {
        let shadow = Shadow { most_open_bytes: MOST_PAGE_BYTES, ..Shadow::sized(CELLS as u32, 0) };
        let mut cursor = Cursor::new(&shadow);
        for cell in 0..CELLS {
            let (page, epoch) = (cursor.page(cell), epoch(cell));
            page.last_mut(Mode::Write)[cell % PAGE_CELLS] = epoch;
            page.furthest_mut(Mode::Read)[cell % PAGE_CELLS] = !epoch;
        }
        drop(cursor);
        shadow
    }

    fn holds(shadow: &Shadow, mut epoch: impl FnMut(usize) -> Epoch) -> bool {
        let mut cursor = Cursor::new(shadow);
        (0..CELLS).all(|cell| {
            let (page, epoch) = (cursor.page(cell), epoch(cell));
            let kept = Mode::ALL.map(|mode| page.epochs(cell % PAGE_CELLS, mode).sum::<u32>());
            kept[Mode::Write as usize] == epoch && kept[Mode::Read as usize] == !epoch
        })
    }

    fn open_pages(shadow: &Shadow) -> usize {
        shadow.pages.get().unwrap().iter().filter(|stored| stored.lock().unwrap().is_open).count()
    }

    #[test]
    fn old_pages_are_packed_a_few_times_and_keep_their_epochs() {
        let epoch = |cell: usize| (cell as u32 / 4) ^ 3;
        let shadow = filled(epoch);
        assert_eq!(open_pages(&shadow), 4);
        for _ in 0..MOST_PACKINGS {
            assert!(holds(&shadow, epoch));
        }
        assert!(open_pages(&shadow) >= PAGES - 4);
    }

    #[test]
    fn pages_without_a_pattern_stay_open() {
        let (mut written, mut read) = (fastrand::Rng::with_seed(1), fastrand::Rng::with_seed(1));
        let shadow = filled(|_| written.u32(..));
        assert_eq!(open_pages(&shadow), PAGES);
        assert!(holds(&shadow, |_| read.u32(..)));
    }
}
