//! From a kernel to the sketch of its machine code, by running it on what is constant.
//!
//! That one walk unrolls loops, drops dead branches, turns short ones into selects, shares equal
//! expressions and moves private arrays to registers. This file follows the control flow.

mod arithmetic;
mod memory;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_kernel::flow::{Flow, Loop};
use warpscope_kernel::{self as kernel, Function, Kind, Terminator, Type, VariableId};
use warpscope_shader::Shader;

use self::memory::{Epochs, Slots};
use super::super::loops::Loops;
use super::habits::Habits;
use super::program::{Block, Edge, File, Id, Ids, Made, Node, Program, Unit};
use super::uniformity::{self, Varying};
use super::unrolling::Unroller;

/// No loop is unrolled past this many instructions in all.
const MOST_INSTRUCTIONS: usize = 60_000;
/// The sides of a branch that becomes selects have at most this many together.
const SELECT_INSTRUCTIONS: usize = 8;

/// What makes two instructions equal, besides their arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Pure(Kind),
    /// An address in a variable, if it is in one.
    Address(Option<VariableId>),
    /// A word at this offset from an address, or a texel; in this epoch of its memory.
    Load(Option<VariableId>, u32, u32),
}

/// A way into a block of the kernel that has been found, and not yet followed.
struct Arrival {
    from: usize,
    args: Vec<Id>,
    slots: Slots,
}

/// What can have another value on each way into a block.
enum Merged {
    Param(kernel::Value),
    Slot(memory::Slot),
}

struct Expander<'a> {
    shader: &'a Shader,
    function: &'a Function,
    flow: &'a Flow,
    habits: &'a Habits,
    unroller: &'a Unroller<'a>,
    loops: &'a Loops,
    varies: &'a Varying,
    /// The private arrays that are known to live in memory.
    in_memory: &'a FxHashSet<VariableId>,

    program: Program,
    /// By the kernel's value: what it is in the latest copy of its block.
    current: Vec<Option<Id>>,
    /// By the kernel's block.
    arrivals: Vec<Vec<Arrival>>,
    /// The kernel's block that is being copied.
    origin: usize,
    /// The headers of the loops that stay loops, the innermost last.
    open_loops: Vec<usize>,
    /// The exits that partial unrolling leaves out of the copy in hand.
    skipped_exits: Vec<(usize, Loop)>,
    /// The instructions that have been copied.
    copied: usize,
    /// The condition of the latest branch of the last block that became selects.
    guard: Option<Id>,
    constants: FxHashMap<u64, Id>,
    /// With the block of each.
    known: FxHashMap<(Key, Ids), (Ids, usize)>,
    /// The values that are another plus a constant.
    sums: FxHashMap<Id, (Id, u32)>,
    /// The loads that others of the same 16 bytes can join: their block, and their place in it.
    wide_loads: FxHashMap<(Key, Ids), (usize, usize)>,
    slots: Slots,
    epochs: Epochs,
    /// The private arrays that turned out to have an index which is not constant.
    indexed: FxHashSet<VariableId>,
}

pub(super) fn expand(shader: &Shader, function: &Function, habits: &Habits) -> Program {
    let flow = &Flow::of(function);
    let unroller = &Unroller::new(shader, function, flow, habits);
    let (loops, varies) = (&Loops::new(function), &uniformity::varying(function, flow));
    let mut in_memory = memory::too_large(function);
    loop {
        let count = function.blocks.len();
        let mut this = Expander {
            shader,
            function,
            flow,
            habits,
            unroller,
            loops,
            varies,
            in_memory: &in_memory,
            program: Program {
                blocks: vec![Block::default()],
                copies: vec![0; count],
                in_memory: in_memory.iter().copied().collect(),
                ..Program::default()
            },
            current: vec![None; function.values.count()],
            arrivals: (0..count).map(|_| Vec::new()).collect(),
            origin: 0,
            open_loops: Vec::new(),
            skipped_exits: Vec::new(),
            copied: 0,
            guard: None,
            constants: FxHashMap::default(),
            known: FxHashMap::default(),
            sums: FxHashMap::default(),
            wide_loads: FxHashMap::default(),
            slots: Slots::default(),
            epochs: Epochs::default(),
            indexed: FxHashSet::default(),
        };
        this.copy_block(0);
        this.walk(1..count);
        let Expander { program, mut indexed, .. } = this;
        indexed.retain(|&array| memory::private_words(function, array) > habits.indexed_words);
        if indexed.is_empty() {
            return program;
        }
        in_memory.extend(indexed);
    }
}

impl Expander<'_> {
    fn walk(&mut self, blocks: Range<usize>) {
        let mut index = blocks.start;
        while index < blocks.end {
            let around = self.flow.loop_at(index);
            match around {
                _ if self.arrivals[index].is_empty() => {}
                Some(around) => self.copy_loop(around),
                None => self.follow(index),
            }
            index = around.map_or(index, |around| around.latch) + 1;
        }
    }

    fn follow(&mut self, index: usize) {
        self.enter(index);
        self.copy_block(index);
    }

    fn copy_loop(&mut self, around: Loop) {
        // What an earlier copy of the loop computed says nothing about this one.
        for block in &self.function.blocks[around.header..=around.latch] {
            block.definitions().for_each(|value| self.current[value.index()] = None);
        }
        let shape = self.unroller.shape(around, &|value| self.bits_of(value));
        let size = shape.instructions.saturating_mul(shape.trips.unwrap_or(1));
        let fits =
            self.copied.max(self.program.values.len()).saturating_add(size) < MOST_INSTRUCTIONS;
        if fits && self.unroller.vanishes(around, shape) {
            self.copy_trips(around, shape.trips.unwrap_or(0) + 1);
            self.arrivals[around.header].clear();
            return;
        }
        let exit = self.loops.around(around.header).next().and_then(|it| it.counted_exit);
        let exit = exit.filter(|_| fits && self.unroller.may_unroll(around));
        self.copy_as_loop(around, exit.map(|exit| (exit, self.habits.partial_copies(shape))));
    }

    /// `partly` has the block of a counted exit, and how many copies of the body share one test.
    fn copy_as_loop(&mut self, around: Loop, partly: Option<(usize, usize)>) {
        let (header, carried) = self.open_loop(around);
        self.copy_block(around.header);
        self.walk(around.header + 1..around.latch + 1);
        if let Some((exit, copies)) = partly {
            self.skipped_exits.push((exit, around));
            self.copy_trips(around, copies - 1);
            self.skipped_exits.pop();
        }
        for Arrival { from, mut args, slots } in std::mem::take(&mut self.arrivals[around.header]) {
            args.extend(carried.iter().map(|slot| self.slot_in(&slots, *slot)));
            self.program.blocks[from].edges.push(Edge { target: header, args });
        }
        self.open_loops.pop();
    }

    fn copy_trips(&mut self, around: Loop, trips: usize) {
        for _ in 0..trips {
            if !self.arrivals[around.header].is_empty() {
                self.follow(around.header);
                self.walk(around.header + 1..around.latch + 1);
            }
        }
    }

    /// Starts the header of a loop that stays one. Gives it, and the words of private arrays that
    /// are its last parameters.
    fn open_loop(&mut self, around: Loop) -> (usize, Vec<memory::Slot>) {
        self.enter(around.header);
        let (from, params) = (self.last_block(), &self.function.blocks[around.header].params);
        let carried = self.note_writes(around);
        let mut args: Vec<_> = params.iter().map(|&param| self.id_of(param)).collect();
        let slots = self.slots.clone();
        args.extend(carried.iter().map(|slot| self.slot_in(&slots, *slot)));
        self.open_loops.push(from + 1);
        let header = self.start_block(from);
        self.program.blocks[from].edges.push(Edge { target: header, args });
        for &param in params {
            let id = self.merged_value(Merged::Param(param));
            self.current[param.index()] = Some(id);
            self.program.blocks[header].params.push(id);
        }
        for &slot in &carried {
            let id = self.merged_value(Merged::Slot(slot));
            self.set_slot(slot, id);
            self.program.blocks[header].params.push(id);
        }
        (header, carried)
    }

    fn last_block(&self) -> usize {
        self.program.blocks.len() - 1
    }

    fn start_block(&mut self, dominator: usize) -> usize {
        let (header, depth) = (self.open_loops.last().copied(), self.open_loops.len() as u32);
        let origin = self.origin as u32;
        self.guard = None;
        self.program.blocks.push(Block { dominator, header, depth, origin, ..Block::default() });
        self.last_block()
    }

    /// Gives the parameters and private arrays their values at the start of a kernel's block. If
    /// all ways to it come straight from the last block, that one goes on, and selects choose.
    fn enter(&mut self, index: usize) {
        self.origin = index;
        let arrivals = std::mem::take(&mut self.arrivals[index]);
        let last = self.last_block();
        let block = &self.program.blocks[last];
        let is_open = block.condition.is_none() && block.edges.is_empty();
        let is_level = block.header == self.open_loops.last().copied();
        let goes_on = is_open && is_level && arrivals.iter().all(|arrival| arrival.from == last);
        if !goes_on {
            let sources = arrivals.iter().map(|arrival| arrival.from);
            let dominator = sources.reduce(|a, b| self.program.common_dominator(a, b));
            self.start_block(dominator.unwrap_or(0));
        }
        let mut edges = vec![Vec::new(); arrivals.len()];
        let mut merge = |this: &mut Self, choices: Ids, what| {
            if choices.iter().all(|&choice| choice == choices[0]) {
                return choices[0];
            }
            let merged = this.merged_value(what);
            if goes_on {
                let args = choices.into_iter().chain(this.guard).collect();
                this.push(Unit::Pure, args, [merged][..].into(), 0);
            } else {
                edges.iter_mut().zip(choices).for_each(|(args, choice)| args.push(choice));
                this.program.blocks[last + 1].params.push(merged);
            }
            merged
        };
        for (position, &param) in self.function.blocks[index].params.iter().enumerate() {
            let choices = arrivals.iter().map(|arrival| arrival.args[position]).collect();
            self.current[param.index()] = Some(merge(self, choices, Merged::Param(param)));
        }
        self.slots = arrivals[0].slots.clone();
        for slot in memory::differing(arrivals.iter().map(|arrival| &arrival.slots)) {
            let choices = arrivals.iter().map(|it| self.slot_in(&it.slots, slot)).collect();
            let merged = merge(self, choices, Merged::Slot(slot));
            self.set_slot(slot, merged);
        }
        for (arrival, args) in arrivals.iter().zip(edges).filter(|_| !goes_on) {
            self.program.blocks[arrival.from].edges.push(Edge { target: last + 1, args });
        }
    }

    fn merged_value(&mut self, merged: Merged) -> Id {
        let if_uniform = self.habits.uniform_values;
        match merged {
            Merged::Param(param) => self.new_value(param, if_uniform),
            Merged::Slot((array, _)) => {
                let file =
                    if self.varies.arrays[array.index()] { File::Vector } else { if_uniform };
                self.program.add_value(file, 2)
            }
        }
    }

    /// A copy of a kernel's value, which is kept in `if_uniform` if it does not vary.
    fn new_value(&mut self, value: kernel::Value, if_uniform: File) -> Id {
        let file = if self.varies.values[value.index()] { File::Vector } else { if_uniform };
        match self.function.values.type_of(value) {
            Type::Bool => self.program.add_condition(self.varies.values[value.index()]),
            Type::Word => self.program.add_value(file, 2),
            Type::Double => self.program.add_value(file, 4),
        }
    }

    fn copy_block(&mut self, index: usize) {
        self.origin = index;
        self.program.copies[index] += 1;
        let block = &self.function.blocks[index];
        self.copied += 1 + block.instructions.len();
        for instruction in &block.instructions {
            let first = self.program.values.len() as Id;
            self.copy_instruction(instruction);
            let (kind, result) = (instruction.kind, instruction.results.first().copied());
            let values = first..self.program.values.len() as Id;
            self.program.made.push(Made { kind, result, origin: index as u32, values });
        }
        let mut edges = block.terminator.edges();
        if let Terminator::Branch { condition, .. } = block.terminator {
            let condition = self.id_of(condition);
            let skipped = self.skipped_exits.iter().find(|(exit, _)| *exit == index);
            let stays = skipped.map(|(_, around)| around.contains(edges[0].target.index()));
            match stays.or(self.program.value(condition).bits.map(|bits| bits != 0)) {
                Some(holds) => edges = &edges[usize::from(!holds)..][..1],
                None if self.becomes_selects(index) => {
                    self.guard = Some(condition);
                    self.push(Unit::Effect, [condition][..].into(), Ids::new(), 0);
                }
                None => {
                    self.program.blocks.last_mut().expect("it has an entry").condition =
                        Some(condition)
                }
            }
        }
        for edge in edges {
            let args = edge.args.iter().map(|&arg| self.id_of(arg)).collect();
            let arrival = Arrival { from: self.last_block(), args, slots: self.slots.clone() };
            self.arrivals[edge.target.index()].push(arrival);
        }
    }

    /// Whether the sides of a block's branch are short, and meet again at once.
    fn becomes_selects(&self, branch: usize) -> bool {
        let (mut index, mut end, mut instructions) = (branch, branch + 1, 0);
        while index < end {
            let block = &self.function.blocks[index];
            let targets = block.terminator.edges().iter().map(|edge| edge.target.index());
            let Some(farthest) = targets.clone().max() else { return false };
            if index > branch {
                instructions += block.instructions.len();
                let is_plain = |it: &kernel::Instruction| self.can_be_predicated(it);
                if instructions > SELECT_INSTRUCTIONS || !block.instructions.iter().all(is_plain) {
                    return false;
                }
            }
            if targets.clone().any(|target| target <= index) {
                return false;
            }
            (index, end) = (index + 1, end.max(farthest));
        }
        self.flow.loops_left(branch, end).next().is_none()
    }

    fn push(&mut self, unit: Unit, args: Ids, results: Ids, temporaries: u8) {
        let node = Node { unit, args, results, temporaries, origin: self.origin as u32 };
        let last = self.last_block();
        self.program.blocks[last].nodes.push(node);
    }

    /// The results of an equal instruction that has surely run.
    fn recall(&self, key: Key, args: &Ids) -> Option<Ids> {
        let (results, block) = self.known.get(&(key, args.clone()))?;
        let dominates = self.program.common_dominator(*block, self.last_block()) == *block;
        dominates.then(|| results.clone())
    }

    fn remember(&mut self, key: Key, args: Ids, results: Ids) {
        self.known.insert((key, args), (results, self.last_block()));
    }

    fn bits_of(&self, value: kernel::Value) -> Option<u64> {
        let current = || self.program.value(self.current[value.index()]?).bits;
        self.function.values.bits(value).or_else(current)
    }

    /// An undefined value is as good as zero.
    fn id_of(&mut self, value: kernel::Value) -> Id {
        let bits = self.function.values.bits(value).unwrap_or(0);
        self.current[value.index()].unwrap_or_else(|| self.constant(bits))
    }

    fn constant(&mut self, bits: u64) -> Id {
        *self.constants.entry(bits).or_insert_with(|| {
            let id = self.program.add_value(File::Operand, 2);
            self.program.values[id as usize].bits = Some(bits);
            id
        })
    }
}
