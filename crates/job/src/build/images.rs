//! Making images and samplers.

use warpscope_memory::{
    self as memory, Dimension, Format, ImageShape, ImageView, Numeric, Packing,
};
use warpscope_shader::{ImageType, Scalar};

use super::contents::{Contents, at_most_one};
use super::guess::MAX_FIRST_BYTES;
use super::{Builder, Guess, Resource};
use crate::Holds;
use crate::data::{Array, Meaning, image_size, picture_format};
use crate::error::{Result, refuse, unknown};
use crate::syntax::{self, Declared, Image};

const CUBE_FACES: u64 = 6;

/// An image with its file loaded, before anything is guessed.
pub(super) struct ImagePlan<'a> {
    pub declared: &'a Declared<Image>,
    /// Where the user gave it.
    pub size: Option<[u32; 3]>,
    format: Format,
    seen_as: Option<ImageType>,
    contents: Contents<'a>,
}

pub(super) fn format_named(name: &str) -> Result<Format> {
    Format::from_name(name).ok_or_else(|| unknown("format", name, Format::names()))
}

/// The declared format, or else one that loses nothing of the values that the shader sees.
pub(crate) fn format_for(image: ImageType) -> Format {
    let numeric = match image.sampled {
        Scalar::U32 | Scalar::U64 => Numeric::Uint,
        Scalar::I32 | Scalar::I64 => Numeric::Sint,
        _ => Numeric::Float,
    };
    let packing = match image.sampled.bytes() {
        8 => Packing::Plain { channels: 1, bits: 64 },
        _ => Packing::Plain { channels: if image.depth { 1 } else { 4 }, bits: 32 },
    };
    image.format.unwrap_or(Format::new(packing, numeric))
}

/// One texel for each invocation of a dispatch with this extent.
fn size_for(image: ImageType, [x, y, z]: [u64; 3]) -> [u64; 3] {
    match (image.dimension, image.arrayed) {
        (Dimension::D1 | Dimension::Buffer, false) => [x.saturating_mul(y).saturating_mul(z), 1, 1],
        (Dimension::D2 | Dimension::Rect, false) | (Dimension::D1 | Dimension::Buffer, true) => {
            [x, y, 1]
        }
        (Dimension::Cube, false) => [x.max(y), x.max(y), CUBE_FACES],
        (Dimension::Cube, true) => {
            [x.max(y), x.max(y), z.div_ceil(CUBE_FACES).saturating_mul(CUBE_FACES)]
        }
        _ => [x, y, z],
    }
}

impl<'a> Builder<'a> {
    pub(super) fn plan_image(&mut self, declared: &'a Declared<Image>) -> Result<ImagePlan<'a>> {
        let Image { format, size, fill, file, values, alias, data, .. } = &declared.keys;
        let sources =
            [("fill", fill.is_some()), ("file", file.is_some()), ("values", values.is_some())];
        at_most_one(&[&sources[..], &[("alias", alias.is_some())]].concat())?;
        let name = &declared.name;
        let types = self.survey.uses(name).iter().filter_map(|used| used.image());
        let seen_as = types.min_by_key(|image| image.format.is_none());
        let array = file.as_deref().map(Array::read).transpose()?;
        let is_open =
            seen_as.is_none_or(|image| image.format.is_none() && image.sampled == Scalar::F32);
        let format = match format {
            Some(name) => format_named(name)?,
            None => (array.as_ref().and_then(picture_format).filter(|_| is_open))
                .or(seen_as.map(format_for))
                .ok_or_else(|| format!("`{name}` needs a `format`"))?,
        };
        let file_size = array.as_ref().and_then(|array| image_size(format, array));
        let size = size.map(|size| size.0).or(file_size);
        // Layers may stand one below another in a file, so only its rows must match.
        if let (Some(size), Some(own)) = (size, file_size)
            && own[1] > 1
            && own[0] != size[0]
        {
            refuse!("`{name}` is {}, but its file is {}", describe(size), describe(own));
        }
        if size.is_some_and(|size| size.contains(&0)) {
            refuse!("`{name}` has no texels");
        }
        let meaning = Meaning::Texels { format, size: size.unwrap_or([1; 3]) };
        let read = array.zip(file.as_deref());
        let contents =
            self.given_contents(fill.as_ref(), read, values.as_ref(), data.as_deref(), &meaning)?;
        let size = match (&contents, size, seen_as.map(|image| image.dimension.axes())) {
            (Contents::Bytes(data), None, Some(1)) => Some([
                (data.len() as u64 / u64::from(format.bytes())).clamp(1, u32::MAX.into()) as u32,
                1,
                1,
            ]),
            (Contents::Bytes(_), None, _) => {
                refuse!("`{name}` needs a size, as its contents have no shape")
            }
            _ => size,
        };
        Ok(ImagePlan { declared, size, format, seen_as, contents })
    }

    pub(super) fn make_image(&mut self, plan: ImagePlan<'a>) -> Result<()> {
        let (name, keys, format) = (plan.declared.name.as_str(), &plan.declared.keys, plan.format);
        let size = match (plan.size, plan.seen_as) {
            (Some(size), _) => size,
            (None, Some(image)) => self.guess_size(name, image, format),
            (None, None) => refuse!("`{name}` needs a `size`"),
        };
        let dimension = plan.seen_as.map_or(Dimension::D2, |image| image.dimension);
        let most_levels = size[..dimension.axes()].iter().max().map_or(1, |most| most.ilog2() + 1);
        let levels = keys.levels.unwrap_or(if keys.mips { most_levels } else { 1 });
        if !(1..=most_levels).contains(&levels) {
            refuse!("an image of {} has 1 to {most_levels} levels, not {levels}", describe(size));
        }
        let shape = ImageShape { dimension, size, levels };
        let (bytes, first) = (shape.bytes(format), ImageShape { levels: 1, ..shape }.bytes(format));
        if let Contents::Bytes(data) = &plan.contents
            && ![first, bytes].contains(&(data.len() as u64))
        {
            let (size, format, len) = (describe(size), format.name(), data.len());
            refuse!(
                "`{name}` is {size} of {format}, or {first} bytes, but its contents take {len}"
            );
        }
        let range = match &keys.alias {
            Some(owner) => self.alias(name, owner, keys.offset, Some(bytes))?,
            None => {
                self.allocate(name, bytes, &plan.contents, &Meaning::Texels { format, size })?
            }
        };
        let guessed = (plan.size.is_none() && keys.alias.is_none()).then(|| range.allocation.id());
        let axes = plan.seen_as.map_or(1, |image| growing_axes(image) as u32);
        self.guesses.extend(guessed.map(|allocation| Guess {
            name: name.to_owned(),
            allocation,
            bytes,
            axes,
        }));
        let is_zeroed = matches!(plan.contents, Contents::Unset) && keys.alias.is_none();
        if guessed.is_some() {
            let zeros = if is_zeroed { " of zero" } else { "" };
            self.add_default(
                name,
                format!("{} {} texels{zeros}", describe(size), format.name()),
                guessed,
            );
        } else if is_zeroed && plan.declared.place.line.is_none() {
            self.add_default(name, format!("{} texels of zero", format.name()), None);
        }
        let is_unset = is_zeroed && (guessed.is_some() || plan.declared.place.line.is_none());
        let holds = (Holds::Texels(plan.seen_as, format.bytes()), size);
        self.outline_resource(name, holds, guessed.is_some(), !is_unset);
        let view =
            ImageView::over(&range, format, shape).ok_or("the image does not fit its memory")?;
        if plan.size.is_some() && (is_zeroed || range.allocation.starts_undefined()) {
            self.blank.push(view.levels[0].bytes.clone());
        }
        self.resources.insert(name, Resource::Image { view, dimension });
        Ok(())
    }

    /// Like an image that the user gave, or else as large as the dispatch.
    fn guess_size(&self, name: &str, image: ImageType, format: Format) -> [u32; 3] {
        let follows_image = self.survey.chooses_groups() && image.dimension.axes() > 1;
        let given = self.survey.given_image_size.filter(|_| follows_image);
        let extent = given.map_or_else(|| self.survey.extent(name), |size| size.map(u64::from));
        let mut size = size_for(image, extent);
        let bytes =
            |size: [u64; 3]| size.into_iter().fold(format.bytes().into(), u64::saturating_mul);
        while given.is_none() && bytes(size) > MAX_FIRST_BYTES {
            size = size_for(image, size.map(|extent| extent.div_ceil(2)));
        }
        let growth = self.recipe.growth.get(name).copied().unwrap_or(1);
        size[..growing_axes(image)].iter_mut().for_each(|extent| *extent *= growth);
        size.map(|extent| u32::try_from(extent).unwrap_or(u32::MAX))
    }

    pub(super) fn make_sampler(&mut self, declared: &'a Declared<syntax::Sampler>) -> Result<()> {
        let (keys, default) = (&declared.keys, memory::Sampler::default());
        let filter = |filter: Option<syntax::Filter>| match filter {
            Some(syntax::Filter::Linear) => memory::Filter::Linear,
            Some(syntax::Filter::Nearest) | None => memory::Filter::Nearest,
        };
        let wrap = match keys.wrap.as_ref().map_or(&[][..], |modes| &modes.0) {
            [] => default.wrap,
            &[all] => [wrap(all); 3],
            &[u, v] => [u, v, v].map(wrap),
            &[u, v, w] => [u, v, w].map(wrap),
            _ => refuse!("`wrap` takes at most three modes"),
        };
        let sampler = memory::Sampler {
            magnify: filter(keys.magnify.or(keys.filter)),
            minify: filter(keys.minify.or(keys.filter)),
            mip: filter(keys.mip),
            wrap,
            border: keys.border.unwrap_or(default.border),
            lod_bias: keys.lod_bias.unwrap_or(default.lod_bias),
            min_lod: keys.min_lod.unwrap_or(default.min_lod),
            max_lod: keys.max_lod.unwrap_or(default.max_lod),
            compare: keys.compare.map(compare),
            unnormalized: keys.unnormalized,
        };
        if declared.implicit {
            self.add_default(&declared.name, DEFAULT_SAMPLER.to_owned(), None);
        }
        self.resources.insert(&declared.name, Resource::Sampler(sampler));
        Ok(())
    }
}

pub(super) const DEFAULT_SAMPLER: &str = "a sampler that takes the nearest texel and repeats";

fn growing_axes(image: ImageType) -> usize {
    (image.dimension.axes() + usize::from(image.arrayed)).min(3)
}

fn describe([width, height, depth]: [u32; 3]) -> String {
    if depth == 1 { format!("{width}x{height}") } else { format!("{width}x{height}x{depth}") }
}

fn wrap(mode: syntax::Wrap) -> memory::Wrap {
    match mode {
        syntax::Wrap::Repeat => memory::Wrap::Repeat,
        syntax::Wrap::MirroredRepeat => memory::Wrap::MirroredRepeat,
        syntax::Wrap::ClampToEdge => memory::Wrap::ClampToEdge,
        syntax::Wrap::ClampToBorder => memory::Wrap::ClampToBorder,
        syntax::Wrap::MirrorClampToEdge => memory::Wrap::MirrorClampToEdge,
    }
}

fn compare(test: syntax::Compare) -> memory::Compare {
    match test {
        syntax::Compare::Never => memory::Compare::Never,
        syntax::Compare::Less => memory::Compare::Less,
        syntax::Compare::Equal => memory::Compare::Equal,
        syntax::Compare::LessOrEqual => memory::Compare::LessOrEqual,
        syntax::Compare::Greater => memory::Compare::Greater,
        syntax::Compare::NotEqual => memory::Compare::NotEqual,
        syntax::Compare::GreaterOrEqual => memory::Compare::GreaterOrEqual,
        syntax::Compare::Always => memory::Compare::Always,
    }
}
