//! What each pass makes of a small shader, held in `tests/snapshots`. To accept a change, run with
//! `WARPSCOPE_BLESS=1` and read the difference.

use std::fs;
use std::path::Path;

use warpscope_kernel::{Batching, Options, compile_verified};
use warpscope_shader::{Language, Shader, compile_file};

fn shader(body: &str) -> Shader {
    let text = format!(
        "#version 450\nlayout(local_size_x = 256) in;\n\
         layout(binding = 0) buffer Data {{ uint n; uint data[]; }};\n\
         void main() {{ uint i = gl_LocalInvocationIndex; {body} }}"
    );
    warpscope_shader::compile("test.comp", &text, Language::Glsl, &Default::default()).unwrap()
}

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/snapshots/{name}.txt"));
    if std::env::var_os("WARPSCOPE_BLESS").is_some() {
        fs::write(&path, text).unwrap();
    }
    let expected = fs::read_to_string(&path).unwrap_or_default();
    assert!(expected == text, "not as in {}:\n{text}", path.display());
}

/// Compares the function before and after the first time that the pass changes it.
#[track_caller]
fn assert_pass(pass: &str, body: &str) {
    let (mut before, mut change) = (String::new(), None);
    let kernel = compile_verified(&shader(body), Options::default(), |name, function| {
        let after = function.to_string();
        if name == pass && after != before && change.is_none() {
            change = Some(format!("# {body}\n\n# before\n{before}\n# after\n{after}"));
        }
        before = after;
    });
    kernel.unwrap();
    assert_snapshot(pass, &change.expect("the pass changes this shader"));
}

#[test]
fn promote_moves_variables_to_registers_and_names_the_unset_load() {
    assert_pass("promote", "uint x; if (n > 0) x = i; data[i] = x;");
}

#[test]
fn simplify_folds_and_shares_arithmetic_but_keeps_each_load() {
    assert_pass("simplify", "uint k = 4; if (i < 256) data[i / k] = (i << 1) * 3 + n + n + i / k;");
}

#[test]
fn unroll_copies_a_short_loop() {
    assert_pass("unroll", "for (uint k = i; k < 512; k += 256) data[k] = k;");
}

#[test]
fn tables_replace_constant_arrays_that_are_surely_set() {
    let body = "uint a[2] = {1, 2}, b[2]; if (i > 0) b = uint[](3, 4); data[i] = a[n] + b[n];";
    assert_pass("tables", body);
}

#[test]
fn flatten_removes_the_branches_of_a_pure_condition_and_of_an_assignment() {
    assert_pass("flatten", "uint m = n; if (i > m && i + 1 < 9) data[i] = i > 3 ? i * 5 : m + 1;");
}

#[test]
fn regroup_separates_the_uniform_part_of_an_index() {
    assert_pass("regroup", "data[(n + i) * 4 + 1] = 0;");
}

#[test]
fn hoist_moves_invariants_out_of_loops_and_into_the_prologue() {
    assert_pass("hoist", "uint m = n, k = 0; do data[k] = i * 3 ^ m * m; while (++k < m);");
}

#[test]
fn exits_pass_on_what_is_read_after_an_uneven_loop() {
    assert_pass("exits", "uint k = 0; while (data[k] < i) k++; data[i] = k;");
}

#[test]
fn fuse_joins_a_product_and_a_sum() {
    assert_pass("fuse", "data[i] = data[i] * 3 + data[i + 1];");
}

#[test]
fn keep_saves_a_value_that_leaves_a_loop_by_several_exits() {
    assert_pass("keep", "uint k = 0; while (data[k] < i) { if (k == n) break; k++; } data[i] = k;");
}

#[test]
fn allocate_reuses_registers_and_keeps_uniform_values_apart() {
    let body = "uint sum = 0; for (uint k = 0; k < n; k++) sum += data[k] ^ i; data[i] = sum;";
    let kernel = compile_verified(&shader(body), Options::default(), |_, _| {}).unwrap();
    assert_snapshot("allocate", &format!("# {body}\n\n{kernel}"));
}

#[test]
fn the_benchmarks_are_well_formed_after_each_pass() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benchmarks");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut passes = 0;
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "comp")) {
        let shader = compile_file(&path, &Default::default()).unwrap();
        for batching in [Batching::Fastest, Batching::WholeSubgroups] {
            let options = Options { batching, ..Options::default() };
            compile_verified(&shader, options, |_, _| passes += 1).unwrap();
        }
    }
    assert!(passes > 100, "{passes}");
}
