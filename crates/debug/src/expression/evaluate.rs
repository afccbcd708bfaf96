//! The value of a bound expression, for one invocation.

use warpscope_shader::Scalar;

use super::operator::Operator;
use crate::Error;
use crate::place::{Home, Place, View};

/// One scalar.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(super) scalar: Scalar,
    /// It is made of literals, and takes the type of what it is combined with.
    pub(super) is_open: bool,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Constant(u64),
    Read(Box<Path>),
    Convert(Box<Node>),
    Apply(Operator, Vec<Node>),
    /// The condition, and the two sides.
    Choose(Vec<Node>),
}

/// A place, were all of its indices zero.
#[derive(Clone, Debug)]
pub(crate) struct Path {
    pub(super) place: Place,
    pub(super) indices: Vec<Index>,
}

#[derive(Clone, Debug)]
pub(super) struct Index {
    pub node: Node,
    pub count: u64,
    pub stride: u64,
}

/// Why an expression has no value for an invocation.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum NoValue {
    #[error("it needs a value that is unset")]
    Unset,
    #[error("index {index} is outside the {count} elements")]
    Outside { index: i64, count: u64 },
    #[error("it divides by zero")]
    DividesByZero,
}

impl From<NoValue> for Error {
    fn from(cause: NoValue) -> Self {
        Self::Invalid(cause.to_string())
    }
}

impl From<Place> for Path {
    fn from(place: Place) -> Self {
        Self { place, indices: Vec::new() }
    }
}

impl Path {
    pub(super) fn offset(&self, view: &View<'_>) -> Result<u64, NoValue> {
        self.indices.iter().try_fold(
            self.place.offset,
            |offset, &Index { ref node, count, stride }| match node
                .scalar
                .to_i128(node.evaluate(view)?)
            {
                index if (0..count.into()).contains(&index) => Ok(offset + index as u64 * stride),
                index => Err(NoValue::Outside { index: index as i64, count }),
            },
        )
    }
}

impl Node {
    pub(super) fn converted(self, scalar: Scalar) -> Self {
        match self.scalar == scalar {
            true => Self { is_open: false, ..self },
            false => Self { scalar, is_open: false, kind: Kind::Convert(self.into()) },
        }
    }

    /// Whether a condition has a value, and that is true.
    pub fn holds(&self, view: &View<'_>) -> bool {
        self.evaluate(view).is_ok_and(|bits| bits != 0)
    }

    pub(super) fn evaluate(&self, view: &View<'_>) -> Result<u64, NoValue> {
        match &self.kind {
            Kind::Constant(bits) => Ok(*bits),
            Kind::Read(path) => {
                let bits = path.place.home.read(path.offset(view)?, self.scalar, view);
                // Any bits but zero are a true in memory.
                bits.map(|bits| if self.scalar == Scalar::Bool { bits.min(1) } else { bits })
                    .ok_or(NoValue::Unset)
            }
            Kind::Convert(from) => Ok(convert(from.scalar, from.evaluate(view)?, self.scalar)),
            Kind::Choose(parts) => parts[2 - parts[0].evaluate(view)? as usize].evaluate(view),
            Kind::Apply(operator, operands) => self.apply(*operator, operands, view),
        }
    }

    fn apply(
        &self,
        operator: Operator,
        operands: &[Self],
        view: &View<'_>,
    ) -> Result<u64, NoValue> {
        let a = (operands[0].scalar, operands[0].evaluate(view)?);
        let b = match (operator, operands.get(1)) {
            (Operator::And, _) if a.1 == 0 => return Ok(0),
            (Operator::Or, _) if a.1 != 0 => return Ok(1),
            (_, Some(second)) => (second.scalar, second.evaluate(view)?),
            (_, None) => a,
        };
        if a.0.is_float() {
            return Ok(operator.on_floats(a.0, a.0.to_f64(a.1), b.0.to_f64(b.1)));
        }
        let bits = operator.on_integers(self.scalar, a.0.to_i128(a.1), b.0.to_i128(b.1));
        bits.ok_or(NoValue::DividesByZero)
    }

    /// Visits it and all that it is made of.
    fn visit<'a>(&'a self, each: &mut impl FnMut(&'a Self)) {
        each(self);
        match &self.kind {
            Kind::Constant(_) => {}
            Kind::Read(path) => path.indices.iter().for_each(|index| index.node.visit(each)),
            Kind::Convert(from) => from.visit(each),
            Kind::Apply(_, nodes) | Kind::Choose(nodes) => {
                nodes.iter().for_each(|it| it.visit(each))
            }
        }
    }

    pub(super) fn size(&self) -> usize {
        let mut size = 0;
        self.visit(&mut |_| size += 1);
        size
    }

    /// Where it reads.
    pub fn homes(&self) -> Vec<&Home> {
        let mut homes = Vec::new();
        self.visit(&mut |node| {
            if let Kind::Read(path) = &node.kind {
                homes.push(&path.place.home);
            }
        });
        homes
    }
}

fn convert(from: Scalar, bits: u64, to: Scalar) -> u64 {
    match from.is_float() || to.is_float() || to == Scalar::Bool {
        true => to.bits_of(from.to_f64(bits)),
        false => to.truncate(from.to_i128(bits) as u64),
    }
}
