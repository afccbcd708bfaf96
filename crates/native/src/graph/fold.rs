//! Constant folding, and the identities that lowering relies on so as not to test for them itself.

use warpscope_ops::Primitive as P;

use super::*;

impl Builder {
    /// A value that is the same as the node's, with less work.
    pub(super) fn fold(&mut self, kind: Kind, args: [Value; 4]) -> Option<Value> {
        let [a, b, c, _] = args;
        match kind {
            Kind::Lanewise(op) => {
                self.fold_splats(op, [a, b, c]).or_else(|| self.identity(op, args))
            }
            Kind::Shuffle(Shuffle::Broadcast) => match self.definition(a) {
                // A load that broadcasts costs no more than a plain one.
                Some((Kind::Load(Form::Scalar(4), scale, offset), [base, index, ..])) => {
                    Some(self.load_constant(Form::Splat, Address { base, index, scale, offset }))
                }
                _ => self.graph.word(a).map(|word| self.splat(word)),
            },
            Kind::Shuffle(Shuffle::Permute | Shuffle::Extract(_)) => self.graph.word(a).map(|_| a),
            Kind::Scalar(op) => self.fold_scalar(op, a, b),
            _ => None,
        }
    }

    fn fold_splats(&mut self, op: P, args: [Value; 3]) -> Option<Value> {
        let mut bits = [0; 3];
        for (bits, &arg) in bits.iter_mut().zip(&args[..op.operands()]) {
            let Source::Splat(known) = self.graph.source(arg) else { return None };
            *bits = known;
        }
        let half = |shift: u32| op.evaluate(bits.map(|bits| bits >> shift & 0xffff_ffff)) << shift;
        let result = match op {
            P::Narrow => return None,
            P::Widen => self.graph.word(args[0]).map(|_| op.evaluate(bits))?,
            P::Add64 | P::Sub64 | P::Shl64 | P::UShr64 | P::Equal64 | P::Greater64 => {
                op.evaluate(bits)
            }
            P::UProduct | P::SProduct | P::Double(_) => op.evaluate(bits),
            _ => half(0) | half(32),
        };
        Some(self.given(Class::Vector, Source::Splat(result)))
    }

    fn identity(&mut self, op: P, [a, b, c, _]: [Value; 4]) -> Option<Value> {
        const ONES: u32 = !0;
        Some(match (op, self.graph.word(a), self.graph.word(b)) {
            (P::And | P::Or | P::UMin | P::UMax, ..) if a == b => a,
            (P::And, _, Some(mask)) if self.possible_bits(a) & !mask == 0 => a,
            (P::HalfToFloat, ..) => match self.definition(a)? {
                (Kind::Lanewise(P::FloatToHalf), args) => self.lanewise(P::RoundToHalf, &args),
                _ => return None,
            },
            (P::Select, ..) if b == c => b,
            (P::Select, Some(0), _) => c,
            (P::Select, Some(ONES), _) => b,
            (P::Select, _, Some(0)) => self.lanewise(P::AndNot, &[a, c]),
            (P::Select, _, Some(ONES)) => self.lanewise(P::Or, &[a, c]),
            (P::Select, ..) if self.graph.word(c) == Some(0) => self.lanewise(P::And, &[a, b]),
            (P::Select, ..) => {
                let opposite = self.negation_of(a)?;
                self.lanewise(P::Select, &[opposite, c, b])
            }
            (P::And, Some(0), _) | (P::And, _, Some(ONES)) | (P::Or, Some(ONES), _) => a,
            (P::And, _, Some(0)) | (P::And, Some(ONES), _) | (P::Or, _, Some(ONES)) => b,
            (P::Or | P::Xor | P::Add | P::AndNot, Some(0), _) | (P::AndNot, _, Some(0)) => b,
            (P::Or | P::Xor | P::Add | P::Sub | P::Shl | P::UShr | P::SShr, _, Some(0)) => a,
            (P::AndNot, Some(ONES), _) => self.splat(0),
            (P::Xor, _, Some(ONES)) => self.negation_of(a)?,
            (P::AndNot, ..) => {
                let opposite = self.negation_of(a)?;
                self.lanewise(P::And, &[opposite, b])
            }
            (P::And, ..) => {
                let mut sides = [(a, b), (b, a)].into_iter();
                let args = sides.find_map(|(one, other)| Some([self.negation_of(one)?, other]))?;
                self.lanewise(P::AndNot, &args)
            }
            _ => return None,
        })
    }

    /// The bits that may be set in any lane.
    fn possible_bits(&self, value: Value) -> u32 {
        match self.definition(value) {
            Some((Kind::Lanewise(P::FloatToHalf), _)) => 0xffff,
            Some((Kind::Lanewise(P::And), [_, b, ..])) => self.graph.word(b).unwrap_or(!0),
            Some((Kind::Lanewise(op @ (P::UShr | P::Shl)), [a, b, ..]))
                if let Some(count) = self.graph.word(b) =>
            {
                op.evaluate([self.possible_bits(a).into(), count.into(), 0]) as u32
            }
            _ => self.narrow.get(&value).copied().unwrap_or(!0),
        }
    }

    /// The vector whose bits this one inverts.
    fn negation_of(&self, value: Value) -> Option<Value> {
        match self.definition(value)? {
            (Kind::Lanewise(P::Xor), [a, b, ..]) if self.graph.word(b) == Some(!0) => Some(a),
            _ => None,
        }
    }

    fn fold_scalar(&mut self, op: ScalarOp, a: Value, b: Value) -> Option<Value> {
        use ScalarOp::*;
        let word = match (op, self.graph.word(a), self.graph.word(b)) {
            (Add | Sub | Or | Xor | Shl | UShr | SShr | Add64, _, Some(0)) | (Mul, _, Some(1)) => {
                return Some(a);
            }
            (Add | Or | Xor, Some(0), _) => return Some(b),
            (Choose(_), ..) if a == b => return Some(a),
            (Choose(condition), ..) => {
                return Some(if self.decide(condition, a, b)? { a } else { b });
            }
            (Compare(condition), ..) => u32::from(self.decide(condition, a, b)?).wrapping_neg(),
            (FirstLane, Some(word), _) => word,
            (Add, Some(a), Some(b)) => a.wrapping_add(b),
            (Mul, Some(a), Some(b)) => a.wrapping_mul(b),
            _ => return None,
        };
        Some(self.immediate(word))
    }

    /// Whether a condition holds, if constants settle it.
    pub(super) fn decide(&self, condition: Condition, a: Value, b: Value) -> Option<bool> {
        match (condition, self.graph.word(a), self.graph.word(b)) {
            (Condition::Meet, Some(0), _) | (Condition::Meet, _, Some(0)) => Some(false),
            (Condition::Equal, Some(a), Some(b)) => Some(a == b),
            (Condition::Unequal, Some(a), Some(b)) => Some(a != b),
            (Condition::Below, Some(a), Some(b)) => Some(a < b),
            (Condition::NotBelow, Some(a), Some(b)) => Some(a >= b),
            _ => None,
        }
    }
}
