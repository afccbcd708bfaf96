//! Profiles, occupancy, subgroup maps and device models as text, JSON, traces and HTML.

mod compare;
mod devices;
mod html;
mod json;
mod line_notes;
mod occupancy;
mod text;
mod trace;
mod units;
mod warps;

pub use compare::Comparison;
pub use devices::{device_text, devices_text};
pub use html::html;
pub use json::{JsonProfile, json};
pub use line_notes::{LineNote, line_notes};
pub use occupancy::{JsonAllocation, JsonOccupancy, allocation_text, occupancy_text};
pub use text::text;
pub use trace::trace;
pub use units::time;
pub use warps::{JsonWarps, warps_text};
