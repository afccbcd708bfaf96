//! Loads from buffers, shared memory and constant tables.

use warpscope_kernel::{AccessKind, Storage};

use super::gather::{Window, Words};
use super::locate::{Group, Limit, Located};
use super::*;
use crate::analysis::{Access, Memory, Shape};

/// A table of up to so many vectors is looked up by permuting them.
const MOST_TABLE_VECTORS: usize = 4;

/// Up to a word, as its offset and its size.
pub(super) type Piece = (u32, u32);

/// Located memory, whose windows are loaded when they are first needed.
pub(super) struct Reader {
    located: Located,
    windows: Vec<(Window, Option<Words>)>,
}

/// The loads of a block.
pub(super) struct Loads<'a> {
    groups: Vec<(Group<'a>, Option<Reader>)>,
    /// By instruction: its group, and its place among the members.
    places: Vec<(usize, usize)>,
}

impl<'a> Loads<'a> {
    pub fn new(analysis: &Analysis<'a>, accesses: &[Option<Access<'a>>]) -> Self {
        let mut groups = Vec::<(Group<'a>, _)>::new();
        // A load from shared memory joins no group from before the last store there.
        let mut fresh = 0;
        let mut place = |access: &Option<Access<'a>>| {
            let access = access.as_ref().filter(|it| !it.parts.is_empty())?;
            let is_shared = matches!(access.memory, Memory::Shared { .. });
            if is_shared && access.kind.may_write() {
                fresh = groups.len();
            }
            if access.kind != AccessKind::Load || matches!(access.memory, Memory::Private { .. }) {
                return None;
            }
            let known = (if is_shared { fresh } else { 0 }..groups.len())
                .find(|&it| groups[it].0.admit(analysis, access));
            let number = known.unwrap_or_else(|| {
                groups.push((Group::of(access), None));
                groups.len() - 1
            });
            Some((number, groups[number].0.members.len() - 1))
        };
        Self {
            places: accesses.iter().map(|access| place(access).unwrap_or_default()).collect(),
            groups,
        }
    }
}

/// A part as one piece, or as two words.
pub(super) fn pieces_of(offset: u32, part: ir::Part) -> impl Iterator<Item = Piece> {
    (0..part.bytes).step_by(4).map(move |at| (offset + part.offset + at, part.bytes.min(4)))
}

fn holds(window: Window, (offset, bytes): Piece) -> bool {
    offset
        .checked_sub(window.offset)
        .is_some_and(|at| at % 4 + bytes <= 4 && at + bytes <= window.bytes)
}

impl<'a> Lowering<'a> {
    pub fn load(&mut self, loads: &mut Loads<'a>, position: usize, access: &Access<'a>) {
        if access.parts.is_empty() || self.look_up_constants(access).is_some() {
            return;
        }
        let (number, member) = loads.places[position];
        let (group, reader) = &mut loads.groups[number];
        let offsets = Vec::from_iter(
            group.offsets().into_iter().map(|it| it + Self::origin_of(access.memory)),
        );
        let reader = reader.get_or_insert_with(|| {
            let mut pieces = Vec::new();
            for ((member, _), &offset) in group.members.iter().zip(&offsets) {
                let parts = member.parts.iter().zip(&member.instruction.results);
                let used = parts.filter(|(_, result)| self.analysis.uses[result.index()] > 0);
                pieces.extend(used.flat_map(|(&part, _)| pieces_of(offset, part)));
            }
            let located = self.locate(group);
            self.reader(located, pieces)
        });
        self.define_results(access, |this, position| {
            let pieces = pieces_of(offsets[member], access.parts[position]);
            match Vec::from_iter(pieces.map(|piece| this.read(reader, piece)))[..] {
                [low, high] => {
                    let [low, high] = [low, high].map(|half| this.as_words(half));
                    Lowered::Doubles(this.zip(low, high))
                }
                ref only => only[0],
            }
        });
    }

    /// It tests at once that the pieces are in bounds and defined.
    pub fn reader(&mut self, located: Located, mut pieces: Vec<Piece>) -> Reader {
        pieces.sort();
        pieces.dedup();
        let (step, is_whole) = match located.index.as_ref().map(|index| (index.shape, index.unit)) {
            Some((Shape::Banded { band, step }, unit)) => (step * unit, band >= self.g.lanes),
            Some((Shape::Scattered, _)) => (u32::MAX, false),
            Some((Shape::Near, _)) | None => (0, false),
        };
        let (most, mut windows) =
            (if matches!(step, 0 | 4) { 4 } else { 16 }, Vec::<Window>::new());
        for &piece @ (offset, bytes) in &pieces {
            match windows.last_mut() {
                _ if bytes == step && bytes < 3 && is_whole => {
                    windows.push(Window { offset, bytes })
                }
                Some(last) if last.bytes >= 4 && holds(Window { bytes: most, ..*last }, piece) => {
                    last.bytes = last.bytes.max((offset + bytes - last.offset).next_multiple_of(4));
                }
                _ => windows.push(Window { offset, bytes: 4 }),
            }
        }
        if let Some(index) = located.index.as_ref().filter(|_| windows.is_empty()) {
            self.checked_offsets(index);
        }
        self.with_shadow(&located, |this, shadow| {
            let mut missing = this.splat(0);
            for &window in &windows {
                let words = this.load_window(&located, shadow, window);
                for &(offset, bytes) in pieces.iter().filter(|&&piece| holds(window, piece)) {
                    let at = offset - window.offset;
                    let wanted = this.splat(u32::MAX >> (32 - 8 * bytes) << (8 * (at % 4)));
                    let own = this.apply(P::AndNot, [words[at as usize / 4], wanted]);
                    missing = this.apply(P::Or, [missing, own]);
                }
            }
            this.guard(missing);
        });
        Reader { located, windows: windows.into_iter().map(|window| (window, None)).collect() }
    }

    /// Runs `work` with the pointer into the record of what is defined, if that is kept.
    pub fn with_shadow(&mut self, located: &Located, work: impl FnOnce(&mut Self, Value)) {
        let Some(shadow) = located.shadow else { return };
        let Some(matters) = located.shadow_matters else { return work(self, shadow) };
        let (label, zero) = (self.g.label(), self.g.immediate(0));
        self.g.branch(Condition::Below64, [zero, matters], label);
        self.aside(label, |this| work(this, shadow));
    }

    pub fn read(&mut self, reader: &mut Reader, piece @ (offset, bytes): Piece) -> Lowered {
        let located = &reader.located;
        if located.index.is_none() && bytes != 3 {
            let (address, form) =
                (Address::at(located.pointer, 0).plus(offset), Form::Scalar(bytes as u8));
            if located.is_constant {
                return Lowered::Scalar(self.g.load_constant(form, address));
            }
            let scalar = self.g.load(form, address);
            if bytes == 4 {
                self.splats.insert(scalar, self.g.load(Form::Splat, address));
            }
            return Lowered::Scalar(scalar);
        }
        let found = reader.windows.iter_mut().find(|(window, _)| holds(*window, piece));
        let (window, words) = found.expect("the reader was told of this piece");
        let at = offset - window.offset;
        let word = words.get_or_insert_with(|| self.load_window(located, located.pointer, *window))
            [at as usize / 4];
        if window.bytes < 4 {
            self.g.narrow.extend(word[..self.count].iter().map(|&it| (it, (1 << (8 * bytes)) - 1)));
        }
        Lowered::Words(if window.bytes == bytes {
            word
        } else {
            self.field_of(word, 8 * (at % 4), 8 * bytes)
        })
    }

    /// Makes a load from a small constant table with no access to memory, if it can.
    fn look_up_constants(&mut self, access: &Access<'a>) -> Option<()> {
        let (Memory::Table { variable, .. }, [term]) = (access.memory, &access.terms[..]) else {
            return None;
        };
        let Storage::Table(table) = &self.analysis.function.variable(variable).storage else {
            return None;
        };
        let terms = self.limits(&Group::of(access)).0;
        let (lanes, Limit::Known(count @ 1..)) = (self.g.lanes, terms[0].2) else { return None };
        let are_words = access.parts.iter().all(|part| part.bytes == 4);
        if count as usize > MOST_TABLE_VECTORS * lanes
            || !self.sum_varies(&terms[0].1)
            || !are_words
        {
            return None;
        }
        self.check_term(&terms[0], true);
        let positions = self.words(term.index);
        self.define_results(access, |this, position| {
            let start = access.offset + access.parts[position].offset;
            let word = |element: usize| {
                table[(start + (element as u32).min(count - 1) * term.stride) as usize / 4]
            };
            let firsts = (0..count as usize).step_by(lanes);
            let vectors =
                Vec::from_iter(firsts.map(|first| this.g.table(|lane| word(first + lane))));
            Lowered::Words(this.each(|this, vector| this.look_up(&vectors, positions[vector])))
        });
        Some(())
    }
}
