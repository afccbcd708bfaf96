//! From a program's resources to what the context has bound for them.

use rustc_hash::FxHashSet;
use warpscope_memory::{
    AllocationId, BufferRange, Descriptor, Dimension, Format, ImageShape, ImageView, Level, Sampler,
};

use crate::driver::{self, Program, Target, Texture, indexed, indexed_size};
use crate::mirror::{Mirrors, Storage, TO_END, clip, float_texels, scratch};
use crate::program::Uniform;
use crate::{Name, Result};

/// The room for a block that the driver has optimised away, beyond its declared size.
const INACTIVE_BYTES: u64 = 1 << 26;

/// Where the program says which texture or image unit a uniform uses.
#[derive(Clone, Copy)]
pub enum Unit {
    Location(Program, u32),
    Fixed(u32),
}

impl Unit {
    pub fn get(self) -> u32 {
        match self {
            Self::Location(program, location) => program.unit(location),
            Self::Fixed(unit) => unit,
        }
    }
}

/// One descriptor of a program.
pub enum DescriptorSource {
    /// A uniform or storage block, by its index in the driver, as its binding can change.
    Block {
        program: Program,
        interface: u32,
        index: u32,
    },
    /// A buffer whose binding the shader decides.
    Fixed {
        interface: u32,
        binding: u32,
    },
    /// A block of this size whose accesses the driver has found to be of no effect.
    Inactive(u64),
    Loose(Uniform),
    Sampler(Unit, &'static Target),
    Image(Unit, &'static Target),
}

impl DescriptorSource {
    /// The bound buffer, offset and size.
    pub fn buffer(&self) -> Option<(Name, usize, usize)> {
        let (interface, binding) = match *self {
            Self::Block { program, interface, index } => {
                (interface, program.property(interface, index, gl::BUFFER_BINDING))
            }
            Self::Fixed { interface, binding } => (interface, binding),
            _ => return None,
        };
        let [name, start, size] = match interface {
            gl::UNIFORM_BLOCK => {
                [gl::UNIFORM_BUFFER_BINDING, gl::UNIFORM_BUFFER_START, gl::UNIFORM_BUFFER_SIZE]
            }
            gl::SHADER_STORAGE_BLOCK => [
                gl::SHADER_STORAGE_BUFFER_BINDING,
                gl::SHADER_STORAGE_BUFFER_START,
                gl::SHADER_STORAGE_BUFFER_SIZE,
            ],
            _ => [
                gl::ATOMIC_COUNTER_BUFFER_BINDING,
                gl::ATOMIC_COUNTER_BUFFER_START,
                gl::ATOMIC_COUNTER_BUFFER_SIZE,
            ],
        };
        let buffer = Some(indexed(name, binding)).filter(|&buffer| buffer != 0)?;
        // `glBindBufferBase` leaves the size at 0.
        let size = Some(indexed_size(size, binding)).filter(|&size| size != 0).unwrap_or(TO_END);
        Some((buffer, indexed_size(start, binding), size))
    }
}

/// Gathers the descriptors of one dispatch.
pub struct Binder<'a> {
    mirrors: &'a mut Mirrors,
    /// Whether to read contents and state from the driver too, which takes far longer.
    loads: bool,
    loaded_levels: FxHashSet<(AllocationId, u32)>,
    /// Each buffer that was bound, with its range.
    pub buffers: Vec<(Name, BufferRange)>,
}

impl<'a> Binder<'a> {
    pub fn new(mirrors: &'a mut Mirrors, loads: bool) -> Self {
        Self { mirrors, loads, loaded_levels: FxHashSet::default(), buffers: Vec::new() }
    }

    /// `None` for what only a run needs, unless it loads.
    pub fn descriptor(
        &mut self,
        slot: &DescriptorSource,
        name: &str,
    ) -> Result<Option<Descriptor>> {
        let stand_in = |made: &dyn Fn() -> Result<Descriptor>| self.loads.then(made).transpose();
        let (loads, blank) = (self.loads, || blank_image(name));
        match *slot {
            DescriptorSource::Loose(ref uniform) => {
                stand_in(&|| uniform.read(name).map(Descriptor::Buffer))
            }
            DescriptorSource::Inactive(bytes) => {
                stand_in(&|| scratch(name, bytes + INACTIVE_BYTES).map(Descriptor::Buffer))
            }
            DescriptorSource::Block { .. } | DescriptorSource::Fixed { .. } => {
                match slot.buffer() {
                    Some((buffer, offset, size)) => {
                        let range = self.buffer(buffer, offset, size)?;
                        Ok(Some(Descriptor::Buffer(BufferRange {
                            label: Some(name.into()),
                            ..range
                        })))
                    }
                    None => stand_in(&|| scratch(name, 0).map(Descriptor::Buffer)),
                }
            }
            DescriptorSource::Image(unit, declared) => match self.image(unit.get(), declared)? {
                None => loads.then(|| blank().map(Descriptor::Image)).transpose(),
                Some(view) => Ok(Some(Descriptor::Image(named(view, name)))),
            },
            DescriptorSource::Sampler(unit, target) => match self.sampled(unit.get(), target)? {
                None => loads
                    .then(|| Ok(Descriptor::Combined(blank()?, Sampler::default())))
                    .transpose(),
                Some((view, sampler)) => Ok(Some(Descriptor::Combined(named(view, name), sampler))),
            },
        }
    }

    pub fn buffer(&mut self, buffer: Name, offset: usize, size: usize) -> Result<BufferRange> {
        let range = self.mirrors.open_buffer(buffer, offset, size)?;
        if self.loads {
            driver::read_buffer(buffer, &range);
            self.buffers.push((buffer, range.clone()));
        }
        Ok(range)
    }

    fn texel_buffer(
        &mut self,
        buffer: Name,
        range: &BufferRange,
        format: Format,
    ) -> Result<ImageView> {
        let bytes = self.buffer(buffer, range.offset as usize, range.len as usize)?;
        let size = [bytes.len / format.bytes(), 1, 1];
        Ok(ImageView { format, levels: vec![Level { bytes, size }] })
    }

    fn load_level(&mut self, texture: &Texture<'_>, view: &ImageView, number: u32) {
        let level = &view.levels[number as usize];
        if self.loaded_levels.insert((level.bytes.allocation.id(), number)) {
            texture.read(number, view.format, level);
        }
    }

    /// `None` if the unit has nothing valid, so that loads give zero and stores do nothing.
    fn image(&mut self, unit: u32, declared: &'static Target) -> Result<Option<ImageView>> {
        let ask = |what| indexed(what, unit);
        let (texture, number) = (ask(gl::IMAGE_BINDING_NAME), ask(gl::IMAGE_BINDING_LEVEL));
        let mirror = self.mirrors.open_texture(texture, declared, self.loads)?;
        let Some((mirror, format)) = mirror.zip(driver::format(ask(gl::IMAGE_BINDING_FORMAT)))
        else {
            return Ok(None);
        };
        let view = match &mirror.storage {
            Storage::Buffer(buffer, range, _) => {
                return self.texel_buffer(*buffer, range, format).map(Some);
            }
            Storage::Levels(_, view) => view,
        };
        let level =
            view.levels.get(number as usize).filter(|_| view.format.bytes() == format.bytes());
        let Some(mut level) = level.cloned() else { return Ok(None) };
        if self.loads {
            Texture::with(texture, mirror.target, |bound| self.load_level(bound, view, number));
        }
        let Target { dimension, arrayed, .. } = *mirror.target;
        let has_layers = arrayed || matches!(dimension, Dimension::D3 | Dimension::Cube);
        if has_layers && ask(gl::IMAGE_BINDING_LAYERED) == 0 {
            let axis = if dimension == Dimension::D1 { 1 } else { 2 };
            let (layer, layers) =
                (ask(gl::IMAGE_BINDING_LAYER), std::mem::replace(&mut level.size[axis], 1));
            if layer >= layers {
                return Ok(None);
            }
            let bytes = (level.bytes.len / layers) as usize;
            level.bytes = clip(&level.bytes, layer as usize * bytes, bytes);
        }
        Ok(Some(ImageView { format, levels: vec![level] }))
    }

    fn sampled(
        &mut self,
        unit: u32,
        target: &'static Target,
    ) -> Result<Option<(ImageView, Sampler)>> {
        let (texture, sampler) = driver::unit_bindings(unit, target);
        let view = match self.mirrors.open_texture(texture, target, self.loads)?.map(|m| m.storage)
        {
            None => return Ok(None),
            Some(Storage::Buffer(buffer, range, format)) => {
                self.texel_buffer(buffer, &range, format)?
            }
            Some(Storage::Levels(_, view)) if !self.loads => view,
            Some(Storage::Levels(_, mut view)) => {
                return Texture::with(texture, target, |bound| {
                    let last =
                        bound.parameter(gl::TEXTURE_MAX_LEVEL).min(view.levels.len() as u32 - 1);
                    let levels = bound.parameter(gl::TEXTURE_BASE_LEVEL).min(last)..=last;
                    levels.clone().for_each(|number| self.load_level(bound, &view, number));
                    view.levels =
                        levels.map(|number| view.levels[number as usize].clone()).collect();
                    Ok(Some((swizzled(view, bound.swizzle())?, bound.sampler(sampler))))
                });
            }
        };
        Ok(Some((view, Sampler::default())))
    }
}

/// Reports call an image what the shader calls it.
fn named(mut view: ImageView, name: &str) -> ImageView {
    view.levels.iter_mut().for_each(|level| level.bytes.label = Some(name.into()));
    view
}

fn blank_image(name: &str) -> Result<ImageView> {
    let shape = ImageShape { dimension: Dimension::D2, size: [1, 1, 6], levels: 1 };
    ImageView::zeroed(name, float_texels(), shape).map_err(|error| error.to_string())
}

/// A copy with the channels rearranged, unless they are in order already.
fn swizzled(view: ImageView, swizzle: [u32; 4]) -> Result<ImageView> {
    const IN_ORDER: [u32; 4] = [gl::RED, gl::GREEN, gl::BLUE, gl::ALPHA];
    if swizzle == IN_ORDER {
        return Ok(view);
    }
    let (format, one) = match view.format.is_integer() {
        true => (Format { numeric: view.format.numeric, ..float_texels() }, 1),
        false => (float_texels(), 1f32.to_bits()),
    };
    let texels = |level: &Level| u64::from(level.bytes.len / view.format.bytes());
    let all = scratch("a swizzled texture", 16 * view.levels.iter().map(texels).sum::<u64>())?;
    let mut offset = 0;
    let convert = |level: &Level| {
        let bytes = clip(&all, offset as usize, 16 * texels(level) as usize);
        let copy = Level { bytes, size: level.size };
        for stored in level.bytes.to_vec().chunks_exact(view.format.bytes() as usize) {
            let texel = view.format.decode(stored);
            let pick = |source| match IN_ORDER.iter().position(|&channel| channel == source) {
                Some(channel) => texel[channel],
                None => {
                    if source == gl::ONE {
                        one
                    } else {
                        0
                    }
                }
            };
            copy.write(format, offset, swizzle.map(pick));
            offset += 16;
        }
        copy
    };
    Ok(ImageView { format, levels: view.levels.iter().map(convert).collect() })
}
