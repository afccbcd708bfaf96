//! Tallies the faults that the engine sees by itself: divergent barriers, overruns and uses of
//! undefined values. Each keeps its lowest invocation as the witness.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use warpscope_engine::{Arrival, Batch, Bound, Mask, Overrun, Undefined, ValueUse};
use warpscope_kernel::{Geometry, SiteId};
use warpscope_memory::AllocationId;

use super::numeric::{Cause, NumericFaults};

/// A workgroup and a local index.
pub type InvocationIndex = (u64, u32);

pub struct Counted<T> {
    pub count: u64,
    pub by: InvocationIndex,
    pub witness: T,
}

/// Faults of one kind, by what makes them the same.
pub struct FaultCounts<K, T>(pub BTreeMap<K, Counted<T>>);

impl<K, T> Default for FaultCounts<K, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord, T> FaultCounts<K, T> {
    pub fn add(&mut self, key: K, count: u64, by: InvocationIndex, witness: impl FnOnce() -> T) {
        let Some(known) = self.0.get_mut(&key) else {
            self.0.insert(key, Counted { count, by, witness: witness() });
            return;
        };
        known.count += count;
        if by < known.by {
            (known.by, known.witness) = (by, witness());
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, Counted { count, by, witness }) in other.0 {
            self.add(key, count, by, || witness);
        }
    }
}

/// Where a workgroup's invocations were when none could go on.
pub struct Split {
    /// Each barrier, with how many wait there and the first of them.
    pub waiting: Vec<(SiteId, u32, u32)>,
    /// How many are at none, and the first of them.
    pub absent: Option<(u32, u32)>,
}

/// What was overrun, with nothing borrowed.
#[derive(Clone, Copy)]
pub enum Limit {
    Index { position: usize, length: u32 },
    End { offset: u64, bytes: u32 },
    Image { size: [u32; 3], levels: u32 },
    Descriptor { element: u32, bound: u32 },
    Pointer(u64),
}

pub struct Outside {
    pub indices: SmallVec<[u32; 4]>,
    pub limit: Limit,
}

/// An offset or a coordinate this large is a negative one, which no size would make right.
const NEGATIVE: u32 = 1 << 31;

/// Where an undefined value came from, or for an `OpUndef` the instruction that used it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Unset(SiteId),
    Overrun(SiteId),
    Unnamed(u32),
}

#[derive(Default)]
pub struct Faults {
    /// By the first two barriers. The count is of workgroups' stops.
    pub splits: FaultCounts<(SiteId, Option<SiteId>), Split>,
    /// By site, and by the allocation if a larger one would hold the access.
    pub overruns: FaultCounts<(SiteId, Option<AllocationId>), Outside>,
    /// The furthest offset of an overrun, by site and allocation.
    pub reach: BTreeMap<(SiteId, AllocationId), u64>,
    /// The witness is the instruction that used the value.
    pub undefined: FaultCounts<Source, (u32, ValueUse)>,
    pub numeric: NumericFaults,
}

pub fn first_of(batch: &Batch, geometry: &Geometry, lanes: &Mask) -> InvocationIndex {
    batch.invocation(geometry, lanes.first().unwrap_or(0))
}

impl Faults {
    #[cold]
    pub fn split(&mut self, batch: &Batch, geometry: &Geometry, arrivals: &[Arrival]) {
        let mut places = vec![None; geometry.invocations as usize];
        for arrival in arrivals {
            for lane in arrival.lanes.lanes() {
                places[arrival.first_lane as usize + lane] = Some(arrival.site);
            }
        }
        let mut by_place: BTreeMap<Option<SiteId>, (u32, u32)> = BTreeMap::new();
        for (index, place) in (0..).zip(places) {
            by_place.entry(place).or_insert((0, index)).0 += 1;
        }
        let absent = by_place.remove(&None);
        let waiting =
            by_place.into_iter().filter_map(|(at, (count, first))| Some((at?, count, first)));
        let waiting: Vec<_> = waiting.collect();
        if let Some(&(site, ..)) = waiting.first() {
            let key = (site, waiting.get(1).map(|other| other.0));
            self.splits.add(key, 1, (batch.first_group, 0), || Split { waiting, absent });
        }
    }

    #[inline(never)]
    pub fn overrun(&mut self, batch: &Batch, geometry: &Geometry, overrun: &Overrun<'_>) {
        let (limit, allocation, offset) = match overrun.bound {
            Bound::Index { position, length } => (Limit::Index { position, length }, None, 0),
            Bound::End { offset, bytes, allocation } => (
                Limit::End { offset, bytes },
                allocation.filter(|_| offset < NEGATIVE.into()),
                offset,
            ),
            Bound::Image { size, levels, allocation } => {
                (Limit::Image { size, levels }, Some(allocation), 0)
            }
            Bound::Descriptor { element, bound } => (Limit::Descriptor { element, bound }, None, 0),
            Bound::Pointer(address) => (Limit::Pointer(address), None, 0),
        };
        let is_negative = overrun.indices.iter().any(|&index| index >= NEGATIVE);
        let allocation = allocation.filter(|_| !is_negative).map(|allocation| allocation.id());
        if let Some(allocation) = allocation {
            let furthest = self.reach.entry((overrun.site, allocation)).or_default();
            *furthest = offset.max(*furthest);
        }
        let by = first_of(batch, geometry, &overrun.lanes);
        let outside = || Outside { indices: overrun.indices.into(), limit };
        self.overruns.add((overrun.site, allocation), overrun.lanes.count().into(), by, outside);
    }

    #[inline(never)]
    pub fn undefined_use(
        &mut self,
        batch: &Batch,
        geometry: &Geometry,
        used: (u32, ValueUse),
        from: Undefined,
        lanes: &Mask,
    ) {
        if let Some(cause) = Cause::of(from) {
            return self.numeric.note_use((batch, geometry), (cause, from), used, lanes);
        }
        let source = match from {
            Undefined::Unset(site) => Source::Unset(site),
            Undefined::Overrun(site) => Source::Overrun(site),
            _ => Source::Unnamed(used.0),
        };
        self.undefined.add(source, lanes.count().into(), first_of(batch, geometry, lanes), || used);
    }

    pub fn merge(&mut self, other: Self) {
        self.splits.merge(other.splits);
        self.overruns.merge(other.overruns);
        self.undefined.merge(other.undefined);
        self.numeric.merge(other.numeric);
        for (key, offset) in other.reach {
            let furthest = self.reach.entry(key).or_default();
            *furthest = offset.max(*furthest);
        }
    }
}
