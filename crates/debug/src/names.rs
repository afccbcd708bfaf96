//! What each name means at a statement.

use spirv::BuiltIn;
use warpscope_commands::Dispatch;
use warpscope_kernel::{Function, Point, Storage, Symbol};
use warpscope_memory::{BufferRange, Descriptor, ImageView};
use warpscope_shader::{Definition, Layout, Resource, ResourceKind, Scalar, suggestion};

use crate::expression::{Binder, Term, parse};
use crate::grid::{Grid, components};
use crate::place::{Home, Place, View, vector};
use crate::spelling::{BUILTINS, Spelling};
use crate::state::State;
use crate::target::{Compiled, Target};
use crate::{Result, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// With the parameters, and the globals that each invocation has for itself.
    Locals,
    Builtins,
    /// With the constants whose names are known.
    Uniforms,
    Shared,
    Resources,
}

impl Scope {
    pub const ALL: [Self; 5] =
        [Self::Locals, Self::Builtins, Self::Uniforms, Self::Shared, Self::Resources];

    pub fn name(self) -> &'static str {
        match self {
            Self::Locals => "Locals",
            Self::Builtins => "Built-ins",
            Self::Uniforms => "Uniforms",
            Self::Shared => "Shared memory",
            Self::Resources => "Resources",
        }
    }
}

/// A whole resource of a job. It goes by its memory's name in every dispatch, whatever is bound.
pub enum Declared {
    Buffer(BufferRange, Layout),
    Image(ImageView),
}

impl Declared {
    pub(crate) fn global(&self) -> Global {
        let (memory, place) = match self {
            Self::Buffer(range, layout) => (range, Place::of_buffer(range, 0, layout)),
            Self::Image(view) => (&view.levels[0].bytes, Place::of_image(view)),
        };
        Global { name: memory.name().to_owned(), scope: None, place }
    }
}

/// A name that holds throughout a dispatch.
pub(crate) struct Global {
    pub name: String,
    /// `None` for another name of something that is listed.
    pub scope: Option<Scope>,
    pub place: Place,
}

/// Where two have one name, the earlier is meant.
pub(crate) fn globals(
    dispatch: &Dispatch,
    declared: &[Declared],
    compiled: &Compiled,
    spelling: Spelling,
) -> Vec<Global> {
    let function = &compiled.marked.kernel().function;
    let mut all: Vec<_> = declared.iter().map(Declared::global).collect();
    let mut add =
        |name: &str, scope, place| all.push(Global { name: name.to_owned(), scope, place });
    for symbol in &function.symbols.globals {
        let place = place_of(function, symbol);
        let scope = if matches!(place.home, Home::Shared) { Scope::Shared } else { Scope::Locals };
        add(&symbol.source.name, Some(scope), place);
    }
    for (resource, bound) in compiled.shader.reflection.resources.iter().zip(&dispatch.bindings) {
        let is_anonymous = compiled.info.anonymous_blocks.contains(&resource.variable);
        add_resource(resource, bound, is_anonymous, &mut add);
    }
    for constant in &compiled.info.constants {
        add(
            &constant.name,
            Some(Scope::Uniforms),
            Place::literal(constant.scalar, &[constant.bits]),
        );
    }
    for (builtin, names) in BUILTINS {
        for (column, name) in names.into_iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let scope = (column == spelling as usize).then_some(Scope::Builtins);
            builtin_place(builtin).into_iter().for_each(|place| add(name, scope, place));
        }
    }
    for (builtin, _) in BUILTINS {
        // As a listing spells it.
        builtin_place(builtin).into_iter().for_each(|it| add(&format!("gl_{builtin:?}"), None, it));
    }
    let words =
        Layout::Array { element: Layout::Scalar(Scalar::U32).into(), count: None, stride: 4 };
    for range in dispatch.addressable.iter().map(|it| &it.range) {
        add(range.name(), None, Place::of_buffer(range, 0, &words));
    }
    all.sort_by_key(|global| global.scope.is_none());
    all
}

fn add_resource(
    resource: &Resource,
    bound: &[Descriptor],
    is_anonymous: bool,
    add: &mut impl FnMut(&str, Option<Scope>, Place),
) {
    use ResourceKind::*;
    let scope = match resource.kind {
        UniformBuffer(_) | PushConstants(_) | LooseUniform { .. } => Scope::Uniforms,
        _ => Scope::Resources,
    };
    let start = if let AtomicCounters { offset, .. } = resource.kind { offset } else { 0 };
    for (index, descriptor) in bound.iter().enumerate() {
        let (place, memory) = match (descriptor, resource.kind.layout()) {
            (Descriptor::Buffer(range), Some(layout)) => {
                (Place::of_buffer(range, start, layout), range)
            }
            (Descriptor::Image(view) | Descriptor::Combined(view, _), _) => {
                (Place::of_image(view), &view.levels[0].bytes)
            }
            _ => continue,
        };
        let name = resource.source_name();
        match &place.layout {
            _ if resource.count != Some(1) && bound.len() > 1 => {
                add(&format!("{name}[{index}]"), Some(scope), place.clone());
            }
            // The members of a stripped binary's block have only numbers.
            Layout::Struct(members) if is_anonymous && !resource.name.is_empty() => {
                let parts = (0..).map_while(|at| place.part(at));
                members.iter().zip(parts).for_each(|(it, part)| add(&it.name, Some(scope), part));
            }
            _ => add(&name, Some(scope), place.clone()),
        }
        let numbers = resource
            .binding
            .into_iter()
            .flat_map(|binding| [format!("{}.{binding}", resource.set), binding.to_string()]);
        let others = [memory.name().to_owned(), name].into_iter().chain(numbers);
        for other in others.chain(resource.aliases.iter().cloned()) {
            add(&other, None, place.clone());
        }
    }
}

fn builtin_place(builtin: BuiltIn) -> Option<Place> {
    Some(Place::new(Home::Builtin(builtin), 0, &vector(Scalar::U32, components(builtin)?)))
}

pub(crate) fn place_of(function: &Function, symbol: &Symbol) -> Place {
    let (home, start) = match &function.variable(symbol.variable).storage {
        Storage::Shared { bytes, .. } => (Home::Shared, bytes.start),
        _ => (Home::Private(symbol.variable), 0),
    };
    Place::new(home, u64::from(start) + u64::from(symbol.offset), &symbol.layout)
}

/// A parameter or local variable.
pub(crate) struct Local<'a> {
    pub name: &'a str,
    pub place: Place,
    pub is_temporary: bool,
}

/// A method names the members of `this` alone.
fn members_of<'a>(this: &'a Local<'_>) -> Vec<(&'a str, Place)> {
    let Layout::Struct(members) = &this.place.layout else { return Vec::new() };
    let parts = (0..).map_while(|at| this.place.part(at));
    members.iter().map(|it| it.name.as_str()).zip(parts).collect()
}

impl Target {
    /// Adds the constants of the source that are made of literals and of other constants.
    pub fn define_constants(&mut self) {
        let compiled = self.compiled.clone();
        let (geometry, state) = (compiled.marked.kernel().geometry, State::default());
        let grid = Grid { groups: [1; 3], base_group: [0; 3], geometry, is_entangled: false };
        let view = View { grid: &grid, state: &state, first_group: 0, position: 0 };
        for Definition { name, value } in &compiled.info.definitions {
            let term = parse(value).and_then(|it| Binder { target: self, point: None }.term(&it));
            let place = term.ok().filter(Term::is_constant).and_then(|it| it.place(&view).ok());
            self.globals.extend(place.map(|place| Global {
                name: name.clone(),
                scope: None,
                place,
            }));
        }
    }

    /// Those in scope at a statement, in the order of their declarations.
    pub fn locals(&self, point: Point) -> Vec<Local<'_>> {
        let (function, byte) = (self.function(), self.statement(point).span.bytes.start);
        let mut symbols: Vec<_> =
            function.symbols.calls[point.call as usize].locals.iter().collect();
        symbols.retain(|it| it.source.scope.as_ref().is_none_or(|scope| scope.contains(&byte)));
        symbols
            .sort_by_key(|it| (it.source.scope.as_ref().map(|scope| scope.start), it.source.rank));
        let inputs = self.compiled.info.inputs.iter().filter(|_| point.call == 0);
        let inputs = inputs.filter_map(|(name, builtin)| {
            Some(Local { name, place: builtin_place(*builtin)?, is_temporary: false })
        });
        let all = inputs.chain(symbols.into_iter().map(|symbol| Local {
            name: &symbol.source.name,
            place: place_of(function, symbol),
            is_temporary: symbol.source.is_temporary,
        }));
        // An inner declaration hides an outer one.
        let (mut all, mut seen): (Vec<_>, _) =
            (all.rev().collect(), rustc_hash::FxHashSet::default());
        all.retain(|local| seen.insert(local.name));
        all.reverse();
        all
    }

    /// With no point, only globals are known.
    pub fn look_up(&self, name: &str, point: Option<Point>) -> Result<Place> {
        let locals = point.map_or(Vec::new(), |point| self.locals(point));
        let globals = self.globals.iter().map(|global| (&*global.name, &global.place));
        let members = locals.iter().filter(|local| local.name == "this").flat_map(members_of);
        let members: Vec<_> = members.collect();
        let own = locals.iter().map(|local| (local.name, &local.place));
        let mut all = own.chain(members.iter().map(|(name, place)| (*name, place))).chain(globals);
        if let Some((_, place)) = all.find(|(known, _)| *known == name) {
            return Ok(place.clone());
        }
        let calls = &self.function().symbols.calls;
        if calls.iter().flat_map(|call| &call.locals).any(|symbol| symbol.source.name == name) {
            return invalid(format!("`{name}` is not in scope here"));
        }
        let listed = self.globals.iter().filter(|it| it.scope.is_some()).map(|it| it.name.as_str());
        let declared = self.declared.iter().map(String::as_str);
        let mut seen = rustc_hash::FxHashSet::default();
        let known = locals.iter().map(|local| local.name).chain(declared).chain(listed);
        let known = known.filter(|name| seen.insert(*name));
        invalid(format!("nothing here is called `{name}`{}", suggestion(name, known)))
    }
}
