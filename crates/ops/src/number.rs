//! Floats on any [`Machine`], so that a formula is written once for the interpreter and the compiler.

use std::ops::{Add, Div, Mul, Sub};

use crate::primitive::{FloatOp, Machine, Primitive};

/// The bits of an `f32`, or of an `f64` if it is `WIDE`.
#[derive(Clone, Copy)]
pub(crate) struct Number<M: Machine, const WIDE: bool = false>(pub M, pub M::Value);

/// A number, a literal that stands for the nearest float, or an integer that stands for its bits.
pub(crate) trait Operand<M: Machine, const WIDE: bool>: Copy {
    fn on(self, machine: M) -> M::Value;
}

impl<M: Machine, const WIDE: bool> Operand<M, WIDE> for Number<M, WIDE> {
    #[inline(always)]
    fn on(self, _: M) -> M::Value {
        self.1
    }
}

impl<M: Machine, const WIDE: bool> Operand<M, WIDE> for f64 {
    #[inline(always)]
    fn on(self, machine: M) -> M::Value {
        if WIDE { machine.double(self.to_bits()) } else { machine.word((self as f32).to_bits()) }
    }
}

impl<M: Machine, const WIDE: bool> Operand<M, WIDE> for u32 {
    #[inline(always)]
    fn on(self, machine: M) -> M::Value {
        if WIDE { machine.double(self.into()) } else { machine.word(self) }
    }
}

macro_rules! methods {
    ($($name:ident($($operand:ident),*) = $op:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(self $(, $operand: impl Operand<M, WIDE>)*) -> Self {
            self.with($op, [$($operand.on(self.0)),*])
        }
    )*};
}

impl<M: Machine, const WIDE: bool> Number<M, WIDE> {
    #[inline(always)]
    fn with<const N: usize>(self, op: Primitive, others: [M::Value; N]) -> Self {
        let other = |position: usize| if position < N { others[position] } else { self.1 };
        Self(self.0, self.0.apply(op, [self.1, other(0), other(1)]))
    }

    #[inline(always)]
    const fn float(op: FloatOp) -> Primitive {
        if WIDE { Primitive::Double(op) } else { Primitive::Single(op) }
    }

    #[inline(always)]
    pub fn constant(self, value: impl Operand<M, WIDE>) -> Self {
        Self(self.0, value.on(self.0))
    }

    methods! {
        fma(factor, addend) = Self::float(FloatOp::Fma);
        min(other) = Self::float(FloatOp::Min);
        max(other) = Self::float(FloatOp::Max);
        sqrt() = Self::float(FloatOp::Sqrt);
        floor() = Self::float(FloatOp::Floor);
        equals(other) = Self::float(FloatOp::Equal);
        below(other) = Self::float(FloatOp::Less);
        select(holds, otherwise) = Primitive::Select;
        and(other) = Primitive::And;
        and_not(other) = Primitive::AndNot;
        or(other) = Primitive::Or;
        xor(other) = Primitive::Xor;
        integer_sub(other) = if WIDE { Primitive::Sub64 } else { Primitive::Sub };
        shl(count) = if WIDE { Primitive::Shl64 } else { Primitive::Shl };
    }

    /// A NaN stays one.
    #[inline(always)]
    pub fn within(self, bound: f64) -> Self {
        self.constant(bound).min(self.constant(-bound).max(self))
    }

    /// The coefficients come highest first.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, coefficients: [f64; N]) -> Self {
        let (mut sum, mut next) = (self.constant(coefficients[0]), 1);
        while next < N {
            (sum, next) = (sum.fma(self, coefficients[next]), next + 1);
        }
        sum
    }
}

pub(crate) const SIGN: u32 = 1 << 31;

impl<M: Machine> Number<M> {
    #[inline(always)]
    pub fn abs(self) -> Self {
        self.and(!SIGN)
    }

    #[inline(always)]
    pub fn signed_shr(self, count: u32) -> Self {
        self.with(Primitive::SShr, [self.0.word(count)])
    }

    #[inline(always)]
    pub fn integer_to_float(self) -> Self {
        self.with(Primitive::ToFloat, [])
    }

    #[inline(always)]
    pub fn widen(self) -> Number<M, true> {
        Number(self.0, self.with(Primitive::Widen, []).1)
    }
}

impl<M: Machine> Number<M, true> {
    #[inline(always)]
    pub fn narrow(self) -> Number<M> {
        Number(self.0, self.with(Primitive::Narrow, []).1)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<M: Machine, const WIDE: bool, O: Operand<M, WIDE>> $trait<O> for Number<M, WIDE> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: O) -> Self {
                self.with(Self::float(FloatOp::$trait), [other.on(self.0)])
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
