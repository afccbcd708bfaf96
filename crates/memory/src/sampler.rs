//! Sampler state.

use crate::{Format, Numeric, Texel};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wrap {
    #[default]
    Repeat,
    MirroredRepeat,
    ClampToEdge,
    ClampToBorder,
    MirrorClampToEdge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compare {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    pub magnify: Filter,
    pub minify: Filter,
    pub mip: Filter,
    pub wrap: [Wrap; 3],
    /// Converted to integers for an integer format.
    pub border: [f32; 4],
    pub lod_bias: f32,
    pub min_lod: f32,
    pub max_lod: f32,
    pub compare: Option<Compare>,
    pub unnormalized: bool,
}

impl Sampler {
    /// What a shader sees past the edge of an image.
    pub fn border_texel(&self, format: Format) -> Texel {
        let mut texel = format.blank();
        let channels = &mut texel[..format.channels() as usize];
        for (channel, value) in channels.iter_mut().zip(self.border) {
            *channel = match format.numeric {
                Numeric::Uint => value as u32,
                Numeric::Sint => value as i32 as u32,
                _ => value.to_bits(),
            };
        }
        format.swizzled(texel)
    }
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            magnify: Filter::Nearest,
            minify: Filter::Nearest,
            mip: Filter::Nearest,
            wrap: [Wrap::Repeat; 3],
            border: [0.0; 4],
            lod_bias: 0.0,
            min_lod: 0.0,
            max_lod: 1000.0,
            compare: None,
            unnormalized: false,
        }
    }
}
