//! Whether a compiler unrolls a loop.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use spirv::LoopControl;
use warpscope_kernel::flow::{Flow, Loop};
use warpscope_kernel::{Class, Function, Instruction, Kind, Terminator, Value};
use warpscope_shader::Shader;

use super::habits::Habits;

/// Even a loop that asks to be unrolled stays a loop past this.
const MOST_TRIPS: usize = 512;
/// For counting the trips of all of a kernel's loops together.
const MOST_STEPS: usize = 4_000_000;

/// What is known of a value from outside a loop.
pub(super) type Constants<'a> = &'a dyn Fn(Value) -> Option<u64>;

/// What the decision rests on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shape {
    /// `None` unless constants decide it.
    pub trips: Option<usize>,
    /// Of one trip, with the loops inside unrolled where they will be.
    pub instructions: usize,
    /// A loop inside stays a loop.
    pub is_nest: bool,
    /// It reads buffers or images.
    pub loads: bool,
    pub indexes_private_array: bool,
}

pub(super) struct Unroller<'a> {
    function: &'a Function,
    flow: &'a Flow,
    habits: &'a Habits,
    /// Each `OpLoopMerge`'s offset, and what it asks for.
    hints: Vec<(u32, LoopControl)>,
    steps_left: Cell<usize>,
}

impl<'a> Unroller<'a> {
    pub fn new(
        shader: &Shader,
        function: &'a Function,
        flow: &'a Flow,
        habits: &'a Habits,
    ) -> Self {
        let module = warpscope_shader::spirv::decode(&shader.words).unwrap_or_default();
        let merges = module.iter().filter(|instruction| instruction.op == spirv::Op::LoopMerge);
        let hints = merges.map(|merge| {
            (merge.word, LoopControl::from_bits_truncate(merge.operand(2).unwrap_or(0)))
        });
        Self { function, flow, habits, hints: hints.collect(), steps_left: Cell::new(MOST_STEPS) }
    }

    fn hint(&self, around: Loop) -> LoopControl {
        let word = self.function.blocks[around.header].word;
        let before = &self.hints[..self.hints.partition_point(|&(at, _)| at < word)];
        before.last().map_or(LoopControl::NONE, |&(_, hint)| hint)
    }

    pub fn may_unroll(&self, around: Loop) -> bool {
        !self.hint(around).contains(LoopControl::DONT_UNROLL)
    }

    /// Whether nothing of the loop is left.
    pub fn vanishes(&self, around: Loop, shape: Shape) -> bool {
        let is_asked = self.hint(around).contains(LoopControl::UNROLL)
            && (!shape.is_nest || self.habits.unrolls_nests);
        shape.trips.is_some_and(|trips| {
            trips <= 1 || self.may_unroll(around) && (is_asked || self.habits.unrolls(trips, shape))
        })
    }

    pub fn shape(&self, around: Loop, constants: Constants) -> Shape {
        let mut shape = Shape { trips: self.trips(around, constants), ..Shape::default() };
        let mut index = around.header;
        while index <= around.latch {
            if let Some(inner) = self.flow.loop_at(index).filter(|&inner| inner != around) {
                let inside = self.shape(inner, constants);
                let copies = inside.trips.filter(|_| self.vanishes(inner, inside));
                let instructions = inside.instructions.saturating_mul(copies.unwrap_or(1));
                shape.instructions = shape.instructions.saturating_add(instructions);
                shape.is_nest |= inside.is_nest || copies.is_none();
                shape.loads |= inside.loads;
                shape.indexes_private_array |= inside.indexes_private_array;
                index = inner.latch;
            } else {
                self.function.blocks[index]
                    .instructions
                    .iter()
                    .for_each(|it| self.add(&mut shape, it));
            }
            index += 1;
        }
        shape
    }

    fn add(&self, shape: &mut Shape, instruction: &Instruction) {
        let is_copy = matches!(instruction.kind, Kind::Keep | Kind::Recall(_) | Kind::Forget(_));
        shape.instructions = shape.instructions.saturating_add(usize::from(!is_copy));
        let Some(access) = self.function.site_of(instruction).and_then(|it| it.1.access()) else {
            return;
        };
        let is_far = matches!(access.class, Class::Buffer | Class::Image | Class::Texture);
        shape.loads |= is_far && !access.kind.may_write();
        shape.indexes_private_array |= access.class == Class::Private;
    }

    /// Runs on constants alone the blocks that every trip passes, until one leaves the loop.
    fn trips(&self, around: Loop, constants: Constants) -> Option<usize> {
        let (blocks, incoming) = (&self.function.blocks, &self.flow.incoming[around.header]);
        let [entry, back] = [incoming.first()?, incoming.last()?]
            .map(|from| &blocks[from.block].terminator.edges()[from.edge]);
        let spine: Vec<_> = (around.header..=around.latch)
            .filter(|&block| self.flow.dominates(block, around.latch))
            .collect();
        let mut args: Vec<_> = entry.args.iter().map(|&arg| constants(arg)).collect();
        let mut known = FxHashMap::default();
        for trip in 0..=MOST_TRIPS {
            known.extend(blocks[around.header].params.iter().copied().zip(args));
            let mut is_decided = false;
            for &index in &spine {
                self.steps_left
                    .set(self.steps_left.get().checked_sub(1 + blocks[index].instructions.len())?);
                blocks[index].instructions.iter().for_each(|it| fold(it, &mut known, constants));
                if let Terminator::Branch { condition, edges } = &blocks[index].terminator
                    && let Some(holds) = look_up(&known, constants, *condition)
                {
                    if !around.contains(edges[usize::from(holds == 0)].target.index()) {
                        return Some(trip + usize::from(index == around.latch));
                    }
                    is_decided = true;
                }
            }
            if !is_decided {
                break;
            }
            args = back.args.iter().map(|&arg| look_up(&known, constants, arg)).collect();
        }
        None
    }
}

type Known = FxHashMap<Value, Option<u64>>;

fn look_up(known: &Known, constants: Constants, value: Value) -> Option<u64> {
    known.get(&value).copied().unwrap_or_else(|| constants(value))
}

fn fold(instruction: &Instruction, known: &mut Known, constants: Constants) {
    let args = instruction.args.iter().map(|&arg| look_up(known, constants, arg));
    let result = match (instruction.kind, args.collect::<Option<smallvec::SmallVec<[_; 4]>>>()) {
        (Kind::Op(op), Some(args)) => Some(op.evaluate(&args)),
        (Kind::Keep | Kind::Recall(_), Some(args)) => Some(args[0]),
        _ => None,
    };
    known.extend(instruction.results.iter().map(|&value| (value, result)));
}
