//! Numbers and pictures to and from the bytes of an image.

use warpscope_memory::{Format, MAX_ALLOCATION_BYTES, Numeric, Packing, Texel};
use warpscope_shader::Scalar;

use super::{Array, ArrayKind, Number, Pattern};
use crate::error::{Result, refuse};

/// The type of each channel as it lies in memory, unless the channels are packed or reordered.
fn stored_scalar(format: Format) -> Option<Scalar> {
    use Scalar::*;
    let Packing::Plain { bits, .. } = format.packing else { return None };
    let by_width = match format.numeric {
        Numeric::Float => [F16, F16, F32, F64],
        Numeric::Sint | Numeric::Snorm => [I8, I16, I32, I64],
        Numeric::Uint | Numeric::Unorm | Numeric::Srgb => [U8, U16, U32, U64],
    };
    by_width.get((bits / 8).trailing_zeros() as usize).copied()
}

/// The type of each channel as a shader sees it.
fn shader_scalar(format: Format) -> Scalar {
    match (format.numeric, stored_scalar(format)) {
        (_, Some(wide)) if wide.bytes() == 8 => wide,
        (Numeric::Uint, _) => Scalar::U32,
        (Numeric::Sint, _) => Scalar::I32,
        _ => Scalar::F32,
    }
}

/// Integers that do not fit wrap around.
pub(crate) fn encode_texel(format: Format, values: [Number; 4], bytes: &mut [u8]) {
    let (scalar, mut texel) = (shader_scalar(format), Texel::default());
    let channels = bytemuck::bytes_of_mut(&mut texel).chunks_exact_mut(scalar.bytes() as usize);
    channels.zip(values).for_each(|(channel, value)| value.write_wrapping(scalar, channel));
    format.encode(texel, bytes);
}

/// Missing channels are 0, and a missing alpha is 1.
fn encode(format: Format, values: &[Number], bytes: &mut [u8]) -> Result<()> {
    let scalar = shader_scalar(format);
    let mut texel: Texel = format.blank();
    let channels = bytemuck::bytes_of_mut(&mut texel).chunks_exact_mut(scalar.bytes() as usize);
    for (channel, value) in channels.zip(values) {
        value.write(scalar, channel)?;
    }
    format.encode(texel, bytes);
    Ok(())
}

pub(crate) fn decode(format: Format, bytes: &[u8]) -> impl Iterator<Item = Number> + use<> {
    let (scalar, texel) = (shader_scalar(format), format.decode(bytes));
    let width = scalar.bytes() as usize;
    (0..(format.channels() as usize).min(16 / width))
        .map(move |at| Number::read(scalar, &bytemuck::bytes_of(&texel)[at * width..][..width]))
}

/// Files hold sRGB images as they are stored, not as shaders see them.
fn as_stored(format: Format) -> Format {
    match format.numeric {
        Numeric::Srgb => Format { numeric: Numeric::Unorm, ..format },
        _ => format,
    }
}

/// The format that holds a picture as it is.
pub(crate) fn picture_format(array: &Array) -> Option<Format> {
    let ArrayKind::Picture(scalar) = array.kind else { return None };
    let packing = Packing::Plain { channels: 4, bits: 8 * scalar.bytes() as u8 };
    Some(Format::new(packing, Numeric::Unorm))
}

/// The extents of the array, slowest first, and the channels in each of its texels.
fn split_shape(format: Format, array: &Array) -> (&[u64], u64) {
    let own = u64::from(format.channels());
    match array.shape.as_slice() {
        [texels @ .., channels] if matches!(array.kind, ArrayKind::Picture(_)) => {
            (texels, *channels)
        }
        [texels @ .., channels] if texels.len() == 3 => (texels, *channels),
        [texels @ .., channels] if texels.len() == 2 && *channels <= own => (texels, *channels),
        [texels @ .., channels] if texels.len() == 1 && own > 1 && *channels == own => {
            (texels, own)
        }
        [_] => (&[], own),
        texels => (texels, 1),
    }
}

/// Width, height and depth, unless the array is flat.
pub(crate) fn image_size(format: Format, array: &Array) -> Option<[u32; 3]> {
    let (extents, _) = split_shape(format, array);
    let mut size = [1; 3];
    for (axis, extent) in size.iter_mut().zip(extents.iter().rev()) {
        *axis = u32::try_from(*extent).ok()?;
    }
    (array.kind != ArrayKind::Raw && (1..=3).contains(&extents.len())).then_some(size)
}

/// Refuses rows of another width, even if there are as many texels in all.
pub(super) fn check_shape(format: Format, size: [u32; 3], array: &Array) -> Result<()> {
    let texels = |size: [u32; 3]| size.map(u128::from).iter().product::<u128>();
    match (image_size(format, array), size) {
        (Some(own @ [width, height, _]), [image_width, image_height, _])
            if height > 1
                && image_height > 1
                && width != image_width
                && texels(own) == texels(size) =>
        {
            refuse!("it is {width}x{height}, but the image is {image_width}x{image_height}")
        }
        _ => Ok(()),
    }
}

pub(super) fn from_array(format: Format, array: Array) -> Result<Vec<u8>> {
    let (ArrayKind::Numbers(source) | ArrayKind::Picture(source)) = array.kind else {
        return Ok(array.bytes);
    };
    let channels = split_shape(format, &array).1 as usize;
    if !(1..=4).contains(&channels) || array.shape.len() > 4 {
        refuse!("its shape {:?} is not (depth, height, width, channel)", array.shape);
    }
    let is_grey = matches!(array.kind, ArrayKind::Picture(_)) && channels < 3;
    let fits = channels == format.channels() as usize && !(is_grey && channels == 2);
    if fits && stored_scalar(format) == Some(source) {
        return Ok(array.bytes);
    }
    let scale = full_scale(format, array.kind);
    let format = if scale.is_some() { as_stored(format) } else { format };
    let mut bytes = room_for(format, array.numbers(source).len() / channels)?;
    let mut numbers = (array.numbers(source))
        .map(|number| scale.map_or(number, |scale| Number::Float(number.to_f64() / scale)));
    let mut values = Vec::new();
    for texel in bytes.chunks_exact_mut(format.bytes() as usize) {
        values.clear();
        values.extend(numbers.by_ref().take(channels));
        if is_grey {
            values.splice(..0, [values[0]; 2]);
        }
        encode(format, &values, texel)?;
    }
    Ok(bytes)
}

/// The integer that stands for 1.0, where integers in a file are fractions in the image.
fn full_scale(format: Format, source: ArrayKind) -> Option<f64> {
    let scalar = match (source, format.numeric) {
        (_, Numeric::Uint | Numeric::Sint) | (ArrayKind::Raw, _) => return None,
        (ArrayKind::Picture(scalar), _) => scalar,
        (ArrayKind::Numbers(scalar), numeric) if scalar.is_float() || numeric == Numeric::Float => {
            return None;
        }
        (ArrayKind::Numbers(scalar), _) if scalar.bytes() <= 2 => scalar,
        (ArrayKind::Numbers(_), _) => stored_scalar(format).unwrap_or(Scalar::U8),
    };
    let sign_bit = u32::from(matches!(scalar, Scalar::I8 | Scalar::I16));
    Some(2f64.powi((8 * scalar.bytes() - sign_bit) as i32) - 1.0)
}

fn room_for(format: Format, texels: usize) -> Result<Vec<u8>> {
    let (len, mut bytes) = (texels as u64 * u64::from(format.bytes()), Vec::new());
    if len > MAX_ALLOCATION_BYTES || bytes.try_reserve_exact(len as usize).is_err() {
        refuse!("the image would take {len} bytes, which is too much");
    }
    bytes.resize(len as usize, 0);
    Ok(bytes)
}

pub(super) fn from_values(format: Format, values: &[Number]) -> Result<Vec<u8>> {
    let channels = format.channels() as usize;
    if !values.len().is_multiple_of(channels) {
        refuse!("{} values are not whole texels of {channels} channels", values.len());
    }
    let mut bytes = room_for(format, values.len() / channels)?;
    let texels = bytes.chunks_exact_mut(format.bytes() as usize);
    texels.zip(values.chunks(channels)).try_for_each(|(to, from)| encode(format, from, to))?;
    Ok(bytes)
}

pub(super) fn generate(format: Format, pattern: Pattern<'_>, bytes: &mut [u8]) -> Result<()> {
    let width = format.bytes() as usize;
    let mut texels = bytes.chunks_exact_mut(width);
    match pattern {
        Pattern::Repeat(values) if values.len() > 4 => refuse!("a texel has at most 4 channels"),
        Pattern::Repeat(values) => {
            let values = if let [all] = values { &[*all; 4][..] } else { values };
            let colour = &mut [0; 16][..width];
            encode(format, values, colour)?;
            texels.for_each(|texel| texel.copy_from_slice(colour));
            Ok(())
        }
        Pattern::Iota => {
            let stored = stored_scalar(format).unwrap_or(Scalar::U8);
            super::elements::generate(&super::layout::flat(stored), pattern, bytes)
        }
        Pattern::Random { seed } if format.is_integer() => {
            fastrand::Rng::with_seed(seed).fill(bytes);
            Ok(())
        }
        Pattern::Random { seed } => {
            let mut source = fastrand::Rng::with_seed(seed);
            let scalar = stored_scalar(format).filter(|s| s.is_float()).unwrap_or(Scalar::F32);
            texels.try_for_each(|texel| {
                encode(format, &[(); 4].map(|()| Number::random(scalar, &mut source)), texel)
            })
        }
    }
}

/// Depth, height, width and channel, in the stored type. Packed formats are unpacked.
pub(super) fn to_array(format: Format, size: [u32; 3], bytes: &[u8]) -> Array {
    let shape = [size[2], size[1], size[0], format.channels()].map(u64::from).to_vec();
    if let Some(scalar) = stored_scalar(format) {
        return Array::new(ArrayKind::Numbers(scalar), shape, bytes.to_vec());
    }
    let scalar = shader_scalar(format);
    let numbers = bytes.chunks_exact(format.bytes() as usize).flat_map(|t| decode(format, t));
    let words = numbers.flat_map(|number| {
        let mut word = [0; 4];
        number.write_wrapping(scalar, &mut word);
        word
    });
    Array::new(ArrayKind::Numbers(scalar), shape, words.collect())
}

/// Layers stand one below another. Floats are clamped to [0, 1], and integers to a sample's range.
pub(super) fn to_picture(format: Format, size: [u32; 3], bytes: &[u8]) -> Array {
    let deep = matches!(stored_scalar(format), Some(Scalar::U16));
    let (scalar, white) = if deep { (Scalar::U16, 65535.0) } else { (Scalar::U8, 255.0) };
    let channels = if format.channels() == 2 { 3 } else { format.channels() };
    let scale = if format.is_integer() { 1.0 } else { white };
    let mut samples = Vec::new();
    for texel in bytes.chunks_exact(format.bytes() as usize) {
        let values = decode(as_stored(format), texel).map(Number::to_f64).chain([0.0]);
        for value in values.take(channels as usize) {
            let sample = (value * scale).round().clamp(0.0, white) as u16;
            samples.extend_from_slice(&sample.to_le_bytes()[..scalar.bytes() as usize]);
        }
    }
    let shape = vec![u64::from(size[1]) * u64::from(size[2]), size[0].into(), channels.into()];
    Array::new(ArrayKind::Picture(scalar), shape, samples)
}
