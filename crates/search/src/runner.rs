//! Runs the job on chosen inputs, and keeps count of the work.
//!
//! A *trial* is one assignment. It is first *probed*: run unchecked on a few workgroups, to see its
//! paths and to grow the resources that it overruns. Only trials that matter are then *checked*.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warpscope_check::{Identity, Options};
use warpscope_commands::{Command, Defaulted, Origin};
use warpscope_engine::{Launch, Program, Ran, Stop};
use warpscope_findings::{Finding, NeverRan, Outcome};
use warpscope_job::{Holds, Inputs, Job, Recipe, size_with};
use warpscope_kernel::dependence::Depth;
use warpscope_kernel::{Batching, Kind};
use warpscope_memory::AllocationId;
use warpscope_queue::{DispatchRun, PrintFilter, Programs, Queue, Settings};

use crate::subject::Subject;
use crate::trace::{Shortage, Trace, Tracer};
use crate::variable::{Assignment, VariableId, number};

/// The work that a second of `--search` allows, in the engine's steps. It is a third of what a slow
/// machine does, so that the clock seldom has the last word.
const STEPS_PER_SECOND: f64 = 6e6;
/// What building and starting any run costs, in steps, and the bytes that one step fills.
const STEPS_PER_RUN: u64 = 2000;
const BYTES_PER_STEP: u64 = 12;
/// The steps for which a dispatch is probed at first.
const FIRST_STEP_LIMIT: u64 = 400_000;
/// What the resources of open size may take together at first.
const FIRST_BYTE_LIMIT: u64 = 64 << 20;
/// A dispatch of more workgroups is sampled, and later runs of a repeated step are not probed.
const MOST_PROBED: u64 = 16;

pub type TrialId = usize;

pub struct Trial {
    /// With the sizes that it turned out to need.
    pub values: Assignment,
    pub end: End,
    /// By dispatch step.
    pub traces: Vec<Trace>,
    /// The most steps that probing one dispatch took.
    pub steps: u64,
    /// What an unchecked run of all its workgroups would cost, in steps.
    pub cost: u64,
    pub bytes: u64,
    /// The resources that a shader overran although it minds their size.
    overrun: BTreeSet<usize>,
    pub checked: Option<Outcome>,
    is_swept: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Finished,
    /// Invocations wait for each other for ever, which the checker can explain.
    Stalled,
    /// It used up its steps. `is_open` says that it was in a loop which an open input ends.
    Endless {
        is_open: bool,
    },
    /// It needs more memory than the search gives, or the job refuses its values.
    Unfit,
}

impl Trial {
    pub fn is_sensible(&self) -> bool {
        matches!(self.end, End::Finished | End::Stalled)
    }

    pub fn finding(&self, fault: &Identity) -> Option<&Finding> {
        self.checked.as_ref()?.findings.iter().find(|finding| Identity::of_cause(finding) == *fault)
    }
}

/// What all checked runs together have reached.
#[derive(Default)]
pub struct Coverage {
    reached: BTreeMap<(String, Option<u32>), BTreeSet<u32>>,
    pub never_ran: Option<Vec<NeverRan>>,
    pub has_stored: bool,
}

impl Coverage {
    pub fn add(&mut self, outcome: &Outcome) {
        for (step, words) in &outcome.reached {
            self.reached.entry(step.clone()).or_default().extend(words);
        }
        let never_ran = self.never_ran.get_or_insert_with(|| outcome.never_ran.clone());
        never_ran.retain(|site| outcome.never_ran.contains(site));
        self.has_stored |= !outcome.stored_nothing;
    }

    /// The SPIR-V instructions of a step's sites that have run.
    pub fn of(&self, origin: &Origin) -> Option<&BTreeSet<u32>> {
        self.reached.get(&(origin.label.clone(), origin.place.as_ref().map(|place| place.1)))
    }
}

pub struct Runner<'s, 'a> {
    pub subject: &'s Subject<'a>,
    recipe: &'s Recipe,
    pub options: &'s Options,
    programs: &'s Programs,
    tracing: FxHashMap<*const warpscope_kernel::Kernel, Program>,
    pub trials: Vec<Trial>,
    /// The trials on more axes than the baseline has.
    pub unflattened: Vec<TrialId>,
    by_values: FxHashMap<String, TrialId>,
    minded: FxHashMap<(usize, u32, VariableId), bool>,
    pub coverage: Coverage,
    pub step_limit: u64,
    pub byte_limit: u64,
    pub spent: u64,
    pub allowance: u64,
    deadline: Option<Instant>,
    /// The clock stopped something that the allowance had room for.
    pub is_cut_short: bool,
    /// The allowance ended the exploring, which had more to try.
    pub is_used_up: bool,
}

impl<'s, 'a> Runner<'s, 'a> {
    pub fn new(
        subject: &'s Subject<'a>,
        recipe: &'s Recipe,
        (options, programs): (&'s Options, &'s Programs),
        seconds: f64,
    ) -> Self {
        let duration = Duration::try_from_secs_f64(seconds).ok();
        Self {
            subject,
            recipe,
            options,
            programs,
            tracing: FxHashMap::default(),
            trials: Vec::new(),
            unflattened: Vec::new(),
            by_values: FxHashMap::default(),
            minded: FxHashMap::default(),
            coverage: Coverage::default(),
            step_limit: FIRST_STEP_LIMIT.min(options.settings.budget),
            byte_limit: FIRST_BYTE_LIMIT,
            spent: 0,
            allowance: (seconds * STEPS_PER_SECOND) as u64,
            deadline: duration.and_then(|duration| Instant::now().checked_add(duration)),
            is_cut_short: false,
            is_used_up: false,
        }
    }

    /// Whether the work so far, and this much more, stays within `limit`.
    pub fn affords(&mut self, more: u64, limit: u64) -> bool {
        if self.spent.saturating_add(more) >= limit.min(self.allowance) {
            return false;
        }
        self.is_cut_short |= self.deadline.is_some_and(|deadline| Instant::now() > deadline);
        !self.is_cut_short
    }

    /// With `has_data` off, the contents that decide no path and no address stay zero.
    fn build(&mut self, values: &Assignment, has_data: bool) -> Option<Job> {
        let bytes = self.bytes(values);
        self.spent += STEPS_PER_RUN;
        if bytes > self.byte_limit {
            return None;
        }
        self.spent += bytes / BYTES_PER_STEP;
        let variables = &self.subject.variables;
        // Any data may end up as the workgroup counts of an indirect dispatch.
        let has_data = has_data || self.subject.codes.iter().any(|code| code.written.is_indirect);
        let is_set =
            |id: VariableId| has_data || !variables[id].is_many || variables[id].role.steers;
        self.recipe.with(&self.subject.inputs(values, is_set)).ok()?.build().ok()
    }

    /// What the resources of open size take.
    fn bytes(&self, values: &Assignment) -> u64 {
        let resources = self.subject.resources.iter().enumerate();
        let open = resources.filter(|(_, resource)| resource.declared.extent_is_open);
        let each = open.map(|(at, resource)| {
            let size = self.subject.extent(at, values).size.map(u64::from);
            match &resource.declared.holds {
                Holds::Elements(layout) => size_with(layout, size[0]),
                Holds::Texels(_, bytes) => {
                    size.into_iter().fold((*bytes).into(), u64::saturating_mul)
                }
            }
        });
        each.fold(0, u64::saturating_add)
    }

    /// The resources of open size, by their memory.
    fn open_memory(&self, job: &Job) -> Vec<(AllocationId, usize)> {
        let resources = self.subject.resources.iter().enumerate();
        let open = resources.filter(|(_, resource)| resource.declared.extent_is_open);
        open.filter_map(|(at, it)| Some((job.memory(&it.declared.name).ok()?.allocation.id(), at)))
            .collect()
    }

    pub fn probe(&mut self, values: Assignment) -> TrialId {
        let key =
            |values: &Assignment| values.iter().map(|it| format!("{it};")).collect::<String>();
        let asked = key(&values);
        if let Some(&known) = self.by_values.get(&asked) {
            self.spent += 1;
            return known;
        }
        let mut trial = self.probe_once(values);
        while let Err(grown) = trial {
            trial = self.probe_once(grown);
        }
        self.trials.extend(trial);
        let id = self.trials.len() - 1;
        self.by_values.extend([(asked, id), (key(&self.trials[id].values), id)]);
        id
    }

    /// Forgets which trials were made, so that they can be made again with other limits.
    pub fn forget(&mut self) {
        self.by_values.clear();
    }

    /// The trial, or else the same values with more room.
    fn probe_once(&mut self, values: Assignment) -> Result<Trial, Assignment> {
        let (subject, bytes) = (self.subject, self.bytes(&values));
        let mut trial = Trial {
            traces: subject.codes.iter().map(|code| Trace::new(code.kernel)).collect(),
            values,
            end: End::Unfit,
            steps: 0,
            cost: STEPS_PER_RUN + bytes / BYTES_PER_STEP,
            bytes,
            overrun: BTreeSet::new(),
            checked: None,
            is_swept: false,
        };
        let Some(job) = self.build(&trial.values, false) else { return Ok(trial) };
        trial.end = End::Finished;
        let (mut shortages, mut runs) = (Vec::new(), vec![(0, 0); subject.codes.len()]);
        let settings = Settings { threads: 1, budget: u64::MAX, ..self.settings() };
        let queue = Queue::with_programs(settings, Batching::WholeSubgroups, self.programs.clone());
        let finished = queue.run(&job.workload, |run| {
            let dispatch = subject.codes.iter().position(|code| code.written.origin == *run.origin);
            let Some(dispatch) = dispatch else { return Ok(Ran::default()) };
            let (count, last_cost) = &mut runs[dispatch];
            *count += 1;
            let mut ran = Ran::default();
            if *count <= MOST_PROBED {
                (ran, *last_cost) = self.probe_dispatch(run, dispatch, &mut trial, &mut shortages);
            }
            trial.cost = trial.cost.saturating_add(*last_cost);
            Ok(ran)
        });
        if finished.is_err() {
            trial.end = End::Unfit;
        }
        let (memory, mut grown) = (self.open_memory(&job), trial.values.clone());
        for (dispatch, Shortage { site, allocation, axis, factor }) in shortages {
            let Some(&(_, resource)) = memory.iter().find(|(id, _)| *id == allocation) else {
                continue;
            };
            match subject.resources[resource].extent[axis] {
                Some(size) if !self.minds(dispatch, site, size) => {
                    self.grow(&mut grown, &trial.values, size, factor);
                }
                _ => drop(trial.overrun.insert(resource)),
            }
        }
        // An index that runs away in an endless loop would outgrow any size.
        if grown == trial.values || !trial.is_sensible() { Ok(trial) } else { Err(grown) }
    }

    /// Returns what running all its workgroups would cost.
    fn probe_dispatch(
        &mut self,
        run: &DispatchRun<'_>,
        dispatch: usize,
        trial: &mut Trial,
        shortages: &mut Vec<(usize, Shortage)>,
    ) -> (Ran, u64) {
        let code = &self.subject.codes[dispatch];
        let tracing = || Program::tracing(code.kernel.clone(), self.options.settings.simd);
        let program =
            self.tracing.entry(std::sync::Arc::as_ptr(code.kernel)).or_insert_with(tracing);
        let all = run.launch.group_count();
        let is_sampled = all > MOST_PROBED && code.kernel.facts.waiting_loops.is_empty();
        let sample = is_sampled.then(|| sample(all, run.launch.groups[0].into()));
        let share = sample.as_ref().map_or(1.0, |sample| all as f64 / sample.len() as f64);
        // Workgroups that wait for each other must all run, and the user may have asked for many.
        let scale =
            if code.written.groups_are_open || is_sampled { 1 } else { all.div_ceil(MOST_PROBED) };
        let budget = self.step_limit.saturating_mul(scale.max(1)).min(self.options.settings.budget);
        let launch = Launch { sample: sample.as_deref(), budget, written: &[], ..run.launch };
        let mut tracer = [Tracer::new(code.kernel, &code.graph, &mut trial.traces[dispatch])];
        let ran = program.observe(&launch, &mut tracer);
        let [Tracer { shortages: own, extra_steps, .. }] = tracer;
        shortages.extend(own.into_iter().map(|shortage| (dispatch, shortage)));
        self.spent += ran.steps + extra_steps;
        trial.steps = trial.steps.max(ran.steps / scale.max(1));
        trial.end = match &ran.stop {
            None => trial.end,
            Some(Stop::Stall(stall)) if run.is_wait(stall) => End::Stalled,
            Some(Stop::Stall(_)) => End::Endless { is_open: true },
            Some(Stop::Budget { word, .. }) => {
                End::Endless { is_open: self.is_in_open_loop(dispatch, *word) }
            }
            Some(Stop::Memory { .. }) => End::Unfit,
        };
        let cost = ((ran.steps + extra_steps) as f64 * share) as u64;
        (ran, cost)
    }

    fn is_in_open_loop(&self, dispatch: usize, word: u32) -> bool {
        let graph = &self.subject.codes[dispatch].graph;
        let blocks = graph.function.blocks.iter().enumerate().filter(|(_, it)| it.word == word);
        let loops = blocks.flat_map(|(block, _)| graph.flow.loops_around(block));
        let exits = loops.flat_map(|around| graph.exits(around));
        !self.subject.slice(dispatch, exits, Depth::Choices).variables.is_empty()
    }

    fn minds(&mut self, dispatch: usize, site: warpscope_kernel::SiteId, size: VariableId) -> bool {
        let subject = self.subject;
        let mut accesses = subject.codes[dispatch].graph.accesses.iter();
        let minds = || {
            let access = accesses.find(|it| it.instruction.kind == Kind::Site(site));
            access.is_some_and(|access| subject.minds_size(dispatch, access, size))
        };
        !subject.variables[size].is_room()
            && *self.minded.entry((dispatch, site.0, size)).or_insert_with(minds)
    }

    /// Sizes grow by powers of two, since an overrun often shows only the first of many.
    fn grow(&self, grown: &mut Assignment, from: &Assignment, size: VariableId, factor: f64) {
        let (old, new) = (number(&from[size]).unwrap_or(1.0), number(&grown[size]).unwrap_or(1.0));
        let factor = (factor.ceil().min(1e9) as u64).max(2).next_power_of_two();
        grown[size] = self.subject.variables[size].constant(new.max(old * factor as f64));
    }

    fn settings(&self) -> Settings {
        Settings { print: PrintFilter::None, progress: None, ..self.options.settings.clone() }
    }

    /// What checking a trial costs, in steps.
    pub fn check_cost(&self, id: TrialId, sweeps: bool) -> u64 {
        let mut kernels = self.subject.codes.iter().map(|code| code.kernel);
        let mut runs = 1 + u64::from(self.options.schedules) * 4;
        if sweeps && kernels.clone().any(|kernel| kernel.function.sees_subgroups) {
            runs += 2 * self.options.sweep.len() as u64;
        }
        if kernels.any(|kernel| !kernel.facts.waiting_loops.is_empty()) {
            runs *= 6;
        }
        self.trials[id].cost.saturating_mul(runs)
    }

    /// Checks a job with the budget that a probed trial shows to be ample.
    fn options_for(&self, id: TrialId, sweeps: bool, job: &Job) -> Options {
        let trial = &self.trials[id];
        let mut options = Options { settings: self.settings(), ..self.options.clone() };
        let ample = match trial.is_sensible() {
            true => trial.cost.saturating_mul(16).saturating_add(FIRST_STEP_LIMIT),
            false => self.step_limit,
        };
        options.settings.budget = options.settings.budget.min(ample);
        if !sweeps {
            options.sweep.clear();
        }
        // A race decides values by the timing of threads, and only a large run needs them.
        let dispatches =
            job.workload.steps.iter().filter(|it| matches!(it.command, Command::Dispatch(_)));
        if trial.cost / (dispatches.count() as u64).max(1) < 4 * FIRST_STEP_LIMIT {
            options.settings.threads = 1;
        }
        options
    }

    /// Checks a probed trial, at every subgroup size if `sweeps`.
    pub fn check(&mut self, id: TrialId, sweeps: bool) {
        if self.trials[id].checked.is_some() && (self.trials[id].is_swept || !sweeps) {
            return;
        }
        let outcome = loop {
            let values = self.trials[id].values.clone();
            let Some(mut job) = self.build(&values, true) else { break None };
            let mut memory = self.open_memory(&job);
            memory.retain(|(_, resource)| !self.trials[id].overrun.contains(resource));
            let guess = |&(allocation, _): &(AllocationId, usize)| Defaulted {
                name: String::new(),
                value: String::new(),
                guessed_size: Some(allocation),
            };
            job.workload.defaults = memory.iter().map(guess).collect();
            self.spent = self.spent.saturating_add(self.check_cost(id, sweeps));
            let options = self.options_for(id, sweeps, &job);
            let Ok(finished) = warpscope_check::check_with(&job.workload, &options, self.programs)
            else {
                break None;
            };
            if finished.outcome.outgrown.is_empty() || !self.trials[id].is_sensible() {
                break Some(finished.outcome);
            }
            // The probe saw only some workgroups, and only one subgroup size.
            let mut grown = values.clone();
            for (allocation, _) in &finished.outcome.outgrown {
                let resources = memory.iter().filter(|(id, _)| id == allocation);
                for size in
                    resources.flat_map(|(_, at)| self.subject.resources[*at].extent).flatten()
                {
                    self.grow(&mut grown, &values, size, 2.0);
                }
            }
            self.trials[id].values = grown;
        };
        let trial = &mut self.trials[id];
        match &outcome {
            Some(outcome) => self.coverage.add(outcome),
            None => trial.end = End::Unfit,
        }
        (trial.checked, trial.is_swept) = (outcome, sweeps);
    }

    /// The findings of `--search 0` with these inputs, which are part of a trial's.
    pub fn replay(&mut self, id: TrialId, inputs: Inputs, sweeps: bool) -> Option<Vec<Finding>> {
        let open = self.trials[id].bytes.saturating_mul(8).saturating_add(4 << 20);
        let inputs = Inputs { most_bytes: Some(open.saturating_add(self.given_bytes())), ..inputs };
        let mut recipe = self.recipe.with(&inputs).ok()?;
        let job = recipe.build().ok()?;
        let (options, cost) = (self.options_for(id, sweeps, &job), self.check_cost(id, sweeps));
        let ran = recipe.fit(job, |workload| {
            self.spent = self.spent.saturating_add(cost);
            crate::checked(workload, &options, self.programs)
        });
        Some(ran.ok()?.1.0.findings)
    }

    /// An upper bound on what the job takes apart from its resources of open size.
    fn given_bytes(&self) -> u64 {
        let each =
            self.subject.resources.iter().filter(|it| !it.declared.extent_is_open).map(|it| {
                let size = it.declared.extent.map(u64::from);
                match &it.declared.holds {
                    Holds::Elements(layout) => size_with(layout, size[0]),
                    Holds::Texels(_, bytes) => {
                        size.into_iter().fold((*bytes).into(), u64::saturating_mul)
                    }
                }
            });
        each.fold(0, u64::saturating_add).saturating_mul(4)
    }
}

/// The first and last workgroups, and those at the ends of the first and last rows.
fn sample(all: u64, row: u64) -> Vec<u64> {
    let mut groups = vec![0, 1, 2, row - 1, row, all / 2, all - row, all - 2, all - 1];
    groups.retain(|group| *group < all);
    groups.sort_unstable();
    groups.dedup();
    groups
}
