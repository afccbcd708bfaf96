//! Inputs on which to time a job: they reach its code, on a dispatch that fills a device.
//!
//! They are settled on a few workgroups, where trials are cheap, and then scaled up.

use warpscope_check::Options;
use warpscope_commands::Defaulted;
use warpscope_job::{Fill, Holds, Inputs, Outline, Recipe, Result, Series};
use warpscope_kernel::dependence::Depth;
use warpscope_kernel::{AccessKind, Class, Shape, Target};
use warpscope_queue::Programs;

use crate::examine::{best_trial, is_open, kernels};
use crate::runner::{End, Runner, TrialId};
use crate::subject::{Node, Root, Subject};
use crate::values::with;
use crate::variable::{Assignment, Input, Role, Variable, VariableId, integer, number, random};

/// A dispatch of open size grows to this many invocations, unless a run would take too many steps.
const INVOCATIONS: u64 = 1 << 20;
/// Every API allows this many workgroups on an axis.
const MOST_GROUPS: u32 = 1 << 15;
/// A given dispatch of more workgroups is cut down for the trials.
const FEW_GROUPS: u64 = 16;
const PROBE_STEPS: u64 = 8_000_000;
const STEPS_PER_SAMPLE: f64 = 4.0;
const MOST_DOUBLINGS: u32 = 8;
const LIST: u32 = 16;
/// The share of their work that invocations must keep when the inputs change.
const BUSY: f64 = 0.7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Only paths and addresses matter, so zeros stay where they do as well.
    Timing,
    /// Results are compared too, so no data is left at zero.
    Comparing,
}

impl Purpose {
    /// What one run may take. Where results are compared, there are dozens of runs.
    fn most_steps(self) -> u64 {
        match self {
            Self::Timing => 20_000_000,
            Self::Comparing => 7_000_000,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Typical {
    /// To be added to the job's own.
    pub inputs: Inputs,
    /// The same, as a report lists them.
    pub chosen: Vec<(String, String)>,
}

/// `outline` is the recipe's. `None` where there is nothing to choose.
pub fn typical_inputs(
    (recipe, outline): (&Recipe, &Outline),
    (options, seconds): (&Options, f64),
    purpose: Purpose,
) -> Result<Option<Typical>> {
    let programs = Programs::new(options.settings.simd);
    let Some(kernels) = is_open(outline).then(|| kernels(outline, options, &programs)).flatten()
    else {
        return Ok(None);
    };
    let only = outline.dispatches.first().filter(|_| outline.dispatches.len() == 1);
    let only = only.filter(|it| !it.is_indirect);
    let grows =
        only.is_some_and(|it| it.groups_are_open && it.groups != [1; 3]) && recipe.guesses_sizes();
    let is_steered = Subject::new(outline, &kernels).variables.iter().any(steers);
    if purpose == Purpose::Timing && !is_steered && !grows {
        return Ok(None);
    }
    let given = only.map(|it| it.groups).filter(|groups| count(*groups) > FEW_GROUPS && !grows);
    let small = match given {
        Some(groups) => cut_down(recipe, groups)?,
        None => outline.clone(),
    };
    let mut subject = Subject::new(&small, &kernels);
    if only.is_some() {
        subject.shorten_lists();
    }
    let mut runner = Runner::new(&subject, recipe, (options, &programs), seconds);
    let plain = runner.probe(subject.plain());
    let plain = runner.filled_out(plain);
    let mut best = runner.settle(plain, purpose);
    let keeps_zeros = best == plain && purpose == Purpose::Timing;
    if keeps_zeros && !grows {
        return Ok(None);
    }
    runner.step_limit = runner.step_limit.max(PROBE_STEPS);
    if !keeps_zeros && only.is_some() {
        best = runner.with_small_data(best);
    }
    if let Some(groups) = given {
        runner.byte_limit = u64::MAX;
        best = runner.scaled(best, groups, keeps_zeros);
    } else if grows {
        runner.byte_limit = runner.byte_limit.max(128 << 20);
        best = runner.grown(best, keeps_zeros, purpose.most_steps());
    }
    if purpose == Purpose::Comparing && runner.trials[best].is_sensible() {
        // A probe sees only some workgroups. The check gives the others their room.
        runner.check(best, false);
    }
    if runner.trials[best].end == End::Unfit {
        return Ok(None);
    }
    let is_chosen = |it: &Variable| match purpose {
        _ if it.is_groups() || it.is_extent() => true,
        Purpose::Timing => !keeps_zeros && (!it.is_many || it.role.steers),
        Purpose::Comparing => true,
    };
    let values = &runner.trials[best].values;
    let mut inputs = subject.inputs(values, |id| is_chosen(&subject.variables[id]));
    if purpose == Purpose::Comparing && only.is_some() {
        inputs.fills.splice(..0, subject.backgrounds());
    }
    let listed = subject.variables.iter().zip(values);
    let listed = listed.filter(|(it, _)| is_chosen(it) && !it.is_room());
    let listed = listed.filter(|(it, _)| !it.is_groups() || only.is_none());
    let listed = listed.map(|(it, value)| (it.name.replace('`', ""), value.to_string()));
    let groups = inputs.groups.filter(|_| only.is_some_and(|it| it.groups_are_open));
    let groups = groups.map(|[x, y, z]| (Defaulted::WORKGROUPS.to_owned(), format!("{x},{y},{z}")));
    let chosen = groups.into_iter().chain(listed).collect();
    Ok(Some(Typical { inputs, chosen }))
}

/// Whether an open value decides a path or an address.
fn steers(variable: &Variable) -> bool {
    variable.role.steers && !variable.is_groups() && !variable.is_extent()
}

/// The length of a buffer that ends a loop, and bounds no id.
fn is_list(variable: &Variable) -> bool {
    variable.is_extent() && !variable.role.counts.is_empty() && variable.role.bounds.is_empty()
}

fn count(groups: [u32; 3]) -> u64 {
    groups.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// The outline of the job's one dispatch on a few workgroups, whose number is open.
fn cut_down(recipe: &Recipe, groups: [u32; 3]) -> Result<Outline> {
    let few = if groups.iter().filter(|it| **it > 1).count() > 1 { 2 } else { 4 };
    let groups = Some(groups.map(|it| it.min(few)));
    let mut outline = recipe.with(&Inputs { groups, ..Inputs::default() })?.build()?.outline;
    outline.dispatches[0].groups_are_open = true;
    Ok(outline)
}

impl Runner<'_, '_> {
    fn settle(&mut self, plain: TrialId, purpose: Purpose) -> TrialId {
        let variables = &self.subject.variables;
        // A size or a stride of zero can reach all code, but not the addresses of a real run.
        let zeros_do = purpose == Purpose::Timing
            && self.trials[plain].is_sensible()
            && !variables.iter().any(|it| steers(it) && !it.is_many && !it.role.synchronises);
        if zeros_do && (self.sites_reached(plain) == self.sites() || !variables.iter().any(steers))
        {
            return plain;
        }
        let mut seeds = self.find_baseline();
        seeds[0] = self.filled_out(seeds[0]);
        let is_enough = purpose == Purpose::Timing && self.sites_reached(seeds[0]) == self.sites();
        let best = if is_enough { seeds[0] } else { best_trial(self, seeds, false) };
        if zeros_do && self.sites_reached(plain) >= self.sites_reached(best) { plain } else { best }
    }

    /// Larger resources, for as long as their sizes keep invocations from storing. With idle
    /// workgroups, a dispatch that is too short would give the same results.
    fn filled_out(&mut self, mut best: TrialId) -> TrialId {
        if self.subject.codes.len() != 1 {
            return best;
        }
        for axis in [0, 1] {
            for _ in 0..MOST_DOUBLINGS {
                // A loop over a whole buffer would store more at any length.
                let is_busy = self.work(best, AccessKind::may_write) >= 1.0;
                let is_doubled = |it: &Variable| {
                    matches!(it.input, Input::Extent { axis: own, .. } if own == axis)
                        && !it.is_room()
                        && !(is_list(it) && is_busy)
                };
                let next = self.changed(best, is_doubled, |value| 2.0 * value);
                let stores = |id| self.work(id, AccessKind::may_write);
                if !self.is_like(next, best) || stores(next) <= 1.2 * stores(best) {
                    break;
                }
                best = next;
            }
        }
        best
    }

    fn changed(
        &mut self,
        from: TrialId,
        is_changed: impl Fn(&Variable) -> bool,
        change: impl Fn(f64) -> f64,
    ) -> TrialId {
        let mut values = self.trials[from].values.clone();
        for (variable, value) in self.subject.variables.iter().zip(&mut values) {
            if let Some(number) = number(value).filter(|_| is_changed(variable)) {
                *value = variable.constant(change(number));
            }
        }
        self.probe(values)
    }

    /// Small numbers in the tables that seemed to hold indices, but move no access. Their sums
    /// would overflow on a large dispatch.
    fn with_small_data(&mut self, mut best: TrialId) -> TrialId {
        for id in 0..self.subject.variables.len() {
            let values = self.trials[best].values.clone();
            if !matches!(values[id], Series::Iota { .. }) || !self.affords(0, u64::MAX) {
                continue;
            }
            let next = self.probe(with(&values, id, random(0.0, 16.0)));
            let [old, new] = [best, next].map(|id| self.trials[id].traces[0].sites.iter());
            if old.zip(new).all(|(old, new)| (old.lanes, old.digest) == (new.lanes, new.digest)) {
                best = next;
            }
        }
        best
    }

    /// The accesses of this kind to buffers and images, for each invocation.
    fn work(&self, id: TrialId, counts: fn(AccessKind) -> bool) -> f64 {
        let (trace, accesses) = (&self.trials[id].traces[0], &self.subject.codes[0].graph.accesses);
        let is_global = |class| !matches!(class, Class::Private | Class::Shared | Class::Uniform);
        let global =
            accesses.iter().filter(|it| is_global(it.access.class) && counts(it.access.kind));
        let lanes: u64 = global.map(|it| trace.blocks[it.block].lanes).sum();
        lanes as f64 / trace.invocations.max(1) as f64
    }

    /// The trial on the largest dispatch that is affordable, and on which invocations still have
    /// their work to do.
    fn grown(&mut self, small: TrialId, keeps_zeros: bool, most_steps: u64) -> TrialId {
        let code = &self.subject.codes[0];
        let size = code.kernel.geometry.workgroup_size;
        let mut groups = self.subject.groups(0, &self.trials[small].values);
        let mut axes: Vec<_> = (0..3).filter(|&axis| groups[axis] > 1).collect();
        if axes.is_empty() {
            axes.extend((0..3).find(|&axis| code.written.groups[axis] > 1));
        }
        groups = groups.map(u32::next_power_of_two);
        let mut best = small;
        loop {
            let before = groups;
            for _ in 0..2 {
                let open = axes.iter().copied().filter(|&axis| groups[axis] < MOST_GROUPS);
                let shortest = open.min_by_key(|&axis| groups[axis].saturating_mul(size[axis]));
                if let Some(axis) = shortest.filter(|_| count(groups) * count(size) < INVOCATIONS) {
                    groups[axis] *= 2;
                }
            }
            if groups == before {
                return best;
            }
            // A number that looks like a size may be that of a tile, which must stay.
            let mut ways = [(keeps_zeros, false), (true, false), (true, true)].into_iter();
            let next = ways.find_map(|(keeps_numbers, fills_out)| {
                let next = self.scaled(small, groups, keeps_numbers);
                let next = if fills_out { self.filled_out(next) } else { next };
                self.is_like(next, small).then_some(next)
            });
            match next.filter(|&next| self.steps_of_run(next) <= most_steps) {
                Some(next) => best = next,
                None => return best,
            }
        }
    }

    /// The engine counts a sample as one step for a whole batch, but takes it lane by lane.
    fn steps_of_run(&self, id: TrialId) -> u64 {
        let (code, trial) = (&self.subject.codes[0], &self.trials[id]);
        let samples =
            code.graph.accesses.iter().filter(|it| matches!(it.access.shape, Shape::Sample(_)));
        let lanes: u64 = samples.map(|it| trial.traces[0].blocks[it.block].lanes).sum();
        let all = count(self.subject.groups(0, &trial.values))
            * u64::from(code.kernel.geometry.invocations);
        let each = lanes as f64 / trial.traces[0].invocations.max(1) as f64;
        self.check_cost(id, false).saturating_add((STEPS_PER_SAMPLE * each * all as f64) as u64)
    }

    /// Whether a larger trial overruns no more than a small one, and keeps its invocations as busy.
    /// Stores that data decides on vary more with the workgroups that are probed.
    fn is_like(&self, large: TrialId, small: TrialId) -> bool {
        let keeps = |counts, share| self.work(large, counts) >= share * self.work(small, counts);
        self.trials[large].is_sensible()
            && !self.overruns_more(large, small)
            && keeps(|_| true, BUSY)
            && keeps(AccessKind::may_write, BUSY / 2.0)
    }

    /// The shader's own arrays do not count, as they are the same on any dispatch.
    fn overruns_more(&self, new: TrialId, old: TrialId) -> bool {
        let [new, old] = [new, old].map(|id| &self.trials[id].traces[0].sites);
        let sites = self.subject.codes[0].kernel.function.live_sites();
        let mut bound = sites.filter(|(_, site)| {
            site.access().is_some_and(|it| !matches!(it.class, Class::Private | Class::Shared))
        });
        bound.any(|(id, _)| {
            new[id.index()].overran && !old[id.index()].overran && old[id.index()].lanes > 0
        })
    }

    /// The trial on other workgroups, with its sizes and strides moved as their first guesses move.
    fn scaled(&mut self, from: TrialId, groups: [u32; 3], keeps_numbers: bool) -> TrialId {
        let (subject, own) = (self.subject, self.trials[from].values.clone());
        let mut values = own.clone();
        for (id, groups) in subject.codes[0].groups.into_iter().zip(groups) {
            id.into_iter().for_each(|id| values[id] = integer(groups.into()));
        }
        let (before, after) = (subject.first_guess(&own), subject.first_guess(&values));
        let old = subject.groups(0, &own);
        let growth = [0, 1, 2].map(|axis| f64::from(groups[axis]) / f64::from(old[axis]));
        for (id, variable) in subject.variables.iter().enumerate() {
            let factor = match variable.input {
                Input::Groups { .. } => None,
                _ if is_list(variable) && own[id] == integer(LIST.into()) => None,
                Input::Extent { resource, axis } => subject.growth(resource, axis, id, growth),
                _ if keeps_numbers || subject.fits_any_dispatch(variable) => None,
                _ => ratio(&after, &before, id),
            };
            if let Some((factor, value)) = factor.zip(number(&own[id])) {
                values[id] = variable.constant(value * factor);
            }
        }
        if !keeps_numbers {
            let calibrated = self.calibrated(values.clone());
            let pairs = values.iter_mut().zip(&self.trials[calibrated].values);
            for (variable, (value, fitted)) in subject.variables.iter().zip(pairs) {
                if !(variable.is_parameter() && subject.fits_any_dispatch(variable)) {
                    *value = fitted.clone();
                }
            }
        }
        self.probe(values)
    }
}

fn ratio(after: &Assignment, before: &Assignment, id: VariableId) -> Option<f64> {
    Some(number(&after[id])? / number(&before[id])?).filter(|it| it.is_finite() && *it != 1.0)
}

impl Subject<'_> {
    /// A list that every invocation walks needs only a few elements.
    fn shorten_lists(&mut self) {
        for resource in &mut self.resources {
            let is_buffer = matches!(resource.declared.holds, Holds::Elements(_));
            if is_buffer && resource.extent[0].is_some_and(|id| is_list(&self.variables[id])) {
                resource.declared.extent[0] = LIST;
            }
        }
    }

    /// Whether it only measures a workgroup's tile, or bounds ids within that.
    fn fits_any_dispatch(&self, variable: &Variable) -> bool {
        let is_local = |&((dispatch, comparison), _): &(Node, usize)| {
            let roots = self.slice(dispatch, [comparison], Depth::Operands).roots;
            !roots.iter().any(|root| matches!(root, Root::Group(_) | Root::Ticket(_)))
        };
        let Role { bounds, steps_workgroups, .. } = &variable.role;
        (*steps_workgroups || !bounds.is_empty()) && bounds.iter().all(is_local)
    }

    /// How an extent follows a dispatch that grows so along each axis. A buffer whose size no
    /// shader asks for is left to grow when it is overrun.
    fn growth(&self, resource: usize, axis: usize, id: VariableId, by: [f64; 3]) -> Option<f64> {
        match self.resources[resource].declared.holds {
            Holds::Elements(_) => (!self.variables[id].is_room()).then(|| by.iter().product()),
            // A flat dispatch that folds its index over an image covers a larger square.
            Holds::Texels(..)
                if by[1..] == [1.0; 2] && self.resources[resource].extent[1].is_some() =>
            {
                (!self.variables[id].is_room() && axis < 2).then(|| by[0].sqrt())
            }
            Holds::Texels(..) => Some(by[axis]),
        }
    }

    /// Random contents for the open resources that the one dispatch writes and never reads. On
    /// zeros, a missing store of zero would not show. On random words, an atomic maximum would not.
    fn backgrounds(&self) -> Vec<Fill> {
        let resources = |is_wanted: fn(AccessKind) -> bool| -> Vec<_> {
            let accesses = self.codes[0].graph.accesses.iter();
            let variables = accesses.filter_map(|it| match it.access.target {
                Target::Variable(variable) if is_wanted(it.access.kind) => Some(variable),
                _ => None,
            });
            variables.flat_map(|it| self.bound(0, it)).map(|it| it.0).collect()
        };
        let (mut written, updated) =
            (resources(AccessKind::may_write), resources(AccessKind::is_atomic));
        written.retain(|it| !updated.contains(it));
        written.sort_unstable();
        written.dedup();
        let is_read = |name: &str| {
            self.variables.iter().any(|it| {
                matches!(&it.input, Input::Fill { path, .. } if warpscope_job::path_covers(name, path))
            })
        };
        let declared = written.into_iter().map(|at| &self.resources[at].declared);
        let blank = declared.filter(|it| it.contents_are_open && !is_read(&it.name));
        blank.map(|it| Fill { path: it.name.clone(), series: Series::Random(None) }).collect()
    }
}
