//! The counters with which wgpu makes every loop end after 2^64 rounds.
//!
//! No run gets that far, but a loop that counts is not taken for one that waits. So each counter
//! is held at its first value, and optimisation then removes it.

use ::spirv::Op;
use rustc_hash::FxHashMap;

use crate::spirv::{Id, Instruction};

/// The first two operands of an instruction with a result are its type and its id.
struct InstructionsById<'a>(FxHashMap<Id, &'a Instruction<'a>>);

/// The words to change in a module from naga, each an offset and its new value.
pub(crate) fn patches<'a>(instructions: &'a [Instruction<'a>]) -> Vec<(usize, u32)> {
    use Op::*;
    let is_part = |i: &&Instruction| {
        matches!(i.op, Constant | ConstantComposite | Variable | Load | ISub)
            || matches!(i.op, CompositeConstruct | CompositeExtract | Select | IEqual)
    };
    let parts = instructions.iter().filter(is_part);
    let definitions =
        InstructionsById(parts.filter_map(|i| Some((*i.operands.get(1)?, i))).collect());
    let patch = |store: &Instruction| {
        let (Store, &[counter, value]) = (store.op, store.operands) else { return None };
        let start = definitions.start_of(counter)?;
        (definitions.decremented(value)? == counter).then_some((store.word as usize + 2, start))
    };
    instructions.iter().filter_map(patch).collect()
}

impl InstructionsById<'_> {
    /// The operands after the result, if this is how the id is made.
    fn made_by<const N: usize>(&self, id: Id, op: Op) -> Option<[u32; N]> {
        self.0.get(&id).filter(|found| found.op == op)?.operands[2..].try_into().ok()
    }

    /// The initialiser of a variable that starts as two words of all ones.
    fn start_of(&self, variable: Id) -> Option<Id> {
        let [_class, start] = self.made_by(variable, Op::Variable)?;
        let halves: [Id; 2] = self.made_by(start, Op::ConstantComposite)?;
        let is_full = |half: &Id| self.made_by(*half, Op::Constant) == Some([u32::MAX]);
        halves.iter().all(is_full).then_some(start)
    }

    /// The variable of which this value is `old - vec2(select(0, 1, old.y == 0), 1)`.
    fn decremented(&self, value: Id) -> Option<Id> {
        let [old, step] = self.made_by(value, Op::ISub)?;
        let [borrow, one] = self.made_by(step, Op::CompositeConstruct)?;
        let [is_spent, if_spent, zero] = self.made_by(borrow, Op::Select)?;
        let [low, compared] = self.made_by(is_spent, Op::IEqual)?;
        let [variable] = self.made_by(old, Op::Load)?;
        let is_decrement = self.made_by(low, Op::CompositeExtract)? == [old, 1]
            && [if_spent, compared] == [one, zero]
            && [one, zero].map(|id| self.made_by(id, Op::Constant)) == [Some([1]), Some([0])];
        is_decrement.then_some(variable)
    }
}
