//! From the files that an author edits to the one module that naga reads.
//!
//! WGSL has neither imports nor conditions, so projects add them: WESL with `import` and `@if`,
//! naga_oil and vello with `#import` and `#ifdef`. All are handled on tokens, each of which keeps
//! the place where it was written. Plain WGSL passes through unchanged.
//!
//! 1. `directives` carries out the `#` lines of a file, and `attributes` its `@if`s.
//! 2. `module` splits what is left into imports and declarations.
//! 3. `link` gathers the declarations that are used, from the files that `project` finds.
//! 4. `supplied` fills in the values that come from the host.

mod attributes;
mod conditions;
mod directives;
mod link;
mod module;
mod project;
mod references;
mod supplied;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::conditions::Conditions;
use self::module::SourceModule;
use self::project::Project;
use crate::error::{Error, Result};
use crate::language::SourceText;
use crate::lexer::{Token, tokenize};
use crate::text::{self, FileId, Files};
use crate::{Language, Options, limits};

/// One shader's files, which can be composed under different conditions.
pub(super) struct Composer<'a> {
    pub files: Files,
    options: &'a Options,
    project: Project<'a>,
    root: FileId,
    /// The files that the host puts before the root.
    prepended: Vec<FileId>,
    by_path: FxHashMap<PathBuf, FileId>,
    tokens: FxHashMap<FileId, Rc<[Token]>>,
}

pub(super) struct Composed {
    pub tokens: Vec<Token>,
    /// What was assumed of the host's values.
    pub notes: Vec<String>,
}

impl<'a> Composer<'a> {
    pub fn new(source: SourceText, options: &'a Options) -> Result<Self> {
        let mut files = Files::for_compiling(options);
        let root = files.add(source.name.to_owned(), Some(source.text.to_owned()));
        let path = Path::new(source.name);
        let mut composer = Self {
            files,
            options,
            project: Project::new(path, &options.include_dirs),
            root,
            prepended: Vec::new(),
            by_path: FxHashMap::from_iter([(text::identity(path), root)]),
            tokens: FxHashMap::default(),
        };
        let prepended = options.prepend.iter().map(|path| composer.open(path));
        composer.prepended = prepended.collect::<Result<_>>()?;
        composer.prepended.retain(|&file| file != root);
        Ok(composer)
    }

    /// The names of the compute entry points, or if the conditions leave none, of all that are
    /// written in the root file.
    pub fn entry_points(&mut self) -> Result<Vec<String>> {
        let root = self.module(self.root, &mut Conditions::new(self.options, Vec::new()))?;
        let names = module::entry_points(&root.tokens);
        Ok(if names.is_empty() { module::entry_points(&self.tokens_of(self.root)?) } else { names })
    }

    /// Leaves out the functions that `entry` does not call, unless the shader is plain WGSL: they
    /// may be meant for other conditions.
    pub fn compose(
        &mut self,
        entry: Option<&str>,
        conditions: &mut Conditions,
    ) -> Result<Composed> {
        let root = self.module(self.root, conditions)?;
        let is_plain = root.imports.is_empty()
            && !conditions.were_tested()
            && !root.tokens.iter().any(|token| token.is("::"));
        let mut tokens =
            if is_plain { root.tokens } else { link::link(self, root, entry, conditions)? };
        conditions.check_fault_is_kept(&tokens, &self.files)?;
        let notes = supplied::fill(&mut tokens, conditions, &self.files)?;
        limits::check_shape(&tokens, &self.files)?;
        limits::check_declarations(&tokens, &self.files)?;
        Ok(Composed { tokens, notes })
    }

    fn module(&mut self, file: FileId, conditions: &mut Conditions) -> Result<SourceModule> {
        let joined = if file == self.root { self.prepended.clone() } else { Vec::new() };
        let mut expansion = directives::Expansion {
            composer: self,
            conditions,
            tokens: Vec::new(),
            imports: Vec::new(),
            pasted: FxHashSet::default(),
        };
        joined.into_iter().chain([file]).try_for_each(|file| expansion.paste(file, 0))?;
        let directives::Expansion { tokens, imports, .. } = expansion;
        let tokens = attributes::apply(tokens, conditions, &self.files)?;
        SourceModule::parse(file, tokens, imports, &self.files)
    }

    fn open(&mut self, path: &Path) -> Result<FileId> {
        let identity = text::identity(path);
        if let Some(&file) = self.by_path.get(&identity) {
            return Ok(file);
        }
        let file = self.files.load(path)?;
        self.by_path.insert(identity, file);
        Ok(file)
    }

    fn tokens_of(&mut self, file: FileId) -> Result<Rc<[Token]>> {
        if let Some(tokens) = self.tokens.get(&file) {
            return Ok(Rc::clone(tokens));
        }
        let tokens = tokenize(&self.files, file, Language::Wgsl)?;
        Ok(Rc::clone(self.tokens.entry(file).or_insert(tokens.into())))
    }

    fn path(&self, file: FileId) -> PathBuf {
        self.files.path(file).into()
    }
}

fn error_at(files: &Files, token: &Token, message: impl Into<String>) -> Error {
    Error::bad(message).at(files.span(token.origin))
}

/// Such as `` `A`, `B` ``.
fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
