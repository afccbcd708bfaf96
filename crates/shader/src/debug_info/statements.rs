//! Gives each instruction its statement.

use std::collections::hash_map::Entry;

use ::spirv::Op;
use rustc_hash::FxHashMap;

use super::outline::Outlines;
use super::variables::carriers;
use super::{DebugInfo, Statement};
use crate::spirv::{Instruction, Module};
use crate::text::{Files, SourceRange};
use crate::{Dialect, Shader};

/// The instructions of the module's functions.
pub(super) fn code<'m>(module: &'m Module) -> impl Iterator<Item = &'m Instruction<'m>> {
    module.instructions.iter().skip_while(|instruction| instruction.op != Op::Function)
}

/// Whether an instruction only gives the code its shape. Compilers leave such a one with the
/// position of whatever came before it.
fn is_scaffolding(module: &Module, instruction: &Instruction) -> bool {
    use Op::*;
    match (instruction.op, instruction.operands) {
        (Function | FunctionParameter | FunctionEnd | Label | Variable | Phi | Undef, _)
        | (Line | NoLine | Nop | LoopMerge | SelectionMerge | Unreachable, _) => true,
        (ExtInst, &[_, _, set, ..]) => {
            module.string(set).is_some_and(|set| set.contains("DebugInfo"))
        }
        _ => false,
    }
}

/// A branch on a constant, which may have a position of its own or the last one's.
fn is_decided(module: &Module, instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::BranchConditional | Op::Switch)
        && instruction.operands.first().is_some_and(|&it| module.constant(it).is_some())
}

impl DebugInfo {
    pub(super) fn find_statements(&mut self, shader: &Shader, module: &Module, all: &Outlines) {
        let is_binary = matches!(shader.dialect, Dialect::Spirv | Dialect::WgslSpirv);
        let carriers = carriers(module);
        let is_marker = |it: &Instruction| match (it.op, it.operands) {
            (Op::Store, [target, ..]) => {
                shader.declarations.contains_key(target) || carriers.contains(target)
            }
            (Op::Load, [_, _, source, ..]) => carriers.contains(source),
            _ => false,
        };
        let mut numbers = FxHashMap::default();
        let mut shown: Vec<_> =
            code(module).filter(|it| !is_scaffolding(module, it) && !is_marker(it)).collect();
        // Such a branch counts only for a statement that has no other code.
        shown.sort_by_key(|instruction| is_decided(module, instruction));
        for instruction in shown {
            let Some(span) = shader.sources.span(instruction.word) else { continue };
            let Some((file, outline)) = all.around(span) else { continue };
            let Some(statement) = outline.statement_at(span, is_binary) else { continue };
            // A jump is scaffolding too, unless it is the first that a `break` or its like gives.
            let jumps = matches!(instruction.op, Op::Branch | Op::Return);
            let number = match numbers.entry((file, statement)) {
                Entry::Occupied(known) if !jumps && !is_decided(module, instruction) => {
                    *known.get()
                }
                Entry::Vacant(new) if !jumps || outline.is_jump(statement) => {
                    self.statements.push(outline.describe(statement, is_binary));
                    *new.insert(self.statements.len() as u32 - 1)
                }
                _ => continue,
            };
            self.statement_at.insert(instruction.word, number);
        }
    }

    /// Makes a statement of each instruction that the listing shows.
    pub(super) fn list_instructions(&mut self, shader: &Shader, module: &Module) {
        let (listing, mut files) = (shader.listing(), Files::default());
        let file = files.add(format!("{}.listing", shader.name), Some(listing.text()));
        for instruction in code(module) {
            let Some((line, bytes)) = listing.place(instruction.word) else { continue };
            let Some(offset) = files.offset(file, line, 1) else { continue };
            let [start, end] = [bytes.start, bytes.end].map(|byte| (offset + byte) as u32);
            self.statement_at.insert(instruction.word, self.statements.len() as u32);
            self.statements.push(Statement {
                span: files.span(SourceRange { file, start, end }),
                operands: instruction.operands.iter().map(|id| format!("%{id}")).collect(),
                instruction: Some(shader.locate(instruction.word).instruction),
            });
        }
    }
}
