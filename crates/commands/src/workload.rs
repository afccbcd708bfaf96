//! A whole queue, known before it runs.

use warpscope_memory::{AllocationId, BufferRange};
use warpscope_shader::Api;

use crate::Step;

/// Steps to run once, in order. Their resources start with their initial contents,
/// and hold the results afterwards.
#[derive(Clone, Debug)]
pub struct Workload {
    pub api: Api,
    pub steps: Vec<Step>,
    /// The inputs that the user left to warpscope.
    pub defaults: Vec<Defaulted>,
    /// The resources that were given a size but no contents, and that shaders should fill if they
    /// write them at all. Of an image, the first level.
    pub blank: Vec<BufferRange>,
    /// The buffers whose data came with their own stride, and were found to match the shader's.
    pub laid_out: Vec<AllocationId>,
}

impl Workload {
    pub fn new(api: Api, steps: Vec<Step>) -> Self {
        Self { api, steps, defaults: Vec::new(), blank: Vec::new(), laid_out: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Defaulted {
    /// The input's name in the shader.
    pub name: String,
    /// What it was given, such as `1024 elements of zero`.
    pub value: String,
    /// Set where warpscope guessed the size, so that an overrun is not the shader's fault.
    pub guessed_size: Option<AllocationId>,
}

impl Defaulted {
    /// The name under which a dispatch's workgroups are listed.
    pub const WORKGROUPS: &str = "workgroups";
}

/// The bytes that each `HostRead` of a run saw, in the order of those steps.
pub type Readbacks = Vec<Vec<u8>>;
