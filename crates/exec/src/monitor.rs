//! The checker of one queue inside the program.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warpscope_check::{Checker, Footprint, WeakFootprint};
use warpscope_commands::{Command, Dispatch, Origin, Step};
use warpscope_findings::{Finding, Kind, Outcome, Severity};
use warpscope_memory::{AllocationId, BufferRange};
use warpscope_queue::{Halt, Queue};
use warpscope_report::contains_pattern;
use warpscope_shader::{Api, SourceFile};

use crate::backlog::{Backlog, Entry};
use crate::capture::Capture;
use crate::journal::{Journal, JournalFile};
use crate::likeness::{Hashes, Likeness};
use crate::repeats::Repeats;
use crate::sampling::{LeftOut, Sampler};
use crate::{Options, process, report_gap};

/// The allowance where warpscope runs the dispatches anyway, so that leaving one out saves little.
const ALLOWANCE: Duration = Duration::from_secs(300);

/// Counts alone are recorded so rarely that it takes no more than this share of the time.
const RECORDING_SHARE: u32 = 50;

/// Takes a queue's steps in order. A new finding is recorded before the call that made it returns.
pub struct Monitor {
    api: Api,
    options: Options,
    checker: Checker,
    /// Runs the dispatches that are not checked.
    plain: Queue,
    hashes: Hashes,
    sampler: Sampler,
    repeats: Repeats,
    /// What the last dispatch that was left out is taken to touch.
    assumed: Arc<WeakFootprint>,
    backlog: Backlog,
    /// The entries that have yet to reach the backlog, while tracking is postponed.
    postponed: Option<Vec<Entry>>,
    left_out: LeftOut,
    shaders: BTreeSet<String>,
    /// Those that the library made itself.
    reported: Vec<Finding>,
    failures: Vec<String>,
    remarks: BTreeSet<&'static str>,
    /// By the name of a shader or a call: a note for each finding that names it.
    notes: FxHashMap<String, String>,
    /// Who first caused each finding.
    callers: FxHashMap<(Kind, String), String>,
    captured: Vec<PathBuf>,
    file: JournalFile,
    /// The number of findings in the file.
    recorded: usize,
    is_stale: bool,
    next_recording: Instant,
}

/// A dispatch that is to be checked. The time until it has been counts against the allowance.
pub struct Admitted(Likeness);

impl Monitor {
    /// `allowance` is for a library whose program has a faster way to run. The user's choice wins.
    pub fn new(api: Api, options: &Options, allowance: Option<Duration>) -> Self {
        let check_options = options.check_options();
        let allowance = options.allowance.or(allowance).unwrap_or(ALLOWANCE);
        Self {
            api,
            options: options.clone(),
            checker: Checker::new(api, &check_options),
            plain: Queue::new(check_options.settings),
            hashes: Hashes::default(),
            sampler: Sampler::new(options.sample, allowance),
            repeats: Repeats::default(),
            assumed: Arc::default(),
            backlog: Backlog::default(),
            postponed: None,
            left_out: LeftOut::default(),
            shaders: BTreeSet::new(),
            reported: Vec::new(),
            failures: Vec::new(),
            remarks: BTreeSet::new(),
            notes: FxHashMap::default(),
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
        // The own device presents nothing.
        let is_in_frames = self.options.frames.as_ref().is_none_or(|frames| frames.contains(&0));
        let capture = is_in_frames.then(|| self.start_capture(steps)).flatten();
        for step in steps {
            if !matches!(step.command, Command::Dispatch(_)) {
                self.check(step);
                continue;
            }
            match self.offer(step, 0, is_in_frames) {
                Some(admitted) => drop(self.check_admitted(admitted, step)),
                None => {
                    let result = self.plain.execute(step, |dispatch| Ok(dispatch.run()));
                    self.after(result.err());
                }
            }
        }
        if let Some(capture) = capture {
            self.finish_capture(capture);
        }
    }

    /// Decides whether to check a dispatch. If not, it is counted, and its barriers are tracked
    /// by what checked runs like it touched. `hidden` is a hash of what else tells its runs apart.
    pub fn offer(&mut self, step: &Step, hidden: u64, is_in_frames: bool) -> Option<Admitted> {
        let Command::Dispatch(dispatch) = &step.command else { return None };
        let likeness = self.hashes.of(&step.origin, dispatch, hidden);
        let is_named = self.is_named(&step.origin, dispatch);
        self.left_out.by_pattern += u64::from(is_in_frames && !is_named);
        let is_admitted =
            is_in_frames && is_named && self.sampler.admit(likeness, &mut self.left_out);
        if let Some(footprint) = self.repeats.unordered_pair(likeness, is_admitted) {
            self.with_checker(|checker| (0..2).for_each(|_| checker.note_repeat(step, &footprint)));
        }
        if !is_admitted {
            let (footprint, hash) = self.repeats.assume(likeness);
            self.assumed = footprint.clone();
            self.track(Entry::Repeat(step.clone(), footprint, hash));
        }
        is_admitted.then_some(Admitted(likeness))
    }

    /// The bytes that the last dispatch which `offer` left out is taken to touch.
    pub fn assumed_footprint(&self) -> Footprint {
        self.assumed.upgrade()
    }

    /// Runs and checks it, and gives the bytes that it touched.
    pub fn check_admitted(&mut self, Admitted(likeness): Admitted, step: &Step) -> Footprint {
        self.check(step);
        let footprint = self.checker.take_footprint();
        match self.sampler.may_leave_out() || self.options.frames.is_some() {
            true => self.repeats.learn(likeness, &footprint),
            false => self.repeats.forget(likeness),
        }
        self.charge();
        footprint
    }

    /// Counts the time since the last dispatch was checked as part of its check.
    pub fn charge(&mut self) {
        self.sampler.charge();
    }

    /// Counts time that went into watching other commands than dispatches.
    pub fn spend(&mut self, time: Duration) {
        self.sampler.charge_tracking(time);
    }

    /// Whether the allowance is used up.
    pub fn is_out_of_time(&self) -> bool {
        self.sampler.is_out_of_time()
    }

    pub fn remark(&mut self, remark: &'static str) {
        self.remarks.insert(remark);
    }

    /// For a program that turns out to be interactive. The user's choice wins.
    pub fn shorten_allowance(&mut self, time: Duration) {
        if self.options.allowance.is_none() {
            self.sampler.shorten_allowance(time);
        }
    }

    /// Adds a failure that is no fault of a known kind. Its first line is its heading.
    pub fn fail(&mut self, failure: String) {
        self.failures.push(failure);
        self.is_stale = true;
        self.record();
    }

    /// Whether `--only` lets it through.
    fn is_named(&self, origin: &Origin, dispatch: &Dispatch) -> bool {
        // A label has the program's own names in backticks, among the words for the call.
        let names = || origin.label.split('`').skip(1).step_by(2).chain([&*dispatch.shader.name]);
        let is_named = |pattern: &String| names().any(|name| contains_pattern(name, pattern));
        self.options.only.is_empty() || self.options.only.iter().any(is_named)
    }

    /// Adds a finding that the checker cannot make. A repeat adds to the count.
    pub fn report(&mut self, finding: Finding) {
        self.is_stale = true;
        match self.reported.iter_mut().find(|known| known.message == finding.message) {
            Some(known) => known.count += finding.count,
            None => {
                self.reported.push(finding);
                self.record();
            }
        }
    }

    /// Adds a note to every finding that names this shader or call. The first note stays.
    pub fn annotate(&mut self, name: &str, note: impl FnOnce() -> String) {
        if !self.notes.contains_key(name) {
            self.notes.insert(name.to_owned(), note());
        }
    }

    /// Records whatever `work` makes the checker find.
    pub fn with_checker<T>(&mut self, work: impl FnOnce(&mut Checker) -> T) -> T {
        self.track_postponed();
        self.backlog.interrupt(&mut self.checker);
        let result = work(&mut self.checker);
        self.after(None);
        result
    }

    /// Runs and checks one step, whatever the options select.
    pub fn check(&mut self, step: &Step) {
        self.track_postponed();
        if let Command::Dispatch(Dispatch { shader, .. }) = &step.command
            && !self.shaders.contains(&shader.name)
        {
            self.shaders.insert(shader.name.clone());
            self.next_recording = Instant::now();
        }
        self.count_barrier(step);
        self.backlog.interrupt(&mut self.checker);
        let result = self.checker.execute(step);
        self.after(result.err());
    }

    /// Checks a step that has taken effect already, such as the host's write through a mapping.
    pub fn note(&mut self, step: &Step) {
        self.count_barrier(step);
        self.track(Entry::Step(step.clone()));
    }

    /// As `note`, but a copy of unwritten bytes is run, so that its target is unwritten too.
    pub fn follow(&mut self, step: Step) {
        if let Command::Copy { regions, .. } = &step.command {
            let copies_unwritten = |checker: &mut Checker| {
                regions.iter().any(|(from, _)| checker.definedness().has_unwritten(from))
            };
            self.track_postponed();
            // The first answer leaves out the writes in the backlog.
            if copies_unwritten(&mut self.checker) && self.with_checker(copies_unwritten) {
                return self.check(&step);
            }
        }
        self.count_barrier(&step);
        self.track(Entry::Step(step));
    }

    /// The bytes were written by something that is no step.
    pub fn define(&mut self, range: &BufferRange) {
        self.track_postponed();
        // With no memory for a record, the dispatch that needs one is refused.
        _ = self.checker.definedness().define(range);
    }

    /// The allocation stands for new storage from now on, which no earlier step has used.
    pub fn forget(&mut self, allocation: AllocationId) {
        self.track(Entry::Forget(allocation));
    }

    /// Steps that need no answer wait until `resume`, so that the caller can first start the device.
    pub fn postpone(&mut self) {
        self.postponed.get_or_insert_default();
    }

    pub fn resume(&mut self) {
        self.track_postponed();
        self.postponed = None;
    }

    fn track_postponed(&mut self) {
        if let Some(entries) = self.postponed.as_mut().filter(|entries| !entries.is_empty()) {
            let entries = std::mem::take(entries);
            self.track_now(entries);
        }
    }

    fn track(&mut self, entry: Entry) {
        match &mut self.postponed {
            Some(entries) => entries.push(entry),
            None => self.track_now([entry]),
        }
    }

    fn track_now(&mut self, entries: impl IntoIterator<Item = Entry>) {
        let start = Instant::now();
        entries.into_iter().for_each(|entry| self.backlog.add(entry, &mut self.checker));
        self.sampler.charge_tracking(start.elapsed());
        self.after(None);
    }

    fn count_barrier(&mut self, step: &Step) {
        if matches!(step.command, Command::Barrier(_) | Command::Finish | Command::WaitFence(_)) {
            self.repeats.barrier();
        }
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
            left_out: self.left_out,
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
        outcome.findings.extend_from_slice(&self.reported);
        outcome.remarks.extend(self.remarks.iter().map(|it| it.to_string()));
        outcome.failed_expectations.extend_from_slice(&self.failures);
        for finding in &mut outcome.findings {
            let shaders = finding.sites.iter().map(|site| &site.location.shader);
            let names = shaders.chain(finding.steps.iter().map(|step| &step.step));
            for note in names.filter_map(|name| self.notes.get(name)) {
                if !finding.notes.contains(note) {
                    finding.notes.push(note.clone());
                }
            }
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

    /// Whether the options choose these steps to be captured.
    pub fn would_capture(&self, steps: &[Step]) -> bool {
        let is_chosen = |step: &Step| match &step.command {
            Command::Dispatch(dispatch) => self.is_named(&step.origin, dispatch),
            _ => false,
        };
        self.options.capture.is_some()
            && self.captured.len() < self.options.capture_limit
            && steps.iter().any(is_chosen)
    }

    /// Saves the memory that the steps start from, if the options choose them.
    pub fn start_capture(&mut self, steps: &[Step]) -> Option<Capture> {
        let folder = self.options.capture.as_deref().filter(|_| self.would_capture(steps))?;
        let started = Capture::start(folder, self.api, &self.options, steps);
        started.map_err(|cause| report_lost_capture(&cause)).ok()
    }

    /// Captures steps that another driver will run. They run unchecked here, for their results.
    pub fn capture(&mut self, steps: &[Step]) {
        let Some(capture) = self.start_capture(steps) else { return };
        let mut queue = Queue::new(self.options.check_options().settings);
        // The check that follows reports whatever stops one.
        steps.iter().for_each(|step| _ = queue.execute(step, |dispatch| Ok(dispatch.run())));
        self.finish_capture(capture);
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
