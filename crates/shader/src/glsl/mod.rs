//! GLSL to SPIR-V, through glslang.
//!
//! glslang reports lines but no columns, so it is given the preprocessed shader with one token on
//! each line. A line number in its output is then a token, which knows where it was written.

#[cfg(target_os = "linux")]
mod child;
#[cfg(target_os = "linux")]
mod crash;
mod declarations;
mod dialect;
mod glslang;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod lifetimes;
mod log;
mod recognise;
mod resize;
mod spans;
mod uses;
mod version_440;

use std::cell::Cell;
use std::fmt::Write;

use self::declarations::Declarations;
use self::glslang::GlslangTarget;
pub(crate) use self::recognise::classify;
pub use self::uses::StaticUses;
use crate::compile::{CompilerOutput, finish};
use crate::error::{Error, Result};
use crate::lexer::Token;
use crate::preprocess::{Environment, GlslVersion, TranslationUnit, condition, preprocess};
use crate::text::{FileId, Files};
use crate::{Api, Dialect, Options, Shader, limits};

const DEFAULT_MINOR: u8 = 3;
/// Before SPIR-V 1.4, glslang copies an array between layouts with code for each element.
const WHOLE_COPIES_MINOR: u8 = 4;
const NEWEST_MINOR: u8 = 6;

/// A module, or glslang's log.
type Generated = std::result::Result<Vec<u32>, String>;

/// Compiles shader objects, each a path and its text, and links them.
pub(crate) fn compile(name: &str, sources: &[(&str, &str)], options: &Options) -> Result<Shader> {
    let read = |api| PreprocessedProgram::read(sources, api, options);
    if let Some(api) = options.api {
        return read(Some(api))?.compile(name, options);
    }
    let mut program = read(None).or_else(|error| read(Some(Api::Vulkan)).map_err(|_| error))?;
    let [likely, other] = dialect::likely_apis(&program.units);
    let is_certain = dialect::is_only_for_vulkan(&program.units);
    program.opengl = likely == Api::OpenGl;
    let program = if program.guessed { read(Some(likely)) } else { Ok(program) };
    let compiled = program.and_then(|program| program.compile(name, options));
    compiled.or_else(|error| {
        let second = read(Some(other)).and_then(|program| program.compile(name, options));
        second.map_err(
            |second| if !is_certain && is_further(&second, &error) { second } else { error },
        )
    })
}

/// The API under which a compiler gets further through a file is the one that the file is for.
fn is_further(error: &Error, than: &Error) -> bool {
    let places = error.span.as_ref().zip(than.span.as_ref());
    !than.is_unsupported()
        && !error.message.contains("Vulkan")
        && places
            .is_some_and(|(own, other)| own.file.path == other.file.path && own.line > other.line)
}

/// Preprocessed shader objects.
struct PreprocessedProgram {
    files: Files,
    units: Vec<TranslationUnit>,
    opengl: bool,
    /// Whether the source tested a macro that depends on the API before the API was known.
    guessed: bool,
}

impl PreprocessedProgram {
    fn read(sources: &[(&str, &str)], api: Option<Api>, options: &Options) -> Result<Self> {
        let mut files = Files::for_compiling(options);
        let roots: Vec<FileId> = sources
            .iter()
            .map(|(path, text)| files.add((*path).to_owned(), Some((*text).to_owned())))
            .collect();
        let opengl = api.is_none_or(|api| api == Api::OpenGl);
        let guessed = Cell::new(false);
        let predefines = |name: &str, version: GlslVersion| match api {
            Some(_) => dialect::context_defines(name, options)
                .unwrap_or_else(|| dialect::predefines(name, version, target(opengl, options))),
            None => {
                guessed.set(true);
                name != "VULKAN" && (name != "GL_ES" || version.es)
            }
        };
        let read =
            |files: &mut Files, defines: &[(String, String)]| -> Result<Vec<TranslationUnit>> {
                let environment = Environment {
                    defines,
                    include_dirs: &options.include_dirs,
                    prepend: &options.prepend,
                    locate: &|_, _| None,
                    predefines: &predefines,
                };
                roots.iter().map(|&root| preprocess(files, root, &environment)).collect()
            };
        let mut units = read(&mut files, &options.defines)?;
        if let Some(size) = options.workgroup_size {
            let mut defines = options.defines.clone();
            defines.extend(resize::macros(&units, &files, size)?);
            units = read(&mut files, &defines)?;
            units.iter_mut().try_for_each(|unit| resize::literals(&mut unit.tokens, size))?;
        }
        units.iter().try_for_each(|unit| limits::check_shape(&unit.tokens, &files))?;
        Ok(Self { files, units, opengl, guessed: guessed.get() })
    }

    fn compile(mut self, name: &str, options: &Options) -> Result<Shader> {
        dialect::refuse_other_stages(&self.units, &self.files)?;
        dialect::refuse_casts_to_no_value(&self.units, &self.files)?;
        for unit in &mut self.units {
            dialect::adapt(unit, self.opengl, &self.files)?;
            version_440::drop_empty_declarations(&mut unit.tokens);
            lifetimes::add_markers(&mut unit.tokens);
        }
        let notes = self.notes(options);
        let tokens: Vec<Token> = self.units.iter().flat_map(|unit| &unit.tokens).cloned().collect();
        let words = self
            .generate(options)
            .map_err(|log| log::error(&log, &tokens, self.opengl, &self.files))?;
        let mut locator = spans::ExpressionLocator::new(&tokens, &words)?;
        let compiled = CompilerOutput {
            name,
            words: &words,
            dialect: if self.opengl { Dialect::OpenGlGlsl } else { Dialect::VulkanGlsl },
            files: &self.files,
            locate: &mut |instruction, [_, line, _]| locator.locate(instruction, line as usize),
        };
        let mut shader = finish(compiled, options)?;
        Declarations::new(&tokens).forget_invented_numbers(&mut shader.reflection);
        shader.declarations = lifetimes::declarations(&tokens, &words)?;
        shader.notes = notes;
        Ok(shader)
    }

    fn notes(&self, options: &Options) -> Vec<String> {
        let mut notes = Vec::new();
        if self.units.iter().any(|unit| unit.version.is_none()) {
            notes.push(format!(
                "there is no `#version`, so {} was assumed",
                GlslVersion::DEFAULT.number
            ));
        }
        notes.extend(self.units.iter().flat_map(|unit| unit.notes_on_overridden(&options.defines)));
        notes
    }

    /// Compiles as the newest GLSL, because drivers offer its features to older versions too, and
    /// failing that as the declared one, in case a name in the shader has since become a keyword.
    fn generate(&self, options: &Options) -> Generated {
        if let Some(words) = self.generate_as_440(options) {
            return Ok(words);
        }
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        heap::make_room();
        self.generate_as(GlslVersion::newest, options).or_else(|log| {
            let mut declared = self.units.iter().filter_map(|unit| unit.version);
            if declared.all(|version| version == version.newest()) {
                return Err(log);
            }
            self.generate_as(GlslVersion::with_compute, options).map_err(|_| log)
        })
    }

    fn generate_as_440(&self, options: &Options) -> Option<Vec<u32>> {
        if !self.units.iter().all(version_440::is_worth_trying) {
            return None;
        }
        self.generate_as(version_440::version, options)
            .ok()
            .filter(|words| version_440::is_exact(words))
    }

    fn generate_as(&self, version: fn(GlslVersion) -> GlslVersion, options: &Options) -> Generated {
        let sources = self.render(version);
        let mut target = target(self.opengl, options);
        if self.may_have_huge_arrays() {
            target.minor = target.minor.max(WHOLE_COPIES_MINOR);
        }
        match glslang::compile(&sources, target) {
            // glslang does not always say that the version is at fault.
            Err(_) if options.spirv_version.is_none() => {
                glslang::compile(&sources, GlslangTarget { minor: NEWEST_MINOR, ..target })
            }
            result => result,
        }
    }

    fn may_have_huge_arrays(&self) -> bool {
        let is_large =
            |token: &Token| condition::integer(token.text()).is_some_and(|n| n >= 1 << 14);
        let is_huge_length = |three: &[Token]| {
            matches!(three[0].text(), "[" | "=") && (is_large(&three[1]) || three[2].is("<<"))
        };
        self.units.iter().any(|unit| unit.tokens.windows(3).any(is_huge_length))
    }

    /// Token `n` of all the units, counting from 0, is on line `n + FIRST_LINE`.
    fn render(&self, version: fn(GlslVersion) -> GlslVersion) -> Vec<String> {
        let mut line = FIRST_LINE;
        let render = |unit: &TranslationUnit| {
            let version = version(unit.version.unwrap_or(GlslVersion::DEFAULT));
            let mut text = dialect::header(unit, version);
            let _ = writeln!(text, "#line {line}");
            for token in &unit.tokens {
                text.push_str(token.text());
                text.push('\n');
            }
            line += unit.tokens.len();
            text
        };
        self.units.iter().map(render).collect()
    }
}

/// The line number of the first token. It is above that of any line in the generated header.
const FIRST_LINE: usize = 10_000;

fn target(opengl: bool, options: &Options) -> GlslangTarget {
    GlslangTarget { opengl, minor: options.spirv_version.map_or(DEFAULT_MINOR, |(_, minor)| minor) }
}
