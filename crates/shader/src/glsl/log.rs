//! From glslang's log to an error at the user's own line.

use super::FIRST_LINE;
use crate::error::{Error, nearest_name};
use crate::lexer::Token;
use crate::text::Files;

/// One line of the log, such as `ERROR: 0:12: 'x' : undeclared identifier`.
struct LogLine<'a> {
    line: Option<usize>,
    subject: &'a str,
    message: &'a str,
}

impl<'a> LogLine<'a> {
    fn parse(text: &'a str) -> Self {
        let located = text.strip_prefix("0:").and_then(|rest| rest.split_once(": "));
        let (line, text) = located.map_or((None, text), |(line, rest)| (line.parse().ok(), rest));
        let quoted = text.strip_prefix('\'').and_then(|rest| rest.split_once("' :"));
        let (subject, message) = quoted.unwrap_or(("", text));
        Self {
            line,
            subject,
            message: message.trim().trim_start_matches("Linking compute stage: "),
        }
    }
}

/// Only the first error is reported: glslang's later ones mostly follow from it.
pub(super) fn error(log: &str, tokens: &[Token], opengl: bool, files: &Files) -> Error {
    let Some(first) = log.lines().find_map(|line| line.strip_prefix("ERROR: ")) else {
        return Error::unsupported(format!("glslang cannot translate it: {}", log.trim()));
    };
    let diagnostic = LogLine::parse(first);
    let index = diagnostic
        .line
        .and_then(|line| culprit(&diagnostic, line.checked_sub(FIRST_LINE)?, tokens));
    let message = match diagnostic.message {
        // glslang's parser says this when its stack is full.
        "memory exhausted" => "statements nest deeper than glslang's limit".to_owned(),
        "Recursion detected:" => recursion(log),
        _ => describe(&diagnostic, tokens),
    };
    let unknown_extension =
        log.lines().find_map(|line| line.split_once("extension not supported:"));
    let error = match unknown_extension {
        Some((_, name)) if names_something_unknown(&diagnostic) => {
            Error::unsupported(format!("{message}; the extension {} is not supported", name.trim()))
        }
        // OpenGL has features that SPIR-V lacks. For Vulkan they are simply invalid.
        _ if opengl && diagnostic.message.contains("when generating SPIR-V") => {
            Error::unsupported(message)
        }
        _ => Error::bad(message),
    };
    error.at(index.map(|index| files.span(tokens[index].origin)))
}

/// The log goes on with a line such as `f(u1; calling g(u1;`.
fn recursion(log: &str) -> String {
    let call = log.lines().find_map(|line| line.split_once(" calling "));
    let name = call.and_then(|(_, callee)| callee.split('(').next()).unwrap_or_default();
    format!("`{name}` calls itself, and no shader may use recursion")
}

fn names_something_unknown(diagnostic: &LogLine) -> bool {
    ["undeclared", "no matching", "unrecognized"]
        .iter()
        .any(|words| diagnostic.message.contains(words))
}

/// glslang has often read a little past the token that it complains of.
fn culprit(diagnostic: &LogLine, reached: usize, tokens: &[Token]) -> Option<usize> {
    const LOOK_BACK: usize = 200;
    let reached = reached.min(tokens.len().checked_sub(1)?);
    if diagnostic.message.contains("expecting") && diagnostic.message.contains("SEMICOLON") {
        return Some(reached.saturating_sub(1));
    }
    if tokens.get(reached + 1).is_some_and(|next| next.is(diagnostic.subject))
        && !tokens[reached].is(diagnostic.subject)
    {
        return Some(reached + 1);
    }
    let recent = (reached.saturating_sub(LOOK_BACK)..=reached).rev();
    let mut statement = recent.take_while(|&index| index == reached || !tokens[index].is(";"));
    Some(statement.find(|&index| tokens[index].is(diagnostic.subject)).unwrap_or(reached))
}

fn describe(diagnostic: &LogLine, tokens: &[Token]) -> String {
    const SYMBOLS: [(&str, &str); 12] = [
        ("SEMICOLON", "`;`"),
        ("COMMA", "`,`"),
        ("LEFT_PAREN", "`(`"),
        ("RIGHT_PAREN", "`)`"),
        ("LEFT_BRACE", "`{`"),
        ("RIGHT_BRACE", "`}`"),
        ("LEFT_BRACKET", "`[`"),
        ("RIGHT_BRACKET", "`]`"),
        ("IDENTIFIER", "name"),
        ("EQUAL", "`=`"),
        ("COLON", "`:`"),
        ("DOT", "`.`"),
    ];
    let spell = |word: &str| {
        let (word, comma) = word.strip_suffix(',').map_or((word, ""), |word| (word, ","));
        let symbol = SYMBOLS.iter().find(|(name, _)| *name == word);
        format!("{}{comma}", symbol.map_or(word, |(_, symbol)| symbol))
    };
    let mut message =
        diagnostic.message.split_whitespace().map(spell).collect::<Vec<_>>().join(" ");
    if message.starts_with("cannot convert") {
        message = message.split('\'').map(without_qualifiers).collect::<Vec<_>>().join("'");
    }
    if !diagnostic.subject.is_empty() {
        message = format!("`{}`: {message}", diagnostic.subject);
    }
    let names = tokens.iter().filter(|token| token.is_identifier()).map(Token::text);
    match names_something_unknown(diagnostic)
        .then(|| nearest_name(diagnostic.subject, names))
        .flatten()
    {
        Some(name) => format!("{message}; did you mean `{name}`?"),
        None => message,
    }
}

/// glslang spells a type as `layout( std430) temp highp uint`.
fn without_qualifiers(ty: &str) -> &str {
    let qualifiers = [" temp ", " global ", " const ", " in ", " uniform ", " buffer ", " shared "];
    let bare = qualifiers.iter().find_map(|qualifier| ty.split_once(qualifier));
    bare.map_or(ty, |(_, bare)| bare.trim_start_matches("highp "))
}
