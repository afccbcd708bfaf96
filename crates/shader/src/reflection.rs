//! What a shader needs from its caller.

/// The interface of one entry point, after specialisation.
#[derive(Clone, Debug, Default)]
pub struct Reflection {
    pub workgroup_size: [u32; 3],
    /// For each axis whose size is a constant that the caller did not set, its name or id.
    pub size_constants: [Option<String>; 3],
    /// The subgroup size that the source demands, as HLSL's `[WaveSize]` does.
    pub subgroup_size: Option<u32>,
    /// The shared memory that counts against the device's limit.
    pub shared_bytes: u64,
    pub resources: Vec<Resource>,
    /// The module's specialisation constants or overrides, with the values that they were given.
    pub constants: Vec<Constant>,
}

/// An index into [`Reflection::resources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ResourceId(pub u32);

/// A variable that the caller supplies. Several may share a set and binding.
#[derive(Clone, Debug)]
pub struct Resource {
    /// The id of the `OpVariable`.
    pub variable: u32,
    /// The variable's name; for a block without one, its only member's name or else the block's.
    pub name: String,
    /// Other names that users may call it by: the block's, and its members'.
    pub aliases: Vec<String>,
    pub set: u32,
    /// `None` where the source gives none. OpenGL numbers each kind of resource on its own.
    pub binding: Option<u32>,
    pub kind: ResourceKind,
    /// The length of a descriptor array: 1 for a plain resource, `None` when sized at run time.
    pub count: Option<u32>,
    /// Whether the entry point refers to it at all.
    pub used: bool,
    /// Declared `readonly`, or of a kind that cannot be written.
    pub read_only: bool,
}

impl Resource {
    /// A stripped binary has no names, so its resources go by `set.binding`.
    pub fn display_name(&self) -> String {
        match self.binding {
            _ if !self.name.is_empty() => self.name.clone(),
            Some(binding) => format!("{}.{binding}", self.set),
            None => "push_constants".to_owned(),
        }
    }
}

#[derive(Clone, Debug)]
pub enum ResourceKind {
    StorageBuffer(Layout),
    UniformBuffer(Layout),
    PushConstants(Layout),
    /// An OpenGL uniform outside any block. It is bound as a small buffer of its own.
    LooseUniform {
        layout: Layout,
        location: Option<u32>,
        initial: Option<Vec<u8>>,
    },
    /// OpenGL `atomic_uint`s, which start `offset` bytes into the bound buffer.
    AtomicCounters {
        layout: Layout,
        offset: u32,
    },
    /// A storage image or storage texel buffer.
    StorageImage(ImageType),
    /// A texture or uniform texel buffer without a sampler.
    Texture(ImageType),
    Sampler,
    CombinedSampler(ImageType),
}

/// A type with its place in memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    Scalar(Scalar),
    Vector {
        scalar: Scalar,
        count: u32,
    },
    /// `stride` is the bytes between columns, or between rows when `row_major`.
    Matrix {
        scalar: Scalar,
        columns: u32,
        rows: u32,
        stride: u32,
        row_major: bool,
    },
    /// `count` is `None` when the bound buffer decides it.
    Array {
        element: Box<Layout>,
        count: Option<u32>,
        stride: u32,
    },
    Struct(Vec<Member>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub offset: u32,
    pub layout: Layout,
}

/// A `Bool` takes four bytes in memory, and a device address is a `U64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    /// bfloat16: the upper half of an `F32`.
    BF16,
    F32,
    F64,
}

impl Scalar {
    pub fn bytes(self) -> u32 {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::Bool | Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageType {
    pub dimension: warpscope_memory::Dimension,
    pub arrayed: bool,
    pub depth: bool,
    /// The type of the components that the shader sees.
    pub sampled: Scalar,
    pub format: Option<warpscope_memory::Format>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    pub name: String,
    pub id: Option<u32>,
    pub scalar: Scalar,
    pub bits: u64,
}
