//! Job files, single shaders and data files to commands.
//!
//! A single shader is treated as a job with one dispatch, so both take one way through:
//! `syntax` parses, `link` binds each shader resource, `overrides` applies flags, and `build`
//! makes the resources and commands.

mod arguments;
mod build;
mod data;
mod error;
mod files;
mod fills;
mod fit;
mod init;
mod inputs;
mod link;
mod open;
mod outputs;
mod overrides;
mod pictures;
mod recipe;
mod shape;
mod syntax;

pub use build::uniforms::uniform_key;
pub use data::layout::{size as size_with, unwrapped};
pub use data::{Meaning, Number};
pub use error::{Error, Result};
pub use files::{check_report_path, check_writable, read_text, write_whole};
pub use fills::{Fill, Member, Series, path_covers};
pub use fit::Ran;
pub use init::starting_job;
pub use inputs::{
    BufferSource, Contents, Extent, ImageSource, Inputs, parse_extent, valid_subgroup_size,
};
pub use open::{Binding, DeclaredResource, Holds, Outline, WrittenDispatch};
pub use outputs::Job;
pub use recipe::Recipe;
pub use shape::{analysed, axes_read};
pub use syntax::schema;
