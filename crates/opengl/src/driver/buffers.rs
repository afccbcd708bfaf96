//! Buffer objects.

use std::ops::Range;

use warpscope_memory::BufferRange;

use super::{integer, is_es};
use crate::Name;

pub const PARAMETER_BUFFER: u32 = 0x80EE;

pub fn bound_buffer(target: u32) -> Name {
    integer(match target {
        gl::ARRAY_BUFFER => gl::ARRAY_BUFFER_BINDING,
        gl::ATOMIC_COUNTER_BUFFER => gl::ATOMIC_COUNTER_BUFFER_BINDING,
        gl::COPY_READ_BUFFER | gl::COPY_WRITE_BUFFER | gl::TEXTURE_BUFFER => target,
        gl::DISPATCH_INDIRECT_BUFFER => gl::DISPATCH_INDIRECT_BUFFER_BINDING,
        gl::DRAW_INDIRECT_BUFFER => gl::DRAW_INDIRECT_BUFFER_BINDING,
        gl::ELEMENT_ARRAY_BUFFER => gl::ELEMENT_ARRAY_BUFFER_BINDING,
        gl::PIXEL_PACK_BUFFER => gl::PIXEL_PACK_BUFFER_BINDING,
        gl::PIXEL_UNPACK_BUFFER => gl::PIXEL_UNPACK_BUFFER_BINDING,
        gl::QUERY_BUFFER => gl::QUERY_BUFFER_BINDING,
        gl::SHADER_STORAGE_BUFFER => gl::SHADER_STORAGE_BUFFER_BINDING,
        gl::TRANSFORM_FEEDBACK_BUFFER => gl::TRANSFORM_FEEDBACK_BUFFER_BINDING,
        gl::UNIFORM_BUFFER => gl::UNIFORM_BUFFER_BINDING,
        PARAMETER_BUFFER => PARAMETER_BUFFER + 1,
        _ => return 0,
    })
}

pub(super) fn with_buffer<T>(target: u32, buffer: Name, work: impl FnOnce() -> T) -> T {
    let before = bound_buffer(target);
    call!(BindBuffer(target, buffer));
    let result = work();
    call!(BindBuffer(target, before));
    result
}

fn parameter(what: u32) -> usize {
    query!(GetBufferParameteri64v(gl::COPY_READ_BUFFER, what))[0] as usize
}

pub fn buffer_size(buffer: Name) -> usize {
    with_buffer(gl::COPY_READ_BUFFER, buffer, || parameter(gl::BUFFER_SIZE))
}

/// The bytes that are mapped, and the `GL_MAP_*` bits.
pub fn mapping(buffer: Name) -> (Range<usize>, u32) {
    with_buffer(gl::COPY_READ_BUFFER, buffer, || {
        let start = parameter(gl::BUFFER_MAP_OFFSET);
        (start..start + parameter(gl::BUFFER_MAP_LENGTH), parameter(gl::BUFFER_ACCESS_FLAGS) as u32)
    })
}

/// Fills a range of the buffer's mirror from the same bytes of the buffer.
pub fn read_buffer(buffer: Name, range: &BufferRange) {
    read_buffer_from(buffer, range.offset, range);
}

/// Fills a range from the buffer's bytes at an offset.
pub fn read_buffer_from(buffer: Name, offset: u32, range: &BufferRange) {
    let (offset, size) = (offset as isize, range.len as isize);
    let to = range.allocation.as_ptr().wrapping_add(range.offset as usize);
    with_buffer(gl::COPY_READ_BUFFER, buffer, || match size {
        0 => {}
        // SAFETY: a range lies inside its allocation, which nothing else is using.
        _ if !is_es() => unsafe {
            gl::GetBufferSubData(gl::COPY_READ_BUFFER, offset, size, to.cast())
        },
        // ES can only map, and the buffer itself may be mapped already.
        // SAFETY: as above, and a mapping that is not null has the size that was asked for.
        _ => unsafe {
            let (target, mut scratch) = (gl::COPY_WRITE_BUFFER, 0);
            gl::GenBuffers(1, &mut scratch);
            with_buffer(target, scratch, || {
                gl::BufferData(target, size, std::ptr::null(), gl::STREAM_READ);
                gl::CopyBufferSubData(gl::COPY_READ_BUFFER, target, offset, 0, size);
                let from = gl::MapBufferRange(target, 0, size, gl::MAP_READ_BIT);
                if !from.is_null() {
                    to.copy_from_nonoverlapping(from.cast(), size as usize);
                    gl::UnmapBuffer(target);
                }
            });
            gl::DeleteBuffers(1, &scratch);
        },
    });
}
