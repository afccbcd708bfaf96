//! What a profile says, as data. Counts are exact unless a dispatch was sampled; registers and
//! times are estimates.

use std::sync::Arc;

use warpscope_device::{Calculator, Device, Footprint, Occupancy, Queue};
use warpscope_shader::{Location, Shader};

use crate::{Allocation, SubgroupMap, Timeline};

#[derive(Clone, Debug)]
pub struct Profile {
    pub device: Device,
    pub queue: Queue,
    pub calculator: Calculator,
    /// From the first submission until the device is done.
    pub predicted_seconds: f64,
    /// In the order in which they ran.
    pub dispatches: Vec<DispatchProfile>,
    /// The dispatches of each shader taken together, in order of first use.
    pub shaders: Vec<ShaderProfile>,
    pub timeline: Timeline,
    /// The largest saving first.
    pub advice: Vec<Advice>,
}

#[derive(Clone, Debug)]
pub struct DispatchProfile {
    /// The step's label.
    pub label: String,
    /// An index into [`Profile::shaders`].
    pub shader: usize,
    pub groups: [u32; 3],
    pub start_seconds: f64,
    pub end_seconds: f64,
    pub work: Work,
}

#[derive(Clone, Debug)]
pub struct ShaderProfile {
    pub shader: Arc<Shader>,
    pub map: SubgroupMap,
    pub footprint: Footprint,
    pub allocation: Allocation,
    pub occupancy: Occupancy,
    pub dispatches: u64,
    /// The sum of its dispatches' times, as if none overlapped.
    pub seconds: f64,
    pub work: Work,
}

/// What one dispatch did, or several of one shader.
#[derive(Clone, Debug)]
pub struct Work {
    pub workgroups: u64,
    /// Fewer than `workgroups` where it was sampled. Counts are then scaled up.
    pub workgroups_run: u64,
    /// The share of lanes active in the subgroups that ran code, weighted by instructions.
    pub lane_utilization: f64,
    /// The time that each limit would take by itself, the longest first.
    pub bounds: Vec<(Bottleneck, f64)>,
    /// By file and line. Code with no source has one entry for each SPIR-V instruction.
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bottleneck {
    LaunchRate,
    Issue,
    Latency,
    /// Of device memory or of the last-level cache.
    Bandwidth,
    /// Of shared memory and the first-level cache.
    LocalBandwidth,
    BankConflicts,
    /// Filtering, and moving texels.
    Textures,
    Atomics,
}

#[derive(Clone, Debug)]
pub struct Line {
    /// Of the line's first instruction.
    pub location: Location,
    /// The part of the predicted time that is due to this line.
    pub seconds: f64,
    pub lane_utilization: f64,
    /// How often a subgroup had work here, and how often one was skipped whole. A workgroup's
    /// subgroups count once each time that it passes the line, and once if it never does.
    pub active_subgroups: u64,
    pub skipped_subgroups: u64,
    /// The invocations of one workgroup that ran it together, as bits by local index.
    pub example_lanes: Vec<u64>,
    pub accesses: Vec<AccessProfile>,
    pub branches: Vec<Branch>,
    pub barriers: Vec<BarrierWait>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Shared,
    Buffer,
    Image,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store,
    Atomic,
}

/// A request is one subgroup's execution of the access. The figures are means over requests.
#[derive(Clone, Debug)]
pub struct AccessProfile {
    pub location: Location,
    /// The variable's name.
    pub name: String,
    pub memory: Memory,
    pub operation: Operation,
    pub requests: u64,
    /// In buffers and images: the 32-byte sectors touched, and the fewest that could hold the data.
    pub sectors_per_request: Option<f64>,
    pub ideal_sectors_per_request: Option<f64>,
    /// In shared memory: how many times as many passes it takes as it would with no conflict.
    pub bank_conflict_ways: Option<f64>,
    /// For atomics: the most lanes that name one address.
    pub atomic_contention: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub location: Location,
    /// How often a subgroup reached it, and how often its lanes went different ways.
    pub executions: u64,
    pub divergent: u64,
    /// Its sides are so short that a compiler would run both and select; it is costed so.
    pub becomes_select: bool,
}

#[derive(Clone, Debug)]
pub struct BarrierWait {
    pub location: Location,
    /// How often a workgroup passed it.
    pub executions: u64,
    /// The mean time for which a subgroup waits here for the slowest, at each pass.
    pub wait_seconds: f64,
    /// That waiting as a share of the life of all subgroups.
    pub wait_share: f64,
}

/// Something worth fixing. Code in its texts stands between backticks.
#[derive(Clone, Debug)]
pub struct Advice {
    pub topic: Topic,
    /// One line, with no full stop.
    pub message: String,
    pub help: String,
    pub location: Option<Location>,
    pub saving_seconds: f64,
    /// The saving is what a replay of the recorded workgroups with this very fix shows. Otherwise
    /// it is what the model gives with the cause taken away.
    pub is_replayed: bool,
}

/// The page of the manual that explains a piece of advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Warps,
    Divergence,
    Memory,
    Occupancy,
    Timeline,
}

impl Work {
    pub fn bottleneck(&self) -> Bottleneck {
        self.bounds.first().map_or(Bottleneck::Latency, |(bottleneck, _)| *bottleneck)
    }

    pub fn sampled(&self) -> bool {
        self.workgroups_run < self.workgroups
    }
}

impl Line {
    pub fn bank_conflict_ways(&self) -> Option<f64> {
        self.worst(|access| access.bank_conflict_ways)
    }

    pub fn sectors_per_request(&self) -> Option<f64> {
        self.worst(|access| access.sectors_per_request)
    }

    pub fn atomic_contention(&self) -> Option<f64> {
        self.worst(|access| access.atomic_contention)
    }

    fn worst(&self, figure: impl Fn(&AccessProfile) -> Option<f64>) -> Option<f64> {
        self.accesses.iter().filter_map(figure).reduce(f64::max)
    }
}

impl Bottleneck {
    pub fn name(self) -> &'static str {
        match self {
            Self::LaunchRate => "launch-rate",
            Self::Issue => "issue",
            Self::Latency => "latency",
            Self::Bandwidth => "bandwidth",
            Self::LocalBandwidth => "local-bandwidth",
            Self::BankConflicts => "bank-conflicts",
            Self::Textures => "textures",
            Self::Atomics => "atomics",
        }
    }

    /// Completes "bound by".
    pub fn description(self) -> &'static str {
        match self {
            Self::LaunchRate => "the launch rate",
            Self::Issue => "instruction issue",
            Self::Latency => "latency",
            Self::Bandwidth => "memory bandwidth",
            Self::LocalBandwidth => "shared-memory and L1 bandwidth",
            Self::BankConflicts => "bank conflicts",
            Self::Textures => "the texture units",
            Self::Atomics => "atomics",
        }
    }
}

impl Memory {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Buffer => "buffer",
            Self::Image => "image",
        }
    }
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Atomic => "atomic",
        }
    }
}

impl Topic {
    /// As `warpscope explain` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Warps => "warps",
            Self::Divergence => "divergence",
            Self::Memory => "memory",
            Self::Occupancy => "occupancy",
            Self::Timeline => "timeline",
        }
    }
}
