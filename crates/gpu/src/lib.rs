//! Runs commands on a real Vulkan device.
//!
//! The Vulkan loader is opened at run time, so nothing else needs it. A workload becomes one
//! command buffer over device-local copies of its allocations.
//!
//! Safety argument for the modules that call Vulkan: every object is made through a `Session`,
//! which borrows the device and destroys its objects only when no submission is pending; create
//! infos borrow what they point to; and sizes and offsets are checked against the device's limits
//! before they are used.

mod descriptors;
mod device;
mod error;
mod features;
mod images;
mod measure;
mod pipeline;
mod plan;
mod portable;
pub mod probe;
pub mod radv;
mod record;
mod session;
mod statistics;

pub use device::{Gpu, Info, Selection};
pub use error::{Error, Result};
pub use measure::{Measured, Repeats, StepTime, median};
