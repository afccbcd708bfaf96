//! The one way from an input to a report, which every front end takes.
//!
//! [`Choices`] are settled into a [`Setup`]. A [`Session`] opens one input with it, runs that under
//! the checker, the profiler, neither, or on a real device, and then finishes the run: it saves
//! and compares the results, and sets aside the findings that comments allow. [`check_all`] does so
//! for each entry point of many files and folders.
//!
//! This module speaks in the types of warpscope's internal crates, so it is no public API.

mod batch;
pub mod debug;
mod edited;
mod folders;
mod gpu;
mod init;
mod input;
mod profile;
mod registers;
mod setup;
mod writers;

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use warpscope_check::Options;
use warpscope_commands::Workload;
use warpscope_findings::Outcome;
use warpscope_job::{Inputs, Job, Recipe};
use warpscope_queue::{Finished, PrintFilter, Settings};
use warpscope_report::{Report, Suppressions};
use warpscope_search::{Search, Typical};
use warpscope_shader::Language;

pub use self::batch::{Batch, Checked, check_all};
pub(crate) use self::edited::{Edited, job_beside};
pub use self::folders::find_tests;
pub(crate) use self::folders::identity;
pub use self::init::starting_job;
use self::input::Input;
pub use self::input::Loaded;
pub use self::profile::Profiling;
pub use self::registers::{Registers, use_radv_through};
pub use self::setup::{Choices, Setup};
use crate::Error;

pub type Result<T> = std::result::Result<T, Error>;

/// How far floats from two runs may differ by rounding alone, unless the user says otherwise.
pub const ROUNDING: f64 = 1e-4;

/// One shader's entry point, job or test script, compiled and ready to run any number of times.
pub struct Session {
    /// The file, as reports name it.
    name: String,
    input: Input,
    /// The text and language of a shader that is in no file.
    source: Option<(String, Language)>,
    inputs: Inputs,
    setup: Setup,
    /// What a profile takes for the open inputs, once they have been chosen.
    typical: Option<Typical>,
}

/// A finished run.
pub struct Ran {
    pub report: Report,
    /// Its resources hold the results.
    pub loaded: Loaded,
}

impl Session {
    pub fn open(path: &Path, inputs: &Inputs, setup: &Setup) -> Result<Self> {
        let name = path.display().to_string();
        let input = Input::open(path, inputs)?;
        Ok(Self {
            name,
            input,
            source: None,
            inputs: inputs.clone(),
            setup: setup.clone(),
            typical: None,
        })
    }

    /// A recipe that was opened from `path` with `inputs`, and perhaps given more since.
    pub fn of_recipe(path: &Path, recipe: Recipe, inputs: &Inputs, setup: &Setup) -> Self {
        let (name, input) = (path.display().to_string(), Input::Recipe(Box::new(recipe)));
        Self {
            name,
            input,
            source: None,
            inputs: inputs.clone(),
            setup: setup.clone(),
            typical: None,
        }
    }

    /// A shader that is in no file, or has not been saved. Includes are relative to `name`.
    pub fn of_source(
        name: &str,
        text: &str,
        language: Language,
        inputs: &Inputs,
        setup: &Setup,
    ) -> Result<Self> {
        let source = Some((text.to_owned(), language));
        let input = Input::Recipe(Box::new(recipe(name, &source, inputs)?));
        let (name, inputs, setup) = (name.to_owned(), inputs.clone(), setup.clone());
        Ok(Self { name, input, source, inputs, setup, typical: None })
    }

    /// `None` for a test script.
    pub fn recipe(&self) -> Option<&Recipe> {
        match &self.input {
            Input::Recipe(recipe) => Some(recipe),
            Input::Script { .. } => None,
        }
    }

    /// Runs with every check on, and searches the inputs that were left open.
    pub fn check(&mut self) -> Result<Ran> {
        self.check_with(Suppressions::default())
    }

    /// As [`Self::check`], with these suppressions beside the input's own comments.
    pub fn check_with(&mut self, mut suppressions: Suppressions) -> Result<Ran> {
        let (loaded, outcome) = self.run_checker()?;
        self.add_comments(&mut suppressions);
        let mut report = Report { origin: self.name.clone(), ..Report::new(outcome) };
        report.suppress(suppressions);
        Ok(Ran { report, loaded })
    }

    /// Runs for the results alone.
    pub fn execute(&mut self) -> Result<Ran> {
        let loaded = self.load()?;
        let finished = warpscope_queue::run(loaded.workload(), self.setup.settings())?;
        self.finish_unchecked(loaded, finished)
    }

    /// A check, before any finding is suppressed.
    fn run_checker(&mut self) -> Result<(Loaded, Outcome)> {
        let Setup { options, search_seconds, .. } = &self.setup;
        if let Input::Recipe(own) = &mut self.input {
            let respecialise = |constants: &[(String, String)]| {
                let spec = [&self.inputs.spec, constants].concat();
                recipe(&self.name, &self.source, &Inputs { spec, ..self.inputs.clone() })
            };
            let search = Search { seconds: *search_seconds, respecialise: &respecialise };
            let (job, mut outcome) = warpscope_search::check(own, options, &search)?;
            self.complete_arguments(&mut outcome);
            self.add_debug_commands(&mut outcome);
            self.name_writers(&mut outcome)?;
            return Ok((Loaded::Job(job), outcome));
        }
        let loaded = self.input.load()?;
        let mut outcome = loaded.finish(warpscope_check::check(loaded.workload(), options)?)?;
        self.add_debug_commands(&mut outcome);
        Ok((loaded, outcome))
    }

    /// Reproducing a finding takes the user's own arguments too, and the entry point, which a
    /// folder's check may have picked.
    fn complete_arguments(&self, outcome: &mut Outcome) {
        let entry = Inputs { entry: self.inputs.entry.clone(), ..Inputs::default() }.arguments();
        let others = Inputs { entry: None, ..self.inputs.clone() }.arguments();
        for chosen in outcome.findings.iter_mut().filter_map(|finding| finding.chosen.as_mut()) {
            chosen.arguments.splice(..0, entry.clone());
            chosen.given = [&others[..], &self.setup.arguments].concat();
        }
    }

    fn add_comments(&self, suppressions: &mut Suppressions) {
        self.input.sources().iter().for_each(|file| suppressions.add_comments(file));
    }

    /// Fresh resources, for a run without the checker. Only the checker sees overruns, so the
    /// first call runs it to settle the sizes that were guessed, if there are any.
    fn load(&mut self) -> Result<Loaded> {
        match self.input.load()? {
            Loaded::Job(job) => self.fitted(job),
            script => Ok(script),
        }
    }

    /// `job` is a build of the recipe that has not run.
    fn fitted(&mut self, job: Job) -> Result<Loaded> {
        let Input::Recipe(recipe) = &mut self.input else { return Ok(Loaded::Job(job)) };
        let settings = Settings { print: PrintFilter::None, ..self.setup.settings().clone() };
        let options = Options { settings, sweep: Vec::new(), ..Options::default() };
        Ok(Loaded::Job(recipe.fitted(job, |workload| checked(workload, &options))?))
    }

    /// Fresh resources at the sizes that an earlier run settled, for timing the input.
    pub fn reload(&mut self) -> Result<Loaded> {
        self.input.load()
    }

    fn finish_unchecked(&self, loaded: Loaded, finished: Finished) -> Result<Ran> {
        let mut outcome = loaded.finish(finished)?;
        self.name_writers(&mut outcome)?;
        Ok(Ran { report: unchecked(&self.name, outcome), loaded })
    }
}

fn recipe(
    name: &str,
    source: &Option<(String, Language)>,
    inputs: &Inputs,
) -> warpscope_job::Result<Recipe> {
    let Some((text, language)) = source else { return Recipe::open(Path::new(name), inputs) };
    let shader = warpscope_shader::compile(name, text, *language, &inputs.shader_options())?;
    Recipe::from_shader(shader, inputs)
}

fn checked(workload: &Workload, options: &Options) -> Result<warpscope_job::Ran> {
    let Finished { outcome, readbacks } = warpscope_check::check(workload, options)?;
    Ok((outcome, readbacks))
}

fn unchecked(name: &str, outcome: Outcome) -> Report {
    Report { checked: false, origin: name.to_owned(), ..Report::new(outcome) }
}

/// The report of an input that is unsupported, and so never ran. Bad input stays an error.
pub fn not_run(path: &Path, error: Error) -> Result<Report> {
    Ok(unchecked(&path.display().to_string(), error.into_outcome()?))
}

/// Makes a fault in warpscope itself the error of one input, so that the others still run.
pub fn isolated<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::bad_input(format!("{}: warpscope itself panicked", path.display())))
    })
}
