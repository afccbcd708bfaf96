//! Where the lives of local variables begin.
//!
//! A variable that is declared in a loop, with no initialiser, is undefined again on each pass.
//! SPIR-V loses that, since it declares every variable at the start of its function. So a *marker*
//! goes before each such declaration: a statement that stores to a variable of its own. The store
//! has no effect, and shows where in the module the declaration was.

use std::ops::Range;

use ::spirv::{Op, StorageClass};
use rustc_hash::FxHashMap;

use super::FIRST_LINE;
use crate::error::Result;
use crate::lexer::{Token, pair_brackets};
use crate::spirv::{Id, decode};

const MARKER: &str = "warpscope_declaration";
const MARKER_STATEMENT: [&str; 7] = ["{", "int", MARKER, "=", "0", ";", "}"];

/// Puts a marker before each declaration that leaves a variable unset in a nested block.
pub(super) fn add_markers(tokens: &mut Vec<Token>) {
    let partners = pair_brackets(tokens);
    let (mut marked, mut depth, mut struct_end) = (Vec::with_capacity(tokens.len()), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        let before = |distance| at.checked_sub(distance).map_or("", |at| tokens[at].text());
        // `for (int i = 0; ...` has no room for a marker, and nothing that looks like a declaration
        // after its semicolons.
        let starts_statement = matches!(before(1), ";" | "{" | "}" | ":");
        if depth > 1
            && at > struct_end
            && starts_statement
            && !unset_names(tokens, &partners, at).is_empty()
        {
            marked.extend(MARKER_STATEMENT.map(|text| Token::new(text, token.origin)));
        }
        if token.is("{") && [before(1), before(2)].contains(&"struct") {
            struct_end = partners[at].max(struct_end);
        }
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        marked.push(token.clone());
    }
    *tokens = marked;
}

/// The names that have no initialiser, if a declaration such as `highp float[2] a, b[3] = ...;`
/// starts here.
fn unset_names(tokens: &[Token], partners: &[usize], start: usize) -> Vec<usize> {
    let text = |at: usize| tokens.get(at).map_or(";", Token::text);
    let past_lengths = |mut at: usize| {
        while text(at) == "[" {
            at = partners[at].max(at) + 1;
        }
        at
    };
    let is_name = |at: usize| tokens.get(at).is_some_and(Token::is_callable);
    if !is_name(start) || !is_name(past_lengths(start + 1)) || text(start) == "precision" {
        return Vec::new();
    }
    let mut name = start;
    while is_name(past_lengths(name + 1)) {
        name = past_lengths(name + 1);
    }
    let mut names = Vec::new();
    loop {
        let mut at = past_lengths(name + 1);
        names.extend(matches!(text(at), "," | ";").then_some(name));
        while !matches!(text(at), "," | ";" | ")" | "}") {
            at = partners[at].max(at) + 1;
        }
        name = at + 1;
        if text(at) != "," || !is_name(name) {
            return names;
        }
    }
}

/// By marker's variable: the variables that are declared there. `words` has glslang's own lines.
pub(super) fn declarations(tokens: &[Token], words: &[u32]) -> Result<FxHashMap<Id, Vec<Id>>> {
    let mut declarations: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    if !tokens.iter().any(|token| token.is(MARKER)) {
        return Ok(declarations);
    }
    let locals = locals(words)?;
    let partners = pair_brackets(tokens);
    // By name: the tokens over which each declaration holds, and its marker.
    let mut scopes: FxHashMap<&str, Vec<(Range<usize>, Id)>> = FxHashMap::default();
    for marker in locals.iter().filter(|local| local.name == MARKER) {
        let Some(start) = (marker.used.start..tokens.len()).find(|&at| tokens[at].is("}")) else {
            continue;
        };
        let mut end = start + 1;
        while tokens.get(end).is_some_and(|token| !token.is("}")) {
            end = partners[end].max(end) + 1;
        }
        declarations.entry(marker.id).or_default();
        for name in unset_names(tokens, &partners, start + 1) {
            scopes.entry(tokens[name].text()).or_default().push((name..end, marker.id));
        }
    }
    // Within a scope its name means its variable, or one that an inner block declares. That one's
    // life has not begun at the marker either.
    for local in &locals {
        let around = scopes.get(&*local.name).into_iter().flatten();
        let around =
            around.filter(|(it, _)| it.start <= local.used.start && local.used.end <= it.end);
        if let Some((_, marker)) = around.max_by_key(|(scope, _)| scope.start) {
            declarations.entry(*marker).or_default().push(local.id);
        }
    }
    Ok(declarations)
}

/// A function's variable.
struct Local {
    id: Id,
    name: String,
    /// The tokens from its first load or store to its last.
    used: Range<usize>,
}

/// Those that are loaded or stored, and have no initialiser in the module.
fn locals(words: &[u32]) -> Result<Vec<Local>> {
    let (mut names, mut uses) = (FxHashMap::default(), FxHashMap::<Id, Range<usize>>::default());
    let (mut variables, mut token) = (Vec::new(), 0);
    for instruction in decode(words)? {
        match (instruction.op, instruction.operands) {
            (Op::Name, &[id, ..]) => drop(names.insert(id, instruction.string(1).0)),
            (Op::Line, &[_, line, _]) => token = (line as usize).saturating_sub(FIRST_LINE),
            (Op::Variable, &[_, id, class]) if class == StorageClass::Function as u32 => {
                variables.push(id);
            }
            (Op::Store, &[id, ..]) | (Op::Load | Op::AccessChain, &[_, _, id, ..]) => {
                let used = uses.entry(id).or_insert(token..token + 1);
                *used = used.start.min(token)..used.end.max(token + 1);
            }
            _ => {}
        }
    }
    let local = |id| Some(Local { id, name: names.remove(&id)?, used: uses.remove(&id)? });
    Ok(variables.into_iter().filter_map(local).collect())
}
