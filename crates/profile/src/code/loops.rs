//! A kernel's loops, and how far a compiler would unroll each.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_kernel::flow::Flow;
use warpscope_kernel::{Class, Edge, Function, Instruction, Kind, Op, Terminator, Value};

/// Loops with a constant count are unrolled whole, up to these trips and instructions.
const MOST_TRIPS: usize = 64;
const MOST_INSTRUCTIONS: usize = 1024;
/// Other small loops are unrolled this many times, if all lanes count to the same end.
const PARTIAL_COPIES: usize = 4;
const SMALL_BODY: usize = 64;

pub(super) struct Loop {
    pub blocks: Range<usize>,
    /// How many loops are around it.
    pub depth: usize,
    /// The copies of the body that unrolling makes.
    pub copies: usize,
    /// Nothing of the loop is left after unrolling.
    pub vanishes: bool,
    /// The header's parameters that are constants in each copy, or that step evenly.
    pub counters: Vec<Value>,
    /// The block with its only exit, where that depends on counters alone.
    pub counted_exit: Option<usize>,
    /// No barrier, branch or buffer write keeps the copies from overlapping.
    pub overlaps: bool,
    parent: Option<usize>,
    /// Instructions after unrolling.
    size: usize,
}

pub(super) struct Loops {
    /// Outer loops come before those inside them.
    all: Vec<Loop>,
    innermost: Vec<Option<usize>>,
    /// By value: whether it can differ between the lanes of a subgroup.
    pub varying: Vec<bool>,
}

/// The block of each computed value, and the instruction unless it is a parameter.
type Definitions<'a> = Vec<Option<(usize, Option<&'a Instruction>)>>;

impl Loops {
    pub fn new(function: &Function) -> Self {
        let mut ranges = Vec::new();
        let mut definitions: Definitions<'_> = vec![None; function.values.count()];
        for (index, block) in function.blocks.iter().enumerate() {
            let targets = block.terminator.edges().iter().map(|edge| edge.target.index());
            ranges.extend(targets.filter(|&target| target <= index).map(|head| head..index + 1));
            block.params.iter().for_each(|param| definitions[param.index()] = Some((index, None)));
            for instruction in &block.instructions {
                for result in &instruction.results {
                    definitions[result.index()] = Some((index, Some(instruction)));
                }
            }
        }
        ranges.sort_by_key(|blocks| blocks.start);
        let varying = super::registers::varying(function, &Flow::of(function)).values;
        let innermost = vec![None; function.blocks.len()];
        let mut loops = Self { all: Vec::new(), innermost, varying };
        for blocks in ranges {
            let parent = loops.innermost[blocks.start];
            loops.innermost[blocks.clone()].fill(Some(loops.all.len()));
            loops.all.push(Loop {
                blocks,
                depth: parent.map_or(0, |parent| loops.all[parent].depth + 1),
                copies: 1,
                vanishes: false,
                counters: Vec::new(),
                counted_exit: None,
                overlaps: false,
                parent,
                size: 0,
            });
        }
        for index in (0..loops.all.len()).rev() {
            loops.unroll(index, function, &definitions);
        }
        loops
    }

    /// The loops around a block, the innermost first.
    pub fn around(&self, block: usize) -> impl Iterator<Item = &Loop> {
        let indices = std::iter::successors(self.innermost[block], |&index| self.all[index].parent);
        indices.map(|index| &self.all[index])
    }

    /// How many copies of a block can be in flight together.
    pub fn overlapping_copies(&self, block: usize) -> usize {
        self.around(block).take_while(|each| each.overlaps).map(|each| each.copies).product()
    }

    /// The loops inside it must have been unrolled.
    fn unroll(&mut self, index: usize, function: &Function, definitions: &Definitions<'_>) {
        let body = Body { function, definitions, blocks: self.all[index].blocks.clone() };
        let own = body.blocks.clone().filter(|&block| self.innermost[block] == Some(index));
        let inner = self.all.iter().filter(|other| other.parent == Some(index));
        let flat = inner.clone().all(|other| other.vanishes);
        let size =
            own.clone().map(|block| function.blocks[block].instructions.len()).sum::<usize>()
                + inner.clone().map(|other| other.size).sum::<usize>();
        let exit = body.only_exit();
        let straight = inner.clone().all(|other| other.overlaps && other.vanishes)
            && own.clone().all(|block| Some(block) == exit || body.runs_straight(block));
        let this = &mut self.all[index];
        let constant = exit.and_then(|exit| body.constant_trips(exit));
        if let Some((trips, counters)) = constant.filter(|(n, _)| n * size <= MOST_INSTRUCTIONS) {
            (this.copies, this.vanishes, this.counted_exit) = (trips.max(1), true, exit);
            this.counters = counters;
        } else if flat && size <= SMALL_BODY {
            let counters = body.even_counters();
            let test = exit.and_then(|exit| body.terminator(exit).condition());
            let is_uniform = test.is_some_and(|test| !self.varying[test.index()]);
            let copies = if is_uniform { PARTIAL_COPIES } else { 1 };
            if exit.is_some_and(|exit| body.exit_is_counted(exit, &counters)) {
                (this.copies, this.counters, this.counted_exit) = (copies, counters, exit);
            }
        }
        this.overlaps = straight && this.counted_exit.is_some() && !body.has_ordering();
        this.size = size * this.copies;
    }
}

struct Body<'a> {
    function: &'a Function,
    definitions: &'a Definitions<'a>,
    blocks: Range<usize>,
}

impl<'a> Body<'a> {
    fn terminator(&self, block: usize) -> &'a Terminator {
        &self.function.blocks[block].terminator
    }

    fn instructions(&self) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        self.function.blocks[self.blocks.clone()].iter().flat_map(|block| &block.instructions)
    }

    fn params(&self) -> &'a [Value] {
        &self.function.blocks[self.blocks.start].params
    }

    fn edge_from(&self, block: usize) -> Option<&'a Edge> {
        self.terminator(block).edges().iter().find(|edge| edge.target.index() == self.blocks.start)
    }

    fn only_exit(&self) -> Option<usize> {
        let leaves = |&block: &usize| {
            let edges = self.terminator(block).edges();
            edges.is_empty() || edges.iter().any(|edge| edge.target.index() >= self.blocks.end)
        };
        let mut exits = self.blocks.clone().filter(leaves);
        exits.next().filter(|_| exits.next().is_none())
    }

    fn runs_straight(&self, block: usize) -> bool {
        self.terminator(block).condition().is_none()
            || super::select_sides(self.function, block).is_some()
    }

    /// A barrier, or a write that later loads may have to wait for.
    fn has_ordering(&self) -> bool {
        self.instructions().filter_map(|each| self.function.site_of(each)).any(|(_, site)| {
            let global = |class| !matches!(class, Class::Private | Class::Shared);
            site.barrier().is_some()
                || site
                    .access()
                    .is_some_and(|access| access.kind.may_write() && global(access.class))
        })
    }

    fn is_invariant(&self, value: Value) -> bool {
        self.definitions[value.index()].is_none_or(|(block, _)| !self.blocks.contains(&block))
    }

    /// The instruction behind a value, seen through copies.
    fn source(&self, mut value: Value) -> (Value, Option<&'a Instruction>) {
        loop {
            match self.definitions[value.index()].and_then(|(_, instruction)| instruction) {
                Some(copy) if matches!(copy.kind, Kind::Keep | Kind::Recall(_)) => {
                    value = copy.args[0];
                }
                instruction => return (value, instruction),
            }
        }
    }

    fn even_counters(&self) -> Vec<Value> {
        let Some(back) = self.edge_from(self.blocks.end - 1) else { return Vec::new() };
        let steps = |&(&param, &next): &(&Value, &Value)| {
            self.source(next).1.is_some_and(|step| {
                matches!(step.kind, Kind::Op(Op::Add | Op::Sub)) && self.compares(step, &[param])
            })
        };
        self.params().iter().zip(&back.args).filter(steps).map(|(param, _)| *param).collect()
    }

    /// Whether the instruction combines one of the counters with something invariant.
    fn compares(&self, instruction: &Instruction, counters: &[Value]) -> bool {
        let is_counter = |&value: &Value| counters.contains(&self.source(value).0);
        instruction.args.iter().any(is_counter)
            && instruction.args.iter().any(|&value| self.is_invariant(self.source(value).0))
    }

    fn exit_is_counted(&self, exit: usize, counters: &[Value]) -> bool {
        let test = self.terminator(exit).condition().and_then(|value| self.source(value).1);
        test.is_some_and(|test| matches!(test.kind, Kind::Op(_)) && self.compares(test, counters))
    }

    /// Runs the loop on constants alone. Gives its trips, and the parameters that stayed known.
    fn constant_trips(&self, exit: usize) -> Option<(usize, Vec<Value>)> {
        let Terminator::Branch { condition, edges } = self.terminator(exit) else { return None };
        let leaves_when = u64::from(edges[0].target.index() >= self.blocks.end);
        let mut edge = (0..self.blocks.start).rev().find_map(|block| self.edge_from(block))?;
        let mut known = FxHashMap::default();
        let bits = |known: &FxHashMap<Value, u64>, value: &Value| {
            self.function.values.bits(*value).or_else(|| known.get(value).copied())
        };
        for trip in 0..=MOST_TRIPS {
            let params = self.params().iter().zip(&edge.args);
            known = params.filter_map(|(param, arg)| Some((*param, bits(&known, arg)?))).collect();
            for instruction in self.instructions() {
                let args = instruction.args.iter().map(|arg| bits(&known, arg));
                let result = match (instruction.kind, args.collect::<Option<Vec<_>>>()) {
                    (Kind::Op(op), Some(args)) => op.evaluate(&args),
                    (Kind::Keep | Kind::Recall(_), Some(args)) => args[0],
                    _ => continue,
                };
                known.extend(instruction.results.first().map(|value| (*value, result)));
            }
            if bits(&known, condition)? == leaves_when {
                let counters = self.params().iter().filter(|param| known.contains_key(param));
                let tests_last = exit + 1 == self.blocks.end;
                return Some((trip + usize::from(tests_last), counters.copied().collect()));
            }
            edge = self.edge_from(self.blocks.end - 1)?;
        }
        None
    }
}
