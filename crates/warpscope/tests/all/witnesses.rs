//! The data that a finding's JSON gives about one real occurrence.

use serde_json::{Value, json};

use crate::support::{Folder, repository, shader};

/// The only finding of a shader with workgroups of four.
fn finding(declarations: &str, body: &str, flags: &str) -> Value {
    let folder = Folder::with(&[("a.comp", &shader(declarations, body))]);
    only_finding(&folder, &format!("a.comp {flags}"))
}

fn only_finding(folder: &Folder, arguments: &str) -> Value {
    let report = folder.run(&format!("check {arguments} --search 0 --format json")).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report:#}");
    report["findings"][0].clone()
}

#[test]
fn a_race_gives_both_invocations_and_their_common_address() {
    let body = "if (i == 1) data[9] = 1; if (i == 6) data[0] = data[i + 3];";
    let sites = &finding("", body, "--groups 2")["sites"];
    let ids = json!({
        "global_id": [6, 0, 0], "workgroup_id": [1, 0, 0], "local_id": [2, 0, 0], "subgroup": 0
    });
    assert_eq!(sites[1]["invocation"], ids);
    assert_eq!(sites[0]["invocation"]["global_id"], json!([1, 0, 0]));
    let access = |mode| json!({ "mode": mode, "element": "data[9]", "indices": [9], "resource": "data", "byte": 36 });
    assert_eq!([&sites[0]["access"], &sites[1]["access"]], [&access("write"), &access("read")]);

    let body = "if (i == 1) tile[i][2] = 1; if (i == 3) data[0] = tile[1][2];";
    let sites = &finding("shared uint tile[2][4];", body, "--groups 1")["sites"];
    let access =
        json!({ "mode": "write", "element": "tile[1][2]", "indices": [1, 2], "shared_byte": 24 });
    assert_eq!(sites[0]["access"], access);
}

#[test]
fn an_overrun_gives_its_index_and_no_address() {
    let site = &finding("shared uint tile[4];", "tile[int(i) - 1] = 0;", "--groups 1")["sites"][0];
    assert_eq!(site["invocation"]["global_id"], json!([0, 0, 0]));
    assert_eq!(site["access"], json!({ "mode": "write", "element": "tile[-1]", "indices": [-1] }));
}

#[test]
fn a_barrier_and_an_unset_value_give_the_first_invocation_that_meets_them() {
    let barrier = finding("", "if (i != 4) barrier(); data[i] = 1;", "--groups 2");
    assert_eq!(barrier["sites"][0]["invocation"]["global_id"], json!([5, 0, 0]));
    let unset = finding("", "uint x; if (i != 7) x = 1; data[i] = x;", "--groups 2");
    assert_eq!(unset["sites"][1]["invocation"]["global_id"], json!([7, 0, 0]));
}

#[test]
fn results_that_change_give_the_element_and_both_values() {
    let extension = "#extension GL_KHR_shader_subgroup_basic : require";
    let found = finding(extension, "if (i >= 2) data[i] = gl_SubgroupSize;", "--groups 1");
    let difference = json!({ "element": "data[2]", "values": ["32", "64"], "count": 2 });
    assert_eq!(found["difference"], difference);
}

#[test]
fn a_missing_barrier_gives_the_bytes_of_both_steps() {
    let job = repository("tests/cases/vulkan-no-barrier/bad.toml");
    let found = only_finding(&Folder::with(&[]), job.to_str().unwrap());
    let access = |mode| json!({ "mode": mode, "resource": "data", "bytes": [0, 256] });
    let steps = &found["steps"];
    assert_eq!([&steps[0]["access"], &steps[1]["access"]], [&access("write"), &access("read")]);
}
