//! Standard output and standard error. Unlike `println!`, these survive a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use clap::ValueEnum;
use serde::Serialize;
use warpscope::Error;
use warpscope::session::Result;
use warpscope_report::{Report, render_error};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

/// For commands that have no findings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum PlainFormat {
    #[default]
    Text,
    Json,
}

/// Whether standard output takes colours: it is a terminal, and `NO_COLOR` is not set.
pub fn colour() -> bool {
    AutoStream::choice(&io::stdout()) != ColorChoice::Never
}

/// A reader that has left, as `head` does, is no failure: the exit code stays the verdict.
pub fn print(text: &str) -> Result<()> {
    let mut stream = anstream::stdout().lock();
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::bad_input(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value).map_err(Error::bad_input)? + "\n"))
}

/// An answer that is no report, with the number of the JSON format beside its fields.
pub fn print_versioned(answer: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        schema: u32,
        #[serde(flatten)]
        answer: &'a T,
    }
    print_json(&Versioned { schema: warpscope_report::SCHEMA, answer })
}

/// Returns the report's exit code.
pub fn print_report(report: &Report, format: Format) -> Result<u8> {
    match format {
        Format::Text => print(&report.text(colour())),
        Format::Json => print_json(&report.json()),
        Format::Sarif => print_json(&report.sarif()),
    }?;
    Ok(report.exit_code())
}

/// To standard error, which leaves standard output to another program. Colours are kept only on
/// a terminal.
pub fn print_aside(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn print_error(error: &impl Display) {
    // There is nowhere left to report a failure to write this.
    let _ = writeln!(anstream::stderr(), "{}", render_error(&error.to_string(), true));
}
