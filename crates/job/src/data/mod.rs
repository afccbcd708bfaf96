//! Numbers in files, and their bytes in buffers and images.

mod compare;
mod elements;
pub(crate) mod layout;
mod npy;
mod number;
mod picture;
mod records;
mod show;
mod texels;

use std::path::Path;

use warpscope_memory::Format;
use warpscope_shader::{Layout, Scalar};

pub(crate) use self::compare::{Differences, compare, magnitude};
pub use self::number::Number;
pub(crate) use self::number::{scalar_name, scalar_named};
pub(crate) use self::show::{show, split_range};
pub(crate) use self::texels::{decode as decode_texel, encode_texel, image_size, picture_format};
use crate::error::{Context, Result, refuse};
use crate::files;

/// The contents of a data file, in C order and little-endian.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array {
    pub kind: ArrayKind,
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
    /// The fields, if the bytes are NumPy's records.
    record: Option<npyz::DType>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ArrayKind {
    /// A raw file, or records.
    Raw,
    Numbers(Scalar),
    /// A PNG's samples: grey, grey and alpha, RGB or RGBA.
    Picture(Scalar),
}

/// What the bytes of a resource stand for.
#[derive(Clone, Debug)]
pub enum Meaning {
    Elements(Layout),
    Texels { format: Format, size: [u32; 3] },
}

/// Values that are made up rather than read.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pattern<'a> {
    Repeat(&'a [Number]),
    Iota,
    Random { seed: u64 },
}

impl Array {
    fn new(kind: ArrayKind, shape: Vec<u64>, bytes: Vec<u8>) -> Self {
        Self { kind, shape, bytes, record: None }
    }

    pub fn raw(bytes: Vec<u8>) -> Self {
        Self::new(ArrayKind::Raw, vec![bytes.len() as u64], bytes)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = files::read_data(path)?;
        match files::extension(path).as_str() {
            "npy" | "npz" => npy::decode(bytes),
            "png" => picture::decode(&bytes),
            _ if bytes.starts_with(npy::MAGIC) => npy::decode(bytes),
            "bin" | "raw" | "dat" => Ok(Self::raw(bytes)),
            _ => Err("data must be a .npy, .png or raw .bin file".into()),
        }
        .within(path.display())
    }

    pub fn scalar(&self) -> Option<Scalar> {
        match self.kind {
            ArrayKind::Raw => None,
            ArrayKind::Numbers(scalar) | ArrayKind::Picture(scalar) => Some(scalar),
        }
    }

    /// The size of a record, or of a row of an array with several axes.
    pub fn row_bytes(&self) -> Option<u64> {
        let has_rows = self.record.is_some() || self.shape.len() > 1;
        (self.bytes.len() as u64).checked_div(*self.shape.first()?).filter(|_| has_rows)
    }

    fn numbers(&self, scalar: Scalar) -> impl ExactSizeIterator<Item = Number> {
        self.bytes.chunks_exact(scalar.bytes() as usize).map(move |b| Number::read(scalar, b))
    }
}

impl Meaning {
    pub(crate) fn flat(scalar: Scalar) -> Self {
        Self::Elements(layout::flat(scalar))
    }

    /// The array as a resource holds it, and what the user should know of the conversion.
    pub(crate) fn bytes_of(&self, array: Array) -> Result<(Vec<u8>, Option<String>)> {
        match self {
            Self::Elements(layout) => elements::from_array(layout, array),
            Self::Texels { format, size } => {
                texels::check_shape(*format, *size, &array)?;
                Ok((texels::from_array(*format, array)?, None))
            }
        }
    }

    /// Numbers in the order of declaration, as a resource holds them.
    pub(crate) fn bytes_of_values(&self, values: &[Number]) -> Result<Vec<u8>> {
        match self {
            Self::Elements(layout) => elements::from_numbers(layout, values.iter().copied()),
            Self::Texels { format, .. } => texels::from_values(*format, values),
        }
    }

    pub(crate) fn generate(&self, pattern: Pattern<'_>, bytes: &mut [u8]) -> Result<()> {
        match self {
            Self::Elements(layout) => elements::generate(layout, pattern, bytes),
            Self::Texels { format, .. } => texels::generate(*format, pattern, bytes),
        }
    }

    /// Fails where [`Self::save`] would, for the path alone.
    pub(crate) fn check_savable(&self, path: &Path) -> Result<()> {
        files::check_writable(path)?;
        match (files::extension(path).as_str(), self) {
            ("npy" | "bin" | "raw" | "dat", _) | ("png", Self::Texels { .. }) => Ok(()),
            ("png", _) => refuse!("{}: only an image can be saved as PNG", path.display()),
            _ => refuse!("{}: results are saved as .npy, .png or raw .bin", path.display()),
        }
    }

    pub(crate) fn save(&self, bytes: &[u8], path: &Path) -> Result<()> {
        let encoded = match (files::extension(path).as_str(), self) {
            ("npy", Self::Elements(layout)) => {
                let records = records::to_records(layout, bytes);
                npy::encode(&records.unwrap_or_else(|| elements::to_array(layout, bytes)))
            }
            ("npy", Self::Texels { format, size }) => {
                npy::encode(&texels::to_array(*format, *size, bytes))
            }
            ("png", Self::Texels { format, size }) => {
                picture::encode(&texels::to_picture(*format, *size, bytes))
            }
            _ => return files::write_whole(path, bytes),
        };
        files::write_whole(path, &encoded.within(path.display())?)
    }
}
