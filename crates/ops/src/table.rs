//! The instruction set. Adding an operation is one line here: its operands and result, its
//! [`Cost`] on a GPU in brackets, and its meaning. An operation costs nothing if it folds into its
//! user, or only names half of a pair of registers.
//!
//! Where the APIs leave a result undefined, it is still the same at every SIMD level: division by
//! zero gives all ones, shifts wrap their count, and conversions to integers saturate.

use super::{Cost, Operation, Visitor, convert, elementary, rounding};

macro_rules! operation {
    ($name:ident $simd:literal ($a:ident: $A:ty) $($rest:tt)*) => {
        operation!($name $simd ($a: $A, _b: (), _c: ()) $($rest)*);
    };
    ($name:ident $simd:literal ($a:ident: $A:ty, $b:ident: $B:ty) $($rest:tt)*) => {
        operation!($name $simd ($a: $A, $b: $B, _c: ()) $($rest)*);
    };
    ($name:ident $simd:literal ($a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty) $R:ty, $body:expr) => {
        struct $name;
        impl Operation for $name {
            type A = $A;
            type B = $B;
            type C = $C;
            type Result = $R;
            const VECTORISES: bool = $simd;
            #[inline(always)]
            fn apply($a: $A, $b: $B, $c: $C) -> $R {
                $body
            }
        }
    };
}

macro_rules! operations {
    ($(vectorises = $simd:literal { $($name:ident $operands:tt -> $R:ty [$($pipe:ident $count:literal),*] = $body:expr;)* })*) => {
        /// `F` is for `f32`, `D` for `f64` and `H` for the bits of an `f16`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($($name,)*)*
        }

        impl Op {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn cost(self) -> Cost {
                match self {
                    $($(Self::$name => Cost { $($pipe: $count,)* ..Cost::default() },)*)*
                }
            }

            #[inline(always)]
            pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
                match self {
                    $($(Self::$name => visitor.visit::<$name>(),)*)*
                }
            }
        }

        $($(operation!($name $simd $operands $R, $body);)*)*
    };
}

operations! {
    vectorises = true {
        BoolNot(a: bool) -> bool [] = !a;
        BoolAnd(a: bool, b: bool) -> bool [] = a & b;
        BoolOr(a: bool, b: bool) -> bool [] = a | b;
        BoolXor(a: bool, b: bool) -> bool [integer 1] = a ^ b;
        SelectBool(c: bool, a: bool, b: bool) -> bool [integer 1] = if c { a } else { b };
        Select(c: bool, a: u32, b: u32) -> u32 [integer 1] = if c { a } else { b };
        Select64(c: bool, a: u64, b: u64) -> u64 [integer 2] = if c { a } else { b };

        Add(a: u32, b: u32) -> u32 [float 1] = a.wrapping_add(b);
        Sub(a: u32, b: u32) -> u32 [float 1] = a.wrapping_sub(b);
        Mul(a: u32, b: u32) -> u32 [float 1] = a.wrapping_mul(b);
        MulAdd(a: u32, b: u32, c: u32) -> u32 [float 1] = a.wrapping_mul(b).wrapping_add(c);
        UMulHigh(a: u32, b: u32) -> u32 [float 2] = ((u64::from(a) * u64::from(b)) >> 32) as u32;
        SMulHigh(a: i32, b: i32) -> i32 [float 2] = ((i64::from(a) * i64::from(b)) >> 32) as i32;
        UDiv(a: u32, b: u32) -> u32 [float 8, integer 8, special 3] = if b == 0 { !0 } else { convert::quotient(a.into(), b.into()) };
        SDiv(a: i32, b: i32) -> u32 [float 8, integer 8, special 3] = if b == 0 { !0 } else { convert::quotient(a.into(), b.into()) };
        URem(a: u32, b: u32) -> u32 [float 8, integer 8, special 3] = if b == 0 { !0 } else { a.wrapping_sub(UDiv::apply(a, b, ()).wrapping_mul(b)) };
        SRem(a: i32, b: i32) -> i32 [float 8, integer 8, special 3] = if b == 0 { !0 } else { a.wrapping_sub((SDiv::apply(a, b, ()) as i32).wrapping_mul(b)) };
        SMod(a: i32, b: i32) -> i32 [float 8, integer 8, special 3] = { let r = SRem::apply(a, b, ()); if (r != 0) & ((r ^ b) < 0) { r.wrapping_add(b) } else { r } };
        And(a: u32, b: u32) -> u32 [integer 1] = a & b;
        Or(a: u32, b: u32) -> u32 [integer 1] = a | b;
        Xor(a: u32, b: u32) -> u32 [integer 1] = a ^ b;
        Shl(a: u32, b: u32) -> u32 [integer 1] = a.wrapping_shl(b);
        UShr(a: u32, b: u32) -> u32 [integer 1] = a.wrapping_shr(b);
        SShr(a: i32, b: u32) -> i32 [integer 1] = a.wrapping_shr(b);
        UMin(a: u32, b: u32) -> u32 [integer 1] = a.min(b);
        UMax(a: u32, b: u32) -> u32 [integer 1] = a.max(b);
        SMin(a: i32, b: i32) -> i32 [integer 1] = a.min(b);
        SMax(a: i32, b: i32) -> i32 [integer 1] = a.max(b);
        SAbs(a: i32) -> i32 [integer 1] = a.wrapping_abs();
        SignExtend8(a: u32) -> i32 [integer 1] = (a as i8).into();
        SignExtend16(a: u32) -> i32 [integer 1] = (a as i16).into();
        BitCount(a: u32) -> u32 [special 1] = a.count_ones();
        BitReverse(a: u32) -> u32 [special 1] = a.reverse_bits();
        LowestBit(a: u32) -> u32 [special 1] = if a == 0 { !0 } else { a.trailing_zeros() };
        HighestBit(a: u32) -> u32 [special 1] = 31u32.wrapping_sub(a.leading_zeros());
        Eq(a: u32, b: u32) -> bool [integer 1] = a == b;
        Ne(a: u32, b: u32) -> bool [integer 1] = a != b;
        ULess(a: u32, b: u32) -> bool [integer 1] = a < b;
        ULessEq(a: u32, b: u32) -> bool [integer 1] = a <= b;
        SLess(a: i32, b: i32) -> bool [integer 1] = a < b;
        SLessEq(a: i32, b: i32) -> bool [integer 1] = a <= b;

        FAdd(a: f32, b: f32) -> f32 [float 1] = a + b;
        FSub(a: f32, b: f32) -> f32 [float 1] = a - b;
        FMul(a: f32, b: f32) -> f32 [float 1] = a * b;
        FDiv(a: f32, b: f32) -> f32 [float 1, special 1] = a / b;
        Fma(a: f32, b: f32, c: f32) -> f32 [float 1] = a.mul_add(b, c);
        // Pairs of operations in one pass. Each rounds twice, so fusing changes no result.
        FMulAdd(a: f32, b: f32, c: f32) -> f32 [float 1] = a * b + c;
        FMulSub(a: f32, b: f32, c: f32) -> f32 [float 1] = a * b - c;
        FSubMul(a: f32, b: f32, c: f32) -> f32 [float 1] = c - a * b;
        FMulMul(a: f32, b: f32, c: f32) -> f32 [float 2] = a * b * c;
        FAddAdd(a: f32, b: f32, c: f32) -> f32 [float 2] = a + b + c;
        // A NaN loses to a number.
        FMin(a: f32, b: f32) -> f32 [integer 1] = if (a < b) | b.is_nan() { a } else { b };
        FMax(a: f32, b: f32) -> f32 [integer 1] = if (a > b) | b.is_nan() { a } else { b };
        FFloor(a: f32) -> f32 [special 1] = a.floor();
        FCeil(a: f32) -> f32 [special 1] = a.ceil();
        FTrunc(a: f32) -> f32 [special 1] = a.trunc();
        FRoundEven(a: f32) -> f32 [special 1] = a.round_ties_even();
        FSqrt(a: f32) -> f32 [special 1] = a.sqrt();
        FInverseSqrt(a: f32) -> f32 [special 1] = 1.0 / a.sqrt();
        FExp(a: u32) -> u32 [float 1, special 1] = elementary::function(Op::FExp, a, a);
        FExp2(a: u32) -> u32 [special 1] = elementary::function(Op::FExp2, a, a);
        FLog(a: u32) -> u32 [float 1, special 1] = elementary::function(Op::FLog, a, a);
        FLog2(a: u32) -> u32 [special 1] = elementary::function(Op::FLog2, a, a);
        FPow(a: u32, b: u32) -> u32 [float 2, special 2] = elementary::function(Op::FPow, a, b);
        FSin(a: u32) -> u32 [float 1, special 1] = elementary::function(Op::FSin, a, a);
        FCos(a: u32) -> u32 [float 1, special 1] = elementary::function(Op::FCos, a, a);
        FTan(a: u32) -> u32 [float 2, special 3] = elementary::function(Op::FTan, a, a);
        FTanh(a: u32) -> u32 [special 1] = elementary::function(Op::FTanh, a, a);
        FAsin(a: u32) -> u32 [float 12, integer 4, special 1] = elementary::function(Op::FAsin, a, a);
        FAcos(a: u32) -> u32 [float 12, integer 4, special 1] = elementary::function(Op::FAcos, a, a);
        FAtan(a: u32) -> u32 [float 12, integer 4, special 1] = elementary::function(Op::FAtan, a, a);
        FAtan2(y: u32, x: u32) -> u32 [float 12, integer 4, special 1] = elementary::function(Op::FAtan2, y, x);
        // All but `FNe` are false for a NaN.
        FEq(a: f32, b: f32) -> bool [integer 1] = a == b;
        FNe(a: f32, b: f32) -> bool [integer 1] = a != b;
        FLess(a: f32, b: f32) -> bool [integer 1] = a < b;
        FLessEq(a: f32, b: f32) -> bool [integer 1] = a <= b;

        UToF(a: u32) -> f32 [integer 1] = a as f32;
        SToF(a: i32) -> f32 [integer 1] = a as f32;
        FToU(a: f32) -> u32 [special 1] = convert::to_unsigned(a);
        FToS(a: f32) -> u32 [special 1] = convert::to_signed(a);
        HToF(a: u32) -> f32 [float 1] = convert::f16_to_f32(a);
        FToH(a: f32) -> u32 [integer 1] = convert::f32_to_f16(a);
        FToD(a: f32) -> f64 [special 1] = a.into();
        DToF(a: f64) -> f32 [special 1] = a as f32;
        Join(low: u32, high: u32) -> u64 [] = u64::from(low) | u64::from(high) << 32;
        SignExtend32(a: i32) -> i64 [integer 1] = a.into();
        Low(a: u64) -> u32 [] = a as u32;
        High(a: u64) -> u32 [] = (a >> 32) as u32;

        Add64(a: u64, b: u64) -> u64 [integer 2] = a.wrapping_add(b);
        Sub64(a: u64, b: u64) -> u64 [integer 2] = a.wrapping_sub(b);
        Mul64(a: u64, b: u64) -> u64 [float 5] = a.wrapping_mul(b);
        And64(a: u64, b: u64) -> u64 [integer 2] = a & b;
        Or64(a: u64, b: u64) -> u64 [integer 2] = a | b;
        Xor64(a: u64, b: u64) -> u64 [integer 2] = a ^ b;
        Shl64(a: u64, b: u32) -> u64 [integer 2] = a.wrapping_shl(b);
        UShr64(a: u64, b: u32) -> u64 [integer 2] = a.wrapping_shr(b);
        Eq64(a: u64, b: u64) -> bool [integer 2] = a == b;
        Ne64(a: u64, b: u64) -> bool [integer 2] = a != b;
        ULess64(a: u64, b: u64) -> bool [integer 2] = a < b;
        ULessEq64(a: u64, b: u64) -> bool [integer 2] = a <= b;
        SLess64(a: i64, b: i64) -> bool [integer 2] = a < b;
        SLessEq64(a: i64, b: i64) -> bool [integer 2] = a <= b;

        DAdd(a: f64, b: f64) -> f64 [double 1] = a + b;
        DSub(a: f64, b: f64) -> f64 [double 1] = a - b;
        DMul(a: f64, b: f64) -> f64 [double 1] = a * b;
        DDiv(a: f64, b: f64) -> f64 [integer 4, special 1, double 8] = a / b;
        DFma(a: f64, b: f64, c: f64) -> f64 [double 1] = a.mul_add(b, c);
        DMin(a: f64, b: f64) -> f64 [double 1] = if (a < b) | b.is_nan() { a } else { b };
        DMax(a: f64, b: f64) -> f64 [double 1] = if (a > b) | b.is_nan() { a } else { b };
        DFloor(a: f64) -> f64 [double 1] = a.floor();
        DCeil(a: f64) -> f64 [double 1] = a.ceil();
        DTrunc(a: f64) -> f64 [double 1] = a.trunc();
        DRoundEven(a: f64) -> f64 [double 1] = a.round_ties_even();
        DSqrt(a: f64) -> f64 [integer 4, special 1, double 8] = a.sqrt();
        DInverseSqrt(a: f64) -> f64 [integer 4, special 1, double 8] = 1.0 / a.sqrt();
        DEq(a: f64, b: f64) -> bool [double 1] = a == b;
        DNe(a: f64, b: f64) -> bool [double 1] = a != b;
        DLess(a: f64, b: f64) -> bool [double 1] = a < b;
        DLessEq(a: f64, b: f64) -> bool [double 1] = a <= b;
    }
    vectorises = false {
        FSinh(a: f32) -> f32 [float 2, special 2] = libm::sinhf(a);
        FCosh(a: f32) -> f32 [float 2, special 2] = libm::coshf(a);
        FAsinh(a: f32) -> f32 [float 2, special 2] = libm::asinhf(a);
        FAcosh(a: f32) -> f32 [float 2, special 2] = libm::acoshf(a);
        FAtanh(a: f32) -> f32 [float 2, special 2] = libm::atanhf(a);
        FRem(a: f32, b: f32) -> f32 [float 2, special 2] = libm::fmodf(a, b);
        FLdexp(a: f32, b: i32) -> f32 [integer 2] = libm::ldexpf(a, b);
        FSignificand(a: f32) -> f32 [integer 2] = libm::frexpf(a).0;
        FExponent(a: f32) -> i32 [integer 2] = libm::frexpf(a).1;
        // For atomics, which cannot be split into conversions.
        HAdd(a: u32, b: u32) -> u32 [float 1] = convert::f32_to_f16(convert::f16_to_f32(a) + convert::f16_to_f32(b));
        HMin(a: u32, b: u32) -> u32 [integer 1] = convert::f32_to_f16(FMin::apply(convert::f16_to_f32(a), convert::f16_to_f32(b), ()));
        HMax(a: u32, b: u32) -> u32 [integer 1] = convert::f32_to_f16(FMax::apply(convert::f16_to_f32(a), convert::f16_to_f32(b), ()));

        UMulHigh64(a: u64, b: u64) -> u64 [float 5] = ((u128::from(a) * u128::from(b)) >> 64) as u64;
        SMulHigh64(a: i64, b: i64) -> i64 [float 5] = ((i128::from(a) * i128::from(b)) >> 64) as i64;
        UDiv64(a: u64, b: u64) -> u64 [float 40, integer 30, special 3] = a.checked_div(b).unwrap_or(!0);
        URem64(a: u64, b: u64) -> u64 [float 40, integer 30, special 3] = a.checked_rem(b).unwrap_or(!0);
        SDiv64(a: i64, b: i64) -> i64 [float 40, integer 30, special 3] = if b == 0 { !0 } else { a.wrapping_div(b) };
        SRem64(a: i64, b: i64) -> i64 [float 40, integer 30, special 3] = if b == 0 { !0 } else { a.wrapping_rem(b) };
        SMod64(a: i64, b: i64) -> i64 [float 40, integer 30, special 3] = { let r = SRem64::apply(a, b, ()); if r != 0 && (r ^ b) < 0 { r.wrapping_add(b) } else { r } };
        SShr64(a: i64, b: u32) -> i64 [integer 2] = a.wrapping_shr(b);
        UMin64(a: u64, b: u64) -> u64 [integer 4] = a.min(b);
        UMax64(a: u64, b: u64) -> u64 [integer 4] = a.max(b);
        SMin64(a: i64, b: i64) -> i64 [integer 4] = a.min(b);
        SMax64(a: i64, b: i64) -> i64 [integer 4] = a.max(b);
        SAbs64(a: i64) -> i64 [integer 4] = a.wrapping_abs();
        BitCount64(a: u64) -> u64 [integer 1, special 2] = a.count_ones().into();
        BitReverse64(a: u64) -> u64 [integer 1, special 2] = a.reverse_bits();
        LowestBit64(a: u64) -> u64 [integer 1, special 2] = if a == 0 { !0 } else { a.trailing_zeros().into() };
        HighestBit64(a: u64) -> u64 [integer 1, special 2] = 63u64.wrapping_sub(a.leading_zeros().into());

        DRem(a: f64, b: f64) -> f64 [integer 4, special 1, double 8] = libm::fmod(a, b);
        DLdexp(a: f64, b: i32) -> f64 [integer 4] = libm::ldexp(a, b);
        DSignificand(a: f64) -> f64 [integer 4] = libm::frexp(a).0;
        DExponent(a: f64) -> i32 [integer 4] = libm::frexp(a).1;

        U64ToF(a: u64) -> f32 [special 1] = a as f32;
        S64ToF(a: i64) -> f32 [special 1] = a as f32;
        U64ToD(a: u64) -> f64 [special 1] = a as f64;
        S64ToD(a: i64) -> f64 [special 1] = a as f64;
        DToU(a: f64) -> u32 [special 1] = a as u32;
        DToS(a: f64) -> i32 [special 1] = a as i32;
        DToU64(a: f64) -> u64 [special 1] = a as u64;
        DToS64(a: f64) -> i64 [special 1] = a as i64;

        // `mode` is an `FPRoundingMode`.
        DToFRounded(a: f64, mode: u32) -> f32 [special 1] = rounding::to_f32(a, mode);
        DToHRounded(a: f64, mode: u32) -> u32 [special 1] = rounding::to_f16(a, mode);
        U64ToDRounded(a: u64, mode: u32) -> f64 [special 1] = rounding::integer_to_f64(a.into(), mode);
        S64ToDRounded(a: i64, mode: u32) -> f64 [special 1] = rounding::integer_to_f64(a.into(), mode);
        FAddToZero(a: f32, b: f32) -> f32 [float 1] = rounding::single(rounding::add_towards_zero, a, b);
        FSubToZero(a: f32, b: f32) -> f32 [float 1] = rounding::single(rounding::add_towards_zero, a, -b);
        FMulToZero(a: f32, b: f32) -> f32 [float 1] = rounding::single(rounding::multiply_towards_zero, a, b);
        DAddToZero(a: f64, b: f64) -> f64 [double 1] = rounding::add_towards_zero(a, b);
        DSubToZero(a: f64, b: f64) -> f64 [double 1] = rounding::add_towards_zero(a, -b);
        DMulToZero(a: f64, b: f64) -> f64 [double 1] = rounding::multiply_towards_zero(a, b);
    }
}
