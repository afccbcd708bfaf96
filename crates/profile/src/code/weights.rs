//! How much of each instruction is left after unrolling, folding and sharing between copies.

use warpscope_kernel::{AccessKind, Function, Instruction, Kind, Op, Site, Source, Value};

use super::folding::{Folding, folded};
use super::loops::Loops;
use super::registers::Survival;

/// Sets of enclosing loops, as bits by depth.
#[derive(Clone, Copy, Default)]
pub(super) struct Dependence {
    /// The loops in whose copies the value differs.
    differs: u64,
    /// Those of them in which it differs by more than a constant, which addresses absorb.
    recomputed: u64,
    /// The loops whose previous trip it needs, other than through a counter.
    carried: u64,
    /// Not a constant even after unrolling.
    unknown: bool,
    /// Made by more than adding to the parameters of blocks.
    mixed: bool,
}

pub(super) struct Weights<'a> {
    loops: &'a Loops,
    pub survival: &'a Survival,
    values: Vec<Dependence>,
    /// By value.
    folded: Vec<Folding>,
}

fn bit(depth: usize) -> u64 {
    1 << depth.min(63)
}

impl<'a> Weights<'a> {
    pub fn new(function: &Function, loops: &'a Loops, survival: &'a Survival) -> Self {
        let start = |index| Dependence {
            unknown: function.values.source(Value(index as u32)) == Source::Computed,
            ..Dependence::default()
        };
        let values = (0..function.values.count()).map(start).collect();
        let mut weights = Self { loops, survival, values, folded: folded(function) };
        for (index, block) in function.blocks.iter().enumerate() {
            let all = loops.around(index).fold(0, |all, each| all | bit(each.depth));
            let opaque = Dependence {
                differs: all,
                recomputed: all,
                carried: 0,
                unknown: true,
                mixed: false,
            };
            let headed = loops.around(index).next().filter(|inner| inner.blocks.start == index);
            for param in &block.params {
                weights.values[param.index()] = match headed {
                    Some(inner) if inner.counters.contains(param) && inner.vanishes => {
                        Dependence { differs: bit(inner.depth), ..Dependence::default() }
                    }
                    Some(inner) if inner.counters.contains(param) => {
                        Dependence { recomputed: all & !bit(inner.depth), ..opaque }
                    }
                    Some(inner) => Dependence { carried: bit(inner.depth), ..opaque },
                    None => opaque,
                };
            }
            for instruction in &block.instructions {
                let derived = weights.derive(instruction, opaque);
                instruction
                    .results
                    .iter()
                    .for_each(|value| weights.values[value.index()] = derived);
            }
        }
        weights
    }

    fn join(&self, values: &[Value]) -> Dependence {
        values.iter().map(|value| self.values[value.index()]).fold(Dependence::default(), |a, b| {
            Dependence {
                differs: a.differs | b.differs,
                recomputed: a.recomputed | b.recomputed,
                carried: a.carried | b.carried,
                unknown: a.unknown | b.unknown,
                mixed: a.mixed | b.mixed,
            }
        })
    }

    fn derive(&self, instruction: &Instruction, opaque: Dependence) -> Dependence {
        let joined = self.join(&instruction.args);
        let scales = || instruction.args[..2].iter().any(|value| self.is_literal(*value));
        match instruction.kind {
            Kind::Site(_) => Dependence { carried: joined.carried, mixed: true, ..opaque },
            Kind::Keep | Kind::Recall(_) | Kind::Op(Op::Add | Op::Sub) => joined,
            Kind::Op(Op::Mul | Op::MulAdd) if scales() => joined,
            Kind::Op(Op::Shl) if self.is_literal(instruction.args[1]) => joined,
            Kind::Op(_) if !joined.unknown => joined,
            _ => Dependence { recomputed: joined.differs, unknown: true, mixed: true, ..joined },
        }
    }

    fn is_literal(&self, value: Value) -> bool {
        let dependence = self.values[value.index()];
        !dependence.unknown && dependence.differs == 0
    }

    /// The share of a block's passes in which an address made of these values is computed anew.
    pub fn of_values(&self, block: usize, values: &[Value]) -> f64 {
        let joined = self.join(values);
        let shared =
            self.loops.around(block).filter(|each| joined.recomputed & bit(each.depth) == 0);
        f64::from(joined.unknown) / shared.map(|each| each.copies as f64).product::<f64>()
    }

    /// The share of its block's passes in which an instruction runs.
    pub fn of(&self, function: &Function, instruction: &Instruction) -> f64 {
        let is_free = |value: &Value| self.folded[value.index()] == Folding::Free;
        let is_load = |site: &Site| site.access().is_some_and(|it| it.kind == AccessKind::Load);
        match function.site_of(instruction) {
            Some((_, site)) if !is_load(site) => 1.0,
            _ if instruction.results.first().is_some_and(is_free) => 0.0,
            _ => self.survival.share(instruction),
        }
    }

    pub fn has_three_operands(&self, instruction: &Instruction) -> bool {
        instruction
            .results
            .first()
            .is_some_and(|it| self.folded[it.index()] == Folding::ThreeOperands)
    }

    pub fn is_stepped(&self, value: Value) -> bool {
        !self.values[value.index()].mixed
    }

    /// Whether the values wait for the previous trip of a loop around the block.
    pub fn is_carried(&self, block: usize, values: &[Value]) -> bool {
        let carried = self.join(values).carried;
        self.loops.around(block).next().is_some_and(|inner| carried & bit(inner.depth) != 0)
    }

    /// Whether the value is the counter of the innermost loop, plus something that stays.
    pub fn steps_by_copy(&self, block: usize, value: Value) -> bool {
        let Dependence { differs, recomputed, .. } = self.values[value.index()];
        let inner = self.loops.around(block).next().filter(|inner| inner.overlaps);
        inner.is_some_and(|inner| (differs & !recomputed) & bit(inner.depth) != 0)
    }
}
