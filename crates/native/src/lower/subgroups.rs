//! Operations across the lanes of a subgroup, which lies within the strip.

use warpscope_kernel::{Scan, SubgroupOp};

use super::*;

impl Lowering<'_> {
    pub fn across_lanes(&mut self, op: SubgroupOp, instruction: &ir::Instruction) {
        let (args, size) = (&instruction.args, self.analysis.subgroup_lanes(op));
        if op == SubgroupOp::Shuffle {
            return self.shuffle(args[0], args[1], instruction.results[0], size);
        }
        args.iter().for_each(|&arg| self.require_defined(arg));
        let active = self.active_bits();
        let words = match op {
            SubgroupOp::Elect => {
                let (members, below) =
                    (self.ballot(active, size), self.table(|lane| (1 << (lane % size)) - 1));
                let earlier = self.apply(P::And, [members, below]);
                self.with(P::Equal, earlier, 0)
            }
            SubgroupOp::Ballot => {
                let votes = self.words(args[0]);
                let votes = self.bits_of(votes);
                let votes = self.g.scalar(ScalarOp::And, &[votes, active]);
                self.ballot(votes, size)
            }
            SubgroupOp::Combine { op, scan, .. } => {
                let [value, identity] = [0, 1].map(|at| self.words(args[at]));
                self.combine_lanes(op, scan, size, [value, identity])
            }
            SubgroupOp::First | SubgroupOp::Shuffle => {
                let (members, value) = (self.ballot(active, size), self.words(args[0]));
                let leader = self.lowest_bit(members);
                self.exchange(value, leader, size)
            }
        };
        for (position, &result) in instruction.results.iter().enumerate() {
            let words = if position == 0 { words } else { self.splat(0) };
            self.define(result, Lowered::Words(words));
        }
    }

    /// In each lane, the bits of its own subgroup.
    fn ballot(&mut self, bits: Value, size: usize) -> Wide {
        let (all, first) = (self.broadcast(bits), self.table(|lane| (lane & !(size - 1)) as u32));
        let lowered = self.apply(P::UShr, [all, first]);
        self.with(P::And, lowered, u32::MAX >> (32 - size))
    }

    fn shuffle(&mut self, value: ir::Value, position: ir::Value, result: ir::Value, size: usize) {
        let (words, wanted, active) = (self.words(value), self.words(position), self.active_bits());
        // Most shaders work the position out from the lane's own.
        let known = (self.analysis.constant(position).map(|it| vec![it; self.extent.lanes]))
            .or_else(|| self.analysis.fixed_value(position).map(<[_]>::to_vec))
            .filter(|all| {
                all.chunks(self.extent.lanes).all(|strip| *strip == all[..self.extent.lanes])
            });
        let exchange = |this: &mut Self, words| match &known {
            Some(known) => {
                this.rearrange(words, |lane| lane & !(size - 1) | known[lane] as usize & (size - 1))
            }
            None => this.exchange(words, wanted, size),
        };
        let members = self.ballot(active, size);
        let own_bit = self.operation(Op::UShr, [members, wanted]);
        let (own_bit, past) =
            (self.with(P::And, own_bit, 1), self.with(P::And, wanted, !(size as u32 - 1)));
        let (is_active, is_within) =
            (self.with(P::Equal, own_bit, 1), self.with(P::Equal, past, 0));
        let (is_present, found) =
            (self.apply(P::And, [is_active, is_within]), exchange(self, words));
        if self.analysis.follows_undefined() {
            let given = self.undefined_lanes(value).map(|lanes| exchange(self, lanes));
            let (absent, asked) = (self.not(is_present), self.undefined_lanes(position));
            let lanes =
                given.into_iter().chain(asked).fold(absent, |any, it| self.apply(P::Or, [any, it]));
            self.undefined.insert(result, lanes);
        }
        let words = self.select(is_present, found, words);
        self.define(result, Lowered::Words(words));
    }

    /// Gives each lane the word at a position in its subgroup. Positions wrap.
    fn exchange(&mut self, words: Wide, position: Wide, size: usize) -> Wide {
        let (lanes, within) = (self.g.lanes, self.with(P::And, position, size as u32 - 1));
        let first = self.table(|lane| ((lane % lanes) & !(size - 1)) as u32);
        let (source, span) = (self.apply(P::Or, [within, first]), size.div_ceil(lanes));
        self.each(|this, vector| {
            this.look_up(&words[vector / span * span..][..span], source[vector])
        })
    }

    /// The word at each position in some vectors that follow each other.
    pub fn look_up(&mut self, vectors: &[Value], positions: Value) -> Value {
        let mut found = self.g.shuffle(Shuffle::Permute, &[vectors[0], positions]);
        for (number, &vector) in vectors.iter().enumerate().skip(1) {
            let before = self.g.splat((number * self.g.lanes - 1) as u32);
            let is_here = self.g.lanewise(P::Greater, &[positions, before]);
            let own = self.g.shuffle(Shuffle::Permute, &[vector, positions]);
            found = self.g.lanewise(P::Select, &[is_here, own, found]);
        }
        found
    }

    /// Gives each lane of the strip the word of another.
    fn rearrange(&mut self, words: Wide, source: impl Fn(usize) -> usize) -> Wide {
        let lanes = self.g.lanes;
        self.each(|this, vector| {
            let (source, mut result) = (|lane| source(vector * lanes + lane), None);
            for from in
                (0..this.count).filter(|&from| (0..lanes).any(|lane| source(lane) / lanes == from))
            {
                let moved = this.g.permute(words[from], |lane| source(lane) % lanes);
                let is_here =
                    this.g.table(|lane| u32::from(source(lane) / lanes == from).wrapping_neg());
                result = Some(
                    result
                        .map_or(moved, |rest| this.g.lanewise(P::Select, &[is_here, moved, rest])),
                );
            }
            result.expect("every lane has a source")
        })
    }

    fn combine_lanes(
        &mut self,
        op: Op,
        scan: Scan,
        size: usize,
        [value, identity]: [Wide; 2],
    ) -> Wide {
        let mut words = self.select(self.active.vectors, value, identity);
        let distances = (0..size.ilog2()).map(|power| 1 << power);
        if scan == Scan::Total {
            // In the interpreter's order: the upper half into the lower, until one lane is left.
            for distance in distances.rev() {
                let others = self.rearrange(words, |lane| lane ^ distance);
                words = self.operation(op, [words, others]);
            }
            return self.rearrange(words, |lane| lane & !(size - 1));
        }
        let earlier =
            |this: &mut Self, words, distance: usize| {
                let exists = this.table(|lane| u32::from(lane % size >= distance).wrapping_neg());
                let moved = this.rearrange(words, |lane| {
                    if lane % size >= distance { lane - distance } else { lane }
                });
                this.select(exists, moved, identity)
            };
        for distance in distances {
            let others = earlier(self, words, distance);
            words = self.operation(op, [others, words]);
        }
        if scan == Scan::Exclusive { earlier(self, words, 1) } else { words }
    }
}
