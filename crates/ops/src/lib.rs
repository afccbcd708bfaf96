//! The meaning of every pure operation, written once for constant folding and the SIMD loops.

mod convert;
mod definedness;
mod elementary;
mod finite;
mod number;
mod primitive;
mod rounding;
mod table;

pub use convert::{f16_to_f32, f32_to_f16};
pub use definedness::PartlyDefined;
pub use finite::Float;
pub use primitive::{FloatOp, Machine, Primitive};
pub use table::Op;

/// The most lanes in a batch. At 1 KiB a register, a loop's values stay in the L1 cache.
pub const MAX_LANES: u32 = 256;

/// How a value is held. Operations give the bits their meaning. An 8- or 16-bit value, `f16`
/// included, is a `Word` with its upper bits zero. A pointer is a `Double`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Word,
    Double,
}

/// A Rust type that stands for one lane of a value. `()` is an operand that is not there.
pub trait Lane: Copy + Default + 'static {
    const TYPE: Option<Type>;
    fn from_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! lanes {
    ($($lane:ty: $ty:expr, |$bits:pat_param| $from:expr, |$value:pat_param| $to:expr;)*) => {$(
        impl Lane for $lane {
            const TYPE: Option<Type> = $ty;
            #[inline(always)]
            fn from_bits($bits: u64) -> Self {
                $from
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
}

lanes! {
    (): None, |_| {}, |()| 0;
    bool: Some(Type::Bool), |b| b & 1 != 0, |v| v.into();
    u32: Some(Type::Word), |b| b as u32, |v| v.into();
    i32: Some(Type::Word), |b| b as i32, |v| (v as u32).into();
    f32: Some(Type::Word), |b| f32::from_bits(b as u32), |v| v.to_bits().into();
    u64: Some(Type::Double), |b| b, |v| v;
    i64: Some(Type::Double), |b| b as i64, |v| v as u64;
    f64: Some(Type::Double), |b| f64::from_bits(b), |v| v.to_bits();
}

/// An operation as a type, so that loops over it can be compiled.
pub trait Operation: 'static {
    type A: Lane;
    type B: Lane;
    type C: Lane;
    type Result: Lane;
    /// Branch-free and without calls, so worth a loop for each instruction set.
    const VECTORISES: bool;
    fn apply(a: Self::A, b: Self::B, c: Self::C) -> Self::Result;
}

/// Code that is generic over the operation, called through [`Op::visit`].
pub trait Visitor {
    type Output;
    fn visit<O: Operation>(self) -> Self::Output;
}

/// The operand and result types of an operation.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    operands: [Option<Type>; 3],
    pub result: Type,
}

impl Signature {
    pub fn operands(self) -> impl Iterator<Item = Type> {
        self.operands.into_iter().flatten()
    }
}

/// The machine instructions that a GPU takes for an operation, by the pipe that runs them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// The multiply-add pipe, which also takes integer sums and products.
    pub float: u8,
    /// Logic, shifts, comparisons, selects, minima and maxima.
    pub integer: u8,
    /// Reciprocals, roots, logarithms and the like, and most conversions.
    pub special: u8,
    pub double: u8,
}

/// An operation on the bits of its operands.
pub type Evaluator = fn(u64, u64, u64) -> u64;

impl Op {
    pub fn signature(self) -> Signature {
        struct Types;
        impl Visitor for Types {
            type Output = Signature;
            fn visit<O: Operation>(self) -> Signature {
                let result = O::Result::TYPE.expect("every operation has a result");
                Signature { operands: [O::A::TYPE, O::B::TYPE, O::C::TYPE], result }
            }
        }
        self.visit(Types)
    }

    pub fn evaluator(self) -> Evaluator {
        struct OnBits;
        impl Visitor for OnBits {
            type Output = Evaluator;
            fn visit<O: Operation>(self) -> Evaluator {
                |a, b, c| {
                    O::apply(Lane::from_bits(a), Lane::from_bits(b), Lane::from_bits(c)).bits()
                }
            }
        }
        self.visit(OnBits)
    }

    pub fn evaluate(self, operands: &[u64]) -> u64 {
        let operand = |i: usize| operands.get(i).copied().unwrap_or(0);
        self.evaluator()(operand(0), operand(1), operand(2))
    }

    /// The operation that chooses between two values of a type.
    pub fn select(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::SelectBool,
            Type::Word => Self::Select,
            Type::Double => Self::Select64,
        }
    }

    /// Whether it compares two numbers.
    pub fn is_comparison(self) -> bool {
        let signature = self.signature();
        signature.result == Type::Bool && signature.operands().all(|ty| ty != Type::Bool)
    }

    pub fn is_select(self) -> bool {
        matches!(self, Self::SelectBool | Self::Select | Self::Select64)
    }
}
