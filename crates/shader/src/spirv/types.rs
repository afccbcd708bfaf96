//! Types, with the offsets and strides that they have in memory.
//!
//! Decorations give those where there are any. Elsewhere the rules of std430 do.

use ::spirv::{Decoration, Dim, Op, StorageClass};
use warpscope_memory::Dimension;

use super::{Id, Instruction, Malformed, Module, Result};
use crate::Scalar;

/// Limits that bound the time of any walk over a type.
const MAX_DEPTH: u32 = 64;
const MAX_NODES: u32 = 1 << 16;
/// The rows or columns of a cooperative matrix.
const MAX_SIDE: u64 = 1024;

/// Every type that it names is defined before it, except a pointer's and a function's.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Vector {
        component: Id,
        scalar: Scalar,
        count: u32,
    },
    Matrix {
        column: Id,
        scalar: Scalar,
        columns: u32,
        rows: u32,
    },
    CooperativeMatrix(CooperativeMatrix),
    /// `length` is a constant's id, or `None` if the array is sized at run time.
    Array {
        element: Id,
        length: Option<Id>,
        stride: u32,
    },
    Struct(Vec<Field>),
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    Image(Image),
    Sampler,
    SampledImage(Image),
    Function,
    /// One that cannot be run, in words for people.
    Unsupported(String),
}

/// A matrix that a subgroup holds together. To one invocation it is an array of `length`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CooperativeMatrix {
    pub component: Id,
    pub scalar: Scalar,
    pub rows: u32,
    pub columns: u32,
    pub length: u32,
}

impl CooperativeMatrix {
    pub fn elements(self) -> u32 {
        self.rows * self.columns
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    pub ty: Id,
    pub offset: u32,
    pub matrix: MatrixOrder,
}

/// How the matrices inside a struct's member lie in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MatrixOrder {
    stride: Option<u32>,
    pub row_major: bool,
}

impl MatrixOrder {
    /// The bytes between columns, or between rows when `row_major`.
    pub fn stride(self, scalar: Scalar, columns: u32, rows: u32) -> u32 {
        let along = if self.row_major { columns } else { rows };
        self.stride.unwrap_or(along.next_power_of_two() * scalar.bytes())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    /// The type of the components that the shader sees.
    pub sampled: Scalar,
    pub dim: Dim,
    pub depth: bool,
    pub arrayed: bool,
    pub multisampled: bool,
    /// Read and written without a sampler.
    pub storage: bool,
    /// An `ImageFormat`, where 0 is unknown.
    pub format: u32,
}

impl Image {
    /// `None` for an input attachment.
    pub fn dimension(&self) -> Option<Dimension> {
        match self.dim {
            Dim::Dim1D => Some(Dimension::D1),
            Dim::Dim2D => Some(Dimension::D2),
            Dim::Dim3D => Some(Dimension::D3),
            Dim::DimCube => Some(Dimension::Cube),
            Dim::DimRect => Some(Dimension::Rect),
            Dim::DimBuffer => Some(Dimension::Buffer),
            _ => None,
        }
    }
}

/// The sizes of a type. They saturate, and an array sized at run time counts as empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub bytes: u64,
    pub alignment: u64,
    /// Pointers, images and samplers count as one each.
    pub scalars: u64,
    /// Its size when every scalar takes one word, or two if it has 64 bits.
    pub words: u64,
    depth: u32,
    nodes: u32,
}

impl Extent {
    fn leaf(bytes: u32) -> Self {
        let (bytes, words) = (bytes.into(), if bytes == 8 { 2 } else { 1 });
        Self { bytes, alignment: bytes, scalars: 1, words, depth: 0, nodes: 1 }
    }

    fn repeated(self, count: u64, stride: u64) -> Self {
        Self {
            bytes: stride.saturating_mul(count),
            scalars: self.scalars.saturating_mul(count),
            words: self.words.saturating_mul(count),
            depth: self.depth + 1,
            nodes: self.nodes + 1,
            ..self
        }
    }

    fn with_field(self, offset: u32, field: Self) -> Self {
        Self {
            bytes: self.bytes.max(field.bytes.saturating_add(offset.into())),
            alignment: self.alignment.max(field.alignment),
            scalars: self.scalars.saturating_add(field.scalars),
            words: self.words.saturating_add(field.words),
            depth: self.depth.max(field.depth + 1),
            nodes: self.nodes.saturating_add(field.nodes),
        }
    }
}

fn round_up(bytes: u64, alignment: u64) -> u64 {
    bytes.checked_next_multiple_of(alignment.max(1)).unwrap_or(u64::MAX)
}

fn saturate(bytes: u64) -> u32 {
    bytes.try_into().unwrap_or(u32::MAX)
}

impl Module<'_> {
    pub fn ty(&self, id: Id) -> Result<&Type> {
        self.entry(id).map(|entry| &entry.0)
    }

    pub fn extent(&self, id: Id) -> Result<Extent> {
        self.entry(id).map(|entry| entry.1)
    }

    fn entry(&self, id: Id) -> Result<&(Type, Extent)> {
        self.types.get(&id).ok_or_else(|| Malformed::new(format!("%{id} is not a type")))
    }

    /// The value of an array type's `length`. Zero is invalid, but drivers take it where
    /// specialisation leaves an array unused.
    pub fn length(&self, length: Option<Id>) -> Result<Option<u32>> {
        let Some(id) = length else { return Ok(None) };
        match self.bits(id)? {
            count @ ..=0xffff_ffff => Ok(Some(count as u32)),
            count => Err(Malformed::new(format!("an array has {count} elements"))),
        }
    }

    /// Records the instruction if it declares a type.
    pub(super) fn read_type(&mut self, instruction: &Instruction) -> Result<()> {
        let Some(ty) = self.decode_type(instruction)? else { return Ok(()) };
        let (id, extent) = (instruction.operand(0)?, self.measure(&ty)?);
        if extent.depth > MAX_DEPTH || extent.nodes > MAX_NODES {
            return Err(instruction.malformed(format!(
                "nests over {MAX_DEPTH} deep, or has over {MAX_NODES} members in all"
            )));
        }
        let is_pointer = |ty: &Type| matches!(ty, Type::Pointer { .. });
        let may_complete = is_pointer(&ty);
        match self.types.insert(id, (ty, extent)) {
            Some((earlier, _)) if !(may_complete && is_pointer(&earlier)) => {
                Err(instruction.malformed(format!("defines %{id} a second time")))
            }
            _ => Ok(()),
        }
    }

    fn decode_type(&self, instruction: &Instruction) -> Result<Option<Type>> {
        let operand = |index| instruction.operand(index);
        let class = || {
            StorageClass::from_u32(operand(1)?)
                .ok_or_else(|| instruction.malformed("has an unknown storage class"))
        };
        let unsupported = |name: &str| Type::Unsupported(name.to_owned());
        Ok(Some(match instruction.op {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => Type::Scalar(Scalar::Bool),
            Op::TypeInt | Op::TypeFloat => decode_number(instruction)?,
            Op::TypeVector | Op::TypeMatrix => self.decode_vector_or_matrix(instruction)?,
            Op::TypeArray => self.decode_array(instruction, Some(operand(2)?))?,
            Op::TypeRuntimeArray => self.decode_array(instruction, None)?,
            Op::TypeStruct => Type::Struct(self.place_fields(operand(0)?, instruction.rest(1))?),
            Op::TypePointer => Type::Pointer { class: class()?, pointee: operand(2)? },
            Op::TypeForwardPointer => Type::Pointer { class: class()?, pointee: 0 },
            Op::TypeImage => self.decode_image(instruction)?,
            Op::TypeSampler => Type::Sampler,
            Op::TypeSampledImage => match self.ty(operand(1)?)? {
                Type::Image(image) => Type::SampledImage(*image),
                _ => return Err(instruction.malformed("is not made of an image")),
            },
            Op::TypeFunction => Type::Function,
            Op::TypeCooperativeMatrixKHR => self.decode_cooperative_matrix(instruction)?,
            Op::TypeCooperativeMatrixNV => {
                unsupported("a cooperative matrix of NVIDIA's extension")
            }
            Op::TypeTensorLayoutNV | Op::TypeTensorViewNV => {
                unsupported("a tensor of cooperative matrices")
            }
            Op::TypeRayQueryKHR | Op::TypeAccelerationStructureKHR => unsupported("a ray query"),
            Op::TypeUntypedPointerKHR => unsupported("an untyped pointer"),
            op if op.is_type() => Type::Unsupported(instruction.name()),
            _ => return Ok(None),
        }))
    }

    fn decode_vector_or_matrix(&self, instruction: &Instruction) -> Result<Type> {
        let (part, count) = (instruction.operand(1)?, instruction.operand(2)?);
        Ok(match (instruction.op, self.ty(part)?, count) {
            (_, Type::Unsupported(name), _) => Type::Unsupported(name.clone()),
            (Op::TypeVector, &Type::Scalar(scalar), 2..=4) => {
                Type::Vector { component: part, scalar, count }
            }
            (Op::TypeVector, Type::Scalar(_), 5..) => {
                Type::Unsupported(format!("a vector of {count} components"))
            }
            (Op::TypeMatrix, &Type::Vector { scalar, count: rows, .. }, 2..=4) => {
                Type::Matrix { column: part, scalar, columns: count, rows }
            }
            _ => return Err(instruction.malformed("has the wrong type or number of parts")),
        })
    }

    fn decode_cooperative_matrix(&self, instruction: &Instruction) -> Result<Type> {
        let component = instruction.operand(1)?;
        // As with an array's length, one that is not evaluated yet does not matter yet.
        let number = |at| instruction.operand(at).map(|id| self.bits(id).unwrap_or(1));
        let (scope, rows, columns) = (number(2)?, number(3)?, number(4)?);
        let scalar = match self.ty(component)? {
            Type::Unsupported(name) => return Ok(Type::Unsupported(name.clone())),
            &Type::Scalar(scalar) if scalar != Scalar::Bool => scalar,
            _ => return Err(instruction.malformed("is not made of numbers")),
        };
        if scope != ::spirv::Scope::Subgroup as u64 {
            return Ok(Type::Unsupported("a cooperative matrix of workgroup scope".to_owned()));
        }
        if ![rows, columns].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            return Ok(Type::Unsupported(format!("a cooperative matrix of {rows} by {columns}")));
        }
        let (rows, columns) = (rows as u32, columns as u32);
        let length = (rows * columns).div_ceil(self.subgroup_size.max(1));
        Ok(Type::CooperativeMatrix(CooperativeMatrix { component, scalar, rows, columns, length }))
    }

    fn decode_array(&self, instruction: &Instruction, length: Option<Id>) -> Result<Type> {
        let (id, element) = (instruction.operand(0)?, instruction.operand(1)?);
        if let Some(length) = length.filter(|&length| self.constant(length).is_none()) {
            return Err(instruction.malformed(format!("has length %{length}, not a constant")));
        }
        let extent = self.extent(element)?;
        let natural = saturate(round_up(extent.bytes, extent.alignment));
        let stride = self.decoration(id, Decoration::ArrayStride).unwrap_or(natural);
        Ok(Type::Array { element, length, stride })
    }

    fn decode_image(&self, instruction: &Instruction) -> Result<Type> {
        let operand = |index| instruction.operand(index);
        let (&Type::Scalar(sampled), Some(dim)) =
            (self.ty(operand(1)?)?, Dim::from_u32(operand(2)?))
        else {
            return Err(instruction.malformed("has no scalar type, or an unknown dimension"));
        };
        Ok(Type::Image(Image {
            sampled,
            dim,
            depth: operand(3)? == 1,
            arrayed: operand(4)? == 1,
            multisampled: operand(5)? == 1,
            storage: operand(6)? == 2,
            format: operand(7)?,
        }))
    }

    fn place_fields(&self, id: Id, members: &[Id]) -> Result<Vec<Field>> {
        let mut end = 0;
        let place = |(member, &ty): (u32, &Id)| {
            let matrix = MatrixOrder {
                stride: self.member_decoration(id, member, Decoration::MatrixStride),
                row_major: self.member_has(id, member, Decoration::RowMajor),
            };
            let extent = self.field_extent(ty, matrix)?;
            let natural = saturate(round_up(end, extent.alignment));
            let offset = self.member_decoration(id, member, Decoration::Offset).unwrap_or(natural);
            end = extent.bytes.saturating_add(offset.into());
            Ok(Field { ty, offset, matrix })
        };
        (0..).zip(members).map(place).collect()
    }

    fn field_extent(&self, ty: Id, order: MatrixOrder) -> Result<Extent> {
        let mut extent = self.extent(ty)?;
        if let Type::Matrix { scalar, columns, rows, .. } = *self.ty(ty)? {
            let lines = if order.row_major { rows } else { columns };
            extent.bytes = u64::from(order.stride(scalar, columns, rows)) * u64::from(lines);
        }
        Ok(extent)
    }

    fn measure(&self, ty: &Type) -> Result<Extent> {
        Ok(match *ty {
            Type::Scalar(scalar) => Extent::leaf(scalar.bytes()),
            Type::Vector { scalar, count, .. } => {
                let one = Extent::leaf(scalar.bytes());
                let alignment = one.bytes * u64::from(count.next_power_of_two());
                Extent { alignment, ..one.repeated(count.into(), one.bytes) }
            }
            Type::Matrix { column, columns, .. } => {
                let column = self.extent(column)?;
                column.repeated(columns.into(), column.alignment)
            }
            Type::CooperativeMatrix(CooperativeMatrix { scalar, length, .. }) => {
                Extent::leaf(scalar.bytes()).repeated(length.into(), scalar.bytes().into())
            }
            Type::Array { element, length, stride } => {
                // A length that is not evaluated yet is an error only when a layout is asked for.
                let count = self.length(length).unwrap_or(Some(1)).unwrap_or(0);
                self.extent(element)?.repeated(count.into(), stride.into())
            }
            Type::Struct(ref fields) => {
                let mut extent = Extent { alignment: 1, nodes: 1, ..Extent::default() };
                for field in fields {
                    let inner = self.field_extent(field.ty, field.matrix)?;
                    extent = extent.with_field(field.offset, inner);
                }
                Extent { bytes: round_up(extent.bytes, extent.alignment), ..extent }
            }
            Type::Pointer { .. } => Extent::leaf(8),
            Type::Void => Extent { nodes: 1, ..Extent::default() },
            _ => Extent::leaf(4),
        })
    }
}

fn decode_number(instruction: &Instruction) -> Result<Type> {
    let scalar = match (instruction.op, instruction.operand(1)?, instruction.operands.get(2)) {
        (Op::TypeInt, 8, Some(0)) => Scalar::U8,
        (Op::TypeInt, 16, Some(0)) => Scalar::U16,
        (Op::TypeInt, 32, Some(0)) => Scalar::U32,
        (Op::TypeInt, 64, Some(0)) => Scalar::U64,
        (Op::TypeInt, 8, Some(1)) => Scalar::I8,
        (Op::TypeInt, 16, Some(1)) => Scalar::I16,
        (Op::TypeInt, 32, Some(1)) => Scalar::I32,
        (Op::TypeInt, 64, Some(1)) => Scalar::I64,
        (Op::TypeFloat, 16, None) => Scalar::F16,
        (Op::TypeFloat, 32, None) => Scalar::F32,
        (Op::TypeFloat, 64, None) => Scalar::F64,
        (Op::TypeFloat, 16, Some(0)) => Scalar::BF16,
        (Op::TypeFloat, ..=8, Some(_)) => {
            return Ok(Type::Unsupported("a float of 8 bits or fewer".to_owned()));
        }
        _ => return Err(instruction.malformed("has an invalid width or signedness")),
    };
    Ok(Type::Scalar(scalar))
}
