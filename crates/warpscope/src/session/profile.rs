//! Running an input under the profiler.

use warpscope_commands::Defaulted;
use warpscope_device::Queue;
use warpscope_job::Inputs;
use warpscope_profile::{Options, Profile, Profiled, Sampling};
use warpscope_search::{Purpose, Typical, typical_inputs};

use super::{Loaded, Ran, Registers, Result, Session, Setup};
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
        let loaded = self.load_typical()?;
        match (loaded.has_outputs(), profiling.sampling) {
            (true, Sampling::Workgroups(_)) => {
                let cause =
                    "--sample: results that are saved or compared need every workgroup to run";
                return Err(Error::bad_input(cause));
            }
            (true, _) => profiling.sampling = Sampling::All,
            (false, _) => {}
        }
        let Profiled { mut finished, profile } =
            warpscope_profile::profile(loaded.workload(), &self.setup.profiler(profiling))?;
        if self.typical.as_ref().is_some_and(|typical| !typical.chosen.is_empty()) {
            let remark = "the defaulted inputs were chosen to reach the code and fill the device; times depend on them, so give the real ones";
            finished.outcome.remarks.push(remark.to_owned());
        }
        Ok((self.finish_unchecked(loaded, finished)?, profile))
    }

    /// Takes what was chosen for another version of the shader, if that suits this one.
    pub fn share_inputs(&mut self, other: &Self) {
        let Some((recipe, Typical { inputs, chosen })) = self.recipe().zip(other.typical.clone())
        else {
            return;
        };
        let inputs = Inputs { groups: None, ..inputs };
        if recipe.with(&inputs).and_then(|recipe| recipe.build()).is_ok() {
            self.typical = Some(Typical { inputs, chosen });
        }
    }

    /// Fresh resources, with the open inputs chosen. Results that are saved or compared come from
    /// plain defaults, as in every command.
    fn load_typical(&mut self) -> Result<Loaded> {
        let Some(recipe) = self.recipe().cloned() else { return self.load() };
        let (job, setup) = (recipe.build()?, &self.setup);
        if self.typical.is_none() && setup.search_seconds > 0.0 && !job.has_outputs() {
            let effort = (&setup.options, setup.search_seconds);
            self.typical = typical_inputs((&recipe, &job.outline), effort, Purpose::Timing)?;
        }
        let Some(Typical { inputs, chosen }) = &self.typical else { return self.fitted(job) };
        drop(job);
        let mut job = recipe.with(inputs)?.build()?;
        let listed = chosen.iter().cloned();
        let listed = listed.map(|(name, value)| Defaulted { name, value, guessed_size: None });
        job.workload.defaults.splice(..0, listed);
        Ok(Loaded::Job(job))
    }

    /// The profile to show beside a check's findings, which already say why there may be none.
    /// It saves and compares nothing.
    pub(super) fn profile_for_page(&mut self) -> Option<Profile> {
        let options = self.setup.profiler(Profiling { picture: true, ..Profiling::default() });
        Some(
            warpscope_profile::profile(self.load_typical().ok()?.workload(), &options)
                .ok()?
                .profile,
        )
    }
}
