//! Finds races inside one dispatch.
//!
//! | part | its job |
//! |---|---|
//! | [`model`] | What orders two accesses |
//! | [`shadow`] | What each location remembers |
//! | [`proofs`] | What needs no watching, known before the run |
//! | [`filters`] | What needs no watching, learnt during the run |
//!
//! A [`Detector`] is the model and the shadow, and is a complete checker by itself. The proofs and
//! filters only keep accesses away from it. Each is a [`Shortcut`] that can be switched off, and
//! the findings are the same either way.
//!
//! **What it guarantees.** Every location with a race in this run is reported, and with an error
//! if one of its races is an error. Not every pair of sites that race there need be. If it runs out
//! of room to keep that promise, it says so.

mod detector;
mod filters;
pub mod model;
mod plan;
mod proofs;
mod shadow;
mod shortcuts;
#[cfg(test)]
mod tests;

pub use detector::Detector;
pub use filters::{FilteredDetector, Speculation};
pub use plan::{Inputs, RacePlan};
pub use shadow::Shadows;
pub use shortcuts::{Shortcut, Shortcuts};
pub use warpscope_forecast::WholeStore;
