//! Turns what a run did into counts, occupancy and a timeline.
//!
//! Lanes, branches, sectors and bank conflicts are counted exactly (`watch`). Registers and
//! times are estimates: `code` prices a kernel's blocks, `estimate` turns each workgroup's counts
//! into demands on a device, and `timeline` plays those through its multiprocessors. `advice`
//! proposes fixes, and tries them out by a `replay` of a few workgroups.

mod advice;
mod alike;
mod allocation;
mod code;
mod commands;
mod cost;
mod counts;
mod estimate;
mod lines;
mod predict;
mod profiler;
mod replay;
mod results;
mod sampling;
mod subject;
mod tally;
mod timeline;
mod warps;
mod watch;

pub use allocation::{Allocation, DriverCompiler, RegisterChoice, RegisterSource, allocate};
pub use code::registers::Spills;
pub use predict::predict;
pub use profiler::{Error, Options, Profiled, profile};
pub use results::*;
pub use sampling::Sampling;
pub use timeline::{Activity, ActivityKind, Picture, Timeline, WorkgroupSpan};
pub use warps::SubgroupMap;
pub use warpscope_kernel::Error as KernelError;

/// A fixed shuffle of the integers that leaves 0 in place: SplitMix64's finaliser.
fn scatter(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
