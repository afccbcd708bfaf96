//! All that a batch needs to stop at any instruction and go on later.

use warpscope_kernel::{Geometry, SiteId};
use warpscope_lanes::{IndexSummary, Registers};

use crate::code::Code;
use crate::paths::{Path, Paths};
use crate::undefined::Taints;
use crate::{Batch, Mask};

/// Why a batch gave up its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    /// It can go on.
    Ready,
    Barrier(SiteId),
    /// It is going round in circles in a waiting loop, and will until memory changes.
    Spinning,
    /// It has gone round a waiting loop many times, so others should have a turn.
    Idle,
    Ended,
    /// The dispatch must stop. It was at the SPIR-V instruction at this offset.
    OutOfSteps(u32),
}

/// The state at the end of one pass of a waiting loop. If it comes round again, the loop spins.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Lap {
    /// The index in `Facts::waiting_loops`.
    pub wait: usize,
    pub state: u64,
    pub lanes: Mask,
    /// The fingerprint of memory.
    pub memory: u64,
}

/// What a batch has done in a waiting loop since it entered it.
#[derive(Clone, Copy)]
pub(crate) struct Laps {
    /// The lap with which later ones are compared.
    pub checkpoint: Lap,
    /// How many have ended since memory last changed, and in all.
    pub idle: u32,
    pub count: u32,
}

#[derive(Clone)]
pub(crate) struct BatchState {
    pub identity: Batch,
    pub registers: Registers,
    pub summaries: Vec<IndexSummary>,
    pub taints: Taints,
    /// The lanes that are invocations.
    pub all: Mask,
    pub pause: Pause,
    pub current: Path,
    /// The instruction of the current block to go on with, or `None` to enter the block.
    pub next: Option<usize>,
    /// `next` counts among the compiled instructions.
    pub in_compiled: bool,
    /// It runs only the lanes that a region's machine code has left.
    pub stops_at_region_end: bool,
    /// The other lanes.
    pub parked: Paths,
    /// By waiting loop.
    pub laps: Vec<Option<Laps>>,
    /// A lap that came round again. The batch spins for as long as memory is as it was then.
    pub spun: Option<Lap>,
}

impl BatchState {
    pub fn new(code: &Code, identity: Batch, waiting_loops: usize) -> Self {
        Self {
            identity,
            registers: code.slots.registers(),
            summaries: vec![IndexSummary::UNKNOWN; code.summaries()],
            taints: Taints::default(),
            all: Mask::NONE,
            pause: Pause::Ended,
            current: Path { block: 0, lanes: Mask::NONE },
            next: None,
            in_compiled: false,
            stops_at_region_end: false,
            parked: Paths::default(),
            laps: vec![None; waiting_loops],
            spun: None,
        }
    }

    /// The lanes that are invocations when the batch holds this many workgroups.
    pub fn invocations(&self, geometry: &Geometry, groups: u32) -> Mask {
        let Geometry { stride, invocations, lanes_per_batch, .. } = *geometry;
        let range = |start: u32, end: u32| Mask::range(start as usize..end as usize);
        if geometry.groups_per_batch == 1 {
            range(0, lanes_per_batch.min(invocations - self.identity.first_lane))
        } else if stride == invocations {
            range(0, groups * stride)
        } else {
            let starts = (0..groups).map(|group| group * stride);
            starts.fold(Mask::NONE, |all, start| all | range(start, start + invocations))
        }
    }

    /// Moves the lanes that wait behind the running ones to a batch of their own, if there are any.
    pub fn split_off_parked(&mut self) -> Option<Self> {
        let current = self.parked.take_up_to(u32::MAX)?;
        let parked = std::mem::take(&mut self.parked);
        let all = std::mem::replace(&mut self.all, self.current.lanes) & !self.current.lanes;
        let (pause, laps) = (Pause::Ready, vec![None; self.laps.len()]);
        Some(Self { all, current, parked, pause, laps, next: None, spun: None, ..self.clone() })
    }

    /// The path to run next, given one that was parked and is no later than `own`.
    #[inline(always)]
    pub fn earlier_of(&mut self, mut parked: Path, own: Path) -> Path {
        if parked.block == own.block {
            parked.lanes |= own.lanes;
        } else {
            self.parked.park(own);
        }
        parked
    }
}
