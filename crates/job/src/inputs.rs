//! What flags, or a program, say about a run on top of its file.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use warpscope_shader::{Api, NumberPlace};

use crate::error::{Error, Result, refuse};
use crate::syntax::{self, Fill, Value};
use crate::{Number, files};

/// A resource's key is its name, its `binding` or its `set.binding`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inputs {
    pub api: Option<Api>,
    pub groups: Option<[u32; 3]>,
    /// For single dispatch steps of a job, which count from 1.
    pub step_groups: Vec<(usize, [u32; 3])>,
    pub entry: Option<String>,
    pub defines: Vec<(String, String)>,
    pub spec: Vec<(String, String)>,
    pub include: Vec<PathBuf>,
    /// Files that go before the shader's own.
    pub prepend: Vec<PathBuf>,
    /// Replaces the shader's own.
    pub workgroup_size: Option<[u32; 3]>,
    /// Other values for numbers that the shader is written with.
    pub numbers: Vec<(NumberPlace, u64)>,
    /// Among a job's shaders, the position of the only one that those two apply to.
    pub resized_shader: Option<usize>,
    /// A value is numbers with commas between them, or `&buffer` for a device address. A key
    /// may end in `@2` to mean only that dispatch step.
    pub uniforms: Vec<(String, String)>,
    pub buffers: Vec<(String, BufferSource)>,
    pub images: Vec<(String, ImageSource)>,
    /// Values for parts of resources and uniform blocks. Later ones are written over earlier ones.
    pub fills: Vec<crate::Fill>,
    /// Sizes, which leave the contents as they are.
    pub extents: Vec<(String, Extent)>,
    pub saves: Vec<(String, PathBuf)>,
    pub expects: Vec<(String, PathBuf)>,
    pub tolerance: Option<f64>,
    /// The size of buffers that nothing else sizes, in place of a guess.
    pub default_bytes: Option<u64>,
    /// Varies `random` contents.
    pub data_seed: u64,
    /// What the resources and steps may take together. By default, the machine's memory.
    pub most_bytes: Option<u64>,
    /// The shaders are compiled for a debugger.
    pub keeps_variables: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    File(PathBuf),
    Bytes(Arc<[u8]>),
    Number(Number),
    /// `zero`, `iota`, `random` or `undefined`.
    Pattern(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct BufferSource {
    pub contents: Contents,
    /// Elements of the shader's array.
    pub count: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImageSource {
    pub contents: Option<Contents>,
    pub size: Option<[u32; 3]>,
    pub format: Option<String>,
}

/// The elements of a buffer's array, or the texels of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub size: [u32; 3],
    /// The image has every mip level.
    pub mips: bool,
}

/// `N` or `WxH[xD]`, then optionally `:mips`.
impl FromStr for Extent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let size = text.strip_suffix(":mips");
        Ok(Self { size: parse_extent(size.unwrap_or(text))?, mips: size.is_some() })
    }
}

pub(crate) const PATTERNS: [&str; 4] = ["zero", "iota", "random", "undefined"];

impl Contents {
    fn named(text: &str) -> Option<Self> {
        match text.parse() {
            Ok(number) => Some(Self::Number(number)),
            Err(_) => PATTERNS.contains(&text).then(|| Self::Pattern(text.to_owned())),
        }
    }

    fn file(text: &str) -> Result<Self> {
        if files::extension(Path::new(text)).is_empty() && !Path::new(text).exists() {
            let hint =
                warpscope_shader::suggestion(text.split(':').next().unwrap_or(text), PATTERNS);
            refuse!("`{text}` is neither a file nor a pattern{hint}");
        }
        Ok(Self::File(text.into()))
    }

    /// As a job's `fill` and `file`, and bytes that are in no file.
    fn keys(&self) -> (Option<Fill>, Option<PathBuf>, Option<Arc<[u8]>>) {
        match self {
            Self::Number(number) => (Some(Fill::Number(*number)), None, None),
            Self::Pattern(name) => (Some(Fill::Named(name.clone())), None, None),
            Self::File(path) => (None, Some(path.clone()), None),
            Self::Bytes(bytes) => (None, None, Some(bytes.clone())),
        }
    }

    fn has_own_size(&self) -> bool {
        matches!(self, Self::File(_) | Self::Bytes(_))
    }
}

/// `FILE`, or a pattern or number with an optional `:COUNT`.
impl FromStr for BufferSource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, count) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let Some(contents) = Contents::named(name) else {
            return Ok(Self { contents: Contents::file(text)?, count: None });
        };
        let parse = |count: &str| count.parse().map_err(|_| format!("`{count}` is not a count"));
        Ok(Self { contents, count: count.map(parse).transpose()? })
    }
}

/// `FILE` or `WxH[xD]`, then optionally `:FORMAT` and `:PATTERN`.
impl FromStr for ImageSource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut source, mut rest) = (Self::default(), text);
        while let Some((before, option)) = rest.rsplit_once(':') {
            match Contents::named(option) {
                Some(contents) => source.contents = Some(contents),
                // A drive letter's colon is followed by a path.
                None if option.contains(['/', '\\', '.']) => break,
                None => source.format = Some(option.to_owned()),
            }
            rest = before;
        }
        if rest.starts_with(|c: char| c.is_ascii_digit()) && !rest.contains('.') {
            source.size = Some(parse_extent(rest)?);
        } else {
            source.contents = Some(Contents::named(rest).map_or_else(|| Contents::file(rest), Ok)?);
        }
        Ok(source)
    }
}

/// One to three sizes, with `,` or `x` between them. The rest are 1.
pub fn parse_extent(text: &str) -> Result<[u32; 3]> {
    let sizes = text.split([',', 'x', 'X', '×']).map(|size| size.trim().parse().ok());
    match sizes.collect::<Option<Vec<u32>>>().as_deref() {
        Some(&[x]) => Ok([x, 1, 1]),
        Some(&[x, y]) => Ok([x, y, 1]),
        Some(&[x, y, z]) => Ok([x, y, z]),
        _ => refuse!("`{text}` is not one to three whole numbers below 2^32, such as `8` or `8,8`"),
    }
}

pub fn valid_subgroup_size(size: u32) -> Result<u32> {
    if !size.is_power_of_two() || !(4..=128).contains(&size) {
        refuse!("a subgroup size is 4, 8, 16, 32, 64 or 128");
    }
    Ok(size)
}

impl BufferSource {
    pub(crate) fn apply(&self, buffer: &mut syntax::Buffer) {
        (buffer.fill, buffer.file, buffer.data) = self.contents.keys();
        buffer.values = None;
        if self.count.is_some() || self.contents.has_own_size() {
            (buffer.count, buffer.bytes) = (self.count, None);
        }
    }
}

impl ImageSource {
    pub(crate) fn apply(&self, image: &mut syntax::Image) {
        if let Some(contents) = &self.contents {
            (image.fill, image.file, image.data) = contents.keys();
            image.values = None;
            image.size = image.size.filter(|_| !contents.has_own_size());
        }
        image.size = self.size.map(syntax::Extent).or(image.size);
        image.format = self.format.clone().or(image.format.take());
    }
}

/// `3`, `1,0,0`, `[1, 0, 0]` or `vec3(1, 0, 0)`. The numbers are read once their type is known.
pub(crate) fn uniform_value(text: &str) -> Value {
    let inner = text.split_once('(').map_or(text, |(_, arguments)| arguments);
    let items = inner.split([',', ' ', '[', ']', ')']).filter(|item| !item.is_empty());
    Value::List(items.map(|item| Value::Text(item.to_owned())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffer_sources_are_patterns_numbers_or_files() {
        let source = |text: &str| text.parse::<BufferSource>().map(|s| (s.contents, s.count));
        assert_eq!(source("iota:8").unwrap(), (Contents::Pattern("iota".into()), Some(8)));
        assert_eq!(source("1.5").unwrap(), (Contents::Number(Number::Float(1.5)), None));
        assert_eq!(source(r"C:\a.npy").unwrap(), (Contents::File(r"C:\a.npy".into()), None));
        assert!(source("zeros").unwrap_err().to_string().contains("`zero`"));
    }

    #[test]
    fn image_sources_take_a_format_and_a_pattern() {
        let source: ImageSource = "4x2:r32f:random".parse().unwrap();
        assert_eq!((source.size, source.format.as_deref()), (Some([4, 2, 1]), Some("r32f")));
        assert_eq!(source.contents, Some(Contents::Pattern("random".into())));
        let source: ImageSource = "64x64.png".parse().unwrap();
        assert_eq!(source.contents, Some(Contents::File("64x64.png".into())));
    }
}
