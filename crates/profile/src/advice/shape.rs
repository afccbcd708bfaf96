//! Advice on the size and number of workgroups.

use warpscope_device::{Footprint, Limiter};

use super::effect::Effect;
use super::{Adviser, figure};
use crate::cost::{LOCAL_UNITS, Unit};
use crate::counts::ratio;
use crate::estimate::Bounds;
use crate::replay::Order;
use crate::{Advice, Topic};

/// A workgroup that lives this many times as long as the mean is a straggler.
const STRAGGLING: f64 = 3.0;
/// The sizes that are proposed. The smallest wins that saves this share of what the best does.
const SIZES: [u32; 5] = [32, 64, 128, 256, 512];
const NEARLY: f64 = 0.9;

impl Adviser<'_> {
    pub(super) fn on_shape(&self) -> impl Iterator<Item = Advice> {
        [self.larger_workgroups(), self.occupancy(), self.too_few(), self.straggler()]
            .into_iter()
            .flatten()
    }

    fn advise(&self, topic: Topic, message: &str, help: &str, saving_seconds: f64) -> Advice {
        let message = format!("`{}`: {message}", self.subject.shader.name);
        let (help, location) = (help.to_owned(), None);
        Advice { topic, message, help, location, saving_seconds, is_replayed: false }
    }

    /// Small workgroups leave lanes empty, fill the places for workgroups, and take long to launch.
    fn larger_workgroups(&self) -> Option<Advice> {
        let (map, now) = (self.subject.map(), self.subject.occupancy);
        let sites: Vec<_> = self.recorded_sites().filter(|_| map.empty_lanes() > 0).collect();
        let [before, after] =
            [Order::AsRun, Order::Packed].map(|order| self.replay.usage(&sites, &order, None));
        let packing = Effect { sites: &sites, before, after, ..Effect::default() };
        let is_larger = |size: &u32| {
            let most = self.subject.calculator.limits.workgroup_invocations;
            (map.invocations() + 1..=most).contains(size) && size.is_multiple_of(map.subgroup_size)
        };
        let savings: Vec<_> = (SIZES.into_iter().filter(is_larger))
            .map(|size| (size, self.saving(|bounds| self.enlarge(size, &packing, bounds))))
            .collect();
        let most = savings.iter().map(|(_, saving)| *saving).reduce(f64::max)?;
        let (size, saving) = savings.into_iter().find(|(_, saving)| *saving >= NEARLY * most)?;
        let bounds = &self.tally.bounds;
        let (topic, message) = if bounds.launch >= bounds.combined(self.subject.timing.overlap) {
            (Topic::Timeline, "workgroups end faster than the device can launch them".to_owned())
        } else if map.empty_lanes() > 0 {
            let (filled, lanes) = (map.invocations(), map.subgroups() * map.subgroup_size);
            (Topic::Warps, format!("a workgroup fills only {filled} of its {lanes} lanes"))
        } else {
            let occupancy = 100.0 * now.fraction;
            (Topic::Occupancy, format!("small workgroups hold occupancy to {occupancy:.0}%"))
        };
        let help = format!(
            "use workgroups of {size} invocations; `warpscope tune` ranks the shapes that give the same results"
        );
        Some(self.advise(topic, &message, &help, saving))
    }

    /// The same invocations in workgroups of `size`, with shared memory in proportion.
    fn enlarge(&self, size: u32, packing: &Effect<'_>, bounds: &mut Bounds) {
        let (map, now, timing) = (self.subject.map(), self.subject.footprint, &self.subject.timing);
        let factor = f64::from(size) / f64::from(map.invocations());
        let shared_bytes = (now.shared_bytes as f64 * factor) as u64;
        let larger = Footprint { invocations: size, shared_bytes, ..now };
        self.apply(packing, bounds);
        bounds.launch /= factor;
        bounds.busy[Unit::Issue as usize] *=
            f64::from(map.invocations()) / f64::from(map.subgroups() * map.subgroup_size);
        let multiprocessors = f64::from(self.subject.calculator.multiprocessor.count);
        let used = |workgroups: f64| workgroups.ceil().min(multiprocessors);
        let fewer = used(self.workgroups_each()) / used(self.workgroups_each() / factor);
        bounds.busy[..LOCAL_UNITS].iter_mut().for_each(|busy| *busy *= fewer);
        let more_subgroups = f64::from(size / map.subgroup_size - map.subgroups());
        let starting =
            more_subgroups * timing.workgroup_cycles_per_subgroup / timing.clock_ghz * 1e-9;
        let life = 1.0 + ratio(starting * self.tally.dispatches as f64, self.tally.typical_seconds);
        let crowding = self.in_flight(now) / self.in_flight(larger).max(f64::EPSILON);
        bounds.latency = (bounds.latency * life * crowding).max(self.tally.longest_seconds);
    }

    fn occupancy(&self) -> Option<Advice> {
        let (footprint, now) = (self.subject.footprint, self.subject.occupancy);
        let cliff = self.subject.calculator.next_gain(footprint)?;
        let (cause, unit, smaller) = match now.limiter {
            Limiter::Registers => (
                "registers hold",
                "registers",
                Footprint { registers: cliff.amount as u32, ..footprint },
            ),
            _ => (
                "shared memory holds",
                "shared bytes",
                Footprint { shared_bytes: cliff.amount, ..footprint },
            ),
        };
        let message = format!(
            "{cause} occupancy to {:.0}%, too little to hide latency",
            100.0 * now.fraction
        );
        let help = format!(
            "at {} {unit}, {} workgroups fit on a multiprocessor in place of {}",
            cliff.amount, cliff.resident_workgroups, now.resident_workgroups,
        );
        let crowding = self.in_flight(footprint) / self.in_flight(smaller).max(f64::EPSILON);
        let saving = self.saving(|bounds| {
            bounds.latency = (bounds.latency * crowding).max(self.tally.longest_seconds)
        });
        Some(self.advise(Topic::Occupancy, &message, &help, saving))
    }

    fn too_few(&self) -> Option<Advice> {
        let multiprocessors = self.subject.calculator.multiprocessor.count;
        let used = self.workgroups_each() / f64::from(multiprocessors);
        let saving = self.saving(|bounds| {
            bounds.busy[..LOCAL_UNITS].iter_mut().for_each(|busy| *busy *= used);
            // Splitting the work cannot make a workgroup's life shorter than an empty one's.
            let timing = &self.subject.timing;
            let shortest =
                (timing.workgroup_cycles + timing.memory_latency_cycles) / timing.clock_ghz * 1e-9;
            bounds.latency = (bounds.latency * used)
                .max(bounds.latency.min(shortest * self.tally.dispatches as f64));
        });
        let message = format!(
            "a dispatch has work for only {} of {multiprocessors} multiprocessors",
            figure(self.workgroups_each())
        );
        let help = "split the work into more workgroups, or let another dispatch run beside it";
        (used < 1.0 && !self.groups_are_defaulted)
            .then(|| self.advise(Topic::Occupancy, &message, help, saving))
    }

    fn straggler(&self) -> Option<Advice> {
        let (tally, calculator) = (self.tally, &self.subject.calculator);
        let excess = ratio(tally.longest_seconds, tally.typical_seconds);
        let places =
            f64::from(calculator.multiprocessor.count * self.subject.occupancy.resident_workgroups);
        let even = tally.typical_seconds * (self.workgroups_each() / places).max(1.0);
        let message = format!(
            "the slowest workgroup takes {excess:.0} times the mean, and the device runs nearly empty behind it"
        );
        let help = "split its work, or let the next dispatch flow in with no barrier between";
        let saving = self.saving(|bounds| bounds.latency = bounds.latency.min(even));
        (excess >= STRAGGLING).then(|| self.advise(Topic::Timeline, &message, help, saving))
    }
}
