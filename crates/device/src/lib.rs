//! Device models: limits, occupancy and timing parameters.
//!
//! A model is a TOML file. The built-in ones are in `models/`, and `docs/devices.md` describes
//! the format. A [`Device`] that was loaded is valid: no divisor in it is zero.

mod catalog;
mod file;
mod model;
mod occupancy;
mod statistics;

pub use file::Error;
pub use model::*;
pub use occupancy::*;
pub use statistics::Statistics;
