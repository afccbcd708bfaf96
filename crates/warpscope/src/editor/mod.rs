//! The servers that editors start. Like [`crate::session`], this is no public API.

pub mod dap;
pub mod lsp;
mod uri;
mod wire;
