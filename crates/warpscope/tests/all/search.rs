//! The search for open inputs, as the command line and the library show it.

use serde_json::Value;
use warpscope::Run;

use crate::support::{Folder, shader};

const ROWS: &str = include_str!("../../../../examples/rows.comp");

/// A product of matrices in tiles. With `k` at 0 it touches no shared memory.
const TILED: &str = "#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Sizes { uint m, n, k; };
shared float left[8][8], right[8][8];
void main() {
    uvec2 at = gl_GlobalInvocationID.xy, t = gl_LocalInvocationID.xy;
    float sum = 0;
    for (uint start = 0; start < k; start += 8) {
        left[t.y][t.x] = at.y < m && start + t.x < k ? a[at.y * k + start + t.x] : 0;
        right[t.y][t.x] = at.x < n && start + t.y < k ? b[(start + t.y) * n + at.x] : 0;
        barrier(); // filled
        for (uint i = 0; i < 8; i++) sum += left[t.y][i] * right[i][t.x];
        barrier(); // used
    }
    if (at.y < m && at.x < n) c[at.y * n + at.x] = sum;
}
";

/// No value that a search would think of hashes to this.
const LOCKED: &str = "uint h = key * 2654435761u; h ^= h >> 15; h *= 2246822519u; h ^= h >> 13;
data[i] = 1;
if (h == 0x5EED5EEDu)
    data[i] = 2;";

fn with(source: &str) -> Folder {
    Folder::with(&[("s.comp", source)])
}

fn findings(folder: &Folder, arguments: &str, code: i32) -> Vec<Value> {
    let report = folder.run(&format!("check {arguments} --format json")).exits(code).json();
    report["findings"].as_array().unwrap().clone()
}

fn kinds(findings: &[Value]) -> Vec<&str> {
    findings.iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

fn reproduce(finding: &Value) -> String {
    let arguments = finding["reproduce"].as_array().unwrap().iter();
    arguments.map(|argument| argument.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_finding_names_its_inputs_and_the_flags_that_give_it_again() {
    let folder = with(ROWS);
    folder.run("check s.comp").exits(1).says("when `width` is ").says("add `--search 0 --uniform");
    let found = findings(&folder, "s.comp --subgroup-size 8", 1);
    assert_eq!(kinds(&found), ["divergent-barrier"]);
    assert!(reproduce(&found[0]).contains("--subgroup-size 8"));
    let again = findings(&folder, &format!("s.comp --search 0 {}", reproduce(&found[0])), 1);
    let is_same = |it: &Value| it["sites"] == found[0]["sites"] && it.get("reproduce").is_none();
    assert!(again.iter().any(is_same), "{again:?}");
}

#[test]
fn given_inputs_never_change() {
    assert!(findings(&with(ROWS), "s.comp --uniform width=128", 0).is_empty());
}

#[test]
fn each_barrier_of_a_tiled_product_is_needed() {
    assert!(findings(&with(TILED), "s.comp", 0).iter().all(|it| it["severity"] == "note"));
    for barrier in ["barrier(); // filled", "barrier(); // used"] {
        let found = findings(&with(&TILED.replace(barrier, "")), "s.comp", 1);
        assert_eq!(kinds(&found)[0], "race", "{barrier}");
    }
}

#[test]
fn the_report_is_the_same_on_any_number_of_threads() {
    let folder = with(&TILED.replace("barrier(); // used", ""));
    let [one, many] = [1, 7].map(|it| findings(&folder, &format!("s.comp --threads {it}"), 1));
    assert_eq!(one, many);
}

#[test]
fn a_fault_that_a_caller_avoids_is_an_assumption_with_its_condition() {
    let folder =
        with(&shader("uniform uint pitch;", "data[i * pitch] = i; data[i * pitch + 3] = i;"));
    let found = findings(&folder, "s.comp", 0);
    assert_eq!(kinds(&found), ["assumption"]);
    let broken = findings(&folder, &format!("s.comp --search 0 {}", reproduce(&found[0])), 1);
    assert_eq!(kinds(&broken)[0], "race");
    let taps = "uniform uint taps; shared uint weights[9];";
    let body = "if (i % 4 == 0) for (uint t = 0; t < taps; t++) weights[t] = t;";
    with(&shader(taps, body)).run("check s.comp").exits(0).says("only if `taps` is at most 9");
}

#[test]
fn a_radius_of_zero_does_not_excuse_a_blur_in_place() {
    let body =
        "uint sum = 0; for (uint d = 0; d <= radius; d++) sum += data[i + d]; data[i] = sum;";
    assert_eq!(
        kinds(&findings(&with(&shader("uniform uint radius;", body)), "s.comp", 1)),
        ["race"]
    );
}

#[test]
fn a_scatter_may_assume_distinct_targets_but_a_histogram_may_not() {
    let targets = "layout(std430, binding = 1) buffer Targets { uint targets[]; };";
    with(&shader(targets, "data[targets[i]] = i;")).run("check s.comp").exits(0).says("twice");
    with(&shader(targets, "data[targets[i]] += 1;")).run("check s.comp").exits(1).says("[race]");
}

#[test]
fn members_of_structures_and_modes_are_searched_one_by_one() {
    let items = "struct Item { float weight; uint kind; uint flags; };
        layout(std430, binding = 1) buffer Items { Item items[]; };";
    let body = "if (items[i].kind == 77 && (items[i].flags & 0x400) != 0) data[0] = i;";
    let found = findings(&with(&shader(items, body)), "s.comp", 1);
    assert!(reproduce(&found[0]).contains("items[].kind="), "{found:?}");
}

#[test]
fn a_device_address_gets_a_buffer() {
    let source = |index| {
        format!(
            "#version 450\n#extension GL_EXT_buffer_reference : require
            layout(local_size_x = 8) in;
            layout(buffer_reference) buffer Words {{ uint at[]; }};
            layout(push_constant) uniform Args {{ Words source, target; }};
            void main() {{ uint i = gl_GlobalInvocationID.x; target.at[{index}] = source.at[i]; }}"
        )
    };
    assert!(findings(&with(&source("i")), "s.comp", 0).is_empty());
    let folder = with(&source("i / 2"));
    let found = findings(&folder, "s.comp", 1);
    let again = findings(&folder, &format!("s.comp --search 0 {}", reproduce(&found[0])), 1);
    assert_eq!([kinds(&found), kinds(&again)], [["race"]; 2]);
}

#[test]
fn an_open_workgroup_size_is_not_left_at_one() {
    let source = "#version 450\nlayout(local_size_x_id = 0) in; shared uint last;
        layout(binding = 0) buffer Data { uint data[]; };
        void main() { last = gl_LocalInvocationID.x; data[gl_GlobalInvocationID.x] = last; }";
    let found = findings(&with(source), "s.comp", 1);
    assert!(reproduce(&found[0]).contains("--spec 0=64"), "{found:?}");
    with(source).run("check s.comp --spec 0=1").exits(0);
}

#[test]
fn unreached_code_leaves_the_verdict_open_until_a_comment_accepts_it() {
    let source = shader("uniform uint key;", LOCKED);
    let folder = with(&source);
    folder.run("check s.comp").exits(3).says("no input that was tried reaches").says("on `key`");
    let report = folder.run("check s.comp --format json").json();
    let gap = &report["incomplete"][0];
    assert_eq!((&gap["line"], &gap["unreached"][0]["line"]), (&8.into(), &9.into()));
    folder.run("check s.comp --uniform key=1").exits(0).says("never ran:");
    folder.write("allow.toml", "[[allow]]\nkind = 'unreached'\nfile = 's.comp'");
    folder.run("check s.comp --suppressions allow.toml").exits(0);
    for line in ["0x5EED5EEDu)", "= 2;"] {
        let accepted = source.replace(line, &format!("{line} // warpscope: allow(unreached)"));
        assert!(!with(&accepted).run("check s.comp").exits(0).stdout.contains("unused"));
    }
}

#[test]
fn code_that_a_constant_switches_off_is_only_listed() {
    let declarations = "layout(constant_id = 0) const bool DEBUG = false; uniform uint n;";
    let folder = with(&shader(declarations, "if (i < n) data[i] = 1;\nif (DEBUG) data[0] = i;"));
    folder.run("check s.comp --api opengl").exits(0);
}

#[test]
fn each_dispatch_of_a_job_is_searched_and_judged() {
    let job = "[shaders.first]\npath = 'first.comp'\n[shaders.second]\npath = 's.comp'
        [[steps]]\ndispatch = 'first'\n[[steps]]\nbarrier = 'all'\n[[steps]]\ndispatch = 'second'";
    let folder = with(&shader("uniform uint mode;", "if (mode == 5) data[0] = i;"));
    folder.write("first.comp", shader("", "data[i] = i;"));
    folder.write("job.toml", job);
    folder.run("check job.toml --search 0").exits(3).says("in step 3");
    let found = findings(&folder, "job.toml", 1);
    findings(&folder, &format!("job.toml --search 0 {}", reproduce(&found[0])), 1);
}

#[test]
fn a_loop_that_is_endless_on_some_values_is_no_obstacle() {
    let body = "for (uint at = i; at < 4096; at += stride) atomicAdd(data[at], 1);";
    with(&shader("uniform uint stride;", body)).run("check s.comp").exits(0);
}

#[test]
fn results_come_from_the_plain_defaults() {
    let folder = with(&shader("uniform uint n;", "data[i] = 7; if (i < n) data[i] = n;"));
    folder.run("check s.comp --save data=out.bin").exits(0);
    assert_eq!(folder.words("out.bin"), [7; 16]);
}

#[test]
fn the_default_dispatch_covers_a_given_buffer() {
    let folder = with(&shader("", "data[i] += 1;"));
    folder.run("run s.comp --buffer data=zero:400 --save data=out.bin").exits(0);
    assert_eq!(folder.words("out.bin"), [1; 400]);
    folder.run("check s.comp --buffer data=zero:401").exits(1).says("[out-of-bounds]");
}

#[test]
fn a_starting_job_reaches_the_code() {
    let folder = with(TILED);
    folder.run("init s.comp -o job.toml").exits(0);
    let report = folder.run("check job.toml --search 0 --format json").exits(0).json();
    assert_eq!(report["never_ran"], Value::Array(Vec::new()));
}

#[test]
fn the_library_searches_unless_told_not_to() {
    let report = Run::glsl(ROWS).check().unwrap();
    let finding = report.findings().next().unwrap();
    assert_eq!(finding.kind(), "divergent-barrier");
    assert!(finding.reproduce().unwrap().iter().any(|argument| argument.starts_with("width=")));
    let plain = Run::glsl(ROWS).search(0.0).check().unwrap();
    assert!(plain.findings().len() == 0 && !plain.is_clean());
    assert!(Run::glsl(ROWS).search(f64::NAN).check().is_err());
}

#[test]
fn what_goes_without_saying_is_no_assumption() {
    let folder = with(&shader("uniform uint step;", "data[i * step] = i;"));
    assert!(findings(&folder, "s.comp", 0).is_empty());
    assert_eq!(kinds(&findings(&folder, "s.comp --search 0", 1)), ["race"]);
}

#[test]
fn an_overrun_is_not_excused_by_a_tiny_resource_or_by_half_a_step() {
    let table = "layout(std430, binding = 1) buffer Table { uint table[]; };";
    let scaled = "data[i] = table[uint((table.length() - 1) * (i / 10.0))];";
    with(&shader(table, scaled)).run("check s.comp --groups 4").exits(1).says("[out-of-bounds]");
    let stepped = "data[i] = table[int(i) - int(across)] + table[int(i) - int(1 - across)];";
    let folder = with(&shader(&format!("{table} uniform float across;"), stepped));
    assert!(!folder.run("check s.comp").stdout.contains("`across` is 0.5"));
}

#[test]
fn the_count_that_finds_the_last_workgroup_is_the_number_of_workgroups() {
    let declarations = "uniform uint groups, finish; shared bool is_last;
        layout(std430, binding = 1) coherent buffer Arrivals { uint arrivals; };";
    let body = "data[i] = i; if (finish != 7) return;
        memoryBarrierBuffer();
        if (i % 4 == 0) is_last = atomicAdd(arrivals, 1) + 1 == groups;
        memoryBarrierBuffer(); barrier(); if (is_last && i % 4 == 0) arrivals = 0;";
    with(&shader(declarations, body)).run("check s.comp").exits(0);
}

#[test]
fn workgroups_that_add_to_one_result_race_although_one_alone_would_not() {
    let sums = "layout(std430, binding = 1) buffer Sums { uint sums[]; };";
    let body = "uint row = gl_WorkGroupID.y; if (i % 4 == 0) sums[row] += data[row * 64 + i];";
    with(&shader(sums, body)).run("check s.comp").exits(1).says("[race]");
}

#[test]
fn an_open_array_of_textures_is_long_enough_for_the_dispatch() {
    let textures = "layout(binding = 1) uniform usampler2D textures[];";
    let source =
        shader(textures, "data[i] = textureLod(textures[nonuniformEXT(i)], vec2(0), 0).x;");
    let source = source.replace("450", "450\n#extension GL_EXT_nonuniform_qualifier : require");
    assert!(findings(&with(&source), "s.comp", 0).iter().all(|it| it["kind"] == "limit"));
}

#[test]
fn an_open_workgroup_size_stays_one_on_axes_that_the_shader_ignores() {
    let size = "local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2";
    let source = shader("", "data[i] += 1;").replace("local_size_x = 4", size);
    assert!(findings(&with(&source), "s.comp", 0).is_empty());
}

#[test]
fn an_index_past_an_open_descriptor_array_is_no_fault() {
    let outputs = "layout(binding = 1, r32ui) writeonly uniform uimage2D outputs[];";
    let body = "imageStore(outputs[gl_WorkGroupID.x * 2], ivec2(i, 0), uvec4(i));";
    let source = shader(outputs, body);
    let source = source.replace("450", "450\n#extension GL_EXT_nonuniform_qualifier : require");
    assert!(findings(&with(&source), "s.comp", 0).iter().all(|it| it["kind"] == "limit"));
}

#[test]
fn a_global_id_may_index_shared_memory_only_where_another_axis_has_the_workgroups() {
    let body = |row| format!("tile[i] = i; barrier(); data[{row} + i % 4] = tile[i ^ 1];");
    let check = |row| with(&shader("shared uint tile[4];", &body(row))).run("check s.comp");
    check("gl_WorkGroupID.y * 4").exits(0).says("[assumption]");
    check("0").exits(1).says("[out-of-bounds]");
}

#[test]
fn a_second_plane_that_starts_far_out_does_not_exhaust_memory() {
    let body = "uint row = gl_WorkGroupID.z * 262144 + gl_WorkGroupID.y * 512 + gl_WorkGroupID.x;
        for (uint at = i % 4; at < width; at += 4) data[row * 64 * width + at] += 1;";
    with(&shader("uniform uint width;", body)).run("check s.comp").exits(0);
}

#[test]
fn sizes_that_must_match_are_an_assumption_but_a_partly_filled_tile_is_not() {
    let body = "for (uint at = i % 4; at < written; at += 4) tile[at] = at;
        barrier(); uint sum = 0; for (uint at = 0; at < read; at++) sum += tile[at]; data[i] = sum;";
    let folder = with(&shader("uniform uint written, read; shared uint tile[4096];", body));
    folder.run("check s.comp").exits(0).says("[assumption]");
    let body =
        "uint t = i % 4; if (i < n) tile[t] = i; barrier(); if (i < n) data[i] = tile[3 - t];";
    let folder = with(&shader("uniform uint n; shared uint tile[4];", body));
    folder.run("check s.comp").exits(1).says("[uninitialized]");
}

#[test]
fn a_range_between_two_members_is_not_left_empty() {
    let boxes = "layout(std430, binding = 1) buffer Boxes { uvec4 boxes[]; };";
    let body = "uvec4 box = min(boxes[i], 16);
        for (uint y = box.y; y < box.w; y++) for (uint x = box.x; x < box.z; x++) data[0] += x;";
    with(&shader(boxes, body)).run("check s.comp").exits(1).says("[race]");
}

#[test]
fn a_count_without_atomics_races_although_distinct_keys_would_not() {
    let keys = "layout(std430, binding = 1) buffer Keys { uint keys[]; }; uniform uint n;";
    with(&shader(keys, "if (i < n) data[keys[i]] += 1;")).run("check s.comp").exits(1);
    let shared = format!("{keys} shared uint bins[256];");
    let body = "uint t = gl_LocalInvocationID.x; for (uint at = t; at < 256; at += 4) bins[at] = 0;
        barrier(); if (i < n) bins[keys[i] & 255]++; barrier(); atomicAdd(data[t], bins[t]);";
    with(&shader(&shared, body)).run("check s.comp").exits(1).says("[race]");
    let ages = format!("{keys} layout(std430, binding = 2) buffer Ages {{ uint ages[]; }};");
    let body = "if (i < n) { data[keys[i]] = i; ages[keys[i]] += 1; }";
    with(&shader(&ages, body)).run("check s.comp").exits(0).says("[assumption]");
}

#[test]
fn a_broken_guard_is_not_excused_by_a_size_that_fills_the_dispatch() {
    let check = |outside: &str, flags: &str| {
        let body = format!(
            "uint y = gl_GlobalInvocationID.y; if ({outside}) return; data[y * w + i] = i;"
        );
        let source = shader("uniform uint w, h;", &body).replace("= 4", "= 8, local_size_y = 8");
        with(&source).run(&format!("check s.comp{flags}"))
    };
    for flags in ["", " --uniform w=20 --uniform h=20"] {
        check("i >= w || y >= h", flags).exits(0);
        check("i > w || y >= h", flags).exits(1);
        check("i >= w && y >= h", flags).exits(1);
    }
}

#[test]
fn a_list_whose_guard_is_off_by_one_is_not_excused_by_few_items() {
    let body = |guard: &str| {
        format!(
            "if (i % 4 == 0) count = 0; barrier();
        for (uint item = i % 4; item < n; item += 4) {{
            uint at = atomicAdd(count, 1); if ({guard}) list[at] = item; }}"
        )
    };
    let declarations = "uniform uint n; shared uint count, list[32];";
    with(&shader(declarations, &body("at < 32"))).run("check s.comp").exits(0);
    with(&shader(declarations, &body("at <= 32"))).run("check s.comp").exits(1);
}

#[test]
fn data_that_a_guard_only_tests_are_no_excuse() {
    let bits = "layout(std430, binding = 1) buffer Bits { uint bits[]; }; uniform uint n;";
    let body = "if (i < n && data[i] > 500) bits[i / 32] |= 1 << i % 32;";
    with(&shader(bits, body)).run("check s.comp").exits(1).says("[race]");
}

#[test]
fn a_table_that_is_too_small_to_probe_is_the_callers_fault() {
    let body = "for (uint at = i * 7 % room; atomicCompSwap(data[at], 0, i + 1) != 0;) at = (at + 1) % room;";
    with(&shader("uniform uint room;", body)).run("check s.comp").exits(0);
}

#[test]
fn a_search_with_too_little_time_says_so() {
    with(ROWS).run("check s.comp --search 0.00001").says("a longer `--search` may find more");
}

#[test]
fn a_ticket_that_does_not_start_at_zero_is_no_reason_to_blame_a_wait() {
    let declarations =
        "layout(std430, binding = 1) coherent buffer Chain { uint ticket; uint done[]; };";
    let body = "if (i % 4 != 0) return;
        uint own = atomicAdd(ticket, 1);
        for (int at = int(own) - 1; at >= 0;) if (atomicOr(done[at], 0) != 0) at--;
        atomicExchange(done[own], 1);";
    with(&shader(declarations, body)).run("check s.comp").exits(0);
}

#[test]
fn a_transpose_that_needs_both_guards_to_fail_is_at_fault() {
    let body =
        "uint y = gl_GlobalInvocationID.y; if (i >= w && y >= h) return; data[i * h + y] = i * w;";
    let source = shader("uniform uint w, h;", body).replace("= 4", "= 8, local_size_y = 8");
    with(&source).run("check s.comp").exits(1);
    with(&source.replace("&&", "||")).run("check s.comp").exits(0);
}

#[test]
fn a_table_of_device_addresses_is_not_blamed_for_leading_to_one_buffer() {
    let source = "#version 450\n#extension GL_EXT_buffer_reference : require
        layout(local_size_x = 8) in;
        layout(buffer_reference) buffer Words { uint at[]; };
        layout(binding = 0) buffer Meshes { Words meshes[]; };
        void main() { uvec3 id = gl_GlobalInvocationID; meshes[id.y].at[id.x] = id.y; }";
    with(source).run("check s.comp").exits(0);
}

#[test]
fn a_given_loop_count_does_not_keep_the_search_out_of_the_loop() {
    let uniforms = "layout(push_constant) uniform Sizes { uint steps; uint n; };";
    let body = "if (i >= n) return;
        uint x = data[i];
        for (uint k = 0; k < steps; k++) x = x * x + k;
        data[i] = x;";
    let folder = Folder::with(&[("s.comp", &shader(uniforms, body))]);
    folder.run("check s.comp --uniform steps=300000").exits(0).says("clean");
}
