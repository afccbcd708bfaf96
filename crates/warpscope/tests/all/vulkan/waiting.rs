use ash::vk;

use super::signals::at;
use super::{Program, increment};

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_timeline_semaphore_may_be_waited_for_before_another_thread_signals_it() {
    let program = Program::new(|client, _| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let device = &client.device;
        let semaphore = client.semaphore(vk::SemaphoreType::TIMELINE);
        let all_at = |value| [at(semaphore, value, vk::PipelineStageFlags2::ALL_COMMANDS)];
        for value in [1, 2] {
            client.submit_between(&all_at(value), &all_at(value + 1), |it| {
                client.dispatch(it, add, data)
            });
        }
        let semaphores = [semaphore];
        let end = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&[3]);
        assert_eq!(device.wait_semaphores(&end, 1000), Err(vk::Result::TIMEOUT));
        data.write(0, 10);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                device.signal_semaphore(
                    &vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(1),
                )
            });
            device.wait_semaphores(&end, u64::MAX).unwrap();
        });
        assert_eq!(
            (device.get_semaphore_counter_value(semaphore), data.read()),
            (Ok(3), vec![12, 2, 2, 2])
        );
    });
    program.is_clean();
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn polling_a_fence_an_event_or_a_query_is_a_wait() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let (device, end) = (&client.device, vk::PipelineStageFlags::BOTTOM_OF_PIPE);
        let event = device.create_event(&Default::default(), None).unwrap();
        let queries = client.timestamps(2);
        let fence = client.submit(|commands| {
            device.cmd_write_timestamp(commands, end, queries, 0);
            client.dispatch(commands, add, data);
            device.cmd_write_timestamp(commands, end, queries, 1);
            device.cmd_set_event(commands, event, end);
        });
        let mut times = [0u64; 2];
        match variant {
            "fence" => while !device.get_fence_status(fence).unwrap() {},
            "event" => assert_eq!(device.get_event_status(event), Ok(true)),
            _ => device
                .get_query_pool_results(queries, 0, &mut times, vk::QueryResultFlags::TYPE_64)
                .unwrap(),
        }
        assert_eq!((data.read(), times[0] < times[1]), (vec![1; 4], variant == "query"));
    });
    program.are_clean(&["fence", "event", "query"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn work_that_is_never_waited_for_is_checked() {
    let program = Program::new(|client, _| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        for _ in 0..300 {
            client.submit(|commands| {
                client.dispatch(commands, add, data);
                client.full_barrier(commands);
            });
        }
    });
    program.exec("--deny warnings", "").exits(0).says("300 dispatches");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn work_that_nothing_releases_is_not_clean() {
    let program = Program::new(|client, _| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        client.run(|commands| client.dispatch(commands, add, data));
        let semaphore = client.semaphore(vk::SemaphoreType::TIMELINE);
        let never = [at(semaphore, 1, vk::PipelineStageFlags2::ALL_COMMANDS)];
        client.submit_between(&never, &[], |commands| client.dispatch(commands, add, data));
    });
    program.exec("", "").exits(3).says("a submission never ran");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn one_thread_may_submit_while_another_waits() {
    let program = Program::new(|client, _| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let (fences, submitted) = std::sync::mpsc::channel();
        std::thread::scope(|scope| {
            scope.spawn(|| submitted.into_iter().for_each(|fence| client.wait(fence)));
            for _ in 0..200 {
                let fence = client.submit(|commands| {
                    client.full_barrier(commands);
                    client.dispatch(commands, add, data);
                });
                fences.send(fence).unwrap();
            }
            drop(fences);
        });
        assert_eq!(data.read(), [200; 4]);
    });
    program.is_clean();
}
