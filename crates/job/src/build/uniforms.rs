//! Loose uniforms, and the members of uniform and push-constant blocks.

use warpscope_shader::{Layout, Resource, ResourceKind, Shader};

use super::Builder;
use crate::data::layout;
use crate::error::{Context, Result, refuse, unknown};
use crate::fills;
use crate::syntax::{DispatchStep, Value};

/// Part of a resource that holds uniforms.
#[derive(Clone, Copy)]
pub(crate) struct UniformPart<'a> {
    pub resource: usize,
    pub offset: u64,
    pub layout: &'a Layout,
}

pub(crate) fn uniform_layout(resource: &Resource) -> Option<&Layout> {
    use ResourceKind::*;
    match &resource.kind {
        UniformBuffer(layout) | PushConstants(layout) | LooseUniform { layout, .. } => Some(layout),
        _ => None,
    }
}

/// Each uniform that can be set on its own: a block's members, or else the whole resource.
pub(crate) fn top_level(shader: &Shader) -> Vec<(String, UniformPart<'_>)> {
    let mut all = Vec::new();
    for (index, resource) in shader.reflection.resources.iter().enumerate() {
        let Some(layout) = uniform_layout(resource) else { continue };
        let whole = UniformPart { resource: index, offset: 0, layout };
        let is_loose = matches!(resource.kind, ResourceKind::LooseUniform { .. });
        match layout {
            Layout::Struct(members) if !is_loose && members.iter().all(|m| !m.name.is_empty()) => {
                all.extend(
                    members.iter().map(|m| (m.name.clone(), whole.at(m.offset.into(), &m.layout))),
                );
            }
            _ => all.push((resource.display_name(), whole)),
        }
    }
    all
}

/// Finds `n`, `params.n`, `lights[2].colour` or a loose uniform's location.
pub(crate) fn locate<'a>(shader: &'a Shader, key: &str) -> Result<UniformPart<'a>> {
    let (head, path) = key.split_at(key.find(['.', '[']).unwrap_or(key.len()));
    let known = top_level(shader);
    let members: Vec<_> = known.iter().filter(|(name, _)| name == head).collect();
    let resources = &shader.reflection.resources;
    let block = resources.iter().enumerate().find_map(|(index, resource)| {
        let is_at = matches!(resource.kind, ResourceKind::LooseUniform { location: Some(at), .. } if head.parse() == Ok(at));
        let is_called = is_at || resource.name == head || resource.aliases.iter().any(|a| a == head);
        Some(UniformPart { resource: index, offset: 0, layout: uniform_layout(resource).filter(|_| is_called)? })
    });
    match (&members[..], block) {
        ([(_, only)], _) => only.follow(path),
        ([], Some(block)) => block.follow(path),
        ([], None) => Err(unknown("uniform", head, known.iter().map(|(name, _)| name.as_str()))),
        ([(_, first), ..], _) => {
            refuse!(
                "several blocks have a member `{head}`; write `{}.{key}`",
                resources[first.resource].name
            )
        }
    }
}

/// The shortest key by which `--uniform` sets the scalar at an offset of a block. `members` is its
/// path, as a fill would give it after the block's name.
pub fn uniform_key(shader: &Shader, resource: usize, members: &str, offset: u64) -> Option<String> {
    let block = shader.reflection.resources[resource].display_name();
    let keys = [members.trim_start_matches('.').to_owned(), format!("{block}{members}")];
    keys.into_iter().find(|key| {
        let is_meant = |slot: UniformPart<'_>| {
            (slot.resource, slot.offset) == (resource, offset)
                && matches!(slot.layout, Layout::Scalar(_))
        };
        !key.starts_with('[') && !key.is_empty() && locate(shader, key).is_ok_and(is_meant)
    })
}

impl<'a> UniformPart<'a> {
    fn at(self, offset: u64, layout: &'a Layout) -> Self {
        Self { offset: self.offset + offset, layout, ..self }
    }

    fn member(self, name: &str) -> Result<Self> {
        let (offset, layout) = fills::member(self.layout, name)?;
        Ok(self.at(offset, layout))
    }

    fn element(self, index: u64) -> Result<Self> {
        match self.layout {
            Layout::Array { element, count: Some(count), stride } if index < u64::from(*count) => {
                Ok(self.at(index * u64::from(*stride), element))
            }
            _ => refuse!("there is no element {index}"),
        }
    }

    fn follow(self, path: &str) -> Result<Self> {
        let mut parts = path.split(['.', '[']).skip(1);
        parts.try_fold(self, |slot, part| match part.strip_suffix(']').map(str::parse) {
            Some(Ok(index)) => slot.element(index),
            _ => slot.member(part),
        })
    }

    pub fn end(self) -> u64 {
        self.offset + layout::size(self.layout, 0)
    }
}

impl Builder<'_> {
    /// The 32 bits at an offset of a block, where the step sets them.
    pub(super) fn given_word(
        &self,
        step: &DispatchStep,
        shader: &Shader,
        resource: usize,
        offset: u64,
    ) -> Option<u32> {
        step.uniforms.iter().find_map(|(key, value)| {
            let slot = locate(shader, key).ok().filter(|slot| slot.resource == resource)?;
            let within = offset.checked_sub(slot.offset).filter(|_| offset < slot.end())?;
            let slot = UniformPart { offset: 0, ..slot };
            let mut bytes = vec![0; slot.end() as usize];
            self.write_uniform(slot, value, &mut bytes).ok()?;
            Some(u32::from_le_bytes(*bytes[within as usize..].first_chunk()?))
        })
    }

    /// An array may be given in part; anything else takes all its numbers, or one for all.
    pub(super) fn write_uniform(
        &self,
        slot: UniformPart<'_>,
        value: &Value,
        block: &mut [u8],
    ) -> Result<()> {
        match value {
            Value::Table(members) => members.iter().try_for_each(|(name, value)| {
                self.write_uniform(slot.member(name)?, value, block).within(name)
            }),
            Value::List(items) if matches!(items.first(), Some(Value::Table(_))) => {
                let mut numbered = items.iter().zip(0..);
                numbered
                    .try_for_each(|(item, at)| self.write_uniform(slot.element(at)?, item, block))
            }
            _ => {
                let numbers = self.numbers(value)?;
                let (given, room) = (numbers.len() as u64, layout::scalar_count(slot.layout));
                let is_part = matches!(slot.layout, Layout::Array { .. }) && given < room;
                let is_splat = given == 1 && matches!(slot.layout, Layout::Vector { .. });
                if given != room && !is_part && !is_splat {
                    refuse!(
                        "it takes {room} number{}, not {given}",
                        if room == 1 { "" } else { "s" }
                    );
                }
                let bytes = &mut block[slot.offset as usize..slot.end() as usize];
                let mut numbers =
                    numbers.iter().cycle().take(if is_splat { room } else { given } as usize);
                layout::for_each_scalar(slot.layout, bytes.len(), |scalar, at| {
                    numbers.next().map_or(Ok(()), |number| number.write(scalar, &mut bytes[at]))
                })
            }
        }
    }
}
