//! What a model file says about a device.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    /// What `--device` calls it.
    pub name: String,
    pub description: String,
    pub vendor: String,
    pub evidence: Evidence,
    /// Where the numbers come from.
    pub sources: Vec<String>,
    /// The names that versions of Mesa's RADV have for the chip, as in `RADV_FORCE_FAMILY`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub radv_families: Vec<String>,
    pub limits: Limits,
    /// Absent in the models that only state what an API guarantees.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multiprocessor: Option<Multiprocessor>,
    /// The queues that were measured to differ from `multiprocessor.shared`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub queues: BTreeMap<Queue, SharedMemory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Measured,
    Documented,
}

/// The kind of queue that a dispatch is submitted to. OpenGL and WebGPU use the graphics queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Queue {
    #[default]
    Graphics,
    Compute,
    Cuda,
}

/// What a dispatch may ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub workgroup_size: [u32; 3],
    pub workgroup_invocations: u32,
    pub workgroup_count: [u32; 3],
    pub shared_bytes: u32,
}

/// One of the four [`Limits`], for its name in each API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Limit {
    WorkgroupSize,
    WorkgroupInvocations,
    WorkgroupCount,
    SharedBytes,
}

/// The unit that a workgroup lives on: an SM, a CU or WGP, an Xe-core or an Apple GPU core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Multiprocessor {
    /// How many the device has.
    pub count: u32,
    pub subgroup_size: u32,
    /// The sizes that a shader may choose between, where there are two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subgroup_sizes: Option<[u32; 2]>,
    pub max_subgroups: u32,
    pub max_workgroups: u32,
    /// `max_workgroups` counts barriers, and a workgroup of one subgroup needs none.
    #[serde(default)]
    pub workgroups_are_barriers: bool,
    /// Equal parts, each with its share of the registers. A subgroup lives in one of them.
    pub partitions: u32,
    /// 32-bit registers in all partitions together.
    pub registers: u32,
    /// An invocation's registers are rounded up to a multiple of this.
    pub register_granule: u32,
    /// The most that one invocation can have.
    pub max_registers: u32,
    /// Whose habits the estimate of registers follows.
    #[serde(default)]
    pub compiler: Compiler,
    /// Absent where they never run out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scalar_registers: Option<ScalarRegisters>,
    pub shared_banks: u32,
    pub shared: SharedMemory,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Compiler {
    #[default]
    Nvidia,
    /// ACO is the compiler of Mesa's RADV.
    AcoGcn,
    AcoRdna,
    AcoRdna4,
}

/// Registers that hold one value for a whole subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScalarRegisters {
    /// In all partitions together.
    pub count: u32,
    /// A subgroup's are rounded up to a multiple of this.
    pub granule: u32,
}

/// How a multiprocessor hands out its shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SharedMemory {
    pub bytes: u32,
    /// A workgroup's bytes are rounded up to a multiple of this.
    pub granule: u32,
    /// What the driver adds to each workgroup's bytes.
    #[serde(default)]
    pub reserved: u32,
    /// A workgroup's bytes are also rounded up to a power of two.
    #[serde(default)]
    pub power_of_two: bool,
}

/// The physical parameters of the timing model. Lanes are per multiprocessor and cycle.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    pub clock_ghz: f64,
    /// Lanes of instructions of any kind.
    pub issue_lanes: f64,
    pub float_lanes: f64,
    /// Integer arithmetic, comparisons and selects.
    pub integer_lanes: f64,
    /// Reciprocals, roots, transcendentals and conversions.
    pub special_lanes: f64,
    pub double_lanes: f64,

    /// From an arithmetic instruction to one that needs its result.
    pub arithmetic_latency_cycles: f64,
    pub branch_latency_cycles: f64,
    pub shared_latency_cycles: f64,
    pub l1_latency_cycles: f64,
    /// `cache` is the last-level cache, which all multiprocessors share.
    pub cache_latency_cycles: f64,
    pub memory_latency_cycles: f64,
    pub barrier_cycles: f64,
    pub barrier_cycles_per_subgroup: f64,
    /// What a workgroup's place is held for besides its code, and that for each subgroup.
    pub workgroup_cycles: f64,
    pub workgroup_cycles_per_subgroup: f64,

    /// The first-level cache's time to look up each 128-byte line of a request.
    pub line_cycles: f64,
    /// Shared memory's time for each pass of an atomic.
    pub shared_atomic_cycles: f64,
    /// Atomics on a buffer queue up by 128-byte line, and take this for each sector.
    pub atomic_ns: f64,

    /// How much data the last-level cache keeps for readers all over the device.
    pub cache_mib: f64,
    pub cache_gb_per_second: f64,
    pub memory_gb_per_second: f64,
    /// What a scattered sector costs in device memory's bandwidth.
    pub scattered_sector_bytes: f64,
    pub host_gb_per_second: f64,

    /// Between workgroup launches, across the device.
    pub launch_ns: f64,
    /// From a command to the next, where nothing orders them.
    pub command_us: f64,
    /// To start on an idle device, as after a barrier.
    pub drain_us: f64,
    /// The host's time to submit commands, and to wake up after a wait.
    pub submit_us: f64,
    pub wake_us: f64,

    /// How well the units work at the same time: their times combine as a norm with this
    /// exponent. At 1 they add up, and a large value leaves only the slowest.
    pub overlap: u32,

    // Files may leave out the rest.
    /// The share of the time that `overlap` hides which is lost all the same.
    #[serde(default)]
    pub interference: f64,
    /// The share of the latency which stays exposed if one workgroup with barriers fills a
    /// multiprocessor. Two expose half of that, and so on.
    #[serde(default)]
    pub phase_loss: f64,
    /// The first-level cache, which a multiprocessor's workgroups share.
    #[serde(default = "whole::<200>")]
    pub l1_kib: f64,
    /// The least that a request for one line takes of the last-level cache and of device memory.
    #[serde(default = "whole::<64>")]
    pub fetch_bytes: f64,
    /// A stored byte keeps the last-level cache busy as long as this many loaded ones.
    #[serde(default = "whole::<2>")]
    pub cache_store_cost: f64,
    /// Part of a buffer's sector takes as long to store as this many whole ones, unless the
    /// workgroup is a single subgroup.
    #[serde(default = "whole::<1>")]
    pub partial_store_cost: f64,
    /// The memory whose pages a multiprocessor has translated, and the cycles for any other address.
    #[serde(default = "whole::<7>")]
    pub translation_mib: f64,
    #[serde(default = "whole::<5>")]
    pub translation_cycles: f64,
    /// The time for each different address that a subgroup reads from uniforms or a constant table.
    #[serde(default = "whole::<2>")]
    pub constant_cycles: f64,
    /// The lines of a buffer whose atomics wait in one queue.
    #[serde(default = "count::<1>")]
    pub atomic_queue_lines: u32,

    /// The rows of an image that one 128-byte line covers: 1, 2, 4 or 8.
    #[serde(default = "count::<4>")]
    pub image_line_rows: u32,
    /// Lanes of bilinear samples and of image stores; and of texels that are read with no sampler.
    #[serde(default = "whole::<4>")]
    pub filter_lanes: f64,
    #[serde(default = "whole::<8>")]
    pub texel_lanes: f64,
    /// The sectors that the texture unit can read in a cycle.
    #[serde(default = "whole::<2>")]
    pub texture_sectors: f64,
    /// What the texture unit adds to the latency of a load.
    #[serde(default = "whole::<60>")]
    pub texture_latency_cycles: f64,
}

impl Timing {
    /// In seconds.
    pub fn cycle(&self) -> f64 {
        1e-9 / self.clock_ghz
    }
}

fn whole<const VALUE: u32>() -> f64 {
    VALUE.into()
}

fn count<const VALUE: u32>() -> u32 {
    VALUE
}

impl Device {
    /// A multiprocessor's shared memory as dispatches on `queue` find it.
    pub fn shared_memory(&self, queue: Queue) -> Option<SharedMemory> {
        Some(*self.queues.get(&queue).unwrap_or(&self.multiprocessor.as_ref()?.shared))
    }
}

impl Multiprocessor {
    /// As it is for subgroups of `size`, if it offers that size. It has as many places for them,
    /// and hands out registers in blocks of as many bytes.
    pub fn with_subgroup_size(self, size: u32) -> Self {
        if !self.subgroup_sizes.is_some_and(|sizes| sizes.contains(&size)) {
            return self;
        }
        let register_granule = (self.register_granule * self.subgroup_size / size).max(1);
        Self { subgroup_size: size, register_granule, ..self }
    }
}

impl Limit {
    pub const ALL: [Self; 4] =
        [Self::WorkgroupSize, Self::WorkgroupInvocations, Self::WorkgroupCount, Self::SharedBytes];

    pub fn opengl_name(self) -> &'static str {
        match self {
            Self::WorkgroupSize => "GL_MAX_COMPUTE_WORK_GROUP_SIZE",
            Self::WorkgroupInvocations => "GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS",
            Self::WorkgroupCount => "GL_MAX_COMPUTE_WORK_GROUP_COUNT",
            Self::SharedBytes => "GL_MAX_COMPUTE_SHARED_MEMORY_SIZE",
        }
    }

    pub fn vulkan_name(self) -> &'static str {
        match self {
            Self::WorkgroupSize => "maxComputeWorkGroupSize",
            Self::WorkgroupInvocations => "maxComputeWorkGroupInvocations",
            Self::WorkgroupCount => "maxComputeWorkGroupCount",
            Self::SharedBytes => "maxComputeSharedMemorySize",
        }
    }

    pub fn direct3d_name(self) -> &'static str {
        match self {
            Self::WorkgroupSize => "D3D12_CS_THREAD_GROUP_MAX_X/Y/Z",
            Self::WorkgroupInvocations => "D3D12_CS_THREAD_GROUP_MAX_THREADS_PER_GROUP",
            Self::WorkgroupCount => "D3D12_CS_DISPATCH_MAX_THREAD_GROUPS_PER_DIMENSION",
            Self::SharedBytes => "D3D12_CS_TGSM_REGISTER_COUNT",
        }
    }

    pub fn webgpu_name(self) -> &'static str {
        match self {
            Self::WorkgroupSize => "maxComputeWorkgroupSizeX/Y/Z",
            Self::WorkgroupInvocations => "maxComputeInvocationsPerWorkgroup",
            Self::WorkgroupCount => "maxComputeWorkgroupsPerDimension",
            Self::SharedBytes => "maxComputeWorkgroupStorageSize",
        }
    }
}

impl Limits {
    /// The limit's value, or its three values.
    pub fn get(&self, limit: Limit) -> &[u32] {
        match limit {
            Limit::WorkgroupSize => &self.workgroup_size,
            Limit::WorkgroupInvocations => std::slice::from_ref(&self.workgroup_invocations),
            Limit::WorkgroupCount => &self.workgroup_count,
            Limit::SharedBytes => std::slice::from_ref(&self.shared_bytes),
        }
    }
}

impl Queue {
    pub const ALL: [Self; 3] = [Self::Graphics, Self::Compute, Self::Cuda];

    pub fn name(self) -> &'static str {
        match self {
            Self::Graphics => "graphics",
            Self::Compute => "compute",
            Self::Cuda => "cuda",
        }
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Queue {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|queue| queue.name() == name);
        known.ok_or_else(|| "the queues are `graphics`, `compute` and `cuda`".to_owned())
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Measured => "measured",
            Self::Documented => "documented",
        })
    }
}
