//! Expressions over a shader's variables, in the syntax that its languages have in common.
//!
//! Text is parsed once, and *bound* at each statement where it is needed: names become places, and
//! vectors become a tree for each component. Such a tree is then quick to evaluate for many lanes.

mod bind;
mod evaluate;
mod operator;
mod parse;

pub(crate) use bind::{Binder, Term};
pub(crate) use evaluate::Node;
pub(crate) use parse::{Expression, parse};
