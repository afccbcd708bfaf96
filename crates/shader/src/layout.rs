//! Sizes of layouts, and the places of their parts.

use crate::error::suggestion;
use crate::{Layout, ResourceKind, Scalar};

impl ResourceKind {
    /// The layout of a resource that is bound as bytes.
    pub fn layout(&self) -> Option<&Layout> {
        match self {
            Self::StorageBuffer(layout)
            | Self::UniformBuffer(layout)
            | Self::PushConstants(layout)
            | Self::LooseUniform { layout, .. }
            | Self::AtomicCounters { layout, .. } => Some(layout),
            _ => None,
        }
    }
}

/// The array at the end of a buffer whose length the bound range decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RuntimeArray<'a> {
    pub offset: u64,
    pub stride: u32,
    pub element: &'a Layout,
}

impl Layout {
    /// The bytes up to the end of its last part. Arrays count whole strides, and an array that is
    /// sized at run time counts as empty.
    pub fn size(&self) -> u64 {
        match *self {
            Self::Scalar(scalar) => scalar.bytes().into(),
            Self::Vector { scalar, count } => u64::from(scalar.bytes()) * u64::from(count),
            Self::Matrix { columns, rows, stride, row_major, .. } => {
                u64::from(stride) * u64::from(if row_major { rows } else { columns })
            }
            Self::Array { count, stride, .. } => u64::from(stride) * u64::from(count.unwrap_or(0)),
            Self::Struct(ref members) => {
                let ends = members.iter().map(|m| m.layout.size().saturating_add(m.offset.into()));
                ends.max().unwrap_or(0)
            }
        }
    }

    pub fn runtime_array(&self) -> Option<RuntimeArray<'_>> {
        match self {
            Self::Array { element, count: None, stride } => {
                Some(RuntimeArray { offset: 0, stride: *stride, element })
            }
            Self::Struct(members) => members.iter().find_map(|member| {
                let array = member.layout.runtime_array()?;
                Some(RuntimeArray { offset: array.offset + u64::from(member.offset), ..array })
            }),
            _ => None,
        }
    }

    /// The type of its scalars, if they all have the same.
    pub fn only_scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Vector { scalar, .. } | Self::Matrix { scalar, .. } => {
                Some(*scalar)
            }
            Self::Array { element, .. } => element.only_scalar(),
            Self::Struct(members) => {
                let mut scalars = members.iter().map(|member| member.layout.only_scalar());
                let first = scalars.next()??;
                scalars.all(|scalar| scalar == Some(first)).then_some(first)
            }
        }
    }

    /// Visits the offset and type of each scalar that lies within the first `bytes`, in the order
    /// of declaration. Matrices go column by column, however they are stored.
    pub fn for_each_scalar(&self, bytes: u64, visit: &mut impl FnMut(u64, Scalar)) {
        self.walk(0, bytes, visit);
    }

    fn walk(&self, start: u64, end: u64, visit: &mut impl FnMut(u64, Scalar)) {
        match self {
            Self::Scalar(scalar) if start + u64::from(scalar.bytes()) <= end => {
                visit(start, *scalar)
            }
            Self::Scalar(_) => {}
            Self::Array { element, count, stride } => {
                let offsets = (start..end).step_by((*stride as usize).max(1));
                for offset in offsets.take(count.map_or(usize::MAX, |count| count as usize)) {
                    element.walk(offset, end, visit);
                }
            }
            Self::Struct(members) => {
                for member in members {
                    member.layout.walk(start + u64::from(member.offset), end, visit);
                }
            }
            Self::Vector { .. } | Self::Matrix { .. } => {
                for (offset, part) in (0..).map_while(|index| self.element(index)) {
                    part.walk(start + offset, end, visit);
                }
            }
        }
    }

    /// An array's element, a matrix's column or a vector's component, with its offset.
    pub fn element(&self, index: u32) -> Option<(u64, Self)> {
        let (count, stride, element) = match *self {
            Self::Vector { scalar, count } => (Some(count), scalar.bytes(), Self::Scalar(scalar)),
            Self::Matrix { scalar, columns, rows, stride, row_major: false } => {
                (Some(columns), stride, Self::Vector { scalar, count: rows })
            }
            Self::Matrix { scalar, columns, rows, stride, row_major: true } => {
                let element = Box::new(Self::Scalar(scalar));
                (Some(columns), scalar.bytes(), Self::Array { element, count: Some(rows), stride })
            }
            Self::Array { ref element, count, stride } => (count, stride, (**element).clone()),
            Self::Scalar(_) | Self::Struct(_) => return None,
        };
        count
            .is_none_or(|count| index < count)
            .then(|| (u64::from(index) * u64::from(stride), element))
    }

    /// A structure's member, or else an element, with its offset.
    pub(crate) fn part(&self, index: u32) -> Option<(u64, Self)> {
        let Self::Struct(members) = self else { return self.element(index) };
        members.get(index as usize).map(|member| (member.offset.into(), member.layout.clone()))
    }

    fn member(&self, name: &str) -> Result<(u64, Self), String> {
        let unknown = |hint: String| format!("there is no member `{name}`{hint}");
        let Self::Struct(members) = self else {
            let component =
                ["xyzw", "rgba"].iter().find_map(|set| set.find(name)).filter(|_| name.len() == 1);
            let component = component.filter(|_| matches!(self, Self::Vector { .. }));
            return component
                .and_then(|index| self.element(index as u32))
                .ok_or(unknown(String::new()));
        };
        let member = members.iter().find(|member| member.name == name);
        let member = member
            .ok_or_else(|| unknown(suggestion(name, members.iter().map(|m| m.name.as_str()))))?;
        Ok((member.offset.into(), member.layout.clone()))
    }

    /// The offset and layout of the part that a path such as `light.pos[2]` or `[1].x` names.
    /// The empty path names the whole. The error says which step fails.
    pub fn find(&self, path: &str) -> Result<(u64, Self), String> {
        let mut found = (0u64, self.clone());
        for step in path.split(['.', '[']).filter(|step| !step.is_empty()) {
            let (offset, layout) = match step.strip_suffix(']') {
                Some(index) => {
                    let element =
                        index.trim().parse().ok().and_then(|index| found.1.element(index));
                    element.ok_or_else(|| format!("there is no element [{index}] in `{path}`"))?
                }
                None => found.1.member(step)?,
            };
            found = (found.0.saturating_add(offset), layout);
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Member;

    fn member(name: &str, offset: u32, layout: Layout) -> Member {
        Member { name: name.into(), offset, layout }
    }

    fn block() -> Layout {
        let light = Layout::Struct(vec![member(
            "pos",
            0,
            Layout::Vector { scalar: Scalar::F32, count: 3 },
        )]);
        let matrix = Layout::Matrix {
            scalar: Scalar::F32,
            columns: 2,
            rows: 2,
            stride: 16,
            row_major: true,
        };
        let lights = Layout::Array { element: Box::new(light), count: None, stride: 16 };
        Layout::Struct(vec![member("turn", 0, matrix), member("lights", 32, lights)])
    }

    #[test]
    fn paths_lead_to_offsets() {
        let float = Layout::Scalar(Scalar::F32);
        assert_eq!(block().find("lights[2].pos[1]"), Ok((68, float.clone())));
        assert_eq!(block().find("lights[0].pos.z"), Ok((40, float.clone())));
        assert_eq!(block().find("turn[0][1]"), Ok((16, float)));
        assert!(block().find("turn[2]").unwrap_err().contains("no element [2]"));
        assert!(block().find("ligths").unwrap_err().contains("did you mean `lights`"));
    }

    #[test]
    fn scalars_are_walked_by_column_and_up_to_the_end() {
        let mut offsets = Vec::new();
        block().for_each_scalar(54, &mut |offset, _| offsets.push(offset));
        assert_eq!(offsets, [0, 16, 4, 20, 32, 36, 40, 48]);
        assert_eq!(block().size(), 32);
        assert_eq!(
            block().runtime_array().map(|array| (array.offset, array.stride)),
            Some((32, 16))
        );
    }
}
