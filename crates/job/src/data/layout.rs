//! Walking the scalars of a reflected type.

use std::ops::Range;

use warpscope_shader::{Layout, Scalar};

use crate::error::Result;

/// The array whose length the bound buffer decides.
pub(crate) struct Tail<'a> {
    pub offset: u64,
    pub stride: u64,
    pub element: &'a Layout,
}

/// As many scalars as fit, side by side.
pub(crate) fn flat(scalar: Scalar) -> Layout {
    Layout::Array { element: Box::new(Layout::Scalar(scalar)), count: None, stride: scalar.bytes() }
}

pub(crate) fn of_scalar(scalar: Scalar) -> &'static Layout {
    macro_rules! each {
        ($($name:ident)*) => {
            match scalar { $(Scalar::$name => &Layout::Scalar(Scalar::$name),)* }
        };
    }
    each!(Bool U8 U16 U32 U64 I8 I16 I32 I64 F16 BF16 F32 F64)
}

pub(crate) fn tail(layout: &Layout) -> Option<Tail<'_>> {
    match layout {
        Layout::Array { element, count: None, stride } => {
            Some(Tail { offset: 0, stride: (*stride).max(1).into(), element })
        }
        Layout::Struct(members) => {
            let last = members.last()?;
            let inner = tail(&last.layout)?;
            Some(Tail { offset: inner.offset + u64::from(last.offset), ..inner })
        }
        _ => None,
    }
}

/// The bytes that the type takes with this many elements in its tail.
pub fn size(layout: &Layout, elements: u64) -> u64 {
    match layout {
        Layout::Scalar(scalar) => scalar.bytes().into(),
        Layout::Vector { scalar, count } => u64::from(scalar.bytes()) * u64::from(*count),
        Layout::Matrix { columns, rows, stride, row_major, .. } => {
            u64::from(*stride) * u64::from(if *row_major { *rows } else { *columns })
        }
        Layout::Array { count, stride, .. } => {
            count.map_or(elements, u64::from).saturating_mul((*stride).into())
        }
        Layout::Struct(members) => (members.iter())
            .map(|member| size(&member.layout, elements).saturating_add(member.offset.into()))
            .max()
            .unwrap_or(0),
    }
}

/// Without the tail.
pub(crate) fn scalar_count(layout: &Layout) -> u64 {
    match layout {
        Layout::Scalar(_) => 1,
        Layout::Vector { count, .. } => (*count).into(),
        Layout::Matrix { columns, rows, .. } => u64::from(*columns) * u64::from(*rows),
        Layout::Array { element, count, .. } => {
            scalar_count(element).saturating_mul(count.unwrap_or(0).into())
        }
        Layout::Struct(members) => {
            members.iter().map(|member| scalar_count(&member.layout)).fold(0, u64::saturating_add)
        }
    }
}

/// The type of every scalar, if they all have the same.
pub(crate) fn only_scalar(layout: &Layout) -> Option<Scalar> {
    match layout {
        Layout::Scalar(scalar) | Layout::Vector { scalar, .. } | Layout::Matrix { scalar, .. } => {
            Some(*scalar)
        }
        Layout::Array { element, .. } => only_scalar(element),
        Layout::Struct(members) => {
            let first = only_scalar(&members.first()?.layout)?;
            members[1..].iter().all(|m| only_scalar(&m.layout) == Some(first)).then_some(first)
        }
    }
}

/// The type of every scalar, if they all have the same and there is no padding.
pub(crate) fn dense_scalar(layout: &Layout) -> Option<Scalar> {
    let scalar = only_scalar(layout)?;
    let per_element = tail(layout).map_or(0, |tail| scalar_count(tail.element));
    let scalars = scalar_count(layout).saturating_add(per_element);
    (size(layout, 1) == scalars.saturating_mul(scalar.bytes().into())).then_some(scalar)
}

/// Visits each scalar that lies in the first `len` bytes, in the order of declaration.
/// A dense type is taken to go on for all of them.
pub(crate) fn for_each_scalar(
    layout: &Layout,
    len: usize,
    mut visit: impl FnMut(Scalar, Range<usize>) -> Result<()>,
) -> Result<()> {
    let row_major = matches!(layout, Layout::Matrix { row_major: true, .. });
    match dense_scalar(layout).filter(|_| !row_major) {
        Some(scalar) => {
            let width = scalar.bytes() as usize;
            (0..len / width).try_for_each(|index| visit(scalar, index * width..(index + 1) * width))
        }
        None => walk(layout, 0, len as u64, &mut visit),
    }
}

fn walk(
    layout: &Layout,
    start: u64,
    len: u64,
    visit: &mut impl FnMut(Scalar, Range<usize>) -> Result<()>,
) -> Result<()> {
    let mut one = |scalar: Scalar, offset: u64| {
        let (from, to) = (start + offset, start + offset + u64::from(scalar.bytes()));
        if to <= len { visit(scalar, from as usize..to as usize) } else { Ok(()) }
    };
    match layout {
        Layout::Scalar(scalar) => one(*scalar, 0),
        Layout::Vector { scalar, count } => {
            (0..*count).try_for_each(|index| one(*scalar, (index * scalar.bytes()).into()))
        }
        Layout::Matrix { scalar, columns, rows, stride, row_major } => (0..columns * rows)
            .try_for_each(|index| {
                let (column, row) = (u64::from(index / rows), u64::from(index % rows));
                let (major, minor) = if *row_major { (row, column) } else { (column, row) };
                one(*scalar, major * u64::from(*stride) + minor * u64::from(scalar.bytes()))
            }),
        Layout::Array { element, count, stride } => (start..len)
            .step_by((*stride).max(1) as usize)
            .take(count.map_or(usize::MAX, |count| count as usize))
            .try_for_each(|at| walk(element, at, len, visit)),
        Layout::Struct(members) => (members.iter())
            .try_for_each(|m| walk(&m.layout, start + u64::from(m.offset), len, visit)),
    }
}

/// How a shader would name the scalar at this offset, such as `[3].mass`.
pub(crate) fn path_at(layout: &Layout, offset: u64) -> String {
    match layout {
        Layout::Scalar(_) => String::new(),
        Layout::Vector { scalar, .. } => format!("[{}]", offset / u64::from(scalar.bytes())),
        Layout::Matrix { scalar, stride, row_major, .. } => {
            let stride = u64::from(*stride).max(1);
            let (major, minor) = (offset / stride, offset % stride / u64::from(scalar.bytes()));
            if *row_major { format!("[{minor}][{major}]") } else { format!("[{major}][{minor}]") }
        }
        Layout::Array { element, stride, .. } => {
            let stride = u64::from(*stride).max(1);
            format!("[{}]{}", offset / stride, path_at(element, offset % stride))
        }
        Layout::Struct(members) => (members.iter().filter(|m| u64::from(m.offset) <= offset))
            .max_by_key(|member| member.offset)
            .map(|m| format!(".{}{}", m.name, path_at(&m.layout, offset - u64::from(m.offset))))
            .unwrap_or_default(),
    }
}

/// A block with one member at its start is known by that member.
pub fn unwrapped(layout: &Layout) -> &Layout {
    match layout {
        Layout::Struct(members) if members.len() == 1 && members[0].offset == 0 => {
            &members[0].layout
        }
        _ => layout,
    }
}
