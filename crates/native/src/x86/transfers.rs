//! The code of loads and stores whose pattern is known.

use super::assembler::{Masking, MemoryOperand, Scalar, Size, Transfer};
use super::emit::Body;
use super::opcodes::*;
use super::scattered::gather_lane;
use super::*;
use crate::graph::{Addresses, Location, Value};

/// How far along a buffer to fetch ahead. The next workgroup often goes on where this one ends.
const LOADS_AHEAD: usize = 512;
const STORES_AHEAD: usize = 256;
/// More loads than this in one segment mostly read the same lines.
const MOST_STREAMS: usize = 4;

/// A band of lanes, by its offsets, its buffer and its first lane.
type Band = (Value, Option<u32>, usize);

/// What each of [`POINTERS`] leads to, the most recently used last.
#[derive(Default)]
pub(super) struct Pointers(Vec<(Band, Gpr)>);

impl Body<'_> {
    pub fn prefetch(&mut self, addresses: Addresses, far: Value) {
        let (far, done) = (self.values.memory(far), self.code().label());
        self.code().compare_byte(far, 0);
        self.code().go(Transfer::IfZero, done);
        self.prepare(addresses);
        for lane in 0..self.width().lanes() {
            let line = self.address(addresses, lane);
            self.code().prefetch(line);
        }
        self.code().place(done);
    }

    /// Puts the memory's start in `RDX`.
    pub fn point_at(&mut self, location: Location) -> MemoryOperand {
        let pointer = self.values.tables.entry(Entry::Pointer(location.buffer));
        self.code().scalar(Scalar::LOAD_64, RDX, pointer);
        MemoryOperand::at(RDX, location.displacement)
    }

    /// Puts the vector's bits in `RCX`.
    pub fn read_active_lanes(&mut self) {
        let load = if self.width().has_masks() { Scalar::LOAD_16 } else { Scalar::LOAD_8 };
        let bits = self.bits_at(MemoryOperand::at(MASK, 0));
        self.code().scalar(load, RCX, bits);
    }

    /// Comes before `address`, for lanes that are not in bands.
    fn prepare(&mut self, addresses: Addresses) {
        if addresses.band == 1 {
            self.point_at(addresses.location);
        }
    }

    /// Valid until the next call.
    fn address(&mut self, addresses: Addresses, lane: usize) -> MemoryOperand {
        let Addresses { location, offsets, band, step } = addresses;
        if band == 1 {
            self.read_offset(offsets, lane);
            return MemoryOperand::at(RDX, location.displacement).indexed(RAX, 4);
        }
        let inset = lane % band as usize;
        let key = (offsets, location.buffer, lane - inset);
        let known = &mut self.pointers.0;
        let pointer = match known.iter().position(|(held, _)| *held == key) {
            Some(position) => known.remove(position).1,
            None => {
                let pointer =
                    POINTERS.get(known.len()).copied().unwrap_or_else(|| known.remove(0).1);
                self.read_offset(offsets, lane - inset);
                self.point_at(location);
                self.code().scalar(
                    Scalar::ADDRESS,
                    pointer,
                    MemoryOperand::at(RDX, 0).indexed(RAX, 4),
                );
                pointer
            }
        };
        self.pointers.0.push((key, pointer));
        MemoryOperand::at(pointer, location.displacement).plus(inset * step as usize)
    }

    pub fn broadcast(&mut self, value: Value, location: Location, words: Value) {
        let (word, to) = (self.point_at(location).indexed(RAX, 4), self.values.result(value));
        if self.values.is_in_register(words) {
            let from = self.values.register(words);
            self.code().sized(Size::Xmm, FIRST_WORD, from, 0, RAX);
        } else {
            self.read_offset(words, 0);
        }
        self.code().vector(BROADCAST, to, 0, word);
    }

    /// The size of a band, and how to insert and extract one that is less than a vector.
    fn pieces(addresses: Addresses) -> (Size, Opcode, Opcode) {
        match addresses.band {
            4 => (Size::Xmm, INSERT_QUAD, EXTRACT_QUAD),
            8 => (Size::Ymm, INSERT_OCTET, EXTRACT_OCTET),
            _ => (Size::Zmm, LOAD, STORE),
        }
    }

    pub fn load(&mut self, value: Value, addresses: Addresses) {
        if addresses.step > 4 {
            let to = self.values.result(value);
            for lane in 0..self.width().lanes() {
                let word = self.address(addresses, lane);
                gather_lane(self.code(), lane, word);
            }
            return self.code().vector(LOAD, to, 0, SCRATCH[0]);
        }
        let (to, (size, insert, _)) = (self.values.result(value), Self::pieces(addresses));
        let (band, repeats) = (addresses.band as usize, addresses.step == 0);
        let is_stream =
            addresses.location.buffer.is_some() && !repeats && self.streams < MOST_STREAMS;
        self.streams += usize::from(is_stream);
        for piece in 0..self.width().lanes() / band {
            let (from, code) = (self.address(addresses, piece * band), self.code());
            match piece {
                0 => code.sized(size, if repeats { BROADCAST } else { LOAD }, to, 0, from),
                _ if repeats => {
                    code.sized(size, BROADCAST, SCRATCH[0], 0, from);
                    code.vector(insert.with(piece as u8), to, to, SCRATCH[0]);
                }
                _ => code.vector(insert.with(piece as u8), to, to, from),
            }
            if is_stream {
                code.prefetch(from.plus(LOADS_AHEAD));
            }
        }
    }

    pub fn load_quads(&mut self, value: Value, addresses: Addresses, row: u8) {
        let to = self.values.result(value);
        self.prepare(addresses);
        for position in 0..self.width().lanes() / 4 {
            let quad = self.address(addresses, 4 * position + usize::from(row));
            match position {
                0 => self.code().sized(Size::Xmm, LOAD, to, 0, quad),
                _ => self.code().vector(INSERT_QUAD.with(position as u8), to, to, quad),
            }
        }
    }

    pub fn store(&mut self, addresses: Addresses, value: Value) {
        let (from, band) = (self.values.register(value), addresses.band as usize);
        if band == self.width().lanes() {
            let to = self.address(addresses, 0);
            if addresses.location.buffer.is_some() {
                // Stores wait for their lines one at a time, and prefetches do not.
                self.code().prefetch(to.plus(STORES_AHEAD));
            }
            return self.store_active(from, to, addresses.location.buffer.is_none());
        }
        for piece in 0..self.width().lanes() / band {
            let to = self.address(addresses, piece * band);
            self.code().vector(Self::pieces(addresses).2.with(piece as u8), from, 0, to);
        }
    }

    /// `is_own` says that no other thread has this memory.
    pub fn store_active(&mut self, from: Register, to: MemoryOperand, is_own: bool) {
        let (bits, code) = (self.bits_at(MemoryOperand::at(MASK, 0)), self.code());
        if code.width.has_masks() {
            let active = Masking { mask: ACTIVE_MASK, zeroes: false };
            return code.evex(Size::Zmm, active, STORE, [from, 0], to);
        }
        // Some processors are slow at masked stores.
        let (whole, done) = (code.label(), code.label());
        code.compare_byte(bits, u8::MAX);
        code.go(Transfer::IfZero, whole);
        if !self.has_mask {
            self.spread(SPARE, bits);
        }
        let code = self.code();
        if !is_own {
            code.vector(STORE_BY_SIGN, from, SPARE, to);
        } else {
            // The other words may be written back.
            code.vector(LOAD, SCRATCH[0], 0, to);
            code.vector(BLEND_BY_SIGN.with(SPARE << 4), SCRATCH[0], SCRATCH[0], from);
            code.vector(STORE, SCRATCH[0], 0, to);
        }
        code.go(Transfer::Jump, done);
        code.place(whole);
        code.vector(STORE, from, 0, to);
        code.place(done);
    }

    pub fn add_each(&mut self, addresses: Addresses, addends: Value) {
        self.prepare(addresses);
        for lane in 0..self.width().lanes() {
            let (word, addend) = (self.address(addresses, lane), self.values.memory(addends));
            self.code().scalar(Scalar::LOAD, RCX, addend.plus(4 * lane));
            self.code().scalar(Scalar::ADD_TO, RCX, word);
        }
    }

    pub fn store_quads(&mut self, addresses: Addresses, rows: [Value; 4], words: u8) {
        let (rows, is_full) = (rows.map(|row| self.values.register(row)), addresses.band > 1);
        self.prepare(addresses);
        if !is_full {
            // Inactive lanes store to the frame, which saves a branch for each.
            let nowhere = self.values.tables.temporary(0);
            self.read_active_lanes();
            self.code().scalar(Scalar::ADDRESS, RBP, nowhere);
        }
        for lane in 0..self.width().lanes() {
            let (mut to, code) = (self.address(addresses, lane), self.code());
            if !is_full {
                code.scalar(Scalar::ADDRESS, RAX, to);
                code.test_bits(RCX, 1 << lane);
                code.scalar(Scalar::LOAD_64_IF_ZERO, RAX, RBP);
                to = MemoryOperand::at(RAX, 0);
            }
            let (mut from, extract) = (rows[lane % 4], EXTRACT_QUAD.with(lane as u8 / 4));
            if words == 4 {
                code.vector(extract, from, 0, to);
                continue;
            }
            if lane >= 4 {
                code.vector(extract, from, 0, SCRATCH[0]);
                from = SCRATCH[0];
            }
            code.sized(Size::Xmm, if words == 1 { FIRST_WORD } else { STORE_PAIR }, from, 0, to);
            if words == 3 {
                code.sized(Size::Xmm, EXTRACT_WORD.with(2), from, 0, to.plus(8));
            }
        }
    }
}
