//! Sets of an allocation's bytes.

use std::ops::Range;

use crate::bitmap::{BLOCK_WORDS, Bitmap};

const WORD_BYTES: usize = u64::BITS as usize;
/// A coarse set's cells have `1 << COARSE` bytes.
const COARSE: u32 = 2;

/// One bit per cell. A cell is four bytes until the set has to tell them apart.
#[derive(Clone, Debug, Default)]
pub struct ByteSet {
    is_fine: bool,
    cells: Bitmap,
}

/// The runs of consecutive bytes among ascending words.
pub(crate) fn runs(words: impl Iterator<Item = (usize, u64)>) -> impl Iterator<Item = Range<u32>> {
    let pieces = words.flat_map(|(word, mut bits)| {
        std::iter::from_fn(move || {
            let skipped = (bits != 0).then(|| bits.trailing_zeros())?;
            let end = skipped + (bits >> skipped).trailing_ones();
            bits &= u64::MAX.checked_shl(end).unwrap_or(0);
            let first = (word * WORD_BYTES) as u32;
            Some(first + skipped..first + end)
        })
    });
    let mut pieces = pieces.peekable();
    std::iter::from_fn(move || {
        let mut run = pieces.next()?;
        while let Some(next) = pieces.next_if(|next| next.start == run.end) {
            run.end = next.end;
        }
        Some(run)
    })
}

/// Each of 16 bits four times over.
#[inline(always)]
fn spread(bits: u16) -> u64 {
    let steps = [
        (24, 0x0000_00ff_0000_00ff),
        (12, 0x000f_000f_000f_000f),
        (6, 0x0303_0303_0303_0303),
        (3, 0x1111_1111_1111_1111),
    ];
    steps.iter().fold(u64::from(bits), |bits, (shift, kept)| (bits | bits << shift) & kept) * 15
}

impl ByteSet {
    pub fn of_range(bytes: Range<u32>) -> Self {
        let mut set = Self::default();
        set.is_fine = !set.fits(bytes.start | bytes.end);
        let (mut cell, end) = (bytes.start >> set.shift(), bytes.end >> set.shift());
        while cell < end {
            let count = (u64::BITS - cell % u64::BITS).min(end - cell);
            set.insert(cell / u64::BITS, u64::MAX >> (u64::BITS - count) << (cell % u64::BITS));
            cell += count;
        }
        set
    }

    /// A cell has `1 << shift` bytes.
    #[inline(always)]
    pub fn shift(&self) -> u32 {
        if self.is_fine { 0 } else { COARSE }
    }

    /// Whether the multiples of the lowest bit of `alignment` are whole cells.
    #[inline(always)]
    pub fn fits(&self, alignment: u32) -> bool {
        alignment.trailing_zeros() >= self.shift()
    }

    /// Makes each byte a cell.
    #[cold]
    pub fn refine(&mut self) {
        if !self.is_fine {
            let coarse = std::mem::replace(self, Self { is_fine: true, cells: Bitmap::default() });
            coarse.pages().for_each(|(number, words)| *self.cells.make_block(number) = words);
        }
    }

    /// Adds the cells of one numbered word.
    #[inline(always)]
    pub fn insert(&mut self, word: u32, bits: u64) {
        self.cells.insert(word, bits);
    }

    pub fn absorb(&mut self, mut other: Self) {
        if self.is_fine != other.is_fine {
            self.refine();
            other.refine();
        }
        self.cells.absorb(other.cells);
    }

    /// The cells in numbered pages of `N` words of bytes, leaving out the empty ones.
    pub fn cells_by_page<const N: usize>(&self) -> impl Iterator<Item = (usize, &[u64])> {
        let size = N >> self.shift();
        let blocks = self.cells.blocks();
        let pages =
            blocks.flat_map(move |(n, block)| (n * (BLOCK_WORDS / size)..).zip(block.chunks(size)));
        pages.filter(|(_, cells)| cells.iter().any(|&word| word != 0))
    }

    /// One bit for each byte of such a page.
    pub fn bytes_of<const N: usize>(&self, cells: &[u64]) -> [u64; N] {
        let mut words = [u64::MAX; N];
        if self.is_fine {
            words.copy_from_slice(cells);
        } else if cells.iter().any(|&word| word != u64::MAX) {
            for (words, cells) in words.as_chunks_mut().0.iter_mut().zip(cells) {
                *words = [0, 16, 32, 48].map(|first| spread((cells >> first) as u16));
            }
        }
        words
    }

    pub fn pages<const N: usize>(&self) -> impl Iterator<Item = (usize, [u64; N])> {
        self.cells_by_page::<N>().map(|(number, cells)| (number, self.bytes_of(cells)))
    }

    #[cfg(test)]
    pub fn of(range: Range<u32>) -> Self {
        let mut set = Self::default();
        if !set.fits(range.start | range.end) {
            set.refine();
        }
        let shift = set.shift();
        for cell in range.start >> shift..range.end >> shift {
            set.insert(cell / u64::BITS, 1 << (cell % u64::BITS));
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn union(ranges: &[Range<u32>]) -> Vec<Range<u32>> {
        let mut set = ByteSet::default();
        ranges.iter().for_each(|range| set.absorb(ByteSet::of(range.clone())));
        runs(set.pages::<64>().flat_map(|(page, words)| (page * 64..).zip(words))).collect()
    }

    #[test]
    fn runs_join_across_words_and_blocks() {
        assert_eq!(union(&[4..8, 60..70_000, 8..8, 70_000..70_004]), [4..8, 60..70_004]);
        assert_eq!(union(&[8..8, 9..9]), []);
    }

    #[test]
    fn whole_words_and_single_bytes_mix() {
        let last = u32::MAX - 1..u32::MAX;
        let ranges = [60..70_000, 3..5, 70_000..70_001, 80..84, last.clone(), 70_008..70_012];
        assert_eq!(union(&ranges), [3..5, 60..70_001, 70_008..70_012, last]);
    }
}
