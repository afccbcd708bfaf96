//! The names that switch code on and off, and the search for those that a shader cannot do without.
//!
//! A condition that the user did not give is off. Many shaders then lack a declaration, because
//! their host always sets one of several conditions. The search sets as few as it can: those that
//! guard the declaration of an undefined name. For any other compile error it guesses one
//! condition, and accepts it only if the code that had the error is still there and now compiles.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{error_at, listed};
use crate::error::{Error, Result};
use crate::lexer::Token;
use crate::preprocess::condition;
use crate::text::Files;
use crate::{Options, Span};

/// How many sets of conditions the search may compile.
const ATTEMPTS: usize = 128;

pub(crate) struct Conditions {
    /// From `-D`, `#define` and the search.
    values: FxHashMap<String, String>,
    /// The names that a condition asked for, and that had no value.
    unset: BTreeSet<String>,
    were_tested: bool,
    /// For each name that is declared in skipped code, the unset names in the code's condition.
    guards: FxHashMap<String, BTreeSet<String>>,
    /// Where the compile error was that a guessed condition is meant to remove.
    fault: Option<Span>,
}

impl Conditions {
    pub(super) fn new(options: &Options, assumed: Vec<String>) -> Self {
        let assumed = assumed.into_iter().map(|name| (name, "true".to_owned()));
        Self {
            values: options.defines.iter().cloned().chain(assumed).collect(),
            unset: BTreeSet::new(),
            were_tested: false,
            guards: FxHashMap::default(),
            fault: None,
        }
    }

    /// Calls `attempt` until it succeeds, and gives its result with notes on the conditions.
    pub fn search<T>(
        options: &Options,
        mut attempt: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<String>)> {
        let mut queue = VecDeque::from([(BTreeSet::<String>::new(), None)]);
        let (mut seen, mut first_error) = (FxHashSet::default(), None);
        for _ in 0..ATTEMPTS {
            let Some((assumed, fault)) = queue.pop_front() else { break };
            let mut conditions = Self::new(options, assumed.iter().cloned().collect());
            conditions.fault.clone_from(&fault);
            let error = match attempt(&mut conditions) {
                Ok(result) => return Ok((result, conditions.notes(&assumed))),
                Err(error) if error.is_unsupported() && fault.is_none() => return Err(error),
                Err(error) => error,
            };
            let guards = conditions.guards_of(&error);
            let guesses = guards.is_empty() && fault.is_none() && error.span.is_some();
            let fault = if guesses { error.span.clone() } else { fault };
            for guard in if guesses { &conditions.unset } else { &guards } {
                let more: BTreeSet<_> = assumed.iter().chain([guard]).cloned().collect();
                if seen.insert(more.clone()) {
                    queue.push_back((more, fault.clone()));
                }
            }
            first_error.get_or_insert_with(|| match guards.is_empty() {
                true => error,
                false => error.and(format!("it depends on {}, which -D sets", listed(&guards))),
            });
        }
        Err(first_error.expect("the first attempt has failed"))
    }

    /// The conditions under which the name that an error is about would be declared.
    fn guards_of(&self, error: &Error) -> BTreeSet<String> {
        let written = error.span.as_ref().and_then(|span| span.text());
        let name = written.and_then(|text| text.rsplit(':').next());
        let name = name.or(error.message.split('`').nth(1)).unwrap_or_default();
        self.guards.get(name).cloned().unwrap_or_default()
    }

    fn notes(&self, assumed: &BTreeSet<String>) -> Vec<String> {
        let on = (!assumed.is_empty()).then(|| {
            format!("{} was taken to be on, since the shader needs it to compile", listed(assumed))
        });
        let off = (!self.unset.is_empty()).then(|| {
            format!("the code for {} was left out; -D NAME checks it", listed(&self.unset))
        });
        on.into_iter().chain(off).collect()
    }

    /// Rejects a guessed condition that only switches off the code that had the error.
    pub(super) fn check_fault_is_kept(&self, tokens: &[Token], files: &Files) -> Result<()> {
        let Some(fault) = &self.fault else { return Ok(()) };
        let is_fault = |Token { origin, .. }: &Token| {
            origin.start as usize == fault.bytes.start && files.path(origin.file) == fault.file.path
        };
        if tokens.iter().any(is_fault) { Ok(()) } else { Err(Error::bad("the fault is left out")) }
    }

    pub(super) fn were_tested(&self) -> bool {
        self.were_tested
    }

    pub(super) fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = (&String, &String)> {
        self.values.iter()
    }

    /// `-D` wins over `#define`.
    pub(super) fn define(&mut self, name: &str, value: String) {
        self.values.entry(name.to_owned()).or_insert(value);
    }

    pub(super) fn is_defined(&mut self, name: &Token) -> bool {
        self.were_tested = true;
        let is_defined = self.values.contains_key(name.text());
        if !is_defined {
            self.unset.insert(name.text().to_owned());
        }
        is_defined
    }

    /// A name counts as its value if that is a number or `false`, as 1 otherwise, and as 0 if unset.
    pub(super) fn holds(&mut self, at: &Token, condition: &[Token], files: &Files) -> Result<bool> {
        self.were_tested = true;
        let mut number = |token: &Token| {
            let value = match token.text() {
                _ if !token.is_identifier() => return token.clone(),
                literal @ ("true" | "false") => literal,
                name if self.is_defined(token) => &self.values[name],
                _ => "false",
            };
            let other = i64::from(value != "false");
            let number = value.parse().ok().or(condition::integer(value)).unwrap_or(other);
            Token::new(&number.cast_unsigned().to_string(), token.origin)
        };
        let numbers: Vec<Token> = condition.iter().map(&mut number).collect();
        let value = condition::evaluate(&numbers).map_err(|why| error_at(files, at, why))?;
        Ok(value != 0)
    }

    /// Records what a condition left out.
    pub(super) fn skip(&mut self, condition: &[Token], code: &[Token]) {
        let is_unset = |name: &&str| self.unset.contains(*name);
        let guards: Vec<&str> = condition.iter().map(Token::text).filter(is_unset).collect();
        let is_import = code.iter().take(2).any(|token| token.is("import"));
        let text = |at: usize| code.get(at).map_or("", Token::text);
        for (at, name) in code.iter().enumerate().filter(|(_, token)| token.is_identifier()) {
            const DECLARERS: [&str; 8] =
                ["let", "var", "const", "override", "fn", "struct", "alias", ">"];
            if is_import || text(at + 1) == ":" || DECLARERS.contains(&text(at.wrapping_sub(1))) {
                let known = self.guards.entry(name.text().to_owned()).or_default();
                known.extend(guards.iter().map(|&guard| guard.to_owned()));
            }
        }
    }
}
