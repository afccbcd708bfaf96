//! Images and graphics pipelines for the tests. Every image has 4 by 4 texels, in the general layout.

use std::io::Cursor;
use std::process::Command;

use ash::vk::{self, ImageAspectFlags as Aspect, ImageUsageFlags as Usage};
use ash::{khr, util};

use super::{Client, Pipeline};
use crate::support::Folder;

pub const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;
pub const COLOUR: vk::Format = vk::Format::R8G8B8A8_UNORM;
pub const EXTENT: vk::Extent3D = vk::Extent3D { width: 4, height: 4, depth: 1 };
pub const AREA: vk::Rect2D = vk::Rect2D {
    offset: vk::Offset2D { x: 0, y: 0 },
    extent: vk::Extent2D { width: 4, height: 4 },
};

/// One triangle over the whole picture.
const VERTEX: &str = "#version 450
    void main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0.0, 1.0); }";

#[derive(Clone, Copy)]
pub struct Picture {
    pub image: vk::Image,
    pub format: vk::Format,
    pub range: vk::ImageSubresourceRange,
}

impl Picture {
    pub unsafe fn new(client: &Client, format: vk::Format, usage: Usage) -> Self {
        Self::with_samples(client, format, usage, vk::SampleCountFlags::TYPE_1)
    }

    pub unsafe fn with_samples(
        client: &Client,
        format: vk::Format,
        usage: Usage,
        samples: vk::SampleCountFlags,
    ) -> Self {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(EXTENT)
            .mip_levels(1)
            .array_layers(1)
            .samples(samples)
            .usage(usage);
        let image = client.device.create_image(&info, None).unwrap();
        let memory = client.memory(client.device.get_image_memory_requirements(image), true);
        client.device.bind_image_memory(image, memory, 0).unwrap();
        let aspect = if format == vk::Format::D32_SFLOAT { Aspect::DEPTH } else { Aspect::COLOR };
        let range =
            vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(1).layer_count(1);
        let barrier = vk::ImageMemoryBarrier::default()
            .image(image)
            .subresource_range(range)
            .new_layout(GENERAL);
        let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, Default::default());
        client.run(|it| {
            client.device.cmd_pipeline_barrier(it, all, all, flags, &[], &[], &[barrier])
        });
        Self { image, format, range }
    }

    pub fn layers(self) -> vk::ImageSubresourceLayers {
        vk::ImageSubresourceLayers::default().aspect_mask(self.range.aspect_mask).layer_count(1)
    }

    pub unsafe fn view(self, client: &Client, components: vk::ComponentMapping) -> vk::ImageView {
        let info = vk::ImageViewCreateInfo::default()
            .image(self.image)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(self.format)
            .components(components)
            .subresource_range(self.range);
        client.device.create_image_view(&info, None).unwrap()
    }

    pub unsafe fn upload(self, client: &Client, words: &[u32]) {
        let source = client.buffer("texels", words).handle;
        let region =
            vk::BufferImageCopy::default().image_subresource(self.layers()).image_extent(EXTENT);
        client.run(|it| {
            client.device.cmd_copy_buffer_to_image(it, source, self.image, GENERAL, &[region])
        });
    }

    /// Pushes it as binding 1 of a compute pipeline.
    pub unsafe fn push(
        self,
        client: &Client,
        commands: vk::CommandBuffer,
        (pipeline, kind): (Pipeline, vk::DescriptorType),
        components: vk::ComponentMapping,
    ) {
        let info = [vk::DescriptorImageInfo {
            sampler: client.device.create_sampler(&Default::default(), None).unwrap(),
            image_view: self.view(client, components),
            image_layout: GENERAL,
        }];
        let write = vk::WriteDescriptorSet::default().dst_binding(1).descriptor_type(kind);
        client.push(commands, pipeline, write.image_info(&info));
    }

    /// Records `body` in a dynamic render pass that keeps the picture's contents.
    pub unsafe fn render(
        self,
        client: &Client,
        commands: vk::CommandBuffer,
        flags: vk::RenderingFlags,
        body: impl FnOnce(),
    ) {
        let rendering = khr::dynamic_rendering::Device::new(&client.instance, &client.device);
        let view = self.view(client, Default::default());
        let colours =
            [vk::RenderingAttachmentInfo::default().image_view(view).image_layout(GENERAL)];
        let info = vk::RenderingInfo::default().flags(flags).render_area(AREA).layer_count(1);
        rendering.cmd_begin_rendering(commands, &info.color_attachments(&colours));
        body();
        rendering.cmd_end_rendering(commands);
    }
}

unsafe fn module(client: &Client, name: &str, source: &str) -> vk::ShaderModule {
    let folder = Folder::with(&[(name, source)]);
    let mut compiler = Command::new("glslangValidator");
    compiler.args(["--quiet", "-V"]).arg(folder.path(name)).arg("-o").arg(folder.path("a.spv"));
    assert!(compiler.status().unwrap().success());
    let code =
        util::read_spv(&mut Cursor::new(std::fs::read(folder.path("a.spv")).unwrap())).unwrap();
    client
        .device
        .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
        .unwrap()
}

/// Covers a picture with a fragment shader, which may use one or two pushed storage buffers.
pub struct Painter(vk::Pipeline, vk::PipelineLayout);

impl Painter {
    pub unsafe fn new(client: &Client, declarations: &str, body: &str) -> Self {
        Self::in_subpass(client, declarations, body, Default::default())
    }

    pub unsafe fn in_subpass(
        client: &Client,
        declarations: &str,
        body: &str,
        subpass: (vk::RenderPass, u32),
    ) -> Self {
        let (device, fragment) = (&client.device, vk::ShaderStageFlags::FRAGMENT);
        let binding = vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        let bindings = [binding.descriptor_count(2).stage_flags(fragment)];
        let pushed = vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR;
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).flags(pushed);
        let sets = [device.create_descriptor_set_layout(&info, None).unwrap()];
        let layout = device
            .create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
                None,
            )
            .unwrap();
        let source = format!(
            "#version 450\n{declarations} layout(location = 0) out vec4 colour; void main() {{ {body} }}"
        );
        let stage = vk::PipelineShaderStageCreateInfo::default().name(c"main");
        let stages = [
            stage.stage(vk::ShaderStageFlags::VERTEX).module(module(client, "a.vert", VERTEX)),
            stage.stage(fragment).module(module(client, "a.frag", &source)),
        ];
        Self(pipeline(client, &stages, layout, subpass), layout)
    }

    pub unsafe fn draw(
        &self,
        client: &Client,
        commands: vk::CommandBuffer,
        buffer: vk::DescriptorBufferInfo,
    ) {
        self.draw_with(client, commands, [buffer; 2]);
    }

    pub unsafe fn draw_with(
        &self,
        client: &Client,
        commands: vk::CommandBuffer,
        buffers: [vk::DescriptorBufferInfo; 2],
    ) {
        let point = vk::PipelineBindPoint::GRAPHICS;
        let write =
            vk::WriteDescriptorSet::default().descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        let push = khr::push_descriptor::Device::new(&client.instance, &client.device);
        client.device.cmd_bind_pipeline(commands, point, self.0);
        push.cmd_push_descriptor_set(commands, point, self.1, 0, &[write.buffer_info(&buffers)]);
        client.device.cmd_draw(commands, 3, 1, 0, 0);
    }
}

unsafe fn pipeline(
    client: &Client,
    stages: &[vk::PipelineShaderStageCreateInfo],
    layout: vk::PipelineLayout,
    (pass, subpass): (vk::RenderPass, u32),
) -> vk::Pipeline {
    let input = vk::PipelineVertexInputStateCreateInfo::default();
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let viewports = [vk::Viewport::default().width(4.0).height(4.0)];
    let viewport =
        vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&[AREA]);
    let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let masks = [vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::RGBA)];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&masks);
    let mut formats =
        vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&[COLOUR]);
    let info = vk::GraphicsPipelineCreateInfo::default()
        .stages(stages)
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .color_blend_state(&blend)
        .layout(layout)
        .render_pass(pass)
        .subpass(subpass)
        .push_next(&mut formats);
    client.device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None).unwrap()[0]
}

/// A secondary command buffer, for use inside a render pass or outside.
pub unsafe fn secondary(
    client: &Client,
    is_in_pass: bool,
    body: impl FnOnce(vk::CommandBuffer),
) -> vk::CommandBuffer {
    let info = vk::CommandBufferAllocateInfo::default()
        .command_pool(client.pool)
        .level(vk::CommandBufferLevel::SECONDARY);
    let commands =
        client.device.allocate_command_buffers(&info.command_buffer_count(1)).unwrap()[0];
    let mut formats = vk::CommandBufferInheritanceRenderingInfo::default()
        .color_attachment_formats(&[COLOUR])
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let (mut inherited, mut info) =
        (vk::CommandBufferInheritanceInfo::default(), vk::CommandBufferBeginInfo::default());
    if is_in_pass {
        inherited = inherited.push_next(&mut formats);
        info = info.flags(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
    }
    client.device.begin_command_buffer(commands, &info.inheritance_info(&inherited)).unwrap();
    body(commands);
    client.device.end_command_buffer(commands).unwrap();
    commands
}
