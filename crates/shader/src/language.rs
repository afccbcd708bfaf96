//! The table of languages. A new one is a folder with its front end, and a row here.

use std::path::Path;

use crate::error::Result;
use crate::recognise::{Classification, ScannedFile, TokenScan};
use crate::{Options, Shader, assemble, glsl, hlsl, wgsl};

/// A language of source text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Glsl,
    /// With WESL's and naga_oil's additions.
    Wgsl,
    Hlsl,
    /// HLSL in a `.compute` file, with Unity's pragmas.
    Unity,
    Slang,
    SpirvAssembly,
}

/// A file's path as reports show it, and its text.
#[derive(Clone, Copy)]
pub(crate) struct SourceText<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub language: Language,
}

/// What an extension says of a file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExtensionHint {
    /// The extension fixes the language. For the other hints, the file's code decides it.
    Language,
    /// It is a compute shader, or a header of one.
    Compute,
    /// It is a shader of another stage, unless its own code shows otherwise.
    OtherStage,
    AnyStage,
    /// It may be no shader at all: `.cs` is also C#, `.csh` a shell script and `.fs` F#.
    Ambiguous,
}

/// How one language is recognised and compiled.
pub(crate) struct FrontEnd {
    language: Language,
    /// Lists of extensions, separated by spaces, each with what it says of a file.
    extensions: &'static [(ExtensionHint, &'static str)],
    /// Phrases, as [`TokenScan::has`] takes them, that only this language has.
    pub marks: &'static [&'static str],
    /// Whether a file in a folder is a compute shader. `None` if it is no shader code.
    pub classify: fn(&ScannedFile) -> Option<Classification>,
    pub entry_points: fn(SourceText, &Options) -> Result<Vec<String>>,
    pub compile: fn(SourceText, &Options) -> Result<Shader>,
}

const HLSL: FrontEnd = FrontEnd {
    language: Language::Hlsl,
    extensions: &[(ExtensionHint::Language, "hlsl usf")],
    marks: &["[ numthreads (", "[ NumThreads (", "SV_DispatchThreadID"],
    classify: hlsl::classify,
    entry_points: hlsl::entry_points,
    compile: hlsl::compile,
};

/// In the order in which their marks are looked for.
static LANGUAGES: [FrontEnd; 6] = [
    FrontEnd {
        language: Language::SpirvAssembly,
        extensions: &[(ExtensionHint::Language, "spvasm")],
        marks: &["OpCapability", "OpMemoryModel"],
        classify: |file| Some(Classification::compute_if(file.source.text.contains("GLCompute"))),
        entry_points: assemble::entry_points,
        compile: assemble::compile,
    },
    FrontEnd {
        language: Language::Glsl,
        extensions: &[
            (ExtensionHint::Compute, "comp"),
            (ExtensionHint::AnyStage, "glsl glslc"),
            (ExtensionHint::OtherStage, "vert frag geom tesc tese mesh task vsh fsh gsh"),
            (ExtensionHint::OtherStage, "rgen rint rahit rchit rmiss rcall"),
            (ExtensionHint::Ambiguous, "cs csh shader vs fs gs fx sc"),
        ],
        marks: &["# version", "layout ( local_size_*"],
        classify: glsl::classify,
        entry_points: |_, _| Ok(vec!["main".to_owned()]),
        compile: |source, options| {
            glsl::compile(source.name, &[(source.name, source.text)], options)
        },
    },
    FrontEnd {
        language: Language::Wgsl,
        extensions: &[(ExtensionHint::Language, "wgsl wesl")],
        marks: &["@ compute", "@ workgroup_size"],
        classify: |file| Some(Classification::compute_if(file.own.has(&["@ compute"]))),
        entry_points: wgsl::entry_points,
        compile: wgsl::compile,
    },
    FrontEnd {
        language: Language::Unity,
        extensions: &[(ExtensionHint::Compute, "compute")],
        marks: &["# pragma kernel"],
        ..HLSL
    },
    HLSL,
    FrontEnd {
        language: Language::Slang,
        extensions: &[(ExtensionHint::Language, "slang")],
        ..HLSL
    },
];

/// A language of kernels that warpscope does not read.
pub(crate) struct ForeignLanguage {
    pub name: &'static str,
    extension: &'static str,
    /// What makes a file in a folder count as an unchecked compute shader.
    pub marks: &'static [&'static str],
}

static FOREIGN: [ForeignLanguage; 3] = [
    ForeignLanguage { name: "Metal", extension: "metal", marks: &["kernel void", "[ [ kernel"] },
    ForeignLanguage { name: "OpenCL C", extension: "cl", marks: &[] },
    ForeignLanguage { name: "CUDA", extension: "cu", marks: &[] },
];

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn by_extension(path: &Path) -> Option<(Language, ExtensionHint)> {
    let extension = extension(path);
    LANGUAGES.iter().find_map(|front_end| {
        let mut lists = front_end.extensions.iter();
        let (hint, _) = lists.find(|(_, list)| list.split(' ').any(|known| known == extension))?;
        Some((front_end.language, *hint))
    })
}

pub(crate) fn hint(path: &Path) -> Option<ExtensionHint> {
    // As in `blur.comp.glsl`, where the first extension is the stage.
    let stage = path.file_stem().and_then(|stem| by_extension(Path::new(stem)));
    match (by_extension(path)?.1, stage) {
        (
            ExtensionHint::AnyStage,
            Some((_, stage @ (ExtensionHint::Compute | ExtensionHint::OtherStage))),
        ) => Some(stage),
        (hint, _) => Some(hint),
    }
}

pub(crate) fn foreign(path: &Path) -> Option<&'static ForeignLanguage> {
    FOREIGN.iter().find(|foreign| foreign.extension == extension(path))
}

pub(crate) fn is_named_as_binary(path: &Path) -> bool {
    extension(path) == "spv"
}

/// Whether a file's name is one that shaders have.
pub fn is_named_as_shader(path: &Path) -> bool {
    is_named_as_binary(path) || by_extension(path).is_some()
}

impl Language {
    /// The first of these decides: an extension that belongs to one language, the file's own code,
    /// the code that it includes, and any other extension. If none does, it is GLSL.
    pub(crate) fn of(path: &Path, own: &TokenScan, options: &Options) -> Self {
        let named = by_extension(path);
        if let Some((language, ExtensionHint::Language)) = named {
            return language;
        }
        let marked =
            |scan: &TokenScan| LANGUAGES.iter().find(|front_end| scan.has(front_end.marks));
        let by_includes = || {
            let included = own.included(path, &options.include_dirs);
            included.files.iter().find_map(|(_, scan)| marked(scan))
        };
        let by_code = marked(own).or_else(by_includes).map(|front_end| front_end.language);
        by_code.or(named.map(|(language, _)| language)).unwrap_or(Self::Glsl)
    }

    pub(crate) fn front_end(self) -> &'static FrontEnd {
        LANGUAGES
            .iter()
            .find(|front_end| front_end.language == self)
            .expect("each language has a row")
    }
}
