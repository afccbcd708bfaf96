//! Shaders past a stated limit, and features that are refused by name.

use std::fmt::Write;

use warpscope_kernel::{Error, Options, compile};
use warpscope_shader::spirv::decode;
use warpscope_shader::{Language, Shader};

fn shader(declarations: &str, body: &str) -> Shader {
    let text = format!(
        "#version 460\n{declarations}\nlayout(local_size_x = 1) in;\n\
         layout(binding = 0) buffer Data {{ uint n; }};\nvoid main() {{ {body} }}"
    );
    warpscope_shader::compile("test.comp", &text, Language::Glsl, &Default::default()).unwrap()
}

fn refusal(shader: &Shader) -> Error {
    compile(shader, Options::default()).map(drop).unwrap_err()
}

/// `f0` to `fN`, each with this body, in which `g` stands for the one before.
fn chain(depth: u32, body: &str) -> String {
    (1..=depth).fold("uint f0(uint x) { return x; }\n".to_owned(), |mut text, n| {
        let body = body.replace('g', &format!("f{}", n - 1));
        writeln!(text, "uint f{n}(uint x) {{ {body} }}").unwrap();
        text
    })
}

#[test]
fn each_limit_is_stated() {
    let passing = format!(
        "uint first(const uint a[20000]) {{ return a[0]; }}
\
         uint sum(const uint a[20000]) {{ return {}0u; }}",
        "first(a) + ".repeat(220)
    );
    for (declarations, body, expected) in [
        (passing.as_str(), "uint a[20000]; n = sum(a);", "over 4194304 instructions and operands"),
        (&chain(40, "return x > 1u ? g(x) : g(1u);"), "n = f40(n);", "over 32768 branches"),
        (&chain(200, "return g(x);"), "n = f200(n);", "calls nest over 128 deep"),
        ("", "uint a[100000000]; n = a[n];", "`a` takes over 64 MiB"),
        ("shared uint a[100000000];", "n = a[n];", "the shared variables take over 64 MiB"),
        ("", "uint a[70000], b[70000]; a = b;", "70000 scalars is used whole"),
    ] {
        let error = refusal(&shader(declarations, body));
        assert!(
            matches!(&error, Error::Invalid { cause, .. } if cause.contains(expected)),
            "{error}"
        );
    }
}

#[test]
fn recursion_is_refused() {
    let mut shader = shader(&chain(1, "return g(x);"), "n = f1(n);");
    let instructions = decode(&shader.words).unwrap();
    let calls = instructions.iter().filter(|i| i.op == spirv::Op::FunctionCall);
    let callees: Vec<_> = calls.map(|i| i.word as usize + 3).collect();
    shader.words[callees[1]] = shader.words[callees[0]];
    assert_eq!(refusal(&shader).to_string(), "`f1` calls itself, which no shader may do");
}

#[test]
fn an_unsupported_instruction_is_named_with_its_place() {
    let shader = shader(
        "#extension GL_NV_shader_subgroup_partitioned : require",
        "n = subgroupPartitionNV(1u).x;",
    );
    let Error::Unsupported { feature, word: Some(word) } = refusal(&shader) else { panic!() };
    assert!(feature.starts_with("OpGroupNonUniformPartition"), "{feature}");
    assert_eq!(shader.locate(word).span.unwrap().line, 5);
}

#[test]
fn code_that_specialisation_switches_off_may_use_anything() {
    let declarations = "#extension GL_NV_shader_subgroup_partitioned : require\nlayout(constant_id = 0) const bool TIMED = false;";
    let shader = shader(declarations, "if (TIMED) n = subgroupPartitionNV(1u).x; else n = 1;");
    assert_eq!(compile(&shader, Options::default()).unwrap().function.live_sites().count(), 1);
}
