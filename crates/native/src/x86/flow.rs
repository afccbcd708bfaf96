//! The code between segments. Like the engine, it always runs the earliest block that has lanes.

use std::mem::offset_of;

use warpscope_lanes::{Mask, Slot};
use warpscope_ops::Type;

use super::assembler::{Assembler, Label, MemoryOperand, Scalar, Size, Transfer};
use super::emit::{Emitter, place_of};
use super::opcodes::*;
use super::*;
use crate::{Block, Edge, Exit, Path, ProgramCounter};

/// What [`MASK`] points to.
#[repr(C)]
pub(crate) struct State {
    pub lanes: Mask,
    /// The lanes that a branch is about to park.
    pub leaving: Mask,
    /// The earliest parked path.
    pub top: *mut Path,
    pub reached: *mut bool,
    pub steps: u64,
    pub allowed: u64,
}

macro_rules! field {
    ($name:ident) => {
        MemoryOperand::at(MASK, offset_of!(State, $name) as i32)
    };
}

const PATH: i32 = size_of::<Path>() as i32;
/// The bytes of one jump in the table of blocks.
const JUMP: usize = 8;

/// The ways into the code and out of it.
pub(crate) struct Routes {
    /// By block and position.
    pub entries: Vec<Vec<Option<usize>>>,
    /// By the number that the code returns.
    pub stops: Vec<ProgramCounter>,
}

impl Routes {
    #[inline(always)]
    pub fn entry(&self, place: ProgramCounter) -> Option<usize> {
        *self.entries[place.block as usize].get(place.position)?
    }
}

struct Linker<'a> {
    code: &'a mut Assembler,
    segments: &'a [Label],
    blocks: Vec<Label>,
    park: Label,
    /// Runs the earliest parked path.
    resume: Label,
    /// With whether a segment left vectors there.
    stops: Vec<(Label, ProgramCounter, bool)>,
}

impl Emitter {
    /// Panics if an edge leads to no block, or a condition is not a `Bool`.
    pub fn blocks(&mut self, blocks: &[Block], segments: &[Label]) -> Routes {
        let code = &mut self.code;
        let labels: Vec<_> = blocks.iter().map(|_| code.label()).collect();
        let (park, resume) = (emit_park(code), emit_resume(code, &labels));
        let mut linker = Linker { code, segments, blocks: labels, park, resume, stops: Vec::new() };
        let entries = (0..).zip(blocks).map(|(index, block)| linker.block(index, block)).collect();
        let Linker { code, stops, .. } = linker;
        for (number, &(label, _, is_inside)) in (0..).zip(&stops) {
            code.place(label);
            if !is_inside {
                code.scalar(Scalar::XOR, LEFT, LEFT);
            }
            code.set(RAX, number);
            code.leave();
        }
        Routes { entries, stops: stops.into_iter().map(|(_, place, _)| place).collect() }
    }
}

fn lanes_of(path: Gpr) -> MemoryOperand {
    MemoryOperand::at(path, offset_of!(Path, lanes) as i32)
}

fn block_of(path: Gpr) -> MemoryOperand {
    MemoryOperand::at(path, offset_of!(Path, block) as i32)
}

/// A subroutine that parks the lanes in the first scratch register at the block in `RAX`.
fn emit_park(code: &mut Assembler) -> Label {
    let [lanes, moved] = SCRATCH;
    let [found, merge, insert] = [(); 3].map(|()| code.label());
    let start = code.start_function();
    code.scalar(Scalar::LOAD_64, RCX, field!(top));
    code.scalar(Scalar::LOAD_64, RDX, RCX);
    let search = code.here();
    code.scalar(Scalar::COMPARE, RAX, block_of(RCX));
    code.go(Transfer::IfZero, merge);
    code.go(Transfer::IfBelow, found);
    code.add_64(RCX, -PATH);
    code.go(Transfer::Jump, search);

    code.place(found);
    code.add_64(field!(top), PATH);
    let shift = code.here();
    code.scalar(Scalar::COMPARE_64, RDX, RCX);
    code.go(Transfer::IfZero, insert);
    code.vex(Size::Ymm, LOAD, moved, 0, lanes_of(RDX));
    code.vex(Size::Ymm, STORE, moved, 0, lanes_of(RDX).plus(PATH as usize));
    code.scalar(Scalar::LOAD, RBP, block_of(RDX));
    code.scalar(Scalar::STORE, RBP, block_of(RDX).plus(PATH as usize));
    code.add_64(RDX, -PATH);
    code.go(Transfer::Jump, shift);

    code.place(insert);
    code.vex(Size::Ymm, STORE, lanes, 0, lanes_of(RCX).plus(PATH as usize));
    code.scalar(Scalar::STORE, RAX, block_of(RCX).plus(PATH as usize));
    code.leave();

    code.place(merge);
    code.vex(Size::Ymm, OR, lanes, lanes, lanes_of(RCX));
    code.vex(Size::Ymm, STORE, lanes, 0, lanes_of(RCX));
    code.leave();
    start
}

fn emit_resume(code: &mut Assembler, blocks: &[Label]) -> Label {
    let (start, table) = (code.here(), code.label());
    code.scalar(Scalar::LOAD_64, RCX, field!(top));
    code.add_64(field!(top), -PATH);
    code.vex(Size::Ymm, LOAD, SCRATCH[0], 0, lanes_of(RCX));
    code.vex(Size::Ymm, STORE, SCRATCH[0], 0, field!(lanes));
    code.scalar(Scalar::LOAD, RAX, block_of(RCX));
    code.go(Transfer::Address, table);
    code.scalar(Scalar::ADDRESS, RDX, MemoryOperand::at(RDX, 0).indexed(RAX, JUMP));
    code.jump_to_address(RDX);
    code.align(JUMP);
    code.place(table);
    for &block in blocks {
        code.go(Transfer::Jump, block);
        code.align(JUMP);
    }
    start
}

impl Linker<'_> {
    /// Returns its entries.
    fn block(&mut self, index: u32, block: &Block) -> Vec<Option<usize>> {
        self.code.place(self.blocks[index as usize]);
        self.code.add_64(field!(steps), block.steps as i32);
        self.code.scalar(Scalar::LOAD_64, RAX, field!(reached));
        self.code.set_byte(MemoryOperand::at(RAX, index as i32), true.into());
        let mut entries = Vec::new();
        for (position, segment) in block.instructions.iter().enumerate() {
            let (entry, place) = (self.code.here(), ProgramCounter { block: index, position });
            entries.push(segment.map(|_| self.code.offset(entry)));
            match segment {
                Some(segment) => {
                    self.code.go(Transfer::Call, self.segments[segment.0]);
                    self.stop(Transfer::IfNotZero, place, true);
                }
                None => self.stop(Transfer::Jump, place, false),
            }
        }
        let entry = self.code.here();
        entries.push((!matches!(block.exit, Exit::Interpreted)).then(|| self.code.offset(entry)));
        self.exit(ProgramCounter { block: index, position: block.instructions.len() }, &block.exit);
        entries
    }

    fn stop(&mut self, how: Transfer, place: ProgramCounter, is_inside: bool) {
        let label = self.code.label();
        self.code.go(how, label);
        self.stops.push((label, place, is_inside));
    }

    fn exit(&mut self, place: ProgramCounter, exit: &Exit) {
        match *exit {
            Exit::Interpreted => self.stop(Transfer::Jump, place, false),
            Exit::Return => {
                self.code.scalar(Scalar::LOAD_64, RCX, field!(top));
                self.code.compare(block_of(RCX), self.blocks.len() as u32);
                self.stop(Transfer::IfNotBelow, place, false);
                self.code.go(Transfer::Jump, self.resume);
            }
            Exit::Jump(edge) => {
                self.test_budget(place, &[edge]);
                self.jump(place.block, edge);
            }
            Exit::Branch(condition, edges) => {
                self.test_budget(place, &edges);
                self.branch(place.block, condition, edges);
            }
        }
    }

    fn test_budget(&mut self, place: ProgramCounter, edges: &[Edge]) {
        if edges.iter().any(|edge| edge.target <= place.block) {
            self.code.scalar(Scalar::LOAD_64, RAX, field!(steps));
            self.code.scalar(Scalar::COMPARE_64, RAX, field!(allowed));
            self.stop(Transfer::IfAbove, place, false);
        }
    }

    fn branch(&mut self, from: u32, condition: Slot, edges: [Edge; 2]) {
        assert_eq!(condition.ty(), Type::Bool);
        let (ways, [lanes, holds]) = ([(); 2].map(|()| self.code.label()), SCRATCH);
        let sooner = usize::from(edges[0].target >= edges[1].target);
        if condition.is_uniform() {
            self.code.compare(place_of(condition), 0);
            self.code.go([Transfer::IfZero, Transfer::IfNotZero][sooner], ways[1 - sooner]);
        } else {
            let (code, later) = (&mut *self.code, edges[1 - sooner]);
            code.vex(Size::Ymm, LOAD, lanes, 0, field!(lanes));
            code.vex(Size::Ymm, LOAD, holds, 0, place_of(condition));
            code.vex(Size::Ymm, TEST, holds, 0, lanes);
            code.go(Transfer::IfBelow, ways[0]);
            code.go(Transfer::IfZero, ways[1]);
            for (edge, to) in [(sooner, field!(lanes)), (1 - sooner, field!(leaving))] {
                code.vex(Size::Ymm, [AND, AND_NOT][edge], SPARE, holds, lanes);
                code.vex(Size::Ymm, STORE, SPARE, 0, to);
            }
            // The moves of a back edge come last, since they overwrite what an exit's moves read.
            if let Some(moves) = later.moves {
                code.add_64(MASK, offset_of!(State, leaving) as i32);
                code.go(Transfer::Call, self.segments[moves.0]);
                code.add_64(MASK, -(offset_of!(State, leaving) as i32));
            }
            self.park(field!(leaving), later.target);
        }
        for edge in [sooner, 1 - sooner] {
            self.code.place(ways[edge]);
            self.jump(from, edges[edge]);
        }
    }

    fn park(&mut self, lanes: MemoryOperand, block: u32) {
        assert!((block as usize) < self.blocks.len());
        self.code.vex(Size::Ymm, LOAD, SCRATCH[0], 0, lanes);
        self.code.set(RAX, block);
        self.code.go(Transfer::Call, self.park);
    }

    fn jump(&mut self, from: u32, Edge { target, moves }: Edge) {
        let (code, label) = (&mut *self.code, self.blocks[target as usize]);
        moves.into_iter().for_each(|moves| code.go(Transfer::Call, self.segments[moves.0]));
        // Parked lanes wait past the loop, so a back edge meets none.
        if target <= from {
            return code.go(Transfer::Jump, label);
        }
        let (overtaken, lanes) = (code.label(), SCRATCH[0]);
        code.scalar(Scalar::LOAD_64, RCX, field!(top));
        code.compare(block_of(RCX), target);
        code.go(Transfer::IfAbove, label);
        code.go(Transfer::IfBelow, overtaken);
        code.vex(Size::Ymm, LOAD, lanes, 0, lanes_of(RCX));
        code.vex(Size::Ymm, OR, lanes, lanes, field!(lanes));
        code.vex(Size::Ymm, STORE, lanes, 0, field!(lanes));
        code.add_64(field!(top), -PATH);
        code.go(Transfer::Jump, label);
        code.place(overtaken);
        self.park(field!(lanes), target);
        self.code.go(Transfer::Jump, self.resume);
    }
}
