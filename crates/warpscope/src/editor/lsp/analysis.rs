//! What a worker does for one document: compile, check, profile and look for fixes.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use warpscope_findings::{Incomplete, Severity};
use warpscope_job::Inputs;
use warpscope_report::profile::{LineNote, line_notes};
use warpscope_report::{Place, Problem, Report, Suppressions};

use super::messages::{Hint, Placed, Task, Update, Witness};
use super::sources::Sources;
use super::{diagnostics, fixes};
use crate::Error;
use crate::editor::wire::send;
use crate::session::{Edited, Setup};

/// A check that takes longer than this has a short one run beside it, whose search takes at most
/// `SHORT_SEARCH` seconds.
const PATIENCE: Duration = Duration::from_millis(100);
const SHORT_SEARCH: f64 = 0.1;

/// How every document is checked.
pub struct Checking {
    /// What the flags say of every shader.
    pub inputs: Inputs,
    /// The device, and the time for the search.
    pub setup: Setup,
    /// Those of files.
    pub suppressions: Suppressions,
}

pub struct Analysis<'a> {
    checking: &'a Checking,
    path: PathBuf,
    pub sources: Sources,
}

/// A report, and why some of the input never ran.
pub struct Verdict {
    pub report: Report,
    pub errors: Vec<Problem>,
}

/// Sends each result to the server as soon as it is known.
pub fn analyse(task: Task, checking: &Checking) {
    let analysis = Analysis { checking, path: task.path, sources: Sources::new(task.open) };
    let edited = analysis.open(&[]);
    send(&Update::Compiled(edited.files()));
    let verdict = analysis.check_and_tell(&edited);
    thread::scope(|scope| {
        scope.spawn(|| send(&Update::Hints(analysis.hints(&edited))));
        fixes::find(&analysis, &edited, &verdict, |fix| send(&Update::Fix(fix)));
    });
    send(&Update::Done);
}

impl Analysis<'_> {
    /// Compiles the document, as it would be with other texts in some files.
    pub fn open(&self, changed: &[(PathBuf, String)]) -> Edited {
        self.sources.install(changed);
        Edited::open(&self.path, &self.checking.inputs, &self.checking.setup)
    }

    pub fn check(&self, edited: &Edited) -> Verdict {
        self.check_within(edited, f64::INFINITY)
    }

    fn check_within(&self, edited: &Edited, seconds: f64) -> Verdict {
        let (mut report, errors) = edited.check(seconds, self.checking.suppressions.clone());
        // A rule in a file of suppressions may well be for another shader.
        let files = edited.files().unwrap_or_default();
        let is_own = |file: &str| files.contains(&crate::session::identity(Path::new(file)));
        report.unused_suppressions.retain(|unused| errors.is_empty() && is_own(&unused.file));
        Verdict { report, errors: errors.iter().map(refusal).collect() }
    }

    fn check_and_tell(&self, edited: &Edited) -> Verdict {
        let (finished, has_finished) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                if has_finished.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)
                    && self.checking.setup.search_seconds > SHORT_SEARCH
                {
                    // What it has not reached or excused says nothing yet.
                    let Verdict { report, errors } = self.check_within(edited, SHORT_SEARCH);
                    let found = report.outcome.findings.iter().map(Problem::of_finding);
                    send(&Update::Early(self.diagnostics(found.chain(errors))));
                }
            });
            let verdict = self.check(edited);
            drop(finished);
            let problems = verdict.errors.iter().cloned().chain(verdict.report.problems());
            let witnesses = verdict.report.outcome.findings.iter().filter_map(|finding| {
                let diagnostics = self.diagnostics([Problem::of_finding(finding)]);
                Some(Witness { diagnostics, arguments: finding.debug.clone()? })
            });
            send(&Update::Checked(self.diagnostics(problems), witnesses.collect()));
            verdict
        })
    }

    pub fn diagnostics(&self, problems: impl IntoIterator<Item = Problem>) -> Vec<Placed> {
        let placed = |problem| diagnostics::of_problem(&problem, &self.path, &self.sources);
        problems.into_iter().flat_map(placed).collect()
    }

    fn hints(&self, edited: &Edited) -> Vec<Hint> {
        let hint = |LineNote { span, summary, details }| {
            let path = span.file.path.clone();
            let place = Place { path, line: span.line, columns: None, label: String::new() };
            Some(Hint { line: self.sources.locate(&place)?, summary, details })
        };
        edited.profiles().iter().flat_map(line_notes).filter_map(hint).collect()
    }
}

fn refusal(error: &Error) -> Problem {
    let message = error.to_string();
    match error.is_unsupported() {
        true => Problem::of_gap(&Incomplete { message, location: None, help: None }),
        false => Problem::of_error("input", Severity::Error, &message),
    }
}
