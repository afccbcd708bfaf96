//! Which levels of a texture exist, and whether it is complete (OpenGL 4.6, section 8.17).

use std::ops::Range;

use warpscope_memory::{Dimension, Format, ImageShape, ImageView, Numeric, Packing};

use super::{Capabilities, Texture, mirrored_format};
use crate::Name;

pub struct Levels {
    /// From the base level on, those that fit it. Empty if it is missing itself.
    pub defined: Range<u32>,
    /// From the base level to the last that a mipmap filter would use.
    pub wanted: Range<u32>,
}

impl Texture<'_> {
    /// With layers and faces as the mirror has them. `None` if the level is missing, or if the
    /// faces of a cube map differ.
    pub fn level_size(&self, level: u32) -> Option<[u32; 3]> {
        let size = |face| {
            [gl::TEXTURE_WIDTH, gl::TEXTURE_HEIGHT, gl::TEXTURE_DEPTH].map(|what| {
                query!(GetTexLevelParameteriv(self.image_target(face), level as i32, what))[0]
                    as u32
            })
        };
        let first @ [width, height, _] = Some(size(0)).filter(|size| !size.contains(&0))?;
        match self.target.target {
            gl::TEXTURE_CUBE_MAP => {
                (1..6).all(|face| size(face) == first).then_some([width, height, 6])
            }
            _ => Some(first),
        }
    }

    fn is_immutable(&self) -> bool {
        self.parameter(gl::TEXTURE_IMMUTABLE_FORMAT) != 0
    }

    /// With every level that the texture can have, so that adding mipmaps does not change it.
    /// `None` if it has no storage.
    pub fn shape(&self) -> Option<(ImageShape, Format)> {
        /// No driver has more levels than this.
        const DEEPEST: u32 = 15;
        let (dimension, is_immutable) = (self.target.dimension, self.is_immutable());
        let shifted = |mut size: [u32; 3], shift: &dyn Fn(u32) -> u32| {
            size[..dimension.axes()].iter_mut().for_each(|extent| *extent = shift(*extent));
            size
        };
        let base = if is_immutable { 0 } else { self.parameter(gl::TEXTURE_BASE_LEVEL) };
        let at_base = (1..=DEEPEST).contains(&base).then(|| self.level_size(base)).flatten();
        let (size, level) = match (self.level_size(0), at_base) {
            (first, None) => (first?, 0),
            (Some(first), Some(size)) if shifted(first, &|n| (n >> base).max(1)) == size => {
                (first, base)
            }
            (_, Some(size)) => (shifted(size, &|n| n << base), base),
        };
        let levels = match dimension {
            Dimension::Rect => 1,
            _ if is_immutable => self.parameter(gl::TEXTURE_IMMUTABLE_LEVELS),
            _ => size[..dimension.axes()].iter().max()?.ilog2() + 1,
        };
        let format = mirrored_format(self.level_parameter(level, gl::TEXTURE_INTERNAL_FORMAT));
        Some((ImageShape { dimension, size, levels }, format))
    }

    /// `mirror` has all the levels that the texture can have.
    pub fn levels(&self, mirror: &ImageView) -> Levels {
        let last = mirror.levels.len() as u32 - 1;
        let [base, most] =
            [gl::TEXTURE_BASE_LEVEL, gl::TEXTURE_MAX_LEVEL].map(|it| self.parameter(it));
        let base = if self.is_immutable() { base.min(last) } else { base };
        let wanted = base..most.min(last).max(base).saturating_add(1);
        let format = |level| self.level_parameter(level, gl::TEXTURE_INTERNAL_FORMAT);
        let fits = |&level: &u32| {
            let size = mirror.levels.get(level as usize).map(|level| level.size);
            size.is_some() && self.level_size(level) == size && format(level) == format(base)
        };
        Levels { defined: base..base + wanted.clone().take_while(fits).count() as u32, wanted }
    }

    /// Why the texture lacks levels that a sampler object needs, or with none its own filter.
    pub fn missing_levels(&self, levels: &Levels, sampler: Name) -> Option<Incompleteness> {
        let Levels { defined, wanted } = levels;
        if defined.is_empty() {
            return Some(Incompleteness {
                cause: format!("its base level, {}, is missing", wanted.start),
                help: "give that level an image, or set `GL_TEXTURE_BASE_LEVEL` to one that has",
            });
        }
        (defined != wanted && self.samples_mipmaps(sampler)).then(|| Incompleteness {
            cause: format!("its minifying filter needs mipmaps, and level {} is missing", defined.end),
            help: "set `GL_TEXTURE_MIN_FILTER` to `GL_NEAREST` or `GL_LINEAR`, or generate the mipmaps",
        })
    }

    /// Why the texture's format does not allow the sampler's filters.
    pub fn forbidden_filter(
        &self,
        format: Format,
        level: u32,
        sampler: Name,
        context: &Capabilities,
    ) -> Option<Incompleteness> {
        let state = |what| self.sampler_state(sampler, what)[0] as u32;
        let is_nearest = state(gl::TEXTURE_MAG_FILTER) == gl::NEAREST
            && matches!(state(gl::TEXTURE_MIN_FILTER), gl::NEAREST | gl::NEAREST_MIPMAP_NEAREST);
        let is_wide_float = || {
            matches!(
                (format.numeric, format.packing),
                (Numeric::Float, Packing::Plain { bits: 32, .. })
            ) && self.level_parameter(level, gl::TEXTURE_RED_SIZE) == 32
        };
        let texels = match context.is_es {
            _ if is_nearest => return None,
            _ if format.is_integer() => "integers",
            true if self.is_depth(level) && state(gl::TEXTURE_COMPARE_MODE) == gl::NONE => "depths",
            true if is_wide_float() && !context.has("GL_OES_texture_float_linear") => {
                "32-bit floats"
            }
            _ => return None,
        };
        Some(Incompleteness {
            cause: format!("it has a linear filter, and this context cannot filter {texels}"),
            help: "set `GL_TEXTURE_MIN_FILTER` and `GL_TEXTURE_MAG_FILTER` to `GL_NEAREST`",
        })
    }
}

pub struct Incompleteness {
    pub cause: String,
    pub help: &'static str,
}
