//! Running an input under the profiler.

use warpscope_device::Queue;
use warpscope_profile::{Options, Profile, Profiled, Sampling};

use super::{Ran, Registers, Result, Session, Setup};
use crate::Error;

/// What the user may choose about a profile.
#[derive(Clone, Copy, Debug, Default)]
pub struct Profiling {
    pub queue: Queue,
    pub registers: Registers,
    pub sampling: Sampling,
    /// Whether to keep what each multiprocessor held over time, for a page or a trace.
    pub picture: bool,
}

impl Setup {
    pub fn profiler(&self, profiling: Profiling) -> Options {
        let Profiling { queue, registers, sampling, picture } = profiling;
        let (settings, device) = (self.settings().clone(), self.options.device.clone());
        let registers = registers.for_device(&device);
        Options { settings, device, queue, registers, sampling, picture }
    }
}

impl Session {
    /// If the profile is of a sample, the resources hold only part of the results.
    pub fn profile(&mut self, mut profiling: Profiling) -> Result<(Ran, Profile)> {
        let loaded = self.load()?;
        match (loaded.has_outputs(), profiling.sampling) {
            (true, Sampling::Workgroups(_)) => {
                let cause =
                    "--sample: results that are saved or compared need every workgroup to run";
                return Err(Error::bad_input(cause));
            }
            (true, _) => profiling.sampling = Sampling::All,
            (false, _) => {}
        }
        let Profiled { finished, profile } =
            warpscope_profile::profile(loaded.workload(), &self.setup.profiler(profiling))?;
        Ok((self.finish_unchecked(loaded, finished)?, profile))
    }

    /// The profile to show beside a check's findings, which already say why there may be none.
    /// It saves and compares nothing.
    pub(super) fn profile_for_page(&mut self) -> Option<Profile> {
        let options = self.setup.profiler(Profiling { picture: true, ..Profiling::default() });
        Some(warpscope_profile::profile(self.load().ok()?.workload(), &options).ok()?.profile)
    }
}
