//! The declarations and code that stand in for what only OpenGL has.

use ::spirv::{Decoration, Op, StorageClass};
use warpscope_shader::Scalar;
use warpscope_shader::spirv::{Id, Module, Type, Variable};

use super::uniforms::{UniformSource, Uniforms};
use crate::error::{Error, Result};

pub(super) fn emit(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}

pub(super) struct Additions<'a> {
    module: &'a Module<'a>,
    next_id: Id,
    pub decorations: Vec<u32>,
    pub globals: Vec<u32>,
    /// Runs first in the entry point.
    pub prologue: Vec<u32>,
    uint: Option<Id>,
    /// The push constants, as a block of words, and the type of a pointer to one word.
    pushed: Option<(Id, Id)>,
    strided: Vec<Id>,
}

impl<'a> Additions<'a> {
    pub fn new(module: &'a Module<'a>, bound: Id) -> Self {
        let uint = module.instructions.iter().find_map(|i| match (i.op, i.operands) {
            (Op::TypeInt, &[id, 32, 0]) => Some(id),
            _ => None,
        });
        let (decorations, globals, prologue, strided) = Default::default();
        Self { module, next_id: bound, decorations, globals, prologue, uint, pushed: None, strided }
    }

    pub fn id(&mut self) -> Id {
        self.next_id = self.next_id.saturating_add(1);
        self.next_id - 1
    }

    pub fn pushed_block(&self) -> Option<Id> {
        self.pushed.map(|(block, _)| block)
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        emit(&mut self.decorations, Op::Decorate, &[&[id, decoration as u32], operands].concat());
    }

    fn declare_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        emit(&mut self.globals, op, &[&[id], operands].concat());
        id
    }

    fn declare(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        emit(&mut self.globals, op, &[&[ty, id], operands].concat());
        id
    }

    fn compute(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        emit(&mut self.prologue, op, &[&[ty, id], operands].concat());
        id
    }

    fn uint(&mut self) -> Id {
        let uint = self.uint.unwrap_or_else(|| self.declare_type(Op::TypeInt, &[32, 0]));
        *self.uint.insert(uint)
    }

    fn number(&mut self, value: u32) -> Id {
        let uint = self.uint();
        self.declare(Op::Constant, uint, &[value])
    }

    /// Declares a variable that is a block of these types, each at its offset.
    fn block(&mut self, variable: Id, class: StorageClass, members: &[(Id, u32)]) {
        let types: Vec<Id> = members.iter().map(|(ty, _)| *ty).collect();
        let block = self.declare_type(Op::TypeStruct, &types);
        self.decorate(block, Decoration::Block, &[]);
        for (member, &(_, offset)) in (0..).zip(members) {
            emit(
                &mut self.decorations,
                Op::MemberDecorate,
                &[block, member, Decoration::Offset as u32, offset],
            );
        }
        let pointer = self.declare_type(Op::TypePointer, &[class as u32, block]);
        emit(&mut self.globals, Op::Variable, &[pointer, variable, class as u32]);
    }

    /// Declares counters anew as a storage buffer, and returns the index of its one member.
    pub fn counters(&mut self, variable: &Variable, offset: u32) -> Result<Id> {
        let mut ty = variable.pointee;
        while let Type::Array { element, stride, .. } = *self.module.ty(ty)? {
            if !self.module.has(ty, Decoration::ArrayStride) && !self.strided.contains(&ty) {
                self.decorate(ty, Decoration::ArrayStride, &[stride]);
                self.strided.push(ty);
            }
            ty = element;
        }
        self.block(variable.id, StorageClass::StorageBuffer, &[(variable.pointee, offset)]);
        Ok(self.number(0))
    }

    /// Declares a loose uniform anew as a private variable with its value.
    pub fn loose_uniform(
        &mut self,
        variable: &Variable,
        pointer: Id,
        uniforms: &Uniforms,
    ) -> Result<()> {
        let mut operands = vec![pointer, variable.id, StorageClass::Private as u32];
        if let Some((_, layout, source)) = uniforms.loose.iter().find(|(id, ..)| *id == variable.id)
        {
            let mut places = Vec::new();
            layout.for_each_scalar(layout.size(), &mut |offset, _| places.push(offset as usize));
            let value = self.value(variable.pointee, &mut places.into_iter(), source, uniforms)?;
            match source {
                UniformSource::Constant(_) => operands.push(value),
                UniformSource::Pushed(_) => {
                    emit(&mut self.prologue, Op::Store, &[variable.id, value])
                }
            }
        }
        emit(&mut self.globals, Op::Variable, &operands);
        Ok(())
    }

    /// A value whose scalars lie at the next `places` of the source.
    fn value(
        &mut self,
        ty: Id,
        places: &mut dyn Iterator<Item = usize>,
        source: &UniformSource,
        uniforms: &Uniforms,
    ) -> Result<Id> {
        const MOST_PARTS: u32 = 65_000;
        let types = match *self.module.ty(ty)? {
            Type::Scalar(scalar) => {
                let place = places.next().unwrap_or(0);
                return Ok(match source {
                    UniformSource::Constant(bytes) => self.constant(ty, scalar, &bytes[place..]),
                    UniformSource::Pushed(start) => {
                        self.load(ty, scalar, start + place as u32, uniforms)
                    }
                });
            }
            Type::Vector { component, count, .. } => vec![component; count as usize],
            Type::Matrix { column, columns, .. } => vec![column; columns as usize],
            Type::Struct(ref fields) => fields.iter().map(|field| field.ty).collect(),
            Type::Array { element, length, .. } => match self.module.length(length)? {
                Some(count @ ..=MOST_PARTS) => vec![element; count as usize],
                _ => {
                    return Err(Error::Unsupported("a loose uniform is too long for a GPU".into()));
                }
            },
            _ => return Err(Error::Unsupported("a loose uniform has a type with no value".into())),
        };
        let parts = types.into_iter().map(|part| self.value(part, places, source, uniforms));
        let parts = parts.collect::<Result<Vec<Id>>>()?;
        Ok(match source {
            UniformSource::Constant(_) => self.declare(Op::ConstantComposite, ty, &parts),
            UniformSource::Pushed(_) => self.compute(Op::CompositeConstruct, ty, &parts),
        })
    }

    fn constant(&mut self, ty: Id, scalar: Scalar, bytes: &[u8]) -> Id {
        let own = &bytes[..scalar.bytes() as usize];
        let sign = if scalar.is_signed() && own[own.len() - 1] >= 0x80 { u64::MAX } else { 0 };
        let bits = own.iter().rev().fold(sign, |bits, &byte| bits << 8 | u64::from(byte));
        match scalar {
            Scalar::Bool => {
                self.declare(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, ty, &[])
            }
            _ => self.declare(
                Op::Constant,
                ty,
                &[bits as u32, (bits >> 32) as u32][..own.len().div_ceil(4)],
            ),
        }
    }

    fn load(&mut self, ty: Id, scalar: Scalar, offset: u32, uniforms: &Uniforms) -> Id {
        let uint = self.uint();
        let (block, word_pointer) = self.pushed.unwrap_or_else(|| {
            let block = self.id();
            let words: Vec<_> =
                (0..uniforms.pushed.len() as u32).step_by(4).map(|at| (uint, at)).collect();
            self.block(block, StorageClass::PushConstant, &words);
            (block, self.declare_type(Op::TypePointer, &[StorageClass::PushConstant as u32, uint]))
        });
        self.pushed = Some((block, word_pointer));
        let index = self.number(offset / 4);
        let pointer = self.compute(Op::AccessChain, word_pointer, &[block, index]);
        let word = self.compute(Op::Load, uint, &[pointer]);
        match scalar {
            Scalar::U32 => word,
            Scalar::Bool => {
                let zero = self.number(0);
                self.compute(Op::INotEqual, ty, &[word, zero])
            }
            _ => self.compute(Op::Bitcast, ty, &[word]),
        }
    }
}
