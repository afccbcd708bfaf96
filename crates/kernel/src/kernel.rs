//! A compiled kernel: the function, how invocations form batches, and where values live.

use std::ops::RangeInclusive;

use crate::ir::{BlockId, Function, SiteId, Value};
pub use crate::ops::MAX_LANES;
use crate::site::Class;

/// The most invocations in a workgroup that can be run, well past any device's limit.
pub const MAX_INVOCATIONS: u32 = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// A power of two from 4 to 128, or down to 1 for a shader that does not see subgroups.
    pub subgroup_size: u32,
    pub batching: Batching,
}

impl Default for Options {
    fn default() -> Self {
        Self { subgroup_size: 32, batching: Batching::Fastest }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Batching {
    /// Workgroups that cannot tell are packed into batches without regard to subgroups.
    Fastest,
    /// As `Fastest`, and operations test their operands and results, for an observer that asks for
    /// undefined values.
    Checked,
    /// Every subgroup starts at a multiple of its size, and the code keeps the shape of the
    /// source: no loop is unrolled.
    WholeSubgroups,
    /// Each subgroup is a batch of its own, so that they can run in any order.
    OneSubgroup,
}

/// How invocations fill batches: either several workgroups share a batch, or a workgroup takes
/// one or more. Workgroups share only if the kernel has no shared memory, barrier or wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub workgroup_size: [u32; 3],
    pub invocations: u32,
    pub subgroup_size: u32,
    /// Lanes from one workgroup's first invocation to the next one's. At least `invocations`.
    pub stride: u32,
    pub lanes_per_batch: u32,
    pub groups_per_batch: u32,
    pub batches_per_group: u32,
}

impl Geometry {
    pub(crate) fn choose(
        function: &Function,
        facts: &Facts,
        workgroup_size: [u32; 3],
        options: Options,
    ) -> Self {
        let invocations = workgroup_size.iter().product::<u32>();
        let subgroup_size = options.subgroup_size;
        let split = options.batching == Batching::OneSubgroup || !facts.waiting_loops.is_empty();
        let cooperates = function.live_sites().any(|(_, site)| {
            site.barrier().is_some()
                || site.access().is_some_and(|a| a.class == Class::Shared || a.orders_memory())
        });
        let alone = split || cooperates;
        let packs = matches!(options.batching, Batching::Fastest | Batching::Checked);
        let dense = packs && !alone && !function.sees_subgroups;
        let stride = if dense { invocations } else { invocations.next_multiple_of(subgroup_size) };
        let groups_per_batch = if alone { 1 } else { (MAX_LANES / stride).max(1) };
        let lanes_per_batch =
            if split { subgroup_size } else { (stride * groups_per_batch).min(MAX_LANES) };
        let batches_per_group = stride.div_ceil(lanes_per_batch);
        Self {
            workgroup_size,
            invocations,
            subgroup_size,
            stride,
            lanes_per_batch,
            groups_per_batch,
            batches_per_group,
        }
    }
}

/// What a processor's first-level data cache holds at least, and the narrowest batch that pays.
const CACHE_BYTES: u32 = 32 << 10;
const FEWEST_LANES: u32 = 64;

impl Geometry {
    /// Packs fewer workgroups into a batch, until so many words for each lane stay in the cache.
    pub(crate) fn fit_cache(&mut self, words: u32) {
        let lanes = (CACHE_BYTES / 4 / words.max(1)).max(FEWEST_LANES);
        if self.groups_per_batch > 1 && lanes < self.lanes_per_batch {
            self.groups_per_batch =
                (lanes.next_power_of_two() / self.stride).clamp(1, self.groups_per_batch);
            self.lanes_per_batch = self.stride * self.groups_per_batch;
        }
    }
}

/// Where a value lives. Each type has its own numbering of uniform and of varying registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    /// Holds one value for the whole batch.
    pub uniform: bool,
    pub number: u32,
}

/// A loop that may wait for another invocation: whether it ends depends on memory that it polls.
#[derive(Clone, Debug)]
pub struct WaitingLoop {
    pub blocks: RangeInclusive<BlockId>,
    /// The atomics and coherent loads in it.
    pub polls: Vec<SiteId>,
    /// The header's parameters that steer it. If they and memory come round again, it spins.
    pub state: Vec<Value>,
}

/// What holds for every run of a kernel.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Within a dispatch, every workgroup makes the same shared-memory accesses and barriers, at
    /// the same addresses and in the same order. If one is free of races there, all are.
    pub shared_pattern_repeats: bool,
    /// By site: an atomic whose result is used.
    pub result_used: Vec<bool>,
    /// By site: an access to a bound storage buffer, for which only ids, the sizes of buffers and
    /// uniforms decide whether it runs and where it points.
    pub is_data_independent: Vec<bool>,
    pub waiting_loops: Vec<WaitingLoop>,
    /// By site: a write inside a waiting loop to memory on which no such loop acts.
    pub unpolled_writes: Vec<bool>,
    /// Atomics whose order could change the results: a load or a reset, and then one that writes
    /// the same memory. Appends, tickets, compare-and-swap loops and polls are left out.
    pub non_commuting: Vec<[SiteId; 2]>,
    /// By site: whether it runs, or with what operands, depends on the order in which invocations
    /// arrive at an atomic, as a store to an appended slot does.
    pub follows_arrival: Vec<bool>,
}

/// A kernel that exists is well formed.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Block 0 depends on neither the workgroup nor writable memory, so a batch runs it once per
    /// dispatch. It has no sites, and jumps to block 1.
    pub function: Function,
    pub geometry: Geometry,
    pub facts: Facts,
    /// By value. `None` for one that nothing reads.
    pub registers: Vec<Option<Register>>,
}
