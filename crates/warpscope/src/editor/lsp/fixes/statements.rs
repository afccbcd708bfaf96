//! The places between statements, in any language with braces and semicolons.
//!
//! This is no parser. What it gets wrong makes a proposal that fails its check.

use std::ops::Range;
use std::path::PathBuf;

use super::Edit;

pub struct Code {
    pub path: PathBuf,
    pub text: String,
    /// The text with spaces in place of comments and preprocessor lines.
    pub bare: String,
    pub gaps: Vec<Gap>,
}

/// The space after a `;`, a `{` or a `}`.
#[derive(Clone)]
pub struct Gap {
    pub bytes: Range<usize>,
    /// The braces around it.
    pub depth: usize,
}

impl Code {
    pub fn new(path: PathBuf, text: String) -> Self {
        let bare = without_comments(&text);
        let (mut gaps, mut depth, mut parentheses) = (Vec::new(), 0usize, 0usize);
        for (at, byte) in bare.bytes().enumerate() {
            match byte {
                b'(' => parentheses += 1,
                b')' => parentheses = parentheses.saturating_sub(1),
                b'{' => depth += 1,
                b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if b";{}".contains(&byte) && parentheses == 0 {
                let rest = bare[at + 1..].trim_start();
                if !rest.starts_with(';') && rest.split(|c| !is_word(c)).next() != Some("else") {
                    gaps.push(Gap { bytes: at + 1..bare.len() - rest.len(), depth });
                }
            }
        }
        Self { path, text, bare, gaps }
    }

    /// The gap before the statement, at this depth, that holds a byte.
    pub fn before(&self, byte: usize, depth: usize) -> Option<&Gap> {
        let earlier = self.gaps.iter().rev().skip_while(|gap| gap.bytes.start > byte);
        earlier.take_while(|gap| gap.depth >= depth).find(|gap| gap.depth == depth)
    }

    pub fn after(&self, byte: usize, depth: usize) -> Option<&Gap> {
        let later = self.gaps.iter().skip_while(|gap| gap.bytes.start <= byte);
        later.take_while(|gap| gap.depth >= depth).find(|gap| gap.depth == depth)
    }

    pub fn depth_at(&self, byte: usize) -> usize {
        self.gaps.iter().rfind(|gap| gap.bytes.start <= byte).map_or(0, |gap| gap.depth)
    }

    /// The depth of the innermost block that holds both bytes. `None` within one statement.
    pub fn common_depth(&self, first: usize, last: usize) -> Option<usize> {
        let between = self.gaps.iter().filter(|gap| (first + 1..=last).contains(&gap.bytes.start));
        Some(between.map(|gap| gap.depth).min()?.min(self.depth_at(first)))
    }

    /// The name of the function whose body holds a byte.
    pub fn function_at(&self, byte: usize) -> Option<&str> {
        let start = self.before(byte, 0).map_or(0, |gap| gap.bytes.end).min(byte);
        let (heading, _) = self.bare[start..byte].split_once('{')?;
        // Attributes have parentheses too.
        let names = heading.match_indices('(').map(|(at, _)| heading[..at].trim_end());
        let mut names = names.map(|text| text.split_at(text.trim_end_matches(is_word).len()));
        names.find(|(before, _)| !before.ends_with(['@', '['])).map(|(_, name)| name)
    }

    /// Where a name stands as a whole word.
    pub fn mentions<'a>(&'a self, name: &'a str) -> impl Iterator<Item = usize> + 'a {
        self.bare.match_indices(name).map(|(at, _)| at).filter(move |&at| {
            !name.is_empty()
                && !self.bare[..at].ends_with(is_word)
                && !self.bare[at + name.len()..].starts_with(is_word)
        })
    }

    /// Puts a statement in a gap, on a line of its own if its neighbours have theirs.
    pub fn insert(&self, gap: &Gap, statement: &str) -> Edit {
        let between = &self.text[gap.bytes.clone()];
        let (Some(first), Some(last)) = (between.find('\n'), between.rfind('\n')) else {
            return Edit::insert(&self.path, gap.bytes.start, format!(" {statement}"));
        };
        // A comment above a statement stays with it, but a directive may end a conditional part.
        let is_plain = !between.contains('#') && !between[..first].contains("/*");
        let line = gap.bytes.start + if is_plain { first } else { last } + 1;
        let ends_block = self.bare[gap.bytes.end..].starts_with('}');
        let model = match self.before(gap.bytes.start - 1, gap.depth) {
            Some(previous) if ends_block => previous,
            _ => gap,
        };
        let model = self.text[..model.bytes.end].rsplit('\n').next().unwrap_or_default();
        let indent = &model[..model.len() - model.trim_start().len()];
        Edit::insert(&self.path, line, format!("{indent}{statement}\n"))
    }
}

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Every byte keeps its place.
fn without_comments(text: &str) -> String {
    let mut bare = String::with_capacity(text.len());
    while let Some(first) = text[bare.len()..].chars().next() {
        let rest = &text[bare.len()..];
        let mut line_ends = rest.match_indices('\n').map(|(at, _)| at);
        let length = match first {
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map(|at| at + 4),
            '/' if rest.starts_with("//") => line_ends.next(),
            '#' => line_ends.find(|&at| !rest[..at].ends_with('\\')),
            _ => {
                bare.push(first);
                continue;
            }
        };
        bare.extend(std::iter::repeat_n(' ', length.unwrap_or(rest.len())));
    }
    bare
}
