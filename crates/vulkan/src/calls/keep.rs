//! Deep copies of the arguments of commands, so that they can be recorded again later.

use std::ffi::c_void;
use std::ptr::null;

use ash::vk::{self, TaggedStructure};

use super::descriptors::{Info, template_bytes};
use crate::ffi::Function;
use crate::tracker::Objects;

/// A frame has thousands of commands, so their arguments share blocks of this many words.
const BLOCK_WORDS: usize = 512;

/// Makes a call through a function, for a command buffer. It lives as long as its [`Kept`].
pub type Replay = *const dyn Fn(Function, vk::CommandBuffer);

#[derive(Default)]
pub struct Kept {
    /// Words, so that every structure is aligned. None grows past its first capacity, or moves.
    blocks: Vec<Vec<u64>>,
    /// A structure in some chain that could not be copied.
    pub unknown: Option<vk::StructureType>,
}

pub struct Copier<'a> {
    pub kept: &'a mut Kept,
    pub objects: &'a Objects,
}

pub trait Keep: Copy {
    /// Points its pointers at copies.
    ///
    /// # Safety
    /// They are valid.
    unsafe fn deepen(&mut self, _: &mut Copier) {}
}

impl Kept {
    fn room<T>(&mut self, count: usize) -> *mut T {
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        let words = (count * size_of::<T>()).div_ceil(8);
        if self.blocks.last().is_none_or(|last| last.capacity() - last.len() < words) {
            self.blocks.push(Vec::with_capacity(words.max(BLOCK_WORDS)));
        }
        let block = self.blocks.last_mut().expect("there is one with room");
        let start = block.len();
        block.extend(std::iter::repeat_n(0, words));
        block.as_mut_ptr().wrapping_add(start).cast()
    }
}

impl Copier<'_> {
    pub fn call<F: Fn(Function, vk::CommandBuffer) + Copy + 'static>(&mut self, call: F) -> Replay {
        let copy = self.kept.room::<F>(1);
        // SAFETY: there is room for it, aligned.
        unsafe { copy.write(call) };
        copy
    }

    /// The copy lives as long as the [`Kept`].
    ///
    /// # Safety
    /// `start` is null, or valid for `count` valid items.
    pub unsafe fn array<T: Keep>(
        &mut self,
        start: *const T,
        count: impl TryInto<usize>,
    ) -> *const T {
        let count = count.try_into().unwrap_or(0);
        if start.is_null() || count == 0 {
            return null();
        }
        let copy = self.kept.room::<T>(count);
        // SAFETY: the caller's promise, and the block has room. Its contents never move.
        unsafe {
            copy.copy_from_nonoverlapping(start, count);
            (0..count).for_each(|at| (*copy.add(at)).deepen(self));
        }
        copy
    }
}

macro_rules! flat {
    ($($type:ty),*) => { $(impl Keep for $type {})* };
}

flat! {
    u8, u32, u64, [u32; 4], vk::Buffer, vk::BufferView, vk::DescriptorSet, vk::Event, vk::ImageView,
    vk::BufferCopy, vk::BufferImageCopy, vk::ImageBlit, vk::ImageCopy, vk::ImageResolve,
    vk::ImageSubresourceRange, vk::ClearAttachment, vk::ClearDepthStencilValue, vk::ClearRect,
    vk::ClearValue, vk::ColorBlendEquationEXT, vk::DescriptorBufferInfo, vk::DescriptorImageInfo,
    vk::Rect2D, vk::Viewport
}

/// Structures with a chain. Each pointer is followed by the field that counts it, or by 1.
macro_rules! deep {
    ($($type:ident { $($pointer:ident[$count:tt]),* })*) => {
        $(impl Keep for vk::$type<'static> {
            unsafe fn deepen(&mut self, copier: &mut Copier) {
                // SAFETY: the caller's promise.
                unsafe {
                    self.p_next = chain(self.p_next, copier) as _;
                    $(self.$pointer = copier.array(self.$pointer, deep!(@count self $count));)*
                }
            }
        })*

        /// # Safety
        /// `next` is a valid chain.
        unsafe fn chain(next: *const c_void, copier: &mut Copier) -> *const c_void {
            // SAFETY: the caller's promise. In a valid chain, the tag gives the type.
            unsafe {
                let Some(header) = next.cast::<vk::BaseInStructure>().as_ref() else { return next };
                $(if header.s_type == vk::$type::STRUCTURE_TYPE {
                    return copier.array(next.cast::<vk::$type<'static>>(), 1).cast();
                })*
                copier.kept.unknown = Some(header.s_type);
                null()
            }
        }
    };
    (@count $own:ident 1) => { 1 };
    (@count $own:ident $field:ident) => { $own.$field };
}

deep! {
    MemoryBarrier {} BufferMemoryBarrier {} ImageMemoryBarrier {}
    MemoryBarrier2 {} BufferMemoryBarrier2 {} ImageMemoryBarrier2 {}
    ExternalMemoryAcquireUnmodifiedEXT {}
    DependencyInfo {
        p_memory_barriers[memory_barrier_count],
        p_buffer_memory_barriers[buffer_memory_barrier_count],
        p_image_memory_barriers[image_memory_barrier_count]
    }
    BufferCopy2 {} BufferImageCopy2 {} ImageBlit2 {} ImageCopy2 {} ImageResolve2 {}
    CopyBufferInfo2 { p_regions[region_count] }
    CopyImageInfo2 { p_regions[region_count] }
    CopyBufferToImageInfo2 { p_regions[region_count] }
    CopyImageToBufferInfo2 { p_regions[region_count] }
    BlitImageInfo2 { p_regions[region_count] }
    ResolveImageInfo2 { p_regions[region_count] }
    BindDescriptorSetsInfoKHR {
        p_descriptor_sets[descriptor_set_count], p_dynamic_offsets[dynamic_offset_count]
    }
    PushDescriptorSetInfoKHR { p_descriptor_writes[descriptor_write_count] }
    RenderPassBeginInfo { p_clear_values[clear_value_count] }
    RenderPassAttachmentBeginInfo { p_attachments[attachment_count] }
    DeviceGroupRenderPassBeginInfo { p_device_render_areas[device_render_area_count] }
    SubpassBeginInfo {} SubpassEndInfo {}
    RenderingInfo {
        p_color_attachments[color_attachment_count], p_depth_attachment[1], p_stencil_attachment[1]
    }
    RenderingAttachmentInfo {} RenderingFragmentShadingRateAttachmentInfoKHR {}
    RenderingAttachmentLocationInfoKHR { p_color_attachment_locations[color_attachment_count] }
    RenderingInputAttachmentIndexInfoKHR {
        p_color_attachment_input_indices[color_attachment_count],
        p_depth_input_attachment_index[1],
        p_stencil_input_attachment_index[1]
    }
    VertexInputBindingDescription2EXT {} VertexInputAttributeDescription2EXT {}
}

impl Keep for vk::PushConstantsInfoKHR<'static> {
    unsafe fn deepen(&mut self, copier: &mut Copier) {
        // SAFETY: the caller's promise.
        unsafe {
            self.p_next = chain(self.p_next, copier);
            self.p_values = copier.array(self.p_values.cast::<u8>(), self.size).cast();
        }
    }
}

impl Keep for vk::PushDescriptorSetWithTemplateInfoKHR<'static> {
    unsafe fn deepen(&mut self, copier: &mut Copier) {
        let len = template_bytes(copier.objects, self.descriptor_update_template);
        // SAFETY: the caller's promise.
        unsafe {
            self.p_next = chain(self.p_next, copier);
            self.p_data = copier.array(self.p_data.cast::<u8>(), len).cast();
        }
    }
}

/// The pointers that its type ignores may hold anything.
impl Keep for vk::WriteDescriptorSet<'static> {
    unsafe fn deepen(&mut self, copier: &mut Copier) {
        let count = |wanted| {
            self.descriptor_count * u32::from(Info::of(self.descriptor_type) == Some(wanted))
        };
        let [buffers, texels, images] = [Info::Buffer, Info::Texels, Info::Image].map(count);
        // SAFETY: the caller's promise.
        unsafe {
            self.p_next = chain(self.p_next, copier);
            self.p_buffer_info = copier.array(self.p_buffer_info, buffers);
            self.p_texel_buffer_view = copier.array(self.p_texel_buffer_view, texels);
            self.p_image_info = copier.array(self.p_image_info, images);
        }
    }
}
