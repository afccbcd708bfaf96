//! What a GPU's compiler would make of a kernel: the cost of each block, and the registers.
//!
//! The engine runs the code in the shape of the source. A real compiler unrolls loops, folds
//! addresses and turns short branches into selects, so instructions are weighted by how much of
//! them would survive that.

mod folding;
mod loops;
mod operations;
pub(crate) mod registers;
mod schedule;
mod weights;

use std::ops::{AddAssign, Range};

use warpscope_device::{Multiprocessor, Timing};
use warpscope_kernel::{Function, Kernel, Kind, SiteId, Terminator};

use loops::Loops;
use operations::Rates;
use registers::Survival;
use weights::Weights;

/// The sides of a branch that becomes a select have at most this many instructions together.
const SELECT_INSTRUCTIONS: usize = 6;
/// Stands for a trip to memory where two delays must be compared before the real one is known.
pub(crate) const NOMINAL_TRIP_CYCLES: f64 = 400.0;

/// Time on one subgroup's critical path.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Delay {
    pub cycles: f64,
    /// Waits for buffer or image memory, whose length depends on the caches.
    pub trips: f64,
}

/// One instruction's part of the cost of a subgroup's pass through a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Charge {
    /// The offset of the SPIR-V instruction.
    pub word: u32,
    /// In cycles of a whole multiprocessor.
    pub issue: f64,
    pub delay: Delay,
}

/// Where an invocation's array is, if not in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    Scratch,
    /// With the constants.
    Table,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PrivateAccess {
    pub site: SiteId,
    pub home: Home,
    pub is_load: bool,
    pub words: u32,
    /// The elements that the lanes of a subgroup choose among; 1 if they all name the same.
    pub places: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockCost {
    /// The sum over `charges`.
    pub issue: f64,
    /// Up to the first workgroup barrier.
    pub delay: Delay,
    pub charges: Vec<Charge>,
    pub private: Vec<PrivateAccess>,
    /// It ends in a branch that becomes a select.
    pub selects: bool,
    /// The block whose passes pay for this one: itself, or the one that selects.
    pub payer: usize,
    /// The blocks that run with fewer lanes when its branch diverges.
    pub controls: Range<usize>,
    pub leaves_loop: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SiteCost {
    /// For a workgroup barrier, the delay up to the next one or to the block's end.
    pub delay_after: Delay,
    /// Below 1 where loads of neighbouring words merge into a wider one.
    pub port_share: f64,
    /// Below 1 where a load repeats another, or nothing uses its result.
    pub kept: f64,
}

pub(crate) struct Code {
    pub blocks: Vec<BlockCost>,
    pub sites: Vec<SiteCost>,
}

impl Code {
    pub fn new(
        kernel: &Kernel,
        unit: &Multiprocessor,
        timing: &Timing,
        survival: &Survival,
    ) -> Self {
        let function = &kernel.function;
        let loops = Loops::new(function);
        let weights = Weights::new(function, &loops, survival);
        let rates = Rates::new(kernel, unit, timing);
        let site = SiteCost { delay_after: Delay::default(), port_share: 1.0, kept: 1.0 };
        let mut code = Self { blocks: Vec::new(), sites: vec![site; function.sites.len()] };
        let mut scheduler = schedule::Scheduler::new(function, &loops, &weights, &rates);
        for block in 0..function.blocks.len() {
            let mut cost = scheduler.block(block, &mut code.sites);
            (cost.controls, cost.leaves_loop) = controlled(function, &loops, block);
            code.blocks.push(cost);
        }
        for block in 0..code.blocks.len() {
            let Some(sides) = select_sides(function, block) else { continue };
            for side in sides {
                code.blocks[side].payer = block;
                let issue = std::mem::take(&mut code.blocks[side].issue);
                let delay = std::mem::take(&mut code.blocks[side].delay);
                code.blocks[block].issue += issue;
                code.blocks[block].delay += delay;
            }
        }
        code
    }
}

/// The sides of the block's branch, if they are short, touch no memory and meet again at once.
fn select_sides(function: &Function, block: usize) -> Option<Range<usize>> {
    let Terminator::Branch { edges, .. } = &function.blocks[block].terminator else { return None };
    let sides = block + 1..reconvergence(function, block);
    let is_side = |side: usize| {
        let body = &function.blocks[side];
        edges.iter().any(|edge| edge.target.index() == side)
            && matches!(&body.terminator, Terminator::Jump(edge) if edge.target.index() == sides.end)
            && body.instructions.iter().all(|instruction| match instruction.kind {
                Kind::Op(op) => operations::is_cheap(op),
                kind => !matches!(kind, Kind::Site(_)),
            })
    };
    let instructions = sides.clone().flat_map(|side| &function.blocks[side].instructions);
    let operations = instructions.filter(|instruction| matches!(instruction.kind, Kind::Op(_)));
    let forward = edges.iter().all(|edge| edge.target.index() > block);
    (forward && sides.clone().all(is_side) && operations.count() <= SELECT_INSTRUCTIONS)
        .then_some(sides)
}

/// The first block after this one that no edge from between them jumps over.
fn reconvergence(function: &Function, block: usize) -> usize {
    let farthest = |block: usize| match &function.blocks[block].terminator {
        Terminator::Return => function.blocks.len(),
        other => other.edges().iter().map(|edge| edge.target.index()).fold(block + 1, usize::max),
    };
    let (mut next, mut end) = (block + 1, farthest(block));
    while next < end && end < function.blocks.len() {
        end = end.max(farthest(next));
        next += 1;
    }
    end
}

/// The blocks that a block's branch controls, and whether it leaves a loop.
fn controlled(function: &Function, loops: &Loops, block: usize) -> (Range<usize>, bool) {
    if function.blocks[block].terminator.condition().is_none() {
        return (0..0, false);
    }
    let end = reconvergence(function, block);
    match loops.around(block).next() {
        Some(inner) if end >= inner.blocks.end => (inner.blocks.clone(), true),
        _ => (block + 1..end, false),
    }
}

impl Delay {
    pub fn cycles(cycles: f64) -> Self {
        Self { cycles, trips: 0.0 }
    }

    pub fn with_trips_of(self, trip_cycles: f64) -> f64 {
        self.cycles + self.trips * trip_cycles
    }

    pub fn nominal(self) -> f64 {
        self.with_trips_of(NOMINAL_TRIP_CYCLES)
    }

    pub fn longer(self, other: Self) -> Self {
        if other.nominal() > self.nominal() { other } else { self }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { cycles: self.cycles * factor, trips: self.trips * factor }
    }
}

impl AddAssign for Delay {
    fn add_assign(&mut self, other: Self) {
        self.cycles += other.cycles;
        self.trips += other.trips;
    }
}
