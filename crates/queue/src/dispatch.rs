//! One dispatch, ready to run, and the words for how it stopped.

use std::sync::{Arc, Mutex, PoisonError};

use warpscope_commands::{Dispatch, Origin};
use warpscope_engine::{Launch, Program, Ran, Stall, Stop};
use warpscope_findings::{Incomplete, Invocation};
use warpscope_kernel::{Class, Kernel};

use crate::printing::{self, PrintedLines, Printer};
use crate::{PrintFilter, Programs, Settings};

/// What a queue hands to the hook that runs each dispatch.
pub struct DispatchRun<'a> {
    pub origin: &'a Origin,
    pub dispatch: &'a Dispatch,
    pub program: Arc<Program>,
    /// With the counts of an indirect dispatch read, and the settings applied.
    pub launch: Launch<'a>,
    /// For a hook that needs the shader compiled in another way too.
    pub programs: &'a Programs,
    pub settings: &'a Settings,
    pub(crate) lines: Mutex<PrintedLines>,
}

impl DispatchRun<'_> {
    pub fn kernel(&self) -> &Kernel {
        self.program.kernel()
    }

    /// Runs it for its results and the lines that it prints.
    pub fn run(&self) -> Ran {
        if self.settings.print == PrintFilter::None || !printing::prints(self.kernel()) {
            return self.program.run(&self.launch);
        }
        let mut printers: Vec<_> = (0..self.launch.threads).map(|_| Printer::new(self)).collect();
        let ran = self.program.observe(&self.launch, &mut printers);
        printers.into_iter().for_each(|printer| self.keep_lines(printer));
        ran
    }

    pub fn keep_lines(&self, mut printer: Printer<'_>) {
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        lines.kept.append(&mut printer.lines.kept);
        lines.count += printer.lines.count;
    }

    /// The `gl_WorkGroupID` of the workgroup at this position in the dispatch.
    pub fn group_id(&self, group: u64) -> [u32; 3] {
        let id = coordinates(group, self.launch.groups);
        std::array::from_fn(|axis| id[axis].wrapping_add(self.launch.base_group[axis]))
    }

    /// The ids of the invocation with this local index, in the workgroup at this position.
    pub fn invocation(&self, group: u64, local_index: u32) -> Invocation {
        let geometry = &self.kernel().geometry;
        let (workgroup_id, size) = (self.group_id(group), geometry.workgroup_size);
        let local_id = coordinates(local_index.into(), size);
        let global_id = std::array::from_fn(|axis| {
            workgroup_id[axis].wrapping_mul(size[axis]).wrapping_add(local_id[axis])
        });
        Invocation {
            workgroup_id,
            local_id,
            global_id,
            subgroup: local_index / geometry.subgroup_size,
        }
    }

    /// Such as `workgroup (3, 0, 0)`.
    pub fn name_group(&self, group: u64) -> String {
        let [x, y, z] = self.group_id(group);
        format!("workgroup ({x}, {y}, {z})")
    }

    /// Whether a stalled loop looks for another invocation's write, rather than just never ending.
    pub fn is_wait(&self, stall: &Stall) -> bool {
        let mut polls =
            stall.polls.iter().filter_map(|&poll| self.kernel().function.site(poll).access());
        stall.lanes_parked
            || polls.any(|poll| {
                poll.kind.is_atomic() || poll.coherence.is_some() || poll.class == Class::Shared
            })
    }

    pub(crate) fn explain(&self, stop: &Stop) -> Incomplete {
        let step = &self.origin.label;
        let (message, word, help) = match *stop {
            Stop::Budget { group, word, groups_ended } => {
                let (message, help) = self.explain_budget(group, groups_ended);
                (message, Some(word), help)
            }
            Stop::Stall(ref stall) if !self.is_wait(stall) => (
                format!(
                    "{step} cannot end within any budget: a loop in {} repeats and changes nothing",
                    self.name_group(stall.group)
                ),
                Some(stall.word),
                "check the loop's condition, and the inputs that it reads".to_owned(),
            ),
            Stop::Stall(ref stall) => (
                format!("{step} cannot end: {} waits for ever", self.name_group(stall.group)),
                Some(stall.word),
                "`warpscope check` says what it waits for".to_owned(),
            ),
            Stop::Memory { bytes } => (
                format!("{step} was stopped: its running workgroups need {bytes} bytes of memory"),
                None,
                "use smaller local arrays: each takes room for hundreds of invocations at once"
                    .to_owned(),
            ),
        };
        let location = word.map(|word| self.dispatch.shader.locate(word));
        Incomplete { message, location, help: Some(help) }
    }

    fn explain_budget(&self, group: u64, ended: u64) -> (String, String) {
        let (step, budget) = (&self.origin.label, self.settings.budget);
        let total = self.launch.group_count();
        let cause = if self.launch.budget < budget {
            format!("cannot end within its budget of {budget} steps, and was stopped")
        } else {
            format!("used up its budget of {budget} steps")
        };
        let group = self.name_group(group);
        let message =
            format!("{step} {cause} in {group}, after {ended} of its {total} workgroups had ended");
        let help = if ended == 0 {
            "look for a loop here that never ends, or raise `--budget`".to_owned()
        } else {
            let needed = self.launch.budget as f64 * total as f64 / ended as f64;
            format!(
                "unless a loop here never ends, it needs about {needed:.1e} steps: dispatch fewer \
                 workgroups, or raise `--budget`"
            )
        };
        (message, help)
    }
}

fn coordinates(index: u64, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let (width, height) = (u64::from(width.max(1)), u64::from(height.max(1)));
    [index % width, index / width % height, index / width / height].map(|n| n as u32)
}
