//! Loads, stores and barriers.

use std::rc::Rc;

use spirv::MemoryAccess;
use warpscope_shader::Scalar;
use warpscope_shader::spirv::{Id, Type as SpirvType};

use super::object::Object;
use super::pointer::Pointer;
use super::types::{Leaf, register_type};
use super::{Lowering, Result, Spirv, invalid, mismatch};
use crate::*;

/// What an instruction's own operands say about who sees an access.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Visibility {
    pub scope: Option<Scope>,
    pub non_private: bool,
}

impl Visibility {
    /// An access with no ordering. `coherent` is what its variable says.
    pub fn access(
        self,
        kind: AccessKind,
        class: Class,
        coherent: bool,
        target: Target,
        shape: Shape,
    ) -> Access {
        Access {
            kind,
            class,
            target,
            shape,
            coherence: self.scope.max(coherent.then_some(Scope::Device)),
            non_private: self.non_private,
            semantics: Semantics::empty(),
        }
    }
}

impl Lowering<'_> {
    pub(super) fn load_instruction(&mut self, i: &Spirv) -> Result<Object> {
        let pointer = self.pointer(i.operand(2)?)?;
        if matches!(pointer.class, Class::Image | Class::Texture) {
            return self.load_handle(&pointer).map(Object::Handle);
        }
        let visibility = self.memory_operands(&mut i.rest(3))?;
        self.load_as_written(i.operand(1)?, &pointer, visibility)
    }

    pub(super) fn store_instruction(&mut self, i: &Spirv) -> Result<()> {
        if self.declare_marked(i.operand(0)?)? {
            return Ok(());
        }
        let (mut pointer, values) = (self.pointer(i.operand(0)?)?, self.scalars(i.operand(1)?)?);
        if self.as_written.padding.contains(&i.operand(1)?) {
            Rc::make_mut(&mut pointer).is_padding = true;
        }
        let visibility = self.memory_operands(&mut i.rest(2))?;
        self.store(&pointer, &values, visibility)
    }

    pub(super) fn copy_memory(&mut self, i: &Spirv) -> Result<()> {
        let (target, source) = (self.pointer(i.operand(0)?)?, self.pointer(i.operand(1)?)?);
        let mut operands = i.rest(2);
        let writing = self.memory_operands(&mut operands)?;
        let reading =
            if operands.is_empty() { writing } else { self.memory_operands(&mut operands)? };
        let values = self.load(&source, reading)?;
        self.store(&target, &values, writing)
    }

    /// Takes one mask and its operands off the front.
    pub(super) fn memory_operands(&mut self, operands: &mut &[u32]) -> Result<Visibility> {
        let mask = MemoryAccess::from_bits_retain(operands.split_off_first().map_or(0, |m| *m));
        let mut visibility = Visibility {
            scope: mask.contains(MemoryAccess::VOLATILE).then_some(Scope::Device),
            non_private: mask.contains(MemoryAccess::NON_PRIVATE_POINTER),
        };
        if mask.contains(MemoryAccess::ALIGNED) {
            operands.split_off_first();
        }
        for flag in [MemoryAccess::MAKE_POINTER_AVAILABLE, MemoryAccess::MAKE_POINTER_VISIBLE] {
            if mask.contains(flag) {
                let &scope = operands.split_off_first().ok_or_else(mismatch)?;
                visibility.scope = visibility.scope.max(Some(self.scope(scope)?));
            }
        }
        Ok(visibility)
    }

    pub(super) fn load(&mut self, pointer: &Pointer, visibility: Visibility) -> Result<Vec<Value>> {
        let leaves = self.leaves(pointer.pointee, pointer.placement)?;
        self.load_leaves(pointer, &leaves, visibility)
    }

    /// Loads these scalars, whose offsets count from the pointer.
    pub(super) fn load_leaves(
        &mut self,
        pointer: &Pointer,
        leaves: &[Leaf],
        visibility: Visibility,
    ) -> Result<Vec<Value>> {
        if leaves.is_empty() {
            return Ok(Vec::new());
        }
        let (access, args) = self.access_to(pointer, leaves, AccessKind::Load, visibility)?;
        let types = leaves.iter().map(|leaf| match is_held_as_word(pointer, leaf) {
            true => Type::Word,
            false => register_type(leaf.scalar),
        });
        let held = self.site(Action::Access(access), &args, types);
        let value = |(leaf, value)| match is_held_as_word(pointer, leaf) {
            true => self.word_to_bool(value),
            false => value,
        };
        Ok(leaves.iter().zip(held).map(value).collect())
    }

    pub(super) fn store(
        &mut self,
        pointer: &Pointer,
        values: &[Value],
        visibility: Visibility,
    ) -> Result<()> {
        let leaves = self.leaves(pointer.pointee, pointer.placement)?;
        let types = values.iter().map(|&value| self.type_of(value));
        if !types.eq(leaves.iter().map(|leaf| register_type(leaf.scalar))) {
            return Err(mismatch());
        }
        let (access, mut args) = self.memory_access(pointer, AccessKind::Store, visibility)?;
        for (leaf, &value) in leaves.iter().zip(values) {
            args.push(if is_held_as_word(pointer, leaf) {
                self.bool_to_word(value)
            } else {
                value
            });
        }
        if !values.is_empty() {
            self.site(Action::Access(access), &args, []);
        }
        Ok(())
    }

    /// An access to all that a pointer points to, and its arguments up to the data.
    pub(super) fn memory_access(
        &mut self,
        pointer: &Pointer,
        kind: AccessKind,
        visibility: Visibility,
    ) -> Result<(Access, Vec<Value>)> {
        let leaves = self.leaves(pointer.pointee, pointer.placement)?;
        self.access_to(pointer, &leaves, kind, visibility)
    }

    fn access_to(
        &mut self,
        pointer: &Pointer,
        leaves: &[Leaf],
        kind: AccessKind,
        visibility: Visibility,
    ) -> Result<(Access, Vec<Value>)> {
        if matches!(pointer.class, Class::Image | Class::Texture) {
            return Err(mismatch());
        }
        if pointer.class == Class::Uniform && kind.may_write() {
            return Err(invalid("the shader writes to a uniform or a push constant"));
        }
        self.mark_type(pointer.pointee);
        let least = if pointer.class == Class::Private { 4 } else { 1 };
        let part =
            |leaf: &Leaf| Part { offset: leaf.offset, bytes: leaf.scalar.bytes().max(least) };
        let shape = MemoryShape {
            offset: pointer.offset,
            indices: pointer.indices.iter().map(|&(index, _)| index).collect(),
            parts: leaves.iter().map(part).collect(),
            padding: (0..leaves.len())
                .filter(|&at| pointer.is_padding || leaves[at].is_padding)
                .collect(),
            path: pointer.path.clone(),
            vector_bytes: pointer.vector_bytes.filter(|_| kind == AccessKind::Store),
        };
        let (target, selector) = pointer.root.split();
        let coherent = pointer.coherent || self.has_coherent_member(pointer.pointee)?;
        let access = visibility.access(kind, pointer.class, coherent, target, Shape::Memory(shape));
        let indices = pointer.indices.iter().map(|&(_, at)| at);
        Ok((access, std::iter::once(selector).chain(indices).collect()))
    }

    /// A `coherent` block has the decoration on each member, and may be accessed whole.
    fn has_coherent_member(&self, ty: Id) -> Result<bool> {
        let is_struct = matches!(self.module.ty(ty)?, SpirvType::Struct(_));
        Ok(is_struct && self.module.member_has(ty, 0, spirv::Decoration::Coherent))
    }

    pub(super) fn barrier(&mut self, execution: Option<Id>, memory: Id, order: Id) -> Result<()> {
        let barrier = Barrier {
            execution: execution.map(|scope| self.scope(scope)).transpose()?,
            memory: self.scope(memory)?,
            semantics: Semantics::from_bits_retain(self.literal(order)?),
        };
        self.site(Action::Barrier(barrier), &[], []);
        Ok(())
    }

    pub(super) fn scope(&mut self, id: Id) -> Result<Scope> {
        use spirv::Scope::*;
        Ok(match spirv::Scope::from_u32(self.literal(id)?) {
            Some(CrossDevice | Device | QueueFamily) => Scope::Device,
            Some(Workgroup) => Scope::Workgroup,
            Some(Subgroup) => {
                self.function.sees_subgroups = true;
                Scope::Subgroup
            }
            Some(Invocation) => Scope::Invocation,
            _ => return Err(invalid(format!("%{id} is not a scope of a compute shader"))),
        })
    }
}

/// Only private memory holds a `Bool` as it is.
fn is_held_as_word(pointer: &Pointer, leaf: &Leaf) -> bool {
    leaf.scalar == Scalar::Bool && pointer.class != Class::Private
}
