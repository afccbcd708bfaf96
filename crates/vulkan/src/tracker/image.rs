//! Images and their views. Every tiling and layout is stored tightly packed.

use ash::vk;
use warpscope_memory::{Dimension, Format, ImageShape, ImageView, Level};

use super::layouts::Layouts;
use super::memory::Placement;
use super::{Objects, Result, invalid, known_format, unsupported};

/// Far above any device's limit.
const MAX_LAYERS: u32 = 1 << 16;

pub struct Image {
    pub format: Format,
    shape: ImageShape,
    pub memory: Placement,
    /// `None` for one that may take its layouts from an alias.
    pub(super) layouts: Option<Layouts>,
}

pub struct View {
    pub(super) image: vk::Image,
    format: Format,
    pub(super) subresources: vk::ImageSubresourceRange,
    is_swizzled: bool,
}

impl Image {
    /// The axis of a level's size that counts layers. A 3D image has none.
    pub fn layer_axis(&self) -> Option<usize> {
        Some(self.shape.dimension.axes()).filter(|axis| *axis < 3)
    }

    pub fn levels(&self, wanted: &vk::ImageSubresourceRange) -> Result<Vec<Level>> {
        let whole = self.memory.range()?;
        let outside = || invalid(format!("`{}` lacks a level or layer that is used", whole.name()));
        let all = ImageView::over(&whole, self.format, self.shape).ok_or_else(outside)?.levels;
        let levels =
            all.into_iter().skip(wanted.base_mip_level as usize).take(wanted.level_count as usize);
        let narrowed =
            levels.map(|level| self.layers_of(level, wanted.base_array_layer, wanted.layer_count));
        narrowed.collect::<Option<Vec<_>>>().filter(|levels| !levels.is_empty()).ok_or_else(outside)
    }

    fn layers_of(&self, Level { bytes, mut size }: Level, first: u32, count: u32) -> Option<Level> {
        let Some(axis) = self.layer_axis() else { return Some(Level { bytes, size }) };
        let each = u64::from(bytes.len / size[axis]);
        size[axis] = count.min(size[axis].checked_sub(first)?);
        Some(Level {
            bytes: bytes.slice(u64::from(first) * each, u64::from(size[axis]) * each)?,
            size,
        })
    }

    pub fn subresource_layout(&self, wanted: &vk::ImageSubresource) -> vk::SubresourceLayout {
        let level = wanted.mip_level.min(u32::BITS - 1);
        let first = |levels| {
            if levels == 0 { 0 } else { ImageShape { levels, ..self.shape }.bytes(self.format) }
        };
        let layers = self.layer_axis().map_or(1, |axis| self.shape.size[axis]);
        let size = (first(level + 1) - first(level)) / u64::from(layers);
        let extent = |axis: usize| u64::from((self.shape.size[axis] >> level).max(1));
        let row_pitch = extent(0) * u64::from(self.format.bytes());
        vk::SubresourceLayout {
            offset: first(level) + size * u64::from(wanted.array_layer),
            size,
            row_pitch,
            array_pitch: size,
            depth_pitch: row_pitch * extent(1),
        }
    }
}

impl Objects {
    pub fn add_image(&mut self, handle: vk::Image, info: &vk::ImageCreateInfo) -> Result {
        if info.samples != vk::SampleCountFlags::TYPE_1 {
            return unsupported("multisampled images");
        }
        let vk::Extent3D { width, height, depth } = info.extent;
        let (dimension, size) = match info.image_type {
            vk::ImageType::TYPE_1D => (Dimension::D1, [width, info.array_layers, 1]),
            vk::ImageType::TYPE_2D => (Dimension::D2, [width, height, info.array_layers]),
            _ => (Dimension::D3, [width, height, depth]),
        };
        if size.contains(&0) || info.array_layers > MAX_LAYERS {
            return Err(invalid("an image has no texels, or too many layers"));
        }
        let format = known_format(info.format)?;
        let shape = ImageShape { dimension, size, levels: info.mip_levels };
        let memory = Placement::new(self.images.next_name("image"), shape.bytes(format));
        let layouts =
            (!info.flags.contains(vk::ImageCreateFlags::ALIAS)).then(|| Layouts::new(info));
        self.images.insert(handle, Image { format, shape, memory, layouts });
        Ok(())
    }

    pub fn bind_image(&mut self, image: vk::Image, to: vk::DeviceMemory, offset: u64) -> Result {
        self.images.get_mut(image)?.memory.bind(self.memories.get(to)?, offset)
    }

    pub fn add_image_view(
        &mut self,
        handle: vk::ImageView,
        info: &vk::ImageViewCreateInfo,
    ) -> Result {
        use vk::ComponentSwizzle as Swizzle;
        let format = known_format(info.format)?;
        if format.bytes() != self.images.get(info.image)?.format.bytes() {
            return Err(invalid("a view's texels differ in size from its image's"));
        }
        let vk::ComponentMapping { r, g, b, a } = info.components;
        let mut pairs =
            [r, g, b, a].into_iter().zip([Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::A]);
        let is_swizzled = pairs.any(|(given, own)| given != Swizzle::IDENTITY && given != own);
        let (image, subresources) = (info.image, info.subresource_range);
        self.image_views.insert(handle, View { image, format, subresources, is_swizzled });
        Ok(())
    }

    pub(super) fn image_view(&self, view: vk::ImageView) -> Result<ImageView> {
        let view = self.image_views.get(view)?;
        if view.is_swizzled {
            return unsupported("an image view that swizzles its components");
        }
        let levels = self.images.get(view.image)?.levels(&view.subresources)?;
        Ok(ImageView { format: view.format, levels })
    }
}
