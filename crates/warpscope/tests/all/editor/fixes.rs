//! A fix that is offered ends its finding.

use std::fs;

use super::client::Editor;
use crate::support::{Folder, PREFIX_SUM, repository, shader};

fn case(path: &str) -> String {
    fs::read_to_string(repository("tests/cases").join(path)).unwrap()
}

/// The fix's title, and the text that it leaves, which must be clean.
fn fixed(folder: &Folder, name: &str, text: &str, code: &str) -> (String, String) {
    let mut editor = Editor::start(folder);
    folder.write(name, text);
    editor.type_in(name, text);
    let diagnostic = editor.finds(name, code);
    let title = editor.fix(name, &diagnostic);
    folder.write(name, &editor.texts[name]);
    folder.run(&format!("check {name}")).exits(0);
    (title, editor.texts[name].clone())
}

#[test]
fn a_barrier_goes_between_the_accesses_with_the_file_s_own_line_ending() {
    for ending in ["\n", "\r\n"] {
        let text = PREFIX_SUM.replace('\n', ending);
        let (title, after) = fixed(&Folder::with(&[]), "a.comp", &text, "race");
        assert_eq!(title, "Insert `barrier();` after line 15");
        assert_eq!(after, text.replace(" : 0;", &format!(" : 0;{ending}        barrier();")));
    }
}

#[test]
fn races_round_a_loop_and_behind_the_wrong_barrier_are_fixed() {
    for (path, name, expected) in [
        ("tile-loop-reuse/bad.comp", "a.comp", "Insert `barrier();`"),
        ("lockstep-min-tail/bad.comp", "a.comp", "Insert `barrier();` after line 14"),
        ("storage-barrier-for-workgroup/bad.wgsl", "a.wgsl", "`workgroupBarrier();`"),
        ("hand-off-not-coherent/bad.comp", "a.comp", "`coherent`"),
    ] {
        let (title, _) = fixed(&Folder::with(&[]), name, &case(path), "race");
        assert!(title.contains(expected), "{path}: {title}");
    }
}

#[test]
fn a_barrier_goes_between_the_calls_that_race() {
    let functions = "shared uint s[4]; void put(uint i) { s[i % 4] = i; } \
                     uint get(uint i) { return s[(i + 1) % 4]; }";
    let text = shader(functions, "put(i);\ndata[i] = get(i);");
    let (_, after) = fixed(&Folder::with(&[]), "a.comp", &text, "race");
    assert_eq!(after, text.replace("put(i);\n", "put(i);\nbarrier();\n"));
}

#[test]
fn no_barrier_is_offered_where_it_would_diverge() {
    let body = "if (i % 4 < 2) {\ns[i % 4] = i;\ndata[i] = s[1 - i % 4];\n}";
    let folder = Folder::with(&[]);
    let mut editor = Editor::start(&folder);
    editor.type_in("a.comp", &shader("shared uint s[4];", body));
    editor.finds("a.comp", "race");
    assert!(editor.ask("textDocument/codeAction", "a.comp", 7).is_null());
}

#[test]
fn a_job_gets_the_barrier_of_its_api() {
    let folder = Folder::with(&[]);
    for name in ["produce.comp", "consume.comp"] {
        folder.write(name, case(&format!("../shaders/{name}")));
    }
    let job = |name: &str| case(&format!("{name}/bad.toml")).replace("../../shaders/", "");
    let opengl = job("opengl-no-barrier");
    let tables = "[[steps]]\ndispatch = 'produce'\ngroups = 1\n\n[[steps]]\ngroups = 1\ndispatch = 'consume'\n";
    for (job, expected) in [
        (job("vulkan-no-barrier"), "shader_read"),
        (job("opengl-barrier-missing-between-rounds"), "shader_storage"),
        (opengl.split("steps = [").next().unwrap().to_owned() + tables, "shader_storage"),
        (opengl, "shader_storage"),
    ] {
        let (title, _) = fixed(&folder, "job.toml", &job, "missing-barrier");
        assert!(title.contains(expected), "{title}");
    }
}

#[test]
fn a_misspelt_name_in_wgsl_gets_the_nearest_of_the_file() {
    let text = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;\n\
        @compute @workgroup_size(1) fn main() { let total = 1u; data[0] = totla; }";
    let (title, _) = fixed(&Folder::with(&[]), "a.wgsl", text, "input");
    assert_eq!(title, "Change `totla` to `total`");
}

#[test]
fn a_job_whose_shaders_are_of_two_apis_gets_a_barrier_that_suits_both() {
    let first = shader("uniform uint k;", "data[i] = k;");
    let second = shader("layout(push_constant) uniform P { uint n; };", "data[i] += n;");
    let folder = Folder::with(&[("a.comp", &first), ("b.comp", &second)]);
    let job = "shaders.a.path = 'a.comp'\nshaders.b.path = 'b.comp'\nbuffers.data.count = 4\n\
        [[steps]]\ndispatch = 'a'\ngroups = 1\nuniforms.k = 1\n\
        [[steps]]\ndispatch = 'b'\ngroups = 1\nuniforms.n = 1\n";
    let (title, _) = fixed(&folder, "job.toml", job, "missing-barrier");
    assert!(title.contains("[\"all\"]"), "{title}");
}

#[test]
fn a_failed_expectation_lies_at_its_step() {
    let folder = Folder::with(&[("a.comp", &shader("", "data[i] = i;"))]);
    let job = "shaders.a.path = 'a.comp'\nbuffers.data.count = 4\n\
        [[steps]]\ndispatch = 'a'\ngroups = 1\n[[steps]]\nbarrier = ['all']\n\
        [[steps]]\nread = 'data'\nexpect = [9, 9, 9, 9]\n";
    let mut editor = Editor::start(&folder);
    folder.write("job.toml", job);
    editor.type_in("job.toml", job);
    assert_eq!(editor.finds("job.toml", "expectation")["range"]["start"]["line"], 8);
}

#[test]
fn a_barrier_between_statements_of_one_line_is_titled_so() {
    let text = shader("shared uint s[4];", "s[i % 4] = i; data[i] = s[(i + 1) % 4];");
    let (title, _) = fixed(&Folder::with(&[]), "a.comp", &text, "race");
    assert_eq!(title, "Insert `barrier();` in line 6");
}
