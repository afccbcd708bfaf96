//! `warpscope dap`

use clap::Parser;
use warpscope::Error;
use warpscope::editor::dap::{Prompt, Reply, serve};
use warpscope::session::debug::{Debugger, Stop};
use warpscope::session::{Choices, Result, Setup};
use warpscope_job::Inputs;
use warpscope_report::exit;

use super::debug::{Console, Opening};

/// The command line that a `launch` request stands for.
#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
struct Launched {
    #[command(flatten)]
    opening: Opening,
    /// With these, every flag of `check` is accepted. No report is written.
    #[arg(long)]
    format: Option<String>,
    #[arg(long)]
    html: Option<String>,
}

struct CommandLine;

pub fn run() -> Result<u8> {
    serve(&CommandLine).map(|()| exit::CLEAN)
}

fn opening(arguments: &[String]) -> Result<Opening> {
    let parsed = Launched::try_parse_from(arguments).map_err(|error| {
        // The rest is about usage in a terminal.
        let text = error.to_string();
        let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Error::bad_input(format!("in `args`: {cause}"))
    });
    Ok(parsed?.opening)
}

impl Prompt for CommandLine {
    fn parse(&self, arguments: &[String]) -> Result<(Inputs, Setup)> {
        let Opening { inputs, engine, .. } = opening(arguments)?;
        Ok((inputs.to_inputs(), Choices { progress: None, ..engine.choices() }.settle()?))
    }

    fn open(&self, arguments: &[String]) -> Result<(Debugger, Stop)> {
        opening(arguments)?.open()
    }

    fn execute(&self, debugger: &mut Debugger, line: &str, frame: usize) -> Option<Result<Reply>> {
        let mut console = Console::default();
        console.frame = frame;
        Some(console.execute(debugger, line)?.map(|reply| (reply.text, reply.stop)))
    }
}
