//! warpscope's copies of the buffers and textures that dispatches use, or that draws' shaders write.
//!
//! A mirror gives an object's bytes an identity for the checks between commands. Its contents are
//! read from the driver only for a dispatch that is checked, and until then take no memory.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpscope_memory::{Allocation, BufferRange, Format, ImageShape, ImageView, Level};

use crate::driver::{self, Target, Texture};
use crate::region::{Object, Region, TO_END};
use crate::{Name, Result, process};

#[derive(Clone)]
pub struct TextureMirror {
    pub target: &'static Target,
    /// With every level that the texture can have.
    pub view: ImageView,
    /// `None` for a texture view, which lies in another texture's mirror and never changes.
    shape: Option<ImageShape>,
}

#[derive(Default)]
pub struct Mirrors {
    buffers: FxHashMap<Name, BufferRange>,
    /// A buffer texture has no mirror but its buffer's.
    textures: FxHashMap<Name, TextureMirror>,
    /// From when each was made or first bound. Not every context can be asked for a texture's target.
    targets: FxHashMap<Name, &'static Target>,
}

/// As much of the part as lies inside.
pub fn clip(whole: &BufferRange, offset: usize, size: usize) -> BufferRange {
    let offset = offset.min(whole.len as usize);
    let len = size.min(whole.len as usize - offset) as u32;
    BufferRange { offset: whole.offset + offset as u32, len, ..whole.clone() }
}

/// Those of the layers that the level has.
pub fn clip_layers(level: &Level, axis: usize, layers: Range<u32>) -> Level {
    let (mut size, bytes) = (level.size, (level.bytes.len / level.size[axis]) as usize);
    size[axis] = layers.end.min(size[axis]).saturating_sub(layers.start);
    Level { bytes: clip(&level.bytes, layers.start as usize * bytes, layers.len() * bytes), size }
}

/// Zeros that belong to no object.
pub fn scratch(name: &str, bytes: u64) -> Result<BufferRange> {
    let allocation = Allocation::zeroed(name, bytes).map_err(|error| error.to_string())?;
    Ok(BufferRange::whole(Arc::new(allocation)))
}

impl Object {
    /// What reports call it.
    pub fn label(self) -> String {
        match self {
            Self::Buffer(name) => driver::label(gl::BUFFER, "buffer", name),
            Self::Texture(name) => driver::label(gl::TEXTURE, "texture", name),
        }
    }
}

impl Mirrors {
    pub fn has(&self, object: Object) -> bool {
        match object {
            Object::Buffer(name) => self.buffers.contains_key(&name),
            Object::Texture(name) => self.textures.contains_key(&name),
        }
    }

    pub fn has_textures(&self) -> bool {
        !self.textures.is_empty()
    }

    pub fn buffer(&self, buffer: Name, offset: usize, size: usize) -> Option<BufferRange> {
        self.buffers.get(&buffer).map(|whole| clip(whole, offset, size))
    }

    pub fn whole_buffer(&self, buffer: Name) -> Option<BufferRange> {
        self.buffer(buffer, 0, TO_END)
    }

    pub fn texture(&self, texture: Name) -> Option<&TextureMirror> {
        self.textures.get(&texture)
    }

    /// None if the object has no mirror.
    pub fn ranges(&self, region: &Region) -> Vec<BufferRange> {
        match *region {
            Region::Bytes { buffer, offset, size } => {
                self.buffer(buffer, offset, size).into_iter().collect()
            }
            Region::Texels { texture, ref levels, area } => {
                let Some(TextureMirror { target, view, .. }) = self.texture(texture) else {
                    return Vec::new();
                };
                let chosen = view.levels.iter().skip(levels.start as usize).take(levels.len());
                chosen
                    .flat_map(|level| area.runs(level, view.format, target.layer_axis()))
                    .collect()
            }
        }
    }

    pub fn open_buffer(&mut self, buffer: Name, offset: usize, size: usize) -> Result<BufferRange> {
        if let Some(range) = self.buffer(buffer, offset, size) {
            return Ok(range);
        }
        process::start_tracking();
        let whole = scratch(&Object::Buffer(buffer).label(), driver::buffer_size(buffer) as u64)?;
        Ok(clip(self.buffers.entry(buffer).or_insert(whole), offset, size))
    }

    pub fn set_target(&mut self, texture: Name, target: u32) {
        self.targets
            .extend(Target::named(target).filter(|_| texture != 0).map(|target| (texture, target)));
    }

    /// `None` for a multisampled texture, and for one that an extension's call gave its target.
    pub fn target(&self, texture: Name) -> Option<&'static Target> {
        self.targets.get(&texture).copied()
    }

    /// With `verify`, asks the driver whether the texture still has the mirror's shape.
    /// `None` if it has no storage.
    pub fn open_texture(
        &mut self,
        texture: Name,
        target: &'static Target,
        verify: bool,
    ) -> Result<Option<TextureMirror>> {
        let known = self.textures.get(&texture).cloned();
        if texture == 0 || known.as_ref().is_some_and(|known| !verify || known.shape.is_none()) {
            return Ok(known);
        }
        let found = Texture::with(texture, target, |bound| bound.shape());
        if known.as_ref().and_then(|old| Some((old.shape?, old.view.format))) == found {
            return Ok(known);
        }
        self.textures.remove(&texture);
        let Some((shape, format)) = found else { return Ok(None) };
        process::start_tracking();
        let view = ImageView::zeroed(&Object::Texture(texture).label(), format, shape);
        let view = view.map_err(|error| error.to_string())?;
        self.textures.insert(texture, TextureMirror { target, view, shape: Some(shape) });
        Ok(self.textures.get(&texture).cloned())
    }

    /// Makes a texture show some levels and layers of another's mirror, in a format of its own.
    pub fn add_view(
        &mut self,
        (texture, target): (Name, &'static Target),
        original: &TextureMirror,
        format: Format,
        (levels, layers): (Range<u32>, Range<u32>),
    ) {
        let shown = original.view.levels.iter().skip(levels.start as usize).take(levels.len());
        let cut = |level: &Level| match original.target.target {
            gl::TEXTURE_3D => level.clone(),
            _ => clip_layers(level, original.target.layer_axis(), layers.clone()),
        };
        let view = ImageView { format, levels: shown.map(cut).collect() };
        if format.bytes() == original.view.format.bytes() && !view.levels.is_empty() {
            self.textures.insert(texture, TextureMirror { target, view, shape: None });
            self.targets.insert(texture, target);
        }
    }

    pub fn remove(&mut self, object: Object) {
        match object {
            Object::Buffer(name) => drop(self.buffers.remove(&name)),
            Object::Texture(name) => {
                drop((self.textures.remove(&name), self.targets.remove(&name)))
            }
        }
    }
}
