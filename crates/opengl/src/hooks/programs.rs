//! The making and deleting of shaders and programs.

use std::ffi::{CStr, c_char, c_void};

use super::slice;
use crate::Name;

hooks! {
    [glCompileShader glCompileShaderARB] (shader: Name) -> () =
        |call| call.accepted(|g, ()| g.programs.compile(shader));
    [glShaderBinary] (count: i32, shaders: *const Name, format: u32, bytes: *const u8, length: i32) -> () = |call| call.accepted(|g, ()| {
        // SAFETY: the driver has read both arrays.
        unsafe { g.programs.give_binary(slice(shaders, count), slice(bytes, length)) }
    });
    [glSpecializeShader glSpecializeShaderARB] (shader: Name, entry: *const c_char, count: u32, ids: *const u32, values: *const u32) -> () = |call| call.accepted(|g, ()| {
        // SAFETY: the driver has read the name and both arrays.
        unsafe { g.programs.specialise(shader, CStr::from_ptr(entry), slice(ids, count), slice(values, count)) }
    });
    [glLinkProgram glLinkProgramARB] (program: Name) -> () =
        |call| call.accepted(|g, ()| g.programs.link(program, &mut g.callers));
    [glCreateShaderProgramv] (stage: u32, count: i32, strings: *const *const c_char) -> Name = |call| call.accepted(|g, program| {
        // SAFETY: the driver has read this many C strings.
        let strings = unsafe { slice(strings, count).iter().map(|&text| CStr::from_ptr(text)) };
        g.programs.create(program, stage, strings.map(CStr::to_string_lossy).collect(), &mut g.callers);
    });
    [glProgramBinary glProgramBinaryOES] (program: Name, format: u32, bytes: usize, length: i32) -> () =
        |call| call.accepted(|g, ()| g.programs.load_binary(program, &mut g.callers));
    [glDeleteProgram glDeleteShader] (name: Name) -> () =
        |call| call.accepted(|g, ()| g.programs.delete(name));
}
