//! WESL's `@if`, `@elif` and `@else`, which keep or remove the piece of syntax that follows.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Conditions, error_at};
use crate::error::Result;
use crate::lexer::{Token, pair_brackets};
use crate::text::Files;

/// Tokens with their brackets paired, for finding where a piece of syntax ends.
pub(super) struct Syntax<'a> {
    pub tokens: &'a [Token],
    pub partners: Vec<usize>,
}

impl<'a> Syntax<'a> {
    pub fn new(tokens: &'a [Token]) -> Self {
        Self { tokens, partners: pair_brackets(tokens) }
    }

    /// Empty outside the tokens.
    pub fn text(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", Token::text)
    }

    /// The index after a token, and after all that it encloses if it is a bracket.
    pub fn after(&self, at: usize) -> usize {
        self.partners.get(at).map_or(self.tokens.len(), |&partner| partner.max(at) + 1)
    }

    fn after_attribute(&self, at: usize) -> usize {
        let has_operands = self.text(at + 2) == "(" && self.text(at + 1) != "else";
        self.after(at + if has_operands { 2 } else { 1 })
    }

    pub fn after_attributes(&self, mut at: usize) -> usize {
        while self.text(at) == "@" {
            at = self.after_attribute(at);
        }
        at
    }

    /// The end of the declaration, statement, member, parameter or clause that starts at a token.
    pub fn end_of(&self, start: usize) -> usize {
        const WITH_BODY: [&str; 12] = [
            "{",
            "fn",
            "struct",
            "if",
            "for",
            "while",
            "loop",
            "switch",
            "case",
            "default",
            "continuing",
            "virtual",
        ];
        let has_body = WITH_BODY.contains(&self.text(start)) || self.text(start + 1) == "fn";
        let is_listed = !has_body && self.text(start + 1) == ":";
        let (mut at, mut angles) = (start, 0);
        loop {
            let next = self.after(at);
            match self.text(at) {
                "" | ")" | "}" => return at,
                ";" => return next,
                "{" if has_body && self.text(next) == ";" => return next + 1,
                "{" if has_body && self.text(next) != "else" => return next,
                "," if is_listed && angles == 0 => return next,
                "<" => angles += 1,
                ">" => angles -= 1,
                ">>" => angles -= 2,
                _ => {}
            }
            at = next;
        }
    }
}

pub(super) fn apply(
    tokens: Vec<Token>,
    conditions: &mut Conditions,
    files: &Files,
) -> Result<Vec<Token>> {
    let syntax = Syntax::new(&tokens);
    let mut kept: Vec<Token> = Vec::with_capacity(tokens.len());
    // Where an `@else` may come, and whether a branch before it was taken.
    let mut chains = FxHashMap::default();
    let mut dropped_braces = FxHashSet::default();
    // The attributes just passed belong to the same piece of syntax as the next one.
    let (mut at, mut first_attribute, mut depth) = (0, 0, 0);
    while let Some(token) = tokens.get(at) {
        let (name, next) = (syntax.text(at + 1), syntax.after_attribute(at));
        if !token.is("@") {
            if !dropped_braces.remove(&at) {
                depth += i32::from(token.is("{")) - i32::from(token.is("}"));
                kept.push(token.clone());
            }
            at += 1;
            first_attribute = at;
            continue;
        }
        if !matches!(name, "if" | "elif" | "else") {
            kept.extend_from_slice(&tokens[at..next]);
            at = next;
            continue;
        }
        let stray = || error_at(files, &tokens[at + 1], format!("`@{name}` follows no `@if`"));
        let was_taken = name != "if" && chains.remove(&first_attribute).ok_or_else(stray)?;
        let condition = &tokens[at + 2..next];
        let is_taken = !was_taken
            && (name == "else" || conditions.holds(&tokens[at + 1], condition, files)?);
        let start = syntax.after_attributes(next);
        let end = syntax.end_of(start);
        chains.insert(end, was_taken || is_taken);
        if !is_taken {
            conditions.skip(condition, &tokens[start..end]);
            kept.truncate(kept.len() - (at - first_attribute));
        } else if depth == 0 && syntax.text(start) == "{" {
            dropped_braces.extend([start, syntax.partners[start]]);
        }
        at = if is_taken { next } else { end };
        first_attribute = at;
    }
    Ok(kept)
}
