//! How the dispatches use each resource, which supplies what its declaration leaves out.

use std::collections::HashMap;

use warpscope_shader::{ImageType, Layout, Resource, ResourceKind, Shader};

use super::Builder;
use super::buffers::BufferPlan;
use super::images::ImagePlan;
use crate::Recipe;
use crate::error::Result;
use crate::shape::{DefaultGroups, Given, Known, default_groups};
use crate::syntax::{self, Action, DispatchStep, Step};

#[derive(Clone, Copy)]
pub(super) struct ResourceUse<'a> {
    pub resource: &'a Resource,
    step: &'a DispatchStep,
    shader: &'a Shader,
}

pub(super) struct Survey<'a> {
    dispatches: Vec<(&'a DispatchStep, &'a Shader)>,
    uses: HashMap<&'a str, Vec<ResourceUse<'a>>>,
    /// By dispatch, for those that give none.
    groups: &'a [Option<DefaultGroups>],
    /// The size of the first image that the user sized.
    pub given_image_size: Option<[u32; 3]>,
}

impl<'a> ResourceUse<'a> {
    /// The type of a buffer, and the offset at which it starts.
    pub fn layout(&self) -> Option<(&'a Layout, u64)> {
        use ResourceKind::*;
        match &self.resource.kind {
            StorageBuffer(layout) | UniformBuffer(layout) | PushConstants(layout) => {
                Some((layout, 0))
            }
            LooseUniform { layout, .. } => Some((layout, 0)),
            AtomicCounters { layout, offset } => Some((layout, (*offset).into())),
            _ => None,
        }
    }

    pub fn image(&self) -> Option<ImageType> {
        use ResourceKind::*;
        match self.resource.kind {
            StorageImage(image) | Texture(image) | CombinedSampler(image) => Some(image),
            _ => None,
        }
    }
}

impl<'a> Survey<'a> {
    pub fn new(recipe: &'a Recipe) -> Result<Self> {
        let (uses, groups) = (HashMap::new(), &[]);
        let mut survey = Self { dispatches: Vec::new(), uses, groups, given_image_size: None };
        for step in syntax::dispatches(&recipe.document.steps) {
            let shader = &**recipe.shaders.get(&step.dispatch)?;
            survey.dispatches.push((step, shader));
            for (resource, targets) in shader.reflection.resources.iter().zip(&step.bound) {
                for target in targets {
                    survey.uses.entry(target.name()).or_default().push(ResourceUse {
                        resource,
                        step,
                        shader,
                    });
                }
            }
        }
        survey.follow_swaps_and_copies(&recipe.document.steps);
        Ok(survey)
    }

    /// A resource that no dispatch names is like the one that it is swapped with or copied from.
    fn follow_swaps_and_copies(&mut self, steps: &'a [Step]) {
        for step in steps {
            match &step.action {
                Action::Copy(copy) => self.share_uses([copy.copy.name(), copy.to.name()].into()),
                Action::Repeat(repeat) => {
                    for ring in repeat.swap.rings() {
                        self.share_uses(ring.iter().map(String::as_str).collect());
                    }
                    self.follow_swaps_and_copies(&repeat.steps);
                }
                _ => {}
            }
        }
    }

    fn share_uses(&mut self, names: Vec<&'a str>) {
        let Some(known) = names.iter().find_map(|name| self.uses.get(name)).cloned() else {
            return;
        };
        for name in names {
            self.uses.entry(name).or_insert_with(|| known.clone());
        }
    }

    pub fn uses(&self, name: &str) -> &[ResourceUse<'a>] {
        self.uses.get(name).map_or(&[], Vec::as_slice)
    }

    fn default_groups(&self, step: &DispatchStep) -> Option<DefaultGroups> {
        *self.groups.get(step.number - 1)?
    }

    /// Whether any dispatch leaves its workgroups to default.
    pub fn chooses_groups(&self) -> bool {
        self.dispatches.iter().any(|(step, _)| step.groups.is_none() && step.indirect.is_none())
    }

    pub fn groups_are_open(&self, step: &DispatchStep) -> bool {
        step.indirect.is_none() && self.default_groups(step).is_some_and(|it| !it.cover)
    }

    /// For an indirect dispatch, a stand-in to guess sizes from.
    pub fn groups(&self, step: &DispatchStep) -> [u32; 3] {
        let chosen = || self.default_groups(step).map_or([1; 3], |default| default.groups);
        step.groups.map_or_else(chosen, |given| given.0)
    }

    /// The invocations on each axis of the largest dispatch that binds the resource.
    pub fn extent(&self, name: &str) -> [u64; 3] {
        let extents = self.uses(name).iter().map(|used| {
            let (groups, size) = (self.groups(used.step), used.shader.reflection.workgroup_size);
            [0, 1, 2].map(|axis| u64::from(groups[axis]) * u64::from(size[axis]))
        });
        extents.fold([1; 3], |most, extent| [0, 1, 2].map(|axis| most[axis].max(extent[axis])))
    }
}

impl<'a> Builder<'a> {
    pub(super) fn choose_groups(&mut self, buffers: &[BufferPlan<'a>], images: &[ImagePlan<'a>]) {
        let choose = |&(step, shader): &(&DispatchStep, &Shader)| {
            let size = |resource: usize| {
                let target = step.bound[resource].first()?;
                let (name, part) = (target.name(), super::targets::part_of(target));
                let buffer = buffers.iter().find(|plan| plan.declared.name == name);
                let rest = |bytes: u64| bytes.saturating_sub(part.offset.unwrap_or(0));
                let bytes = buffer.and_then(|plan| part.bytes.or(plan.bytes.map(rest)));
                let texels = || images.iter().find(|plan| plan.declared.name == name)?.size;
                let level = |extent: u32| extent.checked_shr(part.level.unwrap_or(0)).unwrap_or(0);
                let texels = || texels().map(|size| Given::Texels(size.map(|it| level(it).max(1))));
                bytes.map(Given::Bytes).or_else(texels)
            };
            let uniform = |resource, offset| self.given_word(step, shader, resource, offset);
            let known = Known { size: &size, uniform: &uniform };
            step.groups.is_none().then(|| default_groups(shader, &known))
        };
        let choose_all = || self.survey.dispatches.iter().map(choose).collect();
        self.survey.groups = self.recipe.default_groups.get_or_init(choose_all);
        self.survey.given_image_size = images.iter().find_map(|plan| plan.size);
    }
}
