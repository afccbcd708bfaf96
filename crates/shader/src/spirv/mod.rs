//! A SPIR-V module as tables. Any words at all give either a [`Module`] or a [`Malformed`], in
//! time and memory proportional to their number.

mod annotations;
mod instruction;
mod layout;
mod parse;
#[cfg(test)]
mod tests;
mod types;

use std::ops::Range;

use ::spirv::{Capability, ExecutionMode, ExecutionModel, StorageClass};
use rustc_hash::FxHashMap;

pub use instruction::{HEADER_WORDS, Instruction, decode};
pub use types::{CooperativeMatrix, Extent, Field, Image, MatrixOrder, Type};

/// A result id.
pub type Id = u32;

pub type Result<T> = std::result::Result<T, Malformed>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Malformed {
    pub cause: String,
    /// The offset of the instruction at fault.
    pub word: Option<u32>,
}

impl Malformed {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), word: None }
    }
}

#[derive(Clone, Debug)]
pub struct EntryPoint<'a> {
    pub model: Option<ExecutionModel>,
    pub function: Id,
    pub name: String,
    pub interface: &'a [Id],
}

/// A specialisation constant counts as its default.
#[derive(Clone, Copy, Debug)]
pub struct DeclaredConstant<'a> {
    pub ty: Id,
    pub value: ConstantKind<'a>,
}

/// A composite's parts are defined before it.
#[derive(Clone, Copy, Debug)]
pub enum ConstantKind<'a> {
    /// The bits above the type's width are zero.
    Scalar(u64),
    Composite(&'a [Id]),
    /// A composite with this in every place.
    Replicated(Id),
    Null,
    Undefined,
    /// An `OpSpecConstantOp`, not evaluated.
    Operation,
}

/// An `OpVariable`.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub id: Id,
    /// The type that it holds.
    pub pointee: Id,
    pub class: StorageClass,
    pub initializer: Option<Id>,
    pub word: u32,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub return_type: Id,
    /// The instructions between `OpFunction` and `OpFunctionEnd`, as indices.
    pub body: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Module<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// The tool that wrote it, by its number in Khronos's registry.
    pub generator: u16,
    /// The declared capabilities that warpscope knows.
    pub capabilities: Vec<Capability>,
    pub entry_points: Vec<EntryPoint<'a>>,
    /// The global variables, in order.
    pub variables: Vec<Variable>,
    /// How many invocations share a cooperative matrix.
    subgroup_size: u32,
    modes: Vec<(Id, ExecutionMode, &'a [u32])>,
    annotations: annotations::Annotations<'a>,
    /// The text of each `OpString` and `OpExtInstImport`.
    strings: FxHashMap<Id, String>,
    types: FxHashMap<Id, (Type, Extent)>,
    constants: FxHashMap<Id, DeclaredConstant<'a>>,
    functions: FxHashMap<Id, Function>,
}

impl<'a> Module<'a> {
    /// The compute entry point of this name.
    pub fn entry_point(&self, name: &str) -> Option<&EntryPoint<'a>> {
        let computes = |entry: &&EntryPoint| entry.model == Some(ExecutionModel::GLCompute);
        self.entry_points.iter().filter(computes).find(|entry| entry.name == name)
    }

    /// An entry point's execution modes, with their operands.
    pub fn modes(&self, function: Id) -> impl Iterator<Item = (ExecutionMode, &'a [u32])> {
        self.modes.iter().filter(move |mode| mode.0 == function).map(|mode| (mode.1, mode.2))
    }

    /// The text of an `OpString`, or the name of an `OpExtInstImport`.
    pub fn string(&self, id: Id) -> Option<&str> {
        self.strings.get(&id).map(String::as_str)
    }

    pub fn constant(&self, id: Id) -> Option<DeclaredConstant<'a>> {
        self.constants.get(&id).copied()
    }

    /// The bits of a scalar constant.
    pub fn bits(&self, id: Id) -> Result<u64> {
        match self.constant(id).map(|constant| constant.value) {
            Some(ConstantKind::Scalar(bits)) => Ok(bits),
            Some(ConstantKind::Null) => Ok(0),
            _ => Err(Malformed::new(format!("%{id} is not a scalar constant"))),
        }
    }

    pub fn function(&self, id: Id) -> Result<&Function> {
        self.functions.get(&id).ok_or_else(|| Malformed::new(format!("%{id} is not a function")))
    }

    /// A function's parameters and blocks.
    pub fn body(&self, function: &Function) -> &[Instruction<'a>] {
        &self.instructions[function.body.clone()]
    }

    /// Reads an `OpVariable`, inside a function or out.
    pub fn variable(&self, instruction: &Instruction) -> Result<Variable> {
        let Type::Pointer { class, pointee } = *self.ty(instruction.operand(0)?)? else {
            return Err(instruction.malformed("does not have a pointer type"));
        };
        let (id, initializer) = (instruction.operand(1)?, instruction.operands.get(3).copied());
        Ok(Variable { id, pointee, class, initializer, word: instruction.word })
    }
}
