//! Finds a short list of flags that gives a fault again with no search.

use warpscope_check::Identity;
use warpscope_findings::Finding;

use super::{Judge, Judgement, minimise, needs_sweep};
use crate::variable::VariableId;

impl Judge<'_, '_, '_> {
    /// The finding as those flags give it, and the variables that they set. The others keep their
    /// plain defaults, except that the values which reach the fault stay as they were judged.
    pub(super) fn reproduce(
        &mut self,
        judgement: &Judgement,
        finding: &Finding,
    ) -> (Finding, Vec<VariableId>) {
        let (subject, Judgement { witness, suspects, .. }) = (self.runner.subject, judgement);
        let (values, plain) = (self.runner.trials[*witness].values.clone(), subject.plain());
        let mut kept: Vec<_> = (0..values.len()).collect();
        let mut shown = finding.clone();
        let mut removes = |run: &[VariableId]| {
            let rest: Vec<_> = kept.iter().copied().filter(|id| !run.contains(id)).collect();
            let cost = self.runner.check_cost(*witness, needs_sweep(finding));
            if !self.runner.affords(cost, self.runner.allowance) {
                return false;
            }
            let inputs = subject.inputs(&values, |id| rest.contains(&id));
            let findings =
                self.runner.replay(*witness, inputs, needs_sweep(finding)).unwrap_or_default();
            let is_same = |it: &Finding| {
                Identity::of_cause(it) == judgement.fault && it.severity == finding.severity
            };
            findings.into_iter().find(is_same).map(|found| (kept, shown) = (rest, found)).is_some()
        };
        let is_spare =
            |id: &VariableId| values[*id] == plain[*id] || subject.variables[*id].is_room();
        let (spare, others): (Vec<_>, Vec<_>) = (0..values.len()).partition(is_spare);
        let free = others.into_iter().filter(|id| !suspects.contains(id));
        minimise(spare.into_iter().chain(free).collect(), &mut removes);
        (shown, kept)
    }
}
