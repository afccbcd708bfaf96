//! Safe questions to the real driver. None of them leaves a change in the context.
//!
//! Safety argument: they are asked only while a context is current, of functions that the driver
//! has, and every pointer leads to as many values as the specification says will be stored.
#![allow(unsafe_code)]

/// A call that takes no pointers.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the driver validates plain values.
        unsafe { gl::$function($($argument),*) }
    };
}

/// A call whose last argument receives up to four values. Gives all four.
macro_rules! query {
    ($function:ident($($argument:expr),*)) => {{
        let mut values = [Default::default(); 4];
        // SAFETY: the callers ask only for state of up to four values.
        unsafe { gl::$function($($argument,)* values.as_mut_ptr()) };
        values
    }};
}

mod buffers;
mod capabilities;
pub mod fixed_function;
mod formats;
mod levels;
mod programs;
mod read_back;
mod subgroups;
mod textures;

use std::ffi::{CStr, c_void};
use std::sync::Once;

pub use buffers::*;
pub use capabilities::Capabilities;
pub use formats::*;
pub use levels::Incompleteness;
pub use programs::*;
pub use textures::*;

use crate::Name;
use crate::hooks::{DriverFunction, lookup};
use crate::process::Context;

/// The calling thread's context, or 0.
pub fn current_context() -> Context {
    static GETTERS: [(&str, DriverFunction); 2] = [
        ("eglGetCurrentContext", DriverFunction::new()),
        ("glXGetCurrentContext", DriverFunction::new()),
    ];
    static FUNCTIONS: Once = Once::new();
    let ask = |address: *mut c_void| {
        type Getter = unsafe extern "C" fn() -> Context;
        // SAFETY: both functions have this signature, and may be called at any time.
        let context = unsafe { std::mem::transmute::<*mut c_void, Option<Getter>>(address)?() };
        (context != 0).then_some(context)
    };
    // Searching is slow, and most programs never load one of the two libraries.
    let known = GETTERS.iter().find_map(|(_, real)| ask(real.known()));
    let context = known.or_else(|| GETTERS.iter().find_map(|(name, real)| ask(real.get(name))));
    if context.is_some() {
        FUNCTIONS.call_once(|| gl::load_with(|name| lookup(name)));
    }
    context.unwrap_or(0)
}

/// Clears the error flags, and returns the first.
pub fn take_error() -> u32 {
    // A lost context repeats its error for ever.
    let errors = (0..8).map(|_| call!(GetError())).take_while(|&error| error != gl::NO_ERROR);
    errors.reduce(|first, _| first).unwrap_or(gl::NO_ERROR)
}

pub fn integer(what: u32) -> u32 {
    query!(GetIntegerv(what))[0] as u32
}

/// State of up to four values, such as a rectangle.
pub fn integers(what: u32) -> [i32; 4] {
    query!(GetIntegerv(what))
}

pub fn is_enabled(what: u32) -> bool {
    call!(IsEnabled(what)) != 0
}

/// Keeps the messages about warpscope's own calls out of the program's debug callback and log.
pub fn quietly<T>(context: &Capabilities, work: impl FnOnce() -> T) -> T {
    let was_enabled = context.has_debug_output && is_enabled(gl::DEBUG_OUTPUT);
    if was_enabled {
        call!(Disable(gl::DEBUG_OUTPUT));
    }
    let result = work();
    if was_enabled {
        call!(Enable(gl::DEBUG_OUTPUT));
    }
    result
}

pub fn indexed(what: u32, index: u32) -> u32 {
    query!(GetIntegeri_v(what, index))[0] as u32
}

pub fn indexed_size(what: u32, index: u32) -> usize {
    query!(GetInteger64i_v(what, index))[0] as usize
}

pub fn attribute(index: u32, what: u32) -> u32 {
    query!(GetVertexAttribiv(index, what))[0] as u32
}

pub fn attachment(target: u32, attachment: u32, what: u32) -> u32 {
    query!(GetFramebufferAttachmentParameteriv(target, attachment, what))[0] as u32
}

/// What `glGetString` or `glGetStringi` has returned.
fn string(text: *const u8) -> &'static str {
    // SAFETY: the driver returns null or a static C string.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast()) });
    text.and_then(|text| text.to_str().ok()).unwrap_or_default()
}

pub fn is_es() -> bool {
    string(call!(GetString(gl::VERSION))).starts_with("OpenGL ES")
}

fn version() -> (u32, u32) {
    (integer(gl::MAJOR_VERSION), integer(gl::MINOR_VERSION))
}

/// Lets the read-backs that follow see all that shaders have written.
pub fn publish_writes() {
    call!(MemoryBarrier(gl::ALL_BARRIER_BITS));
}

/// Waits until all that commands have written shows through the driver's mappings.
pub fn finish_writes() {
    publish_writes();
    call!(Finish());
}

pub fn with_framebuffers<T>(read: Name, draw: Name, work: impl FnOnce() -> T) -> T {
    let before = (integer(gl::READ_FRAMEBUFFER_BINDING), integer(gl::DRAW_FRAMEBUFFER_BINDING));
    let bind = |(read, draw)| {
        call!(BindFramebuffer(gl::READ_FRAMEBUFFER, read));
        call!(BindFramebuffer(gl::DRAW_FRAMEBUFFER, draw));
    };
    bind((read, draw));
    let result = work();
    bind(before);
    result
}

/// The text that `get` stores, given its room, a place for its length, and the buffer.
fn text(room: i32, get: impl FnOnce(i32, *mut i32, *mut gl::types::GLchar)) -> String {
    let (mut bytes, mut length) = (vec![0u8; room.max(1) as usize], 0);
    get(bytes.len() as i32, &mut length, bytes.as_mut_ptr().cast());
    bytes.truncate(length as usize);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// What the program calls an object, or else its kind and number.
pub fn label(namespace: u32, kind: &str, name: Name) -> String {
    let has_labels = version() >= if is_es() { (3, 2) } else { (4, 3) };
    // SAFETY: `text` gives the room that it says.
    let get = |room, length, to| unsafe { gl::GetObjectLabel(namespace, name, room, length, to) };
    let label = has_labels.then(|| text(256, get)).filter(|label| !label.is_empty());
    label.unwrap_or_else(|| format!("{kind} {name}"))
}
