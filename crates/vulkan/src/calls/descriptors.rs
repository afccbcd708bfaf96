//! Descriptor sets, and writing them directly or through a template.

use ash::vk::{self, DescriptorType as Type};

use crate::ffi::{InChain, slice};
use crate::tracker::buffer::BufferPart;
use crate::tracker::descriptor::{BindingInfo, Source, Template, Write, in_slots, takes_sampler};
use crate::tracker::{Objects, Result};

/// What a descriptor is written from.
#[derive(Clone, Copy, PartialEq)]
pub enum Info {
    Buffer,
    Texels,
    Image,
    Word,
}

impl Info {
    /// `None` for a type that no shader which warpscope runs can use.
    pub fn of(kind: Type) -> Option<Self> {
        Some(match kind {
            Type::UNIFORM_BUFFER | Type::STORAGE_BUFFER => Self::Buffer,
            Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC => Self::Buffer,
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => Self::Texels,
            Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER => Self::Image,
            Type::SAMPLED_IMAGE | Type::STORAGE_IMAGE | Type::INPUT_ATTACHMENT => Self::Image,
            Type::INLINE_UNIFORM_BLOCK => Self::Word,
            _ => return None,
        })
    }

    fn bytes(self) -> usize {
        match self {
            Self::Buffer => size_of::<vk::DescriptorBufferInfo>(),
            Self::Texels => size_of::<vk::BufferView>(),
            Self::Image => size_of::<vk::DescriptorImageInfo>(),
            Self::Word => 4,
        }
    }

    /// # Safety
    /// `from` points to such a structure.
    unsafe fn read(self, from: *const u8) -> Source {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Buffer => {
                    let it = from.cast::<vk::DescriptorBufferInfo>().read_unaligned();
                    Source::Buffer(BufferPart {
                        buffer: it.buffer,
                        offset: it.offset,
                        len: it.range,
                    })
                }
                Self::Texels => Source::Texels(from.cast::<vk::BufferView>().read_unaligned()),
                Self::Image => {
                    let it = from.cast::<vk::DescriptorImageInfo>().read_unaligned();
                    Source::Image {
                        view: it.image_view,
                        layout: it.image_layout,
                        sampler: it.sampler,
                    }
                }
                Self::Word => Source::Word(from.cast::<[u8; 4]>().read()),
            }
        }
    }
}

/// Where each of an entry's descriptors starts in the data.
fn offsets(entry: &vk::DescriptorUpdateTemplateEntry) -> impl DoubleEndedIterator<Item = usize> {
    let (kind, first) = (entry.descriptor_type, entry.offset);
    let stride = if kind == Type::INLINE_UNIFORM_BLOCK { 4 } else { entry.stride };
    (0..in_slots(kind, entry.descriptor_count) as usize).map(move |at| first + at * stride)
}

/// # Safety
/// `data` is null, or holds what the entry describes.
unsafe fn read_entry(entry: &vk::DescriptorUpdateTemplateEntry, data: *const u8) -> Option<Write> {
    let (kind, info) =
        (entry.descriptor_type, Info::of(entry.descriptor_type).filter(|_| !data.is_null())?);
    // SAFETY: the caller's promise.
    let sources = offsets(entry).map(|offset| unsafe { info.read(data.add(offset)) }).collect();
    Some(Write {
        binding: entry.dst_binding,
        element: in_slots(kind, entry.dst_array_element),
        kind,
        sources,
    })
}

/// A plain write is a template of one entry.
///
/// # Safety
/// Its pointers are valid.
pub unsafe fn read_write(write: &vk::WriteDescriptorSet) -> Option<Write> {
    let info = Info::of(write.descriptor_type)?;
    let entry = vk::DescriptorUpdateTemplateEntry {
        dst_binding: write.dst_binding,
        dst_array_element: write.dst_array_element,
        descriptor_count: write.descriptor_count,
        descriptor_type: write.descriptor_type,
        offset: 0,
        stride: info.bytes(),
    };
    // SAFETY: the caller's promise.
    unsafe {
        let inline =
            || InChain::new(&write.p_next).find::<vk::WriteDescriptorSetInlineUniformBlock>();
        let data = match info {
            Info::Buffer => write.p_buffer_info.cast(),
            Info::Texels => write.p_texel_buffer_view.cast(),
            Info::Image => write.p_image_info.cast(),
            Info::Word => inline()?.p_data.cast(),
        };
        read_entry(&entry, data)
    }
}

/// # Safety
/// `data` holds what the template describes.
pub unsafe fn read_template(template: &Template, data: *const u8) -> Vec<Write> {
    // SAFETY: the caller's promise.
    template.entries.iter().filter_map(|entry| unsafe { read_entry(entry, data) }).collect()
}

/// How much data a template reads. A descriptor of any other type is written from a handle.
pub fn template_bytes(objects: &Objects, template: vk::DescriptorUpdateTemplate) -> usize {
    let entries = objects.templates.get(template).into_iter().flat_map(|it| &it.entries);
    let end = |entry: &vk::DescriptorUpdateTemplateEntry| {
        Some(offsets(entry).next_back()? + Info::of(entry.descriptor_type).map_or(8, Info::bytes))
    };
    entries.filter_map(end).max().unwrap_or(0)
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn add_layout(
    objects: &mut Objects,
    handle: vk::DescriptorSetLayout,
    info: &vk::DescriptorSetLayoutCreateInfo,
) -> Result {
    // SAFETY: the caller's promise, and the samplers are read only for types that do not ignore them.
    unsafe {
        let flags =
            InChain::new(&info.p_next).find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>();
        let flags = flags.map_or(&[][..], |it| slice(it.p_binding_flags, it.binding_count));
        let bindings =
            slice(info.p_bindings, info.binding_count).iter().enumerate().map(|(at, given)| {
                let (number, kind, count) =
                    (given.binding, given.descriptor_type, given.descriptor_count);
                let immutable_samplers =
                    slice(given.p_immutable_samplers, count * u32::from(takes_sampler(kind)));
                let flags = flags.get(at).copied().unwrap_or_default();
                BindingInfo { number, kind, count, immutable_samplers, flags }
            });
        objects.add_set_layout(handle, bindings.collect())
    }
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn add_template(
    objects: &mut Objects,
    handle: vk::DescriptorUpdateTemplate,
    info: &vk::DescriptorUpdateTemplateCreateInfo,
) -> Result {
    // SAFETY: the caller's promise.
    let entries =
        unsafe { slice(info.p_descriptor_update_entries, info.descriptor_update_entry_count) };
    objects
        .templates
        .insert(handle, Template { entries: entries.to_vec(), point: info.pipeline_bind_point });
    Ok(())
}

/// # Safety
/// The writes' pointers are valid.
pub unsafe fn update(
    objects: &mut Objects,
    writes: &[vk::WriteDescriptorSet],
    copies: &[vk::CopyDescriptorSet],
) -> Result {
    for given in writes {
        // SAFETY: the caller's promise.
        if let Some(write) = unsafe { read_write(given) } {
            objects.write_descriptors(given.dst_set, &write)?;
        }
    }
    copies.iter().try_for_each(|copy| objects.copy_descriptors(copy))
}

/// # Safety
/// `data` holds what the template describes.
pub unsafe fn update_with_template(
    objects: &mut Objects,
    set: vk::DescriptorSet,
    template: vk::DescriptorUpdateTemplate,
    data: *const u8,
) -> Result {
    // SAFETY: the caller's promise.
    let writes = unsafe { read_template(objects.templates.get(template)?, data) };
    writes.iter().try_for_each(|write| objects.write_descriptors(set, write))
}
