//! What the engine tells those who watch. Each thread has an observer of its own, and each event
//! covers a whole batch.

use std::ops::Range;

use warpscope_kernel::{BlockId, CheckId, Geometry, SiteId, Value};
use warpscope_lanes::{Registers, Slot};
use warpscope_memory::Allocation;

use crate::Mask;

/// Which invocations a batch's lanes are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// The workgroup of lane 0, counted from 0 in the dispatch with x fastest.
    pub first_group: u64,
    /// The local index of lane 0.
    pub first_lane: u32,
    /// Tells apart the workgroups that are alive at once on this thread. Small, and reused.
    pub slot: u32,
}

impl Batch {
    /// A lane's workgroup and local index.
    #[inline]
    pub fn invocation(&self, geometry: &Geometry, lane: usize) -> (u64, u32) {
        let position = self.first_lane + lane as u32;
        (self.first_group + u64::from(position / geometry.stride), position % geometry.stride)
    }
}

/// The events that an observer wants beyond accesses and barriers. The engine skips the work
/// behind the others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interests {
    /// `block` and `branch`.
    pub control_flow: bool,
    /// `undefined_use`, which needs every undefined value to be followed.
    pub undefined_values: bool,
}

/// The memory behind an access. Private memory has no events but `overrun`.
#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    /// The workgroup's shared region.
    Shared,
    Allocation(&'a Allocation),
}

/// An access by the lanes that were in bounds. One whose lanes reach several resources or mip
/// levels, or several texels each, is several events.
pub struct AccessEvent<'a> {
    pub site: SiteId,
    /// Never empty.
    pub lanes: &'a Mask,
    pub place: Place<'a>,
    /// A lane's address is `base + index[lane] * scale`, wrapping, from the start of the place.
    pub base: u32,
    pub scale: u32,
    /// Whole chunks, with anything in inactive lanes. `None` when all lanes use `base`.
    pub index: Option<&'a [u32]>,
    /// The bytes touched, relative to each address: ascending, and not adjacent.
    pub extents: &'a [Range<u32>],
    /// Present for plain stores.
    pub store: Option<&'a dyn PendingStore>,
    /// For atomics, the lanes that wrote: not those of a load or a failed exchange.
    pub wrote: &'a Mask,
}

impl AccessEvent<'_> {
    #[inline(always)]
    pub fn address(&self, lane: usize) -> u32 {
        self.base.wrapping_add(self.index.map_or(0, |index| index[lane].wrapping_mul(self.scale)))
    }
}

/// A store that has not happened yet.
pub trait PendingStore {
    /// Whether memory already holds all that this lane stores.
    fn matches_memory(&self, lane: usize) -> bool;
    /// Whether two lanes store the same values.
    fn lanes_agree(&self, a: usize, b: usize) -> bool;
}

/// Lanes that were out of bounds. They read zero or wrote nothing, and have no access event.
#[derive(Clone, Debug)]
pub struct Overrun<'a> {
    pub site: SiteId,
    pub lanes: Mask,
    /// The first lane's indices, or its texel coordinates and level.
    pub indices: &'a [u32],
    /// What the first lane overran.
    pub bound: Bound<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Bound<'a> {
    /// The index at this position is past its array's declared length.
    Index {
        position: usize,
        length: u32,
    },
    /// The access starts at `offset`, and the bound range or the variable has only `bytes`.
    End {
        offset: u64,
        bytes: u32,
        allocation: Option<&'a Allocation>,
    },
    Image {
        size: [u32; 3],
        levels: u32,
        allocation: &'a Allocation,
    },
    /// The element of a descriptor array is past the `bound` that there are.
    Descriptor {
        element: u32,
        bound: u32,
    },
    /// A device address or variable pointer that leads to no memory, or is misaligned.
    Pointer(u64),
}

/// Where an undefined value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Undefined {
    /// An `OpUndef`.
    Unnamed,
    /// A load of memory or a variable that nothing had written, or a shuffle from an inactive lane.
    Unset(SiteId),
    /// A load out of bounds.
    Overrun(SiteId),
    /// An operation outside its domain.
    Outside(CheckId),
    /// An infinity or a NaN, which the operation that gives `value` made from finite operands.
    /// `is_storable` says that the kernel can store it as it is, and not only compare it.
    NotFinite { value: Value, is_storable: bool },
    /// What such a NaN decided: a comparison, or the integer that it was converted to.
    DecidedByNan(Value),
}

/// How an undefined value came to matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueUse {
    Branch,
    Address,
    Atomic,
    /// Stored to a buffer or an image.
    Result,
}

/// Lanes at a mark, which only a kernel for a debugger has.
pub struct MarkEvent<'a> {
    pub site: SiteId,
    pub lanes: &'a Mask,
    /// The workgroup's shared region.
    pub shared: &'a Allocation,
    pub(crate) registers: &'a Registers,
    pub(crate) args: &'a [Slot],
}

impl MarkEvent<'_> {
    /// The bits of one of the mark's arguments.
    #[inline(always)]
    pub fn argument(&self, position: usize, lane: usize) -> u64 {
        self.registers.get(self.args[position], lane)
    }

    /// Whether an argument is known to be the same in all lanes.
    pub fn is_uniform(&self, position: usize) -> bool {
        self.args[position].is_uniform()
    }
}

/// Lanes of one batch that wait at a workgroup barrier.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub site: SiteId,
    pub first_lane: u32,
    pub lanes: Mask,
}

#[allow(unused_variables)]
pub trait Observer: Send {
    fn interests(&self) -> Interests {
        Interests::default()
    }

    /// Whether it can do without a site's `access` events for the rest of the dispatch. `memory` is
    /// what the site would touch. It is asked between workgroups, and may get the events anyway.
    fn ignores(&self, site: SiteId, memory: Place<'_>) -> bool {
        false
    }

    /// Whether it can do without `barrier` events, and without `release` events that are complete.
    /// It is asked as `ignores` is.
    fn ignores_barriers(&self) -> bool {
        false
    }

    /// Whether it has no use for the rest of the dispatch. It is asked every few thousand steps,
    /// and the run then stops as if its budget were spent.
    fn cancels(&self) -> bool {
        false
    }

    /// A workgroup starts in a slot, or `count` workgroups that share a batch do.
    fn start(&mut self, batch: &Batch, count: u32) {}

    /// The workgroups of a slot have ended.
    fn end(&mut self, batch: &Batch) {}

    /// A load has happened, a store is about to, or an atomic has, lane by lane from the lowest.
    /// Where a schedule takes an atomic's lanes in another order, each is an event of its own.
    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {}

    /// An atomic is about to happen, so memory still holds the old values.
    fn before_atomic(&mut self, event: &AccessEvent<'_>) {}

    fn overrun(&mut self, batch: &Batch, overrun: &Overrun<'_>) {}

    /// Lanes reach a barrier of any kind: memory, subgroup or workgroup.
    fn barrier(&mut self, batch: &Batch, site: SiteId, lanes: &Mask) {}

    /// Every batch of a workgroup has ended or waits at a workgroup barrier, and those that wait
    /// go on. `complete` says that all invocations are at the same one.
    fn release(&mut self, batch: &Batch, arrivals: &[Arrival], complete: bool) {}

    /// The SPIR-V instruction at `word` used an undefined value.
    fn undefined_use(
        &mut self,
        batch: &Batch,
        word: u32,
        how: ValueUse,
        from: Undefined,
        lanes: &Mask,
    ) {
    }

    /// In a checked kernel, an operation has given lanes an `Outside` or a `NotFinite` value, which
    /// may never matter. `operands` gives the bits of a lane's.
    fn undefined_made(
        &mut self,
        batch: &Batch,
        origin: Undefined,
        lanes: &Mask,
        operands: &dyn Fn(usize) -> [u64; 3],
    ) {
    }

    /// In a checked kernel, lanes break a rule whether or not they use the result. `operands` are
    /// those of the first.
    fn undefined_behaviour(
        &mut self,
        batch: &Batch,
        check: CheckId,
        lanes: &Mask,
        operands: [u64; 3],
    ) {
    }

    /// One lane runs a `debugPrintfEXT`, with the bits of its arguments.
    fn print(&mut self, batch: &Batch, site: SiteId, lane: usize, arguments: &[u64]) {}

    fn mark(&mut self, batch: &Batch, event: &MarkEvent<'_>) {}

    /// Lanes enter a block. Block 0 is reported for every workgroup, although it runs once.
    fn block(&mut self, batch: &Batch, block: BlockId, lanes: &Mask) {}

    /// Of the lanes at a block's conditional branch, `taken` take its first edge.
    fn branch(&mut self, batch: &Batch, block: BlockId, lanes: &Mask, taken: &Mask) {}

    /// In a tracing program, lanes have computed the comparison that gives `value`. `operands` gives
    /// the bits that a lane compared. One that block 0 holds is told once for a dispatch.
    fn comparison(
        &mut self,
        value: Value,
        lanes: &Mask,
        holds: &Mask,
        operands: &dyn Fn(usize) -> [u64; 2],
    ) {
    }
}
