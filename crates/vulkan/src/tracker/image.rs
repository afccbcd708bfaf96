//! Images and their views. Every tiling and layout is stored tightly packed, plane after plane.

use ash::vk::{self, ImageAspectFlags as Aspect, ImageUsageFlags as Usage};
use warpscope_commands::{ImageLayout, LayoutUse, NewResource};
use warpscope_memory::{BufferRange, Dimension, Format, ImageShape, ImageView, Level, Swizzle};

use super::formats::{self, Conversion, Plane};
use super::memory::{Placement, layout};
use super::{Objects, Result, invalid, known_format, unsupported};

/// Far above any device's limit.
const MAX_LAYERS: u32 = 1 << 16;

pub const EVERYTHING: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: Aspect::from_raw(!0),
    base_mip_level: 0,
    level_count: vk::REMAINING_MIP_LEVELS,
    base_array_layer: 0,
    layer_count: vk::REMAINING_ARRAY_LAYERS,
};

pub struct Image {
    planes: Vec<Plane>,
    pub conversion: Option<Conversion>,
    shape: ImageShape,
    pub is_multisampled: bool,
    pub memory: Placement,
    initial_layout: vk::ImageLayout,
    /// An alias, the host or another API may change its layouts and its contents unseen.
    pub is_shared: bool,
    pub is_disjoint: bool,
}

pub struct View {
    pub(super) image: vk::Image,
    /// `None` if the image's bytes cannot be read as the view's texels.
    format: Option<Format>,
    pub(super) subresources: vk::ImageSubresourceRange,
    /// It shows slices of a 3D image as layers.
    is_sliced: bool,
}

/// One layer of one level.
pub struct Subresource {
    pub layers: vk::ImageSubresourceLayers,
    pub extent: vk::Extent3D,
    pub bytes: BufferRange,
}

impl Image {
    /// The axis of a level's size that counts layers. A 3D image has none.
    pub fn layer_axis(&self) -> Option<usize> {
        Some(self.shape.dimension.axes()).filter(|axis| *axis < 3)
    }

    pub fn aspects(&self) -> Aspect {
        self.planes.iter().fold(Aspect::empty(), |all, plane| all | plane.aspect)
    }

    fn shape_of(&self, plane: &Plane) -> ImageShape {
        let ([x, y, z], [across, down]) = (self.shape.size, plane.divisor);
        ImageShape { size: [x.div_ceil(across), y.div_ceil(down), z], ..self.shape }
    }

    /// The planes of these aspects, each with its offset. The colour aspect stands for all.
    fn planes(&self, aspects: Aspect) -> impl Iterator<Item = (&Plane, u64)> {
        let placed = self.planes.iter().scan(0u64, |end, plane| {
            let bytes = self.shape_of(plane).bytes(plane.format);
            let start = end.checked_next_multiple_of(16)?;
            *end = start.saturating_add(bytes);
            Some((plane, start))
        });
        placed.filter(move |(plane, _)| aspects.intersects(plane.aspect | Aspect::COLOR))
    }

    /// Of the first plane among the aspects.
    pub fn format(&self, aspects: Aspect) -> Result<Format> {
        let format = self.planes(aspects).next().map(|(plane, _)| plane.format);
        format
            .ok_or_else(|| invalid(format!("`{}` lacks an aspect that is used", self.memory.name)))
    }

    /// Those of each plane in turn.
    pub fn levels(&self, wanted: &vk::ImageSubresourceRange) -> Result<Vec<Level>> {
        let (whole, mut found) = (self.memory.range()?, Vec::new());
        let outside = || invalid(format!("`{}` lacks a level or layer that is used", whole.name()));
        for (plane, start) in self.planes(wanted.aspect_mask) {
            let rest = whole.slice(start, u64::from(whole.len) - start).ok_or_else(outside)?;
            let all =
                ImageView::over(&rest, plane.format, self.shape_of(plane)).ok_or_else(outside)?;
            let levels = all.levels.into_iter().skip(wanted.base_mip_level as usize);
            for level in levels.take(wanted.level_count as usize) {
                found.push(match self.layer_axis() {
                    Some(axis) => layers_of(level, axis, wanted).ok_or_else(outside)?,
                    None => level,
                });
            }
        }
        if found.is_empty() { Err(outside()) } else { Ok(found) }
    }

    /// What a command does with the layouts of these subresources.
    pub fn layout_uses(
        &self,
        wanted: &vk::ImageSubresourceRange,
        expected: Option<vk::ImageLayout>,
        new: Option<vk::ImageLayout>,
    ) -> Result<Vec<LayoutUse>> {
        let mut uses = Vec::new();
        for (plane, _) in self.planes(wanted.aspect_mask) {
            // The names of the layouts for stencil overlap those for depth in too many ways to judge.
            let (expected, new) = match self.is_shared || plane.aspect == Aspect::STENCIL {
                true => (None, new.or(expected).map(layout)),
                false => (expected.map(layout), new.map(layout)),
            };
            let levels = self.levels(&wanted.aspect_mask(plane.aspect))?.into_iter();
            uses.extend((wanted.base_mip_level..).zip(levels).map(|(number, level)| LayoutUse {
                range: self.named_part(level, number, wanted),
                expected,
                new,
            }));
        }
        Ok(uses)
    }

    /// Its name says which level and layers it is, of an image that has several.
    fn named_part(&self, level: Level, number: u32, of: &vk::ImageSubresourceRange) -> BufferRange {
        let (name, first) = (&self.memory.name, of.base_array_layer);
        let axis = self.layer_axis().filter(|axis| self.shape.size[*axis] > 1);
        let layers = match axis.map(|axis| level.size[axis]) {
            None if self.shape.levels == 1 => return level.bytes,
            None => String::new(),
            Some(1) => format!(", layer {first}"),
            Some(count) => format!(", layers {first}..{}", first + count),
        };
        BufferRange {
            label: Some(format!("{name} (level {number}{layers})").into()),
            ..level.bytes
        }
    }

    /// Those that lie in a range of its allocation.
    pub fn subresources(&self, range: &BufferRange) -> Result<Vec<Subresource>> {
        let mut found = Vec::new();
        for plane in &self.planes {
            let levels = self.levels(&EVERYTHING.aspect_mask(plane.aspect))?;
            for (mip_level, Level { bytes, mut size }) in (0..).zip(levels) {
                let count =
                    self.layer_axis().map_or(1, |axis| std::mem::replace(&mut size[axis], 1));
                let ([width, height, depth], len) = (size, bytes.len / count);
                found.extend((0..count).filter_map(|base_array_layer| {
                    let offset = bytes.offset + base_array_layer * len;
                    range.within(offset..offset + len)?;
                    let layers = vk::ImageSubresourceLayers {
                        aspect_mask: plane.aspect,
                        mip_level,
                        base_array_layer,
                        layer_count: 1,
                    };
                    let bytes = BufferRange { offset, len, ..bytes.clone() };
                    Some(Subresource {
                        layers,
                        extent: vk::Extent3D { width, height, depth },
                        bytes,
                    })
                }));
            }
        }
        Ok(found)
    }

    pub fn subresource_layout(&self, wanted: &vk::ImageSubresource) -> vk::SubresourceLayout {
        let (level, format) = (wanted.mip_level.min(u32::BITS - 1), self.planes[0].format);
        let first = |levels| {
            if levels == 0 { 0 } else { ImageShape { levels, ..self.shape }.bytes(format) }
        };
        let layers = self.layer_axis().map_or(1, |axis| self.shape.size[axis]);
        let size = (first(level + 1) - first(level)) / u64::from(layers);
        let extent = |axis: usize| u64::from((self.shape.size[axis] >> level).max(1));
        let row_pitch = extent(0) * u64::from(format.bytes());
        vk::SubresourceLayout {
            offset: first(level) + size * u64::from(wanted.array_layer),
            size,
            row_pitch,
            array_pitch: size,
            depth_pitch: row_pitch * extent(1),
        }
    }
}

impl View {
    /// An attachment has both depth and stencil, whichever its view names.
    pub(super) fn as_attachment(&self, aspects: Aspect) -> vk::ImageSubresourceRange {
        match self.subresources.aspect_mask.intersects(Aspect::DEPTH | Aspect::STENCIL) {
            true => self.subresources.aspect_mask(aspects),
            false => self.subresources,
        }
    }
}

fn layers_of(level: Level, axis: usize, wanted: &vk::ImageSubresourceRange) -> Option<Level> {
    let (Level { bytes, mut size }, first) = (level, wanted.base_array_layer);
    let each = u64::from(bytes.len / size[axis]);
    size[axis] = wanted.layer_count.min(size[axis].checked_sub(first)?);
    Some(Level { bytes: bytes.slice(u64::from(first) * each, u64::from(size[axis]) * each)?, size })
}

fn swizzle(vk::ComponentMapping { r, g, b, a }: vk::ComponentMapping) -> Option<Swizzle> {
    let letter = |(given, own): (vk::ComponentSwizzle, u8)| {
        [own, b'0', b'1', b'r', b'g', b'b', b'a'].get(given.as_raw() as usize).copied()
    };
    let letters: Option<Vec<_>> = [r, g, b, a].into_iter().zip(*b"rgba").map(letter).collect();
    Swizzle::from_name(&letters?)
}

impl Objects {
    /// `is_external` if something outside the program shares it.
    pub fn add_image(
        &mut self,
        handle: vk::Image,
        info: &vk::ImageCreateInfo,
        is_external: bool,
    ) -> Result {
        let is_multisampled = info.samples != vk::SampleCountFlags::TYPE_1;
        if !self.settings.is_watching {
            known_format(info.format)?;
            if is_multisampled {
                return unsupported("multisampled images");
            }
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
        let (planes, conversion) = formats::planes(info.format);
        let (name, is_storage) =
            (self.images.next_name("image"), info.usage.contains(Usage::STORAGE));
        let mut image = Image {
            planes,
            conversion,
            shape: ImageShape { dimension, size, levels: info.mip_levels },
            is_multisampled,
            memory: Placement::new(name, 0, is_storage, info.sharing_mode),
            initial_layout: info.initial_layout,
            is_shared: is_external || info.flags.contains(vk::ImageCreateFlags::ALIAS),
            is_disjoint: info.flags.contains(vk::ImageCreateFlags::DISJOINT),
        };
        let ends = image
            .planes(Aspect::COLOR)
            .map(|(plane, start)| start.saturating_add(image.shape_of(plane).bytes(plane.format)));
        image.memory.bytes = ends.last().unwrap_or(0);
        // The host can write a linear image through a mapping, which is not mirrored.
        image.is_shared |= self.settings.is_watching && info.tiling != vk::ImageTiling::OPTIMAL;
        self.images.insert(handle, image);
        Ok(())
    }

    /// The memory is null for a sparse image, and for one of a swapchain.
    pub fn bind_image(&mut self, handle: vk::Image, to: vk::DeviceMemory, offset: u64) -> Result {
        let (image, settings) = (self.images.get_mut(handle)?, self.settings);
        match settings.is_watching {
            // Each plane of a disjoint image is bound by itself.
            true if image.memory.range().is_ok() => return Ok(()),
            true => image.memory.stand_alone(!image.is_shared && !settings.is_wgpu),
            false => image.memory.bind(self.memories.get(to)?, offset)?,
        }
        let Ok(range) = image.memory.range() else { return Ok(()) };
        let layout = Some(ImageLayout(image.initial_layout.as_raw())).filter(|_| !image.is_shared);
        let is_exclusive = image.memory.is_exclusive && settings.has_families;
        self.settle(handle, NewResource { range, is_exclusive, layout }, to);
        Ok(())
    }

    pub fn remove_image(&mut self, handle: vk::Image) {
        if let Some(old) = self.images.remove(handle) {
            self.retire(handle, &old.memory);
        }
    }

    /// The image whose own allocation holds a range, if it can still be read.
    pub fn image_in(&self, range: &BufferRange) -> Option<(vk::Image, &Image)> {
        let handle = self.residents.before(range).next()?;
        let is_there = |it: &&Image| {
            it.memory.range().is_ok_and(|own| own.allocation.id() == range.allocation.id())
        };
        Some((handle, self.images.get(handle).ok().filter(is_there)?))
    }

    pub fn add_image_view(
        &mut self,
        handle: vk::ImageView,
        info: &vk::ImageViewCreateInfo,
    ) -> Result {
        let (image, subresources) = (self.images.get(info.image)?, info.subresource_range);
        let (aspects, stored) = (subresources.aspect_mask, image.format(subresources.aspect_mask)?);
        let (planes, conversion) = formats::planes(info.format);
        let is_one_plane = image.planes(aspects).count() == 1;
        let plane = planes.iter().find(|plane| planes.len() == 1 || plane.aspect == aspects);
        let format = plane.map(|plane| plane.format).filter(|format| {
            is_one_plane
                && format.bytes() == stored.bytes()
                && conversion.is_some() == image.conversion.is_some()
        });
        if format.is_none() && !self.settings.is_watching {
            return Err(invalid("a view's texels differ in size from its image's"));
        }
        let format =
            format.zip(swizzle(info.components)).map(|(it, swizzle)| Format { swizzle, ..it });
        let is_sliced =
            image.layer_axis().is_none() && info.view_type != vk::ImageViewType::TYPE_3D;
        self.image_views
            .insert(handle, View { image: info.image, format, subresources, is_sliced });
        Ok(())
    }

    /// A view's image, and the texels of these aspects that it shows.
    pub(super) fn view_levels(&self, view: &View, aspects: Aspect) -> Result<(&Image, Vec<Level>)> {
        let image = self.images.get(view.image)?;
        let levels = image.levels(&view.subresources.aspect_mask(aspects))?.into_iter();
        let shown = levels.map(|level| match view.is_sliced {
            true => layers_of(level, 2, &view.subresources),
            false => Some(level),
        });
        let lacks = || invalid(format!("`{}` lacks a slice that is used", image.memory.name));
        Ok((image, shown.collect::<Option<_>>().ok_or_else(lacks)?))
    }

    pub(super) fn image_view(&self, view: vk::ImageView) -> Result<ImageView> {
        let view = self.image_views.get(view)?;
        let (image, levels) = self.view_levels(view, view.subresources.aspect_mask)?;
        match view.format {
            _ if image.is_multisampled => unsupported("multisampled images"),
            Some(format) => Ok(ImageView { format, levels }),
            None => {
                unsupported("views of several planes at once, or of compressed blocks as texels")
            }
        }
    }
}
