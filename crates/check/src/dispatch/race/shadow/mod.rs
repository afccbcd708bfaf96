//! Shadow memory: for each location, the earlier accesses that a later one could race with.
//!
//! The memory that a dispatch can reach is split into [`regions`] of cells. A region's shadow is
//! [`pages`] that are made on first use, and a [`page`] holds a few epochs for each cell. An event
//! is [`walk`]ed lane by lane to its cells, where the model's check decides, unless the
//! [`fast_path`] can.

pub mod fast_path;
pub mod page;
pub mod pages;
pub mod regions;
pub mod walk;

pub use pages::Shadow;

use super::RacePlan;
use super::model::clock::TimeTable;

/// The shadows of a dispatch's buffers and images, which its threads share for one run.
pub struct Shadows {
    pub(super) times: TimeTable,
    /// By region. Those of shared memory stay unused, since each workgroup has its own.
    pub(super) regions: Vec<Shadow>,
}

impl Shadows {
    pub fn new(plan: &RacePlan) -> Self {
        let regions = plan.regions.all.iter().map(Shadow::new).collect();
        Self { times: TimeTable::default(), regions }
    }
}
