//! Checks shuffled schedules, and compares their results.

use warpscope_engine::Order;
use warpscope_findings::{Finding, Kind, Outcome};
use warpscope_kernel::{AccessKind, Atomic, Kernel, SiteId};

use super::Reruns;
use super::compare::OutputBytes;
use crate::describe::reruns::{self as describe, DifferingSchedules};
use crate::dispatch::{self, CheckRequest, Overruns};
use crate::merge::Identity;
use crate::trials;

impl Reruns<'_> {
    pub(super) fn shuffle(&self, outcome: &mut Outcome) {
        let (count, size) = (self.options.schedules, self.options.settings.subgroup_size);
        if count == 0 {
            return;
        }
        let Some(reference) = self.run_in(Order::Forward, size) else {
            return outcome.incomplete.push(describe::unfinished_schedule(None));
        };
        let (mut first, mut differing) = (None, 0);
        for seed in (0..count).map(|n| self.options.seed.wrapping_add(n.into())) {
            let Some(results) = self.check_shuffled(seed, outcome) else {
                outcome.incomplete.push(describe::unfinished_schedule(Some(seed)));
                break;
            };
            if let Some((_, difference)) = self.plan.differences(&reference, &results).pop_first() {
                first.get_or_insert((seed, difference));
                differing += 1;
            }
        }
        let Some((seed, difference)) = first else { return };
        let found = DifferingSchedules { count: differing, tried: count, seed, difference };
        let explains =
            |one: &&Finding| super::invalidates_results(one) || one.kind == Kind::OrderDependent;
        if let Some(cause) = outcome.findings.iter().find(explains) {
            return outcome.remarks.push(describe::results_change_after(cause.kind, &found));
        }
        let mut places = super::places(self.plan.kernels.iter(), shows_order);
        if places.is_empty() {
            places = super::places(self.plan.kernels.iter(), super::writes_result);
        }
        outcome.findings.push(describe::results_change_with_schedule(found, places));
    }

    /// Adds the faults that only this schedule shows, and returns its results if it reaches its
    /// end.
    fn check_shuffled(&self, seed: u64, outcome: &mut Outcome) -> Option<OutputBytes> {
        self.run_by(Order::Shuffled(seed), self.options.settings.subgroup_size, |run, launch| {
            let usual = CheckRequest::new(self.workload.api, &self.options.shortcuts, run);
            let checked = dispatch::check(run, CheckRequest { launch, prints: false, ..usual });
            let mut found = Outcome { findings: checked.findings, ..Outcome::default() };
            let stop = checked.ran.stop.as_ref();
            found.findings.extend(stop.and_then(|stop| trials::endless_wait(run, stop)));
            let mut overruns = Overruns::default();
            overruns.extend(checked.overruns);
            overruns.settle(&self.workload.defaults, &mut found);
            outcome.outgrown.extend(found.outgrown);
            for new in found.findings.into_iter().map(|it| describe::fault_in_schedule(it, seed)) {
                let is_same = |old: &&mut Finding| Identity::of(old) == Identity::of(&new);
                let known = outcome.findings.iter_mut().find(is_same);
                match known {
                    Some(known) if new.severity > known.severity => *known = new,
                    Some(_) => {}
                    None => outcome.findings.push(new),
                }
            }
            outcome
                .incomplete
                .extend(checked.incomplete.filter(|it| !outcome.incomplete.contains(it)));
            checked.ran
        })
    }
}

/// Updates of one kind that return nothing give the same total in any order.
fn shows_order(kernel: &Kernel, site: SiteId) -> bool {
    match kernel.function.site(site).access().map(|access| access.kind) {
        Some(AccessKind::Atomic(Atomic::Update(_))) => kernel.facts.result_used[site.index()],
        kind => kind.is_some_and(AccessKind::is_atomic),
    }
}
