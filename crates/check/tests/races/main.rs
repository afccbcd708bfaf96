//! The race checker against a slow reference, and against itself with other shortcuts and threads.

mod generated;
mod indices;
mod program;
mod reference;
mod support;
mod threads;
mod trials;
