//! The issue cycles and the critical path of one subgroup's pass through a block.

use rustc_hash::FxHashSet;
use warpscope_kernel::{
    AccessKind, Class, Function, Instruction, Kind, Op, Site, Storage, Target, Value,
};

use super::loops::Loops;
use super::operations::{Mix, Rates};
use super::weights::Weights;
use super::{BlockCost, Charge, Delay, Home, PrivateAccess, SiteCost, select_sides};

/// Registers allow only so many copies of a loop's body to be in flight.
const MOST_COPIES_IN_FLIGHT: usize = 16;
/// Four loads of neighbouring words become one, which keeps shared memory busy as long as two.
const MERGED_ISSUE: f64 = 0.25;
const MERGED_PORTS: f64 = 0.5;

/// The instructions between two barriers, or a barrier and an end of the block.
#[derive(Default)]
struct Stretch {
    mix: Mix,
    /// The longest chain of dependent instructions, and the longest that waits for the last trip.
    chain: Delay,
    carried: Delay,
    charges: Vec<Charge>,
}

#[derive(Clone, Copy, Default)]
struct Ready {
    /// Values from another stretch are ready at its start.
    stretch: usize,
    chain: Delay,
    carried: Delay,
}

pub(super) struct Scheduler<'a> {
    function: &'a Function,
    loops: &'a Loops,
    weights: &'a Weights<'a>,
    rates: &'a Rates<'a>,
    ready: Vec<Ready>,
    /// The values whose reciprocals have been paid for.
    divisors: FxHashSet<Value>,
    stretches: usize,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        function: &'a Function,
        loops: &'a Loops,
        weights: &'a Weights<'a>,
        rates: &'a Rates<'a>,
    ) -> Self {
        let ready = vec![Ready::default(); function.values.count()];
        Self {
            function,
            loops,
            weights,
            rates,
            ready,
            divisors: FxHashSet::default(),
            stretches: 1,
        }
    }

    pub fn block(&mut self, block: usize, sites: &mut [SiteCost]) -> BlockCost {
        let selects = select_sides(self.function, block).is_some();
        let mut cost = BlockCost { payer: block, selects, ..BlockCost::default() };
        let (mut stretch, mut private) = (Stretch::default(), Vec::new());
        let mut barrier: Option<usize> = None;
        let mut close =
            |this: &mut Self, stretch: Stretch, next: Option<usize>, sites: &mut [SiteCost]| {
                let delay = this.close(block, stretch, &mut cost);
                match std::mem::replace(&mut barrier, next) {
                    Some(site) => sites[site].delay_after = delay,
                    None => cost.delay = delay,
                }
            };
        for instruction in &self.function.blocks[block].instructions {
            let (mut mix, mut delay) = self.rates.instruction(instruction);
            let site = self.function.site_of(instruction);
            let weight = self.weights.of(self.function, instruction);
            if let Some((id, site)) = site {
                sites[id.index()].kept = weight;
                if self.merges(block, instruction, site) {
                    mix = mix.times(MERGED_ISSUE);
                    sites[id.index()].port_share = MERGED_PORTS;
                }
                mix += self.address(block, instruction, site);
            }
            if let Some((more, wait, access)) = self.private(block, instruction) {
                mix += more;
                delay += wait;
                private.extend(access);
            }
            if self.weights.has_three_operands(instruction) {
                mix = Mix::INTEGER;
            }
            let mix = self.divide(block, instruction, weight).unwrap_or(mix.times(weight));
            let delay = if weight > 0.0 { delay } else { Delay::default() };
            self.chain(block, &mut stretch, &instruction.args, &instruction.results, delay);
            self.charge(&mut stretch, instruction.word, mix, delay);
            if let Some((id, site)) = site
                && site.barrier().is_some_and(|barrier| barrier.stops_workgroup())
            {
                close(self, std::mem::take(&mut stretch), Some(id.index()), sites);
            }
        }
        self.terminator(block, selects, &mut stretch);
        close(self, stretch, None, sites);
        BlockCost { private, ..cost }
    }

    /// Divisions of floats by one value share its reciprocal.
    fn divide(&mut self, block: usize, instruction: &Instruction, weight: f64) -> Option<Mix> {
        let Kind::Op(Op::FDiv) = instruction.kind else { return None };
        let (mut mix, divisor) = (Mix::FLOAT.times(weight), instruction.args[1]);
        if self.divisors.insert(divisor) {
            mix += Mix::SPECIAL.times(self.weights.of_values(block, &[divisor]).min(weight));
        }
        Some(mix)
    }

    /// What an access to an invocation's own array takes, unless unrolling makes it a register.
    fn private(
        &self,
        block: usize,
        instruction: &Instruction,
    ) -> Option<(Mix, Delay, Option<PrivateAccess>)> {
        let (site, access) =
            self.function.site_of(instruction).and_then(|(id, it)| Some((id, it.access()?)))?;
        let (Class::Private, Target::Variable(array)) = (access.class, access.target) else {
            return None;
        };
        let (shape, timing) = (access.memory()?, self.rates.timing);
        // The elements that the indices which pass a test can name.
        let places = |counts: &dyn Fn(Value) -> bool| {
            let indices = shape.indices.iter().zip(&instruction.args[1..]);
            let open = indices
                .filter(|&(_, &it)| self.weights.of_values(block, &[it]) > 0.0 && counts(it));
            open.fold(1_u32, |places, (index, _)| {
                places.saturating_mul(index.bound.unwrap_or(1).max(1))
            })
        };
        let (elements, words) = (places(&|_| true), shape.parts.len() as u32);
        let home = match self.function.variable(array).storage {
            _ if self.weights.survival.is_in_memory(array) => Home::Scratch,
            _ if elements == 1 || self.weights.survival.share(instruction) == 0.0 => return None,
            Storage::Table(_) => Home::Table,
            // It is in registers, and each element is compared and selected.
            _ => {
                let selects = f64::from(elements) * f64::from(words + 1);
                return Some((
                    Mix::INTEGER.times(selects),
                    Delay::cycles(f64::from(elements) * timing.arithmetic_latency_cycles),
                    None,
                ));
            }
        };
        let is_load = access.kind == AccessKind::Load;
        // Lanes that move an index in steps, as on a stack, stay near each other.
        let spread = places(&|index| self.loops.varying[index.index()]);
        let is_stepped =
            instruction.args[1..access.first_data()].iter().all(|&it| self.weights.is_stepped(it));
        let places = if is_stepped { spread.isqrt() } else { spread };
        let delay = Delay::cycles(if is_load { timing.l1_latency_cycles } else { 0.0 });
        let access = PrivateAccess { site, home, is_load, words, places };
        Some((Mix::other(words.div_ceil(4).into()), delay, Some(access)))
    }

    fn merges(&self, block: usize, instruction: &Instruction, site: &Site) -> bool {
        let Some((access, memory)) = site.access().and_then(|a| Some((a, a.memory()?))) else {
            return false;
        };
        let last = instruction.args[access.first_data() - 1];
        // A wide load must be aligned, which a compiler cannot know of an index that varies by lane.
        let is_uniform = !self.loops.varying[last.index()];
        (access.class, access.kind) == (Class::Shared, AccessKind::Load)
            && is_uniform
            && memory.indices.last().is_some_and(|index| index.stride == 4)
            && self.weights.steps_by_copy(block, last)
    }

    /// A multiply-add for each index that the copies of a loop do not share.
    fn address(&self, block: usize, instruction: &Instruction, site: &Site) -> Mix {
        let Some(access) = site.access().filter(|access| access.memory().is_some()) else {
            return Mix::default();
        };
        let indices = &instruction.args[1..access.first_data()];
        let each = if access.class == Class::Buffer { Mix::ADDRESS } else { Mix::OFFSET };
        each.times(indices.iter().map(|&index| self.weights.of_values(block, &[index])).sum())
    }

    fn terminator(&mut self, block: usize, selects: bool, stretch: &mut Stretch) {
        let body = &self.function.blocks[block];
        let Some(condition) = body.terminator.condition() else { return };
        let counted =
            self.loops.around(block).next().filter(|inner| inner.counted_exit == Some(block));
        let weight = match counted {
            Some(inner) if !inner.vanishes => 1.0 / inner.copies as f64,
            _ => self.weights.of_values(block, &[condition]).ceil(),
        };
        if let Some(inner) = counted.filter(|inner| !inner.vanishes) {
            // The test runs as seldom as the branch.
            let spared = 1.0 - 1.0 / inner.copies as f64;
            stretch.mix = stretch.mix.times(1.0 - spared / stretch.mix.count().max(1.0));
        }
        let timing = self.rates.timing;
        let cycles =
            if selects { timing.arithmetic_latency_cycles } else { timing.branch_latency_cycles };
        let delay = Delay::cycles(cycles * weight.ceil());
        self.chain(block, stretch, &[condition], &[], delay);
        self.charge(stretch, body.word, Mix::other(weight), delay);
    }

    fn chain(
        &mut self,
        block: usize,
        stretch: &mut Stretch,
        args: &[Value],
        results: &[Value],
        delay: Delay,
    ) {
        let mut ready = Ready { stretch: self.stretches, ..Ready::default() };
        for arg in args.iter().map(|arg| self.ready[arg.index()]) {
            if arg.stretch == self.stretches {
                ready.chain = ready.chain.longer(arg.chain);
                ready.carried = ready.carried.longer(arg.carried);
            }
        }
        ready.chain += delay;
        if self.weights.is_carried(block, args) {
            ready.carried += delay;
        }
        results.iter().for_each(|result| self.ready[result.index()] = ready);
        stretch.chain = stretch.chain.longer(ready.chain);
        stretch.carried = stretch.carried.longer(ready.carried);
    }

    fn charge(&self, stretch: &mut Stretch, word: u32, mix: Mix, delay: Delay) {
        stretch.mix += mix;
        stretch.charges.push(Charge { word, issue: self.rates.cycles(&mix), delay });
    }

    /// Shares the stretch's real cost among its instructions, and gives its delay.
    fn close(&mut self, block: usize, stretch: Stretch, cost: &mut BlockCost) -> Delay {
        self.stretches += 1;
        let copies = self.loops.overlapping_copies(block).min(MOST_COPIES_IN_FLIGHT);
        let issue = self.rates.cycles(&stretch.mix);
        let mut delay = stretch.chain.times(1.0 / copies as f64).longer(stretch.carried);
        // A subgroup has only its own partition's pipes.
        delay.cycles = delay.cycles.max(issue * self.rates.partitions);
        let share = |whole: f64, part: fn(&Charge) -> f64| {
            whole / stretch.charges.iter().map(part).sum::<f64>().max(f64::MIN_POSITIVE)
        };
        let issue_share = share(issue, |charge| charge.issue);
        let cycle_share = share(delay.cycles, |charge| charge.delay.cycles + charge.issue);
        let trip_share = share(delay.trips, |charge| charge.delay.trips);
        cost.issue += issue;
        cost.charges.extend(stretch.charges.iter().map(|charge| Charge {
            word: charge.word,
            issue: charge.issue * issue_share,
            delay: Delay {
                cycles: (charge.delay.cycles + charge.issue) * cycle_share,
                trips: charge.delay.trips * trip_share,
            },
        }));
        delay
    }
}
