//! `warpscope debug`

mod interpreter;
mod show;

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use clap::Args;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use signal_hook::consts::SIGINT;
use warpscope::Error;
use warpscope::session::debug::{self, Debugger, Start, Stop};
use warpscope::session::{Choices, Result};
use warpscope_report::{exit, printable};

pub use self::interpreter::Console;
pub use self::show::statement_text;
use crate::flags::{EngineFlags, InputFlags, parse_id, parse_subgroup_size};
use crate::output;

const PROMPT: &str = "(warpscope) ";
const QUIT: [&str; 3] = ["quit", "q", "exit"];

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

pub fn run(arguments: &Arguments) -> Result<u8> {
    let (debugger, stop) = arguments.opening.open()?;
    let mut prompt = Prompt { debugger, console: Console::default() };
    output::print(&printable(&prompt.console.report(&prompt.debugger, &stop)))?;
    match &arguments.commands[..] {
        [] if io::stdin().is_terminal() => prompt.attend(),
        [] => {
            let lines = io::stdin().lock().split(b'\n');
            prompt.follow(lines.map(|line| Ok(String::from_utf8_lossy(&line?).into_owned())))
        }
        given => prompt.follow(given.iter().cloned().map(Ok)),
    }
}

struct Prompt {
    debugger: Debugger,
    console: Console,
}

impl Prompt {
    /// Somebody types, with line editing and a history.
    fn attend(&mut self) -> Result<u8> {
        let settings = Config::builder().auto_add_history(true).build();
        let mut editor = DefaultEditor::with_config(settings).map_err(unreadable)?;
        // Ctrl-C pauses a long motion. If it cannot be caught, it ends the program as usual.
        let _ = signal_hook::flag::register(SIGINT, self.debugger.interrupter());
        output::print("`help` lists the commands.\n")?;
        let mut last = String::new();
        loop {
            match editor.readline(PROMPT) {
                Ok(line) if QUIT.contains(&line.trim()) => return Ok(exit::CLEAN),
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => last = line,
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return Ok(exit::CLEAN),
                Err(error) => return Err(unreadable(error)),
            }
            self.debugger.interrupter().store(false, Relaxed);
            if !last.is_empty() {
                self.execute(&last)?;
            }
        }
    }

    /// Each command of a script is echoed, and one that fails fails the run.
    fn follow(&mut self, lines: impl Iterator<Item = io::Result<String>>) -> Result<u8> {
        let mut code = exit::CLEAN;
        for line in lines {
            match line.map_err(unreadable)?.trim() {
                line if QUIT.contains(&line) => break,
                line if line.is_empty() || line.starts_with('#') => {}
                line => {
                    output::print(&printable(&format!("{PROMPT}{line}\n")))?;
                    code = code.max(self.execute(line)?);
                }
            }
        }
        Ok(code)
    }

    /// Prints the answer or the refusal, and returns the exit code that this deserves.
    fn execute(&mut self, line: &str) -> Result<u8> {
        let reply = self.console.execute(&mut self.debugger, line);
        match reply.unwrap_or_else(|| Err(interpreter::unknown(line))) {
            Ok(reply) => output::print(&printable(&reply.text)).map(|()| exit::CLEAN),
            Err(error) => {
                output::print_error(&error);
                Ok(error.exit_code())
            }
        }
    }
}

fn unreadable(cause: impl Display) -> Error {
    Error::bad_input(format!("cannot read a command: {cause}"))
}
