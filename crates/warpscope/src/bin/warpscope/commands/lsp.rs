//! `warpscope lsp`

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use warpscope::Error;
use warpscope::editor::lsp::{Checking, Options, serve, work};
use warpscope::session::{Choices, Result};
use warpscope_queue::PrintFilter;
use warpscope_report::exit;

use crate::flags::{EngineFlags, ShaderFlags, read_suppressions};

#[derive(Args)]
pub struct Arguments {
    /// The most time for choosing the inputs that were not given, as for `check` [default: 8]
    #[arg(long, value_name = "SECONDS")]
    search: Option<f64>,
    /// Give up on a shader whose compiler or check takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Silence the findings that this file's `[[allow]]` tables describe
    #[arg(long, value_name = "FILE.toml")]
    suppressions: Vec<PathBuf>,
    /// Many clients pass this. There is no other transport.
    #[arg(long, hide = true)]
    stdio: bool,
    /// Be one of the server's child processes.
    #[arg(long, hide = true)]
    worker: bool,
    #[command(flatten)]
    shader: ShaderFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let (search, print) = (arguments.search, PrintFilter::None);
    // The server settles these too, so that a wrong flag is refused at once.
    let checking = Checking {
        inputs: arguments.shader.to_inputs(),
        setup: Choices { search, print, progress: None, ..arguments.engine.choices() }.settle()?,
        suppressions: read_suppressions(&arguments.suppressions)?,
    };
    if arguments.worker {
        work(&checking);
        return Ok(exit::CLEAN);
    }
    let program = env::current_exe().map_err(Error::bad_input)?.into_os_string();
    let worker = [program].into_iter().chain(env::args_os().skip(1)).chain(["--worker".into()]);
    serve(Options {
        worker: worker.collect(),
        timeout: Duration::from_secs(arguments.timeout.into()),
    })
}
