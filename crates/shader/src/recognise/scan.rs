//! A quick look at source text in any C-like language, with no preprocessor.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::text::{self, identity};

/// A file's code as words and signs, without its comments and strings.
pub(crate) struct TokenScan {
    /// Each token, with a space on either side.
    tokens: String,
    /// The names in its `#include` lines.
    includes: Vec<String>,
}

/// The files that a source includes, at any depth and under any `#if`.
#[derive(Default)]
pub(crate) struct Included {
    /// Each file's canonical path, and its scan.
    pub files: Vec<(PathBuf, TokenScan)>,
    /// Some file was not found, so anything may be in it.
    pub is_partial: bool,
}

impl TokenScan {
    pub fn new(mut text: &str) -> Self {
        let mut scan = Self { tokens: " ".to_owned(), includes: Vec::new() };
        while !text.is_empty() {
            let (piece, rest) = text.split_at(piece_length(text));
            if scan.tokens.ends_with(" # include ") && piece.starts_with(['"', '<']) {
                let name = text[1..].split(['"', '>', '\n']).next().unwrap_or_default();
                scan.includes.push(name.to_owned());
            }
            let is_code = !["//", "/*", "\""].iter().any(|opener| piece.starts_with(opener));
            if is_code && !piece.trim().is_empty() {
                scan.tokens.extend([piece, " "]);
            }
            text = rest;
        }
        scan
    }

    /// Whether the code has one of these runs of tokens, each written with spaces between its
    /// tokens. A `*` at the end stands for the rest of a word.
    pub fn has(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| match phrase.strip_suffix('*') {
            Some(start) => self.tokens.contains(&format!(" {start}")),
            None => self.tokens.contains(&format!(" {phrase} ")),
        })
    }

    /// `path` is this source's own. `folders` are searched after the including file's.
    pub fn included(&self, path: &Path, folders: &[PathBuf]) -> Included {
        let wanted_by = |scan: &Self, path: &Path| -> Vec<(PathBuf, String)> {
            let folder = path.parent().unwrap_or(path);
            scan.includes.iter().map(|name| (folder.to_owned(), name.clone())).collect()
        };
        let (mut included, mut seen) = (Included::default(), HashSet::from([identity(path)]));
        let mut wanted = wanted_by(self, path);
        while let Some((beside, name)) = wanted.pop() {
            let mut places = [&beside].into_iter().chain(folders).map(|folder| folder.join(&name));
            match places.find(|place| place.is_file()) {
                Some(place) if seen.insert(identity(&place)) => {
                    let scan = Self::new(&text::load(&place).unwrap_or_default());
                    wanted.extend(wanted_by(&scan, &place));
                    included.files.push((identity(&place), scan));
                }
                Some(_) => {}
                None => included.is_partial = true,
            }
        }
        included
    }
}

/// The bytes of the comment, string, word or single character that the text starts with.
fn piece_length(text: &str) -> usize {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let after = |start: usize, end: &str| text[start..].find(end).map(|at| start + at + end.len());
    let length = match text.chars().next() {
        _ if text.starts_with("//") => after(2, "\n"),
        _ if text.starts_with("/*") => after(2, "*/"),
        Some('"') => text[1..].find(['"', '\n']).map(|at| at + 2),
        Some(first) if is_word(first) => text.find(|c| !is_word(c)),
        first => first.map(char::len_utf8),
    };
    length.unwrap_or(text.len())
}
