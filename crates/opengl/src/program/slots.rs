//! Finds a shader's resources among those of the driver's program.

use warpscope_shader::spirv::{Id, Module, Type};
use warpscope_shader::{ImageType, Resource, ResourceKind, Shader};

use super::{DescriptorSource, Uniform, Unit};
use crate::Result;
use crate::driver::{Program, Target};

/// By resource. The driver knows no names in a program that came as SPIR-V.
pub fn of_compute(
    shader: &Shader,
    program: Program,
    by_name: bool,
) -> Result<Vec<Vec<DescriptorSource>>> {
    let module = Module::parse(&shader.words).map_err(|error| error.to_string())?;
    let of_resource = |resource: &Resource| {
        let (element, subscripts) = elements(&module, resource.variable);
        let binding = |position: usize| resource.binding.unwrap_or(0) + position as u32;
        let unit = |position, subscript: &str| {
            let location =
                by_name.then(|| program.location(&format!("{}{subscript}", resource.name)));
            location
                .flatten()
                .map_or(Unit::Fixed(binding(position)), |at| Unit::Location(program, at))
        };
        let block = |interface, position, subscript: &str, bytes| {
            if !by_name {
                return DescriptorSource::Fixed { interface, binding: binding(position) };
            }
            let name = format!("{}{subscript}", module.name(element).unwrap_or_default());
            let index = program.index(interface, &name);
            index.map_or(DescriptorSource::Inactive(bytes), |index| DescriptorSource::Block {
                program,
                interface,
                index,
            })
        };
        let target = |image: &ImageType| {
            let known = Target::of_shape(image.dimension, image.arrayed);
            known.ok_or_else(|| format!("`{}` has a type that OpenGL lacks", resource.name))
        };
        let slot = |(position, subscript): (usize, &String)| {
            Ok(match &resource.kind {
                ResourceKind::StorageBuffer(layout) => {
                    block(gl::SHADER_STORAGE_BLOCK, position, subscript, layout.size())
                }
                ResourceKind::UniformBuffer(layout) => {
                    block(gl::UNIFORM_BLOCK, position, subscript, layout.size())
                }
                ResourceKind::AtomicCounters { .. } => DescriptorSource::Fixed {
                    interface: gl::ATOMIC_COUNTER_BUFFER,
                    binding: binding(0),
                },
                ResourceKind::LooseUniform { layout, location, .. } => DescriptorSource::Loose(
                    Uniform::find(program, &resource.name, location.filter(|_| !by_name), layout),
                ),
                ResourceKind::StorageImage(image) => {
                    DescriptorSource::Image(unit(position, subscript), target(image)?)
                }
                ResourceKind::CombinedSampler(image) | ResourceKind::Texture(image) => {
                    DescriptorSource::Sampler(unit(position, subscript), target(image)?)
                }
                _ => return Err(format!("`{}` is of a kind that OpenGL lacks", resource.name)),
            })
        };
        let count = if resource.used { resource.count.unwrap_or(0) } else { 0 };
        subscripts.iter().take(count as usize).enumerate().map(slot).collect()
    };
    shader.reflection.resources.iter().map(of_resource).collect()
}

/// The type within a variable's arrays, and the subscripts of its first elements, such as `[1][0]`.
pub fn elements(module: &Module<'_>, variable: Id) -> (Id, Vec<String>) {
    /// More than any driver has units or bindings.
    const MOST: usize = 1024;
    let mut ty =
        module.variables.iter().find(|one| one.id == variable).map_or(0, |one| one.pointee);
    let mut subscripts = vec![String::new()];
    while let Ok(&Type::Array { element, length, .. }) = module.ty(ty) {
        let length = module.length(length).ok().flatten().unwrap_or(1);
        let longer =
            subscripts.iter().flat_map(|outer| (0..length).map(move |n| format!("{outer}[{n}]")));
        (ty, subscripts) = (element, longer.take(MOST).collect());
    }
    (ty, subscripts)
}
