//! A type as a list of scalars, and where each lies in memory.

use std::rc::Rc;

use warpscope_shader::spirv::{Id, MatrixOrder, Type};
use warpscope_shader::{Layout, Scalar};

use super::{Lowering, MAX_SCALARS, Result, invalid, mismatch, unsupported};

/// The rule by which the parts of a type lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Placement {
    /// Private memory: one or two words for each scalar, and no padding.
    Packed,
    /// By the type's offsets and strides, with matrices in this order.
    Declared(MatrixOrder),
    /// A column of a row-major matrix, whose components are this many bytes apart.
    Strided(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Leaf {
    pub offset: u32,
    pub scalar: Scalar,
    pub is_padding: bool,
}

/// The like parts of an array, a matrix or a vector.
pub(super) struct Elements {
    pub ty: Id,
    pub count: Option<u32>,
    pub stride: u32,
    pub placement: Placement,
}

pub(super) fn register_type(scalar: Scalar) -> crate::Type {
    match scalar {
        Scalar::Bool => crate::Type::Bool,
        _ if scalar.bytes() == 8 => crate::Type::Double,
        _ => crate::Type::Word,
    }
}

impl Lowering<'_> {
    /// The type of a scalar, or of the components of a vector or matrix. A pointer is a `U64`.
    pub(super) fn scalar_of(&self, ty: Id) -> Result<Scalar> {
        match self.module.ty(ty)? {
            Type::Scalar(scalar) | Type::Vector { scalar, .. } | Type::Matrix { scalar, .. } => {
                Ok(*scalar)
            }
            Type::CooperativeMatrix(matrix) => Ok(matrix.scalar),
            Type::Pointer { .. } => Ok(Scalar::U64),
            Type::Unsupported(name) => Err(unsupported(name)),
            _ => Err(mismatch()),
        }
    }

    pub(super) fn holds_handle(&self, ty: Id) -> bool {
        match self.module.ty(ty) {
            Ok(Type::Image(_) | Type::Sampler | Type::SampledImage(_)) => true,
            Ok(Type::Array { element, .. }) => self.holds_handle(*element),
            Ok(Type::Struct(fields)) => fields.iter().any(|field| self.holds_handle(field.ty)),
            _ => false,
        }
    }

    /// How many scalars a value of a type has.
    pub(super) fn scalar_count(&self, ty: Id) -> Result<usize> {
        match self.module.extent(ty)?.scalars {
            count @ ..=MAX_SCALARS => Ok(count as usize),
            count => Err(invalid(format!(
                "an array or struct of {count} scalars is used whole; the limit is {MAX_SCALARS}"
            ))),
        }
    }

    pub(super) fn register_types(&mut self, ty: Id) -> Result<Vec<crate::Type>> {
        let leaves = self.leaves(ty, Placement::Packed)?;
        Ok(leaves.iter().map(|leaf| register_type(leaf.scalar)).collect())
    }

    pub(super) fn zeros(&mut self, ty: Id) -> Result<Vec<crate::Value>> {
        let types = self.register_types(ty)?;
        Ok(types.into_iter().map(|ty| self.function.values.constant(ty, 0)).collect())
    }

    pub(super) fn is_padding(&self, structure: Id, member: u32) -> bool {
        self.module.member_name(structure, member).is_some_and(super::padding::is_padding)
    }

    pub(super) fn packed_bytes(&self, ty: Id) -> Result<u32> {
        Ok(self.module.extent(ty)?.words.saturating_mul(4).try_into().unwrap_or(u32::MAX))
    }

    pub(super) fn elements(&self, ty: Id, placement: Placement) -> Result<Elements> {
        let (ty, count, stride, inner) = match (self.module.ty(ty)?, placement) {
            (&Type::Array { element, length, stride }, _) => {
                (element, self.module.length(length)?, stride, placement)
            }
            (&Type::Vector { component, count, .. }, Placement::Strided(stride)) => {
                (component, Some(count), stride, placement)
            }
            (&Type::Vector { component, count, scalar }, _) => {
                (component, Some(count), scalar.bytes(), placement)
            }
            (&Type::Matrix { column, scalar, columns, rows }, Placement::Declared(order)) => {
                let stride = order.stride(scalar, columns, rows);
                match order.row_major {
                    true => (column, Some(columns), scalar.bytes(), Placement::Strided(stride)),
                    false => (column, Some(columns), stride, placement),
                }
            }
            (&Type::Matrix { column, columns, .. }, _) => (column, Some(columns), 0, placement),
            (Type::CooperativeMatrix(matrix), _) => {
                (matrix.component, Some(matrix.length), matrix.scalar.bytes(), placement)
            }
            (Type::Unsupported(name), _) => return Err(unsupported(name)),
            _ => return Err(invalid("an index is applied to something that has no parts")),
        };
        let stride = if placement == Placement::Packed { self.packed_bytes(ty)? } else { stride };
        Ok(Elements { ty, count, stride, placement: inner })
    }

    /// A struct's member: its type, offset and placement.
    pub(super) fn member(
        &mut self,
        ty: Id,
        placement: Placement,
        index: usize,
    ) -> Result<(Id, u32, Placement)> {
        let Type::Struct(fields) = self.module.ty(ty)? else { return Err(mismatch()) };
        let field = fields.get(index).ok_or_else(|| invalid("a struct has no such member"))?;
        if placement != Placement::Packed {
            return Ok((field.ty, field.offset, Placement::Declared(field.matrix)));
        }
        self.grow(index / 16)?;
        let mut offset = 0u32;
        for earlier in &fields[..index] {
            offset = offset.saturating_add(self.packed_bytes(earlier.ty)?);
        }
        Ok((field.ty, offset, placement))
    }

    /// Every scalar of a type, in the order in which a value lists them.
    pub(super) fn leaves(&mut self, ty: Id, placement: Placement) -> Result<Rc<[Leaf]>> {
        if let Some(known) = self.leaves.get(&(ty, placement)) {
            return Ok(known.clone());
        }
        let count = self.scalar_count(ty)?;
        self.grow(count)?;
        let mut leaves = Vec::with_capacity(count);
        let mut append = |inner: &[Leaf], start: u64, in_padding: bool| {
            inner.iter().try_for_each(|leaf| {
                let offset = i32::try_from(start + u64::from(leaf.offset))
                    .map_err(|_| invalid("a value spans over 2 GiB of memory"))?;
                let is_padding = in_padding || leaf.is_padding;
                leaves.push(Leaf { offset: offset as u32, is_padding, ..*leaf });
                Result::Ok(())
            })
        };
        match self.module.ty(ty)? {
            Type::Void => {}
            Type::Scalar(_) | Type::Pointer { .. } | Type::Unsupported(_) => {
                append(
                    &[Leaf { offset: 0, scalar: self.scalar_of(ty)?, is_padding: false }],
                    0,
                    false,
                )?;
            }
            Type::Struct(fields) => {
                for index in 0..fields.len() {
                    let is_padding = self.is_padding(ty, index as u32);
                    let (ty, offset, placement) = self.member(ty, placement, index)?;
                    append(&self.leaves(ty, placement)?, offset.into(), is_padding)?;
                }
            }
            Type::Array { .. }
            | Type::Matrix { .. }
            | Type::Vector { .. }
            | Type::CooperativeMatrix(_) => {
                let Elements { ty, count, stride, placement } = self.elements(ty, placement)?;
                let count = count.ok_or_else(|| invalid("an unsized array is used whole"))?;
                let inner = self.leaves(ty, placement)?;
                for index in (0..u64::from(count)).take_while(|_| !inner.is_empty()) {
                    append(&inner, index * u64::from(stride), false)?;
                }
            }
            _ => return Err(unsupported("an image or sampler that is held in a variable")),
        }
        Ok(self.leaves.entry((ty, placement)).or_insert(leaves.into()).clone())
    }
}

/// Turns a declared layout into the one that it has in private memory, and gives its size.
pub(super) fn pack(layout: &mut Layout) -> u32 {
    place_in_words(layout, &|scalar| if scalar.bytes() < 4 { Scalar::U32 } else { scalar })
}

/// As [`pack`], where `held_as` gives the type that each scalar is to have.
pub(super) fn place_in_words(layout: &mut Layout, held_as: &dyn Fn(Scalar) -> Scalar) -> u32 {
    let widen = |scalar: &mut Scalar| {
        *scalar = held_as(*scalar);
        scalar.bytes().max(4)
    };
    match layout {
        Layout::Scalar(scalar) => widen(scalar),
        Layout::Vector { scalar, count } => widen(scalar) * *count,
        Layout::Matrix { scalar, columns, rows, stride, row_major } => {
            (*stride, *row_major) = (widen(scalar) * *rows, false);
            *stride * *columns
        }
        Layout::Array { element, count, stride } => {
            *stride = place_in_words(element, held_as);
            stride.saturating_mul(count.unwrap_or(0))
        }
        Layout::Struct(members) => members.iter_mut().fold(0, |offset: u32, member| {
            member.offset = offset;
            offset.saturating_add(place_in_words(&mut member.layout, held_as))
        }),
    }
}
