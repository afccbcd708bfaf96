//! A software GPU that finds races and other faults in compute shaders.
//!
//! A test describes a [`Run`], checks it, and looks at the [`Report`]:
//!
//! ```
//! let shader = "
//!     @group(0) @binding(0) var<storage, read_write> values: array<u32>;
//!
//!     @compute @workgroup_size(4)
//!     fn main(@builtin(global_invocation_id) id: vec3u) {
//!         values[id.x] *= 2;
//!     }";
//! let report = warpscope::Run::wgsl(shader).groups(1, 1, 1).buffer("values", &[1u32, 2, 3, 4]).check()?;
//! report.assert_clean();
//! assert_eq!(report.read::<u32>("values")?, [2, 4, 6, 8]);
//! # Ok::<(), warpscope::Error>(())
//! ```
#![warn(missing_docs)]

#[doc(hidden)]
pub mod editor;
mod error;
mod profile;
mod report;
mod run;
#[doc(hidden)]
pub mod session;

pub use error::Error;
pub use profile::{Dispatch, Line, Profile};
pub use report::{Finding, Report};
pub use run::Run;
