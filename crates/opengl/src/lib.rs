//! The library that `warpscope exec` preloads into OpenGL programs.
//!
//! Every call goes on to the real driver. Before a dispatch, the library reads its shader and
//! resources back from the driver and checks a run on copies of them. Other calls are only noted,
//! as barriers or as uses of those resources. `hooks`, `driver` and `caller` hold the foreign calls.
#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

mod blind_spots;
mod dispatch;
mod draw;
mod driver;
mod group;
mod hooks;
mod mirror;
mod process;
mod program;
mod region;
mod transfer;

pub use hooks::parameters_of_hook;

/// The name of an OpenGL object.
type Name = u32;

/// Why a dispatch could not be checked.
type Result<T> = std::result::Result<T, String>;
