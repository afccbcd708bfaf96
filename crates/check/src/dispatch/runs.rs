//! Questions about the indices of an event's lanes, answered by loops that compile to SIMD.

use std::ops::Range;

use warpscope_engine::{AccessEvent, CHUNK, CHUNKS, Mask, set_bits};

pub const LANES: usize = CHUNKS * CHUNK;

/// The lanes whose index is one past that of the lane below, in the chunks that have `lanes`.
#[inline(always)]
fn successors(lanes: &Mask, index: &[u32]) -> Mask {
    let (mut found, chunks) = (Mask::NONE, index.as_chunks::<CHUNK>().0);
    for chunk in set_bits(lanes.chunks()) {
        let values = &chunks[chunk];
        let mut below = [chunks[chunk.saturating_sub(1)][CHUNK - 1]; CHUNK];
        below[1..].copy_from_slice(&values[..CHUNK - 1]);
        for lane in 0..CHUNK {
            found.0[chunk] |= u32::from(values[lane] == below[lane].wrapping_add(1)) << lane;
        }
    }
    found
}

/// Runs of neighbouring lanes.
pub struct LaneRuns {
    firsts: Mask,
    lasts: Mask,
}

impl LaneRuns {
    /// A lane continues the run of the lane below if it is in `may_continue`.
    #[inline(always)]
    pub fn new(lanes: &Mask, may_continue: &Mask) -> Self {
        let (mut follows, mut is_followed) = (Mask::NONE, Mask::NONE);
        for chunk in 0..CHUNKS {
            let below = if chunk == 0 { 0 } else { lanes.0[chunk - 1] >> (CHUNK - 1) };
            follows.0[chunk] =
                may_continue.0[chunk] & lanes.0[chunk] & (lanes.0[chunk] << 1 | below);
        }
        for chunk in 0..CHUNKS {
            let above = if chunk + 1 == CHUNKS { 0 } else { follows.0[chunk + 1] << (CHUNK - 1) };
            is_followed.0[chunk] = follows.0[chunk] >> 1 | above;
        }
        Self { firsts: *lanes & !follows, lasts: *lanes & !is_followed }
    }

    /// Those in which each index is one past the one before.
    #[inline(always)]
    pub fn consecutive(lanes: &Mask, index: &[u32]) -> Self {
        Self::new(lanes, &successors(lanes, index))
    }

    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.firsts.count()
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        self.firsts.lanes().zip(self.lasts.lanes()).map(|(first, last)| first..last + 1)
    }
}

#[inline(always)]
pub fn last_lane(lanes: &Mask) -> Option<usize> {
    let chunk = lanes.chunks().checked_ilog2()? as usize;
    Some(chunk * CHUNK + lanes.0[chunk].ilog2() as usize)
}

/// The lowest and the highest address of an event's lanes.
#[inline(always)]
pub fn address_range(event: &AccessEvent<'_>) -> (u32, u32) {
    let Some(index) = event.index else { return (event.base, event.base) };
    let (mut lowest, mut highest) = ([u32::MAX; CHUNK], [0; CHUNK]);
    for chunk in set_bits(event.lanes.chunks()) {
        let index = &index.as_chunks::<CHUNK>().0[chunk];
        for lane in 0..CHUNK {
            let address = event.base.wrapping_add(index[lane].wrapping_mul(event.scale));
            let is_active = u32::from(event.lanes.0[chunk] & 1 << lane != 0).wrapping_neg();
            lowest[lane] = lowest[lane].min(address | !is_active);
            highest[lane] = highest[lane].max(address & is_active);
        }
    }
    (lowest.into_iter().fold(u32::MAX, u32::min), highest.into_iter().fold(0, u32::max))
}

/// Whether `a` is `offset` past `b` in each of the lanes.
#[inline(always)]
pub fn agree(lanes: &Mask, a: &[u32], b: &[u32], offset: u32) -> bool {
    let difference = |a: u32, b: u32| a.wrapping_sub(offset) ^ b;
    // Inactive lanes mostly agree too, and a whole batch is quicker to compare than its chunks.
    if let (Some(a), Some(b)) = (a.first_chunk::<LANES>(), b.first_chunk::<LANES>())
        && lanes.chunks().count_ones() > 2
        && (0..LANES).fold(0, |any, lane| any | difference(a[lane], b[lane])) == 0
    {
        return true;
    }
    let mut differing = [0; CHUNK];
    for chunk in set_bits(lanes.chunks()) {
        let (a, b) = (&a.as_chunks::<CHUNK>().0[chunk], &b.as_chunks::<CHUNK>().0[chunk]);
        for lane in 0..CHUNK {
            let is_active = lanes.0[chunk] & 1 << lane != 0;
            differing[lane] |= if is_active { difference(a[lane], b[lane]) } else { 0 };
        }
    }
    differing.iter().fold(0, |any, bits| any | bits) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index() -> Vec<u32> {
        (0..96).map(|lane| if lane < 70 { lane } else { lane + 9 }).collect()
    }

    #[test]
    fn runs_cross_chunks_and_end_at_gaps_and_jumps() {
        let lanes = Mask::range(3..40) | Mask::range(41..42) | Mask::range(64..96);
        let runs = LaneRuns::consecutive(&lanes, &index());
        assert_eq!(runs.iter().collect::<Vec<_>>(), [3..40, 41..42, 64..70, 70..96]);
        assert_eq!(LaneRuns::consecutive(&lanes, &[7; LANES]).count(), lanes.count());
    }

    #[test]
    fn only_active_lanes_must_agree() {
        let shifted: Vec<u32> = (5..101).collect();
        assert!(agree(&Mask::range(0..70), &shifted, &index(), 5));
        assert!(!agree(&Mask::range(0..71), &shifted, &index(), 5));
    }
}
