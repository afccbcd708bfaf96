//! From measurements to a device model.

use warpscope_device::{Device, Evidence, Multiprocessor, SharedMemory, Timing};

use super::{Probe, Residency};
use crate::Info;

/// The chip's family, where the driver is RADV, which ends the device's name with `(RADV NAVI22)`.
fn radv_family(info: &Info) -> Option<String> {
    let (_, rest) = info.name.split_once("(RADV ")?;
    Some(rest.split([' ', ')']).next()?.to_lowercase())
}

/// The built-in model that is most like a device: by name, then by vendor and subgroup size.
pub fn nearest_model(info: &Info) -> Device {
    let family = radv_family(info).unwrap_or_default();
    let likeness = |model: &&Device| {
        let size = model.multiprocessor.map(|unit| unit.subgroup_size);
        let is_named = info.name.to_lowercase().split_whitespace().any(|word| word == model.name);
        // The families of one generation share their first five letters.
        let is_kin = model.radv_families.iter().any(|name| name.get(..5) == family.get(..5));
        let has_one_size = model.multiprocessor.is_some_and(|unit| unit.subgroup_sizes.is_none());
        (
            is_named,
            is_kin,
            model.vendor == info.vendor,
            size == Some(info.subgroup_size),
            has_one_size,
        )
    };
    let models = Device::built_in().filter(|model| model.timing.is_some());
    models.max_by_key(likeness).cloned().unwrap_or_default()
}

impl Probe {
    /// `base` gives what no probe measures.
    pub fn model(&self, info: &Info, base: &Device) -> Device {
        let name = info.name.to_lowercase();
        let name =
            name.split('(').next().unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
        let mut model = Device {
            name: name.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-"),
            description: info.name.clone(),
            vendor: info.vendor.to_owned(),
            evidence: Evidence::Measured,
            sources: vec![format!("Measured by `warpscope probe`, driver {}", info.driver)],
            radv_families: radv_family(info).into_iter().collect(),
            limits: info.limits,
            queues: Default::default(),
            ..base.clone()
        };
        model.sources.extend(self.unmeasured(base));
        let Some(unit) = &mut model.multiprocessor else { return model };
        self.fit_places(unit, info);
        for &queue in &info.queues {
            let rows = self.residency.iter().filter(|row| row.queue == queue);
            // Shared memory is at least what was seen in use at once.
            let bytes = rows.map(|row| row.per_multiprocessor(unit.count) * row.shared_bytes).max();
            let bytes = bytes.unwrap_or(0).max(info.limits.shared_bytes);
            model.queues.insert(queue, SharedMemory { bytes, reserved: 0, ..unit.shared });
        }
        model.timing = model.timing.map(|timing| self.fit_timing(timing, unit.count));
        model
    }

    /// Sentences on what a model takes from `base`.
    pub fn unmeasured(&self, base: &Device) -> Vec<String> {
        let mut gaps = vec![format!(
            "Not measured, and taken from `{}`: registers, banks, the clock, the caches' sizes, the texture units, the other units' rates, and the costs of branches, barriers, atomics and submission",
            base.name
        )];
        if self.multiprocessors.is_none() {
            gaps.push("The driver does not give the number of multiprocessors; it is estimated from residency".into());
        }
        gaps
    }

    fn fit_places(&self, unit: &mut Multiprocessor, info: &Info) {
        let subgroups = |row: &Residency| row.invocations.div_ceil(info.subgroup_size.max(1));
        let in_all =
            self.residency.iter().map(|row| row.workgroups * subgroups(row)).max().unwrap_or(1);
        let largest =
            self.residency.iter().max_by_key(|row| row.invocations).map_or(1, |row| row.workgroups);
        let estimate = in_all.div_ceil(unit.max_subgroups).min(largest);
        let count = self.multiprocessors.unwrap_or(estimate).max(1);
        let rows =
            || self.residency.iter().map(|row| (row.per_multiprocessor(count), subgroups(row)));
        unit.count = count;
        unit.subgroup_size = info.subgroup_size;
        unit.max_workgroups = rows().map(|(workgroups, _)| workgroups).max().unwrap_or(1);
        unit.max_subgroups =
            rows().map(|(workgroups, subgroups)| workgroups * subgroups).max().unwrap_or(1);
    }

    /// Cycles are those of the base's clock, so that the times are the measured ones.
    fn fit_timing(&self, base: Timing, multiprocessors: u32) -> Timing {
        let rates = &self.rates;
        let cycles = |nanoseconds: f64| rounded(nanoseconds * base.clock_ghz);
        let float_lanes =
            rounded(rates.giga_operations_per_second / base.clock_ghz / f64::from(multiprocessors));
        let scaled = |lanes: f64| rounded(lanes * float_lanes / base.float_lanes);
        Timing {
            float_lanes,
            issue_lanes: scaled(base.issue_lanes),
            integer_lanes: scaled(base.integer_lanes),
            special_lanes: scaled(base.special_lanes),
            double_lanes: scaled(base.double_lanes),
            arithmetic_latency_cycles: cycles(rates.arithmetic_latency_ns),
            l1_latency_cycles: cycles(rates.l1_latency_ns),
            cache_latency_cycles: cycles(rates.cache_latency_ns),
            memory_latency_cycles: cycles(rates.memory_latency_ns),
            cache_gb_per_second: rounded(rates.cache_gb_per_second),
            cache_store_cost: rounded(rates.cache_gb_per_second / rates.cache_store_gb_per_second),
            fetch_bytes: rounded(rates.cache_gb_per_second / rates.cache_giga_requests_per_second)
                .clamp(32.0, 128.0),
            memory_gb_per_second: rounded(rates.memory_gb_per_second),
            launch_ns: rounded(rates.launch_ns),
            command_us: rounded(rates.command_us),
            drain_us: rounded(rates.drain_us),
            ..base
        }
    }
}

impl Residency {
    pub fn per_multiprocessor(&self, multiprocessors: u32) -> u32 {
        ((self.workgroups + multiprocessors / 2) / multiprocessors).max(1)
    }
}

/// To three digits, and never zero.
fn rounded(value: f64) -> f64 {
    format!("{:.2e}", value.max(1e-3)).parse().unwrap_or(value)
}
