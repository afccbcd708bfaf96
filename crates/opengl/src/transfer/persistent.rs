//! Persistent mappings, which the host reads and writes with no call.
//!
//! Each keeps the bytes that commands have used since the host last waited for them. A write to
//! those shows against a copy. A read shows as a fault, since the written ones are guarded. The
//! checker is told of both, and words the finding.
//!
//! After a call that writes a mapped buffer, the driver is made to finish. So a later change is the
//! host's, and a shadow is up to date however the program goes on to wait.

use std::ops::Range;
use std::thread::{self, ThreadId};

use warpscope_check::Footprint;
use warpscope_commands::{Command, Holder, HostPath, Origin, Step};
use warpscope_exec::report_gap;
use warpscope_memory::BufferRange;

use super::runs::Runs;
use super::view::{MOST_COMPARED_BYTES, View};
use crate::group::Group;
use crate::{Name, driver, process};

const ALL: Range<u32> = 0..u32::MAX;

/// A possible use of more bytes than this is compared only once between two fences or frames.
const LARGE: usize = 1 << 16;

/// How well the bytes of a use are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Exact,
    /// The command uses some of them, or none.
    Possible,
}

const REACHES: [Reach; 2] = [Reach::Exact, Reach::Possible];

pub struct Persistent {
    view: View,
    mirror: BufferRange,
    /// Those of `glMapBufferRange`.
    bits: u32,
    /// By reach: what the host must not write, and what it must not read.
    used: [Runs; 2],
    written: [Runs; 2],
    /// What the used bytes held after their last use.
    copy: Vec<u8>,
    /// What the device may write in each thread's current call.
    stale: Vec<(ThreadId, Range<u32>)>,
    /// A call that is watched only afterwards has written it. Another could hide the host's writes,
    /// so those are looked for before every call.
    is_overwritten: bool,
    has_gap: bool,
}

impl Persistent {
    fn has(&self, bit: u32) -> bool {
        self.bits & bit != 0
    }

    fn add(&mut self, bytes: Range<u32>, writes: bool, reach: Reach, time: u64) {
        let bytes = bytes.start.max(self.view.bytes.start)..bytes.end.min(self.view.bytes.end);
        if self.has(gl::MAP_WRITE_BIT) {
            self.view.copy_to(&mut self.copy, bytes.clone());
            self.used[reach as usize].insert(bytes.clone(), time);
        }
        if !writes || !self.has(gl::MAP_READ_BIT) || bytes.is_empty() {
            return;
        }
        self.written[reach as usize].insert(bytes, time);
        if self.view.shadow.is_none() && !std::mem::replace(&mut self.has_gap, true) {
            let (name, most) = (self.mirror.name(), MOST_COMPARED_BYTES >> 20);
            report_gap(
                format!(
                    "the host's reads through the persistent mapping of `{name}` were not \
                     checked: it is too large"
                ),
                Some(&format!("map it for reading alone, or map at most {most} MiB")),
            );
        }
    }

    fn expect_write(&mut self, bytes: Range<u32>) {
        self.stale.push((thread::current().id(), bytes));
    }

    fn guard(&self) {
        let Some(shadow) = &self.view.shadow else { return };
        let runs = self.written.iter().flat_map(|runs| runs.within(ALL));
        let mut runs: Vec<_> = runs.map(|(bytes, _)| bytes).collect();
        runs.sort_by_key(|bytes| bytes.start);
        runs.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        shadow.guard(runs);
    }

    /// The first bytes that the host has read too early, since it was last asked.
    fn early_read(&mut self) -> Option<Command> {
        let races = self.view.shadow.as_ref()?.take_races().into_iter();
        let reads: Vec<_> = races.filter(|it| !it.is_write).map(|it| it.bytes).collect();
        let (reach, bytes) = REACHES.into_iter().find_map(|reach| {
            let written = &self.written[reach as usize];
            Some((reach, reads.iter().find_map(|read| written.within(read.clone()).next())?.0))
        })?;
        let range = self.known(reach, bytes, "read", "write")?;
        Some(Command::HostRead { holder: Holder::Buffer, range, path: self.path() })
    }

    /// The first of these bytes that the host has changed, among those last used up to a time.
    fn early_write(&mut self, bytes: Range<u32>, until: u64) -> Option<Command> {
        if self.stale.iter().any(|(_, it)| it.start < bytes.end && bytes.start < it.end) {
            return None;
        }
        let (reach, changed) = REACHES.into_iter().find_map(|reach| {
            let due = self.used[reach as usize].within(bytes.clone()).filter(|it| it.1 <= until);
            let mut changes = due.filter_map(|(run, _)| self.view.first_change(&self.copy, run));
            Some((reach, changes.next()?))
        })?;
        self.view.copy_to(&mut self.copy, changed.clone());
        let range = self.known(reach, changed, "wrote", "use")?;
        let (holder, path) = (Holder::Buffer, self.path());
        Some(Command::HostWrite { holder, range, bytes: Vec::new(), path })
    }

    /// The range of a race. If it is only a possible one, it is a gap in the check.
    fn known(
        &mut self,
        reach: Reach,
        bytes: Range<u32>,
        did: &str,
        may: &str,
    ) -> Option<BufferRange> {
        if reach == Reach::Possible && !std::mem::replace(&mut self.has_gap, true) {
            let name = self.mirror.name();
            report_gap(
                format!(
                    "the host {did} `{name}` through a persistent mapping, where a draw or an \
                     unchecked dispatch that it had not waited for may {may} it; which bytes that \
                     command touches is not known"
                ),
                Some("wait for a fence first, or bind only the range that the command needs"),
            );
        }
        self.mirror.within(bytes).filter(|_| reach == Reach::Exact)
    }

    fn path(&self) -> HostPath {
        HostPath::Mapped { coherent: self.has(gl::MAP_COHERENT_BIT) }
    }

    pub(super) fn retire(&mut self, time: u64) {
        self.used.iter_mut().chain(&mut self.written).for_each(|runs| runs.retire(time));
        self.guard();
    }
}

impl Group {
    /// The driver has mapped the buffer at this address. Gives the address for the program.
    pub fn map_persistently(
        &mut self,
        buffer: Name,
        bytes: Range<usize>,
        bits: u32,
        address: usize,
    ) -> usize {
        let mirror = match self.mirrors.open_buffer(buffer, 0, usize::MAX) {
            Ok(mirror) if address != 0 && bytes.end <= mirror.len as usize => mirror,
            _ => {
                report_gap("the host's use of a persistent mapping was not checked", None);
                return address;
            }
        };
        let mut view = View::new(address, bytes.start as u32..bytes.end as u32);
        let is_writable = bits & gl::MAP_WRITE_BIT != 0;
        if bits & gl::MAP_READ_BIT != 0 {
            driver::finish_writes();
            view.add_shadow(is_writable);
        }
        let (address, copy) = (view.address(), vec![0; if is_writable { bytes.end } else { 0 }]);
        let (used, written, stale, is_overwritten, has_gap) = Default::default();
        let mapping =
            Persistent { view, mirror, bits, used, written, copy, stale, is_overwritten, has_gap };
        self.mappings.persistent.insert(buffer, mapping);
        process::start_following_mappings();
        address
    }

    pub fn persistent_address(&self, buffer: Name) -> Option<usize> {
        self.mappings.persistent.get(&buffer).map(|mapping| mapping.view.address())
    }

    /// Before the driver ends the mapping.
    pub fn unmap_persistent(&mut self, buffer: Name) {
        if let Some(mut mapping) = self.mappings.persistent.remove(&buffer) {
            let write = mapping.early_write(ALL, u64::MAX);
            self.note_races(write);
        }
    }

    fn note_races(&mut self, commands: impl IntoIterator<Item = Command>) {
        for command in commands {
            let is_read = matches!(command, Command::HostRead { .. });
            let what = if is_read { "a read of" } else { "a write to" };
            let label = format!("{what} mapped memory before {}", self.call);
            let place = if self.call == Self::END { None } else { self.callers.current().place };
            self.draws.forget_noted();
            self.monitor.note(&Step { command, origin: Origin { label, place } });
        }
    }

    fn find_races(&mut self, find: impl FnMut(&mut Persistent) -> Option<Command>) {
        let races: Vec<_> = self.mappings.persistent.values_mut().filter_map(find).collect();
        self.note_races(races);
    }

    /// It touches none of the driver's memory, which may be gone.
    pub fn find_early_reads(&mut self) {
        self.find_races(Persistent::early_read);
    }

    /// Before the driver sees any call.
    pub fn catch_up_with_host(&mut self) {
        self.find_early_reads();
        self.find_races(|it| it.is_overwritten.then(|| it.early_write(ALL, u64::MAX))?);
        self.mappings.persistent.values_mut().for_each(|mapping| mapping.view.push());
    }

    pub fn has_stale_mappings(&self) -> bool {
        self.mappings.persistent.values().any(|mapping| !mapping.stale.is_empty())
    }

    /// After a call that has made some stale.
    pub fn catch_up_with_device(&mut self) {
        driver::finish_writes();
        for mapping in self.mappings.persistent.values_mut().filter(|it| !it.stale.is_empty()) {
            let own = mapping.stale.extract_if(.., |it| it.0 == thread::current().id());
            for (_, bytes) in own.collect::<Vec<_>>() {
                mapping.view.pull(bytes.clone());
                if mapping.has(gl::MAP_WRITE_BIT) {
                    mapping.view.copy_to(&mut mapping.copy, bytes);
                }
            }
            mapping.guard();
        }
    }

    fn mapping_of(&mut self, range: &BufferRange) -> Option<&mut Persistent> {
        let id = range.allocation.id();
        self.mappings.persistent.values_mut().find(|it| it.mirror.allocation.id() == id)
    }

    /// Before the checker is told of a command that uses the range.
    pub fn find_early_write(&mut self, range: &BufferRange) {
        let write = self.mapping_of(range).and_then(|it| it.early_write(range.bytes(), u64::MAX));
        self.note_races(write);
    }

    /// The current call may change these bytes.
    pub fn expect_write(&mut self, range: &BufferRange) {
        self.mapping_of(range).into_iter().for_each(|it| it.expect_write(range.bytes()));
    }

    /// The current call may change any mapped byte.
    pub fn expect_any_write(&mut self) {
        self.mappings.persistent.values_mut().for_each(|it| it.expect_write(ALL));
    }

    /// As `use_mapped`, for a command that the driver has been given already.
    pub fn used_mapped(&mut self, uses: &[(BufferRange, bool, Reach)]) {
        for (range, ..) in uses.iter().filter(|it| it.1) {
            self.mapping_of(range).into_iter().for_each(|it| it.is_overwritten = true);
        }
        self.use_mapped(uses);
    }

    /// Before the checker is told of a command with these uses, each with whether it writes.
    pub fn use_mapped(&mut self, uses: &[(BufferRange, bool, Reach)]) {
        // The driver may have run the command already, so its writes must not pass for the host's.
        uses.iter().filter(|it| it.1).for_each(|(range, ..)| self.expect_write(range));
        let (time, since) = (self.mappings.time() + 1, self.mappings.period_start());
        for &(ref range, writes, reach) in uses {
            let Some(mapping) = self.mapping_of(range) else { continue };
            let is_large = reach == Reach::Possible && !writes && range.bytes().len() > LARGE;
            if is_large && mapping.used[reach as usize].cover(range.bytes(), since) {
                continue;
            }
            let write = mapping.early_write(range.bytes(), u64::MAX);
            mapping.add(range.bytes(), writes, reach, time);
            self.mappings.advance_to(time);
            self.note_races(write);
        }
    }

    /// For a dispatch that is known to touch these bytes.
    pub fn use_mapped_footprint(&mut self, footprint: &Footprint) {
        let time = self.mappings.time();
        for mapping in self.mappings.persistent.values_mut() {
            let id = mapping.mirror.allocation.id();
            footprint.runs(id).for_each(|run| mapping.add(run, false, Reach::Exact, time));
            footprint.written_runs(id).for_each(|run| mapping.add(run, true, Reach::Exact, time));
        }
    }

    /// The host now knows that the work up to this time is done. Call it before the checker does.
    pub fn settle_mappings(&mut self, time: u64) {
        self.find_races(|mapping| mapping.early_write(ALL, time));
        for mapping in self.mappings.persistent.values_mut() {
            // The device can also write in ways that are not followed, such as by an address.
            mapping.view.pull(ALL);
            mapping.retire(time);
        }
    }
}
