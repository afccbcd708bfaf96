//! What a run amounts to: its status and its exit code.

use std::cmp::Reverse;

use serde::Serialize;
use warpscope_findings::{Finding, Outcome, Severity, Site};

use crate::{Row, Suppressions, Unused};

/// The exit codes of every command.
pub mod exit {
    pub const CLEAN: u8 = 0;
    pub const FINDINGS: u8 = 1;
    pub const BAD_INPUT: u8 = 2;
    pub const INCOMPLETE: u8 = 3;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Clean,
    Findings,
    Incomplete,
}

/// A finding that the user silenced.
#[derive(Clone, Debug)]
pub struct Suppressed {
    pub finding: Finding,
    /// By a comment, not by a suppressions file.
    pub in_source: bool,
    pub reason: Option<String>,
}

/// An outcome, with the user's choices about how to judge it.
#[derive(Clone, Debug)]
pub struct Report {
    pub outcome: Outcome,
    /// False where the checks were off, so that the summary does not say "clean".
    pub checked: bool,
    pub deny_warnings: bool,
    pub suppressed: Vec<Suppressed>,
    pub unused_suppressions: Vec<Unused>,
    /// The input or program that ran. What has no file of its own is shown in this one.
    pub origin: String,
    /// What became of each entry point, job and script, where several can run.
    pub rows: Vec<Row>,
    /// The headers and shaders of other stages in the folders that were checked.
    pub passed_over: Vec<String>,
}

impl Report {
    /// Puts the gravest findings first, and otherwise keeps their order.
    pub fn new(mut outcome: Outcome) -> Self {
        outcome.findings.sort_by_key(|finding| Reverse(finding.severity));
        Self {
            outcome,
            checked: true,
            deny_warnings: false,
            suppressed: Vec::new(),
            unused_suppressions: Vec::new(),
            origin: String::new(),
            rows: Vec::new(),
            passed_over: Vec::new(),
        }
    }

    /// Sets aside the findings and the unreached code that a suppression covers, and lists the
    /// suppressions left over.
    pub fn suppress(&mut self, mut suppressions: Suppressions) {
        for finding in std::mem::take(&mut self.outcome.findings) {
            match suppressions.apply(finding) {
                Ok(suppressed) => self.suppressed.push(suppressed),
                Err(finding) => self.outcome.findings.push(*finding),
            }
        }
        self.outcome.unreached.retain_mut(|unreached| !suppressions.accepts(unreached));
        self.unused_suppressions = suppressions.unused();
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.outcome.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub(crate) fn fails(&self) -> bool {
        self.count(Severity::Error) > 0
            || !self.outcome.failed_expectations.is_empty()
            || (self.deny_warnings && self.count(Severity::Warning) > 0)
    }

    pub fn status(&self) -> Status {
        match self.exit_code() {
            _ if self.fails() => Status::Findings,
            exit::CLEAN if self.count(Severity::Warning) == 0 => Status::Clean,
            exit::CLEAN => Status::Findings,
            _ => Status::Incomplete,
        }
    }

    pub fn exit_code(&self) -> u8 {
        if !self.refusals().is_empty() {
            exit::BAD_INPUT
        } else if self.fails() {
            exit::FINDINGS
        } else if self.outcome.is_complete() {
            exit::CLEAN
        } else {
            exit::INCOMPLETE
        }
    }
}

/// The site that a finding's heading points at.
pub(crate) fn primary_site(finding: &Finding) -> Option<&Site> {
    finding.sites.iter().find(|site| site.primary).or(finding.sites.last())
}
