//! What a draw's shaders use, and what transform feedback captures of their results.

use warpscope_commands::DrawUse;
use warpscope_exec::report_gap;

use super::Uses;
use crate::blind_spots::Unseen;
use crate::driver::{self, Target, Texture, fixed_function, indexed, indexed_size, integer};
use crate::group::Group;
use crate::program::{DescriptorSource, GraphicsResource};
use crate::region::{Area, Region, TO_END};
use crate::{Name, Result};

impl Group {
    pub(super) fn add_shader_uses(&mut self, uses: &mut Uses) {
        let mut programs = match integer(gl::CURRENT_PROGRAM) {
            0 => {
                self.context.graphics_stages.iter().copied().map(driver::current_program).collect()
            }
            program => vec![program],
        };
        programs.sort_unstable();
        programs.dedup();
        let is_capturing = integer(gl::TRANSFORM_FEEDBACK_ACTIVE) != 0
            && integer(gl::TRANSFORM_FEEDBACK_PAUSED) == 0;
        for program in programs.into_iter().filter(|&program| program != 0) {
            let graphics = self.programs.graphics(program, &self.context);
            for resource in &graphics.resources {
                let Some((how, region)) = self.resource_use(resource) else { continue };
                if graphics.is_opaque && !matches!(how, DrawUse::Uniforms | DrawUse::Texture) {
                    self.blind_spots.expose(region.object(), Unseen::OpaqueShader);
                }
                if let Some(Err(cause)) = how.writes().then(|| self.open(&region)) {
                    report_gap(format!("a draw's writes were not tracked: {cause}"), None);
                }
                uses.push((how, region));
            }
            let captured = graphics.feedback.iter().filter(|_| is_capturing);
            uses.extend(captured.map(|&binding| (DrawUse::TransformFeedback, feedback(binding))));
        }
        if self.context.has_fixed_function && driver::current_program(gl::FRAGMENT_SHADER) == 0 {
            let units = fixed_function::enabled_textures().into_iter();
            let sampled = units.filter_map(|(unit, target)| self.sampled(unit, target));
            uses.extend(sampled.map(|region| (DrawUse::Texture, region)));
        }
    }

    /// A shader's write needs a mirror at once, for the dispatch that may come to use it.
    fn open(&mut self, region: &Region) -> Result<()> {
        match *region {
            Region::Bytes { buffer, .. } => self.mirrors.open_buffer(buffer, 0, 0).map(drop),
            Region::Texels { texture, .. } => match self.mirrors.target(texture) {
                Some(target) => self.mirrors.open_texture(texture, target, false).map(drop),
                None => Ok(()),
            },
        }
    }

    fn resource_use(&self, resource: &GraphicsResource) -> Option<(DrawUse, Region)> {
        let either = |read, write| if resource.is_written { write } else { read };
        match resource.source {
            DescriptorSource::Block { interface, .. }
            | DescriptorSource::Fixed { interface, .. } => {
                let ((buffer, offset, size), bytes) = (resource.source.buffer()?, &resource.bytes);
                let how = match interface {
                    gl::UNIFORM_BLOCK => DrawUse::Uniforms,
                    gl::SHADER_STORAGE_BLOCK => either(DrawUse::Storage, DrawUse::StorageWrite),
                    _ => either(DrawUse::Counter, DrawUse::CounterWrite),
                };
                let size = bytes.end.min(size).saturating_sub(bytes.start);
                Some((how, Region::bytes(buffer, offset.saturating_add(bytes.start), size)))
            }
            DescriptorSource::Sampler(unit, target) => {
                Some((DrawUse::Texture, self.sampled(unit.get(), target)?))
            }
            DescriptorSource::Image(unit, declared) => Some((
                either(DrawUse::Image, DrawUse::ImageWrite),
                self.image(unit.get(), declared)?,
            )),
            _ => None,
        }
    }

    /// Every level that the unit's filter can reach.
    fn sampled(&self, unit: u32, target: &Target) -> Option<Region> {
        let (texture, sampler) = driver::unit_bindings(unit, target);
        if target.is_buffer() {
            return texel_buffer(texture, target);
        }
        let Some(mirror) = self.mirrors.texture(texture) else {
            return Some(Region::level(texture, 0, Area::ALL));
        };
        let levels = Texture::with(texture, target, |bound| {
            let defined = bound.levels(&mirror.view).defined;
            let most = if bound.samples_mipmaps(sampler) { u32::MAX } else { 1 };
            defined.start..defined.end.min(defined.start.saturating_add(most))
        });
        Some(Region::Texels { texture, levels, area: Area::ALL })
    }

    fn image(&self, unit: u32, declared: &Target) -> Option<Region> {
        let ask = |what| indexed(what, unit);
        let texture = Some(ask(gl::IMAGE_BINDING_NAME)).filter(|&texture| texture != 0)?;
        let target = self.mirrors.target(texture).unwrap_or(declared);
        if target.is_buffer() {
            return texel_buffer(texture, target);
        }
        let is_one_layer = target.has_layers() && ask(gl::IMAGE_BINDING_LAYERED) == 0;
        let layer = is_one_layer.then(|| ask(gl::IMAGE_BINDING_LAYER));
        Some(Region::level(texture, ask(gl::IMAGE_BINDING_LEVEL), Area { layer, ..Area::ALL }))
    }
}

fn texel_buffer(texture: Name, target: &Target) -> Option<Region> {
    let (buffer, offset, size, _) = driver::texel_buffer(texture, target)?;
    Some(Region::bytes(buffer, offset, size))
}

fn feedback(binding: u32) -> Region {
    let [offset, size] = [gl::TRANSFORM_FEEDBACK_BUFFER_START, gl::TRANSFORM_FEEDBACK_BUFFER_SIZE]
        .map(|what| indexed_size(what, binding));
    // `glBindBufferBase` leaves the size at 0.
    let size = if size == 0 { TO_END } else { size };
    Region::bytes(indexed(gl::TRANSFORM_FEEDBACK_BUFFER_BINDING, binding), offset, size)
}
