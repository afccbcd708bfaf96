//! Copies, fills and clears.

use ash::vk;
use warpscope_commands::{Command, Holder};
use warpscope_memory::BufferRange;

use super::Recorder;
use crate::tracker::image::Image;
use crate::tracker::{Result, invalid};

type Regions = Vec<(BufferRange, BufferRange)>;

/// An image, and the layout that a command expects it in.
type ImageIn = (vk::Image, vk::ImageLayout);

impl Recorder<'_> {
    pub fn copy_buffer(
        &mut self,
        from: vk::Buffer,
        to: vk::Buffer,
        copies: &[vk::BufferCopy],
    ) -> Result {
        let regions = copies.iter().map(|copy| {
            Ok((
                self.objects.buffer_range(from, copy.src_offset, copy.size)?,
                self.objects.buffer_range(to, copy.dst_offset, copy.size)?,
            ))
        });
        let (from, to, regions) = (Holder::Buffer, Holder::Buffer, regions.collect::<Result<_>>()?);
        self.add("vkCmdCopyBuffer", Command::Copy { from, to, regions });
        Ok(())
    }

    pub fn fill_buffer(&mut self, to: vk::Buffer, offset: u64, len: u64, word: u32) -> Result {
        let mut range = self.objects.buffer_range(to, offset, len)?;
        range.len -= range.len % 4;
        let pattern = word.to_ne_bytes().into();
        self.add("vkCmdFillBuffer", Command::Fill { holder: Holder::Buffer, range, pattern });
        Ok(())
    }

    pub fn update_buffer(&mut self, to: vk::Buffer, offset: u64, data: &[u8]) -> Result {
        let range = self.objects.buffer_range(to, offset, data.len() as u64)?;
        let pattern = data.into();
        self.add("vkCmdUpdateBuffer", Command::Fill { holder: Holder::Buffer, range, pattern });
        Ok(())
    }

    pub fn clear_image(
        &mut self,
        (handle, layout): ImageIn,
        colour: [u32; 4],
        ranges: &[vk::ImageSubresourceRange],
    ) -> Result {
        const CALL: &str = "vkCmdClearColorImage";
        let image = self.objects.images.get(handle)?;
        let mut pattern = vec![0; image.format.bytes() as usize];
        image.format.encode(colour, &mut pattern);
        for range in ranges {
            self.expect_layout(CALL, (handle, *range), layout, None);
            for level in image.levels(range)? {
                let (range, pattern) = (level.bytes, pattern.clone());
                self.add(CALL, Command::Fill { holder: Holder::Image, range, pattern });
            }
        }
        Ok(())
    }

    pub fn copy_image(&mut self, from: ImageIn, to: ImageIn, copies: &[vk::ImageCopy]) -> Result {
        const CALL: &str = "vkCmdCopyImage";
        let mut regions = Regions::new();
        for copy in copies {
            let sources =
                self.rows(CALL, from, &copy.src_subresource, copy.src_offset, copy.extent)?;
            let targets =
                self.rows(CALL, to, &copy.dst_subresource, copy.dst_offset, copy.extent)?;
            join(&mut regions, sources.into_iter().zip(targets));
        }
        self.add(CALL, Command::Copy { from: Holder::Image, to: Holder::Image, regions });
        Ok(())
    }

    pub fn copy_buffer_to_image(
        &mut self,
        from: vk::Buffer,
        to: ImageIn,
        copies: &[vk::BufferImageCopy],
    ) -> Result {
        const CALL: &str = "vkCmdCopyBufferToImage";
        let regions = self.buffer_and_image(CALL, from, to, copies)?;
        self.add(CALL, Command::Copy { from: Holder::Buffer, to: Holder::Image, regions });
        Ok(())
    }

    pub fn copy_image_to_buffer(
        &mut self,
        from: ImageIn,
        to: vk::Buffer,
        copies: &[vk::BufferImageCopy],
    ) -> Result {
        const CALL: &str = "vkCmdCopyImageToBuffer";
        let pairs = self.buffer_and_image(CALL, to, from, copies)?;
        let regions =
            pairs.into_iter().map(|(in_buffer, in_image)| (in_image, in_buffer)).collect();
        self.add(CALL, Command::Copy { from: Holder::Image, to: Holder::Buffer, regions });
        Ok(())
    }

    /// Pairs of the buffer's bytes and the image's.
    fn buffer_and_image(
        &mut self,
        call: &str,
        buffer: vk::Buffer,
        image: ImageIn,
        copies: &[vk::BufferImageCopy],
    ) -> Result<Regions> {
        let texel_bytes = u64::from(self.objects.images.get(image.0)?.format.bytes());
        let mut regions = Regions::new();
        for copy in copies {
            let extent = copy.image_extent;
            let row_pitch = u64::from(copy.buffer_row_length.max(extent.width)) * texel_bytes;
            let (rows, rows_per_slice) =
                (u64::from(extent.height), u64::from(copy.buffer_image_height.max(extent.height)));
            let in_image =
                self.rows(call, image, &copy.image_subresource, copy.image_offset, extent)?;
            let pairs = (0..).zip(in_image).map(|(row, texels): (u64, BufferRange)| {
                let skipped = (row / rows * rows_per_slice + row % rows).saturating_mul(row_pitch);
                let offset = copy.buffer_offset.saturating_add(skipped);
                Ok((self.objects.buffer_range(buffer, offset, texels.len.into())?, texels))
            });
            join(&mut regions, pairs.collect::<Result<Vec<_>>>()?);
        }
        Ok(regions)
    }

    /// As [`image_rows`], for a command that uses them.
    fn rows(
        &mut self,
        call: &str,
        (image, layout): ImageIn,
        layers: &vk::ImageSubresourceLayers,
        offset: vk::Offset3D,
        extent: vk::Extent3D,
    ) -> Result<Vec<BufferRange>> {
        let subresources = vk::ImageSubresourceRange::default()
            .base_mip_level(layers.mip_level)
            .level_count(1)
            .base_array_layer(layers.base_array_layer)
            .layer_count(layers.layer_count);
        self.expect_layout(call, (image, subresources), layout, None);
        image_rows(self.objects.images.get(image)?, &subresources, offset, extent)
    }
}

/// The rows of a box of texels, slice by slice or layer by layer.
fn image_rows(
    image: &Image,
    subresources: &vk::ImageSubresourceRange,
    offset: vk::Offset3D,
    extent: vk::Extent3D,
) -> Result<Vec<BufferRange>> {
    let level = image.levels(subresources)?.swap_remove(0);
    let start = [offset.x, offset.y, offset.z].map(|at| at as u32);
    let mut size = [extent.width, extent.height, extent.depth];
    if let Some(axis) = image.layer_axis() {
        size[axis] = level.size[axis];
    }
    if (0..3)
        .any(|axis| size[axis] == 0 || start[axis].saturating_add(size[axis]) > level.size[axis])
    {
        return Err(invalid(format!("a copy reaches outside `{}`", level.bytes.name())));
    }
    let len = size[0] * image.format.bytes();
    let firsts = (0..size[2])
        .flat_map(|z| (0..size[1]).map(move |y| [start[0], start[1] + y, start[2] + z]));
    let offsets = firsts.filter_map(|first| level.offset(image.format, first));
    Ok(offsets.map(|offset| BufferRange { offset, len, ..level.bytes.clone() }).collect())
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
