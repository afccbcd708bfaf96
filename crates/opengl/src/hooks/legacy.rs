//! The compatibility profile: immediate mode, display lists, and pixel operations.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Call;
use crate::draw::Draw;
use crate::region::Area;
use crate::transfer::Pixels::{Bytes, Plain};
use crate::transfer::Transfer::{self, ReadBack, Upload};

const COLOR: u32 = 0x1800;
const STIPPLE_BYTES: u32 = 128;

thread_local! {
    static IS_IN_PRIMITIVE: Cell<bool> = const { Cell::new(false) };
    /// The display list that is being recorded, or 0.
    static LIST: Cell<u32> = const { Cell::new(0) };
}

/// After `glBegin` a query is an error, and after `glNewList` it could end up in the list.
pub fn allows_queries() -> bool {
    !IS_IN_PRIMITIVE.get() && LIST.get() == 0
}

fn lists_that_draw() -> MutexGuard<'static, BTreeSet<u32>> {
    static LISTS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
    LISTS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn record_draw() {
    if LIST.get() != 0 {
        lists_that_draw().insert(LIST.get());
    }
}

/// A list has its own copy of its vertices. It is taken to draw with the state that it leaves.
fn call_list(call: Call<'_, ()>, draws: bool) {
    if draws { call.draw(Draw::without_arrays()) } else { (call.real)() }
}

/// For a table of which only the first bytes are sure to be moved.
fn move_table(call: Call<'_, ()>, how: Transfer, bytes: u32, pointer: usize) {
    call.after(|g| g.use_pixels(how, [1, 1], Bytes(bytes, pointer)))
}

hooks! {
    [glBegin] (mode: u32) -> () = |call| {
        record_draw();
        call.before(|g| g.draw([Draw::without_arrays()]));
        IS_IN_PRIMITIVE.set(LIST.get() == 0);
    };
    [glEnd] () -> () = |call| {
        IS_IN_PRIMITIVE.set(false);
        (call.real)()
    };
    [glRectd] (x0: f64, y0: f64, x1: f64, y1: f64) -> () = |call| call.draw(Draw::without_arrays());
    [glRectf] (x0: f32, y0: f32, x1: f32, y1: f32) -> () = |call| call.draw(Draw::without_arrays());
    [glRecti] (x0: i32, y0: i32, x1: i32, y1: i32) -> () = |call| call.draw(Draw::without_arrays());
    [glRects] (x0: i16, y0: i16, x1: i16, y1: i16) -> () = |call| call.draw(Draw::without_arrays());
    [glRectdv glRectfv glRectiv glRectsv] (one: usize, other: usize) -> () = |call| call.draw(Draw::without_arrays());
    [glEvalMesh1] (mode: u32, first: i32, last: i32) -> () = |call| call.draw(Draw::without_arrays());
    [glEvalMesh2] (mode: u32, x0: i32, x1: i32, y0: i32, y1: i32) -> () = |call| call.draw(Draw::without_arrays());

    [glNewList] (list: u32, mode: u32) -> () = |call| {
        lists_that_draw().remove(&list);
        LIST.set(list);
        (call.real)()
    };
    [glEndList] () -> () = |call| {
        LIST.set(0);
        (call.real)()
    };
    [glCallList] (list: u32) -> () = |call| {
        let draws = lists_that_draw().contains(&list);
        call_list(call, draws)
    };
    [glCallLists] (count: i32, kind: u32, lists: usize) -> () = |call| {
        let draws = count > 0 && !lists_that_draw().is_empty();
        call_list(call, draws)
    };

    [glDrawPixels] (width: i32, height: i32, format: u32, kind: u32, from: usize) -> () = |call| call.after(|g| {
        g.use_pixels(Upload, [width, height], Plain(format, kind, from));
        g.draw([Draw::without_arrays()]);
    });
    [glCopyPixels] (x: i32, y: i32, width: i32, height: i32, kind: u32) -> () = |call| call.after(|g| {
        if kind == COLOR {
            g.read_framebuffer(Area::rectangle([x, y, width, height]));
            g.draw([Draw::without_arrays()]);
        }
    });
    [glBitmap] (width: u32, height: u32, x: f32, y: f32, right: f32, up: f32, from: usize) -> () = |call| call.after(|g| {
        if width > 0 && height > 0 {
            g.use_pixels(Upload, [1, 1], Bytes(width.div_ceil(8).saturating_mul(height), from));
            g.draw([Draw::without_arrays()]);
        }
    });
    [glAccum] (operation: u32, value: f32) -> () = |call| call.after(|g| {
        const ACCUM: u32 = 0x100;
        const LOAD: u32 = 0x101;
        const RETURN: u32 = 0x102;
        match operation {
            ACCUM | LOAD => g.read_framebuffer(Area::ALL),
            RETURN => g.clear(None),
            _ => {}
        }
    });
    [glPolygonStipple] (from: usize) -> () = |call| move_table(call, Upload, STIPPLE_BYTES, from);
    [glGetPolygonStipple] (to: usize) -> () = |call| move_table(call, ReadBack, STIPPLE_BYTES, to);
    [glGetnPolygonStipple] (room: i32, to: usize) -> () = |call| move_table(call, ReadBack, STIPPLE_BYTES, to);
    [glPixelMapfv glPixelMapuiv glPixelMapusv] (map: u32, count: u32, from: usize) -> () =
        |call| move_table(call, Upload, count.saturating_mul(2), from);
    [glGetPixelMapfv glGetPixelMapuiv glGetPixelMapusv] (map: u32, to: usize) -> () =
        |call| move_table(call, ReadBack, 2, to);
    [glGetnPixelMapfv glGetnPixelMapuiv glGetnPixelMapusv] (map: u32, room: i32, to: usize) -> () =
        |call| move_table(call, ReadBack, 2, to);
}
