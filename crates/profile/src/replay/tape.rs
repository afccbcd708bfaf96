//! An observer that records a few workgroups, and passes every event on.

use std::ops::Range;

use warpscope_engine::{AccessEvent, Arrival, Batch, Interests, Mask, Observer, Place};
use warpscope_kernel::{BlockId, Geometry, MAX_LANES, Storage};
use warpscope_memory::Descriptor;
use warpscope_queue::DispatchRun;

use crate::Memory;
use crate::subject::Subject;
use crate::watch::Tilings;

/// Stands for the address of an invocation that takes no part.
pub(super) const ABSENT: u32 = u32::MAX;
const WINDOWS: u64 = 3;
/// A window keeps the first executions of each site, and about this many in all.
const EXECUTIONS: Range<usize> = 4..32;
const ALL_EXECUTIONS: usize = 1024;
const PASSES: usize = 2048;

/// One execution of a site by a whole window.
#[derive(Clone)]
pub(super) struct Execution {
    /// Tells allocations apart. Shared memory has none.
    pub allocation: Option<u32>,
    /// The bytes touched, relative to each address.
    pub extents: Vec<Range<u32>>,
    /// By position.
    pub addresses: Vec<u32>,
}

/// One workgroup, or the small ones that shared a batch. A *position* is an invocation's lane,
/// counted on through the batches.
#[derive(Clone)]
pub(crate) struct Window {
    pub first_group: u64,
    pub(super) groups: usize,
    /// By site.
    pub(super) executions: Vec<Vec<Execution>>,
    /// By block and batch.
    pub(super) passes: Vec<Vec<Mask>>,
    /// By site and batch: the executions so far.
    counts: Vec<usize>,
}

/// The windows of one dispatch.
#[derive(Clone, Default)]
pub(crate) struct Tape {
    pub(super) windows: Vec<Window>,
    /// By variable: its first byte in shared memory, or in its allocation.
    pub(super) origins: Vec<u32>,
}

impl Tape {
    /// Keeps the windows that were recorded last, which lie away from the dispatch's edges.
    pub fn new(mut windows: Vec<Window>, run: &DispatchRun<'_>) -> Self {
        windows.drain(..windows.len().saturating_sub(WINDOWS as usize + 1));
        let origin = |storage: &Storage| match storage {
            Storage::Shared { bytes, .. } => bytes.start,
            Storage::Resource(id) => {
                match run.dispatch.bindings.get(id.0 as usize).and_then(|all| all.first()) {
                    Some(Descriptor::Buffer(range)) => range.offset,
                    _ => 0,
                }
            }
            _ => 0,
        };
        let variables = run.kernel().function.variables.iter();
        Self { windows, origins: variables.map(|it| origin(&it.storage)).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.windows.is_empty()
    }

    /// The workgroups to record, of those that are about to run.
    pub fn pick(sample: Option<&[u64]>, groups: u64) -> Vec<u64> {
        // Fractions with no small denominator stay off the edges of a grid of workgroups.
        let places = (0..WINDOWS).map(|at| (groups as f64 * (0.1731 + 0.3089 * at as f64)) as u64);
        let group = |at: u64| sample.map_or(Some(at), |sample| sample.get(at as usize).copied());
        places.filter_map(group).collect()
    }
}

pub(crate) struct Recorder<'a, O> {
    pub inner: O,
    pub windows: Vec<Window>,
    subject: &'a Subject,
    tilings: &'a Tilings,
    geometry: Geometry,
    wanted: &'a [u64],
    /// The windows in flight, each with its slot.
    open: Vec<(u32, Window)>,
    most_executions: usize,
}

impl<'a, O> Recorder<'a, O> {
    pub fn new(inner: O, subject: &'a Subject, tilings: &'a Tilings, wanted: &'a [u64]) -> Self {
        let sites = subject.ports.iter().flatten().count().max(1);
        Self {
            inner,
            windows: Vec::new(),
            subject,
            tilings,
            geometry: subject.kernel.geometry,
            wanted,
            open: Vec::new(),
            most_executions: (ALL_EXECUTIONS / sites).clamp(EXECUTIONS.start, EXECUTIONS.end),
        }
    }

    /// The batch's window, and the index in its tables of this site or block.
    fn window(&mut self, batch: &Batch, item: usize) -> Option<(&mut Window, usize)> {
        let (_, window) = self.open.iter_mut().find(|(slot, _)| *slot == batch.slot)?;
        let position = batch.first_lane / self.geometry.lanes_per_batch;
        Some((window, item * self.geometry.batches_per_group as usize + position as usize))
    }

    #[cold]
    fn begin(&mut self, batch: &Batch, count: u32) {
        let function = &self.subject.kernel.function;
        let batches = self.geometry.batches_per_group as usize;
        let window = Window {
            first_group: batch.first_group,
            groups: count as usize,
            executions: vec![Vec::new(); function.sites.len()],
            passes: vec![Vec::new(); function.blocks.len() * batches],
            counts: vec![0; function.sites.len() * batches],
        };
        self.open.push((batch.slot, window));
    }

    #[cold]
    fn record_access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        let (site, most, tilings) = (event.site.index(), self.most_executions, self.tilings);
        let (stride, port) = (self.geometry.stride as usize, self.subject.ports[site]);
        let Some(((window, at), port)) = self.window(batch, site).zip(port) else { return };
        let nth = window.counts[at];
        if nth == most {
            return;
        }
        window.counts[at] += 1;
        let executions = &mut window.executions[site];
        if nth == executions.len() {
            let allocation = match event.place {
                Place::Shared => None,
                Place::Allocation(allocation) => Some(allocation.id().0),
            };
            let (extents, addresses) =
                (event.extents.to_vec(), vec![ABSENT; window.groups * stride]);
            executions.push(Execution { allocation, extents, addresses });
        }
        let mut addresses = [0; MAX_LANES as usize];
        match event.place {
            Place::Allocation(image) if port.memory == Memory::Image => {
                tilings.place(image.id(), event, &mut addresses);
            }
            _ => event.lanes.lanes().for_each(|lane| addresses[lane] = event.address(lane)),
        }
        let recorded = executions[nth].addresses.iter_mut().skip(batch.first_lane as usize);
        for (lane, (recorded, address)) in recorded.zip(addresses).enumerate() {
            if event.lanes.contains(lane) {
                *recorded = address;
            }
        }
    }

    #[cold]
    fn record_pass(&mut self, batch: &Batch, block: BlockId, lanes: &Mask) {
        if let Some((window, at)) = self.window(batch, block.index())
            && window.passes[at].len() < PASSES
        {
            window.passes[at].push(*lanes);
        }
    }
}

impl<O: Observer> Observer for Recorder<'_, O> {
    fn interests(&self) -> Interests {
        self.inner.interests()
    }

    fn start(&mut self, batch: &Batch, count: u32) {
        let groups = batch.first_group..batch.first_group + u64::from(count);
        if self.wanted.iter().any(|group| groups.contains(group)) {
            self.begin(batch, count);
        }
        self.inner.start(batch, count);
    }

    fn end(&mut self, batch: &Batch) {
        if let Some(at) = self.open.iter().position(|(slot, _)| *slot == batch.slot) {
            self.windows.push(self.open.swap_remove(at).1);
        }
        self.inner.end(batch);
    }

    #[inline(always)]
    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        if !self.open.is_empty() {
            self.record_access(batch, event);
        }
        self.inner.access(batch, event);
    }

    fn release(&mut self, batch: &Batch, arrivals: &[Arrival], complete: bool) {
        self.inner.release(batch, arrivals, complete);
    }

    #[inline(always)]
    fn block(&mut self, batch: &Batch, block: BlockId, lanes: &Mask) {
        if !self.open.is_empty() {
            self.record_pass(batch, block, lanes);
        }
        self.inner.block(batch, block, lanes);
    }

    #[inline(always)]
    fn branch(&mut self, batch: &Batch, block: BlockId, lanes: &Mask, taken: &Mask) {
        self.inner.branch(batch, block, lanes, taken);
    }
}
