//! Workers that have no document.
//!
//! They are worth keeping, because a worker holds the tables that glslang has built. On faulty
//! source, which is most of what is typed, a new one takes several times as long.

use std::time::{Duration, Instant};

use super::messages::Update;
use super::worker::Worker;

/// How long a stale run may go on, in the hope that it ends and frees its worker.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Spares {
    idle: Option<Worker>,
    /// With the time at which it is killed.
    stale: Option<(Worker, Instant)>,
}

impl Spares {
    pub fn take(&mut self) -> Option<Worker> {
        self.idle.take()
    }

    /// Of two, the older has seen more.
    pub fn add_idle(&mut self, worker: Worker) {
        self.idle = self.idle.take().into_iter().chain([worker]).min_by_key(|it| it.id);
    }

    pub fn add_stale(&mut self, worker: Worker) {
        let new = (worker, Instant::now() + GRACE);
        self.stale = self.stale.take().into_iter().chain([new]).min_by_key(|(it, _)| it.id);
    }

    /// Takes note of any worker's update, or with `None` of its death.
    pub fn hear(&mut self, id: u64, update: Option<&Update>) {
        self.idle.take_if(|idle| idle.id == id);
        if matches!(update, Some(Update::Done) | None)
            && let Some((worker, _)) = self.stale.take_if(|(it, _)| it.id == id)
            && update.is_some()
        {
            self.add_idle(worker);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.stale.as_ref().map(|(_, deadline)| *deadline)
    }

    pub fn expire(&mut self, now: Instant) {
        self.stale.take_if(|(_, deadline)| *deadline <= now);
    }
}
