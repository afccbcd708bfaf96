//! Checks a workload at each subgroup size, and compares the results.

use warpscope_engine::Order;
use warpscope_findings::{Difference, Finding, Outcome, Severity};
use warpscope_kernel::Action;
use warpscope_queue::Error;

use super::Reruns;
use super::compare::{Differences, OutputBytes};
use crate::describe::reruns::{self as describe, SizeSites};
use crate::merge::Identity;
use crate::{Options, check_once};

impl Reruns<'_> {
    pub(super) fn sweep(&self, results: &OutputBytes, outcome: &mut Outcome) -> Result<(), Error> {
        if !self.plan.kernels.iter().any(|one| one.sweeps) {
            return Ok(());
        }
        let base = self.options.settings.subgroup_size;
        let mut sizes = self.options.sweep.clone();
        sizes.retain(|&size| size != base);
        sizes.sort();
        sizes.dedup();
        let known: Vec<_> =
            outcome.findings.iter().map(|f| (Identity::of(f), f.severity)).collect();
        let (mut faults, mut differing) = (Vec::<(Finding, Vec<u32>)>::new(), Vec::new());
        for size in sizes {
            self.start.restore();
            let options = Options { settings: self.settings(size), ..self.options.clone() };
            let (finished, ended) = check_once(self.workload, &options, self.programs)?;
            let mut found = merge_gaps(outcome, finished.outcome, size);
            found.retain(|new| {
                let is_known = |(old, severity): &(Identity, Severity)| {
                    *old == Identity::of(new) && *severity >= new.severity
                };
                new.severity > Severity::Note && !known.iter().any(is_known)
            });
            if ended && found.is_empty() {
                let differences = self.plan.differences(results, &self.results(finished.readbacks));
                differing.push((size, differences));
            }
            for new in found {
                match faults.iter_mut().find(|(old, _)| Identity::of(old) == Identity::of(&new)) {
                    Some((_, sizes)) => sizes.push(size),
                    None => faults.push((new, vec![size])),
                }
            }
        }
        outcome.findings.extend(self.changed_results(results, differing));
        for (fault, sizes) in faults {
            outcome.findings.push(describe::fault_at_sizes(fault, &sizes, base));
        }
        Ok(())
    }

    fn changed_results(
        &self,
        results: &OutputBytes,
        mut differing: Vec<(u32, Differences)>,
    ) -> Option<Finding> {
        let base = self.options.settings.subgroup_size;
        differing.retain(|(_, differences)| !differences.is_empty());
        // A value that changes with the schedule too is not the fault of the subgroup size.
        let mut drop_unstable = |reference: &OutputBytes, size| {
            for order in [Order::Reverse, Order::Shuffled(0)] {
                let reordered = (!differing.is_empty()).then(|| self.run_in(order, size)).flatten();
                let unstable = reordered.map(|other| self.plan.differences(reference, &other));
                differing.retain_mut(|(_, differences)| {
                    differences.retain(|key, _| unstable.iter().all(|u| !u.contains_key(key)));
                    !differences.is_empty()
                });
            }
            differing.first().map(|(size, _)| *size)
        };
        // If the whole dispatch is one subgroup, no schedule can reorder it. So the values that
        // depend on the schedule are looked for again at the smallest size that differs.
        let smallest = drop_unstable(results, base)?;
        if let Some(reference) = self.run_in(Order::Forward, smallest) {
            drop_unstable(&reference, smallest)?;
        }
        let sizes: Vec<_> = differing.iter().map(|(size, _)| *size).collect();
        let (_, differences) = differing.last()?;
        let count = differences.values().map(|difference| difference.count).sum();
        let difference = Difference { count, ..differences.values().next()?.clone() };
        let kernels = self.plan.kernels.iter().filter(|one| one.sweeps);
        let operations = super::places(kernels.clone(), |kernel, site| {
            matches!(kernel.function.site(site).action, Action::Subgroup(_))
        });
        let sites = match operations.is_empty() {
            true => SizeSites::Stores(super::places(kernels, super::writes_result)),
            false => SizeSites::SubgroupOperations(operations),
        };
        Some(describe::results_change_with_size(base, &sizes, difference, sites))
    }
}

/// Keeps what another size says about how complete the check was, and returns its findings.
fn merge_gaps(outcome: &mut Outcome, other: Outcome, size: u32) -> Vec<Finding> {
    outcome.never_ran.retain(|site| other.never_ran.contains(site));
    for (step, words) in other.reached {
        outcome.reached.entry(step).or_default().extend(words);
    }
    outcome.outgrown.extend(other.outgrown);
    for gap in other.incomplete {
        if !outcome.incomplete.contains(&gap) {
            outcome.incomplete.push(describe::incomplete_at_size(gap, size));
        }
    }
    other.findings
}
