//! The objects that the layer only follows.

use ash::vk::{self, Handle};

use super::device::Device;
use super::hooks::hooks;
use crate::calls::objects::{add_compute_pipeline, add_graphics_pipeline, module};
use crate::calls::{descriptors, passes};
use crate::ffi::{Callbacks, InChain, slice};
use crate::tracker::sampler::sampler;
use crate::tracker::{Objects, Result};

impl Device {
    pub fn objects<T>(&self, change: impl FnOnce(&mut Objects) -> T) -> T {
        change(&mut self.recording().tracker.objects)
    }

    /// Destroys an object as soon as no log needs it.
    ///
    /// # Safety
    /// They are the arguments of a valid call of that name.
    unsafe fn bury(
        &self,
        call: &'static str,
        handle: impl Handle,
        allocator: Callbacks,
    ) -> vk::Result {
        let mut recording = self.recording();
        // SAFETY: the caller's promise.
        unsafe { recording.logs.bury(call, handle.as_raw(), allocator) };
        let graves = recording.logs.take_old_graves();
        drop(recording);
        graves.into_iter().for_each(|grave| grave.destroy(self));
        vk::Result::SUCCESS
    }

    /// A call that fails may have made some of its pipelines all the same.
    fn add_pipelines<T>(
        &self,
        (infos, made): (&[T], &[vk::Pipeline]),
        add: impl Fn(&mut Objects, vk::Pipeline, &T) -> Result,
    ) {
        for (info, handle) in infos.iter().zip(made).filter(|(_, handle)| !handle.is_null()) {
            super::device::follow("a new pipeline", || self.objects(|all| add(all, *handle, info)));
        }
    }
}

hooks! { find, device: Device, status, pass_on;
    after vkCreateBufferView(
        handle: vk::Device, info: &vk::BufferViewCreateInfo, allocator: Callbacks,
        out: *mut vk::BufferView
    )
        => device.objects(|all| all.add_texel_view(*out, info));
    before vkDestroyBufferView(handle: vk::Device, old: vk::BufferView, allocator: Callbacks)
        => device.objects(|all| all.texel_views.remove(old));
    after vkCreateSampler(
        handle: vk::Device, info: &vk::SamplerCreateInfo, allocator: Callbacks,
        out: *mut vk::Sampler
    ) => {
        let mut new = sampler(info);
        if let Some(custom) = InChain::new(&info.p_next).find::<vk::SamplerCustomBorderColorCreateInfoEXT>() {
            match info.border_color {
                vk::BorderColor::FLOAT_CUSTOM_EXT => new.border = custom.custom_border_color.float32,
                vk::BorderColor::INT_CUSTOM_EXT => new.border = custom.custom_border_color.int32.map(|it| it as f32),
                _ => {}
            }
        }
        device.objects(|all| all.samplers.insert(*out, new))
    };
    // A sampler's entry stays until its handle is used again: a driver may give equal ones the same.

    after vkCreateDescriptorSetLayout(
        handle: vk::Device, info: &vk::DescriptorSetLayoutCreateInfo, allocator: Callbacks,
        out: *mut vk::DescriptorSetLayout
    ) => device.objects(|all| descriptors::add_layout(all, *out, info));
    around vkDestroyDescriptorSetLayout(
        handle: vk::Device, old: vk::DescriptorSetLayout, allocator: Callbacks
    ) => {
        device.objects(|all| all.set_layouts.remove(old));
        device.bury("vkDestroyDescriptorSetLayout", old, allocator)
    };
    after vkCreateDescriptorPool(
        handle: vk::Device, info: *const u8, allocator: Callbacks, out: *mut vk::DescriptorPool
    )
        => device.objects(|all| all.descriptor_pools.insert(*out, Default::default()));
    before vkResetDescriptorPool(handle: vk::Device, pool: vk::DescriptorPool, flags: u32)
        => device.objects(|all| all.reset_descriptor_pool(pool));
    before vkDestroyDescriptorPool(
        handle: vk::Device, old: vk::DescriptorPool, allocator: Callbacks
    )
        => device.objects(|all| all.remove_descriptor_pool(old));
    after vkAllocateDescriptorSets(
        handle: vk::Device, info: &vk::DescriptorSetAllocateInfo, out: *mut vk::DescriptorSet
    ) => {
        let mut sets = slice(out, info.descriptor_set_count)
            .iter()
            .zip(slice(info.p_set_layouts, info.descriptor_set_count));
        device.objects(|all| {
            sets.try_for_each(|(set, layout)| all.add_set(info.descriptor_pool, *set, *layout))
        })
    };
    before vkFreeDescriptorSets(
        handle: vk::Device, pool: vk::DescriptorPool, count: u32, sets: *const vk::DescriptorSet
    )
        => device.objects(|all| {
            slice(sets, count).iter().try_for_each(|set| all.free_set(pool, *set))
        });
    before vkUpdateDescriptorSets(
        handle: vk::Device, count: u32, writes: *const vk::WriteDescriptorSet, copy_count: u32,
        copies: *const vk::CopyDescriptorSet
    )
        => device.objects(|all| {
            descriptors::update(all, slice(writes, count), slice(copies, copy_count))
        });
    after vkCreateDescriptorUpdateTemplate(
        handle: vk::Device, info: &vk::DescriptorUpdateTemplateCreateInfo, allocator: Callbacks,
        out: *mut vk::DescriptorUpdateTemplate
    ) => device.objects(|all| descriptors::add_template(all, *out, info));
    around vkDestroyDescriptorUpdateTemplate(
        handle: vk::Device, old: vk::DescriptorUpdateTemplate, allocator: Callbacks
    ) => {
        device.objects(|all| all.templates.remove(old));
        device.bury("vkDestroyDescriptorUpdateTemplate", old, allocator)
    };
    before vkUpdateDescriptorSetWithTemplate(
        handle: vk::Device, set: vk::DescriptorSet, template: vk::DescriptorUpdateTemplate,
        data: *const u8
    )
        => device.objects(|all| descriptors::update_with_template(all, set, template, data));

    after vkCreateShaderModule(
        handle: vk::Device, info: &vk::ShaderModuleCreateInfo, allocator: Callbacks,
        out: *mut vk::ShaderModule
    )
        => device.objects(|all| all.modules.insert(*out, module(info)));
    before vkDestroyShaderModule(handle: vk::Device, old: vk::ShaderModule, allocator: Callbacks)
        => device.objects(|all| all.modules.remove(old));
    after vkCreatePipelineLayout(
        handle: vk::Device, info: &vk::PipelineLayoutCreateInfo, allocator: Callbacks,
        out: *mut vk::PipelineLayout
    )
        => device.objects(|all| {
            all.add_pipeline_layout(*out, slice(info.p_set_layouts, info.set_layout_count))
        });
    around vkDestroyPipelineLayout(
        handle: vk::Device, old: vk::PipelineLayout, allocator: Callbacks
    ) => {
        device.objects(|all| all.pipeline_layouts.remove(old));
        device.bury("vkDestroyPipelineLayout", old, allocator)
    };
    around vkCreateComputePipelines(
        handle: vk::Device, cache: vk::PipelineCache, count: u32,
        infos: *const vk::ComputePipelineCreateInfo,
        allocator: Callbacks, out: *mut vk::Pipeline
    ) => {
        let status = pass_on();
        device.add_pipelines((slice(infos, count), slice(out, count)), |all, new, info| {
            add_compute_pipeline(all, new, info)
        });
        status
    };
    around vkCreateGraphicsPipelines(
        handle: vk::Device, cache: vk::PipelineCache, count: u32,
        infos: *const vk::GraphicsPipelineCreateInfo,
        allocator: Callbacks, out: *mut vk::Pipeline
    ) => {
        let status = pass_on();
        device.add_pipelines((slice(infos, count), slice(out, count)), |all, new, info| {
            add_graphics_pipeline(all, new, info)
        });
        status
    };
    before vkDestroyPipeline(handle: vk::Device, old: vk::Pipeline, allocator: Callbacks)
        => device.objects(|all| all.remove_pipeline(old));

    after vkCreateRenderPass(
        handle: vk::Device, info: &vk::RenderPassCreateInfo, allocator: Callbacks,
        out: *mut vk::RenderPass
    )
        => device.objects(|all| all.render_passes.insert(*out, passes::render_pass(info).into()));
    after vkCreateRenderPass2(
        handle: vk::Device, info: &vk::RenderPassCreateInfo2, allocator: Callbacks,
        out: *mut vk::RenderPass
    )
        => device.objects(|all| all.render_passes.insert(*out, passes::render_pass2(info).into()));
    before vkDestroyRenderPass(handle: vk::Device, old: vk::RenderPass, allocator: Callbacks)
        => device.objects(|all| all.render_passes.remove(old));
    after vkCreateFramebuffer(
        handle: vk::Device, info: &vk::FramebufferCreateInfo, allocator: Callbacks,
        out: *mut vk::Framebuffer
    ) => {
        let has_views = !info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS);
        let views = slice(info.p_attachments, info.attachment_count * u32::from(has_views));
        device.objects(|all| all.framebuffers.insert(*out, views.to_vec()))
    };
    before vkDestroyFramebuffer(handle: vk::Device, old: vk::Framebuffer, allocator: Callbacks)
        => device.objects(|all| all.framebuffers.remove(old));
}
