//! Brings the workload's memory to the start of any workgroup of any dispatch, at full speed.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use warpscope_commands::{Command, Dispatch, Step, Workload};
use warpscope_engine::{Launch, Observer, Place, Program, Ran, Stop};
use warpscope_kernel::{AccessKind, Atomic, Batching, Class, Kernel, Op, Options, SiteId};
use warpscope_memory::{Allocation, AllocationId, BufferRange};
use warpscope_queue::{Programs, Queue, Settings, group_counts};

use crate::grid::Grid;
use crate::names::Declared;
use crate::target::{Compiled, Target};
use crate::{Error, Result, invalid, triple};

/// The most units whose workgroups one launch lists.
const UNITS_AT_ONCE: u64 = 1 << 16;

/// The moment before a workgroup of a step starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Boundary {
    step: usize,
    group: u64,
}

/// What allocations held before the steps that it has been told of wrote them.
#[derive(Default)]
struct Snapshot(FxHashMap<AllocationId, (Arc<Allocation>, Vec<u8>)>);

impl Snapshot {
    fn cover(&mut self, step: &Step) {
        for BufferRange { allocation, .. } in written_by(&step.command) {
            let copy = || (allocation.clone(), allocation.to_vec());
            self.0.entry(allocation.id()).or_insert_with(copy);
        }
    }

    fn restore(&self) {
        self.0.values().for_each(|(allocation, bytes)| allocation.write(0, bytes));
    }
}

pub(crate) fn written_by(command: &Command) -> Vec<&BufferRange> {
    match command {
        Command::Dispatch(dispatch) => dispatch.writable_ranges().collect(),
        Command::Copy { regions, .. } => regions.iter().map(|(_, to)| to).collect(),
        Command::Fill { range, .. } | Command::HostWrite { range, .. } => vec![range],
        _ => Vec::new(),
    }
}

pub(crate) struct Replay {
    pub steps: Vec<Step>,
    /// The positions of the dispatches among the steps.
    pub dispatches: Vec<usize>,
    pub settings: Settings,
    pub interrupt: Arc<AtomicBool>,
    /// The dispatch and the workgroup in which a run last failed to end.
    pub stuck: Cell<Option<(usize, u64)>>,
    declared: Vec<Declared>,
    programs: Programs,
    /// By a shader's address and a subgroup size.
    compiled: FxHashMap<(usize, u32), Arc<Compiled>>,
    grids: FxHashMap<usize, Grid>,
    /// Where memory stands. `None` once somebody else may have changed it.
    at: Option<Boundary>,
    /// Counts from 1 the times that memory has been moved.
    pub epoch: u64,
    initial: Snapshot,
    /// Within the dispatch that ran last.
    checkpoint: Option<(Boundary, Snapshot)>,
}

/// Watches nothing, but ends a run when the user asks.
struct Interruptible<'a>(&'a AtomicBool);

impl Observer for Interruptible<'_> {
    fn ignores(&self, _: SiteId, _: Place<'_>) -> bool {
        true
    }

    fn cancels(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl Replay {
    pub fn new(
        Workload { steps, .. }: Workload,
        declared: Vec<Declared>,
        settings: Settings,
    ) -> Self {
        let is_dispatch = |at: &usize| matches!(steps[*at].command, Command::Dispatch(_));
        Self {
            dispatches: (0..steps.len()).filter(is_dispatch).collect(),
            steps,
            programs: Programs::new(settings.simd),
            settings,
            interrupt: Arc::default(),
            stuck: Cell::default(),
            declared,
            compiled: FxHashMap::default(),
            grids: FxHashMap::default(),
            at: Some(Boundary::default()),
            epoch: 1,
            initial: Snapshot::default(),
            checkpoint: None,
        }
    }

    pub fn step(&self, dispatch: usize) -> &Step {
        &self.steps[self.dispatches[dispatch]]
    }

    pub fn dispatch(&self, index: usize) -> &Dispatch {
        match &self.step(index).command {
            Command::Dispatch(dispatch) => dispatch,
            _ => unreachable!("only dispatches are listed"),
        }
    }

    fn subgroup_size(&self, index: usize) -> u32 {
        self.dispatch(index).subgroup_size.unwrap_or(self.settings.subgroup_size)
    }

    /// The program of a plain run.
    pub fn plain(&self, index: usize) -> Result<Arc<Program>> {
        let subgroup_size = self.subgroup_size(index);
        let options = Options { subgroup_size, batching: Batching::Fastest };
        Ok(self.programs.get(&self.dispatch(index).shader, options)?)
    }

    pub fn target(&mut self, index: usize) -> Result<Target> {
        let (shader, size) = (self.dispatch(index).shader.clone(), self.subgroup_size(index));
        let key = (Arc::as_ptr(&shader).addr(), size);
        if !self.compiled.contains_key(&key) {
            // This says what a run would say of a shader that cannot be run.
            self.plain(index)?;
            self.compiled.insert(key, Compiled::new(&shader, size, self.settings.simd)?.into());
        }
        Ok(Target::new(index, self.dispatch(index), &self.declared, self.compiled[&key].clone()))
    }

    /// The first call may move memory, since an earlier step can decide the dispatch's size.
    pub fn grid(&mut self, index: usize) -> Result<Grid> {
        if let Some(grid) = self.grids.get(&index) {
            return Ok(*grid);
        }
        self.seek(index, 0)?;
        let (groups, base_group) = (self.groups(index)?, self.dispatch(index).base_group);
        let geometry = self.target(index)?.compiled.marked.kernel().geometry;
        let mut grid = Grid { groups, base_group, geometry, is_entangled: false };
        let plain = self.plain(index)?;
        if grid.count() > 1 && !plain.kernel().facts.waiting_loops.is_empty() {
            self.lend(index, 0)?;
            let observers = &mut [Interruptible(&self.interrupt)];
            let ran = self.run(index, &plain, groups, None, observers);
            self.check_interrupt()?;
            grid.is_entangled = ran.waited || ran.stop.is_some();
        }
        Ok(*self.grids.entry(index).or_insert(grid))
    }

    /// Of a dispatch that has been visited.
    pub fn known_grid(&self, index: usize) -> Grid {
        self.grids[&index]
    }

    fn groups(&self, index: usize) -> Result<[u32; 3]> {
        let label = &self.step(index).origin.label;
        let short =
            || invalid(format!("{label}: an indirect dispatch needs 12 bytes of arguments"));
        let known = self.grids.get(&index).map(|grid| grid.groups);
        known.or_else(|| group_counts(&self.dispatch(index).groups)).map_or_else(short, Ok)
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Goes to a workgroup and lets the caller change what its dispatch writes.
    pub fn lend(&mut self, index: usize, group: u64) -> Result<()> {
        self.seek(index, group)?;
        let here = Boundary { step: self.dispatches[index], group };
        if self.checkpoint.as_ref().is_none_or(|(at, _)| *at != here) {
            self.initial.cover(&self.steps[here.step]);
            self.checkpoint.insert((here, Snapshot::default())).1.cover(&self.steps[here.step]);
        }
        self.at = None;
        Ok(())
    }

    /// The borrower has run the dispatch up to this workgroup.
    pub fn take_back(&mut self, index: usize, group: u64) {
        self.at = Some(Boundary { step: self.dispatches[index], group });
    }

    pub fn seek(&mut self, index: usize, group: u64) -> Result<()> {
        self.seek_boundary(Boundary { step: self.dispatches[index], group })
    }

    /// Goes to where this many steps have run.
    pub fn seek_step(&mut self, step: usize) -> Result<()> {
        self.seek_boundary(Boundary { step, group: 0 })
    }

    fn seek_boundary(&mut self, wanted: Boundary) -> Result<()> {
        self.epoch += 1;
        let mut at = self.at.take().filter(|at| *at <= wanted).unwrap_or_else(|| {
            self.checkpoint.take_if(|(at, _)| *at > wanted);
            let kept = self.checkpoint.as_ref().map(|(at, snapshot)| (*at, snapshot));
            let (at, snapshot) = kept.unwrap_or((Boundary::default(), &self.initial));
            snapshot.restore();
            at
        });
        while at < wanted {
            self.checkpoint.take_if(|(kept, _)| kept.step != at.step);
            self.initial.cover(&self.steps[at.step]);
            let end = (at.step == wanted.step).then_some(wanted.group);
            self.run_step(at, end)?;
            at = if end.is_some() { wanted } else { Boundary { step: at.step + 1, group: 0 } };
        }
        self.at = Some(at);
        Ok(())
    }

    fn run_step(&self, from: Boundary, end: Option<u64>) -> Result<()> {
        let Ok(index) = self.dispatches.binary_search(&from.step) else {
            let mut queue = Queue::new(self.settings.clone());
            return Ok(queue.execute(&self.steps[from.step], |run| Ok(run.run())).map(drop)?);
        };
        let (program, groups) = (self.plain(index)?, self.groups(index)?);
        let count = Launch::new(groups, &[]).group_count();
        let part = Some(from.group..end.unwrap_or(count)).filter(|part| *part != (0..count));
        let threads = 0..self.threads(index)?;
        let mut observers: Vec<_> = threads.map(|_| Interruptible(&self.interrupt)).collect();
        let ran = self.run(index, &program, groups, part, &mut observers);
        self.check_interrupt()?;
        ran.stop.map_or(Ok(()), |stop| Err(self.explain(index, groups, &stop)))
    }

    /// One, if atomics would let the order of workgroups show.
    pub fn threads(&self, index: usize) -> Result<usize> {
        let is_free = has_order_free_atomics(self.plain(index)?.kernel());
        Ok(if is_free { self.settings.threads.max(1) } else { 1 })
    }

    /// Runs some workgroups of a dispatch, or with `None` all of them.
    pub fn run<O: Observer>(
        &self,
        index: usize,
        program: &Program,
        groups: [u32; 3],
        part: Option<Range<u64>>,
        observers: &mut [O],
    ) -> Ran {
        let dispatch = self.dispatch(index);
        let mut launch = Launch {
            base_group: dispatch.base_group,
            index: index as u32,
            addressable: &dispatch.addressable,
            threads: observers.len(),
            budget: self.settings.budget,
            ..Launch::new(groups, &dispatch.bindings)
        };
        let Some(part) = part else { return program.observe(&launch, observers) };
        let most = UNITS_AT_ONCE * u64::from(program.kernel().geometry.groups_per_batch);
        for start in part.clone().step_by(most as usize) {
            let sample: Vec<u64> = (start..part.end.min(start.saturating_add(most))).collect();
            let ran = program.observe(&Launch { sample: Some(&sample), ..launch }, observers);
            if ran.stop.is_some() {
                return ran;
            }
            launch.budget = launch.budget.saturating_sub(ran.steps);
        }
        Ran::default()
    }

    /// Why a dispatch did not end.
    pub fn explain(&self, index: usize, groups: [u32; 3], stop: &Stop) -> Error {
        let (dispatch, label) = (self.dispatch(index), &self.step(index).origin.label);
        let place = |group: u64, word: u32| {
            let [width, height, _] = groups.map(|n| u64::from(n.max(1)));
            let id = [group % width, group / width % height, group / width / height];
            let id = std::array::from_fn(|at| dispatch.base_group[at].wrapping_add(id[at] as u32));
            format!("workgroup {} at {}", triple(id), dispatch.shader.locate(word))
        };
        self.stuck.set(match *stop {
            Stop::Budget { group, .. } => Some((index, group)),
            Stop::Stall(ref stall) => Some((index, stall.group)),
            Stop::Memory { .. } => None,
        });
        Error::Incomplete(match *stop {
            Stop::Budget { group, word, .. } => format!(
                "{label} used up its budget of {} steps in {}; look for a loop there that never \
                 ends, or raise `--budget`",
                self.settings.budget,
                place(group, word)
            ),
            Stop::Stall(ref stall) => {
                format!("{label} cannot end: {} loops for ever", place(stall.group, stall.word))
            }
            Stop::Memory { bytes } => format!("{label} needs {bytes} bytes for its workgroups"),
        })
    }
}

fn has_order_free_atomics(kernel: &Kernel) -> bool {
    use Op::*;
    let accesses = kernel.function.live_sites().filter_map(|(id, site)| Some((id, site.access()?)));
    let mut atomics = accesses.filter(|(_, it)| it.kind.is_atomic() && it.class != Class::Shared);
    atomics.all(|(id, access)| {
        let commutes = matches!(
            access.kind,
            AccessKind::Atomic(Atomic::Update(
                Add | Sub | UMin | UMax | SMin | SMax | And | Or | Xor
            ))
        );
        commutes && !kernel.facts.result_used[id.index()] && kernel.facts.non_commuting.is_empty()
    })
}
