use warpscope_shader::{Dialect, Error, Language, Options, Scalar, Shader, compile};

use crate::{assert_refused, constants, places, resource};

const TWO_ENTRIES: &str = "enable subgroups;
struct Params { n: u32, gain: f32 }
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@group(0) @binding(0) var<storage> floats: array<f32>;
@group(1) @binding(3) var<uniform> params: Params;
@id(4) override WIDTH = 64u;
var<workgroup> tile: array<u32, WIDTH * 2>;
@compute @workgroup_size(WIDTH) fn first(@builtin(local_invocation_index) t: u32) {
    tile[t] = tile[t + 1] + subgroupAdd(params.n);
    workgroupBarrier();
    data[t] += 1;
}
@compute @workgroup_size(2, 3) fn second() { _ = floats[0]; }";

fn wgsl(text: &str, options: &Options) -> Result<Shader, Error> {
    compile("a.wgsl", text, Language::Wgsl, options)
}

fn entry(name: &str, options: Options) -> Result<Shader, Error> {
    wgsl(TWO_ENTRIES, &Options { entry: Some(name.into()), ..options })
}

#[test]
fn each_access_has_its_own_span() {
    let shader = entry("first", Options::default()).unwrap();
    assert_eq!(shader.dialect, Dialect::Wgsl);
    assert_eq!(places(&shader, "OpLoad"), ["9:15 tile[t + 1]", "9:41 params.n", "11:5 data[t]"]);
    assert_eq!(places(&shader, "OpStore"), ["9:5 tile[t]", "11:5 data[t]"]);
    assert_eq!(places(&shader, "OpControlBarrier"), ["10:5 workgroupBarrier()"]);
}

#[test]
fn an_entry_point_must_be_chosen() {
    assert_refused(wgsl(TWO_ENTRIES, &Options::default()), "choose one of `first`, `second`");
    assert_refused(entry("secnod", Options::default()), "did you mean `second`");
    assert_eq!(entry("second", Options::default()).unwrap().reflection.workgroup_size, [2, 3, 1]);
}

#[test]
fn resources_of_other_entry_points_are_listed_as_unused() {
    let shader = entry("second", Options::default()).unwrap();
    let params = resource(&shader, "params");
    assert_eq!((params.set, params.binding, params.used), (1, Some(3), false));
    assert_eq!(params.kind.layout().unwrap().find("gain").unwrap().0, 4);
    assert!(resource(&shader, "floats").used && resource(&shader, "floats").read_only);
    assert_eq!(resource(&shader, "data").kind.layout().unwrap().only_scalar(), Some(Scalar::U32));
}

#[test]
fn overrides_size_workgroups_and_arrays() {
    let resized = Options { workgroup_size: Some([16, 1, 1]), ..Options::default() };
    for options in [constants(&[("WIDTH", "16")]), constants(&[("4", "16")]), resized] {
        let reflection = entry("first", options).unwrap().reflection;
        assert_eq!((reflection.workgroup_size, reflection.shared_bytes), ([16, 1, 1], 128));
        assert_eq!(reflection.constants[0].bits, 16);
    }
    let unset = "override N: u32; @compute @workgroup_size(N) fn main() {}";
    assert_refused(wgsl(unset, &Options::default()), "--spec N=VALUE");
}

#[test]
fn each_workgroup_variable_counts_as_a_multiple_of_16_bytes() {
    let text = "var<workgroup> tile: array<u32, 5>; var<workgroup> count: u32;
        @compute @workgroup_size(1) fn main() { tile[1] = count; }";
    assert_eq!(wgsl(text, &Options::default()).unwrap().reflection.shared_bytes, 32 + 16);
}

#[test]
fn subgroup_elect_exists() {
    let text = "enable f16, subgroups; var<workgroup> h: f16;
        @compute @workgroup_size(8) fn main() { if subgroupElect() { h = 1h; } }";
    assert_eq!(places(&wgsl(text, &Options::default()).unwrap(), "OpStore"), ["2:70 h"]);
}

#[test]
fn errors_show_the_place() {
    let refused = |text, words| assert_refused(wgsl(text, &Options::default()), words);
    refused("@compute @workgroup_size(1)\nfn main() { let a = b; }", "a.wgsl:2:21: ");
    refused(
        "@group(0) @binding(0) var<storage> a: u32;\n@compute @workgroup_size(1) fn main() { a = 1; }",
        "a.wgsl:2:41: ",
    );
    refused("@fragment fn main() {}", "fragment shader");
}
