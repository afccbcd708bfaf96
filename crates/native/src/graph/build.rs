//! Adds nodes to a graph. One without effects is made only once, and outside every loop that does
//! not change its operands.

use rustc_hash::FxHashMap;
use warpscope_ops::Primitive;

use super::*;

/// A stretch of code. What it computes can be reused in the scopes below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope(usize);

type Key = (Kind, [Value; 4]);

/// The code of a loop that is still being built, or of all that is outside loops.
struct Level {
    nodes: Vec<Node>,
    /// The scope in which the next level began.
    scope: Scope,
}

pub(crate) struct Builder {
    pub graph: Graph,
    /// In a vector.
    pub lanes: usize,
    levels: Vec<Level>,
    /// By value: the loops around it, and what computes it if that has no effect.
    facts: Vec<(usize, Option<Key>)>,
    /// Vectors in which only some bits may be set.
    pub narrow: FxHashMap<Value, u32>,
    constants: FxHashMap<(Class, Source), Value>,
    tables: FxHashMap<Pattern, u32>,
    computed: FxHashMap<Key, (Value, Scope)>,
    /// By scope: its parent, and whether it is the current one or above it.
    scopes: Vec<(Scope, bool)>,
    scope: Scope,
    /// Cold code keeps its nodes to itself.
    is_cold: bool,
}

fn padded(args: &[Value]) -> [Value; 4] {
    std::array::from_fn(|at| args.get(at).copied().unwrap_or(Value::NONE))
}

impl Builder {
    pub fn new(lanes: usize) -> Self {
        let (nodes, tables, is_flow) = Default::default();
        Self {
            graph: Graph { nodes, values: vec![(Class::Scalar, Source::Absent)], tables, is_flow },
            lanes,
            levels: vec![Level { nodes: Vec::new(), scope: Scope(0) }],
            facts: vec![(0, None)],
            narrow: FxHashMap::default(),
            constants: FxHashMap::default(),
            tables: FxHashMap::default(),
            computed: FxHashMap::default(),
            scopes: vec![(Scope(0), true)],
            scope: Scope(0),
            is_cold: false,
        }
    }

    pub fn finish(mut self) -> Graph {
        self.graph.nodes = self.levels.swap_remove(0).nodes;
        self.graph.clean();
        self.graph
    }

    /// How many loops are open.
    pub fn depth(&self) -> usize {
        self.levels.len() - 1
    }

    fn value(&mut self, class: Class, source: Source, depth: usize) -> Value {
        self.graph.values.push((class, source));
        self.facts.push((depth, None));
        Value(self.facts.len() as u32 - 1)
    }

    /// A value that no node computes.
    pub fn given(&mut self, class: Class, source: Source) -> Value {
        if let Some(&known) = self.constants.get(&(class, source)) {
            return known;
        }
        let moves = matches!(source, Source::Resident(Base::Strip, _) | Source::Base(Base::Strip));
        let value = self.value(class, source, moves.into());
        self.constants.insert((class, source), value);
        value
    }

    pub fn immediate(&mut self, word: u32) -> Value {
        self.given(Class::Scalar, Source::Immediate(word))
    }

    pub fn splat(&mut self, word: u32) -> Value {
        self.given(Class::Vector, Source::Splat(u64::from(word) << 32 | u64::from(word)))
    }

    pub fn table(&mut self, word: impl Fn(usize) -> u32) -> Value {
        let pattern: Pattern = std::array::from_fn(|lane| word(lane % self.lanes));
        if pattern == [pattern[0]; WIDEST] {
            return self.splat(pattern[0]);
        }
        let position = *self.tables.entry(pattern).or_insert_with(|| {
            self.graph.tables.push(pattern);
            self.graph.tables.len() as u32 - 1
        });
        self.given(Class::Vector, Source::Table(position))
    }

    pub fn base(&mut self, base: Base) -> Value {
        self.given(Class::Scalar, Source::Base(base))
    }

    /// What is computed from a variable is reused as if it were constant. So while any scope that
    /// has read it is open, it may change only for the next pass of the loop at this depth.
    pub fn variable(&mut self, class: Class, depth: usize) -> Value {
        self.value(class, Source::Variable, depth)
    }

    /// The node that computes a value, if that has no effect.
    pub fn definition(&self, value: Value) -> Option<Key> {
        self.facts[value.index()].1
    }

    /// A node without effects.
    pub fn pure(&mut self, kind: Kind, class: Class, args: &[Value]) -> Value {
        let key = (kind, padded(args));
        if let Some(simpler) = self.fold(kind, key.1) {
            return simpler;
        }
        if let Some(&(known, scope)) = self.computed.get(&key)
            && self.scopes[scope.0].1
        {
            return known;
        }
        let needed = args.iter().map(|arg| self.facts[arg.index()].0).max().unwrap_or(0);
        let depth = if self.is_cold { self.depth() } else { needed.min(self.depth()) };
        let scope = if depth == self.depth() { self.scope } else { self.levels[depth].scope };
        let result = self.value(class, Source::Node, depth);
        self.facts[result.index()].1 = Some(key);
        self.levels[depth].nodes.push(Node { kind, result, args: key.1 });
        self.computed.insert(key, (result, scope));
        result
    }

    /// A node that stays where it is, and is not reused.
    pub fn pinned(&mut self, kind: Kind, class: Class, args: &[Value]) -> Value {
        let result = self.value(class, Source::Node, self.depth());
        self.push(kind, result, args);
        result
    }

    /// A node whose result is a variable, or that has none.
    pub fn push(&mut self, kind: Kind, result: Value, args: &[Value]) {
        let depth = self.depth();
        self.levels[depth].nodes.push(Node { kind, result, args: padded(args) });
    }

    pub fn assign(&mut self, variable: Value, value: Value) {
        if variable != value {
            self.push(Kind::Copy, variable, &[value]);
        }
    }

    pub fn lanewise(&mut self, op: Primitive, args: &[Value]) -> Value {
        self.pure(Kind::Lanewise(op), Class::Vector, &args[..op.operands()])
    }

    pub fn shuffle(&mut self, shuffle: Shuffle, args: &[Value]) -> Value {
        self.pure(Kind::Shuffle(shuffle), Class::Vector, args)
    }

    pub fn permute(&mut self, words: Value, position: impl Fn(usize) -> usize) -> Value {
        if (0..self.lanes).all(|lane| position(lane) == lane) {
            return words;
        }
        let positions = self.table(|lane| position(lane) as u32);
        self.shuffle(Shuffle::Permute, &[words, positions])
    }

    pub fn scalar(&mut self, op: ScalarOp, args: &[Value]) -> Value {
        self.pure(Kind::Scalar(op), Class::Scalar, args)
    }

    pub fn scalar_with(&mut self, op: ScalarOp, a: Value, word: u32) -> Value {
        let word = self.immediate(word);
        self.scalar(op, &[a, word])
    }

    pub fn lane(&mut self, vector: Value, lane: usize) -> Value {
        if let Source::Resident(base, offset) = self.graph.source(vector) {
            let at = Address::at(self.base(base), offset).plus(4 * lane);
            return self.load_constant(Form::Scalar(4), at);
        }
        let moved = if lane == 0 { vector } else { self.permute(vector, |_| lane) };
        self.scalar(ScalarOp::FirstLane, &[moved])
    }

    pub fn load(&mut self, form: Form, at: Address) -> Value {
        self.load_into(form, at, Value::NONE)
    }

    pub fn load_into(&mut self, form: Form, at: Address, rest: Value) -> Value {
        self.pinned(Kind::Load(form, at.scale, at.offset), form.class(), &[at.base, at.index, rest])
    }

    /// From memory that does not change, and that may be read wherever the address is known.
    pub fn load_constant(&mut self, form: Form, at: Address) -> Value {
        self.pure(Kind::Load(form, at.scale, at.offset), form.class(), &[at.base, at.index])
    }

    pub fn store(&mut self, form: Form, at: Address, value: Value) {
        self.store_masked(form, at, value, Value::NONE);
    }

    pub fn store_masked(&mut self, form: Form, at: Address, value: Value, mask: Value) {
        let args = [at.base, at.index, value, mask];
        self.push(Kind::Store(form, at.scale, at.offset), Value::NONE, &args);
    }

    /// For a detour within one step, or for leaving the code altogether.
    pub fn label(&mut self) -> Label {
        self.graph.is_flow.push(false);
        Label(self.graph.is_flow.len() as u32 - 1)
    }

    pub fn flow_label(&mut self) -> Label {
        let label = self.label();
        self.graph.is_flow[label.0 as usize] = true;
        label
    }

    pub fn place(&mut self, label: Label) {
        self.push(Kind::Label(label), Value::NONE, &[]);
    }

    pub fn jump(&mut self, label: Label) {
        self.push(Kind::Jump(label), Value::NONE, &[]);
    }

    pub fn branch(&mut self, condition: Condition, [a, b]: [Value; 2], label: Label) {
        match self.decide(condition, a, b) {
            Some(true) => self.jump(label),
            Some(false) => {}
            None => self.push(Kind::Branch(condition, label), Value::NONE, &[a, b]),
        }
    }

    /// Branches if a scalar's being other than zero is as `wanted`.
    pub fn branch_on(&mut self, truth: Value, wanted: bool, label: Label) {
        let (condition, args) = match self.definition(truth) {
            Some((Kind::Scalar(ScalarOp::Compare(condition)), [a, b, ..])) => (condition, [a, b]),
            _ => (Condition::Unequal, [truth, self.immediate(0)]),
        };
        self.branch(if wanted { condition } else { condition.inverse() }, args, label);
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    /// Starts a scope below one whose code has run whenever this does.
    pub fn open_scope(&mut self, parent: Scope) {
        self.scopes.push((parent, false));
        self.return_to(Scope(self.scopes.len() - 1));
    }

    pub fn return_to(&mut self, scope: Scope) {
        let mut common = scope;
        while !self.scopes[common.0].1 {
            common = self.scopes[common.0].0;
        }
        for (mut next, is_open) in [(self.scope, false), (scope, true)] {
            while next != common {
                self.scopes[next.0].1 = is_open;
                next = self.scopes[next.0].0;
            }
        }
        self.scope = scope;
    }

    /// The caller places the loop's labels and jumps.
    pub fn open_loop(&mut self) {
        let (depth, scope) = (self.depth(), self.scope);
        self.levels[depth].scope = scope;
        self.levels.push(Level { nodes: Vec::new(), scope });
        self.open_scope(scope);
        self.push(Kind::Enter(Section::Loop), Value::NONE, &[]);
    }

    pub fn close_loop(&mut self) {
        self.push(Kind::Leave(Section::Loop), Value::NONE, &[]);
        let mut inner = self.levels.pop().expect("a loop is open").nodes;
        let outer = self.levels.last_mut().expect("a loop is open");
        outer.nodes.append(&mut inner);
        let scope = outer.scope;
        self.return_to(scope);
    }

    /// Starts cold code at a label. Returns what `close_cold` needs.
    pub fn open_cold(&mut self, label: Label) -> (Scope, bool) {
        let before = (self.scope, std::mem::replace(&mut self.is_cold, true));
        self.open_scope(self.scope);
        self.push(Kind::Enter(Section::Cold), Value::NONE, &[]);
        self.place(label);
        before
    }

    /// The cold code goes on with what follows it.
    pub fn close_cold(&mut self, (scope, was_cold): (Scope, bool)) {
        let back = self.label();
        self.jump(back);
        self.push(Kind::Leave(Section::Cold), Value::NONE, &[]);
        self.place(back);
        self.return_to(scope);
        self.is_cold = was_cold;
    }
}

impl Form {
    fn class(self) -> Class {
        if matches!(self, Self::Scalar(_)) { Class::Scalar } else { Class::Vector }
    }
}
