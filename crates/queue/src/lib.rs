//! Runs commands in order on the engine.
//!
//! Each step ends before the next starts, which is one of the orders that every API allows.
//! Whether the commands would also be right in the others is the checker's question.

mod definedness;
mod dispatch;
mod last_writer;
mod printf;
mod printing;
mod programs;
mod progress;
mod queue;
mod transfer;

use std::num::NonZero;
use std::sync::Arc;

pub use definedness::Definedness;
pub use dispatch::DispatchRun;
pub use last_writer::{Writer, last_writer};
pub use printing::{PrintFilter, Printer};
pub use programs::Programs;
pub use progress::{Progress, ProgressReading};
pub use queue::{Queue, group_counts};
use warpscope_commands::{Readbacks, Workload};
pub use warpscope_engine::Simd;
use warpscope_findings::{Incomplete, Outcome};

/// The steps that one dispatch may take. An endless loop uses them up in seconds, while the
/// product of two 2048 × 2048 matrices fits.
pub const DEFAULT_BUDGET: u64 = 1_000_000_000;

pub const DEFAULT_SUBGROUP_SIZE: u32 = 32;

#[derive(Clone, Debug)]
pub struct Settings {
    pub threads: usize,
    /// For dispatches that require none.
    pub subgroup_size: u32,
    /// The most steps that one dispatch may take. A step is one instruction for one batch.
    pub budget: u64,
    pub simd: Simd,
    pub print: PrintFilter,
    /// Kept up to date for another thread to show.
    pub progress: Option<Arc<Progress>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, NonZero::get),
            subgroup_size: DEFAULT_SUBGROUP_SIZE,
            budget: DEFAULT_BUDGET,
            simd: Simd::best(),
            print: PrintFilter::All,
            progress: None,
        }
    }
}

/// Bad input: a malformed shader or command, or one past a stated limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    /// The place in the shader, or the step.
    pub place: String,
    pub cause: String,
}

/// Why a step did not run to its end.
#[derive(Clone, Debug)]
pub enum Halt {
    Invalid(Error),
    Incomplete(Box<Incomplete>),
}

impl From<Incomplete> for Halt {
    fn from(incomplete: Incomplete) -> Self {
        Self::Incomplete(Box::new(incomplete))
    }
}

/// The results of a workload. Its resources hold the rest.
#[derive(Clone, Debug, Default)]
pub struct Finished {
    pub outcome: Outcome,
    /// Fewer than there are reads, if the run stopped early.
    pub readbacks: Readbacks,
}

/// Runs a workload for its results.
pub fn run(workload: &Workload, settings: &Settings) -> Result<Finished, Error> {
    Queue::new(settings.clone()).run(workload, |dispatch| Ok(dispatch.run()))
}
