//! Takes words from vectors to memory, in the way that the lanes' shape allows. Where lanes store to
//! one address, the last wins.

use super::locate::{Bands, Located};
use super::*;
use crate::analysis::Shape;

/// Up to a word that each lane stores.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub offset: u32,
    pub bytes: u32,
    pub words: Wide,
}

impl Lowering<'_> {
    /// Puts pieces in order, and joins adjacent ones into as few as fit in words.
    pub fn merge_narrow(&mut self, mut pieces: Vec<Stored>) -> Vec<Stored> {
        pieces.sort_by_key(|piece| piece.offset);
        for piece in &mut pieces {
            piece.words = self.field_of(piece.words, 0, 8 * piece.bytes);
        }
        for bytes in [1, 2] {
            pieces.dedup_by(|next, kept| {
                let joins =
                    (kept.bytes, next.bytes, next.offset) == (bytes, bytes, kept.offset + bytes);
                if joins {
                    let raised = self.with(P::Shl, next.words, 8 * bytes);
                    (kept.words, kept.bytes) = (self.apply(P::Or, [kept.words, raised]), 2 * bytes);
                }
                joins
            });
        }
        pieces
    }

    /// `pointer` is that of `located`, or its shadow.
    pub fn store_pieces(&mut self, located: &Located, pointer: Value, pieces: &[Stored]) {
        let start = Address::at(pointer, 0);
        let bands = located.index.as_ref().and_then(|index| match index.shape {
            Shape::Banded { band, step: step @ 1.. } => Some(self.bands(index, band, step)),
            // Such lanes are often adjacent on other passes, and the test costs little.
            Shape::Near if index.fixed.is_none() => Some(self.bands(index, self.g.lanes, 1)),
            _ => None,
        });
        let is_dense = |bands: &Bands| {
            matches!(pieces, [only] if only.bytes == bands.step) && bands.lanes >= self.g.lanes
        };
        let Some(bands) =
            bands.filter(|bands| is_dense(bands) || pieces.iter().all(|it| it.bytes == 4))
        else {
            return self.store_each_lane(located, pointer, pieces, pieces.len() <= 3);
        };
        let (is_dense, mut is_partial) = (is_dense(&bands), bands.test.is_some());
        let usual = |this: &mut Self, slow| {
            bands.test.into_iter().for_each(|test| this.g.branch(Condition::NotBelow, test, slow));
            this.prefetch(located, &bands, start);
            if is_dense && bands.step == 4 {
                return this.store_vectors(
                    &bands,
                    start.plus(pieces[0].offset),
                    pieces[0].words,
                    located.is_own,
                );
            }
            this.branch_unless_full(slow);
            match is_dense {
                true => this.store_packed(&bands, start, pieces[0]),
                false => this.store_spaced(&bands, start, pieces),
            }
        };
        is_partial |= !is_dense || bands.step != 4;
        match is_partial {
            true => {
                self.either(usual, |this| this.store_each_lane(located, pointer, pieces, false))
            }
            false => usual(self, self.give_up),
        }
    }

    /// `is_own` allows writing back what the inactive lanes' words hold.
    fn store_vectors(&mut self, bands: &Bands, start: Address, words: Wide, is_own: bool) {
        let (lanes, active, start) = (self.g.lanes, self.active.vectors, self.in_register(start));
        let each = (0..self.count)
            .map(|vector| (bands.address(start, vector * lanes), words[vector], active[vector]));
        if is_own {
            return each
                .for_each(|(address, words, active)| self.blend_into(address, words, active));
        }
        let whole = |this: &mut Self, partial| {
            this.branch_unless_full(partial);
            each.clone().for_each(|(address, words, _)| this.g.store(Form::Vector, address, words));
        };
        self.either(whole, |this| {
            each.clone().for_each(|(address, words, active)| {
                this.g.store_masked(Form::Masked, address, words, active)
            });
        });
    }

    pub fn blend_into(&mut self, address: Address, words: Value, lanes: Value) {
        let old = self.g.load(Form::Vector, address);
        let new = self.g.lanewise(P::Select, &[lanes, words, old]);
        self.g.store(Form::Vector, address, new);
    }

    fn store_packed(&mut self, bands: &Bands, start: Address, piece: Stored) {
        for vector in 0..self.count {
            let address = bands.address(start.plus(piece.offset), vector * self.g.lanes);
            self.g.store(Form::Packed(piece.bytes as u8), address, piece.words[vector]);
        }
    }

    /// Words of all lanes, which go out as quads and pairs where they are adjacent.
    fn store_spaced(&mut self, bands: &Bands, start: Address, mut pieces: &[Stored]) {
        let (lanes, start) = (self.g.lanes, self.in_register(start));
        while let Some(first) = pieces.first() {
            let adjacent =
                (0..).zip(pieces).take_while(|(at, it)| it.offset == first.offset + 4 * at).count();
            let (own, rest) = pieces.split_at(1 << adjacent.min(4).ilog2());
            for vector in 0..self.count {
                let address = |lane| bands.address(start.plus(first.offset), vector * lanes + lane);
                let words = Vec::from_iter(own.iter().map(|piece| piece.words[vector]));
                self.store_rows(&words, (bands.step == 4).then_some(bands.lanes), address);
            }
            pieces = rest;
        }
    }

    /// One, two or four words for each lane of a vector. So many lanes may be known to be `adjacent`.
    fn store_rows(
        &mut self,
        words: &[Value],
        adjacent: Option<usize>,
        address: impl Fn(usize) -> Address,
    ) {
        let lanes = self.g.lanes;
        let rows = match (words, adjacent) {
            (&[word], Some(part)) if part < lanes => {
                let mut store = |first| {
                    self.g.store(Form::Part(Part::new(part, first / part)), address(first), word)
                };
                return (0..lanes).step_by(part).for_each(&mut store);
            }
            (&[a, b, c, d], _) => self.transpose([a, b, c, d]).to_vec(),
            (&[_, _], _) => [Shuffle::InterleaveLow, Shuffle::InterleaveHigh]
                .map(|it| self.g.shuffle(it, words))
                .to_vec(),
            _ => words.to_vec(),
        };
        for lane in 0..lanes {
            let (quad, each) = (lane / 4, 4 / rows.len());
            let (mut row, mut part) = (rows[lane % 4 / each], Part::new(4, quad));
            if rows.len() < 4 {
                row = if quad == 0 { row } else { self.g.shuffle(Shuffle::Extract(part), &[row]) };
                part = Part::new(rows.len(), lane % each);
            }
            self.g.store(Form::Part(part), address(lane), row);
        }
    }

    /// Gives up unless the active lanes are in bounds, and puts their offsets in the first scratch
    /// row. Returns the address that those count from.
    pub fn spill_offsets(&mut self, located: &Located, pointer: Value) -> Address {
        let Some(index) = &located.index else { return Address::at(pointer, 0) };
        let (offsets, scale) = self.checked_offsets(index);
        self.spill(0, offsets);
        self.in_register(Address { scale, ..Address::at(pointer, 0) })
    }

    fn store_each_lane(
        &mut self,
        located: &Located,
        pointer: Value,
        pieces: &[Stored],
        unrolls: bool,
    ) {
        let start = self.spill_offsets(located, pointer);
        for some in pieces.chunks(SCRATCH_ROWS - 1) {
            (1..).zip(some).for_each(|(row, piece)| self.spill(row, piece.words));
            let store = |this: &mut Self, lane| {
                let address =
                    if located.index.is_some() { this.lane_address(start, lane) } else { start };
                for (row, piece) in (1..).zip(some) {
                    let own = this.scratch(row, lane);
                    let word = this.g.load(Form::Scalar(4), own);
                    this.g.store(Form::Scalar(piece.bytes as u8), address.plus(piece.offset), word);
                }
            };
            if unrolls && located.index.is_some() {
                self.for_each_lane_unrolled(store)
            } else {
                self.for_each_lane(store)
            }
        }
    }
}
