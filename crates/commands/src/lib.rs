//! Resources and commands: what every input becomes.

mod barrier;
mod command;
mod draw;
mod layout;
mod workload;

pub use barrier::*;
pub use command::*;
pub use draw::*;
pub use layout::*;
pub use workload::*;
