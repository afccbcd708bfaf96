//! The table of severities for `out-of-bounds` in docs/findings.md, row by row.

use crate::support::Folder;

const WGSL: &str = "
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@group(0) @binding(1) var picture: texture_storage_2d<r32uint, read_write>;
@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) { let at = vec2u(i, 0); BODY }";

const GLSL: &str = "#version 450
layout(local_size_x = 8) in;
layout(std430, binding = 0) buffer Data { uint data[]; };
layout(binding = 1, r32ui) uniform uimage2D picture;
layout(binding = 2) uniform usampler2D table;
void main() { uint i = gl_LocalInvocationIndex; ivec2 at = ivec2(i, 0); BODY }";

/// Runs 8 invocations on a buffer of 8 words and on images that are 6 texels wide.
#[track_caller]
fn expect(severity: &str, api: &str, features: &str, body: &str) {
    let (file, shader) = if api == "webgpu" { ("a.wgsl", WGSL) } else { ("a.comp", GLSL) };
    let table = if api == "webgpu" { "" } else { ", table = 'table'" };
    let bound = format!("data = 'data', picture = 'picture'{table}");
    let image = "{ size = [6, 1], format = 'r32ui' }";
    let job = format!(
        "api = '{api}'\nshaders.main.path = '{file}'\nbuffers.data.count = 8\n\
         images = {{ picture = {image}, table = {image} }}\n\
         [[steps]]\ndispatch = 'main'\ngroups = [1, 1, 1]\nbind = {{ {bound} }}\n{features}"
    );
    let folder = Folder::with(&[(file, &shader.replace("BODY", body)), ("a.toml", &job)]);
    let ended = folder.run("check a.toml");
    ended.exits((severity == "error").into()).says(&format!("{severity}[out-of-bounds]"));
}

#[test]
fn a_store_outside_an_image_is_dropped_in_every_api() {
    expect("note", "webgpu", "", "textureStore(picture, at, vec4u(i));");
    for api in ["vulkan", "opengl"] {
        expect("note", api, "", "imageStore(picture, at, uvec4(i));");
    }
}

#[test]
fn a_read_outside_an_image_is_judged_by_its_api() {
    let (load, fetch) =
        ("data[i] = imageLoad(picture, at).x;", "data[i] = texelFetch(table, at, 0).x;");
    expect("warning", "webgpu", "", "data[i] = textureLoad(picture, at).x;");
    expect("note", "opengl", "", load);
    expect("warning", "opengl", "", fetch);
    expect("note", "opengl", "robust = true", fetch);
    for read in [load, fetch, "imageAtomicAdd(picture, at, 1u);"] {
        expect("error", "vulkan", "", read);
        expect("error", "vulkan", "robust = true", read);
        expect("note", "vulkan", "robust_images = true", read);
    }
}

#[test]
fn a_texel_that_goes_only_to_a_dropped_store_is_not_used() {
    let copy = "imageStore(picture, at, texelFetch(table, at, 0));";
    expect("warning", "vulkan", "", copy);
    let wgsl = WGSL.replace("BODY", "textureStore(picture, at, textureLoad(picture, at) + 1);");
    let ended = Folder::with(&[("a.wgsl", &wgsl)])
        .run("check a.wgsl --groups 1 --image picture=6x1 --deny warnings");
    ended.exits(0).says("note[out-of-bounds]: `picture` is read");
}

#[test]
fn robust_buffer_access_contains_an_overrun_and_its_second_version_defines_it() {
    let (write, used) = ("data[i + 1] = i;", "if (i == 0) data[0] = data[8];");
    for body in [write, used] {
        expect("error", "vulkan", "", body);
        expect("warning", "vulkan", "robust = true", body);
        expect("warning", "opengl", "robust = true", body);
        expect("note", "vulkan", "robust2 = true", body);
    }
    let unused = "uint next = data[i + 8]; data[i] = i > 8 ? next : 1;";
    expect("warning", "vulkan", "", unused);
    expect("note", "vulkan", "robust = true", unused);
    expect("error", "webgpu", "robust = true", "data[i + 1] = i;");
}

#[test]
fn what_an_atomic_past_a_buffer_returns_is_never_defined() {
    expect("note", "vulkan", "robust2 = true", "atomicAdd(data[i + 8], 1u);");
    expect("warning", "vulkan", "robust2 = true", "data[i] = atomicAdd(data[i + 8], 1u);");
}

#[test]
fn only_a_robust_opengl_context_contains_an_overrun_of_an_array() {
    let body = "uint few[4] = uint[](1u, 2u, 3u, 4u); few[i] = i; data[i] = few[i % 4u];";
    expect("error", "opengl", "", body);
    expect("warning", "opengl", "robust = true", body);
    expect("error", "vulkan", "robust2 = true", body);
}
