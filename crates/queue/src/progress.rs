//! How far a run has come, for another thread to show.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

#[derive(Debug, Default)]
pub struct Progress {
    position: Mutex<ProgressReading>,
    groups_ended: AtomicU64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProgressReading {
    /// The running dispatch's step.
    pub label: String,
    /// Counted from 1, over all the runs of a check.
    pub dispatch: u64,
    pub groups: u64,
    pub groups_ended: u64,
}

impl Progress {
    pub fn position(&self) -> ProgressReading {
        let position = self.position.lock().unwrap_or_else(PoisonError::into_inner).clone();
        ProgressReading {
            groups_ended: self.groups_ended.load(Relaxed).min(position.groups),
            ..position
        }
    }

    /// Returns the counter of the workgroups that have ended.
    pub(crate) fn start(&self, label: &str, groups: u64) -> &AtomicU64 {
        let mut position = self.position.lock().unwrap_or_else(PoisonError::into_inner);
        label.clone_into(&mut position.label);
        position.dispatch += 1;
        position.groups = groups;
        self.groups_ended.store(0, Relaxed);
        &self.groups_ended
    }
}
