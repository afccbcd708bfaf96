//! What could go wrong because a region runs strip by strip, with its values in registers.

use super::*;

fn assert_agreement(source: &str, input: &[u32]) -> Tally {
    let (mut tally, resources) = (Tally::default(), &|| vec![buffer(input), buffer(&[0u32; 1024])]);
    Case { source, groups: [16, 1, 1], subgroup_size: 32, ignored: !0, resources, unwritten: None }
        .assert_agreement(&mut tally);
    tally
}

fn counting() -> Vec<u32> {
    (0..1100).collect()
}

/// With buffers `a` and `o`, a shared array `s`, and the local and global index as `l` and `g`.
fn glsl(body: &str) -> String {
    format!(
        "#version 450
        #extension GL_KHR_shader_subgroup_basic : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer A {{ uint a[]; }};
        layout(binding = 1) buffer O {{ uint o[]; }};
        shared uint s[64];
        void main() {{ uint l = gl_LocalInvocationIndex, g = gl_GlobalInvocationID.x; {body} }}"
    )
}

fn wgsl(body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read> a: array<u32>;
        @group(0) @binding(1) var<storage, read_write> o: array<u32>;
        var<workgroup> s: array<u32, 64>;
        @compute @workgroup_size(64)
        fn main(@builtin(local_invocation_index) l: u32, @builtin(global_invocation_id) id: vec3u) {{
            let g = id.x; {body}
        }}"
    )
}

#[test]
fn a_barrier_orders_the_accesses_of_all_strips() {
    let indices = ["l", "63 - l", "l % 8", "(l & 32) + (l & 3)", "a[l] % 16"];
    for (array, first) in [("s", "0"), ("a", "64 + g - l")] {
        let element = |index| format!("{array}[{first} + ({index})]");
        for (earlier, later) in indices.iter().flat_map(|a| indices.map(|b| (*a, b))) {
            let (own, earlier, later) = (element("l"), element(earlier), element(later));
            for access in [format!("x = {earlier}"), format!("if (l >= 60) {earlier} = x")] {
                let body = format!(
                    "uint x = g; {own} = g; barrier(); x += {own}; barrier();
                    {access}; barrier(); if (l < 4) {later} = x + 1000; barrier();
                    o[g] = x * 65536 + {own};"
                );
                assert_agreement(&glsl(&body), &counting());
            }
        }
    }
    let in_loop = "for (uint k = 0; k < a[3]; ++k) { if (l == 63 - 20 * k) s[0] = l; barrier(); }
        o[g] = s[0];";
    assert_agreement(&glsl(in_loop), &counting());
}

#[test]
fn a_subgroup_loads_before_any_of_its_lanes_stores() {
    let body = "s[l] = a[g]; barrier();
        uint own = (l & 32) + (l & 3), x = s[own];
        uint y = x * x + a[g], z = y * y + x, w = z * y + x, v = w * z + y;
        subgroupBarrier();
        if (l % 32 < 4) s[own] = x + 1000;
        barrier();
        o[g] = x + y + z + w + v + s[l];";
    assert_agreement(&glsl(body), &counting());
}

#[test]
fn an_inner_loop_s_result_changes_with_each_pass_of_the_outer() {
    let body = "uint x = a[g], sum = 0, v, k = 0;
        do {
            for (uint j = 0;;) {
                v = x * 7 + j + k;
                if (v % 8 == 0 || a[(g + ++j) % 256] % 5 == 0) break;
            }
            sum += v * 3;
        } while (++k < x % 4 + 2);
        atomicAdd(o[g], 1);
        o[g] = sum + v;";
    assert_agreement(&glsl(body), &counting());
}

#[test]
fn a_value_that_a_loop_leaves_survives_a_last_pass_that_ends_early() {
    let body = "var key = 1u;
        for (var i = 0u;;) { key = key * 3 + a[i]; i++; if i >= a[5] { break; } }
        let x = a[g] / 2;
        for (var i = 0u;; i++) {
            let y = vec4(a[x + i], a[x + i + 1], a[x + i + 2], a[x + i + 3]) * x;
            let sums = y + y.wzyx * y.x;
            if sums.x + sums.y + sums.z + sums.w % 2 + i > a[3] + sums.x + sums.y + sums.z { return; }
            if (((x + i) * 77) ^ key) % 7 == 0 { break; }
        }
        o[g] = (x * 991) ^ key;";
    assert_agreement(&wgsl(body), &counting());
}

#[test]
fn a_pending_test_is_made_whether_or_not_cold_code_runs() {
    let body = "let x = a[g]; s[l] = x;
        var table = array(l, x, 2, 3);
        workgroupBarrier();
        let y = s[l] * x;
        let v = table[select(x & 3, 4u, g == 1000)];
        let z = (x * x + x) * (x * 3) + x * a[g + 2];
        o[g] = z * s[l / 3] * v * y + x;";
    assert!(assert_agreement(&wgsl(body), &[0; 1040]).kinds.contains("overrun"));
}

#[test]
fn lanes_that_pass_a_region_by_reach_its_end() {
    let body =
        "atomicAdd(o[g], 1); if (l < 32) { o[g] = a[g] * 3 + 1; return; } atomicAdd(o[g], 2);";
    assert_agreement(&glsl(body), &counting());
}

#[test]
fn a_descriptor_index_that_differs_only_between_strips_is_not_uniform() {
    let source =
        &glsl("o[g] = inputs[l / 32].a[g] * 3 + g;").replace("a[]; };", "a[]; } inputs[2];");
    let resources =
        &|| vec![[buffer(&counting()), buffer(&counting())].concat(), buffer(&[0u32; 1024])];
    let mut tally = Tally::default();
    Case { source, groups: [16, 1, 1], subgroup_size: 32, ignored: !0, resources, unwritten: None }
        .assert_agreement(&mut tally);
    assert!(tally.kinds.contains("behaviour"), "{:?}", tally.kinds);
}
