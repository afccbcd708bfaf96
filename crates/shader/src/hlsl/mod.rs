//! HLSL, Unity's `.compute` files and Slang to SPIR-V, through the program `slangc`.
//!
//! slangc is given the preprocessed shader, so that `-D` and findings work as they do for GLSL,
//! and so that what it lacks of Direct3D can be rewritten first.

mod debug_lines;
mod edits;
mod includes;
mod interface;
mod repairs;
mod slangc;
mod spans;
mod statics;
mod truncation;
mod unity;

use std::ops::Range;

use self::slangc::SlangcInput;
use crate::compile::{CompilerOutput, finish};
use crate::error::{Error, Result};
use crate::language::{ExtensionHint, SourceText};
use crate::lexer::{Token, list_items, pair_brackets};
use crate::preprocess::{Environment, TranslationUnit, condition, preprocess};
use crate::recognise::{Classification, ScannedFile};
use crate::text::Files;
use crate::{Api, Dialect, Language, Options, Shader, limits};

/// A function with `[numthreads]`, as indices of tokens.
#[derive(Clone, Copy)]
struct ComputeFunction {
    name: usize,
    /// The bracket after `numthreads`. Slang allows `[shader("compute")]` alone.
    size: Option<usize>,
    /// The bracket after `WaveSize`.
    wave_size: Option<usize>,
}

impl ComputeFunction {
    /// The tokens of its size along each axis.
    fn axes(self, tokens: &[Token]) -> Vec<Range<usize>> {
        self.size.map_or(Vec::new(), |opening| list_items(tokens, &pair_brackets(tokens), opening))
    }
}

/// A file is a compute shader if its own text has `[numthreads]`, even under an inactive `#if`.
/// In an included header it counts only if it is active, since all stages may share that header.
pub(crate) fn classify(file: &ScannedFile) -> Option<Classification> {
    const MESH: [&str; 2] = ["outputtopology", "DispatchMesh"];
    let marks = Language::Hlsl.front_end().marks;
    let has_entry = || match entry_points(file.source, file.options) {
        Ok(names) => !names.is_empty(),
        Err(_) => file.has(marks) && !file.has(&MESH),
    };
    let is_evident =
        file.hint == ExtensionHint::Compute || file.own.has(marks) && !file.own.has(&MESH);
    Some(Classification::compute_if(is_evident || has_entry()))
}

pub(crate) fn entry_points(source: SourceText, options: &Options) -> Result<Vec<String>> {
    let kernels = unity::Pragmas::of(source)?.kernels();
    if !kernels.is_empty() {
        return Ok(kernels);
    }
    let tokens = read(source, &options.defines, options)?.1.tokens;
    Ok(entries(&tokens).iter().map(|entry| tokens[entry.name].text().to_owned()).collect())
}

pub(crate) fn compile(source: SourceText, options: &Options) -> Result<Shader> {
    let names = entry_points(source, options)?;
    if names.is_empty() {
        let message = "warpscope runs compute shaders, and no function here has `[numthreads]`";
        return Err(Error::bad(message));
    }
    let name =
        &names[options.choose_entry(&names.iter().map(String::as_str).collect::<Vec<_>>())?];
    let mut defines = options.defines.clone();
    let mut notes = unity::Pragmas::of(source)?.add_macros(name, &mut defines);
    let (mut files, mut unit) = read(source, &defines, options)?;
    if let Some(size) = options.workgroup_size {
        defines.extend(edits::size_macros(&unit.tokens, find(&unit, name)?, size, &files)?);
        (files, unit) = read(source, &defines, options)?;
        let entry = find(&unit, name)?;
        edits::resize(&mut unit.tokens, entry, size)?;
    }
    let subgroup_size = wave_size(&unit.tokens, find(&unit, name)?, &mut notes);
    notes.extend(unit.notes_on_overridden(&options.defines));
    let dialect = dialect(source.language, &unit.tokens, options.api);
    let tokens = edits::adapt(unit, source.language);
    let request = SlangcInput { source, entry: name, dialect, defines: &defines, options };
    let (words, texts) = slangc::compile(&request, tokens, &mut files, &mut notes)?;
    let mut words = interface::tidy(&words)?;
    if options.keeps_variables {
        words = debug_lines::simplify(&words)?;
    }
    if source.language != Language::Slang {
        words = statics::zero(&words)?;
    }
    let locator = spans::StatementLocator::new(&words, texts, &mut files)?;
    let compiled = CompilerOutput {
        name: source.name,
        words: &words,
        dialect,
        files: &files,
        locate: &mut |instruction, line| locator.locate(instruction, line),
    };
    let mut shader = Shader { notes, ..finish(compiled, options)? };
    shader.reflection.subgroup_size = subgroup_size;
    Ok(shader)
}

/// slangc leaves `[WaveSize(N)]` and `[WaveSize(LEAST, MOST, PREFERRED)]` out of its SPIR-V.
fn wave_size(tokens: &[Token], function: ComputeFunction, notes: &mut Vec<String>) -> Option<u32> {
    let items = list_items(tokens, &pair_brackets(tokens), function.wave_size?);
    let value = |item: Range<usize>| u32::try_from(condition::evaluate(&tokens[item]).ok()?).ok();
    let sizes: Vec<u32> = items.into_iter().map(value).collect::<Option<_>>()?;
    let size = *sizes.get(2).or(sizes.first()).filter(|&&size| size > 0)?;
    if sizes.len() > 1 {
        notes.push(format!("of the sizes that `[WaveSize]` allows, only {size} was run"));
    }
    Some(size)
}

fn read(
    source: SourceText,
    defines: &[(String, String)],
    options: &Options,
) -> Result<(Files, TranslationUnit)> {
    let mut files = Files::for_compiling(options);
    let root = files.add(source.name.to_owned(), Some(source.text.to_owned()));
    let predefined = predefined(source.language, options.api).into_iter();
    let predefined = predefined.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let environment = Environment {
        defines: &predefined.chain(defines.iter().cloned()).collect::<Vec<_>>(),
        include_dirs: &options.include_dirs,
        prepend: &options.prepend,
        locate: &includes::locate,
        predefines: &|_, _| false,
    };
    let unit = preprocess(&mut files, root, &environment)?;
    limits::check_shape(&unit.tokens, &files)?;
    Ok((files, unit))
}

/// The macros that the language's usual compiler defines.
fn predefined(language: Language, api: Option<Api>) -> Vec<(&'static str, &'static str)> {
    let own: &[_] = match language {
        Language::Slang => &[("__SLANG__", "1"), ("__SLANG_COMPILER__", "1")],
        Language::Unity => &unity::MACROS,
        _ => &[
            ("__HLSL_VERSION", "2021"),
            ("__SHADER_TARGET_MAJOR", "6"),
            ("__SHADER_TARGET_MINOR", "6"),
        ],
    };
    own.iter().copied().chain((api == Some(Api::Vulkan)).then_some(("__spirv__", "1"))).collect()
}

/// HLSL is for Direct3D unless it has `[[vk::...]]`, and Slang for Vulkan unless it has registers.
fn dialect(language: Language, tokens: &[Token], api: Option<Api>) -> Dialect {
    let has = |first: &str, second: &str| {
        tokens.windows(2).any(|pair| pair[0].is(first) && pair[1].is(second))
    };
    match api {
        Some(api) if !api.is_direct3d() => Dialect::VulkanHlsl,
        _ if language == Language::Unity => Dialect::UnityHlsl,
        None if has("vk", "::") => Dialect::VulkanHlsl,
        None if language == Language::Slang && !has(":", "register") => Dialect::VulkanHlsl,
        _ => Dialect::Hlsl,
    }
}

fn find(unit: &TranslationUnit, name: &str) -> Result<ComputeFunction> {
    let found = entries(&unit.tokens).into_iter().find(|entry| unit.tokens[entry.name].is(name));
    found.ok_or_else(|| Error::bad(format!("there is no function `{name}` with `[numthreads]`")))
}

/// The `void` functions with `[numthreads]`, other than mesh and amplification shaders.
fn entries(tokens: &[Token]) -> Vec<ComputeFunction> {
    const OTHER_STAGES: [&str; 4] = ["outputtopology", "\"mesh\"", "\"amplification\"", "\"node\""];
    let partners = pair_brackets(tokens);
    let (mut entries, mut attributes, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(token) = tokens.get(at) {
        let end = partners[at].max(at);
        if token.is("[") {
            attributes.extend(at..end);
        } else if token.is("(") {
            let attributes = std::mem::take(&mut attributes);
            let find = |word: &str| {
                attributes.iter().find(|&&index| tokens[index].text().eq_ignore_ascii_case(word))
            };
            let arguments = |word| find(word).map(|at| at + 1).filter(|&at| tokens[at].is("("));
            // `func` is Slang's other way to declare a function.
            let is_void = at > 1 && matches!(tokens[at - 2].text(), "void" | "func");
            let (size, wave_size) = (arguments("numthreads"), arguments("WaveSize"));
            let body = (end..tokens.len()).find(|&at| matches!(tokens[at].text(), "{" | ";"));
            let body = body.map_or(&[][..], |at| &tokens[at..partners[at].max(at)]);
            let is_compute = is_void
                && (size.is_some() || find("\"compute\"").is_some())
                && OTHER_STAGES.iter().all(|word| find(word).is_none())
                && !body.iter().any(|token| token.is("DispatchMesh"));
            entries.extend(is_compute.then(|| ComputeFunction { name: at - 1, size, wave_size }));
        }
        at = end + 1;
    }
    entries
}
