//! The language server. `editors/vscode/test` drives both servers from real clients.

mod client;
mod fixes;
mod lsp;
