//! Copies, fills, clears, blits and resolves.

use ash::vk;
use warpscope_commands::{Command, DrawAccess, DrawUse, Holder};
use warpscope_memory::BufferRange;

use super::Recorder;
use crate::tracker::image::Image;
use crate::tracker::{Result, invalid};

type Regions = Vec<(BufferRange, BufferRange)>;

/// An image, and the layout that a command expects it in.
type ImageIn = (vk::Image, vk::ImageLayout);

/// A box of texels in some layers of one level.
#[derive(Clone, Copy)]
pub struct Texels {
    pub layers: vk::ImageSubresourceLayers,
    pub offset: vk::Offset3D,
    pub extent: vk::Extent3D,
}

/// Either generation of a region of a copy between a buffer and an image.
pub struct Pixels {
    pub offset: u64,
    /// The texels of a row and the rows of a slice in the buffer, or 0 where it is tightly packed.
    pub pitch: [u32; 2],
    pub texels: Texels,
}

impl Texels {
    /// A blit's corners may come in either order.
    pub fn between(layers: vk::ImageSubresourceLayers, [a, b]: [vk::Offset3D; 2]) -> Self {
        let offset = vk::Offset3D { x: a.x.min(b.x), y: a.y.min(b.y), z: a.z.min(b.z) };
        let [width, height, depth] = [a.x.abs_diff(b.x), a.y.abs_diff(b.y), a.z.abs_diff(b.z)];
        Self { layers, offset, extent: vk::Extent3D { width, height, depth } }
    }

    pub fn subresources(&self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange {
            aspect_mask: self.layers.aspect_mask,
            base_mip_level: self.layers.mip_level,
            level_count: 1,
            base_array_layer: self.layers.base_array_layer,
            layer_count: self.layers.layer_count,
        }
    }
}

impl Recorder<'_> {
    /// Each region has its two offsets and its size.
    pub fn copy_buffer(
        &mut self,
        [from, to]: [vk::Buffer; 2],
        copies: impl Iterator<Item = [u64; 3]>,
    ) -> Result {
        let regions = copies.map(|[source, target, len]| {
            Ok((
                self.objects.buffer_range(from, source, len)?,
                self.objects.buffer_range(to, target, len)?,
            ))
        });
        let (from, to, regions) = (Holder::Buffer, Holder::Buffer, regions.collect::<Result<_>>()?);
        self.add(Command::Copy { from, to, regions });
        Ok(())
    }

    pub fn fill_buffer(&mut self, to: vk::Buffer, offset: u64, len: u64, word: u32) -> Result {
        let mut range = self.objects.buffer_range(to, offset, len)?;
        range.len -= range.len % 4;
        self.add(Command::Fill {
            holder: Holder::Buffer,
            range,
            pattern: word.to_ne_bytes().into(),
        });
        Ok(())
    }

    pub fn update_buffer(&mut self, to: vk::Buffer, offset: u64, data: &[u8]) -> Result {
        let range = self.objects.buffer_range(to, offset, data.len() as u64)?;
        self.add(Command::Fill { holder: Holder::Buffer, range, pattern: data.into() });
        Ok(())
    }

    /// With no colour it clears depth or stencil.
    pub fn clear_image(
        &mut self,
        (handle, layout): ImageIn,
        colour: Option<[u32; 4]>,
        ranges: &[vk::ImageSubresourceRange],
    ) -> Result {
        let image = self.objects.images.get(handle)?;
        for range in ranges {
            self.add_layouts(image.layout_uses(range, Some(layout), None)?);
            let levels = image.levels(range)?.into_iter().map(|level| level.bytes);
            let Some(colour) = colour else {
                self.add_uses(levels.map(|range| DrawAccess::new(DrawUse::Clear, range)).collect());
                continue;
            };
            let format = image.format(range.aspect_mask)?;
            let mut pattern = vec![0; format.bytes() as usize];
            format.encode(colour, &mut pattern);
            for range in levels {
                self.add(Command::Fill { holder: Holder::Image, range, pattern: pattern.clone() });
            }
        }
        Ok(())
    }

    pub fn copy_image(&mut self, images: [ImageIn; 2], copies: &[[Texels; 2]]) -> Result {
        let [from, to] =
            [self.objects.images.get(images[0].0)?, self.objects.images.get(images[1].0)?];
        if [from, to].iter().any(|image| image.conversion.is_some() || image.is_multisampled) {
            return self.transfer_images(
                [DrawUse::CopySource, DrawUse::CopyTarget],
                images,
                copies,
            );
        }
        let mut regions = Regions::new();
        for [source, target] in copies {
            let sources = self.rows(images[0], source)?;
            join(&mut regions, sources.into_iter().zip(self.rows(images[1], target)?));
        }
        self.add(Command::Copy { from: Holder::Image, to: Holder::Image, regions });
        Ok(())
    }

    /// A blit, a resolve, or a copy that only a real device can make.
    pub fn transfer_images(
        &mut self,
        uses: [DrawUse; 2],
        images: [ImageIn; 2],
        regions: &[[Texels; 2]],
    ) -> Result {
        let mut accesses = Vec::new();
        for side in [0, 1] {
            for texels in regions.iter().map(|both| &both[side]) {
                accesses.extend(self.texel_accesses(uses[side], images[side], texels)?);
            }
        }
        self.add_uses(accesses);
        Ok(())
    }

    fn texel_accesses(
        &mut self,
        how: DrawUse,
        image: ImageIn,
        texels: &Texels,
    ) -> Result<Vec<DrawAccess>> {
        let (whole, layout) = (self.objects.images.get(image.0)?, Some(image.1));
        self.add_layouts(whole.layout_uses(&texels.subresources(), layout, None)?);
        // Between compressed blocks and texels, the extent is counted in one image's units.
        let (is_guess, rows) = match image_rows(whole, texels) {
            Ok(rows) if whole.conversion.is_none_or(|it| it.block.0 == [1, 1]) => (false, rows),
            _ => (
                true,
                whole.levels(&texels.subresources())?.into_iter().map(|it| it.bytes).collect(),
            ),
        };
        let mut runs = Regions::new();
        join(&mut runs, rows.into_iter().map(|row| (row.clone(), row)));
        Ok(runs
            .into_iter()
            .map(|(run, _)| DrawAccess { is_guess, ..DrawAccess::new(how, run) })
            .collect())
    }

    /// `to` is the one that is written.
    pub fn copy_pixels(
        &mut self,
        buffer: vk::Buffer,
        image: ImageIn,
        to: Holder,
        copies: &[Pixels],
    ) -> Result {
        if let Some(conversion) = self.objects.images.get(image.0)?.conversion {
            return self.copy_blocks(buffer, image, (to, conversion.block), copies);
        }
        let mut regions = Regions::new();
        for Pixels { offset, pitch, texels } in copies {
            let format = self.objects.images.get(image.0)?.format(texels.layers.aspect_mask)?;
            let row_pitch =
                u64::from(pitch[0].max(texels.extent.width)) * u64::from(format.bytes());
            let [rows, rows_per_slice] =
                [0, pitch[1]].map(|it| u64::from(it.max(texels.extent.height)));
            let whole = self.objects.buffer_range(buffer, 0, vk::WHOLE_SIZE)?;
            let pairs =
                (0..).zip(self.rows(image, texels)?).map(|(row, texels): (u64, BufferRange)| {
                    let skipped =
                        (row / rows * rows_per_slice + row % rows).saturating_mul(row_pitch);
                    let bytes = whole.slice(offset.saturating_add(skipped), texels.len.into())?;
                    Some(if to == Holder::Image { (bytes, texels) } else { (texels, bytes) })
                });
            let outside = || invalid(format!("a copy reaches outside `{}`", whole.name()));
            join(&mut regions, pairs.collect::<Option<Vec<_>>>().ok_or_else(outside)?);
        }
        let from = if to == Holder::Image { Holder::Buffer } else { Holder::Image };
        self.add(Command::Copy { from, to, regions });
        Ok(())
    }

    /// As `copy_pixels`, for an image that is kept in another format than its own.
    fn copy_blocks(
        &mut self,
        buffer: vk::Buffer,
        image: ImageIn,
        (to, ([width, height], block_bytes)): (Holder, ([u32; 2], u32)),
        copies: &[Pixels],
    ) -> Result {
        let how = |holder| if to == holder { DrawUse::CopyTarget } else { DrawUse::CopySource };
        let mut accesses = Vec::new();
        for Pixels { offset, pitch, texels } in copies {
            accesses.extend(self.texel_accesses(how(Holder::Image), image, texels)?);
            let (extent, rest) =
                (texels.extent, self.objects.buffer_range(buffer, *offset, vk::WHOLE_SIZE)?);
            let factors = [
                pitch[0].max(extent.width).div_ceil(width),
                pitch[1].max(extent.height).div_ceil(height),
                extent.depth.max(texels.layers.layer_count),
            ];
            let len = factors.into_iter().fold(block_bytes, u32::saturating_mul).min(rest.len);
            let access = DrawAccess::new(how(Holder::Buffer), BufferRange { len, ..rest });
            accesses.push(DrawAccess { is_guess: *pitch != [0; 2], ..access });
        }
        self.add_uses(accesses);
        Ok(())
    }

    /// As [`image_rows`], for a command that uses them.
    fn rows(&mut self, (image, layout): ImageIn, texels: &Texels) -> Result<Vec<BufferRange>> {
        let image = self.objects.images.get(image)?;
        self.add_layouts(image.layout_uses(&texels.subresources(), Some(layout), None)?);
        image_rows(image, texels)
    }
}

/// The rows of a box of texels: plane by plane, and slice by slice or layer by layer.
fn image_rows(image: &Image, texels: &Texels) -> Result<Vec<BufferRange>> {
    let (Texels { offset, extent, .. }, mut rows) = (texels, Vec::new());
    let start = [offset.x, offset.y, offset.z].map(|at| at as u32);
    for level in image.levels(&texels.subresources())? {
        let mut size = [extent.width, extent.height, extent.depth];
        image.layer_axis().into_iter().for_each(|axis| size[axis] = level.size[axis]);
        let is_outside = |axis: usize| start[axis].saturating_add(size[axis]) > level.size[axis];
        if (0..3).any(is_outside) {
            return Err(invalid(format!("a copy reaches outside `{}`", level.bytes.name())));
        }
        let [width, height, depth] = level.size;
        let texel = level.bytes.len / (width * height * depth);
        for (z, y) in (0..size[2]).flat_map(|z| (0..size[1]).map(move |y| (z, y))) {
            let first = ((start[2] + z) * height + start[1] + y) * width + start[0];
            rows.extend(level.bytes.slice((first * texel).into(), (size[0] * texel).into()));
        }
    }
    Ok(rows)
}

/// Rows that follow each other on both sides become one region.
fn join(regions: &mut Regions, rows: impl IntoIterator<Item = (BufferRange, BufferRange)>) {
    let follows = |last: &BufferRange, next: &BufferRange| last.offset + last.len == next.offset;
    for (source, target) in rows {
        match regions
            .last_mut()
            .filter(|last| follows(&last.0, &source) && follows(&last.1, &target))
        {
            Some(last) => {
                (last.0.len, last.1.len) = (last.0.len + source.len, last.1.len + target.len)
            }
            None => regions.push((source, target)),
        }
    }
}
