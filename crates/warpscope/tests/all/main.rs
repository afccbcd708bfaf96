//! The command line and the library, used as people use them.

mod advice;
mod bad_input;
mod barrier_deletion;
mod bounds;
mod cases;
mod check;
#[cfg(target_os = "linux")]
mod compiler_crash;
mod data;
mod debug;
mod docs;
#[cfg(unix)]
mod editor;
mod explain;
mod files;
mod folders;
mod fuzzed;
mod gpu;
mod jobs;
mod languages;
mod large_dispatch;
mod library;
mod limits;
mod model;
mod numbers;
#[cfg(target_os = "linux")]
mod opengl;
mod optimised;
mod outputs;
mod page;
mod profile;
mod queues;
mod registers;
mod repeats;
mod run;
mod sarif;
mod search;
mod support;
mod test_command;
mod timeline;
mod tune;
mod values;
mod vulkan;
mod witnesses;
mod wording;
