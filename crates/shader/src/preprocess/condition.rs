//! The value of an `#if` line whose macros have been expanded.

use crate::lexer::Token;
use crate::limits;

type Evaluation = Result<i64, String>;

/// Binary operators, loosest first.
pub(crate) const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// Names count as 0, as they do in C and on desktop drivers.
pub(crate) fn evaluate(tokens: &[Token]) -> Evaluation {
    let mut parser = ConditionParser { rest: tokens, depth: 0 };
    let value = parser.binary(0, true)?;
    match parser.rest.first() {
        Some(extra) => Err(format!("unexpected `{}` in a condition", extra.text())),
        None => Ok(value),
    }
}

struct ConditionParser<'a> {
    rest: &'a [Token],
    depth: usize,
}

impl<'a> ConditionParser<'a> {
    /// `live` is false in the skipped operand of `&&` or `||`, where division by zero is no fault.
    fn binary(&mut self, loosest: usize, live: bool) -> Evaluation {
        let mut left = self.unary(live)?;
        while let Some(operator) = self.rest.first().map(Token::text) {
            let level = LEVELS.iter().position(|level| level.contains(&operator));
            let Some(level) = level.filter(|&level| level >= loosest) else { break };
            self.rest = &self.rest[1..];
            let skipped = operator == "&&" && left == 0 || operator == "||" && left != 0;
            let right = self.binary(level + 1, live && !skipped)?;
            left = match apply(operator, left, right) {
                None if live => return Err("division by zero in a condition".into()),
                value => value.unwrap_or(0),
            };
        }
        Ok(left)
    }

    fn take(&mut self) -> Result<&'a Token, String> {
        self.rest.split_off_first().ok_or_else(|| "the condition is incomplete".to_owned())
    }

    fn unary(&mut self, live: bool) -> Evaluation {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(format!(
                "the condition nests deeper than the limit of {}",
                limits::NESTING
            ));
        }
        let token = self.take()?;
        let value = match token.text() {
            "+" => self.unary(live)?,
            "-" => self.unary(live)?.wrapping_neg(),
            "~" => !self.unary(live)?,
            "!" => i64::from(self.unary(live)? == 0),
            "(" => {
                let inner = self.binary(0, live)?;
                if !self.take()?.is(")") {
                    return Err("the condition lacks a `)`".into());
                }
                inner
            }
            _ if token.is_identifier() => 0,
            text => integer(text).ok_or_else(|| format!("`{text}` is not an integer"))?,
        };
        self.depth -= 1;
        Ok(value)
    }
}

/// A GLSL integer literal.
pub(crate) fn integer(text: &str) -> Option<i64> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => (digits, 16),
        None if digits.starts_with('0') => (digits, 8),
        None => (digits, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(u64::cast_signed)
}

fn apply(operator: &str, a: i64, b: i64) -> Option<i64> {
    Some(match operator {
        "||" => i64::from(a != 0 || b != 0),
        "&&" => i64::from(a != 0 && b != 0),
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "==" => i64::from(a == b),
        "!=" => i64::from(a != b),
        "<" => i64::from(a < b),
        ">" => i64::from(a > b),
        "<=" => i64::from(a <= b),
        ">=" => i64::from(a >= b),
        "<<" => a.wrapping_shl(b as u32),
        ">>" => a.wrapping_shr(b as u32),
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        _ => a.checked_rem(b)?,
    })
}
