//! Buffers, and views of them as texels.

use ash::vk;
use warpscope_commands::NewResource;
use warpscope_memory::{Addressable, BufferRange, ImageView, Level};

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
    pub(super) part: BufferPart,
    format: vk::Format,
}

impl Objects {
    pub fn add_buffer(&mut self, handle: vk::Buffer, info: &vk::BufferCreateInfo) {
        use vk::BufferUsageFlags as Usage;
        let writable =
            Usage::STORAGE_BUFFER | Usage::STORAGE_TEXEL_BUFFER | Usage::SHADER_DEVICE_ADDRESS;
        let (name, is_storage) =
            (self.buffers.next_name("buffer"), info.usage.intersects(writable));
        let memory = Placement::new(name, info.size, is_storage, info.sharing_mode);
        self.buffers.insert(handle, Buffer { memory });
    }

    /// The memory is null for a sparse buffer.
    pub fn bind_buffer(&mut self, handle: vk::Buffer, to: vk::DeviceMemory, offset: u64) -> Result {
        let own = &mut self.buffers.get_mut(handle)?.memory;
        match self.memories.get(to).and_then(|memory| own.bind(memory, offset)) {
            // A real device's memory can be larger than any allocation.
            Err(_) if self.settings.is_watching => own.stand_alone(false),
            bound => bound?,
        }
        let Ok(range) = own.range() else { return Ok(()) };
        let is_exclusive = own.is_exclusive && self.settings.has_families;
        self.settle(handle, NewResource { range, is_exclusive, layout: None }, to);
        Ok(())
    }

    pub fn remove_buffer(&mut self, handle: vk::Buffer) {
        self.addressed.remove(&handle);
        if let Some(old) = self.buffers.remove(handle) {
            self.retire(handle, &old.memory);
        }
    }

    /// A buffer that holds the start of a range and can still be read, and its own range.
    pub fn buffer_at(&self, range: &BufferRange) -> Option<(vk::Buffer, BufferRange)> {
        self.residents.before(range).find_map(|handle| {
            let own = self.buffers.get(handle).ok()?.memory.range().ok()?;
            let is_there = own.allocation.id() == range.allocation.id();
            (is_there && own.bytes().contains(&range.offset)).then_some((handle, own))
        })
    }

    /// `len` may be `VK_WHOLE_SIZE`.
    pub fn buffer_range(&self, buffer: vk::Buffer, offset: u64, len: u64) -> Result<BufferRange> {
        let whole = self.buffers.get(buffer)?.memory.range()?;
        let len =
            if len == vk::WHOLE_SIZE { u64::from(whole.len).saturating_sub(offset) } else { len };
        let end = offset.saturating_add(len);
        if end > whole.len.into() {
            let (name, all) = (whole.name(), whole.len);
            return Err(invalid(format!(
                "bytes {offset}..{end} are outside `{name}`, which has {all}"
            )));
        }
        Ok(BufferRange { offset: whole.offset + offset as u32, len: len as u32, ..whole })
    }

    /// From now on any shader that uses addresses may reach the buffer.
    pub fn take_address(&mut self, buffer: vk::Buffer, address: u64) {
        self.addressed.insert(buffer, address);
    }

    pub(super) fn addressable(&self) -> Vec<Addressable> {
        let reachable = |(&buffer, &address)| {
            let range = self.buffer_range(buffer, 0, vk::WHOLE_SIZE).ok()?;
            Some(Addressable { address, range })
        };
        self.addressed.iter().filter_map(reachable).collect()
    }

    pub fn add_texel_view(
        &mut self,
        handle: vk::BufferView,
        info: &vk::BufferViewCreateInfo,
    ) -> Result {
        let part = BufferPart { buffer: info.buffer, offset: info.offset, len: info.range };
        self.texel_views.insert(handle, TexelView { part, format: info.format });
        Ok(())
    }

    pub(super) fn texels(&self, view: vk::BufferView) -> Result<ImageView> {
        let &TexelView { part, format } = self.texel_views.get(view)?;
        let format = known_format(format)?;
        let bytes = self.buffer_range(part.buffer, part.offset, part.len)?;
        let size = [bytes.len / format.bytes(), 1, 1];
        Ok(ImageView { format, levels: vec![Level { bytes, size }] })
    }
}
