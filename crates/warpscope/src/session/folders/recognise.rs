//! Which of a folder's files are jobs, compute shaders, or shader code of another kind.
//!
//! An extension only says that a file is worth reading, since few of them fix the language or the
//! stage. The code decides, and in doubt a file counts as a compute shader: then the user sees
//! its findings or its error, and is never told "clean" of a shader that was not run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use warpscope_job::{Inputs, Recipe, read_text};
use warpscope_script::is_script;
use warpscope_shader::entry_points;

use super::source::{Included, Source};
use super::walk::identity;

/// What a file's extension says of it.
#[derive(Clone, Copy, PartialEq)]
enum Named {
    /// A compute shader, or a header of one.
    Compute,
    /// A shader of another stage, unless its own code shows otherwise.
    OtherStage,
    /// Shader source of any stage.
    Source,
    /// Shader source, or something else: `.cs` is also C#, `.csh` a shell script and `.fs` F#.
    Ambiguous,
    /// Source in a language that warpscope cannot read.
    Unreadable(&'static str),
    Binary,
    Assembly,
}

const EXTENSIONS: [(&str, Named); 11] = [
    ("comp compute", Named::Compute),
    ("glsl glslc wgsl", Named::Source),
    ("vert frag geom tesc tese mesh task vsh fsh gsh", Named::OtherStage),
    ("rgen rint rahit rchit rmiss rcall", Named::OtherStage),
    ("cs csh shader vs fs gs fx sc", Named::Ambiguous),
    ("hlsl usf", Named::Unreadable("HLSL")),
    ("slang", Named::Unreadable("Slang")),
    ("wesl", Named::Unreadable("WESL")),
    ("metal", Named::Unreadable("Metal")),
    ("spv", Named::Binary),
    ("spvasm", Named::Assembly),
];

/// Each of these is found in compute shaders, and otherwise only in mesh and task shaders.
const GLSL_COMPUTE: [&str; 5] = [
    "local_size_*",
    "gl_GlobalInvocation*",
    "gl_LocalInvocation*",
    "gl_WorkGroup*",
    "gl_NumWorkGroups",
];
const HLSL_COMPUTE: [&str; 4] =
    ["[ numthreads (", "[ NumThreads (", "# pragma kernel", "SV_DispatchThreadID"];
const WGSL_COMPUTE: [&str; 1] = ["@ compute"];
const METAL_COMPUTE: [&str; 2] = ["kernel void", "[ [ kernel"];

const GLSL_MESH: [&str; 2] = ["GL_EXT_mesh_shader", "GL_NV_mesh_shader"];
const GLSL_GRAPHICS: [&str; 13] = [
    "gl_Position",
    "gl_Frag*",
    "gl_Tess*",
    "gl_Launch*",
    "EmitVertex",
    "discard",
    "varying",
    "; in",
    "; out",
    ") out",
    "} out",
    "# include out",
    "rayPayloadInEXT",
];

/// Keywords of C# that neither GLSL nor HLSL has.
const C_SHARP: [&str; 3] = ["public", "internal", "using System"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Content {
    Compute,
    /// A compute shader in this language, which warpscope cannot read.
    Unreadable(&'static str),
    /// A header, or a shader of another stage.
    Other,
}

pub(super) fn is_test(path: &Path) -> bool {
    // Most TOML files are something else. A job with a syntax error must still show it.
    let is_job = |text: String| match text.parse::<toml::Table>() {
        _ if !text.contains("steps") => false,
        Ok(table) => table.get("shaders").is_some_and(toml::Value::is_table),
        Err(_) => text.contains("[shaders") || text.contains("shaders."),
    };
    is_script(path) || Recipe::is_job(path) && read_text(path).is_ok_and(is_job)
}

/// The files that hold shader code, in the given order, each with what it holds.
pub(super) fn recognise(files: Vec<PathBuf>, inputs: &Inputs) -> Vec<(PathBuf, Content)> {
    let mut examined: Vec<_> = files.into_iter().filter_map(|path| examine(path, inputs)).collect();
    let (mut included, mut included_by_compute) = (HashSet::new(), HashSet::new());
    for file in &mut examined {
        if file.content != Content::Other {
            included_by_compute.extend(file.includes.iter().cloned());
        }
        included.extend(file.includes.drain(..));
    }
    let settle = |file: Examined| {
        let is_header = match file.standing {
            Standing::Whole => false,
            Standing::NoVersion => included_by_compute.contains(&identity(&file.path)),
            Standing::NoEntry => included.contains(&identity(&file.path)),
        };
        (file.path, if is_header { Content::Other } else { file.content })
    };
    examined.into_iter().map(settle).collect()
}

struct Examined {
    path: PathBuf,
    /// What it holds if no other file includes it.
    content: Content,
    standing: Standing,
    includes: Vec<PathBuf>,
}

/// Whether a file could be a shader by itself.
enum Standing {
    Whole,
    /// GLSL with `main` but no `#version`. It may be the body that several variants share.
    NoVersion,
    /// GLSL with no `main`.
    NoEntry,
}

/// `None` for a file that is no shader code.
fn examine(path: PathBuf, inputs: &Inputs) -> Option<Examined> {
    let named = named(&path)?;
    let whole = |path, content| {
        Some(Examined { path, content, standing: Standing::Whole, includes: Vec::new() })
    };
    let compute_if = |is_compute| if is_compute { Content::Compute } else { Content::Other };
    if named == Named::Binary {
        let entries = entry_points(&path, &inputs.shader_options());
        return whole(path, compute_if(!entries.is_ok_and(|entries| entries.is_empty())));
    }
    let Ok(text) = read_text(&path) else {
        // Opening it will show the error.
        return whole(path, Content::Compute).filter(|_| named != Named::Ambiguous);
    };
    if named == Named::Assembly {
        return whole(path, compute_if(text.contains("GLCompute")));
    }
    let source = Source::new(&text);
    if named == Named::Ambiguous && source.has(&C_SHARP) {
        return None;
    }
    let included = source.included(&path, &inputs.include);
    let (content, standing) = examine_source(named, &source, &included)?;
    let includes = included.files.into_iter().map(|(file, _)| file).collect();
    Some(Examined { path, content, standing, includes })
}

fn examine_source(named: Named, own: &Source, included: &Included) -> Option<(Content, Standing)> {
    let anywhere = |phrases: &[&str]| {
        own.has(phrases) || included.files.iter().any(|(_, source)| source.has(phrases))
    };
    if let Named::Unreadable(language) = named {
        let is_compute =
            anywhere(&HLSL_COMPUTE) || own.has(&WGSL_COMPUTE) || own.has(&METAL_COMPUTE);
        let content = if is_compute { Content::Unreadable(language) } else { Content::Other };
        return Some((content, Standing::Whole));
    }
    if own.has(&WGSL_COMPUTE) {
        return Some((Content::Compute, Standing::Whole));
    }
    let has_version = own.has(&["# version"]);
    if !has_version && anywhere(&HLSL_COMPUTE) {
        return Some((Content::Unreadable("HLSL"), Standing::Whole));
    }
    let has_main = anywhere(&["void main"]);
    if named == Named::Ambiguous && !has_version && !has_main {
        return None;
    }
    // A header that all stages share may have code for compute shaders under an `#if`.
    let is_graphics = named == Named::OtherStage || own.has(&GLSL_GRAPHICS);
    let may_be_compute =
        own.has(&GLSL_COMPUTE) || (anywhere(&GLSL_COMPUTE) || included.is_partial) && !is_graphics;
    let may_have_main = has_main || has_version && included.is_partial;
    let is_compute =
        named == Named::Compute || may_be_compute && may_have_main && !anywhere(&GLSL_MESH);
    let standing = match (has_main, has_version) {
        (true, true) => Standing::Whole,
        (true, false) => Standing::NoVersion,
        (false, _) => Standing::NoEntry,
    };
    Some((if is_compute { Content::Compute } else { Content::Other }, standing))
}

fn named(path: &Path) -> Option<Named> {
    let by_extension = |path: &Path| {
        let extension = path.extension()?.to_str()?.to_lowercase();
        let lists = |(list, _): &&(&str, Named)| list.split(' ').any(|known| known == extension);
        EXTENSIONS.iter().find(lists).map(|(_, named)| *named)
    };
    // As in `blur.comp.glsl`, where the first extension is the stage.
    let stage = path.file_stem().and_then(|stem| by_extension(Path::new(stem)));
    match by_extension(path)? {
        Named::Source if matches!(stage, Some(Named::Compute | Named::OtherStage)) => stage,
        named => Some(named),
    }
}
