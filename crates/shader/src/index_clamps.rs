//! The clamps with which wgpu keeps every index inside its array.
//!
//! They hide overruns, whose result differs between WebGPU's implementations. So each one is made
//! to pass its index on. The author's own `min(i, 63u)` looks the same, but wgpu then clamps that
//! again. A program can also turn the clamps off, so they are undone only if no index lacks one.
//!
//! Buffers and images have none, since wgpu leaves those to a driver with robust access.

use ::spirv::{GlslStd450Op, Op, StorageClass};
use rustc_hash::FxHashMap;

use crate::spirv::{Id, Instruction, Module, Type};

/// The words to change in a module from wgpu, each an offset and its new value.
pub(crate) fn patches(module: &Module) -> Vec<(usize, u32)> {
    let (mut types, mut patches) = (FxHashMap::default(), Vec::new());
    for (at, instruction) in module.instructions.iter().enumerate() {
        let (op, &[ty, id, ref operands @ ..]) = (instruction.op, instruction.operands) else {
            continue;
        };
        if !(op.is_type() || op.is_annotation() || op.is_debug()) && module.ty(ty).is_ok() {
            types.insert(id, ty);
        }
        let (Op::AccessChain | Op::VectorExtractDynamic, [base, indices @ ..]) = (op, operands)
        else {
            continue;
        };
        // naga writes an access's clamps directly before it.
        let before = module.instructions[..at].iter().rev().take(indices.len());
        let clamps: Vec<_> = before.map_while(|it| Clamp::of(module, it)).collect();
        let base = types.get(base).copied().unwrap_or(0);
        for (index, length) in dynamic_indices(module, base, indices) {
            let mut own = clamps.iter().filter(|clamp| clamp.result == index);
            match own.find(|clamp| clamp.last.checked_add(1) == Some(length.into())) {
                Some(clamp) => patches.push((clamp.last_at, clamp.index)),
                None => return Vec::new(),
            }
        }
    }
    patches
}

/// `result = min(index, last)`.
struct Clamp {
    result: Id,
    index: Id,
    last: u64,
    /// The offset of the word that names `last`.
    last_at: usize,
}

impl Clamp {
    fn of(module: &Module, instruction: &Instruction) -> Option<Self> {
        let (Op::ExtInst, &[_, result, _, function, index, last]) =
            (instruction.op, instruction.operands)
        else {
            return None;
        };
        let (last, last_at) = (module.bits(last).ok()?, instruction.word as usize + 6);
        (function == GlslStd450Op::UMin as u32).then_some(Self { result, index, last, last_at })
    }
}

/// Those that wgpu would clamp in an access to a value or a pointer of this type, each with the
/// length of what it indexes.
fn dynamic_indices(module: &Module, mut ty: Id, indices: &[Id]) -> Vec<(Id, u32)> {
    use StorageClass::{Function, Private, PushConstant, Workgroup};
    match module.ty(ty) {
        Ok(&Type::Pointer { class: Function | Private | PushConstant | Workgroup, pointee }) => {
            ty = pointee;
        }
        Ok(Type::Vector { .. }) => {}
        _ => return Vec::new(),
    }
    let mut dynamic = Vec::new();
    for &index in indices {
        let constant = module.bits(index).ok();
        let part = match module.ty(ty) {
            Ok(&Type::Vector { component, count, .. }) => Some((component, count)),
            Ok(&Type::Matrix { column, columns, .. }) => Some((column, columns)),
            Ok(&Type::Array { element, length, .. }) => {
                module.length(length).ok().flatten().map(|length| (element, length))
            }
            Ok(Type::Struct(fields)) => {
                constant.and_then(|member| fields.get(member as usize)).map(|field| (field.ty, 0))
            }
            _ => None,
        };
        let Some((inner, length)) = part else { break };
        dynamic.extend(constant.is_none().then_some((index, length)));
        ty = inner;
    }
    dynamic
}
