//! From indices to addresses. Every index is clamped or tested before its access, in every lane, so
//! none leaves its memory.

use super::{Addends, Graph, Home, Location, Node, SegmentAccess, Value};
use crate::x86::opcodes::*;

/// Within each *band*, a run of `band` adjacent lanes, an index counts up by `step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progression {
    /// 4, 8 or 16.
    pub band: u32,
    pub step: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Guess {
    pub progression: Progression,
    /// It holds in all lanes, active or not. If that is untrue, wrong elements are reached.
    pub is_proven: bool,
}

/// The first lane of each band is at its word in `offsets`, and each other `step` bytes past the
/// one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Addresses {
    pub location: Location,
    pub offsets: Value,
    pub band: u32,
    pub step: u32,
}

/// An element's offset in each lane: in words if all strides are whole words, and else in bytes.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub lanes: Value,
    /// If the indices were guessed: the offset of each band's first lane, and the step in bytes.
    pub firsts: Option<(Value, Progression)>,
}

/// Keeps the displacements of a band's lanes small.
const LARGEST_STEP: u64 = 1 << 24;

impl Graph {
    pub(super) fn sum_terms(
        &mut self,
        access: &SegmentAccess,
        indices: &[Value],
        stores: bool,
    ) -> Sum {
        let len = if let Home::Shared { len, .. } = access.home { len } else { u32::MAX };
        assert!(access.is_possible(stores, len) && indices.len() == access.terms.len());
        let limit = access.limit().expect("a possible access has one");
        let outer_limit = match access.home {
            Home::Shared { start, len } => {
                self.shared_bytes = self.shared_bytes.max(start.saturating_add(len));
                self.constant(limit.within(len).expect("a possible access fits"))
            }
            Home::Buffer(_) => {
                self.needs.push(limit);
                self.add(Node::Limit(limit))
            }
            Home::Private { .. } => panic!("a local array has no addresses"),
        };
        let guess = self.guess_address(access, indices);
        let unit = if access.has_word_strides() { 4 } else { 1 };
        let is_one_band = guess.is_some_and(|guess| guess.band as usize == self.width.lanes());
        let (mut terms, mut starts) = (Vec::new(), Addends::new());
        for (position, (term, &index)) in access.terms.iter().zip(indices).enumerate() {
            let limit = match term.bound {
                _ if Some(position) == access.outermost() => outer_limit,
                bound => self.constant(bound.map_or(u32::MAX, |bound| bound - 1)),
            };
            let clamped = match guess.zip(self.guesses.get(&index).map(|own| own.progression)) {
                Some((all, own)) if is_one_band => {
                    let own = Progression { band: all.band, ..own };
                    starts.push((self.start_within(index, limit, own), term.stride / unit));
                    continue;
                }
                Some((all, own)) => {
                    self.clamp_firsts(index, limit, Progression { band: all.band, ..own })
                }
                None => self.clamp(index, limit),
            };
            terms.push(self.times(clamped, term.stride / unit));
        }
        terms.sort_by_key(|&term| self.varies(term));
        let sum = terms.into_iter().reduce(|a, b| self.binary(ADD, a, b));
        starts.extend(sum.map(|sum| (sum, 1)));
        let sum = match sum {
            _ if is_one_band => self.scalar(starts),
            Some(sum) => sum,
            None => self.constant(0),
        };
        let Some(guess) = guess else { return Sum { lanes: sum, firsts: None } };
        self.has_guessed = true;
        let firsts = if is_one_band { self.firsts(sum, guess.band) } else { sum };
        let lanes = self.count_up(firsts, Progression { step: guess.step / unit, ..guess });
        Sum { lanes, firsts: Some((sum, guess)) }
    }

    /// How the address goes from lane to lane, if some index varies and each that does has a guess.
    fn guess_address(&self, access: &SegmentAccess, indices: &[Value]) -> Option<Progression> {
        let varying = || access.terms.iter().zip(indices).filter(|(_, index)| self.varies(**index));
        varying().next()?;
        let (mut band, mut step) = (self.width.lanes() as u32, 0u64);
        for (term, index) in varying() {
            let guess = self.guesses.get(index)?.progression;
            band = band.min(guess.band);
            step = step.saturating_add(u64::from(guess.step) * u64::from(term.stride.max(1)));
        }
        (step <= LARGEST_STEP).then_some(Progression { band, step: step as u32 })
    }

    pub(super) fn count_up(
        &mut self,
        firsts: Value,
        Progression { band, step }: Progression,
    ) -> Value {
        if step == 0 {
            return firsts;
        }
        let counting = self.pattern(|lane| (lane % band).wrapping_mul(step));
        self.binary(ADD, firsts, counting)
    }

    /// Each lane takes the value of the first in its band.
    pub(super) fn firsts(&mut self, value: Value, band: u32) -> Value {
        if band as usize == self.width.lanes() {
            return self.add(Node::Unary(BROADCAST, value));
        }
        let leaders = self.pattern(|lane| lane / band * band);
        self.binary(PERMUTE, leaders, value)
    }

    /// The highest first index of a band whose last is within the limit.
    pub(super) fn highest_first(&mut self, limit: Value, guess: Progression) -> Value {
        let extent = (guess.band - 1) * guess.step;
        match self.word_of(limit).and_then(|limit| limit.checked_sub(extent)) {
            Some(highest) => self.constant(highest),
            None => {
                // A uniform guard comes before every vector.
                let enough = self.with(UNSIGNED_MAX, limit, extent);
                self.add(Node::Guard(enough, limit));
                self.with(SUBTRACT, limit, extent)
            }
        }
    }

    /// The first index of each band, low enough for the last to be in bounds. It gives up unless
    /// the active lanes follow from that as guessed.
    fn clamp_firsts(&mut self, index: Value, limit: Value, guess: Progression) -> Value {
        let (highest, firsts) = (self.highest_first(limit, guess), self.firsts(index, guess.band));
        let firsts = self.binary(UNSIGNED_MIN, firsts, highest);
        let expected = self.count_up(firsts, guess);
        self.add(Node::Guard(expected, index));
        firsts
    }

    pub(super) fn clamp(&mut self, index: Value, limit: Value) -> Value {
        let clamped = self.binary(UNSIGNED_MIN, index, limit);
        if self.clamped.insert(clamped) {
            let alike = |&(known, largest): &(Value, Value)| {
                known == limit && self.varies(largest) == self.varies(index)
            };
            match self.largest.iter().position(alike) {
                Some(at) => {
                    self.largest[at].1 = self.binary(UNSIGNED_MAX, self.largest[at].1, index)
                }
                None => self.largest.push((limit, index)),
            }
        }
        clamped
    }

    /// Gives up on a vector in which clamping changed an active lane.
    pub(super) fn guard_indices(&mut self) {
        for (limit, largest) in std::mem::take(&mut self.largest) {
            let clamped = self.binary(UNSIGNED_MIN, largest, limit);
            self.add(Node::Guard(clamped, largest));
        }
    }
}
