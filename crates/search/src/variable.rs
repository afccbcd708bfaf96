//! The inputs that the search may choose, and their values.

use warpscope_job::{Number, Series};
use warpscope_kernel::flow::Loop;
use warpscope_shader::Scalar;

use crate::subject::Node;

/// A position among the subject's variables.
pub type VariableId = usize;

/// A value for every variable.
pub type Assignment = Vec<Series>;

/// One open input: a scalar, or one member of every element of an array.
#[derive(Debug)]
pub struct Variable {
    /// What reports call it.
    pub name: String,
    pub input: Input,
    pub scalar: Scalar,
    /// It stands for more than one scalar.
    pub is_many: bool,
    /// Its byte offset in the first element of its resource.
    pub offset: u64,
    pub role: Role,
}

/// How a variable's value is handed to the job.
#[derive(Debug)]
pub enum Input {
    Groups {
        dispatch: usize,
        axis: usize,
    },
    Extent {
        resource: usize,
        axis: usize,
    },
    /// The dispatches that leave it open, each with its key for `--uniform`.
    Uniform(Vec<(usize, String)>),
    /// `is_untyped` says that the memory lies behind a device address.
    Fill {
        path: String,
        is_untyped: bool,
    },
}

/// What the shaders do with a variable. It may have several roles.
#[derive(Debug, Default)]
pub struct Role {
    /// It is the device address of this resource.
    pub points_to: Option<usize>,
    /// Atomics update it, or a loop polls it: a counter, a flag or a lock.
    pub synchronises: bool,
    /// It reaches a condition.
    pub steers: bool,
    /// It reaches an address.
    pub is_index: bool,
    /// It reaches the address of a store that other invocations can see.
    pub is_target: bool,
    /// The comparisons in which it bounds an id, each with the side that it is on.
    pub bounds: Vec<(Node, usize)>,
    /// The loops that it ends, each with its dispatch.
    pub counts: Vec<(usize, Loop)>,
    /// It is compared for equality with a count that workgroups keep, to find the last of them.
    pub is_quorum: bool,
    /// It is a float that is turned straight into an integer.
    pub is_whole: bool,
    pub stride: Option<Stride>,
    /// It is the distance from one workgroup to the next along x.
    pub steps_workgroups: bool,
    pub is_divisor: bool,
    /// It is the count of a shift to the right.
    pub is_shift: bool,
    /// An exclusive or with it pairs invocations off.
    pub is_partner: bool,
    /// The length of the shortest array of declared length that it indexes by itself.
    pub limit: Option<u32>,
    /// The constants to which it is compared for equality.
    pub cases: Vec<f64>,
    /// The constants to which it is compared in any way.
    pub constants: Vec<f64>,
    /// The constants with which its bits are tested.
    pub masks: Vec<u32>,
}

/// What a stride steps over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stride {
    /// The elements of one invocation.
    Invocation,
    Row,
    Plane,
}

pub fn integer(value: u64) -> Series {
    Series::Constant(Number::Integer(value.into()))
}

pub fn iota(step: u64, start: u64, modulus: Option<u32>) -> Series {
    Series::Iota { step: step as i64, start: start as i64, modulus: modulus.map(i64::from) }
}

pub fn random(low: f64, high: f64) -> Series {
    Series::Random(Some((low, high)))
}

pub fn number(series: &Series) -> Option<f64> {
    match series {
        Series::Constant(number) => Some(number.to_f64()),
        _ => None,
    }
}

impl Variable {
    pub fn is_groups(&self) -> bool {
        matches!(self.input, Input::Groups { .. })
    }

    pub fn is_extent(&self) -> bool {
        matches!(self.input, Input::Extent { .. })
    }

    /// The path of the structure or vector of which it is a member, and its offset.
    pub fn place(&self) -> Option<(&str, u64)> {
        let Input::Fill { path, .. } = &self.input else { return None };
        Some((path.rsplit_once('.')?.0, self.offset))
    }

    /// The size of a resource that no shader asks for. It only grows, and decides nothing.
    pub fn is_room(&self) -> bool {
        self.is_extent() && !self.role.steers && !self.role.is_index
    }

    /// A number that the caller passes, rather than the shape of the dispatch or of a resource.
    pub fn is_parameter(&self) -> bool {
        !self.is_many && !self.is_groups() && !self.is_extent() && self.role.points_to.is_none()
    }

    /// It says how much there is of something.
    pub fn is_size(&self) -> bool {
        let Role { bounds, counts, stride, is_divisor, .. } = &self.role;
        self.is_extent()
            || !bounds.is_empty()
            || !counts.is_empty()
            || stride.is_some()
            || *is_divisor
    }

    /// The nearest value that its type holds.
    pub fn constant(&self, value: f64) -> Series {
        if self.scalar.is_float() {
            let value =
                if value.is_nan() { 0.0 } else { value.clamp(f32::MIN.into(), f32::MAX.into()) };
            let value = if self.role.is_whole { value.round() } else { value };
            return Series::Constant(Number::Float((value as f32).into()));
        }
        let bits = self.scalar.bytes().min(4) * 8;
        let (low, high) = match self.scalar {
            _ if self.is_groups() || self.is_extent() => (1, i128::from(i32::MAX)),
            Scalar::Bool => (0, 1),
            scalar if scalar.is_signed() => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            _ => (0, (1 << bits) - 1),
        };
        Series::Constant(Number::Integer((value.round() as i128).clamp(low, high)))
    }

    /// Whether the job can write this series as meant.
    pub fn admits(&self, series: &Series) -> bool {
        let is_untyped = matches!(self.input, Input::Fill { is_untyped: true, .. });
        match series {
            Series::Constant(_) | Series::Address(_) => true,
            _ if !self.is_many => false,
            Series::Random(Some((low, high))) if low >= high => false,
            Series::Random(None) => true,
            _ => !(is_untyped && self.scalar.is_float()),
        }
    }

    /// Whether a sensible caller might well never pass this: an empty size, a counter that does not
    /// start at zero, a mode that the shader does not know. A value that the shader tests for is
    /// never degenerate.
    pub fn is_degenerate(&self, series: &Series) -> bool {
        let (role, value) = (&self.role, number(series));
        if role.synchronises {
            return value != Some(0.0);
        }
        if role.points_to.is_some() {
            return value.is_some();
        }
        let is_known = |value: f64| role.cases.contains(&value);
        let is_mode = role.cases.len() > 1 && role.cases.len() == role.constants.len();
        match (value, series) {
            _ if self.is_groups() => !role.is_index && value != Some(1.0),
            (Some(value), _) if is_mode => !is_known(value),
            (Some(value), _) if role.constants.contains(&value) => false,
            (Some(value), _) if self.is_size() && !self.is_many => value <= 1.0,
            (Some(value), _) => self.scalar.is_float() && value == 0.0,
            (_, &Series::Random(Some((low, high)))) if is_mode && high - low <= 64.0 => {
                !(low as i64..high as i64).all(|value| is_known(value as f64))
            }
            _ => is_mode,
        }
    }
}
