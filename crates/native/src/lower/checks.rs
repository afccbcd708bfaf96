//! The tests that make a strip give up, and the lanes in which a value is undefined.
//!
//! Most tests are only gathered, and made together before the next store or the end of the block.

use warpscope_ops::Float;

use super::*;

#[derive(Default)]
pub(super) struct Checks {
    /// Not zero in a lane that has failed.
    failed: Option<Wide>,
    /// The sums of the floats that must be finite. One may overflow although each term is finite,
    /// which only costs time.
    singles: Option<Wide>,
    doubles: Option<[Wide; 2]>,
}

/// The results that must be tested, so as to notice each infinity or NaN that these instructions
/// make. One that a later operation passes on to another need not be.
pub(super) fn tested_in(instructions: &[ir::Instruction]) -> FxHashSet<ir::Value> {
    let (mut tested, mut covered) = (FxHashSet::default(), FxHashSet::default());
    for i in instructions.iter().rev() {
        let (ir::Kind::Op(op), &[result]) = (i.kind, &i.results[..]) else { continue };
        if op.can_leave_finite() && covered.insert(result) {
            tested.insert(result);
        }
        if covered.contains(&result) {
            let passed = i.args.iter().enumerate().filter(|(at, _)| op.passes_on_non_finite(*at));
            covered.extend(passed.map(|(_, &arg)| arg));
        }
    }
    tested
}

impl Lowering<'_> {
    /// Gives up later if an active lane is not zero.
    pub fn forbid(&mut self, failed: Wide) {
        self.checks.failed =
            Some(self.checks.failed.map_or(failed, |it| self.apply(P::Or, [it, failed])));
    }

    /// Gives up at once if an active lane is not zero.
    pub fn guard(&mut self, failed: Wide) {
        let args = match self.count {
            1 => [failed[0], self.active.vectors[0]],
            _ => {
                let active = self.apply(P::And, [failed, self.active.vectors]);
                [self.combine(P::Or, active); 2]
            }
        };
        self.g.branch(Condition::Meet, args, self.give_up);
    }

    /// Gives up later if an active lane is not below the count.
    pub fn require_below(&mut self, words: Wide, count: Value) {
        let count = self.broadcast(count);
        let is_past = self.operation(Op::ULessEq, [count, words]);
        self.forbid(is_past);
    }

    pub fn require_finite(&mut self, value: Lowered, float: Float) {
        if let Lowered::Doubles(halves) = value {
            let sum =
                self.checks.doubles.map(|sum| self.doubled(P::Double(FloatOp::Add), [sum, halves]));
            return self.checks.doubles = Some(sum.unwrap_or(halves));
        }
        if float == Float::Half {
            let is_special = self.is_non_finite(value, float);
            return self.forbid(is_special);
        }
        let words = self.as_words(value);
        let sum = self.checks.singles.map(|sum| self.float(FloatOp::Add, [sum, words]));
        self.checks.singles = Some(sum.unwrap_or(words));
    }

    /// The exact test, which lets a result be infinite or NaN if an operand is.
    pub fn require_no_overflow(
        &mut self,
        op: Op,
        args: &[ir::Value],
        result: Lowered,
        float: Float,
    ) {
        if !op.can_leave_finite() {
            return;
        }
        let mut is_made = self.is_non_finite(result, float);
        for (float, &arg) in op.float_operands().zip(args) {
            let operand = self.lowered(arg);
            let is_given = self.is_non_finite(operand, float);
            is_made = self.apply(P::AndNot, [is_given, is_made]);
        }
        self.forbid(is_made);
    }

    fn is_non_finite(&mut self, value: Lowered, float: Float) -> Wide {
        let (words, exponent) = match value {
            Lowered::Doubles(halves) => (self.unzip(halves, 1), (float.exponent() >> 32) as u32),
            _ => (self.as_words(value), float.exponent() as u32),
        };
        let own = self.with(P::And, words, exponent);
        self.with(P::Equal, own, exponent)
    }

    pub fn test_checks(&mut self) {
        // Such a difference is zero or a NaN.
        if let Some(sum) = self.checks.singles.take() {
            let difference = self.float(FloatOp::Sub, [sum, sum]);
            self.forbid(difference);
        }
        if let Some(sum) = self.checks.doubles.take() {
            let difference = self.doubled(P::Double(FloatOp::Sub), [sum, sum]);
            let high = self.unzip(difference, 1);
            self.forbid(high);
        }
        if let Some(failed) = self.checks.failed.take() {
            self.guard(failed);
        }
    }

    /// `None` if it is surely defined, or if nobody asks.
    pub fn undefined_lanes(&mut self, value: ir::Value) -> Option<Wide> {
        match self.analysis.function.values.source(value) {
            Origin::Undefined if self.analysis.follows_undefined() => Some(self.splat(!0)),
            _ => self.undefined.get(&value).copied(),
        }
    }

    pub fn require_defined(&mut self, value: ir::Value) {
        if let Some(lanes) = self.undefined_lanes(value) {
            self.forbid(lanes);
        }
    }

    /// Where the result of a pure instruction is undefined. The interpreter goes by bits, so it may
    /// find less.
    pub fn follow_undefined(&mut self, instruction: &ir::Instruction) {
        let args = &instruction.args;
        let mut each: Vec<_> = args.iter().map(|&arg| self.undefined_lanes(arg)).collect();
        if each.iter().all(Option::is_none) {
            return;
        }
        let none = self.splat(0);
        match instruction.kind {
            ir::Kind::Op(op) if op.is_select() => {
                let [holds, otherwise] = [1, 2].map(|at| each[at].take().unwrap_or(none));
                let condition = self.words(args[0]);
                each[1] = Some(self.select(condition, holds, otherwise));
            }
            // A defined operand may settle the result alone.
            ir::Kind::Op(op @ (Op::BoolAnd | Op::BoolOr)) => {
                let [a, b] = [0, 1].map(|at| each[at].unwrap_or(none));
                each = Vec::from_iter([(a, b, 1), (b, a, 0)].map(|(own, other, at)| {
                    let value = self.words(args[at]);
                    let yields = if op == Op::BoolAnd { value } else { self.not(value) };
                    let is_open = self.apply(P::Or, [yields, other]);
                    Some(self.apply(P::And, [own, is_open]))
                }));
            }
            _ => {}
        }
        let any = each.into_iter().flatten().fold(none, |any, it| self.apply(P::Or, [any, it]));
        self.undefined.insert(instruction.results[0], any);
    }

    /// The parameters and kept values that may be undefined.
    pub fn maybe_undefined(&self) -> FxHashSet<ir::Value> {
        let (function, mut found) = (self.analysis.function, FxHashSet::default());
        let mut again = self.analysis.follows_undefined();
        while std::mem::take(&mut again) {
            for (block, range) in self.pieces() {
                let is_undefined = |found: &FxHashSet<_>, value: &ir::Value| {
                    function.values.source(*value) == Origin::Undefined || found.contains(value)
                };
                for i in &function.blocks[block].instructions[range] {
                    let action = function.site_of(i).map(|(_, site)| &site.action);
                    let is_source = match action {
                        Some(ir::Action::Subgroup(ir::SubgroupOp::Shuffle)) => true,
                        Some(_) => false,
                        None => i.args.iter().any(|arg| is_undefined(&found, arg)),
                    };
                    found.extend(i.results.iter().filter(|_| is_source));
                }
                for edge in function.blocks[block]
                    .terminator
                    .edges()
                    .iter()
                    .filter(|_| block < self.extent.end.block)
                {
                    for (&param, arg) in
                        function.blocks[edge.target.index()].params.iter().zip(&edge.args)
                    {
                        again |= is_undefined(&found, arg)
                            && found.insert(param)
                            && edge.target.index() <= block;
                    }
                }
            }
        }
        found
    }
}
