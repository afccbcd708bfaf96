//! Barriers and events.

use ash::vk;
use warpscope_commands::{Accesses, Barrier, Command, Dependency, Stages, Transition};

use super::{Operation, Recorder};
use crate::tracker::Result;
use crate::tracker::buffer::BufferPart;

/// One memory, buffer or image barrier, of either generation.
pub struct BarrierPart {
    /// The source's and the destination's.
    stages: [u64; 2],
    access: [u64; 2],
    memory: Memory,
}

enum Memory {
    All,
    Buffer(BufferPart),
    Image { image: vk::Image, range: vk::ImageSubresourceRange, layouts: [vk::ImageLayout; 2] },
}

/// The parts of a call's three arrays, which have the same fields in both generations.
macro_rules! parts {
    ($memory:ident, $buffers:ident, $images:ident, |$it:ident| $stages:expr) => {{
        let all = $memory.iter().map(|$it| parts!($it, $stages, Memory::All));
        let buffers = $buffers.iter().map(|$it| {
            let part = BufferPart { buffer: $it.buffer, offset: $it.offset, len: $it.size };
            parts!($it, $stages, Memory::Buffer(part))
        });
        let images = $images.iter().map(|$it| {
            let (range, layouts) = ($it.subresource_range, [$it.old_layout, $it.new_layout]);
            parts!($it, $stages, Memory::Image { image: $it.image, range, layouts })
        });
        all.chain(buffers).chain(images).collect()
    }};
    ($it:ident, $stages:expr, $memory:expr) => {
        BarrierPart {
            stages: $stages.map(|stages| stages.as_raw().into()),
            access: [$it.src_access_mask, $it.dst_access_mask].map(|it| it.as_raw().into()),
            memory: $memory,
        }
    };
}

impl BarrierPart {
    /// From a call in the form before synchronization2.
    pub fn legacy(
        stages: [vk::PipelineStageFlags; 2],
        memory: &[vk::MemoryBarrier],
        buffers: &[vk::BufferMemoryBarrier],
        images: &[vk::ImageMemoryBarrier],
    ) -> Vec<Self> {
        // Its stages are ordered even if it names no memory.
        let no_access = [vk::MemoryBarrier::default()];
        let is_empty = memory.is_empty() && buffers.is_empty() && images.is_empty();
        let memory = if is_empty { &no_access } else { memory };
        parts!(memory, buffers, images, |it| stages)
    }

    pub fn all(
        memory: &[vk::MemoryBarrier2],
        buffers: &[vk::BufferMemoryBarrier2],
        images: &[vk::ImageMemoryBarrier2],
    ) -> Vec<Self> {
        parts!(memory, buffers, images, |it| [it.src_stage_mask, it.dst_stage_mask])
    }

    pub fn source_stages(&self) -> Stages {
        Stages::from_bits_retain(self.stages[0])
    }
}

impl Recorder<'_> {
    pub fn pipeline_barrier(&mut self, call: &str, parts: &[BarrierPart]) -> Result {
        let dependencies = self.dependencies(call, parts)?;
        self.add(call, Command::Barrier(Barrier::Vulkan(dependencies)));
        Ok(())
    }

    /// Each event has barriers of its own.
    pub fn wait_events2(&mut self, waits: &[(vk::Event, Vec<BarrierPart>)]) -> Result {
        const CALL: &str = "vkCmdWaitEvents2";
        let waits =
            waits.iter().map(|(event, parts)| Ok((*event, self.dependencies(CALL, parts)?)));
        let waits = waits.collect::<Result<_>>()?;
        self.push(Operation::WaitEvents(self.label(CALL), waits));
        Ok(())
    }

    /// The barriers follow all the events.
    pub fn wait_events(&mut self, events: &[vk::Event], parts: &[BarrierPart]) -> Result {
        const CALL: &str = "vkCmdWaitEvents";
        let mut dependencies = self.dependencies(CALL, parts)?;
        // A dependency follows one signal, so a transition that follows several cannot be judged.
        if events.len() > 1 {
            dependencies.iter_mut().for_each(|dependency| dependency.transition = None);
        }
        let waits = events.iter().map(|event| (*event, dependencies.clone()));
        self.push(Operation::WaitEvents(self.label(CALL), waits.collect()));
        Ok(())
    }

    fn dependencies(&mut self, call: &str, parts: &[BarrierPart]) -> Result<Vec<Dependency>> {
        let mut all = Vec::new();
        for BarrierPart { stages, access, memory } in parts {
            let side = |side: usize| {
                (Stages::from_bits_retain(stages[side]), Accesses::from_bits_retain(access[side]))
            };
            let global = Dependency::new(side(0), side(1));
            match *memory {
                Memory::All => all.push(global),
                Memory::Buffer(BufferPart { buffer, offset, len }) => {
                    let range = Some(self.objects.buffer_range(buffer, offset, len)?);
                    all.push(Dependency { range, ..global });
                }
                Memory::Image { image, range, layouts: [old, new] } => {
                    let discards =
                        old == vk::ImageLayout::UNDEFINED && !self.objects.settings.is_wgpu;
                    let effect = if discards { Transition::Discard } else { Transition::Preserve };
                    let transition = (old != new).then_some(effect);
                    if transition.is_some() {
                        self.expect_layout(call, (image, range), old, Some(new));
                    }
                    // Each level's layers lie apart from the next level's.
                    for level in self.objects.images.get(image)?.levels(&range)? {
                        all.push(Dependency {
                            range: Some(level.bytes),
                            transition,
                            ..global.clone()
                        });
                    }
                }
            }
        }
        Ok(all)
    }
}
