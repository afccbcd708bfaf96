//! `texture`, `texparameter` and `image texture`.

use std::collections::BTreeMap;

use warpscope_memory::{
    Descriptor, Dimension, Filter, Format, ImageShape, ImageView, Numeric, Sampler, Texel, Wrap,
};

use crate::error::{Error, Result};
use crate::recorder::Recorder;
use crate::words::Words;

const RED_GREEN_BLUE_WHITE: [[f64; 4]; 4] =
    [[1.0, 0.0, 0.0, 1.0], [0.0, 1.0, 0.0, 1.0], [0.0, 0.0, 1.0, 1.0], [1.0; 4]];

const TARGETS: [(&str, (Dimension, usize)); 8] = [
    ("1D", (Dimension::D1, 1)),
    ("1DArray", (Dimension::D1, 2)),
    ("2D", (Dimension::D2, 2)),
    ("Rect", (Dimension::Rect, 2)),
    ("2DArray", (Dimension::D2, 3)),
    ("3D", (Dimension::D3, 3)),
    ("Cube", (Dimension::Cube, 2)),
    ("CubeArray", (Dimension::Cube, 3)),
];

const WRAPS: [(&str, Wrap); 4] = [
    ("repeat", Wrap::Repeat),
    ("mirrored_repeat", Wrap::MirroredRepeat),
    ("clamp_to_edge", Wrap::ClampToEdge),
    ("clamp_to_border", Wrap::ClampToBorder),
];

/// Each with the filter within a level and, if it uses mip levels, between them.
const FILTERS: [(&str, (Filter, Option<Filter>)); 6] = [
    ("nearest", (Filter::Nearest, None)),
    ("linear", (Filter::Linear, None)),
    ("nearest_mipmap_nearest", (Filter::Nearest, Some(Filter::Nearest))),
    ("linear_mipmap_nearest", (Filter::Linear, Some(Filter::Nearest))),
    ("nearest_mipmap_linear", (Filter::Nearest, Some(Filter::Linear))),
    ("linear_mipmap_linear", (Filter::Linear, Some(Filter::Linear))),
];

pub(super) struct Texture {
    pub(super) view: ImageView,
    sampler: Sampler,
    mipmapped: bool,
}

#[derive(Default)]
pub(super) struct Textures {
    /// By texture unit.
    textures: BTreeMap<u32, Texture>,
    /// By image unit.
    images: BTreeMap<u32, ImageView>,
    active: u32,
}

/// The colour of a texel, from its level and its x and y.
type Painter = Box<dyn Fn(usize, [u32; 2]) -> [f64; 4]>;

impl Textures {
    pub(super) fn at(&self, unit: u32) -> Result<&Texture> {
        self.textures.get(&unit).ok_or_else(|| no_texture(unit))
    }

    pub(super) fn image_at(&self, unit: u32) -> Result<ImageView> {
        let missing = || Error::invalid(format!("there is no `image texture {unit}`"));
        self.images.get(&unit).cloned().ok_or_else(missing)
    }

    pub(super) fn sampled_at(&self, unit: u32) -> Result<Descriptor> {
        let Texture { view, sampler, mipmapped } = self.at(unit)?;
        // Just above 0, so that minification still has its own filter.
        let max_lod = if *mipmapped { sampler.max_lod } else { 0.25 };
        Ok(Descriptor::Combined(view.clone(), Sampler { max_lod, ..*sampler }))
    }

    pub(super) fn create(&mut self, words: &mut Words, recorder: &mut Recorder) -> Result<()> {
        let pattern = words.word("a pattern")?;
        let unsupported =
            || Error::unsupported(format!("this form of piglit's `texture {pattern}`"));
        self.active = words.unsigned("a unit").map_err(|_| unsupported())?;
        let (format, shape, painter) = match pattern {
            "rgbw" => quadrants(words)?,
            "checkerboard" => checkerboard(words)?,
            "integer" => counting(words)?,
            "miptree" => {
                let painter: Painter = Box::new(|level, _| RED_GREEN_BLUE_WHITE[level]);
                (rgba8(), ImageShape { levels: 4, ..flat([8, 8]) }, Some(painter))
            }
            "storage" => storage(words)?,
            _ => return Err(unsupported()),
        };
        let view = image(&format!("texture {}", self.active), format, shape, recorder)?;
        painter.inspect(|painter| paint(&view, painter));
        let sampler = Sampler { wrap: [Wrap::ClampToEdge; 3], ..Sampler::default() };
        self.textures.insert(self.active, Texture { view, sampler, mipmapped: shape.levels > 1 });
        Ok(())
    }

    /// `TARGET NAME VALUE`, for the texture that was named last.
    pub(super) fn set_parameter(&mut self, words: &mut Words) -> Result<()> {
        let texture = self.textures.get_mut(&self.active).ok_or_else(|| no_texture(self.active))?;
        let sampler = &mut texture.sampler;
        words.choice("texture target", &TARGETS)?;
        match words.word("a parameter")? {
            "wrap_s" => sampler.wrap[0] = words.choice("wrap mode", &WRAPS)?,
            "wrap_t" => sampler.wrap[1] = words.choice("wrap mode", &WRAPS)?,
            "wrap_r" => sampler.wrap[2] = words.choice("wrap mode", &WRAPS)?,
            "mag" => sampler.magnify = words.choice("filter", &FILTERS[..2])?.0,
            "min" => {
                let (within, between) = words.choice("filter", &FILTERS)?;
                (sampler.minify, sampler.mip) = (within, between.unwrap_or_default());
                texture.mipmapped = between.is_some();
            }
            "lod_bias" => sampler.lod_bias = words.float("a bias")? as f32,
            "border_color" => sampler.border = colour(words)?.map(|channel| channel as f32),
            name => return Err(Error::unsupported(format!("piglit's `texparameter {name}`"))),
        }
        Ok(())
    }

    /// `texture UNIT FORMAT` binds the texture to the image unit with the same number.
    pub(super) fn bind_image(&mut self, words: &mut Words) -> Result<()> {
        self.active = words.field("texture")?;
        let (view, format) = (&self.at(self.active)?.view, format(words)?);
        if format.bytes() != view.format.bytes() {
            let (ours, theirs) = (format.name(), view.format.name());
            return Err(Error::invalid(format!("{ours} cannot view the texels of {theirs}")));
        }
        self.images.insert(self.active, ImageView { format, levels: view.levels[..1].to_vec() });
        Ok(())
    }
}

fn no_texture(unit: u32) -> Error {
    Error::invalid(format!("there is no texture in unit {unit}"))
}

pub(super) fn image(
    name: &str,
    format: Format,
    shape: ImageShape,
    recorder: &mut Recorder,
) -> Result<ImageView> {
    recorder.reserve(shape.bytes(format))?;
    ImageView::zeroed(name, format, shape).map_err(|error| Error::invalid(error.to_string()))
}

pub(super) fn rgba8() -> Format {
    Format::new(warpscope_memory::Packing::Plain { channels: 4, bits: 8 }, Numeric::Unorm)
}

pub(super) fn flat([width, height]: [u32; 2]) -> ImageShape {
    ImageShape { dimension: Dimension::D2, size: [width, height, 1], levels: 1 }
}

pub(super) fn colour(words: &mut Words) -> Result<[f64; 4]> {
    let channels = words.floats(4, "a channel's value")?;
    Ok(std::array::from_fn(|channel| channels[channel]))
}

pub(super) fn texel(format: Format, colour: [f64; 4]) -> Texel {
    colour.map(
        |value| if format.is_integer() { value as i64 as u32 } else { (value as f32).to_bits() },
    )
}

/// An internal format, such as `GL_RGBA32UI`.
fn format(words: &mut Words) -> Result<Format> {
    let word = words.word("a format")?;
    let name = word.trim_start_matches("GL_").to_lowercase();
    (Format::from_name(&name).or_else(|| Format::from_name(&format!("{name}8"))))
        .ok_or_else(|| Error::unsupported(format!("the texture format {word:.80}")))
}

fn paint(view: &ImageView, painter: &Painter) {
    for (index, level) in view.levels.iter().enumerate() {
        let [width, height, _] = level.size;
        for (x, y) in
            (0..height).take_while(|_| width > 0).flat_map(|y| (0..width).map(move |x| (x, y)))
        {
            if let Some(offset) = level.offset(view.format, [x, y, 0]) {
                level.write(view.format, offset, texel(view.format, painter(index, [x, y])));
            }
        }
    }
}

type Pattern = (Format, ImageShape, Option<Painter>);

/// `(WIDTH, HEIGHT) [FORMAT]`.
fn quadrants(words: &mut Words) -> Result<Pattern> {
    let size @ [width, height] = words.unsigneds("a size")?;
    let format = if words.peek().is_some() { format(words)? } else { rgba8() };
    let painter = move |_, [x, y]: [u32; 2]| {
        RED_GREEN_BLUE_WHITE[usize::from(x >= width / 2) + 2 * usize::from(y >= height / 2)]
    };
    Ok((format, flat(size), Some(Box::new(painter))))
}

/// `LEVEL (WIDTH, HEIGHT) (COLOUR) (COLOUR)`.
fn checkerboard(words: &mut Words) -> Result<Pattern> {
    if words.unsigned("a level")? != 0 {
        return Err(Error::unsupported("piglit's `texture checkerboard` at a level other than 0"));
    }
    let size @ [width, height] = words.unsigneds("a size")?;
    let colours = [colour(words)?, colour(words)?];
    let painter = move |_, [x, y]: [u32; 2]| {
        colours[(x / (width / 2).max(1) + y / (height / 2).max(1)) as usize % 2]
    };
    Ok((rgba8(), flat(size), Some(Box::new(painter))))
}

/// `(WIDTH, HEIGHT) (B, A) FORMAT`.
fn counting(words: &mut Words) -> Result<Pattern> {
    let size = words.unsigneds("a size")?;
    let (b, a, format) = (words.float("a value")?, words.float("a value")?, format(words)?);
    let painter = move |_, at: [u32; 2]| match (format.channels(), at.map(f64::from)) {
        (1, [x, y]) => [x + y * b + a; 4],
        (2, [x, y]) => [x + b, y + a, 0.0, 0.0],
        (_, [x, y]) => [x, y, b, a],
    };
    Ok((format, flat(size), Some(Box::new(painter))))
}

/// `TARGET FORMAT (LEVELS SIZES)`.
fn storage(words: &mut Words) -> Result<Pattern> {
    let (dimension, axes) = words.choice("texture target", &TARGETS)?;
    let (format, levels) = (format(words)?, words.unsigned("a number of levels")?);
    let mut size = [1, 1, if dimension == Dimension::Cube { 6 } else { 1 }];
    for extent in &mut size[..axes] {
        *extent = words.unsigned("a size")?;
    }
    Ok((format, ImageShape { dimension, size, levels }, None))
}
