//! Running a recipe again, with more room, until no shader overruns a size that was guessed.

use warpscope_commands::{Readbacks, Workload};
use warpscope_findings::{Incomplete, Outcome};

use crate::{Error, Job, Recipe};

/// What one run of a workload gave.
pub type Ran = (Outcome, Readbacks);

impl Recipe {
    /// Runs the job with `check`, which reports overruns, then saves and compares the results.
    pub fn run<E: From<Error>>(
        &mut self,
        check: impl FnMut(&Workload) -> Result<Ran, E>,
    ) -> Result<(Job, Outcome), E> {
        let (job, (mut outcome, readbacks)) = self.fit(self.build()?, check)?;
        job.finish(&readbacks, &mut outcome)?;
        Ok((job, outcome))
    }

    /// Fresh resources, for a run that cannot see overruns. That is `job`, a build that has not run,
    /// unless a size is still a guess. Then `check` runs first.
    pub fn fitted<E: From<Error>>(
        &mut self,
        job: Job,
        check: impl FnMut(&Workload) -> Result<Ran, E>,
    ) -> Result<Job, E> {
        if self.is_fitted || job.guesses.is_empty() {
            return Ok(job);
        }
        let (_, (mut outcome, _)) = self.fit(job, check)?;
        if let Some(gap) = outcome.incomplete.pop().filter(|_| !outcome.outgrown.is_empty()) {
            let help = gap.help.unwrap_or_default();
            return Err(Error::Unsupported(format!("{}; {help}", gap.message)).into());
        }
        self.is_fitted = true;
        Ok(self.build()?)
    }

    /// Runs `job`, and larger builds until none is overrun, and returns the last run. If that still
    /// overran a guess, its last reason for being incomplete says so.
    pub fn fit<E: From<Error>>(
        &mut self,
        mut job: Job,
        mut check: impl FnMut(&Workload) -> Result<Ran, E>,
    ) -> Result<(Job, Ran), E> {
        loop {
            let (mut outcome, readbacks) = check(&job.workload)?;
            match self.grow(&job, &outcome) {
                Ok(true) => {
                    drop(job);
                    job = self.build()?;
                    continue;
                }
                Ok(false) => {}
                Err(gap) => outcome.incomplete.push(*gap),
            }
            return Ok((job, (outcome, readbacks)));
        }
    }

    /// Makes the next build larger where this run overran a guess. Returns whether it did.
    fn grow(&mut self, job: &Job, outcome: &Outcome) -> Result<bool, Box<Incomplete>> {
        let mut has_grown = false;
        for guess in &job.guesses {
            let overruns = outcome.outgrown.iter().filter(|(id, _)| *id == guess.allocation);
            let Some(needed) = overruns.map(|(_, needed)| *needed).max() else { continue };
            let growth = self.growth.entry(guess.name.clone()).or_insert(1);
            *growth = guess.next_growth(*growth, needed).ok_or_else(|| too_large(&guess.name))?;
            has_grown = true;
        }
        Ok(has_grown)
    }
}

fn too_large(name: &str) -> Incomplete {
    Incomplete {
        message: format!("the shader reaches past every size that warpscope would guess for `{name}`"),
        location: None,
        help: Some(
            "give its real size, with `--default-bytes`, `--buffer` or `--image`, to see the access"
                .to_owned(),
        ),
    }
}
