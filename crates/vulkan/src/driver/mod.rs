//! What the Vulkan loader calls.
//!
//! # Safety
//! The `SAFETY` comments here that say "valid usage" have one premise: the program follows Vulkan's
//! rules for pointers. So each pointer that a call does not ignore is valid for its count, and each
//! dispatchable handle came from this driver and is not destroyed. Everything else that a program
//! gets wrong, such as another handle or a range outside a buffer, is checked and ends in a report.

mod commands;
mod descriptors;
mod device;
mod entry;
mod ffi;
mod instance;
mod memory;
mod objects;
mod physical;
mod pipelines;
mod queue;
mod refusals;
mod runner;
mod watch;
