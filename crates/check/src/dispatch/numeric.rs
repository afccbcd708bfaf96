//! Tallies operations outside their domain, and the infinities and NaNs that come to matter.
//!
//! The engine tells of such a value when it is made, and again if it is used. Its operands are kept
//! from the one to the other, for as long as its workgroup lives.

use rustc_hash::FxHashMap;
use warpscope_engine::{Batch, Mask, Undefined, ValueUse};
use warpscope_kernel::{CheckId, Geometry, Value};

use super::faults::{FaultCounts, InvocationIndex, first_of};

pub type Operands = [u64; 3];

/// The operation that made a bad value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cause {
    Outside(CheckId),
    NotFinite(Value),
}

impl Cause {
    pub fn of(origin: Undefined) -> Option<Self> {
        match origin {
            Undefined::Outside(check) => Some(Self::Outside(check)),
            Undefined::NotFinite { value, .. } | Undefined::DecidedByNan(value) => {
                Some(Self::NotFinite(value))
            }
            Undefined::Unnamed | Undefined::Unset(_) | Undefined::Overrun(_) => None,
        }
    }
}

pub struct BadUse {
    /// The SPIR-V instruction that used the value, and how.
    pub at: (u32, ValueUse),
    /// What was used is not the NaN itself, but something that it decided.
    pub is_indirect: bool,
    /// Who made it, and from what.
    pub made: (InvocationIndex, Operands),
}

/// The first bad value of one cause in each invocation of a workgroup.
#[derive(Default)]
struct Made {
    first_group: u64,
    /// By batch: the lanes that are in `operands`.
    known: Vec<Mask>,
    operands: Vec<(InvocationIndex, Operands)>,
}

#[derive(Default)]
pub struct NumericFaults {
    /// By cause and workgroup slot.
    made: FxHashMap<(Cause, u32), Made>,
    pub used: FaultCounts<Cause, BadUse>,
    /// What is undefined behaviour even if its result is not used.
    pub executed: FaultCounts<CheckId, Operands>,
}

impl NumericFaults {
    pub fn note_made(
        &mut self,
        (batch, geometry): (&Batch, &Geometry),
        cause: Cause,
        lanes: &Mask,
        operands: &dyn Fn(usize) -> Operands,
    ) {
        let made = self.made.entry((cause, batch.slot)).or_default();
        if made.first_group != batch.first_group {
            *made = Made { first_group: batch.first_group, ..Made::default() };
        }
        made.known.resize(geometry.batches_per_group as usize, Mask::NONE);
        let known = &mut made.known[(batch.first_lane / geometry.lanes_per_batch) as usize];
        let new = (*lanes & !*known).lanes();
        made.operands.extend(new.map(|lane| (batch.invocation(geometry, lane), operands(lane))));
        *known |= *lanes;
    }

    pub fn note_use(
        &mut self,
        (batch, geometry): (&Batch, &Geometry),
        (cause, origin): (Cause, Undefined),
        at: (u32, ValueUse),
        lanes: &Mask,
    ) {
        let by = first_of(batch, geometry, lanes);
        let Some(made) = self.made.get(&(cause, batch.slot)) else { return };
        self.used.add(cause, lanes.count().into(), by, || {
            // It may have come from another invocation, through shared memory or a shuffle.
            let nearest = made.operands.iter().min_by_key(|(maker, _)| (*maker != by, *maker));
            let is_indirect = matches!(origin, Undefined::DecidedByNan(_));
            BadUse { at, is_indirect, made: *nearest.expect("a record has an entry") }
        });
    }

    pub fn merge(&mut self, other: Self) {
        self.used.merge(other.used);
        self.executed.merge(other.executed);
    }
}
