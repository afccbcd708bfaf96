//! Runs a dispatch again in other legal orders, where its kernel gives a reason to: it has a loop
//! that may wait, a hand-off, accesses that tickets steer, or atomics that do not commute. Each
//! such run is a *trial*.

mod waits;

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
pub use waits::Need;
use warpscope_engine::{Launch, Order, Ran, Schedule, Stop};
use warpscope_findings::{Finding, Incomplete, Kind};
use warpscope_kernel::Kernel;
use warpscope_queue::{DispatchRun, Halt};

use crate::describe::trials as describe;
use crate::dispatch::plans::DispatchPlan;
use crate::dispatch::{self, CheckRequest, UndoLog, atomic_order};
use crate::reach;
use crate::snapshot::Snapshot;

/// How many runs of each kernel at each dispatch size get trials.
const TRIED_RUNS: u32 = 4;
/// Past this many kernels and sizes, their counts of runs start again.
const MOST_COUNTS: usize = 4096;

pub struct Trials {
    /// The user has asked for shuffled schedules too.
    has_schedules: bool,
    /// By the kernel's address, which the weak handle keeps from being reused, and the groups.
    runs: FxHashMap<(usize, [u32; 3]), (Weak<Kernel>, u32)>,
    /// What the trials have left out.
    remarks: BTreeSet<String>,
}

/// What must be known from before the checked run.
pub struct Prepared {
    can_hand_off: bool,
    arrival_could_race: bool,
    /// The checked run saves in this what it overwrites. `None` if it gets no trials.
    pub journal: Option<UndoLog>,
}

/// What the checked run showed.
pub struct CheckedRun {
    pub ran: Ran,
    /// It had no error that would decide its results.
    pub has_valid_results: bool,
    pub relied_on_handoff: bool,
    pub shared_atomics_met: bool,
}

#[derive(Default)]
pub struct TrialOutcome {
    pub findings: Vec<Finding>,
    /// Races in another order. They may be those that the checked run had too.
    pub races: Vec<Finding>,
    pub incomplete: Vec<Incomplete>,
}

impl TrialOutcome {
    /// Checks a run in reverse order for races. Who arrives first decides which hand-offs there
    /// are, and where tickets lead.
    fn check_reversed(
        &mut self,
        run: &DispatchRun<'_>,
        request: CheckRequest<'_>,
        launch: &Launch<'_>,
    ) -> Ran {
        let checked = dispatch::check(
            run,
            CheckRequest { launch, footprint_of: &[], prints: false, ..request },
        );
        let races = checked.findings.into_iter().filter(|one| one.kind == Kind::Race);
        self.races.extend(races.map(describe::race_in_reverse));
        self.incomplete.extend(checked.incomplete);
        checked.ran
    }

    fn try_reversed(&mut self, run: &DispatchRun<'_>, request: CheckRequest<'_>) {
        let schedule = Schedule { order: Order::Reverse, ..Schedule::default() };
        let launch = Launch { schedule, written: &[], progress: None, ..run.launch };
        let Some(stop) = self.check_reversed(run, request, &launch).stop else { return };
        match endless_wait(run, &stop) {
            Some(wait) => self.findings.push(wait),
            None => self.incomplete.push(describe::unfinished_in_reverse(run)),
        }
    }
}

/// The finding for a run that stalled in a wait although any workgroup was free to start.
pub fn endless_wait(run: &DispatchRun<'_>, stop: &Stop) -> Option<Finding> {
    match stop {
        Stop::Stall(stall) if run.is_wait(stall) => {
            Some(describe::wait(run, Need::Impossible, stall))
        }
        _ => None,
    }
}

impl Trials {
    pub fn new(has_schedules: bool) -> Self {
        Self { has_schedules, runs: FxHashMap::default(), remarks: BTreeSet::new() }
    }

    /// Before the checked run: saves what trials need, if there may be any.
    pub fn prepare(&mut self, run: &DispatchRun<'_>, plan: &DispatchPlan) -> Prepared {
        let (kernel, &DispatchPlan { can_hand_off, arrival_could_race, .. }) =
            (run.program.kernel(), plan);
        let may_wait = !kernel.facts.waiting_loops.is_empty() && run.launch.group_count() > 1;
        let all_commute = kernel.facts.non_commuting.is_empty();
        if !may_wait && !can_hand_off && !arrival_could_race && all_commute {
            return Prepared { can_hand_off, arrival_could_race, journal: None };
        }
        if self.runs.len() >= MOST_COUNTS {
            self.runs.clear();
        }
        let key = (Arc::as_ptr(kernel).addr(), run.launch.groups);
        let (_, runs) = self.runs.entry(key).or_insert_with(|| (Arc::downgrade(kernel), 0));
        *runs = runs.saturating_add(1);
        let journal = (*runs <= TRIED_RUNS).then(|| UndoLog::of_all_writes(run.dispatch, kernel));
        Prepared { can_hand_off, arrival_could_race, journal }
    }

    /// After the checked run, whose results it leaves in memory. Returns that run too, or why the
    /// steps after it cannot be checked.
    pub fn check<'a>(
        &mut self,
        run: &'a DispatchRun<'a>,
        request: CheckRequest<'a>,
        checked: CheckedRun,
        prepared: &Prepared,
    ) -> (TrialOutcome, Result<Ran, Halt>) {
        let Some(stop) = &checked.ran.stop else {
            return (self.try_other_orders(run, request, &checked, prepared), Ok(checked.ran));
        };
        let findings = Vec::from_iter(endless_wait(run, stop));
        let result = match stop {
            Stop::Stall(stall) if stall.was_observed_to_end => {
                Ok(Ran { stop: None, ..checked.ran })
            }
            Stop::Stall(stall) if run.is_wait(stall) => {
                Err(describe::unchecked_after(run, stall).into())
            }
            _ => Ok(checked.ran),
        };
        (TrialOutcome { findings, ..TrialOutcome::default() }, result)
    }

    fn try_other_orders<'a>(
        &mut self,
        run: &'a DispatchRun<'a>,
        request: CheckRequest<'a>,
        &CheckedRun { ref ran, has_valid_results, relied_on_handoff, shared_atomics_met }: &CheckedRun,
        &Prepared { can_hand_off, arrival_could_race, ref journal }: &Prepared,
    ) -> TrialOutcome {
        let (mut outcome, shader) = (TrialOutcome::default(), &run.dispatch.shader.name);
        let tries_waits = waits::is_in_question(run, ran);
        // Another order may lose a hand-off, or lead to accesses that this one did not.
        let mut sites = run.kernel().function.live_sites();
        let tries_reversed = relied_on_handoff
            || arrival_could_race
            || can_hand_off && sites.any(|(id, _)| !ran.reached[id.index()]);
        let follows_arrival = run.kernel().facts.follows_arrival.contains(&true);
        if (relied_on_handoff || follows_arrival) && !self.has_schedules {
            self.remarks.insert(describe::orders_untried(shader));
        }
        let mut tries_atomics =
            shared_atomics_met || atomic_order::is_in_question(run.kernel(), ran);
        if tries_atomics && !has_valid_results {
            tries_atomics = false;
            self.remarks.insert(describe::atomics_untried(shader));
        }
        if !tries_waits && !tries_reversed && !tries_atomics {
            return outcome;
        }
        let Some(journal) = journal else {
            self.remarks.insert(describe::later_runs_untried(shader, TRIED_RUNS));
            return outcome;
        };
        if !tries_atomics && run.kernel().facts.waiting_loops.is_empty() {
            // The journal hears of all that this one trial writes, so the rest need not be copied.
            let results = journal.overwritten();
            journal.restore();
            outcome.try_reversed(run, CheckRequest { journal: Some(journal), ..request });
            journal.restore();
            results.restore();
            return outcome;
        }
        let written = reach::compiled(run.dispatch, run.kernel()).filter(|bound| bound.writable);
        let results = Snapshot::of_ranges(written.map(|bound| bound.range));
        journal.restore();
        let (start, request) = (results.retake(), CheckRequest { journal: None, ..request });
        if tries_waits {
            waits::check(run, request, ran, &start, &mut outcome);
        } else if tries_reversed {
            outcome.try_reversed(run, request);
        }
        match tries_atomics.then(|| atomic_order::check(run, request.api, ran, &start)) {
            Some(Ok(atomic_order::Tried { findings, sample })) => {
                let sample = sample.filter(|_| findings.is_empty());
                self.remarks.extend(sample.map(|groups| describe::atomics_sampled(run, groups)));
                outcome.findings.extend(findings);
            }
            Some(Err(incomplete)) => outcome.incomplete.push(*incomplete),
            None => {}
        }
        results.restore();
        outcome
    }

    pub fn remarks(&self) -> impl Iterator<Item = String> {
        self.remarks.iter().cloned()
    }
}
