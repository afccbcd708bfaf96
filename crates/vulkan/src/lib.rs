//! Turns a Vulkan program's calls into warpscope's commands, in two ways.
//!
//! The `driver` is a compute-only device that runs the commands itself. The `layer` stands between
//! the program and another driver, and checks copies of what that one is given. Both read the
//! program's pointers through `calls`, and watch its mapped memory through `host`. The `tracker`
//! knows what Vulkan's objects and commands mean. It is safe code, and knows objects only by their
//! handles, whoever made those.
//!
//! # Safety
//! The `SAFETY` comments that say "valid usage" have one premise: the program follows Vulkan's
//! rules for pointers. So each pointer that a call does not ignore is valid for its count, and no
//! dispatchable handle has been destroyed.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

#[allow(unsafe_code)]
mod calls;
#[allow(unsafe_code)]
mod driver;
#[allow(unsafe_code)]
mod ffi;
#[forbid(unsafe_code)]
mod host;
#[allow(unsafe_code)]
mod layer;
#[forbid(unsafe_code)]
mod tracker;
