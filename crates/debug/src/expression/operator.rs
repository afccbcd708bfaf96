//! The operators and functions, on scalars.

use std::cmp::Ordering;

use warpscope_shader::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Min,
    Max,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
    Negate,
    Not,
    Complement,
    Abs,
    Floor,
    Ceil,
    Sqrt,
    IsNan,
    IsInfinite,
}

use Operator::*;

/// With how tightly each binds, as in C. Longer spellings come first.
pub(super) const INFIX: [(&str, u8, Operator); 18] = [
    ("||", 1, Or),
    ("&&", 2, And),
    ("==", 6, Equal),
    ("!=", 6, NotEqual),
    ("<=", 7, LessOrEqual),
    (">=", 7, GreaterOrEqual),
    ("<<", 8, ShiftLeft),
    (">>", 8, ShiftRight),
    ("|", 3, BitOr),
    ("^", 4, BitXor),
    ("&", 5, BitAnd),
    ("<", 7, Less),
    (">", 7, Greater),
    ("+", 9, Add),
    ("-", 9, Subtract),
    ("*", 10, Multiply),
    ("/", 10, Divide),
    ("%", 10, Remainder),
];

pub(super) const PREFIX: [(&str, Operator); 3] = [("-", Negate), ("!", Not), ("~", Complement)];

/// With the number of their arguments.
pub(super) const FUNCTIONS: [(&str, usize, Operator); 8] = [
    ("min", 2, Min),
    ("max", 2, Max),
    ("abs", 1, Abs),
    ("floor", 1, Floor),
    ("ceil", 1, Ceil),
    ("sqrt", 1, Sqrt),
    ("isnan", 1, IsNan),
    ("isinf", 1, IsInfinite),
];

impl Operator {
    pub fn compares(self) -> bool {
        matches!(self, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual)
    }

    pub fn gives_bool(self) -> bool {
        self.compares() || matches!(self, And | Or | Not | IsNan | IsInfinite)
    }

    pub fn needs_integers(self) -> bool {
        matches!(self, ShiftLeft | ShiftRight | BitAnd | BitOr | BitXor | Complement)
    }

    pub fn needs_floats(self) -> bool {
        matches!(self, Floor | Ceil | Sqrt | IsNan | IsInfinite)
    }

    /// `order` is `None` where an operand is a NaN.
    fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            Less => order == Some(Ordering::Less),
            LessOrEqual => order.is_some_and(Ordering::is_le),
            Greater => order == Some(Ordering::Greater),
            GreaterOrEqual => order.is_some_and(Ordering::is_ge),
            Equal => order == Some(Ordering::Equal),
            _ => order != Some(Ordering::Equal),
        }
    }

    /// One with a single operand ignores `b`. Rounding twice does no harm to these operations.
    pub fn on_floats(self, scalar: Scalar, a: f64, b: f64) -> u64 {
        scalar.bits_of(match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            Remainder => a % b,
            Min => a.min(b),
            Max => a.max(b),
            Negate => -a,
            Abs => a.abs(),
            Floor => a.floor(),
            Ceil => a.ceil(),
            Sqrt => a.sqrt(),
            IsNan => return a.is_nan().into(),
            IsInfinite => return a.is_infinite().into(),
            _ => return self.holds(a.partial_cmp(&b)).into(),
        })
    }

    /// It wraps to the type of its result. `None` for a division by zero.
    pub fn on_integers(self, scalar: Scalar, a: i128, b: i128) -> Option<u64> {
        let shift = b as u32 % scalar.bits();
        let value = match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a.wrapping_mul(b),
            Divide => a.checked_div(b)?,
            Remainder => a.checked_rem(b)?,
            ShiftLeft => a << shift,
            ShiftRight => a >> shift,
            BitAnd | And => a & b,
            BitOr | Or => a | b,
            BitXor => a ^ b,
            Min => a.min(b),
            Max => a.max(b),
            Negate => -a,
            Not => (a == 0).into(),
            Complement => !a,
            Abs => a.abs(),
            _ => self.holds(Some(a.cmp(&b))).into(),
        };
        Some(scalar.truncate(value as u64))
    }
}
