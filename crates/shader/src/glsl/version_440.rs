//! Which shaders can be compiled as GLSL 4.40, and so start quickly.
//!
//! glslang builds its tables of built-in functions once in each process, and that is most of the
//! time for a small shader. Those of 4.40 take a third as long as those of later versions. What
//! they lack is either a whole function, so that a call fails to compile, or an overload for 8-,
//! 16- or 64-bit numbers, so that a call might be converted to another type.

use ::spirv::{Capability, Op};

use crate::lexer::Token;
use crate::preprocess::{GlslVersion, TranslationUnit};
use crate::spirv::decode;

/// Prefixes of common extensions that bring no new types of numbers.
const EXTENSIONS: [&str; 19] = [
    "GL_ARB_compute_",
    "GL_ARB_separate_shader_objects",
    "GL_ARB_shader_atomic_counters",
    "GL_ARB_shader_image_",
    "GL_ARB_shader_storage_buffer_object",
    "GL_ARB_shading_language_",
    "GL_ARB_uniform_buffer_object",
    "GL_EXT_buffer_reference",
    "GL_EXT_control_flow_attributes",
    "GL_EXT_debug_printf",
    "GL_EXT_nonuniform_qualifier",
    "GL_EXT_samplerless_texture_functions",
    "GL_EXT_scalar_block_layout",
    "GL_EXT_shader_atomic_float",
    "GL_EXT_shader_image_load_formatted",
    "GL_GOOGLE_",
    "GL_KHR_memory_scope_semantics",
    "GL_KHR_shader_subgroup_",
    "GL_NV_shader_atomic_float",
];

/// Prefixes of common functions that came with 4.60. Spotting them only saves a failed attempt.
const NEWER_FUNCTIONS: [&str; 3] = ["anyInvocation", "allInvocations", "atomicCounterAdd"];

const SIZED_NUMBERS: [Capability; 4] =
    [Capability::Int8, Capability::Int16, Capability::Int64, Capability::Float16];

/// ES has no such saving, and keeps its newest version.
pub(super) fn version(declared: GlslVersion) -> GlslVersion {
    if declared.es { declared.newest() } else { GlslVersion { number: 440, es: false } }
}

pub(super) fn is_worth_trying(unit: &TranslationUnit) -> bool {
    let is_listed = |name: &str| EXTENSIONS.iter().any(|prefix| name.starts_with(prefix));
    let is_newer = |name: &str| NEWER_FUNCTIONS.iter().any(|prefix| name.starts_with(prefix));
    !unit.version.is_some_and(|version| version.es)
        && unit.extensions.iter().all(|name| is_listed(name.text()))
        && !unit.tokens.iter().any(|token| is_newer(token.text()))
}

/// Drops each `;` that follows a function or another `;` outside any braces. Only 4.60 allows them.
pub(super) fn drop_empty_declarations(tokens: &mut Vec<Token>) {
    let (mut depth, mut in_function, mut after_parenthesis) = (0, false, false);
    let mut between_declarations = true;
    tokens.retain(|token| {
        match token.text() {
            ";" if between_declarations => return false,
            "{" => {
                in_function = if depth == 0 { after_parenthesis } else { in_function };
                depth += 1;
            }
            "}" => depth -= 1,
            _ => {}
        }
        after_parenthesis = token.is(")");
        between_declarations = depth == 0 && (token.is(";") || token.is("}") && in_function);
        true
    });
}

/// Whether the newest version would have given the same module: it has no 8-, 16- or 64-bit
/// numbers, which an OpenGL shader can use with no extension.
pub(super) fn is_exact(words: &[u32]) -> bool {
    decode(words).is_ok_and(|instructions| {
        let mut declared = instructions.iter().filter(|each| each.op == Op::Capability);
        !declared.any(|each| SIZED_NUMBERS.iter().any(|sized| each.operands == [*sized as u32]))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::super::PreprocessedProgram;
    use super::*;
    use crate::{Api, Options};

    /// The instructions, less the one that names the version.
    fn code(words: &[u32]) -> Vec<(u16, Vec<u32>)> {
        let instructions = decode(words).unwrap().into_iter().filter(|each| each.op != Op::Source);
        instructions.map(|each| (each.opcode, each.operands.to_vec())).collect()
    }

    /// Whether 4.40 is used, in which case it must agree with the newest.
    fn uses_440(path: &str, source: String, api: Api) -> bool {
        let options = Options::default();
        let mut program =
            PreprocessedProgram::read(&[(path, &source)], Some(api), &options).unwrap();
        drop_empty_declarations(&mut program.units[0].tokens);
        let Some(older) = program.generate_as_440(&options) else { return false };
        let newest = program.generate_as(GlslVersion::newest, &options).unwrap();
        assert!(code(&older) == code(&newest), "{path}");
        true
    }

    #[test]
    fn the_benchmarks_use_440_and_compile_as_in_the_newest_version() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benchmarks");
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let paths: Vec<_> =
            paths.filter(|path| path.extension() == Some("comp".as_ref())).collect();
        assert!(!paths.is_empty());
        for (path, api) in paths.iter().flat_map(|path| [(path, Api::Vulkan), (path, Api::OpenGl)])
        {
            let source = fs::read_to_string(path).unwrap();
            assert!(uses_440(path.to_str().unwrap(), source, api), "{path:?} for {api:?}");
        }
    }

    #[test]
    fn stray_semicolons_and_integer_mix_still_use_440() {
        let source = "#version 460\n;layout(local_size_x = 1) in;;\nstruct S { uint n; };\n\
            layout(binding = 0) buffer Data { S s; };\nconst uint pair[] = {1, 2};\n\
            void main() { for (;;) { s.n = mix(pair[0], 7u, s.n > 0); break; }; };;";
        assert!(uses_440("a.comp", source.to_owned(), Api::Vulkan));
    }

    #[test]
    fn newer_functions_and_sized_numbers_take_the_newest_version() {
        for (extension, value) in [
            ("", "uint(anyInvocation(n > 0))"),
            ("", "uint(gl_MaxSamples)"),
            ("", "uint(max(n + 1ul, 2ul))"),
            ("#extension GL_AMD_gpu_shader_half_float : require", "uint(sin(float16_t(n)))"),
        ] {
            let source = format!(
                "#version 460\n{extension}\nlayout(local_size_x = 1) in;\n\
                 buffer Data {{ uint n; }};\nvoid main() {{ n = {value}; }}"
            );
            assert!(!uses_440("a.comp", source, Api::OpenGl), "{value}");
        }
    }
}
