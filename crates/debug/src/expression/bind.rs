//! Gives an expression's names their places, and its values their types.

use warpscope_kernel::Point;
use warpscope_shader::{Layout, Scalar, suggestion};

use super::evaluate::{Index, Kind, Node, Path};
use super::operator::{FUNCTIONS, Operator};
use super::parse::Expression;
use crate::place::{Home, Place, TEXEL_BYTES, View};
use crate::spelling::Spelling;
use crate::target::Target;
use crate::{Result, invalid};

/// Vectors repeat their operands, so nesting could make a tree of any size.
const MOST_NODES: usize = 10_000;

#[derive(Clone, Debug)]
pub(crate) enum Term {
    Stored(Path),
    /// The components, which are of one type. There is at least one.
    Computed(Vec<Node>),
}

impl Term {
    pub fn is_constant(&self) -> bool {
        let is_literal = |home: &Home| matches!(home, Home::Literal(_));
        match self {
            Self::Stored(path) => is_literal(&path.place.home) && path.indices.is_empty(),
            Self::Computed(nodes) => nodes.iter().flat_map(Node::homes).all(is_literal),
        }
    }

    /// Where its value is, for one invocation.
    pub fn place(&self, view: &View<'_>) -> Result<Place> {
        match self {
            Self::Stored(path) => Ok(Place { offset: path.offset(view)?, ..path.place.clone() }),
            Self::Computed(nodes) => {
                let scalar = settled_type(nodes, view);
                let component = |node: &Node| Ok(node.clone().converted(scalar).evaluate(view)?);
                Ok(Place::literal(
                    scalar,
                    &nodes.iter().map(component).collect::<Result<Vec<_>>>()?,
                ))
            }
        }
    }
}

/// What is made of plain literals alone has 32 bits, as in a shader, if it fits in them.
fn settled_type(nodes: &[Node], view: &View<'_>) -> Scalar {
    let own = nodes[0].scalar;
    let fits = |bits| match own.is_float() {
        true => own.to_f64(bits) == 0.0 || (own.to_f64(bits) as f32).is_normal(),
        false => i32::try_from(own.to_i128(bits)).is_ok(),
    };
    match nodes.iter().all(|node| node.is_open && node.evaluate(view).is_ok_and(fits)) {
        true if own.is_float() => Scalar::F32,
        true => Scalar::I32,
        false => own,
    }
}

pub(crate) struct Binder<'a> {
    pub target: &'a Target,
    /// `None` outside any statement.
    pub point: Option<Point>,
}

impl Binder<'_> {
    pub fn condition(&self, expression: &Expression) -> Result<Node> {
        Ok(self.scalar(expression)?.converted(Scalar::Bool))
    }

    pub fn term(&self, expression: &Expression) -> Result<Term> {
        let term = match expression {
            &Expression::Literal { scalar, bits, is_open } => {
                Term::Computed(vec![Node { scalar, is_open, kind: Kind::Constant(bits) }])
            }
            Expression::Name(name) => Term::Stored(self.target.look_up(name, self.point)?.into()),
            Expression::Member(whole, name) => self.member(self.term(whole)?, name)?,
            Expression::Index(whole, indices) => self.index(whole, indices)?,
            Expression::Slice(whole, bounds) => slice(self.array(whole)?, *bounds)?,
            Expression::Apply(operator, operands) => self.apply(*operator, operands)?,
            Expression::Choose(parts) => each_component(self.all(&**parts)?, |mut nodes| {
                let (scalar, is_open) = common_type(&nodes[1..]);
                let condition = nodes.remove(0).converted(Scalar::Bool);
                let sides = nodes.into_iter().map(|node| node.converted(scalar));
                let kind = Kind::Choose(std::iter::once(condition).chain(sides).collect());
                Ok(Node { scalar, is_open, kind })
            })?,
            Expression::Call(name, arguments) => self.call(name, arguments)?,
        };
        match &term {
            Term::Computed(nodes) if nodes.iter().map(Node::size).sum::<usize>() > MOST_NODES => {
                invalid("the expression is too large")
            }
            _ => Ok(term),
        }
    }

    fn components(&self, term: Term) -> Result<Vec<Node>> {
        let path = match term {
            Term::Computed(nodes) => return Ok(nodes),
            Term::Stored(path) => path,
        };
        let read = |place: Place| match place.layout {
            Layout::Scalar(scalar) => {
                let kind = Kind::Read(Path { place, indices: path.indices.clone() }.into());
                Some(Node { scalar, is_open: false, kind })
            }
            _ => None,
        };
        let nodes = match path.place.layout {
            Layout::Vector { .. } => (0..).map_while(|at| path.place.part(at)).map(read).collect(),
            _ => read(path.place.clone()).map(|node| vec![node]),
        };
        let name = || self.target.type_name(&path.place.layout);
        nodes
            .map_or_else(|| invalid(format!("expected a number or a vector, not `{}`", name())), Ok)
    }

    fn all(&self, expressions: &[Expression]) -> Result<Vec<Vec<Node>>> {
        expressions.iter().map(|it| self.components(self.term(it)?)).collect()
    }

    fn scalar(&self, expression: &Expression) -> Result<Node> {
        let nodes: std::result::Result<[Node; 1], _> =
            self.components(self.term(expression)?)?.try_into();
        nodes.map(|[node]| node).or_else(|_| invalid("expected one value, not a vector"))
    }

    fn member(&self, whole: Term, name: &str) -> Result<Term> {
        if let Term::Stored(path) = &whole
            && let Layout::Struct(members) = &path.place.layout
        {
            let names = || members.iter().map(|member| member.name.as_str());
            let part = names().position(|it| it == name).and_then(|at| path.place.part(at as u64));
            let unknown =
                || invalid(format!("there is no member `{name}`{}", suggestion(name, names())));
            return part
                .map_or_else(unknown, |place| Ok(Term::Stored(Path { place, ..path.clone() })));
        }
        let all = self.components(whole)?;
        let pick = |set: &str| -> Option<Vec<Node>> {
            name.chars().map(|c| all.get(set.find(c)?).cloned()).collect()
        };
        match pick("xyzw").or_else(|| pick("rgba")).as_deref() {
            Some([Node { kind: Kind::Read(path), .. }]) => Ok(Term::Stored((**path).clone())),
            Some(nodes) if (1..=4).contains(&nodes.len()) => Ok(Term::Computed(nodes.to_vec())),
            _ => invalid(format!("there is no component `{name}`")),
        }
    }

    /// Something with like parts. A block stands for the array at its end.
    fn array(&self, expression: &Expression) -> Result<Path> {
        let Term::Stored(mut path) = self.term(expression)? else {
            return invalid("only a variable can be indexed");
        };
        if let Layout::Struct(_) = path.place.layout
            && let Some(last) = path.place.part(path.place.count().wrapping_sub(1))
            && let Layout::Array { .. } = last.layout
        {
            path.place = last;
        }
        match path.place.elements() {
            Some(_) => Ok(path),
            None => {
                let name = self.target.type_name(&path.place.layout);
                invalid(format!("`{name}` cannot be indexed"))
            }
        }
    }

    fn index(&self, whole: &Expression, indices: &[Expression]) -> Result<Term> {
        // Each element of a descriptor array has a name of its own.
        if let (Expression::Name(name), [Expression::Literal { bits, .. }]) = (whole, indices)
            && let Some(it) =
                self.target.globals.iter().find(|it| it.name == format!("{name}[{bits}]"))
        {
            return Ok(Term::Stored(it.place.clone().into()));
        }
        let (Path { place, indices: mut steps }, indices) =
            (self.array(whole)?, self.all(indices)?.concat());
        let (element, stride) = place.elements().expect("it has like parts");
        let axes = match place.extent().map(|size| size.map(u64::from)) {
            _ if indices.len() == 1 => vec![(place.count(), stride)],
            Some([x, y, z]) if indices.len() <= 3 => {
                vec![(x, TEXEL_BYTES), (y, x * TEXEL_BYTES), (z, x * y * TEXEL_BYTES)]
            }
            _ => return invalid("an array takes one index, and an image up to three"),
        };
        for (node, (count, stride)) in indices.into_iter().zip(axes) {
            if node.scalar.is_float() {
                return invalid("an index must be an integer");
            }
            steps.push(Index { node, count, stride });
        }
        Ok(Term::Stored(Path { place: element, indices: steps }))
    }

    fn apply(&self, operator: Operator, operands: &[Expression]) -> Result<Term> {
        let term = each_component(self.all(operands)?, |nodes| applied(operator, nodes))?;
        // Two vectors are equal if all their components are.
        match operator {
            Operator::Equal => self.reduce(Operator::And, term),
            Operator::NotEqual => self.reduce(Operator::Or, term),
            _ => Ok(term),
        }
    }

    fn reduce(&self, operator: Operator, term: Term) -> Result<Term> {
        let mut nodes = self.components(term)?.into_iter();
        let first = nodes.next().expect("there is a component");
        let total = nodes.try_fold(first, |total, next| applied(operator, vec![total, next]))?;
        Ok(Term::Computed(vec![total]))
    }

    fn call(&self, name: &str, arguments: &[Expression]) -> Result<Term> {
        if let Some(function) = FUNCTIONS.iter().find(|it| (it.0, it.1) == (name, arguments.len()))
        {
            return self.apply(function.2, arguments);
        }
        let dot = |a: &Expression, b: &Expression| {
            self.reduce(Operator::Add, self.apply(Operator::Multiply, &[a.clone(), b.clone()])?)
        };
        match (name, arguments) {
            ("any", [all]) => self.reduce(Operator::Or, self.term(all)?),
            ("all", [all]) => self.reduce(Operator::And, self.term(all)?),
            ("dot", [a, b]) => dot(a, b),
            ("length", [a]) => {
                let a = self.components(self.term(a)?)?;
                let squares =
                    each_component(vec![a.clone(), a], |it| applied(Operator::Multiply, it))?;
                let sum = self.components(self.reduce(Operator::Add, squares)?)?;
                Ok(Term::Computed(vec![applied(Operator::Sqrt, sum)?]))
            }
            (".length" | "arrayLength", [array]) => Ok(Term::Stored(
                Place::literal(Scalar::U32, &[self.array(array)?.place.count()]).into(),
            )),
            ("imageLoad" | "textureLoad", [image, at]) => {
                self.index(image, std::slice::from_ref(at))
            }
            _ => self.construct(name, arguments),
        }
    }

    /// A conversion, or a vector of the arguments' components.
    fn construct(&self, name: &str, arguments: &[Expression]) -> Result<Term> {
        let Some((scalar, count)) = type_named(name) else {
            return invalid(format!("no function `{name}` takes these arguments"));
        };
        let nodes = self.all(arguments)?.concat();
        if nodes.len() != count && nodes.len() != 1 {
            return invalid(format!("`{name}` takes {count} components"));
        }
        Ok(Term::Computed(
            nodes.into_iter().cycle().take(count).map(|it| it.converted(scalar)).collect(),
        ))
    }
}

/// The scalar and vector types of all the languages, with how many components they have.
fn type_named(name: &str) -> Option<(Scalar, usize)> {
    use Scalar::*;
    let types = [Bool, U32, I32, F32, F64, F16, U64, I64].map(|it| (1..=4).map(move |n| (it, n)));
    types.into_iter().flatten().find_map(|(scalar, count)| {
        let layout = crate::place::vector(scalar, count);
        let spelt =
            [Spelling::Glsl, Spelling::Wgsl, Spelling::Hlsl].map(|it| it.type_name(&layout, &[]));
        let is_short_wgsl =
            scalar.bytes() == 4 && name == format!("vec{count}{}", &scalar.name()[..1]);
        (spelt.iter().any(|it| it == name) || is_short_wgsl).then_some((scalar, count as usize))
    })
}

fn slice(Path { place, indices }: Path, [start, end]: [Option<u64>; 2]) -> Result<Term> {
    let (element, stride) = place.elements().expect("it has like parts");
    let (start, end) = (start.unwrap_or(0), end.unwrap_or(u64::MAX).min(place.count()));
    if start >= end {
        return invalid(format!("the range has none of the {} elements", place.count()));
    }
    let (count, offset) = (Some((end - start) as u32), element.offset + start * stride);
    let layout = Layout::Array { element: element.layout.into(), count, stride: stride as u32 };
    let place =
        Place { home: element.home, offset, layout, first_index: place.first_index + start };
    Ok(Term::Stored(Path { place, indices }))
}

/// Combines the operands component by component. A scalar goes with each.
fn each_component(
    operands: Vec<Vec<Node>>,
    combine: impl Fn(Vec<Node>) -> Result<Node>,
) -> Result<Term> {
    let count = operands.iter().map(Vec::len).max().unwrap_or(1);
    if operands.iter().any(|nodes| ![1, count].contains(&nodes.len())) {
        return invalid("the vectors differ in length");
    }
    let component = |at: usize| operands.iter().map(|it| it[at % it.len()].clone()).collect();
    (0..count).map(|at| combine(component(at))).collect::<Result<_>>().map(Term::Computed)
}

/// As in C, but a literal takes the other operand's type. The flag says that all are literals.
fn common_type(nodes: &[Node]) -> (Scalar, bool) {
    let rank = |it: &Scalar| (it.is_float(), *it != Scalar::Bool, it.bytes(), !it.is_signed());
    let widest = nodes.iter().map(|node| node.scalar).max_by_key(rank).unwrap_or(Scalar::I64);
    match nodes.iter().filter(|node| !node.is_open).map(|node| node.scalar).max_by_key(rank) {
        None => (widest, true),
        Some(fixed) if widest.is_float() && !fixed.is_float() => (Scalar::F32, false),
        Some(fixed) => (fixed, false),
    }
}

fn applied(operator: Operator, nodes: Vec<Node>) -> Result<Node> {
    let (common, is_open) = common_type(&nodes);
    let operand = match operator {
        Operator::And | Operator::Or | Operator::Not => Scalar::Bool,
        _ if operator.needs_integers() && common.is_float() => {
            return invalid("operations on bits need integers");
        }
        _ if operator.needs_floats() && !common.is_float() => Scalar::F32,
        Operator::ShiftLeft | Operator::ShiftRight => nodes[0].scalar,
        _ if common == Scalar::Bool && !operator.needs_integers() => Scalar::I32,
        _ => common,
    };
    // Integers are compared by their values, whatever their types.
    let keeps_types = operator.compares() && !operand.is_float();
    let nodes = nodes.into_iter().map(|it| if keeps_types { it } else { it.converted(operand) });
    let scalar = if operator.gives_bool() { Scalar::Bool } else { operand };
    Ok(Node {
        scalar,
        is_open: is_open && scalar != Scalar::Bool,
        kind: Kind::Apply(operator, nodes.collect()),
    })
}
