//! Divides blocks into segments, which become machine code, and the instructions between them.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_kernel::{self as ir, Kernel, Kind, Source, Storage, Type, Value, VariableId};
use warpscope_lanes::Slot;
use warpscope_native::{self as native, Compiler, Graph, Guess, Home, Progression, SegmentId};

use super::guesses::progressions;
use super::indirect::indirect;
use super::numeric::tested_in;
use super::proofs::Proofs;
use super::{Candidate, Code, Instruction};
use crate::access::UNSET;

/// About how many machine instructions a load or store takes, and how many cycles.
const ACCESS_WORK: u32 = 12;
const ACCESS_LATENCY: u32 = 20;
/// The same for one that moves a whole vector, with no address for each lane.
const VECTOR_ACCESS: (u32, u32) = (3, 6);
/// The instructions that a processor can hold while they wait for their operands.
const WINDOW: u32 = 96;
/// Past this a segment's loop no longer fits the cache of decoded instructions.
const MOST_WORK: u32 = 600;

pub(crate) struct Segment {
    pub id: SegmentId,
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    pub shared_variables: Vec<VariableId>,
    pub has_local_arrays: bool,
    /// The same work, for what the machine code cannot do.
    pub fallback: Vec<Instruction>,
}

pub(super) struct Divider<'k> {
    kernel: &'k Kernel,
    code: &'k Code,
    accesses: FxHashMap<(usize, usize), &'k Candidate>,
    /// By value.
    uses: Vec<u32>,
    guesses: Vec<Option<Progression>>,
    proofs: Proofs<'k>,
    /// The accesses whose memory is fetched ahead. Each starts a segment.
    distant: FxHashSet<(usize, usize)>,
    follows_undefined: bool,
}

impl<'k> Divider<'k> {
    pub fn new(
        kernel: &'k Kernel,
        code: &'k Code,
        accesses: impl Iterator<Item = &'k Candidate>,
        is_large: impl Fn(Home) -> bool,
        follows_undefined: bool,
    ) -> Self {
        let accesses: FxHashMap<_, _> = accesses.map(|access| (access.at, access)).collect();
        let large = accesses.values().copied().filter(|access| is_large(access.access.home));
        let distant = indirect(kernel, &code.slots, large);
        let (uses, guesses) = (kernel.function.use_counts(), progressions(kernel, &code.slots));
        let proofs = Proofs::of_prologue(kernel, &code.slots);
        Self { kernel, code, accesses, uses, guesses, proofs, distant, follows_undefined }
    }

    /// Where the segment that starts at this position ends.
    pub fn segment_end(&self, block: usize, start: usize) -> usize {
        let instructions = &self.kernel.function.blocks[block].instructions;
        let (mut earlier, mut ready) = (Vec::<&Candidate>::new(), FxHashMap::default());
        let (mut work, mut path) = (0, 0);
        for (position, instruction) in instructions.iter().enumerate().skip(start) {
            let access = self.accesses.get(&(block, position)).copied();
            let Some((own_work, latency)) = self.cost(instruction, access) else {
                return position;
            };
            if let Some(access) = access {
                let is_clear = earlier.iter().all(|before| may_follow(before, access));
                if !is_clear || position > start && self.distant.contains(&access.at) {
                    return position;
                }
                earlier.push(access);
            }
            let is_uniform = |&arg: &Value| self.code.slots.operand(arg).is_uniform();
            if instruction.args.iter().all(is_uniform) && !access.is_some_and(Candidate::is_private)
            {
                continue;
            }
            let operands = instruction.args.iter().filter_map(|arg| ready.get(arg).copied());
            let done = operands.max().unwrap_or(0) + latency;
            ready.extend(instruction.results.iter().map(|&result| (result, done)));
            (work, path) = (work + own_work, path.max(done));
            // A long chain of dependent operations keeps the next vector's from starting.
            let waits = path * work.min(WINDOW) / WINDOW > work + 8;
            if position > start && (waits || work > MOST_WORK) {
                return position;
            }
        }
        instructions.len()
    }

    /// Its work and its latency, if a segment can hold it.
    fn cost(
        &self,
        instruction: &ir::Instruction,
        access: Option<&Candidate>,
    ) -> Option<(u32, u32)> {
        let values = &self.kernel.function.values;
        let suits = |&value: &Value| {
            values.type_of(value) != Type::Double && values.source(value) != Source::Undefined
        };
        match instruction.kind {
            _ if !instruction.args.iter().chain(&instruction.results).all(suits) => None,
            Kind::Op(op) => native::latency(op).map(|latency| (latency.div_ceil(4), latency)),
            Kind::Keep | Kind::Recall(_) | Kind::Poison(_) | Kind::Trap(_) => Some((1, 1)),
            Kind::Decide => Some((0, 0)),
            _ if access.is_some_and(|it| self.is_in_vectors(it)) => Some(VECTOR_ACCESS),
            _ => access.map(|_| (ACCESS_WORK, ACCESS_LATENCY)),
        }
    }

    fn is_in_vectors(&self, access: &Candidate) -> bool {
        let is_uniform = |&index: &Value| self.code.slots.operand(index).is_uniform();
        access.is_private() && access.indices.iter().all(is_uniform)
    }

    /// A segment that only asks for the memory of the access at this position. The processor would
    /// otherwise wait for a few lanes' cache misses at a time.
    pub fn fetch_ahead(&self, compiler: &mut Compiler, at: (usize, usize)) -> Option<Segment> {
        let (access, mut graph) = (self.accesses[self.distant.get(&at)?], compiler.graph());
        let indices =
            access.indices.iter().map(|&index| graph.input(self.code.slots.operand(index)));
        let indices: Vec<_> = indices.collect();
        graph.prefetch(&access.access, &indices);
        let (inputs, outputs, shared_variables, has_local_arrays, fallback) = Default::default();
        Some(Segment {
            id: compiler.compile(None, graph),
            inputs,
            outputs,
            shared_variables,
            has_local_arrays,
            fallback,
        })
    }

    pub fn compile(
        &self,
        compiler: &mut Compiler,
        block: usize,
        range: Range<usize>,
        fallback: Vec<Instruction>,
    ) -> Segment {
        let instructions = &self.kernel.function.blocks[block].instructions[range.clone()];
        let accesses: Vec<_> = range.map(|at| self.accesses.get(&(block, at)).copied()).collect();
        let (general, outputs) = self.graph(compiler.graph(), instructions, &accesses, false);
        let has_local_arrays = accesses.iter().flatten().any(|access| access.is_private());
        let guesses = accesses.iter().flatten().any(|access| !access.is_private());
        let quick = guesses.then(|| self.graph(compiler.graph(), instructions, &accesses, true).0);

        let shared = accesses.into_iter().flatten().filter(|access| access.is_shared());
        let mut shared_variables: Vec<_> = shared.map(|access| access.variable).collect();
        shared_variables.sort();
        shared_variables.dedup();
        let inputs = general.inputs().to_vec();
        let id = compiler.compile(quick.filter(Graph::has_guessed), general);
        Segment { id, inputs, outputs, shared_variables, has_local_arrays, fallback }
    }

    /// With the slots that it writes. `accesses` is by instruction.
    fn graph(
        &self,
        mut graph: Graph,
        instructions: &[ir::Instruction],
        accesses: &[Option<&Candidate>],
        guesses: bool,
    ) -> (Graph, Vec<Slot>) {
        let (function, slots) = (&self.kernel.function, &self.code.slots);
        if self.follows_undefined {
            graph.reserve_for_unset(UNSET);
        }
        let mut uses_within: FxHashMap<Value, u32> = FxHashMap::default();
        for &arg in instructions.iter().flat_map(|instruction| &instruction.args) {
            *uses_within.entry(arg).or_default() += 1;
        }

        let proofs = self.proofs.and_segment(instructions);
        let with_guess = |graph: &mut Graph, value: Value, node| {
            if let Some(progression) = self.guesses[value.index()].filter(|_| guesses) {
                let is_proven = proofs.progression(value) == Some(progression);
                graph.guess(node, Guess { progression, is_proven });
            }
            node
        };
        let tested = if function.is_checked { tested_in(instructions) } else { Default::default() };
        let (mut nodes, mut outputs) = (FxHashMap::default(), Vec::new());
        for (instruction, access) in instructions.iter().zip(accesses) {
            let mut operands = |graph: &mut Graph, values: &[Value]| -> Vec<_> {
                let mut first_use = |value| match function.values.bits(value) {
                    Some(1) if function.values.type_of(value) == Type::Bool => graph.constant(!0),
                    Some(bits) => graph.constant(bits as u32),
                    None => {
                        let input = graph.input(slots.operand(value));
                        with_guess(graph, value, input)
                    }
                };
                values.iter().map(|&v| *nodes.entry(v).or_insert_with(|| first_use(v))).collect()
            };
            let args = operands(&mut graph, &instruction.args);
            let results = match (instruction.kind, access) {
                (Kind::Op(op), _) => {
                    let result = graph.operation(op, &args);
                    let is_tested = tested.contains(&instruction.results[0]);
                    if let Some(float) = op.float_result().filter(|_| is_tested) {
                        graph.require_finite(result, float);
                    }
                    vec![result]
                }
                (Kind::Poison(_), _) => {
                    graph.forbid(args[1]);
                    args
                }
                (Kind::Trap(_), _) => {
                    graph.forbid(args[0]);
                    continue;
                }
                (_, Some(access)) => {
                    let indices = operands(&mut graph, &access.indices);
                    if access.stores {
                        let values = &args[args.len() - access.access.parts.len()..];
                        match access.adds {
                            true => graph.add_to_shared(&access.access, &indices, values[0]),
                            false => graph.store(&access.access, &indices, values),
                        }
                        continue;
                    }
                    let is_neighbour = |other: &&Candidate| {
                        !other.stores
                            && other.shares_element(access)
                            && (1..16).contains(&other.access.offset.abs_diff(access.access.offset))
                    };
                    let looked_up = match &function.variable(access.variable).storage {
                        Storage::Table(words) => graph.look_up(words, &access.access, &indices),
                        _ => None,
                    };
                    let has_neighbours = accesses.iter().flatten().any(is_neighbour);
                    looked_up
                        .unwrap_or_else(|| graph.load(&access.access, &indices, has_neighbours))
                }
                (Kind::Keep, _) => match slots.find(instruction.results[0]) {
                    Some(slot) => vec![graph.keep(slot, args[0])],
                    None => args,
                },
                _ => args,
            };
            for (&result, node) in instruction.results.iter().zip(results) {
                nodes.insert(result, with_guess(&mut graph, result, node));
                if self.uses[result.index()] > uses_within.get(&result).copied().unwrap_or(0) {
                    outputs.push(slots.operand(result));
                    graph.output(slots.operand(result), node);
                }
            }
        }
        (graph, outputs)
    }
}

/// A segment takes a vector of lanes at a time. Ending it keeps the whole batch in step, as
/// shaders that lack their subgroup barriers expect.
fn may_follow(before: &Candidate, after: &Candidate) -> bool {
    match (before.stores, after.stores) {
        // No other lane sees a local array, and the graph forwards a store at a constant index.
        (true, false) if before.is_private() && before.may_meet(after) => {
            before.indices.is_empty() && after.indices.is_empty()
        }
        _ if before.is_private() || after.is_private() => true,
        _ if before.adds || after.adds => before.adds == after.adds || !before.may_meet(after),
        // Its loads come before its stores, and two bindings may be one buffer.
        (true, false) => (before.is_shared() || after.is_shared()) && !before.may_meet(after),
        (_, true) => !before.may_meet(after) || before.shares_element(after),
        (false, false) => true,
    }
}
