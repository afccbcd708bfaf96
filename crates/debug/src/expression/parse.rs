//! Text to a tree.

use warpscope_shader::Scalar;

use super::operator::{INFIX, Operator, PREFIX};
use crate::{Result, invalid};

/// These bound the depth of every walk over the tree.
const LONGEST: usize = 1000;
const DEEPEST: u32 = 48;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expression {
    /// `is_open` where no suffix fixes its type, so that it takes that of the other operand.
    Literal {
        scalar: Scalar,
        bits: u64,
        is_open: bool,
    },
    Name(String),
    Member(Box<Self>, String),
    /// An image takes several indices.
    Index(Box<Self>, Vec<Self>),
    Slice(Box<Self>, [Option<u64>; 2]),
    Apply(Operator, Vec<Self>),
    Choose(Box<[Self; 3]>),
    Call(String, Vec<Self>),
}

impl Expression {
    /// The parts that `&&` joins.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::Apply(Operator::And, both) => both.iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }
}

pub(crate) fn parse(text: &str) -> Result<Expression> {
    if text.len() > LONGEST {
        return invalid(format!("an expression may have up to {LONGEST} characters"));
    }
    let mut parser = Parser { rest: text.trim(), depth: 0 };
    let expression = parser.expression()?;
    if parser.rest.is_empty() { Ok(expression) } else { parser.expected("an operator") }
}

struct Parser<'a> {
    /// It never starts with a space.
    rest: &'a str,
    depth: u32,
}

impl<'a> Parser<'a> {
    fn expected<T>(&self, what: &str) -> Result<T> {
        match self.rest {
            "" => invalid(format!("expected {what} at the end")),
            rest => invalid(format!("expected {what} before `{rest}`")),
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.starts_with(text) && !self.take(text.len()).is_empty()
    }

    fn require(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            return invalid("the expression is nested too deeply");
        }
        self.depth += 1;
        let read = read(self);
        self.depth -= 1;
        read
    }

    fn expression(&mut self) -> Result<Expression> {
        let condition = self.nested(|this| this.infix(0))?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let yes = self.nested(Self::expression)?;
        self.require(":")?;
        Ok(Expression::Choose([condition, yes, self.nested(Self::expression)?].into()))
    }

    /// Takes the operators that bind more tightly than `least`.
    fn infix(&mut self, least: u8) -> Result<Expression> {
        let mut left = self.prefixed()?;
        while let Some(&(text, own, operator)) = INFIX.iter().find(|it| self.rest.starts_with(it.0))
            && own > least
        {
            self.take(text.len());
            left = Expression::Apply(operator, vec![left, self.nested(|this| this.infix(own))?]);
        }
        Ok(left)
    }

    fn prefixed(&mut self) -> Result<Expression> {
        // A pointer's name already stands for what it leads to.
        if self.eat("*") || self.eat("&") {
            return self.nested(Self::prefixed);
        }
        if let Some(&(_, operator)) = PREFIX.iter().find(|(text, _)| self.eat(text)) {
            return Ok(Expression::Apply(operator, vec![self.nested(Self::prefixed)?]));
        }
        let mut whole = self.primary()?;
        loop {
            whole = if self.eat("[") {
                self.subscript(whole)?
            } else if self.eat(".") {
                let name = self.word(0).to_owned();
                match self.eat("(") {
                    true => Expression::Call(
                        format!(".{name}"),
                        self.require(")").map(|()| vec![whole])?,
                    ),
                    false => Expression::Member(whole.into(), name),
                }
            } else {
                return Ok(whole);
            };
        }
    }

    fn subscript(&mut self, whole: Expression) -> Result<Expression> {
        let inside = self.rest.split(']').next().unwrap_or_default();
        let Some((start, end)) = inside.split_once("..").filter(|_| !inside.contains('[')) else {
            return Ok(Expression::Index(whole.into(), self.list("]")?));
        };
        let bound = |text: &str| match text.trim() {
            "" => Ok(None),
            text => text.parse().map(Some).or_else(|_| invalid("a range is of numbers: `[4..8]`")),
        };
        self.take(inside.len());
        self.require("]")?;
        Ok(Expression::Slice(whole.into(), [bound(start)?, bound(end)?]))
    }

    fn list(&mut self, closing: &str) -> Result<Vec<Expression>> {
        let mut items = vec![self.expression()?];
        while self.eat(",") {
            items.push(self.expression()?);
        }
        self.require(closing).map(|()| items)
    }

    /// `start` bytes are known to belong to it.
    fn word(&mut self, start: usize) -> &'a str {
        let length = self.rest[start..].find(|c: char| !c.is_alphanumeric() && c != '_');
        self.take(length.map_or(self.rest.len(), |length| start + length))
    }

    fn primary(&mut self) -> Result<Expression> {
        let is_number = self.rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
        match self.rest.chars().next() {
            _ if is_number => self.number(),
            Some('(') => {
                self.take(1);
                let inner = self.expression()?;
                self.require(")").map(|()| inner)
            }
            // A listing names what has no name by its id, such as `%12`.
            Some(first) if first.is_alphabetic() || matches!(first, '_' | '%' | '$') => {
                let bool =
                    |bits| Expression::Literal { scalar: Scalar::Bool, bits, is_open: false };
                Ok(match self.word(first.len_utf8()) {
                    "true" => bool(1),
                    "false" => bool(0),
                    name if self.eat("(") => Expression::Call(name.to_owned(), self.list(")")?),
                    name => Expression::Name(name.to_owned()),
                })
            }
            _ => self.expected("a value"),
        }
    }

    fn number(&mut self) -> Result<Expression> {
        let (rest, is_hexadecimal) = (self.rest, self.rest.to_lowercase().starts_with("0x"));
        let ends = |&(at, c): &(usize, char)| match c {
            '+' | '-' => is_hexadecimal || !rest[..at].ends_with(['e', 'E']),
            _ => !c.is_ascii_alphanumeric() && c != '.',
        };
        let text = self.take(rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at));
        // A resource can go by its binding, as in `0.1[3]`.
        if self.rest.starts_with('[') {
            return Ok(Expression::Name(text.to_owned()));
        }
        let (scalar, is_open) = match text.to_lowercase().chars().last() {
            Some('u') => (Scalar::U32, false),
            Some('i') => (Scalar::I32, false),
            Some('f') if !is_hexadecimal => (Scalar::F32, false),
            _ if !is_hexadecimal && text.contains(['.', 'e', 'E']) => (Scalar::F64, true),
            _ => (Scalar::I64, true),
        };
        let bits = scalar.parse(text).or_else(|_| invalid(format!("`{text}` is no number")))?;
        Ok(Expression::Literal { scalar, bits, is_open })
    }
}
