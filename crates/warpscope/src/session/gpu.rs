//! Running an input on a real device.

use warpscope_commands::{Command, Groups, Workload};
use warpscope_findings::Outcome;
use warpscope_gpu::{Gpu, Info, Measured, Repeats};
use warpscope_job::valid_subgroup_size;
use warpscope_queue::Finished;

use super::{Loaded, Ran, Result, Session, Setup};

impl Setup {
    /// With a real device's limits and subgroup size in place of the model's.
    pub fn like(mut self, info: &Info) -> Self {
        let (device, settings) = (&mut self.options.device, &mut self.options.settings);
        (device.name, device.limits) = (info.name.clone(), info.limits);
        let native = valid_subgroup_size(info.subgroup_size);
        settings.subgroup_size = native.unwrap_or(settings.subgroup_size);
        self
    }
}

impl Session {
    /// Given a tolerance, it runs on the engine too, and results that differ by more fail.
    pub fn execute_on(
        &mut self,
        gpu: &Gpu,
        repeats: Repeats,
        tolerance: Option<f64>,
    ) -> Result<(Ran, Measured)> {
        let loaded = self.load()?;
        let mut measured = gpu.run(loaded.workload(), repeats)?;
        let mut finished = finished(loaded.workload(), &mut measured);
        if let Some(tolerance) = tolerance {
            self.compare_with_engine(&loaded, &mut finished, tolerance)?;
        }
        Ok((self.finish_unchecked(loaded, finished)?, measured))
    }

    fn compare_with_engine(
        &mut self,
        loaded: &Loaded,
        Finished { outcome, readbacks }: &mut Finished,
        tolerance: f64,
    ) -> Result<()> {
        let reference = self.load()?;
        let simulated = warpscope_queue::run(reference.workload(), self.setup.settings())?;
        outcome.incomplete = simulated.outcome.incomplete;
        if !outcome.incomplete.is_empty() {
            return Ok(());
        }
        let mut differences = loaded.differences(&reference, |_| tolerance)?;
        if matches!(loaded, Loaded::Script(..)) && *readbacks != simulated.readbacks {
            differences.push("the bytes that the script reads are not the same".to_owned());
        }
        if differences.is_empty() {
            let remark = format!("the device agrees with the engine; floats within {tolerance}");
            outcome.remarks.push(remark);
        }
        let describe = |what| format!("the device differs from the engine: {what}");
        outcome.failed_expectations.extend(differences.iter().map(describe));
        Ok(())
    }
}

/// Takes the readbacks out of a measurement. Indirect dispatches add no invocations.
fn finished(workload: &Workload, measured: &mut Measured) -> Finished {
    let mut outcome = Outcome { execute_seconds: measured.seconds, ..Outcome::default() };
    for step in &workload.steps {
        let Command::Dispatch(dispatch) = &step.command else { continue };
        outcome.dispatches += 1;
        if let Groups::Direct(groups) = dispatch.groups {
            let axes = groups.into_iter().chain(dispatch.shader.reflection.workgroup_size);
            let invocations = axes.map(u64::from).fold(1, u64::saturating_mul);
            outcome.invocations = outcome.invocations.saturating_add(invocations);
        }
    }
    Finished { outcome, readbacks: std::mem::take(&mut measured.readbacks) }
}
