//! Where an image's texels lie in an allocation.

use std::sync::Arc;

use crate::{Allocation, BufferRange, Format, OutOfMemory, Texel};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dimension {
    D1,
    D2,
    D3,
    Cube,
    Rect,
    Buffer,
}

impl Dimension {
    /// How many axes shrink from one mip level to the next. A further axis counts layers.
    pub fn axes(self) -> usize {
        match self {
            Self::D1 | Self::Buffer => 1,
            Self::D2 | Self::Cube | Self::Rect => 2,
            Self::D3 => 3,
        }
    }
}

/// The extent of an image and its mip levels, which follow each other in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageShape {
    pub dimension: Dimension,
    /// Of the first level, with layers as in [`Level::size`].
    pub size: [u32; 3],
    /// Brought into the range 1 to 32.
    pub levels: u32,
}

impl ImageShape {
    fn level_sizes(self) -> impl Iterator<Item = [u32; 3]> {
        (0..self.levels.clamp(1, 32)).map(move |level| {
            let mut size = self.size;
            for extent in &mut size[..self.dimension.axes()] {
                *extent = (*extent >> level).max(1);
            }
            size
        })
    }

    /// The size of all levels together. It saturates.
    pub fn bytes(self, format: Format) -> u64 {
        self.level_sizes().map(|size| level_bytes(format, size)).fold(0, u64::saturating_add)
    }
}

fn level_bytes(format: Format, size: [u32; 3]) -> u64 {
    size.map(u64::from).into_iter().fold(format.bytes().into(), u64::saturating_mul)
}

/// One mip level. Texels are tightly packed: x fastest, then y, then z.
#[derive(Clone, Debug)]
pub struct Level {
    pub bytes: BufferRange,
    /// Array layers and cube faces take the first axis that the dimension leaves free:
    /// y for a 1D array, z otherwise.
    pub size: [u32; 3],
}

/// An image, or the part of one that is bound. The shader's declaration gives the dimension.
#[derive(Clone, Debug)]
pub struct ImageView {
    pub format: Format,
    /// Never empty. Storage access uses the first.
    pub levels: Vec<Level>,
}

impl ImageView {
    /// A new image of zeros in an allocation of its own.
    pub fn zeroed(name: &str, format: Format, shape: ImageShape) -> Result<Self, OutOfMemory> {
        let allocation = Arc::new(Allocation::zeroed(name, shape.bytes(format))?);
        let view = Self::over(&BufferRange::whole(allocation), format, shape);
        Ok(view.expect("the allocation was sized for the shape"))
    }

    /// An image at the start of `memory`, or `None` if it does not fit.
    pub fn over(memory: &BufferRange, format: Format, shape: ImageShape) -> Option<Self> {
        let mut offset = 0;
        let level = |size| {
            let bytes = memory.slice(offset, level_bytes(format, size))?;
            offset += u64::from(bytes.len);
            Some(Level { bytes, size })
        };
        Some(Self { format, levels: shape.level_sizes().map(level).collect::<Option<_>>()? })
    }
}

impl Level {
    /// Where a texel starts in the allocation, or `None` if it is outside the level.
    #[inline]
    pub fn offset(&self, format: Format, at: [u32; 3]) -> Option<u32> {
        let ([x, y, z], [width, height, depth]) = (at, self.size);
        (x < width && y < height && z < depth)
            .then(|| self.bytes.offset + ((z * height + y) * width + x) * format.bytes())
    }

    /// The texel at a result of [`Self::offset`].
    #[inline]
    pub fn read(&self, format: Format, offset: u32) -> Texel {
        let bytes = &mut [0; 16][..format.bytes() as usize];
        self.bytes.allocation.read(offset as usize, bytes);
        format.decode(bytes)
    }

    /// Replaces the texel at a result of [`Self::offset`].
    #[inline]
    pub fn write(&self, format: Format, offset: u32, texel: Texel) {
        let bytes = &mut [0; 16][..format.bytes() as usize];
        format.encode(texel, bytes);
        self.bytes.allocation.write(offset as usize, bytes);
    }
}

/// What is bound to a resource, or to one element of a descriptor array.
#[derive(Clone, Debug)]
pub enum Descriptor {
    /// Also push constants, a loose uniform and atomic counters.
    Buffer(BufferRange),
    /// Also a texel buffer, as a one-row image.
    Image(ImageView),
    Sampler(crate::Sampler),
    Combined(ImageView, crate::Sampler),
}

impl Descriptor {
    pub fn buffer(&self) -> Option<&BufferRange> {
        match self {
            Self::Buffer(range) => Some(range),
            _ => None,
        }
    }

    pub fn image(&self) -> Option<&ImageView> {
        match self {
            Self::Image(view) | Self::Combined(view, _) => Some(view),
            _ => None,
        }
    }

    /// A buffer's bytes, or those of each of an image's levels.
    pub fn ranges(&self) -> impl Iterator<Item = &BufferRange> {
        let levels = self.image().into_iter().flat_map(|view| &view.levels);
        self.buffer().into_iter().chain(levels.map(|level| &level.bytes))
    }

    pub fn sampler(&self) -> Option<&crate::Sampler> {
        match self {
            Self::Sampler(sampler) | Self::Combined(_, sampler) => Some(sampler),
            _ => None,
        }
    }
}
