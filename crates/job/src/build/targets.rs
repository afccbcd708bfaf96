//! From the names in a step to memory and descriptors.

use warpscope_commands::Holder;
use warpscope_memory::{
    BufferRange, Descriptor, Dimension, Format, ImageShape, ImageView, Level, Numeric, Sampler,
};
use warpscope_shader::{ImageType, ResourceKind, Scalar};

use super::images::{DEFAULT_SAMPLER, format_for, format_named};
use super::{Builder, Resource};
use crate::data::{Meaning, layout};
use crate::error::{Result, refuse, unknown};
use crate::link::Sort;
use crate::outputs::{Output, Source};
use crate::syntax::{Part, Target};

/// The bytes that a step names.
pub(super) struct Memory {
    pub holder: Holder,
    pub range: BufferRange,
    pub meaning: Meaning,
    pub sized_by_user: bool,
}

impl Memory {
    pub fn output(&self, source: Source) -> Output {
        let (name, meaning) = (self.range.name().to_owned(), self.meaning.clone());
        Output { name, source, meaning, save: None, expected: None }
    }
}

pub(super) fn part_of(target: &Target) -> Part {
    match target {
        Target::Name(_) => Part::default(),
        Target::Table(part) => Part::clone(part),
    }
}

pub(super) fn slice(
    whole: &BufferRange,
    offset: Option<u64>,
    len: Option<u64>,
) -> Result<BufferRange> {
    let offset = offset.unwrap_or(0);
    let len = len.unwrap_or(u64::from(whole.len).saturating_sub(offset));
    whole.slice(offset, len).ok_or_else(|| {
        let (end, name) = (offset.saturating_add(len), whole.name());
        format!("bytes {offset}..{end} are outside `{name}`, which has {}", whole.len).into()
    })
}

impl Builder<'_> {
    pub(super) fn unswapped<'n>(&'n self, name: &'n str) -> &'n str {
        self.swapped.get(name).copied().unwrap_or(name)
    }

    pub(super) fn resource(&self, name: &str) -> Result<&Resource> {
        if name.is_empty() {
            refuse!("name a `buffer`, an `image` or a `sampler` in this table");
        }
        let found = self.resources.get(self.unswapped(name));
        found.ok_or_else(|| unknown("buffer or image", name, self.recipe.document.resource_names()))
    }

    /// Of an image, the first level that the target names.
    pub(super) fn memory(&self, target: &Target) -> Result<Memory> {
        let part = part_of(target);
        let (holder, whole, meaning, sized_by_user) = match self.resource(target.name())? {
            Resource::Buffer { range, layout, sized_by_user } => {
                (Holder::Buffer, range.clone(), Meaning::Elements(layout.clone()), *sized_by_user)
            }
            Resource::Image { view, dimension } => {
                let ImageView { format, mut levels } = narrow(view, *dimension, &part)?;
                let Level { bytes, size } = levels.swap_remove(0);
                (Holder::Image, bytes, Meaning::Texels { format, size }, true)
            }
            Resource::Sampler(_) => {
                refuse!("`{}` is a sampler, which holds no data", target.name())
            }
        };
        let range = slice(&whole, part.offset, part.bytes)?;
        let meaning =
            if range.len == whole.len { meaning } else { of_part(meaning, &whole, &range) };
        Ok(Memory { holder, range, meaning, sized_by_user })
    }

    /// All levels, unless the target names some.
    pub(super) fn all_memory(&self, target: &Target) -> Result<BufferRange> {
        let part = part_of(target);
        match self.resource(target.name())? {
            Resource::Image { view, dimension } if part.layer.or(part.layers).is_none() => {
                let levels = narrow(view, *dimension, &part)?.levels;
                let len = levels.iter().map(|level| level.bytes.len).sum();
                slice(&BufferRange { len, ..levels[0].bytes.clone() }, part.offset, part.bytes)
            }
            _ => Ok(self.memory(target)?.range),
        }
    }

    pub(super) fn descriptor(
        &mut self,
        resource: &warpscope_shader::Resource,
        target: &Target,
    ) -> Result<Descriptor> {
        let name = resource.display_name();
        Ok(match (&resource.kind, self.resource(target.name())?) {
            (ResourceKind::Sampler, Resource::Sampler(sampler)) => Descriptor::Sampler(*sampler),
            (ResourceKind::StorageImage(image) | ResourceKind::Texture(image), _) => {
                Descriptor::Image(self.view_for(&name, *image, target)?)
            }
            (ResourceKind::CombinedSampler(image), _) => {
                let view = self.view_for(&name, *image, target)?;
                Descriptor::Combined(view, self.sampler_of(&name, target)?)
            }
            (kind, Resource::Buffer { .. }) if Sort::of(kind) == Sort::Buffer => {
                Descriptor::Buffer(self.memory(target)?.range)
            }
            (kind, _) => {
                let needed = Sort::of(kind).noun();
                refuse!("`{name}` needs a {needed}, and `{}` is not one", target.name())
            }
        })
    }

    fn sampler_of(&mut self, texture: &str, target: &Target) -> Result<Sampler> {
        let Some(name) = part_of(target).sampler else {
            self.add_default(texture, DEFAULT_SAMPLER.to_owned(), None);
            return Ok(Sampler::default());
        };
        match self.resources.get(name.as_str()) {
            Some(Resource::Sampler(sampler)) => Ok(*sampler),
            _ => {
                Err(unknown("sampler", &name, crate::syntax::names(&self.recipe.document.samplers)))
            }
        }
    }

    /// Says so if the shader expects another format.
    fn view_for(&mut self, variable: &str, image: ImageType, target: &Target) -> Result<ImageView> {
        let view = self.view(image, target)?;
        let numbers = |format: Format| match format.numeric {
            Numeric::Uint => "unsigned integers",
            Numeric::Sint => "signed integers",
            _ => "floats",
        };
        let declared = match (image.format, numbers(format_for(image))) {
            (Some(format), _) if format != view.format => format.name(),
            (None, seen) if seen != numbers(view.format) => seen,
            _ => return Ok(view),
        };
        self.add_remark(format!(
            "the shader declares `{variable}` with {declared}, but is given {}; on a GPU its \
             texels are undefined",
            view.format.name()
        ));
        Ok(view)
    }

    fn view(&self, image: ImageType, target: &Target) -> Result<ImageView> {
        let (part, name) = (part_of(target), target.name());
        match self.resource(name)? {
            Resource::Image { view, dimension } => narrow(view, *dimension, &part),
            Resource::Buffer { .. }
                if image.dimension == Dimension::Buffer || part.size.is_some() =>
            {
                let range = self.memory(target)?.range;
                let format = part.format.as_deref().map_or(Ok(format_for(image)), format_named)?;
                let size = part.size.map_or([range.len / format.bytes(), 1, 1], |size| size.0);
                let (dimension, levels) = (image.dimension, part.levels.unwrap_or(1));
                let view = ImageView::over(&range, format, ImageShape { dimension, size, levels });
                view.ok_or_else(|| format!("the image does not fit in `{name}`").into())
            }
            _ => refuse!("the shader needs an image here, and `{name}` is not one"),
        }
    }
}

/// The levels, layers and format that a part names.
fn narrow(view: &ImageView, dimension: Dimension, part: &Part) -> Result<ImageView> {
    let name = view.levels[0].bytes.name();
    let format = part.format.as_deref().map_or(Ok(view.format), format_named)?;
    if format.bytes() != view.format.bytes() {
        let (own, other) = (view.format.name(), format.name());
        refuse!("`{name}` is {own}, which cannot be seen as {other}: their texels differ in size");
    }
    let rest = view.levels.get(part.level.unwrap_or(0) as usize..).unwrap_or_default();
    let levels = part.levels.map_or(Some(rest), |count| rest.get(..count as usize));
    let Some(levels) = levels.filter(|levels| !levels.is_empty()) else {
        refuse!("`{name}` has only {} levels", view.levels.len());
    };
    let axis = dimension.axes().min(2);
    let layers = levels.iter().map(|level| {
        let (all, first) = (level.size[axis], part.layer.unwrap_or(0));
        let one_or_all = if part.layer.is_some() { 1 } else { all };
        let (count, each) = (part.layers.unwrap_or(one_or_all), u64::from(level.bytes.len / all));
        let bytes = level.bytes.slice(u64::from(first) * each, u64::from(count) * each);
        let Some(bytes) = bytes.filter(|_| count > 0) else {
            refuse!("`{name}` has only {all} layers")
        };
        let mut size = level.size;
        size[axis] = count;
        Ok(Level { bytes, size })
    });
    Ok(ImageView { format, levels: layers.collect::<Result<_>>()? })
}

/// A part keeps its type where it starts on an element, and otherwise holds plain scalars.
fn of_part(meaning: Meaning, whole: &BufferRange, part: &BufferRange) -> Meaning {
    let start = u64::from(part.offset - whole.offset);
    match meaning {
        Meaning::Texels { format, .. } => {
            Meaning::Texels { format, size: [part.len / format.bytes(), 1, 1] }
        }
        Meaning::Elements(layout) => match layout::tail(&layout) {
            Some(tail) if tail.offset == 0 && start.is_multiple_of(tail.stride) => {
                Meaning::Elements(layout)
            }
            _ => Meaning::flat(layout::only_scalar(&layout).unwrap_or(Scalar::U32)),
        },
    }
}
