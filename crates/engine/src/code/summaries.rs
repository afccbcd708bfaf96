//! Decides where each varying index is summarised.
//!
//! An index's range and shape are computed once for all the accesses that use it, and can be
//! updated without a loop when the same value is added to every lane.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use warpscope_kernel::{Function, Value};
use warpscope_lanes::Slot;

use super::{Instruction, Slots};

#[derive(Clone)]
pub(super) struct SummaryPlan {
    homes: Vec<usize>,
    /// Each value's place among a batch's summaries. The indices come first.
    numbers: FxHashMap<Value, usize>,
    indices: usize,
    /// The values that have been summarised: true if over all lanes, so that it holds in every block.
    pub known: FxHashMap<Value, bool>,
    /// For the end of the prologue.
    pub lasting: Vec<(Slot, usize)>,
}

/// The index that varies, if just one does.
pub(super) fn only_varying(indices: &[Value], slots: &Slots) -> Option<Value> {
    let mut varying = indices.iter().filter(|&&index| !slots.operand(index).is_uniform());
    varying.next().filter(|_| varying.next().is_none()).copied()
}

impl SummaryPlan {
    pub fn new(function: &Function, slots: &Slots) -> Self {
        let indices = function.instructions().filter_map(|instruction| {
            let memory = function.site_of(instruction)?.1.access()?.memory()?;
            only_varying(&instruction.args[1..][..memory.indices.len()], slots)
        });
        let (numbers, known) = Default::default();
        let homes = function.defining_blocks();
        let mut this = Self { homes, numbers, indices: 0, known, lasting: Vec::new() };
        this.indices = indices.map(|index| this.number(index) + 1).max().unwrap_or(0);
        this
    }

    /// For code in which additions may be compiled, so that only the prologue's summaries last.
    pub fn without_sums(&self) -> Self {
        let mut this = Self { indices: 0, ..self.clone() };
        this.known.retain(|value, _| self.homes[value.index()] == 0);
        this
    }

    pub fn count(&self) -> usize {
        self.numbers.len()
    }

    pub fn start_block(&mut self) {
        self.known.retain(|_, lasts| *lasts);
    }

    fn number(&mut self, value: Value) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(value).or_insert(next)
    }

    /// The summary of a value. If there is none yet, the instruction that makes it goes in `code`.
    pub fn of(&mut self, value: Value, slot: Slot, code: &mut Vec<Instruction>) -> usize {
        let (number, lasts) = (self.number(value), self.homes[value.index()] == 0);
        if let Entry::Vacant(unknown) = self.known.entry(value) {
            unknown.insert(lasts);
            match lasts {
                true => self.lasting.push((slot, number)),
                false => code.push(Instruction::Summarise(slot, number)),
            }
        }
        number
    }

    /// Comes before an addition. If that adds a uniform value to an index, the sum's summary
    /// follows from the index's.
    pub fn before_sum(
        &mut self,
        sum: Value,
        terms: &[Value],
        slots: &Slots,
        code: &mut Vec<Instruction>,
    ) {
        if let Some(&to) = self.numbers.get(&sum).filter(|&&number| number < self.indices)
            && self.homes[sum.index()] != 0
            && let Some(varying) = only_varying(terms, slots)
        {
            let addend = slots.operand(terms[usize::from(terms[0] == varying)]);
            let from = self.of(varying, slots.operand(varying), code);
            self.known.insert(sum, self.known[&varying]);
            code.push(Instruction::ShiftSummary { from, addend, to });
        }
    }
}
