//! Integer division, by multiplying with a reciprocal. That of a uniform divisor is found once.

use super::*;

impl Lowering<'_> {
    pub fn divide(&mut self, op: Op, a: Wide, b: Wide) -> Wide {
        let is_signed = !matches!(op, Op::UDiv | Op::URem);
        let [dividend, divisor] =
            [a, b].map(|it| if is_signed { self.apply(P::Abs, [it]) } else { it });
        let [quotient, remainder] = self.divide_unsigned(dividend, divisor);
        let result = match op {
            Op::UDiv => quotient,
            Op::URem => remainder,
            Op::SDiv => {
                let signs = self.apply(P::Xor, [a, b]);
                self.with_sign_of(quotient, signs)
            }
            _ => self.with_sign_of(remainder, a),
        };
        let zero = self.splat(0);
        let result = self.chain(Op::Eq, Op::Or, [b, zero, result]);
        if op != Op::SMod {
            return result;
        }
        if let Some(power) =
            self.word_of(b).filter(|&word| (word as i32) > 0 && word.is_power_of_two())
        {
            return self.with(P::And, a, power - 1);
        }
        let signs_differ = self.chain(Op::Xor, Op::SLess, [result, b, zero]);
        let wraps = self.chain(Op::Ne, Op::And, [result, zero, signs_differ]);
        self.chain(Op::And, Op::Add, [wraps, b, result])
    }

    fn with_sign_of(&mut self, magnitude: Wide, sign: Wide) -> Wide {
        let is_negative = self.with(P::SShr, sign, 31);
        self.chain(Op::Xor, Op::Sub, [magnitude, is_negative, is_negative])
    }

    /// The quotient and the remainder, which mean nothing if `b` is zero.
    fn divide_unsigned(&mut self, a: Wide, b: Wide) -> [Wide; 2] {
        // The reciprocal is never too large, and leaves the quotient this much too small at most.
        let (reciprocal, shortfall) = match self.word_of(b) {
            Some(word) if word.is_power_of_two() => {
                return [self.with(P::UShr, a, word.ilog2()), self.with(P::And, a, word - 1)];
            }
            Some(word) => (self.splat(u32::MAX / word.max(1)), 1),
            None => (self.reciprocal(b), 2),
        };
        let mut quotient = self.operation(Op::UMulHigh, [a, reciprocal]);
        let product = self.operation(Op::Mul, [quotient, b]);
        let mut remainder = self.apply(P::Sub, [a, product]);
        for _ in 0..shortfall {
            let is_short = self.operation(Op::ULessEq, [b, remainder]);
            quotient = self.apply(P::Sub, [quotient, is_short]);
            remainder = self.chain(Op::Sub, Op::UMin, [remainder, b, remainder]);
        }
        [quotient, remainder]
    }

    /// A little under 2^32 / `b`: a float estimate that errs low, and one step of Newton's method.
    fn reciprocal(&mut self, b: Wide) -> Wide {
        let (scale, divisor) =
            (self.real(((1u64 << 32) - 1024) as f32), self.operation(Op::UToF, [b]));
        let estimate = self.operation(Op::FDiv, [scale, divisor]);
        let (estimate, zero) = (self.operation(Op::FToU, [estimate]), self.splat(0));
        let error = self.chain(Op::Sub, Op::Mul, [zero, b, estimate]);
        self.chain(Op::UMulHigh, Op::Add, [estimate, error, estimate])
    }
}
