//! Names every access with 32 bits, so that a shadow cell is as small as the word that it covers.
//!
//! A *time* numbers what one site does in one workgroup between two synchronisations, and a table
//! leads from it back to the site and the workgroup. An *epoch*, as in the FastTrack detector, is a
//! time and an invocation: the time stands in the high bits, and the invocation's position in its
//! workgroup in the low ones. Epoch 0 is no access.
//!
//! A workgroup's times ascend and are mostly consecutive, so comparing numbers answers the common
//! questions with no look-up.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use warpscope_kernel::{Geometry, SiteId};

pub type Time = u32;
pub type Epoch = u32;

const FIRST_TIME: Time = 1;
/// Threads take times in blocks of this many.
const BLOCK: u32 = 512;
const SITE_BITS: u32 = 24;
/// Keeps the table of a dispatch within 128 MiB.
const FEWEST_POSITION_BITS: u32 = 8;

/// The bits of an epoch that hold the position.
pub fn position_bits(geometry: &Geometry) -> u32 {
    let positions = geometry.stride.max(geometry.lanes_per_batch);
    positions.next_power_of_two().ilog2().max(FEWEST_POSITION_BITS)
}

type TimeBlock = Arc<[AtomicU64]>;

/// The workgroup and site of each time, for all threads. An entry is written before any epoch of it
/// enters a shadow page, so that page's lock publishes it.
#[derive(Clone, Default)]
pub struct TimeTable(Arc<Mutex<Vec<TimeBlock>>>);

/// One thread's view of a table, from which it hands out new times.
pub struct TimeSource {
    table: TimeTable,
    /// Those of the table's blocks that it has seen, to be read without the lock.
    blocks: Vec<TimeBlock>,
    free: Range<Time>,
    limit: Time,
}

impl TimeSource {
    pub fn new(table: TimeTable, position_bits: u32) -> Self {
        // The last block stays unused, so that the epoch after any time fits 32 bits.
        let limit = (1 << (Epoch::BITS - position_bits)) - BLOCK;
        Self { table, blocks: Vec::new(), free: 0..0, limit }
    }

    /// Tries to make the next `count` times consecutive.
    pub fn reserve(&mut self, count: u32) {
        if self.free.end - self.free.start < count {
            self.take_blocks(count.saturating_mul(4).div_ceil(BLOCK).min(64));
        }
    }

    /// `None` when the numbers have run out.
    #[inline]
    fn next(&mut self, group: u64, site: SiteId) -> Option<Time> {
        if self.free.is_empty() {
            self.take_blocks(1);
        }
        let time = self.free.next()?;
        self.entry(time).store(group << SITE_BITS | u64::from(site.0), Relaxed);
        Some(time)
    }

    /// The first workgroup of the batch that had this time, and the site.
    #[inline]
    pub fn look_up(&mut self, time: Time) -> (u64, SiteId) {
        if (time / BLOCK) as usize >= self.blocks.len() {
            self.take_blocks(0);
        }
        let entry = self.entry(time).load(Relaxed);
        (entry >> SITE_BITS, SiteId(entry as u32 & ((1 << SITE_BITS) - 1)))
    }

    /// Starts again from the first time. Only for a table that no other thread shares.
    pub fn rewind(&mut self) {
        self.free.start = self.free.end.min(FIRST_TIME);
    }

    #[inline]
    fn entry(&self, time: Time) -> &AtomicU64 {
        &self.blocks[(time / BLOCK) as usize][(time % BLOCK) as usize]
    }

    /// Also catches up with the blocks that other threads have taken.
    #[cold]
    fn take_blocks(&mut self, count: u32) {
        let mut all = self.table.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = all.len() as u32 * BLOCK;
        let end = (start + count * BLOCK).min(self.limit);
        if start < end {
            all.resize_with((end / BLOCK) as usize, || (0..BLOCK).map(|_| 0.into()).collect());
            let adjoins = start == self.free.end;
            self.free = (if adjoins { self.free.start } else { start }).max(FIRST_TIME)..end;
        }
        self.blocks.extend_from_slice(&all[self.blocks.len()..]);
    }
}

/// The times that one running workgroup has taken from one [`TimeSource`].
#[derive(Clone)]
pub struct Clock {
    /// Its latest run of consecutive times. The end is the present: all its accesses so far are
    /// below that.
    pub consecutive: Range<Time>,
    /// It has times before that run, and other workgroups' may lie between.
    pub has_gaps: bool,
    pub count: u32,
    /// By site: its latest time, which serves again unless it is below `last_tick`.
    latest: Vec<Time>,
    last_tick: Time,
}

impl Default for Clock {
    fn default() -> Self {
        let (consecutive, latest) = (FIRST_TIME..FIRST_TIME, Vec::new());
        Self { consecutive, has_gaps: false, count: 0, latest, last_tick: FIRST_TIME }
    }
}

impl Clock {
    /// For the next workgroup.
    pub fn restart(&mut self) {
        (self.consecutive.start, self.has_gaps, self.count) = (self.tick(), false, 0);
    }

    /// Reads the present, which is never 0. Accesses from now on get times at or above it.
    #[inline]
    pub fn tick(&mut self) -> Time {
        self.last_tick = self.consecutive.end;
        self.last_tick
    }

    /// The time of an access that is made now. `None` when the numbers have run out.
    #[inline]
    pub fn time_of(&mut self, times: &mut TimeSource, group: u64, site: SiteId) -> Option<Time> {
        if site.index() >= self.latest.len() {
            self.latest.resize(site.index() + 1, 0);
        }
        let latest = &mut self.latest[site.index()];
        if *latest < self.last_tick {
            *latest = times.next(group, site)?;
            if *latest != self.consecutive.end {
                self.has_gaps |= !self.consecutive.is_empty();
                self.consecutive.start = *latest;
            }
            self.consecutive.end = *latest + 1;
            self.count += 1;
        }
        Some(*latest)
    }
}
