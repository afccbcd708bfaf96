//! Conversions between types.

use spirv::{FPRoundingMode, Op as S};
use warpscope_shader::Scalar;

use super::{Lowering, Result, Spirv, mismatch};
use crate::{Op, Value};

impl Lowering<'_> {
    pub(super) fn conversion(&mut self, i: &Spirv) -> Result<Option<Vec<Value>>> {
        let convert = match i.op {
            S::Bitcast => return self.bitcast(i, 2).map(Some),
            S::QuantizeToF16 => return self.map(i, 2, false, Self::quantize).map(Some),
            S::UConvert | S::SConvert | S::ConvertPtrToU | S::ConvertUToPtr => Self::resize,
            S::ConvertFToU | S::ConvertFToS => Self::float_to_integer,
            S::ConvertUToF | S::ConvertSToF => Self::integer_to_float,
            S::FConvert => |this: &mut Self, value, to, _| this.float_to_float(value, to),
            _ => return Ok(None),
        };
        let signed = matches!(i.op, S::SConvert | S::ConvertFToS | S::ConvertSToF);
        let to = self.scalar_of(i.operand(0)?)?;
        let values = self.numbers(i.operand(2)?, signed)?;
        Ok(Some(values.into_iter().map(|value| convert(self, value, to, signed)).collect()))
    }

    pub(super) fn resize(&mut self, value: Value, to: Scalar, signed: bool) -> Value {
        let value = if signed && to.bytes() == 8 { self.sign_extend(value) } else { value };
        self.narrow(value, to)
    }

    fn float_to_integer(&mut self, value: Value, to: Scalar, signed: bool) -> Value {
        if to.bytes() == 8 {
            let value = self.float_to_double(value);
            return self.op(if signed { Op::DToS64 } else { Op::DToU64 }, [value]);
        }
        let whole = self.op(if signed { Op::FToS } else { Op::FToU }, [value]);
        self.narrow(whole, to)
    }

    fn integer_to_float(&mut self, value: Value, to: Scalar, signed: bool) -> Value {
        let by_sign = |unsigned_op, signed_op| if signed { signed_op } else { unsigned_op };
        if self.rounding == FPRoundingMode::RTE && !matches!(to, Scalar::F64 | Scalar::BF16) {
            // Whatever an `f32` holds inexactly is too large for an `f16`, so this rounds once.
            let op = match self.is_double(value) {
                true => by_sign(Op::U64ToF, Op::S64ToF),
                false => by_sign(Op::UToF, Op::SToF),
            };
            let single = self.op(op, [value]);
            return self.narrow(single, to);
        }
        let wide = if signed { self.sign_extend(value) } else { self.zero_extend(value) };
        let double = match self.rounding {
            FPRoundingMode::RTE => self.op(by_sign(Op::U64ToD, Op::S64ToD), [wide]),
            _ => self.round(by_sign(Op::U64ToDRounded, Op::S64ToDRounded), wide),
        };
        self.float_to_float(double, to)
    }

    fn float_to_float(&mut self, value: Value, to: Scalar) -> Value {
        let value = match (self.is_double(value), to) {
            (_, Scalar::F64) => self.float_to_double(value),
            (false, _) => return self.narrow(value, to),
            (true, Scalar::F16) => self.round(Op::DToHRounded, value),
            (true, Scalar::BF16) => {
                let single = self.round_to_odd(value);
                self.narrow(single, to)
            }
            (true, _) if self.rounding == FPRoundingMode::RTE => self.op(Op::DToF, [value]),
            (true, _) => self.round(Op::DToFRounded, value),
        };
        self.flush(value, to)
    }

    /// An `f32` whose last bit says whether it is inexact, so that rounding it again is right.
    fn round_to_odd(&mut self, double: Value) -> Value {
        let mode = self.word(FPRoundingMode::RTZ as u32);
        let truncated = self.op(Op::DToFRounded, [double, mode]);
        let widened = self.op(Op::FToD, [truncated]);
        let is_inexact = self.op(Op::FNe, [widened, double]);
        let last_bit = self.bool_to_word(is_inexact);
        self.op(Op::Or, [truncated, last_bit])
    }

    pub(super) fn float_to_double(&mut self, value: Value) -> Value {
        if self.is_double(value) { value } else { self.op(Op::FToD, [value]) }
    }

    /// What is too small for a normal `f16` becomes zero.
    fn quantize(&mut self, [value]: [Value; 1]) -> Value {
        let half = self.op(Op::FToH, [value]);
        let exponent = self.op_with(Op::And, half, 0x7c00);
        let (normal, zero) = (self.word_to_bool(exponent), self.op_with(Op::And, half, 0x8000));
        let half = self.select(normal, half, zero);
        self.op(Op::HToF, [half])
    }

    /// The bits of the operand at `at` as the result's type. Lower components take lower bits.
    pub(super) fn bitcast(&mut self, i: &Spirv, at: usize) -> Result<Vec<Value>> {
        let (from, to) =
            (self.operand_scalar(i, at)?.bytes(), self.scalar_of(i.operand(0)?)?.bytes());
        let (mut values, mut bytes) = (self.scalars(i.operand(at)?)?.to_vec(), from);
        while bytes > to {
            bytes /= 2;
            let halves = |&value: &Value| match bytes {
                4 => [Op::Low, Op::High].map(|half| self.op(half, [value])),
                _ => [0, 1].map(|half| self.field(value, half, 8 * bytes, false)),
            };
            values = values.iter().flat_map(halves).collect();
        }
        while bytes < to {
            let (pairs, []) = values.as_chunks::<2>() else { return Err(mismatch()) };
            let join = |&[low, high]: &[Value; 2]| match bytes {
                4 => self.op(Op::Join, [low, high]),
                _ => {
                    let high = self.shift(Op::Shl, high, 8 * bytes);
                    self.op(Op::Or, [low, high])
                }
            };
            values = pairs.iter().map(join).collect();
            bytes *= 2;
        }
        Ok(values)
    }
}
