//! Texture and sampler objects.

use warpscope_memory::{Compare, Dimension, Filter, Format, Sampler, Wrap};

use super::{Target, integer, is_es, mirrored_format};
use crate::Name;

pub fn bound_texture(target: u32) -> Name {
    Target::named(target).map_or(0, |target| integer(target.binding))
}

/// The texture and the sampler object of a texture unit.
pub fn unit_bindings(unit: u32, target: &Target) -> (Name, Name) {
    let before = integer(gl::ACTIVE_TEXTURE);
    call!(ActiveTexture(gl::TEXTURE0.wrapping_add(unit)));
    let bound = (integer(target.binding), integer(gl::SAMPLER_BINDING));
    call!(ActiveTexture(before));
    bound
}

/// What a buffer texture shows: the buffer, the offset and size in it, and the format.
pub fn texel_buffer(texture: Name, target: &Target) -> Option<(Name, usize, usize, Format)> {
    let asked = [
        gl::TEXTURE_BUFFER_DATA_STORE_BINDING,
        gl::TEXTURE_BUFFER_OFFSET,
        gl::TEXTURE_BUFFER_SIZE,
        gl::TEXTURE_INTERNAL_FORMAT,
    ];
    let [buffer, offset, size, format] =
        Texture::with(texture, target, |bound| asked.map(|what| bound.level_parameter(0, what)));
    (buffer != 0).then(|| (buffer, offset as usize, size as usize, mirrored_format(format)))
}

/// A texture, while it is bound.
pub struct Texture<'a> {
    pub(super) name: Name,
    pub(super) target: &'a Target,
}

impl Texture<'_> {
    pub fn with<T>(name: Name, target: &Target, work: impl FnOnce(&Texture<'_>) -> T) -> T {
        let before = integer(target.binding);
        call!(BindTexture(target.target, name));
        let result = work(&Texture { name, target });
        call!(BindTexture(target.target, before));
        result
    }

    pub fn parameter(&self, what: u32) -> u32 {
        query!(GetTexParameteriv(self.target.target, what))[0] as u32
    }

    /// What calls about one image take: the target, or a face of a cube map.
    pub(super) fn image_target(&self, face: u32) -> u32 {
        match self.target.target {
            gl::TEXTURE_CUBE_MAP => gl::TEXTURE_CUBE_MAP_POSITIVE_X + face,
            target => target,
        }
    }

    pub fn level_parameter(&self, level: u32, what: u32) -> u32 {
        query!(GetTexLevelParameteriv(self.image_target(0), level as i32, what))[0] as u32
    }

    pub(super) fn is_depth(&self, level: u32) -> bool {
        self.level_parameter(level, gl::TEXTURE_DEPTH_SIZE) > 0
    }

    /// Of the sampler object, or with none of the texture.
    pub(super) fn sampler_state(&self, object: Name, what: u32) -> [f32; 4] {
        match object {
            0 => query!(GetTexParameterfv(self.target.target, what)),
            _ => query!(GetSamplerParameterfv(object, what)),
        }
    }

    /// Whether the minifying filter uses more than the base level.
    pub fn samples_mipmaps(&self, object: Name) -> bool {
        let filter = self.sampler_state(object, gl::TEXTURE_MIN_FILTER)[0] as u32;
        !matches!(filter, gl::NEAREST | gl::LINEAR)
    }

    /// For each channel, the one that it shows, or `GL_ZERO` or `GL_ONE`.
    pub fn swizzle(&self) -> [u32; 4] {
        [0, 1, 2, 3].map(|channel| self.parameter(gl::TEXTURE_SWIZZLE_R + channel))
    }

    /// The state of the sampler object, or with none the texture's own.
    pub fn sampler(&self, object: Name) -> Sampler {
        let floats = |what| self.sampler_state(object, what);
        let get = |what| floats(what)[0] as u32;
        let filter = |is_linear| if is_linear { Filter::Linear } else { Filter::Nearest };
        let axes = [gl::TEXTURE_WRAP_S, gl::TEXTURE_WRAP_T, gl::TEXTURE_WRAP_R];
        let wrap = axes.map(|axis| match get(axis) {
            gl::REPEAT => Wrap::Repeat,
            gl::MIRRORED_REPEAT => Wrap::MirroredRepeat,
            gl::CLAMP_TO_BORDER => Wrap::ClampToBorder,
            gl::MIRROR_CLAMP_TO_EDGE => Wrap::MirrorClampToEdge,
            _ => Wrap::ClampToEdge,
        });
        let compare = || match get(gl::TEXTURE_COMPARE_FUNC) {
            gl::NEVER => Compare::Never,
            gl::LESS => Compare::Less,
            gl::EQUAL => Compare::Equal,
            gl::LEQUAL => Compare::LessOrEqual,
            gl::GREATER => Compare::Greater,
            gl::NOTEQUAL => Compare::NotEqual,
            gl::GEQUAL => Compare::GreaterOrEqual,
            _ => Compare::Always,
        };
        let minify = get(gl::TEXTURE_MIN_FILTER);
        let has_mips = self.samples_mipmaps(object);
        let has_border = wrap.contains(&Wrap::ClampToBorder);
        Sampler {
            magnify: filter(get(gl::TEXTURE_MAG_FILTER) == gl::LINEAR),
            minify: filter(matches!(
                minify,
                gl::LINEAR | gl::LINEAR_MIPMAP_NEAREST | gl::LINEAR_MIPMAP_LINEAR
            )),
            mip: filter(matches!(minify, gl::NEAREST_MIPMAP_LINEAR | gl::LINEAR_MIPMAP_LINEAR)),
            wrap,
            border: if has_border { floats(gl::TEXTURE_BORDER_COLOR) } else { [0.0; 4] },
            lod_bias: if is_es() { 0.0 } else { floats(gl::TEXTURE_LOD_BIAS)[0] },
            min_lod: floats(gl::TEXTURE_MIN_LOD)[0].max(0.0),
            // A quarter keeps to the first level, and still tells minifying from magnifying.
            max_lod: if has_mips { floats(gl::TEXTURE_MAX_LOD)[0] } else { 0.25 },
            compare: (get(gl::TEXTURE_COMPARE_MODE) != gl::NONE).then(compare),
            unnormalized: self.target.dimension == Dimension::Rect,
        }
    }
}
