//! Registers: from RADV, by estimate, and the occupancy that follows from them on AMD.

use std::fs;

use serde_json::Value;
use warpscope_device::{Calculator, Device, Footprint, Queue};

use crate::support::{Ended, Folder, repository};

/// A shader around a body, with the global index in `i`.
fn shader(invocations: u32, declarations: &str, body: &str) -> String {
    format!(
        "#version 450\nlayout(local_size_x = {invocations}) in;\n\
         layout(binding = 0) buffer Data {{ float data[]; }};\n\
         layout(push_constant) uniform Push {{ float k; uint n; uint more[60]; }};\n{declarations}\n\
         void main() {{ uint i = gl_GlobalInvocationID.x;\n{body}\n}}\n"
    )
}

/// Keeps so many floats alive round a loop, in an array that unrolling moves to registers.
fn keeping(floats: u32, invocations: u32, shared_words: u32) -> String {
    let each = format!("[[unroll]] for (int j = 0; j < {floats}; j++)");
    let body = format!(
        "float x[{floats}], sum = 0; {each} x[j] = float(i) + float(j + 1) * k;
         while (sum < k) {{ {each} x[j] = x[j] * x[(j + 1) % {floats}] + k; sum += x[0]; }}
         {each} sum += x[j];
         tile[i % {shared_words}] = sum; barrier(); data[i] = tile[n];"
    );
    let extension = "#extension GL_EXT_control_flow_attributes : require";
    shader(invocations, &format!("{extension}\nshared float tile[{shared_words}];"), &body)
}

fn allocation(source: &str, flags: &str) -> Value {
    let folder = Folder::with(&[("s.comp", source)]);
    let answer = folder.run(&format!("occupancy s.comp {flags} --format json")).exits(0).json();
    answer["shaders"][0].clone()
}

fn estimate(source: &str, device: &str) -> (u64, u64) {
    let answer = allocation(source, &format!("--device {device} --registers estimate"));
    assert_eq!(answer["registers_source"], "estimated");
    (answer["registers"].as_u64().unwrap(), answer["spilled_registers"].as_u64().unwrap())
}

#[test]
fn values_that_stay_alive_take_a_register_each() {
    for device in ["h200", "gcn", "rdna2"] {
        let (registers, spilled) = estimate(&keeping(100, 64, 1), device);
        assert!((100..=112).contains(&registers) && spilled == 0, "{device}: {registers}");
    }
}

#[test]
fn what_a_large_workgroup_leaves_no_room_for_is_spilled() {
    let (registers, spilled) = estimate(&keeping(100, 1024, 1), "h200");
    assert!(registers == 64 && (36..=48).contains(&spilled), "{registers}, {spilled}");
    let folder = Folder::with(&[("s.comp", &keeping(100, 1024, 1))]);
    folder.run("profile s.comp --groups 1").exits(0).says("more are spilled");
}

#[test]
fn uniform_integers_take_no_vector_registers_on_amd() {
    let body = |start: &str| {
        let each = "for (int j = 0; j < 30; j++)";
        format!(
            "uint x[30], sum = 0; {each} x[j] = more[j] + {start};
             for (uint t = 0; t < n; t++) {each} x[j] = x[j] * x[(j + 1) % 30];
             {each} sum ^= x[j]; data[i] = sum;"
        )
    };
    let [uniform, varying] =
        ["n", "i"].map(|start| estimate(&shader(64, "", &body(start)), "gcn").0);
    assert!(uniform <= 8 && varying >= 30, "{uniform}, {varying}");
}

#[test]
fn an_indexed_array_is_in_registers_on_amd_and_in_memory_on_nvidia() {
    let body = "float x[48]; for (int j = 0; j < 48; j++) x[j] = k;
                for (uint t = 0; t < n; t++) x[(i + t) % 48] += 1; data[i] = x[n];";
    let [amd, nvidia] = ["gcn", "h200"].map(|device| estimate(&shader(64, "", body), device).0);
    assert!(amd >= 48 && nvidia <= 32, "{amd}, {nvidia}");
}

#[test]
fn loads_are_hoisted_only_as_far_as_occupancy_allows() {
    let body =
        "float sum = 0; for (int j = 0; j < 64; j++) sum += data[i + 64 * j]; data[i] = sum;";
    let counts = ["h200", "gcn"].map(|device| estimate(&shader(256, "", body), device).0);
    assert_eq!(counts, [32, 36]);
}

#[test]
fn huge_loops_that_ask_to_be_unrolled_are_estimated() {
    let nest =
        ["a", "b", "c", "d"].map(|j| format!("[[unroll]] for (int {j} = 0; {j} < 500; {j}++)"));
    let body =
        format!("float x = k; {} x = x * data[a + b + c + d + i]; data[i] = x;", nest.join(" "));
    let source = shader(64, "#extension GL_EXT_control_flow_attributes : require", &body);
    for device in ["h200", "gcn"] {
        assert!(estimate(&source, device).0 > 0);
    }
}

#[test]
fn a_subgroup_size_chooses_between_the_wave_sizes() {
    let folder = Folder::with(&[("s.comp", &keeping(100, 256, 1))]);
    for input in ["--invocations 256 --registers 100", "s.comp --registers estimate"] {
        let answer = |flags| folder.run(&format!("occupancy {input} {flags} --format json")).json();
        assert_eq!(answer("--device rdna4 --subgroup-size 64"), answer("--device rdna4-wave64"));
        assert_eq!(answer("--device rdna4-wave64 --subgroup-size 32"), answer("--device rdna4"));
        assert_ne!(answer("--device rdna4"), answer("--device rdna4-wave64"));
    }
    folder.run("occupancy --invocations 64 --device gcn --subgroup-size 32").exits(2).says("gcn");
}

#[test]
fn without_radv_the_report_says_that_it_estimates() {
    let folder = Folder::with(&[("s.comp", &keeping(8, 64, 1))]);
    for command in ["occupancy", "profile"] {
        let mut command = folder.command(&format!("{command} s.comp --device rdna3"));
        command.env("VK_ICD_FILENAMES", "absent.json").env("VK_DRIVER_FILES", "absent.json");
        Ended::of(&mut command).exits(0).says("registers (estimated)").says("found no RADV");
    }
}

/// RADV counts a subgroup of 64 on RDNA as two.
fn as_radv_counts(calculator: &Calculator, subgroups: u32) -> u32 {
    let unit = &calculator.multiprocessor;
    if unit.subgroup_sizes.is_some() { subgroups * unit.subgroup_size / 32 } else { subgroups }
}

#[test]
fn occupancy_is_radvs_for_every_recorded_count() {
    let table = fs::read_to_string(repository("benchmarks/registers/counts.csv")).unwrap();
    let mut checked = 0;
    for row in table.lines().skip(1).filter(|row| !row.starts_with("h200")) {
        let (device, numbers) = row.split_once(',').unwrap();
        let numbers: Vec<u32> = numbers.split(',').map(|cell| cell.parse().unwrap()).collect();
        let [_, invocations, shared, registers, scalar_registers, reported] = numbers[..] else {
            panic!("{row}")
        };
        let mut calculator = Device::find(device).unwrap().calculator(Queue::Graphics).unwrap();
        // With no card, Mesa 25.0 compiles for RDNA 4's registers but reports by RDNA 2's.
        if device.starts_with("rdna4") {
            let unit = &mut calculator.multiprocessor;
            (unit.registers, unit.register_granule) = (131_072, unit.register_granule / 3 * 2);
        }
        let footprint =
            Footprint { invocations, registers, scalar_registers, shared_bytes: shared.into() };
        let most = calculator.subgroups_per_partition(footprint);
        assert_eq!(as_radv_counts(&calculator, most), reported, "{row}");
        assert!(calculator.occupancy(footprint).resident_subgroups <= 4 * most, "{row}");
        checked += 1;
    }
    assert!(checked > 1500);
}

#[test]
#[ignore = "needs Mesa's RADV"]
fn occupancy_is_that_of_the_installed_radv() {
    for (floats, invocations, shared_words) in [
        (4, 64, 1),
        (30, 192, 1),
        (60, 256, 5000),
        (100, 128, 900),
        (8, 320, 16384),
        (200, 1024, 1),
    ] {
        for (device, weight) in [("gcn", 1), ("rdna2-wave64", 2), ("rdna3-wave64", 2)] {
            let answer = allocation(
                &keeping(floats, invocations, shared_words),
                &format!("--device {device}"),
            );
            let reported = &answer["statistics"];
            assert_eq!(answer["registers"], reported["VGPRs"], "{answer}");
            assert_eq!(answer["spilled_registers"], reported["Spilled VGPRs"], "{answer}");
            let most = answer["subgroups_per_partition"].as_u64().unwrap();
            assert_eq!(weight * most, reported["Subgroups per SIMD"], "{answer}");
        }
    }
}

#[test]
#[ignore = "needs Mesa's RADV"]
fn profile_asks_radv_by_default() {
    let source = keeping(100, 64, 1);
    let folder = Folder::with(&[("s.comp", &source)]);
    folder.run("profile s.comp --device rdna2").exits(0).says("registers (compiled by radv Mesa");
    let real = &allocation(&source, "--device rdna2")["statistics"]["VGPRs"];
    let profile = folder.run("profile s.comp --device rdna2 --format json").json();
    assert_eq!(&profile["dispatches"][0]["registers"], real);
    assert_eq!(profile["dispatches"][0]["registers_estimated"], false);
}

#[test]
#[ignore = "needs Mesa's RADV"]
fn a_family_that_radv_lacks_is_estimated_or_asked_for_by_its_next_name() {
    let model = |families| format!("format = 1\nbase = 'rdna2'\nradv_families = {families}");
    let folder = Folder::with(&[
        ("s.comp", &keeping(8, 64, 1)),
        ("future.toml", &model("['gfx9900']")),
        ("renamed.toml", &model("['gfx9900', 'navi21']")),
    ]);
    let occupancy = |model| folder.run(&format!("occupancy s.comp --device {model}")).exits(0);
    occupancy("future.toml").says("registers (estimated)").says("gfx9900");
    occupancy("renamed.toml").says("compiled by radv");
}

/// Shell scripts stand in for the child in which RADV runs.
#[cfg(unix)]
mod failing_driver {
    use std::process::Command;
    use std::sync::Arc;
    use std::time::Duration;

    use warpscope_commands::{Dispatch, Groups};
    use warpscope_gpu::radv::Radv;
    use warpscope_shader::{Language, Options};

    fn script(text: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", text]);
        command
    }

    fn ask_twice(child: fn() -> Command, patience: Duration) -> [Result<Option<u32>, String>; 2] {
        let text = super::shader(64, "", "data[i] = k;");
        let shader =
            warpscope_shader::compile("s.comp", &text, Language::Glsl, &Options::default());
        let dispatch = Dispatch::new(Arc::new(shader.unwrap()), Groups::Direct([1; 3]), Vec::new());
        let radv = Radv::new(child, vec!["old".into(), "new".into()], patience);
        [(); 2].map(|()| radv.statistics(&dispatch).map(|statistics| statistics.registers()))
    }

    #[test]
    fn a_crash_is_blamed_on_the_shader_only_once_the_device_is_open() {
        let [first, _] = ask_twice(|| script("echo '\"Opened\"'; kill -KILL $$"), Duration::MAX);
        assert!(first.unwrap_err().contains("crashed on it"));
        let [first, _] = ask_twice(|| script("kill -KILL $$"), Duration::MAX);
        assert!(first.unwrap_err().contains("does not know old"));
    }

    #[test]
    fn a_hang_is_cut_short() {
        for answer in ask_twice(|| script("exec sleep 600"), Duration::from_millis(50)) {
            assert!(answer.unwrap_err().contains("no answer"));
        }
    }

    #[test]
    fn the_drivers_own_lines_are_passed_over() {
        let child = || {
            script(
                r#"[ $0 = new ] || exit; echo noise
                echo '{"Compiled":{"driver":"radv","values":{"VGPRs":40}}}'; echo more noise"#,
            )
        };
        assert_eq!(ask_twice(child, Duration::MAX), [Ok(Some(40)), Ok(Some(40))]);
    }
}
