//! Follows a few workgroups closely: the lines that their subgroups ask for, the memory that they
//! reach, and where their atomics queue. All of it feeds estimates, and none the exact counts.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_engine::Batch;
use warpscope_kernel::SiteId;
use warpscope_memory::AllocationId;

use super::requests::{LINE_SECTORS, SECTOR_BYTES, most_alike, queueing};

const LINE_BYTES: u32 = LINE_SECTORS * SECTOR_BYTES;
/// A subgroup's trace ends after so many lines, and its trace of one site after so many.
const MOST_LINES: usize = 4096;
const MOST_SITE_LINES: usize = 1024;
const MOST_QUEUES: usize = 1 << 16;

/// What a request asks of one line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LineUse {
    pub line: u32,
    /// Of each sector.
    pub bytes: [u8; LINE_SECTORS as usize],
}

/// One subgroup's requests, in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stream {
    /// The index of each one's [`Reach`], and where its lines end.
    requests: Vec<(u32, u32)>,
    lines: Vec<LineUse>,
}

/// The part of one allocation that one site of a workgroup reached.
#[derive(Clone, Debug)]
pub(crate) struct Reach {
    pub site: SiteId,
    pub allocation: AllocationId,
    /// In lines. It covers the requests that the streams had no room for.
    pub span: Range<u32>,
    /// By subgroup: the lines in its stream.
    traced: Vec<usize>,
}

/// One workgroup's accesses to buffers and images.
#[derive(Clone, Debug)]
pub(crate) struct Trace {
    pub group: u64,
    pub streams: Vec<Stream>,
    pub reaches: Vec<Reach>,
    reach_of: FxHashMap<(SiteId, AllocationId), u32>,
}

/// The atomics in one queue.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct QueuedAtomics {
    pub turns: f64,
    pub batches: u64,
    last_batch: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Footprints {
    /// Of workgroups that share a batch, only the first is traced. A device would not put the
    /// others on the same multiprocessor.
    pub traces: Vec<Trace>,
    /// Of all workgroups in those batches.
    pub queues: FxHashMap<(AllocationId, u32), QueuedAtomics>,
}

impl LineUse {
    /// One bit for each sector.
    pub fn sectors(&self) -> u8 {
        self.bytes.iter().rev().fold(0, |bits, &bytes| bits << 1 | u8::from(bytes > 0))
    }
}

impl Stream {
    /// The index of a request's [`Reach`], and its lines.
    pub fn request(&self, nth: usize) -> Option<(usize, &[LineUse])> {
        let &(reach, end) = self.requests.get(nth)?;
        let start = nth.checked_sub(1).map_or(0, |before| self.requests[before].1);
        Some((reach as usize, &self.lines[start as usize..end as usize]))
    }

    pub fn len(&self) -> usize {
        self.requests.len()
    }

    pub fn requests(&self) -> impl Iterator<Item = (usize, &[LineUse])> {
        (0..).map_while(|nth| self.request(nth))
    }

    /// Adds bytes to the request whose lines begin at `first`.
    fn touch(&mut self, first: usize, mut at: u32, mut left: u32) {
        while left > 0 {
            let (line, bytes) = (at / LINE_BYTES, left.min(SECTOR_BYTES - at % SECTOR_BYTES));
            let known = self.lines[first..].iter().rposition(|it| it.line == line);
            let position = known.map_or(self.lines.len(), |known| first + known);
            self.lines
                .extend(known.is_none().then_some(LineUse { line, bytes: Default::default() }));
            let sum = &mut self.lines[position].bytes[(at % LINE_BYTES / SECTOR_BYTES) as usize];
            *sum = sum.saturating_add(bytes as u8);
            (at, left) = (at.wrapping_add(bytes), left - bytes);
        }
    }
}

impl Trace {
    pub(super) fn new(group: u64, subgroups: usize) -> Self {
        let streams = vec![Stream::default(); subgroups];
        Self { group, streams, reaches: Vec::new(), reach_of: FxHashMap::default() }
    }

    /// A request by one of the batch's subgroups.
    pub(super) fn add(
        &mut self,
        subgroup: usize,
        (site, allocation): (SiteId, AllocationId),
        extents: &[Range<u32>],
        addresses: &[u32],
    ) {
        let subgroups = self.streams.len();
        let Some(stream) = self.streams.get_mut(subgroup) else { return };
        let lines = || addresses.iter().map(|address| address / LINE_BYTES);
        let span = lines().min().unwrap_or(0)..lines().max().unwrap_or(0) + 1;
        let index = *self.reach_of.entry((site, allocation)).or_insert_with(|| {
            let traced = vec![0; subgroups];
            self.reaches.push(Reach { site, allocation, span: span.clone(), traced });
            self.reaches.len() as u32 - 1
        });
        let (reach, first) = (&mut self.reaches[index as usize], stream.lines.len());
        reach.span = reach.span.start.min(span.start)..reach.span.end.max(span.end);
        // A site's first request is always kept, so that late code is not left out.
        let traced = &mut reach.traced[subgroup];
        if *traced > 0 && (*traced >= MOST_SITE_LINES || first >= MOST_LINES) {
            return;
        }
        for extent in extents {
            for address in addresses {
                stream.touch(first, address.wrapping_add(extent.start), extent.len() as u32);
            }
        }
        *traced += stream.lines.len() - first;
        stream.requests.push((index, stream.lines.len() as u32));
    }
}

impl Footprints {
    /// So many neighbouring lines share a queue.
    pub(super) fn queue_up(
        &mut self,
        batch: &Batch,
        (allocation, queue_lines): (AllocationId, u32),
        addresses: &mut [u32],
    ) {
        let is_combined = queueing(most_alike(addresses), addresses) == 0.0;
        for lanes in addresses.chunk_by_mut(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES) {
            let key = (allocation, lanes[0] / LINE_BYTES / queue_lines);
            if self.queues.len() == MOST_QUEUES && !self.queues.contains_key(&key) {
                continue;
            }
            let queue = self.queues.entry(key).or_default();
            queue.turns += if is_combined { 1.0 } else { most_alike(lanes) as f64 };
            if queue.batches == 0 || queue.last_batch != batch.first_group {
                (queue.batches, queue.last_batch) = (queue.batches + 1, batch.first_group);
            }
        }
    }

    /// Traces stay in order of workgroup.
    pub fn add(&mut self, other: Self) {
        self.traces.extend(other.traces);
        self.traces.sort_by_key(|trace| trace.group);
        for (key, theirs) in other.queues {
            let mine = self.queues.entry(key).or_default();
            mine.turns += theirs.turns;
            mine.batches += theirs.batches;
        }
    }
}
