//! Scalars as text, as numbers and as bits. Bits are zero-extended to 64.

use half::{bf16, f16};

use crate::Scalar;

impl Scalar {
    pub fn integer(bits: u32, signed: bool) -> Option<Self> {
        let unsigned = [Self::U8, Self::U16, Self::U32, Self::U64];
        let candidates =
            if signed { [Self::I8, Self::I16, Self::I32, Self::I64] } else { unsigned };
        candidates.into_iter().find(|scalar| scalar.bits() == bits)
    }

    pub fn float(bits: u32) -> Option<Self> {
        [Self::F16, Self::F32, Self::F64].into_iter().find(|scalar| scalar.bits() == bits)
    }

    pub fn bits(self) -> u32 {
        self.bytes() * 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Its name in WGSL and in jobs, such as `u32`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Clears the bits above its width.
    pub fn truncate(self, bits: u64) -> u64 {
        bits & u64::MAX >> (64 - self.bits())
    }

    pub(crate) fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused).cast_signed() >> unused
    }

    /// The value of an integer's bits.
    pub fn to_i128(self, bits: u64) -> i128 {
        if self.is_signed() { self.sign_extend(bits).into() } else { self.truncate(bits).into() }
    }

    /// The value of these bits. Integers past 2^53 are rounded.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::BF16 => bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            _ if self.is_signed() => self.sign_extend(bits) as f64,
            _ => self.truncate(bits) as f64,
        }
    }

    /// The bits of the nearest float; for an integer, of the whole part, wrapped to its width.
    pub fn bits_of(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::BF16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            Self::Bool => u64::from(value != 0.0),
            _ => self.truncate(value as i128 as u64),
        }
    }

    /// Reads a literal such as `-3`, `0xff`, `64u`, `1.5e3f` or `true`. The error says why not.
    pub fn parse(self, text: &str) -> Result<u64, String> {
        let literal = text.trim().to_lowercase();
        let bits = match (self, literal.as_str()) {
            (Self::Bool, "true" | "1") => Some(1),
            (Self::Bool, "false" | "0") => Some(0),
            (Self::Bool, _) => None,
            _ if self.is_float() => float(&literal).map(|value| self.bits_of(value)),
            _ => match integer(&literal) {
                Some(value) if self.holds(value, literal.starts_with("0x")) => {
                    Some(self.truncate(value as u64))
                }
                Some(_) => return Err(format!("{text} is out of range for {}", self.name())),
                None => None,
            },
        };
        bits.ok_or_else(|| format!("`{text}` is not a value of type {}", self.name()))
    }

    /// Hexadecimal gives bits, so it may set a signed integer's top one.
    fn holds(self, value: i128, hexadecimal: bool) -> bool {
        let values = 1i128 << self.bits();
        if self.is_signed() && !hexadecimal { -values / 2..values / 2 } else { 0..values }
            .contains(&value)
    }
}

fn float(literal: &str) -> Option<f64> {
    literal.parse().or_else(|_| literal.trim_end_matches(['f', 'h', 'l']).parse()).ok()
}

fn integer(literal: &str) -> Option<i128> {
    let digits = literal.trim_end_matches(['u', 'i', 'l']);
    let whole = || float(literal).filter(|value| value.fract() == 0.0).map(|value| value as i128);
    match digits.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => digits.parse().ok().or_else(whole),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_are_read_as_the_type_demands() {
        assert_eq!(Scalar::I16.parse("-2"), Ok(0xfffe));
        assert_eq!(Scalar::I32.parse("0xFFFFFFFF"), Ok(0xffff_ffff));
        assert_eq!(Scalar::U32.parse("64u"), Ok(64));
        assert_eq!(Scalar::U32.parse("1e3"), Ok(1000));
        assert_eq!(Scalar::U64.parse("18446744073709551615"), Ok(u64::MAX));
        assert_eq!(Scalar::F32.parse("1.5f"), Ok(0x3fc0_0000));
        assert_eq!(Scalar::F16.parse("-inf"), Ok(0xfc00));
        assert_eq!(Scalar::Bool.parse("True"), Ok(1));
        assert_eq!(Scalar::U8.parse("256").unwrap_err(), "256 is out of range for u8");
        assert_eq!(Scalar::U32.parse("-1").unwrap_err(), "-1 is out of range for u32");
        assert_eq!(Scalar::I32.parse("1.5").unwrap_err(), "`1.5` is not a value of type i32");
    }
}
