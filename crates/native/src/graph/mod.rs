//! The compiler's graph: a list of nodes on vectors and scalars, with labels and jumps.
//!
//! It knows no instruction set, only how many lanes a vector has. A back end gives each node a few
//! instructions.

mod allocate;
mod build;
mod clean;
mod fold;

pub(crate) use allocate::{Allocation, Location, RegisterCounts};
pub(crate) use build::{Builder, Scope};
use warpscope_ops::Primitive;

/// The most lanes in a vector.
pub(crate) const WIDEST: usize = 16;
pub(crate) type Pattern = [u32; WIDEST];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(u32);

impl Value {
    /// An operand or a result that is not there.
    pub const NONE: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Vector,
    /// 64 bits. The upper half is zero after an operation on words.
    Scalar,
}

/// The pointers that are always in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Base {
    Frame,
    /// The batch's register file.
    File,
    /// The same, moved on to the current strip.
    Strip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Absent,
    /// The result of one node.
    Node,
    /// Any number of nodes assign to it.
    Variable,
    /// A scalar word.
    Immediate(u32),
    /// A vector with these bits in every pair of lanes.
    Splat(u64),
    /// A vector, by its position in [`Graph::tables`].
    Table(u32),
    /// Memory that keeps its contents for as long as the value is in use.
    Resident(Base, i32),
    Base(Base),
}

/// Adjacent lanes of a vector. `index` counts in parts of that size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Part {
    pub lanes: u8,
    pub index: u8,
}

impl Part {
    pub fn new(lanes: usize, index: usize) -> Self {
        Self { lanes: lanes as u8, index: index as u8 }
    }
}

/// Moves words between lanes. A *quad* is four adjacent lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shuffle {
    /// Of a scalar.
    Broadcast,
    /// `[words, positions]`. Positions wrap.
    Permute,
    /// `[bytes, positions]`, within each quad.
    LookUpBytes,
    /// Within each quad, the first two lanes of both operands, or the last two, in turn.
    InterleaveLow,
    InterleaveHigh,
    /// Within each quad, the first two lanes of each operand, or the last two, side by side.
    LowPairs,
    HighPairs,
    /// Into the first lanes. The rest are unspecified.
    Extract(Part),
    /// `[vector, part]`, from the first lanes of the second.
    Insert(Part),
}

/// Between words, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    Equal,
    Unequal,
    Below,
    NotBelow,
    Less,
    NotLess,
    Below64,
    NotBelow64,
    /// Of two vectors: whether some bit is set in both.
    Meet,
    Disjoint,
}

impl Condition {
    pub fn inverse(self) -> Self {
        use Condition::*;
        let pairs = [
            (Equal, Unequal),
            (Below, NotBelow),
            (Less, NotLess),
            (Below64, NotBelow64),
            (Meet, Disjoint),
        ];
        let mut both_ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        both_ways.find(|pair| pair.0 == self).expect("all are listed").1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ScalarOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    /// Counts wrap.
    Shl,
    UShr,
    SShr,
    /// All ones or zero.
    Compare(Condition),
    /// The first operand if the condition holds between the two, and else the second.
    Choose(Condition),
    LowestBit,
    Add64,
    /// Of a vector.
    FirstLane,
    /// Of a vector: one bit for each lane.
    Signs,
}

/// How a load or store lays its value out in memory. None needs alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// Of this many bytes.
    Scalar(u8),
    Vector,
    /// A load of one word into every lane.
    Splat,
    /// A load of part 0 leaves the rest unspecified, and others keep the rest of a third operand.
    /// A single lane must be in the first quad, and loading it leaves the other quads unspecified.
    Part(Part),
    /// This many bytes for each lane. The rest of a lane's bits are zero, and for a store must be.
    Packed(u8),
    /// A store of the lanes that a fourth operand has set.
    Masked,
    /// A store of a vector that scalars will soon load.
    ForScalars,
    /// A store of no value, which only brings the line into the cache. Any address will do.
    Prefetch,
}

/// `base + index * scale + offset`, where the index may be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub base: Value,
    pub index: Value,
    pub scale: u8,
    pub offset: i32,
}

impl Address {
    pub fn at(base: Value, offset: i32) -> Self {
        Self { base, index: Value::NONE, scale: 1, offset }
    }

    pub fn plus(self, bytes: impl TryInto<i32>) -> Self {
        let offset = bytes.try_into().ok().and_then(|bytes| self.offset.checked_add(bytes));
        Self { offset: offset.expect("offsets are limited when accesses are chosen"), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Label(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Section {
    Loop,
    /// Seldom run, and laid out apart. Control enters and leaves it only by jumps.
    Cold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// `Widen` reads the first half of the lanes, and `Narrow` writes it.
    Lanewise(Primitive),
    Shuffle(Shuffle),
    Scalar(ScalarOp),
    /// The first two operands are the address's base and index. The rest is its scale and offset.
    Load(Form, u8, i32),
    Store(Form, u8, i32),
    Copy,
    Label(Label),
    Jump(Label),
    Branch(Condition, Label),
    /// Gives the caller a word. After a `Yield` the caller may resume.
    Return,
    Yield,
    Enter(Section),
    Leave(Section),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub result: Value,
    pub args: [Value; 4],
}

pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// By value.
    pub values: Vec<(Class, Source)>,
    pub tables: Vec<Pattern>,
    /// By label: it is part of the kernel's own control flow, and not a detour within one step.
    pub is_flow: Vec<bool>,
}

impl Graph {
    pub fn class(&self, value: Value) -> Class {
        self.values[value.index()].0
    }

    pub fn source(&self, value: Value) -> Source {
        self.values[value.index()].1
    }

    /// The word that a constant has in every lane.
    pub fn word(&self, value: Value) -> Option<u32> {
        match self.source(value) {
            Source::Immediate(word) => Some(word),
            Source::Splat(bits) if bits >> 32 == bits & 0xffff_ffff => Some(bits as u32),
            _ => None,
        }
    }
}
