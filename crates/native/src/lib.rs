//! Compiles *segments*, straight runs of operations and accesses, to AVX2 or AVX-512.
//!
//! A segment does its uniform work once, and then takes the active lanes a vector at a time, with
//! their values in the processor's registers. It tests all of a vector's indices before it stores
//! to memory or overwrites an input. If one is out of bounds it stops, and leaves that vector and
//! the later ones to the caller.
//!
//! A segment may have a quicker form too, which takes a guess at each index, such as that it counts
//! up by one. That form tests its guesses, and leaves the vectors that fail to the general one.
//!
//! Code between the segments takes lanes from block to block as the engine would, and returns to it
//! at any instruction that is not compiled.

mod blocks;
mod graph;
mod module;
mod paths;
mod x86;

pub use blocks::{Block, Edge, Exit, ProgramCounter};
pub use graph::{Graph, Guess, Home, Part, Progression, SegmentAccess, Term, Value, latency};
pub use module::{BoundModule, Compiler, Module, Progress, SegmentId};
pub use paths::{Path, Paths};
