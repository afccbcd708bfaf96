//! Mapped buffers. The host uses a persistent or unsynchronised mapping with no call, and with no
//! wait by the driver, so its writes are found by comparing the buffer with a copy.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_check::Footprint;
use warpscope_commands::{Command, Holder, HostPath, Origin, Step};
use warpscope_memory::{AllocationId, BufferRange};

use super::Transfer;
use crate::group::Group;
use crate::mirror::{clip, scratch};
use crate::{Name, driver};

#[derive(Default)]
pub struct Mappings {
    /// Counts dispatches and draws.
    time: u64,
    /// The time when the host last read results back, for which it waited.
    read_back: u64,
    /// Those that the host can read at any time, and that a dispatch has written.
    readable: FxHashSet<Name>,
    persistent: FxHashMap<Name, InFlight>,
    unsynchronised: FxHashMap<Name, Unsynchronised>,
}

/// What dispatches that the host has not waited for use of a persistently mapped buffer. The
/// mirror holds those bytes as the dispatches left them.
struct InFlight {
    mirror: BufferRange,
    /// By the start of each run of bytes: its end, and the time of its last use.
    runs: BTreeMap<u32, (u32, u64)>,
    /// The current dispatch writes the buffer, and the driver's results may differ from the mirror's.
    is_stale: bool,
}

impl InFlight {
    /// From the first run to the last.
    fn hull(&self) -> BufferRange {
        let first = self.runs.keys().next().map_or(0, |&start| start as usize);
        let end = self.runs.values().map(|&(end, _)| end as usize).max().unwrap_or(0);
        clip(&self.mirror, first, end - first)
    }
}

enum Unsynchronised {
    /// The host names what it wrote, from this offset on.
    Flushed(usize),
    /// The mapped range, and what it held.
    Compared(BufferRange, Vec<u8>),
}

impl Mappings {
    pub fn time(&self) -> u64 {
        self.time
    }

    pub fn tick(&mut self) {
        self.time += 1;
    }

    pub fn is_watching(&self) -> bool {
        !self.persistent.is_empty()
    }

    /// The device may write anywhere.
    pub fn stop_watching_all(&mut self) {
        self.persistent.clear();
    }

    /// The device writes there, so a change is no longer known to be the host's.
    pub fn stop_watching(&mut self, allocation: AllocationId) {
        self.persistent.retain(|_, in_flight| in_flight.mirror.allocation.id() != allocation);
    }
}

/// What the buffer holds in a range of its mirror. `None` if the driver refuses.
fn contents(buffer: Name, range: &BufferRange) -> Option<Vec<u8>> {
    let copy = scratch("", range.len.into()).ok()?;
    driver::read_buffer_from(buffer, range.offset, &copy);
    (driver::take_error() == gl::NO_ERROR).then(|| copy.to_vec())
}

/// The runs of bytes that differ.
fn changes(old: &[u8], new: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = if old == new { old.len() } else { 0 };
    std::iter::from_fn(move || {
        let start = (end..old.len()).find(|&at| old[at] != new[at])?;
        end = (start..old.len()).find(|&at| old[at] == new[at]).unwrap_or(old.len());
        Some(start..end)
    })
}

fn host_write(range: BufferRange) -> Command {
    let path = HostPath::Mapped { coherent: true };
    Command::HostWrite { holder: Holder::Buffer, range, bytes: Vec::new(), path }
}

impl Group {
    /// Before the driver sees the call, since a mapped buffer cannot be read.
    pub fn prepare_map(&mut self, buffer: Name, offset: usize, size: usize, bits: u32) {
        let has = |bit| bits & bit != 0;
        let Some(range) = self.mirrors.buffer(buffer, offset, size) else { return };
        let invalidates = gl::MAP_INVALIDATE_BUFFER_BIT | gl::MAP_INVALIDATE_RANGE_BIT;
        if !has(gl::MAP_UNSYNCHRONIZED_BIT)
            || has(gl::MAP_PERSISTENT_BIT | gl::MAP_INVALIDATE_BUFFER_BIT)
            || self.mappings.read_back == self.mappings.time
        {
            return;
        }
        let mapping = match has(gl::MAP_FLUSH_EXPLICIT_BIT) {
            true => Some(Unsynchronised::Flushed(offset)),
            false if has(invalidates) => return self.note([host_write(range)]),
            false => {
                driver::publish_writes();
                contents(buffer, &range).map(|old| Unsynchronised::Compared(range, old))
            }
        };
        self.mappings.unsynchronised.extend(mapping.map(|mapping| (buffer, mapping)));
    }

    /// `bits` are those of `glMapBufferRange`.
    pub fn map(&mut self, buffer: Name, offset: usize, size: usize, bits: u32) {
        let has = |bit| bits & bit != 0;
        if has(gl::MAP_INVALIDATE_BUFFER_BIT) {
            self.orphan(buffer);
        } else if !has(gl::MAP_UNSYNCHRONIZED_BIT | gl::MAP_PERSISTENT_BIT) {
            let how = if has(gl::MAP_READ_BIT) { Transfer::ReadBack } else { Transfer::Upload };
            self.use_buffer(how, buffer, offset, size);
        }
    }

    pub fn flush_mapping(&mut self, buffer: Name, offset: usize, size: usize) {
        if let Some(&Unsynchronised::Flushed(start)) = self.mappings.unsynchronised.get(&buffer) {
            let range = self.mirrors.buffer(buffer, start.saturating_add(offset), size);
            self.note(range.map(host_write));
        }
    }

    pub fn unmap(&mut self, buffer: Name) {
        /// Enough to show a race, however scattered the writes.
        const MOST: usize = 1 << 12;
        self.find_host_writes(buffer);
        if let Some(Unsynchronised::Compared(range, old)) =
            self.mappings.unsynchronised.remove(&buffer)
            && let Some(new) = contents(buffer, &range)
        {
            let written =
                changes(&old, &new).take(MOST).map(|run| clip(&range, run.start, run.len()));
            self.note(written.map(host_write));
        }
        self.end_mapping(buffer);
    }

    pub fn end_mapping(&mut self, buffer: Name) {
        self.mappings.persistent.remove(&buffer);
        self.mappings.unsynchronised.remove(&buffer);
        if self.mappings.readable.remove(&buffer)
            && let Some(whole) = self.mirrors.whole_buffer(buffer)
        {
            self.monitor.with_checker(|checker| checker.end_mapping(whole.allocation.id()));
        }
    }

    /// After a checked dispatch that bound this range of the buffer.
    pub fn watch_mapping(&mut self, buffer: Name, range: &BufferRange, footprint: &Footprint) {
        let (bytes, bits) = driver::mapping(buffer);
        let has = |bit| bits & gl::MAP_PERSISTENT_BIT != 0 && bits & bit != 0;
        let mirror = BufferRange::whole(range.allocation.clone());
        if has(gl::MAP_READ_BIT) && footprint.writes(range) {
            let (mapped, coherent) =
                (clip(&mirror, bytes.start, bytes.len()), has(gl::MAP_COHERENT_BIT));
            self.mappings.readable.insert(buffer);
            self.monitor.with_checker(|checker| checker.watch_mapping(&mapped, coherent));
        }
        if has(gl::MAP_WRITE_BIT) {
            let (time, is_stale) = (self.mappings.time, footprint.writes(&mirror));
            let new = InFlight { mirror, runs: BTreeMap::new(), is_stale };
            let in_flight = self.mappings.persistent.entry(buffer).or_insert(new);
            in_flight.is_stale = is_stale;
            for run in footprint.runs(range.allocation.id()) {
                let (end, last) = in_flight.runs.entry(run.start).or_insert((run.end, time));
                (*end, *last) = (if *last == time { run.end.max(*end) } else { run.end }, time);
            }
        }
    }

    /// After the driver has been given a dispatch: takes its results into the mirrors that need them.
    pub fn refresh_mappings(&mut self) {
        for (&buffer, in_flight) in &mut self.mappings.persistent {
            if std::mem::take(&mut in_flight.is_stale) {
                driver::publish_writes();
                driver::read_buffer(buffer, &in_flight.hull());
                self.monitor.charge();
            }
        }
    }

    /// Notes the first bytes that the host has changed while a dispatch may still be using them.
    pub fn find_host_writes(&mut self, buffer: Name) {
        let Some(in_flight) = self.mappings.persistent.get(&buffer) else { return };
        let hull = in_flight.hull();
        let first = hull.offset as usize;
        let Some((new, old)) = contents(buffer, &hull).map(|new| (new, hull.to_vec())) else {
            return;
        };
        let changed = in_flight.runs.iter().find_map(|(&start, &(end, _))| {
            let run = start as usize - first..end as usize - first;
            let change = changes(&old[run.clone()], &new[run.clone()]).next()?;
            Some(clip(&hull, run.start + change.start, change.len()))
        });
        if let Some(range) = changed {
            self.mappings.persistent.remove(&buffer);
            let label = format!("a write to mapped memory before {}", self.call);
            let origin = Origin { label, place: self.callers.current().place };
            self.monitor.note(&Step { command: host_write(range), origin });
        }
    }

    /// The host now knows that the work up to this time is done. Call it before the checker does.
    pub fn settle_mappings(&mut self, time: u64) {
        let buffers: Vec<_> = self.mappings.persistent.keys().copied().collect();
        buffers.into_iter().for_each(|buffer| self.find_host_writes(buffer));
        self.mappings.persistent.retain(|_, in_flight| {
            in_flight.runs.retain(|_, (_, last)| *last > time);
            !in_flight.runs.is_empty()
        });
    }

    /// The host has waited for results. That is no fence, but drivers finish earlier work first.
    pub fn read_back(&mut self) {
        self.settle_mappings(self.mappings.time);
        self.mappings.read_back = self.mappings.time;
    }
}
