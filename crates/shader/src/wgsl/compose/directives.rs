//! The lines that start with `#`, as naga_oil and vello write them.

use rustc_hash::FxHashSet;

use super::module::{Import, parse_imports};
use super::{Composer, Conditions, error_at, supplied};
use crate::error::{Error, Result};
use crate::lexer::Token;
use crate::limits;
use crate::text::FileId;

/// One module's tokens, as its files are read.
pub(super) struct Expansion<'a, 'b> {
    pub composer: &'a mut Composer<'b>,
    pub conditions: &'a mut Conditions,
    pub tokens: Vec<Token>,
    pub imports: Vec<Import>,
    /// A module holds each file once.
    pub pasted: FxHashSet<FileId>,
}

/// An `#if` whose `#endif` is yet to come.
struct OpenConditional<'t> {
    directive: &'t Token,
    is_active: bool,
    /// A branch has been taken, or the whole `#if` is inactive, so later branches are skipped.
    is_decided: bool,
    /// The condition that switched this branch off, or the one around it.
    guard: &'t [Token],
}

impl Expansion<'_, '_> {
    fn error(&self, token: &Token, message: impl Into<String>) -> Error {
        error_at(&self.composer.files, token, message)
    }

    pub fn paste(&mut self, file: FileId, depth: usize) -> Result<()> {
        if !self.pasted.insert(file) {
            return Ok(());
        }
        let tokens = self.composer.tokens_of(file)?;
        let (mut rest, mut open) = (&tokens[..], Vec::<OpenConditional>::new());
        while !rest.is_empty() {
            let line;
            (line, rest) = rest.split_at(line_length(rest));
            if let [hash, name, operands @ ..] = line
                && hash.is("#")
                && self.conditional(name, operands, &mut open)?
            {
                continue;
            }
            match open.last().filter(|branch| !branch.is_active) {
                Some(branch) => self.conditions.skip(branch.guard, line),
                None => self.line(line, &tokens, depth)?,
            }
        }
        match open.last() {
            Some(branch) => Err(self.error(branch.directive, "this conditional has no `#endif`")),
            None => Ok(()),
        }
    }

    /// Carries out a directive if it is one of the `#if` family, and says whether it was.
    fn conditional<'t>(
        &mut self,
        name: &'t Token,
        operands: &'t [Token],
        open: &mut Vec<OpenConditional<'t>>,
    ) -> Result<bool> {
        let was_decided = match name.text() {
            "if" | "ifdef" | "ifndef" => false,
            "elif" | "else" | "endif" => {
                let stray = || self.error(name, format!("`#{}` without `#if`", name.text()));
                open.pop().ok_or_else(stray)?.is_decided
            }
            _ => return Ok(false),
        };
        let (test, condition) = match (name.text(), operands) {
            ("endif", _) => return Ok(true),
            ("else", [test, rest @ ..]) if test.text().starts_with("if") => (test, rest),
            _ => (name, operands),
        };
        let outer = open.last().filter(|outer| !outer.is_active);
        let is_moot = was_decided || outer.is_some();
        let is_active = match (test.text(), condition.first()) {
            _ if is_moot => false,
            ("else", _) => true,
            (_, None) => return Err(self.error(test, "the condition is missing")),
            ("ifdef", Some(name)) => self.conditions.is_defined(name),
            ("ifndef", Some(name)) => !self.conditions.is_defined(name),
            _ => self.conditions.holds(test, condition, &self.composer.files)?,
        };
        let guard = outer.map_or(condition, |outer| outer.guard);
        open.push(OpenConditional {
            directive: name,
            is_active,
            is_decided: is_moot || is_active,
            guard,
        });
        Ok(true)
    }

    fn line(&mut self, line: &[Token], file: &[Token], depth: usize) -> Result<()> {
        let (name, operands) = match line {
            [hash, name, operands @ ..] if hash.is("#") => (name.text(), operands),
            _ => ("", line),
        };
        match (name, operands) {
            ("define_import_path", _) => {}
            ("define", [name]) => self.conditions.define(name.text(), "true".to_owned()),
            ("define", [name, first, ..]) => {
                let value = first.origin.through(operands[operands.len() - 1].origin);
                let value = self.composer.files.span(value).text().unwrap_or_default().to_owned();
                self.conditions.define(name.text(), value);
            }
            ("enable", _) => self.tokens.extend_from_slice(&line[1..]),
            ("import" | "include", [_, ..]) => {
                let imports = parse_imports(operands, &self.composer.files)?;
                imports.into_iter().try_for_each(|import| self.import(import, file, depth))?;
            }
            _ if name.starts_with(char::is_lowercase) => {
                return Err(self.error(&line[1], format!("`#{name}` is unknown, or malformed")));
            }
            _ => self.tokens.extend(supplied::with_placeholders(line)),
        }
        match self.tokens.get(limits::TOKENS) {
            Some(token) => Err(self.error(token, limits::too_many_tokens())),
            None => Ok(()),
        }
    }

    /// vello's `#import name` pastes a file. naga_oil's makes `name::item` available.
    fn import(&mut self, import: Import, file: &[Token], depth: usize) -> Result<()> {
        let is_qualifier = |pair: &[Token]| pair[0].is(&import.name) && pair[1].is("::");
        let [name] = &import.path[..] else {
            self.imports.push(import);
            return Ok(());
        };
        if file.windows(2).any(is_qualifier) {
            self.imports.push(import);
            return Ok(());
        }
        let from = self.composer.path(import.token.origin.file);
        let Some(path) = self.composer.project.loose_file(&from, name) else {
            if self.composer.project.declared(&from, &import.path).is_some() {
                return Ok(());
            }
            let name = name.trim_matches('"');
            let message = format!("cannot find `{name}` in this project; name its folder with -I");
            return Err(self.error(&import.token, message));
        };
        if depth == limits::NESTING {
            let message = format!("imports nest deeper than the limit of {}", limits::NESTING);
            return Err(self.error(&import.token, message));
        }
        let file = self.composer.open(&path);
        let file = file.map_err(|error| self.error(&import.token, error.message))?;
        // A module with a name of its own is never pasted. This one is imported and not used.
        if self.composer.tokens_of(file)?.iter().any(|token| token.is("define_import_path")) {
            return Ok(());
        }
        self.paste(file, depth + 1)
    }
}

/// An `#import` goes on until its braces are closed.
fn line_length(tokens: &[Token]) -> usize {
    let is_import = matches!(tokens, [hash, name, ..] if hash.is("#") && name.is("import"));
    let mut depth = 0;
    let ends = |pair: &[Token]| {
        depth += i32::from(pair[0].is("{")) - i32::from(pair[0].is("}"));
        pair[1].starts_line && !(is_import && depth > 0)
    };
    tokens.windows(2).position(ends).map_or(tokens.len(), |at| at + 1)
}
