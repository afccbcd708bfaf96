//! One module's imports and declarations.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::attributes::Syntax;
use super::error_at;
use crate::error::{Error, Result};
use crate::lexer::Token;
use crate::limits;
use crate::text::{FileId, Files};

/// A name that stands for an item or a module elsewhere.
#[derive(Clone)]
pub(super) struct Import {
    pub name: String,
    /// A first segment in quotes is the path of a file.
    pub path: Vec<String>,
    /// The last segment, as written.
    pub token: Token,
}

#[derive(Clone)]
pub(super) struct ModuleDeclaration {
    /// With its attributes.
    pub tokens: Range<usize>,
    /// The index of `fn`, `var`, `enable` or the like.
    pub keyword: usize,
    /// The index of its name. Directives and assertions have none.
    pub name: Option<usize>,
}

pub(super) struct SourceModule {
    pub file: FileId,
    pub tokens: Vec<Token>,
    pub imports: FxHashMap<String, Import>,
    pub declarations: Vec<ModuleDeclaration>,
    /// Indices of `declarations`. A name that is declared twice is left for naga to report.
    pub by_name: FxHashMap<String, Vec<usize>>,
}

impl SourceModule {
    /// `imports` are those of its `#import` lines.
    pub fn parse(
        file: FileId,
        mut tokens: Vec<Token>,
        mut imports: Vec<Import>,
        files: &Files,
    ) -> Result<Self> {
        if let Some(pair) =
            tokens.windows(2).find(|pair| pair[0].is("override") && pair[1].is("fn"))
        {
            let message = "naga_oil's `override fn` is not supported";
            return Err(Error::unsupported(message).at(files.span(pair[0].origin)));
        }
        // Drops naga_oil's `virtual`, which only allows a function to be overridden.
        tokens.dedup_by(|next, modifier| {
            let is_modifier = modifier.is("virtual") && next.is("fn");
            if is_modifier {
                std::mem::swap(modifier, next);
            }
            is_modifier
        });
        modernise(&mut tokens);
        let mut declarations = declarations(&tokens);
        for import in declarations.extract_if(.., |found| tokens[found.keyword].is("import")) {
            imports.extend(parse_imports(&tokens[import.keyword + 1..import.tokens.end], files)?);
        }
        let mut by_name: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for (index, declaration) in declarations.iter().enumerate() {
            if let Some(name) = declaration.name {
                by_name.entry(tokens[name].text().to_owned()).or_default().push(index);
            }
        }
        let imports = imports.into_iter().map(|import| (import.name.clone(), import)).collect();
        Ok(Self { file, tokens, imports, declarations, by_name })
    }
}

/// Respells what earlier versions of wgpu took, and naga no longer does.
fn modernise(tokens: &mut [Token]) {
    for ModuleDeclaration { keyword, .. } in declarations(tokens) {
        let (at, word) = match (tokens[keyword].text(), tokens.get(keyword + 2).map(Token::text)) {
            ("let", _) => (keyword, "const"),
            ("type", _) => (keyword, "alias"),
            ("var", Some("push_constant")) => (keyword + 2, "immediate"),
            _ => continue,
        };
        tokens[at] = Token::new(word, tokens[at].origin);
    }
}

/// Splits tokens at module scope. What is malformed becomes a declaration with no name.
pub(super) fn declarations(tokens: &[Token]) -> Vec<ModuleDeclaration> {
    let syntax = Syntax::new(tokens);
    let (mut declarations, mut start) = (Vec::new(), 0);
    while start < tokens.len() {
        let keyword = syntax.after_attributes(start).min(tokens.len() - 1);
        let end = syntax.end_of(keyword).max(keyword + 1);
        let name = match (syntax.text(keyword), syntax.text(keyword + 1)) {
            ("var", "<") => (keyword..end).find(|&at| tokens[at].is(">")).map(|at| at + 1),
            ("fn" | "struct" | "var" | "const" | "override" | "alias", _) => Some(keyword + 1),
            _ => None,
        };
        let name = name.filter(|&at| at < end && tokens[at].is_identifier());
        declarations.push(ModuleDeclaration { tokens: start..end, keyword, name });
        start = end;
    }
    declarations
}

/// The functions that are marked `@compute`.
pub(super) fn entry_points(tokens: &[Token]) -> Vec<String> {
    let (mut names, mut is_marked) = (Vec::new(), false);
    for pair in tokens.windows(2) {
        is_marked |= pair[0].is("@") && pair[1].is("compute");
        let name = pair[1].text().to_owned();
        if pair[0].is("fn") && std::mem::take(&mut is_marked) && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// Flattens a list such as `a::{b, c::{d, e as f}}, g`. Early naga_oil wrote `a::b c, d` for items.
pub(super) fn parse_imports(tokens: &[Token], files: &Files) -> Result<Vec<Import>> {
    let (mut imports, mut path) = (Vec::<Import>::new(), Vec::<String>::new());
    // The length of the path at each open brace.
    let mut prefixes = vec![0];
    for (at, token) in tokens.iter().enumerate() {
        let text = |at: usize| tokens.get(at).map_or("", Token::text);
        let is_name =
            token.is_identifier() || token.text().len() > 2 && token.text().starts_with('"');
        match (text(at.wrapping_sub(1)), token.text(), imports.last_mut()) {
            (_, "::" | ";" | "as", _) => {}
            (_, "{", _) => prefixes.push(path.len()),
            (_, "}", _) if prefixes.len() > 1 => drop(prefixes.pop()),
            (_, ",", _) => path.truncate(prefixes[prefixes.len() - 1]),
            ("as", alias, Some(import)) if is_name => alias.clone_into(&mut import.name),
            (before, segment, _) if is_name && path.len() < limits::NESTING => {
                if !matches!(before, "" | "::" | "{" | ",") {
                    imports.pop();
                    prefixes[0] = path.len();
                }
                path.push(segment.to_owned());
                if text(at + 1) != "::" {
                    let file = segment.trim_matches('"').rsplit('/').next().unwrap_or_default();
                    let name = file.split('.').next().unwrap_or_default().to_owned();
                    imports.push(Import { name, path: path.clone(), token: token.clone() });
                }
            }
            (_, "*", _) => {
                let message = "imports with a wildcard are not supported";
                return Err(Error::unsupported(message).at(files.span(token.origin)));
            }
            (_, other, _) => {
                return Err(error_at(files, token, format!("unexpected `{other}` in an import")));
            }
        }
    }
    Ok(imports)
}
