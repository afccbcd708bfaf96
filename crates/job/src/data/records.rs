//! NumPy's structured arrays, to and from a shader's arrays of structures, field by field.

use npyz::{DType, Field, TypeChar};
use warpscope_shader::{Layout, Member, Scalar};

use super::{Array, ArrayKind, Number, elements, layout, npy, scalar_name};
use crate::error::{Context, Result, refuse};
use crate::fills::member_name;

/// NumPy refuses a longer header than 10,000 bytes.
const MOST_DESCRIPTION_BYTES: usize = 9000;

/// One number that goes from a record to an element.
struct Move {
    from: (usize, Scalar),
    to: (usize, Scalar),
}

/// The members of the elements and their stride, if a buffer is an array of structures.
fn structures(layout: &Layout) -> Option<(&Layout, usize)> {
    match layout::unwrapped(layout) {
        Layout::Array { element, stride: stride @ 1.., .. }
            if matches!(**element, Layout::Struct(_)) =>
        {
            Some((element, *stride as usize))
        }
        _ => None,
    }
}

/// Records as the buffer holds them, and what the user should know of the conversion. Records whose
/// fields have other names than the shader's members are taken as they are, if they have its size
/// and its types.
pub(super) fn from_records(
    layout: &Layout,
    record: &DType,
    bytes: Vec<u8>,
) -> Result<(Vec<u8>, Option<String>)> {
    let width = record.num_bytes().unwrap_or(0).max(1);
    let whole = (layout, layout::size(layout, 0) as usize);
    let is_block = matches!(layout, Layout::Struct(_)) && layout::tail(layout).is_none();
    let block = (is_block && bytes.len() == width).then_some(whole);
    let (mut moves, mut mismatch) = (Vec::new(), None);
    for (element, stride) in structures(layout).into_iter().chain(block) {
        moves.clear();
        match pair((record, 0), (element, 0), &mut moves) {
            Ok(()) => return convert(&moves, (&bytes, width), stride),
            Err(error) => mismatch = mismatch.or(Some((error, stride))),
        }
    }
    match mismatch {
        Some((error, stride)) if stride != width && structures(layout).is_some() => refuse!(
            "its records have {width} bytes and the shader's elements have {stride}, and they \
             cannot be matched by name: {error}"
        ),
        _ => check_types(layout, record, width).map(|()| (bytes, None)),
    }
}

/// Refuses a record whose numbers the shader would read as another type. An array of plain integers
/// may hold the bits of anything.
fn check_types(layout: &Layout, record: &DType, width: usize) -> Result<()> {
    let holds_bits = layout::dense_scalar(layout).is_some() && structures(layout).is_none();
    layout::for_each_scalar(layout, width, |target, at| {
        let Some(source) = scalar_at(record, at.start) else { return Ok(()) };
        let is_packed = !source.is_float() && source.bytes() <= target.bytes();
        if source != target && (target.is_float() || !(holds_bits || is_packed)) {
            refuse!(
                "its fields are not named as the shader's members, and where the shader has {} \
                 for `{}` they have {}",
                scalar_name(target),
                layout::path_at(layout, at.start as u64),
                scalar_name(source)
            );
        }
        Ok(())
    })
}

/// The type of the number that holds a byte. `None` for padding and plain bytes.
fn scalar_at(dtype: &DType, mut offset: usize) -> Option<Scalar> {
    match dtype {
        DType::Plain(plain) => npy::scalar_of(plain).ok().filter(|it| *it != Scalar::U8),
        DType::Array(_, inner) => scalar_at(inner, offset.checked_rem(inner.num_bytes()?)?),
        DType::Record(fields) => {
            for field in fields {
                match offset.checked_sub(field.dtype.num_bytes()?) {
                    Some(rest) => offset = rest,
                    None => return scalar_at(&field.dtype, offset),
                }
            }
            None
        }
    }
}

fn convert(
    moves: &[Move],
    (records, width): (&[u8], usize),
    stride: usize,
) -> Result<(Vec<u8>, Option<String>)> {
    let mut bytes = elements::zeros((records.len() / width) as u64 * stride as u64)?;
    for (record, element) in records.chunks_exact(width).zip(bytes.chunks_exact_mut(stride.max(1)))
    {
        for &Move { from: (from, source), to: (to, target) } in moves {
            let value = &record[from..][..source.bytes() as usize];
            let place = &mut element[to..][..target.bytes() as usize];
            match keeps_bits(source, target) {
                true => place.copy_from_slice(value),
                false => Number::read(source, value).write(target, place)?,
            }
        }
    }
    let converted = moves.iter().find(|it| !keeps_bits(it.from.1, it.to.1)).map(|it| {
        format!(
            "fields were converted, as from {} to {}",
            scalar_name(it.from.1),
            scalar_name(it.to.1)
        )
    });
    let is_moved = width != stride || moves.iter().any(|it| it.from.0 != it.to.0);
    let moved = is_moved.then(|| {
        format!(
            "records of {width} bytes were laid out by name as the shader's elements of {stride}"
        )
    });
    let changes: Vec<_> = moved.into_iter().chain(converted).collect();
    Ok((
        bytes,
        (!changes.is_empty()).then(|| format!("is structured: its {}", changes.join(", and "))),
    ))
}

fn keeps_bits(source: Scalar, target: Scalar) -> bool {
    source == target
        || (source.bytes() == target.bytes() && !source.is_float() && !target.is_float())
}

/// Adds the moves from a field to a member. Each comes with its offset.
fn pair(
    (dtype, from): (&DType, usize),
    (layout, to): (&Layout, usize),
    moves: &mut Vec<Move>,
) -> Result<()> {
    match (dtype, layout) {
        (DType::Record(fields), Layout::Struct(members)) => {
            for (position, member) in members.iter().enumerate() {
                let name = member_name(&member.name, position);
                let Some(at) = fields.iter().position(|field| field.name == name) else {
                    refuse!("there is no field `{name}`")
                };
                let before: usize = fields[..at].iter().filter_map(|it| it.dtype.num_bytes()).sum();
                let member = (&member.layout, to + member.offset as usize);
                pair((&fields[at].dtype, from + before), member, moves)
                    .within(format!("`{name}`"))?;
            }
            Ok(())
        }
        (DType::Array(length, inner), Layout::Array { element, count: Some(count), stride })
            if *length == u64::from(*count) && layout_has_members(element) =>
        {
            let width = inner.num_bytes().unwrap_or(0);
            (0..*count as usize).try_for_each(|at| {
                pair((inner, from + at * width), (element, to + at * *stride as usize), moves)
            })
        }
        _ => pair_numbers((dtype, from), (layout, to), moves),
    }
}

fn layout_has_members(layout: &Layout) -> bool {
    match layout {
        Layout::Struct(_) => true,
        Layout::Array { element, .. } => layout_has_members(element),
        _ => false,
    }
}

/// A field has a member's numbers in the order of declaration, or else its padding too.
fn pair_numbers(
    (dtype, from): (&DType, usize),
    (layout, to): (&Layout, usize),
    moves: &mut Vec<Move>,
) -> Result<()> {
    let mut inner = dtype;
    while let DType::Array(_, element) = inner {
        inner = element;
    }
    let (DType::Plain(plain), Some(target)) = (inner, layout::only_scalar(layout)) else {
        refuse!("the field is not of the member's type")
    };
    let source = npy::scalar_of(plain)?;
    let [width, step] = [source, target].map(|scalar| scalar.bytes() as usize);
    let (given, size) = (dtype.num_bytes().unwrap_or(0) / width, layout::size(layout, 0) as usize);
    let (needed, mut places) = (layout::scalar_count(layout) as usize, Vec::new());
    let is_padded_vector = matches!(layout, Layout::Vector { count: 3, .. }) && given == 4;
    match given {
        _ if given * step == size => places.extend((0..size).step_by(step)),
        _ if given == needed || is_padded_vector => {
            layout::for_each_scalar(layout, size, |_, at| {
                places.push(at.start);
                Ok(())
            })?
        }
        _ => refuse!("the field has {given} numbers, and the member {needed}"),
    }
    let each = places.into_iter().enumerate();
    moves.extend(
        each.map(|(at, place)| Move {
            from: (from + at * width, source),
            to: (to + place, target),
        }),
    );
    Ok(())
}

/// An array of structures as records with the same offsets, so that the bytes stay as they are.
/// `None` for any other buffer, and where NumPy cannot describe it.
pub(super) fn to_records(layout: &Layout, bytes: &[u8]) -> Option<Array> {
    let (element, stride) = structures(layout).filter(|(_, it)| bytes.len().is_multiple_of(*it))?;
    let record = describe(element, stride as u64)?;
    (record.descr().len() <= MOST_DESCRIPTION_BYTES && record.descr().is_ascii()).then(|| Array {
        kind: ArrayKind::Raw,
        shape: vec![(bytes.len() / stride) as u64],
        bytes: bytes.to_vec(),
        record: Some(record),
    })
}

/// A type of `size` bytes. Padding between members is a field with no name, as NumPy writes it, and
/// padding inside a matrix or an array of numbers makes its rows longer.
fn describe(layout: &Layout, size: u64) -> Option<DType> {
    let array = |length: u64, inner: DType| DType::Array(length, Box::new(inner));
    let numbers = |scalar: Scalar, size: u64| {
        let (one, count) = (npy::dtype_of(scalar)?, size / u64::from(scalar.bytes()));
        Some(if count == 1 { one } else { array(count, one) })
    };
    match layout {
        Layout::Scalar(scalar) | Layout::Vector { scalar, .. } => numbers(*scalar, size),
        Layout::Matrix { scalar, stride, .. } => {
            Some(array(size.checked_div((*stride).into())?, numbers(*scalar, (*stride).into())?))
        }
        Layout::Array { element, count, stride } => {
            Some(array((*count)?.into(), describe(element, (*stride).into())?))
        }
        Layout::Struct(members) => {
            let mut ordered: Vec<(usize, &Member)> = members.iter().enumerate().collect();
            ordered.sort_by_key(|(_, member)| member.offset);
            let (mut fields, mut end) = (Vec::new(), 0);
            let pad = |fields: &mut Vec<Field>, bytes: u64| {
                let dtype = DType::Plain(format!("|V{bytes}").parse().ok()?);
                fields.extend((bytes > 0).then(|| Field { name: String::new(), dtype }));
                Some(())
            };
            for (position, member) in ordered {
                pad(&mut fields, u64::from(member.offset).checked_sub(end)?)?;
                let own = layout::size(&member.layout, 0);
                let name = member_name(&member.name, position);
                fields.push(Field { name, dtype: describe(&member.layout, own)? });
                end = u64::from(member.offset) + own;
            }
            pad(&mut fields, size.checked_sub(end)?)?;
            let described = DType::Record(fields);
            (described.num_bytes() == Some(size as usize)).then_some(described)
        }
    }
}

/// Whether the type has fields, rather than only a size.
pub(super) fn is_record(dtype: &DType) -> bool {
    let is_padding =
        |it: &DType| matches!(it, DType::Plain(it) if it.type_char() == TypeChar::RawData);
    matches!(dtype, DType::Record(fields) if !fields.iter().all(|it| is_padding(&it.dtype)))
}
