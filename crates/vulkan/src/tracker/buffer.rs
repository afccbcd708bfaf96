//! Buffers, and views of them as texels.

use ash::vk;
use warpscope_memory::{BufferRange, Format, ImageView, Level};

use super::memory::Placement;
use super::{Objects, Result, invalid, known_format};

pub struct Buffer {
    pub memory: Placement,
}

/// Part of a buffer. Its name and memory are looked up when it is used.
#[derive(Clone, Copy, PartialEq)]
pub struct BufferPart {
    pub buffer: vk::Buffer,
    pub offset: u64,
    /// It may be `VK_WHOLE_SIZE`.
    pub len: u64,
}

pub struct TexelView {
    part: BufferPart,
    format: Format,
}

impl Objects {
    pub fn add_buffer(&mut self, handle: vk::Buffer, info: &vk::BufferCreateInfo) {
        let memory = Placement::new(self.buffers.next_name("buffer"), info.size);
        self.buffers.insert(handle, Buffer { memory });
    }

    pub fn bind_buffer(&mut self, buffer: vk::Buffer, to: vk::DeviceMemory, offset: u64) -> Result {
        self.buffers.get_mut(buffer)?.memory.bind(self.memories.get(to)?, offset)
    }

    /// `len` may be `VK_WHOLE_SIZE`.
    pub fn buffer_range(&self, buffer: vk::Buffer, offset: u64, len: u64) -> Result<BufferRange> {
        let whole = self.buffers.get(buffer)?.memory.range()?;
        let len =
            if len == vk::WHOLE_SIZE { u64::from(whole.len).saturating_sub(offset) } else { len };
        whole.slice(offset, len).ok_or_else(|| {
            let (end, name) = (offset.saturating_add(len), whole.name());
            invalid(format!("bytes {offset}..{end} are outside `{name}`, which has {}", whole.len))
        })
    }

    /// From now on any shader that uses addresses may reach the buffer.
    pub fn take_address(&mut self, buffer: vk::Buffer) -> Result<u64> {
        let address = self.buffer_range(buffer, 0, vk::WHOLE_SIZE)?.device_address();
        self.addressed.insert(buffer);
        Ok(address)
    }

    pub(super) fn addressable(&mut self) -> Vec<BufferRange> {
        self.addressed.retain(|buffer| self.buffers.get(*buffer).is_ok());
        let ranges = self.addressed.iter().map(|it| self.buffer_range(*it, 0, vk::WHOLE_SIZE));
        ranges.flatten().collect()
    }

    pub fn add_texel_view(
        &mut self,
        handle: vk::BufferView,
        info: &vk::BufferViewCreateInfo,
    ) -> Result {
        let part = BufferPart { buffer: info.buffer, offset: info.offset, len: info.range };
        self.texel_views.insert(handle, TexelView { part, format: known_format(info.format)? });
        Ok(())
    }

    pub(super) fn texels(&self, view: vk::BufferView) -> Result<ImageView> {
        let &TexelView { part, format } = self.texel_views.get(view)?;
        let bytes = self.buffer_range(part.buffer, part.offset, part.len)?;
        let size = [bytes.len / format.bytes(), 1, 1];
        Ok(ImageView { format, levels: vec![Level { bytes, size }] })
    }
}
