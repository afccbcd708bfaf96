//! What a workload writes, and which of that counts as its results.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpscope_commands::{Command, Dispatch, Workload};
use warpscope_kernel::{self as kernel, Batching, Kernel};
use warpscope_memory::{Allocation, AllocationId, BufferRange};
use warpscope_queue::Programs;
use warpscope_shader::Shader;

use super::compare::OutputField;
use crate::{Options, reach};

pub struct CompiledShader {
    pub shader: Arc<Shader>,
    pub kernel: Arc<Kernel>,
    /// It can observe a subgroup size that is not fixed.
    pub sweeps: bool,
}

#[derive(Default)]
pub struct RerunPlan {
    pub written: Vec<Arc<Allocation>>,
    /// What the host reads, then what is written and never used again. Values that only pass from
    /// one step to the next may differ.
    pub outputs: Vec<BufferRange>,
    /// How many of the outputs the host reads.
    pub reads: usize,
    /// The types that shaders write, by allocation and offset.
    pub fields: BTreeMap<(AllocationId, u32), OutputField>,
    pub kernels: Vec<CompiledShader>,
    /// Each allocation in use, and whether its last use wrote it.
    last_uses: BTreeMap<AllocationId, (Arc<Allocation>, bool)>,
}

impl RerunPlan {
    /// `None` if nothing is to be varied, or if a shader cannot run.
    pub fn new(workload: &Workload, options: &Options, programs: &Programs) -> Option<Self> {
        let compile = |dispatch: &Dispatch| {
            let subgroup_size = dispatch.subgroup_size.unwrap_or(options.settings.subgroup_size);
            let how = kernel::Options { subgroup_size, batching: Batching::Checked };
            let kernel = programs.get(&dispatch.shader, how).ok()?.kernel().clone();
            let sweeps = dispatch.subgroup_size.is_none() && kernel.function.sees_subgroups;
            Some((kernel, sweeps && !options.sweep.is_empty()))
        };
        let mut steps = workload.steps.iter().map(|step| &step.command);
        let sweeps = |command: &Command| matches!(command, Command::Dispatch(one) if compile(one).is_some_and(|(_, yes)| yes));
        if options.schedules == 0 && (options.sweep.is_empty() || !steps.clone().any(sweeps)) {
            return None;
        }
        let mut plan = Self::default();
        steps.try_for_each(|command| {
            match command {
                Command::Dispatch(dispatch) => plan.add_dispatch(dispatch, compile(dispatch)?),
                Command::Copy { regions, .. } => {
                    regions.iter().for_each(|(from, _)| plan.add_use(from, false));
                    regions.iter().for_each(|(_, to)| plan.add_use(to, true));
                }
                Command::Fill { range, .. } | Command::HostWrite { range, .. } => {
                    plan.add_use(range, true);
                }
                Command::HostRead { range, .. } => {
                    plan.outputs.push(range.clone());
                    if range.len as usize == range.allocation.len() {
                        plan.add_use(range, false);
                    }
                }
                _ => {}
            }
            Some(())
        })?;
        plan.reads = plan.outputs.len();
        let unused = plan.last_uses.values().filter(|(_, wrote)| *wrote);
        plan.outputs.extend(unused.map(|(allocation, _)| BufferRange::whole(allocation.clone())));
        Some(plan)
    }

    fn add_use(&mut self, range: &BufferRange, writes: bool) {
        if writes {
            self.written.push(range.allocation.clone());
        }
        self.last_uses.insert(range.allocation.id(), (range.allocation.clone(), writes));
    }

    fn add_dispatch(&mut self, dispatch: &Dispatch, (kernel, sweeps): (Arc<Kernel>, bool)) {
        let mut all: Vec<_> = reach::compiled(dispatch, &kernel).collect();
        all.sort_by_key(|bound| bound.writable);
        for bound in all {
            self.add_use(bound.range, bound.writable);
            if let Some((resource, descriptor)) = bound.binding.filter(|_| bound.writable) {
                let id = bound.range.allocation.id();
                let fields = OutputField::all(resource, descriptor, bound.range).into_iter();
                self.fields.extend(fields.map(|field| ((id, field.bytes.start), field)));
            }
        }
        match self.kernels.iter_mut().find(|known| Arc::ptr_eq(&known.kernel, &kernel)) {
            Some(known) => known.sweeps |= sweeps,
            None => self.kernels.push(CompiledShader {
                shader: dispatch.shader.clone(),
                kernel,
                sweeps,
            }),
        }
    }

    pub fn left_in_memory(&self) -> impl Iterator<Item = Vec<u8>> {
        self.outputs[self.reads..].iter().map(BufferRange::to_vec)
    }
}
