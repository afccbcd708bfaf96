//! What the timing model makes of caches, images and scratch memory.

use serde_json::Value;

use crate::profile::profile;
use crate::support::Folder;

/// The only dispatch of a shader, on an H200 with these keys of `[timing]` changed.
fn dispatch(source: &str, flags: &str, timing: &str) -> Value {
    let device = format!("format = 1\nbase = 'h200'\n[timing]\n{timing}");
    let folder =
        Folder::with(&[("a.comp", &format!("#version 450\n{source}")), ("gpu.toml", &device)]);
    profile(&folder, &format!("a.comp --device gpu.toml --search 0 {flags}"))["dispatches"][0]
        .take()
}

fn bound(dispatch: &Value, name: &str) -> f64 {
    let found = dispatch["bounds"].as_array().unwrap().iter().find(|it| it["name"] == name);
    found.map_or(0.0, |bound| bound["seconds"].as_f64().unwrap())
}

fn access(dispatch: &Value) -> &Value {
    let lines = dispatch["lines"].as_array().unwrap();
    lines.iter().find_map(|line| line["accesses"].get(0)).expect("it has an access")
}

/// One workgroup of this shape reads a texel for each invocation, in the way that `read` says.
fn texels(shape: [u32; 2], format: &str, read: &str, timing: &str) -> Value {
    let source = format!(
        "layout(local_size_x = {}, local_size_y = {}) in;
        layout(binding = 0) uniform sampler2D source;
        layout(binding = 1) buffer Result {{ vec4 result[]; }};
        void main() {{
            ivec2 at = ivec2(gl_LocalInvocationID.xy);
            vec4 texel = {read};
            result[gl_LocalInvocationIndex] = texel;
        }}",
        shape[0], shape[1]
    );
    dispatch(
        &source,
        &format!("--groups 1 --image source=100x64:{format} --default-bytes 4096"),
        timing,
    )
}

#[test]
fn a_sector_of_an_image_is_two_rows_of_16_bytes() {
    let sectors = |shape, timing| {
        let dispatch = texels(shape, "r32f", "texelFetch(source, at, 0)", timing);
        access(&dispatch)["sectors_per_request"].as_f64().unwrap()
    };
    assert_eq!(
        [[32, 1], [16, 2], [4, 8], [1, 32]].map(|it| sectors(it, "")),
        [8.0, 4.0, 4.0, 16.0]
    );
    assert_eq!([[32, 1], [1, 32]].map(|it| sectors(it, "image_line_rows = 1")), [4.0, 32.0]);
}

#[test]
fn a_sample_is_one_request_and_takes_longer_than_a_fetch() {
    let gather =
        texels([8, 4], "r8", "textureGather(source, (vec2(at) + 1.0) / vec2(100, 64))", "");
    assert_eq!(access(&gather)["requests"], 1);
    // Nine texels of a byte, in five rows.
    assert_eq!(access(&gather)["sectors_per_request"], 3.0);
    let fetch = texels([8, 4], "r8", "texelFetch(source, at, 0)", "");
    let cycles = [&gather, &fetch].map(|it| (bound(it, "textures") * 1.98e9).round());
    assert_eq!(cycles, [8.0, 4.0]);
}

/// Each invocation loads four words at random from the `reach` that follow `start`.
fn lookups(start: &str, reach: u32, timing: &str) -> Value {
    let source = format!(
        "layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer Table {{ uint table[]; }};
        layout(binding = 1) buffer Result {{ uint result[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x, state = i, sum = 0;
            for (int k = 0; k < 4; k++) {{
                state = (state ^ state >> 15) * 0x9e3779b1u + 1;
                sum += table[{start} + (state >> 7) % {reach}];
            }}
            result[i] = sum;
        }}"
    );
    dispatch(&source, "--groups 65536 --default-bytes 140e6 --sample 300", timing)
}

#[test]
fn workgroups_find_a_small_table_that_others_have_fetched() {
    // One workgroup makes 256 loads, and so can hardly reuse any of 2,048 sectors by itself.
    let [held, lost] = ["", "l1_kib = 4"].map(|it| bound(&lookups("0", 16384, it), "bandwidth"));
    assert!(held < 0.2 * lost, "{held} and {lost}");
}

#[test]
fn scattered_loads_stay_in_the_last_level_cache_while_their_band_fits() {
    let slow_memory = "memory_gb_per_second = 400";
    let band = bound(&lookups("4 * i", 4096, slow_memory), "bandwidth");
    // The table's 64 MiB and the result's 16 MiB cross once.
    assert!((band / (80.0 * 1048576.0 / 400e9) - 1.0).abs() < 0.1, "{band}");
    assert!(bound(&lookups("0", 1 << 25, slow_memory), "bandwidth") > 8.0 * band);
}

#[test]
fn spills_and_indexed_arrays_cost_stores() {
    let bandwidth = |size: u32, index: &str| {
        let source = format!(
            "layout(local_size_x = {size}) in;
            layout(binding = 0) buffer Data {{ float data[]; }};
            layout(push_constant) uniform Block {{ uint rounds; }};
            void main() {{
                float own[96], x = data[gl_GlobalInvocationID.x];
                for (uint k = 0; k < 96; k++) own[k] = x + float(k);
                for (uint round = 0; round < rounds; round++)
                    for (uint k = 0; k < 96; k++) own[k] = own[k] * own[{index}] + x;
                for (uint k = 0; k < 96; k++) x += own[k];
                data[gl_GlobalInvocationID.x] = x;
            }}"
        );
        let flags = format!("--groups {} --uniform rounds=8 --default-bytes 4096", 1024 / size);
        bound(&dispatch(&source, &flags, ""), "bandwidth") * f64::from(1024 / size)
    };
    // A workgroup of 1,024 leaves each invocation 64 registers.
    let in_registers = bandwidth(512, "(k + 7) % 96");
    assert!(bandwidth(1024, "(k + 7) % 96") > 50.0 * in_registers);
    assert!(bandwidth(512, "(k + round) % 96") > 500.0 * in_registers);
}

#[test]
fn a_load_that_nothing_uses_costs_nothing() {
    let cycles = |weights: &str| {
        let source = format!(
            "layout(local_size_x = 32) in;
            layout(binding = 0, r8) uniform image2D image;
            void main() {{
                float weights[4] = float[]({weights}), sum = 0.0;
                for (int y = 0; y < 4; y++) sum += weights[y] * imageLoad(image, ivec2(gl_LocalInvocationIndex, y)).r;
                imageStore(image, ivec2(gl_LocalInvocationIndex, 4), vec4(sum));
            }}"
        );
        (bound(&dispatch(&source, "--groups 1 --image image=32x8", ""), "textures") * 1.98e9)
            .round()
    };
    // A load takes 4 cycles, and the store 8.
    assert_eq!([cycles("2, 3, 4, 5"), cycles("2, 0, 0, 5")], [24.0, 16.0]);
}

#[test]
fn a_second_pass_over_rows_comes_from_memory_if_too_many_are_in_flight() {
    let source = "layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data { float data[]; };
        void main() {
            uint first = gl_WorkGroupID.x * 4096 + gl_LocalInvocationIndex;
            float sum = 0.0;
            for (uint x = 0; x < 4096; x += 64) sum += data[first + x];
            barrier();
            for (uint x = 0; x < 4096; x += 64) data[first + x] /= sum;
        }";
    let crossings = |workgroups: u32| {
        let flags = format!("--groups {workgroups} --default-bytes 70e6 --sample 150");
        let dispatch = dispatch(source, &flags, "memory_gb_per_second = 100\ncache_mib = 4");
        (bound(&dispatch, "bandwidth") * 100e9 / f64::from(workgroups * 16384)).round()
    };
    // With four workgroups on each multiprocessor, its own cache holds their rows.
    assert_eq!([crossings(528), crossings(4224)], [2.0, 3.0]);
}
