//! Descriptor sets, their layouts and their pools.

use std::sync::Arc;

use ash::vk::{self, DescriptorType as Type, Handle};
use rustc_hash::FxHashMap;
use warpscope_memory::{Allocation, BufferRange, Descriptor, Format, ImageView, Level, Sampler};
use warpscope_shader::{Resource, ResourceKind};

use super::buffer::BufferPart;
use super::memory::Placement;
use super::progress::BatchNumber;
use super::{Error, Objects, Result, invalid, report_misuse, unsupported};

pub const MAX_DESCRIPTORS: u32 = 1 << 20;

#[derive(Default)]
pub struct SetLayout {
    /// In the order of their numbers, since a write can run on into the next.
    bindings: Vec<Binding>,
    pub dynamic_count: usize,
    /// Some of its descriptors may be updated while command buffers use the set.
    pub is_volatile: bool,
    /// Some need not be valid unless a shader reaches them.
    is_partly_bound: bool,
}

#[derive(PartialEq)]
struct Binding {
    number: u32,
    kind: Type,
    count: usize,
    /// The position of its first dynamic offset.
    dynamic: Option<usize>,
    immutable_samplers: Vec<Sampler>,
    /// A shader that names it uses only the descriptors that it reaches.
    is_partly_bound: bool,
}

/// One binding of a new layout.
pub struct BindingInfo<'a> {
    pub number: u32,
    pub kind: Type,
    pub count: u32,
    pub immutable_samplers: &'a [vk::Sampler],
    pub flags: vk::DescriptorBindingFlags,
}

/// What one descriptor is written from. The fields that its type ignores may hold anything.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Buffer(BufferPart),
    Texels(vk::BufferView),
    Image {
        view: vk::ImageView,
        layout: vk::ImageLayout,
        sampler: vk::Sampler,
    },
    /// Part of an inline uniform block, whose words take the place of descriptors.
    Word([u8; 4]),
}

/// Consecutive descriptors to write.
pub struct Write {
    pub binding: u32,
    pub element: u32,
    pub kind: Type,
    pub sources: Vec<Source>,
}

pub struct Template {
    pub entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// For one that pushes descriptors.
    pub point: vk::PipelineBindPoint,
}

/// One descriptor. What its type does not use stays empty.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Contents {
    pub kind: Type,
    pub resource: Option<Source>,
    sampler: Option<Sampler>,
}

#[derive(Clone)]
pub struct Set {
    pub layout: Arc<SetLayout>,
    /// For each binding, up to the last that was written. An array may be declared with millions.
    slots: Vec<Vec<Contents>>,
    /// Counts its changes.
    pub version: u64,
    pub(super) last_use: BatchNumber,
    /// By binding: the last batch that surely uses all of it.
    binding_uses: Vec<BatchNumber>,
    /// By the position of a binding and an element: the last batch that was seen to reach it.
    element_uses: FxHashMap<(usize, usize), BatchNumber>,
}

/// A [`Write`] with its samplers looked up.
pub struct Written {
    binding: u32,
    element: u32,
    contents: Vec<Contents>,
}

pub fn takes_sampler(kind: Type) -> bool {
    matches!(kind, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER)
}

/// Vulkan counts an inline uniform block in bytes.
pub fn in_slots(kind: Type, count: u32) -> u32 {
    if kind == Type::INLINE_UNIFORM_BLOCK { count / 4 } else { count }
}

impl Source {
    fn is_null(self) -> bool {
        match self {
            Self::Buffer(part) => part.buffer.is_null(),
            Self::Texels(view) => view.is_null(),
            Self::Image { view, .. } => view.is_null(),
            Self::Word(_) => false,
        }
    }
}

impl SetLayout {
    pub fn is_like(&self, other: &Self) -> bool {
        self.bindings == other.bindings
    }

    fn position(&self, binding: u32) -> Option<usize> {
        self.bindings.binary_search_by_key(&binding, |known| known.number).ok()
    }

    /// The positions of binding and element, of `count` descriptors from this one on.
    fn locate(&self, binding: u32, element: u32, count: usize) -> Result<Vec<(usize, usize)>> {
        let mut skipped = element as usize;
        let rest = self.position(binding).unwrap_or(self.bindings.len())..self.bindings.len();
        let all = rest.flat_map(|at| {
            let (first, end) = (skipped, self.bindings[at].count);
            skipped = skipped.saturating_sub(end);
            (first..end).map(move |element| (at, element))
        });
        let outside =
            || invalid(format!("a descriptor of binding {binding} is not in its set's layout"));
        Some(Vec::from_iter(all.take(count))).filter(|it| it.len() == count).ok_or_else(outside)
    }
}

impl Set {
    pub fn new(layout: Arc<SetLayout>) -> Self {
        let first = |binding: &Binding| {
            let samplers = binding.immutable_samplers.iter();
            samplers.map(|it| Contents { sampler: Some(*it), ..Contents::default() }).collect()
        };
        let slots = layout.bindings.iter().map(first).collect();
        let binding_uses = vec![0; layout.bindings.len()];
        Self {
            slots,
            layout,
            version: 0,
            last_use: 0,
            binding_uses,
            element_uses: Default::default(),
        }
    }

    /// Returns the last batch that surely uses a descriptor which this changes.
    pub fn store(&mut self, written: Written) -> Result<BatchNumber> {
        let mut last_use = 0;
        let places =
            self.layout.locate(written.binding, written.element, written.contents.len())?;
        for ((binding, element), mut new) in places.into_iter().zip(written.contents) {
            let immutable = self.layout.bindings[binding].immutable_samplers.get(element);
            new.sampler = immutable.copied().or(new.sampler);
            let slots = &mut self.slots[binding];
            slots.resize(slots.len().max(element + 1), Contents::default());
            if std::mem::replace(&mut slots[element], new) != new {
                self.version += 1;
                let reached = self.element_uses.remove(&(binding, element)).unwrap_or(0);
                last_use = last_use.max(reached).max(self.binding_uses[binding]);
            }
        }
        Ok(last_use)
    }

    /// A shader in this batch names the binding.
    pub(super) fn note_use(&mut self, binding: u32, batch: BatchNumber) {
        self.last_use = batch;
        let at = self.layout.position(binding);
        if let Some(at) = at.filter(|at| !self.layout.bindings[*at].is_partly_bound) {
            self.binding_uses[at] = batch;
        }
    }

    pub(super) fn is_partly_bound(&self, binding: u32) -> bool {
        self.layout.position(binding).is_some_and(|at| self.layout.bindings[at].is_partly_bound)
    }

    /// A dispatch in this batch has been seen to use the element.
    pub(super) fn note_element(&mut self, binding: u32, element: usize, batch: BatchNumber) {
        self.element_uses.extend(self.layout.position(binding).map(|at| ((at, element), batch)));
    }

    /// What a binding holds, if that is one descriptor which must be valid.
    pub(super) fn only_source(&self, binding: u32) -> Option<Source> {
        let at = self.layout.position(binding)?;
        let Binding { count: 1, is_partly_bound: false, .. } = self.layout.bindings[at] else {
            return None;
        };
        self.slots[at].first()?.resource
    }

    /// A binding's descriptors, and the dynamic offsets of those from the first on.
    pub(super) fn binding<'a>(&self, number: u32, offsets: &'a [u32]) -> (&[Contents], &'a [u32]) {
        let Some(at) = self.layout.position(number) else { return (&[], &[]) };
        let own = self.layout.bindings[at].dynamic.and_then(|first| offsets.get(first..));
        (&self.slots[at], own.unwrap_or_default())
    }

    /// The view of a binding that is one image, and the layout that it was written with.
    pub fn only_image(&self, binding: u32) -> Option<(vk::ImageView, vk::ImageLayout)> {
        let at = self.layout.position(binding).filter(|at| self.layout.bindings[*at].count == 1)?;
        match self.slots[at].first()?.resource? {
            Source::Image { view, layout, .. } if !view.is_null() => Some((view, layout)),
            _ => None,
        }
    }
}

/// What stands for a null descriptor, or for one that is not valid. A shader that uses the first
/// reads zeros, and one that uses the second has a fault.
fn placeholder(kind: &ResourceKind, is_null: bool) -> Result<Descriptor> {
    // Six layers make an image a cube too.
    const SIZE: [u32; 3] = [1, 1, 6];
    let name = if is_null { "a null descriptor" } else { "a descriptor that is not valid" };
    let format = Format::from_name("rgba32ui").expect("it is in the table");
    let len = if kind.layout().is_some() { 0 } else { SIZE[2] * format.bytes() };
    let memory =
        Allocation::zeroed(name, len.into()).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
    let bytes = BufferRange::whole(Arc::new(if is_null { memory } else { memory.undefined() }));
    let view = |bytes| ImageView { format, levels: vec![Level { bytes, size: SIZE }] };
    Ok(match kind {
        ResourceKind::Sampler => Descriptor::Sampler(Sampler::default()),
        ResourceKind::CombinedSampler(_) => Descriptor::Combined(view(bytes), Sampler::default()),
        ResourceKind::Texture(_) | ResourceKind::StorageImage(_) => Descriptor::Image(view(bytes)),
        _ => Descriptor::Buffer(bytes),
    })
}

fn combine(view: ImageView, sampler: Option<Sampler>) -> Descriptor {
    match sampler {
        Some(sampler) => Descriptor::Combined(view, sampler),
        None => Descriptor::Image(view),
    }
}

fn inline_block(slots: &[Contents]) -> Result<Descriptor> {
    let word =
        |slot: &Contents| if let Some(Source::Word(it)) = slot.resource { it } else { [0; 4] };
    let block =
        Allocation::from_bytes("inline uniforms", &Vec::from_iter(slots.iter().flat_map(word)));
    let block = block.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
    Ok(Descriptor::Buffer(BufferRange::whole(block.into())))
}

impl Objects {
    pub fn add_set_layout(
        &mut self,
        handle: vk::DescriptorSetLayout,
        mut bindings: Vec<BindingInfo>,
    ) -> Result {
        use vk::DescriptorBindingFlags as Flags;
        bindings.sort_by_key(|binding| binding.number);
        let mut layout = SetLayout::default();
        for BindingInfo { number, kind, count, immutable_samplers, flags } in bindings {
            let count = in_slots(kind, count) as usize;
            let samplers = immutable_samplers.iter().map(|it| self.samplers.get(*it).copied());
            let immutable_samplers = samplers.collect::<Result<_>>()?;
            let is_dynamic =
                matches!(kind, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC);
            let dynamic = is_dynamic.then_some(layout.dynamic_count);
            layout.dynamic_count += if is_dynamic { count } else { 0 };
            layout.is_volatile |=
                flags.intersects(Flags::UPDATE_AFTER_BIND | Flags::UPDATE_UNUSED_WHILE_PENDING);
            let is_partly_bound = flags.contains(Flags::PARTIALLY_BOUND);
            layout.is_partly_bound |= is_partly_bound;
            layout.bindings.push(Binding {
                number,
                kind,
                count,
                dynamic,
                immutable_samplers,
                is_partly_bound,
            });
        }
        self.set_layouts.insert(handle, Arc::new(layout));
        Ok(())
    }

    pub fn add_set(
        &mut self,
        pool: vk::DescriptorPool,
        handle: vk::DescriptorSet,
        layout: vk::DescriptorSetLayout,
    ) -> Result {
        let set = Set::new(self.set_layouts.get(layout)?.clone());
        self.descriptor_pools.get_mut(pool)?.insert(handle);
        self.sets.insert(handle, set);
        Ok(())
    }

    pub fn free_set(&mut self, pool: vk::DescriptorPool, set: vk::DescriptorSet) -> Result {
        self.descriptor_pools.get_mut(pool)?.remove(&set);
        let old = self.sets.remove(set);
        old.inspect(|old| self.progress.require(old.last_use, "a descriptor set was freed"));
        Ok(())
    }

    pub fn reset_descriptor_pool(&mut self, pool: vk::DescriptorPool) -> Result {
        let sets = std::mem::take(self.descriptor_pools.get_mut(pool)?);
        sets.into_iter().try_for_each(|set| self.free_set(pool, set))
    }

    pub fn remove_descriptor_pool(&mut self, pool: vk::DescriptorPool) {
        if self.reset_descriptor_pool(pool).is_ok() {
            self.descriptor_pools.remove(pool);
        }
    }

    pub(super) fn look_up(&self, write: &Write) -> Written {
        let kind = write.kind;
        let contents = write.sources.iter().map(|&source| match source {
            Source::Image { view, layout, sampler } => {
                let image = Source::Image { view, layout, sampler: vk::Sampler::null() };
                let sampler = takes_sampler(kind).then(|| self.samplers.get(sampler).ok().copied());
                let resource = (kind != Type::SAMPLER).then_some(image);
                Contents { kind, resource, sampler: sampler.flatten() }
            }
            _ => Contents { kind, resource: Some(source), sampler: None },
        });
        Written { binding: write.binding, element: write.element, contents: contents.collect() }
    }

    pub fn write_descriptors(&mut self, set: vk::DescriptorSet, write: &Write) -> Result {
        self.update_set(set, self.look_up(write))
    }

    fn update_set(&mut self, set: vk::DescriptorSet, written: Written) -> Result {
        let set = self.sets.get_mut(set)?;
        let before = set.version;
        let sure_use = set.store(written)?;
        if set.version != before {
            let last_use = if set.layout.is_volatile { sure_use } else { set.last_use };
            self.progress.require(last_use, "a descriptor set was changed");
        }
        Ok(())
    }

    /// The buffer or the image behind a descriptor.
    pub(super) fn placement_of(&mut self, source: Source) -> Option<&mut Placement> {
        let buffer = match source {
            Source::Buffer(part) => part.buffer,
            Source::Texels(view) => self.texel_views.get(view).ok()?.part.buffer,
            Source::Image { view, .. } => {
                let image = self.image_views.get(view).ok()?.image;
                return Some(&mut self.images.get_mut(image).ok()?.memory);
            }
            Source::Word(_) => return None,
        };
        Some(&mut self.buffers.get_mut(buffer).ok()?.memory)
    }

    pub fn copy_descriptors(&mut self, copy: &vk::CopyDescriptorSet) -> Result {
        let from = self.sets.get(copy.src_set)?;
        let kind = from.layout.position(copy.src_binding).map(|at| from.layout.bindings[at].kind);
        let [first, element, count] =
            [copy.src_array_element, copy.dst_array_element, copy.descriptor_count]
                .map(|number| in_slots(kind.unwrap_or_default(), number));
        let places = from.layout.locate(copy.src_binding, first, count as usize)?.into_iter();
        let slots = places.map(|(at, element)| from.slots[at].get(element).copied());
        let contents = slots.map(Option::unwrap_or_default).collect();
        self.update_set(copy.dst_set, Written { binding: copy.dst_binding, element, contents })
    }

    /// Those for a shader's resource. A placeholder stands for each that is not valid, which is
    /// right as long as the shader does not reach it.
    pub(super) fn descriptors(
        &self,
        (set, dynamic_offsets): (&Set, &[u32]),
        resource: &Resource,
    ) -> Result<Vec<Descriptor>> {
        let (number, kind) = (resource.binding.unwrap_or(0), &resource.kind);
        let (slots, offsets) = set.binding(number, dynamic_offsets);
        if slots.last().is_some_and(|last| last.kind == Type::INLINE_UNIFORM_BLOCK) {
            return inline_block(slots).map(|block| vec![block]);
        }
        let (is_single, mut hole) = (resource.count == Some(1), None::<Descriptor>);
        let len = slots.len().max(1).min(resource.count.unwrap_or(u32::MAX) as usize);
        let each = (0..len).map(|element| {
            let (slot, offset) = (slots.get(element).copied(), offsets.get(element).copied());
            match self.descriptor(&slot.unwrap_or_default(), kind, offset.unwrap_or(0)) {
                Err(Error::Invalid(cause)) => {
                    if is_single && !set.layout.is_partly_bound {
                        if slot.is_some_and(|it| it.resource.is_some()) {
                            return Err(Error::Invalid(cause));
                        }
                        let place = format!("set {}, binding {number}", resource.set);
                        report_misuse(format!(
                            "a dispatch has no valid descriptor for {place}: {cause}"
                        ));
                    }
                    hole.clone()
                        .map_or_else(|| Ok(hole.insert(placeholder(kind, false)?).clone()), Ok)
                }
                result => result,
            }
        });
        each.collect()
    }

    fn descriptor(
        &self,
        slot: &Contents,
        kind: &ResourceKind,
        dynamic_offset: u32,
    ) -> Result<Descriptor> {
        Ok(match (slot.resource, slot.sampler) {
            (Some(source), _) if source.is_null() => placeholder(kind, true)?,
            (Some(Source::Buffer(BufferPart { buffer, offset, len })), _) => {
                let offset = offset.saturating_add(dynamic_offset.into());
                Descriptor::Buffer(self.buffer_range(buffer, offset, len)?)
            }
            (Some(Source::Texels(view)), _) => Descriptor::Image(self.texels(view)?),
            (Some(Source::Image { view, .. }), sampler) => combine(self.image_view(view)?, sampler),
            (Some(Source::Word(_)), _) => return unsupported("inline uniforms in an array"),
            (None, Some(sampler)) => Descriptor::Sampler(sampler),
            (None, None) => return Err(invalid("it was never written")),
        })
    }
}
