//! Clears, blits and read-backs of framebuffers.

use std::ffi::c_void;

use crate::Name;
use crate::driver::with_framebuffers;
use crate::transfer::Pixels::Plain;

hooks! {
    [glClear] (mask: u32) -> () = |call| call.after(|g| {
        if mask & gl::COLOR_BUFFER_BIT != 0 {
            g.clear(None);
        }
    });
    [glClearBufferfv glClearBufferiv glClearBufferuiv] (kind: u32, buffer: u32, value: usize) -> () = |call| call.after(|g| {
        if kind == gl::COLOR {
            g.clear(Some(buffer));
        }
    });
    [glClearNamedFramebufferfv glClearNamedFramebufferiv glClearNamedFramebufferuiv] (framebuffer: Name, kind: u32, buffer: u32, value: usize) -> () = |call| call.after(|g| {
        if kind == gl::COLOR {
            with_framebuffers(framebuffer, framebuffer, || g.clear(Some(buffer)));
        }
    });
    [glReadPixels] (x: i32, y: i32, width: i32, height: i32, format: u32, kind: u32, to: usize) -> () =
        |call| call.after(|g| g.read_pixels([x, y, width, height], Plain(format, kind, to)));
    [glReadnPixels glReadnPixelsARB glReadnPixelsEXT glReadnPixelsKHR] (x: i32, y: i32, width: i32, height: i32, format: u32, kind: u32, room: i32, to: usize) -> () =
        |call| call.after(|g| g.read_pixels([x, y, width, height], Plain(format, kind, to)));
    [glBlitFramebuffer glBlitFramebufferEXT glBlitFramebufferNV] (x0: i32, y0: i32, x1: i32, y1: i32, x2: i32, y2: i32, x3: i32, y3: i32, mask: u32, filter: u32) -> () =
        |call| call.after(|g| g.blit(mask, [[x0, y0], [x1, y1]], [[x2, y2], [x3, y3]]));
    [glBlitNamedFramebuffer] (from: Name, to: Name, x0: i32, y0: i32, x1: i32, y1: i32, x2: i32, y2: i32, x3: i32, y3: i32, mask: u32, filter: u32) -> () =
        |call| call.after(|g| with_framebuffers(from, to, || g.blit(mask, [[x0, y0], [x1, y1]], [[x2, y2], [x3, y3]])));
}
