//! A starting job for a shader.

use std::path::{Component, Path, PathBuf};

use warpscope_job::{Inputs, Recipe};

use super::Result;
use crate::Error;

/// The text of a job that dispatches the shader once, for a file in `folder`.
pub fn starting_job(path: &Path, inputs: &Inputs, folder: &Path) -> Result<String> {
    if Recipe::is_job(path) {
        let path = path.display();
        return Err(Error::bad_input(format!("{path} is a job already; `init` takes a shader")));
    }
    let shader = warpscope_shader::compile_file(path, &inputs.shader_options())?;
    let include = inputs.include.iter().map(|path| seen_from(folder, path)).collect();
    let inputs = Inputs { include, ..inputs.clone() };
    Ok(warpscope_job::starting_job(&shader, &seen_from(folder, path), &inputs)?)
}

/// The way from a job's folder to a path.
fn seen_from(folder: &Path, path: &Path) -> PathBuf {
    // The current folder is written as an empty path, which does not resolve.
    let (Ok(folder), Ok(path)) = (folder.canonicalize(), path.canonicalize()) else {
        return path.to_owned();
    };
    let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    if shared <= 1 { path } else { up.chain(path.components().skip(shared)).collect() }
}
