//! The ways in: a file of any kind, source text, and a binary.

use std::path::Path;

use ::spirv::Op;

use crate::error::{Error, Result};
use crate::language::{self, ForeignLanguage, SourceText};
use crate::recognise::TokenScan;
use crate::spirv::{HEADER_WORDS, Instruction, decode};
use crate::text::{self, Files, SourceRange};
use crate::{Dialect, Language, Options, Shader, SourceMap};
use crate::{binary, glsl, limits, reflect, specialise};

/// Compiles a file in any [`Language`], or reads SPIR-V. The contents decide where the name does not.
pub fn compile_file(path: &Path, options: &Options) -> Result<Shader> {
    let name = path.display().to_string();
    let shader = read(path, options).and_then(|contents| match contents {
        FileContents::SourceText(language, text) => compile(&name, &text, language, options),
        FileContents::Binary(words) => binary::load(&name, &words, options),
    });
    shader.map_err(|error| error.in_shader(&name))
}

/// The names of a file's compute entry points. GLSL always has `main`.
pub fn entry_points(path: &Path, options: &Options) -> Result<Vec<String>> {
    let name = path.display().to_string();
    let names = read(path, options).and_then(|contents| match contents {
        FileContents::SourceText(language, text) => with_source(&name, &text, language, |source| {
            (language.front_end().entry_points)(source, options)
        }),
        FileContents::Binary(words) => binary::entry_points(&words),
    });
    names.map_err(|error| error.in_shader(&name))
}

enum FileContents {
    SourceText(Language, String),
    Binary(Vec<u32>),
}

fn read(path: &Path, options: &Options) -> Result<FileContents> {
    let bytes = text::read(path).map_err(|why| Error::bad(format!("cannot read it: {why}")))?;
    if language::is_named_as_binary(path) || binary::has_magic(&bytes) {
        return binary::words(&bytes).map(FileContents::Binary);
    }
    if let Some(ForeignLanguage { name, .. }) = language::foreign(path) {
        let message = format!("warpscope cannot read {name}; compile this to SPIR-V first");
        return Err(Error::bad(message));
    }
    let text = text::normalise(&text::decode_text(&bytes))?;
    Ok(FileContents::SourceText(Language::of(path, &TokenScan::new(&text), options), text))
}

fn with_source<T: Send>(
    name: &str,
    text: &str,
    language: Language,
    work: impl FnOnce(SourceText) -> Result<T> + Send,
) -> Result<T> {
    limits::on_large_stack(|| work(SourceText { name, text: &text::normalise(text)?, language }))
}

/// Compiles text. `name` is what reports call it, and the path that includes are relative to.
pub fn compile(name: &str, text: &str, language: Language, options: &Options) -> Result<Shader> {
    with_source(name, text, language, |source| (language.front_end().compile)(source, options))
        .map_err(|error| error.in_shader(name))
}

/// Compiles and links the shader objects of an OpenGL program, each a name and its text.
pub fn link_glsl(name: &str, sources: &[(&str, &str)], options: &Options) -> Result<Shader> {
    let link = || {
        let texts = sources.iter().map(|(_, text)| text::normalise(text));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let sources = sources.iter().zip(&texts).map(|(&(path, _), text)| (path, text.as_str()));
        glsl::compile(name, &sources.collect::<Vec<_>>(), options)
    };
    limits::on_large_stack(link).map_err(|error| error.in_shader(name))
}

/// Reads a binary in either byte order.
pub fn from_spirv(name: &str, bytes: &[u8], options: &Options) -> Result<Shader> {
    let shader = binary::words(bytes).and_then(|words| binary::load(name, &words, options));
    shader.map_err(|error| error.in_shader(name))
}

/// The operands of an `OpLine`: the id of a file's name, a line and a column.
pub(crate) type DebugLine = [u32; 3];

/// What a compiler made of source. Its `OpLine`s are keys that only `locate` understands.
pub(crate) struct CompilerOutput<'a> {
    pub name: &'a str,
    pub words: &'a [u32],
    pub dialect: Dialect,
    pub files: &'a Files,
    pub locate: &'a mut dyn FnMut(&Instruction, DebugLine) -> Option<SourceRange>,
}

/// Specialises a compiler's output, and replaces its debug instructions with a source map.
pub(crate) fn finish(compiled: CompilerOutput, options: &Options) -> Result<Shader> {
    let mut specialised = specialise::specialise(compiled.words, options)?;
    let mut words = specialised.words[..HEADER_WORDS].to_vec();
    let (mut spans, mut line, mut previous) = (Vec::new(), None, None);
    for instruction in decode(&specialised.words)? {
        match (instruction.op, instruction.operands) {
            (Op::Line, &[file, number, column]) => line = Some([file, number, column]),
            (Op::NoLine, _) => line = None,
            (Op::Source | Op::SourceContinued | Op::ModuleProcessed, _) => {}
            (op, operands) => {
                let origin = line.and_then(|line| (compiled.locate)(&instruction, line));
                if std::mem::replace(&mut previous, origin) != origin {
                    spans.push((words.len() as u32, origin.map(|at| compiled.files.span(at))));
                }
                words.extend(&specialised.words[instruction.word as usize..][..=operands.len()]);
                line = line.filter(|_| op != Op::FunctionEnd);
            }
        }
    }
    specialised.words = words;
    let sources = SourceMap { files: compiled.files.all(), spans };
    reflect::shader(compiled.name, specialised, compiled.dialect, sources)
}
