//! Findings of kind `layout`.

use warpscope_findings::{Finding, Kind, Severity};
use warpscope_shader::{Layout, Resource, Shader};

use super::{finding, site};
use crate::layout::{Evidence, Misfit};

const MOST_ROWS: usize = 8;

pub fn misfit(
    shader: &Shader,
    resource: &Resource,
    own: &Layout,
    len: u32,
    misfit: &Misfit,
) -> Finding {
    let (name, len) = (resource.display_name(), u64::from(len));
    let (message, label) = match own.runtime_array().zip(misfit.layout.runtime_array()) {
        Some((own, other)) => {
            let count = |offset, stride| len.saturating_sub(offset) / u64::from(stride);
            let message = match own.stride == other.stride {
                true => format!("the data of `{name}` seem to be packed for other offsets"),
                false => format!(
                    "the data of `{name}` seem to have a stride of {} bytes, but the shader's is {}",
                    other.stride, own.stride
                ),
            };
            let [seen, meant] = [own, other].map(|array| count(array.offset, array.stride));
            (
                message,
                format!(
                    "the shader sees {seen} elements in the {len} bytes, which would hold {meant}"
                ),
            )
        }
        None => (
            format!("the data of `{name}` seem to lack the padding of the shader's layout"),
            format!("this takes {} bytes, but {len} are bound", own.size()),
        ),
    };
    let (evidence, help) = match misfit.evidence {
        Evidence::Size => ("the size is just that of the type with no padding", PAD),
        Evidence::Padding => {
            ("the bytes that the shader skips as padding hold values like the rest", PAD)
        }
        Evidence::Filler => (
            "one value comes back every time, just where padding would be",
            "declare the padding as a member in the shader, or leave it out on the host",
        ),
    };
    Finding {
        sites: vec![site(shader.declaration(resource), label, true)],
        notes: vec![evidence.to_owned(), table(&name, own, &misfit.layout)],
        help: Some(help.to_owned()),
        ..finding(Kind::Layout, Severity::Warning, message)
    }
}

const PAD: &str =
    "pad the data on the host, or declare scalars in the shader, which need no padding";

/// The offsets of the first parts in both layouts, down to the first few that differ.
fn table(name: &str, own: &Layout, other: &Layout) -> String {
    let [own, other] = [own, other].map(|layout| {
        let mut rows = Vec::new();
        match layout {
            Layout::Struct(members) if members.len() == 1 => {
                list(&members[0].layout, name.to_owned(), members[0].offset.into(), &mut rows);
            }
            Layout::Struct(_) => list(layout, String::new(), 0, &mut rows),
            _ => list(layout, name.to_owned(), 0, &mut rows),
        }
        rows
    });
    let rows = own.iter().zip(&other);
    let same = rows.clone().take_while(|(own, other)| own.1 == other.1).count();
    let rows: Vec<_> = rows.skip(same.saturating_sub(MOST_ROWS / 2)).take(MOST_ROWS).collect();
    let heading = "byte offset of";
    let width = rows.iter().map(|(own, _)| own.0.chars().count()).fold(heading.len(), usize::max);
    let lines =
        rows.iter().map(|((path, own), (_, other))| format!("\n{path:width$}  {own:6}  {other:6}"));
    format!("{heading:width$}  shader    data{}", lines.collect::<String>())
}

/// The members, and the first elements of each array.
fn list(layout: &Layout, path: String, offset: u64, rows: &mut Vec<(String, u64)>) {
    let mut elements = |element: &Layout, count: u32, stride: u32| {
        let shown = if matches!(element, Layout::Struct(_)) { 2 } else { 3 };
        for index in 0..count.min(shown) {
            let offset = offset + u64::from(index) * u64::from(stride);
            if rows.len() < 16 * MOST_ROWS {
                list(element, format!("{path}[{index}]"), offset, rows);
            }
        }
    };
    match *layout {
        Layout::Array { ref element, count, stride } => {
            elements(element, count.unwrap_or(u32::MAX), stride)
        }
        Layout::Matrix { scalar, columns, stride, row_major: false, .. } => {
            elements(&Layout::Scalar(scalar), columns, stride);
        }
        Layout::Struct(ref members) => {
            for member in members {
                let path = format!("{path}.{}", member.name).trim_matches('.').to_owned();
                list(&member.layout, path, offset + u64::from(member.offset), rows);
            }
        }
        _ => rows.push((path, offset)),
    }
}
