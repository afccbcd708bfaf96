//! Records the job's outline while it is built.

use std::ops::Range;
use std::sync::Arc;

use warpscope_commands::Origin;
use warpscope_shader::Shader;

use super::{Builder, Resource};
use crate::open::{Binding, DeclaredResource, Holds, WrittenDispatch};
use crate::syntax::{self, Action, DispatchStep, Step, Target};

impl Builder<'_> {
    /// A resource that has just been made. `has_contents` says that the user chose them.
    pub(super) fn outline_resource(
        &mut self,
        name: &str,
        (holds, extent): (Holds, [u32; 3]),
        extent_is_open: bool,
        has_contents: bool,
    ) {
        let is_written_first = written_first(&self.recipe.document.steps, name) == Some(true);
        self.outline.resources.push(DeclaredResource {
            name: name.to_owned(),
            holds,
            extent,
            extent_is_open,
            contents_are_open: !has_contents && !is_written_first,
            sources: Vec::new(),
        });
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.outline.resources.iter().position(|resource| resource.name == name)
    }

    /// The contents of `from` reach `to`.
    pub(super) fn outline_flow(&mut self, from: &str, to: &str) {
        let [from, to] = [from, to].map(|name| self.position(self.unswapped(name)));
        if let (Some(from), Some(to)) = (from, to)
            && !self.outline.resources[to].sources.contains(&from)
        {
            self.outline.resources[to].sources.push(from);
        }
    }

    /// One run of a dispatch step. `given` has the bytes of each uniform block that were set.
    pub(super) fn outline_dispatch(
        &mut self,
        (step, origin): (&DispatchStep, &Origin),
        shader: &Arc<Shader>,
        given: Vec<Vec<Range<u64>>>,
    ) {
        let number = step.number;
        let known = self.outline.dispatches.iter().position(|known| known.number == number);
        let position = known.unwrap_or(self.outline.dispatches.len());
        if known.is_none() {
            let binding = |(targets, given): (&Vec<Target>, _)| match targets[..] {
                [] => Binding::Uniforms { given },
                _ => Binding::Resources(Vec::new()),
            };
            self.outline.dispatches.push(WrittenDispatch {
                number,
                origin: origin.clone(),
                shader: shader.clone(),
                subgroup_size: step.subgroup_size,
                groups: self.survey.groups(step),
                groups_are_open: self.survey.groups_are_open(step),
                is_indirect: step.indirect.is_some(),
                bindings: step.bound.iter().zip(given).map(binding).collect(),
            });
        } else if self.swapped.is_empty() {
            return;
        }
        for (index, targets) in step.bound.iter().enumerate() {
            let found: Vec<_> = targets.iter().filter_map(|it| self.bound_memory(it)).collect();
            if let Binding::Resources(all) = &mut self.outline.dispatches[position].bindings[index]
            {
                all.extend(found);
                all.sort_unstable();
                all.dedup();
            }
        }
    }

    fn bound_memory(&self, target: &Target) -> Option<(usize, u64)> {
        let offset = match (target, self.resource(target.name()).ok()?) {
            (Target::Table(part), Resource::Buffer { .. }) => part.offset,
            _ => None,
        };
        Some((self.position(self.unswapped(target.name()))?, offset.unwrap_or(0)))
    }
}

/// Whether the first step that names a resource writes it, where one names it.
fn written_first(steps: &[Step], name: &str) -> Option<bool> {
    steps.iter().find_map(|step| {
        let writes = |target: &Target| (target.name() == name).then_some(true);
        match &step.action {
            Action::Dispatch(syntax::DispatchStep { bound, .. }) => {
                bound.iter().flatten().find_map(writes).map(|_| false)
            }
            Action::Copy(step) => writes(&step.to),
            Action::Fill(step) => writes(&step.fill),
            Action::Write(step) => writes(&step.write),
            Action::Repeat(repeat) => written_first(&repeat.steps, name),
            _ => None,
        }
    })
}
