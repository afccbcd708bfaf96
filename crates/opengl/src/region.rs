//! Parts of buffers and textures, as calls name them.

use std::ops::Range;

use warpscope_memory::{BufferRange, Format, Level};

use crate::Name;
use crate::driver::cube_face;

pub const TO_END: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Object {
    Buffer(Name),
    Texture(Name),
}

/// It may reach past the end of its object.
#[derive(Clone)]
pub enum Region {
    Bytes { buffer: Name, offset: usize, size: usize },
    Texels { texture: Name, levels: Range<u32>, area: Area },
}

/// A box of texels.
#[derive(Clone, Copy)]
pub struct Area {
    pub at: [u32; 3],
    pub size: [u32; 3],
    /// Only this layer or face, on whichever axis the texture has them.
    pub layer: Option<u32>,
}

impl Region {
    pub fn bytes(buffer: Name, offset: usize, size: usize) -> Self {
        Self::Bytes { buffer, offset, size }
    }

    pub fn level(texture: Name, level: u32, area: Area) -> Self {
        Self::Texels { texture, levels: level..level.saturating_add(1), area }
    }

    pub fn object(&self) -> Object {
        match *self {
            Self::Bytes { buffer, .. } => Object::Buffer(buffer),
            Self::Texels { texture, .. } => Object::Texture(texture),
        }
    }
}

impl Area {
    pub const ALL: Self = Self::new([0; 3], [u32::MAX; 3]);

    pub const fn new(at: [u32; 3], size: [u32; 3]) -> Self {
        Self { at, size, layer: None }
    }

    /// A rectangle of a framebuffer, in all its layers. What lies below zero is cut off.
    pub fn rectangle([x, y, width, height]: [i32; 4]) -> Self {
        Self::between([x, y], [x.saturating_add(width), y.saturating_add(height)])
    }

    /// As `rectangle`, by two opposite corners.
    pub fn between(one: [i32; 2], other: [i32; 2]) -> Self {
        let ([x0, y0], [x1, y1]) = (one.map(|n| n.max(0) as u32), other.map(|n| n.max(0) as u32));
        Self::new([x0.min(x1), y0.min(y1), 0], [x0.abs_diff(x1), y0.abs_diff(y1), u32::MAX])
    }

    /// On the face that the target names, if it names one.
    pub fn on(self, target: u32) -> Self {
        Self { layer: cube_face(target).or(self.layer), ..self }
    }

    pub fn within(mut self, other: Self) -> Self {
        for axis in 0..3 {
            let end = |area: &Self| area.at[axis].saturating_add(area.size[axis]);
            let end = end(&self).min(end(&other));
            self.at[axis] = self.at[axis].max(other.at[axis]);
            self.size[axis] = end.saturating_sub(self.at[axis]);
        }
        self
    }

    /// Its bytes in a level, in as few runs as they form.
    pub fn runs(mut self, level: &Level, format: Format, layer_axis: usize) -> Vec<BufferRange> {
        if let Some(layer) = self.layer {
            (self.at[layer_axis], self.size[layer_axis]) = (layer, 1);
        }
        let Self { at: [x, y, z], size, .. } = self.within(Self::new([0; 3], level.size));
        // A run goes up to and along the first axis that the box does not span.
        let last = (0..2).find(|&axis| size[axis] < level.size[axis]).unwrap_or(2);
        let len = format.bytes() * size[..=last].iter().product::<u32>();
        let [rows, slices] = [1, 2].map(|axis| if axis > last { size[axis] } else { 1 });
        let starts =
            (0..slices).flat_map(|slice| (0..rows).map(move |row| [x, y + row, z + slice]));
        let offsets = starts.filter(|_| len > 0).filter_map(|at| level.offset(format, at));
        offsets.map(|offset| BufferRange { offset, len, ..level.bytes.clone() }).collect()
    }
}
