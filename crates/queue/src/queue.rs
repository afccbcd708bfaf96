//! The executor: takes steps one at a time, and keeps the totals.

use std::sync::{Mutex, PoisonError};

use warpscope_commands::{
    Barrier, Command, Defaulted, Dispatch, Groups, Origin, Step, Transition, Workload,
};
use warpscope_engine::{Launch, Ran};
use warpscope_findings::Outcome;
use warpscope_kernel::{Batching, Kernel, Options};
use warpscope_memory::OutOfMemory;

use crate::printing::MAX_LINES;
use crate::{Definedness, DispatchRun, Error, Finished, Halt, Programs, Settings, transfer};

/// A dispatch that is too large to end within its budget gets only this fraction of it. That stops
/// it soon, and still shows the faults of its first workgroups.
const OVERSIZED_DIVISOR: u64 = 1000;

pub struct Queue {
    settings: Settings,
    batching: Batching,
    programs: Programs,
    definedness: Definedness,
    outcome: Outcome,
    lines_printed: u64,
    /// Some dispatch wrote to a buffer or an image.
    stored: bool,
    /// Some dispatch had code that does.
    could_store: bool,
}

impl Queue {
    pub fn new(settings: Settings) -> Self {
        let programs = Programs::new(settings.simd);
        Self::with_programs(settings, Batching::Fastest, programs)
    }

    /// A queue that compiles its shaders in a given way, into a cache that others may share.
    pub fn with_programs(settings: Settings, batching: Batching, programs: Programs) -> Self {
        Self {
            settings,
            batching,
            programs,
            definedness: Definedness::default(),
            outcome: Outcome::default(),
            lines_printed: 0,
            stored: false,
            could_store: false,
        }
    }

    /// Runs a workload up to the first step that halts. `hook` runs each dispatch.
    pub fn run(
        mut self,
        workload: &Workload,
        mut hook: impl FnMut(&DispatchRun<'_>) -> Result<Ran, Halt>,
    ) -> Result<Finished, Error> {
        let mut readbacks = Vec::new();
        for step in &workload.steps {
            match self.execute(step, &mut hook) {
                Ok(readback) => readbacks.extend(readback),
                Err(Halt::Invalid(error)) => return Err(error),
                Err(_) => break,
            }
        }
        Ok(Finished { outcome: self.outcome(&workload.defaults), readbacks })
    }

    /// Runs one step, and returns the bytes if the host reads. `hook` runs a dispatch.
    /// The queue records why a step was incomplete, and can go on with the next.
    pub fn execute(
        &mut self,
        step: &Step,
        hook: impl FnOnce(&DispatchRun<'_>) -> Result<Ran, Halt>,
    ) -> Result<Option<Vec<u8>>, Halt> {
        let (result, seconds) = self.programs.clone().timed(|| match &step.command {
            Command::Dispatch(dispatch) => {
                let result = self.dispatch(&step.origin, dispatch, hook);
                result.inspect_err(|_| self.definedness.assume_written(dispatch)).map(|()| None)
            }
            Command::HostRead { range, .. } => Ok(Some(range.to_vec())),
            _ => self.transfer(step).map(|()| None),
        });
        self.outcome.execute_seconds += seconds;
        if let Err(Halt::Incomplete(incomplete)) = &result {
            let known = &mut self.outcome.incomplete;
            if !known.contains(incomplete) {
                known.push((**incomplete).clone());
            }
        }
        result
    }

    /// What there is to say about the steps so far, given the inputs that were defaulted.
    pub fn outcome(&self, defaults: &[Defaulted]) -> Outcome {
        let mut outcome = self.outcome.clone();
        outcome.defaulted =
            defaults.iter().map(|input| (input.name.clone(), input.value.clone())).collect();
        outcome.stored_nothing = self.could_store && !self.stored;
        if self.lines_printed > outcome.printed.len() as u64 {
            outcome.remarks.push(format!(
                "the shaders printed {} lines, of which the first {MAX_LINES} are shown",
                self.lines_printed
            ));
        }
        outcome
    }

    /// Which bytes the steps so far have written.
    pub fn definedness(&mut self) -> &mut Definedness {
        &mut self.definedness
    }

    fn transfer(&mut self, step: &Step) -> Result<(), Halt> {
        let refused = |error: OutOfMemory| invalid(&step.origin, error);
        match &step.command {
            Command::Copy { regions, .. } => regions.iter().try_for_each(|(from, to)| {
                if from.len != to.len {
                    return Err(invalid(&step.origin, "the two ranges differ in length"));
                }
                transfer::copy(from, to);
                self.definedness.copy(from, to).map_err(refused)
            }),
            Command::Fill { range, pattern: bytes, .. }
            | Command::HostWrite { range, bytes, .. }
                if range.len > 0 =>
            {
                if bytes.is_empty() {
                    return Err(invalid(&step.origin, "there are no bytes to write"));
                }
                transfer::fill(range, bytes);
                self.definedness.define(range).map_err(refused)
            }
            Command::Draw(uses) => self.definedness.define_drawn(uses).map_err(refused),
            Command::Barrier(Barrier::Vulkan(parts)) => {
                let discards =
                    parts.iter().filter(|it| it.transition.is_some_and(Transition::loses_contents));
                let mut ranges = discards.filter_map(|part| part.range.as_ref());
                ranges.try_for_each(|range| self.definedness.undefine(range)).map_err(refused)
            }
            _ => Ok(()),
        }
    }

    fn dispatch(
        &mut self,
        origin: &Origin,
        dispatch: &Dispatch,
        hook: impl FnOnce(&DispatchRun<'_>) -> Result<Ran, Halt>,
    ) -> Result<(), Halt> {
        let subgroup_size = dispatch.subgroup_size.unwrap_or(self.settings.subgroup_size);
        let options = Options { subgroup_size, batching: self.batching };
        let program = self.programs.get(&dispatch.shader, options)?;
        let written = self.definedness.of_dispatch(dispatch).map_err(|e| invalid(origin, e))?;
        let groups = group_counts(&dispatch.groups)
            .ok_or_else(|| invalid(origin, "an indirect dispatch needs 12 bytes of arguments"))?;
        let mut launch = Launch {
            base_group: dispatch.base_group,
            index: self.outcome.dispatches as u32,
            addressable: &dispatch.addressable,
            written: &written,
            threads: self.settings.threads.max(1),
            ..Launch::new(groups, &dispatch.bindings)
        };
        let mut groups = launch.group_count();
        launch.budget = budget(self.settings.budget, groups, program.kernel());
        launch.progress = self.settings.progress.as_ref().map(|p| p.start(&origin.label, groups));
        let (programs, settings, lines) = (&self.programs, &self.settings, Mutex::default());
        let run = DispatchRun { origin, dispatch, program, launch, programs, settings, lines };

        let ran = hook(&run);
        let result = match &ran {
            Ok(Ran { stop: Some(stop), .. }) => Err(run.explain(stop).into()),
            Ok(ran) => {
                self.stored |= ran.stored;
                self.could_store |= can_store(run.kernel());
                Ok(())
            }
            Err(halt) => Err(halt.clone()),
        };
        if let Ok(Ran { stop: Some(warpscope_engine::Stop::Budget { groups_ended, .. }), .. }) = ran
        {
            groups = groups_ended;
        }
        let invocations = groups.saturating_mul(run.kernel().geometry.invocations.into());
        self.outcome.invocations = self.outcome.invocations.saturating_add(invocations);
        self.outcome.dispatches += 1;
        let lines = run.lines.into_inner().unwrap_or_else(PoisonError::into_inner);
        let room = MAX_LINES - self.outcome.printed.len();
        self.outcome.printed.extend(lines.kept.into_values().take(room));
        self.lines_printed += lines.count;
        result
    }
}

/// The workgroup counts as memory stands. `None` if an indirect dispatch's range is too short.
pub fn group_counts(groups: &Groups) -> Option<[u32; 3]> {
    match groups {
        Groups::Direct(counts) => Some(*counts),
        Groups::Indirect(range) => {
            let bytes = range.slice(0, 12)?.to_vec();
            Some(std::array::from_fn(|axis| u32::from_ne_bytes(bytes.as_chunks().0[axis])))
        }
    }
}

/// Every batch takes a step at least, so more batches than steps cannot end.
fn budget(allowed: u64, groups: u64, kernel: &Kernel) -> u64 {
    let geometry = kernel.geometry;
    let batches = (groups / u64::from(geometry.groups_per_batch))
        .saturating_mul(geometry.batches_per_group.into());
    if batches > allowed { allowed.div_ceil(OVERSIZED_DIVISOR) } else { allowed }
}

fn can_store(kernel: &Kernel) -> bool {
    use warpscope_kernel::Class::{Buffer, Counter, Image};
    let mut accesses = kernel.function.sites.iter().filter_map(|site| site.access());
    accesses
        .any(|access| access.kind.may_write() && matches!(access.class, Buffer | Image | Counter))
}

fn invalid(origin: &Origin, cause: impl ToString) -> Halt {
    let place = match &origin.place {
        Some((file, line)) => format!("{file}:{line}: {}", origin.label),
        None => origin.label.clone(),
    };
    Halt::Invalid(Error { place, cause: cause.to_string() })
}
