//! Runs the scripts of `tests/values`, whose shaders check what each instruction computes, and
//! the samples of each script format.

use std::fs;
use std::process::Command;

use crate::support::{Folder, repository, shader};

/// Passes if every test does, with no error found.
fn test(path: &str, flags: &str) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpscope"));
    let output = command.arg("test").arg(repository(path)).args(flags.split_whitespace()).output();
    let output = output.unwrap();
    let (report, errors) = (&output.stdout, &output.stderr);
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[&report[..], errors].concat())
    );
}

#[test]
fn glsl_computes_the_expected_values() {
    test("tests/values/glsl", "");
}

#[test]
fn the_checker_computes_them_too_and_finds_no_error() {
    test("tests/values/glsl", "--check --subgroup-size 8");
}

#[test]
fn subgroup_operations_hold_at_every_size() {
    for size in [4, 16, 64, 128] {
        test("tests/values/glsl/subgroups.vkscript", &format!("--subgroup-size {size}"));
        test("tests/values/glsl/matrices.vkscript", &format!("--subgroup-size {size}"));
    }
}

#[test]
fn a_wrong_value_fails_with_its_line() {
    let read = |name: &str| fs::read_to_string(repository("tests/values/glsl").join(name)).unwrap();
    let wrong = read("geometry.vkscript").replace("dot(a, b) == -4.0", "dot(a, b) == 4.0");
    let folder = Folder::with(&[("expect.glsl", &read("expect.glsl")), ("a.vkscript", &wrong)]);
    folder.run("test a.vkscript").exits(1).says("has 8 at byte 0, expected 0");
}

#[test]
fn each_script_format_runs() {
    test("crates/script/tests/scripts/passing", "");
}

#[test]
#[ignore = "needs spirv-tools"]
fn spirv_tools_assembly_computes_the_expected_values() {
    test("tests/values/assembly", "");
    test("tests/values/assembly", "--check");
    test("crates/script/tests/scripts/assembly", "");
}

#[test]
fn an_array_specialised_to_nothing_is_overrun_by_any_access() {
    let arrays = "layout(constant_id = 0) const uint N = 1; shared uint group[N];";
    let body = "uint own[N]; if (data[i] == 1u) { own[i] = i; group[i] = own[0]; } data[i] = 2u;";
    let folder = Folder::with(&[("a.comp", &shader(arrays, body))]);
    folder.run("check a.comp --spec N=0 --buffer data=0").exits(0);
    folder.run("check a.comp --spec N=0 --buffer data=1").exits(1).says("error[out-of-bounds]");
}

#[test]
#[ignore = "needs spirv-tools"]
fn spirv_tools_assembly_keeps_its_names_and_lines_in_findings() {
    let script = fs::read_to_string(repository("tests/values/assembly/instructions.vkscript"));
    let short = script.unwrap().replace("ssbo 0 subdata float 0 1 nan", "ssbo 0 subdata float 0 1");
    let ended = Folder::with(&[("a.vkscript", &short)]).run("check a.vkscript").exits(1);
    ended.says("`%a`").says("%x = OpLoad %float %source");
}
