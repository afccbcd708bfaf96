//! Where a value lies, and reading it as one invocation sees it.

use spirv::BuiltIn;
use warpscope_kernel::VariableId;
use warpscope_memory::{BufferRange, Format, ImageView, Level, Numeric};
use warpscope_shader::{Layout, Scalar};

use crate::effects::Bytes;
use crate::grid::Grid;
use crate::state::State;

/// An image is read as an array of texels of this size, row by row, with a word for each channel.
pub(crate) const TEXEL_BYTES: u64 = 16;

/// One invocation at one moment.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub grid: &'a Grid,
    pub state: &'a State,
    pub first_group: u64,
    pub position: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Home {
    Private(VariableId),
    Shared,
    Buffer(BufferRange),
    Image(Level, Format),
    Builtin(BuiltIn),
    /// A constant, or what an expression gave.
    Literal(Vec<u8>),
}

#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub home: Home,
    pub offset: u64,
    /// Every array in it has a length.
    pub layout: Layout,
    /// Of a slice of an array: the index that its first element has in the whole.
    pub first_index: u64,
}

/// naga and slangc wrap types in structures that the source does not have.
pub(crate) fn unwrapped(layout: &Layout) -> &Layout {
    match layout {
        Layout::Struct(members) => match &members[..] {
            [only] if only.name == "_0" && only.offset == 0 => unwrapped(&only.layout),
            _ => layout,
        },
        _ => layout,
    }
}

/// A scalar, or a vector of them.
pub(crate) fn vector(scalar: Scalar, count: u32) -> Layout {
    if count == 1 { Layout::Scalar(scalar) } else { Layout::Vector { scalar, count } }
}

impl Home {
    /// `None` where nothing has been stored, and past the end of a buffer.
    #[inline]
    pub fn read(&self, offset: u64, scalar: Scalar, view: &View<'_>) -> Option<u64> {
        let (at, length, mut bytes) = (offset as usize, scalar.bytes() as usize, [0; 8]);
        let of_words = |word: &dyn Fn(usize) -> Option<u64>| {
            let high = if length == 8 { word(at / 4 + 1)? } else { 0 };
            Some(scalar.truncate((high << 32 | word(at / 4)?) >> (at % 4 * 8)))
        };
        match self {
            Self::Private(id) => {
                return of_words(&|at| view.state.private_word(*id, at, view.position));
            }
            Self::Shared => return of_words(&|at| view.state.shared_word(at)),
            Self::Builtin(builtin) => {
                return Some(
                    view.grid.builtin(*builtin, at / 4, view.first_group, view.position).into(),
                );
            }
            Self::Image(level, format) => {
                let start = level.bytes.offset + (offset / TEXEL_BYTES) as u32 * format.bytes();
                let texel = level.read(*format, start);
                return of_words(&|at| Some(texel[at % 4].into()));
            }
            Self::Buffer(range) if at + length <= range.len as usize => {
                range.allocation.read(range.offset as usize + at, &mut bytes[..length]);
            }
            Self::Buffer(_) => return None,
            Self::Literal(all) => bytes[..length].copy_from_slice(all.get(at..at + length)?),
        }
        Some(u64::from_le_bytes(bytes))
    }
}

impl Place {
    pub fn new(home: Home, offset: u64, layout: &Layout) -> Self {
        Self { home, offset, layout: unwrapped(layout).clone(), first_index: 0 }
    }

    pub fn literal(scalar: Scalar, components: &[u64]) -> Self {
        let bytes = |bits: &u64| bits.to_le_bytes().into_iter().take(scalar.bytes() as usize);
        let home = Home::Literal(components.iter().flat_map(bytes).collect());
        Self::new(home, 0, &vector(scalar, components.len() as u32))
    }

    /// It reads as unset.
    pub fn nowhere() -> Self {
        Self::new(Home::Literal(Vec::new()), 0, &Layout::Scalar(Scalar::U32))
    }

    /// An array whose length the buffer decides gets that length.
    pub fn of_buffer(range: &BufferRange, offset: u32, layout: &Layout) -> Self {
        fn measure(layout: &mut Layout, room: u32) {
            match layout {
                Layout::Array { count: count @ None, stride, element } => {
                    let spare = (*stride).saturating_sub(element.size() as u32);
                    *count = Some(room.saturating_add(spare) / (*stride).max(1));
                }
                Layout::Struct(members) => {
                    (members.iter_mut())
                        .for_each(|it| measure(&mut it.layout, room.saturating_sub(it.offset)));
                }
                _ => {}
            }
        }
        let mut place = Self::new(Home::Buffer(range.clone()), offset.into(), layout);
        measure(&mut place.layout, range.len.saturating_sub(offset));
        place
    }

    /// The first level.
    pub fn of_image(ImageView { format, levels }: &ImageView) -> Self {
        let is_wide = (format.channels(), format.bytes()) == (1, 8);
        let scalar = match (format.numeric, is_wide) {
            (Numeric::Uint, false) => Scalar::U32,
            (Numeric::Sint, false) => Scalar::I32,
            (Numeric::Uint, true) => Scalar::U64,
            (Numeric::Sint, true) => Scalar::I64,
            _ => Scalar::F32,
        };
        let (element, count) =
            (vector(scalar, format.channels()).into(), levels[0].size.iter().product());
        let layout = Layout::Array { element, count: Some(count), stride: TEXEL_BYTES as u32 };
        Self::new(Home::Image(levels[0].clone(), *format), 0, &layout)
    }

    /// The size of an image, if this is one or a range of its texels.
    pub fn extent(&self) -> Option<[u32; 3]> {
        match (&self.home, &self.layout) {
            (Home::Image(level, _), Layout::Array { .. }) => Some(level.size),
            _ => None,
        }
    }

    /// How many members, elements, columns or components it has.
    pub fn count(&self) -> u64 {
        match self.layout {
            Layout::Scalar(_) => 0,
            Layout::Vector { count, .. } | Layout::Matrix { columns: count, .. } => count.into(),
            Layout::Array { count, .. } => count.unwrap_or(0).into(),
            Layout::Struct(ref members) => members.len() as u64,
        }
    }

    /// The first of its like parts, and the bytes between them.
    pub fn elements(&self) -> Option<(Self, u64)> {
        let (layout, stride) = match self.layout {
            Layout::Array { ref element, stride, .. } => ((**element).clone(), stride.into()),
            Layout::Vector { scalar, .. } if matches!(self.home, Home::Private(_)) => {
                (Layout::Scalar(scalar), scalar.bytes().max(4).into())
            }
            _ => self.layout.element(1).map(|(stride, layout)| (layout, stride))?,
        };
        Some((Self::new(self.home.clone(), self.offset, &layout), stride))
    }

    pub fn part(&self, index: u64) -> Option<Self> {
        if let Layout::Struct(members) = &self.layout {
            let member = members.get(index as usize)?;
            let offset = self.offset + u64::from(member.offset);
            return Some(Self::new(self.home.clone(), offset, &member.layout));
        }
        let (first, stride) = self.elements().filter(|_| index < self.count())?;
        Some(Self { offset: first.offset + index * stride, ..first })
    }

    /// `None` unless other invocations can store there.
    pub fn bytes(&self) -> Option<Bytes> {
        let (start, end) = (self.offset, self.offset + self.layout.size());
        let (range, start, end) = match &self.home {
            Home::Shared => return Some(Bytes { memory: None, range: start as u32..end as u32 }),
            Home::Buffer(range) => (range, start, end),
            Home::Image(level, format) => {
                let bytes = u64::from(format.bytes());
                (&level.bytes, start / TEXEL_BYTES * bytes, end.div_ceil(TEXEL_BYTES) * bytes)
            }
            _ => return None,
        };
        let [start, end] = [start, end].map(|at| range.offset + at.min(range.len.into()) as u32);
        Some(Bytes { memory: Some(range.allocation.id()), range: start..end })
    }
}
