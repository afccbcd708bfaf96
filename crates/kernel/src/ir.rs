//! The program form: scalar values in SSA, in blocks that stand in the order in which they run.
//!
//! Lanes that take different paths meet again only because the engine always runs the earliest
//! block that has lanes waiting. So the order of [`Function::blocks`] is part of the meaning:
//!
//! - Block 0 is the entry, and no edge leads to it.
//! - Every edge leads forward, except one back edge per loop.
//! - A loop is the blocks from its back edge's target to its source. It holds the whole SPIR-V
//!   loop construct, it is entered only at its first block, and loops nest properly.
//! - A merge block comes after everything in its construct.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::domain::Check;
use crate::marks::Symbols;
use crate::ops::Op;
pub use crate::ops::Type;
use crate::site::{Site, Variable};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles! {
    /// One scalar per invocation.
    Value,
    BlockId,
    SiteId,
    CheckId,
    VariableId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A block's parameter or an instruction's result.
    Computed,
    /// A `Bool` is 0 or 1.
    Constant(u64),
    /// Reads as zero, and is reported if it comes to matter.
    Undefined,
}

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub kind: Kind,
    pub args: Values,
    pub results: Values,
    /// The offset of the SPIR-V instruction that it came from.
    pub word: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Op(Op),
    Builtin(Builtin),
    /// Something that observers see. The site's action defines the arguments and results.
    Site(SiteId),
    /// `[element]` gives the bytes bound to a buffer.
    BufferBytes(VariableId),
    /// `[element, level]` gives x, y and z as in `Level::size`, then the number of levels.
    ImageSize(VariableId),
    /// A private variable's life begins again, so its contents are undefined.
    Forget(VariableId),
    /// What this load of a private variable became when the variable moved to registers.
    /// It copies its argument, and names the load if that is undefined.
    Recall(SiteId),
    /// Copies its argument for the active lanes alone, so that it survives for lanes that leave
    /// a loop while others go on.
    Keep,
    /// `[condition]` is what remains of a branch that became selects. It reports an undefined
    /// condition as the branch would, and gives a defined copy.
    Decide,
    /// `[value, condition, operands..]` copies the value, which is undefined where the condition holds.
    Poison(CheckId),
    /// `[condition, operands..]`. Running it where the condition holds is undefined behaviour.
    Trap(CheckId),
    /// `[index]`, which must be the same throughout each subgroup.
    RequireUniform(CheckId),
}

impl Kind {
    /// Within a workgroup its results depend on its arguments alone, and it has no effect.
    pub fn is_pure(self) -> bool {
        matches!(self, Self::Op(_) | Self::Builtin(_) | Self::BufferBytes(_) | Self::ImageSize(_))
            || matches!(self, Self::Poison(_))
    }
}

/// The inputs from which lowering computes all others. Each is a `Word`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    LocalIndex,
    WorkgroupId(u8),
    WorkgroupCount(u8),
    /// How many dispatches its queue ran before this one.
    DispatchIndex,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub target: BlockId,
    /// One for each of the target's parameters.
    pub args: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    /// The invocation ends.
    #[default]
    Return,
    Jump(Edge),
    /// Lanes where `condition` holds take the first edge.
    Branch {
        condition: Value,
        edges: [Edge; 2],
    },
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Return => &[],
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch { edges, .. } => edges,
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Return => &mut [],
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch { edges, .. } => edges,
        }
    }

    pub fn condition(&self) -> Option<Value> {
        match self {
            Self::Branch { condition, .. } => Some(*condition),
            _ => None,
        }
    }

    /// The condition and every edge's arguments.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.condition().into_iter().chain(self.edges().iter().flat_map(|e| &e.args).copied())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub params: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
    /// The offset of the SPIR-V instruction behind the terminator.
    pub word: u32,
}

impl Block {
    /// Every value that the block reads.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.instructions.iter().flat_map(|i| &i.args).copied().chain(self.terminator.uses())
    }

    /// Every value that the block defines.
    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        self.params.iter().chain(self.instructions.iter().flat_map(|i| &i.results)).copied()
    }

    /// Replaces every value that the block reads.
    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Terminator::Branch { condition, .. } = &mut self.terminator {
            *condition = map(*condition);
        }
        let args = self.instructions.iter_mut().flat_map(|i| &mut i.args);
        for value in args.chain(self.terminator.edges_mut().iter_mut().flat_map(|e| &mut e.args)) {
            *value = map(*value);
        }
    }
}

/// The type and source of every value.
#[derive(Clone, Debug, Default)]
pub struct ValueTable {
    entries: Vec<(Type, Source)>,
    interned: FxHashMap<(Type, Source), Value>,
}

impl ValueTable {
    pub fn computed(&mut self, ty: Type) -> Value {
        self.entries.push((ty, Source::Computed));
        Value(self.entries.len() as u32 - 1)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(ty, Source::Constant(bits))
    }

    pub fn word(&mut self, bits: u32) -> Value {
        self.constant(Type::Word, bits.into())
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.intern(ty, Source::Undefined)
    }

    fn intern(&mut self, ty: Type, source: Source) -> Value {
        *self.interned.entry((ty, source)).or_insert_with(|| {
            self.entries.push((ty, source));
            Value(self.entries.len() as u32 - 1)
        })
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.entries[value.index()].0
    }

    pub fn source(&self, value: Value) -> Source {
        self.entries[value.index()].1
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.source(value) {
            Source::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }
}

/// An entry point with every call inlined.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub values: ValueTable,
    pub blocks: Vec<Block>,
    pub sites: Vec<Site>,
    pub variables: Vec<Variable>,
    /// Operations test their operands, and results must be finite.
    pub is_checked: bool,
    pub checks: Vec<Check>,
    /// The size of the one region that holds all shared variables.
    pub shared_bytes: u32,
    /// The shader reads a subgroup builtin, or has a subgroup operation or barrier.
    pub sees_subgroups: bool,
    /// Empty unless it is for a debugger.
    pub symbols: Symbols,
}

impl Function {
    pub fn site(&self, id: SiteId) -> &Site {
        &self.sites[id.index()]
    }

    pub fn check(&self, id: CheckId) -> &Check {
        &self.checks[id.index()]
    }

    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.index()]
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// The site of an instruction that has one.
    pub fn site_of(&self, instruction: &Instruction) -> Option<(SiteId, &Site)> {
        match instruction.kind {
            Kind::Site(id) => Some((id, self.site(id))),
            _ => None,
        }
    }

    /// The sites that are still in the code. One that unrolling copied comes up once per copy.
    pub fn live_sites(&self) -> impl Iterator<Item = (SiteId, &Site)> {
        self.instructions().filter_map(|instruction| self.site_of(instruction))
    }
}
