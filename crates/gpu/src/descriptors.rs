//! A workload's resources on the device, and the descriptor sets that bind them.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashMap;
use warpscope_commands::Dispatch;
use warpscope_memory::{Allocation, AllocationId, BufferRange, Descriptor, ImageView};
use warpscope_shader::{Resource, ResourceKind};

use crate::error::{Error, Result};
use crate::images::{Image, create_sampler, format_features, vulkan_format};
use crate::pipeline::descriptor_type;
use crate::session::{Session, Staging};

/// An allocation's copy on the device.
pub(crate) struct Mirror {
    pub allocation: Arc<Allocation>,
    pub buffer: vk::Buffer,
    /// Holds the initial contents, and in the end the results.
    pub staging: Staging,
    pub is_written: bool,
}

#[derive(Default)]
pub(crate) struct Resources {
    pub mirrors: FxHashMap<AllocationId, Mirror>,
    pub images: Vec<Image>,
}

/// Memory that a dispatch reaches, and whether it may write it.
pub(crate) enum BoundMemory {
    Buffer(BufferRange, bool),
    /// An index into [`Resources::images`].
    Image(usize, bool),
}

impl Resources {
    pub fn mirror(
        &mut self,
        session: &mut Session,
        range: &BufferRange,
        written: bool,
    ) -> Result<&Mirror> {
        use std::collections::hash_map::Entry;
        let allocation = &range.allocation;
        let mirror = match self.mirrors.entry(allocation.id()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let (buffer, staging) =
                    (session.buffer(allocation.len())?, session.staging(allocation.len())?);
                allocation.read(0, session.bytes(staging));
                place.insert(Mirror {
                    allocation: Arc::clone(allocation),
                    buffer,
                    staging,
                    is_written: false,
                })
            }
        };
        mirror.is_written |= written;
        Ok(mirror)
    }

    /// Makes a dispatch's descriptor set, and lists what it reaches.
    pub fn bind(
        &mut self,
        session: &mut Session,
        dispatch: &Dispatch,
        layout: vk::DescriptorSetLayout,
    ) -> Result<(vk::DescriptorSet, Vec<BoundMemory>)> {
        let resources = (0..).zip(&dispatch.shader.reflection.resources).zip(&dispatch.bindings);
        let bound: Vec<_> = resources
            .filter(|((_, resource), _)| resource.used)
            .filter_map(|((index, resource), bound)| {
                Some((index, resource, descriptor_type(&resource.kind)?, bound))
            })
            .collect();
        let count = |resource: &Resource, bound: &[Descriptor]| {
            resource.count.unwrap_or(bound.len() as u32)
        };
        let sizes = bound.iter().map(|&(_, resource, ty, bound)| vk::DescriptorPoolSize {
            ty,
            descriptor_count: count(resource, bound).max(1),
        });
        let set = allocate_set(session, layout, &sizes.collect::<Vec<_>>())?;
        let mut uses = Vec::new();
        for (index, resource, ty, descriptors) in bound {
            if descriptors.is_empty() {
                return Err(Error::Invalid(format!("nothing is bound to `{}`", resource.name)));
            }
            // Vulkan wants every element of an array bound, even those that are never reached.
            for (element, descriptor) in
                (0..count(resource, descriptors)).zip(descriptors.iter().cycle())
            {
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .dst_binding(index)
                    .dst_array_element(element);
                let used = self.write(session, write.descriptor_type(ty), resource, descriptor);
                uses.extend(used.map_err(|error| error.within(&format!("`{}`", resource.name)))?);
            }
        }
        Ok((set, uses))
    }

    fn write(
        &mut self,
        session: &mut Session,
        write: vk::WriteDescriptorSet,
        resource: &Resource,
        descriptor: &Descriptor,
    ) -> Result<Option<BoundMemory>> {
        use ResourceKind::{CombinedSampler, StorageImage, Texture};
        use vk::DescriptorType as Type;
        let (device, written) = (&session.gpu.device, !resource.read_only);
        // SAFETY: the descriptor is of the binding's type, and the set is not in use.
        let update =
            |write: vk::WriteDescriptorSet| unsafe { device.update_descriptor_sets(&[write], &[]) };
        match (write.descriptor_type, &resource.kind, descriptor) {
            (Type::STORAGE_BUFFER | Type::UNIFORM_BUFFER, _, Descriptor::Buffer(range)) => {
                update(write.buffer_info(&[self.buffer_info(
                    session,
                    range,
                    write.descriptor_type,
                    written,
                )?]));
                Ok(Some(BoundMemory::Buffer(range.clone(), written)))
            }
            (
                Type::STORAGE_TEXEL_BUFFER | Type::UNIFORM_TEXEL_BUFFER,
                _,
                Descriptor::Image(view) | Descriptor::Combined(view, _),
            ) => {
                update(write.texel_buffer_view(&[self.buffer_view(session, view, written)?]));
                Ok(Some(BoundMemory::Buffer(view.levels[0].bytes.clone(), written)))
            }
            (Type::SAMPLER, _, Descriptor::Sampler(sampler) | Descriptor::Combined(_, sampler)) => {
                let sampler = create_sampler(session, sampler, false)?;
                update(write.image_info(&[vk::DescriptorImageInfo::default().sampler(sampler)]));
                Ok(None)
            }
            (
                ty,
                StorageImage(declared) | Texture(declared) | CombinedSampler(declared),
                Descriptor::Image(view) | Descriptor::Combined(view, _),
            ) => {
                let features =
                    format_features(session, vulkan_format(view)).optimal_tiling_features;
                if ty == Type::STORAGE_IMAGE
                    && !features.contains(vk::FormatFeatureFlags::STORAGE_IMAGE)
                {
                    return Err(session
                        .gpu
                        .lacks(format!("storage images of {}", view.format.name())));
                }
                if declared.dimension == warpscope_memory::Dimension::Rect {
                    return Err(Error::Unsupported("Vulkan has no rectangle textures".into()));
                }
                let home = self.mirror(session, &view.levels[0].bytes, written)?.buffer;
                let index = self
                    .images
                    .iter()
                    .position(|image| image.is(view, *declared))
                    .unwrap_or(self.images.len());
                if index == self.images.len() {
                    self.images.push(Image::new(session, view, *declared, home)?);
                }
                let mut info = vk::DescriptorImageInfo::default()
                    .image_view(self.images[index].view)
                    .image_layout(vk::ImageLayout::GENERAL);
                if ty == Type::COMBINED_IMAGE_SAMPLER {
                    let sampler = if let Descriptor::Combined(_, sampler) = descriptor {
                        *sampler
                    } else {
                        Default::default()
                    };
                    info.sampler = create_sampler(session, &sampler, view.format.is_integer())?;
                }
                update(write.image_info(&[info]));
                Ok(Some(BoundMemory::Image(index, written)))
            }
            _ => Err(Error::Invalid("it is bound to the wrong kind of resource".into())),
        }
    }

    fn buffer_info(
        &mut self,
        session: &mut Session,
        range: &BufferRange,
        ty: vk::DescriptorType,
        written: bool,
    ) -> Result<vk::DescriptorBufferInfo> {
        let limits = &session.gpu.limits;
        let (alignment, longest) = match ty {
            vk::DescriptorType::UNIFORM_BUFFER => {
                (limits.min_uniform_buffer_offset_alignment, u32::MAX)
            }
            _ => (limits.min_storage_buffer_offset_alignment, limits.max_storage_buffer_range),
        };
        check_range(session, range, alignment, longest.into())?;
        // A uniform block never reaches past the limit, however long its buffer is.
        let reach = if ty == vk::DescriptorType::UNIFORM_BUFFER {
            limits.max_uniform_buffer_range
        } else {
            longest
        };
        let buffer = self.mirror(session, range, written)?.buffer;
        Ok(vk::DescriptorBufferInfo {
            buffer,
            offset: range.offset.into(),
            range: range.len.min(reach).into(),
        })
    }

    fn buffer_view(
        &mut self,
        session: &mut Session,
        view: &ImageView,
        written: bool,
    ) -> Result<vk::BufferView> {
        use vk::FormatFeatureFlags as Feature;
        let (gpu, range, format) = (session.gpu, &view.levels[0].bytes, vulkan_format(view));
        let longest =
            u64::from(gpu.limits.max_texel_buffer_elements) * u64::from(view.format.bytes());
        check_range(session, range, gpu.limits.min_texel_buffer_offset_alignment, longest)?;
        let needed =
            if written { Feature::STORAGE_TEXEL_BUFFER } else { Feature::UNIFORM_TEXEL_BUFFER };
        if !format_features(session, format).buffer_features.contains(needed) {
            return Err(gpu.lacks(format!("texel buffers of {}", view.format.name())));
        }
        let buffer = self.mirror(session, range, written)?.buffer;
        let info = vk::BufferViewCreateInfo::default()
            .buffer(buffer)
            .format(format)
            .offset(range.offset.into())
            .range(range.len.into());
        // SAFETY: the range and the format have been checked.
        Ok(session.own(
            unsafe { gpu.device.create_buffer_view(&info, None) }?,
            ash::Device::destroy_buffer_view,
        ))
    }
}

fn check_range(session: &Session, range: &BufferRange, alignment: u64, longest: u64) -> Result<()> {
    if !u64::from(range.offset).is_multiple_of(alignment) {
        return Err(session
            .gpu
            .lacks(format!("offset {}, only multiples of {alignment}", range.offset)));
    }
    if range.len == 0 || u64::from(range.len) > longest {
        return Err(session
            .gpu
            .lacks(format!("a binding of {} bytes, only 1 to {longest}", range.len)));
    }
    Ok(())
}

fn allocate_set(
    session: &mut Session,
    layout: vk::DescriptorSetLayout,
    sizes: &[vk::DescriptorPoolSize],
) -> Result<vk::DescriptorSet> {
    let (device, layouts) = (&session.gpu.device, [layout]);
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(sizes);
    // SAFETY: the pool is made for this layout.
    unsafe {
        let pool = session
            .own(device.create_descriptor_pool(&info, None)?, ash::Device::destroy_descriptor_pool);
        let info =
            vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        Ok(device.allocate_descriptor_sets(&info)?[0])
    }
}
