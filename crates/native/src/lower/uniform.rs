//! Integer operations on uniform values, which scalar registers do beside the vectors' work.

use super::*;

/// With whether the operands change places.
fn scalar_form(op: Op) -> Option<(ScalarOp, bool)> {
    use Condition::*;
    use ScalarOp::{Choose, Compare};
    let form = match op {
        Op::Add => ScalarOp::Add,
        Op::Sub => ScalarOp::Sub,
        Op::Mul => ScalarOp::Mul,
        Op::And | Op::BoolAnd => ScalarOp::And,
        Op::Or | Op::BoolOr => ScalarOp::Or,
        Op::Xor | Op::BoolXor => ScalarOp::Xor,
        Op::Shl => ScalarOp::Shl,
        Op::UShr => ScalarOp::UShr,
        Op::SShr => ScalarOp::SShr,
        Op::UMin => Choose(Below),
        Op::UMax => Choose(NotBelow),
        Op::SMin => Choose(Less),
        Op::SMax => Choose(NotLess),
        Op::Eq => Compare(Equal),
        Op::Ne => Compare(Unequal),
        Op::ULess => Compare(Below),
        Op::ULessEq => Compare(NotBelow),
        Op::SLess => Compare(Less),
        Op::SLessEq => Compare(NotLess),
        _ => return None,
    };
    Some((form, matches!(op, Op::ULessEq | Op::SLessEq)))
}

impl Lowering<'_> {
    /// `None` where vectors do it better.
    pub fn uniform_operation(&mut self, op: Op, args: &[Lowered]) -> Option<Value> {
        let is_computed_scalar =
            |arg: &Lowered| matches!(arg, Lowered::Scalar(it) if self.g.graph.word(*it).is_none());
        if !args.iter().any(is_computed_scalar)
            || args.iter().any(|it| matches!(it, Lowered::Doubles(_)))
        {
            return None;
        }
        let [a, b, c] = [0, 1, 2].map(|at| self.as_scalar(args[at.min(args.len() - 1)]));
        let power = self.g.graph.word(b).filter(|word| word.is_power_of_two());
        Some(match (op, power) {
            (Op::BoolNot, _) => self.g.scalar_with(ScalarOp::Xor, a, !0),
            (Op::UDiv, Some(power)) => self.g.scalar_with(ScalarOp::UShr, a, power.ilog2()),
            (Op::URem, Some(power)) => self.g.scalar_with(ScalarOp::And, a, power - 1),
            (Op::Select | Op::SelectBool, _) => {
                let differing = self.g.scalar(ScalarOp::Xor, &[b, c]);
                let changed = self.g.scalar(ScalarOp::And, &[differing, a]);
                self.g.scalar(ScalarOp::Xor, &[changed, c])
            }
            _ => {
                let (form, swaps) = scalar_form(op)?;
                self.g.scalar(form, &if swaps { [b, a] } else { [a, b] })
            }
        })
    }

    pub fn scalar_times(&mut self, a: Value, factor: u32) -> Value {
        match factor.is_power_of_two() && self.g.graph.word(a).is_none() {
            true => self.g.scalar_with(ScalarOp::Shl, a, factor.ilog2()),
            false => self.g.scalar_with(ScalarOp::Mul, a, factor),
        }
    }

    /// `atom` gives each atom's word.
    pub fn scalar_sum(&mut self, sum: &Sum, atom: impl Fn(&mut Self, ir::Value) -> Value) -> Value {
        let mut total = self.g.immediate(0);
        for &(value, factor) in &sum.atoms {
            let word = atom(self, value);
            let term = self.scalar_times(word, factor);
            total = self.g.scalar(ScalarOp::Add, &[total, term]);
        }
        self.g.scalar_with(ScalarOp::Add, total, sum.constant)
    }
}
