//! The parts of one real occurrence of a fault, for tools that go on from a finding.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    pub workgroup_id: [u32; 3],
    pub local_id: [u32; 3],
    pub global_id: [u32; 3],
    /// Within its workgroup, at the subgroup size of the run that showed the fault.
    pub subgroup: u32,
}

/// What an invocation did to memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryAccess {
    pub mode: AccessMode,
    pub element: Element,
    /// `None` for an index that leads outside its memory.
    pub address: Option<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessMode {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    AtomicUpdate,
}

impl AccessMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::AtomicRead => "atomic-read",
            Self::AtomicWrite => "atomic-write",
            Self::AtomicUpdate => "atomic-update",
        }
    }
}

/// What was accessed, in the shader's terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Element {
    /// Such as `tile[3][0].x` or `texel (3, 4) of table`.
    pub name: String,
    /// The array indices, the outermost first, or the texel's coordinates.
    pub indices: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Address {
    /// In the workgroup's shared memory, as warpscope lays it out.
    Shared { byte: u32 },
    /// In the memory behind a buffer or an image.
    Allocation { name: String, byte: u32 },
    /// A pointer that leads to no memory, or is misaligned.
    Pointer(u64),
}

/// What a step or an API call did to the memory behind a buffer or an image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepAccess {
    pub mode: AccessMode,
    pub allocation: String,
    /// The first run of the bytes in question.
    pub bytes: Range<u32>,
}

/// How the results of two runs differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// The first that differs, such as `counts[3]`.
    pub element: String,
    /// Its value in the usual run and in the other, in the notation of its type.
    pub values: [String; 2],
    /// How many values differ.
    pub count: u64,
}
