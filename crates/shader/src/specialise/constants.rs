//! Writes a module out again, with the value of every constant worked out.

use ::spirv::Op;
use rustc_hash::FxHashMap;

use super::operations;
use crate::error::{Error, Result};
use crate::spirv::{ConstantKind, Id, Instruction, Module, Type};
use crate::{Scalar, limits};

/// Where the header holds the first id that is not in use.
const BOUND: usize = 3;
/// An instruction's length has 16 bits.
const MOST_PARTS: u64 = 65_532;

#[derive(Clone)]
pub(super) enum EvaluatedConstant {
    Scalar(u64),
    Composite(Vec<Id>),
    Null,
}

pub(super) struct ModuleWriter<'a> {
    module: &'a Module<'a>,
    pub words: Vec<u32>,
    /// The type and value of each constant so far.
    values: FxHashMap<Id, (Id, EvaluatedConstant)>,
}

/// The type of a scalar, or of a vector's components.
pub(super) fn scalar_of(module: &Module, ty: Id) -> Result<Scalar> {
    match module.ty(ty)? {
        Type::Scalar(scalar) | Type::Vector { scalar, .. } => Ok(*scalar),
        Type::Unsupported(name) => Err(Error::unsupported(format!("{name} is not supported"))),
        _ => Err(malformed("an operand is neither a scalar nor a vector")),
    }
}

fn malformed(why: &str) -> Error {
    Error::bad(format!("malformed SPIR-V: in a constant, {why}"))
}

impl<'a> ModuleWriter<'a> {
    pub fn new(module: &'a Module<'a>, header: &[u32]) -> Self {
        Self { module, words: header.to_vec(), values: FxHashMap::default() }
    }

    pub fn emit(&mut self, op: Op, operands: &[u32]) {
        self.copy(&Instruction { word: 0, opcode: op as u16, op, operands });
    }

    pub fn copy(&mut self, instruction: &Instruction) {
        self.words
            .push((instruction.operands.len() as u32 + 1) << 16 | u32::from(instruction.opcode));
        self.words.extend(instruction.operands);
    }

    pub fn constant(&mut self, instruction: &Instruction) -> Result<()> {
        let (ty, id) = (instruction.operand(0)?, instruction.operand(1)?);
        let value = match self.module.constant(id).map(|constant| constant.value) {
            Some(ConstantKind::Scalar(bits)) => EvaluatedConstant::Scalar(bits),
            Some(ConstantKind::Composite(parts)) => EvaluatedConstant::Composite(parts.to_vec()),
            Some(ConstantKind::Replicated(part)) => match self.module.ty(ty)? {
                Type::Vector { count, .. } => {
                    EvaluatedConstant::Composite(vec![part; *count as usize])
                }
                _ => EvaluatedConstant::Null,
            },
            Some(ConstantKind::Operation) => return self.operation(ty, id, instruction),
            _ => EvaluatedConstant::Null,
        };
        self.values.insert(id, (ty, value));
        let plain = match instruction.op {
            Op::SpecConstantTrue => Op::ConstantTrue,
            Op::SpecConstantFalse => Op::ConstantFalse,
            Op::SpecConstant => Op::Constant,
            Op::SpecConstantComposite => Op::ConstantComposite,
            Op::SpecConstantCompositeReplicateEXT => Op::ConstantCompositeReplicateEXT,
            op => op,
        };
        self.emit(plain, instruction.operands);
        Ok(())
    }

    pub fn define(&mut self, ty: Id, id: Id, value: EvaluatedConstant) -> Result<()> {
        if self.words.len() > limits::BINARY_BYTES / 4 {
            return Err(Error::bad("its constants expand past the limit on a module's size"));
        }
        let value = match value {
            EvaluatedConstant::Scalar(bits) => {
                EvaluatedConstant::Scalar(self.emit_scalar(ty, id, bits)?)
            }
            EvaluatedConstant::Composite(parts) => {
                self.emit(Op::ConstantComposite, &[&[ty, id], &parts[..]].concat());
                EvaluatedConstant::Composite(parts)
            }
            EvaluatedConstant::Null => {
                self.emit(Op::ConstantNull, &[ty, id]);
                EvaluatedConstant::Null
            }
        };
        self.values.insert(id, (ty, value));
        Ok(())
    }

    fn emit_scalar(&mut self, ty: Id, id: Id, bits: u64) -> Result<u64> {
        let scalar = scalar_of(self.module, ty)?;
        let bits = scalar.truncate(bits);
        let literal =
            if scalar.is_signed() { scalar.sign_extend(bits).cast_unsigned() } else { bits };
        match scalar {
            Scalar::Bool if bits == 0 => self.emit(Op::ConstantFalse, &[ty, id]),
            Scalar::Bool => self.emit(Op::ConstantTrue, &[ty, id]),
            _ if scalar.bytes() < 8 => self.emit(Op::Constant, &[ty, id, literal as u32]),
            _ => self.emit(Op::Constant, &[ty, id, literal as u32, (literal >> 32) as u32]),
        }
        Ok(bits)
    }

    fn define_new(&mut self, ty: Id, value: EvaluatedConstant) -> Result<Id> {
        let id = self.words[BOUND];
        self.words[BOUND] = id.checked_add(1).ok_or_else(|| malformed("the ids run out"))?;
        self.define(ty, id, value).map(|()| id)
    }

    /// Defines a vector, or a scalar from its one component.
    pub fn define_vector(&mut self, ty: Id, id: Id, components: &[u64]) -> Result<()> {
        let value = match (self.module.ty(ty)?, components) {
            (&Type::Vector { component, count, .. }, _) if components.len() == count as usize => {
                let parts = components
                    .iter()
                    .map(|&bits| self.define_new(component, EvaluatedConstant::Scalar(bits)));
                EvaluatedConstant::Composite(parts.collect::<Result<_>>()?)
            }
            (Type::Scalar(_), &[bits]) => EvaluatedConstant::Scalar(bits),
            _ => return Err(malformed("the operands do not match the result's type")),
        };
        self.define(ty, id, value)
    }

    fn value(&self, id: Id) -> Result<&(Id, EvaluatedConstant)> {
        self.values.get(&id).ok_or_else(|| malformed("an operand is not a constant"))
    }

    pub fn bits(&self, id: Id) -> Result<u64> {
        match self.value(id)?.1 {
            EvaluatedConstant::Scalar(bits) => Ok(bits),
            EvaluatedConstant::Null => Ok(0),
            EvaluatedConstant::Composite(_) => {
                Err(malformed("a composite stands where a scalar must"))
            }
        }
    }

    pub fn components(&self, id: Id) -> Result<Vec<u64>> {
        let (ty, value) = self.value(id)?;
        match (value, self.module.ty(*ty)?) {
            (EvaluatedConstant::Composite(parts), _) => {
                parts.iter().map(|&part| self.bits(part)).collect()
            }
            (_, Type::Vector { count, .. }) => Ok(vec![0; *count as usize]),
            _ => Ok(vec![self.bits(id)?]),
        }
    }

    /// A composite's parts. Those of a null one are made here.
    fn parts(&mut self, id: Id) -> Result<Vec<Id>> {
        let (ty, value) = self.value(id)?.clone();
        let (element, count) = match (value, self.module.ty(ty)?) {
            (EvaluatedConstant::Composite(parts), _) => return Ok(parts),
            (_, Type::Struct(fields)) => {
                return fields
                    .iter()
                    .map(|field| self.define_new(field.ty, EvaluatedConstant::Null))
                    .collect();
            }
            (_, &Type::Vector { component, count, .. }) => (component, count.into()),
            (_, &Type::Matrix { column, columns, .. }) => (column, columns.into()),
            (_, &Type::Array { element, length: Some(length), .. }) => {
                (element, self.bits(length)?)
            }
            _ => return Err(malformed("a scalar stands where a composite must")),
        };
        let part = match self.module.constant(id).map(|constant| constant.value) {
            Some(ConstantKind::Replicated(part)) => part,
            _ => self.define_new(element, EvaluatedConstant::Null)?,
        };
        if count > MOST_PARTS {
            return Err(Error::unsupported("a constant operation on so long an array"));
        }
        Ok(vec![part; count as usize])
    }

    fn part(parts: &[Id], index: u32) -> Result<Id> {
        parts.get(index as usize).copied().ok_or_else(|| malformed("an index is out of range"))
    }

    fn insert(&mut self, object: Id, composite: Id, indices: &[u32]) -> Result<Id> {
        let Some((&index, rest)) = indices.split_first() else { return Ok(object) };
        let mut parts = self.parts(composite)?;
        parts[index as usize] = self.insert(object, Self::part(&parts, index)?, rest)?;
        self.define_new(self.value(composite)?.0, EvaluatedConstant::Composite(parts))
    }

    fn operation(&mut self, ty: Id, id: Id, instruction: &Instruction) -> Result<()> {
        let op = Op::from_u32(instruction.operand(2)?).unwrap_or(Op::Nop);
        let same_as = match (op, instruction.rest(3)) {
            (Op::CompositeExtract, &[composite, ref indices @ ..]) => indices
                .iter()
                .try_fold(composite, |id, &index| Self::part(&self.parts(id)?, index))?,
            (Op::CompositeInsert, &[object, composite, ref indices @ ..])
                if indices.len() <= limits::NESTING =>
            {
                self.insert(object, composite, indices)?
            }
            (Op::Select, &[condition, yes, no]) if self.components(condition)?.len() == 1 => {
                if self.bits(condition)? != 0 { yes } else { no }
            }
            (Op::VectorShuffle, &[first, second, ref picks @ ..]) => {
                let all = [self.components(first)?, self.components(second)?].concat();
                let pick = |&index: &u32| all.get(index as usize).copied().unwrap_or(0);
                return self.define_vector(ty, id, &picks.iter().map(pick).collect::<Vec<_>>());
            }
            (Op::CooperativeMatrixLengthKHR, _) => {
                let feature = "the length of a cooperative matrix in a constant expression";
                return Err(Error::unsupported(format!("{feature} is not supported")));
            }
            (_, operands) => return self.componentwise(ty, id, op, operands),
        };
        self.define(ty, id, self.value(same_as)?.1.clone())
    }

    fn componentwise(&mut self, ty: Id, id: Id, op: Op, operands: &[Id]) -> Result<()> {
        let first = *operands.first().ok_or_else(|| malformed("an operation has no operands"))?;
        let from = scalar_of(self.module, self.value(first)?.0)?;
        let to = scalar_of(self.module, ty)?;
        let inputs = operands.iter().take(3).map(|&id| self.components(id));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let component = |index: usize| {
            let input = |n: usize| inputs.get(n).and_then(|input| input.get(index)).copied();
            operations::apply(op, from, to, [0, 1, 2].map(|n| input(n).unwrap_or(0)))
        };
        match (0..inputs[0].len()).map(component).collect::<Option<Vec<_>>>() {
            Some(components) => self.define_vector(ty, id, &components),
            None => Err(Error::unsupported(format!("Op{op:?} on specialisation constants"))),
        }
    }
}
