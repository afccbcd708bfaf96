//! The code of loads and stores whose pattern shows only as they run. Scattered lanes go one by
//! one, since the gather and scatter instructions are slower than that on most processors.

use super::assembler::{Assembler, Label, Masking, MemoryOperand, Scalar, Size, Transfer};
use super::emit::Body;
use super::opcodes::*;
use super::*;
use crate::graph::{Addresses, Value};

const OCTET: usize = 8;

/// The way out of line for a vector whose lanes are scattered.
pub(super) struct Detour {
    start: Label,
    back: Label,
    stores: bool,
    register: Register,
    offsets: MemoryOperand,
    /// The word at offset 0.
    origin: MemoryOperand,
}

/// Scalar loads cannot take their words straight from a store of 64 bytes that is in flight.
pub(super) fn store_for_scalars(code: &mut Assembler, from: Register, to: MemoryOperand) {
    code.sized(Size::Ymm, STORE, from, 0, to);
    if code.width.has_masks() {
        code.vector(EXTRACT_OCTET.with(1), from, 0, to.plus(4 * OCTET));
    }
}

/// Called for each lane in turn, it fills the first scratch register.
pub(super) fn gather_lane(code: &mut Assembler, lane: usize, word: MemoryOperand) {
    let [low, next] = SCRATCH;
    let octet = if lane < OCTET { low } else { SPARE };
    if lane.is_multiple_of(OCTET) {
        code.vex(Size::Ymm, BROADCAST, octet, 0, word);
    } else {
        code.vex(Size::Ymm, BROADCAST, next, 0, word);
        code.vex(Size::Ymm, BLEND.with(1 << (lane % OCTET)), octet, octet, next);
    }
    if lane == 2 * OCTET - 1 {
        code.vector(INSERT_OCTET.with(1), low, low, SPARE);
    }
}

/// Each takes a word for every lane, at the offsets in the first scratch register from `RDX`.
#[derive(Clone, Copy)]
pub(super) struct Subroutines {
    /// Into the first scratch register.
    gather: Label,
    /// From the second.
    scatter: Label,
}

impl Subroutines {
    pub fn new(code: &mut Assembler, tables: &mut Tables) -> Self {
        let [offsets, values] = [0, 1].map(|line| tables.temporary(line));
        let (gather, word) = (code.start_function(), MemoryOperand::at(RDX, 0).indexed(RAX, 4));
        store_for_scalars(code, SCRATCH[0], offsets);
        for lane in 0..code.width.lanes() {
            code.scalar(Scalar::LOAD, RAX, offsets.plus(4 * lane));
            gather_lane(code, lane, word);
        }
        code.leave();

        let scatter = code.start_function();
        store_for_scalars(code, SCRATCH[0], offsets);
        store_for_scalars(code, SCRATCH[1], values);
        for lane in 0..code.width.lanes() {
            code.scalar(Scalar::LOAD, RAX, offsets.plus(4 * lane));
            code.scalar(Scalar::LOAD, RCX, values.plus(4 * lane));
            code.scalar(Scalar::STORE, RCX, word);
        }
        code.leave();
        Self { gather, scatter }
    }
}

impl Body<'_> {
    /// Takes a detour if the flag is set. Otherwise it returns the first lane's word, and the label
    /// at which the detour comes back.
    fn detour(
        &mut self,
        stores: bool,
        register: Register,
        addresses: Addresses,
        flag: Value,
    ) -> (MemoryOperand, Label) {
        let [offsets, flag] = [addresses.offsets, flag].map(|value| self.values.memory(value));
        let (origin, code) = (self.point_at(addresses.location), self.code());
        let (start, back) = (code.label(), code.label());
        code.compare_byte(flag, 0);
        code.go(Transfer::IfNotZero, start);
        self.detours.push(Detour { start, back, stores, register, offsets, origin });
        self.read_offset(addresses.offsets, 0);
        (origin.indexed(RAX, 4), back)
    }

    pub fn load_near(
        &mut self,
        value: Value,
        addresses: Addresses,
        far: Value,
        permutation: Value,
    ) {
        let (permutation, to) = (self.values.register(permutation), self.values.result(value));
        let (word, back) = self.detour(false, to, addresses, far);
        let half = self.width().lanes() / 2;
        if self.width().has_masks() {
            self.code().vector(LOAD, to, 0, word);
            self.read_offset(addresses.offsets, half);
            self.code().vector(PERMUTE_TWO, to, permutation, word);
        } else {
            self.code().vector(PERMUTE, to, permutation, word);
            self.read_offset(addresses.offsets, half);
            self.code().vector(PERMUTE, SCRATCH[0], permutation, word);
            self.code().vector(BLEND.with(0xf0), to, to, SCRATCH[0]);
        }
        self.code().place(back);
    }

    pub fn store_any(&mut self, addresses: Addresses, uneven: Value, value: Value) {
        let from = self.values.register(value);
        let (word, back) = self.detour(true, from, addresses, uneven);
        if self.width().has_masks() {
            let only = |mask| Masking { mask, zeroes: false };
            self.code().evex(Size::Ymm, only(ACTIVE_MASK), STORE, [from, 0], word);
            self.read_offset(addresses.offsets, OCTET);
            let code = self.code();
            code.vex(Size::Xmm, SHIFT_MASK.with(OCTET as u8), SCRATCH_MASK, 0, ACTIVE_MASK);
            code.vector(EXTRACT_OCTET.with(1), from, 0, SCRATCH[0]);
            code.evex(Size::Ymm, only(SCRATCH_MASK), STORE, [SCRATCH[0], 0], word);
        } else {
            self.store_active(from, word, addresses.location.buffer.is_none());
        }
        self.code().place(back);
    }

    pub fn emit_detours(&mut self) {
        for detour in std::mem::take(&mut self.detours) {
            self.code().place(detour.start);
            match detour.stores {
                true => self.scatter(&detour),
                false => self.gather(&detour),
            }
            self.code().go(Transfer::Jump, detour.back);
        }
    }

    fn load_offsets(&mut self, detour: &Detour, masking: Masking) {
        let (code, words) = (self.code(), SCRATCH[0]);
        code.scalar(Scalar::ADDRESS, RDX, detour.origin);
        code.vex(Size::Ymm, LOAD, words, 0, detour.offsets);
        if code.width.has_masks() {
            let upper = detour.offsets.plus(4 * OCTET);
            code.evex(Size::Zmm, masking, INSERT_OCTET.with(1), [words, words], upper);
        }
    }

    /// Inactive lanes read the first word, so that they cause no cache misses.
    fn gather(&mut self, detour: &Detour) {
        self.load_offsets(detour, Masking { mask: ACTIVE_MASK, zeroes: true });
        let (gather, code, words) = (self.subroutines.gather, self.code(), SCRATCH[0]);
        if !code.width.has_masks() {
            code.vector(AND, words, words, SPARE);
        }
        code.go(Transfer::Call, gather);
        code.vector(LOAD, detour.register, 0, words);
    }

    /// Inactive lanes repeat the store of the first active one, since a loop over a mask that
    /// depends on the data would be mispredicted. One lane alone is common enough for a branch.
    fn scatter(&mut self, detour: &Detour) {
        let (counting, [words, chosen]) = (std::array::from_fn(|lane| lane as u32), SCRATCH);
        let (counting, scatter) = (self.values.tables.constant(counting), self.subroutines.scatter);
        self.load_offsets(detour, Masking::default());
        self.read_active_lanes();
        let (several, code) = (self.code().label(), self.code());
        code.scalar(Scalar::LOWEST_BIT, RAX, RCX);
        code.vex(Size::Xmm, FROM_WORD, chosen, 0, RAX);
        code.vex(Size::Xmm, CLEAR_LOWEST_BIT, 1, RCX, RCX);
        code.go(Transfer::IfNotZero, several);
        code.vector(PERMUTE, chosen, chosen, detour.register);
        code.scalar(Scalar::LOAD, RAX, detour.offsets.indexed(RAX, 4));
        code.vex(Size::Xmm, FIRST_WORD, chosen, 0, MemoryOperand::at(RDX, 0).indexed(RAX, 4));
        code.go(Transfer::Jump, detour.back);

        code.place(several);
        code.vector(BROADCAST, chosen, 0, chosen);
        if code.width.has_masks() {
            let active = Masking { mask: ACTIVE_MASK, zeroes: false };
            code.evex(Size::Zmm, active, LOAD, [chosen, 0], counting);
        } else {
            code.vector(BLEND_BY_SIGN.with(SPARE << 4), chosen, chosen, counting);
        }
        code.vector(PERMUTE, words, chosen, words);
        code.vector(PERMUTE, chosen, chosen, detour.register);
        code.go(Transfer::Call, scatter);
    }
}
