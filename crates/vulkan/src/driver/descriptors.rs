//! Descriptor sets, and writing them directly or through a template.

use std::ffi::c_void;

use ash::vk::{self, DescriptorType as Type};

use super::device::Device;
use super::ffi::{Callbacks, Out, create, guard, guard_void, out_slice, slice};
use crate::tracker::buffer::BufferPart;
use crate::tracker::descriptor::{BindingInfo, Source, Write, takes_sampler};
use crate::tracker::{Objects, Result, invalid, unsupported};

/// What a descriptor is written from.
#[derive(Clone, Copy)]
enum Info {
    Buffer,
    Texels,
    Image,
}

impl Info {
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

    /// # Safety
    /// `from` points to such a structure.
    unsafe fn read(self, from: *const c_void) -> Source {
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
            }
        }
    }
}

/// # Safety
/// `data` is null, or holds what the entry describes.
unsafe fn read_entry(
    entry: &vk::DescriptorUpdateTemplateEntry,
    data: *const c_void,
) -> Result<Write> {
    let (kind, info) = (entry.descriptor_type, Info::of(entry.descriptor_type)?);
    if data.is_null() {
        return Err(invalid("a descriptor is written from a null pointer"));
    }
    // SAFETY: the caller's promise.
    let read = |index| unsafe { info.read(data.byte_add(entry.offset + index * entry.stride)) };
    let sources = (0..entry.descriptor_count as usize).map(read).collect();
    Ok(Write { binding: entry.dst_binding, element: entry.dst_array_element, kind, sources })
}

/// A plain write is a template of one entry.
///
/// # Safety
/// Its pointers are valid.
pub unsafe fn read_write(write: &vk::WriteDescriptorSet) -> Result<Write> {
    let (data, stride) = match Info::of(write.descriptor_type)? {
        Info::Buffer => (write.p_buffer_info.cast(), size_of::<vk::DescriptorBufferInfo>()),
        Info::Texels => (write.p_texel_buffer_view.cast(), size_of::<vk::BufferView>()),
        Info::Image => (write.p_image_info.cast(), size_of::<vk::DescriptorImageInfo>()),
    };
    let entry = vk::DescriptorUpdateTemplateEntry {
        dst_binding: write.dst_binding,
        dst_array_element: write.dst_array_element,
        descriptor_count: write.descriptor_count,
        descriptor_type: write.descriptor_type,
        offset: 0,
        stride,
    };
    // SAFETY: the caller's promise.
    unsafe { read_entry(&entry, data) }
}

/// # Safety
/// `data` holds what the template describes.
pub unsafe fn read_template(
    objects: &Objects,
    template: vk::DescriptorUpdateTemplate,
    data: *const c_void,
) -> Result<Vec<Write>> {
    // SAFETY: the caller's promise.
    objects
        .templates
        .get(template)?
        .iter()
        .map(|entry| unsafe { read_entry(entry, data) })
        .collect()
}

pub unsafe extern "system" fn create_layout(
    device: &Device,
    info: &vk::DescriptorSetLayoutCreateInfo,
    _: Callbacks,
    out: Out<vk::DescriptorSetLayout>,
) -> vk::Result {
    // SAFETY: valid usage.
    let bindings = unsafe { slice(info.p_bindings, info.binding_count) }.iter().map(|given| {
        let (number, kind, count) = (given.binding, given.descriptor_type, given.descriptor_count);
        let samplers = if takes_sampler(kind) { count } else { 0 };
        // SAFETY: valid usage, for the types that do not ignore this pointer.
        let immutable_samplers = unsafe { slice(given.p_immutable_samplers, samplers) };
        BindingInfo { number, kind, count, immutable_samplers }
    });
    create(out, |new| {
        if info.flags.contains(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL) {
            return unsupported("descriptors that are updated after they are bound");
        }
        device.tracker().objects.add_set_layout(new, bindings.collect())
    })
}

pub extern "system" fn layout_support(
    _: &Device,
    _: &vk::DescriptorSetLayoutCreateInfo,
    out: &mut vk::DescriptorSetLayoutSupport,
) {
    out.supported = vk::TRUE;
}

pub extern "system" fn create_pool(
    device: &Device,
    _: &vk::DescriptorPoolCreateInfo,
    _: Callbacks,
    out: Out<vk::DescriptorPool>,
) -> vk::Result {
    create(out, |new| {
        device.tracker().objects.descriptor_pools.insert(new, Default::default());
        Ok(())
    })
}

pub extern "system" fn reset_pool(device: &Device, pool: vk::DescriptorPool) -> vk::Result {
    guard(|| device.tracker().objects.reset_descriptor_pool(pool))
}

pub extern "system" fn destroy_pool(device: &Device, pool: vk::DescriptorPool) {
    let objects = &mut device.tracker().objects;
    if objects.reset_descriptor_pool(pool).is_ok() {
        objects.descriptor_pools.remove(pool);
    }
}

pub unsafe extern "system" fn allocate(
    device: &Device,
    info: &vk::DescriptorSetAllocateInfo,
    out: *mut vk::DescriptorSet,
) -> vk::Result {
    let (pool, count) = (info.descriptor_pool, info.descriptor_set_count);
    // SAFETY: valid usage.
    let (layouts, out) = unsafe { (slice(info.p_set_layouts, count), out_slice(out, count)) };
    let add =
        |(&layout, out)| create(out, |new| device.tracker().objects.add_set(pool, new, layout));
    layouts.iter().zip(out).map(add).min_by_key(|status| status.as_raw()).unwrap_or_default()
}

pub unsafe extern "system" fn free(
    device: &Device,
    pool: vk::DescriptorPool,
    count: u32,
    sets: *const vk::DescriptorSet,
) -> vk::Result {
    // SAFETY: valid usage.
    let sets = unsafe { slice(sets, count) };
    guard(|| sets.iter().try_for_each(|set| device.tracker().objects.free_set(pool, *set)))
}

pub unsafe extern "system" fn update(
    device: &Device,
    write_count: u32,
    writes: *const vk::WriteDescriptorSet,
    copy_count: u32,
    copies: *const vk::CopyDescriptorSet,
) {
    // SAFETY: valid usage.
    let (writes, copies) = unsafe {
        let writes = slice(writes, write_count).iter().map(|it| (it.dst_set, read_write(it)));
        (writes, slice(copies, copy_count))
    };
    guard_void(|| {
        let objects = &mut device.tracker().objects;
        for (set, write) in writes {
            objects.write_descriptors(set, &write?)?;
        }
        copies.iter().try_for_each(|copy| objects.copy_descriptors(copy))
    });
}

pub unsafe extern "system" fn create_template(
    device: &Device,
    info: &vk::DescriptorUpdateTemplateCreateInfo,
    _: Callbacks,
    out: Out<vk::DescriptorUpdateTemplate>,
) -> vk::Result {
    let (entries, count) = (info.p_descriptor_update_entries, info.descriptor_update_entry_count);
    // SAFETY: valid usage.
    let entries = unsafe { slice(entries, count) };
    create(out, |new| {
        device.tracker().objects.templates.insert(new, entries.to_vec());
        Ok(())
    })
}

pub unsafe extern "system" fn update_with_template(
    device: &Device,
    set: vk::DescriptorSet,
    template: vk::DescriptorUpdateTemplate,
    data: *const c_void,
) {
    guard_void(|| {
        let objects = &mut device.tracker().objects;
        // SAFETY: valid usage.
        let writes = unsafe { read_template(objects, template, data) }?;
        writes.iter().try_for_each(|write| objects.write_descriptors(set, write))
    });
}
