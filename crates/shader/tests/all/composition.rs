//! WGSL with imports, conditions and values from the host.

use warpscope_shader::{Error, Options, Shader};

use crate::{assert_refused, places, saved_with};

const DATA: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;";

/// Compiles the first file. `MAIN` stands for a buffer and the head of an entry point.
fn project(files: &[(&str, &str)], defines: &[(&str, &str)]) -> Result<Shader, Error> {
    let main = format!("{DATA} @compute @workgroup_size(1) fn main()");
    let texts: Vec<_> = files.iter().map(|(_, text)| text.replace("MAIN", &main)).collect();
    let files: Vec<_> =
        files.iter().zip(&texts).map(|(file, text)| (file.0, text.as_bytes())).collect();
    let defines = defines.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    saved_with(&files, &Options { defines, ..Options::default() })
}

fn stores(files: &[(&str, &str)], defines: &[(&str, &str)]) -> Vec<String> {
    let places = places(&project(files, defines).unwrap(), "OpStore");
    places.iter().map(|place| place.split_once(' ').unwrap().1.to_owned()).collect()
}

#[test]
fn a_pasted_file_is_found_in_the_project_and_keeps_its_lines() {
    let files = [
        ("a.wgsl", "#import put\n#import put\nlet OLD = 1u;\nMAIN { put(); }"),
        ("shared/put.wgsl", "// The root's.\nfn put() { data[OLD] = 1u; }"),
    ];
    let shader = project(&files, &[]).unwrap();
    assert_eq!(places(&shader, "OpStore"), ["2:12 data[OLD]"]);
    assert!(shader.sources.files[1].path.ends_with("put.wgsl"));
    assert_refused(project(&files[..1], &[]), "a.wgsl:1:9: cannot find `put`");
}

#[test]
fn directives_choose_code() {
    let text = "#define LEVEL 2\nMAIN {\n#ifdef A\ndata[0] = 1u;\n#else if LEVEL >= 3\ndata[1] = 1u;\n\
                #else\n#ifndef B\ndata[#{LEVEL}u] = 1u;\n#endif\n#endif\n}";
    let files = [("a.wgsl", text)];
    assert_eq!(stores(&files, &[]), ["data[#{LEVEL}u]"]);
    assert_eq!(stores(&files, &[("A", "1")]), ["data[0]"]);
    assert_eq!(stores(&files, &[("LEVEL", "3")]), ["data[1]"]);
    assert!(stores(&files, &[("B", "1")]).is_empty());
    assert_refused(project(&[("a.wgsl", "#ifdef A\nMAIN {}")], &[]), "no `#endif`");
}

#[test]
fn attributes_choose_any_piece_of_syntax() {
    let text = "struct S { @if(A) a: array<vec2<u32>, 2>, @else a: u32, b: u32 }
        @if(A && !B) { fn put(@if(B) unused: u32, n: u32) { data[0] = n; } }
        @elif(B) fn put(n: u32) { data[1] = n; }
        @else fn put(n: u32) { data[2] = n; }
        MAIN {
            @if(B) if data[9] == 0u { data[3] = 1u; } else { data[4] = 1u; }
            switch data[8] { @if(A) case 1u, 2u: { data[5] = 1u; } default: {} }
            put(S().b);
        }";
    let files = [("a.wesl", text)];
    assert_eq!(stores(&files, &[("A", "false")]), ["data[2]"]);
    assert_eq!(stores(&files, &[("A", "1")]), ["data[0]", "data[5]"]);
    assert_eq!(stores(&files, &[("B", "true")]), ["data[1]", "data[3]", "data[4]"]);
    assert_refused(project(&[("a.wesl", "@else MAIN {}")], &[]), "follows no `@if`");
}

#[test]
fn packages_are_found_from_the_layout() {
    let main = "import package::util::{one as first, deep::two}; import other_crate::lengths;
        MAIN { data[0] = first + two + lengths::three + named::four + super::near::five; }";
    let files = [
        ("app/src/passes/a.wesl", main),
        ("Cargo.toml", ""),
        ("app/wesl.toml", "[package]\nroot = 'src'\n[dependencies]\nnamed = { path = '../far' }"),
        ("app/src/util.wesl", "const one = 1u; fn unused() { missing::item(); }"),
        ("app/src/util/deep.wgsl", "const two = 2u;"),
        ("app/src/passes/near.wesl", "const five = 5u;"),
        ("crates/other-crate/src/lengths.wesl", "const three = 3u;"),
        ("far/shaders/package.wesl", "const four = 4u;"),
    ];
    assert_eq!(stores(&files, &[]), ["data[0]"]);
    assert_refused(project(&files[..7], &[]), "cannot find the module `named`");
}

#[test]
fn names_do_not_clash_across_modules() {
    let main = "#import tools::sizes\n#import \"b.wgsl\"::{\n  n as m,\n}\nconst n = 1u;\n\
        const_assert n == 1u && sizes::n == 2u && m == 3u && sizes::max == 4u && max(1, 2) == 2;
        MAIN { let tile = 1u; for (var m = 0u; m < 1u; m++) {} sizes::tile[m + tile] = 1u; }";
    let sizes = "#define_import_path tools::sizes\nconst n = 2u; const max = n * n;
        var<workgroup> tile: array<u32, 8>;";
    let files = [("a.wgsl", main), ("x/any.wgsl", sizes), ("b.wgsl", "const n = 3u;")];
    assert!(stores(&files, &[]).contains(&"sizes::tile[m + tile]".to_owned()));
}

#[test]
fn a_cycle_of_imports_is_refused() {
    let files = [
        ("a.wesl", "import super::b::n; MAIN { data[0] = n; }"),
        ("b.wesl", "import super::a::n;"),
    ];
    assert_refused(project(&files, &[]), "cycle");
}

#[test]
fn conditions_that_the_shader_needs_are_turned_on() {
    let files = [
        ("a.wesl", "import super::b::n; MAIN { data[0] = n; @if(EXTRA) data[1] = 1u; }"),
        ("b.wesl", "@if(FIRST && PASS) const n = 1u;"),
    ];
    let notes = project(&files, &[]).unwrap().notes;
    assert!(notes[0].starts_with("`FIRST`, `PASS` was taken to be on"), "{notes:?}");
    assert!(notes[1].starts_with("the code for `EXTRA` was left out"), "{notes:?}");
    assert_refused(project(&files, &[("PASS", "false")]), "`n` is not declared");
}

#[test]
fn no_condition_is_turned_on_to_hide_a_fault() {
    let text = "MAIN { @if(A) data[0] = 1u; @else data[0] = typo; }";
    assert_refused(project(&[("a.wesl", text)], &[]), "`typo`");
}

#[test]
fn a_missing_value_is_named_unless_any_will_do() {
    let text = "struct Lights { all: array<vec4u, constants::LIGHTS> }
        @group(constants::GROUP) @binding(0) var<uniform> lights: Lights;
        var<workgroup> tile: array<u32, constants::TILE>;
        MAIN { tile[0] = lights.all[0].x + JOINED; }";
    let error = project(&[("a.wesl", text)], &[]).unwrap_err();
    assert!(error.is_unsupported());
    assert_eq!(error.message, "the host supplies `TILE`; add -D TILE=VALUE");
    assert_refused(project(&[("a.wesl", text)], &[("TILE", "4")]), "--prepend");
    let shader = project(&[("a.wesl", text)], &[("TILE", "4"), ("JOINED", "2u")]).unwrap();
    assert_eq!((shader.reflection.shared_bytes, shader.notes.len()), (16, 2));
}
