//! What became of each test, as text, JSON and JUnit XML.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use warpscope::session::Result;
use warpscope_findings::{Finding, Outcome, Severity};
use warpscope_report::{JsonFinding, Report, exit, render_finding};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Passed,
    Failed,
    Skipped,
}

pub struct Test {
    pub path: PathBuf,
    status: Status,
    /// Empty for a test that passed.
    reason: String,
    /// It failed because it is not a valid test.
    is_malformed: bool,
    findings: Vec<Finding>,
    seconds: f64,
}

impl Test {
    pub fn new(path: &Path, ended: Result<Report>, seconds: f64) -> Self {
        let is_malformed = ended.as_ref().is_err_and(|error| !error.is_unsupported());
        let (status, reason, findings) = match ended {
            Ok(Report { outcome, .. }) => {
                let (status, reason) = judge(&outcome);
                (status, reason, outcome.findings)
            }
            Err(error) if is_malformed => (Status::Failed, error.to_string(), Vec::new()),
            Err(error) => (Status::Skipped, error.to_string(), Vec::new()),
        };
        Self { path: path.to_owned(), status, reason, is_malformed, findings, seconds }
    }
}

fn judge(outcome: &Outcome) -> (Status, String) {
    if !outcome.failed_expectations.is_empty() {
        return (Status::Failed, outcome.failed_expectations.join("\n"));
    }
    match outcome.incomplete.first() {
        None => (Status::Passed, String::new()),
        Some(incomplete) => {
            let place = incomplete.location.as_ref().map(|place| format!("{place}: "));
            (Status::Skipped, place.unwrap_or_default() + &incomplete.message)
        }
    }
}

pub struct Results {
    pub tests: Vec<Test>,
    pub seconds: f64,
}

#[derive(Serialize)]
struct JsonResults<'a> {
    schema: u32,
    passed: usize,
    failed: usize,
    skipped: usize,
    tests: Vec<JsonTest<'a>>,
}

#[derive(Serialize)]
struct JsonTest<'a> {
    path: String,
    status: Status,
    reason: &'a str,
    findings: Vec<JsonFinding<'a>>,
}

impl Results {
    /// How many passed, failed and were skipped.
    fn counts(&self) -> [usize; 3] {
        [Status::Passed, Status::Failed, Status::Skipped]
            .map(|status| self.tests.iter().filter(|test| test.status == status).count())
    }

    fn errors(&self) -> usize {
        let findings = self.tests.iter().flat_map(|test| &test.findings);
        findings.filter(|finding| finding.severity == Severity::Error).count()
    }

    pub fn exit_code(&self) -> u8 {
        match self.counts() {
            _ if self.tests.iter().any(|test| test.is_malformed) => exit::BAD_INPUT,
            [_, failed, _] if failed + self.errors() > 0 => exit::FINDINGS,
            [_, _, 0] => exit::CLEAN,
            _ => exit::INCOMPLETE,
        }
    }

    /// A test that passed with no findings takes no line.
    pub fn text(&self, colour: bool) -> String {
        let mut text = String::new();
        for test in &self.tests {
            let word = match test.status {
                Status::Passed if test.findings.is_empty() => continue,
                Status::Passed => "PASS",
                Status::Failed => "FAIL",
                Status::Skipped => "SKIP",
            };
            let _ = writeln!(text, "{word} {}", printable(&test.path.to_string_lossy()));
            for line in test.reason.lines() {
                let _ = writeln!(text, "     {}", printable(line));
            }
            for finding in &test.findings {
                let _ = writeln!(text, "{}\n", render_finding(finding, colour));
            }
        }
        let [passed, failed, skipped] = self.counts();
        let errors = match self.errors() {
            0 => String::new(),
            1 => "; the checks found 1 error".to_owned(),
            count => format!("; the checks found {count} errors"),
        };
        let seconds = self.seconds;
        text + &format!(
            "{passed} passed, {failed} failed, {skipped} skipped{errors} ({seconds:.1} s)\n"
        )
    }

    pub fn json(&self) -> impl Serialize {
        let [passed, failed, skipped] = self.counts();
        let tests = self.tests.iter().map(|test| JsonTest {
            path: test.path.display().to_string(),
            status: test.status,
            reason: &test.reason,
            findings: test.findings.iter().map(JsonFinding::from).collect(),
        });
        JsonResults { schema: 1, passed, failed, skipped, tests: tests.collect() }
    }

    pub fn junit(&self) -> String {
        let ([_, failed, skipped], count) = (self.counts(), self.tests.len());
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite \
             name=\"warpscope\" tests=\"{count}\" failures=\"{failed}\" errors=\"0\" \
             skipped=\"{skipped}\" time=\"{:.3}\">\n",
            self.seconds
        );
        for Test { path, status, reason, findings, seconds, .. } in &self.tests {
            let [folder, name] = [path.parent().map(Path::as_os_str), path.file_name()]
                .map(|part| escaped(&part.unwrap_or_default().to_string_lossy()));
            let _ = write!(
                xml,
                r#"    <testcase classname="{folder}" name="{name}" time="{seconds:.3}">"#
            );
            if *status != Status::Passed {
                let tag = if *status == Status::Failed { "failure" } else { "skipped" };
                let message = escaped(reason.lines().next().unwrap_or_default());
                let _ = write!(xml, r#"<{tag} message="{message}">{}</{tag}>"#, escaped(reason));
            }
            if !findings.is_empty() {
                let shown: Vec<_> = findings.iter().map(|f| render_finding(f, false)).collect();
                let _ = write!(xml, "<system-out>{}</system-out>", escaped(&shown.join("\n\n")));
            }
            xml.push_str("</testcase>\n");
        }
        xml + "  </testsuite>\n</testsuites>\n"
    }
}

/// Reasons quote the tests' own text, which may hold what neither terminals nor XML can take.
fn printable(text: &str) -> String {
    let unfit = |c: char| c.is_control() && !"\n\t".contains(c) || "\u{fffe}\u{ffff}".contains(c);
    text.replace(unfit, "\u{fffd}")
}

fn escaped(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities.iter().fold(printable(text), |text, &(plain, entity)| text.replace(plain, entity))
}
