//! Other places for the elements of an array.

use warpscope_shader::{Layout, Member};

/// Columns of a buffer's array are laid this far apart, as its length does not matter.
const COLUMN_BYTES: u64 = 1 << 32;

/// The innermost array of a variable that its lanes index.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    /// Its first byte in the variable.
    pub start: u64,
    pub element_bytes: u64,
    /// The elements of the last index and of all, where the type gives them.
    pub row: Option<u64>,
    pub len: Option<u64>,
    /// Where its elements are structures.
    pub members: Vec<Member>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rearrangement {
    /// Each row gets so many more elements.
    PadRows(u64),
    /// An element is left out after every so many of a row: `i + i / n`.
    PadEvery(u64),
    /// The last index becomes `i ^ row % n`.
    SwizzleByRow(u64),
    /// The last index becomes `i ^ i / period % n`.
    Swizzle { period: u64, n: u64 },
    /// Elements that lay so many apart become neighbours.
    Interleave(u64),
    /// An array for each member.
    Split,
    /// Each element has so many copies side by side, and a lane updates one of them.
    Copies(u64),
}

impl Array {
    pub fn of(layout: &Layout) -> Option<Self> {
        let (mut start, mut layout) = (0, layout);
        // A buffer's block holds its array last.
        while let Layout::Struct(members) = layout {
            let last = members.last()?;
            (start, layout) = (start + u64::from(last.offset), &last.layout);
        }
        let (mut array, mut len) = (None, Some(1));
        while let Layout::Array { element, count, stride } = layout {
            let row = count.map(u64::from);
            len = len.zip(row).map(|(len, row)| len * row);
            let members =
                if let Layout::Struct(all) = &**element { all.clone() } else { Vec::new() };
            array = Some(Self { start, element_bytes: (*stride).into(), row, len, members });
            layout = element;
        }
        array.filter(|it| it.element_bytes > 0 && it.row != Some(0))
    }

    pub fn has_rows(&self) -> bool {
        self.row.is_some() && self.row != self.len
    }

    /// The new place of the byte at an offset into the variable, and how many bytes from there on
    /// stay together.
    pub(super) fn place(&self, how: Rearrangement, offset: u64, lane: usize) -> (u64, u64) {
        let Some(offset) = offset.checked_sub(self.start) else { return (offset, u64::MAX) };
        let (index, within) = (offset / self.element_bytes, offset % self.element_bytes);
        let length = self.row.unwrap_or(COLUMN_BYTES);
        let (row, i) = (index / length, index % length);
        let index = match how {
            Rearrangement::PadRows(more) => index + row * more,
            Rearrangement::PadEvery(n) => row * (length + length / n) + i + i / n,
            Rearrangement::SwizzleByRow(n) => row * length + (i ^ (row % n)),
            Rearrangement::Swizzle { period, n } => row * length + (i ^ (i / period % n)),
            Rearrangement::Interleave(n) => row * length + i % n * (length / n) + i / n,
            Rearrangement::Copies(n) => index * n + lane as u64 % n,
            Rearrangement::Split => return self.split(index, within),
        };
        (self.start + index * self.element_bytes + within, self.element_bytes - within)
    }

    fn split(&self, index: u64, within: u64) -> (u64, u64) {
        let at = self.members.iter().rposition(|it| u64::from(it.offset) <= within).unwrap_or(0);
        let (member, next) = (&self.members[at], self.members.get(at + 1));
        let end = next.map_or(self.element_bytes, |next| next.offset.into());
        // An array of three-component vectors has the stride of four.
        let stride = match member.layout {
            Layout::Vector { .. } => member.layout.size().next_power_of_two(),
            _ => member.layout.size(),
        };
        let column = self.len.unwrap_or(COLUMN_BYTES / 256) * u64::from(member.offset);
        let inside = within.saturating_sub(member.offset.into());
        (self.start + column + index * stride + inside, end.saturating_sub(within).max(1))
    }

    /// The bytes by which it grows.
    pub fn growth(&self, how: Rearrangement) -> u64 {
        let (len, row) = (self.len.unwrap_or(0), self.row.unwrap_or(1));
        self.element_bytes
            * match how {
                Rearrangement::PadRows(more) => len / row * more,
                Rearrangement::PadEvery(n) => len / row * (row / n),
                Rearrangement::Copies(n) => len * (n - 1),
                _ => 0,
            }
    }
}

impl Rearrangement {
    /// The integer instructions that it adds to an access.
    pub fn instructions(self) -> f64 {
        match self {
            Self::PadRows(_) | Self::Split => 0.0,
            Self::Copies(_) => 1.0,
            Self::PadEvery(_) | Self::SwizzleByRow(_) => 2.0,
            Self::Swizzle { .. } | Self::Interleave(_) => 3.0,
        }
    }

    /// Whether neighbouring elements can still be loaded as one vector of 16 bytes.
    pub(super) fn keeps_vectors(self, array: &Array) -> bool {
        matches!(self, Self::PadRows(more) if (more * array.element_bytes).is_multiple_of(16))
    }
}
