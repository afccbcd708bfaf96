//! One file for each subcommand. Its `run` returns the exit code.

mod check;
mod completions;
pub mod dap;
mod debug;
mod devices;
mod exec;
mod explain;
mod init;
mod lsp;
mod occupancy;
mod probe;
mod profile;
pub mod radv;
mod run;
mod schema;
mod test;
mod trace;
mod tune;
mod warps;

use clap::Subcommand;
use warpscope::session::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Run shaders or jobs with every check on
    Check(check::Arguments),

    /// Run a shader or job for its results
    Run(run::Arguments),

    /// Show one invocation's path with its values, or who stored an element
    Trace(trace::Arguments),

    /// Step through a workgroup at a prompt, forwards and backwards
    Debug(debug::Arguments),

    /// Show subgroups, divergence, memory traffic, occupancy and the timeline
    Profile(profile::Arguments),

    /// Work out how many workgroups a multiprocessor holds
    Occupancy(occupancy::Arguments),

    /// Show which invocations of a workgroup share a subgroup
    Warps(warps::Arguments),

    /// List the device models and their limits
    Devices(devices::Arguments),

    /// Run jobs and test scripts against their expectations
    Test(test::Arguments),

    /// Rank workgroup sizes, macros and constants
    Tune(tune::Arguments),

    /// Measure a real device into a model file
    Probe(probe::Arguments),
    /// Check the dispatches of an unchanged program
    Exec(exec::Arguments),

    /// Serve findings and costs to an editor, by the Language Server Protocol
    Lsp(lsp::Arguments),

    /// Serve the debugger to an editor, by the Debug Adapter Protocol
    Dap,

    /// Be the child process in which Mesa's RADV compiles
    #[command(hide = true, name = radv::NAME)]
    Radv { family: String },

    /// Write a starting job for a shader
    Init(init::Arguments),

    /// Explain a kind of finding, or a concept
    Explain(explain::Arguments),

    /// Print the JSON Schema of job files
    Schema,

    /// Print completions for a shell
    Completions(completions::Arguments),
}

impl Command {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Check(arguments) => check::run(&arguments),
            Self::Run(arguments) => run::run(&arguments),
            Self::Trace(arguments) => trace::run(&arguments),
            Self::Debug(arguments) => debug::run(&arguments),
            Self::Profile(arguments) => profile::run(&arguments),
            Self::Occupancy(arguments) => occupancy::run(&arguments),
            Self::Warps(arguments) => warps::run(&arguments),
            Self::Devices(arguments) => devices::run(&arguments),
            Self::Test(arguments) => test::run(&arguments),
            Self::Tune(arguments) => tune::run(&arguments),
            Self::Probe(arguments) => probe::run(&arguments),
            Self::Exec(arguments) => exec::run(&arguments),
            Self::Lsp(arguments) => lsp::run(&arguments),
            Self::Dap => dap::run(),
            Self::Radv { family } => radv::run(&family),
            Self::Init(arguments) => init::run(&arguments),
            Self::Explain(arguments) => explain::run(&arguments),
            Self::Schema => schema::run(),
            Self::Completions(arguments) => completions::run(&arguments),
        }
    }
}
