//! Barriers and events.

use ash::vk;
use warpscope_commands::{Accesses, Barrier, Command, Dependency, ImageLayout, Stages, Transition};

use super::{Operation, Recorder};
use crate::tracker::Result;
use crate::tracker::buffer::BufferPart;
use crate::tracker::memory::layout;

/// From here on, the numbers of queue families mean none, or one outside the program.
const SPECIAL_FAMILIES: u32 = vk::QUEUE_FAMILY_FOREIGN_EXT;

/// One memory, buffer or image barrier, of either generation.
pub struct BarrierPart {
    /// The source's and the destination's.
    stages: [u64; 2],
    access: [u64; 2],
    families: [u32; 2],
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
        let all = $memory.iter().map(|$it| parts!($it, $stages, [0; 2], Memory::All));
        let buffers = $buffers.iter().map(|$it| {
            let part = BufferPart { buffer: $it.buffer, offset: $it.offset, len: $it.size };
            let families = [$it.src_queue_family_index, $it.dst_queue_family_index];
            parts!($it, $stages, families, Memory::Buffer(part))
        });
        let images = $images.iter().map(|$it| {
            let (range, layouts) = ($it.subresource_range, [$it.old_layout, $it.new_layout]);
            let families = [$it.src_queue_family_index, $it.dst_queue_family_index];
            parts!($it, $stages, families, Memory::Image { image: $it.image, range, layouts })
        });
        all.chain(buffers).chain(images).collect()
    }};
    ($it:ident, $stages:expr, $families:expr, $memory:expr) => {
        BarrierPart {
            stages: $stages.map(|stages| stages.as_raw().into()),
            access: [$it.src_access_mask, $it.dst_access_mask].map(|it| it.as_raw().into()),
            families: $families,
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
    pub fn pipeline_barrier(&mut self, parts: &[BarrierPart]) -> Result {
        let dependencies = self.dependencies(parts)?;
        self.add(Command::Barrier(Barrier::Vulkan(dependencies)));
        Ok(())
    }

    /// Each event has barriers of its own.
    pub fn wait_events2(&mut self, waits: &[(vk::Event, Vec<BarrierPart>)]) -> Result {
        let waits = waits.iter().map(|(event, parts)| Ok((*event, self.dependencies(parts)?)));
        let (waits, origin) = (waits.collect::<Result<_>>()?, self.origin());
        self.push(Operation::WaitEvents(origin, waits))
    }

    /// The barriers follow all the events.
    pub fn wait_events(&mut self, events: &[vk::Event], parts: &[BarrierPart]) -> Result {
        let (mut dependencies, mut waits) = (self.dependencies(parts)?, Vec::new());
        for event in events {
            waits.push((*event, dependencies.clone()));
            // A transition or a transfer happens once, after all the events.
            for part in &mut dependencies {
                (part.transition, part.layouts, part.families) = (None, None, None);
            }
        }
        let origin = self.origin();
        self.push(Operation::WaitEvents(origin, waits))
    }

    fn dependencies(&self, parts: &[BarrierPart]) -> Result<Vec<Dependency>> {
        let mut all = Vec::new();
        for &BarrierPart { stages, access, families: [from, to], ref memory } in parts {
            let side = |side: usize| {
                (Stages::from_bits_retain(stages[side]), Accesses::from_bits_retain(access[side]))
            };
            let families = (from != to && from.max(to) < SPECIAL_FAMILIES).then_some([from, to]);
            let global = Dependency { families, ..Dependency::new(side(0), side(1)) };
            match *memory {
                Memory::All => all.push(global),
                Memory::Buffer(BufferPart { buffer, offset, len }) => {
                    let range = Some(self.objects.buffer_range(buffer, offset, len)?);
                    all.push(Dependency { range, ..global });
                }
                Memory::Image { image, range, layouts: [old, new] } => {
                    let image = self.objects.images.get(image)?;
                    let comes_from_outside =
                        from != to && from >= SPECIAL_FAMILIES && image.is_shared;
                    let keeps = self.objects.settings.is_wgpu || comes_from_outside;
                    let discards = old == vk::ImageLayout::UNDEFINED && !keeps;
                    let effect = if discards { Transition::Discard } else { Transition::Preserve };
                    let transition = (old != new).then_some(effect);
                    // Equal layouts change nothing, and need not be the image's.
                    let expected = transition.map(|_| old);
                    // Each level's layers lie apart from the next level's.
                    for used in image.layout_uses(&range, expected, None)? {
                        let old = used.expected.unwrap_or(ImageLayout::UNDEFINED);
                        let (range, layouts) =
                            (Some(used.range), expected.map(|_| [old, layout(new)]));
                        all.push(Dependency { range, transition, layouts, ..global.clone() });
                    }
                }
            }
        }
        Ok(all)
    }
}
