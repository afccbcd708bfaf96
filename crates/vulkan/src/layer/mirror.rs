//! Copies what the driver holds into the tracker's allocations, for the engine to run on.

use std::ops::Range;
use std::sync::{Arc, Weak};

use ash::vk::{self, ImageAspectFlags as Aspect, ImageLayout as Layout};
use rustc_hash::FxHashMap;
use warpscope_commands::{Barrier, Command, ImageLayout, Step};
use warpscope_exec::ranges_used;
use warpscope_memory::{Allocation, AllocationId, BufferRange};

use super::device::{Device, Recording};
use super::mapped::Mapped;
use super::queues::DriverQueue;
use super::scratch::{Scratch, Staging, full_barrier};
use crate::tracker::image::{Image, Subresource};
use crate::tracker::{Result, unsupported};

/// A large buffer is copied in pieces of this size.
const PIECE_BYTES: u32 = 16 << 20;

/// A multiple of the size of every texel.
const ALIGNMENT: u64 = 48;

#[derive(Default)]
pub struct Mirror {
    states: FxHashMap<AllocationId, State>,
    /// At this many, those of freed allocations are dropped.
    next_sweep: usize,
    /// The ranges that are known to hold what the device does.
    fresh: FxHashMap<AllocationId, Vec<Range<u32>>>,
}

#[derive(Default)]
struct State {
    owner: Weak<Allocation>,
    /// Only commands can change it.
    is_hidden: bool,
    /// Of an image: the known layouts of its parts, which do not overlap.
    layouts: Vec<(Range<u32>, ImageLayout)>,
}

/// What one copy reads, and the bytes that it is for.
enum Piece {
    Buffer(vk::Buffer, u64, BufferRange),
    Image {
        image: vk::Image,
        part: Subresource,
        layout: Layout,
        aspects: Aspect,
        decoded: Option<vk::Format>,
    },
}

impl Piece {
    fn bytes(&self) -> &BufferRange {
        let (Self::Buffer(_, _, bytes) | Self::Image { part: Subresource { bytes, .. }, .. }) =
            self;
        bytes
    }
}

impl Mirror {
    pub fn add(&mut self, allocation: &Arc<Allocation>, is_hidden: bool) {
        if self.states.len() >= self.next_sweep {
            self.states.retain(|_, state| state.owner.strong_count() > 0);
            self.next_sweep = 2 * self.states.len() + 8;
        }
        let state = State { owner: Arc::downgrade(allocation), is_hidden, layouts: Vec::new() };
        self.states.entry(allocation.id()).or_insert(state);
    }

    /// Notes the layouts that a step sets, and the bytes that it may change.
    pub fn follow(&mut self, step: &Step) {
        match &step.command {
            Command::Barrier(Barrier::Vulkan(parts)) => {
                let changes = parts.iter().filter_map(|part| part.range.as_ref().zip(part.layouts));
                changes.for_each(|(range, [_, new])| self.set_layout(range, new));
            }
            Command::Layouts(uses) => {
                uses.iter()
                    .filter_map(|it| Some((&it.range, it.new?)))
                    .for_each(|(range, new)| self.set_layout(range, new));
            }
            command if !self.fresh.is_empty() => {
                ranges_used(command)
                    .iter()
                    .filter(|(_, writes)| *writes)
                    .for_each(|(range, _)| self.forget(range));
            }
            _ => {}
        }
    }

    fn set_layout(&mut self, range: &BufferRange, new: ImageLayout) {
        let Some(State { layouts, .. }) = self.states.get_mut(&range.allocation.id()) else {
            return;
        };
        let bytes = range.bytes();
        let overlapping = Vec::from_iter(
            layouts.extract_if(.., |(it, _)| it.start < bytes.end && bytes.start < it.end),
        );
        for (old, layout) in overlapping {
            let sides = [old.start..bytes.start, bytes.end..old.end].into_iter();
            layouts.extend(sides.filter(|side| !side.is_empty()).map(|side| (side, layout)));
        }
        layouts.push((bytes, new));
    }

    fn layout_at(&self, range: &BufferRange) -> Option<Layout> {
        let layouts = &self.states.get(&range.allocation.id())?.layouts;
        layouts
            .iter()
            .find(|(bytes, _)| bytes.contains(&range.offset))
            .map(|(_, it)| Layout::from_raw(it.0))
    }

    /// The range may no longer hold what the device does.
    pub fn forget(&mut self, range: &BufferRange) {
        if let Some(fresh) = self.fresh.get_mut(&range.allocation.id()) {
            fresh.retain(|it| it.end <= range.offset || range.bytes().end <= it.start);
        }
    }

    pub fn forget_all(&mut self) {
        self.fresh.clear();
    }

    /// Between batches, the host or another API may change any memory that it can reach.
    pub fn forget_reachable(&mut self) {
        let is_hidden =
            |id| self.states.get(&id).is_some_and(|it| it.is_hidden && it.owner.strong_count() > 0);
        self.fresh.retain(|id, _| is_hidden(*id));
    }

    /// Brings the ranges up to date. The device must be idle, and this queue be the one that will
    /// use them next.
    pub fn fetch<'a>(
        &mut self,
        (device, queue, scratch): (&Device, &DriverQueue, &mut Scratch),
        mapped: &Mapped,
        ranges: impl Iterator<Item = &'a BufferRange>,
    ) -> Result {
        // This also keeps other threads from destroying resources meanwhile.
        let (recording, mut pieces) = (device.recording(), Vec::new());
        let found = ranges.into_iter().try_for_each(|range| {
            let fresh = self.fresh.entry(range.allocation.id()).or_default();
            if fresh.iter().any(|it| it.start <= range.offset && range.bytes().end <= it.end) {
                return Ok(());
            }
            fresh.push(range.bytes());
            match recording.tracker.objects.image_in(range) {
                _ if mapped.copy_out(range) => {}
                Some(image) => pieces.extend(self.image_pieces(&recording, image, range)?),
                None => buffer_pieces(&recording, range, &mut pieces),
            }
            Ok(())
        });
        let can_blit = |piece: &Piece| {
            queue.can_draw || !matches!(piece, Piece::Image { decoded: Some(_), .. })
        };
        let result = found.and_then(|()| match pieces.iter().all(can_blit) {
            true => copy(device, queue, scratch, &pieces),
            false => unsupported("compressed textures on a queue that cannot draw"),
        });
        result.inspect_err(|_| self.forget_all())
    }

    fn image_pieces(
        &self,
        recording: &Recording,
        (handle, image): (vk::Image, &Image),
        range: &BufferRange,
    ) -> Result<Vec<Piece>> {
        if recording.unreadable.contains(&handle) || image.is_multisampled {
            return unsupported(format!("`{}`, an image that cannot be copied", image.memory.name));
        }
        // A part that was never given a layout holds nothing that a shader may read.
        let pieces = image.subresources(range)?.into_iter().filter_map(|part| {
            let layout = self
                .layout_at(&part.bytes)
                .filter(|it| !matches!(*it, Layout::UNDEFINED | Layout::PREINITIALIZED))?;
            let (aspects, decoded) = (
                barrier_aspects(image, part.layers.aspect_mask, layout),
                image.conversion.map(|it| it.to),
            );
            Some(Piece::Image { image: handle, part, layout, aspects, decoded })
        });
        Ok(pieces.collect())
    }
}

/// The aspects that change their layout together with this one.
fn barrier_aspects(image: &Image, own: Aspect, layout: Layout) -> Aspect {
    let of_one_aspect = Layout::DEPTH_ATTACHMENT_OPTIMAL..=Layout::STENCIL_READ_ONLY_OPTIMAL;
    match own {
        Aspect::DEPTH | Aspect::STENCIL if !of_one_aspect.contains(&layout) => image.aspects(),
        Aspect::PLANE_0 | Aspect::PLANE_1 | Aspect::PLANE_2 if !image.is_disjoint => Aspect::COLOR,
        _ => own,
    }
}

/// Bytes that lie in no buffer are the tracker's own, such as push constants, or have been freed.
fn buffer_pieces(recording: &Recording, range: &BufferRange, pieces: &mut Vec<Piece>) {
    let mut rest = range.within(range.bytes());
    while let Some(left) = rest {
        let Some((buffer, own)) = recording.tracker.objects.buffer_at(&left) else { return };
        let end = own.bytes().end.min(left.offset.saturating_add(PIECE_BYTES));
        pieces.extend(
            left.within(0..end)
                .map(|it| Piece::Buffer(buffer, (it.offset - own.offset).into(), it)),
        );
        rest = left.within(end..u32::MAX);
    }
}

fn copy(
    device: &Device,
    queue: &DriverQueue,
    scratch: &mut Scratch,
    mut pieces: &[Piece],
) -> Result {
    while let Some(first) = pieces.first() {
        let staging = scratch.staging(device, first.bytes().len.into())?;
        let offsets = pieces.iter().scan(0, |end: &mut u64, piece| {
            let start = end.next_multiple_of(ALIGNMENT);
            *end = start + u64::from(piece.bytes().len);
            (*end <= staging.len).then_some(start)
        });
        let (placed, commands) =
            (Vec::from_iter(pieces.iter().zip(offsets)), scratch.begin(device, queue.name.family)?);
        full_barrier(device, commands, &[]);
        for (piece, offset) in &placed {
            record(device, scratch, commands, piece, (staging, *offset))?;
        }
        full_barrier(device, commands, &[]);
        // SAFETY: the layer began it.
        unsafe { device.raw.end_command_buffer(commands) }?;
        queue.submit(device, &[commands], [&[], &[]], vk::Fence::null())?;
        queue.wait(device)?;
        for (piece, offset) in &placed {
            // SAFETY: the queue is idle.
            let (from, to) = (unsafe { &staging.bytes()[*offset as usize..] }, piece.bytes());
            to.allocation.write(to.offset as usize, &from[..to.len as usize]);
        }
        scratch.recycle(device)?;
        pieces = &pieces[placed.len()..];
    }
    Ok(())
}

fn transition(
    device: &Device,
    commands: vk::CommandBuffer,
    (image, layers): (vk::Image, vk::ImageSubresourceLayers),
    [old, new]: [Layout; 2],
) {
    let range = vk::ImageSubresourceRange {
        aspect_mask: layers.aspect_mask,
        base_mip_level: layers.mip_level,
        level_count: 1,
        base_array_layer: layers.base_array_layer,
        layer_count: 1,
    };
    let barrier = vk::ImageMemoryBarrier::default()
        .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
        .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .image(image)
        .subresource_range(range);
    if old != new {
        full_barrier(device, commands, &[barrier.old_layout(old).new_layout(new)]);
    }
}

fn record(
    device: &Device,
    scratch: &mut Scratch,
    commands: vk::CommandBuffer,
    piece: &Piece,
    (to, offset): (Staging, u64),
) -> Result {
    let (image, part, layout, aspects, decoded) = match *piece {
        Piece::Image { image, ref part, layout, aspects, decoded } => {
            (image, part, layout, aspects, decoded)
        }
        Piece::Buffer(buffer, src_offset, ref bytes) => {
            let region = vk::BufferCopy { src_offset, dst_offset: offset, size: bytes.len.into() };
            // SAFETY: the range lies in both buffers, and the source has the usage.
            unsafe { device.raw.cmd_copy_buffer(commands, buffer, to.buffer, &[region]) };
            return Ok(());
        }
    };
    let readable = if layout == Layout::GENERAL { layout } else { Layout::TRANSFER_SRC_OPTIMAL };
    let (moved, mut source) =
        ((image, part.layers.aspect_mask(aspects)), (image, part.layers, readable));
    transition(device, commands, moved, [layout, readable]);
    if let Some(format) = decoded {
        let layers =
            vk::ImageSubresourceLayers::default().aspect_mask(Aspect::COLOR).layer_count(1);
        let (plain, vk::Extent3D { width, height, depth }) =
            (scratch.image(device, format, part.extent)?, part.extent);
        let corners = [
            vk::Offset3D::default(),
            vk::Offset3D { x: width as i32, y: height as i32, z: depth as i32 },
        ];
        let blit = vk::ImageBlit {
            src_subresource: part.layers,
            src_offsets: corners,
            dst_subresource: layers,
            dst_offsets: corners,
        };
        transition(device, commands, (plain, layers), [Layout::UNDEFINED, Layout::GENERAL]);
        // SAFETY: both images have this extent and the usage, and the queue can draw.
        unsafe {
            device.raw.cmd_blit_image(
                commands,
                image,
                readable,
                plain,
                Layout::GENERAL,
                &[blit],
                vk::Filter::NEAREST,
            )
        };
        full_barrier(device, commands, &[]);
        source = (plain, layers, Layout::GENERAL);
    }
    let region = vk::BufferImageCopy::default()
        .buffer_offset(offset)
        .image_subresource(source.1)
        .image_extent(part.extent);
    // SAFETY: the buffer has room for the subresource, which is in this layout and has the usage.
    unsafe {
        device.raw.cmd_copy_image_to_buffer(commands, source.0, source.2, to.buffer, &[region])
    };
    transition(device, commands, moved, [readable, layout]);
    Ok(())
}
