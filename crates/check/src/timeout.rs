//! Dispatches that take so long that the system may reset the device.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use warpscope_device::Device;
use warpscope_engine::{Ran, Stop};
use warpscope_findings::Finding;
use warpscope_kernel::Kernel;
use warpscope_queue::DispatchRun;

use crate::snapshot::Snapshot;
use crate::{describe, reach};

/// Half of the time after which Windows resets the device.
const NEAR_SECONDS: f64 = 1.0;

pub struct TimeoutCheck {
    /// The user's, or the default one if that has no timing model.
    device: Device,
    /// By the kernel's address, which the weak handle keeps from being reused: the most steps of a
    /// run whose time was predicted.
    predicted: FxHashMap<usize, (Weak<Kernel>, f64)>,
}

impl TimeoutCheck {
    pub fn new(device: &Device) -> Self {
        let device = if device.timing.is_some() { device.clone() } else { Device::default() };
        Self { device, predicted: FxHashMap::default() }
    }

    /// After the dispatch has run, or has used up its budget. It leaves memory as it is.
    pub fn check(&mut self, run: &DispatchRun<'_>, ran: &Ran) -> Option<Finding> {
        let (kernel, timing) = (run.program.kernel(), self.device.timing?);
        let batches = |groups: u64| {
            let sharing = groups.div_ceil(kernel.geometry.groups_per_batch.into());
            sharing as f64 * f64::from(kernel.geometry.batches_per_group)
        };
        let all = batches(run.launch.group_count());
        let started = match ran.stop {
            None => all,
            Some(Stop::Budget { groups_ended, .. }) => {
                all.min(batches(groups_ended) + run.launch.threads as f64 * batches(1))
            }
            Some(_) => return None,
        };
        let steps_per_batch = ran.steps as f64 / started.max(1.0);
        let steps = steps_per_batch * all;
        // Nearly every dispatch would be far from the limit even if each step waited for memory.
        let at_once = all.clamp(1.0, self.device.multiprocessor?.count.into());
        let worst = steps / at_once * timing.memory_latency_cycles / (timing.clock_ghz * 1e9);
        if worst < NEAR_SECONDS || !kernel.facts.waiting_loops.is_empty() {
            return None;
        }
        let (_, most) = self
            .predicted
            .entry(Arc::as_ptr(kernel).addr())
            .or_insert((Arc::downgrade(kernel), 0.0));
        if steps < 1.25 * *most {
            return None;
        }
        *most = steps;
        let written = reach::compiled(run.dispatch, kernel).filter(|bound| bound.writable);
        let results = Snapshot::of_ranges(written.map(|bound| bound.range));
        let seconds = warpscope_profile::predict(run, &self.device, steps_per_batch);
        results.restore();
        let seconds = seconds.filter(|&seconds| seconds >= NEAR_SECONDS)?;
        Some(describe::timeout::too_long(run, ran, &self.device, seconds))
    }
}
