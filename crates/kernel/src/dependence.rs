//! What a value depends on: backward slices through operations, memory and control flow.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::{Flow, Loop};
use crate::{Access, Builtin, Function, Instruction, Kind, Op, Source, Storage, Target};
use crate::{Value, VariableId};

/// Where a value is made.
#[derive(Clone, Copy, Debug)]
pub enum Definition<'a> {
    Constant(u64),
    Undefined,
    Parameter { block: usize, position: usize },
    Result { block: usize, instruction: &'a Instruction, position: usize },
}

/// One side of a conditional branch. Edge 0 is taken where the condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guard {
    pub block: usize,
    pub edge: usize,
}

/// Which dependences a slice follows. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Depth {
    /// Operands, and values that pass through private and shared variables.
    Operands,
    /// Also the addresses from which values are loaded.
    Addresses,
    /// Also what bounds a value: the exits of the loop that counts it, or the guards of the atomic
    /// that does.
    Bounds,
    /// Also the conditions that choose between values.
    Choices,
}

/// An instruction that accesses memory.
#[derive(Clone, Copy, Debug)]
pub struct Accessing<'a> {
    pub block: usize,
    pub instruction: &'a Instruction,
    pub access: &'a Access,
}

impl<'a> Accessing<'a> {
    /// The selector, then the indices or coordinates.
    pub fn address(&self) -> &'a [Value] {
        &self.instruction.args[..self.access.first_data()]
    }

    /// What a store or an atomic writes.
    pub fn data(&self) -> &'a [Value] {
        &self.instruction.args[self.access.first_data()..]
    }
}

/// The dependence graph of a function.
pub struct Dependence<'a> {
    pub function: &'a Function,
    pub flow: Flow,
    pub accesses: Vec<Accessing<'a>>,
    definitions: Vec<Definition<'a>>,
    /// By block: the branches that directly decide whether it runs.
    guards: Vec<Vec<Guard>>,
    /// The positions in `accesses` of the writes to each private or shared variable.
    writes: FxHashMap<VariableId, Vec<usize>>,
}

impl<'a> Dependence<'a> {
    pub fn of(function: &'a Function) -> Self {
        let literal = |index| match function.values.source(Value(index as u32)) {
            Source::Constant(bits) => Definition::Constant(bits),
            _ => Definition::Undefined,
        };
        let mut definitions: Vec<_> = (0..function.values.count()).map(literal).collect();
        let (mut accesses, mut writes) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for (block, contents) in function.blocks.iter().enumerate() {
            for (position, parameter) in contents.params.iter().enumerate() {
                definitions[parameter.index()] = Definition::Parameter { block, position };
            }
            for instruction in &contents.instructions {
                for (position, result) in instruction.results.iter().enumerate() {
                    definitions[result.index()] =
                        Definition::Result { block, instruction, position };
                }
                let site = function.site_of(instruction);
                let Some(access) = site.and_then(|(_, site)| site.access()) else { continue };
                if let Target::Variable(variable) = access.target
                    && access.kind.may_write()
                    && !matches!(function.variable(variable).storage, Storage::Resource(_))
                {
                    writes.entry(variable).or_default().push(accesses.len());
                }
                accesses.push(Accessing { block, instruction, access });
            }
        }
        let flow = Flow::of(function);
        let guards = control_dependence(function, &flow);
        Self { function, flow, accesses, definitions, guards, writes }
    }

    pub fn definition(&self, value: Value) -> Definition<'a> {
        self.definitions[value.index()]
    }

    /// The operation that computes a value, with its operands. Copies are seen through.
    pub fn operation(&self, value: Value) -> Option<(Op, &'a [Value])> {
        match self.definition(self.original(value)) {
            Definition::Result {
                instruction: Instruction { kind: Kind::Op(op), args, .. },
                ..
            } => Some((*op, args)),
            _ => None,
        }
    }

    /// The value of which this one is a copy, or else itself.
    pub fn original(&self, mut value: Value) -> Value {
        while let Definition::Result { instruction, .. } = self.definition(value)
            && matches!(instruction.kind, Kind::Keep | Kind::Recall(_) | Kind::Poison(_))
        {
            value = instruction.args[0];
        }
        value
    }

    /// The load or atomic that gives a value.
    pub fn load(&self, value: Value) -> Option<Accessing<'a>> {
        let Definition::Result { block, instruction, .. } = self.definition(value) else {
            return None;
        };
        let access = self.function.site_of(instruction)?.1.access()?;
        Some(Accessing { block, instruction, access })
    }

    pub fn builtin(&self, value: Value) -> Option<Builtin> {
        match self.definition(value) {
            Definition::Result {
                instruction: &Instruction { kind: Kind::Builtin(it), .. },
                ..
            } => Some(it),
            _ => None,
        }
    }

    pub fn condition(&self, block: usize) -> Option<Value> {
        self.function.blocks[block].terminator.condition()
    }

    /// The branches that directly decide whether a block runs.
    pub fn guards(&self, block: usize) -> &[Guard] {
        &self.guards[block]
    }

    /// Those, and the branches that decide whether they run, the nearest first.
    pub fn all_guards(&self, block: usize) -> Vec<Guard> {
        let mut all = self.guards[block].clone();
        let mut seen: FxHashSet<_> = all.iter().copied().collect();
        let mut next = 0;
        while let Some(guard) = all.get(next) {
            all.extend(self.guards[guard.block].iter().filter(|outer| seen.insert(**outer)));
            next += 1;
        }
        all
    }

    /// The conditions of the branches that leave a loop.
    pub fn exits(&self, around: Loop) -> impl Iterator<Item = Value> {
        self.function.blocks[around.header..=around.latch].iter().filter_map(move |block| {
            let mut edges = block.terminator.edges().iter();
            let leaves = edges.any(|edge| !around.contains(edge.target.index()));
            block.terminator.condition().filter(|_| leaves)
        })
    }

    /// What a block's parameter takes on each edge into it.
    pub fn arguments(&self, block: usize, position: usize) -> impl Iterator<Item = Value> {
        self.flow.incoming[block].iter().map(move |from| {
            self.function.blocks[from.block].terminator.edges()[from.edge].args[position]
        })
    }

    /// The roots and all that they depend on, the nearest first.
    pub fn slice(&self, roots: impl IntoIterator<Item = Value>, depth: Depth) -> Vec<Value> {
        let mut seen = FxHashSet::default();
        let mut all: Vec<_> = roots.into_iter().filter(|root| seen.insert(*root)).collect();
        let (mut next, mut found) = (0, Vec::new());
        while let Some(&value) = all.get(next) {
            self.add_dependences(value, depth, &mut found);
            all.extend(found.drain(..).filter(|value| seen.insert(*value)));
            next += 1;
        }
        all
    }

    fn add_dependences(&self, value: Value, depth: Depth, found: &mut Vec<Value>) {
        let conditions = |guards: &[Guard]| -> Vec<Value> {
            guards.iter().filter_map(|guard| self.condition(guard.block)).collect()
        };
        if let Some(load) = self.load(value) {
            let writes = match load.access.target {
                Target::Variable(variable) => self.writes.get(&variable),
                _ => None,
            };
            let is_counted = load.access.kind.is_atomic() && depth >= Depth::Bounds;
            found.extend(load.data());
            found.extend(load.address().iter().filter(|_| depth >= Depth::Addresses));
            if is_counted {
                found.extend(conditions(&self.all_guards(load.block)));
            }
            for write in writes.into_iter().flatten().map(|&at| &self.accesses[at]) {
                found.extend(write.data());
                if depth >= Depth::Choices {
                    found.extend(write.address());
                    found.extend(conditions(self.guards(write.block)));
                }
            }
            return;
        }
        match self.definition(value) {
            Definition::Constant(_) | Definition::Undefined => {}
            Definition::Result { instruction, .. } => {
                let is_select = matches!(instruction.kind, Kind::Op(op) if op.is_select());
                found.extend(&instruction.args[usize::from(is_select && depth < Depth::Choices)..]);
            }
            Definition::Parameter { block, position } => {
                found.extend(self.arguments(block, position));
                match self.flow.loop_at(block) {
                    Some(around) if depth >= Depth::Bounds => found.extend(self.exits(around)),
                    None if depth >= Depth::Choices => {
                        let between = self.flow.dominator[block]..block;
                        found.extend(between.filter_map(|block| self.condition(block)));
                    }
                    _ => {}
                }
            }
        }
    }

    /// By how much a value grows when a built-in grows by one, in the first pass of every loop.
    /// `None` unless that is a constant. `known` may give the values of loads.
    pub fn slope(
        &self,
        value: Value,
        by: Builtin,
        known: &dyn Fn(Value) -> Option<u32>,
    ) -> Option<f64> {
        // In the order of definition, so that the operands of each value come before it.
        let slice: FxHashSet<_> = self.slice([value], Depth::Addresses).into_iter().collect();
        let defined = self.function.blocks.iter().flat_map(|block| block.definitions());
        let mut slopes = FxHashMap::<Value, Option<f64>>::default();
        for each in defined.filter(|each| slice.contains(each)) {
            let of = |operand: Value| slopes.get(&operand).copied().unwrap_or(Some(0.0));
            let number = |operand: Value| {
                let bits = self.function.values.bits(operand).map(|bits| bits as u32);
                bits.or_else(|| known(self.original(operand))).map(|bits| f64::from(bits as i32))
            };
            let product = |a: Value, b: Value| match (of(a)?, of(b)?) {
                (0.0, 0.0) => Some(0.0),
                (slope, 0.0) => Some(slope * number(b)?),
                (0.0, slope) => Some(slope * number(a)?),
                _ => None,
            };
            let slope = || match self.definition(each) {
                Definition::Parameter { block, position } => {
                    let mut slopes = self.arguments(block, position).map(of);
                    let first = slopes.next()?;
                    let is_header = self.flow.loop_at(block).is_some();
                    first.filter(|_| is_header || slopes.all(|other| other == first))
                }
                Definition::Result { instruction, .. } => {
                    match (instruction.kind, &instruction.args[..]) {
                        (Kind::Builtin(builtin), _) => Some(f64::from(u8::from(builtin == by))),
                        (_, args) if args.iter().all(|&arg| of(arg) == Some(0.0)) => Some(0.0),
                        (Kind::Keep | Kind::Recall(_), &[a]) => of(a),
                        (Kind::Op(Op::Add), &[a, b]) => Some(of(a)? + of(b)?),
                        (Kind::Op(Op::Sub), &[a, b]) => Some(of(a)? - of(b)?),
                        (Kind::Op(Op::Mul), &[a, b]) => product(a, b),
                        (Kind::Op(Op::MulAdd), &[a, b, c]) => Some(product(a, b)? + of(c)?),
                        (Kind::Op(Op::Shl), &[a, b]) => Some(of(a)? * number(b)?.exp2()),
                        (Kind::Op(Op::UShr | Op::SShr), &[a, b]) => {
                            Some(of(a)? / number(b)?.exp2())
                        }
                        (Kind::Op(Op::UDiv | Op::SDiv), &[a, b]) => Some(of(a)? / number(b)?),
                        _ => None,
                    }
                }
                _ => Some(0.0),
            };
            let slope = slope();
            slopes.insert(each, slope);
        }
        slopes.get(&value).copied().unwrap_or(Some(0.0)).filter(|slope| slope.is_finite())
    }
}

/// By block, the edges on which it is control dependent: it post-dominates the edge's target, but
/// not the branch.
fn control_dependence(function: &Function, flow: &Flow) -> Vec<Vec<Guard>> {
    let after = post_dominators(function, flow);
    let end = function.blocks.len();
    let mut guards = vec![Vec::new(); end];
    let branches = function.blocks.iter().enumerate();
    for (block, contents) in branches.filter(|(_, it)| it.terminator.condition().is_some()) {
        for (edge, target) in contents.terminator.edges().iter().enumerate() {
            let mut dependent = target.target.index();
            while dependent != after[block] && dependent != end {
                guards[dependent].push(Guard { block, edge });
                dependent = after[dependent];
            }
        }
    }
    guards
}

/// The immediate post-dominator of each block, by the iteration of Cooper, Harvey and Kennedy.
/// The index one past the last block stands for the end, to which endless loops are taken to lead.
fn post_dominators(function: &Function, flow: &Flow) -> Vec<usize> {
    let end = function.blocks.len();
    let successors = |block: usize| {
        function.blocks[block].terminator.edges().iter().map(|edge| edge.target.index())
    };
    // Number the blocks in the order in which a search backwards from the end finds them.
    let (mut order, mut number) = (Vec::new(), vec![usize::MAX; end + 1]);
    let mut parent = vec![end; end + 1];
    number[end] = 0;
    let returns = (0..end).rev().filter(|&block| successors(block).next().is_none());
    let mut is_exit = vec![false; end];
    for exit in returns.chain((0..end).rev()) {
        is_exit[exit] |= number[exit] == usize::MAX;
        let mut stack = vec![(exit, end)];
        while let Some((block, from)) = stack.pop() {
            if number[block] == usize::MAX {
                order.push(block);
                (number[block], parent[block]) = (order.len(), from);
                stack.extend(flow.incoming[block].iter().map(|edge| (edge.block, block)));
            }
        }
    }
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in order.iter().filter(|&&block| !is_exit[block]) {
            let common = successors(block).fold(parent[block], |mut a, mut b| {
                while a != b {
                    if number[a] > number[b] { a = parent[a] } else { b = parent[b] }
                }
                a
            });
            has_changed |= std::mem::replace(&mut parent[block], common) != common;
        }
    }
    parent
}
