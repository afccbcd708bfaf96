//! What passes between the server and its workers. Most of it is in the protocol's own form.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// From 0.
    pub line: u32,
    /// From 0, in UTF-16 code units.
    pub character: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub uri: String,
    pub range: Range,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnostic {
    pub range: Range,
    pub severity: u8,
    pub code: String,
    pub source: String,
    pub message: String,
    pub tags: Vec<u8>,
    pub related_information: Vec<Related>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Related {
    pub location: Location,
    pub message: String,
}

/// A diagnostic, and the URI of its file.
pub type Placed = (String, Diagnostic);

/// What the profiler says of one line.
#[derive(Serialize, Deserialize)]
pub struct Hint {
    /// The line's code, without its indentation.
    pub line: Location,
    pub summary: String,
    pub details: String,
}

#[derive(Serialize, Deserialize)]
pub struct Fix {
    pub title: String,
    /// Those that it resolves, and at whose lines it is offered.
    pub diagnostics: Vec<Placed>,
    /// Each range, and its new text.
    pub edits: Vec<(Location, String)>,
}

/// How to open the debugger at a finding.
#[derive(Serialize, Deserialize)]
pub struct Witness {
    pub diagnostics: Vec<Placed>,
    /// Those of `warpscope debug`.
    pub arguments: Vec<String>,
}

/// A document as the editor holds it.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenFile {
    pub uri: String,
    pub path: PathBuf,
    pub text: String,
}

/// The server's order to analyse one of the open files.
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub path: PathBuf,
    pub open: Vec<OpenFile>,
}

/// A worker's results, each sent as soon as it is known.
#[derive(Serialize, Deserialize)]
pub enum Update {
    /// The canonical paths of the files that the results depend on, or `None` if any file may
    /// matter. There are none if there is nothing to run.
    Compiled(Option<Vec<PathBuf>>),
    /// What a short search found, while the full one goes on.
    Early(Vec<Placed>),
    Checked(Vec<Placed>, Vec<Witness>),
    Hints(Vec<Hint>),
    Fix(Fix),
    Done,
}
