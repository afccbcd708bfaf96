//! Shader source to SPIR-V, with source map, dialect and reflection.

mod assemble;
mod binary;
mod compile;
mod debug_info;
mod declaration;
mod dialect;
mod error;
mod glsl;
mod hlsl;
mod index_clamps;
mod language;
mod layout;
mod lexer;
pub mod limits;
mod listing;
mod loop_guards;
mod numbers;
mod options;
mod preprocess;
mod recognise;
mod reflect;
mod reflection;
mod rendering;
mod scalar;
mod source_map;
mod specialise;
pub mod spirv;
mod text;
pub mod unsaved;
mod wgsl;

pub use compile::{compile, compile_file, entry_points, from_spirv, link_glsl};
pub use debug_info::{DebugInfo, Definition, SourceVariable, Statement, Structure};
pub use dialect::{Api, Arithmetic, Dialect, Vocabulary};
pub use error::{Error, ErrorKind, nearest_name, reworded, suggestion};
pub use glsl::StaticUses;
pub use language::{Language, is_named_as_shader};
pub use layout::RuntimeArray;
pub use listing::{Excerpt, LazyListing};
pub use numbers::{NumberPlace, NumberRole, WrittenNumber};
pub use options::{ConstantValue, Options};
pub use recognise::{Content, recognise};
pub use reflection::*;
pub use source_map::*;
pub use text::decode_text;

/// One entry point, compiled and specialised.
#[derive(Clone, Debug)]
pub struct Shader {
    /// What reports call it: the path as the user gave it, or a debug label.
    pub name: String,
    /// A valid module in native byte order, with no specialisation constants left.
    pub words: Vec<u32>,
    /// The name in the module's `OpEntryPoint`.
    pub entry: String,
    pub dialect: Dialect,
    pub sources: SourceMap,
    pub reflection: Reflection,
    /// Where the source declares local variables that the module declares earlier. A store to one
    /// of the keys marks the place where the variables listed under it begin their lives.
    pub declarations: rustc_hash::FxHashMap<spirv::Id, Vec<spirv::Id>>,
    /// What was assumed in order to compile it, such as a missing `#version`.
    pub notes: Vec<String>,
    pub listing: LazyListing,
}

impl Shader {
    /// Whether it can reach buffers that are not bound to it.
    pub fn uses_device_addresses(&self) -> bool {
        use ::spirv::{Capability, Op};
        // A module starts with its capabilities, each an instruction of two words.
        let declaration = 2 << 16 | Op::Capability as u32;
        let pairs = self.words.get(spirv::HEADER_WORDS..).unwrap_or_default().chunks_exact(2);
        let mut declared = pairs.take_while(|pair| pair[0] == declaration).map(|pair| pair[1]);
        declared.any(|number| number == Capability::PhysicalStorageBufferAddresses as u32)
    }
}
