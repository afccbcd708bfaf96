//! Commands on the timeline, and the files that show it.

use std::fs;

use serde_json::Value;

use crate::profile::{EXAMPLES, profile};
use crate::support::{Folder, PREFIX_SUM};

/// Whether the two dispatches overlap, and whether the host waits, with this step between them.
fn straggler(between: &str, flags: &str) -> (bool, bool) {
    let folder = Folder::with(EXAMPLES);
    let job = fs::read_to_string(folder.path("straggler.toml")).unwrap();
    folder.write("straggler.toml", job.replace("[[steps]]\nsync = \"flush\"", between));
    let profile = profile(&folder, &format!("straggler.toml {flags}"));
    let time = |index: usize, name: &str| profile["dispatches"][index][name].as_f64().unwrap();
    let overlaps = time(1, "start_seconds") < time(0, "end_seconds");
    assert_eq!(overlaps, time(1, "end_seconds") < time(0, "end_seconds"));
    (overlaps, profile["host_wait_seconds"] != 0.0)
}

#[test]
fn only_a_barrier_or_a_finish_waits_for_a_straggler() {
    assert_eq!(straggler("", "--sample 50"), (true, false));
    assert_eq!(straggler("[[steps]]\nbarrier = [\"all\"]", "--sample 50"), (false, false));
    assert_eq!(straggler("[[steps]]\nsync = \"flush\"", "--sample 50"), (true, false));
    assert_eq!(straggler("[[steps]]\nsync = \"finish\"", "--sample 50"), (false, true));
}

#[test]
fn webgpu_puts_barriers_only_between_dependent_dispatches() {
    let shader = "@group(0) @binding(0) var<storage, read_write> v: array<u32>;
        @compute @workgroup_size(1) fn main() { v[0] += 1; }";
    let steps = ["a", "b", "a"]
        .map(|name| format!("{{ dispatch = 's', groups = [1, 1, 1], bind.v = '{name}' }}"));
    let job = format!(
        "steps = [{}]\nshaders.s.path = 'a.wgsl'\nbuffers.a.count = 1\nbuffers.b.count = 1",
        steps.join(", ")
    );
    let profile = profile(&Folder::with(&[("a.wgsl", shader), ("a.toml", &job)]), "a.toml");
    let kinds: Vec<_> =
        profile["timeline"].as_array().unwrap().iter().map(|each| &each["kind"]).collect();
    assert_eq!(kinds, ["dispatch", "dispatch", "barrier", "dispatch"]);
}

#[test]
fn the_trace_has_a_slice_for_each_workgroup() {
    let folder = Folder::with(EXAMPLES);
    folder.run("profile scratch.comp --groups 500 --trace trace.json").exits(0);
    let trace: Value =
        serde_json::from_slice(&fs::read(folder.path("trace.json")).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["cat"] == "workgroup").count(), 500);
}

#[test]
fn both_commands_write_a_page_with_findings_and_the_profile() {
    let folder = Folder::with(&[("a.comp", &format!("{PREFIX_SUM}// </script><b>\n"))]);
    for (command, code) in [("check", 1), ("profile", 0)] {
        folder.run(&format!("{command} a.comp --html {command}.html")).exits(code);
        let page = fs::read_to_string(folder.path(&format!("{command}.html"))).unwrap();
        let data = page.split("id=\"data\">").nth(1).unwrap().split("</script>").next().unwrap();
        let data: Value = serde_json::from_str(data).unwrap();
        assert_eq!(data["report"]["findings"][0]["kind"], "race");
        assert!(
            data["profile"]["shaders"][0]["files"][0][1].as_str().unwrap().contains("</script><b>")
        );
    }
}

#[test]
fn two_queues_overlap_until_one_waits_for_the_other() {
    let folder = Folder::with(EXAMPLES);
    folder.run("check async.toml --deny warnings").exits(0);
    let profile = profile(&folder, "async.toml --trace trace.json");
    let time = |index: usize, name: &str| profile["dispatches"][index][name].as_f64().unwrap();
    assert!(time(1, "end_seconds") < time(0, "end_seconds"));
    assert_eq!(time(2, "start_seconds"), time(0, "end_seconds"));
    let timeline = profile["timeline"].as_array().unwrap();
    let queues: Vec<_> = timeline.iter().map(|each| &each["queue"]).collect();
    assert_eq!(queues, ["compute", "main", "main", "main"]);
    let trace = fs::read_to_string(folder.path("trace.json")).unwrap();
    assert!(trace.contains("queue compute") && trace.contains("queue main"));
}
