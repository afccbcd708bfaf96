//! What there is to see at one moment: the call stack, values, and the workgroup's lanes.

use std::ops::Range;

use warpscope_findings::Invocation;
use warpscope_kernel::Point;
use warpscope_shader::{Layout, Span};

use crate::expression::{Binder, Term, parse};
use crate::place::Place;
use crate::{Datum, Debugger, Result, Scope, invalid};

#[derive(Clone, Debug)]
pub struct Frame {
    pub function: String,
    /// The statement. With no source, its file is the shader's listing.
    pub span: Span,
    /// In a listing, such as `OpStore at word 212`.
    pub instruction: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneState {
    /// It is about to run the statement.
    Active,
    /// It took another branch, or its batch has not had its turn.
    Inactive,
    Barrier,
    Finished,
}

impl LaneState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Inactive => "inactive",
            Self::Barrier => "barrier",
            Self::Finished => "finished",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Lane {
    pub invocation: Invocation,
    pub state: LaneState,
    /// Where it will go on, or waits. `None` once it has finished, or if that is too far ahead.
    pub line: Option<u32>,
}

/// It holds until the debugger moves.
#[derive(Clone, Debug)]
pub struct Value {
    pub name: String,
    /// One that evaluates to it.
    pub expression: String,
    pub type_name: String,
    pub text: String,
    /// Of a scalar.
    pub number: Option<f64>,
    /// The start of it, if it is large.
    pub datum: Datum,
    pub children: u64,
    pub is_array: bool,
    pub is_watchable: bool,
    pub(crate) place: Place,
    position: u32,
}

impl Debugger {
    fn stack(&self) -> impl Iterator<Item = Point> {
        self.target.function().symbols.stack(self.whereabouts(self.position).point)
    }

    /// The innermost first. There is at least one.
    pub fn frames(&self) -> Vec<Frame> {
        self.stack().map(|point| self.frame(point)).collect()
    }

    pub(crate) fn frame(&self, point: Point) -> Frame {
        let statement = self.target.statement(point);
        Frame {
            function: self.target.function().symbols.calls[point.call as usize].function.clone(),
            span: statement.span.clone(),
            instruction: statement.instruction.clone(),
        }
    }

    /// That of the chosen invocation.
    pub fn state(&self) -> LaneState {
        self.whereabouts(self.position).state
    }

    /// Whether it is part of the way through its statement, back from a call.
    pub fn is_within_statement(&self) -> bool {
        let step = self.whereabouts(self.position).step.and_then(|it| self.recording.step(it));
        step.is_some_and(|step| step.resumes)
    }

    /// The chosen invocation's workgroup, by local index.
    pub fn lanes(&self) -> Vec<Lane> {
        let (recording, all) = (&self.recording, self.recording.grid.workgroup_of(self.position));
        let lane = |(position, next)| {
            let (state, point) = self.standing(position, next);
            let point = point.filter(|_| state != LaneState::Finished);
            let line = point.map(|point| self.target.statement(point).span.line);
            Lane {
                invocation: recording.grid.invocation(recording.groups.start, position),
                state,
                line,
            }
        };
        all.clone().zip(recording.next_steps(all)).map(lane).collect()
    }

    pub fn variables(&self, scope: Scope, frame: usize) -> Vec<Value> {
        let value =
            |name: &str, place: &Place| self.value(name, name, place.clone(), self.position);
        let point = self.stack().nth(frame).filter(|_| scope == Scope::Locals);
        let locals = point.map_or(Vec::new(), |point| self.target.locals(point));
        let shown =
            locals.iter().map(|local| (local.is_temporary, value(local.name, &local.place)));
        let shown = shown.filter(|(is_temporary, it)| !is_temporary || is_set(&it.datum));
        let globals = self.target.globals.iter().filter(|global| {
            global.scope == Some(scope) && locals.iter().all(|local| local.name != global.name)
        });
        shown.map(|(_, value)| value).chain(globals.map(|it| value(&it.name, &it.place))).collect()
    }

    /// Those of its members or elements that lie in a range.
    pub fn children(&self, value: &Value, range: Range<u64>) -> Vec<Value> {
        let Value { place, expression, position, .. } = value;
        let is_plain = !expression.contains([' ', '+', '-', '*', '/']) || value.is_watchable;
        let whole = match expression.rsplit_once('[') {
            Some((array, range)) if range.contains("..") => array.to_owned(),
            _ if is_plain => expression.clone(),
            _ => format!("({expression})"),
        };
        let child = |index| {
            let (part, step) = (place.part(index)?, step_to(place, index));
            Some(self.value(
                step.trim_start_matches('.'),
                &format!("{whole}{step}"),
                part,
                *position,
            ))
        };
        range.map_while(child).collect()
    }

    pub fn evaluate(&self, expression: &str, frame: usize) -> Result<Value> {
        let place = self.bind(expression, frame)?.place(&self.recording.view(self.position))?;
        Ok(self.value(expression.trim(), expression.trim(), place, self.position))
    }

    /// An expression for each invocation of the workgroup, by local index. Its names mean what they
    /// do in a frame of the chosen one.
    pub fn across(&self, expression: &str, frame: usize) -> Result<Vec<Value>> {
        let (term, text) = (self.bind(expression, frame)?, expression.trim());
        let value = |position| {
            let place = term.place(&self.recording.view(position));
            self.value(text, text, place.unwrap_or_else(|_| Place::nowhere()), position)
        };
        Ok(self.recording.grid.workgroup_of(self.position).map(value).collect())
    }

    fn bind(&self, expression: &str, frame: usize) -> Result<Term> {
        let Some(point) = self.stack().nth(frame) else {
            return invalid(format!("there is no frame {frame}"));
        };
        Binder { target: &self.target, point: Some(point) }.term(&parse(expression)?)
    }

    fn value(&self, name: &str, expression: &str, place: Place, position: u32) -> Value {
        let datum = Datum::read(&place, &self.recording.view(position));
        Value {
            name: name.to_owned(),
            expression: expression.to_owned(),
            type_name: self.target.type_name(&place.layout) + &size_of_image(&place),
            text: datum.to_string(),
            number: datum.number(),
            datum,
            children: place.count(),
            is_array: matches!(place.layout, Layout::Array { .. }),
            is_watchable: place.bytes().is_some(),
            place,
            position,
        }
    }
}

/// Such as ` (8 × 2)`, after the type of a whole image of several rows.
fn size_of_image(place: &Place) -> String {
    match place.extent().filter(|size| u64::from(size.iter().product::<u32>()) == place.count()) {
        Some([width, height @ (2..), 1]) => format!(" ({width} × {height})"),
        Some([width, height, depth @ (2..)]) => format!(" ({width} × {height} × {depth})"),
        _ => String::new(),
    }
}

fn is_set(datum: &Datum) -> bool {
    match datum {
        Datum::Unset => false,
        Datum::Vector(parts) | Datum::Array(parts, _) => parts.iter().any(is_set),
        Datum::Struct(members) => members.iter().any(|(_, value)| is_set(value)),
        Datum::Scalar(..) => true,
    }
}

/// Such as `.x` or `[3]`.
fn step_to(place: &Place, index: u64) -> String {
    let at = place.first_index + index;
    match (&place.layout, place.extent().map(|size| size.map(u64::from))) {
        (Layout::Struct(members), _) => format!(".{}", members[index as usize].name),
        (Layout::Vector { .. }, _) => format!(".{}", ["x", "y", "z", "w"][index as usize]),
        (_, Some([width, (2..), 1])) => format!("[{}, {}]", at % width, at / width),
        (_, Some([width, height, (2..)])) => {
            format!("[{}, {}, {}]", at % width, at / width % height, at / width / height)
        }
        _ => format!("[{at}]"),
    }
}
