//! Watches an unchecked run: which paths it takes, what it compares, and what it overruns.

use rustc_hash::FxHashMap;
use warpscope_engine::{
    AccessEvent, Arrival, Batch, Bound, Interests, Mask, Observer, Overrun, Place,
};
use warpscope_kernel::dependence::{Dependence, Guard};
use warpscope_kernel::flow::Loop;
use warpscope_kernel::{BlockId, Class, Kernel, Op, SiteId, Value};
use warpscope_memory::AllocationId;

/// An index or a coordinate this large is a negative one, which no size would make right.
const NEGATIVE: u32 = 1 << 31;

/// The operands of a comparison are looked at this often, and after that ever more rarely.
const LOOKS: u64 = 32;

/// What the runs of one dispatch step did.
#[derive(Clone, Default)]
pub struct Trace {
    pub invocations: u64,
    pub blocks: Vec<BlockTrace>,
    pub sites: Vec<SiteTrace>,
    pub comparisons: FxHashMap<Value, Compared>,
    /// Part of a workgroup missed a barrier.
    pub has_split_barrier: bool,
}

#[derive(Clone, Copy, Default)]
pub struct BlockTrace {
    /// How often an invocation entered it.
    pub lanes: u64,
    /// How many of those took its branch's first edge.
    pub taken: u64,
    /// The invocations of one batch went both ways.
    pub is_split: bool,
}

#[derive(Clone, Copy, Default)]
pub struct SiteTrace {
    /// The accesses that were in bounds.
    pub lanes: u64,
    /// The same for two sites at which each invocation touches the same addresses.
    pub digest: u64,
    /// It read shared memory that another invocation had written.
    pub communicates: bool,
    pub overran: bool,
    /// It chose an element past the end of a descriptor array.
    pub lacks_descriptor: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Compared {
    events: u64,
    /// Whether it ever failed, and whether it ever held.
    pub outcomes: [bool; 2],
    /// It did both within one batch.
    pub is_split: bool,
    /// The operands whose difference was nearest to zero, lowest and highest.
    pub nearest: [f64; 2],
    pub lowest: [f64; 2],
    pub highest: [f64; 2],
}

/// An overrun that a larger resource would cure.
pub struct Shortage {
    pub site: SiteId,
    pub allocation: AllocationId,
    pub axis: usize,
    /// The least factor by which that axis must grow.
    pub factor: f64,
}

impl Trace {
    pub fn new(kernel: &Kernel) -> Self {
        Self {
            blocks: vec![BlockTrace::default(); kernel.function.blocks.len()],
            sites: vec![SiteTrace::default(); kernel.function.sites.len()],
            ..Self::default()
        }
    }

    /// How often an invocation took an edge of a conditional branch.
    pub fn took(&self, Guard { block, edge }: Guard) -> u64 {
        let BlockTrace { lanes, taken, .. } = self.blocks[block];
        if edge == 0 { taken } else { lanes.saturating_sub(taken) }
    }

    /// How often a loop went round, on average, once it was entered. `None` if it never was.
    pub fn passes(&self, graph: &Dependence<'_>, around: Loop) -> Option<f64> {
        let back = graph.flow.incoming[around.header].last()?;
        let rounds = match graph.condition(back.block) {
            Some(_) => self.took(Guard { block: back.block, edge: back.edge }),
            None => self.blocks[back.block].lanes,
        };
        let entries = self.blocks[around.header].lanes.checked_sub(rounds).filter(|it| *it > 0)?;
        // A loop that tests at its end has made one pass before it first goes round.
        let first = f64::from(u8::from(graph.condition(back.block).is_some()));
        Some(first + rounds as f64 / entries as f64)
    }
}

/// The number that a comparison's operand is. Words count as signed, since one that has wrapped
/// round is more likely to be a small negative number than a huge one.
pub fn operand(op: Op, bits: u64) -> f64 {
    match op {
        Op::FEq | Op::FNe | Op::FLess | Op::FLessEq => f32::from_bits(bits as u32).into(),
        Op::DEq | Op::DNe | Op::DLess | Op::DLessEq => f64::from_bits(bits),
        Op::Eq | Op::Ne | Op::ULess | Op::ULessEq | Op::SLess | Op::SLessEq => (bits as i32).into(),
        _ => bits as i64 as f64,
    }
}

pub struct Tracer<'t, 'a> {
    kernel: &'a Kernel,
    graph: &'t Dependence<'a>,
    trace: &'t mut Trace,
    /// By workgroup slot and word of shared memory: one more than the invocation that last wrote it.
    writers: Vec<Vec<u16>>,
    pub shortages: Vec<Shortage>,
    /// The work that the engine's steps leave out, in steps: these accesses go lane by lane.
    pub extra_steps: u64,
}

impl<'t, 'a> Tracer<'t, 'a> {
    pub fn new(kernel: &'a Kernel, graph: &'t Dependence<'a>, trace: &'t mut Trace) -> Self {
        Self { kernel, graph, trace, writers: Vec::new(), shortages: Vec::new(), extra_steps: 0 }
    }

    fn follow_shared(&mut self, batch: &Batch, event: &AccessEvent<'_>, writes: bool) {
        let site = &mut self.trace.sites[event.site.index()];
        let writers = &mut self.writers[batch.slot as usize];
        for lane in event.lanes.lanes() {
            let own = (batch.first_lane as usize + lane + 1) as u16;
            let address = event.address(lane);
            for extent in event.extents {
                let words = (address + extent.start) as usize / 4
                    ..(address + extent.end).div_ceil(4) as usize;
                for writer in writers.get_mut(words).unwrap_or_default() {
                    site.communicates |= ![0, own].contains(writer);
                    *writer = if writes { own } else { *writer };
                }
            }
        }
    }
}

impl Observer for Tracer<'_, '_> {
    fn interests(&self) -> Interests {
        Interests { control_flow: true, ..Interests::default() }
    }

    fn start(&mut self, batch: &Batch, count: u32) {
        let slot = batch.slot as usize;
        self.writers.resize(self.writers.len().max(slot + 1), Vec::new());
        self.writers[slot] = vec![0; self.kernel.function.shared_bytes.div_ceil(4) as usize];
        self.trace.invocations += u64::from(count * self.kernel.geometry.invocations);
    }

    fn block(&mut self, _: &Batch, block: BlockId, lanes: &Mask) {
        self.trace.blocks[block.index()].lanes += u64::from(lanes.count());
    }

    fn branch(&mut self, _: &Batch, block: BlockId, lanes: &Mask, taken: &Mask) {
        // A condition that is the same for the whole batch is kept in its first lane alone.
        let condition = self.graph.condition(block.index());
        let is_uniform =
            condition.and_then(|it| self.kernel.registers[it.index()]).is_some_and(|it| it.uniform);
        let taken = if is_uniform && !taken.is_empty() { lanes } else { taken };
        let block = &mut self.trace.blocks[block.index()];
        block.taken += u64::from(taken.count());
        block.is_split |= !taken.is_empty() && taken != lanes;
    }

    fn comparison(
        &mut self,
        value: Value,
        lanes: &Mask,
        holds: &Mask,
        operands: &dyn Fn(usize) -> [u64; 2],
    ) {
        let compared = self.trace.comparisons.entry(value).or_default();
        let outcomes = [holds != lanes, !holds.is_empty()];
        compared.outcomes = [0, 1].map(|at| compared.outcomes[at] | outcomes[at]);
        compared.is_split |= outcomes == [true; 2];
        compared.events += 1;
        let is_due = compared.events <= LOOKS || compared.events.is_power_of_two();
        let Some((op, _)) = self.graph.operation(value).filter(|_| is_due) else { return };
        let is_uniform = self.kernel.registers[value.index()].is_some_and(|it| it.uniform);
        let looked_at = if is_uniform { 1 } else { lanes.count() };
        let difference = |[a, b]: [f64; 2]| a - b;
        for (position, lane) in lanes.lanes().take(looked_at as usize).enumerate() {
            let pair = operands(lane).map(|bits| operand(op, bits));
            let is_first =
                (compared.events == 1 && position == 0) || difference(compared.nearest).is_nan();
            if is_first || difference(pair).abs() < difference(compared.nearest).abs() {
                compared.nearest = pair;
            }
            if is_first || difference(pair) < difference(compared.lowest) {
                compared.lowest = pair;
            }
            if is_first || difference(pair) > difference(compared.highest) {
                compared.highest = pair;
            }
        }
        self.extra_steps += u64::from(looked_at / 8);
    }

    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        let Some(access) = self.kernel.function.site(event.site).access() else { return };
        let (lanes, site) =
            (u64::from(event.lanes.count()), &mut self.trace.sites[event.site.index()]);
        site.lanes += lanes;
        self.extra_steps += match access.class {
            Class::Image | Class::Texture => lanes,
            _ if access.kind.is_atomic() => lanes / 2,
            Class::Uniform => 0,
            _ => lanes / 32,
        };
        match event.place {
            Place::Shared if access.kind.may_write() || !site.communicates => {
                self.follow_shared(batch, event, access.kind.may_write());
            }
            Place::Allocation(_) if matches!(access.class, Class::Buffer | Class::Image) => {
                let first = (batch.first_group << 16) + u64::from(batch.first_lane);
                for lane in event.lanes.lanes() {
                    let address = u64::from(event.address(lane)) + 1;
                    let invocation = 2 * (first + lane as u64) + 1;
                    site.digest = site.digest.wrapping_add(address.wrapping_mul(invocation));
                }
            }
            _ => {}
        }
    }

    fn overrun(&mut self, _: &Batch, overrun: &Overrun<'_>) {
        let site = overrun.site;
        self.trace.sites[site.index()].overran = true;
        self.extra_steps += 16;
        if overrun.indices.iter().any(|&index| index >= NEGATIVE) {
            return;
        }
        let mut add = |allocation: AllocationId, axis: usize, needed: f64, extent: u32| {
            let factor = needed / f64::from(extent.max(1));
            let is_same =
                |it: &&mut Shortage| (it.site, it.allocation, it.axis) == (site, allocation, axis);
            match self.shortages.iter_mut().find(is_same) {
                Some(known) => known.factor = known.factor.max(factor),
                None => self.shortages.push(Shortage { site, allocation, axis, factor }),
            }
        };
        match overrun.bound {
            Bound::End { offset, bytes, allocation: Some(allocation) }
                if offset < NEGATIVE.into() =>
            {
                add(allocation.id(), 0, offset as f64 + 1.0, bytes);
            }
            Bound::Image { size, levels, allocation } => {
                let at = |position: usize| overrun.indices.get(position).copied().unwrap_or(0);
                if at(3) >= levels {
                    return add(allocation.id(), 0, f64::from(at(3) - levels + 1).exp2(), 1);
                }
                for axis in (0..3).filter(|&axis| at(axis) >= size[axis]) {
                    add(allocation.id(), axis, f64::from(at(axis)) + 1.0, size[axis]);
                }
            }
            Bound::Descriptor { element, .. } => {
                self.trace.sites[site.index()].lacks_descriptor |= element < NEGATIVE;
            }
            _ => {}
        }
    }

    fn release(&mut self, _: &Batch, _: &[Arrival], complete: bool) {
        self.trace.has_split_barrier |= !complete;
    }
}
