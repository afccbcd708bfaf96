//! NumPy's .npy files.

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use warpscope_shader::Scalar;

use super::{Array, ArrayKind, scalar_name, scalar_named};
use crate::error::{Result, refuse};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy itself refuses headers over 10,000 bytes.
const MAX_HEADER_BYTES: usize = 1 << 16;

/// The header's parser recurses on brackets, and backtracks.
const MAX_HEADER_NESTING: usize = 8;

pub(super) fn decode(mut file: Vec<u8>) -> Result<Array> {
    let data_start = header_end(&file)?;
    let header = NpyHeader::from_reader(&file[..data_start])
        .map_err(|error| format!("its .npy header is malformed: {error}"))?;
    let (dtype, shape) = (header.dtype(), header.shape().to_vec());
    let width = dtype.num_bytes().filter(|width| *width > 0).ok_or("it holds no numbers")?;
    let needed = shape.iter().try_fold(width as u64, |bytes, extent| bytes.checked_mul(*extent));
    file.drain(..data_start);
    match needed.filter(|needed| *needed <= file.len() as u64) {
        Some(needed) => file.truncate(needed as usize),
        None => refuse!("it is cut short: {} bytes cannot hold the shape {shape:?}", file.len()),
    }
    let kind = match &dtype {
        DType::Plain(element) if element.type_char() != TypeChar::RawData => {
            ArrayKind::Numbers(scalar_of(element)?)
        }
        _ => ArrayKind::Raw,
    };
    for element in file.chunks_exact_mut(width).take_while(|_| is_big_endian(&dtype)) {
        to_little_endian(&dtype, element);
    }
    if header.order() == Order::Fortran {
        file = to_c_order(&file, &shape, width);
    }
    Ok(Array { kind, shape, bytes: file, record: Some(dtype).filter(super::records::is_record) })
}

/// Checks what the header's parser takes on trust.
fn header_end(file: &[u8]) -> Result<usize> {
    let (start, len) = match file.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ..]) => (10, u16::from_le_bytes([a, b]) as usize),
        Some(&[2 | 3, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ if file.starts_with(b"PK") => {
            refuse!("it is an .npz archive; save one array with `numpy.save`")
        }
        _ => refuse!("not a .npy file; raw bytes go in a file named .bin"),
    };
    let header = file[start..].get(..len).filter(|_| len <= MAX_HEADER_BYTES);
    let header = header.ok_or("its .npy header is cut short or too long")?;
    let depths = header.iter().scan(0usize, |depth, byte| {
        *depth += usize::from(b"([{".contains(byte));
        *depth = depth.saturating_sub(usize::from(b")]}".contains(byte)));
        Some(*depth)
    });
    if depths.max() > Some(MAX_HEADER_NESTING) {
        refuse!("its .npy header is nested too deeply");
    }
    let shape = header.rsplit(|byte| *byte == b'(').next().unwrap_or_default();
    let mut extents = (shape.split(|byte| !byte.is_ascii_digit()))
        .filter_map(|digits| str::from_utf8(digits).ok()?.parse::<u64>().ok());
    if extents.try_fold(1u64, |count, extent| count.checked_mul(extent.max(1))).is_none() {
        refuse!("its shape is too large");
    }
    Ok(start + len)
}

pub(super) fn scalar_of(element: &TypeStr) -> Result<Scalar> {
    let letter = match element.type_char() {
        TypeChar::Bool | TypeChar::Uint => "u",
        TypeChar::Int => "i",
        TypeChar::Float => "f",
        _ => "",
    };
    scalar_named(&format!("{letter}{}", element.size_field().saturating_mul(8)))
        .map_err(|_| format!("shaders have no type like its dtype `{element}`").into())
}

fn is_big_endian(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(element) => element.endianness() == Endianness::Big,
        DType::Array(_, element) => is_big_endian(element),
        DType::Record(fields) => fields.iter().any(|field| is_big_endian(&field.dtype)),
    }
}

fn to_little_endian(dtype: &DType, mut bytes: &mut [u8]) {
    match dtype {
        DType::Plain(_) if is_big_endian(dtype) => bytes.reverse(),
        DType::Plain(_) => {}
        DType::Array(_, element) => {
            let width = element.num_bytes().unwrap_or(0).max(1);
            bytes.chunks_exact_mut(width).for_each(|bytes| to_little_endian(element, bytes));
        }
        DType::Record(fields) => {
            for field in fields {
                let (own, rest) = bytes.split_at_mut(field.dtype.num_bytes().unwrap_or(0));
                to_little_endian(&field.dtype, own);
                bytes = rest;
            }
        }
    }
}

fn to_c_order(bytes: &[u8], shape: &[u64], width: usize) -> Vec<u8> {
    let mut ordered = Vec::with_capacity(bytes.len());
    for index in 0..bytes.len() / width {
        // The last axis is fastest in C order and slowest in Fortran's.
        let (_, source) = shape.iter().rev().fold((index, 0), |(rest, source), extent| {
            let extent = *extent as usize;
            (rest / extent, source * extent + rest % extent)
        });
        ordered.extend_from_slice(&bytes[source * width..][..width]);
    }
    ordered
}

/// `None` for bfloat16, which NumPy lacks.
pub(super) fn dtype_of(scalar: Scalar) -> Option<DType> {
    let scalar = if scalar == Scalar::Bool { Scalar::U32 } else { scalar };
    let order = if scalar.bytes() == 1 { '|' } else { '<' };
    let text = format!("{order}{}{}", &scalar_name(scalar)[..1], scalar.bytes());
    text.parse().ok().filter(|_| scalar != Scalar::BF16).map(DType::Plain)
}

pub(super) fn encode(array: &Array) -> Result<Vec<u8>> {
    let Some(dtype) =
        array.record.clone().or_else(|| dtype_of(array.scalar().unwrap_or(Scalar::U8)))
    else {
        // Each bfloat16 is the upper half of an `f32`.
        let halves = array.bytes.as_chunks().0.iter();
        let bytes = halves.flat_map(|&[low, high]| [0, 0, low, high]).collect();
        return encode(&Array::new(ArrayKind::Numbers(Scalar::F32), array.shape.clone(), bytes));
    };
    let shape: String = array.shape.iter().map(|extent| format!("{extent},")).collect();
    let descr = dtype.descr();
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': ({shape}), }}");
    // The format asks that the data start at a multiple of 64 bytes, after a newline.
    let padded = (MAGIC.len() + 4 + header.len() + 1).next_multiple_of(64) - MAGIC.len() - 4;
    let header = format!("{header:0$}\n", padded - 1);
    Ok([MAGIC, &[1, 0], &(padded as u16).to_le_bytes(), header.as_bytes(), &array.bytes].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let header =
            format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}}}\n");
        [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat()
    }

    #[test]
    fn big_endian_fortran_order_reads_as_c_order() {
        let array = decode(file("'>u2'", "True", "(2, 3)", &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6]));
        assert_eq!(array.unwrap().bytes, [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0]);
    }

    #[test]
    fn records_are_raw_bytes_in_native_order() {
        let array = decode(file("[('a', '>u2'), ('b', '<u2')]", "False", "(1,)", &[0, 1, 2, 0]));
        let array = array.unwrap();
        assert_eq!((array.kind, array.bytes), (ArrayKind::Raw, vec![1, 0, 2, 0]));
    }

    #[test]
    fn what_is_written_reads_back() {
        let array = Array::new(ArrayKind::Numbers(Scalar::F16), vec![1, 2], vec![1, 2, 3, 4]);
        let file = encode(&array).unwrap();
        assert_eq!((file.len() - 4) % 64, 0);
        assert_eq!(decode(file).unwrap(), array);
    }

    #[test]
    fn files_that_lie_are_refused() {
        let huge = "(99999999999, 99999999999, 99999999999)";
        for (file, cause) in [
            (file("'<f4'", "False", "(1000000000000,)", &[0; 8]), "cut short"),
            (file("'<f4'", "False", huge, &[]), "too large"),
            (file("'<c8'", "False", "(1,)", &[0; 8]), "no type like"),
            (file(&"[".repeat(5000), "False", "(1,)", &[]), "nested too deeply"),
            (b"\x93NUMPY\x02\0\xff\xff\xff\xff".to_vec(), "cut short or too long"),
            (b"1,2,3".to_vec(), "not a .npy file"),
        ] {
            let message = decode(file).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
