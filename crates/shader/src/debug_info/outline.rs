//! The statements and blocks of a source file, found from its tokens alone.
//!
//! The file is read as written, so a macro that expands to several statements counts as one.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Definition, Statement};
use crate::lexer::{Token, pair_brackets, tokenize};
use crate::text::Files;
use crate::{Language, Shader, SourceFile, Span};

const HEADS: [&str; 4] = ["if", "for", "while", "switch"];

/// The outline of each of a shader's files that has text.
pub(super) struct Outlines(Vec<(Arc<SourceFile>, Outline)>);

pub(super) struct Outline {
    files: Files,
    /// Without those of preprocessor directives.
    tokens: Vec<Token>,
    partners: Vec<usize>,
    /// Ranges of tokens, in order.
    statements: Vec<Range<usize>>,
    is_wgsl: bool,
}

impl Outlines {
    pub fn of(shader: &Shader) -> Self {
        let outline = |file: &Arc<SourceFile>| {
            Some((file.clone(), Outline::of(file, shader.dialect.follows_wgsl())?))
        };
        Self(shader.sources.files.iter().filter_map(outline).collect())
    }

    /// The outline of a span's file, and its position among them.
    pub fn around(&self, span: &Span) -> Option<(usize, &Outline)> {
        let at = self.0.iter().position(|(file, _)| Arc::ptr_eq(file, &span.file))?;
        Some((at, &self.0[at].1))
    }

    /// Which of two with one name holds may depend on an `#if` or a scope, so neither is kept.
    pub fn definitions(&self) -> Vec<Definition> {
        // A file's includes follow it among the files, but their constants come first.
        let outlines = self.0.iter().rev().map(|(_, outline)| outline);
        let mut all: Vec<_> = outlines.flat_map(Outline::definitions).collect();
        let mut counts = FxHashMap::<String, u32>::default();
        all.iter().for_each(|it| *counts.entry(it.name.clone()).or_default() += 1);
        all.retain(|it| counts[&it.name] == 1);
        all
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.0.iter().any(|(_, outline)| outline.tokens.iter().any(|token| token.is(name)))
    }
}

impl Outline {
    fn of(source: &SourceFile, is_wgsl: bool) -> Option<Self> {
        let mut files = Files::default();
        let file = files.add(source.path.clone(), Some(source.text.clone()?));
        let language = if is_wgsl { Language::Wgsl } else { Language::Glsl };
        let (mut tokens, mut in_directive) = (tokenize(&files, file, language).ok()?, false);
        tokens.retain(|token| {
            in_directive = if token.starts_line { token.is("#") } else { in_directive };
            !in_directive
        });
        let partners = pair_brackets(&tokens);
        let mut outline = Self { files, tokens, partners, statements: Vec::new(), is_wgsl };
        outline.split();
        Some(outline)
    }

    fn text(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", Token::text)
    }

    /// The token after this one, or after the brackets that it opens.
    fn past(&self, at: usize) -> usize {
        self.partners.get(at).map_or(at, |&partner| partner.max(at)) + 1
    }

    fn split(&mut self) {
        let mut at = 0;
        while at < self.tokens.len() {
            at = match self.text(at) {
                "{" | "}" | ";" | ")" | "else" | "do" => at + 1,
                // An attribute, such as `[unroll]`.
                "[" => self.past(at),
                "case" | "default" => self.find(at, &[":", "{"]) + 1,
                _ => self.add_statement(at),
            };
        }
    }

    /// Returns where the next may start.
    fn add_statement(&mut self, start: usize) -> usize {
        let is_head = HEADS.contains(&self.text(start));
        let end = match (self.text(start), self.text(start + 1)) {
            ("for", "(") => self.find(start + 2, &[";", ")"]),
            (_, "(") if is_head && !self.is_wgsl => self.past(start + 1),
            // A macro can stand for a statement or an attribute, with no semicolon after it.
            (_, "(") if !is_head && self.starts_with_word(self.past(start + 1)) => {
                self.past(start + 1)
            }
            (_, next) if HEADS.contains(&next) && !self.is_wgsl => start + 1,
            _ => self.find(start, &[";", "{", "}", ")"]),
        };
        // What else a brace follows is the heading of a function or a type.
        if is_head || self.text(end) != "{" {
            self.statements.push(start..end.min(self.tokens.len()));
        }
        end.max(start + 1)
    }

    fn starts_with_word(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.starts_line && token.is_identifier())
    }

    /// The first of these tokens that is in no brackets or initialiser, or else the end.
    fn find(&self, mut at: usize, wanted: &[&str]) -> usize {
        while at < self.tokens.len()
            && (!wanted.contains(&self.text(at))
                || self.text(at) == "{" && self.text(at.wrapping_sub(1)) == "=")
        {
            at = self.past(at);
        }
        at
    }

    fn token_at(&self, byte: usize) -> usize {
        self.tokens.partition_point(|token| token.origin.end as usize <= byte)
    }

    /// The statement in which a span starts. `is_whole_line` lets it be a later one on that line.
    pub fn statement_at(&self, span: &Span, is_whole_line: bool) -> Option<usize> {
        let token = self.token_at(span.bytes.start);
        let at = self.statements.partition_point(|statement| statement.end <= token);
        let start = self.statements.get(at)?.start;
        let is_on_line = (self.tokens[start].origin.start as usize) < span.bytes.end;
        (start <= token || is_whole_line && is_on_line).then_some(at)
    }

    /// The statements such as `const uint N = 8` and `const N: u32 = 8`.
    fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.statements.iter().filter_map(|statement| {
            let words: Vec<_> = statement.clone().map(|at| self.text(at)).collect();
            let equals = words.iter().position(|word| *word == "=")?;
            let (name, ty) = match words[..equals] {
                ["const", name] => (name, ""),
                ["const", name, ":", ty] | ["const", ty, name] | ["static", "const", ty, name] => {
                    (name, ty)
                }
                _ => return None,
            };
            Some(Definition {
                name: name.to_owned(),
                value: format!("{ty}({})", words[equals + 1..].join(" ")),
            })
        })
    }

    pub fn is_jump(&self, statement: usize) -> bool {
        matches!(self.text(self.statements[statement].start), "break" | "continue" | "return")
    }

    /// Where positions are whole lines, the first part of a `for` stands for all three.
    pub fn describe(&self, statement: usize, is_whole_line: bool) -> Statement {
        let mut range = self.statements[statement].clone();
        if is_whole_line && self.text(range.start) == "for" {
            range.end = self.past(range.start + 1).min(self.tokens.len());
        }
        let origin = self.tokens[range.start].origin.through(self.tokens[range.end - 1].origin);
        let mut operands = Vec::new();
        for at in range.filter(|&at| self.tokens[at].is_callable()) {
            let name = self.text(at).to_owned();
            let is_read =
                self.text(at.wrapping_sub(1)) != "." && !matches!(self.text(at + 1), "(" | "=");
            if is_read && !operands.contains(&name) {
                operands.push(name);
            }
        }
        Statement { span: self.files.span(origin), operands, instruction: None }
    }

    /// The bytes from the end of a name's declaration to the end of its block, for the nearest
    /// declaration that holds for all of these statements.
    pub fn scope_of(&self, name: &str, [first, last]: [usize; 2]) -> Option<Range<usize>> {
        (0..=first).rev().find_map(|index| {
            let statement = &self.statements[index];
            if !statement.clone().any(|at| self.text(at) == name && self.declares(statement, at)) {
                return None;
            }
            let end = self.end_of_scope(statement.start);
            let byte = |at: usize| self.tokens.get(at).map_or(usize::MAX, |it| it.origin.end as _);
            (self.statements[last].start <= end).then(|| byte(statement.end - 1)..byte(end))
        })
    }

    /// Whether a name follows a type, as in `float a`, `var a` or `vector<int, 2> a, b`.
    fn declares(&self, statement: &Range<usize>, name: usize) -> bool {
        let start = statement.start + if self.text(statement.start) == "for" { 2 } else { 0 };
        let mut outermost = std::iter::successors(Some(start), |&at| Some(self.past(at)));
        let is_outermost = outermost.find(|&at| at >= name) == Some(name);
        let ends_type = |at: usize| self.tokens[at].is_callable() || self.text(at) == "]";
        name > start
            && is_outermost
            && self.tokens[start].is_callable()
            && matches!(self.text(name + 1), "=" | ";" | "," | "[" | ":")
            && match self.text(name - 1) {
                ">" => {
                    (start..name).any(|at| self.text(at) == "<")
                        && !(start..name).any(|at| self.tokens[at].is_assignment())
                }
                "," => true,
                _ => ends_type(name - 1),
            }
    }

    /// The last token that sees what the statement which starts here declares.
    fn end_of_scope(&self, start: usize) -> usize {
        if self.text(start) != "for" {
            return self.find(start, &["}"]);
        }
        let mut end = self.find(start, &["{", ";"]);
        loop {
            end = self.past(end) - 1;
            if self.text(end + 1) != "else" {
                return end;
            }
            end = self.find(end + 1, &["{", ";"]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(text: &str, is_wgsl: bool) -> Outline {
        Outline::of(&SourceFile { path: String::new(), text: Some(text.into()) }, is_wgsl).unwrap()
    }

    fn statements(outline: &Outline) -> Vec<String> {
        let all = (0..outline.statements.len()).map(|at| outline.describe(at, false).span);
        all.map(|span| span.text().unwrap().to_owned()).collect()
    }

    #[test]
    fn heads_and_the_parts_of_a_for_are_statements() {
        let glsl = "#define A ;\nvoid f() { int a[2] = {1, 2}; [[unroll]] for (int i = 0; i < 2; ++i) \
            if (g(i)) break; else a[i] = 0; switch (b) { case 1: c(); } do {} while (d); }";
        let expected = [
            "int a[2] = {1, 2}",
            "for (int i = 0",
            "i < 2",
            "++i",
            "if (g(i))",
            "break",
            "a[i] = 0",
            "switch (b)",
            "c()",
            "while (d)",
        ];
        assert_eq!(statements(&outline(glsl, false)), expected);
        let macros = "void f() { SWAP(a, b)\nUNROLL while (c) d(); }";
        assert_eq!(
            statements(&outline(macros, false)),
            ["SWAP(a, b)", "UNROLL", "while (c)", "d()"]
        );
        let wgsl = "@compute fn f() { if (a) && b { c = 1; } loop { break; } }";
        assert_eq!(statements(&outline(wgsl, true)), ["if (a) && b", "c = 1", "break"]);
    }

    #[test]
    fn a_scope_ends_with_its_block_or_loop() {
        let text = "void f() { int i = 1, j; for (int i = 0; i < 2; ++i) j = i; j = i; }";
        let outline = outline(text, false);
        let scope = |name, uses| outline.scope_of(name, uses).map(|bytes| &text[bytes]);
        assert_eq!(scope("i", [1, 4]), Some("; i < 2; ++i) j = i;"));
        assert!(scope("i", [0, 5]).unwrap().ends_with("j = i; }"));
        assert!(scope("j", [4, 5]).unwrap().starts_with("; for"));
        assert_eq!(scope("k", [4, 5]), None);
    }
}
