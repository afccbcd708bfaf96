//! EGL and GLX: loaders, contexts, frames and waits.

use std::ffi::{c_char, c_void};

use super::Call;
use super::loading::substitute;
use crate::process::{self, Context};

/// Any pointer or X resource that is only passed on.
type Handle = usize;

const EGL_SYNC_FENCE: u32 = 0x30F9;
const EGL_CONDITION_SATISFIED: u32 = 0x30F6;

fn created(call: Call<'_, Context>, shares_with: Context) -> Context {
    let context = (call.real)();
    process::create_context(context, shares_with);
    context
}

fn destroyed<T>(call: Call<'_, T>, context: Context) -> T {
    process::destroy_context(context);
    (call.real)()
}

fn swapped<T>(call: Call<'_, T>) -> T {
    process::end_frame();
    (call.real)()
}

hooks! {
    [eglGetProcAddress glXGetProcAddress glXGetProcAddressARB] (name: *const c_char) -> *mut c_void =
        // SAFETY: the driver found a function of this name.
        |call| unsafe { substitute(name, (call.real)()) };
    [eglCreateContext glXCreateContext] (display: Handle, config: Handle, share: Context, rest: Handle) -> Context =
        |call| created(call, share);
    [glXCreateNewContext] (display: Handle, config: Handle, kind: i32, share: Context, direct: i32) -> Context =
        |call| created(call, share);
    [glXCreateContextAttribsARB] (display: Handle, config: Handle, share: Context, direct: i32, list: Handle) -> Context =
        |call| created(call, share);
    [eglDestroyContext] (display: Handle, context: Context) -> u32 = |call| destroyed(call, context);
    [glXDestroyContext] (display: Handle, context: Context) -> () = |call| destroyed(call, context);
    [eglSwapBuffers] (display: Handle, surface: Handle) -> u32 = swapped;
    [eglSwapBuffersWithDamageKHR eglSwapBuffersWithDamageEXT] (display: Handle, surface: Handle, boxes: Handle, count: i32) -> u32 =
        swapped;
    [glXSwapBuffers] (display: Handle, drawable: Handle) -> () = swapped;

    [eglWaitClient eglWaitGL] () -> u32 = |call| call.after(|g| g.finish());
    [glXWaitGL] () -> () = |call| call.after(|g| g.finish());
    [eglCreateSync eglCreateSyncKHR] (display: Handle, kind: u32, list: Handle) -> Handle = |call| call.with_result(|g, sync| {
        if kind == EGL_SYNC_FENCE && sync != 0 {
            g.fence(sync);
        }
    });
    [eglClientWaitSync eglClientWaitSyncKHR] (display: Handle, sync: Handle, flags: i32, timeout: u64) -> u32 = |call| call.with_result(|g, result| {
        if result == EGL_CONDITION_SATISFIED {
            g.wait(sync);
        }
    });
    [eglDestroySync eglDestroySyncKHR] (display: Handle, sync: Handle) -> u32 = |call| call.after(|g| g.delete_fence(sync));
}
