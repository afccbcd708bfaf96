//! What keeps a run from giving a report.

use std::fmt;

use warpscope_findings::{Incomplete, Outcome};
use warpscope_job::Error as Cause;
use warpscope_report::exit;

/// Why there is no report: bad input, or something that warpscope does not support.
#[derive(Clone)]
pub struct Error(Cause);

impl Error {
    /// Whether the input may be right, and only needs something that warpscope lacks.
    pub fn is_unsupported(&self) -> bool {
        matches!(self.0, Cause::Unsupported(_))
    }
}

#[doc(hidden)]
impl Error {
    pub fn bad_input(cause: impl ToString) -> Self {
        Self(Cause::Invalid(cause.to_string()))
    }

    pub fn unsupported(cause: impl ToString) -> Self {
        Self(Cause::Unsupported(cause.to_string()))
    }

    pub fn exit_code(&self) -> u8 {
        if self.is_unsupported() { exit::INCOMPLETE } else { exit::BAD_INPUT }
    }

    /// What is unsupported still gets a report, whose status is `incomplete`.
    pub fn into_outcome(self) -> Result<Outcome, Self> {
        let Cause::Unsupported(message) = self.0 else { return Err(self) };
        let incomplete = vec![Incomplete { message, location: None, help: None }];
        Ok(Outcome { incomplete, ..Outcome::default() })
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The message as it is, since `unwrap` and `?` in a test print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[doc(hidden)]
impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(cause)
    }
}

#[doc(hidden)]
impl From<warpscope_shader::Error> for Error {
    fn from(error: warpscope_shader::Error) -> Self {
        Self(error.into())
    }
}

#[doc(hidden)]
impl From<warpscope_script::Error> for Error {
    fn from(error: warpscope_script::Error) -> Self {
        match error.cause {
            warpscope_script::Cause::Unsupported(_) => Self::unsupported(error),
            _ => Self::bad_input(error),
        }
    }
}

#[doc(hidden)]
impl From<warpscope_gpu::Error> for Error {
    fn from(error: warpscope_gpu::Error) -> Self {
        use warpscope_gpu::Error::{Invalid, NoDevice, NoLoader, OutOfMemory};
        match error {
            Invalid(_) | NoLoader(_) | NoDevice(_) | OutOfMemory(_) => Self::bad_input(error),
            _ => Self::unsupported(error),
        }
    }
}

#[doc(hidden)]
impl From<warpscope_queue::Error> for Error {
    fn from(error: warpscope_queue::Error) -> Self {
        Self::bad_input(error)
    }
}

#[doc(hidden)]
impl From<warpscope_debug::Error> for Error {
    fn from(error: warpscope_debug::Error) -> Self {
        match error {
            warpscope_debug::Error::Invalid(cause) => Self::bad_input(cause),
            _ => Self::unsupported(error),
        }
    }
}

#[doc(hidden)]
impl From<warpscope_device::Error> for Error {
    fn from(error: warpscope_device::Error) -> Self {
        Self::bad_input(error)
    }
}

#[doc(hidden)]
impl From<warpscope_profile::Error> for Error {
    fn from(error: warpscope_profile::Error) -> Self {
        Self::bad_input(error)
    }
}
