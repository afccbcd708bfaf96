//! What the command does about languages, beyond compiling them.

use crate::support::{Ended, Folder};

/// Runs a command on one workgroup of four, with a buffer `data` and the index in `i`.
/// The body is on line 4.
fn hlsl(command: &str, file: &str, declarations: &str, body: &str) -> Ended {
    let text = format!(
        "RWStructuredBuffer<uint> data;\n{declarations}\n\
         [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {{\n{body}\n}}"
    );
    Folder::with(&[(file, &text)]).run(&format!("{command} {file} --groups 1"))
}

#[test]
#[ignore = "needs slangc"]
fn statics_start_as_zero_in_hlsl_though_slangc_leaves_them_unset() {
    let statics = "static uint count, some[2]; uint next() { static uint n; return n++; }";
    // Any value but zero overruns `one`.
    let body = "if (i > 9) count = 5; uint one[1]; one[0] = i; \
                data[i] = one[count + some[i & 1] + next()];";
    hlsl("check", "a.hlsl", statics, body).exits(0);
    hlsl("check", "a.compute", &format!("#pragma kernel main\n{statics}"), body).exits(0);
    hlsl("check", "a.slang", statics, body).exits(1).says("uninitialized");
}

#[test]
#[ignore = "needs slangc"]
fn padding_may_be_unset_in_a_store_that_slangc_splits() {
    let types = "struct Q { uint a, pad; }; RWByteAddressBuffer bytes; \
                 struct P { float3 at; float pad0; Q q; uint2 _pad[2]; double unused; };";
    let store = |set: &str| {
        hlsl("check", "a.hlsl", types, &format!("P p; {set} bytes.Store<P>(i * 48, p);"))
    };
    store("p.at = i; p.q.a = 1;").exits(0);
    store("p.at = i;").exits(1).says("uninitialized");
}

#[test]
#[ignore = "needs slangc"]
fn an_array_that_slangc_copies_has_its_own_name() {
    let table = "static const uint K[3] = {1, 2, 1};";
    hlsl("check", "a.hlsl", table, "uint t[4] = {1, 2, 3, 4}; data[i] = K[i] * t[i + 1];")
        .exits(1)
        .says("`K[i]` is read")
        .says("`K` has 3 elements")
        .says("reads t[4]");
}

#[test]
#[ignore = "needs slangc"]
fn a_warning_from_slangc_of_an_unset_variable_is_passed_on() {
    hlsl("check", "a.hlsl", "", "uint y; if (i < 3) y = i; data[i] = y;")
        .says("slangc warns at a.hlsl:4: variable `y` may be uninitialized");
}

#[test]
fn without_slangc_a_shader_is_unchecked_and_a_header_is_passed_over() {
    let shader = "[numthreads(1, 1, 1)] void main() {}";
    let folder = Folder::with(&[("a.hlsl", shader), ("header.hlsl", "float half_of(float x);")]);
    let output = folder.command("check .").env("WARPSCOPE_SLANGC", "absent").output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(3), "{said}");
    assert!(
        said.contains("Vulkan SDK") && said.contains("no compute shader: ./header.hlsl"),
        "{said}"
    );
}

#[test]
fn prepended_files_come_first_and_keep_their_lines() {
    let tile = "var<workgroup> tile: array<u32, 4>;\nfn put(at: u32) { tile[at] = 1u; }";
    let main =
        "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) t: u32) { put(t); }";
    let folder = Folder::with(&[
        ("tile.wgsl", tile),
        ("a.wgsl", main),
        ("head.glsl", "#version 450\n#define SIZE 4"),
        ("a.comp", "layout(local_size_x = SIZE) in; void main() {}"),
    ]);
    folder.run("check a.wgsl").exits(2).says("--prepend");
    folder.run("check a.wgsl --prepend tile.wgsl").exits(1).says("tile.wgsl:2:19");
    folder.run("check a.wgsl --prepend absent.wgsl").exits(2).says("cannot read absent.wgsl");
    folder.run("check a.comp --prepend head.glsl").exits(0);
}
