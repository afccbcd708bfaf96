//! What a dispatch's buffers and images ask of the last-level cache and of device memory.
//!
//! Regular accesses fetch each byte from memory once, however many workgroups want it, and again
//! if a workgroup comes back to it too late. Scattered ones
//! hit the last-level cache by the share that it holds of the data in use at one time.

use std::collections::BTreeMap;
use std::ops::Range;

use warpscope_memory::AllocationId;

use super::l1::{self, Flow};
use super::{Bounds, Loads};
use crate::Operation;
use crate::cost::Unit;
use crate::counts::{Counts, ratio};
use crate::sampling::Observed;
use crate::subject::Subject;
use crate::watch::{LINE_SECTORS, SECTOR_BYTES};

const LINE: f64 = (LINE_SECTORS * SECTOR_BYTES) as f64;
const MIB: f64 = (1 << 20) as f64;

/// One site's use of one allocation, over the whole dispatch.
#[derive(Default)]
struct Use {
    flow: Flow,
    is_load: bool,
    /// The share of its sectors that are at irregular places.
    scattered: f64,
    /// In lines: what all workgroups reach, and the sum over those that were traced.
    span: Option<Range<u32>>,
    spans: f64,
    traces: f64,
}

type Uses = BTreeMap<AllocationId, BTreeMap<usize, Use>>;

/// How much memory is in use, in bytes.
#[derive(Default)]
struct WorkingSets {
    /// By the whole dispatch.
    all: f64,
    /// By the workgroups that run at once, and by the scattered accesses of one.
    device: f64,
    workgroup: f64,
}

pub(super) fn loads(subject: &Subject, observed: &Observed) -> Loads {
    let (timing, uses) = (&subject.timing, uses(subject, observed));
    let sets = working_sets(subject, observed.workgroups, &uses);
    let capacity = timing.cache_mib * MIB;
    // Data that fits is taken to be in the cache already, from the commands before.
    let cold = (sets.all / capacity - 1.0).clamp(0.0, 1.0);
    let beyond = |capacity: f64, bytes: f64| ratio(bytes - capacity, bytes).max(0.0);
    let untranslated = beyond(timing.translation_mib * MIB, sets.workgroup);
    let mut sites = vec![Bounds::default(); subject.ports.len()];
    let (mut to_cache, mut to_memory) = (0.0, 0.0);
    for uses in uses.values() {
        let first_shares = [false, true].map(|loads| first_share(uses, loads));
        for (&site, Use { flow, is_load, scattered, .. }) in uses {
            let evicted = scattered * beyond(capacity, sets.device);
            let again = if sets.device > capacity {
                ratio(flow.refetched_bytes, flow.memory_bytes)
            } else {
                0.0
            };
            let first =
                (1.0 - evicted) * (cold * first_shares[usize::from(*is_load)] + again).min(1.0);
            let far_bytes = match is_load {
                true => flow.fetches * timing.scattered_sector_bytes,
                false => 2.0 * flow.fetches * timing.scattered_sector_bytes,
            };
            let filled = flow.partial_sectors * f64::from(SECTOR_BYTES);
            let memory_bytes = evicted * far_bytes + first * (flow.memory_bytes + filled);
            // Such a sector is written again once the rest of it has come.
            let cache_bytes = flow.cache_bytes + cold * filled * timing.cache_store_cost;
            let busy = &mut sites[site].busy;
            busy[Unit::Ports as usize] += scattered
                * untranslated
                * flow.fetches
                * timing.translation_cycles
                * timing.cycle();
            busy[Unit::Cache as usize] += cache_bytes * subject.cache_seconds_per_byte();
            busy[Unit::Memory as usize] += memory_bytes / timing.memory_gb_per_second * 1e-9;
            if *is_load || subject.kernel.facts.result_used.get(site) == Some(&true) {
                to_cache += flow.waits;
                // A request waits for memory if any of its lines does.
                to_memory += flow.waits
                    * ((evicted + first) * ratio(flow.fetches, flow.waits).max(1.0)).min(1.0);
            }
        }
    }
    // Loads that are in flight together wait for the slowest of them.
    let trips = trips(subject, &observed.counts);
    let further = |requests: f64, cycles: f64| ratio(requests, trips).min(1.0) * cycles.max(0.0);
    let trip_cycles = timing.l1_latency_cycles
        + further(to_cache, timing.cache_latency_cycles - timing.l1_latency_cycles)
        + further(to_memory, timing.memory_latency_cycles - timing.cache_latency_cycles);
    Loads { sites, spills: Vec::new(), trip_cycles }
}

/// Sums the flows of the traces, and scales each site's up to all its requests.
fn uses(subject: &Subject, observed: &Observed) -> Uses {
    let (mut uses, mut traced) = (Uses::new(), vec![0.0; subject.ports.len()]);
    for (trace, flows) in l1::replay(subject, observed) {
        for (reach, flow) in trace.reaches.iter().zip(flows) {
            let sum =
                uses.entry(reach.allocation).or_default().entry(reach.site.index()).or_default();
            sum.flow.add(&flow, 1.0);
            sum.span = hull(sum.span.iter().chain([&reach.span]));
            sum.spans += reach.span.len() as f64;
            sum.traces += 1.0;
            traced[reach.site.index()] += flow.sectors;
        }
    }
    for (&site, sum) in uses.values_mut().flatten() {
        let traffic = &observed.counts.sites[site].traffic;
        let flow = std::mem::take(&mut sum.flow);
        sum.flow.add(&flow, ratio(traffic.units, traced[site]));
        sum.is_load = subject.ports[site].is_some_and(|port| port.operation == Operation::Load);
        sum.scattered = ratio(traffic.scattered, traffic.units);
    }
    uses
}

fn hull<'a>(spans: impl Iterator<Item = &'a Range<u32>>) -> Option<Range<u32>> {
    spans.cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// The bytes from the first line that these reach to the last.
fn span_bytes<'a>(uses: impl Iterator<Item = &'a Use>) -> f64 {
    hull(uses.filter_map(|it| it.span.as_ref())).map_or(0.0, |span| span.len() as f64 * LINE)
}

/// The share of an allocation's loads, or of its stores, that are the first to reach their bytes.
fn first_share(uses: &BTreeMap<usize, Use>, loads: bool) -> f64 {
    let uses = || uses.values().filter(|it| it.is_load == loads);
    ratio(span_bytes(uses()), uses().map(|it| it.flow.memory_bytes).sum()).min(1.0)
}

fn working_sets(subject: &Subject, workgroups: u64, uses: &Uses) -> WorkingSets {
    let places = subject.calculator.multiprocessor.count * subject.occupancy.resident_workgroups;
    let running = ratio(places.into(), workgroups as f64).min(1.0);
    let mut sets = WorkingSets::default();
    for uses in uses.values() {
        let wanted = uses.values().map(|it| it.flow.memory_bytes).sum();
        let touched = span_bytes(uses.values()).min(wanted);
        let scattered = uses.values().map(|it| it.scattered * it.spans / it.traces * LINE);
        let own = scattered.fold(0.0, f64::max);
        sets.all += touched;
        sets.workgroup += own;
        sets.device += (own + running * touched).min(touched);
    }
    sets
}

/// How often a subgroup waited for buffer or image memory.
fn trips(subject: &Subject, counts: &Counts) -> f64 {
    let blocks = subject.code.blocks.iter();
    let each = blocks.map(|block| block.charges.iter().map(|it| it.delay.trips).sum::<f64>());
    each.zip(&counts.blocks).map(|(trips, block)| trips * block.subgroups).sum()
}
