use warpscope_shader::{Api, Dialect, Options, ResourceKind, link_glsl, spirv};

use crate::{HEADER, assert_refused, constants, glsl, glsl_with, places, resource};

#[test]
fn each_access_of_a_line_has_its_own_span() {
    let shader = glsl("shared uint s[66];\nvoid main() {\n\ts[data[0]] = s[1 + 1] + s[3];\n\tatomicAdd(data[1], 1u); barrier();\n}").unwrap();
    assert_eq!(places(&shader, "OpLoad"), ["6:4 data[0]", "6:15 s[1 + 1]", "6:26 s[3]"]);
    assert_eq!(places(&shader, "OpStore"), ["6:2 s[data[0]]"]);
    assert_eq!(places(&shader, "OpAtomicIAdd"), ["7:2 atomicAdd(data[1], 1u)"]);
    assert_eq!(places(&shader, "OpControlBarrier"), ["7:26 barrier()"]);
}

#[test]
fn an_access_in_a_macro_is_placed_at_the_use() {
    let shader = glsl("#define AT(n) data[n]\nvoid main() { AT(1) = AT(2); }").unwrap();
    assert_eq!(places(&shader, "OpLoad"), ["5:23 AT(2)"]);
    assert_eq!(places(&shader, "OpStore"), ["5:15 AT(1)"]);
}

#[test]
fn opengl_shaders_need_no_version_bindings_or_formats() {
    let text = "layout(local_size_x = 8, local_size_y = 4) in;\n\
        uniform vec2 scale = vec2(1.0, 2.0);\n layout(location = 7) uniform int pass;\n\
        uniform image2D picture;\n layout(binding = 1, offset = 4) uniform atomic_uint hits;\n\
        layout(shared) uniform Block { float gain; };\n\
        void main() { imageStore(picture, ivec2(pass), imageLoad(picture, ivec2(0)) * scale.x * gain);\n\
        atomicCounterIncrement(hits); }";
    let shader = glsl_with(text, &Options::default()).unwrap();
    assert_eq!(
        (shader.dialect, shader.reflection.workgroup_size),
        (Dialect::OpenGlGlsl, [8, 4, 1])
    );
    assert_eq!(shader.notes, ["there is no `#version`, so 460 was assumed"]);
    assert_eq!(
        (resource(&shader, "picture").binding, resource(&shader, "hits").binding),
        (None, Some(1))
    );
    assert!(matches!(
        resource(&shader, "hits").kind,
        ResourceKind::AtomicCounters { offset: 4, .. }
    ));
    assert!(matches!(
        resource(&shader, "pass").kind,
        ResourceKind::LooseUniform { location: Some(7), .. }
    ));
    let ResourceKind::LooseUniform { initial, location: None, .. } =
        &resource(&shader, "scale").kind
    else {
        panic!("`scale` is a loose uniform with no location");
    };
    assert_eq!(initial.as_deref(), Some([1f32, 2.0].map(f32::to_le_bytes).as_flattened()));
}

#[test]
fn what_opengl_drivers_accept_compiles() {
    let size = "layout(local_size_x = 1) in;";
    let shaders = [
        format!(
            "#version 310 es\n{size} layout(r32f) uniform highp image2D i; void main() {{ imageStore(i, ivec2(0), vec4(1)); }}"
        ),
        format!(
            "#version 330\n#extension GL_ARB_compute_shader : require\n{size} void main() {{}}"
        ),
        format!(
            "#version 430 core\n#extension GL_NV_shader_atomic_float : enable\n{size} buffer B {{ float f; }}; void main() {{ atomicAdd(f, 1.0); }}"
        ),
        format!(
            "#version 430\n#extension GL_ARB_gpu_shader_int64 : enable\n{size} buffer B {{ uint64_t n; }}; void main() {{ n = max(n, 2ul); }}"
        ),
        format!(
            "#version 430 compatibility\n{size} uniform sampler2D sampler; buffer B {{ vec4 v; }}; void main() {{ v = texture2D(sampler, vec2(0)); }}"
        ),
    ];
    for text in shaders {
        let dialect = glsl_with(&text, &Options::default()).map(|shader| shader.dialect);
        assert_eq!(dialect, Ok(Dialect::OpenGlGlsl), "{text}");
    }
}

#[test]
fn the_caller_may_name_the_api() {
    let text = format!("{HEADER}void main() {{}}");
    assert_eq!(glsl_with(&text, &Options::default()).unwrap().dialect, Dialect::VulkanGlsl);
    let opengl = Options { api: Some(Api::OpenGl), ..Options::default() };
    assert_eq!(glsl_with(&text, &opengl).unwrap().dialect, Dialect::OpenGlGlsl);
}

#[test]
fn reflection_says_what_is_used_and_written() {
    let shader = glsl(
        "layout(set = 1, binding = 2) readonly buffer In { vec3 p; float q[]; } inputs[3];\n\
         layout(push_constant) uniform Push { uint n; uint m; };\n shared vec4 tile[4]; shared uint idle[99];\n\
         uint get() { return uint(inputs[1].p.x) + n; }\n void main() { tile[get()].x = 1.0; }",
    )
    .unwrap();
    let inputs = resource(&shader, "inputs");
    assert_eq!((inputs.set, inputs.binding, inputs.count), (1, Some(2), Some(3)));
    assert!(inputs.used && inputs.read_only);
    assert_eq!(inputs.kind.layout().unwrap().runtime_array().unwrap().offset, 12);
    assert!(!resource(&shader, "data").used && !resource(&shader, "data").read_only);
    assert_eq!(resource(&shader, "Push").aliases, ["n", "m"]);
    assert_eq!(shader.reflection.shared_bytes, 64);
}

const SPECIALISED: &str = "#version 450\nlayout(local_size_x_id = 0) in;\n\
    layout(constant_id = 0) const uint WIDTH = 8;\n layout(constant_id = 5) const int PAD = -1;\n\
    layout(constant_id = 6) const bool TWICE = false;\n\
    shared uint s[(gl_WorkGroupSize.x + WIDTH + uint(-PAD / 2)) << (TWICE ? 1 : 0)];\n void main() { s[0] = 0; }";

#[test]
fn constants_are_specialised_by_name_or_id() {
    let shader =
        glsl_with(SPECIALISED, &constants(&[("WIDTH", "32"), ("5", "-6"), ("TWICE", "true")]))
            .unwrap();
    assert_eq!(shader.reflection.workgroup_size, [32, 1, 1]);
    assert_eq!(shader.reflection.shared_bytes, (32 + 32 + 3) * 2 * 4);
    assert!(spirv::decode(&shader.words).unwrap().iter().all(|i| !i.name().starts_with("OpSpec")));
    assert_refused(glsl_with(SPECIALISED, &constants(&[("WITDH", "1")])), "did you mean `WIDTH`");
    assert_refused(glsl_with(SPECIALISED, &constants(&[("WIDTH", "-1")])), "out of range for u32");
    assert_refused(glsl_with(SPECIALISED, &constants(&[("WIDTH", "0")])), "an axis of 0");
}

#[test]
fn a_new_workgroup_size_carries_to_the_name_that_it_is_written_as() {
    let options = Options { workgroup_size: Some([16, 2, 1]), ..Options::default() };
    let sizes = [
        "#define N 64\nlayout(local_size_x = N) in;",
        "const uint N = 64u;\nlayout(local_size_x = N) in;",
        "layout(local_size_x = 64) in;\nconst uint N = gl_WorkGroupSize.x;",
        "layout(local_size_x_id = 3) in;\nlayout(constant_id = 3) const uint N = 64;",
    ];
    for size in sizes {
        let text = format!("#version 450\n{size}\nshared uint s[N]; void main() {{ s[0] = 0; }}");
        let reflection = glsl_with(&text, &options).unwrap().reflection;
        assert_eq!(
            (reflection.workgroup_size, reflection.shared_bytes),
            ([16, 2, 1], 64),
            "{size}"
        );
    }
}

#[test]
fn the_preprocessor_follows_the_rules_of_c() {
    let text = format!(
        "{HEADER}#define N 1\n#define CAT(a, b) a ## b\n#define TWICE(x) ((x) + (x))\n#define s s\n\
         #if defined(GL_ES) || !defined GL_KHR_shader_subgroup_basic || 1 / 1 << 2 != 4\n#error no\n\
         #elif N > 2 && __VERSION__ == 450\nshared uint s[TWICE(TWICE(CAT(N, )))];\n#else\n#error no\n#endif\n\
         void CAT(ma, in)() {{ s[0] = \\\n 1; }}"
    );
    let options = Options { defines: vec![("N".into(), "3".into())], ..Options::default() };
    let shader = glsl_with(&text, &options).unwrap();
    assert_eq!(shader.reflection.shared_bytes, 48);
    assert_eq!(shader.notes, ["`N` is 3 as given, not what the source defines"]);
}

#[test]
fn errors_show_the_place_and_suggest_a_name() {
    let error = glsl("void main() {\n    uint total = 0;\n    data[0] = totl;\n}").unwrap_err();
    let expected = "a.comp:6:15: `totl`: undeclared identifier; did you mean `total`?\n \
                    6 |     data[0] = totl;\n   |               ^^^^";
    assert_eq!(error.to_string(), expected);
    assert_refused(glsl("void main() {\n data[0] = 1\n}"), "a.comp:5:12: syntax error");
    let conversion = "a.comp:4:21: `=`: cannot convert from 'uint' to 'int'";
    assert_refused(glsl("void main() { int i = data[0]; }"), conversion);
    assert_refused(glsl("void f() {}"), "entry point");
    assert_refused(
        glsl_with("#version 450\nvoid main() { gl_Position = vec4(0); }", &Options::default()),
        "vertex shader",
    );
    assert_refused(glsl_with("// nothing", &Options::default()), "no code");
    assert!(glsl("subroutine void S(); void main() {}").unwrap_err().is_unsupported());
}

#[test]
fn shader_objects_link() {
    let main = "#version 430\nlayout(local_size_x = 1) in;\nvoid put(); void main() { put(); }";
    let library = "#version 430\nbuffer B { uint n; };\nvoid put() { n = 1; }";
    let shader = link_glsl("program", &[("main", main), ("library", library)], &Options::default());
    assert_eq!(places(&shader.unwrap(), "OpStore"), ["3:14 n"]);
}

#[test]
fn a_shader_gets_the_version_of_spirv_that_it_needs() {
    let text = "#extension GL_KHR_shader_subgroup_ballot : require
        void main() { data[0] = subgroupBroadcast(data[1], gl_WorkGroupID.x); }";
    assert!(glsl(text).unwrap().words[1] >= 0x0001_0500);
}

#[test]
fn the_error_is_that_of_the_api_which_the_source_is_for() {
    let vulkan =
        "uniform float loose;\nlayout(push_constant) uniform P { uint n; };\nvoid main() {}";
    assert_refused(glsl(vulkan), "a.comp:4:");
    let opengl = "layout(set = 0, binding = 1) buffer B { uint b; };
        layout(shared, binding = 2) uniform U { uint n; };\nvoid main() { b = typo; }";
    assert_refused(glsl(opengl), "`typo`");
}

#[test]
fn only_the_compute_section_of_godot_s_files_is_read() {
    let text = format!(
        "#[versions]\nplain = \"#define A\";\n#[compute]\n{HEADER}#VERSION_DEFINES\nvoid main() {{ data[0] = 1; }}"
    );
    assert_eq!(
        places(&glsl_with(&text, &Options::default()).unwrap(), "OpStore"),
        ["8:15 data[0]"]
    );
}

#[test]
fn a_context_decides_the_macros_of_extensions() {
    let text = "#version 450 core\nlayout(local_size_x = SIZE) in;\nvoid main() {}\n".replace(
        "layout",
        "#if defined(GL_NV_gpu_shader5) && GL_core_profile\n#define SIZE 2\n\
         #else\n#define SIZE 1\n#endif\nlayout",
    );
    for (extension, size) in [("GL_NV_gpu_shader5", 2), ("GL_ARB_gpu_shader5", 1)] {
        let (api, extensions) = (Some(warpscope_shader::Api::OpenGl), Some(vec![extension.into()]));
        let shader = glsl_with(&text, &Options { api, extensions, ..Options::default() }).unwrap();
        assert_eq!(shader.reflection.workgroup_size[0], size);
    }
}

#[test]
fn the_text_of_a_graphics_shader_says_what_it_writes() {
    let text = "#version 450
        buffer Lists { uint count, sizes[4], unused; vec4 nodes[]; } lists;
        buffer Plain { uint stepped, given, read, measured[]; };
        layout(r32ui) uniform uimage2D heads, picture;
        layout(binding = 0) uniform atomic_uint next, total;
        void set(uint from, out uint to) { to = from; }
        void store(uimage2D target) { imageStore(target, ivec2(0), uvec4(0)); }
        void relay(uimage2D onward) { store(onward); }
        #define APPEND lists.nodes[atomicCounterIncrement(next)].x = 1.0
        void main() {
            APPEND;
            atomicAdd(lists.count, lists.sizes[++stepped] + atomicCounter(total));
            set(read + measured.length(), given);
            relay(heads);
            if (read == imageLoad(picture, ivec2(0)).x) discard;
        #if 0
            read = 1;
        #endif
        }";
    let uses = warpscope_shader::StaticUses::of_glsl(&[text], &Options::default()).unwrap();
    for name in ["Lists.count", "Lists.nodes", "stepped", "given", "heads", "next"] {
        assert!(uses.written.contains(name), "{name}");
    }
    for name in ["Lists.sizes", "read", "picture", "total"] {
        assert!(uses.used.contains(name) && !uses.written.contains(name), "{name}");
    }
    assert!(!uses.used.contains("Lists.unused"));
}
