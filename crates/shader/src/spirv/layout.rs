//! From a type to its [`Layout`].

use super::{Field, Id, Malformed, MatrixOrder, Module, Result, Type};
use crate::{Layout, Member, Scalar};

impl Module<'_> {
    /// A type's layout: as it is decorated, and by the rules of std430 where it is not.
    pub fn layout(&self, ty: Id) -> Result<Layout> {
        self.ordered_layout(ty, MatrixOrder::default())
    }

    /// A member's name, or one made of its number.
    pub fn member_label(&self, ty: Id, member: u32) -> String {
        self.member_name(ty, member).map_or_else(|| format!("_{member}"), str::to_owned)
    }

    fn ordered_layout(&self, ty: Id, order: MatrixOrder) -> Result<Layout> {
        Ok(match *self.ty(ty)? {
            Type::Scalar(scalar) => Layout::Scalar(scalar),
            Type::Pointer { .. } => Layout::Scalar(Scalar::U64),
            Type::Vector { scalar, count, .. } => Layout::Vector { scalar, count },
            Type::Matrix { scalar, columns, rows, .. } => {
                let stride = order.stride(scalar, columns, rows);
                Layout::Matrix { scalar, columns, rows, stride, row_major: order.row_major }
            }
            Type::CooperativeMatrix(matrix) => Layout::Array {
                element: Box::new(Layout::Scalar(matrix.scalar)),
                count: Some(matrix.length),
                stride: matrix.scalar.bytes(),
            },
            Type::Array { element, length, stride } => {
                let element = Box::new(self.ordered_layout(element, order)?);
                Layout::Array { element, count: self.length(length)?, stride }
            }
            Type::Struct(ref fields) => {
                let member = |(member, field): (u32, &Field)| {
                    let layout = self.ordered_layout(field.ty, field.matrix)?;
                    Ok(Member { name: self.member_label(ty, member), offset: field.offset, layout })
                };
                Layout::Struct((0..).zip(fields).map(member).collect::<Result<_>>()?)
            }
            _ => return Err(Malformed::new(format!("type %{ty} cannot be held in memory"))),
        })
    }

    /// The name of the first thing in a type that cannot be run, such as `a ray query`.
    /// It does not look through pointers.
    pub fn unsupported_part(&self, ty: Id) -> Option<&str> {
        match self.ty(ty).ok()? {
            Type::Unsupported(name) => Some(name),
            Type::Array { element, .. } => self.unsupported_part(*element),
            Type::Struct(fields) => fields.iter().find_map(|field| self.unsupported_part(field.ty)),
            _ => None,
        }
    }
}
