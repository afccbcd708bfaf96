//! Tokens written out for a compiler, and the way back from its positions to theirs.

use std::ops::Range;

use crate::lexer::Token;

pub(crate) struct Rendering {
    pub text: String,
    /// The offset of each token.
    starts: Vec<usize>,
}

impl Rendering {
    /// Tokens that touched in the source touch again, since the compiler may read them as one.
    pub fn new(tokens: &[Token]) -> Self {
        let (mut text, mut starts) = (String::new(), Vec::with_capacity(tokens.len()));
        for (at, token) in tokens.iter().enumerate() {
            // A macro's `-1` after a `-` must not make a `--`.
            let doubles = |sign| text.ends_with(sign) && token.text().starts_with(sign);
            if at > 0 && (!tokens[at - 1].touches(token) || doubles('-') || doubles('+')) {
                text.push(if token.starts_line { '\n' } else { ' ' });
            }
            starts.push(text.len());
            text.push_str(token.text());
        }
        Self { text, starts }
    }

    /// The index of the token at a byte of the text, or of the last one before it.
    pub fn token_at(&self, offset: usize) -> Option<usize> {
        self.starts.partition_point(|&start| start <= offset).checked_sub(1)
    }

    /// The indices of the first and last tokens in a range of bytes.
    pub fn tokens_in(&self, bytes: Range<usize>) -> Option<[usize; 2]> {
        let last = bytes.end.saturating_sub(1).max(bytes.start);
        Some([self.token_at(bytes.start)?, self.token_at(last)?])
    }
}
