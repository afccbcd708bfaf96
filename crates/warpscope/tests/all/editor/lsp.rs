//! What the language server shows, and what it survives.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::client::Editor;
use crate::support::{Folder, PREFIX_SUM, PREFIX_SUM_FIXED, repository, shader};

fn says(diagnostic: &Value, text: &str) -> bool {
    diagnostic["message"].as_str().unwrap().contains(text)
}

#[test]
fn findings_follow_the_unsaved_text_and_mark_both_sites() {
    let folder = Folder::with(&[("a.comp", PREFIX_SUM_FIXED)]);
    let mut editor = Editor::start(&folder);
    // The protocol counts columns in UTF-16.
    editor.type_in("a.comp", &PREFIX_SUM.replace("sums[t] +=", "/* é𝄞 */ sums[t] +="));
    let race = editor.finds("a.comp", "race");
    assert_eq!((editor.marked("a.comp", &race), &race["severity"]), ("sums[t]", &json!(1)));
    assert!(says(&race, "help: put `barrier();`"), "{race}");
    let other = &race["relatedInformation"][1];
    assert_eq!(editor.marked("a.comp", &other["location"]), "sums[t - stride]");
    assert!(says(other, "reads sums["), "{other}");
    editor.type_in("a.comp", PREFIX_SUM_FIXED);
    editor.is_clean("a.comp");
    assert_eq!(editor.quit(), 0);
}

#[test]
fn only_the_last_of_quick_edits_is_reported() {
    let folder = Folder::with(&[]);
    let mut editor = Editor::start(&folder);
    editor.type_in("a.comp", &shader("", "while (data[0] != 12345u) data[i + 1] += 1;"));
    for name in ["first", "second", "third"] {
        editor.type_in("a.comp", &shader("", &format!("data[i] = {name};")));
    }
    editor.until("a.comp", |all| all.iter().any(|it| says(it, "third")));
    editor.type_in("a.comp", PREFIX_SUM);
    let next = editor.until("a.comp", |all| !all.is_empty());
    assert_eq!(next[0]["code"], "race");
}

#[test]
fn assumptions_and_unreached_lines_are_shown() {
    let folder = Folder::with(&[]);
    let mut editor = Editor::start(&folder);
    let radius = repository("tests/cases/ok-assumes-small-radius/good.wgsl");
    editor.type_in("a.wgsl", &fs::read_to_string(radius).unwrap());
    assert_eq!(editor.finds("a.wgsl", "assumption")["severity"], 3);
    let locked = "uint h = key * 2654435761u; h ^= h >> 15; h *= 2246822519u; h ^= h >> 13;\n\
                  data[i] = 1; if (h == 0x5EED5EEDu)\ndata[i] = 2;";
    editor.type_in("b.comp", &shader("uniform uint key;", locked));
    assert_eq!(editor.finds("b.comp", "unreached")["range"]["start"]["line"], 7);
}

#[test]
fn lines_have_lanes_and_bank_conflicts() {
    let source = "#version 450\nlayout(local_size_x = 32) in;\nshared uint s[1024];\n\
                  void main() { uint t = gl_LocalInvocationID.x;\ns[t * 32] = t;\n\
                  if (t < 8)\ns[t * 32] = 1;\n}";
    let folder = Folder::with(&[]);
    let mut editor = Editor::start(&folder);
    editor.type_in("a.comp", source);
    let mut label = |line| editor.ask("textDocument/inlayHint", "a.comp", line)[0]["label"].take();
    let [all, few] = [4, 6].map(|line| label(line).to_string());
    assert!(all.contains("100% lanes") && all.contains("32-way bank conflict"), "{all}");
    assert!(few.contains("25% lanes") && few.contains("8-way bank conflict"), "{few}");
    let hover = editor.ask("textDocument/hover", "a.comp", 4).to_string();
    assert!(hover.contains("cost: about") && hover.contains("32-way"), "{hover}");
}

#[test]
fn a_job_beside_the_shader_is_used_and_saves_nothing() {
    let job = "shaders.s = { path = 'a.comp' }\nbuffers.data = { type = 'u32', count = 6 }\n\
               steps = [{ dispatch = 's', groups = 2 }, { read = 'data', save = 'out.bin' }]";
    let source = shader("", "data[i] = i;");
    let folder = Folder::with(&[("a.comp", &source), ("job.toml", job)]);
    let mut editor = Editor::start(&folder);
    editor.type_in("a.comp", &source);
    editor.finds("a.comp", "out-of-bounds");
    editor.type_in("job.toml", &job.replace("count = 6", "count = 8"));
    editor.until("a.comp", |all| all.iter().all(|it| it["code"] != "out-of-bounds"));
    assert!(!folder.path("out.bin").exists());
}

#[test]
fn an_unsaved_header_counts_for_the_shaders_that_include_it() {
    let source = shader("#include \"index.glsl\"", "data[index(i)] = i;");
    let folder = Folder::with(&[("index.glsl", "uint index(uint i) { return i; }")]);
    let mut editor = Editor::start(&folder);
    editor.type_in("a.comp", &source);
    editor.is_clean("a.comp");
    editor.type_in("index.glsl", "uint index(uint i) { return i / 2; }");
    editor.finds("a.comp", "race");
    editor.type_in("index.glsl", "uint index(uint i) {\nreturn j; }");
    assert_eq!(editor.finds("index.glsl", "input")["range"]["start"]["line"], 1);
}

/// A server with a shader open whose compiler never ends.
fn with_hanging_compiler(folder: &Folder, timeout: u32) -> Editor<'_> {
    folder.write("slangc", "#!/bin/sh\nexec sleep 600");
    fs::set_permissions(folder.path("slangc"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = folder.command(&format!("lsp --timeout {timeout}"));
    command.env("WARPSCOPE_SLANGC", folder.path("slangc"));
    let mut editor = Editor::with_server(folder, &mut command);
    editor.type_in("hangs.hlsl", "[numthreads(1, 1, 1)] void main() {}");
    editor
}

#[test]
fn a_run_that_takes_too_long_is_incomplete() {
    let folder = Folder::with(&[]);
    let mut editor = with_hanging_compiler(&folder, 1);
    assert!(says(&editor.finds("hangs.hlsl", "incomplete"), "more than 1 s"));
    assert_eq!(editor.quit(), 0);
}

#[test]
fn a_compiler_that_crashes_or_hangs_does_not_stop_the_server() {
    let folder = Folder::with(&[]);
    let mut editor = with_hanging_compiler(&folder, 600);
    let cast = shader("struct S { uint a; };", "S s = S(i);\ndata[i] = i + (uint) s;");
    editor.type_in("a.comp", &cast);
    assert_eq!(editor.finds("a.comp", "input")["range"]["start"]["line"], 6);
    editor.type_in("a.comp", PREFIX_SUM);
    editor.finds("a.comp", "race");
}

#[test]
fn wrong_messages_get_errors() {
    let folder = Folder::with(&[]);
    let mut editor = Editor::start(&folder);
    editor.send_raw("{ not JSON");
    assert_eq!(editor.receive()["error"]["code"], -32700);
    assert_eq!(editor.request("textDocument/rename", json!({}))["error"]["code"], -32601);
    assert_eq!(editor.request("textDocument/hover", json!({}))["error"]["code"], -32602);
    editor.notify("textDocument/didChange", json!({ "textDocument": 7 }));
    assert!(editor.ask("textDocument/hover", "never-opened.comp", 0).is_null());
    assert_eq!(editor.quit(), 0);
}
