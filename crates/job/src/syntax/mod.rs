//! A job as it is written. Doc comments here are the descriptions in the JSON Schema.

mod parse;
mod schema;
mod steps;
mod values;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::parse::parse;
pub use self::schema::schema;
pub(crate) use self::steps::*;
pub(crate) use self::values::*;

/// The newest `version` of the job syntax.
pub(crate) const VERSION: u32 = 1;

/// A line of a job file, or a flag. It is empty for what warpscope made up.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub source: String,
    pub line: Option<u32>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.source),
            None => f.write_str(&self.source),
        }
    }
}

/// One table under `shaders`, `buffers`, `images` or `samplers`.
#[derive(Clone, Debug)]
pub(crate) struct Declared<T> {
    pub name: String,
    pub place: Place,
    /// Made up by warpscope for a resource that nothing was bound to.
    pub implicit: bool,
    pub keys: T,
}

pub(crate) fn find<'a, T>(all: &'a [Declared<T>], name: &str) -> Option<&'a Declared<T>> {
    all.iter().find(|declared| declared.name == name)
}

pub(crate) fn names<T>(all: &[Declared<T>]) -> impl Iterator<Item = &str> {
    all.iter().map(|declared| declared.name.as_str())
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Document {
    /// What paths are relative to.
    pub folder: PathBuf,
    pub api: Option<ApiName>,
    pub shaders: Vec<Declared<Shader>>,
    pub buffers: Vec<Declared<Buffer>>,
    pub images: Vec<Declared<Image>>,
    pub samplers: Vec<Declared<Sampler>>,
    pub fills: Vec<(Place, crate::Fill)>,
    pub steps: Vec<Step>,
}

impl Document {
    pub fn resource_names(&self) -> impl Iterator<Item = &str> {
        names(&self.buffers).chain(names(&self.images)).chain(names(&self.samplers))
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ApiName {
    OpenGl,
    Vulkan,
    WebGpu,
    Direct3d,
    Direct3d11,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shader {
    /// A file of source text or SPIR-V.
    pub path: PathBuf,
    /// The entry point, where there are several.
    pub entry: Option<String>,
    /// Preprocessor macros.
    #[serde(default)]
    pub defines: Map<Literal>,
    /// Specialisation constants or overrides, by name or id.
    #[serde(default)]
    pub spec: Map<Literal>,
    /// Folders to search for includes and imports.
    #[serde(default)]
    pub include: Vec<PathBuf>,
    /// Files that the host puts before this one.
    #[serde(default)]
    pub prepend: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Buffer {
    /// u8 to u64, i8 to i64, f16, f32 or f64. By default, what the shader declares.
    #[serde(rename = "type")]
    pub scalar: Option<String>,
    /// The size in values of `type`, or else in elements of the shader's array.
    pub count: Option<u64>,
    /// The size in bytes.
    pub bytes: Option<u64>,
    /// A number, numbers to repeat, "iota", "random" or "undefined".
    pub fill: Option<Fill>,
    /// A .npy or raw .bin file with the contents.
    pub file: Option<PathBuf>,
    /// The contents. "&name" stands for the device address of a buffer.
    pub values: Option<Value>,
    /// The buffer whose memory this one shares.
    pub alias: Option<String>,
    /// Where an alias starts, in bytes.
    pub offset: Option<u64>,
    /// Its device address, such as "0x7f0012340000", for contents that hold a program's pointers.
    pub address: Option<String>,
    /// Among queue families. The default is "exclusive".
    pub sharing: Option<Sharing>,
    /// Contents that a program handed over.
    #[serde(skip)]
    pub data: Option<Arc<[u8]>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sharing {
    Exclusive,
    Concurrent,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Image {
    /// One of GLSL's format names. By default, what the shader declares.
    pub format: Option<String>,
    /// Width, height and depth. Array layers and cube faces take the first free axis.
    pub size: Option<Extent>,
    /// The number of mip levels.
    pub levels: Option<u32>,
    /// A number, a colour, "iota", "random" or "undefined".
    pub fill: Option<Fill>,
    /// A PNG, .npy or raw .bin file with the first level.
    pub file: Option<PathBuf>,
    /// The channels of each texel in turn.
    pub values: Option<Value>,
    /// The buffer whose memory the image lies in.
    pub alias: Option<String>,
    /// Where an alias starts, in bytes.
    pub offset: Option<u64>,
    /// The Vulkan layout that it starts in, such as "general". By default, whichever is expected.
    pub layout: Option<String>,
    /// Among queue families. The default is "exclusive".
    pub sharing: Option<Sharing>,
    /// Contents that a program handed over.
    #[serde(skip)]
    pub data: Option<Arc<[u8]>>,
    /// A flag asked for every mip level.
    #[serde(skip)]
    pub mips: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sampler {
    /// The default for `magnify` and `minify`.
    pub filter: Option<Filter>,
    pub magnify: Option<Filter>,
    pub minify: Option<Filter>,
    /// The filter between mip levels.
    pub mip: Option<Filter>,
    /// One mode, or one for each axis.
    pub wrap: Option<OneOrMany<Wrap>>,
    /// The colour outside the image, for "clamp_to_border".
    pub border: Option<[f32; 4]>,
    pub lod_bias: Option<f32>,
    pub min_lod: Option<f32>,
    pub max_lod: Option<f32>,
    /// The test of a depth comparison.
    pub compare: Option<Compare>,
    /// Coordinates count texels.
    #[serde(default)]
    pub unnormalized: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Filter {
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wrap {
    Repeat,
    MirroredRepeat,
    ClampToEdge,
    ClampToBorder,
    MirrorClampToEdge,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Compare {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}
