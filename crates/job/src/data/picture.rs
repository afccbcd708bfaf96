//! PNG files.

use std::io::Cursor;

use png::{BitDepth, ColorType, Decoder, Encoder, Limits, Transformations};
use warpscope_shader::Scalar;

use super::{Array, ArrayKind};
use crate::error::{Error, Result, refuse};

/// 16384 by 16384 pixels of RGBA. A small file can claim any size.
const MAX_DECODED_BYTES: usize = 1 << 30;

pub(super) fn decode(file: &[u8]) -> Result<Array> {
    let malformed = |error| Error::Invalid(format!("not a valid PNG file: {error}"));
    let mut decoder = Decoder::new_with_limits(Cursor::new(file), Limits::default());
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(malformed)?;
    let Some(len) = reader.output_buffer_size().filter(|len| *len <= MAX_DECODED_BYTES) else {
        refuse!("the picture is larger than the limit of {} MiB", MAX_DECODED_BYTES >> 20);
    };
    let mut bytes = vec![0; len];
    let frame = reader.next_frame(&mut bytes).map_err(malformed)?;
    bytes.truncate(frame.buffer_size());
    let scalar = if frame.bit_depth == BitDepth::Sixteen { Scalar::U16 } else { Scalar::U8 };
    swap_byte_order(scalar, &mut bytes);
    let shape = vec![frame.height.into(), frame.width.into(), frame.color_type.samples() as u64];
    Ok(Array::new(ArrayKind::Picture(scalar), shape, bytes))
}

pub(super) fn encode(picture: &Array) -> Result<Vec<u8>> {
    let (ArrayKind::Picture(scalar), &[height, width, channels]) =
        (picture.kind, picture.shape.as_slice())
    else {
        refuse!("only an image can be saved as PNG");
    };
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_depth(if scalar == Scalar::U16 { BitDepth::Sixteen } else { BitDepth::Eight });
    encoder.set_color(match channels {
        1 => ColorType::Grayscale,
        3 => ColorType::Rgb,
        _ => ColorType::Rgba,
    });
    let mut samples = picture.bytes.clone();
    swap_byte_order(scalar, &mut samples);
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(&samples)?;
        writer.finish()
    });
    written.map_err(|error| format!("cannot encode it as PNG: {error}"))?;
    Ok(file)
}

/// PNG is big-endian.
fn swap_byte_order(scalar: Scalar, bytes: &mut [u8]) {
    if scalar.bytes() > 1 {
        bytes.chunks_exact_mut(scalar.bytes() as usize).for_each(<[u8]>::reverse);
    }
}
