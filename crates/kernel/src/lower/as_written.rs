//! Where a compiler's SPIR-V does more, or says less, than the source that it came from.
//!
//! - A swizzle reads only its components, but is compiled to a load of the whole vector.
//! - `?:` evaluates one side, but glslang loads both where each is a plain variable.
//! - An `out` argument starts undefined at each call, but glslang passes it through one variable
//!   that lives as long as the caller.
//! - A variable's life begins at its declaration, but SPIR-V declares all at the start of their
//!   function. The GLSL front end says where the source has them.
//! - `Store<T>` stores a structure whole, padding and all, but slangc stores each scalar alone.
//!
//! Judged as compiled, the first two would be false races, the next two would hide unset values, and
//! the last would report unset padding.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};
use warpscope_shader::Dialect;
use warpscope_shader::spirv::{Id, Module, Type};

use super::access::Visibility;
use super::object::Object;
use super::pointer::{Pointer, Root};
use super::types::Leaf;
use super::{Lowering, Result, Spirv};
use crate::{Class, Kind, Mark, Storage, Value};

/// The numbers of glslang and of shaderc, which wraps it, in Khronos's registry of generators.
const GLSLANG: [u16; 2] = [8, 13];

#[derive(Default)]
pub(super) struct AsWritten {
    /// By load of a vector: one bit for each component that is used.
    components: FxHashMap<Id, u32>,
    /// By load that is one side of `?:`: the condition, and the value that it has for that side.
    guards: FxHashMap<Id, (Id, bool)>,
    /// The variables through which `out` arguments are passed.
    out_arguments: FxHashSet<Id>,
    /// The values so far that are pieces of a structure's padding.
    pub padding: FxHashSet<Id>,
}

impl AsWritten {
    pub fn of(module: &Module, dialect: Dialect) -> Self {
        let mut this = Self::default();
        // WGSL says that a vector is read whole, and `select` evaluates both sides.
        if dialect.follows_wgsl() {
            return this;
        }
        let code = module.instructions.iter().skip_while(|i| i.op != Op::Function);
        let code: Vec<_> = code.filter(|i| !is_debug_information(module, i)).collect();
        this.find_components(module, &code);
        if GLSLANG.contains(&module.generator) {
            this.find_guards(module, &code);
            this.find_out_arguments(module, &code);
        }
        this
    }

    fn find_components(&mut self, module: &Module, code: &[&Spirv]) {
        let mut lengths = FxHashMap::default();
        for i in code {
            if let (Op::Load, &[ty, result, ..]) = (i.op, i.operands)
                && let Ok(&Type::Vector { count: count @ ..=4, .. }) = module.ty(ty)
            {
                lengths.insert(result, count);
            }
        }
        let mut read = |vector: Id, indices: Option<&[u32]>| {
            let Some(&count) = lengths.get(&vector) else { return };
            let chosen = |indices: &[u32]| {
                indices.iter().filter(|&&index| index < count).fold(0, |set, at| set | 1 << at)
            };
            *self.components.entry(vector).or_default() |= indices.map_or(!0, chosen);
        };
        for i in code {
            match (i.op, i.operands) {
                (Op::CompositeExtract, [_, _, vector, index @ ..]) if !index.is_empty() => {
                    read(*vector, Some(index));
                }
                (Op::VectorShuffle, [_, _, first, second, indices @ ..]) => {
                    read(*first, Some(indices));
                    // Indices past the first vector's length choose from the second.
                    let length = lengths.get(first).copied().unwrap_or(0);
                    if indices.iter().any(|&index| index >= length) {
                        read(*second, None);
                    }
                }
                _ => used_ids(i).iter().for_each(|&id| read(id, None)),
            }
        }
    }

    /// glslang gives `c ? a : b` as the condition, a load of each variable, and an `OpSelect`. In
    /// `mix(b, a, c)`, which does evaluate both, the condition comes after the loads.
    fn find_guards(&mut self, module: &Module, code: &[&Spirv]) {
        let shared = module.variables.iter().filter(|v| v.class == StorageClass::Workgroup);
        let shared: FxHashSet<Id> = shared.map(|variable| variable.id).collect();
        for (position, select) in code.iter().enumerate() {
            let (Op::Select, &[_, _, mut condition, yes, no]) = (select.op, select.operands) else {
                continue;
            };
            for earlier in code[..position].iter().rev().take(3) {
                match (earlier.op, earlier.operands) {
                    // Before SPIR-V 1.4, vectors are chosen by a vector of copies of the condition.
                    (Op::CompositeConstruct, &[_, result, first, ref others @ ..])
                        if result == condition && others.iter().all(|&it| it == first) =>
                    {
                        condition = first;
                    }
                    (Op::Load, &[_, result, variable, ..]) if (result == yes) != (result == no) => {
                        if shared.contains(&variable) {
                            self.guards.insert(result, (condition, result == yes));
                        }
                    }
                    _ => break,
                }
            }
        }
        // After an optimiser, a load may have other users too.
        let mut seen = FxHashSet::default();
        for id in code.iter().flat_map(|i| used_ids(i)) {
            if self.guards.contains_key(id) && !seen.insert(*id) {
                self.guards.remove(id);
            }
        }
    }

    /// glslang names each argument's variable `param`, and stores to those of `in` and `inout`.
    fn find_out_arguments(&mut self, module: &Module, code: &[&Spirv]) {
        let calls = code.iter().filter(|i| i.op == Op::FunctionCall);
        let arguments = calls.flat_map(|call| call.rest(3)).copied();
        self.out_arguments = arguments.filter(|&id| module.name(id) == Some("param")).collect();
        for i in code {
            if let (Op::Store, [id, ..])
            | (Op::AccessChain, [_, _, id, ..])
            | (Op::FunctionParameter, [_, id]) = (i.op, i.operands)
            {
                self.out_arguments.remove(id);
            }
        }
    }
}

fn is_debug_information(module: &Module, i: &Spirv) -> bool {
    let set = || i.operands.get(2).and_then(|&set| module.string(set));
    matches!(i.op, Op::Line | Op::NoLine)
        || i.op == Op::ExtInst && set().is_some_and(|name| name.contains("DebugInfo"))
}

/// The operands that may be values. The literals of common instructions are left out, and those of
/// others only make a load count as used whole.
fn used_ids<'m>(i: &Spirv<'m>) -> &'m [Id] {
    let range = match i.op {
        Op::Variable | Op::LoopMerge | Op::SelectionMerge | Op::Function => 0..0,
        Op::Switch | Op::BranchConditional => 0..1,
        Op::Store | Op::CopyMemory => 0..2,
        Op::Load | Op::CompositeExtract => 2..3,
        Op::CompositeInsert | Op::VectorShuffle => 2..4,
        Op::ExtInst => 4..usize::MAX,
        _ => 0..usize::MAX,
    };
    i.operands.get(range.start..range.end.min(i.operands.len())).unwrap_or_default()
}

impl Lowering<'_> {
    /// An `OpLoad`, less what the source does not read.
    pub(super) fn load_as_written(
        &mut self,
        result: Id,
        pointer: &Pointer,
        visibility: Visibility,
    ) -> Result<Object> {
        if !matches!(pointer.class, Class::Shared | Class::Buffer) {
            return self.load(pointer, visibility).map(Object::from);
        }
        let guard = self.as_written.guards.get(&result).copied();
        if let Some((condition, side)) = guard
            && let [condition] = *self.scalars(condition)?
        {
            let condition = if side { condition } else { self.not(condition) };
            return self.only_if(condition, pointer.pointee, |this| this.load(pointer, visibility));
        }
        let values = match self.as_written.components.get(&result) {
            Some(&used) => self.load_components(pointer, used, visibility)?,
            None => self.load(pointer, visibility)?,
        };
        Ok(values.into())
    }

    /// Loads the components of a vector whose bits are set in `used`. The others are zero.
    fn load_components(
        &mut self,
        pointer: &Pointer,
        used: u32,
        visibility: Visibility,
    ) -> Result<Vec<Value>> {
        let all = self.leaves(pointer.pointee, pointer.placement)?;
        let chosen: Vec<_> = (0..all.len().min(4)).filter(|at| used >> at & 1 != 0).collect();
        if chosen.is_empty() || chosen.len() == all.len() || all.len() > 4 {
            return self.load(pointer, visibility);
        }
        let (mut narrowed, start) = (pointer.clone(), all[chosen[0]].offset);
        narrowed.advance(start.into())?;
        narrowed.extend_path(".");
        chosen.iter().for_each(|&at| narrowed.extend_path(&"xyzw"[at..=at]));
        let leaves: Vec<_> =
            chosen.iter().map(|&at| Leaf { offset: all[at].offset - start, ..all[at] }).collect();
        let mut values = self.zeros(pointer.pointee)?;
        for (&at, value) in chosen.iter().zip(self.load_leaves(&narrowed, &leaves, visibility)?) {
            values[at] = value;
        }
        Ok(values)
    }

    /// Notes the result of an instruction that takes padding out of a structure, or cuts it into words.
    pub(super) fn follow_padding(&mut self, i: &Spirv) -> Result<()> {
        let cuts = matches!(
            i.op,
            Op::CompositeExtract | Op::Bitcast | Op::UConvert | Op::ShiftRightLogical
        );
        if !cuts || !self.shader.dialect.splits_stores() {
            return Ok(());
        }
        let whole = i.operand(2)?;
        let ty = self.get(whole)?.ty;
        if self.as_written.padding.contains(&whole)
            || i.op == Op::CompositeExtract && self.is_padding(ty, i.operand(3)?)
        {
            self.as_written.padding.insert(i.operand(1)?);
        }
        Ok(())
    }

    /// Begins the lives of the variables whose declaration this store marks, if it is a marker.
    pub(super) fn declare_marked(&mut self, target: Id) -> Result<bool> {
        let Some(variables) = self.shader.declarations.get(&target) else { return Ok(false) };
        self.grow(variables.len())?;
        variables.iter().try_for_each(|&variable| self.forget(variable))?;
        Ok(true)
    }

    pub(super) fn forget_out_arguments(&mut self, arguments: &[Id]) -> Result<()> {
        for &argument in arguments {
            if self.as_written.out_arguments.contains(&argument) {
                self.forget(argument)?;
            }
        }
        Ok(())
    }

    fn forget(&mut self, variable: Id) -> Result<()> {
        if let Object::Pointer(pointer) = self.get(variable)?.object
            && let Root::Variable(id, _) = pointer.root
            && let Storage::Private { .. } = self.function.variable(id).storage
        {
            self.emit(Kind::Forget(id), &[], []);
            self.mark(Mark::Forget(id), &[]);
        }
        Ok(())
    }
}
