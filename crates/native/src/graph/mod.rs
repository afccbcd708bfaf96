//! A segment as machine operations on vectors, each computed once.

mod access;
mod addresses;
mod bits;
mod conversions;
mod division;
mod numeric;
mod operations;
mod private;
mod starts;
mod tables;
mod transfers;

pub use access::{Home, Part, SegmentAccess, Term};
pub(crate) use access::{Limit, Location};
pub(crate) use addresses::Addresses;
pub use addresses::{Guess, Progression};
pub use operations::latency;
pub(crate) use private::Cells;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use starts::Addends;
use warpscope_lanes::Slot;
use warpscope_ops::Type;

use crate::x86::{Opcode, Width, opcodes};

/// A vector of words. A `Bool` is all ones or zero in each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(u32);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A constant for each lane of the widest vector.
pub(crate) type Pattern = [u32; 16];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Input(Slot),
    Constant(Pattern),
    /// A constant look-up table. Its lanes do not stand for invocations.
    Table(Pattern),
    Limit(Limit),
    /// All ones in the active lanes.
    Active,
    Unary(Opcode, Value),
    Binary(Opcode, Value, Value),
    Compare(Opcode, Value, Value),
    Select(Value, Value, Value),
    Fma(Value, Value, Value),
    /// Keeps word offsets where scalar instructions can read them.
    Offsets(Value),
    /// A sum of first lanes. Only its own first lane has a meaning.
    Scalar(Addends),
    /// Gives up on the vector if the first lane of one is above that of the other.
    AtMost(Value, Value),
    /// Asks for each lane's cache line, if the lanes are `far` apart.
    Prefetch {
        addresses: Addresses,
        far: Value,
    },
    /// Notes whether any active lane is not zero.
    Any(Value),
    /// Loads one word for all lanes.
    Broadcast(Location, Value),
    /// Loads words for lanes in bands.
    Load(Addresses),
    /// Loads by a permutation of two stretches of memory, unless some lane is `far` from its own.
    LoadNear {
        addresses: Addresses,
        far: Value,
        permutation: Value,
    },
    /// Loads four adjacent words for every fourth lane, from this one on.
    Quads(Addresses, u8),
    /// Gives up on the vector if the two differ in an active lane.
    Guard(Value, Value),
    /// Gives up on the vector unless all its lanes are active.
    Full,
    /// Stores words that are adjacent within each band. Several bands need a full vector.
    Store(Addresses, Value),
    /// Stores eight lanes at a time, unless their offsets are `uneven`.
    StoreAny {
        addresses: Addresses,
        uneven: Value,
        value: Value,
    },
    /// Stores up to four adjacent words for each lane. The rows are laid out as `Quads` gives them.
    /// Lanes in bands need a full vector.
    StoreQuads {
        addresses: Addresses,
        rows: [Value; 4],
        words: u8,
    },
    /// Adds each lane's value to its word, one lane after another.
    AddEach(Addresses, Value),
    LoadPrivate(Cells),
    /// A value for varying offsets is one that scalar instructions can read.
    StorePrivate(Cells, Value),
    Output(Slot, Value),
}

impl Node {
    pub fn operands(&self) -> SmallVec<[Value; 5]> {
        match *self {
            Self::Input(_)
            | Self::Constant(_)
            | Self::Table(_)
            | Self::Limit(_)
            | Self::Active
            | Self::Full => {
                smallvec![]
            }
            Self::Unary(_, a)
            | Self::Offsets(a)
            | Self::Any(a)
            | Self::Broadcast(_, a)
            | Self::Output(_, a) => smallvec![a],
            Self::Binary(_, a, b)
            | Self::Compare(_, a, b)
            | Self::Guard(a, b)
            | Self::AtMost(a, b) => smallvec![a, b],
            Self::Scalar(ref addends) => addends.iter().map(|&(value, _)| value).collect(),
            Self::LoadPrivate(cells) => cells.offsets.into_iter().collect(),
            Self::StorePrivate(cells, value) => cells.offsets.into_iter().chain([value]).collect(),
            Self::Select(a, b, c) | Self::Fma(a, b, c) => smallvec![a, b, c],
            Self::Load(at) | Self::Quads(at, _) => smallvec![at.offsets],
            Self::Store(at, value)
            | Self::AddEach(at, value)
            | Self::Prefetch { addresses: at, far: value } => {
                smallvec![at.offsets, value]
            }
            Self::LoadNear { addresses, far: a, permutation: b }
            | Self::StoreAny { addresses, uneven: a, value: b } => {
                smallvec![addresses.offsets, a, b]
            }
            Self::StoreQuads { addresses, rows: [a, b, c, d], .. } => {
                smallvec![addresses.offsets, a, b, c, d]
            }
        }
    }

    fn stores(&self) -> bool {
        matches!(
            self,
            Self::Store(..)
                | Self::StoreAny { .. }
                | Self::StoreQuads { .. }
                | Self::AddEach(..)
                | Self::StorePrivate(..)
        )
    }

    fn has_effect(&self) -> bool {
        use Node::*;
        self.stores()
            || matches!(self, Guard(..) | AtMost(..) | Full | Output(..) | Prefetch { .. })
    }
}

/// A segment in the making. Its loads see memory as it was before any of its stores, other than
/// those to constant indices of local arrays.
pub struct Graph {
    width: Width,
    pub(crate) nodes: Vec<Node>,
    /// By node: it differs between lanes, or between vectors.
    varies: Vec<bool>,
    known: FxHashMap<Node, Value>,
    inputs: Vec<Slot>,
    clamped: FxHashSet<Value>,
    /// Each limit with the largest index that it was applied to, the uniform ones apart.
    largest: Vec<(Value, Value)>,
    /// What the buffers must hold for the accesses to be safe.
    pub(crate) needs: Vec<Limit>,
    pub(crate) shared_bytes: u32,
    /// What the register file must hold for the accesses to local arrays to be safe.
    pub(crate) register_words: usize,
    /// What it has stored to constant indices of local arrays.
    stored: FxHashMap<Cells, Value>,
    /// What an element of a local array holds until it is set, if that matters.
    unset: Option<u32>,
    guesses: FxHashMap<Value, Guess>,
    has_guessed: bool,
    tests: numeric::Tests,
}

/// The nodes that matter, in the order in which they run.
pub(crate) struct Schedule {
    pub before: Vec<Value>,
    pub each_vector: Vec<Value>,
    pub after: Vec<Value>,
}

impl Graph {
    pub(crate) fn new(width: Width) -> Self {
        Self {
            width,
            nodes: Vec::new(),
            varies: Vec::new(),
            known: FxHashMap::default(),
            inputs: Vec::new(),
            clamped: FxHashSet::default(),
            largest: Vec::new(),
            needs: Vec::new(),
            shared_bytes: 0,
            register_words: 0,
            stored: FxHashMap::default(),
            unset: None,
            guesses: FxHashMap::default(),
            has_guessed: false,
            tests: numeric::Tests::default(),
        }
    }

    /// A `Word` or a `Bool`, as it was before the segment.
    pub fn input(&mut self, slot: Slot) -> Value {
        assert_ne!(slot.ty(), Type::Double);
        if !self.inputs.contains(&slot) {
            self.inputs.push(slot);
        }
        self.add(Node::Input(slot))
    }

    pub fn inputs(&self) -> &[Slot] {
        &self.inputs
    }

    /// Whether it gives up on vectors that are in bounds, since their indices are not as guessed.
    pub fn has_guessed(&self) -> bool {
        self.has_guessed
    }

    /// Says what a value is likely to be. The first guess at it stands.
    pub fn guess(&mut self, value: Value, guess: Guess) {
        if self.varies(value) && matches!(guess.progression.band, 4 | 8 | 16) {
            self.guesses.entry(value).or_insert(guess);
        }
    }

    pub fn constant(&mut self, word: u32) -> Value {
        self.add(Node::Constant([word; 16]))
    }

    /// `value` in the active lanes, and what the slot held in the others.
    pub fn keep(&mut self, slot: Slot, value: Value) -> Value {
        let (active, old) = (self.add(Node::Active), self.input(slot));
        self.select(active, value, old)
    }

    /// Each slot may be written once. Inactive lanes may be written too.
    pub fn output(&mut self, slot: Slot, mut value: Value) {
        assert!(slot.ty() != Type::Double && !(slot.is_uniform() && self.varies(value)));
        if let Node::Input(_) = self.nodes[value.index()] {
            // Another output may overwrite that input first.
            value = self.add(Node::Unary(opcodes::LOAD, value));
        }
        self.add(Node::Output(slot, value));
    }

    pub(crate) fn varies(&self, value: Value) -> bool {
        self.varies[value.index()]
    }

    fn word_of(&self, value: Value) -> Option<u32> {
        match self.nodes[value.index()] {
            Node::Constant(pattern) if !self.varies(value) => Some(pattern[0]),
            _ => None,
        }
    }

    fn pattern(&mut self, of_lane: impl Fn(u32) -> u32) -> Value {
        self.add(Node::Constant(std::array::from_fn(|lane| of_lane(lane as u32))))
    }

    fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.add(Node::Binary(opcode, a, b))
    }

    fn with(&mut self, opcode: Opcode, a: Value, word: u32) -> Value {
        let b = self.constant(word);
        self.binary(opcode, a, b)
    }

    fn select(&mut self, condition: Value, set: Value, clear: Value) -> Value {
        self.add(Node::Select(condition, set, clear))
    }

    fn add(&mut self, node: Node) -> Value {
        if let Some(&known) = self.known.get(&node) {
            return known;
        }
        let value = Value(self.nodes.len() as u32);
        self.varies.push(match &node {
            Node::Input(slot) | Node::Output(slot, _) => !slot.is_uniform(),
            Node::Constant(pattern) => *pattern != [pattern[0]; 16],
            Node::Active | Node::Full | Node::Offsets(_) | Node::Any(_) => true,
            Node::LoadPrivate(_) | Node::StorePrivate(..) => true,
            _ => node.operands().into_iter().any(|operand| self.varies(operand)),
        });
        if !node.stores() {
            self.known.insert(node.clone(), value);
        }
        self.nodes.push(node);
        value
    }

    pub(crate) fn schedule(&mut self) -> Schedule {
        self.guard_indices();
        self.guard_tests();
        let mut needed: Vec<_> = self.nodes.iter().map(Node::has_effect).collect();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.operands().iter().for_each(|operand| needed[operand.index()] = true);
            }
        }
        // A failed guard has the vector run again, so whatever has an effect comes after the guards.
        // Stores may read the old inputs.
        let stage = |value: &Value| match &self.nodes[value.index()] {
            node if node.stores() => 1,
            Node::Output(slot, _) if self.inputs.contains(slot) => 2,
            _ => 0,
        };
        let all = (0..self.nodes.len() as u32).map(Value).filter(|value| needed[value.index()]);
        let (mut each_vector, uniform): (Vec<_>, Vec<_>) = all.partition(|&v| self.varies(v));
        each_vector.sort_by_key(stage);
        let (before, after) = uniform.into_iter().partition(|value| stage(value) == 0);
        Schedule { before, each_vector, after }
    }
}
