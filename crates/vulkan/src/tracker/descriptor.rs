//! Descriptor sets, their layouts and their pools.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, DescriptorType as Type, Handle};
use warpscope_memory::{Descriptor, Sampler};

use super::buffer::BufferPart;
use super::progress::BatchNumber;
use super::{Error, Objects, Result, invalid};

pub const MAX_DESCRIPTORS: u32 = 1 << 20;

/// Descriptors are numbered through all bindings, so that a write can run on into the next.
#[derive(Default)]
pub struct SetLayout {
    bindings: BTreeMap<u32, Binding>,
    /// With the immutable samplers.
    initial: Vec<Contents>,
    pub dynamic_count: usize,
}

#[derive(PartialEq)]
struct Binding {
    kind: Type,
    slots: Range<usize>,
    /// The position of its first dynamic offset.
    dynamic: Option<usize>,
}

/// One binding of a new layout.
pub struct BindingInfo<'a> {
    pub number: u32,
    pub kind: Type,
    pub count: u32,
    pub immutable_samplers: &'a [vk::Sampler],
}

/// What one descriptor is written from. The fields that its type ignores may hold anything.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Buffer(BufferPart),
    Texels(vk::BufferView),
    Image { view: vk::ImageView, layout: vk::ImageLayout, sampler: vk::Sampler },
}

/// Consecutive descriptors to write.
pub struct Write {
    pub binding: u32,
    pub element: u32,
    pub kind: Type,
    pub sources: Vec<Source>,
}

/// One descriptor. What its type does not use stays empty.
#[derive(Clone, Copy, Default, PartialEq)]
struct Contents {
    resource: Option<Source>,
    sampler: Option<Sampler>,
    has_immutable_sampler: bool,
}

pub struct Set {
    pub layout: Arc<SetLayout>,
    slots: Vec<Contents>,
    /// Counts its changes.
    pub version: u64,
    pub(super) last_use: BatchNumber,
}

pub fn takes_sampler(kind: Type) -> bool {
    matches!(kind, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER)
}

impl SetLayout {
    pub fn is_like(&self, other: &Self) -> bool {
        self.bindings == other.bindings
    }

    /// The numbers of `count` descriptors from this element on.
    fn locate(&self, binding: u32, element: u32, count: usize) -> Result<Range<usize>> {
        let start = self.bindings.get(&binding).map(|known| known.slots.start + element as usize);
        let slots = start.map(|start| start..start + count);
        let outside =
            || invalid(format!("a descriptor of binding {binding} is not in its set's layout"));
        slots.filter(|slots| slots.end <= self.initial.len()).ok_or_else(outside)
    }
}

impl Set {
    pub fn new(layout: Arc<SetLayout>) -> Self {
        Self { slots: layout.initial.clone(), layout, version: 0, last_use: 0 }
    }

    pub fn store(&mut self, written: Written) -> Result {
        let slots = self.layout.locate(written.binding, written.element, written.contents.len())?;
        for (slot, mut new) in self.slots[slots].iter_mut().zip(written.contents) {
            new.has_immutable_sampler = slot.has_immutable_sampler;
            new.sampler = if slot.has_immutable_sampler { slot.sampler } else { new.sampler };
            self.version += u64::from(std::mem::replace(slot, new) != new);
        }
        Ok(())
    }

    /// The view of a binding that is one image, and the layout that it was written with.
    pub fn only_image(&self, binding: u32) -> Option<(vk::ImageView, vk::ImageLayout)> {
        match self.slots[self.layout.bindings.get(&binding)?.slots.clone()] {
            [Contents { resource: Some(Source::Image { view, layout, .. }), .. }] => {
                Some((view, layout))
            }
            _ => None,
        }
    }
}

/// A [`Write`] with its samplers looked up.
pub struct Written {
    binding: u32,
    element: u32,
    contents: Vec<Contents>,
}

impl Objects {
    pub fn add_set_layout(
        &mut self,
        handle: vk::DescriptorSetLayout,
        mut bindings: Vec<BindingInfo>,
    ) -> Result {
        bindings.sort_by_key(|binding| binding.number);
        let mut layout = SetLayout::default();
        for BindingInfo { number, kind, count, immutable_samplers } in bindings {
            let slots = layout.initial.len()..layout.initial.len() + count as usize;
            if slots.end > MAX_DESCRIPTORS as usize {
                return Err(invalid("a set has more descriptors than the device's limit"));
            }
            for sampler in immutable_samplers {
                let sampler = Some(*self.samplers.get(*sampler)?);
                layout.initial.push(Contents {
                    resource: None,
                    sampler,
                    has_immutable_sampler: true,
                });
            }
            layout.initial.resize(slots.end, Contents::default());
            let is_dynamic =
                matches!(kind, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC);
            let dynamic = is_dynamic.then_some(layout.dynamic_count);
            layout.dynamic_count += if is_dynamic { slots.len() } else { 0 };
            layout.bindings.insert(number, Binding { kind, slots, dynamic });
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

    pub(super) fn look_up(&self, write: &Write) -> Written {
        let contents = write.sources.iter().map(|&source| {
            let (resource, sampler) = match source {
                Source::Buffer(part) => ((!part.buffer.is_null()).then_some(source), None),
                Source::Texels(view) => ((!view.is_null()).then_some(source), None),
                Source::Image { view, layout, sampler } => {
                    let image = Source::Image { view, layout, sampler: vk::Sampler::null() };
                    let has_image = write.kind != Type::SAMPLER && !view.is_null();
                    let sampler = self.samplers.get(sampler).ok().copied();
                    (has_image.then_some(image), sampler.filter(|_| takes_sampler(write.kind)))
                }
            };
            Contents { resource, sampler, has_immutable_sampler: false }
        });
        Written { binding: write.binding, element: write.element, contents: contents.collect() }
    }

    pub fn write_descriptors(&mut self, set: vk::DescriptorSet, write: &Write) -> Result {
        self.update_set(set, self.look_up(write))
    }

    fn update_set(&mut self, set: vk::DescriptorSet, written: Written) -> Result {
        let set = self.sets.get_mut(set)?;
        let before = set.version;
        set.store(written)?;
        if set.version != before {
            self.progress.require(set.last_use, "a descriptor set was changed");
        }
        Ok(())
    }

    pub fn copy_descriptors(&mut self, copy: &vk::CopyDescriptorSet) -> Result {
        let (from, count) = (self.sets.get(copy.src_set)?, copy.descriptor_count as usize);
        let slots = from.layout.locate(copy.src_binding, copy.src_array_element, count)?;
        let contents = from.slots[slots].to_vec();
        let written =
            Written { binding: copy.dst_binding, element: copy.dst_array_element, contents };
        self.update_set(copy.dst_set, written)
    }

    /// A binding's descriptors. An array ends at its first element that is not valid, which a
    /// shader need not use.
    pub(super) fn descriptors(
        &self,
        set: &Set,
        binding: u32,
        dynamic_offsets: &[u32],
    ) -> Result<Vec<Descriptor>> {
        let Some(binding) = set.layout.bindings.get(&binding) else { return Ok(Vec::new()) };
        let mut descriptors = Vec::new();
        for (element, slot) in set.slots[binding.slots.clone()].iter().enumerate() {
            let offset = binding.dynamic.and_then(|first| dynamic_offsets.get(first + element));
            match self.descriptor(slot, offset.copied().unwrap_or(0)) {
                Ok(Some(descriptor)) => descriptors.push(descriptor),
                Ok(None) => break,
                Err(Error::Invalid(_)) if element > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(descriptors)
    }

    fn descriptor(&self, slot: &Contents, dynamic_offset: u32) -> Result<Option<Descriptor>> {
        Ok(Some(match (slot.resource, slot.sampler) {
            (Some(Source::Buffer(BufferPart { buffer, offset, len })), _) => {
                let offset = offset.saturating_add(dynamic_offset.into());
                Descriptor::Buffer(self.buffer_range(buffer, offset, len)?)
            }
            (Some(Source::Texels(view)), _) => Descriptor::Image(self.texels(view)?),
            (Some(Source::Image { view, .. }), Some(sampler)) => {
                Descriptor::Combined(self.image_view(view)?, sampler)
            }
            (Some(Source::Image { view, .. }), None) => Descriptor::Image(self.image_view(view)?),
            (None, Some(sampler)) => Descriptor::Sampler(sampler),
            (None, None) => return Ok(None),
        }))
    }
}
