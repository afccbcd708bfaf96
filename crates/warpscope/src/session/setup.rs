//! What the user may choose about how inputs run, and the defaults for the rest.

use std::num::NonZero;
use std::sync::Arc;

use warpscope_check::Options;
use warpscope_device::Device;
use warpscope_job::valid_subgroup_size;
use warpscope_queue::{PrintFilter, Progress, Settings};

use super::Result;
use crate::Error;

/// What a front end was told. All that is left empty takes its default.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// A built-in model's name, or the path of a model file.
    pub device: Option<String>,
    /// Turns off the sweep over sizes.
    pub subgroup_size: Option<u32>,
    pub threads: Option<NonZero<usize>>,
    pub budget: Option<u64>,
    pub print: PrintFilter,
    pub sweep: Vec<u32>,
    pub schedules: u32,
    pub seed: u64,
    /// In seconds.
    pub search: Option<f64>,
    /// Kept up to date for another thread to show.
    pub progress: Option<Arc<Progress>>,
}

/// [`Choices`] with every default settled. One setup serves any number of sessions.
#[derive(Clone, Debug)]
pub struct Setup {
    pub options: Options,
    /// The most time that a check may spend on choosing the inputs that were left open. At 0 it
    /// makes one run, with the given inputs and plain defaults.
    pub search_seconds: f64,
    /// The choices that bear on findings, as flags.
    pub(super) arguments: Vec<String>,
}

impl Choices {
    pub fn settle(&self) -> Result<Setup> {
        let device = self.device.as_deref().map(Device::find).transpose()?;
        self.settle_for(device.unwrap_or_default())
    }

    /// As [`Self::settle`], for this device in place of the named one.
    pub fn settle_for(&self, device: Device) -> Result<Setup> {
        let Options { settings: defaults, sweep: usual_sweep, shortcuts, .. } = Options::default();
        let native = device.multiprocessor.map(|multiprocessor| multiprocessor.subgroup_size);
        let subgroup_size = self.subgroup_size.or(native).unwrap_or(defaults.subgroup_size);
        let settings = Settings {
            threads: self.threads.map_or(defaults.threads, NonZero::get),
            subgroup_size: valid_subgroup_size(subgroup_size)?,
            budget: self.budget.unwrap_or(defaults.budget),
            print: self.print,
            progress: self.progress.clone(),
            ..defaults
        };
        let sweep = match self.subgroup_size {
            Some(_) => Vec::new(),
            None if self.sweep.is_empty() => usual_sweep,
            None => self.sweep.clone(),
        };
        let (schedules, seed) = (self.schedules, self.seed);
        let options = Options { settings, device, sweep, schedules, seed, shortcuts };
        let search_seconds = self.search.unwrap_or(warpscope_search::DEFAULT_SECONDS);
        if !(0.0..=f64::MAX).contains(&search_seconds) {
            return Err(Error::bad_input("the time for the search is 0 or more seconds"));
        }
        Ok(Setup { options, search_seconds, arguments: self.arguments() })
    }

    fn arguments(&self) -> Vec<String> {
        let sweep: Vec<_> = self.sweep.iter().map(u32::to_string).collect();
        let unless_zero = |number: u64| (number != 0).then(|| number.to_string());
        let flags = [
            ("--device", self.device.clone()),
            ("--subgroup-size", self.subgroup_size.map(|size| size.to_string())),
            ("--sweep", (!sweep.is_empty()).then(|| sweep.join(","))),
            ("--schedules", unless_zero(self.schedules.into())),
            ("--seed", unless_zero(self.seed)),
            ("--budget", self.budget.map(|steps| steps.to_string())),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
            .flatten()
            .collect()
    }
}

impl Setup {
    /// For checks whose results are compared or timed, and so must come from the given inputs.
    pub fn without_search(self) -> Self {
        Self { search_seconds: 0.0, ..self }
    }

    pub fn settings(&self) -> &Settings {
        &self.options.settings
    }
}
