//! Checks a queue's steps as they come.

use std::time::Instant;

use warpscope_commands::{Command, Defaulted, Groups, Origin, Step, Workload};
use warpscope_findings::{Incomplete, Outcome};
use warpscope_kernel::Batching;
use warpscope_memory::{AllocationId, BufferRange};
use warpscope_queue::{Definedness, Halt, Programs, Queue, group_counts};
use warpscope_shader::Api;

use crate::between::cache::{FootprintCache, Key};
use crate::between::{Footprint, PageInFlight, Tracker};
use crate::coverage::SiteCoverage;
use crate::dispatch::plans::Plans;
use crate::dispatch::{self, CheckRequest, Overruns};
use crate::layout::LayoutCheck;
use crate::limits::LimitCheck;
use crate::merge::Findings;
use crate::timeout::TimeoutCheck;
use crate::trials::{CheckedRun, Trials};
use crate::unwritten::Outputs;
use crate::vary::invalidates_results;
use crate::{Options, Shortcuts, describe};

/// Makes every check but those that run the whole workload again: other subgroup sizes, and
/// shuffled schedules.
pub struct Checker {
    api: Api,
    queue: Queue,
    limits: LimitCheck,
    layouts: LayoutCheck,
    timeouts: TimeoutCheck,
    outputs: Outputs,
    findings: Findings,
    overruns: Overruns,
    incomplete: Vec<Incomplete>,
    coverage: SiteCoverage,
    shortcuts: Shortcuts,
    plans: Plans,
    trials: Trials,
    between: Tracker,
    footprint: Footprint,
    footprints: FootprintCache,
    /// Spent between commands, which the queue does not time.
    seconds: f64,
}

impl Checker {
    pub fn new(api: Api, options: &Options) -> Self {
        Self::with_programs(api, options, Programs::new(options.settings.simd))
    }

    pub(crate) fn with_programs(api: Api, options: &Options, programs: Programs) -> Self {
        Self {
            api,
            queue: Queue::with_programs(options.settings.clone(), Batching::Checked, programs),
            limits: LimitCheck::new(api, &options.device),
            layouts: LayoutCheck::default(),
            timeouts: TimeoutCheck::new(&options.device),
            outputs: Outputs::default(),
            findings: Findings::default(),
            overruns: Overruns::default(),
            incomplete: Vec::new(),
            coverage: SiteCoverage::default(),
            shortcuts: options.shortcuts.clone(),
            plans: Plans::new(&options.shortcuts),
            trials: Trials::new(options.schedules > 0),
            between: Tracker::new(api),
            footprint: Footprint::default(),
            footprints: FootprintCache::default(),
            seconds: 0.0,
        }
    }

    /// Runs and checks one step, and returns the bytes if the host reads. After a halt the
    /// checker can go on with the next step.
    pub fn execute(&mut self, step: &Step) -> Result<Option<Vec<u8>>, Halt> {
        if let Command::Dispatch(dispatch) = &step.command {
            let groups = group_counts(&dispatch.groups).unwrap_or_default();
            self.findings.extend(self.limits.check(&step.origin, dispatch, groups));
            self.findings.extend(self.layouts.check(dispatch));
            // Steps that are only noted leave their discards until a shader can see them. With no
            // memory for that, the bytes count as written.
            for range in self.between.discarded(dispatch) {
                _ = self.queue.definedness().undefine(&range);
            }
            if let Groups::Indirect(arguments) = &dispatch.groups
                && let Some(counts) = arguments.slice(0, 12)
                && self.queue.definedness().has_unwritten(&counts)
            {
                self.findings.add(describe::commands::unwritten_arguments(&step.origin, &counts));
            }
        }
        self.footprint = Footprint::default();
        let result = self.queue.execute(step, |run| {
            let plan = self.plans.get(run);
            let prepared = self.trials.prepare(run, &plan);
            let watched = self.between.watched(run.dispatch).into_iter();
            let footprint_of = &Vec::from_iter(watched.chain(self.outputs.watched()));
            // The check of outputs needs every site's bytes afresh.
            let may_recall = !footprint_of.is_empty() && self.outputs.watched().next().is_none();
            let key = may_recall.then(|| Key::of(run)).flatten();
            let known = key.as_ref().and_then(|key| self.footprints.get(key));
            let request = CheckRequest {
                footprint_of,
                journal: prepared.journal.as_ref(),
                records_all_sites: known.is_none(),
                ..CheckRequest::new(self.api, &self.shortcuts, run)
            };
            let checked = dispatch::check_as_planned(run, request, &plan);
            let has_valid_results = !checked.findings.iter().any(invalidates_results);
            let (ran, relied_on_handoff) = (checked.ran, checked.relied_on_handoff);
            self.footprint = Footprint::new(run.dispatch, run.kernel(), &checked.footprint);
            if let Some(known) = known {
                self.footprint.join(known);
            } else if let Some(key) = key.filter(|_| ran.stop.is_none() && has_valid_results) {
                self.footprints.insert(key, run.program.kernel(), &self.footprint);
            }
            self.outputs.record(run, &checked.footprint);
            let found = checked.findings.into_iter();
            self.findings.extend(found.map(|it| self.between.blame_discard(it, &self.footprint)));
            self.findings.extend(self.timeouts.check(run, &ran));
            self.overruns.extend(checked.overruns);
            self.coverage.record(run, &ran.reached);

            let shared_atomics_met = checked.shared_atomics_met;
            let first =
                CheckedRun { ran, has_valid_results, relied_on_handoff, shared_atomics_met };
            let (tried, result) = self.trials.check(run, request, first, &prepared);
            tried.races.into_iter().for_each(|race| self.findings.add_unless_known(race));
            self.findings.extend(tried.findings);
            for new in checked.incomplete.into_iter().chain(tried.incomplete) {
                self.incomplete.extend(Some(new).filter(|new| !self.incomplete.contains(new)));
            }
            result
        });
        let start = Instant::now();
        self.findings.extend(self.between.step(step, &self.footprint));
        self.seconds += start.elapsed().as_secs_f64();
        result
    }

    /// Checks a step against the earlier ones without running it. Of a dispatch, that covers only
    /// the indirect arguments.
    pub fn note(&mut self, step: &Step) {
        self.note_repeat(step, &Footprint::default());
    }

    /// As `note`, for a dispatch that is taken to touch what an earlier run of it did.
    pub fn note_repeat(&mut self, step: &Step, footprint: &Footprint) {
        self.assume_written(step);
        self.findings.extend(self.between.step(step, footprint));
    }

    /// As `note_repeat`, for a step whose hazards are known already. Only later steps are checked
    /// against it.
    pub fn remember(&mut self, step: &Step, footprint: &Footprint) {
        self.assume_written(step);
        self.between.step(step, footprint);
    }

    /// As `remember`, for a barrier that will come again before anything is judged. Its transitions
    /// change layouts, but are not kept as writes.
    pub fn pass(&mut self, barrier: &Step) {
        self.between.pass(barrier);
    }

    /// For a step that is not run: later ones are not blamed for reading what it wrote.
    fn assume_written(&mut self, step: &Step) {
        let record = self.queue.definedness();
        match &step.command {
            Command::Dispatch(dispatch) => record.assume_written(dispatch),
            _ if self.api != Api::Vulkan => {}
            Command::Copy { regions, .. } => {
                regions.iter().for_each(|(_, to)| _ = record.define(to))
            }
            Command::Fill { range, .. } => _ = record.define(range),
            Command::Draw(uses) => _ = record.define_drawn(uses),
            _ => {}
        }
    }

    /// As `note`, for an access by the host. Returns whether it races.
    pub fn note_host_access(&mut self, step: &Step) -> bool {
        let findings = self.between.step(step, &Footprint::default());
        let races = !findings.is_empty();
        self.findings.extend(findings);
        races
    }

    /// The pages of a mapped range with accesses that the host has not waited for.
    pub fn in_flight(&mut self, range: &BufferRange) -> Vec<PageInFlight> {
        self.between.in_flight(range)
    }

    /// Says nothing of missing barriers to the host, for a program that has no way to add them.
    pub fn excuse_host_barriers(&mut self) {
        self.between.excuse_host_barriers();
    }

    /// A command that uses the allocation, and that the host has not waited for.
    pub fn user_in_flight(&self, allocation: AllocationId) -> Option<&Origin> {
        self.between.user_in_flight(allocation)
    }

    /// Which bytes have been written, for a caller that knows of writes which are no steps.
    pub fn definedness(&mut self) -> &mut Definedness {
        self.queue.definedness()
    }

    /// The bytes that the last executed step's shader touched.
    pub fn take_footprint(&mut self) -> Footprint {
        std::mem::take(&mut self.footprint)
    }

    /// The allocation stands for new storage from now on, which no earlier step has used.
    pub fn forget(&mut self, allocation: AllocationId) {
        self.between.forget(allocation);
    }

    /// The host has this range mapped, and may read what the last dispatch wrote there at any time.
    pub fn watch_mapping(&mut self, range: &BufferRange, coherent: bool) {
        self.between.watch_mapping(range, coherent);
    }

    /// The host is done with its mapping of the allocation, if it had one.
    pub fn end_mapping(&mut self, allocation: AllocationId) {
        self.findings.extend(self.between.end_mapping(allocation));
    }

    /// The host is done with all its mappings.
    pub fn end_mappings(&mut self) {
        self.findings.extend(self.between.end_mappings());
    }

    /// Grows whenever there is something new to report.
    pub fn finding_count(&self) -> usize {
        self.findings.list().len() + self.overruns.count() + self.incomplete.len()
    }

    /// Announces all the steps that will come. That saves work, and lets idle barriers be found.
    pub(crate) fn foresee(&mut self, workload: &Workload) {
        self.between.foresee(&workload.steps);
        self.outputs = Outputs::of(workload);
        self.layouts.trust(&workload.laid_out);
        self.coverage.by_step = Some(Default::default());
    }

    /// What there is to say about the steps so far, given the inputs that were defaulted.
    pub fn outcome(&self, defaults: &[Defaulted]) -> Outcome {
        let mut outcome = Outcome {
            findings: self.findings.list().to_vec(),
            never_ran: self.coverage.never_ran(),
            reached: self.coverage.by_step.clone().unwrap_or_default(),
            ..self.queue.outcome(defaults)
        };
        outcome.execute_seconds += self.seconds;
        outcome.findings.extend(self.between.idle_barriers());
        if outcome.incomplete.is_empty() {
            outcome.findings.extend(self.outputs.findings());
            outcome.unwritten = self.outputs.unwritten();
        }
        outcome.incomplete.extend_from_slice(&self.incomplete);
        outcome.remarks.extend(self.trials.remarks());
        outcome.remarks.extend(self.between.missing_host_barrier());
        self.overruns.settle(defaults, &mut outcome);
        outcome
    }
}
