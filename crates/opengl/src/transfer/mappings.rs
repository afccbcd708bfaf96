//! Mapped buffers. The host writes an unsynchronised mapping with no wait by the driver, so its
//! writes are found by comparing the buffer with a copy. Persistent mappings have their own module.

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_check::Footprint;
use warpscope_commands::{Command, Holder, HostPath};
use warpscope_memory::BufferRange;

use super::persistent::Persistent;
use super::{Transfer, changes};
use crate::group::Group;
use crate::mirror::{clip, scratch};
use crate::{Name, driver, process};

#[derive(Default)]
pub struct Mappings {
    /// Counts dispatches, draws and other uses of persistent mappings.
    time: u64,
    /// The current frame, and the time when it began or a fence was last made.
    period: (u64, u64),
    /// The time when the host last read results back, for which it waited.
    read_back: u64,
    /// Those that the host can read at any time, and that a dispatch has written.
    readable: FxHashSet<Name>,
    pub(super) persistent: FxHashMap<Name, Persistent>,
    unsynchronised: FxHashMap<Name, Unsynchronised>,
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

    pub(super) fn advance_to(&mut self, time: u64) {
        self.time = time;
    }

    /// A fence is made. Gives its time.
    pub fn fence(&mut self) -> u64 {
        self.period.1 = self.time;
        self.time
    }

    /// No fence has been made after this time, and no frame has begun.
    pub(super) fn period_start(&mut self) -> u64 {
        if self.period.0 != process::frame() {
            self.period = (process::frame(), self.time);
        }
        self.period.1
    }
}

/// What the buffer holds in a range of its mirror. `None` if the driver refuses.
fn contents(buffer: Name, range: &BufferRange) -> Option<Vec<u8>> {
    let copy = scratch("", range.len.into()).ok()?;
    driver::read_buffer_from(buffer, range.offset, &copy);
    (driver::take_error() == gl::NO_ERROR).then(|| copy.to_vec())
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
    }

    /// The host has waited for results. That is no fence, but drivers finish earlier work first.
    pub fn read_back(&mut self) {
        self.settle_mappings(self.mappings.time);
        self.mappings.read_back = self.mappings.time;
    }
}
