//! Local arrays. Each word is a row of all the lanes, so an access at a uniform index moves vectors.
//!
//! One that the region both reads and writes is copied to the frame for each strip, so that a strip
//! which gives up leaves it as it was.

use warpscope_kernel::{AccessKind, Storage, Target};

use super::locate::Group;
use super::*;
use crate::UNSET;
use crate::analysis::Access;

/// The strip's part of an array's rows.
#[derive(Clone, Copy)]
struct Rows {
    start: Address,
    /// In bytes from row to row, and from the start to a row that holds nothing.
    pitch: u32,
    spare: u32,
    count: u32,
}

impl Lowering<'_> {
    fn rows_in_file(&mut self, variable: VariableId) -> Rows {
        let subject = self.analysis.subject;
        let first = subject.rows.start(subject.first_rows[variable.index()]);
        let Storage::Private { bytes } = self.analysis.function.variable(variable).storage else {
            unreachable!("only private variables have rows");
        };
        self.interface.has_local_arrays = true;
        Rows {
            start: Address::at(self.g.base(Base::Strip), 0).plus(4 * first),
            pitch: 4 * subject.rows.lanes(),
            spare: 4 * (subject.rows.spare() - first),
            count: bytes.div_ceil(4),
        }
    }

    fn rows(&mut self, variable: VariableId) -> Rows {
        let (in_file, pitch) = (self.rows_in_file(variable), 4 * self.extent.lanes as u32);
        match self.copies.iter().find(|it| it.0 == variable) {
            Some(&(_, start)) => {
                Rows { start: self.field(start), pitch, spare: pitch * in_file.count, ..in_file }
            }
            None => in_file,
        }
    }

    /// Whether anything but one pass through this region touches it.
    fn is_shared_with_others(&self, variable: VariableId) -> bool {
        let function = self.analysis.function;
        let touches = |instruction: &&ir::Instruction| {
            let access = function.site_of(instruction).and_then(|(_, site)| site.access());
            access.is_some_and(|it| {
                it.target == Target::Variable(variable) || it.target == Target::Pointer
            })
        };
        self.analysis.flow.innermost_loop(self.extent.start.block).is_some()
            || function.instructions().filter(touches).count()
                > self.instructions().filter(touches).count()
    }

    /// Runs `work` with the address of the same row in each.
    fn for_each_row<const N: usize>(
        &mut self,
        rows: [Rows; N],
        work: impl FnOnce(&mut Self, [Address; N]),
    ) {
        self.repeat_with(1, rows[0].count, |this, row| {
            let addresses =
                rows.map(|it| Address { index: this.scalar_times(row, it.pitch), ..it.start });
            work(this, addresses);
        });
    }

    /// Of all lanes, or only of some.
    fn store_row(&mut self, start: Address, words: Wide, lanes: Option<Wide>) {
        for vector in 0..self.count {
            let address = start.plus(4 * self.g.lanes * vector);
            match lanes {
                Some(lanes) => self.blend_into(address, words[vector], lanes[vector]),
                None => self.g.store(Form::Vector, address, words[vector]),
            }
        }
    }

    fn copy_rows(&mut self, from: Rows, to: Rows) {
        self.for_each_row([from, to], |this, [from, to]| {
            let words = this.load_row(from);
            this.store_row(to, words, None);
        });
    }

    pub fn copy_arrays_in(&mut self) {
        for &variable in &self.extent.copied {
            let original = self.rows_in_file(variable);
            let start = self.frame.reserve(4 * self.extent.lanes * (original.count as usize + 1));
            self.copies.push((variable, start));
            let copy = self.rows(variable);
            if self.is_shared_with_others(variable) {
                self.copy_rows(original, copy);
            } else {
                let fresh = self.splat(if self.analysis.follows_undefined() { UNSET } else { 0 });
                self.for_each_row([copy], |this, [row]| this.store_row(row, fresh, None));
            }
        }
    }

    pub fn copy_arrays_out(&mut self) {
        for &variable in &self.extent.copied {
            if self.is_shared_with_others(variable) {
                let (copy, original) = (self.rows(variable), self.rows_in_file(variable));
                self.copy_rows(copy, original);
            }
        }
    }

    pub fn forget(&mut self, variable: VariableId) {
        let (rows, unset, active) = (self.rows(variable), self.splat(UNSET), self.active.vectors);
        self.test_checks();
        self.for_each_row([rows], |this, [row]| this.store_row(row, unset, Some(active)));
    }

    pub fn access_array(&mut self, access: &Access<'_>, variable: VariableId, len: u32) {
        let (rows, terms) = (self.rows(variable), self.limits(&Group::of(access)).0);
        let row_of =
            |position: usize| (access.offset + access.parts[position].offset) / 4 * rows.pitch;
        let (mut start, mut offsets) = (rows.start, None);
        if terms.iter().any(|term| self.sum_varies(&term.1)) {
            terms.iter().for_each(|term| self.check_term(term, true));
            let row = terms
                .iter()
                .fold(Sum::default(), |all, (term, sum, _)| all.plus(sum, term.stride / 4));
            let (row, own) = (self.vector_sum(&row), self.table(|lane| 4 * lane as u32));
            let Some(room) = len.checked_sub(access.end()) else {
                self.g.jump(self.give_up);
                return self.define_results(access, |_, _| Lowered::Words(own));
            };
            let (row, pitch) = (self.with(P::UMin, row, room / 4), self.splat(rows.pitch));
            offsets = Some(self.operation(Op::MulAdd, [row, pitch, own]));
        }
        for (term, sum, limit) in terms.iter().filter(|_| offsets.is_none()) {
            let index = self.checked_scalar(sum, *limit);
            let bytes = self.scalar_times(index, (term.stride / 4).wrapping_mul(rows.pitch));
            start.index = if start.index == Value::NONE {
                bytes
            } else {
                self.g.scalar(ScalarOp::Add, &[start.index, bytes])
            };
        }
        if access.kind == AccessKind::Load {
            return self.define_results(access, |this, position| {
                let start = start.plus(row_of(position));
                let words = match offsets {
                    Some(offsets) => this.gather(start, offsets, 1)[0],
                    None => this.load_row(start),
                };
                this.forbid_unset(words);
                Lowered::Words(words)
            });
        }
        let is_copy = self.extent.copied.contains(&variable);
        for (position, &value) in access.data().iter().enumerate() {
            let words = self.words(value);
            // In a copy that ends with the strip, the next load notices.
            if !is_copy || self.is_shared_with_others(variable) {
                self.forbid_unset(words);
            }
            if !is_copy {
                self.test_checks();
            }
            match offsets {
                Some(offsets) => self.scatter_row(
                    start.plus(row_of(position)),
                    offsets,
                    rows.spare - row_of(position),
                    words,
                ),
                None => {
                    self.store_row(start.plus(row_of(position)), words, Some(self.active.vectors))
                }
            }
        }
    }

    /// Inactive lanes store at the `spare` offset, since a loop over the others would be mispredicted.
    fn scatter_row(&mut self, start: Address, offsets: Wide, spare: u32, words: Wide) {
        let spare = self.splat(spare);
        let offsets = self.select(self.active.vectors, offsets, spare);
        self.spill(0, offsets);
        self.spill(1, words);
        for lane in 0..self.extent.lanes as u32 {
            let lane = self.g.immediate(lane);
            let (address, own) = (self.lane_address(start, lane), self.scratch(1, lane));
            let word = self.g.load(Form::Scalar(4), own);
            self.g.store(Form::Scalar(4), address, word);
        }
    }

    fn forbid_unset(&mut self, words: Wide) {
        if self.analysis.follows_undefined() {
            let is_unset = self.with(P::Equal, words, UNSET);
            self.forbid(is_unset);
        }
    }
}
