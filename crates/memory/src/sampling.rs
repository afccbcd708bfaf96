//! Reading an image through a sampler, by the Vulkan specification's "Image Operations".
//!
//! Filter weights are not quantised. There is no anisotropic filtering.

use crate::{
    Compare, Dimension, Filter, Format, ImageView, Level, Numeric, Sampler, Texel, Wrap, cube,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lod {
    Level(f32),
    /// The change of the coordinates along x and along y.
    Gradients([f32; 3], [f32; 3]),
}

/// The operands of one sampling instruction in one invocation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SampleRequest {
    pub dimension: Dimension,
    pub arrayed: bool,
    /// The layer follows the last coordinate that the dimension uses, as in SPIR-V.
    pub coordinates: [f32; 4],
    pub lod: Lod,
    pub offset: [i32; 3],
    /// Compare the depth with this. The result is then in the first channel.
    pub reference: Option<f32>,
    /// Return this channel of the four texels that a linear filter would blend.
    pub gather: Option<u8>,
}

/// Samples an image. `touched` gets the offset in the allocation of each texel that is read;
/// texels whose weight is zero are not read.
pub fn sample(
    view: &ImageView,
    sampler: &Sampler,
    request: &SampleRequest,
    touched: &mut dyn FnMut(u32),
) -> Texel {
    let mut lookup = Lookup::new(view, sampler, request, touched);
    if let Some(channel) = request.gather {
        return lookup.gather(&view.levels[0], usize::from(channel & 3));
    }
    let lod = lookup.lod(&view.levels[0]) + sampler.lod_bias;
    let lod = lod.max(sampler.min_lod).min(sampler.max_lod);
    let blends = |filter| filter == Filter::Linear && !view.format.is_integer();
    let linear = blends(if lod <= 0.0 { sampler.magnify } else { sampler.minify });
    let level = lod.max(0.0).min((view.levels.len() - 1) as f32);
    if !blends(sampler.mip) || level.fract() == 0.0 {
        return lookup.filter(&view.levels[(level + 0.5).ceil() as usize - 1], linear);
    }
    let mut sum = Blend::default();
    sum.add(lookup.filter(&view.levels[level as usize], linear), 1.0 - level.fract());
    sum.add(lookup.filter(&view.levels[level as usize + 1], linear), level.fract());
    sum.texel()
}

#[derive(Default)]
struct Blend([f32; 4]);

impl Blend {
    fn add(&mut self, texel: Texel, weight: f32) {
        for (sum, value) in self.0.iter_mut().zip(texel) {
            *sum += f32::from_bits(value) * weight;
        }
    }

    fn texel(self) -> Texel {
        self.0.map(f32::to_bits)
    }
}

/// A request, with its layer and cube face chosen.
struct Lookup<'a> {
    format: Format,
    sampler: &'a Sampler,
    request: &'a SampleRequest,
    touched: &'a mut dyn FnMut(u32),
    axes: usize,
    position: [f32; 3],
    /// For a cube, the layer of its first face.
    layer: u32,
    face: Option<usize>,
}

impl<'a> Lookup<'a> {
    fn new(
        view: &ImageView,
        sampler: &'a Sampler,
        request: &'a SampleRequest,
        touched: &'a mut dyn FnMut(u32),
    ) -> Self {
        let axes = request.dimension.axes();
        let [x, y, z, _] = request.coordinates;
        let face = (request.dimension == Dimension::Cube).then(|| cube::face_of([x, y, z]));
        let position = face.map_or([x, y, z], |face| {
            let [s, t, major] = cube::onto_face(face, [x, y, z]);
            [0.5 * s / major + 0.5, 0.5 * t / major + 0.5, 0.0]
        });
        let (coordinate, faces) = if face.is_some() { (3, 6) } else { (axes, 1) };
        let layer = match view.levels[0].size.get(axes) {
            Some(layers) if request.arrayed => {
                let wanted = request.coordinates[coordinate].round_ties_even() as u32;
                wanted.min((layers / faces).saturating_sub(1)) * faces
            }
            _ => 0,
        };
        Self { format: view.format, sampler, request, touched, axes, position, layer, face }
    }

    /// Texels per unit of a coordinate.
    fn scale(&self, level: &Level, axis: usize) -> f32 {
        let in_texels = self.sampler.unnormalized || self.request.dimension == Dimension::Rect;
        if in_texels { 1.0 } else { level.size[axis] as f32 }
    }

    fn lod(&self, base: &Level) -> f32 {
        let squared_length = |gradient| {
            let gradient = self.gradient_on_face(gradient);
            (0..self.axes).map(|axis| (gradient[axis] * self.scale(base, axis)).powi(2)).sum()
        };
        match self.request.lod {
            Lod::Level(level) => level,
            Lod::Gradients(x, y) => 0.5 * f32::max(squared_length(x), squared_length(y)).log2(),
        }
    }

    fn gradient_on_face(&self, gradient: [f32; 3]) -> [f32; 3] {
        let Some(face) = self.face else { return gradient };
        let [x, y, z, _] = self.request.coordinates;
        let (at, change) = (cube::onto_face(face, [x, y, z]), cube::onto_face(face, gradient));
        let derivative = |i: usize| 0.5 * (at[2] * change[i] - at[i] * change[2]) / (at[2] * at[2]);
        [derivative(0), derivative(1), 0.0]
    }

    /// The texel at `shift` texels from the position, and how far into it that point lies.
    fn locate(&self, level: &Level, shift: f32) -> ([i64; 3], [f32; 3]) {
        let (mut index, mut fraction) = ([0; 3], [0.0; 3]);
        for axis in 0..self.axes {
            let point = self.position[axis] * self.scale(level, axis) + shift;
            index[axis] = i64::from(point.floor() as i32) + i64::from(self.request.offset[axis]);
            fraction[axis] = if point.is_finite() { point - point.floor() } else { 0.0 };
        }
        (index, fraction)
    }

    fn filter(&mut self, level: &Level, linear: bool) -> Texel {
        if !linear {
            let (mut index, _) = self.locate(level, 0.0);
            if self.face.is_some() {
                index = index.map(|index| index.min(i64::from(level.size[0]) - 1).max(0));
            }
            return self.texel(level, index);
        }
        let (first, fraction) = self.locate(level, -0.5);
        let mut sum = Blend::default();
        for corner in 0..1 << self.axes {
            let (mut index, mut weight) = (first, 1.0);
            for axis in 0..self.axes {
                let far = corner >> axis & 1;
                index[axis] += far;
                weight *= if far == 1 { fraction[axis] } else { 1.0 - fraction[axis] };
            }
            if weight != 0.0 {
                sum.add(self.texel(level, index), weight);
            }
        }
        sum.texel()
    }

    fn gather(&mut self, level: &Level, channel: usize) -> Texel {
        let channel = if self.request.reference.is_some() { 0 } else { channel };
        let ([x, y, z], _) = self.locate(level, -0.5);
        [[x, y + 1, z], [x + 1, y + 1, z], [x + 1, y, z], [x, y, z]]
            .map(|index| self.texel(level, index)[channel])
    }

    /// One texel, after wrapping and depth comparison.
    fn texel(&mut self, level: &Level, index: [i64; 3]) -> Texel {
        if let Some(face) = self.face {
            return self.cube_texel(level, face, [index[0], index[1]]);
        }
        let mut at = [0; 3];
        for axis in 0..self.axes {
            at[axis] = wrap(self.sampler.wrap[axis], index[axis], level.size[axis]);
        }
        if let Some(layer) = at.get_mut(self.axes) {
            *layer = self.layer.into();
        }
        self.read(level, at)
    }

    fn cube_texel(&mut self, level: &Level, face: usize, index: [i64; 2]) -> Texel {
        let size = level.size[0];
        let inside = index.map(|index| index.min(i64::from(size) - 1).max(0));
        let (face, [x, y]) = match [0, 1].map(|axis| index[axis] == inside[axis]) {
            [true, true] => (face, index),
            [false, false] if self.format.is_integer() => (face, inside),
            // No texel lies past a corner: the three that meet there stand for it.
            [false, false] => {
                let mut sum = Blend::default();
                for index in [inside, [index[0], inside[1]], [inside[0], index[1]]] {
                    sum.add(self.cube_texel(level, face, index), 1.0);
                }
                return sum.0.map(|sum| (sum / 3.0).to_bits());
            }
            _ => cube::across_edge(face, index, size),
        };
        self.read(level, [x, y, i64::from(self.layer) + face as i64])
    }

    /// The texel at a place, or the border if that is outside the level.
    fn read(&mut self, level: &Level, at: [i64; 3]) -> Texel {
        let at = at.map(|index| u32::try_from(index).unwrap_or(u32::MAX));
        let mut texel = match level.offset(self.format, at) {
            Some(offset) => {
                (self.touched)(offset);
                level.read(self.format, offset)
            }
            None => self.sampler.border_texel(self.format),
        };
        if let Some(reference) = self.request.reference {
            let fixed_point = self.format.numeric == Numeric::Unorm;
            let reference = if fixed_point { reference.clamp(0.0, 1.0) } else { reference };
            let compare = self.sampler.compare.unwrap_or(Compare::LessOrEqual);
            texel[0] = f32::from(holds(compare, reference, f32::from_bits(texel[0]))).to_bits();
        }
        texel
    }
}

/// The result is outside `0..size` only where the border shows.
fn wrap(mode: Wrap, index: i64, size: u32) -> i64 {
    let size = i64::from(size.max(1));
    let mirror = |index: i64| if index < 0 { -1 - index } else { index };
    match mode {
        _ if (0..size).contains(&index) => index,
        Wrap::Repeat => index.rem_euclid(size),
        Wrap::MirroredRepeat => size - 1 - mirror(index.rem_euclid(2 * size) - size),
        Wrap::ClampToEdge => index.clamp(0, size - 1),
        Wrap::ClampToBorder => index,
        Wrap::MirrorClampToEdge => mirror(index).min(size - 1),
    }
}

fn holds(compare: Compare, reference: f32, depth: f32) -> bool {
    match compare {
        Compare::Never => false,
        Compare::Less => reference < depth,
        Compare::Equal => reference == depth,
        Compare::LessOrEqual => reference <= depth,
        Compare::Greater => reference > depth,
        Compare::NotEqual => reference != depth,
        Compare::GreaterOrEqual => reference >= depth,
        Compare::Always => true,
    }
}

#[cfg(test)]
mod tests;
