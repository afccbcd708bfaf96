//! Events, semaphores and queries order only their own stages of what came before them.

use ash::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stage};

use super::{Program, increment};

pub fn at(semaphore: vk::Semaphore, value: u64, stage: Stage) -> vk::SemaphoreSubmitInfo<'static> {
    vk::SemaphoreSubmitInfo::default().semaphore(semaphore).value(value).stage_mask(stage)
}

fn barrier(from: (Stage, Access), to: (Stage, Access)) -> [vk::MemoryBarrier2<'static>; 1] {
    let source = vk::MemoryBarrier2::default().src_stage_mask(from.0).src_access_mask(from.1);
    [source.dst_stage_mask(to.0).dst_access_mask(to.1)]
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn an_event_must_be_set_after_the_work() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let (device, second) = (&client.device, client.synchronization2());
        let event = device.create_event(&Default::default(), None).unwrap();
        let (stage, legacy_stage) = (Stage::COMPUTE_SHADER, vk::PipelineStageFlags::COMPUTE_SHADER);
        let barriers = barrier((stage, Access::SHADER_WRITE), (stage, Access::SHADER_READ));
        let info = vk::DependencyInfo::default().memory_barriers(&barriers);
        let legacy = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::SHADER_READ);
        let is_legacy = variant.starts_with("legacy");
        let set = |commands| match is_legacy {
            true => device.cmd_set_event(commands, event, legacy_stage),
            false => second.cmd_set_event2(commands, event, &info),
        };
        if variant.ends_with("never reset") {
            client.run(set);
        }
        client.run(|commands| {
            if variant.ends_with("early") {
                set(commands);
                client.dispatch(commands, add, data);
            } else {
                client.dispatch(commands, add, data);
                set(commands);
            }
            let stage = legacy_stage;
            match is_legacy {
                true => {
                    device.cmd_wait_events(commands, &[event], stage, stage, &[legacy], &[], &[])
                }
                false => second.cmd_wait_events2(commands, &[event], &[info]),
            }
            client.dispatch(commands, add, data);
        });
    });
    program.are_clean(&["", "legacy"]);
    program.report(
        "was signalled before the first",
        &["early", "legacy, early", "legacy, never reset"],
    );
    for (variant, code) in [("", 0), ("early", 1)] {
        program.exec(&format!("--capture jobs{code}"), variant).exits(code);
        program.0.run(&format!("check jobs{code}")).exits(code);
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_semaphore_orders_its_own_signal_s_stages_before_its_wait_s() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let (kind, earlier, wanted) = match variant {
            "timeline" => (vk::SemaphoreType::TIMELINE, true, 2),
            "older value" => (vk::SemaphoreType::TIMELINE, true, 1),
            _ => (vk::SemaphoreType::BINARY, false, 0),
        };
        let semaphore = client.semaphore(kind);
        if earlier {
            client.submit_between(&[], &[at(semaphore, 1, Stage::ALL_COMMANDS)], |_| {});
        }
        let (from, to) = match variant {
            "top" => (Stage::ALL_COMMANDS, Stage::TOP_OF_PIPE),
            "indirect" => (Stage::CLEAR, Stage::DRAW_INDIRECT),
            "wrong signal" => (Stage::COMPUTE_SHADER, Stage::COMPUTE_SHADER),
            "wrong wait" => (Stage::ALL_COMMANDS, Stage::TRANSFER),
            _ => (Stage::TRANSFER, Stage::COMPUTE_SHADER),
        };
        client.submit_between(&[], &[at(semaphore, 2, from)], |commands| {
            client.device.cmd_fill_buffer(commands, data.handle, 0, 16, 41);
        });
        let waits = [at(semaphore, wanted, to)];
        client.submit_between(&waits, &[], |commands| client.dispatch(commands, add, data));
        client.device.device_wait_idle().unwrap();
    });
    program.are_clean(&["", "top", "indirect", "timeline"]);
    program.report("[missing-barrier]", &["wrong signal", "wrong wait", "older value"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_query_is_no_fence() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let (device, queries) = (&client.device, client.timestamps(1));
        let stage = match variant {
            "top" => vk::PipelineStageFlags::TOP_OF_PIPE,
            _ => vk::PipelineStageFlags::BOTTOM_OF_PIPE,
        };
        client.submit(|commands| {
            client.dispatch(commands, add, data);
            device.cmd_write_timestamp(commands, stage, queries, 0);
        });
        device.get_query_pool_results(queries, 0, &mut [0u32], vk::QueryResultFlags::WAIT).unwrap();
        match variant {
            "dispatch" => client.run(|commands| client.dispatch(commands, add, data)),
            _ => assert_eq!(data.read(), [1; 4]),
        }
    });
    program.is_clean();
    program.report("[host-race]", &["top"]);
    program.report("[missing-barrier]", &["dispatch"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn results_of_queries_are_copied_in_the_copy_stage() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let (device, queries) = (&client.device, client.timestamps(1));
        let stage = if variant == "clear" { Stage::CLEAR } else { Stage::COPY };
        let barriers =
            barrier((stage, Access::TRANSFER_WRITE), (Stage::COMPUTE_SHADER, Access::SHADER_READ));
        let flags = vk::QueryResultFlags::WAIT | vk::QueryResultFlags::WITH_AVAILABILITY;
        client.run(|commands| {
            device.cmd_write_timestamp(commands, vk::PipelineStageFlags::TOP_OF_PIPE, queries, 0);
            device.cmd_copy_query_pool_results(commands, queries, 0, 1, data.handle, 0, 8, flags);
            let info = vk::DependencyInfo::default().memory_barriers(&barriers);
            client.synchronization2().cmd_pipeline_barrier2(commands, &info);
            client.dispatch(commands, add, data);
        });
        assert_eq!(data.read()[1..], [2, 1, 1]);
    });
    program.is_clean();
    program.report("[missing-barrier]", &["clear"]);
}
