//! From a graph to machine code.
//!
//! Rust calls one System V function, with the register file, the frame, the subroutine to run, the
//! mask and the constants. It returns what the subroutine left in `RAX` and in [`LEFT`].

mod allocator;
mod assembler;
mod emit;
mod flow;
pub(crate) mod opcodes;
mod private;
mod scalars;
mod scattered;
mod tables;
mod transfers;

pub(crate) use assembler::Label;
use assembler::{Gpr, Register};
pub(crate) use emit::Emitter;
pub(crate) use flow::{Routes, State};
pub(crate) use opcodes::Opcode;
pub(crate) use tables::{Entry, Line, Tables};

const RAX: Gpr = 0;
const RCX: Gpr = 1;
const RDX: Gpr = 2;
const RBP: Gpr = 5;
/// The register file, moved on to the current vector.
const CURSOR: Gpr = 3;
const FRAME: Gpr = 6;
const FILE: Gpr = 7;
const CONSTANTS: Gpr = 8;
const MASK: Gpr = 9;
/// One bit for each vector that is still to do, the current one included.
const LEFT: Gpr = 10;
const VECTOR: Gpr = 11;
/// One bit for each vector that the quick form gave up on.
const SKIPPED: Gpr = 12;
/// They keep the addresses of bands of lanes from one node to the next.
const POINTERS: [Gpr; 3] = [13, 14, 15];
const SAVED: [Gpr; 6] = [CURSOR, RBP, SKIPPED, 13, 14, 15];

/// Vector registers that hold nothing between nodes.
const SCRATCH: [Register; 2] = [0, 1];
/// Under AVX2 it holds the active lanes. Under AVX-512 it is more scratch.
const SPARE: Register = 2;
const FIRST_FREE: Register = 3;
const ACTIVE_MASK: Register = 1;
const SCRATCH_MASK: Register = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    Avx2,
    Avx512,
}

impl Width {
    pub fn lanes(self) -> usize {
        if self.has_masks() { 16 } else { 8 }
    }

    pub fn has_masks(self) -> bool {
        self == Self::Avx512
    }

    fn registers(self) -> usize {
        2 * self.lanes()
    }
}
