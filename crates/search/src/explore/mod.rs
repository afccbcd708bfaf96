//! Varies the baseline, guided by coverage and by the operands of comparisons.
//!
//! A trial that does something new joins the *corpus*, is checked, and is varied in its turn. New
//! means a side of a branch, a split of a batch, a number of passes of a loop, an overrun, or, on
//! the way to code that has not run, another combination of the comparisons that keep it out.
//! Reaching a write is not enough, since it takes two invocations to race: where data let only a
//! few through, other data are sought that let a *crowd* through.

mod proposals;

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_findings::Severity;
use warpscope_job::Series;
use warpscope_kernel::Value;
use warpscope_kernel::dependence::{Depth, Guard};
use warpscope_kernel::flow::Loop;

use crate::runner::{Runner, TrialId};
use crate::subject::Node;
use crate::unreached::Obstacle;
use crate::values::{partial, with};
use crate::variable::{Assignment, VariableId, number, random};

/// From how many trials a goal is pursued, and one that stands in the way of unreached code.
const ATTEMPTS: (u32, u32) = (2, 8);
/// Random changes stop after this many that found nothing.
const PATIENCE: u32 = 800;
/// How many trials are checked at every subgroup size, beyond those that reach new code.
const SWEEPS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Feature {
    Edge(Guard),
    Split(usize),
    /// A loop's header, and 0, 1, 2 or more passes.
    Passes(usize, u8),
    Outcome(Value, bool),
    SplitOutcome(Value),
    /// A block that is hard to get to, and the outcomes of the comparisons on the way.
    Combination(usize, u64),
    /// At least a quarter of the invocations ran a block.
    Crowd(usize),
    Overrun(usize),
    SplitBarrier,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Goal {
    /// Another outcome of a comparison.
    Flip(Value),
    /// The same outcome in all invocations.
    Agree(Value),
    Passes(usize),
}

pub struct Explorer<'r, 's, 'a> {
    runner: &'r mut Runner<'s, 'a>,
    /// The work at which exploring stops.
    limit: u64,
    /// The lower limit that holds once an error has turned up, which leaves room to judge it.
    limit_with_errors: u64,
    corpus: Vec<TrialId>,
    /// Each with its dispatch step.
    seen: FxHashSet<(usize, Feature)>,
    attempts: FxHashMap<(usize, Goal), u32>,
    /// With the comparisons of each one's condition.
    obstacles: Vec<(Obstacle, Vec<Value>)>,
    /// By dispatch step: the blocks that write, each with the comparisons of data that guard it.
    sieves: Vec<Vec<(usize, Vec<Value>)>>,
    /// The variables on each side of a comparison.
    sides: FxHashMap<Node, [Vec<VariableId>; 2]>,
    sweeps: u32,
}

impl<'r, 's, 'a> Explorer<'r, 's, 'a> {
    /// Returns the corpus. `seeds` start with the baseline, which has been checked.
    pub fn explore(runner: &'r mut Runner<'s, 'a>, seeds: &[TrialId]) -> Vec<TrialId> {
        let left = runner.allowance.saturating_sub(runner.spent);
        let [limit, limit_with_errors] = [left / 4 * 3, left / 2].map(|share| runner.spent + share);
        let (corpus, seen, attempts, obstacles, sides) = Default::default();
        let sieves = (0..runner.subject.codes.len()).map(|it| runner.subject.sieves(it)).collect();
        let mut explorer = Self {
            runner,
            limit,
            limit_with_errors,
            corpus,
            seen,
            attempts,
            obstacles,
            sieves,
            sides,
            sweeps: 0,
        };
        explorer.consider(seeds[0], true);
        let reach = |id: TrialId| explorer.runner.sites_reached(id);
        let further: Vec<_> = seeds.iter().filter(|id| reach(**id) > reach(seeds[0])).collect();
        for &seed in further {
            explorer.consider(seed, false);
        }
        explorer.vary_baseline(seeds[0]);
        for wider in explorer.runner.unflattened.clone() {
            // What the probe saw it overrun lies beyond the memory that the search gives.
            let traces = &explorer.runner.trials[wider].traces;
            if !traces.iter().flat_map(|trace| &trace.sites).any(|site| site.overran) {
                explorer.consider(wider, true);
            }
        }
        for &seed in &seeds[1..] {
            if !explorer.obstacles.is_empty() {
                explorer.consider(seed, false);
            }
        }
        let (mut varied, mut idle) = (FxHashSet::default(), 0);
        let mut random = fastrand::Rng::with_seed(0);
        while explorer.runner.affords(0, explorer.limit) {
            // While code is left to reach, the trials that got furthest go first. Then light ones do.
            let is_done = explorer.obstacles.is_empty();
            let reach = |id: &TrialId| if is_done { 0 } else { explorer.runner.sites_reached(*id) };
            let weight = |id: &TrialId| explorer.runner.weight(*id);
            let waiting = explorer.corpus.iter().copied().filter(|id| !varied.contains(id));
            if let Some(parent) =
                waiting.min_by_key(|id| (std::cmp::Reverse(reach(id)), weight(id)))
            {
                explorer.pursue_goals(parent);
                varied.insert(parent);
            } else if idle < PATIENCE && !explorer.obstacles.is_empty() {
                idle = if explorer.change_at_random(&mut random) { 0 } else { idle + 1 };
            } else {
                return explorer.corpus;
            }
        }
        explorer.runner.is_used_up = true;
        explorer.corpus
    }

    /// What changes addresses need not change paths, so these are checked whatever they cover: a
    /// last workgroup that is partly in range, tables of targets that repeat, and an odd value for
    /// each number in an address.
    fn vary_baseline(&mut self, baseline: TrialId) {
        let (variables, values) =
            (&self.runner.subject.variables, self.runner.trials[baseline].values.clone());
        let each = variables.iter().zip(&values).map(|(variable, series)| {
            let is_bound = variable.is_parameter() && !variable.role.bounds.is_empty();
            match number(series)
                .filter(|_| is_bound || (variable.is_extent() && !variable.is_room()))
            {
                Some(size) if !variable.role.synchronises => variable.constant(partial(size)),
                _ => series.clone(),
            }
        });
        self.attempt(each.collect(), true);
        let each = variables.iter().zip(&values).map(|(variable, series)| {
            let role = &variable.role;
            let is_table = variable.is_many && role.is_target && role.points_to.is_none();
            match series {
                Series::Iota { .. } if is_table && role.counts.is_empty() => {
                    random(0.0, role.limit.map_or(16, |limit| limit.clamp(1, 16)).into())
                }
                _ => series.clone(),
            }
        });
        self.attempt(each.collect(), true);
        let indices =
            variables.iter().enumerate().filter(|(_, it)| it.is_parameter() && it.role.is_index);
        let odd: Vec<_> =
            indices.filter(|(_, it)| !it.role.synchronises && it.role.cases.is_empty()).collect();
        let limit = self.runner.spent + self.limit.saturating_sub(self.runner.spent) / 8;
        for (id, variable) in odd {
            if self.runner.affords(0, limit) {
                self.attempt(with(&values, id, variable.constant(3.0)), true);
            }
        }
        // Long loops show how much the shader's own arrays hold.
        let limit = self.runner.spent + self.limit.saturating_sub(self.runner.spent) / 8;
        for (id, variable) in variables.iter().enumerate() {
            let role = &variable.role;
            let counts = variable.is_parameter() && !role.counts.is_empty() && !role.synchronises;
            let Some(own) = number(&values[id]).filter(|_| counts) else { continue };
            for times in [6.0, 100.0] {
                if self.runner.affords(self.runner.trials[baseline].cost * times as u64, limit) {
                    self.attempt(with(&values, id, variable.constant(own * times)), false);
                }
            }
        }
    }

    fn attempt(&mut self, values: Assignment, is_wanted: bool) -> bool {
        self.runner.affords(0, self.limit) && {
            let trial = self.runner.probe(values);
            self.consider(trial, is_wanted)
        }
    }

    /// Checks a trial that is new or wanted. Returns whether it is new.
    fn consider(&mut self, id: TrialId, is_wanted: bool) -> bool {
        if !self.runner.trials[id].is_sensible() || self.corpus.contains(&id) {
            return false;
        }
        let new: Vec<_> =
            self.features(id).into_iter().filter(|it| !self.seen.contains(it)).collect();
        let passes = |(obstacle, _): &(Obstacle, _)| {
            self.runner.trials[id].traces[obstacle.dispatch].took(obstacle.guard) > 0
        };
        let is_further = self.corpus.is_empty() || self.obstacles.iter().any(passes);
        let is_new = is_further || !new.is_empty();
        let is_path = |(_, it): &(usize, Feature)| !matches!(it, Feature::Combination(..));
        if is_further || is_wanted || new.iter().any(is_path) {
            let sweeps = is_further || self.sweeps < SWEEPS;
            // Code that has not run is worth all the allowance.
            let limit = if is_further { u64::MAX } else { self.limit };
            let affordable = [sweeps, false]
                .into_iter()
                .find(|&sweeps| self.runner.affords(self.runner.check_cost(id, sweeps), limit));
            if let Some(sweeps) = affordable {
                self.sweeps += u32::from(!is_further);
                self.runner.check(id, sweeps);
            }
        }
        let mut findings = self.runner.trials[id].checked.iter().flat_map(|it| &it.findings);
        if findings.any(|finding| finding.severity == Severity::Error) {
            self.limit = self.limit_with_errors;
        }
        self.seen.extend(new);
        self.corpus.extend((is_new || is_wanted).then_some(id));
        if is_further {
            let obstacles = self.runner.obstacles(&self.corpus).into_iter();
            let open = obstacles.filter(|obstacle| !obstacle.variables.is_empty());
            let subject = self.runner.subject;
            let with_comparisons = |obstacle: Obstacle| {
                let condition =
                    subject.codes[obstacle.dispatch].graph.condition(obstacle.guard.block);
                let comparisons = condition.map(|it| subject.comparisons(obstacle.dispatch, it));
                (obstacle, comparisons.unwrap_or_default())
            };
            self.obstacles = open.map(with_comparisons).collect();
        }
        is_new
    }

    fn features(&self, id: TrialId) -> Vec<(usize, Feature)> {
        let mut all = Vec::new();
        for (dispatch, trace) in self.runner.trials[id].traces.iter().enumerate() {
            let graph = &self.runner.subject.codes[dispatch].graph;
            let mut add = |feature, holds: bool| all.extend(holds.then_some((dispatch, feature)));
            for (block, seen) in trace.blocks.iter().enumerate().filter(|(_, it)| it.lanes > 0) {
                for guard in [0, 1].map(|edge| Guard { block, edge }) {
                    add(Feature::Edge(guard), trace.took(guard) > 0);
                }
                add(Feature::Split(block), seen.is_split);
                if let Some(passes) =
                    graph.flow.loop_at(block).and_then(|it| trace.passes(graph, it))
                {
                    add(Feature::Passes(block, passes.ceil().min(3.0) as u8), true);
                }
            }
            for (&value, compared) in &trace.comparisons {
                add(Feature::Outcome(value, false), compared.outcomes[0]);
                add(Feature::Outcome(value, true), compared.outcomes[1]);
                add(Feature::SplitOutcome(value), compared.is_split);
            }
            for (site, seen) in trace.sites.iter().enumerate() {
                add(Feature::Overrun(site), seen.overran);
            }
            add(Feature::SplitBarrier, trace.has_split_barrier);
            let obstacles = self.obstacles.iter().filter(|it| it.0.dispatch == dispatch);
            let obstacles = obstacles.map(|(it, comparisons)| (it.guard.block, comparisons));
            for (block, comparisons) in obstacles.chain(self.thin(dispatch)) {
                let outcomes = comparisons
                    .iter()
                    .map(|it| trace.comparisons.get(it).map_or([false; 2], |it| it.outcomes));
                let bits =
                    outcomes.flatten().fold(0u64, |bits, bit| bits.rotate_left(1) ^ u64::from(bit));
                add(Feature::Combination(block, bits), trace.blocks[block].lanes > 0);
            }
            for (block, _) in self.thin(dispatch) {
                let lanes = trace.blocks[block].lanes;
                add(Feature::Crowd(block), lanes > 1 && 4 * lanes >= trace.invocations);
            }
        }
        all
    }

    /// The sieves that no crowd has passed yet.
    fn thin(&self, dispatch: usize) -> impl Iterator<Item = (usize, &Vec<Value>)> {
        let all = self.sieves[dispatch].iter().map(|(block, comparisons)| (*block, comparisons));
        all.filter(move |(block, _)| !self.seen.contains(&(dispatch, Feature::Crowd(*block))))
    }

    fn is_in_the_way(&self, parent: TrialId, dispatch: usize, comparison: Value) -> bool {
        let trace = &self.runner.trials[parent].traces[dispatch];
        self.obstacles.iter().any(|(obstacle, comparisons)| {
            obstacle.dispatch == dispatch
                && trace.blocks[obstacle.guard.block].lanes > 0
                && comparisons.contains(&comparison)
        })
    }

    /// Whether something that a goal stands for has yet to be seen.
    fn is_unmet(&self, parent: TrialId, dispatch: usize, goal: Goal) -> bool {
        let lacks = |feature| !self.seen.contains(&(dispatch, feature));
        match goal {
            Goal::Passes(header) => (0..4).any(|passes| lacks(Feature::Passes(header, passes))),
            Goal::Agree(value) => {
                let trace = &self.runner.trials[parent].traces[dispatch];
                trace.comparisons[&value].outcomes == [true; 2]
                    && self.thin(dispatch).any(|(block, comparisons)| {
                        trace.blocks[block].lanes > 0 && comparisons.contains(&value)
                    })
            }
            Goal::Flip(value) => {
                let registers = &self.runner.subject.codes[dispatch].kernel.registers;
                let compared = self.runner.trials[parent].traces[dispatch].comparisons[&value];
                let varies = registers[value.index()].is_some_and(|register| !register.uniform)
                    && compared.lowest != compared.highest;
                lacks(Feature::Outcome(value, false))
                    || lacks(Feature::Outcome(value, true))
                    || (varies && lacks(Feature::SplitOutcome(value)))
                    || self.is_in_the_way(parent, dispatch, value)
            }
        }
    }

    fn pursue_goals(&mut self, parent: TrialId) {
        let mut goals = Vec::new();
        for (dispatch, trace) in self.runner.trials[parent].traces.iter().enumerate() {
            let graph = &self.runner.subject.codes[dispatch].graph;
            let mut comparisons: Vec<_> = trace.comparisons.keys().copied().collect();
            comparisons.sort_unstable();
            let flips = comparisons.into_iter().flat_map(|it| {
                [
                    (self.is_in_the_way(parent, dispatch, it), Goal::Flip(it)),
                    (false, Goal::Agree(it)),
                ]
            });
            let entered = graph.flow.loops().filter(|around| trace.blocks[around.header].lanes > 0);
            let passes = entered.map(|around| (false, Goal::Passes(around.header)));
            goals.extend(passes.chain(flips).map(|(is_urgent, goal)| (is_urgent, dispatch, goal)));
        }
        goals.sort_by_key(|(is_urgent, ..)| !is_urgent);
        for (is_urgent, dispatch, goal) in goals {
            let attempts = self.attempts.entry((dispatch, goal)).or_default();
            let is_hard = is_urgent || matches!(goal, Goal::Agree(_));
            let most = if is_hard { ATTEMPTS.1 } else { ATTEMPTS.0 };
            if *attempts >= most || !self.is_unmet(parent, dispatch, goal) {
                continue;
            }
            *self.attempts.entry((dispatch, goal)).or_default() += 1;
            let proposals = match goal {
                Goal::Flip(comparison) => self.flips(parent, (dispatch, comparison), is_urgent),
                Goal::Agree(comparison) => {
                    let mut flips = self.flips(parent, (dispatch, comparison), false);
                    let variables = &self.runner.subject.variables;
                    flips.retain(|(id, series)| variables[*id].is_many && number(series).is_some());
                    flips
                }
                Goal::Passes(header) => {
                    let around = self.runner.subject.codes[dispatch].graph.flow.loop_at(header);
                    around.map_or(Vec::new(), |around| self.other_passes(parent, dispatch, around))
                }
            };
            let values = self.runner.trials[parent].values.clone();
            for (id, series) in proposals {
                if self.attempt(with(&values, id, series), false)
                    && !self.is_unmet(parent, dispatch, goal)
                {
                    break;
                }
            }
        }
    }

    /// The variables that may change some values, the nearest first.
    fn levers(&self, dispatch: usize, values: impl IntoIterator<Item = Value>) -> Vec<VariableId> {
        let subject = self.runner.subject;
        let mut all = subject.slice(dispatch, values, Depth::Choices).variables;
        all.retain(|&id| {
            !subject.variables[id].is_room() && subject.variables[id].role.points_to.is_none()
        });
        all
    }

    fn loop_levers(&self, dispatch: usize, around: Loop) -> Vec<VariableId> {
        let variables = &self.runner.subject.variables;
        let counts = |id: &VariableId| variables[*id].role.counts.contains(&(dispatch, around));
        (0..variables.len()).filter(counts).filter(|id| !variables[*id].role.synchronises).collect()
    }

    /// Changes a few of the variables behind one obstacle, in a trial that gets as far as that.
    fn change_at_random(&mut self, random: &mut fastrand::Rng) -> bool {
        let (obstacle, _) = &self.obstacles[random.usize(..self.obstacles.len())];
        let gets_there = |id: &TrialId| {
            self.runner.trials[*id].traces[obstacle.dispatch].blocks[obstacle.guard.block].lanes > 0
        };
        let parents: Vec<_> = self.corpus.iter().copied().filter(gets_there).collect();
        let Some(parent) = random.choice(parents) else { return false };
        let mut values = self.runner.trials[parent].values.clone();
        for _ in 0..random.usize(1..=4) {
            let id = obstacle.variables[random.usize(..obstacle.variables.len())];
            let donor = &self.runner.trials[self.corpus[random.usize(..self.corpus.len())]];
            let mut choices = self.runner.subject.alternatives(id, &values);
            choices.push(donor.values[id].clone());
            values[id] = choices.swap_remove(random.usize(..choices.len()));
        }
        self.attempt(values, false)
    }
}
