//! Changes to WGSL's tokens before naga reads them.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::lexer::{Token, list_items, pair_brackets};
use crate::options::tie_to_size;
use crate::text::SourceRange;

/// naga has subgroup operations but refuses the directive that turns them on. It also refuses to
/// be told of language features, and a missing one shows where it is used.
pub(super) fn drop_needless_directives(tokens: &mut Vec<Token>) {
    let is_directive =
        |tokens: &&[Token]| matches!(tokens[0].text(), "enable" | "requires" | "diagnostic");
    let (mut kept, mut length) = (Vec::new(), 0);
    for directive in tokens.split_inclusive(|token| token.is(";")).take_while(is_directive) {
        length += directive.len();
        let names: Vec<&str> =
            directive[1..].iter().filter(|t| t.is_word()).map(Token::text).collect();
        if directive[0].is("requires") || names == ["subgroups"] {
            continue;
        }
        let mut directive = directive.to_vec();
        if let Some(at) = directive.iter().position(|token| token.is("subgroups")) {
            let comma_follows = directive.get(at + 1).is_some_and(|next| next.is(","));
            directive.drain(if comma_follows { at..at + 2 } else { at - 1..at + 1 });
        }
        kept.extend(directive);
    }
    tokens.splice(..length, kept);
}

/// Defines the built-in functions that naga lacks.
pub(super) fn add_missing_functions(tokens: &mut Vec<Token>) {
    let mentions = || tokens.windows(2).filter(|pair| pair[1].is("subgroupElect"));
    if mentions().next().is_some() && !mentions().any(|pair| pair[0].is("fn")) {
        let text = "fn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }";
        tokens.push(Token::new(text, SourceRange::default()));
    }
}

/// Gives an entry point another size, and so too any constant that its size is written as.
pub(super) fn resize(tokens: &mut Vec<Token>, entry: &str, size: [u32; 3]) -> Result<()> {
    let partners = pair_brackets(tokens);
    let function = tokens.windows(2).position(|pair| pair[0].is("fn") && pair[1].is(entry));
    let attribute = tokens[..function.unwrap_or(0)].iter().rposition(|t| t.is("workgroup_size"));
    let opening = attribute.ok_or_else(|| Error::bad("the entry point has no workgroup size"))? + 1;
    let mut tied = Vec::new();
    for (item, wanted) in list_items(tokens, &partners, opening).into_iter().zip(size) {
        if let [name] = &tokens[item]
            && name.is_identifier()
        {
            tie_to_size(&mut tied, name.text(), wanted)?;
        }
    }
    let [x, y, z] = size;
    let mut edits = vec![(opening..partners[opening] + 1, format!("({x}, {y}, {z})"))];
    edits.extend(tied.into_iter().filter_map(|(name, value)| redefinition(tokens, name, value)));
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    for (range, replacement) in edits {
        let origin = tokens[range.start].origin.through(tokens[range.end - 1].origin);
        tokens.splice(range, [Token::new(&replacement, origin)]);
    }
    Ok(())
}

fn redefinition(tokens: &[Token], name: &str, value: u32) -> Option<(Range<usize>, String)> {
    let declares =
        |pair: &[Token]| matches!(pair[0].text(), "const" | "override") && pair[1].is(name);
    let start = tokens.windows(2).position(declares)?;
    let end = start + tokens[start..].iter().position(|token| token.is(";"))?;
    let equals = (start..end).find(|&at| tokens[at].is("=")).unwrap_or(end);
    let is_unsigned =
        |token: &Token| token.is("u32") || !token.is_identifier() && token.text().ends_with('u');
    let suffix = if tokens[start..end].iter().any(is_unsigned) { "u" } else { "" };
    Some((equals..end + 1, format!(" = {value}{suffix};")))
}
