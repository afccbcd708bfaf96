//! Shifts, bit fields and integer dot products.

use spirv::Op as S;
use warpscope_shader::Scalar;

use super::{Lowering, Result, Spirv, mismatch};
use crate::{Op, Value};

impl Lowering<'_> {
    pub(super) fn bit_operation(&mut self, i: &Spirv) -> Result<Option<Vec<Value>>> {
        let shift = |op| {
            move |this: &mut Self, [value, count]: [Value; 2]| {
                let count = this.low_word(count);
                this.op(op, [value, count])
            }
        };
        let values = match i.op {
            S::ShiftLeftLogical => self.map(i, 2, false, shift(Op::Shl)),
            S::ShiftRightLogical => self.map(i, 2, false, shift(Op::UShr)),
            S::ShiftRightArithmetic => self.map(i, 2, true, shift(Op::SShr)),
            S::BitCount => self.map(i, 2, false, |this, [a]| this.op(Op::BitCount, [a])),
            S::BitReverse => {
                let unused = 32u32.saturating_sub(8 * self.operand_scalar(i, 2)?.bytes());
                self.map(i, 2, false, |this, [a]| {
                    let reversed = this.op(Op::BitReverse, [a]);
                    this.shift(Op::UShr, reversed, unused)
                })
            }
            S::BitFieldInsert => self.map(i, 2, false, Self::insert_field),
            S::BitFieldUExtract => self.map(i, 2, false, |this, [base, offset, count]| {
                let offset = this.low_word(offset);
                let (field, mask) = (this.op(Op::UShr, [base, offset]), this.low_bits(base, count));
                this.op(Op::And, [field, mask])
            }),
            S::BitFieldSExtract => self.map(i, 2, false, Self::extract_signed_field),
            S::SDot | S::SDotAccSat => self.integer_dot(i, [true, true]),
            S::UDot | S::UDotAccSat => self.integer_dot(i, [false, false]),
            S::SUDot | S::SUDotAccSat => self.integer_dot(i, [true, false]),
            _ => return Ok(None),
        };
        values.map(Some)
    }

    /// A number of another's type with `count` low bits set, or all if it has no more.
    pub(super) fn low_bits(&mut self, like: Value, count: Value) -> Value {
        let (count, ones) = (self.low_word(count), self.bits_like(like, !0));
        let high = self.op(Op::Shl, [ones, count]);
        let low = self.op(Op::Xor, [high, ones]);
        let fits = self.op_with(Op::ULess, count, self.width(like).into());
        self.select(fits, low, ones)
    }

    fn insert_field(&mut self, [base, field, offset, count]: [Value; 4]) -> Value {
        let (offset, mask) = (self.low_word(offset), self.low_bits(base, count));
        let [mask, field] = [mask, field].map(|bits| self.op(Op::Shl, [bits, offset]));
        let outside = self.op_with(Op::Xor, mask, !0);
        let parts = [[base, outside], [field, mask]].map(|pair| self.op(Op::And, pair));
        self.op(Op::Or, parts)
    }

    fn extract_signed_field(&mut self, [base, offset, count]: [Value; 3]) -> Value {
        let [offset, count] = [offset, count].map(|value| self.low_word(value));
        let width = self.word(self.width(base));
        let down = self.op(Op::Sub, [width, count]);
        let up = self.op(Op::Sub, [down, offset]);
        let raised = self.op(Op::Shl, [base, up]);
        let field = self.op(Op::SShr, [raised, down]);
        let (has_bits, zero) = (self.word_to_bool(count), self.bits_like(base, 0));
        self.select(has_bits, field, zero)
    }

    /// One of the `bits`-wide fields of a word, extended to a word.
    pub(super) fn field(&mut self, word: Value, index: u32, bits: u32, signed: bool) -> Value {
        if signed {
            let raised = self.shift(Op::Shl, word, 32 - (index + 1) * bits);
            return self.shift(Op::SShr, raised, 32 - bits);
        }
        let lowered = self.shift(Op::UShr, word, index * bits);
        self.op_with(Op::And, lowered, (1 << bits) - 1)
    }

    fn integer_dot(&mut self, i: &Spirv, signed: [bool; 2]) -> Result<Vec<Value>> {
        let result = self.scalar_of(i.operand(0)?)?;
        let mut factors = [Vec::new(), Vec::new()];
        for ((at, factor), signed) in (2..).zip(&mut factors).zip(signed) {
            *factor = self.numbers(i.operand(at)?, signed)?;
            if let [packed] = factor[..] {
                *factor = (0..4).map(|byte| self.field(packed, byte, 8, signed)).collect();
            }
            for value in factor.iter_mut().filter(|_| result.bytes() == 8) {
                *value = if signed { self.sign_extend(*value) } else { self.zero_extend(*value) };
            }
        }
        if factors[0].len() != factors[1].len() {
            return Err(mismatch());
        }
        let pairs = factors[0].iter().zip(&factors[1]);
        let products: Vec<_> = pairs.map(|(&a, &b)| self.op(Op::Mul, [a, b])).collect();
        let mut sum = self.reduce(Op::Add, &products);
        if matches!(i.op, S::SDotAccSat | S::UDotAccSat | S::SUDotAccSat) {
            let accumulator = self.integer(i.operand(4)?, signed[0])?;
            sum = self.saturating_add(sum, accumulator, result, signed[0]);
        }
        self.results(i, &[sum])
    }

    /// Clamps `b` to what can still be added to `a`.
    fn saturating_add(&mut self, a: Value, b: Value, scalar: Scalar, signed: bool) -> Value {
        let most = u64::MAX >> (64 - 8 * scalar.bytes() + u32::from(signed));
        let bounds = [(most, Op::SMax, Op::SMin), (!most, Op::SMin, Op::SMax)];
        let bounds = if signed { &bounds[..] } else { &[(most, Op::UMax, Op::UMin)] };
        let b = bounds.iter().fold(b, |b, &(bound, towards, clamp)| {
            let (bound, used) = (self.bits_like(a, bound), self.op_with(towards, a, 0));
            let room = self.op(Op::Sub, [bound, used]);
            self.op(clamp, [b, room])
        });
        self.op(Op::Add, [a, b])
    }
}
