//! Registers of many lanes, the SIMD loops over them, and all of the engine's `unsafe`.
//!
//! Safety argument: a loop for an instruction set is handed out only after the processor was found
//! to have it. A register loop checks its slots' types when it is made, and that they lie in the
//! file when it runs. Memory loops clamp every index to a [`Window`] that was checked against its
//! allocation, and touch it only with atomics or with moves in assembly, so a shader's race gives
//! unspecified values and nothing worse.
#![allow(unsafe_code)]

mod compute;
mod indices;
mod mask;
mod registers;
mod simd;
mod transfer;
mod vector;
mod window;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use compute::Loop;
pub use indices::{IndexLoops, IndexSummary};
pub use mask::{CHUNK, CHUNKS, Mask, set_bits};
pub use registers::{Layout, Registers, Rows, Slot};
pub use simd::{Active, Simd, Supported, widest};
pub use transfer::{Indices, Transfers};
pub use window::{Cell, Window};
