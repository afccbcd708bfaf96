//! What lowering needs to know of a whole kernel.

mod accesses;
mod hazards;
mod lanes;
mod regions;
mod sums;
mod work;

pub(crate) use accesses::{Access, Memory, Term, terms_of};
pub(crate) use hazards::gcd;
pub(crate) use lanes::Shape;
use lanes::{Samples, fixed_values, samples};
pub(crate) use regions::Extent;
use rustc_hash::FxHashMap;
pub(crate) use sums::Sum;
use warpscope_kernel::flow::Flow;
use warpscope_kernel::{Function, Instruction, Value};

use crate::{Conditions, Inputs, Subject};

/// The most lanes in a strip.
pub(crate) const WIDEST_STRIP: usize = 32;

pub(crate) struct Analysis<'a> {
    pub subject: Subject<'a>,
    pub function: &'a Function,
    pub conditions: &'a Conditions,
    /// The lanes of a vector.
    pub lanes: usize,
    pub flow: Flow,
    /// By value.
    pub uses: Vec<u32>,
    definitions: Vec<Option<&'a Instruction>>,
    samples: Vec<Option<Box<Samples>>>,
    sums: FxHashMap<Value, Sum>,
    /// The values that depend on the local index alone, in every lane of every batch.
    fixed: FxHashMap<Value, Vec<u32>>,
}

impl<'a> Analysis<'a> {
    /// `inputs` only inform guesses.
    pub fn new(
        subject: Subject<'a>,
        conditions: &'a Conditions,
        inputs: Inputs<'_, '_>,
        lanes: usize,
    ) -> Self {
        let function = &subject.kernel.function;
        let (flow, mut sums) = (Flow::of(function), FxHashMap::default());
        let mut definitions = vec![None; function.values.count()];
        for instruction in function.instructions() {
            instruction.results.iter().for_each(|it| definitions[it.index()] = Some(instruction));
            Sum::follow(&mut sums, &function.values, instruction);
        }
        Self {
            subject,
            function,
            conditions,
            lanes,
            uses: function.use_counts(),
            definitions,
            samples: samples(subject, &flow, inputs),
            sums,
            fixed: fixed_values(subject),
            flow,
        }
    }

    pub fn follows_undefined(&self) -> bool {
        self.conditions.watching.undefined_values
    }

    pub fn constant(&self, value: Value) -> Option<u32> {
        self.function.values.bits(value).map(|bits| bits as u32)
    }

    /// With atoms from anywhere in the kernel, which may no longer be in registers.
    pub fn sum(&self, value: Value) -> Sum {
        Sum::of(&self.sums, &self.function.values, value)
    }
}
