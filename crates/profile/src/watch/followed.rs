//! Which workgroups are followed closely.
//!
//! A device hands workgroups out in order, each to a multiprocessor that has room. So one
//! multiprocessor gets about one from each run of as many workgroups as there are multiprocessors.
//! A *visit* is a stretch of such a share. Visits are spread from the first workgroup to the last.

use std::ops::Range;

use crate::scatter;

const FEWEST_VISITS: u64 = 4;
/// A visit is as long as a multiprocessor has places, or else this long.
const SHORTEST_VISIT: u64 = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Followed {
    pub visits: Vec<Vec<u64>>,
    /// Of all visits, in order.
    groups: Vec<u64>,
}

impl Followed {
    /// About `most` workgroups at most. The first and the last are among them.
    pub fn new(workgroups: u64, multiprocessors: u32, resident: u32, most: u64) -> Self {
        let (gap, last) = (u64::from(multiprocessors), workgroups.saturating_sub(1));
        let wanted = u64::from(resident).max(SHORTEST_VISIT).min(workgroups.div_ceil(gap));
        let length = wanted.min(most / 2).max(1);
        let count =
            (FEWEST_VISITS * SHORTEST_VISIT / length).max(FEWEST_VISITS).min(most / length).max(2);
        let room = last - (length - 1) * gap;
        let visit = |nth: u64| {
            let start = (u128::from(room) * u128::from(nth) / u128::from(count - 1)) as u64;
            let group = |step: u64| match start + step * gap {
                even if step == 0 || step == length - 1 => even,
                even => even - gap / 2 + scatter(even) % gap,
            };
            (0..length).map(group).collect()
        };
        Self::of((0..count).map(visit).collect())
    }

    pub fn of(visits: Vec<Vec<u64>>) -> Self {
        let mut groups = visits.concat();
        groups.sort_unstable();
        groups.dedup();
        Self { visits, groups }
    }

    pub fn groups(&self) -> &[u64] {
        &self.groups
    }

    pub fn has_any(&self, groups: Range<u64>) -> bool {
        let next = self.groups.get(self.groups.partition_point(|&group| group < groups.start));
        next.is_some_and(|next| groups.contains(next))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visits_reach_both_ends_and_keep_to_their_allowance() {
        for workgroups in [1, 2, 131, 133, 1000, 65536, u64::MAX >> 16] {
            for most in [0, 3, 20, 100, u64::MAX] {
                let followed = Followed::new(workgroups, 132, 16, most);
                let groups = followed.groups();
                assert_eq!((groups[0], groups[groups.len() - 1]), (0, workgroups - 1));
                assert!(groups.len() as u64 <= most.clamp(2, 64));
                assert!(followed.visits.iter().all(|visit| visit.is_sorted()));
            }
        }
    }
}
