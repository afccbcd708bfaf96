//! The table of what became of each entry point, job and script of one check.

use std::fmt::Write;

use crate::Report;
use crate::text::{counted, printable};

/// How many of the files that were passed over the text names. JSON has them all.
const NAMED: usize = 3;

#[derive(Clone, Debug)]
pub struct Row {
    pub file: String,
    /// `None` for a job, a script, or a file that did not compile.
    pub entry: Option<String>,
    /// Of this input alone. A fault in shared code is in the row of each input that has it.
    pub report: Report,
    /// Why it is bad input.
    pub refusal: Option<String>,
}

impl Row {
    fn result(&self) -> String {
        let report = &self.report;
        let verdict = match (report.outcome.is_complete(), report.outcome.dispatches) {
            _ if self.refusal.is_some() => Some("refused"),
            (false, 0) => Some("not checked"),
            (false, _) => Some("not fully checked"),
            (true, _) => (report.status() == crate::Status::Clean).then_some("clean"),
        };
        let parts: Vec<_> =
            verdict.map(str::to_owned).into_iter().chain(report.tallies()).collect();
        parts.join(", ")
    }
}

impl Report {
    /// Why inputs were refused. A mistake that several run into is listed once, with the first.
    pub fn refusals(&self) -> Vec<(&Row, &str)> {
        let mut refusals: Vec<(&Row, &str)> = Vec::new();
        for row in &self.rows {
            let is_new = |cause: &&str| refusals.iter().all(|(_, known)| known != cause);
            let cause = row.refusal.as_deref().filter(is_new);
            refusals.extend(cause.map(|cause| (row, cause)));
        }
        refusals
    }

    /// One input needs no table: the summary says it all.
    pub(crate) fn table(&self) -> String {
        let mut text = String::new();
        if self.rows.len() > 1 {
            let cell = |text: &str| printable(text).replace(['\n', '\t'], " ");
            let cells = |row: &Row| {
                [cell(&row.file), cell(row.entry.as_deref().unwrap_or("-")), row.result()]
            };
            let mut lines = vec![["file", "entry point", "result"].map(str::to_owned)];
            lines.extend(self.rows.iter().map(cells));
            let [files, entries] = [0, 1].map(|column| {
                lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
            });
            for [file, entry, result] in &lines {
                let _ = writeln!(text, "{file:files$}  {entry:entries$}  {result}");
            }
            text.push('\n');
        }
        if !self.passed_over.is_empty() {
            let count = self.passed_over.len();
            let mut names = printable(&self.passed_over[..count.min(NAMED)].join(", "));
            if count > NAMED {
                let _ = write!(names, " and {} more", count - NAMED);
            }
            let files = counted(count as u64, "file");
            let _ = writeln!(text, "passed over {files} with no compute shader: {names}");
        }
        text
    }
}
