//! Undoing the clamps that wgpu puts on indices.

use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy as Policy};
use warpscope_shader::{Options, from_spirv, spirv};

/// How many of the calls to `min` still limit their argument, once wgpu's module is loaded.
fn clamps_left(policy: Policy, body: &str) -> usize {
    let text = format!(
        "@group(0) @binding(0) var<storage, read_write> d: array<u32, 8>;
         struct Row {{ sum: u32, cells: array<vec4u, 3> }}
         var<workgroup> t: array<u32, 64>;
         var<private> rows: array<Row, 2>;
         @compute @workgroup_size(64)
         fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"
    );
    let module = naga::front::wgsl::parse_str(&text).unwrap();
    let mut validator = naga::valid::Validator::new(Default::default(), Default::default());
    let bounds_check_policies =
        BoundsCheckPolicies { index: policy, buffer: Policy::Unchecked, ..Default::default() };
    let options = spv::Options { bounds_check_policies, ..Default::default() };
    let words = spv::write_vec(&module, &validator.validate(&module).unwrap(), &options, None);
    let bytes: Vec<_> = words.unwrap().iter().flat_map(|word| word.to_le_bytes()).collect();
    let shader = from_spirv("a", &bytes, &Options { is_from_wgpu: true, ..Options::default() });
    let words = shader.unwrap().words;
    let instructions = spirv::decode(&words).unwrap();
    instructions
        .iter()
        .filter(|it| it.name() == "OpExtInst" && it.operands[4] != it.operands[5])
        .count()
}

#[test]
fn only_wgpu_s_own_clamps_are_undone() {
    assert_eq!(clamps_left(Policy::Restrict, "d[i] = t[i + 1u] + rows[i].cells[i32(i)][i];"), 0);
    assert_eq!(
        clamps_left(Policy::Restrict, "let v = vec3(i); let a = array(i, 2u); d[0] = v[i] + a[i];"),
        0
    );
    assert_eq!(clamps_left(Policy::Restrict, "d[min(i, 7u)] = t[min(i + 1u, 63u)];"), 2);
    assert_eq!(clamps_left(Policy::Unchecked, "t[i] = 1u; d[0] = t[min(i + 1u, 63u)];"), 1);
    assert_eq!(clamps_left(Policy::Unchecked, "d[0] = t[min(i, 9u)];"), 1);
}
