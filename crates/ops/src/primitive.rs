//! The steps that longer operations are made of. Each is one instruction on most SIMD processors.
//!
//! A comparison gives all ones or zero, in the width of its operands.

use crate::{f16_to_f32, f32_to_f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    /// These five take either width.
    And,
    /// `!a & b`.
    AndNot,
    Or,
    Xor,
    /// `b` where `a` is all ones, and `c` where it is zero.
    Select,

    Add,
    Sub,
    Mul,
    UMin,
    UMax,
    SMin,
    SMax,
    Abs,
    /// A shift's count is less than the width.
    Shl,
    UShr,
    SShr,
    Equal,
    /// Signed.
    Greater,
    Single(FloatOp),
    /// From a signed integer.
    ToFloat,
    /// To a signed integer, which is `i32::MIN` for whatever does not fit.
    Truncate,
    /// The upper half of the word is zero.
    HalfToFloat,
    FloatToHalf,
    /// Those two in turn.
    RoundToHalf,

    Add64,
    Sub64,
    Shl64,
    UShr64,
    Equal64,
    Greater64,
    /// The whole product of the operands' low words.
    UProduct,
    SProduct,
    Double(FloatOp),
    /// From `f32` to `f64`, and back.
    Widen,
    Narrow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    Fma,
    /// These two give `b` if either operand is a NaN.
    Min,
    Max,
    RoundEven,
    Floor,
    Ceil,
    Trunc,
    Equal,
    Unequal,
    Less,
    LessEq,
}

macro_rules! float_op {
    ($op:expr, $float:ty, $bits:ty, $operands:expr) => {{
        let [a, b, c] = $operands;
        let float = |bits: u64| <$float>::from_bits(bits as $bits);
        let (a, b, c) = (float(a), float(b), float(c));
        let truth = |holds: bool| <$bits>::from(holds).wrapping_neg();
        match $op {
            FloatOp::Add => (a + b).to_bits(),
            FloatOp::Sub => (a - b).to_bits(),
            FloatOp::Mul => (a * b).to_bits(),
            FloatOp::Div => (a / b).to_bits(),
            FloatOp::Sqrt => a.sqrt().to_bits(),
            FloatOp::Fma => a.mul_add(b, c).to_bits(),
            FloatOp::Min => if a < b { a } else { b }.to_bits(),
            FloatOp::Max => if a > b { a } else { b }.to_bits(),
            FloatOp::RoundEven => a.round_ties_even().to_bits(),
            FloatOp::Floor => a.floor().to_bits(),
            FloatOp::Ceil => a.ceil().to_bits(),
            FloatOp::Trunc => a.trunc().to_bits(),
            FloatOp::Equal => truth(a == b),
            FloatOp::Unequal => truth(a != b),
            FloatOp::Less => truth(a < b),
            FloatOp::LessEq => truth(a <= b),
        }
    }};
}

impl Primitive {
    /// On the bits of one lane. Operands that it does not have are ignored.
    #[inline(always)]
    pub fn evaluate(self, operands: [u64; 3]) -> u64 {
        let [x, y, z] = operands;
        let (a, b) = (x as u32, y as u32);
        let truth = |holds: bool| u64::from(holds).wrapping_neg();
        let word = match self {
            Self::And => return x & y,
            Self::AndNot => return !x & y,
            Self::Or => return x | y,
            Self::Xor => return x ^ y,
            Self::Select => return if a != 0 { y } else { z },
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::UMin => a.min(b),
            Self::UMax => a.max(b),
            Self::SMin => (a as i32).min(b as i32) as u32,
            Self::SMax => (a as i32).max(b as i32) as u32,
            Self::Abs => (a as i32).unsigned_abs(),
            Self::Shl => a.wrapping_shl(b),
            Self::UShr => a.wrapping_shr(b),
            Self::SShr => (a as i32).wrapping_shr(b) as u32,
            Self::Equal => truth(a == b) as u32,
            Self::Greater => truth(a as i32 > b as i32) as u32,
            Self::Single(op) => float_op!(op, f32, u32, operands),
            Self::ToFloat => (a as i32 as f32).to_bits(),
            Self::Truncate => match f32::from_bits(a) {
                value if value.abs() < (1u32 << 31) as f32 => value as i32 as u32,
                _ => 1 << 31,
            },
            Self::HalfToFloat => f16_to_f32(a).to_bits(),
            Self::FloatToHalf => f32_to_f16(f32::from_bits(a)),
            Self::RoundToHalf => f16_to_f32(f32_to_f16(f32::from_bits(a))).to_bits(),
            Self::Add64 => return x.wrapping_add(y),
            Self::Sub64 => return x.wrapping_sub(y),
            Self::Shl64 => return x.wrapping_shl(b),
            Self::UShr64 => return x.wrapping_shr(b),
            Self::Equal64 => return truth(x == y),
            Self::Greater64 => return truth(x as i64 > y as i64),
            Self::UProduct => return u64::from(a) * u64::from(b),
            Self::SProduct => return (i64::from(a as i32) * i64::from(b as i32)) as u64,
            Self::Double(op) => return float_op!(op, f64, u64, operands),
            Self::Widen => return f64::from(f32::from_bits(a)).to_bits(),
            Self::Narrow => (f64::from_bits(x) as f32).to_bits(),
        };
        word.into()
    }

    pub fn operands(self) -> usize {
        use FloatOp::{Ceil, Floor, Fma, RoundEven, Sqrt, Trunc};
        match self {
            Self::Select | Self::Single(Fma) | Self::Double(Fma) => 3,
            Self::Single(Sqrt | RoundEven | Floor | Ceil | Trunc)
            | Self::Double(Sqrt | RoundEven | Floor | Ceil | Trunc)
            | Self::Abs
            | Self::ToFloat
            | Self::Truncate
            | Self::HalfToFloat
            | Self::FloatToHalf
            | Self::RoundToHalf
            | Self::Widen
            | Self::Narrow => 1,
            _ => 2,
        }
    }
}

/// What carries out primitives: the processor at once, or a compiler that records them.
pub trait Machine: Copy {
    type Value: Copy;
    fn word(self, bits: u32) -> Self::Value;
    fn double(self, bits: u64) -> Self::Value;
    fn apply(self, op: Primitive, operands: [Self::Value; 3]) -> Self::Value;
}

/// Computes one lane at once.
#[derive(Clone, Copy)]
pub(crate) struct Direct;

impl Machine for Direct {
    type Value = u64;

    #[inline(always)]
    fn word(self, bits: u32) -> u64 {
        bits.into()
    }

    #[inline(always)]
    fn double(self, bits: u64) -> u64 {
        bits
    }

    #[inline(always)]
    fn apply(self, op: Primitive, operands: [u64; 3]) -> u64 {
        op.evaluate(operands)
    }
}
