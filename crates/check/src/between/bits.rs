//! Sets of bytes, split into the pages of 4 KiB by which the history of accesses is kept.

use std::ops::Range;
use std::sync::Arc;

use crate::byte_set::{ByteSet, runs};

const WORD_BYTES: u32 = u64::BITS;
const PAGE_WORDS: usize = 64;
pub const PAGE_BYTES: u32 = PAGE_WORDS as u32 * WORD_BYTES;
const RECENT_PAGES: usize = 16;

/// One bit for each byte of a page.
#[derive(Clone, Debug, Default)]
pub struct PageBytes {
    /// The words that are not zero.
    occupied: u64,
    /// `None` while every occupied word is full, as in most of a dense access.
    words: Option<Arc<[u64; PAGE_WORDS]>>,
    /// A superset of every word. Accesses to different members of an array of structures have
    /// disjoint ones, which shows that they do not meet without comparing the words.
    within: u64,
}

pub fn bytes_of(page: u32) -> Range<u32> {
    page * PAGE_BYTES..(page * PAGE_BYTES).saturating_add(PAGE_BYTES)
}

fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

impl PageBytes {
    fn new(words: &[u64; PAGE_WORDS]) -> Self {
        let occupied = words.iter().rev().fold(0, |bits, &word| bits << 1 | u64::from(word != 0));
        let is_partial = words.iter().fold(false, |any, &word| any | (word.wrapping_add(1) > 1));
        let within = words.iter().fold(0, |bits, word| bits | word);
        Self { occupied, words: is_partial.then(|| Arc::new(*words)), within }
    }

    fn span(range: Range<u32>) -> Self {
        if range == (0..PAGE_BYTES) {
            return Self { occupied: u64::MAX, words: None, within: u64::MAX };
        }
        let below = |end: u32, word: usize| {
            let kept = end.saturating_sub(word as u32 * WORD_BYTES);
            !u64::MAX.checked_shl(kept).unwrap_or(0)
        };
        Self::new(&std::array::from_fn(|word| below(range.end, word) & !below(range.start, word)))
    }

    pub fn union(all: &[&Self]) -> Self {
        let mut words = [0; PAGE_WORDS];
        for one in all {
            ones(one.occupied).for_each(|word| words[word] |= one.word(word));
        }
        Self::new(&words)
    }

    /// Only for an occupied word.
    fn word(&self, word: usize) -> u64 {
        self.words.as_ref().map_or(u64::MAX, |words| words[word])
    }

    pub fn is_empty(&self) -> bool {
        self.occupied == 0
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.within & other.within != 0
            && ones(self.occupied & other.occupied).any(|w| self.word(w) & other.word(w) != 0)
    }

    /// The runs of bytes in both, as offsets in the allocation.
    pub fn common(&self, other: &Self, page: u32) -> impl Iterator<Item = Range<u32>> {
        let first = page as usize * PAGE_WORDS;
        let shared = ones(self.occupied & other.occupied);
        runs(shared.map(move |word| (first + word, self.word(word) & other.word(word))))
    }

    pub fn remove(&mut self, other: &Self) {
        let Some(removed) = &other.words else { return self.occupied &= !other.occupied };
        if !self.meets(other) {
            return;
        }
        let own = self.words.as_deref().unwrap_or(&[u64::MAX; PAGE_WORDS]);
        let left: [u64; PAGE_WORDS] = std::array::from_fn(|word| own[word] & !removed[word]);
        if self.occupied & !other.occupied == 0 && left.iter().fold(0, |any, word| any | word) == 0
        {
            return self.occupied = 0;
        }
        *self = Self::new(&std::array::from_fn(|word| {
            match (self.occupied >> word & 1 != 0, other.occupied >> word & 1 != 0) {
                (true, true) => left[word],
                (true, false) => own[word],
                (false, _) => 0,
            }
        }));
    }
}

/// The pages that hold any of the bytes, ascending, with their numbers.
pub type Pages = Vec<(u32, PageBytes)>;

pub fn find_page(pages: &Pages, page: u32) -> Option<&PageBytes> {
    pages.binary_search_by_key(&page, |(number, _)| *number).ok().map(|found| &pages[found].1)
}

pub fn pages_of_set(bytes: &ByteSet) -> Pages {
    // The members of an array of structures give the same few pages again and again.
    let mut recent: Vec<(&[u64], PageBytes)> = Vec::new();
    let mut bits_of = |cells| {
        if let Some((_, bits)) = recent.iter().rev().find(|(known, _)| *known == cells) {
            return bits.clone();
        }
        if recent.len() == RECENT_PAGES {
            recent.clear();
        }
        let bits = PageBytes::new(&bytes.bytes_of(cells));
        recent.push((cells, bits.clone()));
        bits
    };
    bytes.cells_by_page::<PAGE_WORDS>().map(|(page, cells)| (page as u32, bits_of(cells))).collect()
}

pub fn pages_of_range(range: Range<u32>) -> Pages {
    if range.is_empty() {
        return Pages::new();
    }
    let part = |page: u32| {
        let start = page * PAGE_BYTES;
        (
            page,
            PageBytes::span(range.start.saturating_sub(start)..PAGE_BYTES.min(range.end - start)),
        )
    };
    (range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES)).map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removal_is_exact_to_the_byte() {
        let all = PageBytes::span(0..PAGE_BYTES);
        let mut bits = PageBytes::span(10..300);
        bits.remove(&PageBytes::span(64..128));
        bits.remove(&PageBytes::span(200..201));
        let left: Vec<_> = bits.common(&all, 1).map(|r| r.start - 4096..r.end - 4096).collect();
        assert_eq!(left, [10..64, 128..200, 201..300]);
        assert!(!bits.meets(&PageBytes::span(200..201)) && bits.meets(&PageBytes::span(200..202)));
        bits.remove(&PageBytes::span(3..300));
        assert!(bits.is_empty());
    }

    #[test]
    fn ranges_and_sets_give_the_same_pages() {
        for range in [5..9, 4095..40_000, u32::MAX - 5000..u32::MAX] {
            let set = ByteSet::of(range.clone());
            let (direct, through_set) = (pages_of_range(range.clone()), pages_of_set(&set));
            assert_eq!(direct.len(), through_set.len());
            let common = direct.iter().zip(&through_set).flat_map(|(a, b)| a.1.common(&b.1, a.0));
            assert_eq!(common.map(|run| run.len()).sum::<usize>(), range.len());
        }
    }
}
