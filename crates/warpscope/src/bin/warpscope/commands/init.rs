//! `warpscope init`

use std::path::{Path, PathBuf};

use clap::Args;
use warpscope::Error;
use warpscope::session::{Result, starting_job};
use warpscope_job::{check_writable, write_whole};
use warpscope_report::exit;

use crate::flags::ShaderFlags;
use crate::output;

#[derive(Args)]
pub struct Arguments {
    /// A shader (GLSL, WGSL, HLSL, Slang or SPIR-V)
    shader: PathBuf,
    /// Write the job to this file, and not to standard output
    #[arg(short, long, value_name = "FILE.toml")]
    output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    #[command(flatten)]
    flags: ShaderFlags,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    arguments.output.as_deref().map(check_writable).transpose()?;
    let folder = arguments.output.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
    let job = starting_job(&arguments.shader, &arguments.flags.to_inputs(), folder)?;
    match &arguments.output {
        None => output::print(&job)?,
        Some(path) if path.is_file() && !arguments.force => {
            let message = format!("{} exists; `--force` replaces it", path.display());
            return Err(Error::bad_input(message));
        }
        Some(path) => write_whole(path, job.as_bytes())?,
    }
    Ok(exit::CLEAN)
}
