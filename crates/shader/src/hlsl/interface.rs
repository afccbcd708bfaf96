//! Gives slangc's output the names that the source has, and one binding for each resource.

use ::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::edits::COUNTER;
use crate::error::Result;
use crate::spirv::{HEADER_WORDS, Id, Module, Type, Variable};

/// The prefix in the name of the structure that slangc makes of a `cbuffer`.
const CBUFFER: &str = "SLANG_ParameterGroup_";

pub(super) fn tidy(words: &[u32]) -> Result<Vec<u32>> {
    let module = Module::parse(words)?;
    let (names, bindings) = (names(&module), bindings(&module));
    let mut output = words[..HEADER_WORDS].to_vec();
    for instruction in &module.instructions {
        let mut emit = |operands: &[u32]| {
            output.push((operands.len() as u32 + 1) << 16 | u32::from(instruction.opcode));
            output.extend(operands);
        };
        match (instruction.op, instruction.operands) {
            (Op::Name, [id, ..]) if names.contains_key(id) => {
                emit(&[&[*id], &literal(&names[id])[..]].concat());
            }
            (Op::MemberName, &[ty, member, ..]) if is_wrapper(&module, ty, member) => {}
            (Op::Decorate, &[id, decoration, _])
                if decoration == Decoration::Binding as u32 && bindings.contains_key(&id) =>
            {
                emit(&[id, decoration, bindings[&id]]);
            }
            (_, operands) => emit(operands),
        }
    }
    Ok(output)
}

fn literal(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// Whether this is the only member of a structure that slangc added around a type.
fn is_wrapper(module: &Module, ty: Id, member: u32) -> bool {
    let name = module.name(ty).unwrap_or_default();
    module.member_name(ty, member) == Some("__member0")
        || name.starts_with("_Array_")
        || name.starts_with("_MatrixStorage_")
}

/// The new names of variables and types. The members of a `cbuffer`, and loose globals, stand alone
/// in the source, so those become blocks with no variable's name, as GLSL has them.
fn names(module: &Module) -> FxHashMap<Id, String> {
    let mut names = FxHashMap::default();
    for &Variable { id, pointee, .. } in &module.variables {
        let name = module.name(id).unwrap_or_default();
        let block = match name {
            "globalParams" => "$Globals",
            "entryPointParams" => "$Params",
            _ if module.name(pointee).is_some_and(|ty| ty.starts_with(CBUFFER)) => name,
            _ => {
                let own = name.strip_prefix("entryPointParams.").unwrap_or(name);
                let own = own.strip_suffix(".elements").unwrap_or(own);
                let counter = own.strip_suffix(COUNTER).map(|buffer| format!("{buffer}.counter"));
                names.insert(id, counter.unwrap_or_else(|| own.to_owned()));
                continue;
            }
        };
        names.extend([(id, String::new()), (pointee, block.to_owned())]);
    }
    names
}

/// Direct3D numbers its `b`, `t`, `u` and `s` registers apart, and slangc takes each number as a
/// binding. Where two kinds meet at one, the later gets a new binding, above all the others.
fn bindings(module: &Module) -> FxHashMap<Id, u32> {
    let binding = |variable: &Variable| module.decoration(variable.id, Decoration::Binding);
    let mut highest = module.variables.iter().filter_map(binding).max().unwrap_or(0);
    let (mut owners, mut moved) = (FxHashMap::default(), FxHashMap::default());
    for variable in &module.variables {
        let Some(binding) = binding(variable) else { continue };
        let slot = (module.decoration(variable.id, Decoration::DescriptorSet), binding);
        let kind = register_kind(module, variable);
        if *owners.entry(slot).or_insert(kind) != kind {
            highest = highest.saturating_add(1);
            moved.insert(variable.id, highest);
        }
    }
    moved
}

/// The letter of its registers, or `c` for a counter, which Direct3D keeps with its buffer.
fn register_kind(module: &Module, variable: &Variable) -> char {
    let mut ty = module.ty(variable.pointee);
    while let Ok(&Type::Array { element, .. }) = ty {
        ty = module.ty(element);
    }
    match ty {
        _ if module.name(variable.id).is_some_and(|name| name.ends_with(".counter")) => 'c',
        Ok(Type::Sampler) => 's',
        Ok(Type::Image(image) | Type::SampledImage(image)) if !image.storage => 't',
        _ if variable.class == StorageClass::Uniform => 'b',
        Ok(Type::Struct(_)) if module.has(variable.id, Decoration::NonWritable) => 't',
        _ => 'u',
    }
}
