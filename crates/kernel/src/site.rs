//! Sites, the instructions that observers see, and the memory that they touch.

use std::ops::Range;

use warpscope_memory::Dimension;
use warpscope_shader::{Layout, ResourceId, Scalar};

use crate::ir::VariableId;
use crate::marks::Mark;
use crate::ops::Op;

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub storage: Storage,
    /// For naming the element at an offset. Images and samplers have none.
    pub layout: Option<Layout>,
}

#[derive(Clone, Debug)]
pub enum Storage {
    /// A function's or an invocation's own variable. Each scalar takes 4 bytes, or 8 if `Double`.
    Private { bytes: u32 },
    /// A private variable that only ever holds these words.
    Table(Vec<u32>),
    /// Part of the workgroup's region. Explicitly laid out blocks overlap.
    Shared { bytes: Range<u32>, zeroed: bool },
    /// Anything that the caller binds.
    Resource(ResourceId),
}

/// Inlining gives one SPIR-V instruction a site per call.
#[derive(Clone, Debug)]
pub struct Site {
    /// The offset of the SPIR-V instruction.
    pub word: u32,
    pub action: Action,
}

impl Site {
    pub fn access(&self) -> Option<&Access> {
        match &self.action {
            Action::Access(access) => Some(access),
            _ => None,
        }
    }

    pub fn mark(&self) -> Option<&Mark> {
        match &self.action {
            Action::Mark(mark) => Some(mark),
            _ => None,
        }
    }

    pub fn barrier(&self) -> Option<&Barrier> {
        match &self.action {
            Action::Barrier(barrier) => Some(barrier),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    Access(Access),
    Barrier(Barrier),
    Subgroup(SubgroupOp),
    /// `debugPrintfEXT`. The arguments are the scalars of `types`, vector after vector.
    Print {
        format: String,
        types: Vec<(Scalar, u8)>,
    },
    Mark(Mark),
}

/// The arguments are the target's selector, the shape's operands, and then the data:
/// a store's values, or an atomic's operands.
#[derive(Clone, Debug)]
pub struct Access {
    pub kind: AccessKind,
    pub class: Class,
    pub target: Target,
    pub shape: Shape,
    /// How far the access is made available or visible: `Device` for `coherent` or `volatile`,
    /// an atomic's scope, or that of the Vulkan memory model's `MakePointer` and `MakeTexel` flags.
    pub coherence: Option<Scope>,
    /// The Vulkan memory model's `NonPrivatePointer` or `NonPrivateTexel`.
    pub non_private: bool,
    /// An atomic's ordering.
    pub semantics: Semantics,
}

impl Access {
    /// The index of the first data argument.
    pub fn first_data(&self) -> usize {
        1 + match &self.shape {
            Shape::Memory(memory) => memory.indices.len(),
            Shape::Texel => 4,
            Shape::Sample(_) => Sampling::OPERANDS,
        }
    }

    /// An atomic that acquires or releases.
    pub fn orders_memory(&self) -> bool {
        let orderings = Semantics::ACQUIRE
            | Semantics::RELEASE
            | Semantics::ACQUIRE_RELEASE
            | Semantics::SEQUENTIALLY_CONSISTENT;
        self.semantics.intersects(orderings)
    }

    pub fn memory(&self) -> Option<&MemoryShape> {
        match &self.shape {
            Shape::Memory(memory) => Some(memory),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    Store,
    /// On one part, or one single-channel texel. All but `Store` give the old value.
    Atomic(Atomic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Load,
    Store,
    Exchange,
    /// `[new, expected]`.
    CompareExchange,
    /// Stores `op(old, operand)`.
    Update(Op),
}

impl AccessKind {
    pub fn may_write(self) -> bool {
        !matches!(self, Self::Load | Self::Atomic(Atomic::Load))
    }

    pub fn reads(self) -> bool {
        !matches!(self, Self::Store | Self::Atomic(Atomic::Store))
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Private,
    Shared,
    /// Storage buffers and device addresses.
    Buffer,
    /// Uniform blocks, push constants and loose uniforms.
    Uniform,
    Counter,
    /// Storage images and storage texel buffers.
    Image,
    /// Sampled images and uniform texel buffers.
    Texture,
}

/// What an access's first argument, the selector, means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A `Word`: the element of a descriptor array, and otherwise 0.
    Variable(VariableId),
    /// A `Double` made by [`pointer_to`], plus a byte offset. Zero is null.
    Pointer,
    /// A `Double`: a device address.
    Address,
}

/// A variable pointer to the start of a variable. The descriptor array's element goes in
/// bits 32 to 47, and the offset in the low half.
pub fn pointer_to(variable: VariableId) -> u64 {
    u64::from(variable.0 + 1) << 48
}

#[derive(Clone, Debug)]
pub enum Shape {
    /// The operands are the indices. The data and results are the parts.
    Memory(MemoryShape),
    /// The operands are x, y and z as in `Level::size`, and the level. The data and results of
    /// a load or store are the four words of a `Texel`.
    Texel,
    /// The results are the four words of a `Texel`.
    Sample(Sampling),
}

/// The address is `offset` plus each index times its stride.
#[derive(Clone, Debug, Default)]
pub struct MemoryShape {
    pub offset: u32,
    /// Every array, matrix and dynamic vector index, constant ones included. Each is a `Word`
    /// that counts as unsigned.
    pub indices: Vec<Index>,
    pub parts: Vec<Part>,
    /// The positions in `parts`, ascending, of those that their names show to be padding.
    pub padding: Vec<usize>,
    /// The element in words for people, with `{}` for each index: `tile[{}][{}].x`.
    pub path: String,
    /// Set on a store to one component of a vector: the whole vector's size. Its start is the
    /// address rounded down to that size's next power of two.
    pub vector_bytes: Option<u32>,
}

impl MemoryShape {
    /// The bytes from the address to the end of the last part.
    pub fn span(&self) -> u32 {
        self.parts.iter().map(|part| part.offset + part.bytes).max().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Index {
    /// The array's length. With `None`, only the end of the memory bounds it.
    pub bound: Option<u32>,
    pub stride: u32,
}

/// One scalar of an access, relative to its address. It is a `Double` if `bytes` is 8, and
/// otherwise a `Word`; in private memory it may be a `Bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: u32,
    pub bytes: u32,
}

/// The operands are the sampler's element, four float coordinates, three integer offsets, the
/// depth reference, and six floats: the level and five zeros, or the two gradients.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// The image's own variable if it is a combined one.
    pub sampler: VariableId,
    pub dimension: Dimension,
    pub arrayed: bool,
    pub gradients: bool,
    pub compares: bool,
    /// The component to gather.
    pub gather: Option<u8>,
}

impl Sampling {
    pub const OPERANDS: usize = 15;
}

/// Queue family and cross-device scopes count as `Device`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    Invocation,
    Subgroup,
    Workgroup,
    Device,
}

/// As the module wrote them.
pub type Semantics = spirv::MemorySemantics;

#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    /// Who waits. `None` for a memory barrier alone.
    pub execution: Option<Scope>,
    pub memory: Scope,
    pub semantics: Semantics,
}

impl Barrier {
    pub fn stops_workgroup(&self) -> bool {
        self.execution >= Some(Scope::Workgroup)
    }
}

/// Values are `Word`s or `Double`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubgroupOp {
    /// Gives a `Bool` that holds in the first active lane.
    Elect,
    /// A `Bool` gives four words.
    Ballot,
    /// `[value]`.
    First,
    /// `[value, lane]`. The result is undefined where that lane is not active.
    Shuffle,
    /// `[value, identity]`, over clusters of this many lanes.
    Combine { op: Op, scan: Scan, cluster: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    Total,
    Inclusive,
    Exclusive,
}
