//! A starting job for a shader.

use std::path::{Component, Path, PathBuf};

use warpscope_check::Options;
use warpscope_job::{Inputs, Recipe};

use super::Result;
use crate::Error;

/// The text of a job that dispatches the shader once, on inputs that reach its code, for a file
/// in `folder`.
pub fn starting_job(path: &Path, inputs: &Inputs, folder: &Path) -> Result<String> {
    if Recipe::is_job(path) {
        let path = path.display();
        return Err(Error::bad_input(format!("{path} is a job already; `init` takes a shader")));
    }
    let recipe = Recipe::open(path, inputs)?;
    let (chosen, outline) = warpscope_search::starting_inputs(&recipe, &Options::default())?;
    let [include, prepend] = [&inputs.include, &inputs.prepend]
        .map(|paths| paths.iter().map(|path| seen_from(folder, path)).collect());
    let inputs = Inputs { include, prepend, ..inputs.clone() };
    let path = seen_from(folder, path);
    Ok(warpscope_job::starting_job(&recipe, (&path, &inputs), (&chosen, &outline)))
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
