//! Waits between workgroups, found by running a dispatch under hostile but legal schedules.
//!
//! A wait is reported only when a run really stalls: every workgroup that may run goes round in
//! circles, on memory that none of them changes for good. A loop that gives up after some tries is
//! no wait. A run that neither ends nor stalls leaves the dispatch unchecked.

use warpscope_engine::{
    AccessEvent, Batch, Hold, Launch, Observer, Order, Place, Ran, Schedule, Stall, Stop,
};
use warpscope_findings::Incomplete;
use warpscope_kernel::{Kernel, SiteId};
use warpscope_queue::DispatchRun;

use super::TrialOutcome;
use crate::describe::trials as describe;
use crate::dispatch::CheckRequest;
use crate::snapshot::Snapshot;

/// After how many different atomics a workgroup is held back.
const HOLDS: usize = 6;
/// A trial may take this many times the steps of the checked run, and some more.
const TRIAL_STEPS: (u64, u64) = (16, 1_000_000);
/// A loop that gives up can make a trial much longer than that. So one that runs out is made again
/// with this many workgroups, and this many steps beside those that the checked run took.
const SHORT_TRIAL: (u64, u64) = (4, 50_000_000);

/// The guarantee that a shader relies on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// No guarantee would do.
    Impossible,
    IndependentLanes,
    AllResident,
    StartOrder,
    Fairness,
}

/// Whether a run of several workgroups reached a poll.
pub fn is_in_question(run: &DispatchRun<'_>, ran: &Ran) -> bool {
    let mut polls = run.kernel().facts.waiting_loops.iter().flat_map(|wait| &wait.polls);
    run.launch.group_count() > 1 && polls.any(|site| ran.reached[site.index()])
}

/// `ran` is the checked run, and `start` the memory before it. It leaves other results in memory.
pub fn check<'a>(
    run: &'a DispatchRun<'a>,
    request: CheckRequest<'a>,
    ran: &Ran,
    start: &Snapshot,
    found: &mut TrialOutcome,
) {
    let mut trials = WaitTrials { run, start, checked_steps: ran.steps, endless: None };
    let mut finder = [HoldFinder { kernel: run.kernel(), writes: 0, holds: Vec::new() }];
    let one_at_a_time = |order| Schedule { order, resident: Some(1), hold: None };
    let in_order = trials
        .stall(one_at_a_time(Order::Forward), |launch| run.program.observe(launch, &mut finder));
    let reversed = trials
        .stall(one_at_a_time(Order::Reverse), |launch| found.check_reversed(run, request, launch));
    let [HoldFinder { holds, .. }] = finder;
    let stalled = match (in_order, reversed) {
        (Some(stall), Some(_)) => Some((Need::AllResident, stall)),
        (Some(stall), None) | (None, Some(stall)) => Some((Need::StartOrder, stall)),
        (None, None) => trials.stall_by_holding(holds).map(|stall| (Need::Fairness, stall)),
    };
    found.findings.extend(stalled.map(|(need, stall)| describe::wait(run, need, &stall)));
    found.incomplete.extend(trials.endless);
}

struct WaitTrials<'a> {
    run: &'a DispatchRun<'a>,
    start: &'a Snapshot,
    checked_steps: u64,
    /// Some trial neither ended nor stalled.
    endless: Option<Incomplete>,
}

impl WaitTrials<'_> {
    /// Where the dispatch stalls under a schedule, if it does.
    fn stall(
        &mut self,
        schedule: Schedule,
        mut run: impl FnMut(&Launch<'_>) -> Ran,
    ) -> Option<Stall> {
        let usual = self.run.launch;
        let mut attempt = |sample, budget: u64| {
            self.start.restore();
            let budget = budget.min(usual.budget);
            let launch = Launch { schedule, budget, sample, written: &[], progress: None, ..usual };
            (run(&launch).stop, budget)
        };
        let steps = self.checked_steps;
        let mut outcome =
            attempt(None, steps.saturating_mul(TRIAL_STEPS.0).saturating_add(TRIAL_STEPS.1));
        let first: Vec<_> = (0..usual.group_count().min(SHORT_TRIAL.0)).collect();
        if matches!(outcome.0, Some(Stop::Budget { .. })) && self.endless.is_none() {
            outcome = attempt(Some(&first[..]), steps.saturating_add(SHORT_TRIAL.1));
        }
        let word = match outcome.0? {
            Stop::Stall(stall) => return Some(stall),
            Stop::Budget { word, .. } => Some(word),
            Stop::Memory { .. } => None,
        };
        self.endless.get_or_insert_with(|| describe::endless_trial(self.run, word, outcome.1));
        None
    }

    fn stall_by_holding(&mut self, mut holds: Vec<(SiteId, Hold)>) -> Option<Stall> {
        // A lock is taken by the poll itself, and a ticket is usually the first atomic.
        let (program, loops) = (&self.run.program, &self.run.kernel().facts.waiting_loops);
        holds.sort_by_key(|(site, _)| !loops.iter().any(|wait| wait.polls.contains(site)));
        holds.into_iter().take(HOLDS).find_map(|(_, hold)| {
            let schedule = Schedule { order: Order::Forward, resident: Some(2), hold: Some(hold) };
            self.stall(schedule, |launch| program.run(launch))
        })
    }
}

/// Finds, for each atomic, the moment after it first writes: another workgroup can come to depend
/// on this one only through such a write. Workgroups must run one at a time.
struct HoldFinder<'a> {
    kernel: &'a Kernel,
    writes: u32,
    holds: Vec<(SiteId, Hold)>,
}

impl Observer for HoldFinder<'_> {
    fn start(&mut self, _: &Batch, _: u32) {
        self.writes = 0;
    }

    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        let Some(access) = self.kernel.function.site(event.site).access() else { return };
        if !access.kind.may_write() || matches!(event.place, Place::Shared) {
            return;
        }
        self.writes = self.writes.saturating_add(1);
        if access.kind.is_atomic()
            && !event.wrote.is_empty()
            && self.holds.iter().all(|(site, _)| *site != event.site)
        {
            self.holds
                .push((event.site, Hold { group: batch.first_group, after_writes: self.writes }));
        }
    }
}
