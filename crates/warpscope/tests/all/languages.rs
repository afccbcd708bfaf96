//! What the command does about languages, beyond compiling them.

use crate::support::Folder;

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
