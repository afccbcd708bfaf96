//! Holding results against what was expected.

use std::fmt::Write;

use super::{Meaning, Number, layout, texels};
use crate::error::Result;

const SHOWN: usize = 5;

#[derive(Default)]
struct Mismatches {
    compared: u64,
    differences: Differences,
}

#[derive(Default)]
pub(crate) struct Differences {
    /// How many there are, and then the first few, one a line.
    pub text: String,
    /// The name of the first value that differs, and the byte offset of each.
    pub first: String,
    pub offsets: Vec<u32>,
}

/// `None` if there are none. Padding is not compared.
pub(crate) fn compare(
    name: &str,
    meaning: &Meaning,
    (actual, expected): (&[u8], &[u8]),
    tolerance: f64,
) -> Result<Option<Differences>> {
    if actual.len() != expected.len() {
        let (has, wanted) = (actual.len(), expected.len());
        let text = format!("it has {has} bytes where {wanted} were expected");
        return Ok(Some(Differences { text, ..Differences::default() }));
    }
    if actual == expected {
        return Ok(None);
    }
    let mut mismatches = Mismatches::default();
    match meaning {
        Meaning::Elements(layout) => {
            layout::for_each_scalar(layout, actual.len(), |scalar, at| {
                let values =
                    [actual, expected].map(|bytes| Number::read(scalar, &bytes[at.clone()]));
                let place = || format!("{name}{}", layout::path_at(layout, at.start as u64));
                mismatches.add(values, tolerance, at.start, place);
                Ok(())
            })?;
        }
        Meaning::Texels { format, size } => {
            let ([width, height, _], step) = (size.map(|e| e as usize), format.bytes() as usize);
            let pairs = actual.chunks_exact(step).zip(expected.chunks_exact(step));
            for (index, (actual, expected)) in pairs.enumerate() {
                let channels =
                    texels::decode(*format, actual).zip(texels::decode(*format, expected));
                for (values, channel) in channels.zip("rgba".chars()) {
                    let (x, y, z) = (index % width, index / width % height, index / width / height);
                    mismatches.add(values.into(), tolerance, index * step, || {
                        format!("{name}({x}, {y}, {z}).{channel}")
                    });
                }
            }
        }
    }
    let Mismatches { compared, mut differences } = mismatches;
    let count = differences.offsets.len();
    differences.text.insert_str(0, &format!("{count} of {compared} values differ"));
    Ok((count > 0).then_some(differences))
}

/// The largest finite magnitude among the values.
pub(crate) fn magnitude(meaning: &Meaning, bytes: &[u8]) -> Result<f64> {
    let mut largest = 0f64;
    let mut add = |number: Number| {
        largest =
            largest.max(Some(number.to_f64().abs()).filter(|it| it.is_finite()).unwrap_or(0.0));
    };
    match meaning {
        Meaning::Elements(layout) => layout::for_each_scalar(layout, bytes.len(), |scalar, at| {
            add(Number::read(scalar, &bytes[at]));
            Ok(())
        })?,
        Meaning::Texels { format, .. } => {
            let all = bytes.chunks_exact(format.bytes() as usize);
            all.flat_map(|texel| texels::decode(*format, texel)).for_each(add);
        }
    }
    Ok(largest)
}

impl Mismatches {
    fn add(
        &mut self,
        [actual, expected]: [Number; 2],
        tolerance: f64,
        offset: usize,
        place: impl Fn() -> String,
    ) {
        self.compared += 1;
        if !agree(actual, expected, tolerance) {
            let Differences { text, first, offsets } = &mut self.differences;
            if offsets.is_empty() {
                *first = place();
            }
            if offsets.len() < SHOWN {
                let _ = write!(text, "\n{} is {actual}, expected {expected}", place());
            }
            offsets.push(offset as u32);
        }
    }
}

/// For floats the tolerance is absolute up to 1, and relative above.
fn agree(actual: Number, expected: Number, tolerance: f64) -> bool {
    if let (Number::Integer(actual), Number::Integer(expected)) = (actual, expected) {
        return actual.abs_diff(expected) <= tolerance as u128;
    }
    let (actual, expected) = (actual.to_f64(), expected.to_f64());
    actual == expected
        || (actual.is_nan() && expected.is_nan())
        || (expected.is_finite()
            && (actual - expected).abs() <= tolerance * expected.abs().max(1.0))
}
