//! Whether two accesses may share a region.
//!
//! The interpreter makes an access for all lanes before it makes the next, and machine code makes
//! all accesses for one strip before the next strip. A barrier between two accesses promises the
//! first order to a whole workgroup, and shaders that lack one count on it within a subgroup. So a
//! region must not let the difference show.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpscope_kernel::AccessKind;

use super::{Access, Analysis, Memory, Shape};

/// What it takes for a later access to follow an earlier one in a region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hazard {
    None,
    /// Both store, and any lanes may meet.
    Order,
    /// Both store, and lanes meet if they have the same indices.
    OwnOrder,
    /// Such lanes overwrite what they have read, so the strip cannot be run again.
    Commits,
    /// The same, and it was an earlier strip that read it.
    CommitsInOrder,
    Forbidden,
}

impl Analysis<'_> {
    pub fn may_alias(&self, a: Memory, b: Memory) -> bool {
        match (a, b) {
            (Memory::Shared { start, len, .. }, Memory::Shared { start: from, len: count, .. }) => {
                start < from + count && from < start + len
            }
            (Memory::Bound { resource: a, .. }, Memory::Bound { resource: b, .. }) => {
                self.conditions.may_alias(a, b)
            }
            _ => a == b,
        }
    }

    /// For memory that invocations share. `repeats` says that either is in a loop of the region.
    pub(super) fn hazard(&self, earlier: &Access<'_>, later: &Access<'_>, repeats: bool) -> Hazard {
        use AccessKind::{Load, Store};
        if (earlier.kind, later.kind) == (Load, Load)
            || !self.may_alias(earlier.memory, later.memory)
        {
            return Hazard::None;
        }
        if let (true, Some(a), Some(b)) =
            (earlier.memory == later.memory, reach(earlier), reach(later))
            && (a.end <= b.start || b.end <= a.start)
        {
            return Hazard::None;
        }
        let own = self.own_bytes(earlier, later).filter(|_| !repeats);
        let overlaps = own.as_ref().map(|[a, b]| a.start < b.end && b.start < a.end);
        match (earlier.kind, later.kind, overlaps) {
            (Load | Store, Load | Store, Some(false)) => Hazard::None,
            (Store, Store, Some(true)) => Hazard::OwnOrder,
            (Store, Store, None) => Hazard::Order,
            (Load, Store, Some(true)) => Hazard::Commits,
            (Load, Store, None) if !repeats && self.reads_ahead(earlier, later) => {
                Hazard::CommitsInOrder
            }
            _ => Hazard::Forbidden,
        }
    }

    /// Whether the hazard can come between two lanes, among any so many that start at a multiple of
    /// that number. One strip must then hold them all.
    pub(super) fn joins_lanes(&self, hazard: Hazard, access: &Access<'_>, lanes: usize) -> bool {
        if !matches!(hazard, Hazard::OwnOrder | Hazard::Commits) {
            return hazard == Hazard::Order;
        }
        let varies =
            |atom| if lanes <= self.widest { self.varies(atom) } else { self.subject.varies(atom) };
        let known = |term: &super::Term| self.fixed(&self.sum(term.index).split(varies).0);
        let terms = Vec::from_iter(access.terms.iter().filter_map(known));
        let (mut seen, count) = (FxHashSet::default(), terms.iter().map(Vec::len).min());
        let indices =
            |lane: usize| SmallVec::<[u32; 2]>::from_iter(terms.iter().map(|it| it[lane]));
        !count
            .is_some_and(|count| (0..count).all(|lane| seen.insert((lane / lanes, indices(lane)))))
    }

    /// The bytes that a lane touches in each, if lanes with different indices touch different ones.
    pub fn own_bytes(&self, a: &Access<'_>, b: &Access<'_>) -> Option<[Range<i64>; 2]> {
        let (distances, mut period, mut shift) = (self.distances(a, b)?, i64::MAX, 0);
        for (term, distance) in a.terms.iter().zip(distances) {
            let varying = self.sum(term.index).split(|atom| self.subject.varies(atom)).0;
            if let Some(step) =
                varying.atoms.iter().map(|it| (it.1 as i32).unsigned_abs()).reduce(gcd)
            {
                period = period.min(i64::from(step) * i64::from(term.stride));
            }
            shift += i64::from(distance) * i64::from(term.stride);
        }
        let bytes = |access: &Access<'_>, shift: i64| {
            let start = access.offset + access.parts.iter().map(|it| it.offset).min().unwrap_or(0);
            i64::from(start) + shift..i64::from(access.end()) + shift
        };
        let [a, b] = [bytes(a, 0), bytes(b, shift)];
        (period != i64::MAX && a.end.max(b.end) - a.start.min(b.start) <= period).then_some([a, b])
    }

    /// Each lane loads only what it or later lanes store, as in a tree reduction.
    fn reads_ahead(&self, load: &Access<'_>, store: &Access<'_>) -> bool {
        let (Some(&[distance]), [term]) =
            (self.distances(store, load).as_deref(), &store.terms[..])
        else {
            return false;
        };
        let varying = self.sum(term.index).split(|atom| self.subject.varies(atom)).0;
        let rises = |words: Vec<u32>| {
            matches!(self.shape_of(&words), Shape::Banded { .. })
                && words
                    .chunks(self.subject.layout.lanes())
                    .all(|batch| batch.is_sorted_by(|a, b| a < b))
        };
        distance >= 0
            && load.end().max(store.end()) <= term.stride
            && self.fixed(&varying).is_some_and(rises)
    }
}

/// All the bytes that an access to an array can touch, if its type bounds them.
fn reach(access: &Access<'_>) -> Option<Range<u64>> {
    let start = access.offset + access.parts.iter().map(|part| part.offset).min()?;
    let last = |term: &super::Term| {
        Some(u64::from(term.bound?.saturating_sub(1)) * u64::from(term.stride))
    };
    let end = access
        .terms
        .iter()
        .try_fold(u64::from(access.end()), |end, term| end.checked_add(last(term)?))?;
    Some(start.into()..end)
}

pub(crate) fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
