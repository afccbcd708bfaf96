//! Saves memory just before a dispatch first overwrites it, so that the dispatch can be run again.
//! It goes by chunks, so its cost follows what is written, however large the resources are.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use warpscope_commands::Dispatch;
use warpscope_engine::{AccessEvent, Launch, Place};
use warpscope_kernel::{Class, Site, SiteId};
use warpscope_memory::Allocation;

use super::race::RacePlan;
use super::runs::address_range;
use crate::snapshot::Snapshot;

const CHUNK_BYTES: usize = 64 << 10;
/// How far ahead a thread saves other chunks while it waits for one.
const CHUNKS_AHEAD: usize = 32;

#[derive(Default)]
struct Chunk {
    /// Some thread has begun to save it.
    is_claimed: AtomicBool,
    /// Its bytes as they were, or `None` if those were all zeros.
    old: OnceLock<Option<Box<[u8]>>>,
}

struct SavedAllocation {
    allocation: Arc<Allocation>,
    chunks: OnceLock<Box<[Chunk]>>,
}

/// The threads of a dispatch share this.
pub struct UndoLog {
    /// By site.
    logs: Vec<bool>,
    /// In order of their ids.
    allocations: Vec<SavedAllocation>,
    /// The engine's records of which bytes have been written.
    definedness: Snapshot,
}

impl UndoLog {
    /// Memory that the dispatch only writes needs no saving, since the next run writes the same
    /// places. That does not hold if `paths_may_vary` between runs, and then all writes are logged.
    pub fn new(
        dispatch: &Dispatch,
        launch: &Launch<'_>,
        plan: &RacePlan<'_>,
        paths_may_vary: bool,
    ) -> Self {
        let is_logged = |(site, &overwrites_input): (&Site, &bool)| {
            let access =
                site.access().filter(|a| !matches!(a.class, Class::Private | Class::Shared));
            overwrites_input
                || paths_may_vary && access.is_some_and(|access| access.kind.may_write())
        };
        let sites = plan.kernel.function.sites.iter().zip(&plan.overwrites_input);
        let logs: Vec<_> = sites.map(is_logged).collect();
        let is_needed = logs.contains(&true);
        let saved =
            |one: &Arc<_>| SavedAllocation { allocation: Arc::clone(one), chunks: OnceLock::new() };
        let mut allocations: Vec<_> =
            dispatch.allocations().filter(|_| is_needed).map(saved).collect();
        allocations.sort_by_key(|saved| saved.allocation.id());
        allocations.dedup_by_key(|saved| saved.allocation.id());
        let records = launch.written.iter().filter(|_| is_needed).map(|(_, record)| record);
        Self { logs, allocations, definedness: Snapshot::take(records) }
    }

    pub fn writer(&self) -> UndoWriter<'_> {
        UndoWriter { log: self, known: vec![(0, 0..0); self.logs.len()] }
    }

    /// No thread may be running. The log stays good for the next run.
    pub fn restore(&self) {
        let zeros = vec![0; CHUNK_BYTES];
        for saved in &self.allocations {
            for (number, chunk) in saved.chunks.get().into_iter().flatten().enumerate() {
                if let Some(old) = chunk.old.get() {
                    let bytes = saved.bytes_of(number);
                    saved
                        .allocation
                        .write(bytes.start, old.as_deref().unwrap_or(&zeros[..bytes.len()]));
                }
            }
        }
        self.definedness.restore();
    }
}

impl SavedAllocation {
    fn bytes_of(&self, chunk: usize) -> Range<usize> {
        chunk * CHUNK_BYTES..self.allocation.len().min((chunk + 1) * CHUNK_BYTES)
    }

    /// Returns once they are saved, by this thread or another. Threads often sweep memory side by
    /// side, so one that would have to wait saves the next chunks meanwhile.
    fn save(&self, numbers: Range<usize>) {
        let count = self.allocation.len().div_ceil(CHUNK_BYTES);
        let chunks = self.chunks.get_or_init(|| (0..count).map(|_| Chunk::default()).collect());
        let save = |number: usize| _ = chunks[number].old.get_or_init(|| self.read(number));
        for number in numbers.start..numbers.end.min(count) {
            let ahead = number..count.min(number + CHUNKS_AHEAD);
            let while_waiting = ahead.take_while(|_| chunks[number].old.get().is_none());
            while_waiting.filter(|&n| !chunks[n].is_claimed.swap(true, Relaxed)).for_each(save);
            save(number);
        }
    }

    fn read(&self, chunk: usize) -> Option<Box<[u8]>> {
        let bytes = self.bytes_of(chunk);
        let mut old = vec![0; bytes.len()].into_boxed_slice();
        self.allocation.read(bytes.start, &mut old);
        (old.iter().fold(0, |any, byte| any | byte) != 0).then_some(old)
    }
}

/// One thread's way into the log.
pub struct UndoWriter<'a> {
    log: &'a UndoLog,
    /// By site: an allocation's id, and chunks of it that are known to be saved.
    known: Vec<(u32, Range<usize>)>,
}

impl UndoWriter<'_> {
    #[inline(always)]
    pub fn logs(&self, site: SiteId) -> bool {
        self.log.logs[site.index()]
    }

    /// Before an event of a site that it logs takes effect.
    #[inline(never)]
    pub fn save(&mut self, event: &AccessEvent<'_>) {
        let Place::Allocation(allocation) = event.place else { return };
        let span = event.extents.last().map_or(0, |extent| extent.end as usize);
        let chunks = |first: u32, last: u32| {
            first as usize / CHUNK_BYTES..(last as usize + span).div_ceil(CHUNK_BYTES)
        };
        let (first, last) = warpscope_engine::widest(
            #[inline(always)]
            || address_range(event),
        );
        let (wanted, (id, known)) = (chunks(first, last), &mut self.known[event.site.index()]);
        if *id == allocation.id().0 && known.start <= wanted.start && wanted.end <= known.end {
            return;
        }
        let all = &self.log.allocations;
        let place = all.binary_search_by_key(&allocation.id(), |saved| saved.allocation.id());
        let saved = &all[place.expect("a dispatch reaches only its own allocations")];
        if wanted.len() > event.lanes.count() as usize {
            let addresses = event.lanes.lanes().map(|lane| event.address(lane));
            return addresses.for_each(|address| saved.save(chunks(address, address)));
        }
        saved.save(wanted.clone());
        let adjoins =
            *id == allocation.id().0 && wanted.start <= known.end && known.start <= wanted.end;
        *known =
            if adjoins { known.start.min(wanted.start)..known.end.max(wanted.end) } else { wanted };
        *id = allocation.id().0;
    }
}
