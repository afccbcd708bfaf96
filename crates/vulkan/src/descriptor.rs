//! Descriptor sets, their layouts and their pools.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use ash::vk;
use warpscope_memory::{Descriptor, Sampler};

use crate::buffer::{BufferPart, TexelView};
use crate::ffi::{Callbacks, Out, Result, guard, invalid, lock, slice};
use crate::handle::{Handle, Pool, create};
use crate::image::View;

/// Descriptors are numbered through all bindings, so that a write can run on into the next.
pub struct SetLayout {
    bindings: BTreeMap<u32, Binding>,
    /// With the immutable samplers.
    initial: Vec<DescriptorContents>,
    pub dynamic_count: usize,
}

#[derive(PartialEq)]
struct Binding {
    kind: vk::DescriptorType,
    slots: Range<usize>,
    /// The position of its first dynamic offset.
    dynamic: Option<usize>,
}

/// One descriptor. What its type does not use stays empty.
#[derive(Clone, Default)]
pub struct DescriptorContents {
    pub buffer: Option<BufferPart>,
    pub texels: Option<Arc<TexelView>>,
    pub image: Option<Arc<View>>,
    pub sampler: Option<Sampler>,
    pub has_immutable_sampler: bool,
}

pub struct Set {
    pub layout: Arc<SetLayout>,
    pub slots: Mutex<Vec<DescriptorContents>>,
}

impl SetLayout {
    pub fn is_like(&self, other: &Self) -> bool {
        self.bindings == other.bindings
    }

    /// The numbers of `count` descriptors from this element on.
    pub fn locate(&self, binding: u32, element: u32, count: u32) -> Result<Range<usize>> {
        let start = self.bindings.get(&binding).map(|known| known.slots.start + element as usize);
        let slots = start.map(|start| start..start + count as usize);
        let outside =
            || invalid(format!("a descriptor of binding {binding} is not in its set's layout"));
        slots.filter(|slots| slots.end <= self.initial.len()).ok_or_else(outside)
    }
}

impl Set {
    pub fn new(layout: Arc<SetLayout>) -> Self {
        Self { slots: Mutex::new(layout.initial.clone()), layout }
    }

    /// A binding's descriptors, up to the first that was never written.
    pub fn resolve(&self, binding: u32, dynamic_offsets: &[u32]) -> Result<Vec<Descriptor>> {
        let Some(binding) = self.layout.bindings.get(&binding) else { return Ok(Vec::new()) };
        let slots = lock(&self.slots);
        let resolved =
            slots[binding.slots.clone()].iter().enumerate().map_while(|(element, slot)| {
                let offset = binding.dynamic.and_then(|first| dynamic_offsets.get(first + element));
                slot.resolve(offset.copied().unwrap_or(0)).transpose()
            });
        resolved.collect()
    }
}

impl DescriptorContents {
    fn resolve(&self, dynamic_offset: u32) -> Result<Option<Descriptor>> {
        Ok(Some(match (&self.buffer, &self.texels, &self.image, self.sampler) {
            (Some(BufferPart { buffer, offset, len }), ..) => {
                Descriptor::Buffer(buffer.range(offset + u64::from(dynamic_offset), *len)?)
            }
            (_, Some(texels), ..) => Descriptor::Image(texels.resolve()?),
            (.., Some(image), Some(sampler)) => Descriptor::Combined(image.resolve()?, sampler),
            (.., Some(image), None) => Descriptor::Image(image.resolve()?),
            (.., Some(sampler)) => Descriptor::Sampler(sampler),
            _ => return Ok(None),
        }))
    }
}

pub fn takes_sampler(kind: vk::DescriptorType) -> bool {
    matches!(kind, vk::DescriptorType::SAMPLER | vk::DescriptorType::COMBINED_IMAGE_SAMPLER)
}

pub unsafe extern "system" fn create_layout(
    _: vk::Device,
    info: &vk::DescriptorSetLayoutCreateInfo,
    _: Callbacks,
    out: Out<vk::DescriptorSetLayout>,
) -> vk::Result {
    use vk::DescriptorType as Type;
    create(out, || {
        let mut given = slice(info.p_bindings, info.binding_count).to_vec();
        given.sort_by_key(|binding| binding.binding);
        let mut layout =
            SetLayout { bindings: BTreeMap::new(), initial: Vec::new(), dynamic_count: 0 };
        for binding in given {
            let (kind, count) = (binding.descriptor_type, binding.descriptor_count);
            let slots = layout.initial.len()..layout.initial.len() + count as usize;
            if takes_sampler(kind) {
                layout.initial.extend(slice(binding.p_immutable_samplers, count).iter().map(
                    |sampler| DescriptorContents {
                        sampler: Some(*sampler.get()),
                        has_immutable_sampler: true,
                        ..DescriptorContents::default()
                    },
                ));
            }
            layout.initial.resize(slots.end, DescriptorContents::default());
            let is_dynamic =
                matches!(kind, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC);
            let dynamic = is_dynamic.then_some(layout.dynamic_count);
            layout.dynamic_count += if is_dynamic { slots.len() } else { 0 };
            layout.bindings.insert(binding.binding, Binding { kind, slots, dynamic });
        }
        Ok(layout)
    })
}

pub extern "system" fn layout_support(
    _: vk::Device,
    _: &vk::DescriptorSetLayoutCreateInfo,
    out: &mut vk::DescriptorSetLayoutSupport,
) {
    out.supported = vk::TRUE;
}

pub extern "system" fn create_pool(
    _: vk::Device,
    _: &vk::DescriptorPoolCreateInfo,
    _: Callbacks,
    out: Out<vk::DescriptorPool>,
) -> vk::Result {
    create(out, || Ok(Pool::new()))
}

pub extern "system" fn reset_pool(_: vk::Device, pool: &Pool<vk::DescriptorSet>) -> vk::Result {
    pool.clear();
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn allocate(
    _: vk::Device,
    info: &vk::DescriptorSetAllocateInfo,
    out: *mut vk::DescriptorSet,
) -> vk::Result {
    guard(|| {
        for (index, layout) in
            slice(info.p_set_layouts, info.descriptor_set_count).iter().enumerate()
        {
            out.add(index).write(info.descriptor_pool.get().allocate(Set::new(layout.shared())));
        }
        Ok(())
    })
}

pub unsafe extern "system" fn free(
    _: vk::Device,
    pool: &Pool<vk::DescriptorSet>,
    count: u32,
    sets: *const vk::DescriptorSet,
) -> vk::Result {
    pool.free(slice(sets, count));
    vk::Result::SUCCESS
}
