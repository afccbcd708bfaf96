//! Rewrites valid HLSL that slangc refuses, where its diagnostics say.
//!
//! These rewrites need types or scopes, which only the compiler knows. So it is run, the places
//! that it complains of are rewritten, and it is run again.

use std::collections::BTreeSet;

use super::slangc::Diagnostic;
use super::truncation;
use crate::lexer::{Token, pair_brackets};
use crate::text::SourceRange;

// slangc's codes.
const UNDEFINED_NAME: &str = "E30015";
const IMMUTABLE_MEMBER: &str = "E30049";
const CONFLICTING_NAME: &str = "E30200";
const INITIALISED_UNIFORM: &str = "E31224";

const MUTATING: &str = "[mutating]";

/// Direct3D 9's samplers, which Unity's headers still use: each one's suffix, and its coordinates.
const OLD_SAMPLERS: [(&str, &str, &str); 3] =
    [("2D", "Sampler2D", "xy"), ("3D", "Sampler3D", "xyz"), ("CUBE", "SamplerCube", "xyz")];

/// Returns whether anything changed. Each diagnostic comes with the index of its token.
pub(super) fn apply(tokens: &mut Vec<Token>, diagnostics: &[(usize, &Diagnostic)]) -> bool {
    let partners = pair_brackets(tokens);
    let mut insertions = truncation::swizzles(tokens, &partners, diagnostics);
    let (mut replacements, mut definitions) = (Vec::new(), BTreeSet::new());
    for &(at, diagnostic) in diagnostics {
        match diagnostic.code.as_str() {
            UNDEFINED_NAME => definitions.extend(definition(tokens[at].text())),
            IMMUTABLE_MEMBER => {
                let method = method_around(tokens, &partners, at);
                let unmarked = method.filter(|&start| !tokens[start].is(MUTATING));
                insertions.extend(unmarked.map(|start| (start, MUTATING.to_owned())));
            }
            CONFLICTING_NAME => replacements.extend(rename_struct(tokens, tokens[at].text())),
            // A global `const` that is not `static` is a uniform like any other.
            INITIALISED_UNIFORM => {
                let mut declaration = (0..at).rev().take_while(|&at| !tokens[at].is(";"));
                let keyword = declaration.find(|&at| tokens[at].is("const"));
                replacements.extend(keyword.map(|at| (at, " ".to_owned())));
            }
            _ => {}
        }
    }
    let changes = insertions.len() + replacements.len() + definitions.len();
    for (at, text) in replacements {
        tokens[at] = Token::new(&text, tokens[at].origin);
    }
    for (at, text) in insertions.into_iter().rev() {
        let neighbour = if text.starts_with(')') { at - 1 } else { at };
        let origin = tokens[neighbour].origin;
        tokens.splice(at..at, text.split(' ').map(|text| Token::new(text, origin)));
    }
    tokens.extend(definitions.iter().map(|text| Token::new(text, SourceRange::default())));
    changes > 0
}

/// A definition of a name that Direct3D's compilers or Unity provide.
fn definition(name: &str) -> Option<String> {
    if let Some(shape) = name.strip_prefix("fixed").filter(|shape| super::edits::is_shape(shape)) {
        return Some(format!("typealias {name} = float{shape};"));
    }
    OLD_SAMPLERS.iter().find_map(|(suffix, sampler, coordinates)| {
        let function = |count: usize, level: &str| {
            let sample = format!("s.SampleLevel(p.{coordinates}, {level})");
            format!("float4 {name}({sampler} s, float{count} p) {{ return {sample}; }}")
        };
        match name.split_once(suffix)? {
            ("sampler", "" | "_half" | "_float") => Some(format!("typealias {name} = {sampler};")),
            // With no derivatives it is valid only in functions that a compute shader never calls.
            ("tex", "") => Some(function(coordinates.len(), "0")),
            ("tex", "lod") => Some(function(4, "p.w")),
            _ => None,
        }
    })
}

/// The first token of the method that holds a token. Slang's methods must be marked if they change
/// their object.
fn method_around(tokens: &[Token], partners: &[usize], at: usize) -> Option<usize> {
    let start_of = |brace: usize| {
        let before = tokens[..brace].iter().rposition(|t| matches!(t.text(), ";" | "{" | "}"));
        before.map_or(0, |at| at + 1)
    };
    let braces = (0..at).rev().filter(|&brace| tokens[brace].is("{") && partners[brace] > at);
    let heads: Vec<_> = braces.map(|brace| start_of(brace)..brace).collect();
    let is_type = |token: &Token| matches!(token.text(), "struct" | "class");
    let in_type = heads.windows(2).find(|pair| tokens[pair[1].clone()].iter().any(is_type));
    in_type.map(|pair| pair[0].start)
}

/// HLSL lets a variable have the name of a structure, as in `ConstantBuffer<Camera> Camera`.
fn rename_struct(tokens: &[Token], name: &str) -> Vec<(usize, String)> {
    if !tokens.windows(2).any(|pair| pair[0].is("struct") && pair[1].is(name)) {
        return Vec::new();
    }
    let is_type = |three: &[Token]| {
        three[0].is("struct") || three[0].is("<") && three[2].is(">") || three[2].is_identifier()
    };
    let types =
        (1..).zip(tokens.windows(3)).filter(|(_, three)| three[1].is(name) && is_type(three));
    types.map(|(at, _)| (at, format!("{name}__type"))).collect()
}
