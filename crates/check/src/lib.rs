//! Turns what a run did into findings.

mod between;
mod bitmap;
mod byte_set;
mod checker;
mod coverage;
mod describe;
pub mod dispatch;
mod layout;
mod limits;
mod merge;
mod reach;
mod snapshot;
mod timeout;
mod trials;
mod unwritten;
mod vary;

pub use between::{Footprint, PageInFlight, WeakFootprint};
pub use checker::Checker;
pub use coverage::describe_site;
pub use dispatch::{Shortcut, Shortcuts};
pub use merge::{Identity, causes};
use vary::Reruns;
pub use vary::compare::OutputField;
use warpscope_commands::Workload;
use warpscope_device::Device;
use warpscope_findings::Outcome;
use warpscope_queue::{Error, Finished, Halt, Programs, Settings};

/// The subgroup sizes of the devices in wide use.
pub const DEFAULT_SWEEP: [u32; 5] = [4, 8, 16, 32, 64];

#[derive(Clone, Debug)]
pub struct Options {
    pub settings: Settings,
    /// Its limits bound the dispatches.
    pub device: Device,
    /// The subgroup sizes at which results must agree. Empty when the size is fixed.
    pub sweep: Vec<u32>,
    /// How many shuffled schedules to compare results under.
    pub schedules: u32,
    /// The seed of the first of them. The others count up from it.
    pub seed: u64,
    /// They change only how fast races are found.
    pub shortcuts: Shortcuts,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            device: Device::default(),
            sweep: DEFAULT_SWEEP.to_vec(),
            schedules: 0,
            seed: 0,
            shortcuts: Shortcuts::from_environment(),
        }
    }
}

/// Runs a workload with every check on. Afterwards its resources hold the results at the
/// settings' subgroup size.
pub fn check(workload: &Workload, options: &Options) -> Result<Finished, Error> {
    check_with(workload, options, &Programs::new(options.settings.simd))
}

/// As [`check`], for many runs of the same shaders: they are compiled into `programs` once.
pub fn check_with(
    workload: &Workload,
    options: &Options,
    programs: &Programs,
) -> Result<Finished, Error> {
    let (finished, execute_seconds) = programs.timed(|| {
        let reruns = Reruns::prepare(workload, options, programs);
        let (mut finished, ended) = check_once(workload, options, programs)?;
        // A run that outgrew a guessed size will be made again.
        if let Some(reruns) = reruns.filter(|_| ended && finished.outcome.outgrown.is_empty()) {
            reruns.check(&mut finished)?;
        }
        if !ended && options.schedules > 0 {
            let remark = "no other schedule was tried, since the first did not reach its end";
            finished.outcome.remarks.push(remark.into());
        }
        Ok(finished)
    });
    finished.map(|Finished { outcome, readbacks }| Finished {
        outcome: Outcome { execute_seconds, ..outcome },
        readbacks,
    })
}

/// At one subgroup size. Also says whether every step ran to its end.
fn check_once(
    workload: &Workload,
    options: &Options,
    programs: &Programs,
) -> Result<(Finished, bool), Error> {
    let mut checker = Checker::with_programs(workload.api, options, programs.clone());
    checker.foresee(workload);
    let mut readbacks = Vec::new();
    let ran = workload
        .steps
        .iter()
        .try_for_each(|step| checker.execute(step).map(|readback| readbacks.extend(readback)));
    match ran {
        Err(Halt::Invalid(error)) => Err(error),
        _ => {
            Ok((Finished { outcome: checker.outcome(&workload.defaults), readbacks }, ran.is_ok()))
        }
    }
}
