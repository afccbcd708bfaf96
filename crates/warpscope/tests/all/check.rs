use serde_json::json;

use crate::support::{Folder, PREFIX_SUM, PREFIX_SUM_FIXED, shader};

#[test]
fn the_example_has_a_race_and_its_fix_is_clean() {
    let folder = Folder::with(&[("bad.comp", PREFIX_SUM), ("good.comp", PREFIX_SUM_FIXED)]);
    folder.run("check bad.comp").exits(1).says("error[race]").says("sums[t - stride]");
    folder.run("check good.comp").exits(0).says("clean").says("defaulted");

    let report = folder.run("check bad.comp --format json").exits(1).json();
    assert_eq!((&report["schema"], &report["status"]), (&json!(1), &json!("findings")));
    let sites = report["findings"][0]["sites"].as_array().unwrap();
    let mut lines: Vec<_> = sites.iter().map(|site| site["line"].as_u64().unwrap()).collect();
    lines.sort_unstable();
    assert_eq!(lines, [15, 16]);

    let sarif = folder.run("check bad.comp --format sarif").exits(1).json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "race");
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "bad.comp");
}

#[test]
fn a_guessed_size_grows_and_a_given_one_is_held_against_the_shader() {
    let folder = Folder::with(&[("a.comp", &shader("", "data[i * 100] = i;"))]);
    folder.run("check a.comp").exits(0);
    folder.run("check a.comp --default-bytes 64").exits(1).says("out-of-bounds");
    folder.write("b.comp", shader("", "data[data.length()] = i;"));
    folder.run("check b.comp").exits(1).says("out-of-bounds");
    folder.run("check b.comp --search 0").exits(3).says("--default-bytes");
}

#[test]
fn a_shader_that_defaults_keep_from_storing_is_not_clean() {
    let source = shader("uniform uint n;", "if (i >= n) return;\ndata[i] = 1;");
    let folder = Folder::with(&[("a.comp", &source)]);
    folder.run("check a.comp").exits(0);
    let report = folder.run("check a.comp --search 0 --format json").exits(3).says("`n`").json();
    assert_eq!(
        (&report["status"], &report["never_ran"][0]["line"]),
        (&json!("incomplete"), &json!(7))
    );
    folder.run("check a.comp --uniform n=5").exits(0);
}

#[test]
fn warnings_fail_only_when_denied() {
    let folder = Folder::with(&[("a.comp", &shader("", "data[0] = 1;"))]);
    folder.run("check a.comp").exits(0).says("warning[race]");
    folder.run("check a.comp --deny warnings").exits(1);
}

#[test]
fn comments_and_files_silence_findings() {
    let folder = Folder::with(&[
        ("plain.comp", &shader("", "data[0] = i;")),
        ("marked.comp", &shader("", "data[0] = i; // warpscope: allow(race) any will do")),
        ("stale.comp", &shader("", "data[i] = i; // warpscope: allow(race)")),
        ("allow.toml", "[[allow]]\nkind = 'race'\nfile = 'plain.comp'"),
    ]);
    folder.run("check plain.comp").exits(1);
    folder.run("check plain.comp --suppressions allow.toml").exits(0).says("1 suppressed");
    folder.run("check marked.comp").exits(0).says("1 suppressed");
    folder.run("check stale.comp").exits(0).says("unused suppression");
}

#[test]
fn a_folder_is_checked_with_all_its_entry_points() {
    let entries = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(4) fn apart(@builtin(global_invocation_id) id: vec3u) { data[id.x] = 1; }
        @compute @workgroup_size(4) fn clash(@builtin(global_invocation_id) id: vec3u) { data[0] = id.x; }";
    let folder = Folder::with(&[
        ("src/good.comp", PREFIX_SUM_FIXED),
        ("src/deep/two.wgsl", entries),
        ("src/header.glsl", "uint twice(uint x) { return 2 * x; }"),
        ("src/Cargo.toml", "[package]"),
    ]);
    let report = folder.run("check src --format json").exits(1).says("header.glsl").json();
    assert_eq!(report["dispatch_count"], 3);
    assert_eq!(report["findings"][0]["sites"][0]["line"], 3);
    folder.run("check src/deep/two.wgsl --entry apart").exits(0);

    folder.write("src/broken.comp", "#version 450\nvoid main() { oops; }");
    folder.run("check src").exits(2).says("broken.comp:2").says("error[race]");
}

#[test]
fn an_image_of_another_format_than_the_shader_declares_is_remarked() {
    let images = "layout(rgba32f) uniform image2D picture; uniform usampler2D table;";
    let body = "data[i] = uint(imageLoad(picture, ivec2(0)).x) + texelFetch(table, ivec2(0), 0).x;";
    let folder = Folder::with(&[("a.comp", &shader(images, body))]);
    folder
        .run("check a.comp --image picture=4x4:rgba8 --image table=4x4:r32f")
        .exits(0)
        .says("`picture` with rgba32f, but is given rgba8")
        .says("`table` with unsigned integers, but is given r32f");
    let matching = folder.run("check a.comp --image picture=4x4 --image table=4x4:r8ui").exits(0);
    assert!(!matching.stdout.contains("is given"), "{}", matching.stdout);
}

#[test]
fn undefined_values_may_first_reach_shared_memory_in_a_late_workgroup() {
    let body = "uint t = gl_LocalInvocationIndex, x; if (i < 13) x = i; s[t] = x; barrier();
        data[i] = s[3 - t];";
    let folder = Folder::with(&[("a.comp", &shader("shared uint s[64];", body))]);
    folder.run("check a.comp --groups 4 --threads 1").exits(1).says("error[uninitialized]");
}
