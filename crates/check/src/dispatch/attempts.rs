//! Runs a dispatch until a run counts. Most often the first does, but two kinds are thrown away:
//!
//! - A run whose [`Speculation`] failed was not checked for races, so it is repeated with less
//!   assumed.
//! - If workgroups on several threads race, chance decides the witnesses and even the paths. The
//!   dispatch is then repeated on one thread, so that the report is always the same.
//!
//! An [`UndoLog`] puts memory back in between. A run is cancelled as soon as it cannot count.

use std::sync::atomic::Ordering::Relaxed;

use warpscope_engine::{Launch, Order, Schedule};
use warpscope_queue::{DispatchRun, Printer};

use super::atomic_order::Meetings;
use super::observer::ThreadObserver;
use super::race::{FilteredDetector, RacePlan, Shadows, Speculation};
use super::undo::UndoLog;
use super::{CheckRequest, CheckedDispatch, conclude};

struct Attempt {
    threads: usize,
    speculation: Speculation,
}

pub fn run<'a>(
    run: &'a DispatchRun<'a>,
    request: CheckRequest<'a>,
    plan: &RacePlan,
) -> CheckedDispatch {
    let mut attempt = Attempt::first(request.launch, plan);
    let paths_may_vary = attempt.threads > 1 && plan.reads_could_race();
    let undo = (attempt.may_be_repeated(plan))
        .then(|| UndoLog::new(run.dispatch, request.launch, plan, paths_may_vary));
    loop {
        let logged = undo.as_ref().filter(|_| attempt.may_be_repeated(plan));
        attempt = match attempt.run(run, request, plan, logged) {
            Ok(checked) => return checked,
            Err(next) => next,
        };
        undo.as_ref().expect("it was foreseen that the run could be repeated").restore();
        request.launch.progress.inspect(|ended| ended.store(0, Relaxed));
    }
}

impl Attempt {
    fn first(launch: &Launch<'_>, plan: &RacePlan) -> Self {
        let groups = launch.group_count();
        let is_reversed =
            launch.schedule == Schedule { order: Order::Reverse, ..Schedule::default() };
        let is_in_turn = is_reversed || launch.schedule == Schedule::default();
        if !plan.kernel.facts.waiting_loops.is_empty() || !is_in_turn {
            // The engine's scheduler interleaves workgroups on one thread.
            return Self { threads: 1, speculation: Speculation::none(plan) };
        }
        // Threads would leave the order of such atomics to chance, and the report with it. Those of
        // a hand-off are among them, and the detector must hear of each before the next happens.
        let is_serial = is_reversed
            || plan.atomic_order_shows
            || groups <= plan.geometry.groups_per_batch.into();
        let threads = if is_serial { 1 } else { launch.threads.max(1) };
        Self { threads, speculation: Speculation::first(plan, groups, threads) }
    }

    fn may_be_repeated(&self, plan: &RacePlan) -> bool {
        self.speculation.can_fail() || self.threads > 1 && plan.watches_allocations()
    }

    /// The error is the attempt to make instead.
    fn run<'a>(
        &self,
        run: &'a DispatchRun<'a>,
        request: CheckRequest<'a>,
        plan: &RacePlan,
        undo: Option<&UndoLog>,
    ) -> Result<CheckedDispatch, Self> {
        let Self { threads, ref speculation } = *self;
        let (launch, shadows) = (Launch { threads, ..*request.launch }, Shadows::new(plan));
        let mut footprint_of = request.footprint_of.to_vec();
        footprint_of.sort();
        let observer = |_| ThreadObserver {
            kernel: &plan.kernel,
            races: FilteredDetector::new(plan, &shadows, speculation, launch.group_count()),
            speculation,
            is_parallel: threads > 1,
            undo: [undo, request.journal].map(|log| log.map(UndoLog::writer)),
            meetings: Meetings::new(&plan.kernel),
            faults: Default::default(),
            footprint_of: &footprint_of,
            records_all_sites: request.records_all_sites,
            whole_stores: &plan.whole_stores,
            footprint: Default::default(),
            printer: request.prints.then(|| Printer::new(run)),
        };
        let mut observers: Vec<_> = (0..threads).map(observer).collect();
        let ran = request.program.observe(&launch, &mut observers);

        FilteredDetector::finish(observers.iter_mut().map(|observer| &mut observer.races));
        let next = |threads| Self { threads, speculation: speculation.revised(plan) };
        let detectors = || observers.iter().map(|observer| &observer.races.detector);
        let has_spread = detectors().skip(1).any(|detector| detector.has_started());
        let has_crossed = detectors().any(|detector| detector.tally.has_crossed_workgroups);
        if has_crossed && threads > 1 && (has_spread || ran.stop.is_some()) {
            return Err(next(1));
        }
        if speculation.has_failed() {
            return Err(next(threads));
        }
        let printers = observers.iter_mut().filter_map(|one| one.printer.take());
        printers.for_each(|printer| run.keep_lines(printer));
        Ok(conclude(run, request, plan, ran, observers))
    }
}
