//! Runs a workload again in ways that must not change its results: at other subgroup sizes, and
//! under shuffled schedules.

pub mod compare;
mod plan;
mod schedules;
mod sweep;

use compare::OutputBytes;
use plan::{CompiledShader, RerunPlan};
use warpscope_commands::{Readbacks, Workload};
use warpscope_engine::{Launch, Order, Ran, Schedule, Stop};
use warpscope_findings::{Finding, Kind, Severity};
use warpscope_kernel::{Batching, Class, Kernel, MAX_LANES, SiteId};
use warpscope_queue::{DispatchRun, Error, Finished, PrintFilter, Programs, Queue, Settings};
use warpscope_shader::Location;

use crate::Options;
use crate::snapshot::Snapshot;

const SHOWN_SITES: usize = 12;

pub struct Reruns<'a> {
    workload: &'a Workload,
    options: &'a Options,
    programs: &'a Programs,
    plan: RerunPlan,
    start: Snapshot,
}

impl<'a> Reruns<'a> {
    /// Before the first run. `None` if nothing is to be varied.
    pub fn prepare(
        workload: &'a Workload,
        options: &'a Options,
        programs: &'a Programs,
    ) -> Option<Self> {
        let plan = RerunPlan::new(workload, options, programs)?;
        let start = Snapshot::take(&plan.written);
        Some(Self { workload, options, programs, plan, start })
    }

    /// After the first run has reached its end. Leaves that run's results in memory.
    pub fn check(&self, first: &mut Finished) -> Result<(), Error> {
        let end = self.start.retake();
        let results = self.results(first.readbacks.clone());
        let swept = self.sweep(&results, &mut first.outcome);
        self.shuffle(&mut first.outcome);
        end.restore();
        swept
    }

    fn results(&self, readbacks: Readbacks) -> OutputBytes {
        readbacks.into_iter().chain(self.plan.left_in_memory()).collect()
    }

    fn settings(&self, subgroup_size: u32) -> Settings {
        Settings { subgroup_size, print: PrintFilter::None, ..self.options.settings.clone() }
    }

    /// The results of an unchecked run on one thread, if it reaches its end.
    fn run_in(&self, order: Order, subgroup_size: u32) -> Option<OutputBytes> {
        self.run_by(order, subgroup_size, |run, launch| run.program.run(launch))
    }

    /// As `run_in`, with each dispatch run by `execute`.
    fn run_by(
        &self,
        order: Order,
        subgroup_size: u32,
        mut execute: impl FnMut(&DispatchRun<'_>, &Launch<'_>) -> Ran,
    ) -> Option<OutputBytes> {
        self.start.restore();
        let settings = Settings { threads: 1, ..self.settings(subgroup_size) };
        let queue = Queue::with_programs(settings, Batching::OneSubgroup, self.programs.clone());
        let mut ended = true;
        let finished = queue.run(self.workload, |run| {
            let schedule = Schedule { order, ..Schedule::default() };
            // A batch is now one subgroup, so the same work takes more steps.
            let budget = run.launch.budget.saturating_mul((MAX_LANES / subgroup_size).into());
            let mut ran = execute(run, &Launch { schedule, budget, ..run.launch });
            // After such a stall the lanes went on independently, to the end.
            ran.stop.take_if(|stop| matches!(stop, Stop::Stall(stall) if stall.lanes_parked));
            ended &= ran.stop.is_none();
            Ok(ran)
        });
        let readbacks = finished.ok()?.readbacks;
        (ended && readbacks.len() == self.plan.reads).then(|| self.results(readbacks))
    }
}

/// Whether a run's results are arbitrary once it has had this fault.
pub fn invalidates_results(finding: &Finding) -> bool {
    use Kind::{DivergentBarrier, Race, Uninitialized};
    finding.severity == Severity::Error
        && matches!(finding.kind, Race | Uninitialized | DivergentBarrier)
}

fn writes_result(kernel: &Kernel, site: SiteId) -> bool {
    let access = kernel.function.site(site).access();
    access.is_some_and(|a| a.kind.may_write() && !matches!(a.class, Class::Private | Class::Shared))
}

/// The first few distinct places of the chosen sites.
fn places<'a>(
    kernels: impl Iterator<Item = &'a CompiledShader>,
    is_chosen: impl Fn(&Kernel, SiteId) -> bool,
) -> Vec<Location> {
    let mut places = Vec::new();
    for CompiledShader { shader, kernel, .. } in kernels {
        for (_, site) in kernel.function.live_sites().filter(|(id, _)| is_chosen(kernel, *id)) {
            let location = shader.locate(site.word);
            if places.len() < SHOWN_SITES && !places.contains(&location) {
                places.push(location);
            }
        }
    }
    places
}
