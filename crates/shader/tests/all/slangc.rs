//! HLSL, Unity's `.compute` files and Slang.

use warpscope_shader::{Api, Dialect, Error, Language, Options, Shader, compile};

use crate::{assert_refused, places, resource, saved};

const BLUR: &str = "#define WIDTH 64
struct Tap { half3 colour; float weights[2]; };
StructuredBuffer<Tap> taps : register(t0);
RWStructuredBuffer<float> sums : register(u0);
cbuffer Settings : register(b0) { float gain; float3 tint; };
groupshared float tile[WIDTH];
[numthreads(WIDTH, 1, 1)] void main(uint t : SV_GroupIndex) {
    tile[t] = taps[t].weights[1] * gain;
    GroupMemoryBarrierWithGroupSync();
    sums[t] += tile[t] +
        tile[t ^ 1];
}";

fn hlsl(text: &str, options: &Options) -> Result<Shader, Error> {
    compile("a.hlsl", text, Language::Hlsl, options)
}

#[test]
#[ignore = "needs slangc"]
fn accesses_names_and_layouts_are_the_source_s() {
    let shader = hlsl(BLUR, &Options::default()).unwrap();
    assert_eq!(shader.dialect, Dialect::Hlsl);
    // Before these, slangc copies the weights to a local variable.
    assert_eq!(places(&shader, "OpStore")[1..], ["8:5 tile[t]", "10:5 sums[t]"]);
    let loads = places(&shader, "OpLoad");
    for load in ["8:15 taps[t].weights[1]", "8:36 gain", "10:16 tile[t]", "11:9 tile[t ^ 1]"] {
        assert!(loads.contains(&load.to_owned()), "{load} is not in {loads:?}");
    }
    let offset = |name, path| resource(&shader, name).kind.layout().unwrap().find(path).unwrap().0;
    assert_eq!((offset("taps", "[1].weights[1]"), offset("Settings", "tint")), (36, 4));
    let [a, b, c] = ["taps", "sums", "Settings"].map(|name| resource(&shader, name).binding);
    assert!(a != b && b != c && a != c);
}

#[test]
#[ignore = "needs slangc"]
fn vulkan_has_its_own_layout_and_a_new_size_reaches_the_macro() {
    let options =
        Options { api: Some(Api::Vulkan), workgroup_size: Some([16, 1, 1]), ..Options::default() };
    let shader = hlsl(BLUR, &options).unwrap();
    assert_eq!((shader.dialect, shader.reflection.shared_bytes), (Dialect::VulkanHlsl, 64));
    assert_eq!(resource(&shader, "Settings").kind.layout().unwrap().find("tint").unwrap().0, 16);
}

#[test]
#[ignore = "needs slangc"]
fn errors_name_the_file_that_has_them() {
    let files: [(&str, &[u8]); 2] = [
        ("Assets/Effects/a.compute", b"#pragma kernel K\n#include \"Packages/tools/k.hlsl\""),
        (
            "Library/PackageCache/tools@1.0/K.hlsl",
            b"[numthreads(1, 1, 1)]\nvoid K() { int a = b; }",
        ),
    ];
    assert_refused(saved(&files), "K.hlsl:2:20: undefined identifier `b`");
}

#[test]
#[ignore = "needs slangc"]
fn templates_are_unsupported_and_a_vector_is_never_lengthened() {
    let template = "template<typename T> T same(T x) { return x; }
        [numthreads(1, 1, 1)] void main() { same(1); }";
    assert!(hlsl(template, &Options::default()).unwrap_err().is_unsupported());
    let short = "[numthreads(1, 1, 1)] void main(uint3 id : SV_GroupID) { uint4 all = id; }";
    assert_refused(hlsl(short, &Options::default()), "a.hlsl:1:70: expected an expression");
}

#[test]
#[ignore = "needs slangc"]
fn slang_s_entry_point_needs_no_size_and_may_take_resources() {
    let text =
        "[shader(\"compute\")] void fill(uniform RWStructuredBuffer<uint> cells) { cells[0] = 1; }";
    let shader = compile("a.slang", text, Language::Slang, &Options::default()).unwrap();
    assert!(resource(&shader, "cells").used);
}

#[test]
fn only_compute_functions_are_entry_points() {
    let text = b"[numthreads(1, 1, 1)] bool helper() { return true; }
        [numthreads(1, 1, 1)] void amplify() { DispatchMesh(1, 1, 1, payload); }";
    assert_refused(saved(&[("a.hlsl", text)]), "no function here has `[numthreads]`");
}

#[test]
fn hlsl_is_told_by_its_text_and_needs_a_compute_function() {
    let text = b"[numthreads(1, 1, 1)] [outputtopology(\"line\")] void main() {}";
    assert_refused(saved(&[("a.comp", text)]), "no function here has `[numthreads]`");
}
