//! From what a dispatch did to the time that it asks of each part of a device.

use crate::cost::{Cost, UNITS, Unit};
use crate::counts::{Counts, SiteCounts, ratio};
use crate::sampling::Observed;
use crate::subject::Subject;
use crate::timeline::Launch;
use crate::watch::{SECTOR_BYTES, WorkgroupRecord};
use crate::{Memory, Operation};

const SECTOR: f64 = SECTOR_BYTES as f64;

/// The time that each limit would take by itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bounds {
    pub launch: f64,
    pub latency: f64,
    /// By [`Unit`].
    pub busy: [f64; UNITS],
}

/// Where a dispatch's requests are served.
pub(crate) struct Caches {
    /// By site: the bytes that pass the last-level cache, and those that cost device memory.
    pub cache_bytes: Vec<f64>,
    pub memory_bytes: Vec<f64>,
    /// The mean wait for buffer or image memory.
    pub trip_cycles: f64,
}

pub(crate) struct Estimate {
    pub launch: Launch,
    pub bounds: Bounds,
    pub caches: Caches,
    /// The longest life of a workgroup that never waits for a unit.
    pub longest_seconds: f64,
}

pub(crate) fn estimate(subject: &Subject, observed: &Observed) -> Estimate {
    let (timing, workgroups) = (&subject.timing, observed.workgroups as f64);
    let caches = caches(subject, observed);
    let cycle = 1e-9 / timing.clock_ghz;
    let subgroups = f64::from(subject.map().subgroups());
    let overhead = timing.workgroup_cycles + timing.workgroup_cycles_per_subgroup * subgroups;
    // The seconds of the last-level cache and of memory for each sector requested.
    let per_sector = |loads: bool| {
        let sites =
            || global_sites(subject, &observed.counts).filter(|&(_, is_load, _)| is_load == loads);
        let sectors: f64 = sites().map(|(_, _, site)| site.traffic.units).sum();
        let each = |bytes: &[f64], rate: f64| {
            ratio(sites().map(|(site, ..)| bytes[site]).sum(), sectors * rate * 1e9)
        };
        [
            each(&caches.cache_bytes, timing.cache_gb_per_second),
            each(&caches.memory_bytes, timing.memory_gb_per_second),
        ]
    };
    let (load, store) = (per_sector(true), per_sector(false));
    let atomics =
        ratio(hottest_line_turns(subject, observed) * timing.atomic_ns * 1e-9, workgroups);
    let cost = |WorkgroupRecord { life, demand, .. }: &WorkgroupRecord| {
        let mut busy = [0.0; UNITS];
        busy[Unit::Issue as usize] = demand.issue_cycles * cycle;
        busy[Unit::Ports as usize] = demand.port_cycles * cycle;
        busy[Unit::Cache as usize] = demand.loaded * load[0] + demand.stored * store[0];
        busy[Unit::Memory as usize] = demand.loaded * load[1] + demand.stored * store[1];
        busy[Unit::Atomics as usize] = atomics;
        let latency = (overhead + life.with_trips_of(caches.trip_cycles)) * cycle;
        Cost { latency: latency as f32, busy: busy.map(|busy| busy as f32) }
    };
    let resident = subject.occupancy.resident_workgroups;
    let launch = Launch {
        workgroups: observed.workgroups,
        costs: observed.records.iter().map(cost).collect(),
        resident,
        occupancy_each: (subject.occupancy.fraction / f64::from(resident)) as f32,
    };
    let longest_seconds = launch.costs.iter().fold(0.0, |most, cost| cost.latency.max(most)).into();
    Estimate { bounds: bounds(subject, &launch, longest_seconds), launch, caches, longest_seconds }
}

fn bounds(subject: &Subject, launch: &Launch, longest_seconds: f64) -> Bounds {
    let workgroups = launch.workgroups as f64;
    let multiprocessors = f64::from(subject.calculator.multiprocessor.count).min(workgroups);
    let places = (multiprocessors * f64::from(launch.resident)).min(workgroups);
    let busy = |unit: usize| {
        let sharing = if unit < crate::cost::LOCAL_UNITS { multiprocessors } else { 1.0 };
        ratio(launch.total(|cost| cost.busy[unit]), sharing)
    };
    Bounds {
        launch: workgroups * subject.timing.launch_ns * 1e-9,
        latency: ratio(launch.total(|cost| cost.latency), places).max(longest_seconds),
        busy: std::array::from_fn(busy),
    }
}

/// The sites that reach buffers and images, and whether each loads.
fn global_sites<'a>(
    subject: &'a Subject,
    counts: &'a Counts,
) -> impl Iterator<Item = (usize, bool, &'a SiteCounts)> {
    subject.ports.iter().zip(&counts.sites).enumerate().filter_map(|(index, (port, site))| {
        let port = port.filter(|port| port.memory != Memory::Shared)?;
        Some((index, port.operation == Operation::Load, site))
    })
}

/// Regular accesses fetch each byte from memory once, however many workgroups want it. Scattered
/// ones hit the last-level cache by the share of the data that it holds.
fn caches(subject: &Subject, observed: &Observed) -> Caches {
    let (timing, counts) = (&subject.timing, &observed.counts);
    let mut cache_bytes = vec![0.0; counts.sites.len()];
    for (index, _, SiteCounts { traffic, reuse, .. }) in global_sites(subject, counts) {
        let missing = if reuse.sectors > 0.0 { reuse.missed_sectors / reuse.sectors } else { 1.0 };
        cache_bytes[index] = traffic.units * missing.min(1.0) * SECTOR;
    }
    let (mut first_bytes, mut footprint) = (vec![0.0; cache_bytes.len()], 0.0);
    for reach in observed.footprints.allocations.values() {
        let part = |(&site, &missed): (&u32, &f64)| {
            let site = site as usize;
            (site, cache_bytes[site] * ratio(missed, counts.sites[site].reuse.missed_sectors))
        };
        let span = reach.sectors.len() as f64 * SECTOR;
        let mut touched = 0.0_f64;
        for loads in [true, false] {
            let is_load = |site: usize| {
                subject.ports[site].is_some_and(|port| port.operation == Operation::Load)
            };
            let parts =
                || reach.missed.iter().map(part).filter(|(site, _)| is_load(*site) == loads);
            let wanted: f64 = parts().map(|(_, bytes)| bytes).sum();
            parts().for_each(|(site, bytes)| {
                first_bytes[site] += bytes * ratio(span.min(wanted), wanted)
            });
            touched = touched.max(span.min(wanted));
        }
        footprint += touched;
    }
    let capacity = timing.cache_mib * f64::from(1 << 20);
    // Data that fits is taken to be in the cache already, from the commands before.
    let cold = (footprint / capacity - 1.0).clamp(0.0, 1.0);
    let mut memory_bytes = vec![0.0; cache_bytes.len()];
    let (mut to_cache, mut to_memory) = (0.0, 0.0);
    for (index, is_load, SiteCounts { traffic, reuse, .. }) in global_sites(subject, counts) {
        let scattered = ratio(traffic.scattered, traffic.units);
        let scattered_misses = scattered * (1.0 - ratio(capacity, footprint)).max(0.0);
        let regular_misses =
            (1.0 - scattered) * cold * ratio(first_bytes[index], cache_bytes[index]);
        memory_bytes[index] = cache_bytes[index]
            * (regular_misses + scattered_misses * timing.scattered_sector_bytes / SECTOR);
        if is_load || subject.kernel.facts.result_used.get(index) == Some(&true) {
            let missing =
                if reuse.requests > 0.0 { reuse.missed_requests / reuse.requests } else { 1.0 };
            to_cache += traffic.requests * missing;
            to_memory += traffic.requests * missing * (regular_misses + scattered_misses);
        }
    }
    // Loads that are in flight together wait for the slowest of them.
    let trips = trips(subject, counts);
    let further = |requests: f64, cycles: f64| ratio(requests, trips).min(1.0) * cycles.max(0.0);
    let trip_cycles = timing.l1_latency_cycles
        + further(to_cache, timing.cache_latency_cycles - timing.l1_latency_cycles)
        + further(to_memory, timing.memory_latency_cycles - timing.cache_latency_cycles);
    Caches { cache_bytes, memory_bytes, trip_cycles }
}

/// How often a subgroup waited for buffer or image memory.
fn trips(subject: &Subject, counts: &Counts) -> f64 {
    let each = subject
        .code
        .blocks
        .iter()
        .map(|block| block.charges.iter().map(|c| c.delay.trips).sum::<f64>());
    each.zip(&counts.blocks).map(|(trips, block)| trips * block.subgroups).sum()
}

/// The atomics on the most contended line. Only some workgroups were followed: a line that one of
/// them used is taken as its own, and a line that all used as everyone's.
fn hottest_line_turns(subject: &Subject, observed: &Observed) -> f64 {
    let is_whole = observed.workgroups_run == observed.workgroups;
    let sharing = if is_whole { subject.kernel.geometry.groups_per_batch } else { 1 };
    let (batches, followed) =
        (observed.workgroups.div_ceil(sharing.into()), observed.footprints.followed);
    let scale = ratio(batches as f64 - 1.0, followed as f64 - 1.0);
    let queues = observed.footprints.queues.values();
    queues
        .map(|queue| {
            queue.turns / queue.batches as f64 * (1.0 + (queue.batches - 1) as f64 * scale)
        })
        .fold(0.0, f64::max)
}

impl Bounds {
    pub fn add(&mut self, other: &Self, weight: f64) {
        self.launch += other.launch * weight;
        self.latency += other.latency * weight;
        for (mine, theirs) in self.busy.iter_mut().zip(other.busy) {
            *mine += theirs * weight;
        }
    }

    pub fn of(&self, unit: Unit) -> f64 {
        self.busy[unit as usize]
    }

    /// The time that they take together, as the timeline combines them.
    pub fn combined(&self, overlap: u32) -> f64 {
        let all = self.busy.iter().chain([&self.latency]);
        let longest = all.clone().fold(f64::MIN_POSITIVE, |most, &bound| bound.max(most));
        let sum: f64 = all.map(|bound| (bound.max(0.0) / longest).powi(overlap as i32)).sum();
        (longest * sum.powf(f64::from(overlap).recip())).max(self.launch)
    }
}
