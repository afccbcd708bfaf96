//! What a kernel for a debugger has beyond the usual one.
//!
//! A *mark* is a site that does nothing but show its arguments to the observer. No pass moves or
//! drops a site, so the marks tell the story of the source however the code between them is
//! optimised. Other kernels have none.

use warpscope_shader::{Layout, Scalar, SourceVariable};

use crate::{Access, Class, Function, SiteId, Target, VariableId};

/// A statement in one inlined call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    /// An index into the shader's `DebugInfo::statements`.
    pub statement: u32,
    /// An index into [`Symbols::calls`].
    pub call: u32,
}

#[derive(Clone, Debug)]
pub enum Mark {
    /// The lanes are about to run a statement.
    Statement(Point),
    /// Follows every store, and every load of memory that is not private.
    Access(MarkedAccess),
    /// The variable's life begins again, with no value.
    Forget(VariableId),
    /// The invocations end.
    End,
}

/// The arguments are those of the access up to its data, and then the scalars that it moved.
#[derive(Clone, Debug)]
pub struct MarkedAccess {
    pub site: SiteId,
    /// An atomic that reads and writes has a mark for each, the write's first.
    pub writes: bool,
    /// `None` for what sets up a variable before any statement.
    pub point: Option<Point>,
    /// The type of the value, and of each of its scalars.
    pub layout: Layout,
    pub scalars: Vec<Scalar>,
}

/// The source's names for a kernel's variables.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// The entry point comes first.
    pub calls: Vec<InlinedCall>,
    pub globals: Vec<Symbol>,
}

#[derive(Clone, Debug)]
pub struct InlinedCall {
    pub function: String,
    /// `None` for the entry point.
    pub caller: Option<Point>,
    /// With the parameters first.
    pub locals: Vec<Symbol>,
}

/// A name for a private or shared variable, or for the part of one that a parameter points to.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub source: SourceVariable,
    pub variable: VariableId,
    pub offset: u32,
    /// In private memory, a narrow scalar keeps its type but takes a word.
    pub layout: Layout,
}

impl Symbols {
    /// A point, and then the calls that led to it.
    pub fn stack(&self, point: Point) -> impl Iterator<Item = Point> {
        std::iter::successors(Some(point), |point| self.calls[point.call as usize].caller)
    }
}

impl Function {
    /// The private variable that a mark gives a value, or takes it from.
    pub fn assigned_by(&self, mark: &Mark) -> Option<VariableId> {
        match mark {
            Mark::Forget(variable) => Some(*variable),
            Mark::Access(marked) => match *self.site(marked.site).access()? {
                Access { class: Class::Private, target: Target::Variable(id), .. } => Some(id),
                _ => None,
            },
            _ => None,
        }
    }
}
