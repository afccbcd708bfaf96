//! Deciding what is bound to each resource of each dispatch.

use std::collections::HashMap;

use warpscope_shader::{Resource, ResourceKind, Shader};

use crate::error::{Context, Result, refuse, unknown};
use crate::recipe::Shaders;
use crate::syntax::{self, Declared, DispatchStep, Document, Part, Place, Target};

/// The resources that an unbound array of run-time size gets.
const DEFAULT_DESCRIPTORS: u32 = 4;

/// If nothing can write them, they are repeated to fill this many descriptors.
pub(crate) const REPEATED_DESCRIPTORS: usize = 1024;

const MAX_DEFAULT_DESCRIPTORS: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sort {
    Buffer,
    Image,
    Sampler,
}

impl Sort {
    pub fn of(kind: &ResourceKind) -> Self {
        use ResourceKind::*;
        match kind {
            StorageImage(_) | Texture(_) | CombinedSampler(_) => Self::Image,
            Sampler => Self::Sampler,
            _ => Self::Buffer,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Buffer => "buffer",
            Self::Image => "image",
            Self::Sampler => "sampler",
        }
    }
}

impl Document {
    pub(crate) fn sort_of(&self, name: &str) -> Option<Sort> {
        (syntax::find(&self.buffers, name).map(|_| Sort::Buffer))
            .or_else(|| syntax::find(&self.images, name).map(|_| Sort::Image))
            .or_else(|| syntax::find(&self.samplers, name).map(|_| Sort::Sampler))
    }

    pub(crate) fn is_implicit(&self, name: &str) -> bool {
        (syntax::find(&self.buffers, name).map(|it| it.implicit))
            .or_else(|| syntax::find(&self.images, name).map(|it| it.implicit))
            .or_else(|| syntax::find(&self.samplers, name).map(|it| it.implicit))
            .unwrap_or(false)
    }

    /// Adds a resource with no keys, under a name like `wanted` that is not taken.
    pub(crate) fn declare(&mut self, wanted: &str, sort: Sort) -> String {
        fn implicit<T: Default>(name: &str) -> Declared<T> {
            let (name, place) = (name.to_owned(), Place::default());
            Declared { name, place, implicit: true, keys: T::default() }
        }
        let mut name = wanted.to_owned();
        for copy in 2.. {
            if self.sort_of(&name).is_none() {
                break;
            }
            name = format!("{wanted} #{copy}");
        }
        match sort {
            Sort::Buffer => self.buffers.push(implicit(&name)),
            Sort::Image => self.images.push(implicit(&name)),
            Sort::Sampler => self.samplers.push(implicit(&name)),
        }
        name
    }

    /// Makes up what an unbound resource gets.
    pub(crate) fn declare_for(&mut self, resource: &Resource) -> Result<Vec<Target>> {
        let (name, sort) = (resource.display_name(), Sort::of(&resource.kind));
        let names = match resource.count.unwrap_or(DEFAULT_DESCRIPTORS) {
            1 => vec![name],
            count if count > MAX_DEFAULT_DESCRIPTORS => {
                refuse!("`{name}` is an array of {count} descriptors, too many to leave unbound")
            }
            count => (0..count).map(|index| format!("{name}[{index}]")).collect(),
        };
        Ok(names.iter().map(|name| Target::Name(self.declare(name, sort))).collect())
    }
}

/// Takes its contents from `uniforms`, unless a buffer is bound.
pub(crate) fn holds_uniforms(resource: &Resource) -> bool {
    use ResourceKind::*;
    matches!(resource.kind, UniformBuffer(_) | PushConstants(_) | LooseUniform { .. })
}

/// OpenGL numbers each kind of resource on its own. A bare number means the first kind here.
fn binding_space(resource: &Resource) -> u8 {
    use ResourceKind::*;
    match resource.kind {
        StorageBuffer(_) => 0,
        StorageImage(_) => 1,
        Texture(_) | CombinedSampler(_) => 2,
        UniformBuffer(_) => 3,
        AtomicCounters { .. } => 4,
        Sampler => 5,
        PushConstants(_) | LooseUniform { .. } => 6,
    }
}

/// The resource with this index, and those that are declared over the same binding.
pub(crate) fn sharing_binding(shader: &Shader, index: usize) -> Vec<usize> {
    let resources = &shader.reflection.resources;
    let slot = |r: &Resource| r.binding.map(|binding| (binding_space(r), r.set, binding));
    let own = slot(&resources[index]);
    let shares =
        |other: &usize| *other == index || (own.is_some() && slot(&resources[*other]) == own);
    (0..resources.len()).filter(shares).collect()
}

/// The resource that a name, `binding` or `set.binding` means. `sort` settles a tie.
pub(crate) fn find_resource(shader: &Shader, key: &str, sort: Option<Sort>) -> Option<usize> {
    let resources = &shader.reflection.resources;
    let number = match key.split_once('.') {
        Some((set, binding)) => {
            set.parse::<u32>().ok().zip(binding.parse::<u32>().ok()).map(|(s, b)| (Some(s), b))
        }
        None => key.parse::<u32>().ok().map(|binding| (None, binding)),
    };
    let Some((set, binding)) = number else {
        return (resources.iter().position(|resource| resource.display_name() == key))
            .or_else(|| resources.iter().position(|r| r.aliases.iter().any(|alias| alias == key)));
    };
    // As in OpenGL, a resource that gives no binding has binding 0.
    let has_number = |r: &Resource| {
        r.binding.unwrap_or(0) == binding
            && set.is_none_or(|set| r.set == set)
            && binding_space(r) < 6
    };
    let other_sort = |r: &Resource| sort.is_some_and(|sort| sort != Sort::of(&r.kind));
    (0..resources.len()).filter(|index| has_number(&resources[*index])).min_by_key(|index| {
        let r = &resources[*index];
        (other_sort(r), r.binding.is_none(), r.set, binding_space(r), !r.used)
    })
}

/// What a shader's resources can be called, for suggestions.
pub(crate) fn resource_keys(shader: &Shader) -> impl Iterator<Item = String> {
    let resources = shader.reflection.resources.iter();
    resources
        .filter(|r| !matches!(r.kind, ResourceKind::LooseUniform { .. }))
        .map(Resource::display_name)
}

/// Fills in `bound` for every dispatch. Dispatches of one shader share what is made up for it.
pub(crate) fn link(document: &mut Document, shaders: &Shaders) -> Result<()> {
    let mut steps = std::mem::take(&mut document.steps);
    let declared: Vec<_> = document.resource_names().map(str::to_owned).collect();
    let mut made_up = HashMap::new();
    for ((place, step), number) in syntax::dispatches_mut(&mut steps).into_iter().zip(1..) {
        step.number = number;
        let shader = shaders.get(&step.dispatch).within(place)?;
        bind_as_written(document, step, shader).within(place)?;
        for (index, resource) in shader.reflection.resources.iter().enumerate() {
            if !step.bound[index].is_empty() || !resource.used {
                continue;
            }
            let is_namesake = declared.contains(&resource.name)
                && document.sort_of(&resource.name) == Some(Sort::of(&resource.kind));
            let key = (step.dispatch.clone(), index);
            let targets = match made_up.get(&key) {
                _ if is_namesake => vec![Target::Name(resource.name.clone())],
                _ if holds_uniforms(resource) && resource.count == Some(1) => continue,
                Some(targets) => Vec::clone(targets),
                None => document.declare_for(resource).within(place)?,
            };
            bind(step, shader, index, &targets);
            made_up.insert(key, targets);
        }
    }
    document.steps = steps;
    Ok(())
}

pub(crate) fn bind(step: &mut DispatchStep, shader: &Shader, index: usize, targets: &[Target]) {
    for index in sharing_binding(shader, index) {
        step.bound[index] = targets.to_vec();
    }
}

fn bind_as_written(document: &Document, step: &mut DispatchStep, shader: &Shader) -> Result<()> {
    step.bound = vec![Vec::new(); shader.reflection.resources.len()];
    for (key, targets) in std::mem::take(&mut step.bind) {
        let sort = targets.0.first().and_then(|target| match target {
            Target::Table(part) if matches!(**part, Part { format: Some(_), .. }) => {
                Some(Sort::Image)
            }
            _ => document.sort_of(target.name()),
        });
        let Some(index) = find_resource(shader, &key, sort) else {
            let keys: Vec<_> = resource_keys(shader).collect();
            let error = unknown("resource", &key, keys.iter().map(String::as_str));
            return Err(error).within(format!("in shader `{}`", step.dispatch));
        };
        if !step.bound[index].is_empty() {
            refuse!("`{}` is bound twice", shader.reflection.resources[index].display_name());
        }
        bind(step, shader, index, &targets.0);
    }
    Ok(())
}
