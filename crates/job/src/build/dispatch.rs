//! Dispatch steps.

use std::ops::Range;
use std::sync::Arc;

use warpscope_commands::{Defaulted, Dispatch, Groups, Origin};
use warpscope_memory::{Addressable, Allocation, BufferRange, Descriptor};
use warpscope_shader::{Layout, ResourceKind, Shader};

use super::Builder;
use super::contents::at_most_one;
use super::targets::slice;
use super::uniforms::{self, UniformPart};
use crate::data::layout;
use crate::error::{Context, Result, refuse};
use crate::link::REPEATED_DESCRIPTORS;
use crate::syntax::{DispatchStep, Value};
use crate::{path_covers, valid_subgroup_size};

/// Three `u32` counts.
const INDIRECT_BYTES: u64 = 12;

impl<'a> Builder<'a> {
    pub(super) fn dispatch(&mut self, step: &'a DispatchStep, origin: &Origin) -> Result<Dispatch> {
        let shader = self.recipe.shaders.get(&step.dispatch)?;
        let groups = self.groups(step)?;
        let mut bindings = Vec::new();
        for (resource, targets) in shader.reflection.resources.iter().zip(&step.bound) {
            if let Some(count) = resource.count.filter(|count| targets.len() > *count as usize) {
                refuse!(
                    "`{}` takes {count} descriptors, not {}",
                    resource.display_name(),
                    targets.len()
                );
            }
            let descriptors = targets.iter().map(|target| self.descriptor(resource, target));
            let descriptors = descriptors.collect::<Result<Vec<_>>>()?;
            let is_open = resource.count.is_none()
                && targets.len() > 1
                && targets.iter().all(|it| self.recipe.document.is_implicit(it.name()));
            bindings.push(match is_open && resource.read_only {
                true => descriptors.iter().cycle().take(REPEATED_DESCRIPTORS).cloned().collect(),
                false => descriptors,
            });
        }
        let given = self.bind_uniforms(step, shader, &mut bindings)?;
        self.outline_dispatch((step, origin), shader, given);
        let mut dispatch = Dispatch::new(shader.clone(), groups, bindings);
        dispatch.base_group = step.base_group.unwrap_or_default();
        let subgroup_size = step.subgroup_size.or(shader.reflection.subgroup_size);
        dispatch.subgroup_size = subgroup_size.map(valid_subgroup_size).transpose()?;
        dispatch.robust = step.robust || step.robust2;
        (dispatch.robust2, dispatch.robust_images) = (step.robust2, step.robust_images);
        if shader.uses_device_addresses() {
            dispatch.addressable = self.addressable()?;
        }
        Ok(dispatch)
    }

    fn groups(&mut self, step: &DispatchStep) -> Result<Groups> {
        at_most_one(&[("groups", step.groups.is_some()), ("indirect", step.indirect.is_some())])?;
        if let Some(target) = &step.indirect {
            let counts = slice(&self.memory(target)?.range, None, Some(INDIRECT_BYTES));
            return Ok(Groups::Indirect(counts.within("`indirect`")?));
        }
        let groups @ [x, y, z] = self.survey.groups(step);
        if step.groups.is_none() {
            self.add_default(Defaulted::WORKGROUPS, format!("{x},{y},{z}"), None);
        }
        Ok(Groups::Direct(groups))
    }

    /// Every buffer, or only those that state their addresses if any do.
    fn addressable(&self) -> Result<Vec<Addressable>> {
        let buffers = &self.recipe.document.buffers;
        let are_stated = buffers.iter().any(|buffer| buffer.keys.address.is_some());
        let reachable = buffers.iter().filter(|buffer| match are_stated {
            true => buffer.keys.address.is_some(),
            false => buffer.keys.alias.is_none(),
        });
        let found = reachable.filter_map(|buffer| self.addressed(buffer).transpose());
        found.collect()
    }

    /// Each unbound block gets memory of its own for this dispatch, so no command can race on it.
    /// Returns the bytes of each block that were given.
    fn bind_uniforms(
        &mut self,
        step: &'a DispatchStep,
        shader: &'a Shader,
        bindings: &mut [Vec<Descriptor>],
    ) -> Result<Vec<Vec<Range<u64>>>> {
        let mut set = vec![Vec::new(); bindings.len()];
        let mut given: Vec<(&str, UniformPart<'_>, &Value)> = Vec::new();
        for (key, value) in &step.uniforms {
            given.push((key, uniforms::locate(shader, key)?, value));
        }
        let varied = self.varied.iter();
        given.extend(
            varied.filter_map(|&(key, value)| {
                Some((key, uniforms::locate(shader, key).ok()?, value))
            }),
        );
        for (index, resource) in shader.reflection.resources.iter().enumerate() {
            let Some(layout) = uniforms::uniform_layout(resource) else { continue };
            let mut own = given.iter().filter(|(_, slot, _)| slot.resource == index);
            if let Some(target) = step.bound[index].first() {
                match own.next() {
                    Some((key, ..)) => {
                        refuse!("`{key}` is set, but its block is bound to `{}`", target.name())
                    }
                    None => continue,
                }
            }
            let mut block = Allocation::zeroed(resource.display_name(), layout::size(layout, 0))?;
            self.room.take(block.len() as u64)?;
            if let ResourceKind::LooseUniform { initial: Some(initial), .. } = &resource.kind {
                block
                    .bytes_mut()
                    .iter_mut()
                    .zip(initial)
                    .for_each(|(byte, initial)| *byte = *initial);
            }
            if matches!(resource.kind, ResourceKind::LooseUniform { initial: Some(_), .. }) {
                set[index].push(0..u64::MAX);
            }
            self.fill_uniforms(&resource.display_name(), layout, block.bytes_mut());
            for (key, slot, value) in own {
                set[index].push(slot.offset..slot.end());
                self.write_uniform(*slot, value, block.bytes_mut())
                    .within(format!("uniform `{key}`"))?;
            }
            bindings[index] = vec![Descriptor::Buffer(BufferRange::whole(Arc::new(block)))];
        }
        self.list_unset_uniforms(step, shader, &given);
        Ok(set)
    }

    fn list_unset_uniforms(
        &mut self,
        step: &DispatchStep,
        shader: &Shader,
        given: &[(&str, UniformPart<'_>, &Value)],
    ) {
        for (name, slot) in uniforms::top_level(shader) {
            let resource = &shader.reflection.resources[slot.resource];
            let is_set = given.iter().any(|(_, set, _)| {
                set.resource == slot.resource && set.offset < slot.end() && slot.offset < set.end()
            });
            let has_initial =
                matches!(resource.kind, ResourceKind::LooseUniform { initial: Some(_), .. });
            let block = resource.display_name();
            let paths = [format!("{block}.{name}"), block];
            let is_filled = self.outline.filled.iter().any(|filled| {
                paths.contains(filled)
                    || [&paths[0], &name].iter().any(|it| path_covers(it, filled))
            });
            let is_set = is_set || is_filled;
            if resource.used && step.bound[slot.resource].is_empty() && !is_set && !has_initial {
                let value = if matches!(slot.layout, Layout::Scalar(_)) { "0" } else { "zeros" };
                self.add_default(&name, value.to_owned(), None);
            }
        }
    }
}
