//! A compute-only Vulkan driver that turns calls into warpscope's commands.
//!
//! The `tracker` knows what Vulkan's objects and commands mean. It is safe code, and knows objects
//! only by their handles, whoever made those. The `driver` is what the loader calls: it reads the
//! program's pointers, makes handles and memory, and runs the tracker's steps.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

#[allow(unsafe_code)]
mod driver;
#[forbid(unsafe_code)]
mod tracker;
