//! Texel formats and texture targets.

use warpscope_memory::{Dimension, Format};

/// Those that warpscope calls by OpenGL's name in lower case.
macro_rules! same_names {
    ($($name:ident)*) => { &[$((gl::$name, stringify!($name))),*] };
}

const FORMATS: &[(u32, &str)] = same_names! {
    R8 R8_SNORM R8UI R8I R16 R16_SNORM R16UI R16I R16F R32UI R32I R32F RG8 RG8_SNORM RG8UI RG8I
    RG16 RG16_SNORM RG16UI RG16I RG16F RG32UI RG32I RG32F RGB8 RGB8_SNORM RGB8UI RGB8I RGB16
    RGB16_SNORM RGB16UI RGB16I RGB16F RGB32UI RGB32I RGB32F RGBA8 RGBA8_SNORM RGBA8UI RGBA8I
    RGBA16 RGBA16_SNORM RGBA16UI RGBA16I RGBA16F RGBA32UI RGBA32I RGBA32F RGB10_A2 RGB10_A2UI
    R11F_G11F_B10F RGB9_E5 RGB565 SRGB8 SRGB8_ALPHA8
};

/// `None` for a format that only a sampler can read, such as a compressed one.
pub fn format(internal: u32) -> Option<Format> {
    let name = match internal {
        gl::RED => "r8",
        gl::RG => "rg8",
        gl::RGB => "rgb8",
        gl::RGBA => "rgba8",
        _ => FORMATS.iter().find(|(known, _)| *known == internal)?.1,
    };
    Format::from_name(&name.to_lowercase())
}

/// `GL_NONE` if OpenGL has no such format.
pub fn internal_format(of: Format) -> u32 {
    let mut all = FORMATS.iter().map(|&(internal, _)| internal);
    all.find(|&internal| format(internal) == Some(of)).unwrap_or(gl::NONE)
}

pub struct Target {
    pub target: u32,
    pub binding: u32,
    pub dimension: Dimension,
    pub arrayed: bool,
    /// The types of the uniforms that sample it.
    samplers: &'static [u32],
}

macro_rules! targets {
    ($($target:ident $binding:ident $dimension:ident $arrayed:literal [$($sampler:ident)*])*) => {
        &[$(Target {
            target: gl::$target,
            binding: gl::$binding,
            dimension: Dimension::$dimension,
            arrayed: $arrayed,
            samplers: &[$(gl::$sampler),*],
        }),*]
    };
}

pub const TARGETS: &[Target] = targets! {
    TEXTURE_2D TEXTURE_BINDING_2D D2 false
    [SAMPLER_2D INT_SAMPLER_2D UNSIGNED_INT_SAMPLER_2D SAMPLER_2D_SHADOW]
    TEXTURE_3D TEXTURE_BINDING_3D D3 false
    [SAMPLER_3D INT_SAMPLER_3D UNSIGNED_INT_SAMPLER_3D]
    TEXTURE_2D_ARRAY TEXTURE_BINDING_2D_ARRAY D2 true
    [SAMPLER_2D_ARRAY INT_SAMPLER_2D_ARRAY UNSIGNED_INT_SAMPLER_2D_ARRAY SAMPLER_2D_ARRAY_SHADOW]
    TEXTURE_CUBE_MAP TEXTURE_BINDING_CUBE_MAP Cube false
    [SAMPLER_CUBE INT_SAMPLER_CUBE UNSIGNED_INT_SAMPLER_CUBE SAMPLER_CUBE_SHADOW]
    TEXTURE_BUFFER TEXTURE_BINDING_BUFFER Buffer false
    [SAMPLER_BUFFER INT_SAMPLER_BUFFER UNSIGNED_INT_SAMPLER_BUFFER]
    TEXTURE_CUBE_MAP_ARRAY TEXTURE_BINDING_CUBE_MAP_ARRAY Cube true
    [SAMPLER_CUBE_MAP_ARRAY INT_SAMPLER_CUBE_MAP_ARRAY UNSIGNED_INT_SAMPLER_CUBE_MAP_ARRAY SAMPLER_CUBE_MAP_ARRAY_SHADOW]
    TEXTURE_1D TEXTURE_BINDING_1D D1 false
    [SAMPLER_1D INT_SAMPLER_1D UNSIGNED_INT_SAMPLER_1D SAMPLER_1D_SHADOW]
    TEXTURE_1D_ARRAY TEXTURE_BINDING_1D_ARRAY D1 true
    [SAMPLER_1D_ARRAY INT_SAMPLER_1D_ARRAY UNSIGNED_INT_SAMPLER_1D_ARRAY SAMPLER_1D_ARRAY_SHADOW]
    TEXTURE_RECTANGLE TEXTURE_BINDING_RECTANGLE Rect false
    [SAMPLER_2D_RECT INT_SAMPLER_2D_RECT UNSIGNED_INT_SAMPLER_2D_RECT SAMPLER_2D_RECT_SHADOW]
};

impl Target {
    pub fn is_buffer(&self) -> bool {
        self.target == gl::TEXTURE_BUFFER
    }

    /// The axis along which its layers, faces or slices lie.
    pub fn layer_axis(&self) -> usize {
        if self.dimension == Dimension::D1 { 1 } else { 2 }
    }

    pub fn has_layers(&self) -> bool {
        self.arrayed || matches!(self.dimension, Dimension::D3 | Dimension::Cube)
    }

    /// A face stands for its cube map.
    pub fn named(target: u32) -> Option<&'static Self> {
        let target = if cube_face(target).is_some() { gl::TEXTURE_CUBE_MAP } else { target };
        TARGETS.iter().find(|known| known.target == target)
    }

    pub fn sampled_by(uniform_type: u32) -> Option<&'static Self> {
        TARGETS.iter().find(|known| known.samplers.contains(&uniform_type))
    }

    pub fn of_shape(dimension: Dimension, arrayed: bool) -> Option<&'static Self> {
        TARGETS.iter().find(|known| (known.dimension, known.arrayed) == (dimension, arrayed))
    }
}

pub fn cube_face(target: u32) -> Option<u32> {
    target.checked_sub(gl::TEXTURE_CUBE_MAP_POSITIVE_X).filter(|&face| face < 6)
}

/// For the type of an image uniform: the buffer target, or else any other.
pub fn image_target(uniform_type: u32) -> Option<&'static Target> {
    match uniform_type {
        gl::IMAGE_BUFFER | gl::INT_IMAGE_BUFFER | gl::UNSIGNED_INT_IMAGE_BUFFER => {
            Target::named(gl::TEXTURE_BUFFER)
        }
        gl::IMAGE_1D..=gl::UNSIGNED_INT_IMAGE_2D_MULTISAMPLE_ARRAY => Target::named(gl::TEXTURE_2D),
        _ => None,
    }
}

/// How texels of this internal format are mirrored.
pub fn mirrored_format(internal: u32) -> Format {
    format(internal).or_else(|| format(gl::RGBA32F)).expect("it is in the table")
}

/// The size of one value of a type such as `GL_FLOAT`, and whether it packs all the components.
pub fn type_bytes(kind: u32) -> (usize, bool) {
    const HALF_FLOAT_OES: u32 = 0x8D61;
    match kind {
        gl::BYTE | gl::UNSIGNED_BYTE => (1, false),
        gl::SHORT | gl::UNSIGNED_SHORT | gl::HALF_FLOAT | HALF_FLOAT_OES => (2, false),
        gl::INT | gl::UNSIGNED_INT | gl::FLOAT | gl::FIXED => (4, false),
        gl::DOUBLE => (8, false),
        gl::UNSIGNED_SHORT_4_4_4_4 | gl::UNSIGNED_SHORT_5_5_5_1 => (2, true),
        gl::UNSIGNED_SHORT_5_6_5..=gl::UNSIGNED_SHORT_1_5_5_5_REV => (2, true),
        gl::UNSIGNED_BYTE_3_3_2 | gl::UNSIGNED_BYTE_2_3_3_REV => (1, true),
        gl::FLOAT_32_UNSIGNED_INT_24_8_REV => (8, true),
        _ => (4, true),
    }
}
