//! Numbers of every width. Those of 8 and 16 bits are widened as they are read, computed with
//! at 32 bits, and narrowed again as they become a result.

use spirv::{Decoration, ExecutionMode, FPRoundingMode};
use warpscope_shader::Scalar;
use warpscope_shader::spirv::{Id, Module, Type};

use super::{Lowering, Result, Spirv, mismatch};
use crate::{Op, Value};

/// The float widths that each execution mode names, in bits, as a union. Subnormals, signed
/// zeros, infinities and NaNs are kept, and rounding is to nearest, unless these say otherwise.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FloatControls {
    flushed: u32,
    towards_zero: u32,
}

impl FloatControls {
    pub fn of(module: &Module, function: Id) -> Self {
        let mut controls = Self::default();
        for mode in module.modes(function) {
            match mode {
                (ExecutionMode::DenormFlushToZero, [width]) => controls.flushed |= width,
                (ExecutionMode::RoundingModeRTZ, [width]) => controls.towards_zero |= width,
                _ => {}
            }
        }
        controls
    }
}

fn names(widths: u32, scalar: Scalar) -> bool {
    matches!(scalar, Scalar::F16 | Scalar::F32 | Scalar::F64) && widths & (8 * scalar.bytes()) != 0
}

pub(super) fn is_signed(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
}

impl Lowering<'_> {
    pub(super) fn rounding_of(&self, i: &Spirv) -> FPRoundingMode {
        let &[ty, id, ..] = i.operands else { return FPRoundingMode::RTE };
        let decorated = self.module.decoration(id, Decoration::FPRoundingMode);
        let widths = self.float_controls.towards_zero;
        let truncates = widths != 0 && self.scalar_of(ty).is_ok_and(|s| names(widths, s));
        let default = if truncates { FPRoundingMode::RTZ } else { FPRoundingMode::RTE };
        decorated.and_then(FPRoundingMode::from_u32).unwrap_or(default)
    }

    /// `signed` says how the instruction takes integers, whatever their type says.
    pub(super) fn widen(&mut self, value: Value, scalar: Scalar, signed: bool) -> Value {
        let value = self.flush(value, scalar);
        match scalar {
            Scalar::F16 => self.op(Op::HToF, [value]),
            Scalar::BF16 => self.shift(Op::Shl, value, 16),
            Scalar::U8 | Scalar::I8 if signed => self.op(Op::SignExtend8, [value]),
            Scalar::U16 | Scalar::I16 if signed => self.op(Op::SignExtend16, [value]),
            _ => value,
        }
    }

    /// A `Double` loses its top half if the type is narrower: that is only right for an integer.
    pub(super) fn narrow(&mut self, value: Value, scalar: Scalar) -> Value {
        let value = if scalar.bytes() == 8 { value } else { self.low_word(value) };
        let value = match scalar {
            Scalar::F16 if self.rounding == FPRoundingMode::RTE => self.op(Op::FToH, [value]),
            Scalar::F16 => {
                let exact = self.op(Op::FToD, [value]);
                self.round(Op::DToHRounded, exact)
            }
            Scalar::BF16 => self.round_to_bfloat(value),
            Scalar::U8 | Scalar::I8 => self.op_with(Op::And, value, 0xff),
            Scalar::U16 | Scalar::I16 => self.op_with(Op::And, value, 0xffff),
            Scalar::U64 | Scalar::I64 => self.zero_extend(value),
            _ => value,
        };
        self.flush(value, scalar)
    }

    /// Adds to an `f32`'s bits what carries into their upper half just when it must round up.
    fn round_to_bfloat(&mut self, value: Value) -> Value {
        let upper = self.shift(Op::UShr, value, 16);
        let sign = self.shift(Op::SShr, value, 31);
        let if_negative = self.op_with(Op::And, sign, 0xffff);
        let bias = match self.rounding {
            FPRoundingMode::RTE => {
                let is_odd = self.op_with(Op::And, upper, 1);
                self.op_with(Op::Add, is_odd, 0x7fff)
            }
            FPRoundingMode::RTZ => self.word(0),
            FPRoundingMode::RTN => if_negative,
            FPRoundingMode::RTP => self.op_with(Op::Xor, if_negative, 0xffff),
        };
        let biased = self.op(Op::Add, [value, bias]);
        let rounded = self.shift(Op::UShr, biased, 16);
        let (is_nan, quiet) = (self.op(Op::FNe, [value, value]), self.op_with(Op::Or, upper, 0x40));
        self.select(is_nan, quiet, rounded)
    }

    /// A conversion that takes the rounding mode.
    pub(super) fn round(&mut self, op: Op, value: Value) -> Value {
        let mode = self.word(self.rounding as u32);
        self.op(op, [value, mode])
    }

    pub(super) fn flush(&mut self, value: Value, scalar: Scalar) -> Value {
        if !names(self.float_controls.flushed, scalar) {
            return value;
        }
        let exponent = match scalar {
            Scalar::F16 => 0x7c00,
            Scalar::F32 => f32::INFINITY.to_bits().into(),
            _ => f64::INFINITY.to_bits(),
        };
        let exponent = self.op_with(Op::And, value, exponent);
        let normal = self.word_to_bool(exponent);
        let zero = self.op_with(Op::And, value, 1 << (8 * scalar.bytes() - 1));
        self.select(normal, value, zero)
    }

    /// The widened components of a scalar, vector or matrix. There is at least one.
    pub(super) fn numbers(&mut self, id: Id, signed: bool) -> Result<Vec<Value>> {
        let typed = self.get(id)?;
        let scalar = self.scalar_of(typed.ty)?;
        Ok(self.flatten(&typed)?.iter().map(|&value| self.widen(value, scalar, signed)).collect())
    }

    pub(super) fn floats(&mut self, id: Id) -> Result<Vec<Value>> {
        self.numbers(id, false)
    }

    pub(super) fn integer(&mut self, id: Id, signed: bool) -> Result<Value> {
        match self.numbers(id, signed)?[..] {
            [value] => Ok(value),
            _ => Err(mismatch()),
        }
    }

    /// `N` operands from `first` on, as lists of one length: a scalar is repeated.
    pub(super) fn operands<const N: usize>(
        &mut self,
        i: &Spirv,
        first: usize,
        signed: bool,
    ) -> Result<[Vec<Value>; N]> {
        let mut operands = [const { Vec::new() }; N];
        for (at, operand) in (first..).zip(&mut operands) {
            *operand = self.numbers(i.operand(at)?, signed)?;
        }
        let count = operands.iter().map(Vec::len).max().unwrap_or(0);
        for operand in &mut operands {
            match operand[..] {
                [only] => operand.resize(count, only),
                _ if operand.len() == count => {}
                _ => return Err(mismatch()),
            }
        }
        Ok(operands)
    }

    /// An instruction that works on each component alone.
    pub(super) fn map<const N: usize>(
        &mut self,
        i: &Spirv,
        first: usize,
        signed: bool,
        mut each: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Result<Vec<Value>> {
        let operands = self.operands::<N>(i, first, signed)?;
        let component = |at| each(self, std::array::from_fn(|operand| operands[operand][at]));
        let values: Vec<_> = (0..operands[0].len()).map(component).collect();
        self.results(i, &values)
    }

    /// Narrows values to the instruction's result type.
    pub(super) fn results(&mut self, i: &Spirv, values: &[Value]) -> Result<Vec<Value>> {
        self.narrow_all(i.operand(0)?, values)
    }

    pub(super) fn narrow_all(&mut self, ty: Id, values: &[Value]) -> Result<Vec<Value>> {
        let scalar = self.scalar_of(ty)?;
        Ok(values.iter().map(|&value| self.narrow(value, scalar)).collect())
    }

    /// The result of an instruction that gives a struct of two members, from a pair for each
    /// component.
    pub(super) fn paired_results(&mut self, i: &Spirv, pairs: &[[Value; 2]]) -> Result<Vec<Value>> {
        let Type::Struct(fields) = self.module.ty(i.operand(0)?)? else { return Err(mismatch()) };
        let mut results = Vec::new();
        for (member, field) in (0..2).zip(fields) {
            let values: Vec<_> = pairs.iter().map(|pair| pair[member]).collect();
            results.extend(self.narrow_all(field.ty, &values)?);
        }
        Ok(results)
    }

    pub(super) fn operand_scalar(&mut self, i: &Spirv, at: usize) -> Result<Scalar> {
        let ty = self.get(i.operand(at)?)?.ty;
        self.scalar_of(ty)
    }
}
