//! Giving a shader another workgroup size.
//!
//! Shared arrays and strides are usually written with the macro or constant that gives the size,
//! so that name changes too.

use std::ops::Range;

use super::declarations::layout_qualifiers;
use crate::error::Result;
use crate::lexer::Token;
use crate::options::tie_to_size;
use crate::preprocess::TranslationUnit;
use crate::text::Files;

const AXES: [&str; 3] = ["local_size_x", "local_size_y", "local_size_z"];

/// Each `local_size_x = value` and its like: the axis, and the tokens of the value.
fn sizes(tokens: &[Token]) -> Vec<(usize, Range<usize>)> {
    let sized = layout_qualifiers(tokens).into_iter().filter(|qualifier| qualifier.len() > 2);
    sized
        .filter_map(|qualifier| {
            let axis = AXES.iter().position(|name| tokens[qualifier.start].is(name))?;
            Some((axis, qualifier.start + 2..qualifier.end))
        })
        .collect()
}

/// New definitions for the macros that sizes are written as.
pub(super) fn macros(
    units: &[TranslationUnit],
    files: &Files,
    size: [u32; 3],
) -> Result<Vec<(String, String)>> {
    let (mut tied, mut defines) = (Vec::new(), Vec::new());
    for tokens in units.iter().map(|unit| &unit.tokens) {
        for (axis, value) in sizes(tokens) {
            let (equals, value) = (&tokens[value.start - 1], &tokens[value]);
            let origin = value[0].origin;
            let span = files.span(origin);
            let name = span.text().unwrap_or_default();
            let is_macro = Token::new(name, origin).is_identifier()
                && !name.contains('(')
                && !value[0].is(name);
            if is_macro
                && equals.origin != origin
                && value.iter().all(|token| token.origin == origin)
            {
                tie_to_size(&mut tied, name.to_owned(), size[axis])?;
                let unsigned = value.iter().any(|token| token.text().ends_with(['u', 'U']));
                defines.push((
                    name.to_owned(),
                    format!("{}{}", size[axis], if unsigned { "u" } else { "" }),
                ));
            }
        }
    }
    Ok(defines)
}

/// Rewrites the sizes themselves, and the constants that they are written as.
pub(super) fn literals(tokens: &mut Vec<Token>, size: [u32; 3]) -> Result<()> {
    let mut tied = Vec::new();
    let mut edits: Vec<(Range<usize>, Vec<String>)> = Vec::new();
    for (axis, value) in sizes(tokens) {
        if let [name] = &tokens[value.clone()]
            && let Some(initialiser) = initialiser(tokens, name.text())
        {
            tie_to_size(&mut tied, name.text(), size[axis])?;
            let unsigned = tokens[initialiser.start - 3].text().starts_with('u');
            edits.push((
                initialiser,
                vec![format!("{}{}", size[axis], if unsigned { "u" } else { "" })],
            ));
        }
        edits.push((value, vec![size[axis].to_string()]));
    }
    // The first mention of the size gets all three axes, since the source may leave some out.
    let qualifiers = layout_qualifiers(tokens);
    if let Some(first) =
        qualifiers.iter().find(|q| tokens[q.start].text().starts_with("local_size_"))
    {
        let variable = tokens[first.start].is("local_size_variable");
        let axes = AXES
            .iter()
            .zip(size)
            .flat_map(|(name, size)| [name, "=", &size.to_string(), ","].map(String::from));
        let mut words: Vec<String> = axes.collect();
        words.truncate(words.len() - usize::from(variable));
        edits.push((first.start..first.start + usize::from(variable), words));
    }
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    edits.dedup_by_key(|(range, _)| range.start);
    for (range, words) in edits {
        let origin = tokens[range.start].origin;
        tokens.splice(range, words.iter().map(|word| Token::new(word, origin)));
    }
    for token in tokens.iter_mut().filter(|token| token.is("gl_LocalGroupSizeARB")) {
        *token = Token::new("gl_WorkGroupSize", token.origin);
    }
    Ok(())
}

/// The value in `const type name = value;`.
fn initialiser(tokens: &[Token], name: &str) -> Option<Range<usize>> {
    let declares = |four: &[Token]| four[0].is("const") && four[2].is(name) && four[3].is("=");
    let start = tokens.windows(4).position(declares)? + 4;
    let length =
        tokens[start..].iter().position(|token| token.is(";") || token.is(",") || token.is("("))?;
    Some(start..start + length).filter(|value| !value.is_empty() && !tokens[value.end].is("("))
}
