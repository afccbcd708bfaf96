//! Numbers to and from the bytes of a buffer, following the type that a shader gives it.

use warpscope_memory::MAX_ALLOCATION_BYTES;
use warpscope_shader::{Layout, Scalar};

use super::layout::{self, for_each_scalar};
use super::number::random_f32;
use super::{Array, ArrayKind, Number, Pattern, scalar_name};
use crate::error::{Context, Result, refuse};

pub(super) fn from_array(layout: &Layout, array: Array) -> Result<(Vec<u8>, Option<String>)> {
    if let Some(record) = &array.record {
        return super::records::from_records(layout, record, array.bytes);
    }
    let ArrayKind::Numbers(source) = array.kind else { return Ok((array.bytes, None)) };
    let target = layout::only_scalar(layout);
    let (from, to) = (scalar_name(source), target.map_or("its members' types", scalar_name));
    let converted = (target != Some(source)).then(|| format!("was converted from {from} to {to}"));
    if has_one_row_per_element(layout, &array) {
        let bytes = from_numbers(layout, array.numbers(source))?;
        let padded =
            target.is_some().then(|| "had its rows padded to the shader's stride".to_owned());
        let changes: Vec<_> = converted.into_iter().chain(padded).collect();
        return Ok((bytes, Some(changes.join(", and ")).filter(|it| !it.is_empty())));
    }
    let Some(target) = target else {
        return match source.bytes() {
            1 | 4 => Ok((array.bytes, None)),
            _ => Ok((from_numbers(layout, array.numbers(source))?, converted)),
        };
    };
    let same_width = source.bytes() == target.bytes();
    if source == target || (same_width && !source.is_float() && !target.is_float()) {
        return Ok((array.bytes, None));
    }
    match from_numbers(&layout::flat(target), array.numbers(source)) {
        Ok(bytes) => Ok((bytes, converted)),
        Err(_) if same_width => {
            let remark = format!("holds {from} values that no {to} can, so their bits were taken");
            Ok((array.bytes, Some(remark)))
        }
        Err(error) => Err(error).within(format!("its {from} values do not convert to {to}")),
    }
}

/// Rows of three are `vec3`s that need padding; a flat array has its padding already.
fn has_one_row_per_element(layout: &Layout, array: &Array) -> bool {
    let element = match (layout::tail(layout), layout::unwrapped(layout)) {
        (Some(tail), _) if tail.offset == 0 => tail.element,
        (None, Layout::Array { element, .. }) => element,
        _ => return false,
    };
    let row = array.shape.iter().skip(1).fold(1u64, |row, extent| row.saturating_mul(*extent));
    layout::dense_scalar(layout).is_none()
        && array.shape.len() > 1
        && row == layout::scalar_count(element)
}

pub(super) fn from_numbers(
    layout: &Layout,
    mut numbers: impl ExactSizeIterator<Item = Number>,
) -> Result<Vec<u8>> {
    let mut bytes = zeros(size_for(layout, numbers.len() as u64)?)?;
    for_each_scalar(layout, bytes.len(), |scalar, at| {
        numbers.next().map_or(Ok(()), |number| number.write(scalar, &mut bytes[at]))
    })?;
    Ok(bytes)
}

pub(super) fn zeros(len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if len > MAX_ALLOCATION_BYTES || bytes.try_reserve_exact(len as usize).is_err() {
        refuse!("the data would take {len} bytes, which is too much");
    }
    bytes.resize(len as usize, 0);
    Ok(bytes)
}

fn size_for(layout: &Layout, scalars: u64) -> Result<u64> {
    if let Some(scalar) = layout::dense_scalar(layout) {
        return Ok(scalars * u64::from(scalar.bytes()));
    }
    let fixed = layout::scalar_count(layout);
    match layout::tail(layout) {
        Some(tail) => {
            let per_element = layout::scalar_count(tail.element).max(1);
            Ok(layout::size(layout, scalars.saturating_sub(fixed).div_ceil(per_element)))
        }
        None if scalars > fixed => {
            refuse!("{scalars} values were given, but there is room for {fixed}")
        }
        None => Ok(layout::size(layout, 0)),
    }
}

pub(super) fn generate(layout: &Layout, pattern: Pattern<'_>, bytes: &mut [u8]) -> Result<()> {
    let len = bytes.len();
    match pattern {
        Pattern::Repeat(values) => {
            let mut values = values.iter().cycle();
            for_each_scalar(layout, len, |scalar, at| {
                values.next().map_or(Ok(()), |value| value.write(scalar, &mut bytes[at]))
            })
        }
        Pattern::Iota => {
            let mut next = 0;
            for_each_scalar(layout, len, |scalar, at| {
                Number::Integer(next).write_wrapping(scalar, &mut bytes[at]);
                next += 1;
                Ok(())
            })
        }
        Pattern::Random { seed } => {
            let mut source = fastrand::Rng::with_seed(seed);
            // The commonest case, and the one with buffers so large that the time shows.
            if layout::dense_scalar(layout) == Some(Scalar::F32)
                && !matches!(layout, Layout::Matrix { .. })
            {
                for word in bytes.as_chunks_mut().0 {
                    *word = random_f32(&mut source).to_le_bytes();
                }
                return Ok(());
            }
            for_each_scalar(layout, len, |scalar, at| {
                Number::random(scalar, &mut source).write_wrapping(scalar, &mut bytes[at]);
                Ok(())
            })
        }
    }
}

/// One flat array, padding included, so that reading it back gives the same bytes.
/// Mixed types come out as raw words.
pub(super) fn to_array(layout: &Layout, bytes: &[u8]) -> Array {
    let scalar = Some(layout::only_scalar(layout).unwrap_or(Scalar::U32))
        .filter(|scalar| bytes.len().is_multiple_of(scalar.bytes() as usize))
        .unwrap_or(Scalar::U8);
    let shape = vec![bytes.len() as u64 / u64::from(scalar.bytes())];
    Array::new(ArrayKind::Numbers(scalar), shape, bytes.to_vec())
}
