//! Copies, fills and clears.

use ash::vk;

use super::record;
use crate::driver::device::Child;
use crate::driver::ffi::slice;

pub unsafe extern "system" fn copy_buffer(
    buffer: &Child,
    from: vk::Buffer,
    to: vk::Buffer,
    count: u32,
    copies: *const vk::BufferCopy,
) {
    // SAFETY: valid usage.
    let copies = unsafe { slice(copies, count) };
    record(buffer, |recorder| recorder.copy_buffer(from, to, copies));
}

pub extern "system" fn fill_buffer(
    buffer: &Child,
    to: vk::Buffer,
    offset: u64,
    len: u64,
    word: u32,
) {
    record(buffer, |recorder| recorder.fill_buffer(to, offset, len, word));
}

pub unsafe extern "system" fn update_buffer(
    buffer: &Child,
    to: vk::Buffer,
    offset: u64,
    len: u64,
    data: *const u8,
) {
    // SAFETY: valid usage.
    let data = unsafe { slice(data, len) };
    record(buffer, |recorder| recorder.update_buffer(to, offset, data));
}

/// Every member of `VkClearColorValue` is four words.
pub unsafe extern "system" fn clear_image(
    buffer: &Child,
    image: vk::Image,
    layout: vk::ImageLayout,
    colour: &[u32; 4],
    count: u32,
    ranges: *const vk::ImageSubresourceRange,
) {
    // SAFETY: valid usage.
    let ranges = unsafe { slice(ranges, count) };
    record(buffer, |recorder| recorder.clear_image((image, layout), *colour, ranges));
}

pub unsafe extern "system" fn copy_image(
    buffer: &Child,
    from: vk::Image,
    from_layout: vk::ImageLayout,
    to: vk::Image,
    to_layout: vk::ImageLayout,
    count: u32,
    copies: *const vk::ImageCopy,
) {
    // SAFETY: valid usage.
    let copies = unsafe { slice(copies, count) };
    record(buffer, |recorder| recorder.copy_image((from, from_layout), (to, to_layout), copies));
}

pub unsafe extern "system" fn copy_buffer_to_image(
    buffer: &Child,
    from: vk::Buffer,
    to: vk::Image,
    layout: vk::ImageLayout,
    count: u32,
    copies: *const vk::BufferImageCopy,
) {
    // SAFETY: valid usage.
    let copies = unsafe { slice(copies, count) };
    record(buffer, |recorder| recorder.copy_buffer_to_image(from, (to, layout), copies));
}

pub unsafe extern "system" fn copy_image_to_buffer(
    buffer: &Child,
    from: vk::Image,
    layout: vk::ImageLayout,
    to: vk::Buffer,
    count: u32,
    copies: *const vk::BufferImageCopy,
) {
    // SAFETY: valid usage.
    let copies = unsafe { slice(copies, count) };
    record(buffer, |recorder| recorder.copy_image_to_buffer((from, layout), to, copies));
}
