//! Changes to one variable that may turn a comparison, or give a loop another number of passes.
//!
//! How a variable gets to an operand is not known. So each is moved as if the operand were the
//! variable itself, the variable plus something, or a multiple of it.

use warpscope_job::Series;
use warpscope_kernel::flow::Loop;

use super::Explorer;
use crate::runner::TrialId;
use crate::subject::Node;
use crate::trace::Compared;
use crate::variable::{Variable, VariableId, iota, number, random};

/// How many variables and changes are tried for a goal, and for one in the way of unreached code.
const VARIABLES: (usize, usize) = (4, 12);
const PROPOSALS: (usize, usize) = (16, 64);

/// A dispatch is not made larger than this many invocations.
const MOST_INVOCATIONS: f64 = (1 << 21) as f64;

type Proposal = (VariableId, Series);

impl Explorer<'_, '_, '_> {
    pub(super) fn flips(
        &mut self,
        parent: TrialId,
        node @ (dispatch, comparison): Node,
        is_urgent: bool,
    ) -> Vec<Proposal> {
        let subject = self.runner.subject;
        let Some((_, operands)) = subject.codes[dispatch].graph.operation(comparison) else {
            return Vec::new();
        };
        if !self.sides.contains_key(&node) {
            self.sides.insert(node, [0, 1].map(|side| self.levers(dispatch, [operands[side]])));
        }
        let (trial, sides) = (&self.runner.trials[parent], &self.sides[&node]);
        let compared = trial.traces[dispatch].comparisons[&comparison];
        let mut levers: Vec<_> = (0..2)
            .flat_map(|side| sides[side].iter().zip(0..).map(move |(id, rank)| (rank, side, *id)))
            .collect();
        // Counters start at zero and the dispatch keeps its shape, unless nothing else will do.
        let is_free = |id: &VariableId| {
            !subject.variables[*id].role.synchronises && !subject.variables[*id].is_groups()
        };
        let has_free = levers.iter().any(|(.., id)| is_free(id));
        levers.retain(|(.., id)| {
            is_urgent || is_free(id) || (!has_free && subject.variables[*id].is_groups())
        });
        levers.sort_by_key(|&(rank, _, id)| (!is_free(&id), rank));
        levers.truncate(if is_urgent { VARIABLES.1 } else { VARIABLES.0 });
        let invocations = subject.landmarks(&trial.values).invocations as f64;
        let each = levers.into_iter().map(|(_, side, id)| {
            let (variable, own) = (&subject.variables[id], &trial.values[id]);
            let mut all = match number(own).filter(|_| !variable.is_many) {
                Some(own) => scalar_flips(variable, own, &compared, side),
                None => array_flips(variable, &compared, side),
            };
            if variable.is_groups() {
                let most = MOST_INVOCATIONS / invocations * number(own).unwrap_or(1.0);
                all.retain(|series| number(series).is_some_and(|it| (2.0..=most).contains(&it)));
                all.truncate(3);
            }
            // Two arrays are in step where one starts and the other ends a range.
            let others = sides[1 - side].iter().filter(|_| variable.is_many);
            for other in others.take(2).map(|&other| &trial.values[other]) {
                all.push(other.clone());
                if let Series::Iota { step, start, .. } = *other {
                    all.push(iota(step as u64, (start + step) as u64, None));
                }
            }
            all.extend(subject.alternatives(id, &trial.values).into_iter().filter(|_| is_urgent));
            all.retain(|series| series != own && variable.admits(series));
            (id, all)
        });
        interleave(each.collect(), if is_urgent { PROPOSALS.1 } else { PROPOSALS.0 })
    }

    pub(super) fn other_passes(
        &self,
        parent: TrialId,
        dispatch: usize,
        around: Loop,
    ) -> Vec<Proposal> {
        let (subject, trial) = (self.runner.subject, &self.runner.trials[parent]);
        let passes = trial.traces[dispatch].passes(&subject.codes[dispatch].graph, around);
        let passes = passes.unwrap_or(0.0).max(0.25);
        let each = self.loop_levers(dispatch, around).into_iter().take(VARIABLES.0).map(|id| {
            let variable = &subject.variables[id];
            let numbers = match number(&trial.values[id]) {
                Some(own) => {
                    vec![own * 2.0 / passes, own / passes, own * 4.0 / passes, 0.0, own * 32.0, 1.0]
                }
                None => vec![2.0, 1.0, 0.0, 4.0],
            };
            (id, numbers.into_iter().map(|it| variable.constant(it)).collect())
        });
        interleave(each.collect(), PROPOSALS.0)
    }
}

fn scalar_flips(variable: &Variable, own: f64, compared: &Compared, side: usize) -> Vec<Series> {
    let Compared { nearest, lowest, highest, .. } = *compared;
    let middle = [0, 1].map(|at| (lowest[at] + highest[at]) / 2.0);
    let mut numbers: Vec<_> =
        variable.role.masks.iter().map(|mask| f64::from(own as u32 ^ mask)).collect();
    for pair in [middle, nearest] {
        let (operand, other) = (pair[side], pair[1 - side]);
        let (gap, ratio) = (other - operand, other / operand);
        let past = if variable.scalar.is_float() { gap.abs().max(0.5) } else { 1.0 } * gap.signum();
        numbers.extend([
            own + gap,
            own + gap + past,
            (own * ratio).ceil() + past.max(0.0),
            own + gap - past,
        ]);
        numbers.extend([own - gap - past, other, own / ratio]);
    }
    numbers.extend([0.0, own * 2.0, own / 2.0, 1.0, -own, own * 16.0]);
    // Only a shader that asks about negative numbers expects a negative size.
    numbers.retain(|it| {
        it.is_finite()
            && (*it >= 0.0 || !variable.is_size() || variable.role.constants.contains(&0.0))
    });
    numbers.into_iter().map(|it| variable.constant(it)).collect()
}

fn array_flips(variable: &Variable, compared: &Compared, side: usize) -> Vec<Series> {
    let other = Some(compared.nearest[1 - side]).filter(|it| it.is_finite()).unwrap_or(0.0);
    let reach = other.abs().max(1.0);
    if variable.scalar.is_float() {
        let numbers = [other, other + reach, other - reach, 0.0].map(|it| variable.constant(it));
        let ranges = [(other - reach, other + reach), (-8.0, 8.0), (0.0, 0.0625)];
        let [around, wide, narrow] =
            ranges.map(|(low, high)| random((low as f32).into(), (high as f32).into()));
        return [around].into_iter().chain(numbers).chain([wide, narrow]).collect();
    }
    // An unsigned word that looks negative is a flag or a sentinel.
    let other =
        if other < 0.0 && !variable.scalar.is_signed() { other + 2f64.powi(32) } else { other };
    let low = if variable.scalar.is_signed() { other - 2.0 } else { (other - 2.0).max(0.0) };
    let numbers = [other, other + 1.0, 0.0].map(|it| variable.constant(it));
    let ranges = [random(low, other + 2.0), random(0.0, 2.0 * reach + 2.0), Series::Random(None)];
    let masks = variable.role.masks.iter().map(|mask| variable.constant((*mask).into()));
    ranges.into_iter().chain(numbers).chain(masks).collect()
}

/// The first of each variable's changes, then the second of each, and so on, with no repeats.
fn interleave(lists: Vec<(VariableId, Vec<Series>)>, most: usize) -> Vec<Proposal> {
    let mut ranked = Vec::new();
    for (id, list) in lists {
        let first = ranked.len();
        for series in list {
            if ranked.iter().all(|(_, known, other)| (*known, other) != (id, &series)) {
                ranked.push((ranked.len() - first, id, series));
            }
        }
    }
    ranked.sort_by_key(|(rank, ..)| *rank);
    ranked.into_iter().take(most).map(|(_, id, series)| (id, series)).collect()
}
