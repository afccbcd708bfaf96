//! Remembers the traffic of address patterns. Most accesses repeat a few, moved as a whole.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_engine::{AccessEvent, CHUNK, CHUNKS, Mask, Place};

use super::requests::{LINE_SECTORS, SECTOR_BYTES};
use crate::counts::Traffic;

const CAPACITY: usize = 1024;
/// After so many misses in a row, a site's patterns are looked up only now and then.
const PATIENCE: u32 = 256;
const RETRY_EVERY: u32 = 32;

/// All that an access's traffic depends on, apart from each index's offset from the first.
#[derive(Clone, Copy, PartialEq)]
struct PatternKey {
    site: u32,
    /// The first address within its line, or within its word of shared memory.
    phase: u32,
    /// 0 where all lanes have one address.
    scale: u32,
    is_shared: bool,
}

/// Aligned, so that no vector of offsets lies in two cache lines.
#[repr(C, align(64))]
struct Pattern {
    offsets: [[u32; CHUNK]; CHUNKS],
    outline: PatternKey,
    lanes: Mask,
    extents: Vec<Range<u32>>,
    traffic: Traffic,
}

#[derive(Clone, Copy, Default)]
struct History {
    /// Since the last hit.
    misses: u32,
    last_pattern: usize,
}

pub(super) struct Patterns {
    all: Vec<Pattern>,
    /// By a digest that is cheap, and need not be unique.
    by_digest: FxHashMap<u64, usize>,
    by_site: Vec<History>,
}

impl Patterns {
    pub fn new(sites: usize) -> Self {
        Self {
            all: Vec::new(),
            by_digest: FxHashMap::default(),
            by_site: vec![History::default(); sites],
        }
    }

    #[inline(always)]
    pub fn traffic(
        &mut self,
        event: &AccessEvent<'_>,
        measure: impl FnOnce() -> Traffic,
    ) -> Traffic {
        let History { misses, last_pattern } = &mut self.by_site[event.site.index()];
        *misses = misses.wrapping_add(1);
        if *misses > PATIENCE && !misses.is_multiple_of(RETRY_EVERY) {
            return measure();
        }
        let first = event.lanes.first().unwrap_or(0);
        let is_shared = matches!(event.place, Place::Shared);
        let period = if is_shared { 4 } else { LINE_SECTORS * SECTOR_BYTES };
        let outline = PatternKey {
            site: event.site.0,
            phase: event.address(first) & (period - 1),
            scale: event.index.map_or(0, |_| event.scale),
            is_shared,
        };
        let index = event.index.unwrap_or_default();
        let origin = index.get(first).copied().unwrap_or(0);
        if let Some(pattern) = self.all.get(*last_pattern)
            && pattern.matches(outline, event, origin)
        {
            *misses = 0;
            return pattern.traffic;
        }
        let digest = digest(outline, event.lanes, index, first);
        if let Some(&known) = self.by_digest.get(&digest)
            && self.all[known].matches(outline, event, origin)
        {
            (*misses, *last_pattern) = (0, known);
            return self.all[known].traffic;
        }
        let traffic = measure();
        self.remember(digest, outline, event, origin, traffic);
        traffic
    }

    #[inline(never)]
    fn remember(
        &mut self,
        digest: u64,
        outline: PatternKey,
        event: &AccessEvent<'_>,
        origin: u32,
        traffic: Traffic,
    ) {
        if self.all.len() == CAPACITY {
            self.all.clear();
            self.by_digest.clear();
        }
        let mut offsets = [[0; CHUNK]; CHUNKS];
        for (offset, index) in
            offsets.as_flattened_mut().iter_mut().zip(event.index.unwrap_or_default())
        {
            *offset = index.wrapping_sub(origin);
        }
        let (lanes, extents) = (*event.lanes, event.extents.to_vec());
        self.by_digest.insert(digest, self.all.len());
        self.all.push(Pattern { outline, lanes, extents, offsets, traffic });
    }
}

impl Pattern {
    #[inline(always)]
    fn matches(&self, outline: PatternKey, event: &AccessEvent<'_>, origin: u32) -> bool {
        self.outline == outline
            && self.lanes == *event.lanes
            && self.extents.iter().eq(event.extents)
            && event.index.is_none_or(|index| self.has_offsets(index, origin))
    }

    #[inline(always)]
    fn has_offsets(&self, index: &[u32], origin: u32) -> bool {
        let mut differences = [0; CHUNK];
        let chunks = index.as_chunks::<CHUNK>().0.iter().zip(&self.offsets).zip(self.lanes.0);
        for ((index, offsets), active) in chunks.filter(|(_, active)| *active != 0) {
            for lane in 0..CHUNK {
                let counts = u32::from(active & 1 << lane != 0).wrapping_neg();
                differences[lane] |= (index[lane].wrapping_sub(origin) ^ offsets[lane]) & counts;
            }
        }
        differences.iter().fold(0, |any, difference| any | difference) == 0
    }
}

/// Mixes the outline, the mask, and the offsets of two lanes.
#[inline(always)]
fn digest(outline: PatternKey, lanes: &Mask, index: &[u32], first: usize) -> u64 {
    let chunk = lanes.chunks().max(1).ilog2() as usize;
    let last = chunk * CHUNK + lanes.0[chunk].max(1).ilog2() as usize;
    let between = Some(first + 11).filter(|&lane| lane < last && lanes.contains(lane));
    let offset = |lane: usize| index.get(lane).map_or(0, |at| at.wrapping_sub(index[first]));
    let mask = (0..CHUNKS).fold(0_u32, |sum, chunk| {
        sum.wrapping_add(lanes.0[chunk].wrapping_mul(2 * chunk as u32 + 1))
    });
    let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let offsets = join(offset(last), offset(between.unwrap_or(first)));
    join(mask, outline.site << 8 | outline.phase) ^ offsets.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
