//! Matches what a script binds with what its shader declares.

use std::collections::BTreeMap;

use warpscope_memory::{BufferRange, Descriptor};
use warpscope_shader::{Resource, ResourceKind, Shader};

use crate::error::{Error, Result};

/// Vulkan's set and binding numbers.
pub(crate) type BindingPoint = (u32, u32);

/// The descriptors of each of the shader's resources, as a dispatch wants them.
pub(crate) fn by_binding_point(
    shader: &Shader,
    bound: &BTreeMap<BindingPoint, Vec<Descriptor>>,
    push_constants: Option<&BufferRange>,
) -> Result<Vec<Vec<Descriptor>>> {
    let descriptors = |resource: &Resource| {
        let name = &resource.name;
        if !resource.used {
            return Ok(Vec::new());
        }
        if let ResourceKind::PushConstants(_) = resource.kind {
            let missing = || Error::invalid(format!("the push constants `{name}` are not set"));
            return Ok(vec![Descriptor::Buffer(push_constants.ok_or_else(missing)?.clone())]);
        }
        let (set, binding) = (resource.set, resource.binding.unwrap_or(0));
        let place = format!("`{name}` (set {set}, binding {binding})");
        let found = bound.get(&(set, binding));
        let found = found.ok_or_else(|| Error::invalid(format!("nothing is bound to {place}")))?;
        let wrong = || Error::invalid(format!("the wrong kind of resource is bound to {place}"));
        found.iter().map(|descriptor| fit(descriptor, &resource.kind).ok_or_else(wrong)).collect()
    };
    shader.reflection.resources.iter().map(descriptors).collect()
}

/// The part of a descriptor that a resource of this kind takes.
fn fit(descriptor: &Descriptor, kind: &ResourceKind) -> Option<Descriptor> {
    use {Descriptor as D, ResourceKind as K};
    match (descriptor, kind) {
        (D::Combined(view, _), K::Texture(_)) => Some(D::Image(view.clone())),
        (D::Combined(_, sampler), K::Sampler) => Some(D::Sampler(*sampler)),
        // A `samplerBuffer` has a sampler's type, but needs none.
        (D::Image(view), K::CombinedSampler(_)) => {
            Some(D::Combined(view.clone(), Default::default()))
        }
        (D::Buffer(_), K::StorageBuffer(_) | K::UniformBuffer(_))
        | (D::Image(_), K::StorageImage(_) | K::Texture(_))
        | (D::Sampler(_), K::Sampler)
        | (D::Combined(..), K::CombinedSampler(_)) => Some(descriptor.clone()),
        _ => None,
    }
}
