//! The commonest requests, of up to 32 lanes with one small element each. Comparing every pair of
//! lanes in vectors is faster than looking each lane up in a table.

use std::ops::Range;

use super::requests::{LINE_SECTORS, SECTOR_BYTES};

pub(super) const LANES: usize = 32;
/// Stands in lanes that take no part. No word, sector or bank has this number.
const ABSENT: u32 = u32::MAX;

/// What a request asks of shared memory.
pub(super) struct Words {
    pub distinct: u32,
    /// The most lanes on one word, and the most different words in one bank.
    pub contention: u32,
    pub passes: u32,
}

#[inline(always)]
pub(super) fn words(addresses: &[u32], offset: u32, banks: u32) -> Words {
    let words = spread(addresses, |address| address.wrapping_add(offset) / 4);
    let copies = rank(&words, addresses.len());
    let mut first_banks = [ABSENT; LANES];
    for lane in 0..LANES {
        first_banks[lane] = words[lane] & (banks - 1) | u32::from(copies[lane] != 1).wrapping_neg();
    }
    let passes = rank(&first_banks, addresses.len());
    Words { distinct: firsts(&copies), contention: most(&copies), passes: most(&passes) }
}

/// `None` unless the request is narrow, with each lane inside one sector.
#[inline(always)]
pub(super) fn lines_and_sectors(addresses: &[u32], extent: &Range<u32>) -> Option<(u32, u32)> {
    let sector = |address: u32, offset: u32| address.wrapping_add(offset) / SECTOR_BYTES;
    let mut straddles = 0;
    for &address in addresses {
        straddles |= sector(address, extent.start) ^ sector(address, extent.end - 1);
    }
    if addresses.len() > LANES || straddles != 0 {
        return None;
    }
    let lines = spread(addresses, |address| sector(address, extent.start) / LINE_SECTORS);
    let lines = firsts(&rank(&lines, addresses.len()));
    if lines as usize == addresses.len() {
        return Some((lines, lines));
    }
    let sectors = spread(addresses, |address| sector(address, extent.start));
    Some((lines, firsts(&rank(&sectors, addresses.len()))))
}

#[inline(always)]
fn spread(addresses: &[u32], number: impl Fn(u32) -> u32) -> [u32; LANES] {
    let mut numbers = [ABSENT; LANES];
    for (to, &address) in numbers.iter_mut().zip(addresses) {
        *to = number(address);
    }
    numbers
}

/// For each lane: 1 if it is the first with its number, 2 if the second, and so on; 0 if absent.
/// Only the first `len` lanes can be present.
#[inline(always)]
fn rank(numbers: &[u32; LANES], len: usize) -> [u32; LANES] {
    let mut padded = [[ABSENT; LANES], *numbers];
    // Hidden from the optimiser, which otherwise takes the vectors apart to save loads.
    let padded = std::hint::black_box(padded.as_flattened_mut());
    let mut ranks = [0; LANES];
    for earlier in padded.array_windows::<LANES>().rev().take(len) {
        for lane in 0..LANES {
            ranks[lane] += u32::from(numbers[lane] == earlier[lane]);
        }
    }
    for lane in 0..LANES {
        ranks[lane] &= u32::from(numbers[lane] != ABSENT).wrapping_neg();
    }
    ranks
}

#[inline(always)]
fn firsts(ranks: &[u32; LANES]) -> u32 {
    ranks.iter().map(|&rank| u32::from(rank == 1)).sum()
}

#[inline(always)]
fn most(ranks: &[u32; LANES]) -> u32 {
    ranks.iter().copied().fold(1, u32::max)
}
