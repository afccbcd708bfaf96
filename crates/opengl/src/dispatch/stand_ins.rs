//! Images that a dispatch gets in place of a texture's mirror, where it would not see those texels.

use std::ops::Range;

use warpscope_check::Footprint;
use warpscope_commands::{Command, DrawAccess, DrawUse, Origin};
use warpscope_findings::{Finding, Kind, Severity, StepSite};
use warpscope_memory::{AllocationId, BufferRange, Format, ImageView, Level};
use warpscope_shader::{Resource, ResourceKind};

use crate::driver::{Incompleteness, mirrored_format};
use crate::mirror::{clip, scratch};
use crate::region::Object;
use crate::{Name, Result};

/// Zeros, in levels of these sizes.
fn image(name: &str, format: Format, sizes: &[[u32; 3]]) -> Result<ImageView> {
    let bytes = |size: &[u32; 3]| {
        size.iter().map(|&extent| extent as usize).product::<usize>() * format.bytes() as usize
    };
    let (all, mut end) = (scratch(name, sizes.iter().map(bytes).sum::<usize>() as u64)?, 0);
    let level = |size| {
        end += bytes(size);
        Level { bytes: clip(&all, end - bytes(size), bytes(size)), size: *size }
    };
    Ok(ImageView { format, levels: sizes.iter().map(level).collect() })
}

/// An image unit with nothing usable gives zeros, and a sampler (0, 0, 0, 1).
fn blank_format(resource: &Resource) -> Format {
    mirrored_format(match &resource.kind {
        ResourceKind::CombinedSampler(image) if image.sampled.is_float() => gl::R8,
        ResourceKind::CombinedSampler(_) => gl::R8UI,
        _ => gl::RGBA32F,
    })
}

/// For a unit with no texture.
pub fn blank(resource: &Resource) -> Result<ImageView> {
    image(&resource.name, blank_format(resource), &[[1, 1, 6]])
}

/// For a texture that cannot be used. It has the same size, so that no access overruns it.
pub fn blank_like(view: &ImageView, resource: &Resource) -> Result<ImageView> {
    let sizes: Vec<_> = view.levels.iter().map(|level| level.size).collect();
    let is_storage = matches!(resource.kind, ResourceKind::StorageImage(_));
    image(&resource.name, if is_storage { view.format } else { blank_format(resource) }, &sizes)
}

/// A bound texture that OpenGL does not let the shader use.
pub struct Unusable {
    texture: Name,
    uniform: String,
    is_sampled: bool,
    /// Of the image that the shader was given.
    allocation: AllocationId,
    why: Incompleteness,
}

impl Unusable {
    pub fn new(texture: Name, resource: &Resource, given: &ImageView, why: Incompleteness) -> Self {
        let is_sampled = !matches!(resource.kind, ResourceKind::StorageImage(_));
        let allocation = given.levels[0].bytes.allocation.id();
        Self { texture, uniform: resource.name.clone(), is_sampled, allocation, why }
    }

    /// `None` if no invocation touched it.
    pub fn finding(&self, origin: &Origin, footprint: &Footprint) -> Option<Finding> {
        footprint.runs(self.allocation).next()?;
        let Self { uniform, why: Incompleteness { cause, help }, .. } = self;
        let texture = Object::Texture(self.texture).label();
        let effect = match self.is_sampled {
            true => "a sampler gives (0, 0, 0, 1) for an incomplete texture",
            false => "loads from such an image give zero, and stores to it have no effect",
        };
        Some(Finding {
            kind: Kind::Uninitialized,
            severity: Severity::Warning,
            count: 1,
            message: format!("`{uniform}` has a texture that shaders cannot use: {cause}"),
            sites: Vec::new(),
            steps: vec![StepSite {
                step: origin.label.clone(),
                place: origin.place.clone(),
                label: format!("uses `{texture}`"),
                access: None,
            }],
            notes: vec![effect.into()],
            help: Some((*help).into()),
            difference: None,
            subgroup_size: None,
            chosen: None,
            debug: None,
        })
    }
}

/// A texture with its channels rearranged.
pub struct Swizzled {
    original: ImageView,
    pub copy: ImageView,
}

impl Swizzled {
    /// `None` if they are in order already.
    pub fn new(original: &ImageView, swizzle: [u32; 4]) -> Result<Option<Self>> {
        const IN_ORDER: [u32; 4] = [gl::RED, gl::GREEN, gl::BLUE, gl::ALPHA];
        if swizzle == IN_ORDER {
            return Ok(None);
        }
        let (from, floats) = (original.format, mirrored_format(gl::RGBA32F));
        let (format, one) = match from.is_integer() {
            true => (Format { numeric: from.numeric, ..floats }, 1),
            false => (floats, 1f32.to_bits()),
        };
        let sizes: Vec<_> = original.levels.iter().map(|level| level.size).collect();
        let copy = image("a swizzled texture", format, &sizes)?;
        for (source, target) in original.levels.iter().zip(&copy.levels) {
            let stored = source.bytes.to_vec();
            for (index, texel) in (0..).zip(stored.chunks_exact(from.bytes() as usize)) {
                let texel = from.decode(texel);
                let pick = |source| match IN_ORDER.iter().position(|&channel| channel == source) {
                    Some(channel) => texel[channel],
                    None => u32::from(source == gl::ONE) * one,
                };
                target.write(
                    format,
                    target.bytes.offset + index * format.bytes(),
                    swizzle.map(pick),
                );
            }
        }
        Ok(Some(Self { original: original.clone(), copy }))
    }

    /// The dispatch's reads of the copy, as reads of the original.
    pub fn reads(&self, footprint: &Footprint) -> Option<Command> {
        /// Scattered reads beyond so many runs are dropped.
        const MOST: usize = 1 << 14;
        let runs = footprint.runs(self.copy.levels[0].bytes.allocation.id()).take(MOST);
        let ranges = runs.flat_map(|run| self.in_original(run));
        let uses: Vec<_> = ranges.map(|range| DrawAccess::new(DrawUse::Texture, range)).collect();
        (!uses.is_empty()).then_some(Command::Draw(uses))
    }

    fn in_original(&self, run: Range<u32>) -> impl Iterator<Item = BufferRange> {
        let (wide, narrow) = (self.copy.format.bytes(), self.original.format.bytes() as usize);
        self.copy.levels.iter().zip(&self.original.levels).filter_map(move |(copy, original)| {
            let texel = |byte: u32| (byte.saturating_sub(copy.bytes.offset) / wide) as usize;
            let (first, end) = (texel(run.start), texel(run.end));
            Some(clip(&original.bytes, first * narrow, (end - first) * narrow))
                .filter(|it| it.len > 0)
        })
    }
}
