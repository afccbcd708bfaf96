//! Steps through the invocations of a workload, forwards and backwards.
//!
//! All that comes before the chosen workgroup runs at full speed. That workgroup runs in a kernel
//! with marks, and is *recorded*: a list of steps, each a statement with its lanes and with what it
//! changed. Stepping either way is then doing or undoing those changes. Runs are deterministic, so
//! an earlier workgroup is reached by running again from a snapshot.
//!
//! Small workgroups that share a batch in a plain run are recorded together, as one *unit*, so that
//! everything happens in the order that it has there.

mod datum;
mod debugger;
mod effects;
mod endless;
mod expression;
mod grid;
mod inspect;
mod names;
mod place;
mod probe;
mod recorder;
mod recording;
mod replay;
mod search;
mod spelling;
mod state;
mod stepping;
mod stops;
mod target;
mod trace;
mod witness;

pub use datum::Datum;
pub use debugger::{Debugger, DispatchInfo, FindingSource, Start};
pub use effects::Access;
pub use inspect::{Frame, Lane, LaneState, Value};
pub use names::{Declared, Scope};
pub use stops::Breakpoint;
pub use trace::{Cut, History, InvocationPath, PathStep, Store, Writer};
pub use witness::selector;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// To the chosen invocation's next statement.
    Into,
    /// As `Into`, but past the calls on the way.
    Over,
    /// To the caller.
    Out,
    /// To a breakpoint, a watchpoint or a NaN.
    Continue,
    /// To where the workgroup has arrived at a barrier.
    Barrier,
    /// To a finding's witness.
    Finding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Back,
}

/// Where a motion ended. The debugger always stands before a statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    pub reason: Reason,
    /// Empty after a plain step.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Step,
    Breakpoint(u32),
    Watchpoint(u32),
    Nan,
    Barrier,
    Finding,
    /// There is nothing earlier.
    Start,
    /// The chosen invocation has ended.
    Finished,
    /// All the work has ended, and memory holds its results.
    End,
    Paused,
}

impl Stop {
    fn new(reason: Reason, text: impl Into<String>) -> Self {
        Self { reason, text: text.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A bad request, or a malformed shader.
    #[error("{0}")]
    Invalid(String),
    /// The work is unsupported, or does not end.
    #[error("{0}")]
    Incomplete(String),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(message.into()))
}

impl From<warpscope_queue::Halt> for Error {
    fn from(halt: warpscope_queue::Halt) -> Self {
        match halt {
            warpscope_queue::Halt::Invalid(error) => Self::Invalid(error.to_string()),
            warpscope_queue::Halt::Incomplete(gap) => Self::Incomplete(gap.message),
        }
    }
}

/// Such as `(3, 0, 0)`.
pub fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}
