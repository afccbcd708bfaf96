//! What machine code needs to know of its bindings, worked out once for a dispatch.

use rustc_hash::FxHashMap;
use warpscope_kernel::VariableId;
use warpscope_memory::{Allocation, BufferRange, Level, srgb_to_linear};

use crate::conditions::bytes_of;
use crate::{Inputs, frame};

/// How many values of an index keep an access within memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Count {
    /// The bytes that it takes with an index of 0, and what each step adds.
    pub reserve: u64,
    pub stride: u32,
    pub most: u32,
    /// Taken off the result.
    pub less: u32,
}

impl Count {
    pub fn within(self, len: u32) -> u32 {
        let room = u64::from(len).checked_sub(self.reserve);
        let fits = room.map_or(0, |room| room as u32 / self.stride + 1);
        fits.min(self.most).saturating_sub(self.less)
    }
}

/// Something about one descriptor. Of an image it means the first level, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Property {
    Pointer,
    Shadow,
    Bytes,
    Count(Count),
    /// It has no value unless the range has so many bytes.
    Covers(u32),
    Size {
        axis: u8,
    },
    /// A pointer to the allocation and to its shadow, and a count within it.
    Origin,
    ShadowOrigin,
    CountFromOrigin(Count),
    /// A word for each of two levels: the size along an axis, or for axis 3 the first byte.
    Levels {
        axis: u8,
        first: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Parameter {
    Bound { resource: u32, element: u32, property: Property },
    Table(VariableId),
    SrgbTable,
}

#[derive(Default)]
pub(crate) struct Parameters {
    pub all: Vec<Parameter>,
    /// By first parameter and length: where a list starts in the frame.
    lists: FxHashMap<(Parameter, usize, Parameter), i32>,
}

impl Parameters {
    /// Lays parameters out one after another, and returns where the first is in the frame.
    pub fn list(&mut self, list: &[Parameter]) -> i32 {
        *self.lists.entry((list[0], list.len(), list[list.len() - 1])).or_insert_with(|| {
            self.all.extend(list.iter().rev());
            frame::parameter(self.all.len() - 1)
        })
    }
}

fn address(allocation: &Allocation, offset: u32) -> u64 {
    allocation.as_ptr().wrapping_add(offset as usize).expose_provenance() as u64
}

impl Parameter {
    pub fn value(self, inputs: Inputs<'_, '_>, tables: &[Option<BufferRange>]) -> Option<u64> {
        let (descriptor, property) = match self {
            Self::Table(variable) => {
                return tables.get(variable.index())?.as_ref().map(|it| address(&it.allocation, 0));
            }
            Self::SrgbTable => return Some(srgb_to_linear().as_ptr().expose_provenance() as u64),
            Self::Bound { resource, element, property } => {
                (inputs.descriptor(resource, element)?, property)
            }
        };
        let (range, levels) = (bytes_of(descriptor)?, descriptor.image().map(|it| &it.levels[..]));
        let shadow = || descriptor.ranges().find_map(inputs.shadow);
        Some(match property {
            Property::Pointer => address(&range.allocation, range.offset),
            Property::Shadow => address(shadow()?, range.offset),
            Property::Bytes => range.len.into(),
            Property::Count(count) => count.within(range.len).into(),
            Property::Covers(bytes) => (bytes <= range.len).then_some(0)?,
            Property::Size { axis } => levels?.first()?.size[usize::from(axis)].into(),
            Property::Origin => address(&range.allocation, 0),
            Property::ShadowOrigin => address(shadow()?, 0),
            Property::CountFromOrigin(count) => {
                count.within(levels?.iter().map(|level| level.bytes.bytes().end).max()?).into()
            }
            Property::Levels { axis, first } => {
                let word = |level: &Level| {
                    *level.size.get(usize::from(axis)).unwrap_or(&level.bytes.offset)
                };
                let pair = levels?.iter().skip(first.into()).take(2);
                pair.rev().fold(0, |bits, level| bits << 32 | u64::from(word(level)))
            }
        })
    }
}
