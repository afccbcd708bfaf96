//! Compiles a kernel's *regions* to machine code.
//!
//! A region is a stretch of the kernel with one way in and one way out, which may hold branches and
//! loops. Its code takes a batch one *strip* of up to 32 lanes at a time from start to end, with the
//! values in the processor's registers. A strip is several vectors, whose instructions alternate so
//! that none waits for the one before.
//!
//! The code reports nothing. Where the interpreter would have something to report, such as an index
//! out of bounds, the strip *gives up*, and the interpreter runs the region again for its lanes.
//! Regions are chosen so that this is harmless.
//!
//! | module | its job |
//! |---|---|
//! | `analysis` | Divides the kernel into regions, and finds how indices go from lane to lane |
//! | `lower` | A region to a graph |
//! | `graph` | The graph, its optimisation and its register allocation, for any instruction set |
//! | `x86` | A graph to AVX2 or AVX-512 |

mod analysis;
mod conditions;
mod frame;
mod graph;
mod lower;
mod module;
mod parameters;
mod x86;

pub use conditions::{Barriers, Conditions, Inputs, Survey, Watching};
pub use module::{Batch, BoundModule, Module, Outcome, Region};
use warpscope_kernel::{Kernel, Value};
use warpscope_lanes::{Layout, Rows, Slot};
use warpscope_memory::BufferRange;

/// What unset elements of local arrays hold while undefined values are followed. Any word would be
/// right. This one is a signalling NaN, and rare as an integer.
pub const UNSET: u32 = 0xffa5_c3d1;

/// A kernel, and where the interpreter keeps its values.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub kernel: &'a Kernel,
    pub layout: &'a Layout,
    /// By value. `None` for one that nothing reads.
    pub slots: &'a [Option<Slot>],
    /// By axis, for those that the kernel reads.
    pub workgroup_ids: [Option<Slot>; 3],
    /// The local arrays, and by variable the first row of each.
    pub rows: Rows,
    pub first_rows: &'a [u32],
    /// By variable: the contents of a constant table.
    pub tables: &'a [Option<BufferRange>],
}

impl Subject<'_> {
    fn slot(&self, value: Value) -> Option<Slot> {
        self.slots[value.index()]
    }

    /// Whether it can differ between the lanes of a batch.
    fn varies(&self, value: Value) -> bool {
        self.slot(value).is_some_and(|slot| !slot.is_uniform())
    }
}

/// Before an instruction of a block, or after its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub block: usize,
    pub position: usize,
}
