//! HLSL drops the last components of a vector that is too long for its use. Slang wants a swizzle.

use std::collections::BTreeSet;
use std::ops::Range;

use super::slangc::Diagnostic;
use crate::lexer::{Token, list_items};
use crate::preprocess::condition::LEVELS;

// slangc's codes.
const TYPE_MISMATCH: &str = "E30019";
const NO_CONSTRUCTOR: &str = "E33070";
const NO_OVERLOAD: &str = "E39999";

const SCALARS: [&str; 6] = ["bool", "int", "uint", "half", "float", "double"];

/// The intrinsics whose vector arguments all have one length.
const SAME_LENGTH: &str =
    "atan2 clamp distance dot fmod ldexp lerp mad max min pow reflect smoothstep step";

// Precedences. The loosest is that of assignments, and of all else that ends an expression.
const LOOSEST: usize = 0;
const TERNARY: usize = 1;
const TIGHTEST: usize = TERNARY + LEVELS.len();

struct Expressions<'a> {
    tokens: &'a [Token],
    partners: &'a [usize],
}

/// The runs of tokens to insert, each with the index of the token that it goes before.
pub(super) fn swizzles(
    tokens: &[Token],
    partners: &[usize],
    diagnostics: &[(usize, &Diagnostic)],
) -> BTreeSet<(usize, String)> {
    let code = Expressions { tokens, partners };
    let mut truncated = Vec::new();
    for (index, &(at, diagnostic)) in diagnostics.iter().enumerate() {
        let constructor = diagnostics.get(index + 1).filter(|(_, d)| d.code == NO_CONSTRUCTOR);
        match diagnostic.code.as_str() {
            TYPE_MISMATCH => {
                truncated.extend(code.conversion(at, diagnostic, constructor.map(|(at, _)| *at)));
            }
            NO_OVERLOAD => truncated.extend(code.operands(at, diagnostic).unwrap_or_default()),
            _ => {}
        }
    }
    let wrap = |(range, length): (Range<usize>, usize)| {
        [(range.start, "(".to_owned()), (range.end, format!(") . {}", &"xyzw"[..length]))]
    };
    truncated.into_iter().filter(|(range, _)| !range.is_empty()).flat_map(wrap).collect()
}

/// The number of components of a type such as `float`, `uint3` or `vector<float,2>`.
fn length(ty: &str) -> Option<usize> {
    let count = match ty.strip_prefix("vector<") {
        Some(rest) => rest.strip_suffix('>')?.rsplit_once(',')?.1,
        None => SCALARS.iter().find_map(|scalar| ty.strip_prefix(scalar))?,
    };
    if count.is_empty() { Some(1) } else { count.parse().ok().filter(|&count| count <= 4) }
}

impl Expressions<'_> {
    fn text(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", Token::text)
    }

    /// `None` for a token within an operand. Callers skip over the brackets of operands.
    fn precedence(&self, at: usize) -> Option<usize> {
        let text = self.text(at);
        let ends = matches!(text, "" | "(" | ")" | "[" | "]" | "{" | "}" | "," | ";" | "return");
        if ends || self.tokens[at].is_assignment() {
            return Some(LOOSEST);
        }
        if matches!(text, "?" | ":") {
            return Some(TERNARY);
        }
        let before = self.tokens.get(at.wrapping_sub(1))?;
        let is_binary = before.is_word() && !before.is("return")
            || before.is_step()
            || matches!(before.text(), ")" | "]");
        let level = LEVELS.iter().position(|level| level.contains(&text));
        level.filter(|_| is_binary).map(|level| TERNARY + 1 + level)
    }

    /// The expression that ends before `end`, and has only operators tighter than `precedence`.
    fn before(&self, end: usize, precedence: usize) -> Range<usize> {
        let mut start = end;
        while let Some(at) = start.checked_sub(1) {
            start = match self.text(at) {
                ")" | "]" => self.partners[at].min(at),
                _ if self.precedence(at).is_none_or(|own| own > precedence) => at,
                _ => break,
            };
        }
        start..end
    }

    /// As [`Self::before`], for the expression that begins at `start`.
    fn after(&self, start: usize, precedence: usize) -> Range<usize> {
        let mut end = start;
        loop {
            end = match self.text(end) {
                "(" | "[" => self.partners[end].max(end) + 1,
                _ if self.precedence(end).is_none_or(|own| own > precedence) => end + 1,
                _ => return start..end,
            };
        }
    }

    /// An initialiser, argument, index or the like, and the length that it should have. Within a
    /// cast or a constructor, slangc also names the token of the type.
    fn conversion(
        &self,
        at: usize,
        mismatch: &Diagnostic,
        constructor: Option<usize>,
    ) -> Option<(Range<usize>, usize)> {
        let mut quoted = mismatch.message.split('\'').skip(1).step_by(2);
        let (expected, got) = (length(quoted.next()?)?, length(quoted.next()?)?);
        let (range, wanted) = match constructor {
            None => (self.before(at, LOOSEST).start..self.after(at, LOOSEST).end, expected),
            Some(ty) if self.text(ty + 1) == ")" => {
                // The operand's first token may be a sign.
                let first = ty + 2;
                let rest = first + usize::from(matches!(self.text(first), "-" | "+"));
                (first..self.after(rest, TIGHTEST).end, length(self.text(ty))?)
            }
            Some(_) => return None,
        };
        (wanted < got).then_some((range, wanted))
    }

    /// Those operands of an operator or an intrinsic that are longer than its shortest vector.
    fn operands(&self, at: usize, call: &Diagnostic) -> Option<Vec<(Range<usize>, usize)>> {
        let types = call.message.split_once("arguments of type (")?.1.strip_suffix(')')?;
        let lengths: Vec<usize> = types.split(", ").map(length).collect::<Option<_>>()?;
        if self.text(at) == "[" && matches!(lengths[..], [2..=4]) {
            // A buffer's index is a scalar. A texture's gives a mismatch instead.
            return Some(vec![(at + 1..self.partners[at], 1)]);
        }
        let shortest = lengths.iter().copied().filter(|&length| length > 1).min()?;
        let operands = if self.text(at) == "(" {
            SAME_LENGTH.split(' ').find(|&name| name == self.text(at.wrapping_sub(1)))?;
            list_items(self.tokens, self.partners, at)
        } else {
            match self.precedence(at)? {
                // The target of an assignment keeps its length.
                LOOSEST if lengths[0] != shortest => return None,
                own => vec![self.before(at, own.saturating_sub(1)), self.after(at + 1, own)],
            }
        };
        if operands.len() != lengths.len() {
            return None;
        }
        let long = operands.into_iter().zip(lengths).filter(|&(_, length)| length > shortest);
        Some(long.map(|(range, _)| (range, shortest)).collect())
    }
}
