//! Atomics that do not race, but whose order nothing fixes and the results show: a reset against
//! other invocations' updates, or a load of a value that others still update.
//!
//! The kernel's facts list the pairs of sites that could be such. If a run reached both sites of a
//! pair, and in shared memory with no barrier between, the dispatch is run in three legal orders. A pair is reported if two invocations' accesses
//! to one location came the other way round in two of those runs, and the results differ too. So a
//! pair that barriers or tickets order, or whose order has no effect, is never reported.

mod log;
mod meetings;

use std::collections::BTreeMap;

use log::AtomicLog;
pub use log::Reversal;
pub use meetings::Meetings;
use warpscope_engine::{Launch, Order, Program, Ran, Schedule, Stop};
use warpscope_findings::{Difference, Finding, Incomplete};
use warpscope_kernel::{AccessKind, Atomic, Batching, Kernel, Options, SiteId};
use warpscope_memory::AllocationId;
use warpscope_queue::DispatchRun;
use warpscope_shader::Api;

use super::race::model::rules::Rules;
use crate::describe::Describer;
use crate::reach;
use crate::snapshot::Snapshot;
use crate::vary::compare::OutputField;

/// About how many steps one order may take. Of a larger dispatch, only some workgroups run.
const STEPS_PER_ORDER: u64 = 1_000_000;

pub struct Tried {
    pub findings: Vec<Finding>,
    /// How many workgroups ran, unless all did.
    pub sample: Option<usize>,
}

/// Whether a run reached both sites of some pair outside shared memory.
pub fn is_in_question(kernel: &Kernel, ran: &Ran) -> bool {
    let mut pairs =
        kernel.facts.non_commuting.iter().filter(|it| !meetings::is_shared(kernel, it[0]));
    pairs.any(|pair| pair.iter().all(|site| ran.reached[site.index()]))
}

/// `ran` is the checked run, and `start` the memory before it. It leaves other results in memory.
pub fn check(
    run: &DispatchRun<'_>,
    api: Api,
    ran: &Ran,
    start: &Snapshot,
) -> Result<Tried, Box<Incomplete>> {
    let (geometry, groups) = (run.kernel().geometry, run.launch.group_count());
    let batches =
        groups.div_ceil(geometry.groups_per_batch.into()) * u64::from(geometry.batches_per_group);
    let steps_per_group = |subgroup_size| {
        ran.steps.div_ceil(batches).max(1) * u64::from(geometry.invocations.div_ceil(subgroup_size))
    };
    // Lockstep orders nothing, so each invocation runs by itself where the shader cannot tell.
    let alone = !run.kernel().function.sees_subgroups && steps_per_group(1) <= STEPS_PER_ORDER;
    let subgroup_size = if alone { 1 } else { geometry.subgroup_size };
    let options = Options { subgroup_size, batching: Batching::OneSubgroup };
    let program = run.programs.get(&run.dispatch.shader, options).unwrap_or(run.program.clone());

    let steps_per_group = steps_per_group(subgroup_size);
    let sample = sample(run.kernel(), groups, (STEPS_PER_ORDER / steps_per_group).max(2));
    let budget = steps_per_group.saturating_mul(groups).saturating_mul(16).max(STEPS_PER_ORDER);
    let launch = Launch {
        sample: sample.as_deref(),
        budget,
        written: &[],
        progress: None,
        threads: 1,
        ..run.launch
    };
    let trials = OrderTrials { run, program: &program, launch, start };

    let mut tried = Tried { findings: Vec::new(), sample: sample.as_ref().map(Vec::len) };
    let Some(in_order) = trials.run(Order::Forward)? else { return Ok(tried) };
    for order in [Order::Reverse, Order::Shuffled(0)] {
        let Some(other) = trials.run(order)? else { continue };
        let kernel = &**program.kernel();
        let reversals = in_order.log.reversals(&other.log);
        if reversals.is_empty() {
            continue;
        }
        let fields = trials.compare(&in_order.results, &other.results);
        if let Some(first) = fields.values().flatten().next() {
            // The atomic's own field shows the fault best, if that differs.
            let with_difference = |reversal: Reversal| {
                let range = reversal.allocation.map(|id| (id, 0)..=(id, reversal.address));
                let own = range.and_then(|range| fields.range(range).next_back()?.1.as_ref());
                (reversal, own.unwrap_or(first))
            };
            let reversals = reversals.into_iter().map(with_difference).collect();
            let rules = &Rules::new(kernel, run.dispatch.shader.dialect);
            let describer = Describer { run, kernel, api, rules };
            tried.findings = describer.atomic_orders(reversals, tried.sample);
            break;
        }
    }
    Ok(tried)
}

/// The workgroups to run, unless all. The first and the last are the ones that shaders single out.
fn sample(kernel: &Kernel, groups: u64, most: u64) -> Option<Vec<u64>> {
    // A workgroup may wait for the one before it.
    let last = if kernel.facts.waiting_loops.is_empty() { most / 2 } else { 0 };
    (groups > most).then(|| (0..most - last).chain(groups - last..groups).collect())
}

struct OrderTrials<'a> {
    run: &'a DispatchRun<'a>,
    program: &'a Program,
    launch: Launch<'a>,
    start: &'a Snapshot,
}

struct OrderResult<'a> {
    log: AtomicLog<'a>,
    /// By writable range.
    results: Vec<Vec<u8>>,
}

impl<'a> OrderTrials<'a> {
    fn outputs(&self) -> impl Iterator<Item = reach::BoundRange<'a>> + use<'a> {
        reach::compiled(self.run.dispatch, self.program.kernel()).filter(|bound| bound.writable)
    }

    /// `None` if it was held up in a wait, which is for the trials of waits to judge.
    fn run(&self, order: Order) -> Result<Option<OrderResult<'a>>, Box<Incomplete>> {
        self.start.restore();
        let (kernel, schedule) = (self.program.kernel(), Schedule { order, ..Schedule::default() });
        let mut logs = [AtomicLog::new(kernel)];
        let ran = self.program.observe(&Launch { schedule, ..self.launch }, &mut logs);
        let [log] = logs;
        let location = match ran.stop {
            None => {
                let results = self.outputs().map(|output| output.range.to_vec()).collect();
                return Ok(Some(OrderResult { log, results }));
            }
            Some(_) if !kernel.facts.waiting_loops.is_empty() => return Ok(None),
            Some(Stop::Budget { word, .. }) => Some(self.run.dispatch.shader.locate(word)),
            Some(_) => None,
        };
        Err(Box::new(Incomplete {
            message: format!(
                "{} did not reach its end with its invocations in another order, so the order of \
                 its atomics was not checked",
                self.run.origin.label
            ),
            location,
            help: Some("look for a loop whose end depends on what an atomic returns".into()),
        }))
    }

    /// For each field of the outputs that changed, by allocation and offset: its first difference
    /// beyond rounding. Where tickets place values, the same values in another order are none.
    fn compare(
        &self,
        first: &[Vec<u8>],
        second: &[Vec<u8>],
    ) -> BTreeMap<(AllocationId, u32), Option<Difference>> {
        let (appends, mut found) = (draws_tickets(self.program.kernel()), BTreeMap::new());
        let outputs = self.outputs().zip(first.iter().zip(second));
        for (output, (a, b)) in outputs.filter(|(_, (a, b))| a != b) {
            let fields = match output.binding {
                Some((resource, descriptor)) => {
                    OutputField::all(resource, descriptor, output.range)
                }
                None => vec![OutputField::untyped(output.range)],
            };
            let (start, runs) = (output.range.offset, [&a[..], &b[..]]);
            for field in fields {
                let counts = !(appends && field.is_permuted(start, runs));
                let place = (output.range.allocation.id(), field.bytes.start);
                let known: &mut Option<_> = found.entry(place).or_default();
                if counts && known.is_none() {
                    *known = field.difference(start, runs);
                }
            }
        }
        found
    }
}

/// Whether the result of some atomic that writes is used, other than those in question.
fn draws_tickets(kernel: &Kernel) -> bool {
    let is_in_question = |site| kernel.facts.non_commuting.iter().any(|pair| pair[0] == site);
    (0..).map(SiteId).zip(&kernel.function.sites).any(|(id, site)| {
        kernel.facts.result_used[id.index()]
            && site.access().is_some_and(|access| access.kind != AccessKind::Atomic(Atomic::Load))
            && !is_in_question(id)
    })
}
