//! A resource as text, by its members' names and types.

use std::fmt::Write;
use std::ops::Range;

use warpscope_shader::{Layout, Member, Scalar};

use super::{Meaning, Number, layout, scalar_name, texels};
use crate::error::{Result, refuse};
use crate::fills::member_name;

/// Without a range, a longer array is cut off after this many elements.
const MOST_ELEMENTS: u64 = 64;
/// An array inside an element is cut off after this many.
const MOST_INNER: u64 = 16;

/// Splits `B`, `B[4]`, `B[4..8]`, `B[4..]` or `B[..8]` into the key and the elements.
pub(crate) fn split_range(text: &str) -> Result<(&str, Option<Range<u64>>)> {
    let Some((key, inside)) = text.strip_suffix(']').and_then(|it| it.rsplit_once('[')) else {
        return Ok((text, None));
    };
    let bound =
        |text: &str, open: u64| if text.is_empty() { Some(open) } else { text.trim().parse().ok() };
    let range = match inside.split_once("..") {
        Some((start, end)) => bound(start, 0).zip(bound(end, u64::MAX)),
        None => inside.trim().parse::<u64>().ok().map(|at| (at, at.saturating_add(1))),
    };
    match range {
        Some((start, end)) if start < end => Ok((key, Some(start..end))),
        _ => refuse!("`[{inside}]` is not an index or a range such as `[4..8]`"),
    }
}

/// A heading with the type, then a line for each element or texel. Texels count row by row.
pub(crate) fn show(
    name: &str,
    meaning: &Meaning,
    bytes: &[u8],
    range: Option<Range<u64>>,
) -> Result<String> {
    let mut text = String::new();
    match meaning {
        Meaning::Elements(layout) => {
            show_part(&mut text, name, layout::unwrapped(layout), bytes, &range)?;
        }
        Meaning::Texels { format, size: [width, height, depth] } => {
            let (step, [row, rows]) = (format.bytes() as usize, [*width, *height].map(u64::from));
            let layers = if *depth > 1 { format!(" × {depth}") } else { String::new() };
            let _ =
                writeln!(text, "{name}: {width} × {height}{layers} texels of {}", format.name());
            list(&mut text, name, (bytes.len() / step) as u64, &range, |at| {
                let (x, y, z) = (at % row, at / row % rows, at / row / rows);
                let layer = if *depth > 1 { format!(", {z}") } else { String::new() };
                let channels = texels::decode(*format, &bytes[at as usize * step..][..step]);
                format!("({x}, {y}{layer}) = {}", tuple(channels.map(|it| it.to_string())))
            })?;
        }
    }
    Ok(text)
}

/// A block is shown member by member, and a range means its last array.
fn show_part(
    text: &mut String,
    name: &str,
    layout: &Layout,
    bytes: &[u8],
    range: &Option<Range<u64>>,
) -> Result<()> {
    match layout {
        Layout::Struct(members) => {
            let skipped = if range.is_some() { members.len().saturating_sub(1) } else { 0 };
            for (position, member) in members.iter().enumerate().skip(skipped) {
                let name = format!("{name}.{}", member_name(&member.name, position));
                show_part(text, &name, &member.layout, from(bytes, member.offset.into()), range)?;
            }
        }
        Layout::Array { element, count, stride } => {
            let stride = u64::from(*stride).max(1);
            let room =
                (bytes.len() as u64 + stride).saturating_sub(layout::size(element, 0)) / stride;
            let count = count.map_or(room, |count| room.min(count.into()));
            let _ = writeln!(text, "{name}: {count} of {}", type_name(element));
            list(text, name, count, range, |at| {
                format!("[{at}] = {}", value(element, from(bytes, at * stride)))
            })?;
        }
        _ if range.is_some() => refuse!("`{name}` is no array, so it takes no range"),
        _ => drop(writeln!(text, "{name}: {} = {}", type_name(layout), value(layout, bytes))),
    }
    Ok(())
}

fn list(
    text: &mut String,
    name: &str,
    count: u64,
    range: &Option<Range<u64>>,
    line: impl Fn(u64) -> String,
) -> Result<()> {
    let Range { start, end } = range.clone().unwrap_or(0..MOST_ELEMENTS);
    if range.is_some() && start >= count {
        refuse!("`{name}` has {count} elements, so there is no element {start}");
    }
    for at in start..end.min(count) {
        let _ = writeln!(text, "  {}", line(at));
    }
    if range.is_none() && count > end {
        let _ =
            writeln!(text, "  and {} more; a range such as `[{end}..]` shows them", count - end);
    }
    Ok(())
}

fn from(bytes: &[u8], offset: u64) -> &[u8] {
    bytes.get(offset as usize..).unwrap_or_default()
}

fn tuple(items: impl Iterator<Item = String>) -> String {
    match &items.collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        all => format!("({})", all.join(", ")),
    }
}

fn members(layout: &[Member], each: impl Fn(&Member) -> String) -> String {
    let named = layout.iter().enumerate();
    let named = named.map(|(at, it)| format!("{}: {}", member_name(&it.name, at), each(it)));
    format!("{{ {} }}", named.collect::<Vec<_>>().join(", "))
}

fn type_name(layout: &Layout) -> String {
    match layout {
        Layout::Scalar(scalar) => scalar_name(*scalar).to_owned(),
        Layout::Vector { scalar, count } => format!("vec{count}<{}>", scalar_name(*scalar)),
        Layout::Matrix { scalar, columns, rows, .. } => {
            format!("mat{columns}x{rows}<{}>", scalar_name(*scalar))
        }
        Layout::Array { element, count, .. } => {
            format!("{}[{}]", type_name(element), count.map_or(String::new(), |it| it.to_string()))
        }
        Layout::Struct(all) => members(all, |member| type_name(&member.layout)),
    }
}

/// A matrix is its columns. What lies past the end of the buffer is `?`.
fn value(layout: &Layout, bytes: &[u8]) -> String {
    let number = |scalar: Scalar, offset: u32| {
        let own = from(bytes, offset.into()).get(..scalar.bytes() as usize);
        own.map_or("?".to_owned(), |own| match Number::read(scalar, own) {
            number if scalar == Scalar::Bool => (number != Number::Integer(0)).to_string(),
            number => number.to_string(),
        })
    };
    match *layout {
        Layout::Scalar(scalar) => number(scalar, 0),
        Layout::Vector { scalar, count } => {
            tuple((0..count).map(|at| number(scalar, at * scalar.bytes())))
        }
        Layout::Matrix { scalar, columns, rows, stride, row_major } => {
            tuple((0..columns).map(|column| {
                tuple((0..rows).map(|row| {
                    let (major, minor) = if row_major { (row, column) } else { (column, row) };
                    number(scalar, major * stride + minor * scalar.bytes())
                }))
            }))
        }
        Layout::Array { ref element, count, stride } => {
            let count = u64::from(count.unwrap_or(0));
            let each = (0..count.min(MOST_INNER))
                .map(|at| value(element, from(bytes, at * u64::from(stride))));
            let more = (count > MOST_INNER).then(|| format!("and {} more", count - MOST_INNER));
            format!("[{}]", each.chain(more).collect::<Vec<_>>().join(", "))
        }
        Layout::Struct(ref all) => {
            members(all, |it| value(&it.layout, from(bytes, it.offset.into())))
        }
    }
}
