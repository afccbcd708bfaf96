//! Any input: a shader, a job or a test script.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpscope_commands::Workload;
use warpscope_findings::Outcome;
use warpscope_job::{Inputs, Job, Recipe};
use warpscope_queue::Finished;
use warpscope_script::{Mismatch, Script, is_script};
use warpscope_shader::SourceFile;

use super::Result;
use crate::Error;

/// An input that has been read and compiled.
pub(super) enum Input {
    Recipe(Box<Recipe>),
    Script {
        path: PathBuf,
        sources: Vec<Arc<SourceFile>>,
        /// A script runs once, so every load but the first reads its file again.
        unused: Option<Script>,
    },
}

/// An input with its resources filled. It runs once.
pub enum Loaded {
    Job(Job),
    Script(PathBuf, Script),
}

impl Input {
    pub fn open(path: &Path, inputs: &Inputs) -> Result<Self> {
        if !is_script(path) {
            return Ok(Self::Recipe(Box::new(Recipe::open(path, inputs)?)));
        }
        if *inputs != Inputs::default() {
            let cause =
                "a test script describes its own shaders and data, so it takes no flags for them";
            return Err(Error::bad_input(format!("{}: {cause}", path.display())));
        }
        let script = Script::load(path)?;
        Ok(Self::Script { path: path.to_owned(), sources: script.sources(), unused: Some(script) })
    }

    /// The files in which comments can silence findings.
    pub fn sources(&self) -> Vec<Arc<SourceFile>> {
        match self {
            Self::Recipe(recipe) => recipe.sources(),
            Self::Script { sources, .. } => sources.clone(),
        }
    }

    /// Fresh resources, at the sizes that are known so far.
    pub fn load(&mut self) -> Result<Loaded> {
        match self {
            Self::Recipe(recipe) => Ok(Loaded::Job(recipe.build()?)),
            Self::Script { path, unused, .. } => {
                let script = unused.take().map_or_else(|| Script::load(path), Ok)?;
                Ok(Loaded::Script(path.clone(), script))
            }
        }
    }
}

impl Loaded {
    pub fn workload(&self) -> &Workload {
        match self {
            Self::Job(job) => &job.workload,
            Self::Script(_, script) => &script.workload,
        }
    }

    /// The bytes of a buffer, or of the first level of an image.
    pub fn read(&self, key: &str) -> Result<Vec<u8>> {
        Ok(self.job_with(key)?.memory(key)?.to_vec())
    }

    /// A buffer or an image as text, or a range of it such as `B[4..8]`.
    pub fn show(&self, wanted: &str) -> Result<String> {
        Ok(self.job_with(wanted)?.show(wanted)?)
    }

    fn job_with(&self, key: &str) -> Result<&Job> {
        match self {
            Self::Job(job) => Ok(job),
            Self::Script(path, _) => Err(Error::bad_input(format!(
                "{}: a test script judges its own results, so `{key}` cannot be read",
                path.display()
            ))),
        }
    }

    /// After both have run: where a job's resources differ from those of another load of it.
    pub fn differences(
        &self,
        reference: &Self,
        tolerance: impl Fn(f64) -> f64,
    ) -> Result<Vec<String>> {
        match (self, reference) {
            (Self::Job(job), Self::Job(reference)) => Ok(job.differences(reference, tolerance)?),
            _ => Ok(Vec::new()),
        }
    }

    /// After the run: adds the pictures for the HTML report.
    pub fn illustrate(&self, outcome: &mut Outcome) {
        if let Self::Job(job) = self {
            outcome.pictures = job.pictures(outcome);
        }
    }

    /// Whether any result is saved or compared.
    pub(super) fn has_outputs(&self) -> bool {
        match self {
            Self::Job(job) => job.has_outputs(),
            Self::Script(..) => true,
        }
    }

    /// After the run: saves and compares the results, and adds what was assumed.
    pub(super) fn finish(&self, Finished { mut outcome, readbacks }: Finished) -> Result<Outcome> {
        match self {
            Self::Job(job) => job.finish(&readbacks, &mut outcome)?,
            Self::Script(path, script) => {
                if outcome.incomplete.is_empty() {
                    let describe =
                        |m: Mismatch| format!("{}:{}: {}", path.display(), m.line, m.message);
                    outcome
                        .failed_expectations
                        .extend(script.judge(&readbacks).into_iter().map(describe));
                }
            }
        }
        Ok(outcome)
    }
}
