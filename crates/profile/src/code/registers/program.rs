//! A sketch of machine code: which values each instruction reads and writes, and on which unit.

use std::ops::Range;

use smallvec::SmallVec;
use warpscope_kernel::{Class, Kind, VariableId};

/// A value of the sketch, in SSA form.
pub(super) type Id = u32;
pub(super) type Ids = SmallVec<[Id; 4]>;

/// Where a value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum File {
    /// In the instructions that use it, or in constant memory that they can name.
    Operand,
    /// Once for a subgroup.
    Scalar,
    /// A condition: one bit for each lane.
    Predicate,
    Vector,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub file: File,
    /// In 16-bit halves of a register.
    pub halves: u8,
    /// It is kept for each lane, in a register or as a bit of a mask.
    pub varies: bool,
    pub bits: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    /// Arithmetic, and loads of constants, which have no latency worth hiding.
    Pure,
    /// `is_fixed` says that nothing writes the memory, so the load may move anywhere.
    Load {
        class: Class,
        is_fixed: bool,
    },
    /// A store or an atomic.
    Write(Class),
    Barrier,
    /// Anything else that keeps its place.
    Effect,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub unit: Unit,
    pub args: Ids,
    pub results: Ids,
    /// The registers that it takes for a moment, besides those of its arguments.
    pub temporaries: u8,
    /// The kernel's block.
    pub origin: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub target: usize,
    pub args: Vec<Id>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub params: Vec<Id>,
    pub nodes: Vec<Node>,
    pub condition: Option<Id>,
    pub edges: Vec<Edge>,
    /// The immediate dominator, which is an earlier block.
    pub dominator: usize,
    /// The header of the innermost loop around it, and how many loops there are.
    pub header: Option<usize>,
    pub depth: u32,
    /// The kernel's block with which it starts.
    pub origin: u32,
}

/// Blocks stand in structured order, as a kernel's do.
#[derive(Debug, Default)]
pub(super) struct Program {
    pub values: Vec<Value>,
    pub blocks: Vec<Block>,
    /// By block of the kernel: how many copies of it unrolling made.
    pub copies: Vec<u32>,
    pub made: Vec<Made>,
    /// The private arrays that are not in registers.
    pub in_memory: Vec<VariableId>,
}

/// The new values of one copy of a kernel's instruction.
#[derive(Debug)]
pub(super) struct Made {
    pub kind: Kind,
    pub result: Option<warpscope_kernel::Value>,
    pub origin: u32,
    pub values: Range<Id>,
}

impl Unit {
    pub fn has_effect(self) -> bool {
        !matches!(self, Self::Pure | Self::Load { .. })
    }

    pub fn keeps_order_with(self, load: Self) -> bool {
        let Self::Load { class, is_fixed } = load else { return false };
        match self {
            Self::Barrier => true,
            Self::Write(written) => {
                !is_fixed && (written == Class::Shared) == (class == Class::Shared)
            }
            _ => false,
        }
    }
}

impl Block {
    /// What it reads after its last instruction.
    pub fn last_uses(&self) -> impl Iterator<Item = Id> {
        self.edges.iter().flat_map(|edge| &edge.args).chain(&self.condition).copied()
    }
}

impl Program {
    pub fn value(&self, id: Id) -> Value {
        self.values[id as usize]
    }

    pub fn add_value(&mut self, file: File, halves: u8) -> Id {
        self.values.push(Value { file, halves, varies: file == File::Vector, bits: None });
        self.values.len() as Id - 1
    }

    pub fn add_condition(&mut self, varies: bool) -> Id {
        self.values.push(Value { file: File::Predicate, halves: 0, varies, bits: None });
        self.values.len() as Id - 1
    }

    /// The halves that a value takes in each lane's registers.
    pub fn vector_halves(&self, id: Id) -> u32 {
        let value = self.value(id);
        if value.file == File::Vector { value.halves.into() } else { 0 }
    }

    pub fn common_dominator(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            (a, b) = (self.blocks[a.max(b)].dominator, a.min(b));
        }
        a
    }

    /// Drops the instructions, results and parameters that no effect needs.
    pub fn remove_dead_code(&mut self) {
        let is_needed = self.needed_values();
        let needed = |id: &Id| is_needed[*id as usize];
        let params: Vec<Vec<bool>> =
            self.blocks.iter().map(|block| block.params.iter().map(needed).collect()).collect();
        for block in &mut self.blocks {
            block.params.retain(needed);
            block.nodes.retain_mut(|node| {
                node.results.retain(|id| needed(id));
                node.unit.has_effect() || !node.results.is_empty()
            });
            for edge in &mut block.edges {
                let mut kept = params[edge.target].iter();
                edge.args.retain(|_| kept.next() == Some(&true));
            }
        }
    }

    pub fn needed_values(&self) -> Vec<bool> {
        let mut inputs = vec![Ids::new(); self.values.len()];
        let mut pending = Vec::new();
        for block in &self.blocks {
            pending.extend(block.condition);
            for node in &block.nodes {
                if node.unit.has_effect() {
                    pending.extend(&node.args);
                } else {
                    node.results.iter().for_each(|&id| inputs[id as usize] = node.args.clone());
                }
            }
        }
        for edge in self.blocks.iter().flat_map(|block| &block.edges) {
            for (&param, &arg) in self.blocks[edge.target].params.iter().zip(&edge.args) {
                inputs[param as usize].push(arg);
            }
        }
        let mut is_needed = vec![false; self.values.len()];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_needed[id as usize], true) {
                pending.extend(&inputs[id as usize]);
            }
        }
        is_needed
    }
}
