//! The language server.
//!
//! The `server` only keeps the open documents and answers from stored results. All that compiles
//! or runs a shader happens in a `worker` process, which is killed when its text goes stale or it
//! takes too long. So no shader can hang or crash the server.

mod analysis;
mod diagnostics;
mod documents;
mod fixes;
mod messages;
mod requests;
mod server;
mod sources;
mod spares;
mod worker;

pub use self::analysis::Checking;
pub use self::server::{Options, serve};
pub use self::worker::work;
