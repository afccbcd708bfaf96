//! From a program's resources to what the context has bound for them.

use rustc_hash::FxHashSet;
use warpscope_memory::{BufferRange, Descriptor, Format, ImageView, Level, Sampler};
use warpscope_shader::Resource;

use super::stand_ins::{Swizzled, Unusable, blank, blank_like};
use crate::driver::{self, Capabilities, Incompleteness, Target, Texture, indexed};
use crate::mirror::{Mirrors, clip_layers, scratch};
use crate::program::DescriptorSource;
use crate::region::Object;
use crate::{Name, Result};

/// The room for a block that the driver has optimised away, beyond its declared size.
const INACTIVE_BYTES: u64 = 1 << 26;

/// What a dispatch binds, beyond what its descriptors say.
#[derive(Default)]
pub struct Bound {
    /// Each with whether the shader may write it.
    pub objects: Vec<(Object, bool)>,
    pub buffers: Vec<(Name, BufferRange)>,
    pub unusable: Vec<Unusable>,
    pub swizzled: Vec<Swizzled>,
}

/// Gathers the descriptors of one dispatch.
pub struct Binder<'a> {
    mirrors: &'a mut Mirrors,
    context: &'a Capabilities,
    /// Whether to read contents and state from the driver too, which takes far longer.
    loads: bool,
    /// By address and length.
    loaded: FxHashSet<(u64, u32)>,
    pub bound: Bound,
}

impl<'a> Binder<'a> {
    pub fn new(mirrors: &'a mut Mirrors, context: &'a Capabilities, loads: bool) -> Self {
        Self { mirrors, context, loads, loaded: FxHashSet::default(), bound: Bound::default() }
    }

    /// `None` for what only a run needs, unless it loads.
    pub fn descriptor(
        &mut self,
        slot: &DescriptorSource,
        resource: &Resource,
    ) -> Result<Option<Descriptor>> {
        let (name, loads) = (resource.name.as_str(), self.loads);
        let stand_in = |made: &dyn Fn() -> Result<Descriptor>| loads.then(made).transpose();
        match *slot {
            DescriptorSource::Loose(ref uniform) => {
                stand_in(&|| uniform.read(name).map(Descriptor::Buffer))
            }
            DescriptorSource::Inactive(bytes) => {
                stand_in(&|| scratch(name, bytes + INACTIVE_BYTES).map(Descriptor::Buffer))
            }
            DescriptorSource::Block { .. } | DescriptorSource::Fixed { .. } => {
                let Some((buffer, offset, size)) = slot.buffer() else {
                    return stand_in(&|| scratch(name, 0).map(Descriptor::Buffer));
                };
                let range = self.buffer(buffer, offset, size, !resource.read_only)?;
                Ok(Some(Descriptor::Buffer(BufferRange { label: Some(name.into()), ..range })))
            }
            DescriptorSource::Image(unit, declared) => {
                match self.image(unit.get(), declared, resource)? {
                    None => stand_in(&|| blank(resource).map(Descriptor::Image)),
                    Some(view) => Ok(Some(Descriptor::Image(named(view, name)))),
                }
            }
            DescriptorSource::Sampler(unit, target) => {
                match self.sampled(unit.get(), target, resource)? {
                    None => {
                        stand_in(&|| Ok(Descriptor::Combined(blank(resource)?, Sampler::default())))
                    }
                    Some((view, state)) => Ok(Some(Descriptor::Combined(named(view, name), state))),
                }
            }
        }
    }

    pub fn buffer(
        &mut self,
        buffer: Name,
        offset: usize,
        size: usize,
        may_write: bool,
    ) -> Result<BufferRange> {
        let range = self.mirrors.open_buffer(buffer, offset, size)?;
        if self.needs_loading(&range) {
            driver::read_buffer(buffer, &range);
        }
        self.bound.objects.push((Object::Buffer(buffer), may_write));
        self.bound.buffers.push((buffer, range.clone()));
        Ok(range)
    }

    fn needs_loading(&mut self, range: &BufferRange) -> bool {
        self.loads && self.loaded.insert((range.device_address(), range.len))
    }

    /// In the texture's own format unless another is given.
    fn texel_buffer(
        &mut self,
        (texture, target): (Name, &Target),
        format: Option<Format>,
        resource: &Resource,
    ) -> Result<Option<ImageView>> {
        let Some((buffer, offset, size, own)) = driver::texel_buffer(texture, target) else {
            return Ok(None);
        };
        let bytes = self.buffer(buffer, offset, size, !resource.read_only)?;
        let format = format.unwrap_or(own);
        let size = [bytes.len / format.bytes(), 1, 1];
        Ok(Some(ImageView { format, levels: vec![Level { bytes, size }] }))
    }

    fn load_level(&mut self, texture: &Texture<'_>, view: &ImageView, number: u32) {
        let level = &view.levels[number as usize];
        if self.needs_loading(&level.bytes) {
            texture.read(number, view.format, level);
        }
    }

    /// `None` if the unit has no such image, so that loads give zero and stores do nothing.
    fn image(
        &mut self,
        unit: u32,
        declared: &'static Target,
        resource: &Resource,
    ) -> Result<Option<ImageView>> {
        let ask = |what| indexed(what, unit);
        let (texture, number) = (ask(gl::IMAGE_BINDING_NAME), ask(gl::IMAGE_BINDING_LEVEL));
        let Some(format) = driver::format(ask(gl::IMAGE_BINDING_FORMAT)) else { return Ok(None) };
        let target = self.mirrors.target(texture).unwrap_or(declared);
        if target.is_buffer() {
            return self.texel_buffer((texture, target), Some(format), resource);
        }
        let Some(mirror) = self.mirrors.open_texture(texture, target, self.loads)? else {
            return Ok(None);
        };
        self.bound.objects.push((Object::Texture(texture), !resource.read_only));
        let Some(mut level) = mirror.view.levels.get(number as usize).cloned() else {
            return Ok(None);
        };
        if target.has_layers() && ask(gl::IMAGE_BINDING_LAYERED) == 0 {
            let layer = ask(gl::IMAGE_BINDING_LAYER);
            level = clip_layers(&level, target.layer_axis(), layer..layer.saturating_add(1));
        }
        if level.bytes.len == 0 {
            return Ok(None);
        }
        let view = ImageView { format, levels: vec![level] };
        let fits = mirror.view.format.bytes() == format.bytes();
        if !self.loads {
            return Ok(fits.then_some(view));
        }
        Texture::with(texture, target, |bound| {
            let levels = bound.levels(&mirror.view);
            let missing = bound.missing_levels(&levels, 0);
            // Drivers differ on the base level of a texture that lacks only its mipmaps.
            let works = fits
                && levels.defined.contains(&number)
                && (missing.is_none() || number == levels.defined.start);
            let view = if works { view } else { blank_like(&view, resource)? };
            let fault = match missing {
                None if !fits => Some(Incompleteness {
                    cause: format!(
                        "it is bound as `{}`, whose texels have another size",
                        format.name()
                    ),
                    help: "give `glBindImageTexture` the texture's own format",
                }),
                None if !works => Some(Incompleteness {
                    cause: format!(
                        "level {number} is missing, or outside its base and maximum levels"
                    ),
                    help: "bind a level that exists, from `GL_TEXTURE_BASE_LEVEL` to `GL_TEXTURE_MAX_LEVEL`",
                }),
                missing => missing,
            };
            self.bound
                .unusable
                .extend(fault.map(|why| Unusable::new(texture, resource, &view, why)));
            if works {
                self.load_level(bound, &mirror.view, number);
            }
            Ok(Some(view))
        })
    }

    fn sampled(
        &mut self,
        unit: u32,
        target: &'static Target,
        resource: &Resource,
    ) -> Result<Option<(ImageView, Sampler)>> {
        let (texture, sampler) = driver::unit_bindings(unit, target);
        if target.is_buffer() {
            let view = self.texel_buffer((texture, target), None, resource)?;
            return Ok(view.map(|view| (view, Sampler::default())));
        }
        let Some(mirror) = self.mirrors.open_texture(texture, target, self.loads)? else {
            return Ok(None);
        };
        self.bound.objects.push((Object::Texture(texture), false));
        let mut view = mirror.view;
        if !self.loads {
            return Ok(Some((view, Sampler::default())));
        }
        Texture::with(texture, target, |bound| {
            let levels = bound.levels(&view);
            let forbidden =
                || bound.forbidden_filter(view.format, levels.defined.start, sampler, self.context);
            if let Some(why) = bound.missing_levels(&levels, sampler).or_else(forbidden) {
                let view = blank_like(&view, resource)?;
                self.bound.unusable.push(Unusable::new(texture, resource, &view, why));
                return Ok(Some((view, Sampler::default())));
            }
            levels.defined.clone().for_each(|number| self.load_level(bound, &view, number));
            view.levels =
                levels.defined.map(|number| view.levels[number as usize].clone()).collect();
            let mut view = named(view, &resource.name);
            if let Some(swizzled) = Swizzled::new(&view, bound.swizzle())? {
                view = swizzled.copy.clone();
                self.bound.swizzled.push(swizzled);
            }
            Ok(Some((view, bound.sampler(sampler))))
        })
    }
}

/// Reports call an image what the shader calls it.
fn named(mut view: ImageView, name: &str) -> ImageView {
    view.levels.iter_mut().for_each(|level| level.bytes.label = Some(name.into()));
    view
}
