//! The checker of one queue inside the program.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warpscope_check::Checker;
use warpscope_commands::{Command, Dispatch, Origin, Step};
use warpscope_findings::{Kind, Outcome, Severity};
use warpscope_queue::{Halt, Queue};
use warpscope_shader::{Api, SourceFile};

use crate::capture::Capture;
use crate::journal::{Journal, JournalFile};
use crate::selection::Selection;
use crate::{Options, process, report_gap};

/// Counts alone are recorded so rarely that it takes no more than this share of the time.
const RECORDING_SHARE: u32 = 50;

/// Takes a queue's steps in order. A new finding is recorded before the call that made it returns.
pub struct Monitor {
    api: Api,
    options: &'static Options,
    checker: Checker,
    /// Runs the dispatches that are not checked.
    plain: Queue,
    selection: Selection,
    shaders: BTreeSet<String>,
    /// Who first caused each finding.
    callers: FxHashMap<(Kind, String), String>,
    captured: Vec<PathBuf>,
    file: JournalFile,
    /// The number of findings in the file.
    recorded: usize,
    is_stale: bool,
    next_recording: Instant,
}

impl Monitor {
    /// `sample` applies unless the user chose otherwise.
    pub fn new(api: Api, options: &'static Options, sample: Option<u64>) -> Self {
        let check_options = options.check_options();
        Self {
            api,
            options,
            checker: Checker::new(api, &check_options),
            plain: Queue::new(check_options.settings),
            selection: Selection::new(options.only.clone(), options.sample.or(sample)),
            shaders: BTreeSet::new(),
            callers: FxHashMap::default(),
            captured: Vec::new(),
            file: JournalFile::default(),
            recorded: 0,
            is_stale: false,
            next_recording: Instant::now(),
        }
    }

    /// Runs steps during which the program changes no memory unseen. They are captured as one job.
    /// Each dispatch runs, whether or not it is one of those to check.
    pub fn run(&mut self, steps: &[Step]) {
        let capture = self.start_capture(steps);
        for step in steps {
            match &step.command {
                Command::Dispatch(dispatch) if !self.admit(&step.origin, dispatch) => {
                    let result = self.plain.execute(step, |dispatch| Ok(dispatch.run()));
                    self.after(result.err());
                }
                _ => self.check(step),
            }
        }
        if let Some(capture) = capture {
            self.finish_capture(capture);
        }
    }

    /// Whether to check this dispatch, which counts as left out if not.
    pub fn admit(&mut self, origin: &Origin, dispatch: &Dispatch) -> bool {
        self.admit_variant(origin, dispatch, 0)
    }

    /// As `admit`, where the first few different variants of a dispatch each count as distinct.
    pub fn admit_variant(&mut self, origin: &Origin, dispatch: &Dispatch, variant: u64) -> bool {
        self.is_stale = true;
        self.selection.admit(origin, dispatch, variant)
    }

    /// Records whatever `work` makes the checker find.
    pub fn with_checker<T>(&mut self, work: impl FnOnce(&mut Checker) -> T) -> T {
        let result = work(&mut self.checker);
        self.after(None);
        result
    }

    /// Runs and checks one step, whatever the options select.
    pub fn check(&mut self, step: &Step) {
        if let Command::Dispatch(Dispatch { shader, .. }) = &step.command
            && !self.shaders.contains(&shader.name)
        {
            self.shaders.insert(shader.name.clone());
            self.next_recording = Instant::now();
        }
        let result = self.checker.execute(step);
        self.after(result.err());
    }

    /// Checks a step that has taken effect already, such as the host's write through a mapping.
    pub fn note(&mut self, step: &Step) {
        self.checker.note(step);
        self.after(None);
    }

    fn after(&mut self, halt: Option<Halt>) {
        self.is_stale = true;
        if let Some(Halt::Invalid(error)) = &halt {
            report_gap(format!("a command was not run: {error}"), None);
        }
        let has_news = halt.is_some() || self.checker.finding_count() != self.recorded;
        if has_news || Instant::now() >= self.next_recording {
            self.record();
        }
    }

    /// Brings the counts in the journal up to date. Call it before the process exits.
    pub fn record(&mut self) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        let start = Instant::now();
        let journal = Journal {
            outcome: self.outcome(),
            left_out: self.selection.left_out,
            shaders: self.shaders.iter().cloned().collect(),
            captured: self.captured.clone(),
        };
        self.file.write(&journal);
        self.recorded = self.checker.finding_count();
        self.next_recording =
            start + (start.elapsed() * RECORDING_SHARE).max(Duration::from_millis(10));
    }

    fn outcome(&mut self) -> Outcome {
        let mut outcome = self.checker.outcome(&[]);
        outcome.incomplete.extend(self.plain.outcome(&[]).incomplete);
        // Such notes ask the program to query a limit, which it has had the chance to do.
        outcome
            .findings
            .retain(|found| (found.kind, found.severity) != (Kind::Limit, Severity::Note));
        for finding in &mut outcome.findings {
            let caller = self.callers.entry((finding.kind, finding.message.clone()));
            finding.notes.push(caller.or_insert_with(process::describe_caller).clone());
        }
        // These are shown without their source, which each would otherwise carry a copy of.
        let unran = outcome.never_ran.iter_mut().map(|site| &mut site.location);
        let places = unran.chain(outcome.printed.iter_mut().map(|line| &mut line.location));
        for span in places.filter_map(|location| location.span.as_mut()) {
            span.file = Arc::new(SourceFile { path: span.file.path.clone(), text: None });
        }
        outcome
    }

    /// Saves the memory that the steps start from, if the options choose them.
    pub fn start_capture(&mut self, steps: &[Step]) -> Option<Capture> {
        let folder = self.options.capture.as_deref()?;
        let is_chosen = |step: &Step| match &step.command {
            Command::Dispatch(dispatch) => self.selection.matches(&step.origin, dispatch),
            _ => false,
        };
        if self.captured.len() >= self.options.capture_limit || !steps.iter().any(is_chosen) {
            return None;
        }
        let started = Capture::start(folder, self.api, self.options, steps);
        started.map_err(|cause| report_lost_capture(&cause)).ok()
    }

    /// After the steps have run: adds their results as the job's expectations.
    pub fn finish_capture(&mut self, capture: Capture) {
        match capture.finish() {
            Ok(job) => self.captured.push(job),
            Err(cause) => report_lost_capture(&cause),
        }
        self.is_stale = true;
        self.record();
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.record();
    }
}

fn report_lost_capture(cause: &std::io::Error) {
    report_gap(format!("a job could not be captured: {cause}"), None);
}
