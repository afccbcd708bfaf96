//! A piece of pseudocode, which remembers what it was made from as it is joined to others.

use std::ops::{Add, Range};

use crate::spirv::Id;

#[derive(Clone, Debug, Default)]
pub(super) struct Code {
    pub text: String,
    /// The word offsets of the instructions in it, with their bytes.
    pub marks: Vec<(u32, Range<usize>)>,
    /// The lines that gave the named values in it.
    pub definitions: Vec<usize>,
    pub legend: Vec<String>,
    /// It reads memory that can change.
    pub reads: bool,
    /// It needs parentheses as an operand.
    pub is_compound: bool,
    /// For a place in memory: the variable that it lies in.
    pub variable: Option<Id>,
}

impl Code {
    /// Says that all of it stands for the instruction at this word offset.
    pub fn marked(mut self, word: u32) -> Self {
        self.marks.push((word, 0..self.text.len()));
        self
    }

    pub fn explained(mut self, legend: String) -> Self {
        self.legend.push(legend);
        self
    }

    pub fn enclosed(self) -> Self {
        if self.is_compound { Self::from("(") + self + ")" } else { self }
    }

    pub fn infix(self, operator: &str, right: Self) -> Self {
        Self { is_compound: true, ..self.enclosed() + " " + operator + " " + right.enclosed() }
    }

    pub fn call(name: impl Into<Self>, arguments: Vec<Self>) -> Self {
        let separated = arguments.into_iter().reduce(|all, next| all + ", " + next);
        name.into() + "(" + separated.unwrap_or_default() + ")"
    }
}

impl From<String> for Code {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Code {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T: Into<Self>> Add<T> for Code {
    type Output = Self;

    fn add(mut self, next: T) -> Self {
        let (next, shift) = (next.into(), self.text.len());
        let moved =
            next.marks.into_iter().map(|(word, at)| (word, at.start + shift..at.end + shift));
        self.marks.extend(moved);
        self.text += &next.text;
        self.definitions.extend(next.definitions);
        self.legend.extend(next.legend);
        Self { reads: self.reads || next.reads, is_compound: false, ..self }
    }
}
