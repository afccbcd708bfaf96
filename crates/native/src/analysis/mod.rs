//! What lowering needs to know of a whole kernel.

mod accesses;
mod hazards;
mod lanes;
mod pressure;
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
pub use work::compiles;

use crate::{Conditions, Inputs, Subject};

/// The most lanes in a strip.
pub(crate) const WIDEST_STRIP: usize = 32;
const MOST_SAVED: u32 = 8192;

pub(crate) struct Analysis<'a> {
    pub subject: Subject<'a>,
    pub function: &'a Function,
    pub conditions: &'a Conditions,
    /// The lanes of a vector.
    pub lanes: usize,
    /// The most that a strip may have.
    pub widest: usize,
    pub flow: Flow,
    /// By value.
    varies: Vec<bool>,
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
        // Where small workgroups share a batch, a strip stays within one if that fills its vectors.
        let (kernel, aligned) =
            (subject.kernel, 1 << subject.kernel.geometry.stride.trailing_zeros());
        let is_within = kernel.geometry.groups_per_batch > 1 && aligned >= lanes;
        let widest = if is_within { aligned.min(WIDEST_STRIP) } else { WIDEST_STRIP };
        let fixed = fixed_values(subject);
        let is_alike = |value| {
            let is_level = |strip: &[u32]| strip.iter().all(|&word| word == strip[0]);
            fixed.get(&value).is_some_and(|words| words.chunks(widest).all(is_level))
        };
        let mut varies = kernel.varying_values(
            &flow,
            kernel.geometry.groups_per_batch > 1 && !is_within,
            is_alike,
        );
        (0..)
            .map(Value)
            .zip(&mut varies)
            .for_each(|(value, varies)| *varies &= subject.varies(value));
        Self {
            subject,
            function,
            conditions,
            lanes,
            widest,
            uses: function.use_counts(),
            definitions,
            samples: samples(subject, &varies, &flow, inputs),
            sums,
            fixed,
            varies,
            flow,
        }
    }

    /// Whether it can differ between the lanes of a strip. If not it is *uniform*.
    pub fn varies(&self, value: Value) -> bool {
        self.varies[value.index()]
    }

    /// The lanes of the only strip, if one holds the whole workgroup and all its shared memory is
    /// small enough to be saved.
    pub fn only_strip(&self) -> Option<usize> {
        let geometry = self.subject.kernel.geometry;
        let lanes = geometry.invocations.next_power_of_two() as usize;
        let is_alone = geometry.groups_per_batch == 1 && geometry.batches_per_group == 1;
        (is_alone && lanes <= WIDEST_STRIP && self.function.shared_bytes <= MOST_SAVED)
            .then_some(lanes)
    }

    /// Only for a value that is computed.
    pub fn is_parameter(&self, value: Value) -> bool {
        self.definitions[value.index()].is_none()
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
