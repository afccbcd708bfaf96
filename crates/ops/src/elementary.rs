//! Elementary functions without branches or calls, so that they vectorise and give the same bits
//! on every machine. Each reduces its argument, and evaluates the polynomial that has the least
//! relative error over what is left.
//!
//! Powers of two are exact in `exp2`, `log2` and `pow`, since shaders cast them to integers.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use crate::Op;
use crate::convert::INTEGER_IN_LOW_BITS;
use crate::number::{Number, SIGN};
use crate::primitive::{Direct, Machine};

/// `(e^x - 1 - x) / x^2`, for `x` within half of `ln 2`.
const EXP: [f64; 5] = [1.38825181e-3, 8.36653815e-3, 4.16672004e-2, 0.166665435, 0.499999982];
/// `2^x`, for `x` within a half.
const EXP2: [f64; 7] = [
    1.53533618964e-4,
    1.33988744226e-3,
    9.6184373578e-3,
    5.5503324711e-2,
    0.240226479136,
    0.693147202855,
    1.0,
];
/// `2 (atanh s - s) / s^3` and `2 atanh s / (s ln 2)`, of `s^2`, for `s` within 0.172.
const ATANH: [f64; 3] = [0.298721534, 0.39977527, 0.666667765];
const ATANH_IN_BITS: [f64; 4] = [0.431754743208, 0.576713597757, 0.961798855805, 2.88539007978];
/// `(sin x - x) / x^3`, of `x^2`, for `x` within [`SINE_REACH`].
const SINE: [f64; 4] = [2.56973139e-6, -1.97922648e-4, 8.33281593e-3, -0.166666493];
/// A little past a quarter turn, since the turns in a large angle are counted roughly.
const SINE_REACH: f64 = 1.75;
/// `(atan x - x) / x^3`, of `x^2`, for `x` within `tan(PI / 8)`.
const ATAN: [f64; 4] = [8.05270303e-2, -0.138773849, 0.19977685, -0.333329486];

/// Adding this rounds an `f32` to a whole number, left in the low bits.
const ROUNDER: f64 = 1.5 * (1 << 23) as f64;
/// The same, and those bits also get the bias of two exponents.
const BIASED_ROUNDER: f64 = ROUNDER + 254.0;

impl Op {
    /// Carries out an elementary function step by step. `None` for any other operation.
    #[inline(always)]
    pub fn expand<M: Machine>(self, machine: M, a: M::Value, b: M::Value) -> Option<M::Value> {
        let (a, b) = (Number(machine, a), Number(machine, b));
        let result = match self {
            Self::FExp => exp(a),
            Self::FExp2 => exp2(a),
            Self::FLog => log(a),
            Self::FLog2 => log2(a),
            Self::FPow => pow(a, b),
            Self::FSin => sine(a, false),
            Self::FCos => sine(a, true),
            Self::FTan => sine(a, false) / sine(a, true),
            Self::FTanh => tanh(a),
            Self::FAsin => atan2(a, other_side(a)),
            Self::FAcos => atan2(other_side(a), a),
            Self::FAtan => atan2(a, a.constant(1.0)),
            Self::FAtan2 => atan2(a, b),
            _ => return None,
        };
        Some(result.1)
    }
}

#[inline(always)]
pub(crate) fn function(op: Op, a: u32, b: u32) -> u32 {
    op.expand(Direct, a.into(), b.into()).unwrap_or(0) as u32
}

/// What the nearest `f32` leaves out.
#[inline(always)]
fn tail(constant: f64) -> f64 {
    constant - f64::from(constant as f32)
}

/// Multiplies by the power of two that `BIASED_ROUNDER` left in `rounded`. It takes two factors, so
/// that overflow and subnormals come out right.
#[inline(always)]
fn scale<M: Machine>(x: Number<M>, rounded: Number<M>) -> Number<M> {
    let half = rounded.signed_shr(1);
    x * half.shl(23) * rounded.integer_sub(half).shl(23)
}

/// `e^rest - 1`, where `x` is `rest + n ln 2`, and `n` as `rounder` leaves it.
#[inline(always)]
fn growth<M: Machine>(x: Number<M>, rounder: f64) -> (Number<M>, Number<M>) {
    let rounded = x.fma(LOG2_E, rounder);
    let n = rounded - rounder;
    let rest = n.fma(-tail(LN_2), n.fma(-LN_2, x));
    ((rest * rest).fma(rest.polynomial(EXP), rest), rounded)
}

#[inline(always)]
fn exp<M: Machine>(x: Number<M>) -> Number<M> {
    let (growth, rounded) = growth(x.within(110.0), BIASED_ROUNDER);
    scale(growth + 1.0, rounded)
}

#[inline(always)]
fn exp2<M: Machine>(x: Number<M>) -> Number<M> {
    let x = x.within(160.0);
    let rounded = x + BIASED_ROUNDER;
    scale((x - (rounded - BIASED_ROUNDER)).polynomial(EXP2), rounded)
}

#[inline(always)]
fn tanh<M: Machine>(x: Number<M>) -> Number<M> {
    let (growth, rounded) = growth(x.constant(10.0).min(x.abs()) * 2.0, ROUNDER + 127.0);
    let power = rounded.shl(23);
    // `e^2x - 1`, which keeps its precision near zero.
    let growth = growth.fma(power, power - 1.0);
    (growth / (growth + 2.0)).or(x.and(SIGN))
}

/// A positive number as an exponent, and a significand between the square roots of 1/2 and 2.
#[inline(always)]
fn exponent_and_significand<M: Machine>(x: Number<M>) -> (Number<M>, Number<M>) {
    let is_subnormal = x.below(f64::from(f32::MIN_POSITIVE));
    let normal = is_subnormal.select(x * f64::from(1 << 24), x);
    let exponent = normal.integer_sub(SQRT_2 / 2.0).signed_shr(23);
    let significand = normal.integer_sub(exponent.shl(23));
    (exponent.integer_sub(is_subnormal.and(24)).integer_to_float(), significand)
}

/// The logarithm of such a significand is twice the inverse hyperbolic tangent of `s`.
#[inline(always)]
fn log_near_one<M: Machine>(significand: Number<M>) -> Number<M> {
    let excess = significand - 1.0;
    let s = excess / (significand + 1.0);
    // `2s` is `excess - s * excess`, in which the larger term is exact.
    s.fma((s * s) * (s * s).polynomial(ATANH) - excess, excess)
}

/// `finite`, or what a logarithm is at zero, at infinity and below zero.
#[inline(always)]
fn logarithm<M: Machine>(x: Number<M>, finite: Number<M>) -> Number<M> {
    let (zero, is_finite) = (x.constant(0.0), x.below(f64::INFINITY));
    // All ones are a NaN.
    x.equals(zero).select(f64::NEG_INFINITY, is_finite.select(finite, x)).or(x.below(zero))
}

#[inline(always)]
fn log<M: Machine>(x: Number<M>) -> Number<M> {
    let (exponent, significand) = exponent_and_significand(x);
    logarithm(x, exponent.fma(LN_2, exponent.fma(tail(LN_2), log_near_one(significand))))
}

#[inline(always)]
fn log2<M: Machine>(x: Number<M>) -> Number<M> {
    let (exponent, significand) = exponent_and_significand(x);
    logarithm(x, log_near_one(significand).fma(LOG2_E, exponent))
}

/// The exponent multiplies the logarithm's error, so both steps need more than 32 bits.
#[inline(always)]
fn positive_power<M: Machine>(x: Number<M>, y: Number<M>) -> Number<M> {
    let (exponent, significand) = exponent_and_significand(x);
    let exponent = x.below(f64::INFINITY).select(exponent, x);
    let (exponent, significand) =
        (x.equals(0.0).select(f64::NEG_INFINITY, exponent).widen(), significand.widen());
    let s = (significand - 1.0) / (significand + 1.0);
    let log2 = (s.fma((s * s).polynomial(ATANH_IN_BITS), exponent) * y.widen()).within(200.0);
    let rounded = log2 + (INTEGER_IN_LOW_BITS + 1023.0);
    let rest = log2 - (rounded - (INTEGER_IN_LOW_BITS + 1023.0));
    (rest.polynomial(EXP2) * rounded.shl(52)).narrow()
}

/// The APIs leave a negative base undefined. Compilers turn whole exponents into products and
/// shaders rely on that, so those get their mathematical value.
#[inline(always)]
fn pow<M: Machine>(x: Number<M>, y: Number<M>) -> Number<M> {
    let (is_whole, is_even) = (y.floor().equals(y), (y * 0.5).floor().equals(y * 0.5));
    let sign = x.and(is_even.and_not(is_whole).and(SIGN));
    let power = positive_power(x.abs(), y).or(sign).or(is_whole.and_not(x.below(0.0)));
    y.equals(0.0).select(1.0, power)
}

/// `sin x`, or `cos x` if it is `shifted`. Past about 10^7 it is only some number from -1 to 1.
#[inline(always)]
fn sine<M: Machine>(x: Number<M>, shifted: bool) -> Number<M> {
    let rounded = if shifted { x.fma(FRAC_1_PI, 0.5) + ROUNDER } else { x.fma(FRAC_1_PI, ROUNDER) };
    let n = if shifted { rounded - ROUNDER - 0.5 } else { rounded - ROUNDER };
    let rest = n.fma(-tail(tail(PI)), n.fma(-tail(PI), n.fma(-PI, x))).within(SINE_REACH);
    let square = rest * rest;
    (rest * square).fma(square.polynomial(SINE), rest).within(1.0).xor(rounded.shl(31))
}

#[inline(always)]
fn atan2<M: Machine>(y: Number<M>, x: Number<M>) -> Number<M> {
    let is_steep = x.abs().below(y.abs());
    let (small, large) = (is_steep.select(x.abs(), y.abs()), is_steep.select(y.abs(), x.abs()));
    let ratio = small.equals(large).select(large.equals(0.0).and_not(1.0), small / large);
    // Past an eighth of a half turn, the angle is measured from the diagonal.
    let is_far = x.constant(SQRT_2 - 1.0).below(ratio);
    let t = is_far.select((ratio - 1.0) / (ratio + 1.0), ratio);
    let rest = (t * (t * t)).fma((t * t).polynomial(ATAN), t);
    // The angle is a number of eighths of a turn, and what the polynomial gives.
    let (eighths, is_left) = (is_far.and(1.0), x.signed_shr(31));
    let eighths = is_steep.select(x.constant(2.0) - eighths, eighths);
    let eighths = is_left.select(x.constant(4.0) - eighths, eighths);
    let rest = rest.xor(is_steep.xor(is_left).and(SIGN));
    eighths.fma(FRAC_PI_4, eighths.fma(tail(FRAC_PI_4), rest)).or(y.and(SIGN))
}

/// The other side of a right triangle whose longest is 1.
#[inline(always)]
fn other_side<M: Machine>(side: Number<M>) -> Number<M> {
    side.fma(side.xor(SIGN), 1.0).sqrt()
}

#[cfg(test)]
mod tests {
    use crate::Op;

    const SPECIAL: [f32; 7] = [0.0, -0.0, 1.0, -1.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

    fn run(op: Op, a: f32, b: f32) -> f32 {
        f32::from_bits(op.evaluate(&[a.to_bits().into(), b.to_bits().into()]) as u32)
    }

    fn assert_close(op: Op, [x, y]: [f32; 2], exact: f64) {
        let got = run(op, x, y);
        let ulps = got.to_bits().abs_diff((exact as f32).to_bits());
        let close = ulps <= 3 || got == exact as f32 || got.is_nan() && exact.is_nan();
        assert!(close, "{op:?}({x:e}, {y:e}) gave {got:e}, not {exact:e}");
    }

    #[test]
    fn functions_are_within_three_units_in_the_last_place() {
        for x in (0..=u32::MAX).step_by(4_001).map(f32::from_bits).chain(SPECIAL) {
            let wide = f64::from(x);
            let mut cases = vec![
                (Op::FExp, wide.exp()),
                (Op::FExp2, wide.exp2()),
                (Op::FLog, wide.ln()),
                (Op::FLog2, wide.log2()),
                (Op::FTanh, wide.tanh()),
                (Op::FAsin, wide.asin()),
                (Op::FAcos, wide.acos()),
                (Op::FAtan, wide.atan()),
            ];
            if x.abs() < 1e5 || !x.is_finite() {
                cases.extend([
                    (Op::FSin, wide.sin()),
                    (Op::FCos, wide.cos()),
                    (Op::FTan, wide.tan()),
                ]);
            }
            for (op, exact) in cases {
                assert_close(op, [x, 0.0], exact);
            }
            for y in [2.0, -3.0, 2.2, 0.45].into_iter().filter(|_| x.is_finite()) {
                assert_close(Op::FPow, [x, y], wide.powf(y.into()));
                assert_close(Op::FAtan2, [x, y], wide.atan2(y.into()));
            }
        }
    }

    #[test]
    fn angles_on_the_axes_and_at_infinity_are_right() {
        for (y, x) in SPECIAL.into_iter().flat_map(|y| SPECIAL.map(|x| (y, x))) {
            assert_close(Op::FAtan2, [y, x], f64::from(y).atan2(x.into()));
        }
    }

    /// Hashes such as `fract(sin(x) * 43758.5)` take sines of large numbers.
    #[test]
    fn sines_of_large_numbers_stay_close_and_then_in_range() {
        for x in (1e5f32.to_bits()..f32::MAX.to_bits()).step_by(1_009).map(f32::from_bits) {
            let error = (f64::from(run(Op::FSin, x, 0.0)) - f64::from(x).sin()).abs();
            assert!(x > 4e6 || error < 1e-6, "sin({x:e}) is off by {error:e}");
            assert!(run(Op::FCos, x, 0.0).abs() <= 1.0, "cos({x:e})");
        }
    }

    #[test]
    fn powers_of_two_are_exact() {
        for n in -126..128 {
            let power = 2f32.powi(n);
            assert_eq!(run(Op::FPow, 2.0, n as f32), power);
            assert_eq!(run(Op::FExp2, n as f32, 0.0), power);
            assert_eq!(run(Op::FLog2, power, 0.0), n as f32);
        }
        for (base, exponent) in (2..30u32).flat_map(|base| (0..5).map(move |n| (base, n))) {
            assert_eq!(run(Op::FPow, base as f32, exponent as f32), base.pow(exponent) as f32);
        }
    }
}
