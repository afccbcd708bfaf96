use std::path::Path;

use warpscope_shader::{Dialect, Options, compile_file, entry_points};

use crate::{HEADER, assert_refused, places, saved};

#[test]
fn files_as_people_save_them_give_the_same_places() {
    let text = format!("/* é */ // ß\n{HEADER}void main() {{ /* é */\tdata[0] = 1; }}\n");
    let utf16 =
        |to: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(to).collect();
    let versions: [(&str, Vec<u8>); 6] = [
        ("plain.comp", text.clone().into()),
        ("with mark.COMP", format!("\u{feff}{text}").into()),
        ("windows.cs.glsl", text.replace('\n', "\r\n").into()),
        ("little.txt", utf16(u16::to_le_bytes)),
        ("big", utf16(u16::to_be_bytes)),
        ("latin.glsl", text.chars().map(|c| c as u8).collect()),
    ];
    for (name, bytes) in versions {
        assert_eq!(
            places(&saved(&[(name, &bytes)]).unwrap(), "OpStore"),
            ["5:23 data[0]"],
            "{name}"
        );
    }
}

#[test]
fn the_contents_tell_wgsl_under_any_name() {
    let text = b"@compute @workgroup_size(1) fn a() {}";
    for name in ["a.WGSL", "a.txt"] {
        assert_eq!(saved(&[(name, text)]).unwrap().dialect, Dialect::Wgsl);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [&text[..], b"\n@compute @workgroup_size(1) fn b() {}"].concat())
        .unwrap();
    assert_eq!(entry_points(file.path(), &Options::default()).unwrap(), ["a", "b"]);
}

#[test]
fn includes_keep_their_own_file_and_lines() {
    let main =
        format!("{HEADER}#include \"lib/put.h\"\n#include \"lib/put.h\"\nvoid main() {{ put(); }}");
    let put = b"#pragma once\n#include <one.h>\nvoid put() { data[0] = ONE; }";
    let shader =
        saved(&[("a.comp", main.as_bytes()), ("lib/put.h", put), ("lib/one.h", b"#define ONE 1")])
            .unwrap();
    assert_eq!(places(&shader, "OpStore"), ["3:14 data[0]"]);
    assert!(Path::new(&shader.sources.files[1].path).ends_with("lib/put.h"));
}

#[test]
fn includes_that_double_at_each_step_are_refused() {
    let file = |n: u32| (format!("{n}.h"), format!("#include \"{}.h\"\n", n + 1).repeat(2));
    let texts: Vec<_> = (0..40).map(file).chain([("40.h".to_owned(), String::new())]).collect();
    let files: Vec<_> = texts.iter().map(|(name, text)| (&**name, text.as_bytes())).collect();
    assert_refused(saved(&files), "16384 includes");
}

#[test]
fn what_is_no_shader_is_named() {
    assert_refused(
        compile_file(Path::new("absent.comp"), &Options::default()),
        "absent.comp: cannot read",
    );
    assert_refused(saved(&[("a.comp", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")]), "save it as UTF-8");
    assert_refused(saved(&[("a.spv", b"#version 450")]), "not SPIR-V");
    assert_refused(saved(&[("a.metal", b"kernel void add() {}")]), "compile this to SPIR-V");
    assert_refused(saved(&[("a.comp", b"#include \"b.h\"")]), "cannot find `b.h`");
    assert_refused(
        saved(&[("a.comp", b"#include \"b.h\""), ("b.h", b"#include \"a.comp\"")]),
        "cycle",
    );
}

#[test]
#[ignore = "needs spirv-as"]
fn assembly_is_assembled() {
    let text = br#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionModeId %main LocalSizeId %six %two %two
        %file = OpString "a.slang"
        OpSource Unknown 0 %file "first\
  second"
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %uint = OpTypeInt 32 0
        %two = OpSpecConstant %uint 2
        %three = OpConstant %uint 3
        %six = OpSpecConstantOp %uint IMul %two %three
        %main = OpFunction %void None %type
        %start = OpLabel
        OpLine %file 2 0
        OpReturn
        OpFunctionEnd"#;
    let shader = saved(&[("a.spvasm", text)]).unwrap();
    assert_eq!(shader.reflection.workgroup_size, [6, 2, 2]);
    assert_eq!(places(&shader, "OpReturn"), ["2:3 second"]);
}

#[test]
#[ignore = "needs spirv-as"]
fn assembly_may_use_any_version() {
    let text = br#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %uint = OpTypeInt 32 0
        %One = OpTypeStruct %uint
        %Other = OpTypeStruct %uint
        %one = OpConstantNull %One
        %main = OpFunction %void None %type
        %start = OpLabel
        %other = OpCopyLogical %Other %one
        OpReturn
        OpFunctionEnd"#;
    let version = |text: &[u8]| saved(&[("a.spvasm", text)]).unwrap().words[1];
    assert_eq!(version(text), 0x0001_0600);
    assert_eq!(version(&[b"; SPIR-V\n; Version: 1.5\n", &text[..]].concat()), 0x0001_0500);
}
