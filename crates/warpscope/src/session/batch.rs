//! Checking many files and folders, for one report.

use std::path::{Path, PathBuf};

use warpscope_findings::Outcome;
use warpscope_job::{Inputs, Recipe};
use warpscope_profile::Profile;
use warpscope_report::{Report, Row, Suppressions};

use super::folders;
use super::{Result, Session, Setup, isolated};
use crate::Error;

/// What to check, and how to judge it.
pub struct Batch<'a> {
    /// Shaders, jobs, test scripts and folders. There is at least one.
    pub paths: &'a [PathBuf],
    pub inputs: &'a Inputs,
    /// Those of files. The inputs' comments are added to them.
    pub suppressions: Suppressions,
    pub deny_warnings: bool,
    /// Whether to make a profile and pictures too, if there is only one thing to run.
    pub is_for_page: bool,
}

pub struct Checked {
    /// It has a row for each entry point, job and script.
    pub report: Report,
    pub profile: Option<Profile>,
}

/// An input that is refused is a row of the report, and costs no other input its findings.
pub fn check_all(batch: Batch, setup: &Setup) -> Result<Checked> {
    let Batch { paths, inputs, mut suppressions, deny_warnings, is_for_page } = batch;
    let found = folders::find(paths, inputs, setup);
    let is_single = found.subjects.len() == 1;
    if !is_single && !inputs.saves.is_empty() {
        let cause = "`--save` needs one input with one entry point; choose it with `--entry`";
        return Err(Error::bad_input(cause));
    }
    let (mut all, mut rows, mut profile) = (Outcome::default(), Vec::new(), None);
    for subject in found.subjects {
        let (name, path, mut entry) = (subject.name(), subject.path.clone(), subject.entry.clone());
        let checked = isolated(&path, || {
            let mut session = subject.open(inputs, setup)?;
            entry = entry.take().or_else(|| only_entry(&path, &session));
            session.add_comments(&mut suppressions);
            let (loaded, mut outcome) = session.run_checker()?;
            if is_single && is_for_page && outcome.incomplete.is_empty() {
                loaded.illustrate(&mut outcome);
                drop(loaded);
                profile = session.profile_for_page();
            }
            Ok(outcome)
        });
        let file = path.display().to_string();
        let (outcome, refusal) = match checked.or_else(Error::into_outcome) {
            Ok(outcome) => (outcome, None),
            Err(error) => (Outcome::default(), Some(error.to_string())),
        };
        let mut report = Report { deny_warnings, ..Report::new(outcome.clone()) };
        report.suppress(suppressions.clone());
        rows.push(Row { file, entry, report, refusal });
        if is_single {
            all = outcome;
        } else {
            warpscope_report::merge(&mut all, outcome, &name);
        }
    }
    let mut report = Report {
        deny_warnings,
        origin: paths[0].display().to_string(),
        passed_over: found.passed_over.iter().map(|path| path.display().to_string()).collect(),
        rows,
        ..Report::new(all)
    };
    report.suppress(suppressions);
    Ok(Checked { report, profile })
}

/// `None` for a job or a script.
fn only_entry(path: &Path, session: &Session) -> Option<String> {
    let shader = session.recipe().filter(|_| !Recipe::is_job(path))?.shaders().next()?;
    Some(shader.entry.clone())
}
