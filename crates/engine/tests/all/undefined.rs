//! Undefined values are reported where they come to matter, and only in the lanes that hold them.

use warpscope_engine::{Batch, Interests, Launch, Mask, Observer, Simd, Undefined, ValueUse};

use crate::support::{self, Buffers};

/// How each use came about, whether an overrun was behind it, and its lanes.
#[derive(Default)]
struct Uses(Vec<(ValueUse, bool, Vec<usize>)>);

impl Observer for Uses {
    fn interests(&self) -> Interests {
        Interests { undefined_values: true, ..Interests::default() }
    }

    fn undefined_use(&mut self, _: &Batch, _: u32, how: ValueUse, from: Undefined, lanes: &Mask) {
        self.0.push((how, matches!(from, Undefined::Overrun(_)), lanes.lanes().collect()));
    }
}

fn uses(body: &str) -> Vec<(ValueUse, bool, Vec<usize>)> {
    uses_with("", body)
}

fn uses_with(declarations: &str, body: &str) -> Vec<(ValueUse, bool, Vec<usize>)> {
    let shader = support::shader(&format!(
        "#version 450
        #extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_ballot : require
        #extension GL_KHR_shader_subgroup_shuffle : require
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        shared uint tile[4];
        {declarations}
        void main() {{ uint lane = gl_LocalInvocationIndex; {body} }}"
    ));
    let bindings = Buffers::new(&[&[0, 1, 2, 3]]).bindings(&shader);
    let mut observers = [Uses::default()];
    let program = support::program(&shader, Default::default(), Simd::best());
    program.observe(&Launch::new([1; 3], &bindings), &mut observers);
    std::mem::take(&mut observers[0].0)
}

const HALF_WRITTEN: &str = "if (lane < 2) tile[lane] = 1; barrier(); uint x = tile[lane];";

#[test]
fn each_kind_of_use_is_reported() {
    for (code, how) in [
        ("data[lane] = x;", ValueUse::Result),
        ("if (x > 0) data[lane] = 1;", ValueUse::Branch),
        ("data[x] = 1;", ValueUse::Address),
        ("atomicAdd(tile[lane], 1);", ValueUse::Atomic),
    ] {
        assert_eq!(uses(&format!("{HALF_WRITTEN} {code}")), [(how, false, vec![2, 3])], "{code}");
    }
}

#[test]
fn values_that_do_not_matter_are_not() {
    for code in [
        "data[lane] = lane < 2 ? x : 0;",
        "bool big = x > 0; if (lane < 2 && big) data[lane] = 1;",
        "data[lane] = x * uint(lane < 2);",
        "uint sum = subgroupExclusiveAdd(x); if (lane < 3) data[lane] = sum;",
        "barrier(); tile[3 - lane] = x;",
    ] {
        assert_eq!(uses(&format!("{HALF_WRITTEN} {code}")), [], "{code}");
    }
}

#[test]
fn local_variables_and_arrays_are_followed() {
    let variable = "uint x; if (data[lane] != 1) x = 5; data[lane] = x;";
    assert_eq!(uses(variable), [(ValueUse::Result, false, vec![1])]);
    let array = "uint a[4]; a[data[lane]] = 1; a[0] = 1; data[lane] = a[3];";
    assert_eq!(uses(array), [(ValueUse::Result, false, vec![0, 1, 2])]);
}

#[test]
fn a_branch_that_became_selects_is_reported_once_and_only_where_it_is_reached() {
    let code = "uint y = lane; if (x > 0) y += 2; data[lane] = y;";
    assert_eq!(uses(&format!("{HALF_WRITTEN} {code}")), [(ValueUse::Branch, false, vec![2, 3])]);
    for outer in ["if (lane != 2)", "if (lane == 2) y = 7; else"] {
        let code = format!("uint y = lane; {outer} {{ if (x > 0) y += 2; }} data[lane] = y;");
        assert_eq!(uses(&format!("{HALF_WRITTEN} {code}")), [(ValueUse::Branch, false, vec![3])]);
    }
}

#[test]
fn a_local_array_may_hold_the_word_that_marks_unset_elements() {
    let set = "uint a[4]; a[data[lane]] = 0xffa5c3d1u + lane / 2;";
    assert_eq!(uses(&format!("{set} data[lane] = a[lane];")), []);
    let next = format!("{set} data[lane] = a[max(lane, 1)];");
    assert_eq!(uses(&next), [(ValueUse::Result, false, vec![0])]);
}

#[test]
fn an_overrun_is_remembered_through_shared_memory() {
    let code = "tile[lane] = data[lane + 1]; barrier(); data[lane] = tile[3 - lane];";
    assert_eq!(uses(code), [(ValueUse::Result, true, vec![0])]);
}

/// The lanes that store an undefined result, in the order of the reports.
fn stored(declarations: &str, body: &str) -> Vec<Vec<usize>> {
    let lanes = |(how, _, lanes)| {
        assert_eq!(how, ValueUse::Result, "{body}");
        lanes
    };
    uses_with(declarations, body).into_iter().map(lanes).collect()
}

#[test]
fn bits_are_followed_through_registers_memory_and_subgroups() {
    // Each lane sets another byte of `x`.
    let start = "uint x, at = 8 * data[lane]; x = bitfieldInsert(x, 7u, int(at), 8);";
    for (journey, lanes) in [
        ("", [1, 2, 3]),
        ("x = (x + 1) ^ lane;", [1, 2, 3]),
        ("x = x << 8 >> 16;", [0, 2, 3]),
        ("x = uint(int(x) >> 24);", [0, 1, 2]),
        ("uint a[4]; a[data[lane]] = x; x = a[lane];", [1, 2, 3]),
        ("tile[lane] = x; barrier(); x = tile[3 - lane];", [0, 1, 2]),
        ("x = subgroupShuffle(x, lane ^ 1);", [0, 2, 3]),
    ] {
        let body = format!("{start} {journey} data[lane] = x & 0xff;");
        assert_eq!(stored("", &body), [lanes], "{journey}");
    }
    let body = format!("{start} data[lane] = subgroupBroadcastFirst(x) & 0xff;");
    assert_eq!(uses(&body), []);
}

#[test]
fn a_word_is_defined_once_all_its_bits_are() {
    for step in [
        "x = x << 8 | lane;",
        "x = x * 256 + lane;",
        "x = x >> 8 | lane << 24;",
        "x = bitfieldInsert(x, lane, 8 * int(k + lane & 3), 8);",
        "x &= ~(0xffu << 8 * k); x |= lane << 8 * k;",
    ] {
        // The passes are counted by a constant, which unrolls the loop, and by a loaded value.
        for (passes, clean) in
            [("4", true), ("data[3] + 1", true), ("3", false), ("data[3]", false)]
        {
            let body = format!(
                "uint x, n = {passes}; for (uint k = 0; k < n; k++) {{ {step} }} data[lane] = x;"
            );
            assert_eq!(uses(&body).is_empty(), clean, "{body}");
        }
    }
}

#[test]
fn a_packed_half_and_a_vote_are_bits_of_their_own() {
    let pack = "vec2 v; v.y = lane; vec2 w = unpackHalf2x16(packHalf2x16(v));";
    assert_eq!(uses(&format!("{pack} data[lane] = uint(w.y);")), []);
    assert_eq!(stored("", &format!("{pack} data[lane] = uint(w.x);")), [[0, 1, 2, 3]]);
    let vote = format!("{HALF_WRITTEN} data[lane] = subgroupBallot(x > 0).x >> lane & 1;");
    assert_eq!(stored("", &vote), [[2, 3]]);
}

#[test]
fn atomics_fill_a_shared_word_a_field_at_a_time() {
    let fill = |lanes| {
        format!(
            "if (lane < {lanes}) {{ atomicAnd(tile[0], ~(0xffu << 8 * lane)); \
             atomicOr(tile[0], 1u << 8 * lane); }} barrier(); data[lane] = tile[0] >> 8 * lane & 0xff;"
        )
    };
    assert_eq!(uses(&fill(4)), []);
    assert_eq!(stored("", &fill(3)), [[3]]);
    assert_eq!(
        stored("", "atomicOr(tile[0], 1u << lane); barrier(); data[lane] = tile[0];").len(),
        1
    );
}

#[test]
fn one_origin_does_not_hide_another() {
    let body = "uint x; if (lane != 1) x = 0; data[lane] = data[lane + 1] + x;";
    let mut found = uses(body);
    found.sort_by_key(|(_, is_overrun, _)| *is_overrun);
    assert_eq!(found, [(ValueUse::Result, false, vec![1]), (ValueUse::Result, true, vec![3])]);
}

#[test]
fn a_declaration_in_a_loop_unsets_its_variable_on_each_pass() {
    let function = "void maybe(uint k, out uint x) { if (k == 0) x = 1; }";
    for (pass, clean) in [
        ("uint x; if (k == 0) x = 1; data[lane] = x;", false),
        ("highp uint y = 1, x[2]; if (k == 0) x[lane & 1] = y; data[lane] = x[lane & 1];", false),
        ("if (lane < 9) { uvec2 x; x[k] = 1; data[lane] = x[0]; }", false),
        ("uint x; maybe(k, x); data[lane] = x;", false),
        ("uint x; for (uint j = 0; j < n; j++) { if (j == 0) x = 1; data[lane] = x; }", true),
        ("float whole, part = modf(1.5 * lane, whole); data[lane] = uint(whole + part);", true),
        (
            "if (k == 0) outer = 1; { uint outer; outer = 2; data[lane] = outer; } data[lane] = outer;",
            true,
        ),
        ("struct S { uint outer; }; if (k == 0) outer = 1; data[lane] = S(outer).outer;", true),
    ] {
        for passes in ["2", "data[2]"] {
            let body =
                format!("uint outer, n = {passes}; for (uint k = 0; k < n; k++) {{ {pass} }}");
            assert_eq!(uses_with(function, &body).is_empty(), clean, "{body}");
        }
    }
}

#[test]
fn a_constant_array_is_unset_until_it_is_stored() {
    let (set, read) = ("a = uint[](1, 2, 3, 4);", "data[lane] = a[data[lane] & 3];");
    assert_eq!(uses(&format!("uint a[4]; {set} {read}")), []);
    assert_eq!(stored("", &format!("uint a[4]; if (lane < 3) {set} {read}")), [[3]]);
    assert_eq!(stored("", &format!("uint a[4]; {read} {set}")), [[0, 1, 2, 3]]);
}

#[test]
fn padding_may_be_stored_unset_but_not_used() {
    let declare = |member| {
        format!(
            "struct S {{ uint n; uint {member}; }}; layout(binding = 0) buffer B {{ S all[]; }};"
        )
    };
    let store = "S s; s.n = lane; if (lane < 2) all[lane] = s;";
    assert_eq!(uses_with(&declare("_pad0"), store), []);
    assert_eq!(stored(&declare("count"), store), [[0, 1]]);
    assert_eq!(stored(&declare("pad"), "S s; data[lane] = s.pad;"), [[0, 1, 2, 3]]);
}
