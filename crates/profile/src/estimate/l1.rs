//! Plays the followed workgroups through the first-level cache of one multiprocessor.
//!
//! As many as are resident share the cache, and their subgroups take turns with a few requests each.
//! So a workgroup finds what the others fetched, and loses lines to them.

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_memory::AllocationId;

use crate::counts::sums;
use crate::sampling::Observed;
use crate::subject::Subject;
use crate::watch::{LINE_SECTORS, LineUse, Port, SECTOR_BYTES, Stream, Trace};
use crate::{Memory, Operation, scatter};

const SECTOR: f64 = SECTOR_BYTES as f64;
const WAYS: usize = 8;
/// The requests that a subgroup makes in one turn.
const TURN: usize = 4;
/// A store of up to so many lines merges with the next one, if that has the same lines.
const MERGED_LINES: usize = 4;

sums! {
    /// What became of the traced requests of one site to one allocation.
    Flow {
        sectors,
        /// Requests that wait for the last-level cache.
        waits,
        /// Lines that are asked of the last-level cache, and what they cost it in bytes of loads.
        fetches,
        cache_bytes,
        /// What device memory would move if the last-level cache held nothing.
        memory_bytes,
        /// The part of that which the same workgroup fetched too long ago for that cache to hold it.
        refetched_bytes,
        /// Sectors of which a workgroup writes only part, so that the rest has to be read first.
        partial_sectors,
    }
}

#[derive(Clone, Copy, Default)]
struct Way {
    tag: u64,
    sectors: u8,
    /// The rounds of its last use and of its last fetch.
    used: u32,
    fetched: u32,
    /// The last turn that had to wait for it.
    waited: u32,
}

struct Cache<'a> {
    subject: &'a Subject,
    sets: Vec<[Way; WAYS]>,
    /// A round gives every subgroup a turn.
    round: u32,
    turn: u32,
    /// The workgroup whose turn it is.
    group: u64,
    /// The bytes that have passed it, and how many may before the last-level cache loses the first.
    passed: f64,
    horizon: f64,
    /// By workgroup and line: the sectors that it has fetched, and `passed` at the last fetch.
    history: FxHashMap<(u64, AllocationId, u32), (u8, f64)>,
}

/// Each followed workgroup's trace, with the flow of each of its reaches.
pub(super) fn replay<'a>(subject: &Subject, observed: &'a Observed) -> Vec<(&'a Trace, Vec<Flow>)> {
    let visits = observed.followed.visits.iter().map(|visit| traces_of(subject, observed, visit));
    let visits: Vec<_> = visits.filter(|visit| !visit.is_empty()).collect();
    let each = observed.workgroups.div_ceil(subject.calculator.multiprocessor.count.into());
    let resident = each.min(subject.occupancy.resident_workgroups.into()).max(1) as usize;
    let wave = visits.iter().map(Vec::len).max().unwrap_or(1).min(resident);
    // Fewer traces than resident workgroups get only their share of the cache.
    let empty = || Cache::new(subject, wave as f64 / resident as f64);
    let (mut cache, mut flows) = (empty(), Vec::new());
    for (nth, visit) in visits.iter().enumerate() {
        let is_whole = visit.len() as u64 >= each;
        if is_whole && nth > 0 {
            cache = empty();
        }
        let mut own: Vec<_> = visit.chunks(wave).flat_map(|wave| cache.play(wave)).collect();
        if !is_whole && nth == 0 {
            // It finds the cache empty, and must not count for more than a real start does.
            let weight = (visits.iter().map(Vec::len).sum::<usize>() as f64 / each as f64).min(1.0);
            own.iter_mut().flatten().for_each(|flow| flow.add(&flow.clone(), weight - 1.0));
        }
        flows.extend(visit.iter().copied().zip(own));
    }
    flows
}

/// A trace stands for all workgroups of its batch.
fn traces_of<'a>(subject: &Subject, observed: &'a Observed, groups: &[u64]) -> Vec<&'a Trace> {
    let (traces, batch) = (&observed.footprints.traces, subject.kernel.geometry.groups_per_batch);
    let trace = |&group: &u64| {
        let before = &traces[..traces.partition_point(|trace| trace.group <= group)];
        before.last().filter(|trace| group - trace.group < batch.into())
    };
    groups.iter().filter_map(trace).collect()
}

impl<'a> Cache<'a> {
    fn new(subject: &'a Subject, share: f64) -> Self {
        let lines = subject.timing.l1_kib * 1024.0 * share / (SECTOR * f64::from(LINE_SECTORS));
        let sets = vec![Default::default(); (lines as usize / WAYS).max(1)];
        let multiprocessors = f64::from(subject.calculator.multiprocessor.count);
        let horizon = subject.timing.cache_mib * f64::from(1 << 20) * share / multiprocessors;
        Self {
            subject,
            sets,
            round: 1,
            turn: 0,
            group: 0,
            passed: 0.0,
            horizon,
            history: FxHashMap::default(),
        }
    }

    /// Runs workgroups that are resident together.
    fn play(&mut self, wave: &[&Trace]) -> Vec<Vec<Flow>> {
        let mut flows: Vec<_> =
            wave.iter().map(|it| vec![Flow::default(); it.reaches.len()]).collect();
        self.history.clear();
        let longest = wave.iter().flat_map(|trace| &trace.streams).map(Stream::len).max();
        for first in (0..longest.unwrap_or(0)).step_by(TURN) {
            self.round += 1;
            for (trace, flows) in wave.iter().zip(&mut flows) {
                for stream in &trace.streams {
                    (self.turn, self.group) = (self.turn + 1, trace.group);
                    (first..first + TURN).for_each(|nth| self.request(trace, stream, nth, flows));
                }
            }
        }
        wave.iter().zip(&mut flows).for_each(|(trace, flows)| self.write_back(trace, flows));
        flows
    }

    fn request(&mut self, trace: &Trace, stream: &Stream, nth: usize, flows: &mut [Flow]) {
        let Some((reach, lines)) = stream.request(nth) else { return };
        let ((port, allocation), flow) = (self.target(trace, reach), &mut flows[reach]);
        flow.sectors += lines.iter().map(|it| sector_count(it.sectors())).sum::<f64>();
        let joins = |(next, others): (usize, &[LineUse])| {
            let (next, theirs) = self.target(trace, next);
            (next.operation, next.memory, theirs) == (Operation::Store, Memory::Buffer, allocation)
                && lines.len() <= MERGED_LINES
                && lines.iter().map(|it| it.line).eq(others.iter().map(|it| it.line))
        };
        match port.operation {
            Operation::Load => self.load((port, allocation), lines, flow),
            Operation::Store if stream.request(nth + 1).is_some_and(joins) => {}
            _ => {
                self.passed +=
                    lines.iter().map(|it| sector_count(it.sectors()) * SECTOR).sum::<f64>();
                self.write_through(port, lines, flow);
            }
        }
    }

    fn target(&self, trace: &Trace, reach: usize) -> (Port, AllocationId) {
        let reach = &trace.reaches[reach];
        let port =
            self.subject.ports[reach.site.index()].expect("only sites with ports are traced");
        (port, reach.allocation)
    }

    fn load(
        &mut self,
        (port, allocation): (Port, AllocationId),
        lines: &[LineUse],
        flow: &mut Flow,
    ) {
        let (round, fetch_bytes, mut waits) = (self.round, self.subject.timing.fetch_bytes, false);
        let turn = self.turn;
        for line in lines {
            let way = self.find(allocation, line.line);
            let held = if port.is_coherent { 0 } else { way.sectors };
            // The texture unit fetches whole granules.
            let is_image = port.memory == Memory::Image;
            let granules = |sectors: u8| granules(sectors, fetch_bytes);
            let missing = if is_image { granules(line.sectors()) } else { line.sectors() } & !held;
            if missing != 0 {
                (way.sectors, way.fetched) = (held | missing, round);
                flow.fetches += 1.0;
                flow.memory_bytes += sector_count(granules(missing) & !granules(held)) * SECTOR;
                flow.cache_bytes += (sector_count(missing) * SECTOR).max(fetch_bytes);
            }
            // A line that was asked for in this round has not come yet.
            if missing != 0 || way.fetched == round && way.waited != turn {
                (waits, way.waited) = (true, turn);
            }
            if missing != 0 {
                flow.refetched_bytes += self.refetched((allocation, line.line), missing);
            }
        }
        flow.waits += f64::from(waits) * port.kept;
    }

    /// Notes a fetch, and gives its bytes that the workgroup had before, but beyond the horizon.
    fn refetched(&mut self, (allocation, line): (AllocationId, u32), sectors: u8) -> f64 {
        let (known, then) = self.history.entry((self.group, allocation, line)).or_default();
        let lost = if self.passed - *then > self.horizon { *known & sectors } else { 0 };
        self.passed += sector_count(sectors & !*known | lost) * SECTOR;
        (*known, *then) = (*known | sectors, self.passed);
        sector_count(lost) * SECTOR
    }

    /// The line's place, which the one that was used longest ago gives up if need be.
    fn find(&mut self, allocation: AllocationId, line: u32) -> &mut Way {
        let (tag, sets) = (u64::from(allocation.0) << 32 | u64::from(line), self.sets.len());
        let set = &mut self.sets[(scatter(line.into()) >> 32) as usize % sets];
        let way = set.iter_mut().min_by_key(|way| if way.tag == tag { 0 } else { way.used + 1 });
        let way = way.expect("a set has ways");
        *way = Way { tag, used: self.round, ..if way.tag == tag { *way } else { Way::default() } };
        way
    }

    /// Stores and atomics all go on to the last-level cache, one instruction at a time.
    fn write_through(&self, port: Port, lines: &[LineUse], flow: &mut Flow) {
        let timing = &self.subject.timing;
        let is_plain = port.memory == Memory::Image || self.subject.map().subgroups() == 1;
        let partial = if is_plain { 1.0 } else { timing.partial_store_cost };
        let instructions = f64::from(port.instructions);
        let bytes = |line: &LineUse| {
            // Elements so wide that they take several instructions give each lane its own sector.
            let lanes =
                line.bytes.iter().map(|&it| f64::from(it)).sum::<f64>() / f64::from(port.bytes);
            let cost = |bytes: &u8| match u32::from(*bytes) {
                0 => 0.0,
                SECTOR_BYTES.. => 1.0,
                _ => partial,
            };
            let sectors = match port.instructions {
                1 => line.bytes.iter().map(cost).sum(),
                _ => lanes * partial,
            };
            (sectors * SECTOR).max(timing.fetch_bytes) * instructions
        };
        flow.waits += 1.0;
        flow.fetches += lines.len() as f64;
        flow.cache_bytes += lines.iter().map(bytes).sum::<f64>() * timing.cache_store_cost;
    }

    /// A workgroup's stores to one line merge in the last-level cache, and reach memory together.
    fn write_back(&self, trace: &Trace, flows: &mut [Flow]) {
        #[derive(Default)]
        struct Written {
            reach: Option<usize>,
            bytes: [u8; LINE_SECTORS as usize],
            loaded: u8,
        }
        let mut all = FxHashMap::<_, Written>::default();
        let targets = (0..trace.reaches.len()).map(|reach| self.target(trace, reach));
        let written: FxHashSet<_> =
            targets.filter(|it| it.0.operation != Operation::Load).map(|it| it.1).collect();
        for (reach, lines) in trace.streams.iter().flat_map(Stream::requests) {
            let (port, allocation) = self.target(trace, reach);
            for line in lines.iter().filter(|_| written.contains(&allocation)) {
                let written = all.entry((allocation, line.line)).or_default();
                if port.operation == Operation::Load {
                    written.loaded |= line.sectors();
                    continue;
                }
                written.reach.get_or_insert(reach);
                for (sum, bytes) in written.bytes.iter_mut().zip(line.bytes) {
                    *sum = sum.saturating_add(bytes);
                }
            }
        }
        for Written { reach, bytes, loaded } in all.into_values() {
            let Some(flow) = reach.map(|reach| &mut flows[reach]) else { continue };
            let sectors = bytes.iter().filter(|&&bytes| bytes > 0).count() as f64;
            let is_partial = |&sector: &usize| {
                (1..SECTOR_BYTES as u8).contains(&bytes[sector]) && loaded >> sector & 1 == 0
            };
            flow.memory_bytes += (sectors * SECTOR).max(self.subject.timing.fetch_bytes);
            flow.partial_sectors += (0..bytes.len()).filter(is_partial).count() as f64;
        }
    }
}

fn sector_count(sectors: u8) -> f64 {
    sectors.count_ones().into()
}

/// All sectors of the line's aligned parts of this size that hold one of these.
fn granules(sectors: u8, bytes: f64) -> u8 {
    let size = 1 << (bytes / SECTOR).log2().round() as usize;
    let parts = (0..LINE_SECTORS).step_by(size).map(|first| ((1 << size) - 1) << first & 15);
    parts.filter(|part| part & sectors != 0).sum()
}
