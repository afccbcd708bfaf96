//! Checks the commands of another program, whatever its API.
//!
//! The launcher makes a [`Session`]: a temporary folder with the options and the libraries to load,
//! which an environment variable names to the program and its children. In each of those
//! processes a library turns API calls into commands and hands them to a [`Monitor`]. Each monitor
//! keeps a journal file in the folder up to date, so findings survive a crash, and the launcher
//! merges the journals when the program has ended.

mod allowance;
mod backlog;
mod capture;
mod journal;
mod likeness;
#[cfg(target_os = "linux")]
mod mapping;
mod monitor;
mod no_device;
mod options;
mod process;
#[cfg(unix)]
pub mod python;
mod repeats;
mod sampling;
mod session;
#[cfg(unix)]
mod signals;

pub use capture::{COMPARISON, Capture, ranges_used};
pub use journal::report_gap;
#[cfg(target_os = "linux")]
pub use mapping::{HostAccess, Mapping};
pub use monitor::{Admitted, Monitor};
pub use no_device::{NoDevice, report_no_device};
pub use options::{Options, Sample};
pub use session::{Ended, Session};
