//! Which API a shader was written for, and what its drivers accept that glslang does not.

use std::fmt::Write;

use super::declarations::{Declarations, layout_qualifiers};
use super::glslang::{self, GlslangTarget};
use super::version_440;
use crate::error::{Error, Result};
use crate::lexer::Token;
use crate::preprocess::{GlslVersion, TranslationUnit};
use crate::text::Files;
use crate::{Api, Options};

/// Extensions of OpenGL drivers, and those that give glslang the same functions.
const EQUIVALENTS: [(&str, &[&str]); 9] = [
    ("GL_ARB_shader_ballot", &["GL_ARB_shader_ballot", "GL_KHR_shader_subgroup_basic"]),
    ("GL_NV_shader_atomic_float", &["GL_EXT_shader_atomic_float"]),
    ("GL_NV_shader_atomic_float64", &["GL_EXT_shader_atomic_float"]),
    (
        "GL_INTEL_shader_atomic_float_minmax",
        &["GL_EXT_shader_atomic_float", "GL_EXT_shader_atomic_float2"],
    ),
    ("GL_NV_shader_atomic_int64", &["GL_EXT_shader_atomic_int64", "GL_ARB_gpu_shader_int64"]),
    ("GL_NV_gpu_shader5", &["GL_EXT_shader_explicit_arithmetic_types"]),
    ("GL_AMD_gpu_shader_int64", &["GL_ARB_gpu_shader_int64"]),
    ("GL_ARB_compute_variable_group_size", &[]),
    ("GL_ARB_shading_language_include", &[]),
];

/// The two APIs, the more likely first.
pub(super) fn likely_apis(units: &[TranslationUnit]) -> [Api; 2] {
    if is_opengl(units) { [Api::OpenGl, Api::Vulkan] } else { [Api::Vulkan, Api::OpenGl] }
}

/// Whether it has a qualifier that OpenGL refuses, and that nobody writes by mistake.
pub(super) fn is_only_for_vulkan(units: &[TranslationUnit]) -> bool {
    units.iter().any(|unit| {
        let qualifiers = layout_qualifiers(&unit.tokens);
        let mut names = qualifiers.iter().map(|qualifier| unit.tokens[qualifier.start].text());
        names.any(|name| matches!(name, "push_constant" | "buffer_reference"))
    })
}

fn is_opengl(units: &[TranslationUnit]) -> bool {
    const VULKAN_ONLY: [&str; 8] = [
        "set",
        "push_constant",
        "constant_id",
        "buffer_reference",
        "scalar",
        "local_size_x_id",
        "local_size_y_id",
        "local_size_z_id",
    ];
    let declarations: Vec<_> = units.iter().map(|unit| Declarations::new(&unit.tokens)).collect();
    if declarations.iter().any(Declarations::has_loose_uniforms) {
        return !is_only_for_vulkan(units);
    }
    let is_vulkan = |unit: &TranslationUnit| {
        let qualifiers = layout_qualifiers(&unit.tokens);
        qualifiers
            .iter()
            .any(|qualifier| VULKAN_ONLY.contains(&unit.tokens[qualifier.start].text()))
    };
    let looks_like_opengl = |unit: &TranslationUnit| {
        let vendors = ["GL_ARB_", "GL_NV_", "GL_OES_"];
        unit.version.is_none_or(|version| version.number < 450)
            || unit.extensions.iter().any(|name| vendors.iter().any(|v| name.text().starts_with(v)))
    };
    !units.iter().any(is_vulkan)
        && (units.iter().any(looks_like_opengl)
            || declarations.iter().any(Declarations::lacks_bindings))
}

/// Whether the caller's context has the extension. `None` without a context, and for a macro that
/// is not spelt as an extension is: with a vendor in capitals, and small letters after it.
pub(super) fn context_defines(name: &str, options: &Options) -> Option<bool> {
    let has_small_letters = |text: &str| text.contains(|c: char| c.is_ascii_lowercase());
    let (vendor, rest) = name.strip_prefix("GL_")?.split_once('_')?;
    let is_extension = !has_small_letters(vendor) && has_small_letters(rest);
    let extensions = options.extensions.as_ref().filter(|_| is_extension)?;
    Some(extensions.iter().any(|extension| extension == name))
}

/// Whether a macro such as `GL_ES` or an extension's name is defined from the start.
pub(super) fn predefines(name: &str, version: GlslVersion, target: GlslangTarget) -> bool {
    match name {
        "VULKAN" => !target.opengl,
        "GL_ES" => version.es,
        // A driver that compiles the source itself does not define it.
        "GL_SPIRV" => false,
        _ if target.opengl && EQUIVALENTS.iter().any(|(extension, _)| *extension == name) => true,
        _ => {
            let probe = format!(
                "{}#ifndef {name}\n#error\n#endif\n",
                version_line(version_440::version(version))
            );
            glslang::preprocesses(&probe, target)
        }
    }
}

fn version_line(version: GlslVersion) -> String {
    format!("#version {}{}\n", version.number, if version.es { " es" } else { "" })
}

/// The directives that go before a unit's tokens. No extension is required: one that glslang does
/// not know is often part of the newest GLSL.
pub(super) fn header(unit: &TranslationUnit, version: GlslVersion) -> String {
    let mut extensions = std::collections::BTreeSet::new();
    if !version.es {
        extensions.extend(["GL_EXT_shader_image_load_formatted", "GL_EXT_shader_integer_mix"]);
    }
    if !version.es && version.number < 430 {
        extensions.extend(["GL_ARB_compute_shader", "GL_ARB_shader_storage_buffer_object"]);
    }
    for name in unit.extensions.iter().map(Token::text) {
        match EQUIVALENTS.iter().find(|(extension, _)| *extension == name) {
            Some((_, equivalents)) => extensions.extend(*equivalents),
            None => drop(extensions.insert(name)),
        }
    }
    let mut text = version_line(version);
    for name in extensions {
        let _ = writeln!(text, "#extension {name} : enable");
    }
    for pragma in unit.pragmas.iter().filter(|pragma| pragma.len() == 1) {
        let _ = writeln!(text, "#pragma {}", pragma[0].text());
    }
    text
}

/// Rewrites what glslang refuses only because SPIR-V has no place for it.
pub(super) fn adapt(unit: &mut TranslationUnit, opengl: bool, files: &Files) -> Result<()> {
    for qualifier in layout_qualifiers(&unit.tokens) {
        let token = &mut unit.tokens[qualifier.start];
        match token.text() {
            "shared" | "packed" if opengl => *token = Token::new("std140", token.origin),
            "local_size_variable" => {
                let message = "the workgroup size is left to the dispatch, and none was given";
                return Err(Error::unsupported(message).at(files.span(token.origin)));
            }
            _ => {}
        }
    }
    if opengl {
        rename_old_texture_functions(&mut unit.tokens);
        // For OpenGL, glslang makes a uniform of it.
        let sizes = unit.tokens.iter_mut().filter(|token| token.is("gl_SubGroupSizeARB"));
        sizes.for_each(|token| *token = Token::new("gl_SubgroupSize", token.origin));
    }
    unit.extensions.retain(|name| !name.is("GL_ARB_bindless_texture"));
    let unsupported = unit.tokens.iter().find_map(|token| match token.text() {
        "subroutine" => Some((token, "subroutines")),
        "bindless_sampler" | "bindless_image" => Some((token, "bindless textures")),
        _ => None,
    });
    if let Some((token, feature)) = unsupported {
        return Err(
            Error::unsupported(format!("{feature} are not supported")).at(files.span(token.origin))
        );
    }
    // On a line of its own, a stray `#` would start a directive.
    match unit.tokens.iter().find(|token| !is_glsl(token)) {
        Some(token) => {
            let message = format!("`{}` cannot appear in GLSL outside a comment", token.text());
            Err(Error::bad(message).at(files.span(token.origin)))
        }
        None => Ok(()),
    }
}

/// `texture2D` and its like left the core profile, but drivers still have them.
fn rename_old_texture_functions(tokens: &mut [Token]) {
    let declares =
        |pair: &[Token]| pair[0].text().ends_with("vec4") && pair[1].text().starts_with("texture");
    let own: Vec<Token> =
        tokens.windows(2).filter(|pair| declares(pair)).map(|pair| pair[1].clone()).collect();
    for at in 1..tokens.len() {
        let name = &tokens[at - 1];
        let rest = name.text().strip_prefix("texture").unwrap_or_default();
        let variant = ["1D", "2D", "3D", "Cube"].iter().find_map(|shape| rest.strip_prefix(shape));
        if let Some(variant @ ("" | "Lod" | "Proj" | "ProjLod")) = variant
            && tokens[at].is("(")
            && !own.iter().any(|own| own.is(name.text()))
        {
            tokens[at - 1] = Token::new(&format!("texture{variant}"), name.origin);
        }
    }
}

fn is_glsl(token: &Token) -> bool {
    let text = token.text();
    text.len() > 1 && text.starts_with('"')
        || text.is_ascii() && !text.starts_with(['#', '\\', '"', '\'', '@', '$', '`', '/'])
        || matches!(text, "/" | "/=")
}

/// Names the stage of a shader that is not a compute shader.
pub(super) fn refuse_other_stages(units: &[TranslationUnit], files: &Files) -> Result<()> {
    let tokens = || units.iter().flat_map(|unit| &unit.tokens);
    if tokens().any(|token| token.text().starts_with("local_size_")) {
        return Ok(());
    }
    let stage = |token: &Token| match token.text() {
        "EmitVertex" => Some("geometry shader"),
        "gl_TessCoord" | "gl_TessLevelOuter" => Some("tessellation shader"),
        "gl_Position" | "gl_VertexID" | "gl_VertexIndex" => Some("vertex shader"),
        "gl_FragCoord" | "gl_FragColor" | "gl_FragDepth" | "discard" | "mainImage" => {
            Some("fragment shader")
        }
        "numthreads" => Some("shader in HLSL, whose name should end in `.hlsl`"),
        _ => None,
    };
    let varying = || units.iter().find_map(|unit| Declarations::new(&unit.tokens).first_output());
    let found = tokens().find_map(|token| Some((token, stage(token)?)));
    match found.or_else(|| Some((varying()?, "vertex or fragment shader"))) {
        Some((token, stage)) => {
            let message = format!("warpscope runs compute shaders, and this is a {stage}");
            Err(Error::bad(message).at(files.span(token.origin)))
        }
        None if tokens().next().is_none() => Err(Error::bad("there is no code in it")),
        None => Ok(()),
    }
}

/// glslang takes C's casts, and crashes on these.
pub(super) fn refuse_casts_to_no_value(units: &[TranslationUnit], files: &Files) -> Result<()> {
    let is_cast = |four: &&[Token]| {
        four[1].is("(")
            && matches!(four[2].text(), "void" | "atomic_uint")
            && four[3].is(")")
            && !four[0].is_callable()
    };
    let Some(cast) = units.iter().flat_map(|unit| unit.tokens.windows(4)).find(is_cast) else {
        return Ok(());
    };
    let message = format!("GLSL has no cast to `{}`", cast[2].text());
    Err(Error::bad(message).at(files.span(cast[2].origin)))
}
