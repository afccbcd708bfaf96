//! Blame for what operations compute, and for outputs that are left partly unwritten.

use warpscope_check::Identity;
use warpscope_findings::{Finding, Kind};
use warpscope_kernel::dependence::Depth;
use warpscope_kernel::{self as kernel, Op, Target, Value};

use super::Judge;
use super::charge::Charge;
use crate::runner::{Trial, TrialId};
use crate::subject::Root;
use crate::variable::{Assignment, VariableId, iota, number, random};

/// Whether a finding is about an operation's operands, and not about an address.
pub fn is_numeric(finding: &Finding) -> bool {
    matches!(finding.kind, Kind::UndefinedResult | Kind::Nan | Kind::NonUniformIndex)
}

fn divides(op: Op) -> bool {
    use Op::*;
    matches!(op, UDiv | SDiv | URem | SRem | SMod | FDiv | DDiv)
        || matches!(op, UDiv64 | SDiv64 | URem64 | SRem64 | SMod64)
}

impl Charge<'_, '_> {
    /// The chosen values that reach the operands.
    pub(super) fn suspect_operands(&mut self, witness: &Trial) {
        let subject = self.subject;
        let operations = subject.instructions_at(&self.finding.sites[0], witness);
        // The optimiser may have merged it with another operation.
        if operations.is_empty() {
            return self.suspect(0..subject.variables.len());
        }
        for (dispatch, block, instruction) in operations {
            if let kernel::Kind::Op(op) = instruction.kind
                && divides(op)
                && self.is_expected_zero(dispatch, instruction.args[1], witness)
            {
                return self.suspects.clear();
            }
            if let kernel::Kind::Op(op) = instruction.kind
                && divides(op)
                && let Some(numbers) = self.counted_by(dispatch, instruction.args[1])
            {
                let is_empty = |id: &VariableId| {
                    number(&witness.values[*id]).is_some_and(|it| it <= 0.0)
                        || subject.variables[*id].is_degenerate(&witness.values[*id])
                };
                self.suspect(numbers.into_iter().filter(is_empty));
                continue;
            }
            let operands = || instruction.args.iter().copied();
            let roots = subject.slice(dispatch, operands(), Depth::Operands).roots;
            let is_counted = roots.iter().any(|it| matches!(it, Root::Group(_)));
            let reaching =
                subject.slice(dispatch, operands(), Depth::Choices).variables.into_iter();
            self.suspect(reaching.filter(|&id| is_counted || !subject.variables[id].is_groups()));
            // A guard decides which ids get there.
            let graph = &subject.codes[dispatch].graph;
            let guards =
                graph.all_guards(block).into_iter().filter_map(|it| graph.condition(it.block));
            let guarding = subject.slice(dispatch, guards, Depth::Operands).variables.into_iter();
            self.suspect(guarding.filter(|&id| !subject.variables[id].role.bounds.is_empty()));
        }
    }

    /// Whether a divisor is an input that is zero, and that the shader tests for zero elsewhere.
    fn is_expected_zero(&self, dispatch: usize, divisor: Value, witness: &Trial) -> bool {
        let [id] = self.subject.slice(dispatch, [divisor], Depth::Operands).variables[..] else {
            return false;
        };
        let variable = &self.subject.variables[id];
        variable.is_parameter()
            && number(&witness.values[id]) == Some(0.0)
            && variable.role.constants.contains(&0.0)
    }

    /// If a divisor counts the data that pass a test, the numbers that the caller passes and that
    /// decide the count. The test shows that its author expects data to fail it.
    fn counted_by(&self, dispatch: usize, divisor: Value) -> Option<Vec<VariableId>> {
        let reaching = |depth| self.subject.slice(dispatch, [divisor], depth).variables;
        let (data, numbers): (Vec<_>, Vec<_>) = reaching(Depth::Choices)
            .into_iter()
            .partition(|&id| self.subject.variables[id].is_many);
        let bounding = reaching(Depth::Bounds);
        let is_count =
            reaching(Depth::Operands).is_empty() && data.iter().any(|id| !bounding.contains(id));
        is_count.then(|| {
            numbers.into_iter().filter(|&id| !self.subject.variables[id].is_groups()).collect()
        })
    }

    /// Whether a suspect's value can count against the fault. A zero or a size of one leaves little to
    /// compute. A size past the dispatch, or an odd one, may only move the place that is at fault out
    /// of the invocations' way.
    pub(super) fn allows_operand(
        &self,
        id: VariableId,
        values: &Assignment,
        witness: &Assignment,
    ) -> bool {
        let variable = &self.subject.variables[id];
        let (Some(value), before) = (number(&values[id]), number(&witness[id])) else {
            return true;
        };
        if variable.is_many {
            return value != 0.0;
        }
        let (before, widest) =
            (before.unwrap_or(0.0), self.subject.landmarks(values).widest() as f64);
        let is_shape = variable.is_extent() || !variable.role.bounds.is_empty();
        !variable.is_degenerate(&values[id])
            && (!is_shape
                || (value <= before.max(widest) && (value % 2.0 == 0.0 || before % 2.0 != 0.0)))
            && (!variable.is_groups() || (value < before && value > 1.0))
    }

    /// A table of indices is there to give invocations different ones, so only numbers are suspects.
    pub(super) fn suspect_selectors(&mut self, witness: &Trial) {
        let subject = self.subject;
        for (dispatch, code) in subject.codes.iter().enumerate() {
            for accessing in &code.graph.accesses {
                let selector = accessing.address()[0];
                if matches!(accessing.access.target, Target::Variable(_))
                    && code.kernel.function.values.bits(selector).is_none()
                    && witness.traces[dispatch].blocks[accessing.block].lanes > 0
                {
                    self.blocks.push((dispatch, accessing.block));
                    let reaching = subject.slice(dispatch, [selector], Depth::Operands).variables;
                    let numbers =
                        reaching.into_iter().filter(|&id| subject.variables[id].is_parameter());
                    self.suspect(numbers);
                }
            }
        }
    }

    /// Changes to all suspect floats at once: small, large, and rising or falling from each to the next.
    pub(super) fn float_changes(&self, witness: &Assignment) -> Vec<Assignment> {
        let variables = &self.subject.variables;
        let mut floats = self.suspects.clone();
        floats.retain(|&id| variables[id].scalar.is_float());
        floats.sort_unstable();
        let count = floats.len() as f64;
        let ranges: [&dyn Fn(f64) -> [f64; 2]; 7] = [
            &|_| [0.25, 0.5],
            &|at| [(at + 0.25) / count, (at + 0.75) / count],
            &|at| [(count - at - 0.75) / count, (count - at - 0.25) / count],
            &|_| [0.03125, 0.0625],
            &|_| [1.0, 2.0],
            &|at| [4.0 * at + 2.0, 4.0 * at + 3.0],
            &|at| [4.0 * (count - at), 4.0 * (count - at) + 1.0],
        ];
        let change = |range: &dyn Fn(f64) -> [f64; 2]| {
            let mut values = witness.clone();
            for (position, &id) in floats.iter().enumerate() {
                let [low, high] = range(position as f64);
                let within = low + (high - low) * (position as f64 + 1.0) / (count + 1.0);
                values[id] = Some(random(low, high))
                    .filter(|it| variables[id].admits(it))
                    .unwrap_or_else(|| variables[id].constant(within));
            }
            values
        };
        let mut all: Vec<_> = ranges.into_iter().take_while(|_| count > 0.0).map(change).collect();
        // Integers that are data: small, and never zero.
        let is_table = |id: &&VariableId| {
            let variable = &variables[**id];
            variable.is_many && !variable.scalar.is_float() && !variable.role.synchronises
        };
        for series in [random(1.0, 8.0), iota(1, 1, None)] {
            let mut values = witness.clone();
            self.suspects.iter().filter(is_table).for_each(|&id| values[id] = series.clone());
            all.extend(Some(values).filter(|values| values != witness));
        }
        all
    }
}

impl<'s, 'a> Judge<'_, 's, 'a> {
    /// Whether a fault comes of inputs that are zero, and the baseline runs the same code without it.
    /// That a divisor or a direction is not zero goes without saying.
    pub(super) fn comes_of_zeros(&self, charge: &Charge<'s, 'a>) -> bool {
        let (witness, baseline) =
            (&self.runner.trials[charge.witness], &self.runner.trials[self.baseline]);
        let is_zeroed = |&id: &VariableId| {
            number(&witness.values[id]) == Some(0.0) && witness.values[id] != baseline.values[id]
        };
        charge.suspects.iter().any(is_zeroed)
            && baseline.checked.is_some()
            && charge.is_matched_by(witness, baseline)
            && self.is_free(charge, self.baseline)
    }

    /// A trial that leaves part of an output unwritten through no choice of the search's: more
    /// workgroups and higher bounds store no more, and no other open input decides what is stored.
    pub(super) fn unwritten_anyway(
        &mut self,
        finding: &Finding,
        witness: TrialId,
        limit: u64,
    ) -> Option<TrialId> {
        let (subject, fault) = (self.runner.subject, Identity::of_cause(finding));
        let mut bounds = Vec::new();
        for (dispatch, store) in
            subject.accesses_at(&finding.sites[0], &self.runner.trials[witness])
        {
            let graph = &subject.codes[dispatch].graph;
            let guards = graph.all_guards(store.block).into_iter();
            let guards = guards.filter_map(|it| graph.condition(it.block));
            let reaching = |values: Vec<Value>| {
                let all = subject.slice(dispatch, values, Depth::Choices).variables.into_iter();
                all.filter(|&id| !subject.variables[id].is_groups())
            };
            // The checker has judged what data decide.
            bounds.extend(reaching(guards.collect()).filter(|&id| !subject.variables[id].is_many));
            let Target::Variable(variable) = store.access.target else { return None };
            let mut bound = subject.bound(dispatch, variable).iter();
            if reaching(store.address().to_vec()).next().is_some()
                || bounds.iter().any(|&id| subject.variables[id].role.bounds.is_empty())
                || bound.any(|it| subject.resources[it.0].declared.extent_is_open)
            {
                return None;
            }
        }
        let mut values = self.runner.trials[witness].values.clone();
        for (id, plain) in subject.plain().into_iter().enumerate() {
            if subject.variables[id].is_groups() {
                values[id] = plain;
            }
        }
        let usual = self.tried(values.clone(), finding, limit)?;
        let widest = subject.landmarks(&values).widest() as f64;
        for (id, variable) in subject.variables.iter().enumerate() {
            if bounds.contains(&id) {
                values[id] = variable.constant(4.0 * widest.max(number(&values[id])?));
            } else if variable.is_groups() && variable.role.is_index {
                values[id] = variable.constant(2.0 * number(&values[id])?);
            }
        }
        let larger = self.tried(values, finding, limit)?;
        let missing = |id: TrialId| Some(self.runner.trials[id].finding(&fault)?.count);
        (missing(usual)? == missing(larger)?).then_some(usual)
    }
}
