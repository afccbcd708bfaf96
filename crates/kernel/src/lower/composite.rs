//! Building, taking apart and choosing between values. Most of it emits nothing.

use std::ops::Range;

use spirv::Op::*;
use warpscope_shader::spirv::{Id, Type};

use super::object::Object;
use super::types::{Placement, register_type};
use super::{Lowering, Result, Spirv, invalid, mismatch};
use crate::{Op, Value};

impl Lowering<'_> {
    pub(super) fn composite(&mut self, i: &Spirv) -> Result<Option<Vec<Value>>> {
        Ok(Some(match i.op {
            Undef => {
                let types = self.register_types(i.operand(0)?)?;
                types.into_iter().map(|ty| self.function.values.undefined(ty)).collect()
            }
            CompositeConstruct => {
                let scalars = self.concatenate(i.rest(2), Self::scalars)?;
                self.scalar_count(i.operand(0)?)?;
                self.spread(i.operand(0)?, scalars)
            }
            CompositeConstructReplicateEXT => {
                let count = self.scalar_count(i.operand(0)?)?;
                self.scalars(i.operand(2)?)?.iter().copied().cycle().take(count).collect()
            }
            CompositeExtract => {
                let part = self.part(i.operand(2)?, i.rest(3))?;
                self.scalars(i.operand(2)?)?.get(part).ok_or_else(mismatch)?.to_vec()
            }
            CompositeInsert => {
                let part = self.part(i.operand(3)?, i.rest(4))?;
                let (new, whole) = (self.scalars(i.operand(2)?)?, self.scalars(i.operand(3)?)?);
                let after = whole.get(part.end..).ok_or_else(mismatch)?;
                [&whole[..part.start], &new, after].concat()
            }
            VectorShuffle => self.shuffle_components(i)?,
            VectorExtractDynamic => {
                let vector = self.scalars(i.operand(2)?)?;
                let index = self.integer(i.operand(3)?, false)?;
                vec![self.pick(&vector, index)?]
            }
            VectorInsertDynamic => {
                let (vector, new) = (self.scalars(i.operand(2)?)?, self.scalar(i.operand(3)?)?);
                let index = self.integer(i.operand(4)?, false)?;
                let component = |(at, &old)| {
                    let here = self.op_with(Op::Eq, index, at);
                    self.select(here, new, old)
                };
                (0..).zip(vector.iter()).map(component).collect()
            }
            _ => return Ok(None),
        }))
    }

    /// The value at an index, or the first if the index is past the end.
    pub(super) fn pick(&mut self, values: &[Value], index: Value) -> Result<Value> {
        let (&first, others) = values.split_first().ok_or_else(mismatch)?;
        Ok((1..).zip(others).fold(first, |chosen, (at, &value)| {
            let here = self.op_with(Op::Eq, index, at);
            self.select(here, value, chosen)
        }))
    }

    /// Which of a composite's scalars some literal indices lead to.
    fn part(&mut self, composite: Id, indices: &[u32]) -> Result<Range<usize>> {
        let (mut ty, mut start) = (self.get(composite)?.ty, 0);
        let outside = || invalid("a constant index is outside its composite");
        self.scalar_count(ty)?;
        for &index in indices {
            if let Type::Struct(fields) = self.module.ty(ty)? {
                ty = fields.get(index as usize).ok_or_else(outside)?.ty;
                self.grow(index as usize / 16)?;
                for earlier in &fields[..index as usize] {
                    start += self.scalar_count(earlier.ty)?;
                }
            } else {
                let elements = self.elements(ty, Placement::Packed)?;
                elements.count.filter(|&count| index < count).ok_or_else(outside)?;
                ty = elements.ty;
                start += index as usize * self.scalar_count(ty)?;
            }
        }
        Ok(start..start + self.scalar_count(ty)?)
    }

    fn shuffle_components(&mut self, i: &Spirv) -> Result<Vec<Value>> {
        let both = self.concatenate(&[i.operand(2)?, i.operand(3)?], Self::scalars)?;
        let ty = register_type(self.scalar_of(i.operand(0)?)?);
        let component = |&index: &u32| match index {
            u32::MAX => Ok(self.function.values.undefined(ty)),
            _ => both.get(index as usize).copied().ok_or_else(mismatch),
        };
        i.rest(4).iter().map(component).collect()
    }

    /// `OpSelect`.
    pub(super) fn choose(&mut self, i: &Spirv) -> Result<Object> {
        let conditions = self.scalars(i.operand(2)?)?;
        let (yes, no) = (self.get(i.operand(3)?)?, self.get(i.operand(4)?)?);
        if let [condition] = *conditions {
            match (self.function.values.bits(condition), &yes.object, &no.object) {
                (Some(holds), ..) => return Ok(if holds == 0 { no.object } else { yes.object }),
                (_, &Object::Handle(yes), &Object::Handle(no)) => {
                    return self.choose_handle(condition, yes, no).map(Object::Handle);
                }
                _ => {}
            }
        }
        let (yes, no) = (self.flatten(&yes)?, self.flatten(&no)?);
        let choices = conditions.iter().cycle().zip(yes.iter().zip(no.iter()));
        Ok(choices.map(|(&c, (&yes, &no))| self.select(c, yes, no)).collect::<Vec<_>>().into())
    }
}
