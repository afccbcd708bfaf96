//! Reads the arguments of the calls that the driver and the layer both take.

pub mod commands;
pub mod compute;
pub mod descriptors;
pub mod graphics;
pub mod keep;
pub mod objects;
pub mod passes;
pub mod submissions;

/// An extension's function is the same as the core function that it became.
pub fn core_name(name: &str) -> &str {
    name.strip_suffix("KHR").or(name.strip_suffix("EXT")).unwrap_or(name)
}
