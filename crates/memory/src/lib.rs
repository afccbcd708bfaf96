//! Memory that racing shaders share, and the texel formats and sampling of images.

mod allocation;
mod convert;
mod cube;
mod format;
mod image;
mod sampler;
mod sampling;

pub use allocation::{
    Addressable, Allocation, AllocationId, BufferRange, MAX_ALLOCATION_BYTES, OutOfMemory, SLACK,
};
pub use convert::{Field, srgb_to_linear};
pub use format::*;
pub use image::*;
pub use sampler::*;
pub use sampling::{Lod, SampleRequest, sample};
