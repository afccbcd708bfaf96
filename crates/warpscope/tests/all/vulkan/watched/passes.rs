//! What a render pass's dependencies order, and what it does to its attachments.

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage, SUBPASS_EXTERNAL};

use super::graphics::{DATA, canvas, probe_picture};
use super::stage::{AREA, COLOUR, GENERAL, Painter, Picture};
use super::{Client, probe, program};
use crate::support::shader;

type Side = (u32, Stage, Access);

const STORE: vk::AttachmentStoreOp = vk::AttachmentStoreOp::STORE;
const COMPUTE: Side = (SUBPASS_EXTERNAL, Stage::COMPUTE_SHADER, SHADER);
const SHADER: Access =
    Access::from_raw(Access::SHADER_READ.as_raw() | Access::SHADER_WRITE.as_raw());

fn fragment(subpass: u32) -> Side {
    (subpass, Stage::FRAGMENT_SHADER, SHADER)
}

fn colour(subpass: u32) -> Side {
    (
        subpass,
        Stage::COLOR_ATTACHMENT_OUTPUT,
        Access::COLOR_ATTACHMENT_READ | Access::COLOR_ATTACHMENT_WRITE,
    )
}

/// Two subpasses that draw to one picture, which is in the general layout outside them.
struct Pass {
    handle: vk::RenderPass,
    picture: Picture,
}

impl Pass {
    unsafe fn new(client: &Client, store: vk::AttachmentStoreOp, more: &[[Side; 2]]) -> Self {
        let attachments = [vk::AttachmentDescription::default()
            .format(COLOUR)
            .samples(vk::SampleCountFlags::TYPE_1)
            .store_op(store)
            .initial_layout(GENERAL)
            .final_layout(GENERAL)];
        let used =
            [vk::AttachmentReference::default().layout(vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL)];
        let subpasses = [vk::SubpassDescription::default().color_attachments(&used); 2];
        let dependency = |[from, to]: &[Side; 2]| {
            vk::SubpassDependency::default()
                .src_subpass(from.0)
                .src_stage_mask(from.1)
                .src_access_mask(from.2)
                .dst_subpass(to.0)
                .dst_stage_mask(to.1)
                .dst_access_mask(to.2)
        };
        let dependencies =
            Vec::from_iter([[colour(0), colour(1)]].iter().chain(more).map(dependency));
        let info = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
            .dependencies(&dependencies);
        Self {
            handle: client.device.create_render_pass(&info, None).unwrap(),
            picture: canvas(client),
        }
    }

    /// `body` records the subpass of its number.
    unsafe fn record(&self, client: &Client, commands: vk::CommandBuffer, body: impl Fn(u32)) {
        let (device, views) = (&client.device, [self.picture.view(client, Default::default())]);
        let info =
            vk::FramebufferCreateInfo::default().render_pass(self.handle).attachments(&views);
        let target = device.create_framebuffer(&info.width(4).height(4).layers(1), None).unwrap();
        let info = vk::RenderPassBeginInfo::default().render_pass(self.handle).framebuffer(target);
        device.cmd_begin_render_pass(
            commands,
            &info.render_area(AREA),
            vk::SubpassContents::INLINE,
        );
        body(0);
        device.cmd_next_subpass(commands, vk::SubpassContents::INLINE);
        body(1);
        device.cmd_end_render_pass(commands);
    }
}

#[test]
#[ignore = "needs lavapipe"]
fn a_dependency_holds_back_only_its_own_subpass() {
    let program = program(|client, variant| unsafe {
        let (dependencies, reader): (&[_], _) = match variant {
            "earlier" => (&[[COMPUTE, fragment(1)]], 0),
            "later" => (&[[COMPUTE, fragment(0)]], 1),
            "chained" => (&[[COMPUTE, fragment(0)], [fragment(0), fragment(1)]], 1),
            _ => (&[[COMPUTE, fragment(1)]], 1),
        };
        let (pass, data) = (Pass::new(client, STORE, dependencies), client.buffer("data", &[0; 4]));
        let body = "colour = vec4(data[0]);";
        let painter = Painter::in_subpass(client, DATA, body, (pass.handle, reader));
        let (outside, other) = (Painter::new(client, DATA, body), canvas(client));
        let fill = client.pipeline("fill", &shader("", "data[i] = i;"));
        client.run(|commands| {
            client.dispatch(commands, fill, data);
            pass.record(client, commands, |subpass| {
                if subpass == reader {
                    painter.draw(client, commands, data.whole());
                }
            });
            if variant == "outside" {
                let draw = || outside.draw(client, commands, data.whole());
                other.render(client, commands, Default::default(), draw);
            }
        });
    });
    for variant in ["", "chained"] {
        program.watch("--deny warnings", variant).exits(0).says("clean");
    }
    for variant in ["earlier", "later", "outside"] {
        program.lacks_a_barrier(variant, "`data` is read as a storage buffer");
    }
}

#[test]
#[ignore = "needs lavapipe"]
fn a_dependency_does_not_follow_a_later_subpass() {
    let program = program(|client, variant| unsafe {
        let pass = Pass::new(client, STORE, &[[fragment(variant.parse().unwrap()), COMPUTE]]);
        let body = "data[int(gl_FragCoord.x)] = 1; colour = vec4(0);";
        let painter = Painter::in_subpass(client, DATA, body, (pass.handle, 1));
        let (data, pipeline) =
            (client.buffer("data", &[0; 4]), client.pipeline("probe", &probe("", "", "data[i]")));
        client.run(|commands| {
            pass.record(client, commands, |subpass| {
                if subpass == 1 {
                    painter.draw(client, commands, data.whole());
                }
            });
            client.dispatch(commands, pipeline, data);
        });
    });
    program.watch("--deny warnings", "1").exits(0).says("clean");
    program.lacks_a_barrier("0", "after a draw wrote it");
}

#[test]
#[ignore = "needs lavapipe"]
fn an_attachment_must_be_stored_and_its_last_transition_awaited() {
    let program = program(|client, variant| unsafe {
        let store = if variant == "unstored" { vk::AttachmentStoreOp::DONT_CARE } else { STORE };
        let source = match variant {
            "narrow" => Some(Stage::COLOR_ATTACHMENT_OUTPUT),
            "wide" => Some(Stage::ALL_COMMANDS),
            _ => None,
        };
        let exit = source.is_none().then_some([colour(1), COMPUTE]);
        let pass = Pass::new(client, store, exit.as_slice());
        client.run(|commands| {
            pass.record(client, commands, |_| {});
            if let Some(source) = source {
                let barrier = vk::MemoryBarrier::default()
                    .src_access_mask(Access::COLOR_ATTACHMENT_WRITE)
                    .dst_access_mask(Access::SHADER_READ);
                client.device.cmd_pipeline_barrier(
                    commands,
                    source,
                    Stage::COMPUTE_SHADER,
                    Default::default(),
                    &[barrier],
                    &[],
                    &[],
                );
            }
            probe_picture(client, commands, pass.picture, "");
        });
    });
    for variant in ["", "wide"] {
        program.watch("--deny warnings", variant).exits(0).says("clean");
    }
    program.lacks_a_barrier("narrow", "after a layout transition wrote it");
    program.watch("", "unstored").exits(1).says("after a render pass discarded its contents");
}
