//! Draws, as the memory that they use. Only what a dispatch could race with is kept.

use std::ops::Range;

use ash::vk::{self, DescriptorType as Type};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpscope_commands::{Command, DrawAccess, DrawUse, LayoutUse, Origin, Stages, Step};
use warpscope_memory::BufferRange;

use super::bound::{Bound, BoundSet, set_in};
use super::{Recorded, Recorder};
use crate::tracker::buffer::BufferPart;
use crate::tracker::descriptor::{Contents, Source};
use crate::tracker::graphics::BindingUse;
use crate::tracker::{Objects, Result};

/// Far above any device's limit.
const MAX_VERTEX_BINDINGS: usize = 1 << 10;

/// The bound vertex and index buffers, of those that a dispatch can write.
#[derive(Default)]
pub struct VertexInput {
    /// By binding, with the stride if a command set it.
    vertices: Vec<Option<(BufferPart, Option<u64>)>>,
    /// With the bytes of one index.
    indices: Option<(BufferPart, u64)>,
}

/// The first and the count, of each that is known on the host.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub vertices: Option<[u32; 2]>,
    pub instances: Option<[u32; 2]>,
    pub indices: Option<[u32; 2]>,
    pub is_indexed: bool,
    /// Mesh shaders take no vertex input.
    pub is_mesh: bool,
}

/// What a draw reads by itself, apart from its shaders. It has no counted reference to its memory,
/// since a frame has thousands.
#[derive(Clone, Copy)]
struct Input {
    how: DrawUse,
    part: BufferPart,
    is_guess: bool,
}

type Inputs = SmallVec<[Input; 4]>;

/// A run of draws that one place in the program recorded.
#[derive(Clone)]
pub struct Draws {
    call: (&'static str, usize),
    origin: Origin,
    inputs: Vec<Input>,
    /// The position of the last input of each kind, which the next one often continues.
    latest: FxHashMap<(DrawUse, vk::Buffer, bool), usize>,
    /// Each pipeline with where its sets lie in `sets`. One list spares an allocation for each draw.
    shaders: Vec<(vk::Pipeline, Range<usize>)>,
    sets: Vec<Option<BoundSet>>,
}

/// The part of a buffer that holds some elements, or else all of it as a guess.
fn elements(how: DrawUse, all: BufferPart, stride: u64, run: Option<[u32; 2]>) -> Option<Input> {
    let Some([first, count]) = run.filter(|_| stride > 0).map(|run| run.map(u64::from)) else {
        return Some(Input { how, part: all, is_guess: true });
    };
    let [start, end] = [first, first + count].map(|at| at.saturating_mul(stride).min(all.len));
    let part = BufferPart { offset: all.offset + start, len: end - start, ..all };
    (start < end).then_some(Input { how, part, is_guess: false })
}

impl Objects {
    /// With its length in bytes. `None` if no dispatch can write the buffer.
    fn computed_part(&self, part: BufferPart) -> Option<BufferPart> {
        let buffer = self.buffers.get(part.buffer).ok().filter(|it| it.memory.is_storage)?;
        Some(BufferPart {
            len: part.len.min(buffer.memory.bytes.checked_sub(part.offset)?),
            ..part
        })
    }

    /// `None` if no dispatch can write the buffer.
    fn computed_range(&self, part: BufferPart) -> Option<BufferRange> {
        self.buffers.get(part.buffer).ok().filter(|it| it.memory.is_storage)?;
        self.buffer_range(part.buffer, part.offset, part.len).ok()
    }
}

impl Recorder<'_> {
    /// The last two arrays may be empty.
    pub fn bind_vertices(
        &mut self,
        first: u32,
        (buffers, offsets): (&[vk::Buffer], &[u64]),
        sizes: &[u64],
        strides: &[u64],
    ) -> Result {
        let (all, first) = (&mut self.recording.input.vertices, first as usize);
        all.resize(all.len().max(first + buffers.len()).min(MAX_VERTEX_BINDINGS), None);
        let given = buffers.iter().zip(offsets).enumerate();
        for (slot, (at, (&buffer, &offset))) in all.iter_mut().skip(first).zip(given) {
            let len = sizes.get(at).copied().unwrap_or(vk::WHOLE_SIZE);
            let part = self.objects.computed_part(BufferPart { buffer, offset, len });
            *slot = part.map(|part| (part, strides.get(at).copied()));
        }
        Ok(())
    }

    pub fn bind_indices(&mut self, part: BufferPart, kind: vk::IndexType) -> Result {
        let bytes = match kind {
            vk::IndexType::UINT16 => 2,
            vk::IndexType::UINT32 => 4,
            _ => 1,
        };
        self.recording.input.indices = self.objects.computed_part(part).map(|it| (it, bytes));
        Ok(())
    }

    pub fn draw(&mut self, extent: Extent) -> Result {
        let counts = [extent.vertices, extent.instances, extent.indices];
        if counts.iter().flatten().all(|[_, count]| *count > 0) {
            let accesses = self.vertex_input(extent)?;
            self.add_draw(accesses);
        }
        Ok(())
    }

    /// The array has the number of records, their stride and the size of one. `count` may lower
    /// that number.
    pub fn draw_indirect(
        &mut self,
        extent: Extent,
        (buffer, offset): (vk::Buffer, u64),
        [most, stride, size]: [u32; 3],
        count: Option<(vk::Buffer, u64)>,
    ) -> Result {
        let Some(before_last) = most.checked_sub(1) else { return Ok(()) };
        let mut accesses = self.vertex_input(extent)?;
        let len = u64::from(before_last) * u64::from(stride) + u64::from(size);
        let has_gaps = count.is_some() || (most > 1 && stride > size);
        let count = count.map(|(buffer, offset)| (BufferPart { buffer, offset, len: 4 }, false));
        for (part, is_guess) in
            count.into_iter().chain([(BufferPart { buffer, offset, len }, has_gaps)])
        {
            let part = self.objects.computed_part(part);
            accesses.extend(part.map(|part| Input { how: DrawUse::Indirect, part, is_guess }));
        }
        self.add_draw(accesses);
        Ok(())
    }

    fn vertex_input(&self, extent: Extent) -> Result<Inputs> {
        let (input, mut accesses) = (&self.recording.input, Inputs::new());
        if let Some((part, bytes)) = input.indices.filter(|_| extent.is_indexed) {
            accesses.extend(elements(DrawUse::Indices, part, bytes, extent.indices));
        }
        for (number, bound) in (0..).zip(&input.vertices).filter(|_| !extent.is_mesh) {
            let Some((part, stride)) = *bound else { continue };
            let pipeline = self.objects.graphics_pipelines.get(self.recording.graphics.pipeline)?;
            let Some(bindings) = &pipeline.vertex_bindings else {
                accesses.extend(elements(DrawUse::Vertices, part, 0, None));
                continue;
            };
            accesses.extend(bindings.iter().find(|it| it.binding == number).and_then(|binding| {
                let is_by_vertex = binding.input_rate == vk::VertexInputRate::VERTEX;
                let run = if is_by_vertex { extent.vertices } else { extent.instances };
                elements(DrawUse::Vertices, part, stride.unwrap_or(binding.stride.into()), run)
            }));
        }
        Ok(accesses)
    }

    fn add_draw(&mut self, accesses: Inputs) {
        let call = (self.call, self.return_address);
        if !matches!(self.recording.commands.last(), Some(Recorded::Draws(last)) if last.call == call)
        {
            let new = Draws {
                call,
                origin: self.origin(),
                inputs: vec![],
                latest: Default::default(),
                shaders: vec![],
                sets: vec![],
            };
            self.recording.commands.push(Recorded::Draws(new.into()));
        }
        self.recording.has_graphics = true;
        if let Some(Recorded::Draws(run)) = self.recording.commands.last_mut() {
            accesses.into_iter().for_each(|access| run.add(access));
            run.add_shaders(&self.recording.graphics);
        }
    }
}

impl Draws {
    fn add(&mut self, new: Input) {
        let (count, BufferPart { buffer, offset, len }) = (self.inputs.len(), new.part);
        let latest = self.latest.entry((new.how, buffer, new.is_guess)).or_insert(count);
        match self.inputs.get_mut(*latest).map(|last| &mut last.part) {
            Some(last) if (last.offset..=last.offset + last.len).contains(&offset) => {
                last.len = last.len.max(offset + len - last.offset);
            }
            _ => {
                *latest = count;
                self.inputs.push(new);
            }
        }
    }

    fn add_shaders(&mut self, Bound { pipeline, sets }: &Bound) {
        let is_same = |(last, own): &(vk::Pipeline, Range<usize>)| {
            last == pipeline && self.sets[own.clone()] == sets[..]
        };
        if !self.shaders.last().is_some_and(is_same) {
            self.shaders.push((*pipeline, self.sets.len()..self.sets.len() + sets.len()));
            self.sets.extend_from_slice(sets);
        }
    }

    /// The steps for the layouts that they expect and for their accesses, where those matter.
    /// Sets `blind` to their origin if they may use more.
    pub(in crate::tracker) fn submit(
        &self,
        objects: &Objects,
        blind: &mut Option<Origin>,
    ) -> Result<[Option<Step>; 2]> {
        let inputs = self.inputs.iter().filter_map(|&Input { how, part, is_guess }| {
            Some(DrawAccess { is_guess, ..DrawAccess::new(how, objects.computed_range(part)?) })
        });
        let (mut accesses, mut arrays) = (Vec::from_iter(inputs), FxHashSet::default());
        let (mut layouts, mut images) = (Vec::new(), FxHashSet::default());
        for (pipeline, sets) in &self.shaders {
            let uses = objects.graphics_pipelines.get(*pipeline)?.uses();
            if uses.has_others && blind.is_none() {
                *blind = Some(self.origin.clone());
            }
            for used in &uses.bindings {
                let Some((set, offsets)) = set_in(&self.sets[sets.clone()], objects, used.set)?
                else {
                    continue;
                };
                let (slots, offsets) = set.binding(used.binding, offsets);
                if let Some(image) = set.only_image(used.binding) {
                    if !images.insert((image, used.stage, used.writes)) {
                        continue;
                    }
                    layouts.extend(expected_layouts(objects, image).unwrap_or_default());
                }
                // Every draw of a bindless renderer names the same large array.
                let key = (slots.as_ptr(), used.element, used.stage, used.writes);
                if slots.len() == 1 || !offsets.is_empty() || arrays.insert(key) {
                    let (first, count) =
                        used.element.map_or((0, usize::MAX), |it| (it as usize, 1));
                    let is_candidate = used.element.is_none() && slots.len() > 1;
                    for (at, slot) in slots.iter().enumerate().skip(first).take(count) {
                        let offset = offsets.get(at).copied().unwrap_or(0);
                        add_accesses(&mut accesses, objects, (slot, offset), used, is_candidate);
                    }
                }
            }
        }
        let commands = [
            (!layouts.is_empty()).then_some(Command::Layouts(layouts)),
            (!accesses.is_empty()).then(|| Command::Draw(joined(accesses))),
        ];
        Ok(commands.map(|it| it.map(|command| Step { command, origin: self.origin.clone() })))
    }
}

/// `None` if no dispatch can write the image.
fn expected_layouts(
    objects: &Objects,
    (view, layout): (vk::ImageView, vk::ImageLayout),
) -> Option<Vec<LayoutUse>> {
    let view = objects.image_views.get(view).ok()?;
    let image = objects.images.get(view.image).ok().filter(|image| image.memory.is_storage)?;
    image.layout_uses(&view.subresources, Some(layout), None).ok()
}

/// A descriptor that is not valid is one that the shader does not use.
fn add_accesses(
    all: &mut Vec<DrawAccess>,
    objects: &Objects,
    (slot, dynamic_offset): (&Contents, u32),
    used: &BindingUse,
    is_candidate: bool,
) -> Option<()> {
    let how = match (slot.kind, used.writes) {
        (Type::UNIFORM_BUFFER | Type::UNIFORM_BUFFER_DYNAMIC, _) => DrawUse::Uniforms,
        (Type::STORAGE_BUFFER | Type::STORAGE_BUFFER_DYNAMIC, false) => DrawUse::Storage,
        (Type::STORAGE_BUFFER | Type::STORAGE_BUFFER_DYNAMIC, true) => DrawUse::StorageWrite,
        (Type::STORAGE_IMAGE | Type::STORAGE_TEXEL_BUFFER, false) => DrawUse::Image,
        (Type::STORAGE_IMAGE | Type::STORAGE_TEXEL_BUFFER, true) => DrawUse::ImageWrite,
        (Type::INPUT_ATTACHMENT, _) => return None,
        _ => DrawUse::Texture,
    };
    let mut add = |range| {
        all.push(DrawAccess { how, range, stages: used.stage, is_guess: true, is_candidate })
    };
    match slot.resource? {
        Source::Buffer(part) => {
            let offset = part.offset.saturating_add(dynamic_offset.into());
            add(objects.computed_range(BufferPart { offset, ..part })?);
        }
        Source::Texels(view) => {
            add(objects.computed_range(objects.texel_views.get(view).ok()?.part)?)
        }
        Source::Image { view, .. } => {
            let view = objects.image_views.get(view).ok()?;
            objects.images.get(view.image).ok().filter(|image| image.memory.is_storage)?;
            let (_, levels) = objects.view_levels(view, view.subresources.aspect_mask).ok()?;
            levels.into_iter().for_each(|level| add(level.bytes));
        }
        Source::Word(_) => {}
    }
    Some(())
}

/// Accesses of one kind that touch or overlap become one.
fn joined(mut all: Vec<DrawAccess>) -> Vec<DrawAccess> {
    let kind = |it: &DrawAccess| {
        (
            it.how as u8,
            Stages::bits(&it.stages),
            it.is_guess,
            it.is_candidate,
            it.range.allocation.id(),
        )
    };
    all.sort_by_key(|it| (kind(it), it.range.offset));
    all.dedup_by(|next, last| {
        let joins = kind(next) == kind(last)
            && next.range.offset <= last.range.bytes().end
            && next.range.label == last.range.label;
        if joins {
            last.range.len = last.range.len.max(next.range.bytes().end - last.range.offset);
        }
        joins
    });
    all
}
