//! Command buffers, devices and threads.

use ash::{ext, vk};

use super::stage::secondary;
use super::{Buffer, Client, Pipeline, Program, SECRET, assert_probed, client, probe, program};
use crate::support::shader;

/// A pipeline that adds to `data`, and one that probes the sum of two such additions.
unsafe fn chain(client: &Client, variant: &str) -> ([Pipeline; 2], Buffer) {
    let add = client.pipeline("add", &shader("", "data[i] += 30;"));
    let probe = client.pipeline("probe", &probe(variant, "", "data[i]"));
    ([add, probe], client.buffer("data", &[SECRET - 60; 4]))
}

unsafe fn record_chain(
    client: &Client,
    commands: vk::CommandBuffer,
    ([add, probe], data): ([Pipeline; 2], Buffer),
) {
    for pipeline in [add, add, probe] {
        client.dispatch(commands, pipeline, data);
        client.full_barrier(commands);
    }
}

#[test]
#[ignore = "needs lavapipe"]
fn dispatches_in_a_secondary_command_buffer() {
    let program = program(|client, variant| unsafe {
        let work = chain(client, variant);
        let inner = secondary(client, false, |commands| record_chain(client, commands, work));
        client.run(|commands| client.device.cmd_execute_commands(commands, &[inner]));
        assert_probed(variant, work.1);
    });
    program.sees_the_secret();
}

#[test]
#[ignore = "needs lavapipe"]
fn layouts_are_destroyed_between_recording_and_submission() {
    let program = program(|client, variant| unsafe {
        let work = chain(client, variant);
        let commands = [client.record(|commands| record_chain(client, commands, work))];
        for pipeline in work.0 {
            client.device.destroy_pipeline_layout(pipeline.layout, None);
            client.device.destroy_descriptor_set_layout(pipeline.set_layout, None);
        }
        let batch = vk::SubmitInfo::default().command_buffers(&commands);
        client.device.queue_submit(client.queue, &[batch], vk::Fence::null()).unwrap();
        client.device.device_wait_idle().unwrap();
        assert_probed(variant, work.1);
    });
    program.sees_the_secret();
}

#[test]
#[ignore = "needs lavapipe"]
fn three_threads_each_have_a_device() {
    let program = Program::without_client(|variant| {
        let work = |variant: &str| unsafe {
            let client = Box::leak(Box::new(client()));
            let work = chain(client, variant);
            client.run(|commands| record_chain(client, commands, work));
            assert_probed(variant, work.1);
        };
        std::thread::scope(|scope| {
            for variant in ["", variant, ""] {
                scope.spawn(move || work(variant));
            }
        });
    });
    program.sees_the_secret();
    program.watch("", "").says("9 dispatches");
}

#[test]
#[ignore = "needs lavapipe"]
fn a_command_that_cannot_be_followed_is_named() {
    let program = program(|client, _| unsafe {
        let device = &client.device;
        let info = vk::BufferCreateInfo::default()
            .size(4)
            .usage(vk::BufferUsageFlags::CONDITIONAL_RENDERING_EXT);
        let condition = device.create_buffer(&info, None).unwrap();
        let memory = client.memory(device.get_buffer_memory_requirements(condition), true);
        device.bind_buffer_memory(condition, memory, 0).unwrap();
        device.map_memory(memory, 0, 4, Default::default()).unwrap().cast::<u32>().write(1);
        let (work, extension) =
            (chain(client, ""), ext::conditional_rendering::Device::new(&client.instance, device));
        client.run(|commands| {
            let info = vk::ConditionalRenderingBeginInfoEXT::default().buffer(condition);
            (extension.fp().cmd_begin_conditional_rendering_ext)(commands, &info);
            record_chain(client, commands, work);
            (extension.fp().cmd_end_conditional_rendering_ext)(commands);
        });
        assert_probed("", work.1);
    });
    program.watch("", "").exits(3).says("vkCmdBeginConditionalRenderingEXT");
}

#[test]
#[ignore = "needs lavapipe"]
fn an_extension_that_cannot_be_followed_is_hidden() {
    let program = program(|client, _| unsafe {
        let all = client.instance.enumerate_device_extension_properties(client.physical).unwrap();
        assert!(all.iter().all(|it| it.extension_name_as_c_str() != Ok(ext::shader_object::NAME)));
        client.run(|commands| record_chain(client, commands, chain(client, "")));
    });
    program.watch("", "").exits(0);
}

#[test]
#[ignore = "needs lavapipe"]
fn comparing_names_the_first_dispatch_whose_results_differ() {
    let program = program(|client, _| unsafe {
        // Vulkan promises no precision for so large an angle, and lavapipe has none.
        let source = shader("", "data[i] = uint(sin(float(data[i] + i) * 1e12) * 100.0 + 200.0);");
        let (work, sine) = (chain(client, ""), client.pipeline("sine", &source));
        client.run(|commands| {
            record_chain(client, commands, work);
            client.dispatch(commands, sine, work.1);
        });
    });
    program.watch("--compare", "").exits(1).says("first differ").says("dispatch 4 of its device");
}
