//! Moves private variables out of memory: to registers, or to a constant table.

use super::ssa::{Aliases, Assignments, Local};
use crate::flow::Flow;
use crate::*;

/// The private variable that an instruction accesses, and how.
fn private_access<'f>(function: &'f Function, i: &Instruction) -> Option<(VariableId, &'f Access)> {
    let access = function.site_of(i)?.1.access()?;
    let Target::Variable(variable) = access.target else { return None };
    matches!(function.variable(variable).storage, Storage::Private { .. })
        .then_some((variable, access))
}

/// The address, if every index is a constant within its bound.
fn fixed_address(function: &Function, access: &Access, args: &[Value]) -> Option<u32> {
    let memory = access.memory()?;
    memory.indices.iter().zip(&args[1..]).try_fold(memory.offset, |address, (index, &arg)| {
        let value = function.values.bits(arg)? as u32;
        (value < index.bound?).then(|| address.checked_add(value.checked_mul(index.stride)?))?
    })
}

/// Promotes the variables that are only accessed at fixed addresses. Returns whether any was.
pub(super) fn promote(function: &mut Function) -> bool {
    let mut fixed = vec![None; function.variables.len()];
    for instruction in function.instructions() {
        if let Kind::Forget(variable) = instruction.kind {
            fixed[variable.index()].get_or_insert(true);
        } else if let Some((variable, access)) = private_access(function, instruction) {
            let known = fixed_address(function, access, &instruction.args).is_some();
            *fixed[variable.index()].get_or_insert(true) &= known;
        }
    }
    let promoted: Vec<bool> = fixed.into_iter().map(|fixed| fixed == Some(true)).collect();
    if !promoted.contains(&true) {
        return false;
    }

    let mut assignments = Assignments::default();
    let mut from_entry = Vec::new();
    for block in 0..function.blocks.len() {
        let mut kept = Vec::new();
        for instruction in std::mem::take(&mut function.blocks[block].instructions) {
            let locals = promoted_locals(function, &instruction, &promoted);
            match (instruction.kind, locals) {
                (Kind::Forget(variable), _) if promoted[variable.index()] => {
                    assignments.forget(block, variable.0);
                }
                (Kind::Site(site), Some(locals)) if !instruction.results.is_empty() => {
                    for (local, &result) in locals.into_iter().zip(&instruction.results) {
                        let known = assignments.in_block(function, block, local);
                        if known.is_none() {
                            from_entry.push((block, kept.len(), local));
                        }
                        let (args, results) = (known.into_iter().collect(), [result][..].into());
                        kept.push(Instruction {
                            kind: Kind::Recall(site),
                            args,
                            results,
                            word: instruction.word,
                        });
                    }
                }
                (_, Some(locals)) => {
                    let data = &instruction.args[instruction.args.len() - locals.len()..];
                    locals
                        .into_iter()
                        .zip(data)
                        .for_each(|(l, &v)| assignments.assign(block, l, v));
                }
                _ => kept.push(instruction),
            }
        }
        function.blocks[block].instructions = kept;
    }
    let flow = Flow::of(function);
    for (block, position, local) in from_entry {
        let value = assignments.at_entry(function, &flow, block, local);
        function.blocks[block].instructions[position].args.push(value);
    }
    assignments.finish(function, &flow);
    drop_needless_recalls(function);
    true
}

fn promoted_locals(function: &Function, i: &Instruction, promoted: &[bool]) -> Option<Vec<Local>> {
    let (variable, access) = private_access(function, i).filter(|(v, _)| promoted[v.index()])?;
    let address = fixed_address(function, access, &i.args)?;
    let values = if i.results.is_empty() { &i.args[access.first_data()..] } else { &i.results };
    let local = |(part, &value): (&Part, &Value)| Local {
        owner: variable.0,
        offset: address.wrapping_add(part.offset),
        ty: function.values.type_of(value),
    };
    Some(access.memory()?.parts.iter().zip(values).map(local).collect())
}

/// A `Recall` matters only as the first to see an undefined value.
pub(super) fn drop_needless_recalls(function: &mut Function) {
    let values = (0..function.values.count() as u32).map(Value);
    let mut unnamed: Vec<_> =
        values.map(|v| function.values.source(v) == Source::Undefined).collect();
    let mut changed = unnamed.contains(&true);
    while std::mem::take(&mut changed) {
        for edge in function.blocks.iter().flat_map(|block| block.terminator.edges()) {
            for (arg, param) in edge.args.iter().zip(&function.blocks[edge.target.index()].params) {
                changed |= unnamed[arg.index()] && !unnamed[param.index()];
                unnamed[param.index()] |= unnamed[arg.index()];
            }
        }
    }
    let mut aliases = Aliases::new(function);
    for block in &mut function.blocks {
        block.instructions.retain(|i| {
            let needless = matches!(i.kind, Kind::Recall(_)) && !unnamed[i.args[0].index()];
            if needless {
                aliases.set(i.results[0], i.args[0]);
            }
            !needless
        });
    }
    aliases.apply(function);
}

/// Turns each variable that is only ever read as one constant into a table. glslang copies a
/// constant array to a variable each time that it is indexed.
pub(super) fn find_tables(function: &mut Function) {
    // By variable: not yet stored to, stored only these words, or not a table.
    let mut contents: Vec<Option<Option<Vec<u32>>>> = vec![None; function.variables.len()];
    for instruction in function.instructions() {
        let Some((variable, access)) = private_access(function, instruction) else { continue };
        if access.kind == AccessKind::Store {
            let words = whole_constant(function, variable, access, &instruction.args);
            let known = contents[variable.index()].get_or_insert_with(|| words.clone());
            if *known != words {
                *known = None;
            }
        }
    }
    for variable in read_before_stored(function) {
        contents[variable.index()] = None;
    }
    let is_table = |variable: VariableId| matches!(contents[variable.index()], Some(Some(_)));
    let mut blocks = std::mem::take(&mut function.blocks);
    for block in &mut blocks {
        block.instructions.retain(|i| match (i.kind, private_access(function, i)) {
            (Kind::Forget(variable), _) => !is_table(variable),
            (_, Some((variable, access))) => !is_table(variable) || access.kind == AccessKind::Load,
            _ => true,
        });
    }
    function.blocks = blocks;
    for (variable, words) in function.variables.iter_mut().zip(contents) {
        if let Some(Some(words)) = words {
            variable.storage = Storage::Table(words);
        }
    }
}

/// The private variables that have a load which no store since their declaration dominates. A table
/// would hide that they are unset there.
fn read_before_stored(function: &Function) -> Vec<VariableId> {
    let flow = Flow::of(function);
    let (mut stored_in, mut unset) = (vec![None; function.variables.len()], Vec::new());
    for (index, block) in function.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            if let Kind::Forget(variable) = instruction.kind {
                stored_in[variable.index()] = None;
            } else if let Some((variable, access)) = private_access(function, instruction)
                && !stored_in[variable.index()].is_some_and(|at| flow.dominates(at, index))
            {
                match access.kind {
                    AccessKind::Store => stored_in[variable.index()] = Some(index),
                    _ => unset.push(variable),
                }
            }
        }
    }
    unset
}

/// The words of a store that fills its whole variable with constants.
fn whole_constant(
    function: &Function,
    variable: VariableId,
    access: &Access,
    args: &[Value],
) -> Option<Vec<u32>> {
    let Storage::Private { bytes } = function.variable(variable).storage else { return None };
    let memory = access.memory().filter(|m| m.indices.is_empty() && m.offset == 0)?;
    let mut words = Vec::new();
    for (part, &value) in memory.parts.iter().zip(&args[1..]) {
        let bits = function.values.bits(value)?;
        if part.offset as usize != words.len() * 4 || function.values.type_of(value) == Type::Bool {
            return None;
        }
        words.push(bits as u32);
        words.extend((part.bytes == 8).then_some((bits >> 32) as u32));
    }
    (words.len() * 4 == bytes as usize).then_some(words)
}
