//! Amber's names for data types and image formats.

use warpscope_memory::{Format, Numeric, Packing};
use warpscope_shader::Scalar;

use crate::data::DataType;
use crate::error::{Error, Result};

const SCALARS: [(&str, Scalar); 11] = [
    ("int8", Scalar::I8),
    ("int16", Scalar::I16),
    ("int32", Scalar::I32),
    ("int64", Scalar::I64),
    ("uint8", Scalar::U8),
    ("uint16", Scalar::U16),
    ("uint32", Scalar::U32),
    ("uint64", Scalar::U64),
    ("float16", Scalar::F16),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
];

/// How a script writes an element, and the image format that has its bytes, if any has.
#[derive(Clone, Copy)]
pub(super) struct ElementType {
    pub(super) data: DataType,
    pub(super) format: Option<Format>,
}

impl ElementType {
    /// Such as `int8`, `vec2<float>[]` or `R8G8B8A8_UNORM`.
    pub(super) fn parse(name: &str, std140: bool) -> Result<Self> {
        let element = name.trim_end_matches("[]");
        let unknown = || Error::unknown("type", name, SCALARS.map(|row| row.0));
        let mut found =
            numeric_type(element).or_else(|| vulkan_format(element)).ok_or_else(unknown)?;
        found.data.padded = std140 && (element != name || found.data.columns > 1);
        Ok(found)
    }
}

fn numeric_type(name: &str) -> Option<ElementType> {
    let scalar = |name| SCALARS.iter().find(|row| row.0 == name).map(|row| row.1);
    let data = match name.split_once('<') {
        Some((shape, rest)) => DataType::shaped(scalar(rest.strip_suffix('>')?)?, shape)?,
        None => DataType::scalar(scalar(name)?),
    };
    let numeric = match data.scalar {
        scalar if scalar.is_float() => Numeric::Float,
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => Numeric::Sint,
        _ => Numeric::Uint,
    };
    Some(ElementType { data, format: plain_format(data, numeric) })
}

/// Three channels take the room of four, as in a `vec3`.
fn plain_format(data: DataType, numeric: Numeric) -> Option<Format> {
    let (channels, bits) = (data.rows.next_power_of_two() as u8, 8 * data.scalar.bytes() as u8);
    let format = Format::new(Packing::Plain { channels, bits }, numeric);
    (data.columns == 1 && format.to_vulkan().is_some()).then_some(format)
}

/// A `VkFormat` without its prefix. Scripts give its channels as raw integers or as floats, and
/// a packed texel as one integer.
fn vulkan_format(name: &str) -> Option<ElementType> {
    if let Some((layout, bits)) = name.split_once("_PACK") {
        let data = DataType::scalar(scalar_of("uint", bits)?);
        return Some(ElementType { data, format: packed_format(layout) });
    }
    let (channels, suffix) = name.split_once('_')?;
    let order: String = channels.chars().filter(char::is_ascii_uppercase).collect();
    let mut widths = channels.split(|c: char| c.is_ascii_uppercase()).skip(1);
    let bits = widths.next()?;
    if order.len() > 4 || widths.any(|other| other != bits) {
        return None;
    }
    let (kind, numeric) = match suffix {
        "UNORM" => ("uint", Some(Numeric::Unorm)),
        "SRGB" => ("uint", Some(Numeric::Srgb)),
        "UINT" => ("uint", Some(Numeric::Uint)),
        "USCALED" => ("uint", None),
        "SNORM" => ("int", Some(Numeric::Snorm)),
        "SINT" => ("int", Some(Numeric::Sint)),
        "SSCALED" => ("int", None),
        "SFLOAT" => ("float", Some(Numeric::Float)),
        _ => return None,
    };
    let data = DataType { rows: order.len(), ..DataType::scalar(scalar_of(kind, bits)?) };
    let format = numeric.and_then(|numeric| match (order.as_str(), bits) {
        ("BGRA", "8") => Some(Format::new(Packing::Bgra8, numeric)),
        ("R" | "RG" | "RGB" | "RGBA" | "D" | "S", _) => plain_format(data, numeric),
        _ => None,
    });
    Some(ElementType { data, format })
}

fn scalar_of(kind: &str, bits: &str) -> Option<Scalar> {
    let name = match (kind, bits) {
        ("float", "32") => "float".to_owned(),
        ("float", "64") => "double".to_owned(),
        _ => format!("{kind}{bits}"),
    };
    SCALARS.iter().find(|row| !bits.is_empty() && row.0 == name).map(|row| row.1)
}

fn packed_format(layout: &str) -> Option<Format> {
    Format::from_name(match layout {
        "A8B8G8R8_UNORM" => "rgba8",
        "A8B8G8R8_SNORM" => "rgba8_snorm",
        "A8B8G8R8_UINT" => "rgba8ui",
        "A8B8G8R8_SINT" => "rgba8i",
        "A8B8G8R8_SRGB" => "srgb8_alpha8",
        "A2B10G10R10_UNORM" => "rgb10_a2",
        "A2B10G10R10_UINT" => "rgb10_a2ui",
        "B10G11R11_UFLOAT" => "r11f_g11f_b10f",
        "E5B9G9R9_UFLOAT" => "rgb9_e5",
        "R5G6B5_UNORM" => "rgb565",
        "X8_D24_UNORM" => "depth24",
        _ => return None,
    })
}
