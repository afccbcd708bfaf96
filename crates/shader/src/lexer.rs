//! Tokens of WGSL and of the languages like C, each with the place that it came from.

use std::rc::Rc;

use crate::error::{Error, Result};
use crate::text::{FileId, Files, SourceRange};
use crate::{Language, limits};

#[derive(Clone, Debug)]
pub(crate) struct Token {
    text: Rc<str>,
    pub origin: SourceRange,
    pub starts_line: bool,
}

impl Token {
    pub fn new(text: &str, origin: SourceRange) -> Self {
        Self { text: text.into(), origin, starts_line: false }
    }

    pub fn moved_to(&self, origin: SourceRange) -> Self {
        Self { origin, ..self.clone() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    /// Whether `next` follows it in the source with nothing between them.
    pub fn touches(&self, next: &Self) -> bool {
        let (own, next) = (self.origin, next.origin);
        own.file == next.file && own.end == next.start && own.start < own.end
    }

    /// A name, a keyword or a number.
    pub fn is_word(&self) -> bool {
        self.text.ends_with(is_word_character) || self.text.starts_with(is_word_character)
    }

    pub fn is_identifier(&self) -> bool {
        self.text.starts_with(|c: char| c.is_alphabetic() || c == '_')
    }

    /// Whether a `(` after it would open a list of arguments.
    pub fn is_callable(&self) -> bool {
        const KEYWORDS: [&str; 8] =
            ["if", "for", "while", "switch", "return", "else", "do", "case"];
        self.is_identifier() && !KEYWORDS.contains(&self.text())
    }

    /// `=`, `+=` and their like.
    pub fn is_assignment(&self) -> bool {
        self.text.ends_with('=') && !matches!(self.text(), "==" | "!=" | "<=" | ">=")
    }

    pub fn is_step(&self) -> bool {
        matches!(self.text(), "++" | "--")
    }
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Splits a file into tokens, leaving out comments.
pub(crate) fn tokenize(files: &Files, file: FileId, language: Language) -> Result<Vec<Token>> {
    let text = files.text(file);
    let mut tokens = Vec::new();
    let (mut at, mut starts_line) = (0, true);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let origin =
            |length: usize| SourceRange { file, start: at as u32, end: (at + length) as u32 };
        let refuse = |message: String| Error::bad(message).at(files.span(origin(first.len_utf8())));
        at += if first.is_whitespace() || matches!(first, '\u{feff}' | '\u{200b}') {
            starts_line |= first == '\n';
            first.len_utf8()
        } else if let Some(length) = continuation(rest, language) {
            length
        } else if rest.starts_with("//") {
            line_comment(rest, language)
        } else if rest.starts_with("/*") {
            block_comment(rest, language).ok_or_else(|| refuse("this comment never ends".into()))?
        } else if tokens.len() == limits::TOKENS {
            return Err(refuse(format!(
                "the source is past the limit of {} tokens",
                limits::TOKENS
            )));
        } else {
            let length = token_length(rest, first);
            let mut token = Token::new(&rest[..length], origin(length));
            if token.text.contains('\n') {
                token.text = token.text.replace("\\\n", "").into();
            }
            if let Some(value) = files.number_at(file, at) {
                token.text = crate::numbers::rewritten(&token.text, value).into();
            }
            token.starts_line = std::mem::take(&mut starts_line);
            tokens.push(token);
            length
        };
    }
    Ok(tokens)
}

/// The length of a backslash that joins two lines. Drivers allow spaces after it.
fn continuation(rest: &str, language: Language) -> Option<usize> {
    let after = rest.strip_prefix('\\').filter(|_| language != Language::Wgsl)?;
    let next_line = after.trim_start_matches([' ', '\t']).strip_prefix('\n')?;
    Some(rest.len() - next_line.len())
}

fn line_comment(rest: &str, language: Language) -> usize {
    let mut ends = rest.match_indices('\n').map(|(at, _)| at);
    ends.find(|&at| language == Language::Wgsl || !rest[..at].ends_with('\\')).unwrap_or(rest.len())
}

fn block_comment(rest: &str, language: Language) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        match rest.as_bytes().get(at..at + 2)? {
            b"*/" => (depth, at) = (depth - 1, at + 2),
            b"/*" if language == Language::Wgsl => (depth, at) = (depth + 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

fn token_length(rest: &str, first: char) -> usize {
    const OPERATORS: [&str; 24] = [
        "<<=", ">>=", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "^^", "+=", "-=",
        "*=", "/=", "%=", "&=", "|=", "^=", "##", "::", "->",
    ];
    let is_number = rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
    if is_word_character(first) || is_number && !rest.starts_with("..") {
        word_length(rest, is_number)
    } else if first == '"' {
        string_length(rest)
    } else if !matches!(
        rest.as_bytes().get(1),
        Some(b'<' | b'>' | b'=' | b'+' | b'-' | b'&' | b'|' | b'^' | b'#' | b':')
    ) {
        first.len_utf8()
    } else {
        let operator = OPERATORS.iter().find(|operator| rest.starts_with(**operator));
        operator.map_or(first.len_utf8(), |operator| operator.len())
    }
}

fn word_length(rest: &str, is_number: bool) -> usize {
    let is_hexadecimal = rest.starts_with("0x") || rest.starts_with("0X");
    let exponents = if is_hexadecimal { ['p', 'P'] } else { ['e', 'E'] };
    let mut at = 0;
    while let Some(c) = rest[at..].chars().next() {
        let in_number = is_number
            && (c == '.' && !rest[..at].contains('.')
                || matches!(c, '+' | '-') && rest[..at].ends_with(exponents));
        if is_word_character(c) || in_number {
            at += c.len_utf8();
        } else if rest[at..].starts_with("\\\n") && rest[at + 2..].starts_with(is_word_character) {
            at += 2;
        } else {
            break;
        }
    }
    at
}

/// A quote without a partner on its line is a token of its own.
fn string_length(rest: &str) -> usize {
    let mut escaped = false;
    for (at, c) in rest.char_indices().skip(1) {
        match c {
            '\n' => break,
            '"' if !escaped => return at + 1,
            _ => escaped = c == '\\' && !escaped,
        }
    }
    1
}

/// For each bracket the index of its partner, and for every other token its own.
pub(crate) fn pair_brackets(tokens: &[Token]) -> Vec<usize> {
    let mut partners: Vec<usize> = (0..tokens.len()).collect();
    let mut open = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match token.text() {
            "(" | "[" | "{" => open.push(index),
            ")" | "]" | "}" => {
                if let Some(opening) = open.pop() {
                    partners.swap(opening, index);
                }
            }
            _ => {}
        }
    }
    partners
}

/// Splits the tokens within a pair of brackets at their outermost commas.
pub(crate) fn list_items(
    tokens: &[Token],
    partners: &[usize],
    opening: usize,
) -> Vec<std::ops::Range<usize>> {
    let closing = partners[opening];
    let (mut items, mut start, mut at) = (Vec::new(), opening + 1, opening + 1);
    while at <= closing {
        if at == closing || tokens[at].is(",") {
            items.extend(Some(start..at).filter(|item| !item.is_empty()));
            start = at + 1;
        }
        at = partners[at].max(at) + 1;
    }
    items
}
