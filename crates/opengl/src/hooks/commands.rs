//! Dispatches, queries, and what orders commands.

use std::ffi::c_void;

use warpscope_exec::report_gap;

use super::{Call, legacy, slice};
use crate::dispatch::Counts;
use crate::{Name, process};

fn dispatch(call: Call<'_, ()>, counts: Counts, size: Option<[u32; 3]>) {
    if !legacy::allows_queries() {
        report_gap("a dispatch was not checked: it came within a display list or `glBegin`", None);
    }
    call.before(|g| g.dispatch(counts, size));
}

hooks! {
    [glGetError] () -> u32 = |call| process::take_error((call.real)());

    [glDispatchCompute] (x: u32, y: u32, z: u32) -> () =
        |call| dispatch(call, Counts::Direct([x, y, z]), None);
    [glDispatchComputeIndirect] (offset: usize) -> () =
        |call| dispatch(call, Counts::Indirect(offset), None);
    [glDispatchComputeGroupSizeARB] (x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32) -> () =
        |call| dispatch(call, Counts::Direct([x, y, z]), Some([width, height, depth]));

    [glMemoryBarrier glMemoryBarrierEXT] (bits: u32) -> () = |call| call.always(|g| g.barrier(bits));
    [glFlush] () -> () = |call| call.after(|g| g.flush());
    [glFinish] () -> () = |call| call.always(|g| g.finish());
    [glFenceSync glFenceSyncAPPLE] (condition: u32, flags: u32) -> usize = |call| call.accepted(|g, sync| g.fence(sync));
    [glDeleteSync glDeleteSyncAPPLE] (sync: usize) -> () = |call| call.always(|g| g.delete_fence(sync));
    [glWaitSync glWaitSyncAPPLE] (sync: usize, flags: u32, timeout: u64) -> () = |call| call.after(|g| g.blind_spots.synchronise());
    [glClientWaitSync glClientWaitSyncAPPLE] (sync: usize, flags: u32, timeout: u64) -> u32 = |call| call.accepted(|g, result| {
        if matches!(result, gl::ALREADY_SIGNALED | gl::CONDITION_SATISFIED) {
            g.wait(sync);
        }
    });
    [glGetSynciv glGetSyncivAPPLE] (sync: usize, what: u32, room: i32, length: usize, values: *mut u32) -> () = |call| call.always(|g| {
        // SAFETY: the driver has stored one value, if there was room.
        if what == gl::SYNC_STATUS && unsafe { slice(values, room.min(1)) } == [gl::SIGNALED] {
            g.wait(sync);
        }
    });

    [glGetQueryObjectiv glGetQueryObjectivARB glGetQueryObjectivEXT glGetQueryObjectuiv glGetQueryObjectuivARB] (query: Name, what: u32, to: usize) -> () =
        |call| call.after(|g| g.read_query(what, to, 4));
    [glGetQueryObjecti64v glGetQueryObjecti64vEXT glGetQueryObjectui64v glGetQueryObjectui64vEXT] (query: Name, what: u32, to: usize) -> () =
        |call| call.after(|g| g.read_query(what, to, 8));
    [glGetQueryBufferObjectiv glGetQueryBufferObjectuiv] (query: Name, buffer: Name, what: u32, offset: usize) -> () =
        |call| call.after(|g| g.store_query(buffer, offset, 4));
    [glGetQueryBufferObjecti64v glGetQueryBufferObjectui64v] (query: Name, buffer: Name, what: u32, offset: usize) -> () =
        |call| call.after(|g| g.store_query(buffer, offset, 8));
}
