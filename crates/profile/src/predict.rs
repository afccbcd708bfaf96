//! A quick estimate of the time of a dispatch that is too long to profile.

use warpscope_commands::{Command, Step};
use warpscope_device::Device;
use warpscope_engine::Ran;
use warpscope_kernel::Batching;
use warpscope_queue::{DispatchRun, PrintFilter, Queue, Settings};

use crate::RegisterChoice;
use crate::estimate::estimate;
use crate::sampling::glimpse;
use crate::subject::Subject;

/// The steps for which it is watched.
const STEPS: u64 = 300_000;

/// The seconds of a dispatch whose batches take this many steps each. It runs a few workgroups, or the
/// start of one, and so changes memory. `None` if the device has no timing or cannot run it.
pub fn predict(run: &DispatchRun<'_>, device: &Device, steps_per_batch: f64) -> Option<f64> {
    let model = (device.calculator(Default::default()).ok()?, device.timing?);
    let (print, progress) = (PrintFilter::None, None);
    let settings = Settings { threads: 1, budget: STEPS, print, progress, ..run.settings.clone() };
    let step =
        Step { command: Command::Dispatch(run.dispatch.clone()), origin: run.origin.clone() };
    let mut queue = Queue::with_programs(settings, Batching::WholeSubgroups, run.programs.clone());
    let mut seconds = None;
    let predicted = queue.execute(&step, |run| {
        let subject =
            Subject::new(run.dispatch, run.program.kernel(), model, &RegisterChoice::Estimate);
        if subject.occupancy.resident_workgroups > 0 {
            let observed = glimpse(run, &subject);
            // A workgroup's batches go in step only if a barrier makes them.
            let mut barriers = subject.kernel.function.live_sites().filter_map(|it| it.1.barrier());
            let batches = match barriers.any(|barrier| barrier.stops_workgroup()) {
                true => subject.kernel.geometry.batches_per_group,
                false => 1,
            };
            let share = match observed.ran.stop {
                Some(_) => observed.ran.steps as f64 / (steps_per_batch * f64::from(batches)),
                None => 1.0,
            };
            let bounds = estimate(&subject, &observed).bounds;
            seconds = Some(bounds.combined(subject.timing.overlap) / share.min(1.0));
        }
        Ok(Ran::default())
    });
    predicted.ok().and(seconds)
}
