//! For processors on which a program cannot step itself.

use std::ops::Range;

use libc::ucontext_t;

pub const CAN_STEP: bool = false;

pub fn prepare() {}

/// A write counts as a read, with which it races alike.
pub fn access(_: &ucontext_t, address: usize) -> Option<(Range<usize>, bool)> {
    Some((address..address + 1, false))
}

pub fn finish_string_instruction(_: &mut ucontext_t) -> bool {
    false
}

pub fn stop_after_one(_: &mut ucontext_t, _: bool) {}
