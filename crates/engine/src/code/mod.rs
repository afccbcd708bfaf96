//! A kernel in the form that runs: registers as slots, and operations as their loops.

mod access;
mod compiled;
mod edges;
mod fast;
mod numeric;
mod slots;
mod summaries;
mod translate;

pub(crate) use access::{AccessPlan, Address, Piece, Term};
pub(crate) use compiled::Compiled;
pub(crate) use edges::{Exit, Jump, Move};
pub(crate) use fast::{FastAccess, Home};
use numeric::FiniteTests;
pub(crate) use numeric::{DomainTest, FiniteTest};
use slots::Slots;
use smallvec::SmallVec;
use summaries::SummaryPlan;
use warpscope_kernel::{Builtin, CheckId, Op, SiteId, SubgroupOp, Value, VariableId};
use warpscope_lanes::{IndexLoops, Loop, Rows, Slot, Supported, Transfers};
use warpscope_memory::BufferRange;

pub(crate) struct Code {
    pub slots: Slots,
    pub blocks: Vec<Block>,
    pub simd: Supported,
    pub index_loops: IndexLoops,
    pub transfers: Transfers,
    pub scratch: Scratch,
    summaries: SummaryPlan,
    /// Present in a checked kernel.
    finite: Option<FiniteTests>,
    /// By variable: the first row of a private one.
    pub private_starts: Vec<u32>,
    pub private: Rows,
    /// By variable.
    pub tables: Vec<Option<BufferRange>>,
    /// The narrowest access to shared memory has `1 << shift` bytes, or this is 2.
    pub shared_shift: u32,
    pub only_added_to: Vec<VariableId>,
    /// By block: its sites, and whether any stores to a buffer or an image.
    pub sites: Vec<(Vec<SiteId>, bool)>,
    /// By waiting loop: it holds a workgroup barrier.
    pub waits_at_barrier: Vec<bool>,
}

impl Code {
    /// How many summaries a batch keeps.
    pub fn summaries(&self) -> usize {
        self.summaries.count()
    }
}

/// Varying `Word`s that hold nothing between instructions.
pub(crate) struct Scratch {
    pub index: Slot,
    pub offset: Slot,
    /// Takes what is loaded along with other words but never read.
    pub unread: Slot,
    pub texel: [Slot; 4],
}

pub(crate) struct Block {
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
    /// The steps that running it takes from the budget.
    pub steps: u64,
    /// The offset of the SPIR-V instruction behind the exit.
    pub word: u32,
}

#[repr(u8)]
pub(crate) enum Instruction {
    /// Operations in a row.
    Compute(Vec<(Op, Loop)>),
    ComputeFinite(Box<FiniteTest>),
    Poison(Move, Box<DomainTest>),
    Trap(Box<DomainTest>),
    RequireUniform(CheckId, Slot),
    /// The instructions from here to `RegionEnd` have machine code, with this number.
    Region(usize),
    RegionEnd,
    /// With the load that it stands for, if it is a `Recall`.
    Copy(Move, Option<SiteId>),
    /// With the offset of the SPIR-V branch that it stands for.
    Decide(Slot, Option<Move>, u32),
    /// What follows reads an `OpUndef` or a variable that may be unset.
    StartTracking,
    /// Looks at an index once for all the accesses that use it.
    Summarise(Slot, usize),
    ShiftSummary {
        from: usize,
        addend: Slot,
        to: usize,
    },
    Access(Box<AccessPlan>),
    Barrier {
        site: SiteId,
        stops_workgroup: bool,
    },
    Builtin(Builtin, Slot),
    Subgroup(SubgroupOp, SiteId, Box<Operands>),
    Print(SiteId, Box<Operands>),
    Mark(SiteId, Box<Operands>),
    BufferBytes(VariableId, Box<Operands>),
    ImageSize(VariableId, Box<Operands>),
    Forget(VariableId),
    /// Follows the comparison that gives this value, with its operands and its result.
    Trace(Value, Box<[Slot; 3]>),
}

pub(crate) struct Operands {
    pub args: SmallVec<[Slot; 2]>,
    pub results: SmallVec<[Option<Slot>; 4]>,
    pub word: u32,
}
