//! Macro definitions and their expansion.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::lexer::Token;
use crate::limits;
use crate::text::{Files, SourceRange};

const LONGEST_TOKEN: usize = 1024;
/// The name of a last parameter that is written `...`, and takes all further arguments.
const VARIADIC: &str = "__VA_ARGS__";

pub(super) struct Macro {
    /// `None` for a macro that takes no brackets.
    pub parameters: Option<Vec<Token>>,
    pub body: Vec<Token>,
}

impl Macro {
    /// Reads what follows `#define NAME`.
    pub fn parse(name: &Token, rest: &[Token]) -> std::result::Result<Self, &'static str> {
        if !rest.first().is_some_and(|next| next.is("(") && next.origin.start == name.origin.end) {
            return Ok(Self { parameters: None, body: rest.to_vec() });
        }
        let end = rest.iter().position(|token| token.is(")")).ok_or("the parameters lack a `)`")?;
        let mut parameters: Vec<Token> =
            rest[1..end].iter().filter(|t| !t.is(",")).cloned().collect();
        if let Some(dots) = parameters.len().checked_sub(3)
            && parameters[dots..].iter().all(|token| token.is("."))
        {
            parameters.splice(dots.., [Token::new(VARIADIC, name.origin)]);
        }
        if !parameters.iter().all(Token::is_identifier) {
            return Err("a macro's parameters must be names");
        }
        Ok(Self { parameters: Some(parameters), body: rest[end + 1..].to_vec() })
    }

    fn parameter(&self, token: &Token) -> Option<usize> {
        self.parameters.as_ref()?.iter().position(|parameter| parameter.is(token.text()))
    }
}

#[derive(Clone)]
enum PendingToken {
    Token(Token),
    /// The name of a macro met within its own expansion, which never expands again.
    Inert(Token),
    /// The end of the innermost active macro's expansion.
    End,
}

impl PendingToken {
    fn token(&self) -> Option<&Token> {
        match self {
            Self::Token(token) | Self::Inert(token) => Some(token),
            Self::End => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Macros {
    pub defined: FxHashMap<String, Rc<Macro>>,
    /// The macros being expanded, outermost first.
    active: Vec<Rc<Macro>>,
    /// Tokens moved so far. It bounds the time spent on macros that expand to nothing, too.
    work: usize,
}

impl Macros {
    /// Tokens from a macro's body get the source range of its use. Arguments keep their own.
    pub fn expand(&mut self, tokens: Vec<Token>, files: &Files) -> Result<Vec<Token>> {
        let items =
            self.expand_items(tokens.into_iter().map(PendingToken::Token).collect(), 0, files);
        let items = items.map_err(|(origin, why)| Error::bad(why).at(files.span(origin)))?;
        Ok(items.iter().filter_map(PendingToken::token).cloned().collect())
    }

    fn expand_items(
        &mut self,
        mut pending: Vec<PendingToken>,
        depth: usize,
        files: &Files,
    ) -> Expanded {
        pending.reverse();
        let mut output = Vec::with_capacity(pending.len());
        while let Some(item) = self.next(&mut pending) {
            let PendingToken::Token(name) = &item else {
                output.push(item);
                continue;
            };
            let Some(definition) = self.defined.get(name.text()).cloned() else {
                output.push(if name.is("__LINE__") {
                    PendingToken::Token(Token::new(
                        &files.span(name.origin).line.to_string(),
                        name.origin,
                    ))
                } else {
                    item
                });
                continue;
            };
            if self.active.iter().any(|active| Rc::ptr_eq(active, &definition)) {
                output.push(PendingToken::Inert(name.clone()));
                continue;
            }
            let is_called =
                || pending.iter().rev().find_map(PendingToken::token).is_some_and(|t| t.is("("));
            let (arguments, origin) = match &definition.parameters {
                None => (Vec::new(), name.origin),
                Some(parameters) if is_called() => {
                    self.arguments(name, parameters, &mut pending)?
                }
                Some(_) => {
                    output.push(item);
                    continue;
                }
            };
            if depth.max(self.active.len()) >= limits::NESTING {
                let limit = limits::NESTING;
                return Err((origin, format!("macros nest deeper than the limit of {limit}")));
            }
            let body = self.substitute(&definition, &arguments, origin, depth, files)?;
            self.spend(1, output.len() + pending.len() + body.len(), origin)?;
            self.active.push(definition);
            pending.push(PendingToken::End);
            pending.extend(body.into_iter().rev());
        }
        Ok(output)
    }

    fn next(&mut self, pending: &mut Vec<PendingToken>) -> Option<PendingToken> {
        loop {
            match pending.pop()? {
                PendingToken::End => drop(self.active.pop()),
                item => return Some(item),
            }
        }
    }

    fn spend(
        &mut self,
        work: usize,
        held: usize,
        origin: SourceRange,
    ) -> std::result::Result<(), MacroError> {
        self.work += work;
        if held > limits::TOKENS || self.work > 4 * limits::TOKENS {
            let limit = limits::TOKENS;
            return Err((origin, format!("macros expand past the limit of {limit} tokens")));
        }
        Ok(())
    }

    /// Reads a macro's arguments. Also returns the source range from its name to the last bracket.
    fn arguments(
        &mut self,
        name: &Token,
        parameters: &[Token],
        pending: &mut Vec<PendingToken>,
    ) -> std::result::Result<(Vec<Vec<PendingToken>>, SourceRange), MacroError> {
        self.next(pending);
        let wanted = parameters.len();
        let is_variadic = parameters.last().is_some_and(|last| last.is(VARIADIC));
        let (mut arguments, mut argument, mut depth) = (Vec::new(), Vec::new(), 0);
        let end = loop {
            let item = self.next(pending);
            let Some((token, item)) = item.and_then(|item| Some((item.token()?.clone(), item)))
            else {
                return Err((name.origin, format!("the use of `{}` lacks a `)`", name.text())));
            };
            self.spend(1, 0, name.origin)?;
            match token.text() {
                ")" if depth == 0 => break token.origin,
                "," if depth == 0 && !(is_variadic && arguments.len() + 1 == wanted) => {
                    arguments.push(std::mem::take(&mut argument));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            argument.push(item);
        };
        if wanted > 0 || !argument.is_empty() {
            arguments.push(argument);
        }
        if is_variadic && arguments.len() + 1 == wanted {
            arguments.push(Vec::new());
        }
        if arguments.len() != wanted {
            let (name_text, given) = (name.text(), arguments.len());
            return Err((
                name.origin,
                format!("`{name_text}` takes {wanted} arguments, not {given}"),
            ));
        }
        Ok((arguments, name.origin.through(end)))
    }

    fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &[Vec<PendingToken>],
        origin: SourceRange,
        depth: usize,
        files: &Files,
    ) -> Expanded {
        let body = &definition.body;
        let is_paste = |index: usize| body.get(index).is_some_and(|token| token.is("##"));
        let mut output: Vec<PendingToken> = Vec::new();
        // Where the left operand of a `##` would start: an empty argument leaves none.
        let mut operand = 0;
        for (index, token) in body.iter().enumerate().filter(|(index, _)| !is_paste(*index)) {
            let pasted = is_paste(index.wrapping_sub(1));
            let is_quoted = |at: usize| {
                let parameter = body.get(at).and_then(|token| definition.parameter(token));
                parameter.is_some() && at > 0 && body[at - 1].is("#")
            };
            let mut items = match definition.parameter(token) {
                _ if is_quoted(index + 1) => continue,
                Some(parameter) if is_quoted(index) => vec![quote(&arguments[parameter], origin)],
                Some(parameter) => {
                    let written = arguments[parameter].clone();
                    if pasted || is_paste(index + 1) {
                        written
                    } else {
                        self.expand_items(written, depth + 1, files)?
                    }
                }
                None => vec![PendingToken::Token(token.moved_to(origin))],
            };
            self.spend(items.len(), output.len() + items.len(), origin)?;
            if !pasted {
                operand = output.len();
            } else if output.len() > operand && !items.is_empty() {
                items[0] = paste(output.pop().as_ref(), &items[0], origin)?;
            }
            output.append(&mut items);
        }
        Ok(output)
    }
}

type MacroError = (SourceRange, String);
type Expanded = std::result::Result<Vec<PendingToken>, MacroError>;

/// What `#parameter` makes of an argument. Shaders use strings only in attributes and messages.
fn quote(argument: &[PendingToken], origin: SourceRange) -> PendingToken {
    let words =
        argument.iter().filter_map(PendingToken::token).flat_map(|token| token.text().chars());
    let text: String = words.take(LONGEST_TOKEN).collect();
    PendingToken::Token(Token::new(&format!("{text:?}"), origin))
}

fn paste(
    left: Option<&PendingToken>,
    right: &PendingToken,
    origin: SourceRange,
) -> std::result::Result<PendingToken, MacroError> {
    let halves = [left.and_then(PendingToken::token), right.token()];
    let text: String = halves.into_iter().flatten().map(Token::text).collect();
    if text.len() > LONGEST_TOKEN {
        return Err((origin, format!("`##` makes a name past the limit of {LONGEST_TOKEN} bytes")));
    }
    Ok(PendingToken::Token(Token::new(&text, origin)))
}
