//! Values that the host writes into a shader before it compiles it.
//!
//! `-D NAME=VALUE` gives one. A missing one gets a default only where its value cannot make a
//! finding: as the number of a binding, as a texel format, or as a length in a uniform.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::module::declarations;
use super::{Conditions, listed};
use crate::error::{Error, Result};
use crate::lexer::Token;
use crate::text::{Files, SourceRange};

/// What stands before and after the name: in naga_oil, and in the templates of other hosts.
const FORMS: [(&[&str], &[&str]); 5] = [
    (&["#", "{"], &["}"]),
    (&["$", "{"], &["}"]),
    (&["##"], &["##"]),
    (&["#"], &[]),
    (&["{"], &["}"]),
];

/// Above the numbers that shaders give their own groups and bindings.
const FIRST_BINDING: usize = 64;
const UNIFORM_LENGTH: &str = "8";
const TEXEL_FORMAT: &str = "rgba32float";

/// The one token that stands for a value until [`fill`] replaces it.
pub(super) fn placeholder(name: &str, origin: SourceRange) -> Token {
    Token::new(&format!("#{name}"), origin)
}

fn name_of(token: &Token) -> Option<&str> {
    token.text().strip_prefix('#').filter(|name| !name.is_empty() && *name != "#")
}

/// A line with each of the forms made into one token.
pub(super) fn with_placeholders(line: &[Token]) -> Vec<Token> {
    let (mut output, mut at) = (Vec::with_capacity(line.len()), 0);
    while let Some(token) = line.get(at) {
        let read = |&(before, after): &(&[&str], &[&str])| {
            let whole = line.get(at..at + before.len() + 1 + after.len())?;
            let name = &whole[before.len()];
            let texts = before.iter().copied().chain([name.text()]).chain(after.iter().copied());
            let fits = whole.iter().map(Token::text).eq(texts)
                && name.is_identifier()
                && whole.windows(2).all(|pair| pair[0].touches(&pair[1]));
            let origin = token.origin.through(whole[whole.len() - 1].origin);
            fits.then(|| (placeholder(name.text(), origin), whole.len()))
        };
        // In an import, braces hold a list.
        let is_list = at > 0 && matches!(line[at - 1].text(), "::" | "import");
        let found = FORMS.iter().filter(|_| !is_list).find_map(read);
        let (token, length) = found.unwrap_or_else(|| (token.clone(), 1));
        output.push(token);
        at += length;
    }
    output
}

/// What a value is for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Binding,
    TexelFormat,
    UniformLength,
    Other,
}

/// Replaces the placeholders, and returns notes on the defaults that it chose.
pub(super) fn fill(
    tokens: &mut Vec<Token>,
    conditions: &Conditions,
    files: &Files,
) -> Result<Vec<String>> {
    let missing = missing(tokens, conditions);
    let needed = || missing.iter().filter(|(_, (purpose, _))| *purpose == Purpose::Other);
    if let Some((first, (_, origin))) = needed().next() {
        let names = listed(needed().map(|(name, _)| name));
        let message = format!("the host supplies {names}; add -D {first}=VALUE");
        return Err(Error::unsupported(message).at(files.span(*origin)));
    }
    let default = |(index, (name, &(purpose, _))): (usize, (&String, &(Purpose, SourceRange)))| {
        let value = match purpose {
            Purpose::Binding => (FIRST_BINDING + index).to_string(),
            Purpose::TexelFormat => TEXEL_FORMAT.to_owned(),
            _ => UNIFORM_LENGTH.to_owned(),
        };
        (name.clone(), value)
    };
    let defaults: BTreeMap<String, String> = missing.iter().enumerate().map(default).collect();
    declare_given_names(tokens, conditions);
    for token in tokens {
        if let Some(name) = name_of(token) {
            let value = conditions.value(name).unwrap_or_else(|| &defaults[name]);
            *token = Token::new(value, token.origin);
        }
    }
    let note = |(name, value)| {
        format!("`{name}` comes from the host, and was taken as {value}; -D sets it")
    };
    Ok(defaults.iter().map(note).collect())
}

/// Hosts also put lines such as `const N = 64;` before the source.
fn declare_given_names(tokens: &mut Vec<Token>, conditions: &Conditions) {
    if conditions.values().next().is_none() {
        return;
    }
    let mut undeclared: FxHashSet<&str> = tokens.iter().map(Token::text).collect();
    for name in declarations(tokens).iter().filter_map(|declaration| declaration.name) {
        undeclared.remove(tokens[name].text());
    }
    let given = conditions.values().filter(|(name, _)| undeclared.contains(name.as_str()));
    let mut lines: Vec<_> = given.map(|(name, value)| format!("const {name} = {value};")).collect();
    lines.sort();
    tokens.extend(lines.iter().map(|line| Token::new(line, SourceRange::default())));
}

/// The placeholders with no value, each with its purpose and a place where it has that purpose.
fn missing(tokens: &[Token], conditions: &Conditions) -> BTreeMap<String, (Purpose, SourceRange)> {
    let unset = |at: usize| {
        Some((at, name_of(&tokens[at]).filter(|name| conditions.value(name).is_none())?))
    };
    let uses: Vec<(usize, &str)> = (0..tokens.len()).filter_map(unset).collect();
    let in_uniform = if uses.is_empty() { Vec::new() } else { only_in_uniforms(tokens) };
    let mut missing = BTreeMap::new();
    for (at, name) in uses {
        let is_wrapping = |text: &&str| matches!(*text, "(" | ")" | "u32" | "i32" | "u" | "i");
        let mut before = tokens[..at].iter().rev().map(Token::text).skip_while(is_wrapping);
        let mut after = tokens[at + 1..].iter().map(Token::text).skip_while(is_wrapping);
        let purpose = match (before.next(), before.next(), after.next()) {
            (Some("group" | "binding"), Some("@"), _) => Purpose::Binding,
            (Some("<"), Some(ty), _) if ty.starts_with("texture_storage") => Purpose::TexelFormat,
            (Some(","), _, Some(">" | ">>")) if in_uniform[at] => Purpose::UniformLength,
            _ => Purpose::Other,
        };
        let known = missing.entry(name.to_owned()).or_insert((purpose, tokens[at].origin));
        if known.0 != purpose && known.0 != Purpose::Other {
            *known = (Purpose::Other, tokens[at].origin);
        }
    }
    missing
}

/// For each token, whether it is part of the type of a uniform and of no other global variable.
fn only_in_uniforms(tokens: &[Token]) -> Vec<bool> {
    let all = declarations(tokens);
    let types =
        all.iter().filter(|found| matches!(tokens[found.keyword].text(), "struct" | "alias"));
    let types: FxHashMap<_, _> =
        types.filter_map(|found| Some((tokens[found.name?].text(), found))).collect();
    let reached_by = |uniforms: bool| {
        let mut reached = vec![false; tokens.len()];
        let variables = all.iter().filter(|found| tokens[found.keyword].is("var"));
        let is_uniform = |keyword: usize| tokens.get(keyword + 2).is_some_and(|t| t.is("uniform"));
        let mut pending: Vec<_> = variables.filter(|v| is_uniform(v.keyword) == uniforms).collect();
        while let Some(declaration) = pending.pop() {
            if !reached[declaration.keyword] {
                let range = declaration.tokens.clone();
                reached[range.clone()].fill(true);
                pending.extend(tokens[range].iter().filter_map(|t| types.get(t.text()).copied()));
            }
        }
        reached
    };
    let both = reached_by(true).into_iter().zip(reached_by(false));
    both.map(|(by_uniform, by_other)| by_uniform && !by_other).collect()
}
