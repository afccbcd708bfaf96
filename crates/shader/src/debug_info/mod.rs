//! What a debugger needs to know of a shader: the statement behind each instruction, and the names
//! and scopes of its variables.
//!
//! It is worked out from the source map and the source text, so it is the same for every language
//! and for binaries that embed their source. A module with no source has its listing in place of
//! one, where each instruction is a statement and each result a variable.

mod outline;
mod statements;
mod variables;

use std::ops::Range;

use ::spirv::{BuiltIn, Decoration, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use self::outline::Outlines;
use crate::spirv::{ConstantKind, Id, Module, Result, Type};
use crate::{Constant, Layout, Shader, Span};

#[derive(Clone, Debug, Default)]
pub struct DebugInfo {
    pub statements: Vec<Statement>,
    /// By an instruction's word offset: an index into `statements`.
    statement_at: FxHashMap<u32, u32>,
    /// Local variables, parameters, and private and shared globals.
    variables: FxHashMap<Id, SourceVariable>,
    /// The built-in inputs that have names of the author's own.
    pub inputs: Vec<(String, BuiltIn)>,
    /// The scalar constants whose names the compiler kept.
    pub constants: Vec<Constant>,
    /// Those that it folds away, as the source defines them, in order.
    pub definitions: Vec<Definition>,
    /// The variables of blocks that have no name, so that their members stand alone in the source.
    pub anonymous_blocks: FxHashSet<Id>,
    /// The structures and blocks that the source names.
    pub structures: Vec<Structure>,
}

#[derive(Clone, Debug)]
pub struct Structure {
    pub name: String,
    /// The names, in order.
    pub members: Vec<String>,
}

/// What a debugger steps over at once. The head of an `if` or a loop is one, and each of the three
/// parts of a `for`.
#[derive(Clone, Debug)]
pub struct Statement {
    pub span: Span,
    /// The names in it whose values it may read, in order.
    pub operands: Vec<String>,
    /// In a listing, the one instruction that it is, such as `OpStore at word 212`.
    pub instruction: Option<String>,
}

/// A `const` whose name nothing else in the source declares as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: String,
    /// An expression, with the conversion to the declared type.
    pub value: String,
}

#[derive(Clone, Debug)]
pub struct SourceVariable {
    pub name: String,
    /// The bytes of its function's file in which the name means it. `None` for all of them.
    pub scope: Option<Range<usize>>,
    /// It is an instruction's result in a listing, and worth showing only once it is computed.
    pub is_temporary: bool,
    /// Orders parameters that a compiler declares out of order.
    pub rank: isize,
}

impl DebugInfo {
    pub fn of(shader: &Shader) -> Result<Self> {
        let module = Module::parse(&shader.words)?;
        let mut info = Self::default();
        let outlines = Outlines::of(shader);
        info.find_statements(shader, &module, &outlines);
        if info.statements.is_empty() {
            info.list_instructions(shader, &module);
            info.name_results(&module);
        } else {
            info.find_locals(shader, &module, &outlines);
        }
        info.definitions = outlines.definitions();
        info.find_structures(&module, &outlines);
        info.find_globals(&module);
        info.find_constants(shader, &module);
        Ok(info)
    }

    /// `None` for an instruction that does nothing which the source shows.
    pub fn statement_at(&self, word: u32) -> Option<u32> {
        self.statement_at.get(&word).copied()
    }

    /// `None` for what a compiler made up.
    pub fn variable(&self, id: Id) -> Option<&SourceVariable> {
        self.variables.get(&id)
    }

    fn find_structures(&mut self, module: &Module, outlines: &Outlines) {
        let types = module.instructions.iter().filter(|it| it.op == ::spirv::Op::TypeStruct);
        let named = |id: Id| {
            // slangc appends the rules of a layout, as in `Light_std430`.
            let whole = module.name(id)?;
            let stem = whole.rsplit_once('_').map_or(whole, |(stem, _)| stem);
            let name = [whole, stem].into_iter().find(|name| outlines.mentions(name))?.to_owned();
            let Layout::Struct(members) = module.layout(id).ok()? else { return None };
            Some(Structure { name, members: members.iter().map(|it| it.name.clone()).collect() })
        };
        self.structures = types.filter_map(|it| named(*it.operands.first()?)).collect();
    }

    fn find_globals(&mut self, module: &Module) {
        for variable in &module.variables {
            let (id, name) = (variable.id, module.name(variable.id));
            match variable.class {
                StorageClass::Private | StorageClass::Workgroup => {
                    self.variables.insert(id, SourceVariable::everywhere(name_or_id(module, id)));
                }
                StorageClass::Input => {
                    let builtin = module.decoration(id, Decoration::BuiltIn);
                    let own = name.filter(|name| !name.starts_with("gl_")).map(str::to_owned);
                    self.inputs.extend(own.zip(builtin.and_then(BuiltIn::from_u32)));
                }
                _ => self.anonymous_blocks.extend(name.is_none().then_some(id)),
            }
        }
    }

    fn find_constants(&mut self, shader: &Shader, module: &Module) {
        let named = |id: Id| {
            let constant = module.constant(id)?;
            match (constant.value, module.ty(constant.ty).ok()?) {
                (ConstantKind::Scalar(bits), &Type::Scalar(scalar)) => {
                    Some(Constant { name: module.name(id)?.to_owned(), id: None, scalar, bits })
                }
                _ => None,
            }
        };
        let names = module.instructions.iter().filter(|it| it.op == ::spirv::Op::Name);
        let all = names.filter_map(|name| named(*name.operands.first()?));
        let mut seen = FxHashSet::default();
        self.constants = (shader.reflection.constants.iter().cloned().chain(all))
            .filter(|constant| !constant.name.is_empty() && seen.insert(constant.name.clone()))
            .collect();
    }
}

impl crate::Resource {
    /// Its own name, or else the one that a listing makes up, such as `buffer_0_1`.
    pub fn source_name(&self) -> String {
        if self.name.is_empty() { crate::listing::listed_name(self) } else { self.name.clone() }
    }
}

impl SourceVariable {
    fn everywhere(name: String) -> Self {
        Self { name, scope: None, is_temporary: false, rank: 0 }
    }
}

fn name_or_id(module: &Module, id: Id) -> String {
    module.name(id).map_or_else(|| format!("%{id}"), str::to_owned)
}
