//! From a graph to AVX2 or AVX-512.
//!
//! Each graph becomes a System V function of the frame and the register file, which returns a word.

mod assembler;
mod memory;
mod opcodes;
mod scalars;
#[cfg(test)]
mod tests;
mod vectors;

use std::ops::Range;

use assembler::{Assembler, Gpr, Label, Memory, Operand, Operands, Size};
use opcodes::*;

use crate::frame::{self, Reservations};
use crate::graph::*;

/// These hold nothing between nodes.
const RAX: Gpr = Gpr(0);
const RDX: Gpr = Gpr(2);
const SCRATCH: [Operand; 2] = [Operand::Vector(0), Operand::Vector(1)];
const MASK: Operand = Operand::Mask(1);

const FRAME: Gpr = Gpr(7);
const FILE: Gpr = Gpr(6);
const STRIP: Gpr = Gpr(3);
const FREE: [Gpr; 10] =
    [Gpr(1), Gpr(8), Gpr(9), Gpr(10), Gpr(11), Gpr(5), Gpr(12), Gpr(13), Gpr(14), Gpr(15)];
/// The caller's.
const SAVED: [Gpr; 6] = [STRIP, Gpr(5), Gpr(12), Gpr(13), Gpr(14), Gpr(15)];

const ABSENT: Operand = Operand::Absent;

/// Makes the code of one graph after another.
pub(crate) struct Backend {
    code: Assembler,
    has_masks: bool,
    /// Saves the registers and returns. `RDX` says where to resume.
    suspend: Label,
}

impl Backend {
    /// The code starts with the function that resumes after a yield.
    pub fn new(has_masks: bool) -> Self {
        let mut code = Assembler::default();
        let mut this = Self { suspend: code.label(), code, has_masks };
        let resume = Memory::at(FRAME, frame::RESUME);
        this.enter();
        this.move_registers(MOV, VMOVUPS);
        this.code.legacy(JMP_INDIRECT, ABSENT, resume);
        this.code.place(this.suspend);
        this.code.legacy(MOV_TO.w1(), RDX, resume);
        this.move_registers(MOV_TO, VMOVUPS_TO);
        this.leave();
        this
    }

    /// In a vector.
    pub fn lanes(&self) -> usize {
        if self.has_masks { 16 } else { 8 }
    }

    pub fn registers(&self) -> RegisterCounts {
        RegisterCounts { vectors: 2 * self.lanes() - SCRATCH.len(), scalars: FREE.len() }
    }

    /// Returns where the function starts.
    pub fn function(&mut self, graph: &Graph, frame: &mut Reservations) -> usize {
        let Allocation { locations, spills } = graph.allocate(self.registers());
        let start = self.code.align(32);
        self.enter();
        let mut emitter = Emitter {
            labels: graph.is_flow.iter().map(|_| self.code.label()).collect(),
            spills: [4 * self.lanes(), 8]
                .into_iter()
                .zip(spills)
                .map(|(size, count)| (frame.reserve(size * count as usize), size as i32))
                .collect(),
            backend: self,
            graph,
            locations,
            held: [None; 2],
        };
        let mut pending = Vec::from_iter(std::iter::once(0..graph.nodes.len()));
        while let Some(nodes) = pending.pop() {
            emitter.warm_nodes(nodes, &mut pending);
        }
        start
    }

    pub fn finish(self) -> Vec<u8> {
        let lanes = self.lanes();
        self.code.finish(lanes)
    }

    fn enter(&mut self) {
        SAVED.into_iter().for_each(|register| self.code.legacy(PUSH, ABSENT, register));
    }

    fn leave(&mut self) {
        SAVED.into_iter().rev().for_each(|register| self.code.legacy(POP, ABSENT, register));
        self.code.leave();
    }

    fn move_registers(&mut self, scalar: Opcode, vector: Opcode) {
        for (number, register) in (0..).zip(FREE.into_iter().chain([STRIP])) {
            self.code.legacy(
                scalar.w1(),
                register,
                Memory::at(FRAME, frame::SAVED_SCALARS + 8 * number),
            );
        }
        for number in 0..2 * self.lanes() as u8 {
            let memory = Memory::at(FRAME, frame::SAVED_VECTORS + frame::LINE * i32::from(number));
            self.vector(vector, [Operand::Vector(number), ABSENT, memory.into()]);
        }
    }

    /// On whole vectors.
    fn vector(&mut self, opcode: Opcode, operands: Operands) {
        self.sized(if self.has_masks { Size::Zmm } else { Size::Ymm }, opcode, operands);
    }

    fn sized(&mut self, size: Size, opcode: Opcode, operands: Operands) {
        match self.has_masks {
            true => self.code.evex(size, 0, opcode, operands),
            false => self.code.vex(size, opcode, operands),
        }
    }
}

struct Emitter<'a> {
    backend: &'a mut Backend,
    graph: &'a Graph,
    locations: Vec<Location>,
    /// By class: where its places in the frame start, and their size.
    spills: Vec<(i32, i32)>,
    labels: Vec<Label>,
    /// A constant that the last node left in a scratch register, and one that this node leaves.
    held: [Option<(Value, Operand)>; 2],
}

impl Emitter<'_> {
    /// Leaves the cold sections among them for later.
    fn warm_nodes(&mut self, nodes: Range<usize>, pending: &mut Vec<Range<usize>>) {
        let (mut depth, mut start) = (0, 0);
        for position in nodes {
            let node = self.graph.nodes[position];
            match (node.kind, depth) {
                (Kind::Enter(Section::Cold), 0) => (depth, start) = (1, position + 1),
                (Kind::Enter(Section::Cold), _) => depth += 1,
                (Kind::Leave(Section::Cold), _) => {
                    depth -= 1;
                    pending.extend((depth == 0).then_some(start..position));
                }
                (_, 0) => self.node(node),
                _ => {}
            }
        }
    }

    fn node(&mut self, Node { kind, result, args }: Node) {
        let [a, b, c, d] = args;
        self.held = [self.held[1], None];
        match kind {
            Kind::Lanewise(op) => self.lanewise(op, result, [a, b, c]),
            Kind::Shuffle(shuffle) => self.shuffle(shuffle, result, [a, b]),
            Kind::Scalar(op) => self.scalar(op, result, [a, b]),
            Kind::Load(form, scale, offset) => {
                let memory = self.address(Address { base: a, index: b, scale, offset });
                self.load(form, result, memory, c);
            }
            Kind::Store(form, scale, offset) => {
                let memory = self.address(Address { base: a, index: b, scale, offset });
                self.store(form, memory, c, d);
            }
            Kind::Copy => self.copy(result, a),
            Kind::Label(label) => self.backend.code.place(self.labels[label.0 as usize]),
            Kind::Jump(label) => self.backend.code.jump(None, self.labels[label.0 as usize]),
            Kind::Branch(condition, label) => {
                let code = self.compare(condition, a, b);
                self.backend.code.jump(Some(code), self.labels[label.0 as usize]);
            }
            Kind::Return => {
                self.move_scalar(RAX, a);
                self.backend.leave();
            }
            Kind::Yield => {
                self.move_scalar(RAX, a);
                let Backend { code, suspend, .. } = self.backend;
                let resume = code.label();
                code.legacy(LEA.w1(), RDX, Memory::Label(resume));
                code.jump(None, *suspend);
                code.place(resume);
            }
            Kind::Enter(_) | Kind::Leave(_) => {}
        }
    }

    fn copy(&mut self, to: Value, from: Value) {
        match (self.graph.class(to), self.operand(to)) {
            (Class::Scalar, Operand::Gpr(register)) => self.move_scalar(register, from),
            (Class::Scalar, memory) => {
                let register = self.in_gpr(from, RAX);
                self.backend.code.legacy(MOV_TO.w1(), register, memory);
            }
            (Class::Vector, Operand::Memory(memory)) => {
                self.store(Form::Vector, memory, from, Value::NONE);
            }
            (Class::Vector, register) => self.move_vector(register, from),
        }
    }

    /// Panics for an immediate.
    fn operand(&mut self, value: Value) -> Operand {
        let register_of = |base| match base {
            Base::Frame => FRAME,
            Base::File => FILE,
            Base::Strip => STRIP,
        };
        let (class, source) = self.graph.values[value.index()];
        match (source, self.locations[value.index()], class) {
            (Source::Absent | Source::Immediate(_), ..) => panic!("{source:?} has no place"),
            (Source::Base(base), ..) => register_of(base).into(),
            (Source::Resident(base, offset), ..) => Memory::at(register_of(base), offset).into(),
            (Source::Splat(bits), ..) => {
                let pattern = std::array::from_fn(|lane| (bits >> (lane % 2 * 32)) as u32);
                self.backend.code.constant(pattern).into()
            }
            (Source::Table(at), ..) => {
                self.backend.code.constant(self.graph.tables[at as usize]).into()
            }
            (_, Location::Register(number), Class::Scalar) => FREE[usize::from(number)].into(),
            (_, Location::Register(number), _) => Operand::Vector(number + SCRATCH.len() as u8),
            (_, Location::Spilled(place), _) => {
                let (start, size) = self.spills[class as usize];
                Memory::at(FRAME, start + size * place as i32).into()
            }
        }
    }
}
