//! Uploads, read-backs, copies, clears and mappings of buffers.

use std::ffi::c_void;

use warpscope_exec::report_gap;

use super::{Call, legacy, slice};
use crate::driver::bound_buffer;
use crate::region::{Object, TO_END};
use crate::transfer::Transfer::{Clear, ReadBack};
use crate::{Name, process};

/// The `GL_MAP_*` bits for the access of `glMapBuffer`.
fn access_bits(access: u32) -> u32 {
    if access == gl::WRITE_ONLY { gl::MAP_WRITE_BIT } else { gl::MAP_READ_BIT }
}

fn map_range(
    call: Call<'_, usize>,
    buffer: &dyn Fn() -> Name,
    offset: usize,
    size: usize,
    bits: u32,
) -> usize {
    if bits & gl::MAP_UNSYNCHRONIZED_BIT != 0 && process::is_tracking() {
        call.watch(|g| g.prepare_map(buffer(), offset, size, bits));
    }
    if bits & gl::MAP_PERSISTENT_BIT == 0 {
        return call.after(|g| g.map(buffer(), offset, size, bits));
    }
    let mut given = None;
    let address = call.accepted(|g, address| {
        g.map(buffer(), offset, size, bits);
        given = Some(g.map_persistently(buffer(), offset..offset + size, bits, address));
    });
    if given.is_none() && address != 0 && !legacy::allows_queries() {
        report_gap(
            "a persistent mapping was not followed: it was made within a display list",
            None,
        );
    }
    given.unwrap_or(address)
}

fn unmap(call: Call<'_, u8>, buffer: &dyn Fn() -> Name) -> u8 {
    process::with_mappings(call.name, |g| g.unmap_persistent(buffer()));
    call.after(|g| g.unmap(buffer()))
}

/// The program must get the pointer that it was given when it mapped the buffer.
fn get_pointer(call: Call<'_, ()>, buffer: &dyn Fn() -> Name, to: *mut usize) {
    call.after(|g| {
        if let Some(address) = g.persistent_address(buffer()) {
            // SAFETY: the driver has stored its own pointer there.
            unsafe { to.write_unaligned(address) };
        }
    });
}

hooks! {
    [glBufferData glBufferDataARB glBufferStorage glBufferStorageEXT] (target: u32, size: usize, data: *const u8, usage: u32) -> () =
        // SAFETY: the driver has read the data, if there are any.
        |call| call.always(|g| g.replace_buffer(bound_buffer(target), size, unsafe { slice(data, size) }));
    [glNamedBufferData glNamedBufferDataEXT glNamedBufferStorage glNamedBufferStorageEXT] (buffer: Name, size: usize, data: *const u8, usage: u32) -> () =
        // SAFETY: the driver has read the data, if there are any.
        |call| call.always(|g| g.replace_buffer(buffer, size, unsafe { slice(data, size) }));
    [glDeleteBuffers glDeleteBuffersARB] (count: i32, buffers: *const Name) -> () = |call| {
        // SAFETY: the driver is about to read the array.
        let buffers = unsafe { slice(buffers, count) };
        process::with_mappings(call.name, |g| buffers.iter().for_each(|&buffer| g.unmap_persistent(buffer)));
        call.always(|g| buffers.iter().for_each(|&buffer| g.delete(Object::Buffer(buffer))))
    };
    [glInvalidateBufferData] (buffer: Name) -> () = |call| call.always(|g| g.orphan(buffer));

    [glBufferSubData glBufferSubDataARB] (target: u32, offset: usize, size: usize, from: *const u8) -> () =
        // SAFETY: the driver has read the data.
        |call| call.after(|g| g.upload(bound_buffer(target), offset, unsafe { slice(from, size) }));
    [glNamedBufferSubData glNamedBufferSubDataEXT] (buffer: Name, offset: usize, size: usize, from: *const u8) -> () =
        // SAFETY: the driver has read the data.
        |call| call.after(|g| g.upload(buffer, offset, unsafe { slice(from, size) }));
    [glGetBufferSubData glGetBufferSubDataARB] (target: u32, offset: usize, size: usize, to: usize) -> () =
        |call| call.after(|g| g.use_buffer(ReadBack, bound_buffer(target), offset, size));
    [glGetNamedBufferSubData glGetNamedBufferSubDataEXT] (buffer: Name, offset: usize, size: usize, to: usize) -> () =
        |call| call.after(|g| g.use_buffer(ReadBack, buffer, offset, size));
    [glClearBufferData] (target: u32, internal: u32, format: u32, kind: u32, value: usize) -> () =
        |call| call.after(|g| g.use_buffer(Clear, bound_buffer(target), 0, TO_END));
    [glClearNamedBufferData glClearNamedBufferDataEXT] (buffer: Name, internal: u32, format: u32, kind: u32, value: usize) -> () =
        |call| call.after(|g| g.use_buffer(Clear, buffer, 0, TO_END));
    [glClearBufferSubData] (target: u32, internal: u32, offset: usize, size: usize, format: u32, kind: u32, value: usize) -> () =
        |call| call.after(|g| g.use_buffer(Clear, bound_buffer(target), offset, size));
    [glClearNamedBufferSubData glClearNamedBufferSubDataEXT] (buffer: Name, internal: u32, offset: usize, size: usize, format: u32, kind: u32, value: usize) -> () =
        |call| call.after(|g| g.use_buffer(Clear, buffer, offset, size));
    [glCopyBufferSubData glCopyBufferSubDataNV] (from: u32, to: u32, read_at: usize, write_at: usize, size: usize) -> () =
        |call| call.after(|g| g.copy_buffer((bound_buffer(from), read_at), (bound_buffer(to), write_at), size));
    [glCopyNamedBufferSubData glNamedCopyBufferSubDataEXT] (from: Name, to: Name, read_at: usize, write_at: usize, size: usize) -> () =
        |call| call.after(|g| g.copy_buffer((from, read_at), (to, write_at), size));

    [glMapBuffer glMapBufferARB glMapBufferOES] (target: u32, access: u32) -> usize =
        |call| call.after(|g| g.map(bound_buffer(target), 0, TO_END, access_bits(access)));
    [glMapNamedBuffer glMapNamedBufferEXT] (buffer: Name, access: u32) -> usize =
        |call| call.after(|g| g.map(buffer, 0, TO_END, access_bits(access)));
    [glMapBufferRange glMapBufferRangeEXT] (target: u32, offset: usize, size: usize, bits: u32) -> usize =
        |call| map_range(call, &|| bound_buffer(target), offset, size, bits);
    [glMapNamedBufferRange glMapNamedBufferRangeEXT] (buffer: Name, offset: usize, size: usize, bits: u32) -> usize =
        |call| map_range(call, &|| buffer, offset, size, bits);
    [glFlushMappedBufferRange glFlushMappedBufferRangeAPPLE glFlushMappedBufferRangeEXT] (target: u32, offset: usize, size: usize) -> () =
        |call| call.after(|g| g.flush_mapping(bound_buffer(target), offset, size));
    [glFlushMappedNamedBufferRange glFlushMappedNamedBufferRangeEXT] (buffer: Name, offset: usize, size: usize) -> () =
        |call| call.after(|g| g.flush_mapping(buffer, offset, size));
    [glUnmapBuffer glUnmapBufferARB glUnmapBufferOES] (target: u32) -> u8 = |call| unmap(call, &|| bound_buffer(target));
    [glUnmapNamedBuffer glUnmapNamedBufferEXT] (buffer: Name) -> u8 = |call| unmap(call, &|| buffer);
    [glGetBufferPointerv glGetBufferPointervARB glGetBufferPointervOES] (target: u32, what: u32, to: *mut usize) -> () =
        |call| get_pointer(call, &|| bound_buffer(target), to);
    [glGetNamedBufferPointerv glGetNamedBufferPointervEXT] (buffer: Name, what: u32, to: *mut usize) -> () =
        |call| get_pointer(call, &|| buffer, to);
}
