//! `warpscope debug`

mod interpreter;
mod show;

use std::io::{self, BufRead, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use warpscope::Error;
use warpscope::session::debug::{self, Debugger, Start, Stop};
use warpscope::session::{Choices, Result};
use warpscope_report::{exit, printable};

pub use self::interpreter::Console;
pub use self::show::statement_text;
use crate::flags::{EngineFlags, InputFlags, parse_id, parse_subgroup_size};
use crate::output;

const PROMPT: &str = "(warpscope) ";

#[derive(Args)]
pub struct Arguments {
    /// Run this command in place of reading any; may be repeated
    #[arg(short = 'c', long = "command", value_name = "COMMAND")]
    commands: Vec<String>,
    #[command(flatten)]
    opening: Opening,
}

/// What to debug, and where to start.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct Opening {
    /// A shader (GLSL, WGSL, HLSL, Slang or SPIR-V), a job (.toml) or a test script
    input: PathBuf,
    /// Start at the first statement of the invocation with this global id [default: the first]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_id)]
    invocation: Option<[u32; 3]>,
    /// The dispatch to start in, counted from 1 [default: the first]
    #[arg(long, value_name = "N")]
    dispatch: Option<usize>,
    /// Start at the witness of a finding, such as `race:12`
    #[arg(long, value_name = "KIND[:LINE]")]
    finding: Option<String>,
    #[command(flatten)]
    check: CheckFlags,
    #[command(flatten)]
    pub(super) inputs: InputFlags,
    #[command(flatten)]
    pub(super) engine: EngineFlags,
}

/// The other flags of `check` are accepted too, so that one list serves both commands.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
struct CheckFlags {
    #[arg(long, hide = true)]
    search: Option<f64>,
    #[arg(long, hide = true, default_value_t = 0)]
    schedules: u32,
    #[arg(long, hide = true, default_value_t = 0)]
    seed: u64,
    #[arg(long, hide = true, value_delimiter = ',', value_parser = parse_subgroup_size)]
    sweep: Vec<u32>,
    #[arg(long, hide = true)]
    deny: Option<String>,
    #[arg(long, hide = true)]
    suppressions: Vec<PathBuf>,
}

impl Opening {
    pub fn open(&self) -> Result<(Debugger, Stop)> {
        let CheckFlags { schedules, seed, sweep, .. } = self.check.clone();
        let choices = Choices { schedules, seed, sweep, progress: None, ..self.engine.choices() };
        let (dispatch, invocation, finding) =
            (self.dispatch, self.invocation, self.finding.clone());
        let start = Start { dispatch, invocation, finding };
        debug::open(&self.input, &self.inputs.to_inputs(), &choices.settle()?, &start)
    }
}

/// Where nobody is at the prompt, each command is echoed, and one that fails fails the run.
pub fn run(arguments: &Arguments) -> Result<u8> {
    let (mut debugger, stop) = arguments.opening.open()?;
    let is_attended = arguments.commands.is_empty() && io::stdin().is_terminal();
    let (mut console, mut code) = (Console::default(), exit::CLEAN);
    output::print(&printable(&console.report(&debugger, &stop)))?;
    let mut lines: Box<dyn Iterator<Item = io::Result<String>>> = match &arguments.commands[..] {
        [] => Box::new(io::stdin().lock().lines()),
        given => Box::new(given.iter().cloned().map(Ok)),
    };
    if is_attended {
        output::print("`help` lists the commands.\n")?;
        // Ctrl-C pauses a long motion. If it cannot be caught, it ends the program as usual.
        let _ = signal_hook::flag::register(signal_hook::consts::SIGINT, debugger.interrupter());
    }
    let mut last = String::new();
    loop {
        output::print(if is_attended { PROMPT } else { "" })?;
        let Some(line) = lines.next() else { return Ok(code) };
        let line =
            line.map_err(|error| Error::bad_input(format!("cannot read a command: {error}")))?;
        match line.trim() {
            "" if is_attended && !last.is_empty() => {}
            "" => continue,
            "quit" | "q" | "exit" => return Ok(code),
            comment if comment.starts_with('#') => continue,
            new => new.clone_into(&mut last),
        }
        if !is_attended {
            output::print(&printable(&format!("{PROMPT}{last}\n")))?;
        }
        debugger.interrupter().store(false, std::sync::atomic::Ordering::Relaxed);
        match console
            .execute(&mut debugger, &last)
            .unwrap_or_else(|| Err(interpreter::unknown(&last)))
        {
            Ok(reply) => output::print(&printable(&reply.text))?,
            Err(error) => {
                output::print_error(&error);
                code = if is_attended { code } else { error.exit_code() };
            }
        }
    }
}
