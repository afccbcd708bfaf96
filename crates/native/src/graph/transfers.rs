//! Chooses how a load or store moves its words.

use super::addresses::Sum;
use super::{Addresses, Graph, Home, Location, Node, Part, Progression, SegmentAccess, Value};
use crate::x86::opcodes::*;

const QUAD: i32 = 16;
/// Lanes that are this close share a few cache lines.
const NEAR_WORDS: u32 = 64;

impl Graph {
    /// Gives each part. `has_neighbours` says that the segment loads more of the same element.
    /// Panics unless the access [is possible](Access::is_possible).
    pub fn load(
        &mut self,
        access: &SegmentAccess,
        indices: &[Value],
        has_neighbours: bool,
    ) -> Vec<Value> {
        if let Home::Private { .. } = access.home {
            return self.load_private(access, indices);
        }
        let varying = access.terms.iter().zip(indices).filter(|(_, index)| self.varies(**index));
        let is_spread = varying.map(|(term, _)| term.stride).min().is_some_and(|stride| stride > 8);
        let by_quads = is_spread && (has_neighbours || access.parts.len() > 1);
        let sum = self.sum_terms(access, indices, false);
        let part = |&Part { offset, bytes }: &Part| {
            let offset = access.offset + offset;
            let location = access.location(offset / 4 * 4);
            let (word, shift) = if access.has_word_strides() {
                (self.load_word(location, sum, by_quads), self.constant(offset % 4 * 8))
            } else {
                let address = self.with(ADD, sum.lanes, offset % 4);
                let (words, byte) =
                    (self.with(SHIFT_RIGHT, address, 2), self.with(AND, address, 3));
                let words = Sum { lanes: words, firsts: None };
                (self.load_word(location, words, false), self.times(byte, 8))
            };
            if bytes == 4 {
                return word;
            }
            let lowered = self.binary(SHIFT_RIGHT, word, shift);
            self.with(AND, lowered, (1 << (8 * bytes)) - 1)
        };
        access.parts.iter().map(part).collect()
    }

    /// Panics unless the access [is possible](Access::is_possible).
    pub fn store(&mut self, access: &SegmentAccess, indices: &[Value], values: &[Value]) {
        if let Home::Private { .. } = access.home {
            return self.store_private(access, indices, values);
        }
        let sum = self.sum_terms(access, indices, true);
        let parts: Vec<_> = access.parts.iter().zip(values.iter().copied()).collect();
        let runs = parts.chunk_by(|a, b| a.0.offset + 4 == b.0.offset);
        for run in runs.flat_map(|run| run.chunks(4)) {
            let location = access.location(access.offset + run[0].0.offset);
            // Lanes that would all store to one word are seldom all active.
            let sum = Sum { firsts: sum.firsts.filter(|(_, guess)| guess.step > 0), ..sum };
            let addresses = self.addresses(location, sum);
            if addresses.band > 1 && !self.is_one_run(addresses, 4) {
                self.add(Node::Full);
            }
            let parts = std::array::from_fn(|at| run[at.min(run.len() - 1)].1);
            let node = match *run {
                [(_, value)] if addresses.step == 4 => Node::Store(addresses, value),
                [(_, value)] if addresses.band == 1 => {
                    let past = self.past_first(sum.lanes, 8);
                    let counting = self.pattern(|lane| lane % 8);
                    let off_run = self.binary(XOR, past, counting);
                    Node::StoreAny { addresses, uneven: self.add(Node::Any(off_run)), value }
                }
                [_, _, _, _] if self.is_one_run(addresses, QUAD as u32) => {
                    self.store_adjacent_quads(addresses, parts);
                    continue;
                }
                _ => Node::StoreQuads {
                    addresses,
                    rows: self.transpose(parts),
                    words: run.len() as u8,
                },
            };
            self.add(node);
        }
    }

    /// An atomic addition to a word of shared memory, which needs no lock. Panics as `store` does.
    pub fn add_to_shared(&mut self, access: &SegmentAccess, indices: &[Value], addend: Value) {
        assert!(matches!(access.home, Home::Shared { .. }));
        let (sum, active) = (self.sum_terms(access, indices, true), self.add(Node::Active));
        let location = access.location(access.offset + access.parts[0].offset);
        let addresses = self.addresses(location, Sum { firsts: None, ..sum });
        let addends = self.binary(AND, addend, active);
        let addends = self.in_memory(addends);
        self.add(Node::AddEach(addresses, addends));
    }

    /// Has no effect but on the cache, so the indices may be anything.
    pub fn prefetch(&mut self, access: &SegmentAccess, indices: &[Value]) {
        let mut bytes = self.constant(0);
        for (term, &index) in access.terms.iter().zip(indices) {
            let part = self.times(index, term.stride);
            bytes = self.binary(ADD, part, bytes);
        }
        let (words, active) = (self.with(SHIFT_RIGHT, bytes, 2), self.add(Node::Active));
        let past = self.past_first(words, self.width.lanes() as u32);
        let (beyond, words) =
            (self.with(AND, past, !(NEAR_WORDS - 1)), self.binary(AND, words, active));
        let sum = Sum { lanes: words, firsts: None };
        let addresses = self.addresses(access.location(access.offset), sum);
        let far = self.add(Node::Any(beyond));
        self.add(Node::Prefetch { addresses, far });
    }

    fn addresses(&mut self, location: Location, sum: Sum) -> Addresses {
        let (words, Progression { band, step }) =
            sum.firsts.unwrap_or((sum.lanes, Progression { band: 1, step: 0 }));
        Addresses { location, offsets: self.in_memory(words), band, step }
    }

    fn load_word(&mut self, location: Location, sum: Sum, by_quads: bool) -> Value {
        match sum.firsts.map(|(_, guess)| guess.step) {
            _ if !self.varies(sum.lanes) => self.add(Node::Broadcast(location, sum.lanes)),
            None | Some(12..) if by_quads => self.load_from_quad(location, sum),
            None | Some(8) => self.load_near(location, sum.lanes),
            Some(_) => {
                let addresses = self.addresses(location, sum);
                self.add(Node::Load(addresses))
            }
        }
    }

    /// How far each lane is past the first of its band.
    fn past_first(&mut self, words: Value, band: u32) -> Value {
        let firsts = self.firsts(words, band);
        self.binary(SUBTRACT, words, firsts)
    }

    /// Each half of the lanes picks from a vector's worth of memory, which starts at its first.
    fn load_near(&mut self, location: Location, words: Value) -> Value {
        let lanes = self.width.lanes() as u32;
        let addresses = self.addresses(location, Sum { lanes: words, firsts: None });
        let past = self.past_first(words, lanes / 2);
        let beyond = self.with(AND, past, !(lanes - 1));
        let far = self.add(Node::Any(beyond));
        let permutation = if self.width.has_masks() {
            let second = self.pattern(|lane| lane / (lanes / 2) * lanes);
            self.binary(OR, past, second)
        } else {
            past
        };
        self.add(Node::LoadNear { addresses, far, permutation })
    }

    fn load_from_quad(&mut self, location: Location, sum: Sum) -> Value {
        let inset = location.displacement % QUAD;
        let location = Location { displacement: location.displacement - inset, ..location };
        let addresses = self.addresses(location, sum);
        if !self.is_one_run(addresses, QUAD as u32) {
            let rows = [0, 1, 2, 3].map(|row| self.add(Node::Quads(addresses, row)));
            return self.transpose(rows)[inset as usize / 4];
        }
        let rows = self.vectors_from(addresses).map(|vector| self.add(Node::Load(vector)));
        let (part, quads) = (self.transpose(rows)[inset as usize / 4], addresses.band / 4);
        let order = self.pattern(|lane| lane % quads * 4 + lane / quads);
        self.binary(PERMUTE, order, part)
    }

    fn store_adjacent_quads(&mut self, addresses: Addresses, parts: [Value; 4]) {
        let order = self.pattern(|lane| lane % 4 * (addresses.band / 4) + lane / 4);
        let parts = parts.map(|part| self.binary(PERMUTE, order, part));
        for (vector, row) in self.vectors_from(addresses).into_iter().zip(self.transpose(parts)) {
            self.add(Node::Store(vector, row));
        }
    }

    /// All the lanes' elements of this many bytes adjoin.
    fn is_one_run(&self, addresses: Addresses, bytes: u32) -> bool {
        (addresses.band as usize, addresses.step) == (self.width.lanes(), bytes)
    }

    /// The four vectors of words that a run of quads fills.
    fn vectors_from(&self, addresses: Addresses) -> [Addresses; 4] {
        [0, 1, 2, 3].map(|vector| {
            let displacement = addresses.location.displacement + vector * 4 * addresses.band as i32;
            Addresses {
                location: Location { displacement, ..addresses.location },
                step: 4,
                ..addresses
            }
        })
    }

    /// Within each four lanes.
    fn transpose(&mut self, [a, b, c, d]: [Value; 4]) -> [Value; 4] {
        let [low, high] = [INTERLEAVE_LOW, INTERLEAVE_HIGH].map(|interleave| {
            let (ab, cd) = (self.binary(interleave, a, b), self.binary(interleave, c, d));
            [LOW_PAIRS, HIGH_PAIRS].map(|pairs| self.binary(pairs, ab, cd))
        });
        [low[0], low[1], high[0], high[1]]
    }
}
