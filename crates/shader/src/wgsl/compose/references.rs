//! The names in a declaration that mean something at module scope.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::attributes::Syntax;
use crate::lexer::Token;

/// The parameters and local variables in scope.
#[derive(Default)]
pub(super) struct Locals<'a> {
    /// Each name, with the index at which its scope ends. Inner scopes come later.
    declared: Vec<(&'a str, usize)>,
    counts: FxHashMap<&'a str, u32>,
}

impl<'a> Locals<'a> {
    pub fn contains(&self, name: &str) -> bool {
        self.counts.get(name).is_some_and(|&count| count > 0)
    }

    fn declare(&mut self, name: &'a str, end: usize) {
        self.declared.push((name, end));
        *self.counts.entry(name).or_default() += 1;
    }

    fn leave_scopes(&mut self, at: usize) {
        while let Some((name, _)) = self.declared.pop_if(|(_, end)| *end <= at) {
            *self.counts.entry(name).or_default() -= 1;
        }
    }
}

/// Visits each name or path, such as `tile` or `maths::PI`, that is not a local's, a member's or
/// an attribute's. Keywords, built-in names and the declaration's own name are visited too.
pub(super) fn for_each<E>(
    tokens: &[Token],
    mut visit: impl FnMut(Range<usize>, &Locals) -> Result<(), E>,
) -> Result<(), E> {
    let syntax = Syntax::new(tokens);
    let keyword = syntax.after_attributes(0);
    let mut locals = Locals::default();
    // A name comes into scope after its declaration, or for a parameter, with the body.
    let mut pending: Vec<&str> = Vec::new();
    // Where each open scope ends.
    let mut scopes: Vec<usize> = Vec::new();
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        locals.leave_scopes(at);
        while scopes.pop_if(|end| *end <= at).is_some() {}
        let (before, mut next) = (syntax.text(at.wrapping_sub(1)), at + 1);
        let is_nested = at > keyword + 1 && matches!(syntax.text(keyword), "fn" | "struct");
        match token.text() {
            "builtin" | "interpolate" | "diagnostic" if before == "@" => next = syntax.after(next),
            _ if matches!(before, "." | "@") && token.is_identifier() => {}
            "for" => scopes.push(syntax.after(syntax.after(next))),
            "{" | ";" => {
                scopes.extend(token.is("{").then(|| syntax.after(at)));
                let end = scopes.last().copied().unwrap_or(at);
                pending.drain(..).for_each(|name| locals.declare(name, end));
            }
            "let" | "var" | "const" if is_nested => {
                next += if syntax.text(next) == "<" { 3 } else { 0 };
                pending.push(syntax.text(next));
                next += 1;
            }
            name if is_nested
                && syntax.text(next) == ":"
                && is_typed_name(&syntax, keyword, &scopes) =>
            {
                pending.push(name);
            }
            name if token.is_identifier() || name.starts_with('"') => {
                while syntax.text(next) == "::" && next + 1 < tokens.len() {
                    next += 2;
                }
                let is_suffix = at > 0 && before.starts_with('#') && tokens[at - 1].touches(token);
                if !is_suffix && (next > at + 1 || !locals.contains(name)) {
                    visit(at..next, &locals)?;
                }
            }
            _ => {}
        }
        at = next;
    }
    Ok(())
}

/// Before a colon stands a member or a parameter, except in a body, where it is a `case`.
fn is_typed_name(syntax: &Syntax, keyword: usize, scopes: &[usize]) -> bool {
    syntax.text(keyword) == "struct" || scopes.is_empty()
}
