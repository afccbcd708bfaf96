//! The image layouts that steps expect.

use warpscope_commands::{Command, ImageLayout, LayoutUse};
use warpscope_shader::ResourceKind;

use super::targets::part_of;
use super::{Builder, Resource};
use crate::error::{Result, unknown};
use crate::syntax::{Action, DispatchStep, LayoutStep, Target};

/// The constant as Vulkan spells it is taken too, and so is its value.
pub(super) fn layout_named(name: &str) -> Result<ImageLayout> {
    let upper = name.to_uppercase();
    let short = upper.trim_start_matches("VK_IMAGE_LAYOUT_").trim_end_matches("_KHR");
    let named = ImageLayout::NAMES.iter().find(|(known, _)| *known == short).map(|it| it.1);
    named.or(name.parse().ok().map(ImageLayout)).ok_or_else(|| {
        let known = ImageLayout::NAMES.map(|(known, _)| known.to_lowercase());
        unknown("layout", name, known.iter().map(String::as_str))
    })
}

impl Builder<'_> {
    pub(super) fn follow_layouts(&mut self) -> Result<()> {
        self.has_layouts = true;
        self.require_vulkan("image layouts")
    }

    pub(super) fn layout_step(&mut self, step: &LayoutStep) -> Result<Command> {
        self.follow_layouts()?;
        let [expected, new] = [&step.old_layout, &step.new_layout]
            .map(|name| name.as_deref().map(layout_named).transpose());
        let range = self.all_memory(&step.layout)?;
        Ok(Command::Layouts(vec![LayoutUse { range, expected: expected?, new: new? }]))
    }

    /// The command that goes before a step which names layouts.
    pub(super) fn expected_layouts(&self, action: &Action) -> Result<Option<Command>> {
        let targets = match action {
            Action::Dispatch(step) => self.bound_targets(step)?,
            Action::Copy(step) => vec![(&step.copy, None), (&step.to, None)],
            Action::Fill(step) => vec![(&step.fill, None)],
            Action::Draw(step) => step.draw.targets().map(|(_, target)| (target, None)).collect(),
            _ => Vec::new(),
        };
        let mut uses = Vec::new();
        for (target, required) in targets {
            let stated = part_of(target).layout.as_deref().map(layout_named).transpose()?;
            if let Some(layout) = stated.or(required) {
                self.require_vulkan("image layouts")?;
                let range = self.all_memory(target)?;
                uses.push(LayoutUse { range, expected: Some(layout), new: None });
            }
        }
        Ok((!uses.is_empty()).then_some(Command::Layouts(uses)))
    }

    /// Each with the layout that its descriptor requires: a storage image is always in `GENERAL`.
    fn bound_targets<'s>(
        &self,
        step: &'s DispatchStep,
    ) -> Result<Vec<(&'s Target, Option<ImageLayout>)>> {
        let resources = &self.recipe.shaders.get(&step.dispatch)?.reflection.resources;
        let used = resources.iter().zip(&step.bound).filter(|(resource, _)| resource.used);
        let targets = used.flat_map(|(resource, targets)| {
            let is_storage =
                self.has_layouts && matches!(resource.kind, ResourceKind::StorageImage(_));
            targets.iter().map(move |target| {
                let is_image = matches!(self.resource(target.name()), Ok(Resource::Image { .. }));
                (target, (is_storage && is_image).then_some(ImageLayout::GENERAL))
            })
        });
        Ok(targets.collect())
    }
}
