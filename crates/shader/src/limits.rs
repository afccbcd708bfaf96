//! Limits on source, far above real use, that keep the compilers' stack and memory bounded.

use crate::error::{Error, Result};
use crate::lexer::Token;
use crate::text::Files;

/// One source file.
pub const SOURCE_BYTES: usize = 16 << 20;
/// A SPIR-V binary.
pub const BINARY_BYTES: usize = 64 << 20;
/// Tokens in a file, and in a shader once its includes and macros are expanded.
pub const TOKENS: usize = 1 << 20;
/// Brackets within brackets, includes within includes, macros within arguments, types within types.
pub const NESTING: usize = 256;
/// Operators and `else` branches that chain into one tree.
pub const CHAIN: usize = 4096;
/// `#include` directives that are carried out.
pub const INCLUDES: usize = 1 << 14;
/// Labels of one `switch`. glslang compares each with all the others.
pub const CASES: usize = 4096;
/// WGSL's constants and aliases at module scope. naga goes over the earlier ones for each.
pub const DECLARATIONS: usize = 1 << 14;
/// Members of a structure, counting those of the structures within it.
pub const MEMBERS: u64 = 1 << 16;

pub(crate) fn too_many_tokens() -> String {
    format!("the shader expands past the limit of {TOKENS} tokens")
}

/// Refuses source whose syntax tree would be too deep or whose types would be too large to walk.
pub(crate) fn check_shape(tokens: &[Token], files: &Files) -> Result<()> {
    check_depth(tokens)
        .and_then(|()| check_structures(tokens))
        .and_then(|()| check_constants(tokens))
        .map_err(|(token, message)| Error::bad(message).at(files.span(token.origin)))
}

type LimitResult<'a> = std::result::Result<(), (&'a Token, String)>;

/// What is open at one level of brackets.
#[derive(Default)]
struct BracketLevel {
    /// The depth of the tree outside these brackets.
    outer: usize,
    operators: usize,
    branches: usize,
    cases: usize,
    /// Whether a comma here is an operator, rather than a separator.
    commas_chain: bool,
}

fn check_depth(tokens: &[Token]) -> LimitResult<'_> {
    let mut outer: Vec<BracketLevel> = Vec::new();
    let mut level = BracketLevel::default();
    let text = |index: usize| tokens.get(index).map_or("", Token::text);
    for (index, token) in tokens.iter().enumerate() {
        let before = index.wrapping_sub(1);
        match token.text() {
            opening @ ("(" | "[" | "{") => {
                level.operators += usize::from(opening == "[");
                let is_list = if opening == "{" {
                    matches!(text(before), "=" | ",") || text(before) == "{" && !level.commas_chain
                } else {
                    matches!(text(before), "]" | ">" | ">>")
                        || tokens.get(before).is_some_and(Token::is_callable)
                };
                let depth = level.outer + level.operators + level.branches;
                let inner = BracketLevel {
                    outer: depth,
                    commas_chain: !is_list,
                    ..BracketLevel::default()
                };
                outer.push(std::mem::replace(&mut level, inner));
            }
            ")" | "]" | "}" => level = outer.pop().unwrap_or_default(),
            "else" => level.branches += 1,
            "case" => level.cases += 1,
            "if" if text(before) != "else" => level.branches = 0,
            "," if !level.commas_chain => level.operators = 0,
            _ if token.is_word() => {}
            _ => level.operators += 1,
        }
        if matches!(token.text(), ";" | "}") {
            level.operators = 0;
        }
        if outer.len() > NESTING {
            return Err((token, format!("brackets nest deeper than the limit of {NESTING}")));
        }
        if level.cases > CASES {
            return Err((token, format!("a `switch` has more than the limit of {CASES} cases")));
        }
        if level.outer + level.operators + level.branches > CHAIN {
            let what = "operators or `else` branches in one statement";
            return Err((token, format!("there are more than the limit of {CHAIN} {what}")));
        }
    }
    Ok(())
}

/// glslang copies a constant wherever it is named, so arrays or structures that each list the one
/// before twice have exponentially many elements.
fn check_constants(tokens: &[Token]) -> LimitResult<'_> {
    let mut sizes = rustc_hash::FxHashMap::default();
    let declared = tokens.windows(2).filter(|pair| pair[0].is("struct"));
    let structures: rustc_hash::FxHashSet<_> = declared.map(|pair| pair[1].text()).collect();
    for statement in tokens.split(|token| token.is(";")) {
        let Some(equals) = statement.iter().position(|token| token.is("=")) else { continue };
        let (head, value) = (&statement[..equals], &statement[equals..]);
        let is_list = head.iter().any(|token| token.is("[") || structures.contains(token.text()));
        let Some(start) = head.iter().position(|t| is_list && t.is("const")) else { continue };
        // The sizes may stand after the type or after the name.
        let names = head[start..].windows(2).rev().filter(|pair| pair[1].is_identifier());
        let mut names = names.filter(|pair| pair[0].is_identifier() || pair[0].is("]"));
        let Some([_, name]) = names.next() else { continue };
        let listed = value.windows(2).filter(|pair| matches!(pair[1].text(), "," | ")" | "}"));
        let size: usize = listed.map(|pair| sizes.get(pair[0].text()).unwrap_or(&1)).sum();
        if size > TOKENS {
            let name_text = name.text();
            return Err((name, format!("`{name_text}` is past the limit of {TOKENS} values")));
        }
        sizes.insert(name.text(), size);
    }
    Ok(())
}

/// Refuses more WGSL declarations than naga can take in a second or two.
pub(crate) fn check_declarations(tokens: &[Token], files: &Files) -> Result<()> {
    let mut depth = 0;
    let mut declarations = tokens.iter().filter(|token| {
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        depth == 0 && matches!(token.text(), "const" | "override" | "alias")
    });
    let Some(excess) = declarations.nth(DECLARATIONS) else { return Ok(()) };
    let message = format!("there are more than the limit of {DECLARATIONS} constants and aliases");
    Err(Error::bad(message).at(files.span(excess.origin)))
}

/// Structures that each hold two of the next have exponentially many members.
fn check_structures(tokens: &[Token]) -> LimitResult<'_> {
    let mut bodies = rustc_hash::FxHashMap::default();
    for (index, pair) in tokens.windows(2).enumerate() {
        if pair[0].is("struct") {
            let rest = &tokens[index + 2..];
            let end = rest.iter().position(|t| t.is("}") || t.is("struct")).unwrap_or(rest.len());
            bodies.insert(pair[1].text(), (&pair[1], &rest[..end]));
        }
    }
    let mut structures = Structures { bodies, sizes: rustc_hash::FxHashMap::default() };
    let mut names: Vec<&Token> = structures.bodies.values().map(|(name, _)| *name).collect();
    names.sort_by_key(|name| name.origin);
    for name in names {
        let (members, depth) = structures.measure(name.text(), 0);
        if members > MEMBERS || depth > NESTING {
            let limit = format!("{MEMBERS} members in all, nested {NESTING} deep");
            return Err((
                name,
                format!("structure `{}` is past the limit of {limit}", name.text()),
            ));
        }
    }
    Ok(())
}

struct Structures<'a> {
    bodies: rustc_hash::FxHashMap<&'a str, (&'a Token, &'a [Token])>,
    sizes: rustc_hash::FxHashMap<&'a str, (u64, usize)>,
}

impl<'a> Structures<'a> {
    /// The members and the depth of a type, in either language's syntax.
    fn measure(&mut self, name: &'a str, nesting: usize) -> (u64, usize) {
        let Some(&(_, body)) = self.bodies.get(name) else { return (1, 0) };
        if let Some(&size) = self.sizes.get(name) {
            return size;
        }
        if nesting > NESTING {
            return (1, nesting);
        }
        // A structure that holds itself is the compiler's to report.
        self.sizes.insert(name, (1, 0));
        let declares_lists = body.iter().any(|token| token.is(";"));
        let (mut members, mut depth, mut each) = (0u64, 0, 1);
        for token in body {
            if self.bodies.contains_key(token.text()) {
                let inner = self.measure(token.text(), nesting + 1);
                (each, depth) = (inner.0, depth.max(inner.1));
            } else if token.is(",") || token.is(";") {
                members = members.saturating_add(each);
                each = if declares_lists && token.is(",") { each } else { 1 };
            }
        }
        let size = (members.saturating_add(each), depth + 1);
        self.sizes.insert(name, size);
        size
    }
}

/// Runs a compiler where its recursion has room, and turns its panics into errors.
pub(crate) fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    const STACK_BYTES: usize = 256 << 20;
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("compiler".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, work);
        let thread =
            thread.map_err(|why| Error::bad(format!("cannot start the compiler: {why}")))?;
        thread.join().unwrap_or_else(|_| Err(Error::unsupported("the compiler failed on it")))
    })
}
