use ash::vk;

use super::{Program, increment, is_watched};
use crate::support::{Ended, Folder, shader};

#[test]
fn the_status_of_the_program_is_passed_on() {
    let folder = Folder::with(&[("fail.sh", "exit 7")]);
    folder.run("exec -- sh fail.sh").exits(7);
    folder.run("exec -- true").exits(3).says("dispatched nothing");
    folder.run("exec -- ./missing").exits(2).says("./missing");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn the_device_and_subgroup_size_are_what_the_program_sees() {
    let program = Program::new(|client, _| unsafe {
        let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroup);
        client.instance.get_physical_device_properties2(client.physical, &mut all);
        let invocations = all.properties.limits.max_compute_work_group_invocations;
        let source = shader(
            "#extension GL_KHR_shader_subgroup_basic : require",
            "data[i] = gl_SubgroupSize;",
        );
        let (data, size) = (client.buffer("sizes", &[0; 4]), client.pipeline("size", &source));
        client.run(|commands| client.dispatch(commands, size, data));
        println!("{invocations} {} {}", subgroup.subgroup_size, data.read()[0]);
    })
    .on_own_device();
    program.exec("", "").exits(0).says("1024 32 32");
    program.exec("--device webgpu --subgroup-size 8", "").exits(0).says("256 8 8");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn dispatches_that_are_left_out_still_run_and_are_counted() {
    let program = Program::new(|client, _| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let (flag, clash) =
            (client.buffer("flag", &[0]), client.pipeline("clash", &shader("", "data[0] = i;")));
        (0..10).for_each(|_| client.run(|commands| client.dispatch(commands, add, data)));
        client.run(|commands| client.dispatch(commands, clash, flag));
        assert_eq!(data.read(), [10; 4]);
    });
    program.exec("--only add", "").exits(0).says("`--only`: 1");
    program.exec("--only nothing", "").exits(3).says("matched no dispatch");
    program.exec("--sample 2", "").exits(1).says("`--sample`): 6");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_capture_reproduces_results_and_findings() {
    let program = Program::new(|client, variant| unsafe {
        let source = shader("layout(push_constant) uniform Push { uint by; };", "data[i] *= by;");
        let (data, scale) =
            (client.buffer("counts", &[1, 2, 3, 4]), client.pipeline("scale", &source));
        let copy = client.buffer("copy", &[0; 4]);
        client.run(|commands| {
            let by = 3u32.to_ne_bytes();
            client.device.cmd_push_constants(
                commands,
                scale.layout,
                vk::ShaderStageFlags::COMPUTE,
                0,
                &by,
            );
            client.dispatch(commands, scale, data);
            if variant != "faulty" {
                client.full_barrier(commands);
            }
            let region = vk::BufferCopy { src_offset: 4, dst_offset: 0, size: 12 };
            client.device.cmd_copy_buffer(commands, data.handle, copy.handle, &[region]);
        });
    });
    program.exec("--capture jobs", "").exits(0);
    program.0.run("check jobs/001/job.toml --deny warnings --save copy=copy.bin").exits(0);
    assert_eq!(program.0.words("copy.bin"), [6, 9, 12]);
    let traced = program.0.run("trace jobs/001/job.toml --element counts[2]").exits(0);
    traced.says("counts[2] = 9, stored by invocation (2, 0, 0)");
    program.exec("--profile", "").exits(0).says("Submission 1");
    let profile = &program.exec("--profile --format json", "").exits(0).json()["profiles"][0];
    // A real driver has a subgroup size of its own.
    let lanes = 4.0 / profile["dispatches"][0]["lane_utilization"].as_f64().unwrap();
    assert!(
        if is_watched() { [4.0, 8.0, 16.0].contains(&lanes) } else { lanes == 32.0 },
        "{lanes}"
    );
    program.exec("--capture jobs", "faulty").exits(1);
    program
        .0
        .run("check jobs/002/job.toml")
        .exits(1)
        .says("[missing-barrier]")
        .says("vkCmdCopyBuffer");
}

#[test]
fn a_real_driver_takes_no_device_model() {
    let folder = Folder::with(&[]);
    for flags in [
        "--driver system --device webgpu",
        "--compare --subgroup-size 8",
        "--compare --driver warpscope",
    ] {
        folder.run(&format!("exec {flags} -- true")).exits(2).says("select warpscope's own");
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn with_no_flag_the_own_device_comes_last_and_draws_only_if_it_is_alone() {
    let program = Program::new(|client, _| unsafe {
        let devices = client.instance.enumerate_physical_devices().unwrap();
        let last = devices[devices.len() - 1];
        let name = client.instance.get_physical_device_properties(last);
        assert!(name.device_name_as_c_str().unwrap().to_bytes().starts_with(b"warpscope"));
        let flags =
            client.instance.get_physical_device_queue_family_properties(last)[0].queue_flags;
        assert_eq!(flags.contains(vk::QueueFlags::GRAPHICS), devices.len() == 1);
        println!("alone: {}", devices.len() == 1);
        let (flag, clash) =
            (client.buffer("flag", &[0]), client.pipeline("clash", &shader("", "data[0] = i;")));
        client.run(|commands| client.dispatch(commands, clash, flag));
    });
    let program = Program(program.0, String::new());
    let run = |drivers: Option<&str>| {
        let mut command = program.command("", "");
        command.envs(drivers.map(|list| ("VK_ICD_FILENAMES", list)));
        Ended::of(&mut command).exits(1).says("error[race]")
    };
    run(Some("/nonexistent.json")).says("alone: true");
    if is_watched() {
        run(None).says("alone: false");
    }
}
