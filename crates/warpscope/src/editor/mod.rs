//! The servers that editors start. Like [`crate::session`], this is no public API.

pub mod lsp;
mod uri;
mod wire;
