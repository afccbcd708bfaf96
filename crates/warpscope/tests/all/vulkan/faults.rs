use ash::vk::{self, AccessFlags as Access};

use super::{Program, increment};
use crate::support::shader;

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_missing_or_wrong_barrier_is_found() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) =
            (client.buffer("counts", &[1, 2, 3, 4]), client.pipeline("add", &increment()));
        client.run(|commands| {
            client.dispatch(commands, add, data);
            match variant {
                "missing" => {}
                "wrong" => client.barrier(commands, Access::SHADER_WRITE, Access::TRANSFER_READ),
                _ => client.barrier(
                    commands,
                    Access::SHADER_WRITE,
                    Access::SHADER_READ | Access::SHADER_WRITE,
                ),
            }
            client.dispatch(commands, add, data);
        });
        assert_eq!(data.read(), [3, 4, 5, 6]);
    });
    program.is_clean();
    for variant in ["missing", "wrong"] {
        program.exec("", variant).exits(1).says("[missing-barrier]").says("`counts`").says("`add`");
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn only_a_wait_before_the_submission_orders_it() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let first = client.submit(|commands| client.dispatch(commands, add, data));
        if variant != "late" {
            client.wait(first);
        }
        let second = client.submit(|commands| client.dispatch(commands, add, data));
        client.wait(first);
        client.wait(second);
    });
    program.is_clean();
    program.exec("", "late").exits(1).says("[missing-barrier]");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_shader_with_no_source_is_shown_as_pseudocode() {
    let program = Program::new(|client, _| unsafe {
        let source = shader("", "uint next = i + 1;\ndata[i] = data[next];");
        let (data, shift) = (client.buffer("counts", &[0; 8]), client.pipeline("shift", &source));
        client.run(|commands| client.dispatch(commands, shift, data));
    });
    let report = program.exec("", "").exits(1).says("shift (pseudocode)").says("next = i + 1;");
    report.says("data[i] = data[next];").says("the storage buffer at set 0, binding 0");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn findings_are_counted_and_survive_a_crash() {
    let program = Program::new(|client, variant| unsafe {
        let (data, clash) =
            (client.buffer("flag", &[0]), client.pipeline("clash", &shader("", "data[0] = i;")));
        (0..5).for_each(|_| client.run(|commands| client.dispatch(commands, clash, data)));
        match variant {
            "crash" => std::process::abort(),
            "interrupt" => {
                let exec = std::os::unix::process::parent_id().to_string();
                std::process::Command::new("sh")
                    .args(["-c", "kill -TERM $0", &exec])
                    .status()
                    .unwrap();
                loop {
                    std::thread::park();
                }
            }
            _ => {}
        }
    });
    let report = program.exec("--format json", "").exits(1).json();
    assert_eq!(
        (report["findings"].as_array().unwrap().len(), &report["dispatch_count"]),
        (1, &5.into())
    );
    program.exec("", "crash").exits(134).says("error[race]").says("status 134");
    program.exec("", "interrupt").exits(143).says("error[race]");
    program.0.write("allow.toml", "[[allow]]\npipeline = 'clash'");
    program.exec("--suppressions allow.toml --report out.sarif", "").exits(0);
    let sarif = std::fs::read_to_string(program.0.path("out.sarif")).unwrap();
    assert!(sarif.contains("allowed by a suppressions file") && sarif.contains("\"results\": []"));
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_program_that_draws_or_dispatches_nothing_is_not_clean() {
    let program = Program::new(|client, variant| unsafe {
        if variant == "draw" {
            let passes = [vk::SubpassDescription::default()];
            let info = vk::RenderPassCreateInfo::default().subpasses(&passes);
            assert!(client.device.create_render_pass(&info, None).is_err());
        }
    })
    .on_own_device();
    program.exec("", "").exits(3).says("dispatched nothing");
    program.exec("", "draw").exits(3).says("only computes");
}
