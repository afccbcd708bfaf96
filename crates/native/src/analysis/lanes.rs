//! How values go from lane to lane: exactly for those that depend on the local index alone, and for
//! the rest by a guess, from running the kernel's arithmetic on a few lanes. Machine code tests each
//! guess, so a wrong one only costs time.

use rustc_hash::FxHashMap;
use warpscope_kernel::flow::{Flow, Incoming};
use warpscope_kernel::{Builtin, Instruction, Kind, Op, Storage, Target, Type, Value};

use super::{Analysis, Sum, WIDEST_STRIP, terms_of};
use crate::{Inputs, Subject};

/// A value in two strips. In the second, loops are on their second pass.
pub(super) type Samples = [u32; 2 * WIDEST_STRIP];

/// What a uniform value is taken to be if nothing tells.
const UNKNOWN: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Within each band of so many adjacent lanes, each has `step` more than the one before.
    Banded {
        band: usize,
        step: u32,
    },
    /// Each lane of a vector has less than two vectors' length more than the first.
    Near,
    Scattered,
}

impl Shape {
    /// Of the lanes of whole strips.
    fn of(words: &[u32], lanes: usize) -> Self {
        let step = words[1].wrapping_sub(words[0]);
        let is_band = |band: &[u32]| band.windows(2).all(|it| it[1].wrapping_sub(it[0]) == step);
        let is_near =
            |vector: &[u32]| vector.iter().all(|it| it.wrapping_sub(vector[0]) < 2 * lanes as u32);
        match [32, 16, 8, 4].into_iter().find(|&band| words.chunks(band).all(is_band)) {
            Some(band) if (step as i32) >= 0 => Self::Banded { band, step },
            _ if words.chunks(lanes).all(is_near) => Self::Near,
            _ => Self::Scattered,
        }
    }
}

/// `atom` gives each atom's lanes.
fn total<'w>(sum: &Sum, atom: impl Fn(Value) -> Option<&'w [u32]>) -> Option<Vec<u32>> {
    let mut total = vec![sum.constant; atom(sum.atoms.first()?.0)?.len()];
    for &(value, factor) in &sum.atoms {
        for (total, word) in total.iter_mut().zip(atom(value)?) {
            *total = total.wrapping_add(word.wrapping_mul(factor));
        }
    }
    Some(total)
}

impl Analysis<'_> {
    /// Its value in every lane of every batch, if the local index decides that.
    pub fn fixed(&self, sum: &Sum) -> Option<Vec<u32>> {
        total(sum, |atom| self.fixed.get(&atom).map(|it| &it[..]))
    }

    pub fn fixed_value(&self, value: Value) -> Option<&[u32]> {
        self.fixed.get(&value).map(|it| &it[..])
    }

    pub fn shape_of(&self, words: &[u32]) -> Shape {
        Shape::of(words, self.lanes)
    }

    pub fn guess(&self, sum: &Sum) -> Shape {
        let samples = total(sum, |atom| self.samples[atom.index()].as_deref().map(|it| &it[..]));
        samples.map_or(Shape::Scattered, |words| self.shape_of(&words))
    }

    /// A number that a word cannot exceed.
    pub fn ceiling(&self, value: Value) -> u32 {
        self.ceiling_within(value, 4).unwrap_or(u32::MAX)
    }

    fn ceiling_within(&self, value: Value, depth: u32) -> Option<u32> {
        if let Some(known) =
            self.constant(value).or_else(|| self.fixed.get(&value)?.iter().copied().max())
        {
            return Some(known);
        }
        let (instruction, depth) = (self.definitions[value.index()]?, depth.checked_sub(1)?);
        let Kind::Op(op) = instruction.kind else { return None };
        let most = |at: usize| self.ceiling_within(instruction.args[at], depth).unwrap_or(u32::MAX);
        let second = || self.constant(instruction.args[1]);
        match op {
            Op::And | Op::UMin => Some(most(0).min(most(1))),
            Op::UShr => Some(most(0).wrapping_shr(second()?)),
            Op::UDiv => most(0).checked_div(second()?),
            Op::URem => second()?.checked_sub(1),
            Op::Add => most(0).checked_add(most(1)),
            Op::Mul => most(0).checked_mul(most(1)),
            Op::MulAdd => most(0).checked_mul(most(1))?.checked_add(most(2)),
            _ => None,
        }
    }
}

/// Only those of the prologue, since other instructions may leave inactive lanes as they were.
pub(super) fn fixed_values(subject: Subject<'_>) -> FxHashMap<Value, Vec<u32>> {
    let (function, geometry) = (&subject.kernel.function, subject.kernel.geometry);
    let lanes = subject.layout.lanes();
    let mut fixed = FxHashMap::<_, Vec<u32>>::default();
    for Instruction { kind, args, results, .. } in &function.blocks[0].instructions {
        let words = match *kind {
            Kind::Builtin(Builtin::LocalIndex) => {
                let starts =
                    (0..geometry.batches_per_group).map(|it| it * geometry.lanes_per_batch);
                starts.flat_map(|first| (first..geometry.stride).cycle().take(lanes)).collect()
            }
            Kind::Op(op) if op.signature().result != Type::Double => {
                let is_known =
                    |arg: &Value| fixed.contains_key(arg) || function.values.bits(*arg).is_some();
                let Some(count) = args.iter().find_map(|arg| Some(fixed.get(arg)?.len())) else {
                    continue;
                };
                if !args.iter().all(is_known) {
                    continue;
                }
                let operands = [0, 1, 2].map(|at| {
                    let arg = args[at.min(args.len() - 1)];
                    (fixed.get(&arg), function.values.bits(arg).unwrap_or(0))
                });
                let evaluate = op.evaluator();
                let lane = |lane: usize| {
                    operands.map(|(words, bits)| words.map_or(bits, |it| it[lane].into()))
                };
                (0..count).map(lane).map(|[a, b, c]| evaluate(a, b, c) as u32).collect()
            }
            _ => continue,
        };
        fixed.insert(results[0], words);
    }
    fixed.retain(|&value, _| subject.varies(value));
    fixed
}

/// By value, in workgroups from the middle of the dispatch.
pub(super) fn samples(
    subject: Subject<'_>,
    varies: &[bool],
    flow: &Flow,
    inputs: Inputs<'_, '_>,
) -> Vec<Option<Box<Samples>>> {
    let function = &subject.kernel.function;
    let constant =
        |value| function.values.bits(Value(value)).map(|bits| Box::new([bits as u32; _]));
    let all = (0..function.values.count() as u32).map(constant).collect();
    let mut sampler = Sampler { subject, varies, inputs, all };
    for pass in 0..if flow.loops().next().is_some() { 2 } else { 1 } {
        for (index, block) in function.blocks.iter().enumerate() {
            for (position, &param) in block.params.iter().enumerate() {
                let found = sampler.parameter(&flow.incoming[index], index, position, pass == 1);
                sampler.set(param, found);
            }
            for instruction in &block.instructions {
                for (position, &result) in instruction.results.iter().enumerate() {
                    let found = sampler.result(instruction, position);
                    sampler.set(result, found);
                }
            }
        }
    }
    sampler.all
}

struct Sampler<'a, 'i, 'f> {
    subject: Subject<'a>,
    varies: &'a [bool],
    inputs: Inputs<'i, 'f>,
    all: Vec<Option<Box<Samples>>>,
}

impl Sampler<'_, '_, '_> {
    fn varies(&self, value: Value) -> bool {
        self.varies[value.index()]
    }

    fn get(&self, value: Value) -> Option<&Samples> {
        self.all[value.index()].as_deref()
    }

    fn set(&mut self, value: Value, found: Option<Samples>) {
        let unknown = (!self.varies(value)).then_some([UNKNOWN; _]);
        self.all[value.index()] = found.or(unknown).map(Box::new);
    }

    fn parameter(
        &self,
        incoming: &[Incoming],
        block: usize,
        position: usize,
        goes_round: bool,
    ) -> Option<Samples> {
        let blocks = &self.subject.kernel.function.blocks;
        let arg = |from: &Incoming| blocks[from.block].terminator.edges()[from.edge].args[position];
        let last = incoming.last()?;
        if last.block < block {
            let chosen = incoming.iter().map(arg).find(|&arg| self.varies(arg));
            let is_uniform = !self.varies(blocks[block].params[position]);
            return self.get(chosen.or(is_uniform.then(|| arg(last)))?).copied();
        }
        let mut samples = *self.get(arg(&incoming[0]))?;
        if goes_round {
            samples[WIDEST_STRIP..].copy_from_slice(&self.get(arg(last))?[WIDEST_STRIP..]);
        }
        Some(samples)
    }

    fn result(&self, instruction: &Instruction, position: usize) -> Option<Samples> {
        let (geometry, groups) = (self.subject.kernel.geometry, self.inputs.groups);
        let lane = |lane: usize| lane as u32 % self.subject.layout.lanes() as u32;
        let word = match instruction.kind {
            Kind::Builtin(Builtin::LocalIndex) => {
                return Some(std::array::from_fn(|at| lane(at) % geometry.stride));
            }
            Kind::Builtin(Builtin::WorkgroupId(0)) => {
                let first = groups[0] / 2 / geometry.groups_per_batch * geometry.groups_per_batch;
                let later = |at| (lane(at) / geometry.stride).min(geometry.groups_per_batch - 1);
                return Some(std::array::from_fn(|at| (first + later(at)) % groups[0].max(1)));
            }
            Kind::Builtin(Builtin::WorkgroupId(axis)) => groups[usize::from(axis)] / 2,
            Kind::Builtin(Builtin::WorkgroupCount(axis)) => groups[usize::from(axis)],
            Kind::Keep | Kind::Decide | Kind::Recall(_) | Kind::Poison(_) => {
                return self.get(instruction.args[0]).copied();
            }
            Kind::Op(op) => {
                let arg =
                    |at: usize| self.get(instruction.args[at.min(instruction.args.len() - 1)]);
                let ([a, b, c], evaluate) = ([arg(0)?, arg(1)?, arg(2)?], op.evaluator());
                return Some(std::array::from_fn(|at| {
                    evaluate(a[at].into(), b[at].into(), c[at].into()) as u32
                }));
            }
            Kind::BufferBytes(variable) => self.descriptor(variable)?.buffer()?.len,
            Kind::ImageSize(variable) => {
                *self.descriptor(variable)?.image()?.levels[0].size.get(position)?
            }
            _ if self.varies(instruction.results[position]) => return None,
            _ => self.loaded(instruction, position)?,
        };
        Some([word; _])
    }

    fn descriptor(
        &self,
        variable: warpscope_kernel::VariableId,
    ) -> Option<&warpscope_memory::Descriptor> {
        match self.subject.kernel.function.variable(variable).storage {
            Storage::Resource(resource) => self.inputs.descriptor(resource.0, 0),
            _ => None,
        }
    }

    /// What a uniform load finds in a buffer now.
    fn loaded(&self, instruction: &Instruction, position: usize) -> Option<u32> {
        let function = &self.subject.kernel.function;
        let access = function.site_of(instruction)?.1.access()?;
        let (Target::Variable(variable), Some(memory)) = (access.target, access.memory()) else {
            return None;
        };
        let ((terms, offset), part) =
            (terms_of(function, instruction, memory)?, memory.parts.get(position)?);
        let mut at = u64::from(offset) + u64::from(part.offset);
        for term in terms {
            at = at.checked_add(u64::from(self.get(term.index)?[0]) * u64::from(term.stride))?;
        }
        let bytes =
            self.descriptor(variable)?.buffer()?.slice(at, part.bytes.min(4).into())?.to_vec();
        Some(bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)))
    }
}
