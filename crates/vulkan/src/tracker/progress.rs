//! How far the host knows the queue to have come, and so which objects are still in use.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::report_misuse;

/// Batches are numbered from 1 in the order of submission, and 0 stands for none.
pub type BatchNumber = u64;

/// The last batch that the host has seen a signal from. Clones share it.
#[derive(Clone, Default)]
pub struct Progress(Arc<AtomicU64>);

impl Progress {
    pub(super) fn reach(&self, batch: BatchNumber) {
        self.0.fetch_max(batch, Relaxed);
    }

    /// `change` is what the host has done to an object, which this batch was the last to use.
    pub(super) fn require(&self, batch: BatchNumber, change: &str) {
        if batch > self.0.load(Relaxed) {
            report_misuse(format!("{change} while a submission may still be using it"));
        }
    }
}
