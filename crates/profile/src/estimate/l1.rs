//! Plays the followed workgroups through the first-level cache of one multiprocessor.
//!
//! As many as are resident share the cache, and their subgroups take turns with one request each.
//! So a workgroup finds what the others fetched, and loses lines to them. The followed workgroups
//! are far apart in the dispatch, as are those that a device gives to one multiprocessor.

use rustc_hash::FxHashMap;
use warpscope_memory::AllocationId;

use crate::counts::sums;
use crate::subject::Subject;
use crate::watch::{LINE_SECTORS, LineUse, Port, SECTOR_BYTES, Trace};
use crate::{Memory, Operation, scatter};

const SECTOR: f64 = SECTOR_BYTES as f64;
const WAYS: usize = 8;
/// A store of up to so many lines merges with the next one, if that has the same lines.
const MERGED_LINES: usize = 4;

sums! {
    /// What became of the traced requests of one site to one allocation.
    Flow {
        sectors,
        lines,
        requests,
        /// Requests that wait for the last-level cache.
        waits,
        /// Lines that are asked of the last-level cache, and what they cost it in bytes of loads.
        fetches,
        cache_bytes,
        /// What device memory would move if the last-level cache held nothing.
        memory_bytes,
        /// The same for stores that leave part of a sector, which has to be read first.
        partial_bytes,
    }
}

#[derive(Clone, Copy, Default)]
struct Way {
    tag: u64,
    sectors: u8,
    /// The rounds of its last use and of its last fetch.
    used: u32,
    fetched: u32,
}

struct Cache<'a> {
    subject: &'a Subject,
    sets: Vec<[Way; WAYS]>,
    round: u32,
}

/// The flow of each reach of each trace.
pub(super) fn replay(subject: &Subject, traces: &[Trace], workgroups: u64) -> Vec<Vec<Flow>> {
    let each = workgroups.div_ceil(subject.calculator.multiprocessor.count.into()).max(1);
    let resident = each.min(subject.occupancy.resident_workgroups.into()) as usize;
    let mut flows = Vec::new();
    for traces in traces.chunks(each.min(traces.len().max(1) as u64) as usize) {
        // Fewer traces than resident workgroups get only their share of the cache.
        let wave = resident.min(traces.len());
        let mut cache = Cache::new(subject, wave as f64 / resident as f64);
        let mut own: Vec<_> = traces.chunks(wave).flat_map(|wave| cache.play(wave)).collect();
        if traces.len() > wave {
            // The first wave finds the cache empty, and stands only for other first waves.
            let later = (each - wave as u64) as f64 / (traces.len() - wave) as f64;
            own[..wave].iter_mut().flatten().for_each(|flow| flow.add(&flow.clone(), 1.0 / later - 1.0));
        }
        flows.append(&mut own);
    }
    flows
}

impl<'a> Cache<'a> {
    fn new(subject: &'a Subject, share: f64) -> Self {
        let lines = subject.timing.l1_kib * 1024.0 * share / (SECTOR * f64::from(LINE_SECTORS));
        let sets = vec![Default::default(); (lines as usize / WAYS).max(1)];
        Self { subject, sets, round: 1 }
    }

    /// Runs workgroups that are resident together.
    fn play(&mut self, wave: &[Trace]) -> Vec<Vec<Flow>> {
        let mut flows: Vec<_> = wave.iter().map(|it| vec![Flow::default(); it.reaches.len()]).collect();
        for nth in 0.. {
            let mut has_ended = true;
            self.round += 1;
            for (trace, flows) in wave.iter().zip(&mut flows) {
                for stream in &trace.streams {
                    let Some((reach, lines)) = stream.request(nth) else { continue };
                    has_ended = false;
                    let flow = &mut flows[reach];
                    flow.requests += 1.0;
                    flow.lines += lines.len() as f64;
                    flow.sectors += lines.iter().map(|it| sector_count(it.sectors())).sum::<f64>();
                    let (port, allocation) = self.target(trace, reach);
                    let is_merged = |(next, others): (usize, &[LineUse])| {
                        let (next, memory) = self.target(trace, next);
                        (next.operation, next.memory, memory) == (Operation::Store, Memory::Buffer, allocation)
                            && lines.iter().map(|it| it.line).eq(others.iter().map(|it| it.line))
                    };
                    match port.operation {
                        Operation::Load => self.load((port, allocation), lines, flow),
                        Operation::Store if lines.len() <= MERGED_LINES && stream.request(nth + 1).is_some_and(is_merged) => {}
                        _ => self.write_through(lines, flow),
                    }
                }
            }
            if has_ended {
                break;
            }
        }
        wave.iter().zip(&mut flows).for_each(|(trace, flows)| self.write_back(trace, flows));
        flows
    }

    fn target(&self, trace: &Trace, reach: usize) -> (Port, AllocationId) {
        let reach = &trace.reaches[reach];
        let port = self.subject.ports[reach.site.index()].expect("only sites with ports are traced");
        (port, reach.allocation)
    }

    fn load(&mut self, (port, allocation): (Port, AllocationId), lines: &[LineUse], flow: &mut Flow) {
        let (round, fetch_bytes, mut waits) = (self.round, self.subject.timing.fetch_bytes, false);
        for line in lines {
            let way = self.find(allocation, line.line);
            let held = if port.is_coherent { 0 } else { way.sectors };
            let missing = line.sectors() & !held;
            if missing != 0 {
                (way.sectors, way.fetched) = (held | missing, round);
                let granules = |sectors: u8| granules(sectors, fetch_bytes);
                flow.fetches += 1.0;
                flow.memory_bytes += (granules(held | missing) - granules(held)) * fetch_bytes;
                // The texture unit asks for each part of a line by itself.
                flow.cache_bytes += match port.memory {
                    Memory::Image => granules(missing) * fetch_bytes,
                    _ => (sector_count(missing) * SECTOR).max(fetch_bytes),
                };
            }
            // A line that was asked for in this round has not come yet.
            waits |= way.fetched == round;
        }
        flow.waits += f64::from(waits);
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

    /// Stores and atomics all go on to the last-level cache.
    fn write_through(&self, lines: &[LineUse], flow: &mut Flow) {
        let timing = &self.subject.timing;
        let bytes = |line: &LineUse| (sector_count(line.sectors()) * SECTOR).max(timing.fetch_bytes);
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
        let writes = |it: &&crate::watch::Reach| {
            self.subject.ports[it.site.index()].is_some_and(|port| port.operation != Operation::Load)
        };
        let written: Vec<_> = trace.reaches.iter().filter(writes).map(|it| it.allocation).collect();
        for (reach, lines) in trace.streams.iter().flat_map(|it| (0..).map_while(|nth| it.request(nth))) {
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
            let moved = (sectors * SECTOR).max(self.subject.timing.fetch_bytes);
            match (0..bytes.len()).filter(is_partial).count() {
                0 => flow.memory_bytes += moved,
                partial => flow.partial_bytes += moved + partial as f64 * SECTOR,
            }
        }
    }
}

fn sector_count(sectors: u8) -> f64 {
    sectors.count_ones().into()
}

/// How many of a line's aligned parts of this size hold one of the sectors.
fn granules(sectors: u8, bytes: f64) -> f64 {
    let size = (bytes / SECTOR) as usize;
    let has_one = |&first: &usize| sectors >> first & ((1 << size) - 1) != 0;
    (0..LINE_SECTORS as usize).step_by(size).filter(has_one).count() as f64
}
