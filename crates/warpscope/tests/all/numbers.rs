//! Where wrong numbers come from. The operations are in `tests/numbers.txt`.

use crate::support::{Ended, Folder, shader};

const TABLE: &str = include_str!("../../../../tests/numbers.txt");

const VULKAN: &str = "#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 64) in;
layout(set = 0, binding = 0) buffer F { float f[64]; };
layout(set = 0, binding = 1) buffer U { uint u[64]; };
layout(set = 0, binding = 2) buffer H { float16_t h[64]; };
layout(set = 0, binding = 3) readonly buffer Given { float given[64]; };
layout(set = 0, binding = 4) readonly buffer Data { float data[]; };
layout(push_constant) uniform Open { uint n; float scale; };
shared float tile[64];
void main() { uint i = gl_LocalInvocationIndex; int s = int(i) - 32; float x = float(s);
";

const OPENGL: &str = "#version 450
layout(local_size_x = 64) in;
layout(binding = 1) buffer U { uint u[64]; };
layout(binding = 3) readonly buffer Given { float given[64]; };
uniform uint n;
void main() { uint i = gl_LocalInvocationIndex; int s = int(i) - 32; float x = float(s);
";

const WGSL: &str = "@group(0) @binding(0) var<storage, read_write> f: array<f32, 64>;
@group(0) @binding(1) var<storage, read_write> u: array<u32, 64>;
@group(0) @binding(3) var<storage> given: array<f32, 64>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) { let s = i32(i) - 32; let x = f32(s); _ = given[0];
";

const HLSL: &str = "RWStructuredBuffer<float> f; RWStructuredBuffer<uint> u; StructuredBuffer<float> given;
[numthreads(64, 1, 1)]
void main(uint i : SV_GroupIndex) { int s = int(i) - 32; float x = float(s); if (i == 0) f[64] = given[0];
";

/// What is wrong with the verdict on one line of the table.
fn failure(language: &str, expected: &str, body: &str) -> Option<String> {
    let (file, start) = match language {
        "vulkan" => ("s.comp", VULKAN),
        "opengl" => ("s.comp", OPENGL),
        "wgsl" => ("s.wgsl", WGSL),
        _ => ("s.hlsl", HLSL),
    };
    let folder = Folder::with(&[(file, &format!("{start}{body}\n}}\n"))]);
    let [interpreted, compiled] = ["never", "always"].map(|when| {
        let arguments = format!("check {file} --groups 1 --buffer given=iota --subgroup-size 32");
        let ended = Ended::of(folder.command(&arguments).env("WARPSCOPE_COMPILE", when));
        let (report, _time) = ended.stdout.rsplit_once(" (").unwrap_or_default();
        (ended.code, format!("{report}{}", ended.stderr))
    });
    let (code, report) = &interpreted;
    let is_heading = |line: &&str| line.starts_with("error") || line.starts_with("warning");
    let place = format!("--> {file}:{}:", start.lines().count() + 1);
    let is_right = match report.lines().filter(is_heading).collect::<Vec<_>>()[..] {
        [] => expected == "-" && *code == 0,
        [heading] => heading.starts_with(expected) && report.contains(&place),
        _ => false,
    };
    (!is_right || interpreted != compiled)
        .then(|| format!("{language}: {body}\nexpected {expected}\n{report}\n{}", compiled.1))
}

fn run_table(is_chosen: fn(&str) -> bool) {
    let lines = TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rows: Vec<Vec<_>> = lines.map(|line| line.splitn(3, " | ").collect()).collect();
    let rows: Vec<_> = rows.iter().filter(|row| is_chosen(row[0])).collect();
    assert!(rows.len() > 5);
    let failed: Vec<_> = rows.iter().filter_map(|row| failure(row[0], row[1], row[2])).collect();
    assert!(failed.is_empty(), "\n{}", failed.join("\n"));
}

#[test]
fn each_operation_is_judged_by_its_language_and_machine_code_agrees() {
    run_table(|language| language != "hlsl");
}

#[test]
#[ignore = "needs slangc"]
fn so_are_those_that_need_slangc() {
    run_table(|language| language == "hlsl");
}

#[test]
fn a_nan_is_blamed_on_the_dispatch_that_first_makes_it() {
    let floats = "layout(std430, binding = 1) buffer Floats { float floats[]; };";
    let job = "api = 'webgpu'
        shaders = { grow.path = 'grow.comp', add.path = 'add.comp' }
        buffers = { data = { count = 4 }, floats = { values = [1, 2, 3, 1e10] } }
        steps = [
            { dispatch = 'grow', groups = [1, 1, 1] },
            { dispatch = 'grow', groups = [1, 1, 1] },
            { dispatch = 'add', groups = [1, 1, 1] },
        ]";
    let folder = Folder::with(&[
        ("grow.comp", &shader(floats, "floats[i] *= floats[i];")),
        ("add.comp", &shader(floats, "floats[i] -= floats[i];")),
        ("job.toml", job),
    ]);
    let ended = folder.run("check job.toml").exits(0).says("passed with warnings: 1 warning");
    ended
        .says("--> grow.comp:6:1")
        .says("invocation 3 of workgroup (0, 0, 0) computes 1e20 * 1e20 = inf");
}

#[test]
fn an_operation_is_underlined_with_its_operands() {
    for (body, expression) in [
        ("data[i] = 2 + (i + 1) * 3 / i - 1;", "(i + 1) * 3 / i"),
        ("data[i] = 8 / 2 + data[i] / (i * 2) / 3;", "data[i] / (i * 2)"),
        ("data[i] = uint((int(i) - 1) % 3) + 1;", "(int(i) - 1) % 3"),
        ("data[i] = 1 | 1 << i + 30;", "1 << i + 30"),
        ("data[i] = uint(1.0 + sqrt(1.0 - float(i) * 2.0));", "sqrt(1.0 - float(i) * 2.0)"),
    ] {
        let folder = Folder::with(&[("s.comp", &shader("", body))]);
        let ended = folder.run("check s.comp --groups 1 --buffer data=iota:4");
        let column = body.find(expression).unwrap() + 1;
        ended
            .says(&format!("s.comp:6:{column}\n"))
            .says(&format!("{} inv", "^".repeat(expression.len())));
    }
}

#[test]
fn an_index_into_resources_must_be_uniform_or_marked() {
    let declarations = "#extension GL_EXT_nonuniform_qualifier : require
        layout(set = 1, binding = 0) readonly buffer Table { uint value; } tables[4];
        layout(set = 1, binding = 1) uniform texture2D textures[4];
        layout(set = 1, binding = 2) uniform sampler samplers[4];
        layout(set = 1, binding = 3) readonly buffer Keys { uint keys[]; };";
    let sample = |texture, sampler| {
        format!(
            "uint(textureLod(sampler2D(textures[{texture}], samplers[{sampler}]), vec2(0), 0).x)"
        )
    };
    for (value, code) in [
        ("tables[i % 4].value".to_owned(), 1),
        ("tables[keys[i] % 4].value".to_owned(), 1),
        (sample("i % 4", "0"), 1),
        (sample("0", "i % 4"), 1),
        ("tables[nonuniformEXT(i % 4)].value".to_owned(), 0),
        ("tables[gl_WorkGroupID.x % 4].value".to_owned(), 0),
        ("tables[keys[i / 4] % 4].value".to_owned(), 0),
        (sample("nonuniformEXT(i % 4)", "0"), 0),
    ] {
        let source = shader(declarations, &format!("data[i] = {value};"));
        let ended = Folder::with(&[("s.comp", &source)]).run("check s.comp").exits(code);
        assert_eq!(ended.stdout.contains("[non-uniform-index]"), code == 1, "{value}");
    }
}

#[test]
fn a_packed_array_in_a_uniform_block_is_shown_beside_its_layout() {
    let block = "layout(std140, binding = 1) uniform Filter { uint radius; uint weights[4]; };";
    let folder = Folder::with(&[("s.comp", &shader(block, "data[i] = weights[i] + radius;"))]);
    folder.write("packed.bin", [1; 20]);
    let ended = folder.run("check s.comp --groups 1 --buffer Filter=packed.bin");
    ended
        .says("warning[layout]")
        .says("weights[0]          16       4")
        .says("weights[1]          32       8");
}

#[test]
fn a_wide_dispatch_that_outruns_its_budget_still_has_its_time_predicted() {
    let body =
        "uint x = i; for (uint k = 0; k < 100000; k++) x = x * x + k; if (x == 1) data[0] = 1;";
    let source = shader("", body).replace("= 4)", "= 256)");
    let folder = Folder::with(&[("s.comp", &source)]);
    let check = "check s.comp --buffer data=zero:1 --budget 20000000 --groups";
    folder.run(&format!("{check} 4000,1000")).says("warning[timeout]: the dispatch takes about");
    assert!(!folder.run(&format!("{check} 1000")).stdout.contains("[timeout]"));
}
