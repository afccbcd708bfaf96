//! The passes, limits and damaged modules. The shaders in the repository's `tests/values` check
//! what each SPIR-V instruction computes.

mod limits;
mod malformed;
mod passes;
