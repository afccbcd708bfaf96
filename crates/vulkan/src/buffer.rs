//! Buffers, and views of them as texels.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use ash::vk;
use warpscope_memory::{BufferRange, Format, ImageView, Level};

use crate::device::Device;
use crate::ffi::{Callbacks, Out, Result, guard, guard_void, invalid, slice};
use crate::handle::{Handle, create};
use crate::memory::{Memory, Placement};
use crate::names::Name;
use crate::physical::formats;

pub struct Buffer {
    pub name: Name,
    placement: Placement,
}

/// Part of a buffer. Its name and memory are looked up when it is used.
#[derive(Clone)]
pub struct BufferPart {
    pub buffer: Arc<Buffer>,
    pub offset: u64,
    pub len: u64,
}

pub struct TexelView {
    part: BufferPart,
    format: Format,
}

impl Buffer {
    /// `len` may be `VK_WHOLE_SIZE`.
    pub fn range(&self, offset: u64, len: u64) -> Result<BufferRange> {
        let whole = self.placement.range(&self.name)?;
        let len =
            if len == vk::WHOLE_SIZE { u64::from(whole.len).saturating_sub(offset) } else { len };
        whole.slice(offset, len).ok_or_else(|| {
            let (end, name) = (offset.saturating_add(len), whole.name());
            invalid(format!("bytes {offset}..{end} are outside `{name}`, which has {}", whole.len))
        })
    }
}

impl TexelView {
    pub fn resolve(&self) -> Result<ImageView> {
        let bytes = self.part.buffer.range(self.part.offset, self.part.len)?;
        let size = [bytes.len / self.format.bytes(), 1, 1];
        Ok(ImageView { format: self.format, levels: vec![Level { bytes, size }] })
    }
}

pub extern "system" fn create_buffer(
    _: &Device,
    info: &vk::BufferCreateInfo,
    _: Callbacks,
    out: Out<vk::Buffer>,
) -> vk::Result {
    static CREATED: AtomicU32 = AtomicU32::new(0);
    create(out, || {
        Ok(Buffer {
            name: Name::numbered("buffer", &CREATED),
            placement: Placement::new(info.size)?,
        })
    })
}

pub unsafe extern "system" fn destroy_buffer(device: &Device, buffer: vk::Buffer, _: Callbacks) {
    guard_void(|| {
        device.queue.reach().addressable.remove(&buffer);
        buffer.release();
        Ok(())
    });
}

pub extern "system" fn requirements(_: &Device, buffer: &Buffer, out: Out<vk::MemoryRequirements>) {
    out.write(buffer.placement.requirements());
}

pub unsafe extern "system" fn requirements2(
    _: &Device,
    info: &vk::BufferMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    guard_void(|| {
        info.buffer.get().placement.requirements2(out);
        Ok(())
    });
}

pub extern "system" fn bind(
    _: &Device,
    buffer: &Buffer,
    memory: &Memory,
    offset: u64,
) -> vk::Result {
    guard(|| buffer.placement.bind(memory, offset))
}

pub unsafe extern "system" fn bind2(
    _: &Device,
    count: u32,
    infos: *const vk::BindBufferMemoryInfo,
) -> vk::Result {
    let bind = |info: &vk::BindBufferMemoryInfo| {
        info.buffer.get().placement.bind(info.memory.get(), info.memory_offset)
    };
    guard(|| slice(infos, count).iter().try_for_each(bind))
}

/// From now on any shader that uses addresses may reach the buffer.
pub unsafe extern "system" fn address(device: &Device, info: &vk::BufferDeviceAddressInfo) -> u64 {
    let mut address = 0;
    guard_void(|| {
        address = info.buffer.get().range(0, vk::WHOLE_SIZE)?.device_address();
        device.queue.reach().addressable.insert(info.buffer, info.buffer.shared());
        Ok(())
    });
    address
}

pub unsafe extern "system" fn create_view(
    _: &Device,
    info: &vk::BufferViewCreateInfo,
    _: Callbacks,
    out: Out<vk::BufferView>,
) -> vk::Result {
    create(out, || {
        let part =
            BufferPart { buffer: info.buffer.shared(), offset: info.offset, len: info.range };
        Ok(TexelView { part, format: formats::known(info.format)? })
    })
}
