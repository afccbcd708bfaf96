//! The operands for which an operation has no defined result, by each language's rules.

use warpscope_shader::{Arithmetic, Scalar};

/// A test of one SPIR-V instruction's operands.
#[derive(Clone, Debug)]
pub struct Check {
    /// The offset of the instruction.
    pub word: u32,
    pub rule: Rule,
    /// The types of the operands that a report shows, as registers hold them.
    pub operands: Vec<Scalar>,
}

/// A way to leave an operation's domain. Each lists the operands that a report shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// `[dividend, divisor]`.
    ZeroDivisor { is_remainder: bool, is_signed: bool },
    /// `[dividend, divisor]`: the least integer by -1.
    QuotientOverflow,
    /// `[dividend, divisor]`.
    NegativeRemainder,
    /// `[count]`, for a value of this many bits.
    LongShift(u32),
    /// `[offset, count]`, in a value of this many bits.
    BitField(u32),
    /// `[float]`, which this integer type cannot hold.
    Conversion(Scalar),
    /// `[base, exponent]`.
    Power,
    /// `[y, x]`: both are zero.
    Angle,
    /// `[least, greatest]`.
    ClampBounds { is_float: bool },
    /// `[first edge, second edge]`.
    StepEdges,
    /// `[index]`, into a vector of this many components.
    Component(u32),
    /// `[]`: control reaches `OpUnreachable`.
    Unreachable,
    /// `[index, another invocation's index]`, into an array of descriptors.
    NonUniformIndex,
    /// `[x]`. Vulkan and WGSL let `tanh` be computed as `sinh / cosh`, and both of those overflow.
    HyperbolicTangent,
    /// `[channel]`: too large for the 16-bit floats of the image that it is stored to.
    HalfTexel,
}

/// What breaking a rule leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consequence {
    /// The result may be any value, or it differs between devices.
    UndefinedValue,
    /// Anything may happen, even if nothing uses the result.
    UndefinedBehaviour,
}

impl Rule {
    /// `None` where the language defines the result.
    pub fn consequence(self, arithmetic: Arithmetic) -> Option<Consequence> {
        use Arithmetic::*;
        use Consequence::*;
        use Rule::*;
        match (self, arithmetic) {
            (ZeroDivisor { .. } | QuotientOverflow | Conversion(_) | Component(_), Spirv) => {
                Some(UndefinedBehaviour)
            }
            // Every WGSL compiler marks non-uniform indices by itself.
            (NonUniformIndex, Wgsl) => None,
            (Unreachable | NonUniformIndex, _) => Some(UndefinedBehaviour),
            (_, Spirv | Glsl)
            | (Power | Angle | Component(_) | HyperbolicTangent | HalfTexel, _)
            | (ClampBounds { is_float: true } | StepEdges, Wgsl)
            | (ZeroDivisor { is_signed: true, .. }, Direct3d) => Some(UndefinedValue),
            _ => None,
        }
    }
}
