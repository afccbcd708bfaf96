//! Stores and atomics. A block's stores wait, so that neighbours go out together, and so that those
//! which cannot be taken back come after every test.

use warpscope_kernel::Atomic;

use super::loads::pieces_of;
use super::locate::{Group, Located};
use super::scatter::Stored;
use super::*;
use crate::analysis::{Access, Shape};

/// More than this many groups would hold too many registers.
const MOST_WAITING: usize = 3;

/// In order, each with whether it must come last.
#[derive(Default)]
pub(super) struct Stores<'a>(Vec<(Group<'a>, bool)>);

impl<'a> Lowering<'a> {
    pub fn queue_store(&mut self, stores: &mut Stores<'a>, access: &Access<'a>, commits: bool) {
        let analysis = self.analysis;
        let aliases = |group: &Group<'_>| analysis.may_alias(group.leader().memory, access.memory);
        let is_apart = |(member, _): &(Access<'_>, _)| {
            let is_apart = |[a, b]: [std::ops::Range<i64>; 2]| a.end <= b.start || b.end <= a.start;
            analysis.own_bytes(member, access).is_some_and(is_apart)
        };
        if let Some((group, last)) = stores.0.iter_mut().rfind(|(group, _)| aliases(group))
            && group.members.iter().all(is_apart)
            && group.admit(analysis, access)
        {
            return *last |= commits;
        }
        while let Some((first, false)) = stores.0.first()
            && (stores.0.len() >= MOST_WAITING || aliases(first))
        {
            let first = stores.0.remove(0);
            self.make_stores(&mut Stores(vec![first]));
        }
        stores.0.push((Group::of(access), commits));
    }

    pub fn store_now(&mut self, access: &Access<'a>) {
        let (located, pieces) = self.prepare(&Group::of(access));
        self.write(&located, pieces);
    }

    pub fn make_stores(&mut self, stores: &mut Stores<'a>) {
        let first = stores.0.iter().position(|it| it.1).unwrap_or(stores.0.len());
        for (group, _) in stores.0.drain(..first) {
            let (located, pieces) = self.prepare(&group);
            self.test_checks();
            self.write(&located, pieces);
        }
        let prepared = Vec::from_iter(stores.0.drain(..).map(|(group, _)| self.prepare(&group)));
        for index in prepared.iter().skip(1).filter_map(|(located, _)| located.index.as_ref()) {
            let (words, limit) = (self.index_words(index), self.limit(index.limit, 0));
            self.require_below(words, limit);
        }
        for (located, pieces) in prepared {
            self.test_checks();
            self.write(&located, pieces);
        }
    }

    fn prepare(&mut self, group: &Group<'a>) -> (Located, Vec<Stored>) {
        if let ir::Shape::Texel = group.leader().shape {
            return self.prepare_texel(group.leader());
        }
        let mut pieces = Vec::new();
        for ((access, _), offset) in group.members.iter().zip(group.offsets()) {
            for (&part, &value) in access.parts.iter().zip(access.data()) {
                let words = match self.lowered(value) {
                    Lowered::Doubles(halves) => [0, 1].map(|word| self.unzip(halves, word)),
                    lowered => [self.as_words(lowered); 2],
                };
                let own = pieces_of(offset + Self::origin_of(access.memory), part).zip(words);
                pieces.extend(own.map(|((offset, bytes), words)| Stored { offset, bytes, words }));
            }
        }
        (self.locate(group), pieces)
    }

    fn write(&mut self, located: &Located, pieces: Vec<Stored>) {
        let pieces = self.merge_narrow(pieces);
        self.for_inside(located.inside, |this| {
            this.store_pieces(located, located.pointer, &pieces)
        });
        self.with_shadow(located, |this, shadow| {
            let mut defined =
                |it: &Stored| Stored { words: this.splat(u32::MAX >> (32 - 8 * it.bytes)), ..*it };
            let marks = Vec::from_iter(pieces.iter().map(&mut defined));
            this.store_pieces(located, shadow, &marks);
        });
    }

    /// An atomic on shared memory, which no other thread touches.
    pub fn update(&mut self, access: &Access<'a>, atomic: Atomic) {
        let mut located = self.locate(&Group::of(access));
        located.index.iter_mut().for_each(|index| index.shape = Shape::Scattered);
        let offset = Self::origin_of(access.memory) + access.offset + access.parts[0].offset;
        self.reader(located.clone(), vec![(offset, 4)]);
        let start = self.spill_offsets(&located, located.pointer).plus(offset);
        self.test_checks();
        let operand = self.lowered(access.data()[0]);
        if let Lowered::Words(words) = operand {
            self.spill(1, words);
        }
        let is_used =
            access.instruction.results.iter().any(|it| self.analysis.uses[it.index()] > 0);
        self.for_each_lane_unrolled(|this, lane| {
            let address =
                if located.index.is_some() { this.lane_address(start, lane) } else { start };
            let (own, result) = (this.scratch(1, lane), this.scratch(2, lane));
            let operand = if let Lowered::Scalar(it) = operand {
                it
            } else {
                this.g.load(Form::Scalar(4), own)
            };
            let old = this.g.load(Form::Scalar(4), address);
            let new = match atomic {
                Atomic::Update(op) => {
                    this.uniform_operation(op, &[old, operand].map(Lowered::Scalar))
                }
                _ => Some(operand),
            };
            this.g.store(Form::Scalar(4), address, new.expect("only these atomics are admitted"));
            if is_used {
                this.g.store(Form::Scalar(4), result, old);
            }
        });
        self.define_results(access, |this, _| {
            let row = this.scratch(2, Value::NONE);
            Lowered::Words(this.load_row(row))
        });
    }
}
