use ash::vk::{self, DescriptorType as Type, ImageLayout as Layout, PipelineStageFlags as Stage};

use super::Program;
use super::client::Client;
use crate::support::shader;

/// Four by two texels in two layers.
#[derive(Clone, Copy)]
pub struct Image(vk::Image);

const ALL: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: 2,
};

impl Image {
    pub unsafe fn new(client: &Client) -> Self {
        use vk::ImageUsageFlags as Usage;
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(vk::Format::R32_UINT)
            .extent(vk::Extent3D { width: 4, height: 2, depth: 1 })
            .mip_levels(1)
            .array_layers(2)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::STORAGE | Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let image = client.device.create_image(&info, None).unwrap();
        let memory = client.memory(client.device.get_image_memory_requirements(image), false);
        client.device.bind_image_memory(image, memory, 0).unwrap();
        Self(image)
    }

    /// The barrier covers every access of its stages.
    unsafe fn transition(
        self,
        client: &Client,
        commands: vk::CommandBuffer,
        (from, old): (Stage, Layout),
        (to, new): (Stage, Layout),
    ) {
        let barrier = vk::ImageMemoryBarrier::default()
            .image(self.0)
            .subresource_range(ALL)
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
            .old_layout(old)
            .new_layout(new);
        let flags = Default::default();
        client.device.cmd_pipeline_barrier(commands, from, to, flags, &[], &[], &[barrier]);
    }

    unsafe fn clear(self, client: &Client, commands: vk::CommandBuffer, layout: Layout) {
        let nines = vk::ClearColorValue { uint32: [9; 4] };
        client.device.cmd_clear_color_image(commands, self.0, layout, &nines, &[ALL]);
    }

    /// Brings it to the general layout, with every texel 9.
    pub unsafe fn prepare(self, client: &Client, commands: vk::CommandBuffer) {
        let new = (Stage::TRANSFER, Layout::GENERAL);
        self.transition(client, commands, (Stage::TOP_OF_PIPE, Layout::UNDEFINED), new);
        self.clear(client, commands, Layout::GENERAL);
        client.full_barrier(commands);
    }

    /// One workgroup, with the second layer as `picture` and a buffer as `data`.
    pub unsafe fn dispatch(self, client: &Client, commands: vk::CommandBuffer, body: &str) {
        let (declaration, kind) = match body.contains("texture") {
            true => {
                ("layout(binding = 1) uniform usampler2D picture;", Type::COMBINED_IMAGE_SAMPLER)
            }
            false => ("layout(binding = 1, r32ui) uniform uimage2D picture;", Type::STORAGE_IMAGE),
        };
        let pushed = vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR;
        let source = shader(declaration, body);
        let pipeline = client.pipeline_with("use", &source, &[Type::STORAGE_BUFFER, kind], pushed);
        let view = vk::ImageViewCreateInfo::default()
            .image(self.0)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(vk::Format::R32_UINT)
            .subresource_range(ALL.base_array_layer(1).layer_count(1));
        let info = [vk::DescriptorImageInfo {
            sampler: client.device.create_sampler(&Default::default(), None).unwrap(),
            image_view: client.device.create_image_view(&view, None).unwrap(),
            image_layout: Layout::GENERAL,
        }];
        let write = vk::WriteDescriptorSet::default().dst_binding(1).descriptor_type(kind);
        client.push(commands, pipeline, write.image_info(&info));
        client.dispatch(commands, pipeline, client.buffer("data", &[0; 4]));
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn layers_of_an_image_are_cleared_written_and_copied() {
    let program = Program::new(|client, _| unsafe {
        let (device, layout) = (&client.device, Layout::GENERAL);
        let (image, out) = (Image::new(client), client.buffer("out", &[0; 12]));
        client.run(|commands| {
            image.prepare(client, commands);
            image.dispatch(client, commands, "imageStore(picture, ivec2(i, 1), uvec4(i));");
            client.full_barrier(commands);
            let right_half = vk::BufferImageCopy::default()
                .buffer_row_length(3)
                .image_subresource(
                    vk::ImageSubresourceLayers::default()
                        .aspect_mask(ALL.aspect_mask)
                        .layer_count(2),
                )
                .image_offset(vk::Offset3D { x: 2, y: 0, z: 0 })
                .image_extent(vk::Extent3D { width: 2, height: 2, depth: 1 });
            device.cmd_copy_image_to_buffer(commands, image.0, layout, out.handle, &[right_half]);
        });
        assert_eq!(out.read(), [9, 9, 0, 9, 9, 0, 9, 9, 0, 2, 3, 0]);
    });
    program.exec("--deny warnings --capture jobs", "").exits(0);
    program.0.run("check jobs --deny warnings").exits(0).says("in 1 dispatch");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_transition_must_be_there_be_ordered_and_keep_what_is_used() {
    let program = Program::new(|client, variant| unsafe {
        let (image, cleared) = (Image::new(client), Layout::TRANSFER_DST_OPTIMAL);
        let first_use = if variant == "late" { Stage::BOTTOM_OF_PIPE } else { Stage::TRANSFER };
        let old = match variant {
            "early" => (Stage::TOP_OF_PIPE, cleared),
            "discard" | "discard and sample" => (Stage::TRANSFER, Layout::UNDEFINED),
            _ => (Stage::TRANSFER, cleared),
        };
        client.run(|commands| {
            let unused = (Stage::TOP_OF_PIPE, Layout::UNDEFINED);
            image.transition(client, commands, unused, (first_use, cleared));
            image.clear(client, commands, cleared);
            match variant {
                "missing" => client.full_barrier(commands),
                _ => image.transition(
                    client,
                    commands,
                    old,
                    (Stage::COMPUTE_SHADER, Layout::GENERAL),
                ),
            }
            let body = match variant.ends_with("sample") {
                true => "data[i] = textureLod(picture, vec2(0.5), 0).x;",
                false => "data[i] = imageLoad(picture, ivec2(i, 0)).x;",
            };
            image.dispatch(client, commands, body);
        });
    });
    program.are_clean(&["", "sample"]);
    program.report("give the transition the source", &["early"]);
    program.report("give the transition the destination", &["late"]);
    program.report("a transition discarded its contents", &["discard", "discard and sample"]);
    let missing = program.exec_invalid("missing");
    missing.exits(1).says("[image-layout]").says("TRANSFER_DST_OPTIMAL").says("(level 0, layer 1)");
    program.exec("--capture jobs", "early").exits(1);
    program.0.run("check jobs").exits(1).says("by a layout transition");
}
