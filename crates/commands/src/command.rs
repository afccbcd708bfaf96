//! The commands of a device's queues.

use std::sync::Arc;

use warpscope_memory::{Addressable, Allocation, BufferRange, Descriptor};
use warpscope_shader::Shader;

use crate::{Barrier, DrawAccess, LayoutUse, NewResource, Signal};

/// A command, with where it came from.
#[derive(Clone, Debug)]
pub struct Step {
    pub command: Command,
    pub origin: Origin,
}

/// How a report names a step or an API call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// Such as ``step 3 (dispatch `rows`)`` or `glDispatchCompute`. Repeats of a step share it.
    pub label: String,
    /// The job, script or program source file, and the line in it.
    pub place: Option<(String, u32)>,
}

#[derive(Clone, Debug)]
pub enum Command {
    Dispatch(Dispatch),
    /// A copy on the device. Each region's two ranges have the same length.
    Copy {
        from: Holder,
        to: Holder,
        regions: Vec<(BufferRange, BufferRange)>,
    },
    /// Repeats `pattern` over the range on the device: a fill, a clear or an inline update.
    Fill {
        holder: Holder,
        range: BufferRange,
        pattern: Vec<u8>,
    },
    /// The host writes, through a mapping or through an API call.
    HostWrite {
        holder: Holder,
        range: BufferRange,
        bytes: Vec<u8>,
        path: HostPath,
    },
    /// The host reads. The bytes that it sees are the run's next readback.
    HostRead {
        holder: Holder,
        range: BufferRange,
        path: HostPath,
    },
    /// A draw uses these ranges. Nothing is drawn.
    Draw(Vec<DrawAccess>),
    Barrier(Barrier),
    Signal(Signal),
    /// The steps that follow go to this queue. Only semaphores and the host order two queues.
    Queue(DeviceQueue),
    Resource(NewResource),
    /// The layouts that the next command expects, or changes of layout that order nothing.
    Layouts(Vec<LayoutUse>),
    /// Submits the commands so far, without waiting.
    Flush,
    /// Submits the queue's commands so far, and the host waits for them.
    Finish,
    /// Submits the commands so far, with a fence that signals when they are done.
    SignalFence(String),
    /// The host waits for the fence, or for the [`Signal`], of this name.
    WaitFence(String),
}

/// What kind of object holds a range. OpenGL's barrier bits depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    Buffer,
    Image,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HostPath {
    /// A call such as `glGetBufferSubData`, for which the driver waits.
    Api,
    /// A persistent mapping, so nothing waits on the host's behalf.
    Mapped { coherent: bool },
}

/// One of a Vulkan device's queues. Its name tells it from the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceQueue {
    pub name: Arc<str>,
    pub family: u32,
}

#[derive(Clone, Debug)]
pub struct Dispatch {
    pub shader: Arc<Shader>,
    pub groups: Groups,
    /// The id of the first workgroup, as in `vkCmdDispatchBase`.
    pub base_group: [u32; 3],
    /// The descriptors of each resource in the shader's reflection, in that order.
    /// An unused resource may have none.
    pub bindings: Vec<Vec<Descriptor>>,
    /// What the shader may reach through device addresses.
    pub addressable: Vec<Addressable>,
    /// A subgroup size that the program requires.
    pub subgroup_size: Option<u32>,
    /// The program enabled robust buffer access, which keeps an overrun inside the buffer.
    pub robust: bool,
    /// It enabled Vulkan's `robustBufferAccess2`, under which an overrun reads zero or is dropped.
    pub robust2: bool,
    /// It enabled Vulkan's `robustImageAccess`, which promises the same for images.
    pub robust_images: bool,
}

#[derive(Clone, Debug)]
pub enum Groups {
    Direct([u32; 3]),
    /// Three `u32` counts, read when the dispatch starts.
    Indirect(BufferRange),
}

impl Dispatch {
    pub fn new(shader: Arc<Shader>, groups: Groups, bindings: Vec<Vec<Descriptor>>) -> Self {
        Self {
            shader,
            groups,
            base_group: [0; 3],
            bindings,
            addressable: Vec::new(),
            subgroup_size: None,
            robust: false,
            robust2: false,
            robust_images: false,
        }
    }

    /// The ranges that it may reach through device addresses.
    pub fn addressed(&self) -> impl Iterator<Item = &BufferRange> {
        self.addressable.iter().map(|buffer| &buffer.range)
    }

    /// Every range that the shader can reach, with each level of an image as one.
    pub fn ranges(&self) -> impl Iterator<Item = &BufferRange> {
        self.bindings.iter().flatten().flat_map(ranges_of).chain(self.addressed())
    }

    /// Those of [`Self::ranges`] that it does not declare read-only.
    pub fn writable_ranges(&self) -> impl Iterator<Item = &BufferRange> {
        let resources = self.shader.reflection.resources.iter().zip(&self.bindings);
        let writable = resources.filter(|(resource, _)| !resource.read_only);
        writable.flat_map(|(_, bound)| bound).flat_map(ranges_of).chain(self.addressed())
    }

    /// Every allocation that the shader can reach, possibly more than once.
    pub fn allocations(&self) -> impl Iterator<Item = &Arc<Allocation>> {
        self.ranges().map(|range| &range.allocation)
    }
}

/// The bytes that a shader can reach through it.
pub fn ranges_of(descriptor: &Descriptor) -> impl Iterator<Item = &BufferRange> {
    let (buffer, levels) = match descriptor {
        Descriptor::Buffer(range) => (Some(range), &[][..]),
        Descriptor::Image(view) | Descriptor::Combined(view, _) => (None, &view.levels[..]),
        Descriptor::Sampler(_) => (None, &[][..]),
    };
    buffer.into_iter().chain(levels.iter().map(|level| &level.bytes))
}
