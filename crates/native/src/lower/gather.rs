//! Brings words from memory into vectors, in the way that the lanes' shape allows.
//!
//! Scattered lanes are loaded one by one, since gather instructions are slower than that on many
//! processors. A load may read up to two vectors past its last byte, into the allocation's slack.

use smallvec::SmallVec;

use super::locate::{Bands, Index, Located};
use super::*;
use crate::analysis::Shape;

const CACHE_LINE: usize = 64;
/// How far along a buffer to prefetch, in bytes.
const AHEAD: usize = 1024;
/// More accesses than this in one region mostly touch the same lines.
const MOST_STREAMS: usize = 4;

/// Up to four words that each lane loads together, or the one or two bytes that lie between lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Window {
    pub offset: u32,
    pub bytes: u32,
}

impl Window {
    pub fn words(self) -> usize {
        self.bytes.div_ceil(4) as usize
    }
}

pub(super) type Words = SmallVec<[Wide; 4]>;

impl Lowering<'_> {
    /// `pointer` is that of `located`, or its shadow.
    pub fn load_window(&mut self, located: &Located, pointer: Value, window: Window) -> Words {
        let start = Address::at(pointer, 0).plus(window.offset);
        let Some(index) = &located.index else {
            let word = self.g.load(Form::Splat, start);
            return [self.each(|_, _| word)][..].into();
        };
        match index.shape {
            Shape::Banded { band, step } => {
                let bands = self.bands(index, band, step);
                self.load_if(bands.test, index, (start, window), |this| {
                    this.prefetch(located, &bands, start);
                    this.load_bands(&bands, start, window)
                })
            }
            Shape::Near => self.load_near(index, start, window),
            Shape::Scattered => {
                let (offsets, scale) = self.checked_offsets(index);
                self.gather(Address { scale, ..start }, offsets, window.words())
            }
        }
    }

    /// Where a strip covers one stretch of a buffer, later strips and workgroups mostly go on from
    /// there. The processor's own prefetching stops at each page.
    pub fn prefetch(&mut self, located: &Located, bands: &Bands, start: Address) {
        let is_stretch = bands.lanes == self.extent.lanes && (1..=16).contains(&bands.step);
        if is_stretch && !located.is_own && self.g.depth() == 1 && self.streams < MOST_STREAMS {
            self.streams += 1;
            for line in (0..bands.lanes * bands.step as usize).step_by(CACHE_LINE) {
                self.g.store(
                    Form::Prefetch,
                    bands.address(start, 0).plus(AHEAD + line),
                    Value::NONE,
                );
            }
        }
    }

    /// Loads the quick way if the first of two scalars is below the second, and else lane by lane.
    fn load_if(
        &mut self,
        test: Option<[Value; 2]>,
        index: &Index,
        (start, window): (Address, Window),
        quickly: impl FnOnce(&mut Self) -> Words,
    ) -> Words {
        let Some(test) = test else { return quickly(self) };
        let depth = self.g.depth();
        let results = Words::from_iter((0..window.words()).map(|_| self.wide_variable(depth)));
        let usual = |this: &mut Self, slow| {
            this.g.branch(Condition::NotBelow, test, slow);
            let words = quickly(this);
            results
                .iter()
                .zip(words)
                .for_each(|(&result, words)| this.assign_words(result, words, None));
        };
        self.either(usual, |this| {
            let (offsets, scale) = this.checked_offsets(index);
            this.spill(0, offsets);
            // A loop, since this code is seldom run and there is much of it.
            this.for_each_vector(|this, first| {
                let start = this.in_register(Address { scale, ..start });
                let found = this.load_lanes(window.words(), &mut |this, lane| {
                    let offset = this.scratch(0, first).plus(4 * lane);
                    Address { index: this.g.load(Form::Scalar(4), offset), ..start }
                });
                for (word, found) in found.into_iter().enumerate() {
                    let to = this.scratch(1 + word, first);
                    this.g.store(Form::Vector, to, found);
                }
            });
            for (word, &result) in results.iter().enumerate() {
                let row = this.scratch(1 + word, Value::NONE);
                let words = this.load_row(row);
                let words = this.field_of(words, 0, 8 * window.bytes.min(4));
                this.assign_words(result, words, None);
            }
        });
        results
    }

    /// With the lane's offset from the first scratch row as its index.
    pub fn lane_address(&mut self, start: Address, lane: Value) -> Address {
        let offset = self.scratch(0, lane);
        Address { index: self.g.load(Form::Scalar(4), offset), ..start }
    }

    /// So many words for each lane, whose offsets are all in bounds.
    pub fn gather(&mut self, start: Address, offsets: Wide, words: usize) -> Words {
        self.spill(0, offsets);
        let start = self.in_register(start);
        self.load_strip(words, |this, lane| {
            let lane = this.g.immediate(lane as u32);
            this.lane_address(start, lane)
        })
    }

    /// With a copy of the base that is likely to get a register, for an address that many lanes use.
    pub fn in_register(&mut self, address: Address) -> Address {
        match self.g.graph.source(address.base) {
            Source::Base(_) => address,
            _ => Address {
                base: self.g.pinned(Kind::Copy, Class::Scalar, &[address.base]),
                ..address
            },
        }
    }

    fn load_bands(&mut self, bands: &Bands, start: Address, window: Window) -> Words {
        let (lanes, part) = (self.g.lanes, bands.lanes.min(self.g.lanes));
        let form = match (bands.step, window.bytes) {
            (0, 4) => Form::Splat,
            (4, 4) => Form::Vector,
            (step, ..4) => Form::Packed(step as u8),
            _ => {
                let start = self.in_register(start);
                return self.load_strip(window.words(), |_, lane| bands.address(start, lane));
            }
        };
        let start = if self.count > 2 { self.in_register(start) } else { start };
        let mut known = Vec::<(SmallVec<[Address; 4]>, Value)>::new();
        let words = self.each(|this, vector| {
            let addresses =
                (0..lanes).step_by(part).map(|lane| bands.address(start, vector * lanes + lane));
            let addresses = SmallVec::from_iter(addresses);
            let found = known.iter().find(|it| it.0 == addresses).map(|it| it.1);
            let value = found.unwrap_or_else(|| this.load_parts(form, &addresses));
            known.push((addresses, value));
            value
        });
        [words][..].into()
    }

    /// A vector whose equal parts come from these addresses.
    fn load_parts(&mut self, form: Form, addresses: &[Address]) -> Value {
        let (part, mut value) = (self.g.lanes / addresses.len(), Value::NONE);
        for (number, &address) in addresses.iter().enumerate() {
            value = match form {
                Form::Vector if addresses.len() > 1 => {
                    self.g.load_into(Form::Part(Part::new(part, number)), address, value)
                }
                _ if number == 0 => self.g.load(form, address),
                _ => {
                    let is_here =
                        self.g.table(|lane| u32::from(lane / part == number).wrapping_neg());
                    let own = self.g.load(form, address);
                    self.g.lanewise(P::Select, &[is_here, own, value])
                }
            };
        }
        value
    }

    /// So many words from each lane's address.
    fn load_strip(
        &mut self,
        words: usize,
        mut address: impl FnMut(&mut Self, usize) -> Address,
    ) -> Words {
        let (lanes, mut results) = (self.g.lanes, Words::from_elem([Value::NONE; 4], words));
        for vector in 0..self.count {
            let found =
                self.load_lanes(words, &mut |this, lane| address(this, vector * lanes + lane));
            results.iter_mut().zip(found).for_each(|(result, word)| result[vector] = word);
        }
        results
    }

    /// The same for one vector.
    fn load_lanes(
        &mut self,
        words: usize,
        address: &mut dyn FnMut(&mut Self, usize) -> Address,
    ) -> SmallVec<[Value; 4]> {
        let quads = self.g.lanes / 4;
        let mut load = |this: &mut Self, part: Part, lane: usize, rest: Value| {
            let address = address(this, lane);
            this.g.load_into(Form::Part(part), address, rest)
        };
        if words > 1 {
            let rows = [0, 1, 2, 3].map(|row| {
                (0..quads).fold(Value::NONE, |rest, quad| {
                    load(self, Part::new(4, quad), 4 * quad + row, rest)
                })
            });
            return self.transpose(rows)[..words].into();
        }
        let mut quad = |this: &mut Self, quad: usize| {
            (0..4).fold(Value::NONE, |rest, at| load(this, Part::new(1, at), 4 * quad + at, rest))
        };
        let first = quad(self, 0);
        let word = (1..quads).fold(first, |rest, number| {
            let own = quad(self, number);
            self.g.shuffle(Shuffle::Insert(Part::new(4, number)), &[rest, own])
        });
        [word][..].into()
    }

    /// Within each quad.
    pub fn transpose(&mut self, [a, b, c, d]: [Value; 4]) -> [Value; 4] {
        let mut columns = |interleave| {
            let pairs = [[a, b], [c, d]].map(|pair| self.g.shuffle(interleave, &pair));
            [Shuffle::LowPairs, Shuffle::HighPairs].map(|half| self.g.shuffle(half, &pairs))
        };
        let ([x, y], [z, w]) = (columns(Shuffle::InterleaveLow), columns(Shuffle::InterleaveHigh));
        [x, y, z, w]
    }

    /// Each vector's words lie in the two vectors that start at its first lane's.
    fn load_near(&mut self, index: &Index, start: Address, window: Window) -> Words {
        let (lanes, words, limit) =
            (self.g.lanes, self.varying_words(index), self.limit(index.limit, 0));
        let whole = self.index_words(index);
        self.require_below(whole, limit);
        let first = self.each(|this, vector| this.g.permute(words[vector], |_| 0));
        let positions = self.apply(P::Sub, [words, first]);
        let past = self.with(P::And, positions, !(2 * lanes as u32 - 1));
        let is_near = self.with(P::Equal, past, 0);
        let (failed, mut starts) = (self.unless_all(is_near), Vec::new());
        for &vector in &words[..self.count] {
            let anchor = self.g.lane(vector, 0);
            starts.push(self.g.scalar(ScalarOp::Add, &[anchor, index.uniform]));
        }
        let test = self.test_of(&starts, failed, limit);
        self.load_if(Some(test), index, (start, window), |this| {
            let found = this.each(|this, vector| {
                let address = Address { index: starts[vector], scale: 4, ..start };
                let both =
                    [0, 4 * lanes].map(|bytes| this.g.load(Form::Vector, address.plus(bytes)));
                this.look_up(&both, positions[vector])
            });
            [found][..].into()
        })
    }
}
