//! What a job leaves open, for a search to choose.

use std::ops::Range;
use std::sync::Arc;

use warpscope_commands::Origin;
use warpscope_shader::{ImageType, Layout, Shader};

/// The dispatches and resources of a job as it is written, and what the user said of each.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub dispatches: Vec<WrittenDispatch>,
    pub resources: Vec<DeclaredResource>,
    /// The paths that the user filled.
    pub filled: Vec<String>,
}

/// A dispatch step, however often repeats run it.
#[derive(Clone, Debug)]
pub struct WrittenDispatch {
    /// Its position among the job's dispatch steps, from 1, as flags name it after `@`.
    pub number: usize,
    pub origin: Origin,
    pub shader: Arc<Shader>,
    pub subgroup_size: Option<u32>,
    /// As given or defaulted.
    pub groups: [u32; 3],
    /// Neither given, nor derived from the size of a resource that the user gave.
    pub groups_are_open: bool,
    pub is_indirect: bool,
    /// For each resource of the shader.
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Debug)]
pub enum Binding {
    /// A block of the dispatch's own, and the bytes of it that were given.
    Uniforms { given: Vec<Range<u64>> },
    /// All that is ever bound here: positions in [`Outline::resources`], each with the byte at
    /// which the bound range starts.
    Resources(Vec<(usize, u64)>),
}

#[derive(Clone, Debug)]
pub struct DeclaredResource {
    pub name: String,
    pub holds: Holds,
    /// As `--extent` counts it.
    pub extent: [u32; 3],
    pub extent_is_open: bool,
    /// No contents were given, and a shader uses it before any step writes it.
    pub contents_are_open: bool,
    /// The positions of the resources that it shares memory with, or is copied from.
    pub sources: Vec<usize>,
}

#[derive(Clone, Debug)]
pub enum Holds {
    Elements(Layout),
    /// With the type that shaders see it as, and the bytes of a texel.
    Texels(Option<ImageType>, u32),
}
