//! What a dispatch is given, and how it ended.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use warpscope_kernel::SiteId;
use warpscope_memory::{Addressable, Allocation, BufferRange, Descriptor};

/// One run of a program.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub groups: [u32; 3],
    pub base_group: [u32; 3],
    /// How many dispatches came before, from which the shader clock starts.
    pub index: u32,
    /// By `ResourceId`. An access to a missing descriptor is an overrun.
    pub bindings: &'a [Vec<Descriptor>],
    pub addressable: &'a [Addressable],
    /// Each bound range that has unwritten bytes, with a shadow of its allocation whose bytes are not
    /// zero where that has been written. The engine reads and updates it for observers that ask.
    pub written: &'a [(BufferRange, Arc<Allocation>)],
    /// The most threads to use. Kernels that may wait, and other schedules, use one.
    pub threads: usize,
    /// The most steps to take. A step is one instruction for one batch.
    pub budget: u64,
    pub schedule: Schedule,
    /// Run only these workgroups, in ascending order, rather than all.
    pub sample: Option<&'a [u64]>,
    /// Counts the workgroups that have ended, for another thread to show.
    pub progress: Option<&'a AtomicU64>,
}

impl<'a> Launch<'a> {
    /// On one thread, with no budget.
    pub fn new(groups: [u32; 3], bindings: &'a [Vec<Descriptor>]) -> Self {
        Self {
            groups,
            base_group: [0; 3],
            index: 0,
            bindings,
            addressable: &[],
            written: &[],
            threads: 1,
            budget: u64::MAX,
            schedule: Schedule::default(),
            sample: None,
            progress: None,
        }
    }

    /// Saturates for an absurd dispatch.
    pub fn group_count(&self) -> u64 {
        self.groups.iter().fold(1, |count: u64, &n| count.saturating_mul(n.into()))
    }

    #[inline(always)]
    pub(crate) fn written_record(
        &self,
        of: &Allocation,
        bytes: Range<u32>,
    ) -> Option<&'a Allocation> {
        let meets = |range: &BufferRange| {
            range.allocation.id() == of.id()
                && range.offset < bytes.end
                && bytes.start < range.bytes().end
        };
        self.written.iter().find(|(range, _)| meets(range)).map(|(_, record)| &**record)
    }

    pub(crate) fn groups_to_run(&self) -> u64 {
        self.sample.map_or(self.group_count(), |sample| sample.len() as u64)
    }

    /// The workgroup at this position among those to run.
    pub(crate) fn group_at(&self, position: u64) -> u64 {
        self.sample.map_or(position, |sample| sample[position as usize])
    }
}

/// A legal order in which to run a dispatch. The default is the kindest: workgroups start in
/// order, and more start whenever all that are alive wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    pub order: Order,
    /// The most workgroups alive at once.
    pub resident: Option<u32>,
    /// Stops one workgroup for as long as any other can go on. If the others then end, it resumes;
    /// if they wait, the run stalls.
    pub hold: Option<Hold>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Forward,
    /// Workgroups start last first, and subgroups and the lanes of an atomic go last first.
    Reverse,
    /// All of those go in an order drawn from this seed, and switch at random after atomics.
    Shuffled(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    /// Counted in the order in which workgroups start.
    pub group: u64,
    /// It stops after this many of its stores and atomics to buffers and images.
    pub after_writes: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Ran {
    pub steps: u64,
    /// Why it did not run to the end.
    pub stop: Option<Stop>,
    /// Some loop spun until another workgroup or subgroup had run.
    pub waited: bool,
    /// The schedule's hold took effect.
    pub held: bool,
    /// By site: some invocation reached it.
    pub reached: Vec<bool>,
    /// Some invocation stored to a buffer or an image, or made an atomic access to one.
    pub stored: bool,
}

#[derive(Clone, Debug)]
pub enum Stop {
    /// The budget ran out in a workgroup, at the SPIR-V instruction at `word`.
    Budget {
        group: u64,
        word: u32,
        groups_ended: u64,
    },
    Stall(Stall),
    /// The registers and private memory of the workgroups alive would take this many bytes.
    Memory {
        bytes: u64,
    },
}

/// Every workgroup that may run spins, on memory that none of them changes.
#[derive(Clone, Debug)]
pub struct Stall {
    /// One invocation that spins.
    pub group: u64,
    pub local_index: u32,
    /// The atomics and coherent loads in its loop.
    pub polls: Vec<SiteId>,
    /// The offset of the SPIR-V instruction that closes the loop.
    pub word: u32,
    /// It waits for lanes of its own subgroup, which lockstep holds back until it leaves the loop.
    /// Those were then let go on by themselves, and so the dispatch reached its end.
    pub lanes_parked: bool,
    /// The observer saw that end. It does not where the shader could notice its subgroups split.
    pub was_observed_to_end: bool,
    pub waiting_groups: u64,
    /// Workgroups that the schedule did not let start.
    pub unstarted_groups: u64,
    /// The workgroup that the schedule was holding.
    pub held_group: Option<u64>,
}
