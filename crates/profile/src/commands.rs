//! What each command means for the timeline, and which memory it depends on.

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_commands::{Barrier, Command, Dispatch, Groups, HostPath, Stages, Step};
use warpscope_device::Timing;
use warpscope_kernel::{Class, Kernel, Storage, Target};
use warpscope_memory::{AllocationId, BufferRange, Descriptor};

use crate::timeline::Scheduler;

/// Schedules any command but a dispatch. Draws are not modelled, and take no time.
pub(crate) fn schedule(scheduler: &mut Scheduler, step: &Step, timing: &Timing) {
    let label = &step.origin.label;
    let seconds =
        |range: &BufferRange, gb_per_second: f64| f64::from(range.len) / gb_per_second * 1e-9;
    let (on_device, over_bus) = (timing.memory_gb_per_second, timing.host_gb_per_second);
    match &step.command {
        Command::Copy { regions, .. } => {
            let both_ways = regions.iter().map(|(from, _)| 2.0 * seconds(from, on_device));
            scheduler.transfer(label, both_ways.sum());
        }
        Command::Fill { range, .. } => scheduler.transfer(label, seconds(range, on_device)),
        Command::HostWrite { range, path: HostPath::Api, .. } => {
            scheduler.transfer(label, seconds(range, over_bus))
        }
        Command::HostRead { range, path: HostPath::Api, .. } => {
            scheduler.join_queues(label);
            scheduler.transfer(label, seconds(range, over_bus));
            scheduler.finish(label);
        }
        Command::Barrier(barrier) => {
            awaited(barrier).into_iter().for_each(|signal| scheduler.wait_on_queue(label, signal));
            if drains(barrier) {
                scheduler.barrier(label);
            }
        }
        Command::Queue(queue) => scheduler.switch_to(&queue.name),
        Command::Signal(signal) => scheduler.signal(&signal.name),
        Command::Flush => scheduler.flush(label),
        Command::Finish => scheduler.finish(label),
        Command::SignalFence(fence) => {
            scheduler.flush(label);
            scheduler.signal(fence);
        }
        Command::WaitFence(fence) => scheduler.wait_for(label, fence),
        _ => {}
    }
}

/// The signals that a barrier waits for.
fn awaited(barrier: &Barrier) -> Vec<&str> {
    let Barrier::Vulkan(parts) = barrier else { return Vec::new() };
    let mut names: Vec<_> = parts.iter().filter_map(|part| part.after.as_deref()).collect();
    names.dedup();
    names
}

/// Whether later work on the queue waits for all earlier work there.
fn drains(barrier: &Barrier) -> bool {
    match barrier {
        Barrier::Full => true,
        Barrier::OpenGl(bits) => !bits.is_empty(),
        Barrier::Vulkan(parts) => parts.iter().any(|part| {
            part.after.is_none()
                && !(part.source_stages - Stages::TOP_OF_PIPE - Stages::HOST).is_empty()
                && !(part.destination_stages - Stages::BOTTOM_OF_PIPE - Stages::HOST).is_empty()
        }),
    }
}

/// The allocations that a dispatch can reach, and those of them that it may write.
#[derive(Default)]
pub(crate) struct Uses {
    all: FxHashSet<AllocationId>,
    pub written: FxHashSet<AllocationId>,
}

impl Uses {
    pub fn of(dispatch: &Dispatch, kernel: &Kernel) -> Self {
        let all: FxHashSet<_> = reads(dispatch).collect();
        let mut written = FxHashSet::default();
        let accesses = kernel.function.live_sites().filter_map(|(_, site)| site.access());
        for access in accesses
            .filter(|a| a.kind.may_write() && !matches!(a.class, Class::Private | Class::Shared))
        {
            let Target::Variable(variable) = access.target else {
                return Self { written: all.clone(), all };
            };
            if let Storage::Resource(resource) = kernel.function.variable(variable).storage {
                written.extend(
                    dispatch
                        .bindings
                        .get(resource.0 as usize)
                        .into_iter()
                        .flatten()
                        .filter_map(allocation),
                );
            }
        }
        Self { all, written }
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        !self.written.is_disjoint(&other.all) || !self.all.is_disjoint(&other.written)
    }

    pub fn add(&mut self, other: Self) {
        self.all.extend(other.all);
        self.written.extend(other.written);
    }
}

fn allocation(descriptor: &Descriptor) -> Option<AllocationId> {
    match descriptor {
        Descriptor::Buffer(range) => Some(range.allocation.id()),
        Descriptor::Image(view) | Descriptor::Combined(view, _) => {
            Some(view.levels.first()?.bytes.allocation.id())
        }
        Descriptor::Sampler(_) => None,
    }
}

fn reads(dispatch: &Dispatch) -> impl Iterator<Item = AllocationId> {
    let arguments = match &dispatch.groups {
        Groups::Indirect(range) => Some(&range.allocation),
        Groups::Direct(_) => None,
    };
    dispatch.allocations().chain(arguments).map(|allocation| allocation.id())
}

/// For each allocation, the last step that may pass its contents on to a shader.
pub(crate) fn last_uses(steps: &[Step]) -> FxHashMap<AllocationId, usize> {
    let mut last = FxHashMap::default();
    for (index, step) in steps.iter().enumerate() {
        match &step.command {
            Command::Dispatch(dispatch) => last.extend(reads(dispatch).map(|id| (id, index))),
            Command::Copy { regions, .. } => {
                last.extend(regions.iter().map(|(from, _)| (from.allocation.id(), index)))
            }
            _ => {}
        }
    }
    last
}
