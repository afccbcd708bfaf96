//! Writing descriptors, directly or through a template.

use std::ffi::c_void;

use ash::vk::{self, DescriptorType as Type};

use crate::buffer::BufferPart;
use crate::descriptor::{DescriptorContents, Set, takes_sampler};
use crate::ffi::{Callbacks, Out, Result, guard_void, lock, slice, unsupported};
use crate::handle::{Handle, create};

pub struct Template(Vec<vk::DescriptorUpdateTemplateEntry>);

/// What a descriptor is written from.
enum DescriptorInfo {
    Buffer,
    Texels,
    Image,
}

impl DescriptorInfo {
    fn of(kind: Type) -> Result<Self> {
        Ok(match kind {
            Type::UNIFORM_BUFFER | Type::STORAGE_BUFFER => Self::Buffer,
            Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC => Self::Buffer,
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => Self::Texels,
            Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER => Self::Image,
            Type::SAMPLED_IMAGE | Type::STORAGE_IMAGE | Type::INPUT_ATTACHMENT => Self::Image,
            _ => return unsupported(format!("descriptors of type {kind:?}")),
        })
    }
}

impl Template {
    pub unsafe fn apply(&self, set: &Set, data: *const c_void) -> Result {
        self.0.iter().try_for_each(|entry| apply(set, entry, data))
    }
}

/// A plain write is a template of one entry.
pub unsafe fn write(set: &Set, write: &vk::WriteDescriptorSet) -> Result {
    let (data, stride) = match DescriptorInfo::of(write.descriptor_type)? {
        DescriptorInfo::Buffer => {
            (write.p_buffer_info.cast(), size_of::<vk::DescriptorBufferInfo>())
        }
        DescriptorInfo::Texels => (write.p_texel_buffer_view.cast(), size_of::<vk::BufferView>()),
        DescriptorInfo::Image => (write.p_image_info.cast(), size_of::<vk::DescriptorImageInfo>()),
    };
    let entry = vk::DescriptorUpdateTemplateEntry {
        dst_binding: write.dst_binding,
        dst_array_element: write.dst_array_element,
        descriptor_count: write.descriptor_count,
        descriptor_type: write.descriptor_type,
        offset: 0,
        stride,
    };
    apply(set, &entry, data)
}

unsafe fn apply(
    set: &Set,
    entry: &vk::DescriptorUpdateTemplateEntry,
    data: *const c_void,
) -> Result {
    let slots =
        set.layout.locate(entry.dst_binding, entry.dst_array_element, entry.descriptor_count)?;
    lock(&set.slots)[slots].iter_mut().enumerate().try_for_each(|(index, slot)| {
        fill(slot, entry.descriptor_type, data.byte_add(entry.offset + index * entry.stride))
    })
}

unsafe fn fill(slot: &mut DescriptorContents, kind: Type, from: *const c_void) -> Result {
    match DescriptorInfo::of(kind)? {
        DescriptorInfo::Buffer => {
            let vk::DescriptorBufferInfo { buffer, offset, range } =
                from.cast::<vk::DescriptorBufferInfo>().read_unaligned();
            slot.buffer = buffer.optional().map(|buffer| BufferPart { buffer, offset, len: range });
        }
        DescriptorInfo::Texels => {
            slot.texels = from.cast::<vk::BufferView>().read_unaligned().optional()
        }
        DescriptorInfo::Image => {
            // The fields that a type ignores may hold anything.
            let info = from.cast::<vk::DescriptorImageInfo>().read_unaligned();
            if kind != Type::SAMPLER {
                slot.image = info.image_view.optional();
            }
            if takes_sampler(kind) && !slot.has_immutable_sampler {
                slot.sampler = info.sampler.optional().map(|sampler| *sampler);
            }
        }
    }
    Ok(())
}

unsafe fn copy(copy: &vk::CopyDescriptorSet) -> Result {
    let (from, to) = (copy.src_set.get(), copy.dst_set.get());
    let sources =
        from.layout.locate(copy.src_binding, copy.src_array_element, copy.descriptor_count)?;
    let targets =
        to.layout.locate(copy.dst_binding, copy.dst_array_element, copy.descriptor_count)?;
    let sources = lock(&from.slots)[sources].to_vec();
    for (target, source) in lock(&to.slots)[targets].iter_mut().zip(sources) {
        let has_immutable_sampler = target.has_immutable_sampler;
        let sampler = if has_immutable_sampler { target.sampler } else { source.sampler };
        *target = DescriptorContents { sampler, has_immutable_sampler, ..source };
    }
    Ok(())
}

pub unsafe extern "system" fn update(
    _: vk::Device,
    write_count: u32,
    writes: *const vk::WriteDescriptorSet,
    copy_count: u32,
    copies: *const vk::CopyDescriptorSet,
) {
    guard_void(|| {
        slice(writes, write_count).iter().try_for_each(|each| write(each.dst_set.get(), each))?;
        slice(copies, copy_count).iter().try_for_each(|each| copy(each))
    });
}

pub unsafe extern "system" fn create_template(
    _: vk::Device,
    info: &vk::DescriptorUpdateTemplateCreateInfo,
    _: Callbacks,
    out: Out<vk::DescriptorUpdateTemplate>,
) -> vk::Result {
    let entries = slice(info.p_descriptor_update_entries, info.descriptor_update_entry_count);
    create(out, || Ok(Template(entries.to_vec())))
}

pub unsafe extern "system" fn update_with_template(
    _: vk::Device,
    set: &Set,
    template: &Template,
    data: *const c_void,
) {
    guard_void(|| template.apply(set, data));
}
