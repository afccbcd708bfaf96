//! Who stored the value that one byte ends up with.

use warpscope_commands::{Command, Origin, Workload};
use warpscope_engine::{AccessEvent, Batch, Launch, Observer, Place};
use warpscope_findings::Invocation;
use warpscope_kernel::{Kernel, SiteId};
use warpscope_memory::{AllocationId, BufferRange};
use warpscope_shader::Location;

use crate::{PrintFilter, Queue, Settings};

/// An allocation, and an offset into it.
pub type Byte = (AllocationId, u32);

#[derive(Clone, Debug)]
pub struct Writer {
    pub step: Origin,
    /// The store and who made it, if the step is a dispatch.
    pub store: Option<(Location, Invocation)>,
}

/// Runs the first `steps` of a workload on one thread. A byte that was copied has the writer of its
/// source. `None` if it still has its initial value.
pub fn last_writer(
    workload: &Workload,
    settings: &Settings,
    byte: Byte,
    steps: usize,
) -> Option<Writer> {
    let steps = &workload.steps[..steps];
    // Going backwards finds every byte from which a copy can lead to this one.
    let mut bytes = vec![byte];
    for step in steps.iter().rev() {
        let sources: Vec<_> = bytes.iter().filter_map(|&to| source(&step.command, to)).collect();
        bytes.extend(sources);
        bytes.sort_unstable();
        bytes.dedup();
    }
    let mut writers: Vec<Option<Writer>> = vec![None; bytes.len()];
    let mut queue = Queue::new(Settings { print: PrintFilter::None, ..settings.clone() });
    for step in steps {
        let before = writers.clone();
        let writer = |store| Some(Writer { step: step.origin.clone(), store });
        for (own, &to) in writers.iter_mut().zip(&bytes) {
            match (&step.command, source(&step.command, to)) {
                (_, Some(from)) => *own = before[bytes.binary_search(&from).ok()?].clone(),
                (Command::Fill { range, .. } | Command::HostWrite { range, .. }, _)
                    if offset_in(range, to).is_some() =>
                {
                    *own = writer(None);
                }
                _ => {}
            }
        }
        let ran = queue.execute(step, |run| {
            let stores = vec![None; bytes.len()];
            let mut watch = [Watchpoints { kernel: run.kernel(), bytes: &bytes, stores }];
            let ran = run.program.observe(&Launch { threads: 1, ..run.launch }, &mut watch);
            for (own, store) in writers.iter_mut().zip(&watch[0].stores) {
                if let Some((site, (group, local))) = *store {
                    let location =
                        run.dispatch.shader.locate(run.kernel().function.site(site).word);
                    *own = writer(Some((location, run.invocation(group, local))));
                }
            }
            Ok(ran)
        });
        ran.ok()?;
    }
    writers.swap_remove(bytes.binary_search(&byte).ok()?)
}

fn offset_in(range: &BufferRange, (allocation, byte): Byte) -> Option<u32> {
    byte.checked_sub(range.offset)
        .filter(|&it| range.allocation.id() == allocation && it < range.len)
}

/// The byte that a command copies to this one.
fn source(command: &Command, byte: Byte) -> Option<Byte> {
    let Command::Copy { regions, .. } = command else { return None };
    let mut regions = regions.iter().rev();
    regions.find_map(|(from, to)| Some((from.allocation.id(), from.offset + offset_in(to, byte)?)))
}

struct Watchpoints<'a> {
    kernel: &'a Kernel,
    bytes: &'a [Byte],
    /// By byte: the last store to it, with its workgroup and local index.
    stores: Vec<Option<(SiteId, (u64, u32))>>,
}

impl Observer for Watchpoints<'_> {
    fn ignores(&self, site: SiteId, memory: Place<'_>) -> bool {
        let writes = self.kernel.function.site(site).access().is_some_and(|it| it.kind.may_write());
        let is_watched = |id| self.bytes.iter().any(|byte| byte.0 == id);
        !(writes && matches!(memory, Place::Allocation(it) if is_watched(it.id())))
    }

    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        let Place::Allocation(allocation) = event.place else { return };
        let lanes = if event.store.is_some() { event.lanes } else { event.wrote };
        let watched = self.bytes.iter().zip(&mut self.stores);
        for (&(_, byte), store) in watched.filter(|(it, _)| it.0 == allocation.id()) {
            let covers = |&lane: &usize| {
                event.extents.iter().any(|it| it.contains(&byte.wrapping_sub(event.address(lane))))
            };
            if let Some(lane) = lanes.lanes().filter(covers).last() {
                *store = Some((event.site, batch.invocation(&self.kernel.geometry, lane)));
            }
        }
    }
}
