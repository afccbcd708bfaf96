//! Turns judgements into what the report says.

use warpscope_check::Identity;
use warpscope_findings::{Chosen, Finding, Incomplete, Kind, Severity, listed};

use super::charge::Charge;
use super::condition::OBVIOUS;
use super::{Judge, Judgement, Verdict, is_fault, is_judged};
use crate::runner::TrialId;
use crate::variable::VariableId;

/// How many inputs a finding names, and how many assumptions a report.
const NAMED: usize = 4;
const ASSUMPTIONS: usize = 6;

impl Judge<'_, '_, '_> {
    /// `plain` holds the findings of the run on plain defaults.
    pub fn conclude(mut self, plain: &[Finding]) -> (Vec<Finding>, Vec<Incomplete>) {
        let (mut findings, mut gaps, mut assumed) = (Vec::new(), Vec::new(), Vec::new());
        let mut order: Vec<_> = (0..self.judgements.all.len()).collect();
        order.sort_by_key(|&at| matches!(self.judgements.all[at].verdict, Verdict::Assumption(_)));
        for at in order {
            let judgement = self.judgements.all[at].clone();
            let Some(finding) =
                self.runner.trials[judgement.witness].finding(&judgement.fault).cloned()
            else {
                continue;
            };
            match judgement.verdict {
                Verdict::Shader if self.only_follows(&judgement, &finding) => {}
                Verdict::Shader => {
                    let is_same = |it: &&Finding| {
                        Identity::of_cause(it) == judgement.fault && it.severity >= finding.severity
                    };
                    let has_values = judgement
                        .suspects
                        .iter()
                        .any(|&id| !self.runner.subject.variables[id].is_groups());
                    let as_plain = plain.iter().find(is_same).filter(|_| !has_values).cloned();
                    findings.push(as_plain.unwrap_or_else(|| {
                        self.with_inputs(&judgement, &finding, &judgement.changed)
                    }));
                }
                Verdict::Undecided => gaps.push(self.undecided(&judgement, &finding)),
                Verdict::Assumption(works) => {
                    let mut inputs = self.differences(works, judgement.witness);
                    if inputs.iter().any(|id| judgement.suspects.contains(id)) {
                        inputs.retain(|id| judgement.suspects.contains(id));
                    }
                    // That an address is not null goes without saying.
                    let is_address = |id: &VariableId| {
                        self.runner.subject.variables[*id].role.points_to.is_some()
                    };
                    if !inputs.iter().all(is_address)
                        && !assumed.contains(&inputs)
                        && assumed.len() < ASSUMPTIONS
                    {
                        findings.extend(self.assumption(&judgement, &finding, works, &inputs));
                        assumed.push(inputs);
                    }
                }
            }
        }
        // A fault that only the plain run shows has had no hearing, so it stands.
        let is_unheard =
            |it: &&Finding| !self.judgements.heard.contains_key(&Identity::of_cause(it));
        findings.extend(plain.iter().filter(|it| is_fault(it)).filter(is_unheard).cloned());
        let baseline = self.runner.trials[self.baseline].checked.iter().flat_map(|it| &it.findings);
        // The plain run may not get as far as a dispatch that is too long, or to one's data.
        let is_new = |it: &Finding| !is_judged(it) && plain.iter().all(|own| own.kind != it.kind);
        findings.extend(baseline.filter(|it| !is_fault(it) || is_new(it)).cloned());
        gaps.dedup_by(|one, other| one.location == other.location);
        (findings, gaps)
    }

    /// Invocations that miss a barrier also miss the stores before it.
    fn only_follows(&self, judgement: &Judgement, finding: &Finding) -> bool {
        let has_split = |id: TrialId| {
            let mut findings = self.runner.trials[id].checked.iter().flat_map(|it| &it.findings);
            findings.any(|it| it.kind == Kind::DivergentBarrier)
        };
        let mut witnesses = (0..self.runner.trials.len())
            .filter(|&id| self.runner.trials[id].finding(&judgement.fault).is_some());
        finding.kind == Kind::Uninitialized && witnesses.all(has_split)
    }

    fn values(&self, trial: TrialId, ids: &[VariableId]) -> Vec<(String, String)> {
        let (variables, values) =
            (&self.runner.subject.variables, &self.runner.trials[trial].values);
        ids.iter().map(|&id| (variables[id].name.clone(), values[id].to_string())).collect()
    }

    /// `named` are the inputs that matter. With none, those that reproduce it are named.
    fn with_inputs(
        &mut self,
        judgement: &Judgement,
        finding: &Finding,
        named: &[VariableId],
    ) -> Finding {
        let (subject, (finding, kept)) = (self.runner.subject, self.reproduce(judgement, finding));
        let values = &self.runner.trials[judgement.witness].values;
        let arguments = subject.inputs(values, |id| kept.contains(&id)).arguments();
        let mut shown = if named.is_empty() { kept } else { named.to_vec() };
        shown.retain(|&id| {
            !subject.variables[id].is_room() && subject.variables[id].role.points_to.is_none()
        });
        shown.sort_by_key(|&id| !subject.variables[id].is_parameter());
        shown.truncate(NAMED);
        let inputs = self.values(judgement.witness, &shown);
        let chosen = Chosen { inputs, arguments, given: Vec::new() };
        Finding {
            chosen: Some(chosen).filter(|it| !it.arguments.is_empty() || !named.is_empty()),
            ..finding
        }
    }

    fn assumption(
        &mut self,
        judgement: &Judgement,
        finding: &Finding,
        works: TrialId,
        inputs: &[VariableId],
    ) -> Option<Finding> {
        let variables = &self.runner.subject.variables;
        let names = listed(inputs.iter().map(|&id| variables[id].name.clone()));
        let charge = Charge::new(self, finding, judgement.witness);
        let condition =
            if let [only] = *inputs { self.condition(&charge, works, only) } else { None };
        let message = match condition {
            Some(condition) if OBVIOUS.contains(&condition.as_str()) => return None,
            Some(condition) => format!("this is right only if {names} {condition}"),
            None => format!("this is right only for some values of {names}"),
        };
        let state = |trial| {
            listed(
                self.values(trial, inputs)
                    .into_iter()
                    .map(|(name, value)| format!("{name} is {value}")),
            )
        };
        let is_alone = self.differences(works, judgement.witness) == inputs;
        let alone = if is_alone { "with the other inputs the same, " } else { "" };
        let notes = vec![
            format!("otherwise {} ({})", finding.message, finding.kind.name()),
            format!("{alone}it works when {}", state(works)),
        ];
        let help = "if every caller keeps to that, nothing is wrong; give real inputs to have them checked";
        Some(Finding {
            kind: Kind::Assumption,
            severity: Severity::Note,
            message,
            notes,
            help: Some(help.to_owned()),
            ..self.with_inputs(judgement, finding, inputs)
        })
    }

    fn undecided(&self, judgement: &Judgement, finding: &Finding) -> Incomplete {
        let suspects = judgement.suspects.iter().map(|&id| &self.runner.subject.variables[id]);
        let names = listed(suspects.filter(|it| !it.is_groups()).map(|it| it.name.clone()));
        let site = finding.sites.iter().find(|site| site.primary).or(finding.sites.first());
        Incomplete {
            message: format!(
                "with each choice of {names} that was tried, {}; real inputs may avoid that",
                finding.message
            ),
            location: site.map(|site| site.location.clone()),
            help: Some(
                "give real inputs with `--uniform` and `--buffer`, or allow a longer `--search`"
                    .to_owned(),
            ),
        }
    }
}
