//! One value of any scalar type.

use std::fmt;
use std::str::FromStr;

use half::f16;
use warpscope_shader::Scalar;

use crate::error::{Error, Result, refuse, unknown};

const SCALARS: [(&str, Scalar); 13] = [
    ("u8", Scalar::U8),
    ("u16", Scalar::U16),
    ("u32", Scalar::U32),
    ("u64", Scalar::U64),
    ("i8", Scalar::I8),
    ("i16", Scalar::I16),
    ("i32", Scalar::I32),
    ("i64", Scalar::I64),
    ("f16", Scalar::F16),
    ("bf16", Scalar::BF16),
    ("f32", Scalar::F32),
    ("f64", Scalar::F64),
    ("bool", Scalar::Bool),
];

pub(crate) fn scalar_name(scalar: Scalar) -> &'static str {
    SCALARS.iter().find(|row| row.1 == scalar).map_or("", |row| row.0)
}

pub(crate) fn scalar_named(name: &str) -> Result<Scalar> {
    let found = SCALARS.iter().find(|row| row.0 == name).map(|row| row.1);
    found.ok_or_else(|| unknown("type", name, SCALARS.map(|row| row.0)))
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

/// In [0, 1).
#[inline]
pub(super) fn random_f32(source: &mut fastrand::Rng) -> f32 {
    const DIGITS: u32 = f32::MANTISSA_DIGITS;
    (source.u64(..) >> (64 - DIGITS)) as i32 as f32 / (1 << DIGITS) as f32
}

impl Number {
    /// `bytes` is as long as the scalar.
    pub fn read(scalar: Scalar, bytes: &[u8]) -> Self {
        Self::from_bits(scalar, bytes.iter().rev().fold(0, |bits, b| bits << 8 | u64::from(*b)))
    }

    /// Bits past the scalar's width are dropped.
    #[inline]
    pub fn from_bits(scalar: Scalar, bits: u64) -> Self {
        let spare = 64 - 8 * scalar.bytes();
        match scalar {
            Scalar::F16 => Self::Float(f16::from_bits(bits as u16).into()),
            Scalar::BF16 => Self::Float(scalar.to_f64(bits)),
            Scalar::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Self::Float(f64::from_bits(bits)),
            _ if scalar.is_signed() => Self::Integer((((bits << spare) as i64) >> spare).into()),
            _ => Self::Integer((bits << spare >> spare).into()),
        }
    }

    /// Floats are rounded. An integer type takes only what it can hold exactly.
    pub(crate) fn write(self, scalar: Scalar, bytes: &mut [u8]) -> Result<()> {
        if !scalar.is_float() && !self.fits_integer(scalar) {
            refuse!("{self} is not a value of type {}", scalar_name(scalar));
        }
        self.write_wrapping(scalar, bytes);
        Ok(())
    }

    fn fits_integer(self, scalar: Scalar) -> bool {
        let span = 1i128 << (8 * scalar.bytes());
        let lowest = if scalar.is_signed() { -span / 2 } else { 0 };
        self.whole().is_some_and(|value| (lowest..lowest + span).contains(&value))
    }

    pub(crate) fn write_wrapping(self, scalar: Scalar, bytes: &mut [u8]) {
        let bits = match scalar {
            Scalar::F16 => f16::from_f64(self.to_f64()).to_bits().into(),
            Scalar::BF16 => scalar.bits_of(self.to_f64()),
            Scalar::F32 => (self.to_f64() as f32).to_bits().into(),
            Scalar::F64 => self.to_f64().to_bits(),
            _ => self.whole().unwrap_or(0) as u64,
        };
        match bytes {
            [_, _, _, _] => bytes.copy_from_slice(&(bits as u32).to_le_bytes()),
            _ => bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]),
        }
    }

    /// A float in [0, 1), or an integer from the type's whole range.
    pub(crate) fn random(scalar: Scalar, source: &mut fastrand::Rng) -> Self {
        if scalar == Scalar::F32 {
            return Self::Float(random_f32(source).into());
        }
        let bits = source.u64(..);
        let fraction = |digits: u32| (bits >> (64 - digits)) as f64 / (1u64 << digits) as f64;
        match scalar {
            Scalar::F16 => Self::Float(fraction(f16::MANTISSA_DIGITS)),
            Scalar::BF16 => Self::Float(fraction(half::bf16::MANTISSA_DIGITS)),
            Scalar::F64 => Self::Float(fraction(f64::MANTISSA_DIGITS)),
            Scalar::Bool => Self::Integer((bits & 1).into()),
            _ => Self::Integer(bits.into()),
        }
    }

    pub(crate) fn whole(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            // The narrow conversion is one instruction; the wide one is a call.
            Self::Integer(value) => {
                i64::try_from(value).map_or_else(|_| value as f64, |v| v as f64)
            }
            Self::Float(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) if f64::from(value as f32) == value => {
                write!(f, "{:?}", value as f32)
            }
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// Takes numbers as shaders spell them too: `0xff`, `7u`, `1.5f`, `true`.
impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let digits = lower.trim_end_matches(['u', 'i']);
        let integer = match (digits.strip_prefix("0x"), lower.parse::<bool>()) {
            (Some(hex), _) => i128::from_str_radix(hex, 16).ok(),
            (None, Ok(truth)) => Some(truth.into()),
            (None, Err(_)) => digits.parse().ok(),
        };
        let float = || lower.parse().or_else(|_| lower.trim_end_matches('f').parse()).ok();
        let number = integer.map(Self::Integer).or_else(|| float().map(Self::Float));
        number.ok_or_else(|| format!("`{text}` is not a number").into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shader_literals_parse() {
        let parsed = ["0xffU", "-3", "7u", "true", "1.5f", "1e3", "inf"].map(|t| t.parse().ok());
        let (integer, float) = (Number::Integer, Number::Float);
        let expected = [
            integer(255),
            integer(-3),
            integer(7),
            integer(1),
            float(1.5),
            float(1e3),
            float(f64::INFINITY),
        ];
        assert_eq!(parsed, expected.map(Some));
        assert!("1,5".parse::<Number>().is_err());
    }

    #[test]
    fn integer_types_refuse_what_they_cannot_hold() {
        let mut byte = [0];
        Number::Float(-128.0).write(Scalar::I8, &mut byte).unwrap();
        assert_eq!(Number::read(Scalar::I8, &byte), Number::Integer(-128));
        for value in
            [Number::Integer(256), Number::Integer(-1), Number::Float(0.5), Number::Float(f64::NAN)]
        {
            assert!(value.write(Scalar::U8, &mut byte).is_err(), "{value}");
        }
    }
}
