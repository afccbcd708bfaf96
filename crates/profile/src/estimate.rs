//! From what a dispatch did to the time that it asks of each part of a device.

mod caches;
mod l1;
mod scratch;

use warpscope_kernel::{AccessKind, Site};

use crate::cost::{Cost, UNITS, Unit};
use crate::counts::{Demand, ratio};
use crate::sampling::Observed;
use crate::subject::Subject;
use crate::timeline::Launch;
use crate::watch::WorkgroupRecord;
use crate::{Memory, Operation};

/// The time that each limit would take by itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bounds {
    pub launch: f64,
    pub latency: f64,
    /// By [`Unit`].
    pub busy: [f64; UNITS],
}

/// What a dispatch's accesses ask beyond what was counted as they ran.
pub(crate) struct Loads {
    /// By site, and for spills by block: the time of each unit, if the device had only one.
    pub sites: Vec<Bounds>,
    pub spills: Vec<Bounds>,
    /// The mean wait for buffer or image memory.
    pub trip_cycles: f64,
}

pub(crate) struct Estimate {
    pub launch: Launch,
    pub bounds: Bounds,
    pub loads: Loads,
    /// The longest life of a workgroup that never waits for a unit.
    pub longest_seconds: f64,
}

/// Shares a dispatch's [`Loads`] among its workgroups, by what each one demands.
struct Prices {
    loaded_sector: Bounds,
    stored_sector: Bounds,
    issue_cycle: Bounds,
}

pub(crate) fn estimate(subject: &Subject, observed: &Observed) -> Estimate {
    let (timing, cycle) = (&subject.timing, subject.timing.cycle());
    let mut loads = caches::loads(subject, observed);
    scratch::add(subject, &observed.counts, &mut loads);
    loads.overlap_directions(subject);
    let prices = Prices::new(subject, observed, &loads);
    let subgroups = f64::from(subject.map().subgroups());
    let overhead = timing.workgroup_cycles + timing.workgroup_cycles_per_subgroup * subgroups;
    let atomics = longest_queue(subject, observed) * timing.atomic_ns * 1e-9;
    let cost = |WorkgroupRecord { life, demand, .. }: &WorkgroupRecord| {
        let mut busy = prices.of(demand).busy;
        busy[Unit::Issue as usize] += demand.issue_cycles * cycle;
        busy[Unit::Ports as usize] += demand.port_cycles * cycle;
        busy[Unit::Textures as usize] += demand.texture_cycles * cycle;
        busy[Unit::Atomics as usize] += ratio(atomics, observed.workgroups as f64);
        let latency = (overhead + life.with_trips_of(loads.trip_cycles)) * cycle;
        Cost { latency: latency as f32, busy: busy.map(|busy| busy as f32) }
    };
    let resident = subject.occupancy.resident_workgroups;
    let launch = Launch {
        workgroups: observed.workgroups,
        costs: observed.records.iter().map(cost).collect(),
        resident,
        has_phases: observed.counts.sites.iter().any(|site| site.waits.executions > 0.0),
        occupancy_each: (subject.occupancy.fraction / f64::from(resident)) as f32,
    };
    let longest_seconds = launch.costs.iter().fold(0.0, |most, cost| cost.latency.max(most)).into();
    Estimate { bounds: bounds(subject, &launch, longest_seconds), launch, loads, longest_seconds }
}

impl Loads {
    /// Loads and stores take different paths to the last-level cache, so their times do not add up.
    fn overlap_directions(&mut self, subject: &Subject) {
        let is_load = |site: &Site| site.access().is_some_and(|it| it.kind == AccessKind::Load);
        let mut times = [0.0, self.spills.iter().map(|it| it.of(Unit::Cache)).sum()];
        for (site, load) in subject.kernel.function.sites.iter().zip(&self.sites) {
            times[usize::from(!is_load(site))] += load.of(Unit::Cache);
        }
        let factor = ratio(norm(times.into_iter(), subject.timing.overlap), times.iter().sum());
        for load in self.sites.iter_mut().chain(&mut self.spills) {
            load.busy[Unit::Cache as usize] *= factor;
        }
    }
}

impl Prices {
    fn new(subject: &Subject, observed: &Observed, loads: &Loads) -> Self {
        // Loads, stores, and an invocation's own data.
        let mut sums = [(Bounds::default(), 0.0); 3];
        for ((port, counts), load) in
            subject.ports.iter().zip(&observed.counts.sites).zip(&loads.sites)
        {
            let (sum, amount) = match port {
                Some(port) if port.memory == Memory::Shared => continue,
                Some(port) => &mut sums[usize::from(port.operation != Operation::Load)],
                None => &mut sums[2],
            };
            sum.add(load, 1.0);
            *amount += counts.traffic.units;
        }
        for ((cost, counts), spills) in
            subject.code.blocks.iter().zip(&observed.counts.blocks).zip(&loads.spills)
        {
            sums[2].0.add(spills, 1.0);
            sums[2].1 += cost.issue * counts.subgroups;
        }
        let [loaded_sector, stored_sector, issue_cycle] = sums
            .map(|(sum, amount)| Bounds { busy: sum.busy.map(|busy| ratio(busy, amount)), ..sum });
        Self { loaded_sector, stored_sector, issue_cycle }
    }

    fn of(&self, demand: &Demand) -> Bounds {
        let mut sum = Bounds::default();
        sum.add(&self.loaded_sector, demand.loaded);
        sum.add(&self.stored_sector, demand.stored);
        sum.add(&self.issue_cycle, demand.issue_cycles);
        sum
    }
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

/// The turns in the longest queue of atomics. Only some workgroups were followed: a queue that one
/// of them used is taken as its own, and a queue that all used as everyone's.
fn longest_queue(subject: &Subject, observed: &Observed) -> f64 {
    let sharing =
        if observed.shared_batches { subject.kernel.geometry.groups_per_batch } else { 1 };
    let (batches, followed) =
        (observed.workgroups.div_ceil(sharing.into()), observed.footprints.traces.len());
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
        norm(self.busy.into_iter().chain([self.latency]), overlap).max(self.launch)
    }
}

fn norm(times: impl Iterator<Item = f64> + Clone, exponent: u32) -> f64 {
    let longest = times.clone().fold(f64::MIN_POSITIVE, f64::max);
    let sum: f64 = times.map(|time| (time.max(0.0) / longest).powi(exponent as i32)).sum();
    longest * sum.powf(f64::from(exponent).recip())
}
