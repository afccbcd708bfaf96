//! Decides whose each fault is: the shader's, or that of the inputs which the search chose.
//!
//! | the fault | verdict |
//! |---|---|
//! | No chosen value reaches its address. The values only led there, through the shader's branches. | The shader's |
//! | Chosen values reach it, and some other values run the same sites as thoroughly without it | An assumption |
//! | Chosen values reach it, and every sensible one that was tried shows it | The shader's |
//! | The same, but the values are too many for the trials to speak for all | Undecided |

mod charge;
mod condition;
mod evidence;
mod numeric;
mod repair;
mod reproduce;
mod wording;

use std::collections::BTreeMap;

use warpscope_check::Identity;
use warpscope_findings::{Finding, Kind, Severity};

use self::charge::Charge;
use self::numeric::is_numeric;
use self::repair::Repair;
use crate::runner::{End, Runner, TrialId};
use crate::values::with;
use crate::variable::{Assignment, VariableId, number};

/// How many of the trials that show a fault are looked at before it is called an assumption.
const WITNESSES: usize = 4;

#[derive(Clone, Copy)]
enum Verdict {
    Shader,
    /// With a trial that is free of the fault.
    Assumption(TrialId),
    Undecided,
}

#[derive(Clone)]
struct Judgement {
    fault: Identity,
    /// A trial that shows it, as near to the baseline as can be.
    witness: TrialId,
    /// Where the witness differs from the baseline.
    changed: Vec<VariableId>,
    /// The chosen values that reach the fault.
    suspects: Vec<VariableId>,
    verdict: Verdict,
}

pub struct Judge<'r, 's, 'a> {
    runner: &'r mut Runner<'s, 'a>,
    baseline: TrialId,
    judgements: &'r mut Judgements,
}

#[derive(Default)]
pub struct Judgements {
    all: Vec<Judgement>,
    /// The trials that have been looked at for each fault.
    heard: BTreeMap<Identity, Vec<TrialId>>,
    /// Earlier baselines, with faults that have yet to be judged.
    appeals: Vec<TrialId>,
}

/// Whether a finding is one that somebody is to blame for.
fn is_fault(finding: &Finding) -> bool {
    finding.severity > Severity::Note
}

/// Whether chosen inputs can excuse it. Only the user's own data have a layout or take that long.
pub fn is_judged(finding: &Finding) -> bool {
    is_fault(finding) && !matches!(finding.kind, Kind::Layout | Kind::Timeout)
}

/// Whether a trial that has it may run other code than a sensible caller would.
fn misleads(finding: &Finding) -> bool {
    !is_numeric(finding) && finding.kind != Kind::UnwrittenOutput
}

fn needs_sweep(finding: &Finding) -> bool {
    finding.kind == Kind::SubgroupSize
}

impl<'r, 's, 'a> Judge<'r, 's, 'a> {
    pub fn new(
        runner: &'r mut Runner<'s, 'a>,
        baseline: TrialId,
        judgements: &'r mut Judgements,
    ) -> Self {
        Self { runner, baseline, judgements }
    }

    /// Judges the baseline's own faults, and moves it to where it keeps the shader's assumptions.
    pub fn mend_baseline(mut self, limit: u64) -> TrialId {
        for _ in 0..8 {
            let faults = self.misleading_faults(self.baseline);
            let count = faults.len();
            let mut pending = faults.into_iter().filter(|(_, finding, _)| !needs_sweep(finding));
            let mended = pending.find_map(|(fault, ..)| {
                let is_heard = self.judgements.heard.contains_key(&fault);
                if is_heard || !self.runner.affords(0, limit) {
                    return None;
                }
                let share = self.runner.spent + (limit - self.runner.spent) / 2;
                let mended = self.hear(&fault, self.baseline, share)?;
                (self.misleading_faults(mended).len() <= count).then_some(mended)
            });
            let Some(mended) = mended else { break };
            self.baseline = mended;
        }
        // What the mended baseline no longer shows is heard again, against that baseline.
        let Judgements { all, heard, appeals } = &mut *self.judgements;
        let is_gone = |it: &mut Judgement| {
            !matches!(it.verdict, Verdict::Assumption(_))
                && self.runner.trials[self.baseline].finding(&it.fault).is_none()
        };
        for Judgement { fault, witness, .. } in all.extract_if(.., is_gone) {
            heard.remove(&fault);
            appeals.push(witness);
        }
        self.baseline
    }

    fn misleading_faults(&self, trial: TrialId) -> Vec<(Identity, Finding, Vec<TrialId>)> {
        let mut faults = self.faults(&[trial]);
        faults.retain(|(_, finding, _)| misleads(finding));
        faults
    }

    /// Judges every fault of these trials.
    pub fn hear_all(&mut self, trials: &[TrialId]) {
        let faults = self.faults(&[trials, &self.judgements.appeals].concat());
        for (position, (fault, finding, witnesses)) in faults.iter().enumerate() {
            for &witness in witnesses {
                let known = self.judgements.all.iter().find(|it| it.fault == *fault);
                let is_settled = known.is_some_and(|known| {
                    let found = self.runner.trials[known.witness].finding(fault);
                    matches!(known.verdict, Verdict::Shader)
                        && found.is_some_and(|it| it.severity >= finding.severity)
                });
                let heard = self.judgements.heard.get(fault).map_or(&[][..], Vec::as_slice);
                if is_settled || heard.len() >= WITNESSES || heard.contains(&witness) {
                    continue;
                }
                // Some of the allowance is kept for wording the verdicts.
                let left = (self.runner.allowance / 8 * 7).saturating_sub(self.runner.spent);
                let peers =
                    faults[position..].iter().filter(|it| misleads(&it.1) == misleads(finding));
                let share = left / (peers.count() as u64).clamp(2, 8);
                self.hear(fault, witness, self.runner.spent + share);
            }
        }
    }

    /// Each fault at its gravest, with the trials that show it, the most natural first. Races and
    /// overruns come before the faults that may follow from them.
    fn faults(&self, trials: &[TrialId]) -> Vec<(Identity, Finding, Vec<TrialId>)> {
        let mut all: Vec<(Identity, Finding, Vec<TrialId>)> = Vec::new();
        for &id in trials {
            let findings = self.runner.trials[id].checked.iter().flat_map(|it| &it.findings);
            for finding in findings.filter(|finding| is_judged(finding)) {
                let fault = Identity::of_cause(finding);
                match all.iter_mut().find(|(known, ..)| *known == fault) {
                    Some((_, gravest, witnesses)) => {
                        witnesses.extend((!witnesses.contains(&id)).then_some(id));
                        if finding.severity > gravest.severity {
                            *gravest = finding.clone();
                        }
                    }
                    None => all.push((fault, finding.clone(), vec![id])),
                }
            }
        }
        let variables = &self.runner.subject.variables;
        for (fault, _, witnesses) in &mut all {
            witnesses.sort_by_key(|&id| {
                let (trial, changed) = (&self.runner.trials[id], self.changed(id));
                let degenerate =
                    changed.iter().filter(|&&it| variables[it].is_degenerate(&trial.values[it]));
                (
                    std::cmp::Reverse(trial.finding(fault).map(|it| it.severity)),
                    degenerate.count(),
                    changed.len(),
                )
            });
            // The trial in which most guards turn some invocations away is the hardest to excuse.
            let mixed = |at: &usize| {
                let traces = self.runner.trials[witnesses[*at]].traces.iter();
                traces
                    .flat_map(|it| it.comparisons.values())
                    .filter(|it| it.outcomes == [true; 2])
                    .count()
            };
            if let Some(at) = (1..witnesses.len()).rev().max_by_key(mixed) {
                witnesses[1..=at].rotate_right(1);
            }
        }
        all.sort_by_key(|(_, it, _)| {
            (!misleads(it), !matches!(it.kind, Kind::Race | Kind::OutOfBounds))
        });
        all
    }

    /// The variables in which two trials differ, apart from room.
    fn differences(&self, one: TrialId, other: TrialId) -> Vec<VariableId> {
        let (variables, trials) = (&self.runner.subject.variables, &self.runner.trials);
        let differs = |id: &VariableId| trials[one].values[*id] != trials[other].values[*id];
        (0..variables.len()).filter(differs).filter(|id| !variables[*id].is_room()).collect()
    }

    fn changed(&self, trial: TrialId) -> Vec<VariableId> {
        self.differences(trial, self.baseline)
    }

    /// Judges one witness of a fault. Returns a trial that avoids it, if that is an assumption.
    fn hear(&mut self, fault: &Identity, witness: TrialId, limit: u64) -> Option<TrialId> {
        self.judgements.heard.entry(fault.clone()).or_default().push(witness);
        let finding = self.runner.trials[witness].finding(fault)?.clone();
        if finding.kind == Kind::UnwrittenOutput {
            let witness = self.unwritten_anyway(&finding, witness, limit)?;
            let (fault, (changed, suspects)) = (fault.clone(), Default::default());
            self.judgements.all.push(Judgement {
                fault,
                witness,
                changed,
                suspects,
                verdict: Verdict::Shader,
            });
            return None;
        }
        if is_numeric(&finding) && self.comes_of_zeros(&Charge::new(self, &finding, witness)) {
            return None;
        }
        let half = self.runner.spent + limit.saturating_sub(self.runner.spent) / 2;
        let witness = self.shrink(&finding, witness, half);
        let charge = Charge::new(self, &finding, witness);
        if charge.outruns_open_descriptors(&self.runner.trials[witness]) {
            return None;
        }
        // A run that chosen values keep from ending would overrun anything.
        let is_endless = self.runner.trials[witness].end == End::Endless { is_open: true };
        let verdict = match self.repair(&charge, limit) {
            Repair::Unlikely if is_endless && !charge.suspects.is_empty() => Verdict::Undecided,
            Repair::Found(works) => Verdict::Assumption(works),
            Repair::Unlikely => Verdict::Shader,
            Repair::Conceivable => Verdict::Undecided,
        };
        let rank = |verdict: &Verdict| match verdict {
            Verdict::Assumption(_) => 0,
            Verdict::Undecided => 1,
            Verdict::Shader => 2,
        };
        let works = if let Verdict::Assumption(works) = verdict { Some(works) } else { None };
        let (fault, changed) = (fault.clone(), self.changed(witness));
        let new = Judgement { fault, witness, changed, suspects: charge.suspects, verdict };
        match self.judgements.all.iter_mut().find(|known| known.fault == new.fault) {
            Some(known) if rank(&new.verdict) > rank(&known.verdict) || rank(&new.verdict) == 2 => {
                *known = new
            }
            Some(_) => {}
            None => self.judgements.all.push(new),
        }
        works
    }

    /// Probes and checks, if the work allows and the values are sensible.
    fn tried(&mut self, values: Assignment, finding: &Finding, limit: u64) -> Option<TrialId> {
        let id = self.runner.affords(0, limit).then(|| self.runner.probe(values))?;
        self.checked(id, finding, limit)
    }

    fn checked(&mut self, id: TrialId, finding: &Finding, limit: u64) -> Option<TrialId> {
        let (trial, sweeps) = (&self.runner.trials[id], needs_sweep(finding));
        let cost =
            if trial.checked.is_some() && !sweeps { 0 } else { self.runner.check_cost(id, sweeps) };
        (trial.is_sensible() && self.runner.affords(cost, limit))
            .then(|| self.runner.check(id, sweeps))?;
        self.runner.trials[id].checked.as_ref().map(|_| id)
    }

    /// Takes a witness back to the baseline in every variable that the fault does not need, and
    /// rounds the numbers that are left.
    fn shrink(&mut self, finding: &Finding, mut witness: TrialId, limit: u64) -> TrialId {
        let (fault, baseline) =
            (Identity::of_cause(finding), self.runner.trials[self.baseline].values.clone());
        let keeps = |judge: &mut Self, witness: &mut TrialId, values: Assignment| {
            let shows = |id: &TrialId, judge: &Self| {
                judge.runner.trials[*id]
                    .finding(&fault)
                    .is_some_and(|it| it.severity >= finding.severity)
            };
            let found = judge.tried(values, finding, limit).filter(|id| shows(id, judge));
            *witness = found.unwrap_or(*witness);
            found.is_some()
        };
        minimise(self.changed(witness), |reverted| {
            let mut values = self.runner.trials[witness].values.clone();
            reverted.iter().for_each(|&id| values[id] = baseline[id].clone());
            keeps(self, &mut witness, values)
        });
        for id in self.changed(witness) {
            let (variable, values) =
                (&self.runner.subject.variables[id], self.runner.trials[witness].values.clone());
            // What stays unset after no pass of a loop may stay unset after a few, too.
            if finding.kind == Kind::Uninitialized
                && variable.is_size()
                && variable.is_degenerate(&values[id])
            {
                keeps(self, &mut witness, with(&values, id, variable.constant(2.0)));
            }
            let Some(own) = number(&values[id]).filter(|it| *it > 16.0 && !variable.is_groups())
            else {
                continue;
            };
            let unit = 10f64.powf(own.log10().floor());
            let rounder = [10.0, 100.0, (own / unit).floor() * unit].into_iter();
            for value in rounder
                .take_while(|_| own % unit != 0.0 && own.log2().fract() != 0.0)
                .filter(|it| *it < own)
            {
                if keeps(self, &mut witness, with(&values, id, variable.constant(value))) {
                    break;
                }
            }
        }
        witness
    }
}

/// Delta debugging: offers ever smaller runs of the items to `removes`, which says whether it could
/// do without them. Returns the items that are needed.
fn minimise<T: Copy>(items: Vec<T>, mut removes: impl FnMut(&[T]) -> bool) -> Vec<T> {
    let (mut needed, mut pending) = (Vec::new(), vec![&items[..]]);
    while let Some(run) = pending.pop() {
        match run {
            [] => {}
            _ if removes(run) => {}
            [only] => needed.push(*only),
            _ => pending.extend([&run[run.len() / 2..], &run[..run.len() / 2]]),
        }
    }
    needed
}

#[cfg(test)]
mod tests {
    #[test]
    fn minimising_keeps_what_is_needed_in_few_tests() {
        let mut tests = 0;
        let needed = super::minimise((0..64).collect(), |run: &[u32]| {
            tests += 1;
            !run.contains(&5) && !run.contains(&40)
        });
        assert_eq!(needed, [5, 40]);
        assert!(tests < 26, "{tests}");
    }
}
