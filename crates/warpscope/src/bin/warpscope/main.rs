//! The command line.

mod commands;
mod flags;
mod gpu;
#[cfg(target_os = "linux")]
mod out_of_memory;
mod output;
mod progress;

use std::process::ExitCode;

use clap::Parser;

const AFTER_HELP: &str = "\
Start with one shader and no other file:
  warpscope check shader.comp

Exit codes: 0 clean, 1 an error was found, 2 bad input, 3 not fully checked";

/// A software GPU that finds races and other faults in compute shaders, and profiles them.
#[derive(Parser)]
#[command(name = "warpscope", version, after_help = AFTER_HELP, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    out_of_memory::cover_glslang();
    commands::radv::offer();
    let code = Cli::parse().command.run().unwrap_or_else(|failure| {
        output::print_error(&failure);
        failure.exit_code()
    });
    ExitCode::from(code)
}
