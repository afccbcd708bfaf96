//! How operations make and pass on infinities and NaNs.

use crate::{Op, Type, f16_to_f32};

/// How a register holds a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    /// In the low bits of a `Word`.
    Half,
    Single,
    Double,
}

impl Float {
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Half => f16_to_f32(bits as u32).into(),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
        }
    }

    /// The bits of the exponent. Only an infinity or a NaN has them all set.
    pub fn exponent(self) -> u64 {
        match self {
            Self::Half => 0x7c00,
            Self::Single => f32::INFINITY.to_bits().into(),
            Self::Double => f64::INFINITY.to_bits(),
        }
    }

    pub fn is_finite(self, bits: u64) -> bool {
        bits & self.exponent() != self.exponent()
    }

    fn filling(ty: Type) -> Self {
        if ty == Type::Double { Self::Double } else { Self::Single }
    }
}

impl Op {
    /// Whether finite operands can give an infinity or a NaN.
    pub fn can_leave_finite(self) -> bool {
        use Op::*;
        matches!(self, FAdd | FSub | FMul | FDiv | Fma | FRem | FSqrt | FInverseSqrt | FLdexp)
            || matches!(
                self,
                DAdd | DSub | DMul | DDiv | DFma | DRem | DSqrt | DInverseSqrt | DLdexp
            )
            || matches!(self, FMulAdd | FMulSub | FSubMul | FMulMul | FAddAdd)
            || matches!(self, FExp | FExp2 | FLog | FLog2 | FPow | FTan | FAsin | FAcos)
            || matches!(self, FSinh | FCosh | FAcosh | FAtanh)
            || matches!(self, FToH | DToF | DToFRounded | DToHRounded)
    }

    /// The type of its result, if that is a float which it makes from floats.
    pub fn float_result(self) -> Option<Float> {
        use Op::*;
        let stays_finite = matches!(self, FMin | FMax | FFloor | FCeil | FTrunc | FRoundEven)
            || matches!(self, DMin | DMax | DFloor | DCeil | DTrunc | DRoundEven)
            || matches!(self, FSin | FCos | FTanh | FAtan | FAtan2 | FAsinh | HToF | FToD)
            || matches!(self, FAddToZero | FSubToZero | FMulToZero | FSignificand)
            || matches!(self, DAddToZero | DSubToZero | DMulToZero | DSignificand);
        match self {
            FToH | DToHRounded => Some(Float::Half),
            _ => (stays_finite || self.can_leave_finite())
                .then(|| Float::filling(self.signature().result)),
        }
    }

    pub fn takes_float_to_integer(self) -> bool {
        use Op::*;
        matches!(self, FToU | FToS | DToU | DToS | DToU64 | DToS64 | FExponent | DExponent)
    }

    /// The types of its first operands, as far as those are floats. Empty for an operation on bits.
    pub fn float_operands(self) -> impl Iterator<Item = Float> {
        use Op::*;
        let count = match self {
            FLdexp | DLdexp | DToFRounded | DToHRounded => 1,
            _ if self.takes_float_to_integer() => 1,
            FEq | FNe | FLess | FLessEq | DEq | DNe | DLess | DLessEq => 2,
            _ if self.float_result().is_some() => 3,
            _ => 0,
        };
        let float = move |ty| if self == HToF { Float::Half } else { Float::filling(ty) };
        self.signature().operands().take(count).map(float)
    }

    /// Whether the result is never finite unless the operand at this position is.
    pub fn passes_on_non_finite(self, position: usize) -> bool {
        use Op::*;
        matches!(self, FAdd | FSub | FMul | Fma | FMulAdd | FMulSub | FSubMul | FMulMul | FAddAdd)
            || matches!(self, FSqrt | FToH | HToF | FFloor | FCeil | FTrunc | FRoundEven)
            || matches!(self, DAdd | DSub | DMul | DFma | DSqrt | FToD | DToF)
            || matches!((self, position), (FDiv | DDiv, 0))
    }

    /// Whether these operands are finite, and the result is not.
    pub fn leaves_finite(self, operands: &[u64]) -> bool {
        self.float_result().is_some_and(|result| !result.is_finite(self.evaluate(operands)))
            && self.float_operands().zip(operands).all(|(float, &bits)| float.is_finite(bits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::f32_to_f16;

    const FINITE: [f64; 8] = [0.0, 1e-30, 0.5, 1.0, -1.0, 1000.0, 3e38, -3e38];

    fn bits(float: Float, value: f64) -> u64 {
        match float {
            Float::Half => f32_to_f16(value as f32).into(),
            Float::Single => (value as f32).to_bits().into(),
            Float::Double => value.to_bits(),
        }
    }

    /// Each combination of these values, as an operation's float operands.
    fn combinations(op: Op, values: &[f64]) -> impl Iterator<Item = Vec<u64>> {
        let count = values.len();
        (0..count.pow(3)).map(move |n| {
            let own = [n % count, n / count % count, n / count / count].map(|at| values[at]);
            op.float_operands().zip(own).map(|(float, value)| bits(float, value)).collect()
        })
    }

    #[test]
    fn only_the_listed_operations_leave_the_finite_numbers() {
        for &op in Op::ALL.iter().filter(|op| !op.can_leave_finite()) {
            for operands in combinations(op, &FINITE) {
                assert!(!op.leaves_finite(&operands), "{op:?} {operands:x?}");
            }
        }
    }

    #[test]
    fn what_is_passed_on_stays_infinite_or_nan() {
        let values = [&FINITE[..], &[f64::INFINITY, f64::NEG_INFINITY, f64::NAN]].concat();
        for &op in Op::ALL.iter().filter(|op| op.passes_on_non_finite(0)) {
            for operands in combinations(op, &values) {
                let mut each = op.float_operands().zip(&operands).enumerate();
                if each
                    .any(|(at, (float, &it))| op.passes_on_non_finite(at) && !float.is_finite(it))
                {
                    let result = op.evaluate(&operands);
                    assert!(!op.float_result().unwrap().is_finite(result), "{op:?} {operands:x?}");
                }
            }
        }
    }
}
