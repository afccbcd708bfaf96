//! `warpscope completions`

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use warpscope::session::Result;
use warpscope_report::exit;

use crate::{Cli, output};

#[derive(Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "warpscope", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(exit::CLEAN)
}
