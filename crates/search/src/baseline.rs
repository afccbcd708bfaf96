//! Finds the baseline: inputs that a sensible caller might pass, from which the search sets out.

use warpscope_kernel::dependence::Depth;
use warpscope_kernel::{Class, Op};
use warpscope_queue::DEFAULT_BUDGET;

use crate::runner::{End, Runner, TrialId};
use crate::variable::{Assignment, Stride, Variable, integer, number};

/// A loop that an open input ends is given up after this many steps, unless the user set a budget.
const MOST_OPEN_STEPS: u64 = 32_000_000;

/// The passes that a loop should make: enough for one pass to meet the next.
const PASSES: f64 = 3.0;

/// Resources that take this much on a few workgroups may be mostly gaps.
const SPARSE_BYTES: u64 = 1 << 20;

impl Runner<'_, '_> {
    /// The baseline first, then the other guesses that were tried on the way.
    pub fn find_baseline(&mut self) -> Vec<TrialId> {
        let mut seeds = self.seeds();
        self.prefer_long_run(&mut seeds);
        while let End::Endless { is_open } = self.trials[seeds[0]].end {
            let budget = self.options.settings.budget;
            let most = if is_open && budget == DEFAULT_BUDGET { MOST_OPEN_STEPS } else { budget };
            if self.step_limit >= most {
                break;
            }
            self.step_limit =
                if is_open { self.step_limit.saturating_mul(16).min(most) } else { most };
            self.forget();
            seeds = vec![self.probe(self.trials[seeds[0]].values.clone())];
        }
        let baseline = &self.trials[seeds[0]];
        if baseline.is_sensible() {
            self.step_limit = baseline.steps.saturating_mul(8).saturating_add(60_000);
            self.byte_limit = baseline.bytes.saturating_mul(4).saturating_add(4 << 20);
        }
        seeds
    }

    /// A loop that constants or given inputs make long is no reason to settle for inputs that keep
    /// invocations out of it.
    fn prefer_long_run(&mut self, seeds: &mut Vec<TrialId>) {
        let reaches_more = |&&seed: &&TrialId| {
            self.trials[seed].end == End::Endless { is_open: false }
                && self.sites_reached(seed) > self.sites_reached(seeds[0])
        };
        let long = seeds.iter().find(reaches_more).filter(|_| self.trials[seeds[0]].is_sensible());
        let Some(&long) = long else { return };
        let most = MOST_OPEN_STEPS.min(self.options.settings.budget);
        let usual = std::mem::replace(&mut self.step_limit, most);
        self.forget();
        match self.probe(self.trials[long].values.clone()) {
            ended if self.trials[ended].is_sensible() => seeds.insert(0, ended),
            _ => self.step_limit = usual,
        }
    }

    /// The best first.
    fn seeds(&mut self) -> Vec<TrialId> {
        let subject = self.subject;
        let mut shape = self.flattened(subject.plain());
        let first = self.calibrated(subject.first_guess(&shape));
        let mut seeds = vec![first];
        let (reached, all) = (self.sites_reached(first), self.sites());
        let is_light = self.weight(first) == 0;
        if self.trials[first].is_sensible() && reached == all && is_light {
            return seeds;
        }
        // Try a smaller problem, and then ones in which all sizes are equal.
        for (variable, series) in subject.variables.iter().zip(&mut shape) {
            let is_flat = subject.codes.iter().all(|code| code.written.groups[1..] == [1, 1]);
            let is_open = subject.codes.iter().all(|code| code.written.groups_are_open);
            if let Some(value) = number(series).filter(|it| is_flat && is_open && *it >= 4.0) {
                *series = variable.constant(value / 2.0);
            }
        }
        let guess = subject.first_guess(&shape);
        seeds.push(self.calibrated(guess.clone()));
        for size in [16.0, 4.0, 2.0, 1.0] {
            let each =
                subject.variables.iter().zip(&guess).map(|(variable, series)| {
                    match variable.is_parameter() {
                        true if variable.is_size() && !variable.role.synchronises => {
                            variable.constant(size)
                        }
                        _ => series.clone(),
                    }
                });
            seeds.push(self.probe(each.collect()));
        }
        for (seed, step) in [(seeds[1], 1.0), (seeds[2], 1.0), (seeds[2], 4.0)] {
            seeds.push(self.probe(subject.small_tables(&self.trials[seed].values, step)));
        }
        if !seeds.iter().any(|&seed| self.trials[seed].is_sensible()) {
            seeds.push(self.probe(subject.plain()));
            // A walk along links usually ends at a link of all ones.
            let each = subject.variables.iter().zip(&guess).map(|(variable, series)| {
                let is_link =
                    variable.is_many && variable.role.is_index && !variable.scalar.is_float();
                let ones = if variable.scalar.is_signed() { -1.0 } else { u32::MAX.into() };
                if is_link && variable.role.points_to.is_none() {
                    variable.constant(ones)
                } else {
                    series.clone()
                }
            });
            seeds.push(self.probe(each.collect()));
        }
        let rank = |&seed: &TrialId| {
            let trial = &self.trials[seed];
            let is_unfit = trial.end == End::Unfit;
            // Among those that fit the dispatch, the lighter one leaves more room to search.
            let is_fitted = seeds[..2].contains(&seed);
            let cost = if is_fitted { self.weight(seed) } else { u64::MAX };
            (
                !trial.is_sensible(),
                is_unfit,
                !is_fitted,
                std::cmp::Reverse(self.sites_reached(seed)),
                cost,
            )
        };
        let mut ranked = seeds.clone();
        ranked.sort_by_key(rank);
        ranked
    }

    /// A shader may fold a long dispatch into rows and planes of fixed length. A second plane then
    /// starts so far out that the buffers would be mostly gaps, so such an axis gets one workgroup.
    fn flattened(&mut self, mut shape: Assignment) -> Assignment {
        let subject = self.subject;
        for axis in [2, 1] {
            let mut flatter = shape.clone();
            for (dispatch, code) in subject.codes.iter().enumerate() {
                let is_many = |axis: usize| subject.groups(dispatch, &shape)[axis] > 1;
                if let Some(id) = code.groups[axis].filter(|_| (0..axis).any(is_many)) {
                    flatter[id] = integer(1);
                }
            }
            if flatter == shape {
                continue;
            }
            let full = self.calibrated(subject.first_guess(&shape));
            let trial = &self.trials[full];
            let overran = trial.traces.iter().flat_map(|it| &it.sites).any(|site| site.overran);
            let bytes = if trial.end == End::Unfit { u64::MAX } else { trial.bytes };
            if bytes < SPARSE_BYTES && !overran {
                break;
            }
            let flat = self.calibrated(subject.first_guess(&flatter));
            let is_as_far = self.sites_reached(flat) >= self.sites_reached(full);
            let trial = &self.trials[flat];
            let still_overruns = trial.traces.iter().flat_map(|it| &it.sites).any(|it| it.overran);
            let is_far_out = axis == 2 && overran && !still_overruns;
            if trial.is_sensible() && is_as_far && (trial.bytes < bytes / 8 || is_far_out) {
                shape = flatter;
                self.unflattened.push(full);
            }
        }
        shape
    }

    /// A trial's cost, or 0 if the allowance has room for hundreds like it.
    pub fn weight(&self, id: TrialId) -> u64 {
        Some(self.trials[id].cost).filter(|cost| *cost >= self.allowance / 200).unwrap_or(0)
    }

    pub fn sites(&self) -> usize {
        self.subject.codes.iter().map(|code| code.graph.accesses.len()).sum()
    }

    pub fn sites_reached(&self, id: TrialId) -> usize {
        let each = self.subject.codes.iter().zip(&self.trials[id].traces).map(|(code, trace)| {
            code.graph.accesses.iter().filter(|access| trace.blocks[access.block].lanes > 0).count()
        });
        each.sum()
    }

    /// The share of invocations that run the commonest store to a buffer or an image.
    pub fn storing_share(&self, id: TrialId) -> f64 {
        let each =
            self.subject.codes.iter().zip(&self.trials[id].traces).flat_map(|(code, trace)| {
                let stores = code.graph.accesses.iter().filter(|it| {
                    it.access.kind.may_write()
                        && !matches!(it.access.class, Class::Private | Class::Shared)
                });
                stores
                    .map(|it| trace.blocks[it.block].lanes as f64 / trace.invocations.max(1) as f64)
            });
        each.fold(0.0, f64::max).min(1.0)
    }

    /// Adjusts a guess by what its probes show, until bounds just cover the dispatch, loops make a
    /// few passes, and strides are no shorter than the rows that those give.
    pub fn calibrated(&mut self, guess: Assignment) -> TrialId {
        let mut best = self.probe(guess);
        for _ in 0..4 {
            let mut values = self.trials[best].values.clone();
            let variables = self.subject.variables.iter().enumerate();
            let adjustable = variables.filter(|(_, it)| it.is_parameter() && !it.role.synchronises);
            let mut longest = 0.0f64;
            for (id, variable) in adjustable.clone() {
                if let Some(value) =
                    number(&values[id]).and_then(|own| self.fitting(best, id, variable, own))
                {
                    longest = longest.max(value);
                    values[id] = variable.constant(value);
                }
            }
            for (id, variable) in adjustable {
                let role = &variable.role;
                if role.stride == Some(Stride::Row)
                    && role.bounds.is_empty()
                    && role.counts.is_empty()
                {
                    values[id] = variable.constant(number(&values[id]).unwrap_or(0.0).max(longest));
                }
            }
            let next = self.probe(values);
            let is_worse = !self.trials[next].is_sensible() && self.trials[best].is_sensible();
            if next == best
                || is_worse
                || self.sites_reached(next) * 4 < self.sites_reached(best) * 3
            {
                break;
            }
            best = next;
        }
        best
    }

    /// The value at which a bound or a loop count would fit, if the probe saw it at work.
    fn fitting(&self, trial: TrialId, id: usize, variable: &Variable, own: f64) -> Option<f64> {
        let (subject, traces) = (self.subject, &self.trials[trial].traces);
        let covering = variable.role.bounds.iter().filter_map(|&((dispatch, comparison), side)| {
            let compared = traces[dispatch].comparisons.get(&comparison)?;
            let (op, operands) = subject.codes[dispatch].graph.operation(comparison)?;
            // An id that counts up to this very bound says nothing about it.
            let other = subject.slice(dispatch, [operands[1 - side]], Depth::Bounds);
            let furthest = if side == 0 { compared.lowest } else { compared.highest };
            let (bound, last) = (furthest[side], furthest[1 - side]);
            let is_offset = (own - bound).abs() <= 2.0;
            let value = match op {
                Op::Eq | Op::Ne if is_offset && variable.role.is_quorum => own + last - bound,
                _ if is_offset => last + 1.0,
                _ => (own * (last + 1.0) / bound).ceil(),
            };
            (!other.variables.contains(&id) && bound > 0.0 && last >= 0.0).then_some(value)
        });
        if let Some(value) = covering.reduce(f64::max) {
            return Some(value.clamp(2.0, 1e9));
        }
        let passes = variable.role.counts.iter().filter_map(|&(dispatch, around)| {
            traces[dispatch].passes(&subject.codes[dispatch].graph, around)
        });
        let role = &variable.role;
        // A count that is a stride too is shortened only if its loop is very long.
        let most = if role.stride.is_some() { 32.0 * PASSES } else { 4.0 * PASSES };
        match passes.reduce(f64::max)? {
            few if few < 2.0 => Some(own * (PASSES / few.max(1.0 / 32.0)).log2().ceil().exp2()),
            many if many > most && !role.is_divisor => Some((own * PASSES / many).ceil().max(2.0)),
            _ => Some(own),
        }
    }
}
