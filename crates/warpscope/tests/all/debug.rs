//! `trace`, `debug`, and the command by which a finding opens the debugger.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ended, Folder, repository, shader};

fn debug(folder: &Folder, arguments: &str, commands: &[&str]) -> Ended {
    let mut command = folder.command(&format!("debug {arguments}"));
    Ended::of(command.args(commands.iter().flat_map(|it| ["-c", it])))
}

/// Runs a finding's command, and then these at the prompt.
fn open(folder: &Folder, finding: &Value, commands: &[&str]) -> Ended {
    let arguments = finding["debug"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let mut command = folder.command("debug");
    Ended::of(command.args(arguments).args(commands.iter().flat_map(|it| ["-c", it]))).exits(0)
}

fn first_finding(folder: &Folder, arguments: &str) -> Value {
    folder.run(&format!("check {arguments} --format json")).json()["findings"][0].take()
}

#[test]
fn a_path_has_each_statement_with_what_it_assigned() {
    let body = "vec2 v = vec2(0.1, i);\nfor (uint k = 0u; k < 2u; ++k)\nv.y += twice(k);\n\
        if (i == 5u) data[9] = uint(v.y) + data[i];";
    let folder =
        Folder::with(&[("a.comp", &shader("float twice(uint k) { return 2.0 * k; }", body))]);
    let trace = "trace a.comp --groups 2 --buffer data=iota:8 --invocation 5";
    let steps = folder.run(&format!("{trace} --format json")).exits(0).json()["steps"].take();
    let all = steps.as_array().unwrap().iter();
    let assigned =
        all.filter(|it| it["values"] != json!({})).map(|it| json!([it["line"], it["values"]]));
    let expected = json!([
        [5, {"i": 5}], [6, {"v": [0.1, 5.0]}], [7, {"k": 0}], [8, {"v": [0.1, 5.0]}],
        [7, {"k": 1}], [8, {"v": [0.1, 7.0]}], [7, {"k": 2}],
    ]);
    assert_eq!(assigned.collect::<Value>(), expected);
    folder.run(trace).exits(0).says("data[9] = 12 (out of bounds); read data[5] = 5");
    folder.run(&format!("{trace} --limit 3")).exits(3).says("raise `--limit`");
}

#[test]
fn an_element_has_its_writers_in_order_through_a_whole_job() {
    let job = "[shaders.add]\npath = 'a.comp'\n[buffers.counts]\ncount = 4\nfill = 9\n\
        [[steps]]\ndispatch = 'add'\ngroups = [2, 1, 1]\nbind = { data = 'counts' }\n\
        [[steps]]\nfill = 'counts'\nvalue = 1\n\
        [[steps]]\ndispatch = 'add'\ngroups = [1, 1, 1]\nbind = { data = 'counts' }\n";
    let source = shader("", "atomicAdd(data[i % 4u], i);");
    let folder = Folder::with(&[("a.comp", &source), ("job.toml", job)]);
    for element in ["counts[3]", "data[3]", "0[3]"] {
        let answer = folder
            .run(&format!("trace job.toml --element {element} --format json"))
            .exits(0)
            .json();
        let writers = answer["writers"].as_array().unwrap().iter();
        let writers: Value =
            writers.map(|it| json!([it["dispatch"], it["global_id"], it["value"]])).collect();
        assert_eq!(
            writers,
            json!([[1, [3, 0, 0], 12], [1, [7, 0, 0], 19], [null, null, 1], [2, [3, 0, 0], 4]])
        );
        assert_eq!(
            [&answer["initial"], &answer["final"], &answer["writers"][0]["line"]],
            [9, 4, 6]
        );
    }
}

#[test]
fn texels_and_members_can_be_traced_and_watched() {
    let declarations = "layout(binding = 0, rgba8) uniform image2D picture; struct P { vec3 at; float mass; };\
        layout(binding = 1) buffer Ps { P ps[]; };";
    let body = "imageStore(picture, ivec2(i, 1), vec4(0.2 * i));\nps[i] = P(vec3(i), 0.5);";
    let folder = Folder::with(&[("a.comp", &shader(declarations, body))]);
    let input = "a.comp --groups 1 --image picture=4x2";
    let traced = |element| folder.run(&format!("trace {input} --element {element}")).exits(0);
    traced("picture[2,1]").says("= (0.4, 0.4, 0.4, 0.4), stored by invocation (2, 0, 0)");
    traced("ps[3].mass").says("ps[3].mass = 0.5, stored by invocation (3, 0, 0)");
    traced("picture[2,0]").says("nothing stores to it");
    debug(
        &folder,
        input,
        &["watch picture[1, 1]", "c", "p i", "n", "p picture[1, 1].g", "back", "p picture[5].g"],
    )
    .exits(0)
    .says("i: uint = 1")
    .says("picture[1, 1].g: float = 0.2")
    .says("picture[5].g: float = 0.0");
}

#[test]
fn spirv_with_no_source_steps_by_instruction() {
    let source = shader("", "data[i] = i * 7u;");
    let language = warpscope_shader::Language::Glsl;
    let words =
        warpscope_shader::compile("a", &source, language, &Default::default()).unwrap().words;
    let folder = Folder::with(&[]);
    folder.write("a.spv", bytemuck::cast_slice::<u32, u8>(&words));
    let steps =
        folder.run("trace a.spv --invocation 2 --format json").exits(0).json()["steps"].take();
    let is_product = |it: &&Value| it["instruction"].as_str().unwrap().starts_with("OpIMul");
    let product = steps.as_array().unwrap().iter().find(is_product).unwrap();
    let (name, value) = product["values"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(*value, 14);
    let commands =
        [&format!("break {}", product["line"]), "c", "step 9", &format!("across {name}")];
    debug(&folder, "a.spv", &commands).exits(0).says("^ Op").says("0.  7. 14. 21.");
}

#[test]
fn a_finding_opens_in_the_pass_of_the_loop_that_shows_it() {
    let body = "for (uint k = 0u; k < 4u; ++k) {\ntile[i % 4u] = k;\nbarrier();\n\
        data[i] += tile[3u - i % 4u] + 8u / (3u - k);\nif (k != 1u) barrier();\n}";
    let folder = Folder::with(&[("a.comp", &shader("shared uint tile[4];", body))]);
    let findings = folder.run("check a.comp --format json").json()["findings"].take();
    let of_kind = |kind| findings.as_array().unwrap().iter().find(|it| it["kind"] == kind).unwrap();
    open(&folder, of_kind("race"), &["p k"]).says("error[race]").says("k: uint = 2");
    open(&folder, of_kind("undefined-result"), &["p k"]).says("k: uint = 3");
    let both = debug(&folder, "a.comp", &["finding", "finding", "p k", "back finding", "p k * 10"]);
    both.exits(0).says("k: uint = 3").says("k * 10: uint = 20");
}

#[test]
fn a_finding_s_command_has_the_searched_inputs_and_the_subgroup_size() {
    let rows = fs::read_to_string(repository("examples/rows.comp")).unwrap();
    let slots =
        fs::read_to_string(repository("tests/cases/too-few-subgroup-slots/bad.comp")).unwrap();
    let folder = Folder::with(&[("rows.comp", &rows), ("slots.comp", &slots)]);
    folder
        .run("check rows.comp")
        .exits(1)
        .says("= debug: warpscope debug rows.comp --uniform width=");
    let opened = open(&folder, &first_finding(&folder, "rows.comp"), &["lanes"]);
    opened.says("8 at a barrier on line 12: 0-7").says("56 finished: 8-63");
    open(&folder, &first_finding(&folder, "slots.comp"), &["p gl_SubgroupID"])
        .says("gl_SubgroupID: uint = 4");
}

#[test]
fn every_finding_of_the_cases_opens_at_one_of_its_lines() {
    let (folder, mut opened) = (Folder::with(&[]), 0);
    let cases = fs::read_dir(repository("tests/cases")).unwrap().map(|it| it.unwrap().path());
    let files = cases.filter(|it| it.is_dir()).flat_map(|it| fs::read_dir(it).unwrap());
    for file in files.map(|it| it.unwrap().path()) {
        if file.file_stem().unwrap() != "bad" || file.extension().unwrap() == "txt" {
            continue;
        }
        let report = Ended::of(folder.command("check --format json").arg(&file)).json();
        for finding in report["findings"].as_array().unwrap() {
            let sites = finding["sites"].as_array().unwrap();
            if !sites.is_empty() {
                let shown = open(&folder, finding, &["where"]).stdout;
                let is_at = |site: &Value| shown.contains(&format!(":{}: ", site["line"]));
                assert!(sites.iter().any(is_at), "{}:\n{shown}", file.display());
                opened += 1;
            }
        }
    }
    assert!(opened > 100, "only {opened} findings were opened");
}

#[test]
fn the_last_of_a_million_invocations_can_be_reached_from_the_first() {
    let folder = Folder::with(&[("a.comp", &shader("", "data[i] = i * 3u;"))]);
    let commands = ["break 6 if i == 999999", "c", "n", "p data[999998..]", "back", "p data[i]"];
    let ended = debug(&folder, "a.comp --groups 250000 --buffer data=zero:1000000", &commands);
    ended.exits(0).says("[2999994, 2999997]").says("data[i]: uint = 0");
}

#[test]
fn bad_requests_are_refused_in_words_and_the_session_goes_on() {
    let source = shader("", "data[i] = 1u; // \u{1b}[31m");
    let folder = Folder::with(&[("a.comp", &source)]);
    let refused = |arguments| folder.run(arguments).exits(2);
    refused("trace a.comp").says("--invocation");
    refused("trace a.comp --groups 2 --invocation 8").says("from (0, 0, 0) to (7, 0, 0)");
    refused("trace a.comp --element dat[0]").says("did you mean `data`");
    refused("trace a.comp --invocation 0 --dispatch 2").says("no dispatch 2");
    refused("debug a.comp --groups 0").says("nothing to debug");
    refused("debug a.comp --finding race:6").says("no finding `race:6`");
    let commands = [
        "stpe",
        "break 99",
        "break 6 if j > 0",
        "break b.comp:6",
        "frame 1",
        "delete 4",
        "n",
        "p i + 7",
    ];
    let ended = debug(&folder, "a.comp", &commands).exits(2);
    assert!(!ended.stdout.contains('\u{1b}') && ended.stderr.lines().count() == 6, "{ended:?}");
    ended.says("did you mean `step`").says("no code that runs on line 99").says("i + 7: uint = 7");
}

#[test]
fn a_job_s_names_mean_whole_buffers_and_the_followed_invocation_is_kept() {
    let job = "shaders.add.path = 'a.comp'\nbuffers.a.count = 8\nbuffers.c.count = 8\n\
        [[steps]]\ndispatch = 'add'\ngroups = 2\nbind.data = 'a'\nuniforms.k = 2\n\
        [[steps]]\ndispatch = 'add'\ngroups = 1\nuniforms.k = 10\n\
        bind.data = { buffer = 'c', offset = 16, bytes = 16 }\n";
    let source = shader("uniform uint k;", "data[i] = i + k;");
    let folder = Folder::with(&[("a.comp", &source), ("job.toml", job)]);
    for flags in ["", "--dispatch 2"] {
        let trace = |element| folder.run(&format!("trace job.toml {flags} --element {element}"));
        trace("c[5]").exits(0).says("c[5] = 11, stored by invocation (1, 0, 0) of dispatch 2");
        trace("c[1]").exits(0).says("nothing stores to it");
        trace("nothing[1]").exits(2).says("`a`, `c`");
    }
    let ended = debug(&folder, "job.toml", &["c", "p k", "p c[7]", "p a[7]"]).exits(0);
    ended.says("k: uint = 10").says("c[7]: uint = 13").says("a[7]: uint = 9");
    let commands = ["break 6", "c", "c", "back continue", "p i * k"];
    debug(&folder, "job.toml --invocation 5", &commands).exits(0).says("i * k: uint = 10");
}

#[test]
fn variables_of_one_name_are_told_apart_in_a_listing() {
    let source = shader("", "uint x = 11u;\n{ uint x = 113u; data[0] = x; }\ndata[1] = x;");
    let language = warpscope_shader::Language::Glsl;
    let compiled = warpscope_shader::compile("a", &source, language, &Default::default());
    let folder = Folder::with(&[]);
    folder.write("a.spv", bytemuck::cast_slice::<u32, u8>(&compiled.unwrap().words));
    let ended = debug(&folder, "a.spv", &["step 99", "locals"]).exits(0);
    let own = ended.stdout.lines().filter(|line| line.starts_with("x_"));
    let values: Vec<_> = own.filter_map(|line| line.split(" = ").nth(1)).collect();
    assert_eq!(values, ["11", "113"], "{ended:?}");
}
