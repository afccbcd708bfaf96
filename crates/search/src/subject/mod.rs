//! What the search knows of a job before it runs anything: its open inputs, and where they flow.

mod discover;
mod roles;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_job::{Binding, DeclaredResource, Extent, Fill, Holds, Inputs, Outline};
use warpscope_job::{Series, WrittenDispatch};
use warpscope_kernel::dependence::{Accessing, Definition, Dependence, Depth};
use warpscope_kernel::{Builtin, Class, Kernel, Kind, Storage, Type, Value};
use warpscope_memory::Dimension;

use crate::variable::{Assignment, Input, Variable, VariableId, number};

const CUBE_FACES: u32 = 6;

/// A value in the kernel of one dispatch step.
pub type Node = (usize, Value);

pub struct Code<'a> {
    pub written: &'a WrittenDispatch,
    pub kernel: &'a Arc<Kernel>,
    pub graph: Rc<Dependence<'a>>,
    /// By axis.
    pub groups: [Option<VariableId>; 3],
}

pub struct Resource {
    pub declared: DeclaredResource,
    /// By axis.
    pub extent: [Option<VariableId>; 3],
    /// A shader fetches from its mip levels, or counts them.
    pub needs_mips: bool,
    /// Only the search's own device address leads to it.
    pub is_made_up: bool,
}

/// What a load from a resource or a uniform block may see.
#[derive(Clone, Default)]
struct Sources {
    variables: Vec<VariableId>,
    /// What shaders store there.
    stored: Vec<Node>,
}

pub struct Subject<'a> {
    /// By dispatch step.
    pub codes: Vec<Code<'a>>,
    pub resources: Vec<Resource>,
    pub variables: Vec<Variable>,
    sources: FxHashMap<Node, Sources>,
}

/// What makes a value differ between invocations or between passes of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    Local,
    Group(u8),
    /// A value that a loop carries.
    Counter(Value),
    /// What an atomic returns.
    Ticket(Value),
}

/// All that some values depend on.
#[derive(Default)]
pub struct Slice {
    /// The nearest first.
    pub variables: Vec<VariableId>,
    /// Those within the dispatch where the slice starts.
    pub roots: BTreeSet<Root>,
    pub nodes: Vec<Node>,
}

impl Slice {
    pub fn has_id(&self) -> bool {
        self.roots.iter().any(|root| !matches!(root, Root::Counter(_)))
    }
}

impl<'a> Subject<'a> {
    /// `kernels` has one for each dispatch of the outline.
    pub fn new(outline: &'a Outline, kernels: &'a [Arc<Kernel>]) -> Self {
        let mut graphs = FxHashMap::default();
        let code = |(written, kernel): (&'a WrittenDispatch, &'a Arc<Kernel>)| {
            let graph = || Rc::new(Dependence::of(&kernel.function));
            let graph = graphs.entry(Arc::as_ptr(kernel)).or_insert_with(graph).clone();
            Code { written, kernel, graph, groups: [None; 3] }
        };
        let resource = |declared: &DeclaredResource| Resource {
            declared: declared.clone(),
            extent: [None; 3],
            needs_mips: false,
            is_made_up: false,
        };
        let mut subject = Self {
            codes: outline.dispatches.iter().zip(kernels).map(code).collect(),
            resources: outline.resources.iter().map(resource).collect(),
            variables: Vec::new(),
            sources: FxHashMap::default(),
        };
        subject.discover(&outline.filled);
        subject.learn_roles();
        subject.settle_quorums();
        subject
    }

    /// The resources that are bound to a kernel's variable, each with the byte where the range starts.
    pub fn bound(
        &self,
        dispatch: usize,
        variable: warpscope_kernel::VariableId,
    ) -> &'a [(usize, u64)] {
        let Code { written, kernel, .. } = self.codes[dispatch];
        match kernel.function.variable(variable).storage {
            Storage::Resource(id) => match &written.bindings[id.0 as usize] {
                Binding::Resources(resources) => resources,
                Binding::Uniforms { .. } => &[],
            },
            _ => &[],
        }
    }

    /// Follows values back to the open inputs, through the memory that dispatches share too.
    pub fn slice(
        &self,
        dispatch: usize,
        values: impl IntoIterator<Item = Value>,
        depth: Depth,
    ) -> Slice {
        let (mut slice, mut seen) = (Slice::default(), FxHashSet::default());
        let mut pending = vec![(dispatch, values.into_iter().collect::<Vec<_>>())];
        let mut is_first = true;
        while let Some((dispatch, values)) = pending.pop() {
            let mut stored = vec![Vec::new(); self.codes.len()];
            for value in self.codes[dispatch].graph.slice(values, depth) {
                let node = (dispatch, value);
                if !seen.insert(node) {
                    continue;
                }
                slice.nodes.push(node);
                slice.roots.extend(self.root(node).filter(|_| is_first));
                for variable in self.variables_at(node) {
                    if !slice.variables.contains(&variable) {
                        slice.variables.push(variable);
                    }
                }
                let writes = self.sources.get(&node).into_iter().flat_map(|it| &it.stored);
                writes.filter(|it| !seen.contains(it)).for_each(|&(at, it)| stored[at].push(it));
            }
            pending.extend(stored.into_iter().enumerate().filter(|(_, all)| !all.is_empty()));
            is_first = false;
        }
        slice
    }

    fn root(&self, (dispatch, value): Node) -> Option<Root> {
        let graph = &self.codes[dispatch].graph;
        match (graph.builtin(value), graph.definition(value)) {
            (Some(Builtin::LocalIndex), _) => Some(Root::Local),
            (Some(Builtin::WorkgroupId(axis)), _) => Some(Root::Group(axis)),
            (_, Definition::Parameter { block, .. }) => {
                graph.flow.loop_at(block).map(|_| Root::Counter(value))
            }
            _ => graph.load(value)?.access.kind.is_atomic().then_some(Root::Ticket(value)),
        }
    }

    /// The variables that a value reads directly.
    fn variables_at(&self, node @ (dispatch, value): Node) -> Vec<VariableId> {
        let code = &self.codes[dispatch];
        let Definition::Result { instruction, position, .. } = code.graph.definition(value) else {
            return Vec::new();
        };
        match instruction.kind {
            Kind::Builtin(Builtin::WorkgroupId(axis) | Builtin::WorkgroupCount(axis)) => {
                code.groups[usize::from(axis)].into_iter().collect()
            }
            Kind::BufferBytes(variable) | Kind::ImageSize(variable) => {
                // The fourth result counts the mip levels, which follow from the width.
                let extent = |&(at, _): &(usize, u64)| self.resources[at].extent[position % 3];
                self.bound(dispatch, variable).iter().filter_map(extent).collect()
            }
            _ => self.sources.get(&node).map_or(Vec::new(), |it| it.variables.clone()),
        }
    }

    /// The comparisons of which a condition is made, through logic, merges and subgroup votes.
    pub fn comparisons(&self, dispatch: usize, condition: Value) -> Vec<Value> {
        let graph = &self.codes[dispatch].graph;
        let (mut found, mut seen, mut pending) =
            (Vec::new(), FxHashSet::default(), vec![condition]);
        while let Some(value) = pending.pop().map(|value| graph.original(value)) {
            if !seen.insert(value) {
                continue;
            }
            let is_logic = |value: &&Value| graph.function.values.type_of(**value) == Type::Bool;
            match (graph.operation(value), graph.definition(value)) {
                (Some((op, _)), _) if op.is_comparison() => found.push(value),
                (_, Definition::Result { instruction, .. }) => {
                    pending.extend(instruction.args.iter().filter(is_logic));
                }
                (_, Definition::Parameter { block, position }) => {
                    pending.extend(graph.arguments(block, position));
                    let between = graph.flow.dominator[block]..block;
                    pending.extend(between.filter_map(|block| graph.condition(block)));
                }
                _ => {}
            }
        }
        found
    }

    /// The comparisons that guard an access and can keep its address in range: all that varies in
    /// them varies in the address too. `id < n` limits `data[id]`, but not `tile[local_id]`.
    pub fn limiting(&self, dispatch: usize, accessing: &Accessing<'_>) -> Vec<Value> {
        let graph = &self.codes[dispatch].graph;
        let roots =
            |values: &[Value]| self.slice(dispatch, values.to_vec(), Depth::Addresses).roots;
        let in_address = roots(accessing.address());
        let conditions = graph.all_guards(accessing.block).into_iter();
        let conditions = conditions.filter_map(|guard| graph.condition(guard.block));
        let mut all: Vec<_> = conditions.flat_map(|it| self.comparisons(dispatch, it)).collect();
        all.sort_unstable();
        all.dedup();
        all.retain(|&comparison| {
            let own = roots(&[comparison]);
            !own.is_empty() && own.is_subset(&in_address)
        });
        all
    }

    /// The blocks that write what other invocations can see, each with the comparisons of open data
    /// that decide whether it runs.
    pub fn sieves(&self, dispatch: usize) -> Vec<(usize, Vec<Value>)> {
        let graph = &self.codes[dispatch].graph;
        let writes = graph.accesses.iter();
        let writes =
            writes.filter(|it| it.access.kind.may_write() && it.access.class != Class::Private);
        let blocks: BTreeSet<_> = writes.map(|it| it.block).collect();
        let mut by_condition = FxHashMap::default();
        let of_data = |condition: Value| {
            let mut all = self.comparisons(dispatch, condition);
            all.retain(|&it| {
                let variables = self.slice(dispatch, [it], Depth::Operands).variables;
                variables.iter().any(|&id| self.variables[id].is_many)
            });
            all
        };
        let mut all = Vec::new();
        for block in blocks {
            let mut comparisons = BTreeSet::<Value>::new();
            for it in graph.all_guards(block).into_iter().filter_map(|it| graph.condition(it.block))
            {
                comparisons.extend(&*by_condition.entry(it).or_insert_with(|| of_data(it)));
            }
            all.extend((!comparisons.is_empty()).then(|| (block, Vec::from_iter(comparisons))));
        }
        all
    }

    /// Whether the shader takes care of this size at an access: the size guards it, or is part of
    /// its address. An overrun there is no reason to grow the resource.
    pub fn minds_size(&self, dispatch: usize, accessing: &Accessing<'_>, size: VariableId) -> bool {
        let values = self.limiting(dispatch, accessing).into_iter();
        let values = values.chain(accessing.address().iter().copied());
        self.slice(dispatch, values, Depth::Bounds).variables.contains(&size)
    }

    pub fn groups(&self, dispatch: usize, values: &Assignment) -> [u32; 3] {
        let code = &self.codes[dispatch];
        [0, 1, 2].map(|axis| whole(code.groups[axis], values).unwrap_or(code.written.groups[axis]))
    }

    pub fn extent(&self, resource: usize, values: &Assignment) -> Extent {
        let Resource { declared, extent, needs_mips, .. } = &self.resources[resource];
        let mut size =
            [0, 1, 2].map(|axis| whole(extent[axis], values).unwrap_or(declared.extent[axis]));
        if matches!(declared.holds, Holds::Texels(Some(image), _) if image.dimension == Dimension::Cube)
        {
            let side = size[0].max(size[1]);
            size = [side, side, size[2].next_multiple_of(CUBE_FACES)];
        }
        Extent { size, mips: *needs_mips }
    }

    /// The values of the chosen variables, as flags would give them.
    pub fn inputs(&self, values: &Assignment, is_chosen: impl Fn(VariableId) -> bool) -> Inputs {
        let mut inputs = Inputs::default();
        let any = |ids: &[Option<VariableId>; 3]| ids.iter().flatten().any(|&id| is_chosen(id));
        for (dispatch, code) in self.codes.iter().enumerate().filter(|(_, it)| any(&it.groups)) {
            match self.codes.len() {
                1 if code.written.number == 1 => {
                    inputs.groups = Some(self.groups(dispatch, values))
                }
                _ => inputs.step_groups.push((code.written.number, self.groups(dispatch, values))),
            }
        }
        let (mut missing, mut exact) = (Vec::new(), Vec::new());
        for (id, (variable, series)) in self.variables.iter().zip(values).enumerate() {
            let is_absent = |path: &str| missing.iter().any(|name: &&str| path.starts_with(*name));
            let is_left = !is_chosen(id)
                || matches!(&variable.input, Input::Fill { path, .. } if is_absent(path));
            if let Some(target) = variable.role.points_to
                && (is_left || !matches!(series, Series::Address(_)))
            {
                missing.push(self.resources[target].declared.name.as_str());
            }
            match &variable.input {
                _ if is_left => {}
                Input::Uniform(keys) => inputs.uniforms.extend(keys.iter().map(|(at, key)| {
                    let step = format!("@{}", self.codes[*at].written.number);
                    (
                        key.clone() + if self.codes.len() > 1 { &step } else { "" },
                        series.to_string(),
                    )
                })),
                Input::Fill { path, .. } => {
                    let fills = if variable.is_many { &mut inputs.fills } else { &mut exact };
                    fills.push(Fill { path: path.clone(), series: series.clone() });
                }
                Input::Groups { .. } | Input::Extent { .. } => {}
            }
        }
        inputs.fills.extend(exact);
        for (at, resource) in self.resources.iter().enumerate() {
            let name = &resource.declared.name;
            let exists = resource.is_made_up && !missing.contains(&name.as_str());
            if exists || (!resource.is_made_up && any(&resource.extent)) {
                inputs.extents.push((name.clone(), self.extent(at, values)));
            }
        }
        inputs
    }
}

fn whole(variable: Option<VariableId>, values: &Assignment) -> Option<u32> {
    Some(number(&values[variable?])? as u32)
}
