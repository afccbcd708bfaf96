//! Encodes instructions.

use super::{Opcode, Width};

/// A general register, by its number.
pub(crate) type Gpr = u8;
/// A vector or mask register, by its number.
pub(crate) type Register = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemoryOperand {
    base: Gpr,
    /// With its scale in bytes.
    index: Option<(Gpr, u8)>,
    displacement: i32,
}

impl MemoryOperand {
    pub fn at(base: Gpr, displacement: i32) -> Self {
        Self { base, index: None, displacement }
    }

    pub fn indexed(self, index: Gpr, scale: usize) -> Self {
        Self { index: Some((index, scale as u8)), ..self }
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self { displacement: self.displacement + bytes as i32, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(u8),
    Memory(MemoryOperand),
}

impl From<u8> for Operand {
    fn from(register: u8) -> Self {
        Self::Register(register)
    }
}

impl From<MemoryOperand> for Operand {
    fn from(memory: MemoryOperand) -> Self {
        Self::Memory(memory)
    }
}

impl Operand {
    /// The bits that extend the index and the base. EVEX takes a register's fifth bit as the first.
    fn extensions(self) -> (u8, u8) {
        match self {
            Self::Register(register) => (register >> 4, register >> 3 & 1),
            Self::Memory(MemoryOperand { base, index, .. }) => {
                (index.map_or(0, |i| i.0 >> 3), base >> 3)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Size {
    Xmm,
    Ymm,
    Zmm,
}

/// The mask register that an EVEX instruction obeys. 0 is none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Masking {
    pub mask: Register,
    pub zeroes: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Label(usize);

#[derive(Clone, Copy)]
pub(crate) enum Transfer {
    Jump,
    Call,
    IfZero,
    IfNotZero,
    /// Also if the carry flag is set.
    IfBelow,
    IfNotBelow,
    IfAbove,
    /// Puts the address in `RDX`, and goes nowhere.
    Address,
}

/// An instruction on general registers: its legacy prefix, whether it is 64 bits wide, its opcode.
#[derive(Clone, Copy)]
pub(crate) struct Scalar(Option<u8>, bool, &'static [u8]);

impl Scalar {
    pub const LOAD: Self = Self(None, false, &[0x8b]);
    pub const LOAD_64: Self = Self(None, true, &[0x8b]);
    pub const LOAD_8: Self = Self(None, false, &[0x0f, 0xb6]);
    pub const LOAD_16: Self = Self(None, false, &[0x0f, 0xb7]);
    pub const LOAD_64_IF_ZERO: Self = Self(None, true, &[0x0f, 0x44]);
    pub const STORE: Self = Self(None, false, &[0x89]);
    pub const STORE_8: Self = Self(None, false, &[0x88]);
    pub const ADDRESS: Self = Self(None, true, &[0x8d]);
    pub const ADD: Self = Self(None, false, &[0x03]);
    pub const ADD_TO: Self = Self(None, false, &[0x01]);
    pub const ADD_64: Self = Self(None, true, &[0x03]);
    pub const COMPARE: Self = Self(None, false, &[0x3b]);
    pub const COMPARE_64: Self = Self(None, true, &[0x3b]);
    pub const XOR: Self = Self(None, false, &[0x33]);
    pub const SET_BIT: Self = Self(None, false, &[0x0f, 0xab]);
    pub const LOWEST_BIT: Self = Self(Some(0xf3), false, &[0x0f, 0xbc]);
    pub const SET_IF_NOT_ZERO: Self = Self(None, false, &[0x0f, 0x95]);
}

pub(crate) struct Assembler {
    pub width: Width,
    bytes: Vec<u8>,
    labels: Vec<usize>,
    /// The end of each instruction that names a label.
    references: Vec<(usize, Label)>,
}

impl Assembler {
    pub fn new(width: Width) -> Self {
        Self { width, bytes: Vec::new(), labels: Vec::new(), references: Vec::new() }
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (end, label) in self.references {
            let distance = i32::try_from(self.labels[label.0] as isize - end as isize);
            self.bytes[end - 4..end]
                .copy_from_slice(&distance.expect("code is small").to_le_bytes());
        }
        self.bytes
    }

    /// Pads with traps.
    pub fn align(&mut self, bytes: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(bytes), 0xcc);
    }

    pub fn start_function(&mut self) -> Label {
        self.align(32);
        self.here()
    }

    pub fn length(&self) -> usize {
        self.bytes.len()
    }

    pub fn offset(&self, label: Label) -> usize {
        self.labels[label.0]
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(usize::MAX / 2);
        Label(self.labels.len() - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label.0] = self.bytes.len();
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.place(label);
        label
    }

    pub fn go(&mut self, how: Transfer, to: Label) {
        self.bytes.extend(match how {
            Transfer::Jump => &[0xe9][..],
            Transfer::Call => &[0xe8],
            Transfer::IfZero => &[0x0f, 0x84],
            Transfer::IfNotZero => &[0x0f, 0x85],
            Transfer::IfBelow => &[0x0f, 0x82],
            Transfer::IfNotBelow => &[0x0f, 0x83],
            Transfer::IfAbove => &[0x0f, 0x87],
            Transfer::Address => &[0x48, 0x8d, 0x15],
        });
        self.bytes.extend([0; 4]);
        self.references.push((self.bytes.len(), to));
    }

    pub fn call_address(&mut self, register: Gpr) {
        self.scalar(Scalar(None, false, &[0xff]), 2, register);
    }

    pub fn jump_to_address(&mut self, register: Gpr) {
        self.scalar(Scalar(None, false, &[0xff]), 4, register);
    }

    pub fn set(&mut self, register: Gpr, word: u32) {
        self.scalar(Scalar(None, false, &[0xc7]), 0, register);
        self.bytes.extend(word.to_le_bytes());
    }

    pub fn set_byte(&mut self, memory: MemoryOperand, byte: u8) {
        self.scalar(Scalar(None, false, &[0xc6]), 0, memory);
        self.bytes.push(byte);
    }

    pub fn add_64(&mut self, operand: impl Into<Operand>, addend: i32) {
        self.scalar(Scalar(None, true, &[0x81]), 0, operand);
        self.bytes.extend(addend.to_le_bytes());
    }

    pub fn push(&mut self, register: Gpr) {
        self.bytes.extend((register >= 8).then_some(0x41).into_iter().chain([0x50 | register & 7]));
    }

    pub fn pop(&mut self, register: Gpr) {
        self.bytes.extend((register >= 8).then_some(0x41).into_iter().chain([0x58 | register & 7]));
    }

    pub fn zero_upper_halves(&mut self) {
        self.bytes.extend([0xc5, 0xf8, 0x77]);
    }

    pub fn leave(&mut self) {
        self.bytes.push(0xc3);
    }

    pub fn scalar(&mut self, instruction: Scalar, register: Gpr, other: impl Into<Operand>) {
        let (Scalar(prefix, wide, opcode), other) = (instruction, other.into());
        let (x, b) = other.extensions();
        let rex = u8::from(wide) << 3 | (register >> 3) << 2 | x << 1 | b;
        self.bytes.extend(prefix.into_iter().chain((rex != 0).then_some(0x40 | rex)));
        self.bytes.extend(opcode);
        self.operands(register, other, true);
    }

    pub fn multiply(&mut self, to: Gpr, from: impl Into<Operand>, factor: u32) {
        self.scalar(Scalar(None, false, &[0x69]), to, from);
        self.bytes.extend(factor.to_le_bytes());
    }

    pub fn compare_byte(&mut self, memory: MemoryOperand, byte: u8) {
        self.scalar(Scalar(None, false, &[0x80]), 7, memory);
        self.bytes.push(byte);
    }

    pub fn compare(&mut self, operand: impl Into<Operand>, word: u32) {
        self.scalar(Scalar(None, false, &[0x81]), 7, operand);
        self.bytes.extend(word.to_le_bytes());
    }

    /// Asks for a cache line. It cannot fault.
    pub fn prefetch(&mut self, memory: MemoryOperand) {
        self.scalar(Scalar(None, false, &[0x0f, 0x18]), 1, memory);
    }

    pub fn test_bits(&mut self, register: Gpr, bits: u32) {
        self.scalar(Scalar(None, false, &[0xf7]), 0, register);
        self.bytes.extend(bits.to_le_bytes());
    }

    pub fn invert(&mut self, register: Gpr) {
        self.scalar(Scalar(None, false, &[0xf7]), 2, register);
    }

    /// On whole vectors. `source` is 0 for an instruction that has none.
    pub fn vector(
        &mut self,
        opcode: Opcode,
        register: Register,
        source: Register,
        other: impl Into<Operand>,
    ) {
        let size = if self.width.has_masks() { Size::Zmm } else { Size::Ymm };
        self.sized(size, opcode, register, source, other);
    }

    pub fn sized(
        &mut self,
        size: Size,
        opcode: Opcode,
        register: Register,
        source: Register,
        other: impl Into<Operand>,
    ) {
        match self.width.has_masks() {
            true => self.evex(size, Masking::default(), opcode, [register, source], other),
            false => self.vex(size, opcode, register, source, other),
        }
    }

    pub fn vex(
        &mut self,
        size: Size,
        opcode: Opcode,
        register: Register,
        source: Register,
        other: impl Into<Operand>,
    ) {
        let other = other.into();
        let (x, b) = other.extensions();
        let extensions = (register >> 3) << 7 | x << 6 | b << 5;
        self.bytes.extend([
            0xc4,
            !extensions & 0xe0 | opcode.map,
            u8::from(opcode.w) << 7 | (!source & 15) << 3 | (size as u8) << 2 | opcode.prefix,
            opcode.code,
        ]);
        self.operands(register, other, true);
        self.bytes.extend(opcode.immediate);
    }

    pub fn evex(
        &mut self,
        size: Size,
        masking: Masking,
        opcode: Opcode,
        [register, source]: [Register; 2],
        other: impl Into<Operand>,
    ) {
        let other = other.into();
        let (x, b) = other.extensions();
        let extensions = (register >> 3 & 1) << 7 | x << 6 | b << 5 | (register >> 4) << 4;
        self.bytes.extend([
            0x62,
            !extensions & 0xf0 | opcode.map,
            u8::from(opcode.w) << 7 | (!source & 15) << 3 | 4 | opcode.prefix,
            u8::from(masking.zeroes) << 7 | (size as u8) << 5 | !source >> 1 & 8 | masking.mask,
            opcode.code,
        ]);
        // EVEX scales a short displacement by a size that depends on the instruction.
        self.operands(register, other, false);
        self.bytes.extend(opcode.immediate);
    }

    /// `unscaled` says that a displacement of one byte means what it says.
    fn operands(&mut self, register: u8, other: Operand, unscaled: bool) {
        let register = (register & 7) << 3;
        let MemoryOperand { base, index, displacement } = match other {
            Operand::Register(other) => return self.bytes.push(0xc0 | register | other & 7),
            Operand::Memory(memory) => memory,
        };
        let is_short = displacement == 0 || unscaled && i8::try_from(displacement).is_ok();
        let (mode, length) = if is_short { (0x40, 1) } else { (0x80, 4) };
        const SCALED: u8 = 4;
        match index.or((base & 7 == SCALED).then_some((SCALED, 1))) {
            Some((index, scale)) => self.bytes.extend([
                mode | register | SCALED,
                (scale.ilog2() as u8) << 6 | (index & 7) << 3 | base & 7,
            ]),
            None => self.bytes.push(mode | register | base & 7),
        }
        self.bytes.extend(&displacement.to_le_bytes()[..length]);
    }
}
