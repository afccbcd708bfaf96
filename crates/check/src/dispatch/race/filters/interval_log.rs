//! Stores the precedent of each interval between barriers, and records what the running workgroup
//! does where it departs from one. `precedents` has the idea.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpscope_engine::{AccessEvent, Mask, Place};
use warpscope_kernel::SiteId;

use crate::dispatch::runs::agree;

/// What one thread's precedents may take, counting those that have been replaced.
const MOST_BYTES: usize = 8 << 20;
/// An interval gains 1 when its precedent holds and loses 2 when not. At 0 it is given up.
const MOST_CREDIT: u32 = 48;

/// An access to shared memory, or with no extents a barrier.
#[derive(Clone)]
pub struct LoggedEvent {
    pub site: SiteId,
    pub first_lane: u32,
    pub lanes: Mask,
    base: u32,
    scale: u32,
    index: Option<Arc<[u32]>>,
    extents: SmallVec<[Range<u32>; 1]>,
}

/// A lesser barrier as an event that touches nothing, so that it can be compared as accesses are.
pub fn barrier_event(site: SiteId, lanes: &Mask) -> AccessEvent<'_> {
    let (place, wrote) = (Place::Shared, &Mask::NONE);
    AccessEvent {
        site,
        lanes,
        place,
        base: 0,
        scale: 0,
        index: None,
        extents: &[],
        store: None,
        wrote,
    }
}

impl LoggedEvent {
    pub fn is_barrier(&self) -> bool {
        self.extents.is_empty()
    }

    pub fn event(&self) -> AccessEvent<'_> {
        AccessEvent {
            base: self.base,
            scale: self.scale,
            index: self.index.as_deref(),
            extents: &self.extents,
            ..barrier_event(self.site, &self.lanes)
        }
    }

    #[inline(always)]
    fn agrees(&self, event: &AccessEvent<'_>, lanes: &Mask) -> bool {
        match (&self.index, event.index) {
            (Some(own), Some(other)) => agree(lanes, own, other, 0),
            (None, None) => !self.is_barrier() || self.lanes == *event.lanes,
            _ => false,
        }
    }
}

/// Where the step for an event is, passing over accesses that were left out.
#[inline(always)]
fn find(steps: &[LoggedEvent], first_lane: u32, event: &AccessEvent<'_>) -> Option<usize> {
    for (position, step) in steps.iter().enumerate() {
        if (step.site, step.first_lane, step.base, step.scale)
            == (event.site, first_lane, event.base, event.scale)
        {
            return Some(position);
        }
        if step.is_barrier() {
            break;
        }
    }
    None
}

/// The races of a precedent.
pub struct KnownRaces {
    /// The workgroup that had them.
    pub group: u64,
    /// By pair of sites.
    pub counts: Vec<((SiteId, SiteId), u64)>,
}

struct Interval {
    precedent: Vec<LoggedEvent>,
    races: Option<KnownRaces>,
    credit: u32,
}

/// A thread's precedents, and how its running workgroup stands to them.
#[derive(Default)]
pub struct IntervalLog {
    /// In the order in which a workgroup passes them.
    intervals: Vec<Interval>,
    indices: FxHashSet<Arc<[u32]>>,
    bytes: usize,
    current: usize,
    /// While the workgroup follows the precedent: the steps that it has taken, and with which
    /// lanes.
    taken: Vec<(usize, Mask)>,
    /// What it has done in this interval, if it has left the precedent and that is worth knowing.
    recorded: Option<Vec<LoggedEvent>>,
}

impl IntervalLog {
    /// Starts a workgroup's first or next interval, and says if there is a precedent to follow.
    #[inline]
    pub fn begin(&mut self, is_first: bool) -> bool {
        self.current = if is_first { 0 } else { self.current + 1 };
        self.taken.clear();
        if self.current == self.intervals.len() && self.bytes < MOST_BYTES {
            self.bytes += size_of::<Interval>();
            self.intervals.push(Interval {
                precedent: Vec::new(),
                races: None,
                credit: MOST_CREDIT,
            });
        }
        self.intervals.get(self.current).is_some_and(|interval| interval.credit > 0)
    }

    /// Whether the precedent covers this event too.
    #[inline(always)]
    pub fn follow(&mut self, first_lane: u32, event: &AccessEvent<'_>) -> bool {
        let next = self.taken.last().map_or(0, |(position, _)| position + 1);
        let ahead = &self.intervals[self.current].precedent[next..];
        let Some(skipped) = find(ahead, first_lane, event) else { return false };
        let step = &ahead[skipped];
        let is_covered = (*event.lanes & !step.lanes).is_empty() && step.agrees(event, event.lanes);
        if is_covered {
            self.taken.push((next + skipped, *event.lanes));
        }
        is_covered
    }

    #[inline]
    pub fn known_races(&self) -> Option<&KnownRaces> {
        self.intervals[self.current].races.as_ref()
    }

    /// Whether the workgroup has taken every step of the precedent, with all of its lanes.
    pub fn has_repeated_all(&self) -> bool {
        let steps = self.intervals[self.current].precedent.iter();
        steps.map(|step| step.lanes).eq(self.taken.iter().map(|&(_, lanes)| lanes))
    }

    /// The workgroup has followed the precedent to the end of the interval.
    #[inline]
    pub fn confirm(&mut self) {
        let credit = &mut self.intervals[self.current].credit;
        *credit = MOST_CREDIT.min(*credit + 1);
    }

    /// Leaves the precedent. Returns the steps so far, which the shadow has yet to see.
    pub fn leave(&mut self) -> Vec<LoggedEvent> {
        let interval = &mut self.intervals[self.current];
        interval.credit = interval.credit.saturating_sub(2);
        let step = |&(position, lanes): &(usize, Mask)| LoggedEvent {
            lanes,
            ..interval.precedent[position].clone()
        };
        let steps: Vec<_> = self.taken.iter().map(step).collect();
        self.recorded = Some(steps.clone());
        steps
    }

    #[inline]
    pub fn record(&mut self, first_lane: u32, event: &AccessEvent<'_>) {
        let Some(mut steps) = self.recorded.take() else { return };
        if self.bytes + size_of_val(&*steps) < MOST_BYTES {
            let AccessEvent { site, lanes: &lanes, base, scale, .. } = *event;
            let index = event.index.map(|index| self.intern(index));
            steps.push(LoggedEvent {
                site,
                first_lane,
                lanes,
                base,
                scale,
                index,
                extents: event.extents.into(),
            });
            self.recorded = Some(steps);
        }
    }

    /// Shares equal indices, so that they stay in the cache.
    fn intern(&mut self, indices: &[u32]) -> Arc<[u32]> {
        self.indices.get(indices).cloned().unwrap_or_else(|| {
            let indices = Arc::<[u32]>::from(indices);
            self.bytes += size_of_val(&*indices);
            self.indices.insert(indices.clone());
            indices
        })
    }

    /// What the workgroup did in the interval that ends, if that has been recorded.
    #[inline]
    pub fn take_recorded(&mut self) -> Option<Vec<LoggedEvent>> {
        self.recorded.take()
    }

    /// A sequence that covers both the precedent and these steps, if there is a precedent and
    /// they are alike. It has not been checked. Where a step's lanes vary but its indices do not,
    /// it takes the first `guess` lanes too.
    pub fn widen(&mut self, steps: &[LoggedEvent], guess: u32) -> Option<Vec<LoggedEvent>> {
        let precedent = self.intervals[self.current].precedent.clone();
        let (mut ahead, mut both) = (&precedent[..], Vec::new());
        for step in steps.iter().take_while(|_| !precedent.is_empty()) {
            let event = step.event();
            let Some(skipped) = find(ahead, step.first_lane, &event) else {
                both.push((!step.is_barrier()).then(|| step.clone())?);
                continue;
            };
            let old = &ahead[skipped];
            both.extend_from_slice(&ahead[..skipped]);
            ahead = &ahead[skipped + 1..];
            if !old.agrees(&event, &(old.lanes & step.lanes)) {
                return None;
            }
            let (mut lanes, mut index) = (old.lanes | step.lanes, old.index.clone());
            if let Some((known, new)) = old.index.as_ref().zip(step.index.as_ref())
                && lanes != old.lanes
            {
                if old.agrees(&event, &lanes) {
                    let batch = known.len().min(guess.saturating_sub(step.first_lane) as usize);
                    lanes |= Mask::range(0..batch);
                }
                let mut merged = new.to_vec();
                old.lanes.lanes().for_each(|lane| merged[lane] = known[lane]);
                index = Some(self.intern(&merged));
            }
            both.push(LoggedEvent { lanes, index, ..old.clone() });
        }
        both.extend_from_slice(ahead);
        (!both.is_empty()).then_some(both)
    }

    /// Makes a sequence that has been checked the interval's precedent.
    pub fn adopt(&mut self, steps: Vec<LoggedEvent>, races: Option<KnownRaces>) {
        self.intervals[self.current].races = races;
        let precedent = &mut self.intervals[self.current].precedent;
        self.bytes += size_of_val(&*steps).saturating_sub(size_of_val(&**precedent));
        *precedent = steps;
    }
}
