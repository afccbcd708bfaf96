//! Finds the variables: the workgroup counts, the sizes, and each member that a shader reads.

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_job::{Binding, DeclaredResource, Holds, Member, path_covers, uniform_key};
use warpscope_kernel::dependence::{Accessing, Definition};
use warpscope_kernel::{Builtin, Kind, MemoryShape, Op, Storage, Target, Type, Value};
use warpscope_shader::{Layout, Scalar};

use super::{Node, Resource, Sources, Subject};
use crate::variable::{Input, Role, Variable, VariableId};

/// How many device addresses deep the made-up buffers go. The last ones are null.
const POINTER_DEPTH: usize = 3;

/// A member of a resource or of a uniform block that some shader touches.
struct Place {
    /// `None` in a uniform block.
    resource: Option<usize>,
    /// As a fill would name it.
    path: String,
    variable: Option<VariableId>,
    stored: Vec<Node>,
    synchronises: bool,
}

struct Discovery<'s, 'a> {
    subject: &'s mut Subject<'a>,
    filled: &'s [String],
    places: Vec<Place>,
    by_path: FxHashMap<(Option<usize>, String), usize>,
    /// The places that each load reads.
    reads: FxHashMap<Node, Vec<usize>>,
}

/// One scalar of an access.
#[derive(Clone, Copy)]
struct Touch<'a> {
    dispatch: usize,
    accessing: Accessing<'a>,
    part: usize,
}

impl Subject<'_> {
    pub(super) fn discover(&mut self, filled: &[String]) {
        for dispatch in 0..self.codes.len() {
            self.add_groups(dispatch);
        }
        for resource in 0..self.resources.len() {
            self.add_extent(resource);
        }
        let (places, by_path, reads) = Default::default();
        let mut discovery = Discovery { subject: self, filled, places, by_path, reads };
        for dispatch in 0..discovery.subject.codes.len() {
            let graph = discovery.subject.codes[dispatch].graph.clone();
            graph.accesses.iter().for_each(|it| discovery.add_bound(dispatch, *it));
            for _ in 0..POINTER_DEPTH {
                graph.accesses.iter().for_each(|it| discovery.add_addressed(dispatch, *it));
            }
            discovery.subject.find_mips(dispatch);
        }
        discovery.link();
    }

    fn add_variable(
        &mut self,
        name: String,
        input: Input,
        scalar: Scalar,
        is_many: bool,
    ) -> VariableId {
        self.variables.push(Variable {
            name,
            input,
            scalar,
            is_many,
            offset: 0,
            role: Role::default(),
        });
        self.variables.len() - 1
    }

    fn add_groups(&mut self, dispatch: usize) {
        let (written, kernel) = (self.codes[dispatch].written, self.codes[dispatch].kernel);
        for axis in (0..3).filter(|_| written.groups_are_open) {
            let id = Kind::Builtin(Builtin::WorkgroupId(axis as u8));
            if written.groups[axis] > 1 || kernel.function.instructions().any(|it| it.kind == id) {
                let mut name = format!("the workgroup count in {}", ["x", "y", "z"][axis]);
                if self.codes.len() > 1 {
                    name = format!("{name} of {}", written.origin.label);
                }
                let variable =
                    self.add_variable(name, Input::Groups { dispatch, axis }, Scalar::U32, false);
                self.codes[dispatch].groups[axis] = Some(variable);
            }
        }
    }

    fn add_extent(&mut self, resource: usize) {
        let declared = self.resources[resource].declared.clone();
        let words: &[&str] = match declared.holds {
            _ if !declared.extent_is_open => &[],
            Holds::Elements(_) => &["length"],
            Holds::Texels(image, _) => {
                let axes = image.map_or(2, |it| it.dimension.axes() + usize::from(it.arrayed));
                &["width", "height", "depth"][..axes.min(3)]
            }
        };
        for (axis, word) in words.iter().enumerate() {
            let name = format!("the {word} of `{}`", declared.name);
            let variable =
                self.add_variable(name, Input::Extent { resource, axis }, Scalar::U32, false);
            self.resources[resource].extent[axis] = Some(variable);
        }
    }

    fn find_mips(&mut self, dispatch: usize) {
        let kernel = self.codes[dispatch].kernel;
        let function = &kernel.function;
        for instruction in function.instructions() {
            let is_deeper = |at: usize| function.values.bits(instruction.args[at]) != Some(0);
            let access = function.site_of(instruction).and_then(|(_, site)| site.access());
            let variable = match (instruction.kind, access.map(|it| (it.target, &it.shape))) {
                (Kind::ImageSize(variable), _)
                    if is_deeper(1)
                        || kernel.registers[instruction.results[3].index()].is_some() =>
                {
                    variable
                }
                (_, Some((Target::Variable(variable), warpscope_kernel::Shape::Texel)))
                    if is_deeper(4) =>
                {
                    variable
                }
                _ => continue,
            };
            for &(resource, _) in self.bound(dispatch, variable) {
                self.resources[resource].needs_mips = true;
            }
        }
    }
}

impl<'a> Discovery<'_, 'a> {
    /// Each scalar that an access writes, or loads and uses.
    fn touches(&self, dispatch: usize, accessing: Accessing<'a>) -> Vec<Touch<'a>> {
        let (results, kernel) =
            (&accessing.instruction.results, self.subject.codes[dispatch].kernel);
        let parts = accessing.access.memory().map_or(4, |shape| shape.parts.len());
        let is_used = |part: &usize| {
            accessing.access.kind.may_write()
                || results.get(*part).is_some_and(|it| kernel.registers[it.index()].is_some())
        };
        (0..parts).filter(is_used).map(|part| Touch { dispatch, accessing, part }).collect()
    }

    /// The byte offset of a scalar where every variable index is zero, and those indices' strides.
    fn position(&self, touch: Touch<'_>, shape: &MemoryShape) -> (u64, Vec<u32>) {
        let values = &self.subject.codes[touch.dispatch].kernel.function.values;
        let mut offset = u64::from(shape.offset) + u64::from(shape.parts[touch.part].offset);
        let mut strides = Vec::new();
        for (index, &value) in shape.indices.iter().zip(&touch.accessing.address()[1..]) {
            match values.bits(value) {
                Some(constant) => offset += constant * u64::from(index.stride),
                None => strides.push(index.stride),
            }
        }
        (offset, strides)
    }

    /// The members that a scalar of an access may be, each with an offset at which it is.
    fn members(&self, touch: Touch<'_>, layout: &Layout, start: u64) -> Vec<(Member, u64)> {
        let (offset, strides) = match touch.accessing.access.memory() {
            Some(shape) => self.position(touch, shape),
            None => (0, vec![layout.runtime_array().map_or(4, |array| array.stride)]),
        };
        // A view in other elements than the layout's meets several of its members.
        let is_own = |stride: &u32| layout.runtime_array().is_none_or(|it| it.stride == *stride);
        let first = strides.first().filter(|stride| !is_own(stride));
        let further =
            first.into_iter().flat_map(|&stride| (1..4).map(move |k| k * u64::from(stride)));
        let offsets = [0].into_iter().chain(further).map(|more| start + offset + more);
        let mut all: Vec<(Member, u64)> = Vec::new();
        for (member, offset) in
            offsets.filter_map(|at| Some((Member::at(layout, at, &strides)?, at)))
        {
            if all.iter().all(|(known, _)| *known != member) {
                all.push((member, offset));
            }
        }
        all
    }

    fn add_bound(&mut self, dispatch: usize, accessing: Accessing<'a>) {
        let (written, kernel) =
            (self.subject.codes[dispatch].written, self.subject.codes[dispatch].kernel);
        let Target::Variable(variable) = accessing.access.target else { return };
        let Storage::Resource(id) = kernel.function.variable(variable).storage else { return };
        for touch in self.touches(dispatch, accessing) {
            match &written.bindings[id.0 as usize] {
                Binding::Uniforms { given } => self.add_uniform(touch, id.0 as usize, given),
                Binding::Resources(all) => {
                    all.iter()
                        .for_each(|&(resource, start)| self.add_contents(touch, resource, start));
                }
            }
        }
    }

    fn add_contents(&mut self, touch: Touch<'_>, resource: usize, start: u64) {
        let members = match &self.subject.resources[resource].declared.holds {
            Holds::Elements(layout) => self.members(touch, layout, start),
            Holds::Texels(image, _) => {
                let scalar = image.map_or(Scalar::F32, |image| image.sampled);
                vec![(Member { path: String::new(), scalar, is_many: true }, 0)]
            }
        };
        for (member, offset) in members {
            if let Some(id) = self.add_member(touch, resource, member) {
                self.subject.variables[id].offset = offset;
            }
        }
    }

    fn add_member(
        &mut self,
        touch: Touch<'_>,
        resource: usize,
        member: Member,
    ) -> Option<VariableId> {
        let Resource { declared, is_made_up, .. } = &self.subject.resources[resource];
        let (path, is_untyped) = (format!("{}{}", declared.name, member.path), *is_made_up);
        let is_open = declared.contents_are_open;
        let name = format!("`{}`", path.trim_end_matches("[]"));
        let input = Input::Fill { path: path.clone(), is_untyped };
        let open = is_open.then_some((name, input, member));
        let place = self.add_touch(touch, (Some(resource), path), open);
        self.places[place].variable
    }

    fn add_uniform(&mut self, touch: Touch<'_>, block: usize, given: &[std::ops::Range<u64>]) {
        let shader = &self.subject.codes[touch.dispatch].written.shader;
        let resource = &shader.reflection.resources[block];
        let Some(layout) = resource.kind.layout() else { return };
        for (member, offset) in self.members(touch, layout, 0) {
            if given.iter().any(|bytes| bytes.contains(&offset)) {
                continue;
            }
            let whole = format!("{}{}", resource.display_name(), member.path);
            if self.filled.iter().any(|filled| path_covers(filled, &whole)) {
                continue;
            }
            let key = uniform_key(shader, block, &member.path, offset).filter(|_| !member.is_many);
            let short = member.path.strip_prefix('.').filter(|it| it.len() > 1).unwrap_or(&whole);
            let name = format!("`{}`", key.as_deref().unwrap_or(short).trim_end_matches("[]"));
            // Dispatches share a uniform of the same name and type, as a program would have them.
            let identity = format!("{} {:?}", key.as_ref().unwrap_or(&whole), member.scalar);
            let input = match key {
                Some(_) => Input::Uniform(Vec::new()),
                None => Input::Fill { path: whole, is_untyped: false },
            };
            let place = self.add_touch(touch, (None, identity), Some((name, input, member)));
            let variable =
                self.places[place].variable.map(|id| &mut self.subject.variables[id].input);
            if let (Some(Input::Uniform(keys)), Some(key)) = (variable, key)
                && keys.iter().all(|(dispatch, _)| *dispatch != touch.dispatch)
            {
                keys.push((touch.dispatch, key));
            }
        }
    }

    /// Records that a place is touched. `open` describes its variable, if reading it makes one.
    fn add_touch(
        &mut self,
        Touch { dispatch, accessing, part }: Touch<'_>,
        key: (Option<usize>, String),
        open: Option<(String, Input, Member)>,
    ) -> usize {
        let at = *self.by_path.entry(key.clone()).or_insert(self.places.len());
        if at == self.places.len() {
            let (resource, path) = key;
            self.places.push(Place {
                resource,
                path,
                variable: None,
                stored: Vec::new(),
                synchronises: false,
            });
        }
        let (place, kernel) = (&mut self.places[at], self.subject.codes[dispatch].kernel);
        let mut polls = kernel.facts.waiting_loops.iter().flat_map(|wait| &wait.polls);
        place.synchronises |= accessing.access.kind.is_atomic()
            || polls.any(|&poll| accessing.instruction.kind == Kind::Site(poll));
        let data = accessing.data().get(part).map(|&value| (dispatch, value));
        place.stored.extend(data.filter(|node| !place.stored.contains(node)));
        let result = accessing.instruction.results.get(part);
        let Some(&result) = result.filter(|it| kernel.registers[it.index()].is_some()) else {
            return at;
        };
        let reads = self.reads.entry((dispatch, result)).or_default();
        reads.extend((!reads.contains(&at)).then_some(at));
        let is_filled = self.filled.iter().any(|filled| path_covers(filled, &place.path));
        if let Some((name, input, member)) = open.filter(|_| place.variable.is_none() && !is_filled)
        {
            place.variable =
                Some(self.subject.add_variable(name, input, member.scalar, member.is_many));
        }
        at
    }

    /// An access through a device address touches the buffer that is made up for that address.
    fn add_addressed(&mut self, dispatch: usize, accessing: Accessing<'a>) {
        let (Target::Address, Some(shape)) = (accessing.access.target, accessing.access.memory())
        else {
            return;
        };
        let (loads, is_moved) = self.address_loads(dispatch, accessing.address()[0]);
        let places = loads.into_iter().filter_map(|load| self.reads.get(&(dispatch, load)));
        let pointers: Vec<_> = places.flatten().copied().collect();
        for place in pointers {
            let Some(resource) = self.pointee(place) else { continue };
            for touch in self.touches(dispatch, accessing) {
                let (offset, mut strides) = self.position(touch, shape);
                strides.extend(is_moved.then(|| shape.span()));
                let every = strides.iter().min().map(|stride| (stride / 4).max(1));
                let path = match every {
                    Some(1) if offset < 4 => "[]".to_owned(),
                    Some(every) => format!("[{}::{every}]", offset / 4),
                    None => format!("[{}]", offset / 4),
                };
                let scalar = if self.is_float(touch) { Scalar::F32 } else { Scalar::U32 };
                self.add_member(touch, resource, Member { path, scalar, is_many: every.is_some() });
            }
        }
    }

    /// The loads from which an address starts, and whether arithmetic moves it on.
    fn address_loads(&self, dispatch: usize, address: Value) -> (Vec<Value>, bool) {
        let graph = &self.subject.codes[dispatch].graph;
        let (mut loads, mut is_moved) = (Vec::new(), false);
        let (mut pending, mut seen) = (vec![address], FxHashSet::default());
        while let Some(value) = pending.pop().map(|value| graph.original(value)) {
            match (graph.operation(value), graph.definition(value)) {
                _ if !seen.insert(value) => {}
                (Some((Op::Add64 | Op::Sub64, terms)), _) => {
                    is_moved = true;
                    let loaded = |term: &&Value| graph.load(graph.original(**term)).is_some();
                    pending.push(*terms.iter().find(loaded).unwrap_or(&terms[0]));
                }
                (Some((Op::Select64, [_, yes, no])), _) => pending.extend([yes, no]),
                (Some((Op::Join, &[low, high])), _)
                    if graph.function.values.bits(high).is_none() =>
                {
                    pending.push(low);
                }
                (Some((Op::Low, &[whole])), _) => pending.push(whole),
                (_, Definition::Parameter { block, position }) => {
                    pending.extend(graph.arguments(block, position));
                }
                _ => loads.extend(graph.load(value).map(|_| value)),
            }
        }
        (loads, is_moved)
    }

    /// The made-up buffer behind an open device address.
    fn pointee(&mut self, place: usize) -> Option<usize> {
        let id = self.places[place].variable?;
        let subject = &mut *self.subject;
        if let Some(known) = subject.variables[id].role.points_to {
            return Some(known);
        }
        let variable = &mut subject.variables[id];
        let words = variable.name.split(|c: char| !c.is_alphanumeric() && c != '_');
        let stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        if stem.matches("_target").count() >= POINTER_DEPTH {
            return None;
        }
        // An address in a pair of words is written over both, which only a fill can do.
        if let (Input::Uniform(keys), 4) = (&variable.input, variable.scalar.bytes()) {
            let (dispatch, key) = keys.first()?;
            let blocks = subject.codes[*dispatch].written.shader.reflection.resources.iter();
            let head = key.split(['.', '[']).next()?;
            let mut blocks = blocks.filter(|it| it.aliases.iter().any(|alias| alias == head));
            let path =
                blocks.next().map_or(key.clone(), |it| format!("{}.{key}", it.display_name()));
            variable.input = Input::Fill { path, is_untyped: false };
        }
        let resource = subject.resources.len();
        variable.role.points_to = Some(resource);
        let words = Box::new(Layout::Scalar(Scalar::U32));
        let declared = DeclaredResource {
            name: format!("{stem}_target"),
            holds: Holds::Elements(Layout::Array { element: words, count: None, stride: 4 }),
            extent: [1024, 1, 1],
            extent_is_open: true,
            contents_are_open: true,
            sources: Vec::new(),
        };
        subject.resources.push(Resource {
            declared,
            extent: [None; 3],
            needs_mips: false,
            is_made_up: true,
        });
        subject.add_extent(resource);
        Some(resource)
    }

    /// Whether a loaded word goes straight into arithmetic on floats.
    fn is_float(&self, touch: Touch<'_>) -> bool {
        use Op::*;
        let graph = &self.subject.codes[touch.dispatch].graph;
        let Some(&loaded) = touch.accessing.instruction.results.get(touch.part) else {
            return false;
        };
        let mut users = graph.function.instructions();
        graph.function.values.type_of(loaded) == Type::Word
            && users.any(|user| {
                let Kind::Op(op) = user.kind else { return false };
                matches!(
                    op,
                    FAdd | FSub
                        | FMul
                        | FDiv
                        | Fma
                        | FMulAdd
                        | FMulSub
                        | FSubMul
                        | FMulMul
                        | FAddAdd
                        | FMin
                        | FMax
                        | FLess
                        | FLessEq
                        | FEq
                        | FNe
                        | FToU
                        | FToS
                        | FFloor
                ) && user.args.iter().any(|&arg| graph.original(arg) == loaded)
            })
    }

    /// Works out what each load may see, now that all places are known.
    fn link(self) {
        let Self { subject, places, reads, .. } = self;
        let sources = places.iter().map(|place| {
            let mut sources =
                Sources { variables: place.variable.into_iter().collect(), stored: Vec::new() };
            let Some(resource) = place.resource else { return sources };
            let (copied, mut synchronises) = (&subject.resources[resource].declared.sources, false);
            for other in &places {
                let is_copied = other.resource.is_some_and(|it| copied.contains(&it));
                let is_same = other.resource == place.resource;
                let is_inside = is_same && path_covers(&place.path, &other.path);
                if is_copied || is_inside || (is_same && path_covers(&other.path, &place.path)) {
                    sources.stored.extend(&other.stored);
                    synchronises |= other.synchronises;
                }
                if (is_copied || is_inside) && other.variable != place.variable {
                    sources.variables.extend(other.variable);
                }
            }
            if let Some(id) = place.variable {
                subject.variables[id].role.synchronises = synchronises;
            }
            sources
        });
        let sources: Vec<_> = sources.collect();
        for (node, places) in reads {
            let all = subject.sources.entry(node).or_default();
            for place in places {
                all.variables.extend(&sources[place].variables);
                all.stored.extend(&sources[place].stored);
            }
        }
    }
}
