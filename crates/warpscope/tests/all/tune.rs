use serde_json::{Value, json};

use crate::support::{Folder, shader};

fn tune(folder: &Folder, arguments: &str) -> Value {
    folder.run(&format!("tune {arguments} --format json")).exits(0).json()
}

/// The widths of the ranked candidates, in rising order.
fn ranked(results: &Value) -> Vec<u64> {
    let ranking = results["devices"][0]["ranking"].as_array().unwrap().iter();
    let mut widths: Vec<_> = ranking.map(|it| it["workgroup_size"][0].as_u64().unwrap()).collect();
    widths.sort_unstable();
    widths
}

fn dropped(results: &Value, cause: &str) -> Vec<u64> {
    let all = results["dropped"].as_array().unwrap().iter().filter(|entry| entry["cause"] == cause);
    all.map(|entry| entry["workgroup_size"][0].as_u64().unwrap()).collect()
}

#[test]
fn a_literal_size_is_replaced_and_the_workgroups_recounted() {
    let folder = Folder::with(&[("a.comp", &shader("", "data[i] = 3 * i;"))]);
    let results = folder.run("tune a.comp --size 65536 --format json").exits(0).json();
    let (size, groups) = (&results["best"]["workgroup_size"][0], &results["best"]["groups"][0]);
    assert!(size.as_u64() >= Some(32));
    assert_eq!(size.as_u64().unwrap() * groups.as_u64().unwrap(), 65536);
    let ranking = results["devices"][0]["ranking"].as_array().unwrap();
    assert_eq!((ranking.len(), &ranking[6]["as_written"]), (7, &json!(true)));
    assert_eq!(ranking[6]["bottleneck"], "launch-rate");
}

#[test]
fn candidates_that_fail_the_checks_are_dropped() {
    let body = "s[gl_LocalInvocationIndex] = i; data[i] = s[gl_LocalInvocationIndex];";
    let folder = Folder::with(&[("a.comp", &shader("shared uint s[64];", body))]);
    let results = folder.run("tune a.comp --size 256 --format json").exits(0).json();
    assert_eq!(dropped(&results, "finding"), [128, 256]);
    folder.run("tune a.comp --size 256").says("out-of-bounds").says("best: ");
}

#[test]
fn candidates_that_change_the_results_are_dropped_unless_that_is_allowed() {
    let folder = Folder::with(&[("a.comp", &shader("", "data[i] = gl_WorkGroupID.x;"))]);
    let results = folder.run("tune a.comp --size 64 --format json").exits(0).json();
    assert_eq!(
        (dropped(&results, "results"), &results["best"]["as_written"]),
        (vec![32, 64], &json!(true))
    );
    let results = folder.run("tune a.comp --size 64 --any-results --format json").exits(0).json();
    assert_eq!(results["dropped"], json!([]));
}

#[test]
fn a_varied_constant_that_sets_the_size_is_the_search() {
    let text = "override WIDTH = 4u; @group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(WIDTH) fn main(@builtin(global_invocation_id) id: vec3u) { data[id.x] = id.x; }";
    let folder = Folder::with(&[("a.wgsl", text)]);
    let results = folder
        .run("tune a.wgsl --size 65536 --vary WIDTH=8,256,2048 --format json")
        .exits(0)
        .json();
    assert_eq!(results["best"]["values"], json!({ "WIDTH": "256" }));
    assert_eq!(results["devices"][0]["ranking"].as_array().unwrap().len(), 3);
    assert_eq!(dropped(&results, "finding"), [2048]);
    folder.run("tune a.wgsl --size 64 --vary WITDH=8").exits(2).says("did you mean `WIDTH`");
}

#[test]
fn all_devices_get_one_size_that_suits_each() {
    let folder = Folder::with(&[("a.comp", &shader("", "data[i] = i;"))]);
    let ended = folder.run("tune a.comp --size 128 --device all").exits(0);
    ended.says("NVIDIA").says("AMD").says("of the fastest on every device");
}

#[test]
fn a_finding_of_the_shader_as_written_is_named_once_and_drops_nothing() {
    let folder = Folder::with(&[
        ("a.comp", &shader("", "data[0] = i;")),
        ("allow.toml", "[[allow]]\nkind = \"race\"\n"),
    ]);
    let ended = folder.run("tune a.comp --size 64").exits(0).says("best: ");
    assert_eq!(ended.stdout.matches("error[race]").count(), 1);
    let results = tune(&folder, "a.comp --size 64");
    assert_eq!(
        (ranked(&results), &results["findings"][0]["kind"]),
        (vec![4, 32, 64], &json!("race"))
    );
    let results = tune(&folder, "a.comp --size 64 --suppressions allow.toml");
    assert_eq!((ranked(&results).len(), &results["findings"]), (3, &json!([])));
}

#[test]
fn a_race_does_not_excuse_stores_that_are_missing() {
    let body = "data[0] = i; data[1 + gl_WorkGroupID.x] = 7;";
    let folder = Folder::with(&[("a.comp", &shader("", body))]);
    assert_eq!(ranked(&tune(&folder, "a.comp --size 256")), [4]);
}

#[test]
fn open_inputs_are_chosen_so_that_the_code_runs() {
    let declarations = "layout(push_constant) uniform Constants { uint count; };";
    let body = "if (i < count) data[i] = gl_LocalInvocationID.x;";
    let folder = Folder::with(&[("a.comp", &shader(declarations, body))]);
    let results = tune(&folder, "a.comp --size 128");
    assert_eq!(dropped(&results, "results"), [32, 64, 128]);
    assert!(results["arguments"].as_array().unwrap().contains(&json!("count=128")));
    folder.run("tune a.comp --size 128 --search 0").exits(3).says("stored nothing");
}

#[test]
fn with_no_flags_the_dispatch_fills_a_device() {
    let text = shader("", "data[i] = 3 * i;").replace("x = 4", "x = 64");
    let results = tune(&Folder::with(&[("a.comp", &text)]), "a.comp");
    let best = |field: &str| results["best"][field][0].as_u64().unwrap();
    assert_eq!((best("workgroup_size") * best("groups"), ranked(&results).len()), (1 << 20, 6));
}

const SUM: &str = "#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint total; uint data[]; };
const uint WIDTH = 64;
const uint UNRELATED = 64;
shared uint part[64];
void main() {
    uint t = gl_LocalInvocationID.x;
    part[t] = data[gl_WorkGroupID.x * WIDTH + t];
    for (uint half_ = 32; half_ > 0; half_ /= 2) {
        barrier();
        if (t < half_) part[t] += part[t + half_];
    }
    if (t == 0) atomicAdd(total, part[0]);
}";

fn changes(results: &Value, size: u64) -> Vec<(u64, u64)> {
    let mut ranking = results["devices"][0]["ranking"].as_array().unwrap().iter();
    let changes = &ranking.find(|it| it["workgroup_size"][0] == size).unwrap()["changes"];
    let change = |it: &Value| (it["line"].as_u64().unwrap_or(0), it["to"].as_u64().unwrap());
    changes.as_array().unwrap().iter().map(change).collect()
}

#[test]
fn constants_arrays_and_literals_change_with_the_size_if_they_must() {
    let folder = Folder::with(&[("a.comp", SUM)]);
    for flags in ["", "--any-results"] {
        let results = tune(&folder, &format!("a.comp --size 256 {flags}"));
        assert_eq!(ranked(&results), [32, 64, 128, 256]);
        assert_eq!(changes(&results, 256), [(4, 256), (6, 256), (10, 128)]);
        assert_eq!(changes(&results, 32), [(4, 32), (6, 32), (10, 16)]);
    }
}

#[test]
fn a_maximum_does_not_hide_a_loop_bound_that_must_change() {
    let text = SUM.replace("part[t] += part[t + half_]", "part[t] = max(part[t], part[t + half_])");
    let folder = Folder::with(&[("a.comp", &text.replace("atomicAdd", "atomicMax"))]);
    let results = tune(&folder, "a.comp --size 4096");
    assert!(changes(&results, 256).contains(&(10, 128)), "{results}");
}

#[test]
fn a_race_in_shared_memory_excuses_no_other_results() {
    let body = "uint t = gl_LocalInvocationIndex; s[t] = i; data[i] = s[t] + s[0];";
    let folder = Folder::with(&[("a.comp", &shader("shared uint s[gl_WorkGroupSize.x];", body))]);
    assert_eq!(ranked(&tune(&folder, "a.comp --size 128")), [4]);
}

#[test]
fn a_maximum_does_not_hide_subgroups_that_are_left_out() {
    let text = "#version 450
        #extension GL_KHR_shader_subgroup_arithmetic : require
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer Data { uint largest; uint data[]; };
        void main() {
            uint own = subgroupMax(data[gl_GlobalInvocationID.x]);
            if (gl_LocalInvocationIndex == 0) atomicMax(largest, own);
        }";
    let results = tune(&Folder::with(&[("a.comp", text)]), "a.comp --size 4096 --subgroup-size 32");
    assert_eq!(ranked(&results), [32]);
}

#[test]
fn neither_zeros_nor_small_values_hide_a_change() {
    let text = "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer In { float from[]; };
        layout(binding = 1) writeonly buffer Out { float to[]; };
        void main() {
            to[gl_GlobalInvocationID.x] = SCALE * from[gl_WorkGroupID.x * gl_WorkGroupSize.x];
        }";
    let job = r#"
        shaders.a.path = "a.comp"
        buffers.from = { type = "f32", count = 256 }
        buffers.to = { type = "f32", count = 256 }
        steps = [{ dispatch = "a", groups = [4, 1, 1] }]"#;
    let folder = Folder::with(&[("a.comp", text), ("job.toml", job)]);
    for flags in ["-DSCALE=1 --search 0", "-DSCALE=1e-9"] {
        let results = tune(&folder, &format!("a.comp --size 256 {flags}"));
        assert_eq!(dropped(&results, "results"), [32, 128, 256], "{flags}");
    }
    assert_eq!(dropped(&tune(&folder, "job.toml -DSCALE=1"), "incomplete"), [32, 128, 256]);
}

#[test]
fn a_constant_that_the_caller_sets_changes_too() {
    let text = SUM.replace("const uint WIDTH = 64", "layout(constant_id = 0) const uint WIDTH = 1");
    let results = tune(&Folder::with(&[("a.comp", &text)]), "a.comp --size 256 --spec WIDTH=64");
    assert_eq!(changes(&results, 128), [(0, 128), (6, 128), (10, 64)]);
}

#[test]
fn a_workgroup_for_each_row_keeps_its_count() {
    let body = "for (uint x = gl_LocalInvocationID.x; x < 256; x += gl_WorkGroupSize.x)
        data[gl_WorkGroupID.x * 256 + x] = x;";
    let folder = Folder::with(&[("a.comp", &shader("", body))]);
    let results = tune(&folder, "a.comp --groups 32");
    let ranking = results["devices"][0]["ranking"].as_array().unwrap();
    assert!(ranking.len() == 4 && ranking.iter().all(|it| it["groups"][0] == 32), "{results}");
}

#[test]
fn a_uniform_that_counts_workgroups_follows_them() {
    let declarations = "layout(push_constant) uniform Constants { uint groups; };";
    let body = "data[i] = groups * gl_WorkGroupSize.x - i;";
    let folder = Folder::with(&[("a.comp", &shader(declarations, body))]);
    let results = tune(&folder, "a.comp --groups 32 --uniform groups=32");
    assert_eq!(changes(&results, 64), [(0, 2)]);
}

#[test]
fn appended_results_may_come_in_any_order() {
    let text = "#version 450
        layout(local_size_x = 8, local_size_y = 8) in;
        layout(binding = 0) buffer Count { uint count; };
        layout(binding = 1) buffer List { uint list[]; };
        void main() { list[atomicAdd(count, 1)] = VALUE; }";
    let folder = Folder::with(&[("a.comp", text)]);
    let by_position = "-DVALUE=gl_GlobalInvocationID.x+16*gl_GlobalInvocationID.y";
    let results = tune(&folder, &format!("a.comp --size 16,16 {by_position}"));
    assert_eq!(results["dropped"], json!([]));
    assert!(results["remarks"].to_string().contains("in any order"));
    let results = tune(&folder, "a.comp --size 16,16 -DVALUE=gl_LocalInvocationIndex");
    assert!(dropped(&results, "results").contains(&16));
}

#[test]
fn the_line_that_pins_the_size_is_named() {
    let pinned = |body: &str| {
        let folder = Folder::with(&[("a.comp", &shader("", body))]);
        folder.run("tune a.comp --size 128").exits(0).says("pinned: the size stays 4");
        tune(&folder, "a.comp --size 128")["pinned"]["line"].clone()
    };
    assert_eq!(pinned("uint x = 1;\nif (i % 4 == 0)\ndata[gl_WorkGroupID.x] = i + x;"), 8);
    assert_eq!(pinned("uint x = i;\nx += gl_LocalInvocationID.x;\ndata[i] = x;"), 7);
    assert_eq!(
        pinned("uint four[5] = uint[](1, 2, 3, 5, 7);\ndata[i] = four[gl_LocalInvocationID.x];"),
        7
    );
}

#[test]
fn each_entry_point_is_tuned() {
    let text = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(1) fn reset() { data[0] = 1; }
        @compute @workgroup_size(32) fn count(@builtin(global_invocation_id) id: vec3u) { data[id.x] = id.x; }";
    let results = tune(&Folder::with(&[("a.wgsl", text)]), "a.wgsl --buffer data=zero:64");
    assert_eq!((&results["shader"], ranked(&results)), (&json!("count"), vec![32, 64]));
    assert_eq!(results["others"][0]["pinned"]["line"], 2);
}

/// As in a capture: binaries, several dispatches, given data and expected results.
#[test]
fn one_shader_of_a_job_is_resized_while_the_others_stay() {
    let job = r#"
        shaders.fill.path = "fill.comp"
        shaders.sum.path = "sum.spv"
        buffers.data = { bytes = 1028, fill = 0 }
        [[steps]]
        dispatch = "fill"
        groups = [64, 1, 1]
        bind = { 0 = "data" }
        [[steps]]
        barrier = "all"
        [[steps]]
        dispatch = "sum"
        groups = [4, 1, 1]
        bind = { 0 = "data" }"#;
    let fill = shader("", "data[i + 1] = gl_WorkGroupID.x;");
    let folder = Folder::with(&[("job.toml", job), ("fill.comp", &fill)]);
    let language = warpscope_shader::Language::Glsl;
    let binary = warpscope_shader::compile("sum", SUM, language, &Default::default()).unwrap();
    folder.write("sum.spv", bytemuck::cast_slice(&binary.words));
    let results = tune(&folder, "job.toml");
    assert_eq!((&results["shader"], ranked(&results)), (&json!("sum"), vec![32, 64, 128, 256]));
    assert_eq!(results["others"][0]["pinned"]["file"], "fill.comp");
    assert_eq!(tune(&folder, "job.toml --shader sum --size 256")["others"], json!([]));
    folder.run("tune job.toml --shader summ").exits(2).says("did you mean `sum`");
    folder.run("tune job.toml --size 256").exits(2).says("--shader");
}
