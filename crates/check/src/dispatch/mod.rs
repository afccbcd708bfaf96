//! The checks inside one dispatch: races, divergent barriers, overruns, and values that are undefined
//! or not finite.

pub(crate) mod atomic_order;
mod attempts;
pub(crate) mod faults;
mod footprint;
pub(crate) mod numeric;
mod observer;
mod overruns;
pub(crate) mod plans;
pub(crate) mod race;
mod runs;
mod shapes;
mod undo;

pub use footprint::Touched;
use observer::ThreadObserver;
pub use overruns::{Overruns, ResourceOverrun};
use plans::DispatchPlan;
use race::{Inputs, RacePlan};
pub use race::{Shortcut, Shortcuts};
pub use undo::UndoLog;
use warpscope_engine::{Launch, Program, Ran};
use warpscope_findings::{Finding, Incomplete};
use warpscope_memory::AllocationId;
use warpscope_queue::DispatchRun;
use warpscope_shader::Api;

use crate::describe::Describer;

/// How to run a dispatch while checking it.
#[derive(Clone, Copy)]
pub struct CheckRequest<'a> {
    pub api: Api,
    pub shortcuts: &'a Shortcuts,
    pub program: &'a Program,
    pub launch: &'a Launch<'a>,
    /// The allocations whose touched bytes are wanted.
    pub footprint_of: &'a [AllocationId],
    /// Otherwise the footprint leaves out the data-independent sites.
    pub records_all_sites: bool,
    /// Keeps the lines that the shader prints. A repeat of the run should not.
    pub prints: bool,
    /// Saves all that the dispatch overwrites, for trials.
    pub journal: Option<&'a UndoLog>,
}

impl<'a> CheckRequest<'a> {
    pub fn new(api: Api, shortcuts: &'a Shortcuts, run: &'a DispatchRun<'a>) -> Self {
        let (program, launch) = (&*run.program, &run.launch);
        Self {
            api,
            shortcuts,
            program,
            launch,
            footprint_of: &[],
            records_all_sites: true,
            prints: true,
            journal: None,
        }
    }
}

pub struct CheckedDispatch {
    pub ran: Ran,
    pub findings: Vec<Finding>,
    /// The overruns that a larger resource would cure. They are not among the findings.
    pub overruns: Vec<ResourceOverrun>,
    /// Why the checks stopped although the dispatch went on.
    pub incomplete: Option<Incomplete>,
    pub footprint: Vec<Touched>,
    /// Only a hand-off ordered some two accesses, so in another order they might race.
    pub relied_on_handoff: bool,
    /// Two atomics in shared memory that do not commute ran with no barrier between them.
    pub shared_atomics_met: bool,
}

/// Runs a dispatch, and says what it did wrong.
pub fn check<'a>(run: &'a DispatchRun<'a>, request: CheckRequest<'a>) -> CheckedDispatch {
    let (kernel, dialect) = (request.program.kernel(), run.dispatch.shader.dialect);
    let plan = RacePlan::new(kernel, dialect, request.launch, request.shortcuts, Inputs::Read);
    attempts::run(run, request, &plan)
}

/// As [`check`], with a plan that was made for the request's launch.
pub(crate) fn check_as_planned<'a>(
    run: &'a DispatchRun<'a>,
    request: CheckRequest<'a>,
    plan: &DispatchPlan,
) -> CheckedDispatch {
    attempts::run(run, request, &plan.races)
}

/// Puts together what the threads of one run have seen.
fn conclude(
    run: &DispatchRun<'_>,
    request: CheckRequest<'_>,
    plan: &RacePlan,
    ran: Ran,
    observers: Vec<ThreadObserver<'_>>,
) -> CheckedDispatch {
    let (mut faults, mut footprint) =
        (faults::Faults::default(), footprint::FootprintRecorder::default());
    let (mut races, mut gave_up, mut relied_on_handoff) = (Vec::new(), false, false);
    let shared_atomics_met = observers.iter().flat_map(|it| &it.meetings).any(|it| it.has_met);
    for store in plan.whole_stores.iter().filter(|it| ran.reached[it.site.index()]) {
        if observers.iter().any(|it| it.is_in_footprint(store.site, store.allocation)) {
            plan.shortcuts.note(Shortcut::WholeStores);
            footprint.add_whole(store);
        }
    }
    for observer in observers {
        faults.merge(observer.faults);
        footprint.merge(observer.footprint);
        gave_up |= observer.races.detector.is_incomplete();
        relied_on_handoff |= observer.races.detector.tally.relied_on_handoff;
        races.extend(observer.races.detector.tally.races.into_values());
    }
    let describer = Describer { run, kernel: &plan.kernel, api: request.api, rules: &plan.rules };
    let mut findings = describer.divergent_barriers(&faults);
    findings.extend(describer.races(races));
    let (certain, overruns) = describer.overruns(&faults);
    findings.extend(certain);
    findings.extend(describer.undefined_values(&faults));
    findings.extend(describer.numeric(&faults.numeric));
    let incomplete = gave_up.then(|| describer.too_many_accesses());
    let footprint = footprint.into_list();
    CheckedDispatch {
        ran,
        findings,
        overruns,
        incomplete,
        footprint,
        relied_on_handoff,
        shared_atomics_met,
    }
}
