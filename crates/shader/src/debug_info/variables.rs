//! Tells the author's local variables from a compiler's, and finds where each is in scope.

use ::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::Outlines;
use super::statements::code;
use super::{DebugInfo, SourceVariable, name_or_id};
use crate::Shader;
use crate::listing::{namesakes, result_of};
use crate::spirv::{Id, Instruction, Module};

/// slangc keeps a copy of each variable and parameter for debuggers, under this prefix. The
/// variables beside those are its own, whatever they are called.
const SLANG_COPY: &str = "_dbgvar_";

/// What glslang calls its temporaries.
const TEMPORARIES: [&str; 3] = ["param", "arg", "indexable"];

/// The word of a variable's first use, and the first and last statement of that file that use it.
/// There are none if it is first used in its function's heading.
type Uses = (u32, Option<[usize; 2]>);

impl DebugInfo {
    pub(super) fn find_locals(&mut self, shader: &Shader, module: &Module, outlines: &Outlines) {
        let locals = || code(module).filter_map(|it| Some((it.op, declared(it)?)));
        let has_copies = locals().any(|(_, id)| is_copy(module, id));
        let uses = uses(shader, module, outlines);
        for (at, (op, id)) in (0..).zip(locals()) {
            let prefix = if has_copies { SLANG_COPY } else { "" };
            let Some(name) = module.name(id).and_then(|it| it.strip_prefix(prefix)) else {
                continue;
            };
            let scope = uses.get(&id).filter(|_| op == Op::Variable).and_then(|&(word, uses)| {
                outlines.around(shader.sources.span(word)?)?.1.scope_of(name, uses?)
            });
            // With no declaration it is a parameter, or comes out of a macro, or is a temporary.
            let is_authors = || {
                uses.contains_key(&id)
                    && !TEMPORARIES.contains(&name)
                    && (outlines.mentions(name) || has_copies && name == "this")
            };
            if scope.is_some() || op == Op::FunctionParameter || is_authors() {
                // slangc declares its copies of the parameters from the last to the first.
                let rank = if has_copies && scope.is_none() { -at } else { 0 };
                let variable =
                    SourceVariable { name: name.to_owned(), scope, is_temporary: false, rank };
                self.variables.insert(id, variable);
            }
        }
    }

    /// Names every variable and result as the listing does.
    pub(super) fn name_results(&mut self, module: &Module) {
        let mut namesakes = namesakes(module);
        for instruction in code(module) {
            let Some((_, id)) = result_of(module, instruction) else { continue };
            let name = namesakes.remove(&id).unwrap_or_else(|| name_or_id(module, id));
            let is_temporary = declared(instruction).is_none();
            self.variables.insert(id, SourceVariable { name, scope: None, is_temporary, rank: 0 });
        }
    }
}

fn is_copy(module: &Module, id: Id) -> bool {
    module.name(id).is_some_and(|it| it.starts_with(SLANG_COPY))
}

/// The variables in which slangc carries values from block to block. It loads and stores them at
/// the position of whatever code comes before, which may be far from the loop that they serve.
pub(super) fn carriers(module: &Module) -> FxHashSet<Id> {
    let variables = code(module).filter(|it| it.op == Op::Variable).filter_map(declared);
    let (copies, others): (FxHashSet<_>, _) = variables.partition(|&id| is_copy(module, id));
    if copies.is_empty() { copies } else { others }
}

fn declared(instruction: &Instruction) -> Option<Id> {
    match (instruction.op, instruction.operands) {
        (Op::Variable | Op::FunctionParameter, &[_, id, ..]) => Some(id),
        _ => None,
    }
}

fn uses(shader: &Shader, module: &Module, outlines: &Outlines) -> FxHashMap<Id, Uses> {
    let mut all: FxHashMap<Id, Uses> = FxHashMap::default();
    for instruction in code(module) {
        let pointers = match instruction.op {
            Op::Store => instruction.operands.get(..1),
            Op::Load | Op::AccessChain | Op::InBoundsAccessChain => instruction.operands.get(2..3),
            Op::FunctionCall => instruction.operands.get(3..),
            _ => None,
        };
        let Some((pointers, span)) = pointers.zip(shader.sources.span(instruction.word)) else {
            continue;
        };
        let statement = outlines.around(span).and_then(|(_, it)| it.statement_at(span, false));
        for &pointer in pointers {
            let (word, range) =
                all.entry(pointer).or_insert((instruction.word, statement.map(|at| [at; 2])));
            let is_same_file =
                shader.sources.span(*word).is_some_and(|first| first.file.path == span.file.path);
            if let (Some([first, last]), Some(at), true) = (range, statement, is_same_file) {
                (*first, *last) = (at.min(*first), at.max(*last));
            }
        }
    }
    all
}
