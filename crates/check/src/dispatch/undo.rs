//! Saves memory just before a dispatch first overwrites it, so that the dispatch can be run again.
//! It goes by chunks, so its cost follows what is written, however large the resources are.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use warpscope_commands::Dispatch;
use warpscope_engine::{AccessEvent, Launch, Place};
use warpscope_kernel::{Class, Kernel, Site, SiteId};
use warpscope_memory::{Allocation, BufferRange};

use super::race::RacePlan;
use super::runs::address_range;
use crate::snapshot::Snapshot;

/// Small, since the first workgroup runs alone and may stride over all of a buffer.
const CHUNK_BYTES: usize = 4 << 10;
/// The table of chunks is allocated in blocks, so that a large allocation costs little to start.
const BLOCK_CHUNKS: usize = 256;
/// The records of written bytes are saved whole, so those of large ranges are not. What a run wrote
/// there before it was cancelled then counts as written from the start.
const MOST_RECORD_BYTES: u64 = 4 << 20;

/// A chunk as it was, or `None` if that was all zeros.
type Chunk = OnceLock<Option<Box<[u8]>>>;
type LazyTable<T> = OnceLock<Box<[T]>>;

struct SavedAllocation {
    allocation: Arc<Allocation>,
    blocks: LazyTable<LazyTable<Chunk>>,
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
        plan: &RacePlan,
        paths_may_vary: bool,
    ) -> Self {
        let is_logged = |(site, &overwrites_input): (&Site, &bool)| {
            overwrites_input || paths_may_vary && writes_allocation(site)
        };
        let sites = plan.kernel.function.sites.iter().zip(&plan.overwrites_input);
        let logs: Vec<_> = sites.map(is_logged).collect();
        let is_needed = logs.contains(&true);
        let record_of = |range: &BufferRange| {
            let (_, record) = launch
                .written
                .iter()
                .find(|(bound, _)| bound.allocation.id() == range.allocation.id())?;
            Some(BufferRange { allocation: record.clone(), ..range.clone() })
        };
        let writable = dispatch.writable_ranges().filter(|_| is_needed);
        let (mut records, mut total): (Vec<_>, _) = (writable.filter_map(record_of).collect(), 0);
        records.sort_by_key(|record| record.len);
        records.retain(|record| {
            total += u64::from(record.len);
            total <= MOST_RECORD_BYTES
        });
        Self::with(dispatch, logs, &records)
    }

    /// Logs every write, for runs in other orders. Those keep no record of the bytes they write.
    pub fn of_all_writes(dispatch: &Dispatch, kernel: &Kernel) -> Self {
        Self::with(dispatch, kernel.function.sites.iter().map(writes_allocation).collect(), &[])
    }

    fn with(dispatch: &Dispatch, logs: Vec<bool>, records: &[BufferRange]) -> Self {
        let is_needed = logs.contains(&true);
        let saved =
            |one: &Arc<_>| SavedAllocation { allocation: Arc::clone(one), blocks: OnceLock::new() };
        let mut allocations: Vec<_> =
            dispatch.allocations().filter(|_| is_needed).map(saved).collect();
        allocations.sort_by_key(|saved| saved.allocation.id());
        allocations.dedup_by_key(|saved| saved.allocation.id());
        Self { logs, allocations, definedness: Snapshot::of_ranges(records) }
    }

    /// The chunks that it has saved, as they are now.
    pub fn overwritten(&self) -> Snapshot {
        let ranges = self.allocations.iter().flat_map(|saved| {
            let whole = BufferRange::whole(saved.allocation.clone());
            let parts = saved.chunks().map(|(bytes, _)| bytes.start as u32..bytes.end as u32);
            parts.filter_map(move |bytes| whole.within(bytes))
        });
        Snapshot::of_ranges(&ranges.collect::<Vec<_>>())
    }

    pub fn writer(&self) -> UndoWriter<'_> {
        UndoWriter { log: self, known: vec![(0, 0..0); self.logs.len()] }
    }

    /// No thread may be running. The log stays good for the next run.
    pub fn restore(&self) {
        self.allocations.iter().for_each(SavedAllocation::restore);
        self.definedness.restore();
    }
}

impl SavedAllocation {
    fn bytes_of(&self, chunk: usize) -> Range<usize> {
        chunk * CHUNK_BYTES..self.allocation.len().min((chunk + 1) * CHUNK_BYTES)
    }

    /// Another thread that is about to write one of them waits until it has been read.
    fn save(&self, numbers: Range<usize>) {
        let count = self.allocation.len().div_ceil(CHUNK_BYTES);
        let blocks = self.blocks.get_or_init(|| empty_table(count.div_ceil(BLOCK_CHUNKS)));
        for number in numbers.start..numbers.end.min(count) {
            let block = blocks[number / BLOCK_CHUNKS].get_or_init(|| empty_table(BLOCK_CHUNKS));
            block[number % BLOCK_CHUNKS].get_or_init(|| self.read(number));
        }
    }

    fn read(&self, chunk: usize) -> Option<Box<[u8]>> {
        let (bytes, mut room) = (self.bytes_of(chunk), [0; CHUNK_BYTES]);
        let old = &mut room[..bytes.len()];
        self.allocation.read(bytes.start, old);
        (old.iter().fold(0, |any, byte| any | byte) != 0).then(|| old.into())
    }

    /// Those that are saved: where each lies, and what it held unless that was zeros.
    fn chunks(&self) -> impl Iterator<Item = (Range<usize>, Option<&[u8]>)> {
        let blocks = self.blocks.get().into_iter().flatten().enumerate();
        let all = blocks.flat_map(|(block, chunks)| {
            (block * BLOCK_CHUNKS..).zip(chunks.get().into_iter().flatten())
        });
        all.filter_map(|(number, chunk)| {
            chunk.get().map(|old| (self.bytes_of(number), old.as_deref()))
        })
    }

    fn restore(&self) {
        for (bytes, old) in self.chunks() {
            self.allocation.write(bytes.start, old.unwrap_or(&[0; CHUNK_BYTES][..bytes.len()]));
        }
    }
}

fn writes_allocation(site: &Site) -> bool {
    let access = site.access().filter(|it| !matches!(it.class, Class::Private | Class::Shared));
    access.is_some_and(|access| access.kind.may_write())
}

fn empty_table<T>(length: usize) -> Box<[OnceLock<T>]> {
    (0..length).map(|_| OnceLock::new()).collect()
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
