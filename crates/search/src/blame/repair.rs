//! Looks for values with which a fault does not happen.

use warpscope_check::{Identity, causes};
use warpscope_findings::{Finding, Kind, Severity, Site};

use super::charge::Charge;
use super::{Judge, Verdict, minimise};
use crate::runner::TrialId;
use crate::values::with;
use crate::variable::{Assignment, Stride, VariableId, iota, number};

/// With this many numbers in an address, the right combination may well not have been tried.
const MANY_PARAMETERS: usize = 3;

pub enum Repair {
    Found(TrialId),
    /// The trials speak for all sensible inputs.
    Unlikely,
    /// They do not.
    Conceivable,
}

/// What the trials so far have shown.
struct Attempts {
    /// The trial in which the fault is rarest, and how often it happens there for each invocation.
    best: (TrialId, f64),
    /// How many ran the sites thoroughly.
    thorough: usize,
    /// The values made a difference to how often it happens.
    is_sensitive: bool,
    /// A trial that is free of the fault, but lets far fewer invocations get there. It will do if
    /// there is no other.
    smaller: Option<TrialId>,
}

impl<'s, 'a> Judge<'_, 's, 'a> {
    pub(super) fn repair(&mut self, charge: &Charge<'s, 'a>, limit: u64) -> Repair {
        if charge.suspects.is_empty() {
            return Repair::Unlikely;
        }
        let rate = self.rate(charge, charge.witness).unwrap_or(0.0);
        let best = (charge.witness, rate);
        let mut attempts = Attempts { best, thorough: 0, is_sensitive: false, smaller: None };
        if let Some(found) = self.descend(charge, &mut attempts, limit).or(attempts.smaller) {
            return Repair::Found(self.least_change(charge, found));
        }
        let variables = || charge.suspects.iter().map(|&id| &self.runner.subject.variables[id]);
        let has_tables = variables().any(|it| it.is_many && !it.scalar.is_float());
        let parameters = variables().filter(|it| it.is_parameter()).count();
        let is_overlap = charge.collides || charge.finding.kind == Kind::OutOfBounds;
        let is_vast = has_tables || (is_overlap && parameters >= MANY_PARAMETERS);
        let is_callers = !charge.is_in_workgroup()
            && matches!(charge.finding.kind, Kind::Race | Kind::OutOfBounds);
        let is_unfinished =
            !self.runner.affords(self.runner.check_cost(charge.witness, false), limit);
        let is_untried = is_unfinished && attempts.thorough == 0 && charge.is_reached;
        let may_depend = attempts.is_sensitive || attempts.thorough == 0 || is_unfinished;
        let is_overrun = charge.finding.kind == Kind::OutOfBounds;
        let is_cut_off = is_unfinished
            && is_overrun
            && attempts.is_sensitive
            && charge.is_reached
            && parameters > 0;
        let is_open = is_callers && is_vast && may_depend && (is_overrun || charge.is_spread());
        // Inputs that are sound at the usual subgroup size are not what another size trips on.
        let is_doubtful =
            !super::needs_sweep(&charge.finding) && (is_untried || is_cut_off || is_open);
        // With so many numbers to get right, one trial that did is evidence enough.
        let is_by_value = is_overrun || charge.finding.kind == Kind::Uninitialized;
        let is_lenient = (is_overlap && (is_doubtful || (is_callers && is_vast)))
            || (is_by_value && is_unfinished && parameters > 0);
        match self.any_free_trial(charge).filter(|_| is_lenient) {
            Some(works) => Repair::Found(works),
            None if is_doubtful => Repair::Conceivable,
            None => Repair::Unlikely,
        }
    }

    /// The checked trial nearest to the witness that runs the fault's sites and is free of it.
    fn any_free_trial(&self, charge: &Charge<'s, 'a>) -> Option<TrialId> {
        let trials = &self.runner.trials;
        let is_evidence = |&id: &TrialId| {
            let (trial, witness) = (&trials[id], &trials[charge.witness]);
            trial.checked.is_some()
                && charge.is_run_by(trial)
                && charge.allows(&trial.values, &witness.values)
                && charge.suspects.iter().any(|&it| trial.values[it] != witness.values[it])
                && self.is_free(charge, id)
        };
        (0..trials.len())
            .filter(is_evidence)
            .min_by_key(|&id| self.differences(id, charge.witness).len())
    }

    /// How often the fault happens for each invocation. `None` if it does not.
    fn rate(&self, charge: &Charge<'s, 'a>, id: TrialId) -> Option<f64> {
        let (trials, own) = (&self.runner.trials, &charge.finding);
        let outcome = trials[id].checked.as_ref()?;
        // One race at a site can hide another, so a new fault there counts as the same one.
        let has_moved = |other: &Finding| {
            let is_own = |site: &Site| causes(own).iter().any(|it| it.location == site.location);
            other.kind == own.kind
                && !super::is_numeric(own)
                && causes(other).iter().any(is_own)
                && trials[charge.witness].finding(&Identity::of_cause(other)).is_none()
        };
        // A wait that needs other workgroups to run is another fault than one that never ends.
        let least = if own.kind == Kind::WorkgroupWait { own.severity } else { Severity::Warning };
        let faults = || outcome.findings.iter().filter(|it| it.severity >= least);
        let finding = faults()
            .find(|it| Identity::of_cause(it) == Identity::of_cause(own))
            .or_else(|| faults().find(|it| has_moved(it)))?;
        Some(finding.count as f64 / outcome.invocations.max(1) as f64)
    }

    /// A checked trial of these values, if it could count against the fault.
    pub(super) fn thorough(
        &mut self,
        charge: &Charge<'s, 'a>,
        values: Assignment,
        limit: u64,
    ) -> Option<TrialId> {
        if !charge.allows(&values, &self.runner.trials[charge.witness].values)
            || !self.runner.affords(0, limit)
        {
            return None;
        }
        let id = self.runner.probe(values);
        charge
            .is_matched_by(&self.runner.trials[charge.witness], &self.runner.trials[id])
            .then_some(())?;
        let id = self.checked(id, &charge.finding, limit)?;
        let [before, after] =
            [charge.witness, id].map(|id| self.runner.trials[id].checked.as_ref());
        (after?.incomplete.len() <= before?.incomplete.len()).then_some(id)
    }

    pub(super) fn is_free(&self, charge: &Charge<'s, 'a>, id: TrialId) -> bool {
        self.rate(charge, id).is_none()
    }

    /// Tries what has worked before, then all suspects together, then one at a time for as long as
    /// the fault gets rarer.
    fn descend(
        &mut self,
        charge: &Charge<'s, 'a>,
        attempts: &mut Attempts,
        limit: u64,
    ) -> Option<TrialId> {
        let attempt = |judge: &mut Self, attempts: &mut Attempts, values: Assignment| {
            let id = judge.thorough(charge, values, limit).filter(|id| *id != charge.witness)?;
            let Some(rate) = judge.rate(charge, id) else {
                let trials = &judge.runner.trials;
                attempts.smaller.get_or_insert(id);
                return charge.is_as_busy(&trials[charge.witness], &trials[id]).then_some(id);
            };
            attempts.thorough += 1;
            attempts.is_sensitive |= (rate - attempts.best.1).abs() > attempts.best.1 / 8.0;
            if rate < attempts.best.1 {
                attempts.best = (id, rate);
            }
            None
        };
        let mut joint = self.joint_changes(charge).into_iter();
        let remembered = joint.by_ref().take(2).find_map(|values| attempt(self, attempts, values));
        if remembered.is_some() {
            return remembered;
        }
        // The shape of the dispatch has few alternatives, so it goes first.
        let mut suspects = charge.suspects.clone();
        suspects.sort_by_key(|&id| !self.runner.subject.variables[id].is_groups());
        for _ in 0..3 {
            let start = attempts.best.0;
            for &id in &suspects {
                let values = self.runner.trials[attempts.best.0].values.clone();
                let mut alternatives = self.runner.subject.alternatives(id, &values).into_iter();
                if let Some(found) =
                    alternatives.find_map(|it| attempt(self, attempts, with(&values, id, it)))
                {
                    return Some(found);
                }
                if let Some(found) = joint.find_map(|values| attempt(self, attempts, values)) {
                    return Some(found);
                }
            }
            if attempts.best.0 == start {
                break;
            }
        }
        None
    }

    /// Changes to all suspects at once.
    fn joint_changes(&self, charge: &Charge<'s, 'a>) -> Vec<Assignment> {
        let (subject, trials) = (self.runner.subject, &self.runner.trials);
        let (witness, baseline) = (&trials[charge.witness].values, &trials[self.baseline].values);
        let taking = |donor: &Assignment| {
            let mut values = witness.clone();
            charge.suspects.iter().for_each(|&id| values[id] = donor[id].clone());
            values
        };
        let earlier =
            self.judgements.all.iter().rev().filter_map(|judgement| match judgement.verdict {
                Verdict::Assumption(works) => Some(&trials[works].values),
                _ => None,
            });
        let mut all: Vec<_> = [baseline].into_iter().chain(earlier.take(3)).map(taking).collect();
        if super::is_numeric(&charge.finding) {
            all.extend(charge.float_changes(witness));
        }
        // A size that was raised a long way may be fine when it is raised less.
        for id in self.changed(charge.witness).into_iter().filter(|id| charge.suspects.contains(id))
        {
            if let (Some(low), Some(high)) = (number(&baseline[id]), number(&witness[id])) {
                let steps = (1..=8).map(|doublings| low * f64::from(1 << doublings));
                let between = steps.filter(|it| low >= 1.0 && *it < high);
                all.extend(between.map(|it| with(witness, id, subject.variables[id].constant(it))));
            }
        }
        let mut ordered = charge.suspects.clone();
        ordered.sort_unstable();
        ordered.retain(|&id| !subject.variables[id].role.synchronises);
        let chosen = |is_chosen: &dyn Fn(&crate::variable::Variable) -> bool| -> Vec<VariableId> {
            ordered.iter().copied().filter(|&id| is_chosen(&subject.variables[id])).collect()
        };
        let sizes = chosen(&|it| it.is_parameter() && it.is_size());
        let strides = chosen(&|it| {
            it.is_parameter() && it.role.stride >= Some(Stride::Row) && it.role.bounds.is_empty()
        });
        let offsets = chosen(&|it| it.is_parameter() && it.role.is_index && !it.is_size());
        let tables = chosen(&|it| {
            it.is_many && it.role.is_index && !it.scalar.is_float() && it.role.points_to.is_none()
        });
        let landmarks = subject.landmarks(witness);
        let (widest, invocations) = (landmarks.widest() as f64, landmarks.invocations as f64);
        let mut add =
            |ids: &[VariableId], value: &dyn Fn(usize, VariableId) -> warpscope_job::Series| {
                let mut values = witness.clone();
                ids.iter().enumerate().for_each(|(position, &id)| values[id] = value(position, id));
                all.extend((ids.len() > 1).then_some(values));
            };
        let constant = |id: VariableId, value: f64| subject.variables[id].constant(value);
        add(&chosen(&|it| it.is_parameter() && it.role.is_shift), &|_, id| constant(id, 31.0));
        for gap in [0.0, 4.0, 64.0] {
            add(&offsets, &|position, id| constant(id, position as f64 * gap * invocations));
        }
        for size in [widest, 4.0 * widest, 2.0, 4.0, 1.0] {
            add(&sizes, &|_, id| constant(id, size));
        }
        for factor in [2.0f64, 4.0, widest] {
            add(&strides, &|position, id| constant(id, widest * factor.powi(position as i32)));
            add(&strides, &|position, id| {
                constant(id, widest * factor.powi((strides.len() - 1 - position) as i32))
            });
        }
        add(&tables, &|position, _| iota(tables.len() as u64, position as u64, None));
        add(&tables, &|position, _| iota(1, position as u64 * landmarks.invocations, None));
        all
    }

    /// Takes a trial that is free of the fault back to the witness wherever it can.
    fn least_change(&mut self, charge: &Charge<'s, 'a>, mut works: TrialId) -> TrialId {
        let (changed, limit) = (self.differences(works, charge.witness), self.runner.allowance);
        minimise(changed.clone(), |reverted| {
            let mut values = self.runner.trials[works].values.clone();
            reverted
                .iter()
                .for_each(|&id| values[id] = self.runner.trials[charge.witness].values[id].clone());
            let found =
                (reverted.len() < changed.len()).then(|| self.thorough(charge, values, limit));
            let is_busy = |id: TrialId| {
                charge.is_as_busy(&self.runner.trials[charge.witness], &self.runner.trials[id])
            };
            let is_as_good =
                |id: &TrialId| self.is_free(charge, *id) && is_busy(*id) >= is_busy(works);
            let found = found.flatten().filter(is_as_good);
            works = found.unwrap_or(works);
            found.is_some()
        });
        works
    }
}
