//! The open documents, what is known of each, and the diagnostics that the editor shows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;
use warpscope_job::Recipe;
use warpscope_shader::is_named_as_shader;

use super::messages::{Fix, Hint, OpenFile, Placed, Witness};
use super::worker::Worker;
use crate::editor::{uri, wire};
use crate::session::identity;

pub struct Document {
    pub file: OpenFile,
    pub version: Option<i64>,
    pub run: Run,
    /// Only ever of the present texts: a change empties it.
    pub results: Results,
    /// The canonical paths of the files that its last run read. `None` if any file may matter.
    pub reads: Option<Vec<PathBuf>>,
    /// The files in which the editor shows diagnostics from it, perhaps stale ones.
    shown_in: BTreeSet<String>,
}

pub enum Run {
    /// The document that the user edits does not wait for others to finish.
    Due {
        at: Instant,
        is_urgent: bool,
    },
    Running {
        worker: Worker,
        deadline: Instant,
    },
    Finished,
}

#[derive(Default)]
pub struct Results {
    pub diagnostics: Vec<Placed>,
    /// The diagnostics are the final ones.
    pub is_checked: bool,
    pub hints: Option<Vec<Hint>>,
    pub fixes: Vec<Fix>,
    pub witnesses: Vec<Witness>,
}

impl Document {
    pub fn new(uri: String, language: &str, text: String, version: Option<i64>) -> Self {
        let path = uri::to_path(&uri).unwrap_or_else(|| made_up_path(&uri, language));
        let (results, reads, shown_in) = Default::default();
        let (file, run) = (OpenFile { uri, path, text }, Run::Finished);
        Self { file, version, run, results, reads, shown_in }
    }

    /// Whether its results may change with the file that has this canonical path.
    pub fn depends_on(&self, path: &Path) -> bool {
        let own = identity(&self.file.path);
        let may_be_its_job =
            Recipe::is_job(path) && !Recipe::is_job(&own) && path.parent() == own.parent();
        may_be_its_job
            || own == path
            || self.reads.as_ref().is_none_or(|all| all.contains(&path.into()))
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.run, Run::Finished)
    }
}

/// For text that was never saved: a name in the current folder, with its language's extension.
fn made_up_path(uri: &str, language: &str) -> PathBuf {
    let name = uri.replace(|c: char| !c.is_alphanumeric() && !".-".contains(c), "-");
    let path = std::env::current_dir().unwrap_or_default().join(&name);
    if is_named_as_shader(&path) {
        path
    } else {
        path.with_added_extension(language.replace(['/', '\\'], "-"))
    }
}

/// By URI.
#[derive(Default)]
pub struct Documents(pub BTreeMap<String, Document>);

impl Documents {
    /// Shows a document's new diagnostics, in each file that has them or had its old ones.
    pub fn publish(&mut self, uri: &str) {
        let Some(document) = self.0.get(uri) else { return };
        let now: BTreeSet<_> = document.results.diagnostics.iter().map(|it| it.0.clone()).collect();
        let mut files = &now | &document.shown_in;
        let reads = |reader: &Document, read: &Document| {
            reader.reads.as_ref().is_some_and(|all| all.contains(&identity(&read.file.path)))
        };
        // An open file that has a run of its own speaks for itself. A header has none, and is
        // spoken for by those that include it.
        let is_header = |it: &Document| it.reads.as_ref().is_some_and(Vec::is_empty);
        let headers = self.0.values().filter(|other| is_header(other) && reads(document, other));
        files.extend(headers.map(|header| header.file.uri.clone()));
        let will_speak = |other: &Document| !other.results.is_checked && reads(other, document);
        let mut others = self.0.values().filter(|other| other.file.uri != uri);
        if !(is_header(document) && others.any(will_speak)) {
            files.insert(uri.to_owned());
        }
        self.0.get_mut(uri).into_iter().for_each(|document| document.shown_in = now.clone());
        files.iter().for_each(|file| self.send_diagnostics(file));
    }

    /// As [`Self::publish`], for the results of a short search. An empty list would look like a
    /// verdict, so it is sent only to take back what is shown.
    pub fn publish_early(&mut self, uri: &str) {
        let has_news =
            |it: &Document| !it.results.diagnostics.is_empty() || !it.shown_in.is_empty();
        if self.0.get(uri).is_some_and(has_news) {
            self.publish(uri);
        }
    }

    pub fn close(&mut self, uri: &str) -> Option<PathBuf> {
        let Document { mut shown_in, file, .. } = self.0.remove(uri)?;
        shown_in.insert(file.uri);
        shown_in.iter().for_each(|file| self.send_diagnostics(file));
        Some(file.path)
    }

    /// Documents that share a header or a job find the same faults, which are sent once.
    fn send_diagnostics(&self, uri: &str) {
        let mut diagnostics = Vec::new();
        for (file, diagnostic) in self.0.values().flat_map(|it| &it.results.diagnostics) {
            if file == uri && !diagnostics.contains(&diagnostic) {
                diagnostics.push(diagnostic);
            }
        }
        let mut params = json!({ "uri": uri, "diagnostics": diagnostics });
        if let Some(version) = self.0.get(uri).and_then(|document| document.version) {
            params["version"] = version.into();
        }
        let method = "textDocument/publishDiagnostics";
        wire::send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }
}
