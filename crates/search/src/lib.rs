//! Chooses the inputs that the user left open, checks the job on them, and decides whom to blame.
//!
//! The checker judges a run exactly, but a run on zeros shows little: loops make no pass, guards turn
//! every invocation away, and `y * pitch + x` collides. So the search
//!
//! 1. finds the open inputs, and learns their roles from where they flow (`subject`);
//! 2. settles on a baseline that a caller might pass (`baseline`, `values`);
//! 3. varies it until nothing new is reached (`explore`);
//! 4. decides for each fault whether it is the shader's or the inputs' (`blame`);
//! 5. names the code that it could not reach (`unreached`).
//!
//! Every trial is the job with some more flags, so the flags that reproduce a finding are the ones
//! that found it. Work is counted in steps and random numbers are seeded, so the report is the same
//! on every machine.

mod baseline;
mod blame;
mod examine;
mod explore;
mod runner;
mod subject;
mod trace;
mod typical;
mod unreached;
mod values;
mod variable;
mod workgroup_size;

use warpscope_check::Options;
use warpscope_commands::Workload;
use warpscope_findings::Outcome;
use warpscope_job::{Job, Ran, Recipe, Result};
use warpscope_queue::{Finished, Programs};

pub use self::examine::starting_inputs;
use self::examine::{Examined, examine};
pub use self::typical::{Purpose, Typical, typical_inputs};

/// The most time for one entry point or job, unless the user says otherwise.
pub const DEFAULT_SECONDS: f64 = 8.0;

/// Opens the same input again with more specialisation constants set.
pub type Respecialise<'a> = &'a dyn Fn(&[(String, String)]) -> Result<Recipe>;

pub struct Search<'a> {
    /// Zero makes one run, on plain defaults.
    pub seconds: f64,
    pub respecialise: Respecialise<'a>,
}

/// Checks a job on the inputs that it gives and on those that the search chooses. The job that is
/// returned, and what is saved or compared, hold the results of the plain defaults.
pub fn check(
    recipe: &mut Recipe,
    options: &Options,
    search: &Search<'_>,
) -> Result<(Job, Outcome)> {
    let sizes = if search.seconds > 0.0 { workgroup_size::usual(recipe) } else { Vec::new() };
    let Examined { job, mut outcome, readbacks, searched } =
        examine(recipe, options, search.seconds, sizes.is_empty())?;
    let searched = searched.or_else(|| workgroup_size::search(&sizes, options, search));
    let Some(mut searched) = searched else {
        job.finish(&readbacks, &mut outcome)?;
        return Ok((job, outcome));
    };
    // What went wrong on plain defaults matters only to results that are saved or compared.
    if !job.has_outputs() {
        outcome.incomplete.clear();
        outcome.stored_nothing = searched.stored_nothing && searched.unreached.is_empty();
    }
    job.finish(&readbacks, &mut outcome)?;
    if !job.has_outputs() {
        outcome.defaulted = searched.defaulted;
    }
    if job.is_abandoned {
        (outcome.dispatches, outcome.invocations) = (searched.dispatches, searched.invocations);
    }
    searched.incomplete.retain(|gap| !outcome.incomplete.contains(gap));
    outcome.incomplete.extend(searched.incomplete);
    searched.remarks.retain(|remark| !outcome.remarks.contains(remark));
    outcome.remarks.extend(searched.remarks);
    outcome.execute_seconds += searched.execute_seconds;
    let Outcome { findings, never_ran, unreached, .. } = searched;
    Ok((job, Outcome { findings, never_ran, unreached, ..outcome }))
}

fn checked(workload: &Workload, options: &Options, programs: &Programs) -> Result<Ran> {
    let finished = warpscope_check::check_with(workload, options, programs);
    let Finished { outcome, readbacks } = finished.map_err(|error| error.to_string())?;
    Ok((outcome, readbacks))
}
