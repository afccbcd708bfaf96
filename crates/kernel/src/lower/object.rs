//! What a SPIR-V id stands for while lowering.

use std::rc::Rc;

use warpscope_shader::spirv::{ConstantKind, Id};

use super::image::Handle;
use super::pointer::Pointer;
use super::{Lowering, Result, Spirv, invalid, mismatch};
use crate::Value;

/// No type nests deeper, so no well-typed constant does.
const MAX_CONSTANT_DEPTH: u32 = 80;

#[derive(Clone, Debug)]
pub(super) enum Object {
    /// Every scalar of a value: a matrix by columns, and a variable pointer as one `Double`.
    Scalars(Rc<[Value]>),
    Pointer(Rc<Pointer>),
    Handle(Handle),
    /// The result of `OpImageTexelPointer`, with the operands of a `Shape::Texel`.
    Texel(Handle, [Value; 4]),
}

impl From<Vec<Value>> for Object {
    fn from(scalars: Vec<Value>) -> Self {
        Self::Scalars(scalars.into())
    }
}

impl From<Pointer> for Object {
    fn from(pointer: Pointer) -> Self {
        Self::Pointer(Rc::new(pointer))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Typed {
    pub ty: Id,
    pub object: Object,
}

impl Lowering<'_> {
    /// Gives an instruction its result.
    pub(super) fn define(&mut self, i: &Spirv, object: Object) -> Result<()> {
        let typed = self.typed(i.operand(0)?, object)?;
        self.mark_name(i.operand(1)?, &typed, false)?;
        self.locals.insert(i.operand(1)?, typed);
        Ok(())
    }

    /// The rest of lowering relies on a value having as many scalars as its type.
    fn typed(&mut self, ty: Id, object: Object) -> Result<Typed> {
        if let Object::Scalars(scalars) = &object {
            self.grow(scalars.len())?;
            if scalars.len() != self.scalar_count(ty)? {
                return Err(mismatch());
            }
        }
        Ok(Typed { ty, object })
    }

    pub(super) fn get(&mut self, id: Id) -> Result<Typed> {
        if let Some(known) = self.locals.get(&id).or_else(|| self.globals.get(&id)) {
            return Ok(known.clone());
        }
        if let Some(constant) = self.module.constant(id) {
            return Ok(Typed { ty: constant.ty, object: Object::Scalars(self.constant(id, 0)?) });
        }
        self.grow(self.module.variables.len() / 64)?;
        let Some(variable) = self.module.variables.iter().find(|variable| variable.id == id) else {
            return Err(invalid(format!("%{id} is used where it has no value")));
        };
        let pointer = self.global_variable(variable)?;
        // The word after an `OpVariable`'s first is its type.
        let typed = self.typed(self.shader.words[variable.word as usize + 1], pointer.into())?;
        self.mark_name(id, &typed, true)?;
        Ok(self.globals.entry(id).or_insert(typed).clone())
    }

    pub(super) fn scalars(&mut self, id: Id) -> Result<Rc<[Value]>> {
        let typed = self.get(id)?;
        self.flatten(&typed)
    }

    pub(super) fn flatten(&mut self, typed: &Typed) -> Result<Rc<[Value]>> {
        match &typed.object {
            Object::Scalars(scalars) => Ok(scalars.clone()),
            Object::Pointer(pointer) if self.scalar_count(typed.ty)? == 1 => {
                Ok([self.pointer_bits(pointer)?].into())
            }
            Object::Pointer(_) => Err(mismatch()),
            _ => Err(super::unsupported("an image or sampler that is chosen at run time")),
        }
    }

    pub(super) fn scalar(&mut self, id: Id) -> Result<Value> {
        match *self.scalars(id)? {
            [value] => Ok(value),
            _ => Err(mismatch()),
        }
    }

    pub(super) fn constant(&mut self, id: Id, depth: u32) -> Result<Rc<[Value]>> {
        if let Some(Typed { object: Object::Scalars(known), .. }) = self.globals.get(&id) {
            return Ok(known.clone());
        }
        let constant = self.module.constant(id).filter(|_| depth < MAX_CONSTANT_DEPTH);
        let constant = constant.ok_or_else(|| invalid(format!("%{id} is not a constant")))?;
        let types = self.register_types(constant.ty)?;
        let values = &mut self.function.values;
        let scalars: Rc<[Value]> = match constant.value {
            ConstantKind::Scalar(bits) => match types[..] {
                [crate::Type::Bool] => [values.constant(types[0], (bits != 0).into())].into(),
                [ty] => [values.constant(ty, bits)].into(),
                _ => return Err(mismatch()),
            },
            ConstantKind::Null => types.iter().map(|&ty| values.constant(ty, 0)).collect(),
            ConstantKind::Undefined => types.iter().map(|&ty| values.undefined(ty)).collect(),
            ConstantKind::Replicated(part) => {
                self.constant(part, depth + 1)?.iter().copied().cycle().take(types.len()).collect()
            }
            ConstantKind::Composite(parts) => {
                let parts = self.concatenate(parts, |this, part| this.constant(part, depth + 1))?;
                self.spread(constant.ty, parts).into()
            }
            ConstantKind::Operation => {
                return Err(invalid(format!("the constant %{id} has not been specialised")));
            }
        };
        let typed = self.typed(constant.ty, Object::Scalars(scalars.clone()))?;
        self.globals.insert(id, typed);
        Ok(scalars)
    }

    pub(super) fn concatenate(
        &mut self,
        parts: &[Id],
        mut read: impl FnMut(&mut Self, Id) -> Result<Rc<[Value]>>,
    ) -> Result<Vec<Value>> {
        let mut scalars = Vec::new();
        for &part in parts {
            let part = read(self, part)?;
            self.grow(1 + part.len())?;
            scalars.extend_from_slice(&part);
        }
        Ok(scalars)
    }

    /// An operand that the specification requires to be a constant, such as a scope.
    pub(super) fn literal(&mut self, id: Id) -> Result<u32> {
        let value = self.scalar(id)?;
        let bits = self.function.values.bits(value);
        bits.map(|bits| bits as u32).ok_or_else(|| invalid(format!("%{id} must be a constant")))
    }
}
