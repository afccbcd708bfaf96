//! Encodes instructions.

use rustc_hash::FxHashMap;

use super::opcodes::{Immediate, Opcode};
use crate::graph::Pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Gpr(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Memory {
    /// The index comes with its scale in bytes.
    At { base: Gpr, index: Option<(Gpr, u8)>, offset: i32 },
    /// In the code's own mapping.
    Label(Label),
}

impl Memory {
    pub fn at(base: Gpr, offset: i32) -> Self {
        Self::At { base, index: None, offset }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Absent,
    Gpr(Gpr),
    Vector(u8),
    Mask(u8),
    Memory(Memory),
}

impl From<Gpr> for Operand {
    fn from(register: Gpr) -> Self {
        Self::Gpr(register)
    }
}

impl From<Memory> for Operand {
    fn from(memory: Memory) -> Self {
        Self::Memory(memory)
    }
}

impl Operand {
    pub fn is_memory(self) -> bool {
        matches!(self, Self::Memory(_))
    }

    /// Panics for memory, which only the last operand may be.
    pub fn number(self) -> u8 {
        match self {
            Self::Absent => 0,
            Self::Gpr(Gpr(number)) | Self::Vector(number) | Self::Mask(number) => number,
            Self::Memory(_) => panic!("this operand must be a register"),
        }
    }

    /// The bits that extend the index and the base. EVEX takes a register's fifth bit as the first.
    fn extensions(self) -> (u8, u8) {
        match self {
            Self::Memory(Memory::At { base, index, .. }) => {
                (index.map_or(0, |(index, _)| index.0 >> 3), base.0 >> 3)
            }
            Self::Memory(Memory::Label(_)) => (0, 0),
            register => (register.number() >> 4, register.number() >> 3 & 1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Size {
    Xmm,
    Ymm,
    Zmm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Label(usize);

/// The operands in the order of their fields: `reg`, `vvvv`, and `r/m`.
pub(super) type Operands = [Operand; 3];

#[derive(Default)]
pub(super) struct Assembler {
    bytes: Vec<u8>,
    labels: Vec<usize>,
    /// Where each distance to a label stands, and the end of its instruction.
    references: Vec<(usize, usize, Label)>,
    constants: FxHashMap<Pattern, Label>,
    /// Where each instruction with operands starts, and what it was meant to be.
    #[cfg(test)]
    pub listing: Vec<(usize, Opcode, Operands)>,
}

impl Assembler {
    /// The constants come after the code, each of so many lanes.
    pub fn finish(mut self, lanes: usize) -> Vec<u8> {
        self.align(64);
        for (pattern, label) in std::mem::take(&mut self.constants) {
            self.place(label);
            self.bytes.extend(pattern[..lanes].iter().flat_map(|word| word.to_le_bytes()));
        }
        for (at, end, label) in self.references {
            let distance = i32::try_from(self.labels[label.0] as isize - end as isize);
            self.bytes[at..][..4].copy_from_slice(&distance.expect("code is small").to_le_bytes());
        }
        self.bytes
    }

    pub fn constant(&mut self, pattern: Pattern) -> Memory {
        let label = self.constants.get(&pattern).copied().unwrap_or_else(|| self.label());
        self.constants.insert(pattern, label);
        Memory::Label(label)
    }

    /// Pads with traps, and returns the new length.
    pub fn align(&mut self, bytes: usize) -> usize {
        self.bytes.resize(self.bytes.len().next_multiple_of(bytes), 0xcc);
        self.bytes.len()
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(usize::MAX / 2);
        Label(self.labels.len() - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label.0] = self.bytes.len();
    }

    /// With a condition code, or always.
    pub fn jump(&mut self, condition: Option<u8>, to: Label) {
        match condition {
            Some(condition) => self.bytes.extend([0x0f, 0x80 + condition]),
            None => self.bytes.push(0xe9),
        }
        self.refer(to, 0);
    }

    fn refer(&mut self, label: Label, trailing: usize) {
        self.references.push((self.bytes.len(), self.bytes.len() + 4 + trailing, label));
        self.bytes.extend([0; 4]);
    }

    /// Clears the upper halves of the vector registers, as callers expect, and returns.
    pub fn leave(&mut self) {
        self.bytes.extend([0xc5, 0xf8, 0x77, 0xc3]);
    }

    /// An instruction on general registers.
    pub fn legacy(&mut self, opcode: Opcode, first: impl Into<Operand>, last: impl Into<Operand>) {
        let (register, _, last) = self.begin(opcode, [first.into(), Operand::Absent, last.into()]);
        let (x, b) = last.extensions();
        let rex = u8::from(opcode.w) << 3 | (register >> 3) << 2 | x << 1 | b;
        self.bytes.extend([None, Some(0x66), Some(0xf3), Some(0xf2)][usize::from(opcode.prefix)]);
        // Without the prefix, a byte register from 4 on is the second byte of another.
        let stores_byte = (opcode.map, opcode.code) == (0, 0x88);
        self.bytes.extend((rex != 0 || stores_byte).then_some(0x40 | rex));
        self.bytes.extend((opcode.map == 1).then_some(0x0f));
        self.end(opcode, register, last, Some(1));
    }

    pub fn vex(&mut self, size: Size, opcode: Opcode, operands: Operands) {
        let (register, source, last) = self.begin(opcode, operands);
        let (x, b) = last.extensions();
        let extensions = !((register >> 3) << 7 | x << 6 | b << 5) & 0xe0;
        let tail = (!source & 15) << 3 | (size as u8) << 2 | opcode.prefix;
        match (opcode.map, opcode.w, x | b) {
            (1, false, 0) => self.bytes.extend([0xc5, extensions & 0x80 | tail]),
            _ => self.bytes.extend([0xc4, extensions | opcode.map, u8::from(opcode.w) << 7 | tail]),
        }
        self.end(opcode, register, last, Some(1));
    }

    /// It obeys the mask register with this number, unless that is 0.
    pub fn evex(&mut self, size: Size, mask: u8, opcode: Opcode, operands: Operands) {
        let (register, source, last) = self.begin(opcode, operands);
        let (x, b) = last.extensions();
        let extensions = (register >> 3 & 1) << 7 | x << 6 | b << 5 | (register >> 4) << 4;
        self.bytes.extend([
            0x62,
            !extensions & 0xf0 | opcode.map,
            u8::from(opcode.w) << 7 | (!source & 15) << 3 | 4 | opcode.prefix,
            (size as u8) << 5 | !source >> 1 & 8 | mask,
        ]);
        self.end(opcode, register, last, opcode.is_full.then_some(16 << size as u8));
    }

    fn begin(&mut self, opcode: Opcode, operands: Operands) -> (u8, u8, Operand) {
        #[cfg(test)]
        self.listing.push((self.bytes.len(), opcode, operands));
        (opcode.digit.unwrap_or(operands[0].number()), operands[1].number(), operands[2])
    }

    /// An offset of one byte counts in `unit`s, if those are known.
    fn end(&mut self, opcode: Opcode, register: u8, last: Operand, unit: Option<i32>) {
        let (word, length) = match opcode.immediate {
            Immediate::None => (0, 0),
            Immediate::Byte(byte) => (byte.into(), 1),
            Immediate::Word(word) => (word, 4),
        };
        let register = (register & 7) << 3;
        self.bytes.push(opcode.code);
        match last {
            Operand::Memory(Memory::Label(label)) => {
                self.bytes.push(register | 5);
                self.refer(label, length);
            }
            Operand::Memory(Memory::At { base, index, offset }) => {
                let units = unit.filter(|unit| offset % unit == 0).map(|unit| offset / unit);
                let (mode, offset, length) = match units.filter(|&it| i8::try_from(it).is_ok()) {
                    _ if offset == 0 && base.0 & 7 != 5 => (0, 0, 0),
                    Some(units) => (0x40, units, 1),
                    None => (0x80, offset, 4),
                };
                const SCALED: u8 = 4;
                match index.or((base.0 & 7 == SCALED).then_some((Gpr(SCALED), 1))) {
                    Some((index, scale)) => self.bytes.extend([
                        mode | register | SCALED,
                        (scale.ilog2() as u8) << 6 | (index.0 & 7) << 3 | base.0 & 7,
                    ]),
                    None => self.bytes.push(mode | register | base.0 & 7),
                }
                self.bytes.extend(&offset.to_le_bytes()[..length]);
            }
            _ => self.bytes.push(0xc0 | register | last.number() & 7),
        }
        self.bytes.extend(&word.to_le_bytes()[..length]);
    }
}
