//! Conversions in forms that compilers vectorise, unlike `as` from floats and integer division.

/// Adding this leaves a whole number's two's complement in the low bits.
pub(super) const INTEGER_IN_LOW_BITS: f64 = 1.5 * (1u64 << 52) as f64;

#[inline(always)]
fn low_word(whole: f64) -> u32 {
    (whole + INTEGER_IN_LOW_BITS).to_bits() as u32
}

/// Exact for 32-bit integers: an `f64` quotient never rounds up to the next whole number.
#[inline(always)]
pub(super) fn quotient(a: f64, b: f64) -> u32 {
    low_word((a / b).trunc())
}

/// A magnitude's whole part, or all ones from 2^32 on. A NaN gives 0.
#[inline(always)]
fn whole_part(a: f32) -> u32 {
    let exponent = a.to_bits() >> 23 & 0xff;
    let (significand, shift) = (a.to_bits() << 8 | 1 << 31, 158u32.wrapping_sub(exponent));
    let beyond = if (exponent > 158) & !a.is_nan() { u32::MAX } else { 0 };
    if shift < 32 { significand >> shift } else { beyond }
}

/// Rounds towards zero and saturates. A NaN gives 0.
#[inline(always)]
pub(super) fn to_unsigned(a: f32) -> u32 {
    whole_part(a) & !(a.to_bits() as i32 >> 31) as u32
}

/// As `to_unsigned`.
#[inline(always)]
pub(super) fn to_signed(a: f32) -> u32 {
    let whole = whole_part(a);
    if a.is_sign_negative() {
        whole.min(1 << 31).wrapping_neg()
    } else {
        whole.min(i32::MAX as u32)
    }
}

/// The exponent biases of `f32` and `f16` differ by 112.
const REBIAS: u32 = 112 << 23;
const SMALLEST_NORMAL_F16: u32 = 113 << 23;

/// Here and on the way back a NaN keeps its payload and becomes quiet, as in processors.
#[inline(always)]
pub fn f16_to_f32(half: u32) -> f32 {
    let magnitude = half & 0x7fff;
    let normal = (magnitude << 13) + if magnitude >= 0x7c00 { 2 * REBIAS } else { REBIAS };
    let subnormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
    let quiet = u32::from(magnitude > 0x7c00) << 22;
    let unsigned = if magnitude < 0x400 { subnormal } else { normal | quiet };
    f32::from_bits((half & 0x8000) << 16 | unsigned)
}

/// Rounds to nearest, ties to even.
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u32 {
    let magnitude = value.to_bits() & 0x7fff_ffff;
    let rounded = magnitude.wrapping_sub(REBIAS).wrapping_add(0xfff + (magnitude >> 13 & 1));
    let normal = (rounded >> 13).min(0x7c00);
    // The last place of 0.5 is that of an `f16` subnormal, so the addition does the rounding.
    let subnormal = (f32::from_bits(magnitude) + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let nan = 0x7e00 | magnitude >> 13 & 0x3ff;
    let finite = if magnitude < SMALLEST_NORMAL_F16 { subnormal } else { normal };
    value.to_bits() >> 16 & 0x8000 | if magnitude > 0x7f80_0000 { nan } else { finite }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Op;

    #[test]
    fn every_f16_survives_a_round_trip() {
        for bits in 0..=u16::MAX {
            let wide = f16_to_f32(bits.into());
            let expected = half::f16::from_bits(bits).to_f32();
            assert!(wide.to_bits() == expected.to_bits() || wide.is_nan() && expected.is_nan());
            assert_eq!(f32_to_f16(wide), u32::from(bits) | u32::from(wide.is_nan()) << 9);
        }
    }

    #[test]
    fn narrowing_rounds_to_nearest_even() {
        for bits in (0..=u32::MAX).step_by(0x1000).flat_map(|b| [b, b + 1, b + 0xfff]) {
            let value = f32::from_bits(bits);
            if !value.is_nan() {
                assert_eq!(f32_to_f16(value), u32::from(half::f16::from_f32(value).to_bits()));
            }
        }
    }

    #[test]
    fn division_and_truncation_match_the_language() {
        let edges = [1, 2, 3, 7, 641, 0x7fff_ffff, 0x8000_0000, 0x8000_0001, !1, !0u32];
        for (a, b) in edges.iter().flat_map(|&a| edges.map(|b| (a, b))) {
            let run = |op: Op| op.evaluate(&[a.into(), b.into()]) as u32;
            assert_eq!((run(Op::UDiv), run(Op::URem)), (a / b, a % b));
            assert_eq!(run(Op::SDiv) as i32, (a as i32).wrapping_div(b as i32));
            assert_eq!(run(Op::SRem) as i32, (a as i32).wrapping_rem(b as i32));
        }
        for value in [-0.9, 0.9, -7.5, 3e9, -3e9, 5e9, f32::NAN, f32::INFINITY, 16_777_216.0] {
            let run = |op: Op| op.evaluate(&[value.to_bits().into()]) as u32;
            assert_eq!((run(Op::FToU), run(Op::FToS) as i32), (value as u32, value as i32));
        }
    }
}
