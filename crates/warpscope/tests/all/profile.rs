//! Every count here is worked out by hand.

use serde_json::Value;

use crate::support::Folder;

macro_rules! examples {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../../examples/profile/", $name)))),*]
    };
}

pub const EXAMPLES: &[(&str, &str)] = examples![
    "quarter.comp",
    "branch.comp",
    "transpose.comp",
    "scratch.comp",
    "straggler.comp",
    "straggler.toml",
    "async.comp",
    "async.toml"
];

pub fn profile(folder: &Folder, arguments: &str) -> Value {
    folder.run(&format!("profile {arguments} --format json")).exits(0).json()
}

fn example(arguments: &str) -> Value {
    profile(&Folder::with(EXAMPLES), &format!("{arguments} --default-bytes 4e6"))
}

/// Profiles two workgroups of a shader whose body starts on line 7, with the local index in `t`.
fn body(size: u32, declarations: &str, body: &str, flags: &str) -> Value {
    let shader = format!(
        "#version 450\nlayout(local_size_x = {size}) in;\n\
         layout(std430, binding = 0) buffer Data {{ uint data[]; }};\n{declarations}\n\
         void main() {{ uint t = gl_LocalInvocationIndex;\nuint i = gl_GlobalInvocationID.x;\n{body}\n}}\n"
    );
    let groups = if flags.contains("--groups") { "" } else { "--groups 2" };
    profile(
        &Folder::with(&[("a.comp", &shader)]),
        &format!("a.comp {groups} --default-bytes 4e6 {flags}"),
    )
}

#[track_caller]
fn line(profile: &Value, number: u32) -> &Value {
    let lines = profile["dispatches"][0]["lines"].as_array().unwrap();
    lines.iter().find(|line| line["line"] == number).expect("the line ran")
}

#[track_caller]
fn subgroups(line: &Value) -> (u64, u64, f64) {
    let count = |name: &str| line[name].as_u64().unwrap();
    (
        count("active_subgroups"),
        count("skipped_subgroups"),
        line["lane_utilization"].as_f64().unwrap(),
    )
}

fn seconds(profile: &Value) -> f64 {
    profile["predicted_seconds"].as_f64().unwrap()
}

#[test]
fn a_column_of_a_tile_conflicts_until_its_rows_are_padded() {
    let unpadded = example("transpose.comp --groups 30,30");
    assert_eq!(line(&unpadded, 21)["bank_conflict_ways"], 1.0);
    assert_eq!(line(&unpadded, 24)["bank_conflict_ways"], 32.0);
    assert_eq!(line(&unpadded, 25)["sectors_per_request"], 4.0);
    assert_eq!(unpadded["dispatches"][0]["bottleneck"], "bank-conflicts");
    assert_eq!(unpadded["advice"][0]["line"], 24);
    assert_eq!(
        line(&example("transpose.comp --groups 2,2 -DPAD=1"), 24)["bank_conflict_ways"],
        1.0
    );
    assert_eq!(
        line(&example("transpose.comp --groups 2,2 -DDIRECT"), 17)["sectors_per_request"],
        32.0
    );
}

#[test]
fn sectors_follow_stride_alignment_and_width() {
    let vectors = "layout(std430, binding = 1) buffer Wide { uvec4 wide[]; };";
    let accesses = [
        ("data[i] = 3 * data[i + 4096] + data[i + 8192];", 4.0),
        ("data[i + 1] = 1;", 5.0),
        ("data[2 * i] = 1;", 8.0),
        ("data[8 * i] = 1;", 32.0),
        ("data[i ^ 31] = 1;", 4.0),
        ("data[i % 2 * 512 + i / 2] = 1;", 4.0),
        ("data[7] = 1;", 1.0),
        ("wide[i] = uvec4(1);", 16.0),
        ("if (t % 32 < 9) data[i] = 1;", 2.0),
        // Workgroup 0 has a stride of 1, and workgroup 1 of 2.
        ("data[t * (1 + gl_WorkGroupID.x)] = 1;", 6.0),
        // The patterns of the two differ in one lane of one of the four subgroups.
        ("data[i == 67 ? 999 : t] = 1;", 4.25),
    ];
    let profile = body(64, vectors, &accesses.map(|(code, _)| code).join("\n"), "");
    for (number, (code, sectors)) in (7..).zip(accesses) {
        assert_eq!(line(&profile, number)["sectors_per_request"], sectors, "{code}");
    }
}

#[test]
fn conflicts_count_different_words_of_a_bank() {
    let shared = "shared uint words[2048]; shared uvec4 quads[128]; shared uvec3 triples[64];";
    let accesses = [
        ("words[t] = 1;", 1.0),
        ("words[2 * t] = 1;", 2.0),
        ("words[3 * t] = 1;", 1.0),
        ("words[8 * t] = 1;", 8.0),
        ("data[i] = words[5];", 1.0),
        ("data[i] = words[t % 2 * 32];", 2.0),
        ("quads[t] = uvec4(1);", 1.0),
        ("quads[2 * t] = uvec4(1);", 2.0),
        ("triples[t] = uvec3(1);", 1.0),
    ];
    let profile = body(64, shared, &accesses.map(|(code, _)| code).join("\n"), "");
    for (number, (code, ways)) in (7..).zip(accesses) {
        assert_eq!(line(&profile, number)["bank_conflict_ways"], ways, "{code}");
    }
}

#[test]
fn wider_subgroups_make_wider_requests() {
    let code = "words[2 * t] = 1;\ndata[i + 1] = 1;\natomicAdd(words[t % 4], 1);";
    let profile = body(64, "shared uint words[128];", code, "--subgroup-size 64");
    assert_eq!(line(&profile, 7)["bank_conflict_ways"], 2.0);
    assert_eq!(line(&profile, 8)["sectors_per_request"], 9.0);
    assert_eq!(line(&profile, 9)["atomic_contention"], 16.0);
}

#[test]
fn atomics_give_their_contention_and_can_bound_a_dispatch() {
    let code = "atomicAdd(bins[t / 4], 1);\natomicAdd(data[t % 2], 1);";
    let profile = body(64, "shared uint bins[16];", code, "--groups 500");
    assert_eq!(line(&profile, 7)["atomic_contention"], 4.0);
    assert_eq!(line(&profile, 8)["atomic_contention"], 16.0);
    assert_eq!(profile["dispatches"][0]["bottleneck"], "atomics");
    let apart = body(64, "", "atomicAdd(data[i], 1);", "--groups 500");
    assert_ne!(apart["dispatches"][0]["bottleneck"], "atomics");
}

#[test]
fn a_quarter_is_cheap_only_in_whole_subgroups() {
    let packed = example("quarter.comp --groups 2112 --sample 8");
    let scattered = example("quarter.comp --groups 2112 --sample 8 -DSCATTERED");
    assert_eq!(subgroups(line(&packed, 14)), (2 * 2112, 6 * 2112, 1.0));
    assert_eq!(subgroups(line(&scattered, 14)), (8 * 2112, 0, 0.25));
    assert!(seconds(&scattered) > 2.0 * seconds(&packed));
}

#[test]
fn subgroups_are_counted_however_workgroups_fill_batches() {
    let code = "if (t < 40)\ndata[i] = 1;";
    for (size, flags, expected) in [
        (1, "", (2, 0, 1.0 / 32.0)),
        (48, "", (4, 0, 40.0 / 64.0)),
        (96, "--groups 5", (10, 5, 40.0 / 64.0)),
        (1024, "", (4, 60, 40.0 / 64.0)),
        (1000, "--subgroup-size 8", (10, 240, 1.0)),
        (512, "--subgroup-size 128", (2, 6, 40.0 / 128.0)),
        (4, "--groups 100 --subgroup-size 4", (100, 0, 1.0)),
    ] {
        assert_eq!(subgroups(line(&body(size, "", code, flags), 8)), expected, "{size} {flags}");
    }
    let only_one = body(64, "", "if (gl_WorkGroupID.x == 3)\ndata[i] = 1;", "--groups 5");
    assert_eq!(subgroups(line(&only_one, 8)), (2, 8, 1.0));
}

#[test]
fn alternating_lanes_cost_twice_what_split_subgroups_do() {
    let alternating = example("branch.comp --groups 3168 --sample 8");
    let split = example("branch.comp --groups 3168 --sample 8 -DSIDE=t/32%2");
    let ratio = seconds(&alternating) / seconds(&split);
    assert!((1.9..2.05).contains(&ratio), "{ratio}");
    assert_eq!(line(&alternating, 15)["branches"][0]["divergent"], 8 * 3168);
    assert_eq!(line(&alternating, 17)["lane_utilization"], 0.5);
    assert_eq!(line(&split, 15)["branches"][0]["divergent"], 0);
    assert_eq!(line(&split, 15)["branches"][0]["becomes_select"], false);
    assert_eq!(line(&split, 22)["branches"][0]["becomes_select"], true);
}

#[test]
fn a_lone_invocation_takes_one_side() {
    let lone = example("branch.comp --groups 1 -DWG=1");
    assert_eq!(line(&lone, 15)["branches"][0]["divergent"], 0);
    assert_eq!(subgroups(line(&lone, 17)), (128, 0, 1.0 / 32.0));
    assert!(
        lone["dispatches"][0]["lines"].as_array().unwrap().iter().all(|line| line["line"] != 20)
    );
}

#[test]
fn seven_subgroups_of_eight_wait_for_a_serial_part() {
    let code = "if (t == 0) { uint x = data[0]; for (int k = 0; k < 500; ++k) x = x * x + 1; s = x; }\n\
        barrier();\ndata[i + 1] = s;";
    let share = line(&body(256, "shared uint s;", code, ""), 8)["barriers"][0]["wait_share"]
        .as_f64()
        .unwrap();
    assert!((0.8..0.875).contains(&share), "{share}");
}

#[test]
fn occupancy_follows_the_queue_and_given_registers() {
    let resident = |flags: &str| {
        let dispatch = &example(&format!("scratch.comp {flags}"))["dispatches"][0];
        (
            dispatch["resident_workgroups"].as_u64().unwrap(),
            dispatch["limiter"].as_str().unwrap().to_owned(),
        )
    };
    assert_eq!(resident(""), (3, "shared-memory".into()));
    assert_eq!(resident("--queue compute"), (6, "shared-memory".into()));
    assert_eq!(resident("-DWORDS=128 --registers 128"), (4, "registers".into()));
}

#[test]
fn a_huge_dispatch_is_sampled_and_says_so() {
    let code = "if (gl_WorkGroupID.y == 0) data[i] = 1;";
    let profile = body(1024, "", code, "--groups 100,60000");
    assert_eq!(profile["dispatches"][0]["sampled"], true);
    assert_eq!(line(&profile, 6)["active_subgroups"], 32 * 6_000_000);
    assert!(profile["remarks"].to_string().contains("was sampled"));
}

#[test]
fn a_sample_predicts_what_the_whole_dispatch_does() {
    let uneven = "uint x = i; for (uint k = 0; k < gl_WorkGroupID.x % 3 / 2 * 9; ++k) x *= x;\n\
        data[i * i * 2654435761u >> 8] = x;";
    let flags = "--groups 3000 --buffer data=zero:16777216 --sample";
    let [sample, whole] = ["300", "all"].map(|n| body(32, "", uneven, &format!("{flags} {n}")));
    let bound = |profile: &Value, name: &str| {
        let mut bounds = profile["dispatches"][0]["bounds"].as_array().unwrap().iter();
        bounds.find(|bound| bound["name"] == name).unwrap()["seconds"].as_f64().unwrap()
    };
    for name in ["issue", "bandwidth"] {
        assert!((bound(&sample, name) / bound(&whole, name) - 1.0).abs() < 0.1, "{name}");
    }
    assert!((seconds(&sample) / seconds(&whole) - 1.0).abs() < 0.1);
}

/// A sample of more workgroups than there are watches each one.
#[test]
fn workgroups_that_are_alike_count_as_if_each_were_watched() {
    let codes = [
        "data[i] = i;",
        "if (i < 38350) data[2 * i] = i;",
        "if (i < 20000) data[2 * i] = i;",
        "data[i + gl_WorkGroupID.x] = i;",
        "data[40 * i] = i;",
        "for (uint k = 0; k < 100; ++k) data[600 * k + t + 100 * gl_WorkGroupID.x] = k;",
        "if (t == 0) data[gl_WorkGroupID.x] = i;",
        "if (gl_WorkGroupID.x == 200) data[i * 3] = i;",
        "for (uint k = 0; k < t % 50; ++k) data[i] += k;",
        "for (uint k = 0; k < gl_WorkGroupID.x % 50; ++k) data[i] += k;",
        "data[i] = i * i; if (data[i] % 1000 < 10) data[2 * i] = 0;",
        "s[t * 2] = i; barrier(); data[i] = s[t / 2 * 2];",
        "s[t * (gl_WorkGroupID.x % 3)] = i; barrier(); data[i] = s[0];",
    ];
    for code in codes {
        let [all, each] = ["all", "1000"].map(|sample| {
            let flags =
                format!("--groups 400 --buffer 0=zero:100000 --threads 1 --sample {sample}");
            body(96, "shared uint s[200];", code, &flags)
        });
        let counts = |profile| (subgroups(line(profile, 7)), line(profile, 7)["accesses"].clone());
        assert_eq!(counts(&all), counts(&each), "{code}");
        assert!((seconds(&all) / seconds(&each) - 1.0).abs() < 0.05, "{code}");
    }
}

#[test]
fn counts_do_not_depend_on_threads() {
    let code =
        "for (uint k = 0; k < i * 2654435761u >> 28; ++k)\natomicAdd(data[i * 40503 % 9973], k);";
    let [one, two] = [1, 2].map(|threads| {
        body(96, "", code, &format!("--groups 400 --sample all --threads {threads}"))
    });
    assert_eq!(subgroups(line(&one, 8)), subgroups(line(&two, 8)));
    assert_eq!(line(&one, 8)["accesses"], line(&two, 8)["accesses"]);
    assert!((seconds(&one) / seconds(&two) - 1.0).abs() < 1e-3);
}

#[test]
fn what_cannot_be_profiled_is_named() {
    let folder = Folder::with(EXAMPLES);
    folder.run("profile branch.comp --device vulkan").exits(2).says("only states limits");
    folder.run("profile branch.comp -DWG=1024 --registers 100").exits(3).says("do not fit");
    folder.run("profile branch.comp --sample 0").exits(2).says("expected auto, all");
    folder
        .run("profile branch.comp --sample 9 --save data=out.npy")
        .exits(2)
        .says("every workgroup");
    folder.run("profile branch.comp --html nowhere/a.html").exits(2).says("no folder");
    folder.run("profile branch.comp --budget 10").exits(3).says("budget");
    folder.run("profile branch.comp --groups 0 --html a.html --trace a.json").says("predicted");
}

#[test]
fn the_calculators_need_no_shader() {
    let folder = Folder::with(&[]);
    let occupancy =
        |flags: &str| folder.run(&format!("occupancy {flags} --format json")).exits(0).json();
    assert_eq!(occupancy("--invocations 64 --shared 8192 --queue cuda")["resident_workgroups"], 25);
    assert_eq!(occupancy("--invocations 2048")["resident_workgroups"], 0);
    folder.run("warps 8,8,8").exits(0).says("x = 0 are not in one subgroup").says("do not promise");
    folder.run("warps 0").exits(2);
    folder
        .run("devices")
        .exits(0)
        .says("GL_MAX_COMPUTE_WORK_GROUP_SIZE")
        .says("maxComputeWorkGroupSize");
    folder.run("devices h200").exits(0).says("sources:");
}
