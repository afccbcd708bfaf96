//! What `check` finds in a folder, and how it reports on many inputs.

use serde_json::json;

use crate::support::{Folder, shader};

const TWO_ENTRIES: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
    @compute @workgroup_size(4) fn apart(@builtin(global_invocation_id) id: vec3u) { data[id.x] = 1; }
    @compute @workgroup_size(4) fn clash(@builtin(global_invocation_id) id: vec3u) { data[0] = id.x; }";

fn fine() -> String {
    shader("", "data[i] = i;")
}

fn racy() -> String {
    shader("", "data[0] = i;")
}

/// Each input of `check src` as `file entry status`, and the files that were passed over.
fn inputs(folder: &Folder, code: i32) -> (Vec<String>, Vec<String>) {
    let report = folder.run("check src --format json").exits(code).json();
    let text = |value: &serde_json::Value| {
        value.as_str().unwrap_or("-").replace('\\', "/").replace("src/", "")
    };
    let row = |input: &serde_json::Value| {
        ["file", "entry", "status"].map(|field| text(&input[field])).join(" ")
    };
    let list = |field: &str| report[field].as_array().unwrap().iter();
    (list("inputs").map(row).collect(), list("passed_over").map(text).collect())
}

#[test]
fn the_table_has_a_row_for_each_entry_point_and_one_line_for_other_stages() {
    let vertex = "#version 450\nvoid main() { gl_Position = vec4(0); }";
    let folder = Folder::with(&[
        ("broken.comp", &shader("", "oops;")),
        ("two.wgsl", TWO_ENTRIES),
        ("a.vert", vertex),
        ("b.vert", vertex),
        ("c.glsl", vertex),
        ("d.glsl", "// main needs a local_size_x\nuint twice(uint x) { return 2 * x; }"),
    ]);
    let ended = folder.run("check .").exits(2).says("broken.comp:6");
    let table = "
file           entry point  result
./broken.comp  -            refused
./two.wgsl     apart        clean
./two.wgsl     clash        1 error

passed over 4 files with no compute shader: ./a.vert, ./b.vert, ./c.glsl and 1 more
failed: 1 error, 1 refused input;";
    assert!(ended.stdout.replace('\\', "/").contains(table), "{}", ended.stdout);
}

#[test]
fn the_code_and_not_the_name_makes_a_compute_shader() {
    let sizeless = "#version 450\n#include \"size.h\"\nlayout(binding = 0) buffer B { uint v; };
        void main() { v = 1; }";
    let folder = Folder::with(&[
        ("src/a.cs", &racy()),
        ("src/b.csh", &fine()),
        ("src/c.comp.glsl", &fine()),
        ("src/d.glslc", &fine()),
        ("src/e.compute", &fine()),
        ("src/f.glsl", sizeless),
        ("src/size.h", "layout(local_size_x = 4) in;"),
        ("src/g.glsl", "#version 450\n#include \"body.comp\""),
        ("src/body.comp", fine().trim_start_matches("#version 450")),
        (
            "src/h.frag",
            "#version 450\n#include \"size.h\"\nout vec4 c; void main() { c = vec4(1); }",
        ),
        ("src/i.mesh", &shader("#extension GL_EXT_mesh_shader : require", "")),
        ("src/Host.cs", &format!("using System;\nclass Host {{ string code = @\"{}\"; }}", racy())),
        ("src/setup.csh", "#!/bin/csh\nsetenv A 1"),
    ]);
    let (checked, passed_over) = inputs(&folder, 1);
    let expected = [
        "a.cs main findings",
        "b.csh main clean",
        "c.comp.glsl main clean",
        "d.glslc main clean",
        "e.compute main clean",
        "f.glsl main findings",
        "g.glsl main clean",
    ];
    assert_eq!(checked, expected);
    assert_eq!(passed_over, ["body.comp", "h.frag", "i.mesh"]);
}

#[test]
fn a_shader_that_cannot_be_read_is_not_clean() {
    let metal =
        "kernel void add(device uint *v, uint i [[thread_position_in_grid]]) { v[0] += i; }";
    let folder = Folder::with(&[("src/a.comp", &fine()), ("src/b.metal", metal)]);
    assert_eq!(inputs(&folder, 3).0, ["a.comp main clean", "b.metal - incomplete"]);
    folder.write("src/c.glsl", "#version 450\n#include \"elsewhere.h\"\nvoid main() { work(); }");
    folder.run("check src").exits(2).says("elsewhere.h");
}

#[test]
fn a_job_covers_only_the_entry_points_that_it_dispatches() {
    let job = "shaders.apart = { path = 'two.wgsl', entry = 'apart' }
        shaders.clash = { path = 'two.wgsl', entry = 'clash' }
        steps = [{ dispatch = 'apart' }]";
    let folder = Folder::with(&[("src/job.toml", job), ("src/two.wgsl", TWO_ENTRIES)]);
    assert_eq!(inputs(&folder, 1).0, ["job.toml - clean", "two.wgsl clash findings"]);
}

#[test]
fn a_fault_in_a_shared_header_is_reported_once() {
    let source = shader("#include \"../common.h\"", "store(i);");
    let folder = Folder::with(&[
        ("src/a/a.comp", &source),
        ("src/b/b.comp", &source),
        ("src/common.h", "void store(uint i) { data[0] = i; }"),
    ]);
    let report = folder.run("check src src/a/a.comp --format json").exits(1).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    let errors = report["inputs"].as_array().unwrap().iter().map(|input| &input["errors"]);
    assert_eq!(errors.collect::<Vec<_>>(), [&json!(1); 2]);
}

#[test]
#[cfg(unix)]
fn links_are_followed_and_cycles_end() {
    let folder = Folder::with(&[
        ("src/real/a.comp", &fine()),
        ("common/b.comp", &racy()),
        ("unrelated/c.comp", &racy()),
    ]);
    for (target, link) in [
        ("../common", "src/common"),
        ("real", "src/alias"),
        ("../src", "common/back"),
        ("..", "src/up"),
    ] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    assert_eq!(inputs(&folder, 1).0, ["common/b.comp main findings", "real/a.comp main clean"]);
}

#[test]
fn a_folder_with_nothing_to_run_is_bad_input() {
    let folder = Folder::with(&[("empty/notes.txt", ""), ("src/a.comp", &racy())]);
    folder.run("check empty").exits(2).says("empty holds no compute shader");
    folder.run("check empty src").exits(2).says("error[race]");
}
