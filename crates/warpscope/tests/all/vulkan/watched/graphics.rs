//! Hazards between dispatches and graphics work, and dispatches that read what was drawn.

use ash::vk::{self, AccessFlags as Access, DescriptorType as Type, ImageUsageFlags as Usage};

use super::stage::{COLOUR, EXTENT, GENERAL, Painter, Picture, secondary};
use super::{Client, Program, SECRET, assert_probed, probe, program, pushed_pipeline};
use crate::support::shader;

pub const DATA: &str = "layout(binding = 0) buffer Data { uint data[]; };";

pub unsafe fn canvas(client: &Client) -> Picture {
    let usage =
        Usage::COLOR_ATTACHMENT | Usage::STORAGE | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
    let picture = Picture::new(client, COLOUR, usage);
    picture.upload(client, &[0; 16]);
    picture
}

/// With the picture as a storage image. Returns `data`.
unsafe fn dispatch(
    client: &Client,
    commands: vk::CommandBuffer,
    picture: Picture,
    source: impl Fn(&str) -> String,
) -> super::Buffer {
    let (source, data) = (
        source("layout(binding = 1, rgba8) uniform image2D picture;"),
        client.buffer("data", &[0; 4]),
    );
    let pipeline = pushed_pipeline(client, &source, Type::STORAGE_IMAGE);
    picture.push(client, commands, (pipeline, Type::STORAGE_IMAGE), Default::default());
    client.dispatch(commands, pipeline, data);
    data
}

pub unsafe fn probe_picture(
    client: &Client,
    commands: vk::CommandBuffer,
    picture: Picture,
    variant: &str,
) -> super::Buffer {
    let value = "round(imageLoad(picture, ivec2(i, 2)).g * 255.0)";
    dispatch(client, commands, picture, |image| probe(variant, image, value))
}

unsafe fn paint_picture(client: &Client, commands: vk::CommandBuffer, picture: Picture) {
    let body = format!(
        "for (int y = 0; y < 4; y++) imageStore(picture, ivec2(i, y), vec4({SECRET}.0 / 255.0));"
    );
    dispatch(client, commands, picture, |image| shader(image, &body));
}

/// Left out in the variant of this name.
unsafe fn barrier(client: &Client, commands: vk::CommandBuffer, variant: &str, name: &str) {
    if variant != name {
        client.barrier(commands, Access::MEMORY_WRITE, Access::MEMORY_READ | Access::MEMORY_WRITE);
    }
}

impl Program {
    #[track_caller]
    pub fn lacks_a_barrier(&self, variant: &str, message: &str) {
        self.watch("--deny warnings", variant).exits(1).says("[missing-barrier]").says(message);
    }
}

#[test]
#[ignore = "needs lavapipe"]
fn a_dispatch_reads_what_its_command_buffer_has_drawn() {
    let program = program(|client, variant| unsafe {
        let painter = Painter::new(client, DATA, "colour = vec4(data[2]) / 255.0;");
        let (picture, shade) = (canvas(client), client.buffer("shade", &[0; 4]));
        let fill = client.pipeline("fill", &shader("", &format!("data[i] = {SECRET};")));
        let draw =
            secondary(client, true, |commands| painter.draw(client, commands, shade.whole()));
        let mut data = None;
        client.run(|commands| {
            client.dispatch(commands, fill, shade);
            barrier(client, commands, variant, "before");
            let flags = vk::RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS;
            picture.render(client, commands, flags, || {
                client.device.cmd_execute_commands(commands, &[draw])
            });
            barrier(client, commands, variant, "after");
            data = Some(probe_picture(client, commands, picture, variant));
        });
        assert_probed(variant, data.unwrap());
    });
    program.sees_the_secret();
    program.lacks_a_barrier("before", "it is a guess");
    program.lacks_a_barrier("after", "after a draw wrote it");
}

#[test]
#[ignore = "needs lavapipe"]
fn a_fragment_shader_writes_a_buffer_and_a_pass_loads_a_result() {
    let program = program(|client, variant| unsafe {
        let painter = Painter::new(
            client,
            DATA,
            &format!("data[int(gl_FragCoord.x)] = {SECRET}; colour = vec4(0);"),
        );
        let (picture, data) = (canvas(client), client.unwritten_buffer("data", 4, true));
        let pipeline = client.pipeline("probe", &probe(variant, "", "data[i]"));
        client.run(|commands| {
            paint_picture(client, commands, picture);
            barrier(client, commands, variant, "before");
            picture.render(client, commands, Default::default(), || {
                painter.draw(client, commands, data.whole())
            });
            barrier(client, commands, variant, "after");
            client.dispatch(commands, pipeline, data);
        });
        assert_probed(variant, data);
    });
    program.sees_the_secret();
    program.lacks_a_barrier("before", "as a framebuffer attachment");
    program.lacks_a_barrier("after", "FRAGMENT_SHADER");
}

#[test]
#[ignore = "needs lavapipe"]
fn a_blit_stands_between_two_dispatches() {
    let program = program(|client, variant| unsafe {
        let (from, to, mut data) = (canvas(client), canvas(client), None);
        let corners = [vk::Offset3D::default(), vk::Offset3D { x: 4, y: 4, z: 1 }];
        let region = vk::ImageBlit::default()
            .src_subresource(from.layers())
            .src_offsets(corners)
            .dst_subresource(to.layers())
            .dst_offsets(corners);
        client.run(|commands| {
            paint_picture(client, commands, from);
            barrier(client, commands, variant, "before");
            client.device.cmd_blit_image(
                commands,
                from.image,
                GENERAL,
                to.image,
                GENERAL,
                &[region],
                vk::Filter::NEAREST,
            );
            barrier(client, commands, variant, "after");
            data = Some(probe_picture(client, commands, to, variant));
        });
        assert_probed(variant, data.unwrap());
    });
    program.sees_the_secret();
    program.lacks_a_barrier("before", "is read by a blit");
    program.lacks_a_barrier("after", "after a blit wrote it");
}

#[test]
#[ignore = "needs lavapipe"]
fn a_dispatch_reads_what_was_resolved() {
    let program = program(|client, variant| unsafe {
        let usage = Usage::COLOR_ATTACHMENT | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let from = Picture::with_samples(client, COLOUR, usage, vk::SampleCountFlags::TYPE_4);
        let (to, mut data) = (canvas(client), None);
        let colour = vk::ClearColorValue { float32: [SECRET as f32 / 255.0; 4] };
        client.run(|it| {
            client.device.cmd_clear_color_image(it, from.image, GENERAL, &colour, &[from.range])
        });
        let region = vk::ImageResolve::default()
            .src_subresource(from.layers())
            .dst_subresource(to.layers())
            .extent(EXTENT);
        client.run(|commands| {
            client.device.cmd_resolve_image(
                commands,
                from.image,
                GENERAL,
                to.image,
                GENERAL,
                &[region],
            );
            barrier(client, commands, variant, "after");
            data = Some(probe_picture(client, commands, to, variant));
        });
        assert_probed(variant, data.unwrap());
    });
    program.sees_the_secret();
    program.lacks_a_barrier("after", "after a resolve wrote it");
}

#[test]
#[ignore = "needs lavapipe"]
fn a_draw_uses_the_elements_of_an_array_that_its_shader_can_choose() {
    let program = program(|client, index| unsafe {
        let array = "layout(binding = 0) readonly buffer Data { uint word; } all[2];";
        let painter = Painter::new(client, array, &format!("colour = vec4(all[{index}].word);"));
        let (picture, buffers) =
            (canvas(client), ["computed", "other"].map(|it| client.buffer(it, &[0; 4])));
        let fill = client.pipeline("fill", &shader("", "data[i] = i;"));
        client.run(|commands| {
            client.dispatch(commands, fill, buffers[0]);
            picture.render(client, commands, Default::default(), || {
                painter.draw_with(client, commands, buffers.map(|it| it.whole()))
            });
        });
    });
    program.watch("--deny warnings", "1").exits(0).says("clean");
    program.watch("", "0").exits(1).says("error[missing-barrier]");
    program.watch("", "int(gl_FragCoord.x < 9.0)").exits(0).says("warning[missing-barrier]");
}

#[test]
#[ignore = "needs lavapipe"]
fn only_the_use_of_an_address_in_a_draw_is_a_gap() {
    let program = program(|client, variant| unsafe {
        let types = "#extension GL_EXT_buffer_reference : require
            layout(buffer_reference) buffer Leaf { uint word; };
            layout(binding = 0) readonly buffer Data { Leaf leaf; uint count; };";
        let painter =
            Painter::new(client, types, &format!("if (count > 0) colour = vec4({variant});"));
        let (picture, data) = (canvas(client), client.buffer("data", &[0; 4]));
        let fill = client.pipeline("fill", &shader("", "data[i] = 0;"));
        client.run(|commands| client.dispatch(commands, fill, data));
        client.run(|commands| {
            picture.render(client, commands, Default::default(), || {
                painter.draw(client, commands, data.whole())
            });
        });
    });
    program.watch("", "count").exits(0).says("clean");
    program
        .watch("", "leaf.word")
        .exits(3)
        .says("device addresses in a graphics shader (vkCmdDraw");
}
