//! A workgroup in flight, or several that share a batch: starting, barriers and ending.

use smallvec::SmallVec;
use warpscope_kernel::{Geometry, Kernel};
use warpscope_memory::Allocation;
use warpscope_native::UNSET;

use crate::batch::{BatchState, Pause};
use crate::code::Code;
use crate::execute::Executor;
use crate::paths::Path;
use crate::shared::{SharedMemory, SharedRecord};
use crate::taint::Taint;
use crate::thread::Thread;
use crate::{Arrival, Batch};

/// The most memory that the workgroups alive on one thread may take.
pub(crate) const MAX_STATE_BYTES: u64 = 1 << 30;

/// Spare bytes after shared memory, so that vector loads near its end need no special care.
const SLACK: u64 = 128;

/// It serves one workgroup after another.
pub(crate) struct Workgroup {
    pub batches: Vec<BatchState>,
    shared: Allocation,
    record: SharedRecord,
    /// The prologue gives undefined values, which each workgroup must follow from their origin.
    repeats_prologue: bool,
}

impl Workgroup {
    pub fn bytes(kernel: &Kernel, code: &Code) -> u64 {
        let private = u64::from(code.private.count()) * size_of::<Taint>() as u64;
        let batch = code.slots.layout.bytes() as u64 + private + size_of::<BatchState>() as u64;
        batch * u64::from(kernel.geometry.batches_per_group)
            + 3 * u64::from(kernel.function.shared_bytes)
    }

    /// `None` if there is not the memory for it.
    pub fn new(thread: &mut Thread<'_>, slot: u32) -> Option<Self> {
        let (kernel, code) = (thread.kernel, thread.code);
        if Self::bytes(kernel, code).saturating_mul(u64::from(slot) + 1) > MAX_STATE_BYTES {
            return None;
        }
        let Geometry { batches_per_group, lanes_per_batch, .. } = kernel.geometry;
        let batch = |index| {
            let identity = Batch { first_group: 0, first_lane: index * lanes_per_batch, slot };
            BatchState::new(code, identity, kernel.facts.waiting_loops.len())
        };
        let mut workgroup = Self {
            batches: (0..batches_per_group).map(batch).collect(),
            shared: Allocation::zeroed(
                "shared memory",
                u64::from(kernel.function.shared_bytes) + SLACK,
            )
            .ok()?,
            record: SharedRecord::new(thread)?,
            repeats_prologue: false,
        };
        workgroup.run_prologue(thread);
        Some(workgroup)
    }

    fn run_prologue(&mut self, thread: &mut Thread<'_>) {
        for index in 0..self.batches.len() {
            self.repeats_prologue |= self.executor(thread, index).run_prologue();
        }
    }

    #[inline(always)]
    fn executor<'e, 'a>(
        &'e mut self,
        thread: &'e mut Thread<'a>,
        batch: usize,
    ) -> Executor<'e, 'a> {
        let shared = SharedMemory { bytes: &self.shared, record: &mut self.record };
        Executor { thread, batch: &mut self.batches[batch], shared }
    }

    pub fn identity(&self) -> &Batch {
        &self.batches[0].identity
    }

    pub fn start(&mut self, thread: &mut Thread<'_>, first_group: u64, count: u32) {
        // Zeroed, so that what a faulty shader reads does not depend on the workgroup before it.
        self.shared.bytes_mut()[..thread.kernel.function.shared_bytes as usize].fill(0);
        self.record.reset(thread);
        let unset = if thread.interests.undefined_values { UNSET } else { 0 };
        for batch in &mut self.batches {
            batch.registers.split_rows(thread.code.private).1.fill(unset);
            batch.taints.reset();
            batch.identity.first_group = first_group;
            batch.set_workgroup_ids(thread);
            batch.all = batch.invocations(&thread.kernel.geometry, count);
            batch.current = Path { block: 0, lanes: batch.all };
            (batch.pause, batch.next, batch.spun) = (Pause::Ready, None, None);
            batch.laps.fill(None);
        }
        thread.tell(|observer| observer.start(self.identity(), count));
        if self.repeats_prologue {
            self.run_prologue(thread);
        }
    }

    #[inline]
    pub fn run_batch(&mut self, thread: &mut Thread<'_>, index: usize) -> Pause {
        let pause = self.executor(thread, index).run();
        self.batches[index].pause = pause;
        pause
    }

    /// Once no batch can go on, lets those at a barrier pass. If there are none the workgroup has
    /// ended, and this returns false.
    pub fn release(&mut self, thread: &mut Thread<'_>) -> bool {
        let mut arrivals: SmallVec<[Arrival; 4]> = SmallVec::new();
        let mut complete = true;
        for batch in &mut self.batches {
            let Pause::Barrier(site) = batch.pause else {
                complete = false;
                continue;
            };
            let lanes = batch.current.lanes;
            arrivals.push(Arrival { site, first_lane: batch.identity.first_lane, lanes });
            complete &= lanes == batch.all && site == arrivals[0].site;
            batch.pause = Pause::Ready;
        }
        thread.tell(|observer| match arrivals.is_empty() {
            true => observer.end(self.identity()),
            false => observer.release(self.identity(), &arrivals, complete),
        });
        !arrivals.is_empty()
    }

    /// For a kernel that cannot wait. The error is where the budget ran out.
    pub fn run_to_end(&mut self, thread: &mut Thread<'_>) -> Result<(), u32> {
        loop {
            for index in 0..self.batches.len() {
                if self.batches[index].pause == Pause::Ready
                    && let Pause::OutOfSteps(word) = self.run_batch(thread, index)
                {
                    return Err(word);
                }
            }
            if !self.release(thread) {
                return Ok(());
            }
        }
    }
}
