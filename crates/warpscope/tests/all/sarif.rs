//! What GitHub's code scanning needs of a SARIF file.

use serde_json::Value;

use crate::support::{Ended, Folder, shader};

/// Each result as `rule file:line`, once every location is seen to have a file and a line.
fn results(ended: &Ended) -> Vec<String> {
    let place = |location: &Value| {
        let physical = &location["physicalLocation"];
        let file = physical["artifactLocation"]["uri"].as_str().unwrap();
        format!("{file}:{}", physical["region"]["startLine"].as_u64().unwrap())
    };
    let run = &ended.json()["runs"][0];
    let describe = |result: &Value| {
        let mut rules = run["tool"]["driver"]["rules"].as_array().unwrap().iter();
        assert!(rules.any(|rule| rule["id"] == result["ruleId"]));
        result["relatedLocations"].as_array().into_iter().flatten().for_each(|at| drop(place(at)));
        format!("{} {}", result["ruleId"].as_str().unwrap(), place(&result["locations"][0]))
    };
    run["results"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_finding_with_no_line_stands_in_its_input() {
    let folder = Folder::with(&[("a.comp", &shader("", "")), ("b.comp", &shader("", ""))]);
    let ended = folder.run("check . --groups 1,70000 --format sarif").exits(1);
    assert_eq!(results(&ended), ["limit a.comp:1", "limit b.comp:1"]);
}

#[test]
fn bad_input_is_a_result_at_its_line() {
    let folder = Folder::with(&[
        ("a.comp", &shader("", "data[i] = missing;")),
        ("deep/b.comp", &shader("#include \"../broken.h\"", "")),
        ("broken.h", "\nuint f() { return nothing; }"),
        ("c.toml", "[shaders.main]\npath = 'a.comp'\n[[steps]]\ndispatch = 'main'\ngrups = 1"),
        ("d.spv", ""),
    ]);
    let alone = folder.run("check a.comp --format sarif").exits(2);
    assert_eq!(results(&alone), ["bad-input a.comp:6"]);
    assert_eq!(alone.json()["runs"][0]["invocations"][0]["executionSuccessful"], false);
    assert_eq!(
        results(&folder.run("check . --format sarif").exits(2)),
        ["c.toml:5", "a.comp:6", "d.spv:1", "broken.h:2"].map(|at| format!("bad-input {at}"))
    );
}

#[test]
fn a_failed_expectation_is_a_result() {
    let folder = Folder::with(&[("a.comp", &shader("", "data[i] = 7;")), ("wrong.bin", "1234")]);
    let ended = folder.run("run a.comp --expect data=wrong.bin --format sarif").exits(1);
    assert_eq!(results(&ended), ["expectation a.comp:1"]);
}

#[test]
fn an_allowed_finding_is_no_result() {
    let source = shader("", "data[0] = i; // warpscope: allow(race) any may win");
    let ended = Folder::with(&[("a.comp", &source)]).run("check a.comp --format sarif").exits(0);
    assert_eq!(results(&ended.says("allowed by a comment (any may win)")), [""; 0]);
}
