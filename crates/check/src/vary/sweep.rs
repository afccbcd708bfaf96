//! Checks a workload at each subgroup size, and compares the results.

use warpscope_engine::Order;
use warpscope_findings::{Finding, Incomplete, Kind, Outcome, Severity};
use warpscope_kernel::Action;
use warpscope_queue::Error;

use super::Reruns;
use super::compare::{Differences, OutputBytes};
use crate::merge::{Identity, finding};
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
        outcome.findings.extend(faults.into_iter().map(|(one, sizes)| fault(one, &sizes, base)));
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
        let (size, differences) = differing.last()?;
        let first = differences.values().next()?;
        let count: u64 = differences.values().map(|difference| difference.count).sum();
        let [usual, other] = &first.values;
        let kernels = self.plan.kernels.iter().filter(|one| one.sweeps);
        let mut sites =
            super::sites(kernels.clone(), "this works on one subgroup", |kernel, site| {
                matches!(kernel.function.site(site).action, Action::Subgroup(_))
            });
        if sites.is_empty() {
            // The shader sees the size only through built-in variables.
            sites = super::sites(kernels, "this stores a result", super::writes_result);
        }
        Some(Finding {
            sites,
            notes: vec![format!(
                "`{}` is {usual} at size {base} and {other} at size {size}; values that differ: \
                 {count}",
                first.element
            )],
            help: Some(help(base)),
            ..finding(
                Kind::SubgroupSize,
                Severity::Warning,
                format!("the results change at {}", name_sizes(&sizes)),
            )
        })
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
            let message = format!("at subgroup size {size}, {}", gap.message);
            outcome.incomplete.push(Incomplete { message, ..gap });
        }
    }
    other.findings
}

fn fault(mut found: Finding, sizes: &[u32], base: u32) -> Finding {
    let kind = found.kind.name();
    found
        .notes
        .push(format!("this `{kind}` finding is from size {}, and absent at {base}", sizes[0]));
    Finding {
        kind: Kind::SubgroupSize,
        severity: Severity::Warning,
        message: format!("at {}, {}", name_sizes(sizes), found.message),
        help: Some(help(base)),
        ..found
    }
}

fn help(base: u32) -> String {
    format!(
        "allow for any number and size of subgroups; or require the size in the pipeline, and \
         pass `--subgroup-size {base}`"
    )
}

/// Such as `subgroup sizes 4, 8 and 16`.
fn name_sizes(sizes: &[u32]) -> String {
    let mut names: Vec<_> = sizes.iter().map(u32::to_string).collect();
    let last = names.pop().unwrap_or_default();
    match names.is_empty() {
        true => format!("subgroup size {last}"),
        false => format!("subgroup sizes {} and {last}", names.join(", ")),
    }
}
