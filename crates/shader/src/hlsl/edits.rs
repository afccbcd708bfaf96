//! Changes to the tokens before slangc reads them.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::ComputeFunction;
use crate::Language;
use crate::error::Result;
use crate::lexer::{Token, list_items, pair_brackets};
use crate::options::tie_to_size;
use crate::preprocess::TranslationUnit;
use crate::text::{Files, SourceRange};

/// The suffix in the name of the buffer that holds another buffer's counter.
pub(super) const COUNTER: &str = "__counter";

const COUNTER_FUNCTIONS: &str = "
uint __IncrementCounter(RWStructuredBuffer<uint> c) { uint n; InterlockedAdd(c[0], 1u, n); return n; }
uint __DecrementCounter(RWStructuredBuffer<uint> c) { uint n; InterlockedAdd(c[0], ~0u, n); return n - 1; }
";

/// The tokens that slangc gets: the shader's, with the Direct3D features that it lacks rewritten.
pub(super) fn adapt(unit: TranslationUnit, language: Language) -> Vec<Token> {
    let made_up = |text: String| Token::new(&text, SourceRange::default());
    let version = unit.language.map(|version| format!("#language {version}\n"));
    let packing =
        unit.pragmas.iter().filter(|words| words.first().is_some_and(|w| w.is("pack_matrix")));
    let packing = packing.map(|words| words.iter().map(Token::text).collect::<String>());
    let header = version.into_iter().chain(packing.map(|pragma| format!("#pragma {pragma}\n")));
    let mut tokens: Vec<Token> = header.map(made_up).chain(unit.tokens).collect();
    if language != Language::Slang {
        join_unsigned(&mut tokens);
        unscope_enums(&mut tokens);
        widen_minimum_precision(&mut tokens);
    }
    let counters = separate_counters(&mut tokens);
    if !counters.is_empty() {
        tokens.extend(
            counters.iter().map(|name| made_up(format!("RWStructuredBuffer<uint> {name};"))),
        );
        tokens.push(made_up(COUNTER_FUNCTIONS.to_owned()));
    }
    tokens
}

/// The indices of the tokens that no bracket encloses.
fn outermost(partners: &[usize]) -> impl Iterator<Item = usize> {
    let next = |&at: &usize| Some(partners.get(at)?.max(&at) + 1);
    std::iter::successors(Some(0), next).take_while(|&at| at < partners.len())
}

/// slangc has no `IncrementCounter` for SPIR-V, so the hidden counter becomes a buffer of its own,
/// as that of an append buffer does. Returns the names of those buffers.
fn separate_counters(tokens: &mut [Token]) -> BTreeSet<String> {
    let partners = pair_brackets(tokens);
    let declared =
        outermost(&partners).filter(|&at| at > 0 && tokens[at - 1].text().starts_with('>'));
    let globals: FxHashSet<String> = declared.map(|at| tokens[at].text().to_owned()).collect();
    let mut counters = BTreeSet::new();
    for at in 0..tokens.len().saturating_sub(4) {
        let [buffer, dot, method, open, _] = &tokens[at..at + 5] else { continue };
        let is_counting = matches!(method.text(), "IncrementCounter" | "DecrementCounter");
        if is_counting && dot.is(".") && open.is("(") && globals.contains(buffer.text()) {
            let counter = format!("{}{COUNTER}", buffer.text());
            let texts = [&format!("__{}", method.text()), "(", &counter, " "];
            for (token, text) in tokens[at..].iter_mut().zip(texts) {
                *token = Token::new(text, token.origin);
            }
            counters.insert(counter);
        }
    }
    counters
}

/// Whether this may follow a scalar's name in that of a type, as `3` and `4x4` do.
pub(super) fn is_shape(suffix: &str) -> bool {
    matches!(suffix.as_bytes(), [] | [b'1'..=b'4'] | [b'1'..=b'4', b'x', b'1'..=b'4'])
}

/// `unsigned int3` becomes `uint3`.
fn join_unsigned(tokens: &mut Vec<Token>) {
    tokens.dedup_by(|ty, modifier| {
        let joins = modifier.is("unsigned") && ty.text().strip_prefix("int").is_some_and(is_shape);
        if joins {
            *modifier = Token::new(&format!("u{}", ty.text()), modifier.origin.through(ty.origin));
        }
        joins
    });
}

/// A plain `enum` of HLSL is a list of integer constants, and Slang's is a type and a scope of its
/// own. So `enum E { A, B = 4 };` becomes those constants and an alias, and `E::A` becomes `A`.
fn unscope_enums(tokens: &mut Vec<Token>) {
    let partners = pair_brackets(tokens);
    let (mut output, mut names, mut at) = (Vec::<Token>::new(), FxHashSet::default(), 0);
    while let Some(token) = tokens.get(at) {
        let next = tokens.get(at + 1).map_or("", Token::text);
        if next == "::" && names.contains(token.text()) {
            at += 2;
            continue;
        }
        let is_plain = token.is("enum") && !matches!(next, "class" | "struct");
        // At most `NAME : TYPE` stands before the brace.
        let mut head = (at + 1..tokens.len()).take(if is_plain { 4 } else { 0 });
        let Some(brace) = head.find(|&brace| tokens[brace].is("{") && partners[brace] > brace)
        else {
            output.push(token.clone());
            at += 1;
            continue;
        };
        let words = |text: String| -> Vec<Token> {
            text.split(' ').map(|word| Token::new(word, token.origin)).collect()
        };
        let ty = if brace > at + 2 && tokens[brace - 2].is(":") {
            tokens[brace - 1].text()
        } else {
            "int"
        };
        if tokens[at + 1].is_identifier() {
            names.insert(next);
            output.extend(words(format!("typealias {next} = {ty} ;")));
        }
        let mut implied = "0".to_owned();
        for item in list_items(tokens, &partners, brace) {
            output.extend(words(format!("static const {ty}")));
            output.extend_from_slice(&tokens[item.clone()]);
            output.extend(words(if item.len() == 1 {
                format!("= {implied} ;")
            } else {
                ";".into()
            }));
            implied = format!("{} + 1", tokens[item.start].text());
        }
        at = partners[brace] + 1;
        at += usize::from(tokens.get(at).is_some_and(|end| end.is(";")));
    }
    *tokens = output;
}

/// The 32-bit type that Direct3D gives a type such as `half3` or `min16uint`.
fn widened(name: &str) -> Option<String> {
    const TYPES: [(&str, &str); 6] = [
        ("half", "float"),
        ("min16float", "float"),
        ("min10float", "float"),
        ("min16int", "int"),
        ("min12int", "int"),
        ("min16uint", "uint"),
    ];
    TYPES.iter().find_map(|(narrow, wide)| {
        let shape = name.strip_prefix(narrow)?;
        is_shape(shape).then(|| format!("{wide}{shape}"))
    })
}

/// slangc gives `half` 16 bits. Direct3D does so only on request, and code that is written for
/// that names the 16-bit types. Of two overloads that become alike, the first stays.
fn widen_minimum_precision(tokens: &mut Vec<Token>) {
    let is_narrow = |token: &Token| {
        ["float16_t", "int16_t", "uint16_t"].iter().any(|t| token.text().starts_with(t))
    };
    if tokens.iter().any(is_narrow) {
        return;
    }
    let mut widened_names = FxHashSet::default();
    let partners = pair_brackets(tokens);
    let functions = functions(tokens, &partners);
    for &(_, opening) in &functions {
        if tokens[opening..partners[opening]].iter().any(|token| widened(token.text()).is_some()) {
            widened_names.insert(tokens[opening - 1].text().to_owned());
        }
    }
    for token in tokens.iter_mut() {
        if let Some(wide) = widened(token.text()) {
            *token = Token::new(&wide, token.origin);
        }
    }
    let mut signatures = FxHashSet::default();
    let mut is_repeat = |opening: usize| {
        let name = tokens[opening - 1].text();
        let types = list_items(tokens, &partners, opening).into_iter().map(|parameter| {
            let words = tokens[parameter].iter().map(Token::text);
            let mut words: Vec<&str> =
                words.take_while(|word| !matches!(*word, "=" | ":")).collect();
            let name = words.iter().position(|word| *word == "[").unwrap_or(words.len());
            words.drain(name.saturating_sub(1)..name);
            words.join(" ")
        });
        widened_names.contains(name) && !signatures.insert((name, types.collect::<Vec<_>>()))
    };
    let repeats: Vec<_> =
        functions.into_iter().filter(|(_, opening)| is_repeat(*opening)).collect();
    for (range, _) in repeats.into_iter().rev() {
        tokens.drain(range);
    }
}

/// Each definition of a function at file scope, and the bracket that opens its parameters.
fn functions(tokens: &[Token], partners: &[usize]) -> Vec<(Range<usize>, usize)> {
    let (mut functions, mut start) = (Vec::new(), 0);
    for at in outermost(partners) {
        if tokens[at].is("{") && at > start && tokens[at - 1].is(")") {
            let opening = partners[at - 1];
            if opening > start && partners[at] > at {
                functions.push((start..partners[at] + 1, opening));
            }
        }
        if tokens[at].is("{") || tokens[at].is(";") {
            start = partners[at].max(at) + 1;
        }
    }
    functions
}

/// New definitions for the macros that an entry point's size is written as.
pub(super) fn size_macros(
    tokens: &[Token],
    entry: ComputeFunction,
    size: [u32; 3],
    files: &Files,
) -> Result<Vec<(String, String)>> {
    let mut tied = Vec::new();
    for (axis, wanted) in entry.axes(tokens).into_iter().zip(size) {
        let (value, span) = (&tokens[axis.clone()], files.span(tokens[axis.start].origin));
        let name = span.text().unwrap_or_default();
        let is_macro = name.chars().all(|c| c.is_alphanumeric() || c == '_') && !value[0].is(name);
        if is_macro && value.iter().all(|token| token.origin == value[0].origin) {
            tie_to_size(&mut tied, name.to_owned(), wanted)?;
        }
    }
    Ok(tied.into_iter().map(|(name, value)| (name, value.to_string())).collect())
}

/// Changes the constants that an entry point's size is written as. Specialisation sets the size.
pub(super) fn resize(
    tokens: &mut Vec<Token>,
    entry: ComputeFunction,
    size: [u32; 3],
) -> Result<()> {
    let mut tied = Vec::new();
    for (axis, wanted) in entry.axes(tokens).into_iter().zip(size) {
        if let [name] = &tokens[axis]
            && name.is_identifier()
        {
            tie_to_size(&mut tied, name.text().to_owned(), wanted)?;
        }
    }
    for (name, value) in tied {
        let Some(at) = tokens.windows(2).position(|pair| pair[0].is(&name) && pair[1].is("="))
        else {
            continue;
        };
        let end = (at..tokens.len()).find(|&end| tokens[end].is(";")).unwrap_or(tokens.len());
        let value = Token::new(&value.to_string(), tokens[at].origin);
        tokens.splice(at + 2..end, [value]);
    }
    Ok(())
}
