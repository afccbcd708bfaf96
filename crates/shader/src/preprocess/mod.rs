//! The preprocessor of GLSL, HLSL and Slang.
//!
//! Their compilers have their own, but the output no longer says where each token was written,
//! and nothing bounds the memory that macros take.

pub(crate) mod condition;
mod macros;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::macros::{Macro, Macros};
use crate::error::{Error, Result};
use crate::lexer::{Token, tokenize};
use crate::text::{self, FileId, Files};
use crate::{Language, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GlslVersion {
    pub number: u32,
    pub es: bool,
}

impl GlslVersion {
    pub const DEFAULT: Self = Self { number: 460, es: false };

    pub fn newest(self) -> Self {
        Self { number: if self.es { 320 } else { 460 }, ..self }
    }

    /// The nearest version in which glslang has compute shaders.
    pub fn with_compute(self) -> Self {
        Self { number: self.number.max(if self.es { 310 } else { 420 }), ..self }
    }
}

/// One shader object with its directives carried out.
#[derive(Default)]
pub(crate) struct TranslationUnit {
    pub version: Option<GlslVersion>,
    /// The names of the extensions that it turns on.
    pub extensions: Vec<Token>,
    /// What follows each `#pragma`.
    pub pragmas: Vec<Vec<Token>>,
    /// What follows Slang's `#language`.
    pub language: Option<String>,
    pub tokens: Vec<Token>,
    /// The caller's macros that the source also defines.
    pub overridden: Vec<String>,
}

impl TranslationUnit {
    pub fn notes_on_overridden(&self, defines: &[(String, String)]) -> Vec<String> {
        let overridden = defines.iter().filter(|(name, _)| self.overridden.contains(name));
        let note = |(name, value): &(_, _)| {
            format!("`{name}` is {value} as given, not what the source defines")
        };
        overridden.map(note).collect()
    }
}

/// What the preprocessor knows besides the source.
pub(crate) struct Environment<'a> {
    pub defines: &'a [(String, String)],
    pub include_dirs: &'a [PathBuf],
    /// Files to read before the shader's own.
    pub prepend: &'a [PathBuf],
    /// The file that an include's name means, seen from a folder, if it is not simply there.
    pub locate: &'a dyn Fn(&Path, &str) -> Option<PathBuf>,
    /// Whether the implementation defines a name such as `GL_ES` or an extension's.
    pub predefines: &'a dyn Fn(&str, GlslVersion) -> bool,
}

pub(crate) fn preprocess(
    files: &mut Files,
    file: FileId,
    environment: &Environment,
) -> Result<TranslationUnit> {
    let mut preprocessor = Preprocessor {
        files,
        environment,
        macros: Macros::default(),
        unit: TranslationUnit::default(),
        unexpanded: Vec::new(),
        included: FxHashMap::default(),
        open: Vec::new(),
        once: FxHashSet::default(),
        tokens_read: 0,
        includes: 0,
    };
    preprocessor.define_number("__FILE__", 0);
    preprocessor.define_number("__VERSION__", GlslVersion::DEFAULT.number);
    preprocessor.define_callers_macros()?;
    if let Ok(path) = Path::new(preprocessor.files.path(file)).canonicalize() {
        preprocessor.included.insert(path, file);
    }
    for path in environment.prepend {
        let prepended = preprocessor.open_file(path)?;
        if prepended != file {
            preprocessor.file(prepended)?;
        }
    }
    preprocessor.file(file)?;
    preprocessor.flush()?;
    Ok(preprocessor.unit)
}

struct Preprocessor<'a> {
    files: &'a mut Files,
    environment: &'a Environment<'a>,
    macros: Macros,
    unit: TranslationUnit,
    /// Tokens that await expansion until the next directive other than a conditional, because a
    /// macro's arguments may span an `#if`.
    unexpanded: Vec<Token>,
    included: FxHashMap<PathBuf, FileId>,
    /// The files being read, outermost first.
    open: Vec<FileId>,
    once: FxHashSet<FileId>,
    tokens_read: usize,
    includes: usize,
}

/// An `#if` whose `#endif` is yet to come.
struct OpenIf {
    directive: Token,
    active: bool,
    /// A branch has been taken, or the whole `#if` is inactive, so later branches are skipped.
    decided: bool,
}

impl Preprocessor<'_> {
    fn error(&self, token: &Token, message: impl Into<String>) -> Error {
        Error::bad(message).at(self.files.span(token.origin))
    }

    fn define_number(&mut self, name: &str, value: u32) {
        let body = vec![Token::new(&value.to_string(), text::SourceRange::default())];
        self.macros.defined.insert(name.to_owned(), Rc::new(Macro { parameters: None, body }));
    }

    fn define_callers_macros(&mut self) -> Result<()> {
        for (name, value) in self.environment.defines {
            // Tokens of a macro's body never keep their own place, so this file is not kept.
            let mut files = Files::default();
            let file = files.add(format!("-D {name}"), Some(format!("{name} {value}")));
            let tokens = tokenize(&files, file, Language::Glsl)?;
            let definition = match tokens.split_first() {
                Some((first, rest)) if first.is_identifier() && name.starts_with(first.text()) => {
                    Macro::parse(first, rest).map(|definition| (first.text(), definition))
                }
                _ => Err("it is not a name"),
            };
            let (name, definition) =
                definition.map_err(|why| Error::bad(format!("cannot define `{name}`: {why}")))?;
            self.macros.defined.insert(name.to_owned(), Rc::new(definition));
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let text = std::mem::take(&mut self.unexpanded);
        self.unit.tokens.extend(self.macros.expand(text, self.files)?);
        match self.unit.tokens.get(limits::TOKENS) {
            Some(token) => Err(self.too_long(token)),
            None => Ok(()),
        }
    }

    fn too_long(&self, token: &Token) -> Error {
        self.error(token, limits::too_many_tokens())
    }

    fn file(&mut self, file: FileId) -> Result<()> {
        let tokens = tokenize(self.files, file, Language::Glsl)?;
        self.tokens_read += tokens.len();
        self.open.push(file);
        let mut conditionals: Vec<OpenIf> = Vec::new();
        let mut is_other_section = false;
        for line in tokens.chunk_by(|_, next| !next.starts_line) {
            let active = conditionals.last().is_none_or(|innermost| innermost.active);
            match line {
                // Godot's files have sections, such as `#[versions]` and `#[compute]`.
                [hash, open, section, _] if hash.is("#") && open.is("[") => {
                    is_other_section = !section.is("compute");
                }
                _ if is_other_section => {}
                [hash] if hash.is("#") => {}
                [hash, name, rest @ ..] if hash.is("#") => {
                    let is_conditional = self.conditional(name, rest, &mut conditionals)?;
                    if active && !is_conditional {
                        self.flush()?;
                        self.directive(name, rest)?;
                    }
                }
                _ if active => self.unexpanded.extend_from_slice(line),
                _ => {}
            }
        }
        self.open.pop();
        match conditionals.last() {
            Some(open) => Err(self.error(&open.directive, "this conditional has no `#endif`")),
            None => Ok(()),
        }
    }

    /// Carries out a directive if it is one of the `#if` family, and says whether it was.
    fn conditional(
        &mut self,
        name: &Token,
        rest: &[Token],
        open: &mut Vec<OpenIf>,
    ) -> Result<bool> {
        let decided = match name.text() {
            "if" | "ifdef" | "ifndef" => open.last().is_some_and(|outer| !outer.active),
            "elif" | "else" | "endif" => {
                let stray = || self.error(name, format!("`#{}` without `#if`", name.text()));
                open.pop().ok_or_else(stray)?.decided
            }
            _ => return Ok(false),
        };
        if !name.is("endif") {
            let active = !decided && self.holds(name, rest)?;
            open.push(OpenIf { directive: name.clone(), active, decided: decided || active });
        }
        Ok(true)
    }

    fn holds(&mut self, directive: &Token, rest: &[Token]) -> Result<bool> {
        match (directive.text(), rest.first()) {
            ("else", _) => Ok(true),
            (_, None) => Err(self.error(directive, "the condition is missing")),
            ("ifdef", Some(name)) => Ok(self.is_defined(name)),
            ("ifndef", Some(name)) => Ok(!self.is_defined(name)),
            _ => {
                let line = self.replace_defined(rest);
                let line = self.macros.expand(line, self.files)?;
                let mut line = self.replace_defined(&line);
                for token in line.iter_mut().filter(|token| self.is_predefined(token)) {
                    *token = Token::new(if token.is("VULKAN") { "100" } else { "1" }, token.origin);
                }
                let value = condition::evaluate(&line).map_err(|why| self.error(directive, why))?;
                Ok(value != 0)
            }
        }
    }

    fn is_predefined(&self, name: &Token) -> bool {
        let version = self.unit.version.unwrap_or(GlslVersion::DEFAULT);
        (name.text().starts_with("GL_") || name.is("VULKAN"))
            && (self.environment.predefines)(name.text(), version)
    }

    fn is_defined(&self, name: &Token) -> bool {
        self.macros.defined.contains_key(name.text())
            || name.is("__LINE__")
            || self.is_predefined(name)
    }

    fn replace_defined(&self, mut line: &[Token]) -> Vec<Token> {
        let mut output = Vec::new();
        while let Some(token) = line.split_off_first() {
            let (name, rest) = match line {
                [open, name, close, rest @ ..] if open.is("(") && close.is(")") => {
                    (Some(name), rest)
                }
                [name, rest @ ..] => (Some(name), rest),
                [] => (None, line),
            };
            match name.filter(|_| token.is("defined")) {
                Some(name) => {
                    output.push(Token::new(
                        if self.is_defined(name) { "1" } else { "0" },
                        name.origin,
                    ));
                    line = rest;
                }
                None => output.push(token.clone()),
            }
        }
        output
    }

    fn directive(&mut self, name: &Token, rest: &[Token]) -> Result<()> {
        match (name.text(), rest) {
            ("define" | "undef", [macro_name, ..]) if self.is_callers(macro_name) => {
                self.unit.overridden.push(macro_name.text().to_owned());
            }
            ("define", [macro_name, rest @ ..]) if macro_name.is_identifier() => {
                let definition =
                    Macro::parse(macro_name, rest).map_err(|why| self.error(macro_name, why))?;
                self.macros.defined.insert(macro_name.text().to_owned(), Rc::new(definition));
            }
            ("undef", [macro_name, ..]) => drop(self.macros.defined.remove(macro_name.text())),
            ("include", [_, ..]) => self.include(name, rest)?,
            ("version", [number, profile @ ..]) => self.version(number, profile)?,
            ("extension", [extension, colon, behaviour, ..]) if colon.is(":") => {
                if !behaviour.is("disable") && !extension.is("all") {
                    self.unit.extensions.push(extension.clone());
                }
            }
            ("pragma", [once]) if once.is("once") => self.once.extend(self.open.last()),
            ("pragma", _) => self.unit.pragmas.push(rest.to_vec()),
            ("language" | "lang", _) => self.unit.language = Some(self.written(rest).to_owned()),
            // Findings name the lines that an editor shows, whatever `#line` says.
            ("line" | "warning", _) => {}
            // Godot writes the macros of one of the file's versions here.
            ("VERSION_DEFINES", []) => {}
            ("error", _) => {
                return Err(self.error(name, format!("#error {}", self.written(rest))));
            }
            ("define" | "undef" | "include" | "version" | "extension", _) => {
                return Err(self.error(name, format!("this `#{}` is malformed", name.text())));
            }
            (unknown, _) => {
                return Err(self.error(name, format!("`#{unknown}` is not a directive")));
            }
        }
        Ok(())
    }

    fn is_callers(&self, name: &Token) -> bool {
        self.environment.defines.iter().any(|(defined, _)| name.is(defined))
    }

    /// The source text of some tokens of one line.
    fn written(&self, tokens: &[Token]) -> &str {
        let Some((first, last)) = tokens.first().zip(tokens.last()) else { return "" };
        &self.files.text(first.origin.file)[first.origin.start as usize..last.origin.end as usize]
    }

    fn version(&mut self, number: &Token, profile: &[Token]) -> Result<()> {
        const DESKTOP: [u32; 13] =
            [110, 120, 130, 140, 150, 330, 400, 410, 420, 430, 440, 450, 460];
        let es = profile.first().is_some_and(|profile| profile.is("es"));
        let known: &[u32] = if es { &[310, 320] } else { &DESKTOP };
        let Some(version) = number.text().parse().ok().filter(|number| known.contains(number))
        else {
            let message = "compute shaders need a `#version` such as 430, 450, 460 or `310 es`";
            return Err(self.error(number, message));
        };
        if self.unit.version.is_none() {
            self.unit.version = Some(GlslVersion { number: version, es });
            self.define_number("__VERSION__", version);
        }
        Ok(())
    }

    fn include(&mut self, directive: &Token, rest: &[Token]) -> Result<()> {
        self.includes += 1;
        if self.includes > limits::INCLUDES {
            let message = format!("there are more than the limit of {} includes", limits::INCLUDES);
            return Err(self.error(directive, message));
        }
        let name = match self.written(rest) {
            written if written.starts_with(['"', '<']) => written.to_owned(),
            _ => self.macros.expand(rest.to_vec(), self.files)?.iter().map(Token::text).collect(),
        };
        let file =
            self.open_included(directive, &name.trim_matches(['"', '<', '>']).replace('\\', "/"))?;
        if self.once.contains(&file) {
            return Ok(());
        }
        // A guarded file may be entered once more from within itself, and is empty then.
        if self.open.iter().filter(|&&open| open == file).count() >= 2 {
            let again = self.open.iter().rposition(|&open| open == file).unwrap_or(0);
            let cycle = self.open[again..].iter().chain([&file]).map(|&file| self.files.path(file));
            let cycle = cycle.collect::<Vec<_>>().join(" -> ");
            return Err(self.error(directive, format!("the includes form a cycle: {cycle}")));
        }
        if self.open.len() >= limits::NESTING {
            let message = format!("includes nest deeper than the limit of {}", limits::NESTING);
            return Err(self.error(directive, message));
        }
        // Comments and blanks take time to read too.
        self.tokens_read += self.files.text(file).len() / 64;
        if self.tokens_read > 4 * limits::TOKENS {
            return Err(self.too_long(directive));
        }
        self.file(file)
    }

    fn open_included(&mut self, directive: &Token, name: &str) -> Result<FileId> {
        let folders =
            self.open.iter().rev().filter_map(|&file| Path::new(self.files.path(file)).parent());
        let mut folders = folders.chain(self.environment.include_dirs.iter().map(PathBuf::as_path));
        // `GL_ARB_shading_language_include` names start with a slash that stands for no real root.
        let found = folders.find_map(|folder| {
            let names = [name, name.trim_start_matches('/')];
            let found = names.into_iter().map(|name| folder.join(name)).find(|path| path.is_file());
            found.or_else(|| (self.environment.locate)(folder, name))
        });
        let path = found.ok_or_else(|| {
            self.error(
                directive,
                format!("cannot find `{name}` beside this file or in an include folder"),
            )
        })?;
        self.open_file(&path).map_err(|error| self.error(directive, error.message))
    }

    fn open_file(&mut self, path: &Path) -> Result<FileId> {
        let identity = text::identity(path);
        if let Some(&file) = self.included.get(&identity) {
            return Ok(file);
        }
        let file = self.files.load(path)?;
        self.included.insert(identity, file);
        Ok(file)
    }
}
