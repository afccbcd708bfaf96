//! What differs between compilers.
//!
//! ACO's figures follow Mesa's source: `nir_opt_loop_unroll.c`, `ac_nir.c` and `aco_scheduler.cpp`.
//! NVIDIA's compiler is closed, so its figures are fitted to the counts that its driver reports.

use warpscope_device::{Calculator, Compiler, Footprint};
use warpscope_kernel::{Class, Op};

use super::Demand;
use super::program::File;
use super::unrolling::Shape;

pub(super) struct Habits {
    compiler: Compiler,
    /// Where it keeps uniforms and push constants.
    pub uniforms: File,
    /// Where it keeps other values that are uniform, if they come from a buffer, from a subgroup
    /// operation or round a loop.
    pub uniform_values: File,
    /// An address in a buffer takes two registers, and is not an offset into a descriptor.
    pub wide_addresses: bool,
    /// A texel's coordinates are copied into neighbouring registers.
    pub packs_coordinates: bool,
    /// The largest private array that stays in registers although its index is not constant.
    pub indexed_words: u32,
    /// Short branches become straight code even if they access memory.
    pub predicates_accesses: bool,
    /// It can unroll a loop before those inside it.
    pub unrolls_nests: bool,
    /// It searches for an order of instructions that saves registers.
    pub reorders: bool,
    /// Registers that hold none of the shader's values.
    pub reserved: u32,
}

/// How far a scheduler looks for work to put between a load and its use, in instructions.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub window: usize,
    pub moves: usize,
    /// Loads that are this near are issued back to back.
    pub clause: usize,
}

const NVIDIA: Habits = Habits {
    compiler: Compiler::Nvidia,
    uniforms: File::Operand,
    uniform_values: File::Vector,
    wide_addresses: true,
    packs_coordinates: true,
    indexed_words: 8,
    predicates_accesses: true,
    unrolls_nests: true,
    reorders: true,
    reserved: 1,
};

const ACO: Habits = Habits {
    compiler: Compiler::AcoRdna,
    uniforms: File::Scalar,
    uniform_values: File::Scalar,
    wide_addresses: false,
    packs_coordinates: false,
    indexed_words: 64,
    predicates_accesses: false,
    unrolls_nests: false,
    reorders: false,
    reserved: 0,
};

/// NVIDIA's driver reports no fewer registers.
const NVIDIA_FEWEST: u32 = 16;
/// What it takes beyond the values that are alive, when nothing presses it.
const NVIDIA_SLACK: u32 = 4;
/// ACO's scheduler leaves so many of the registers that it aims at to the allocator.
const ACO_MARGIN: u32 = 2;

impl Habits {
    pub fn of(compiler: Compiler) -> Self {
        match compiler {
            Compiler::Nvidia => NVIDIA,
            Compiler::AcoGcn => Self { compiler, packs_coordinates: true, ..ACO },
            Compiler::AcoRdna | Compiler::AcoRdna4 => Self { compiler, ..ACO },
        }
    }

    /// Whether a loop with constant trips is unrolled whole, unasked.
    pub fn unrolls(&self, trips: usize, shape: Shape) -> bool {
        let size = trips.saturating_mul(shape.instructions);
        let is_small = if self.compiler == Compiler::Nvidia {
            size <= if shape.indexes_private_array { 4000 } else { 1200 }
        } else {
            let most_trips = if shape.loads { 128 } else { 32 };
            trips <= most_trips && (size <= 26 * most_trips || shape.indexes_private_array)
        };
        is_small && !shape.is_nest
    }

    /// The copies that are made of the body of a counted loop which stays a loop.
    pub fn partial_copies(&self, shape: Shape) -> usize {
        let is_short = !shape.is_nest && shape.instructions <= 50;
        if self.compiler == Compiler::Nvidia && is_short { 4 } else { 1 }
    }

    /// Whether an operation on uniform values runs once for a subgroup, in scalar registers.
    pub fn has_scalar_form(&self, op: Op) -> bool {
        let cost = op.cost();
        let is_simple = cost.special + cost.double == 0;
        match self.compiler {
            Compiler::Nvidia => is_simple && is_integer(op),
            Compiler::AcoGcn | Compiler::AcoRdna => is_integer(op),
            Compiler::AcoRdna4 => is_integer(op) || cost.double == 0,
        }
    }

    pub fn reach(&self, class: Class) -> Reach {
        let (moves, clause) = match (self.compiler, class) {
            (Compiler::Nvidia, Class::Shared) => (32, 0),
            (Compiler::Nvidia, _) => (200, 14),
            // ACO has 32, but loads two words of shared memory with one instruction.
            (_, Class::Shared) => (64, 0),
            (_, _) => (144, 14),
        };
        Reach { window: moves * if class == Class::Shared { 2 } else { 4 }, moves, clause }
    }

    /// Both compilers settle on an occupancy first, and then hide latency with the registers that
    /// it leaves. `bare` is the workgroup without its registers.
    pub fn registers(&self, demand: Demand, bare: Footprint, calculator: &Calculator) -> u32 {
        let (unit, budget) =
            (&calculator.multiprocessor, calculator.register_budget(bare.invocations));
        let resident =
            |registers| calculator.occupancy(Footprint { registers, ..bare }).resident_workgroups;
        let most_with_occupancy_of = |registers: u32| {
            let same =
                (registers..=budget).take_while(|&more| resident(more) == resident(registers));
            same.last().unwrap_or(registers)
        };
        let least = demand.least + self.reserved;
        let registers = if self.compiler == Compiler::Nvidia {
            let least = least.max(NVIDIA_FEWEST);
            (demand.eager + NVIDIA_SLACK).clamp(least, most_with_occupancy_of(least))
        } else {
            // It gives up occupancy, down to 7, 6 or 5 subgroups for each 256 registers of a lane.
            let file = unit.registers / unit.partitions / unit.subgroup_size;
            let subgroups =
                (file / 256).max(1) * (7 - u32::from(least >= 25) - u32::from(least >= 29));
            let aim = file / subgroups / unit.register_granule * unit.register_granule;
            let limit = most_with_occupancy_of(least.max(aim)).saturating_sub(ACO_MARGIN);
            demand.eager.min(limit).max(least.max(1)).next_multiple_of(unit.register_granule)
        };
        registers.min(budget)
    }
}

#[rustfmt::skip]
fn is_integer(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Select | Add | Sub | Mul | UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem | SMod
            | And | Or | Xor | Shl | UShr | SShr | UMin | UMax | SMin | SMax | SAbs
            | SignExtend8 | SignExtend16 | BitCount | BitReverse | LowestBit | HighestBit
            | Select64 | Join | SignExtend32 | Low | High | Add64 | Sub64 | Mul64
            | And64 | Or64 | Xor64 | Shl64 | UShr64 | SShr64
    )
}
