//! SARIF 2.1.0, which code-scanning services read.
//!
//! GitHub asks for more than the standard does. It refuses a whole file in which one location has
//! no `physicalLocation`, and it opens an alert for every result, even one with `suppressions`.

use std::fmt::Write;
use std::path::Path;

use serde_json::{Value, json};
use warpscope_findings::{Finding, Kind, StepSite};
use warpscope_shader::Location;

use crate::merge::is_same_fault;
use crate::problems::split_error;
use crate::verdict::primary_site;
use crate::{Report, Row, Suppressed, searched};

/// The rules for results that are no findings.
const BAD_INPUT: &str = "bad-input";
const EXPECTATION: &str = "expectation";

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

impl Report {
    pub fn sarif(&self) -> Value {
        let (findings, refusals) = (self.outcome.findings.iter(), self.refusals());
        let mut results: Vec<_> = findings.map(|each| result(each, self.home_of(each))).collect();
        results.extend(refusals.iter().map(|(row, cause)| error(BAD_INPUT, cause, &row.file)));
        results.extend(self.failed_expectations());
        let mut rules = Vec::from(Kind::ALL.map(rule));
        rules.extend([
            other_rule(BAD_INPUT, "A shader does not compile, or an input is malformed"),
            other_rule(EXPECTATION, "A result is not the one that was expected"),
        ]);
        json!({
            "$schema": SCHEMA,
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": {
                    "name": "warpscope",
                    "semanticVersion": env!("CARGO_PKG_VERSION"),
                    "rules": rules,
                }},
                "columnKind": "unicodeCodePoints",
                "invocations": [{
                    "executionSuccessful": self.outcome.is_complete() && refusals.is_empty(),
                    "toolExecutionNotifications": self.notifications(),
                }],
                "results": results,
            }],
        })
    }

    /// The input or program in which a finding was made.
    fn home_of(&self, finding: &Finding) -> &str {
        let has_it = |row: &&Row| {
            let suppressed = row.report.suppressed.iter().map(|each| &each.finding);
            row.report.outcome.findings.iter().chain(suppressed).any(|f| is_same_fault(f, finding))
        };
        self.rows.iter().find(has_it).map_or(&self.origin, |row| &row.file)
    }

    fn failed_expectations(&self) -> Vec<Value> {
        let of = |report: &Self, home: &str| -> Vec<_> {
            let failures = report.outcome.failed_expectations.iter();
            failures.map(|failure| error(EXPECTATION, failure, home)).collect()
        };
        match &self.rows[..] {
            [] => of(self, &self.origin),
            rows => rows.iter().flat_map(|row| of(&row.report, &row.file)).collect(),
        }
    }

    /// All that the text report says besides its errors and findings.
    fn notifications(&self) -> Vec<Value> {
        let notify = |level: &str, text: String, locations: Vec<Value>| json!({ "level": level, "message": message(&text), "locations": locations });
        let outcome = &self.outcome;
        let mut all = Vec::new();
        let location = |place| location(place, &self.origin);
        all.extend(self.suppressed.iter().map(|each| allowed(each, self.home_of(&each.finding))));
        all.extend(outcome.incomplete.iter().map(|gap| {
            let text = format!("not fully checked: {}", gap.message);
            notify("error", text, gap.location.iter().map(location).collect())
        }));
        all.extend(outcome.unreached.iter().map(|code| {
            let text = format!("not fully checked: {}", searched::unreached_message(code));
            let places = code.condition.iter().chain(code.sites.iter().map(|site| &site.location));
            notify("error", text, places.map(location).collect())
        }));
        all.extend(self.unused_suppressions.iter().map(|unused| {
            notify("note", unused.message.clone(), vec![line_location(&unused.file, unused.line)])
        }));
        all.extend(outcome.defaulted.iter().map(|(name, value)| {
            notify("note", format!("`{name}` was defaulted to {value}"), vec![])
        }));
        all.extend(outcome.never_ran.iter().map(|site| {
            notify("note", format!("never ran: {}", site.what), vec![location(&site.location)])
        }));
        all.extend(outcome.remarks.iter().map(|text| notify("note", text.clone(), vec![])));
        if !self.passed_over.is_empty() {
            let text =
                format!("passed over, with no compute shader: {}", self.passed_over.join(", "));
            all.push(notify("note", text, vec![]));
        }
        all
    }
}

fn rule(kind: Kind) -> Value {
    json!({
        "id": kind.name(),
        "shortDescription": message(kind.summary()),
        "help": message(&format!("Run `warpscope explain {}` for the rule and a fix.", kind.name())),
    })
}

fn other_rule(id: &str, summary: &str) -> Value {
    json!({ "id": id, "shortDescription": message(summary), "help": message(summary) })
}

/// `home` is the file for the places that are in no other.
fn result(finding: &Finding, home: &str) -> Value {
    let sites =
        finding.sites.iter().map(|site| (location(&site.location, home), site.label.clone()));
    let steps =
        finding.steps.iter().map(|s| (step_location(s, home), format!("{} {}", s.step, s.label)));
    let related: Vec<_> = (sites.chain(steps).enumerate())
        .map(|(id, (mut place, label))| {
            place["id"] = id.into();
            place["message"] = message(&label);
            place
        })
        .collect();
    let mut text = finding.message.clone();
    for note in searched::notes(finding) {
        let _ = write!(text, "\nnote: {note}");
    }
    if let Some(help) = &finding.help {
        let _ = write!(text, "\nhelp: {help}");
    }
    json!({
        "ruleId": finding.kind.name(),
        "level": finding.severity.name(),
        "message": message(&text),
        "occurrenceCount": finding.count.clamp(1, i32::MAX as u64),
        "locations": [primary_location(finding, home)],
        "relatedLocations": related,
    })
}

fn primary_location(finding: &Finding, home: &str) -> Value {
    match (primary_site(finding), finding.steps.last()) {
        (Some(site), _) => location(&site.location, home),
        (None, Some(step)) => step_location(step, home),
        (None, None) => line_location(home, 1),
    }
}

/// An error that exists as text. Like a compiler's, it may start with `FILE:LINE[:COLUMN]: `.
fn error(rule: &str, text: &str, home: &str) -> Value {
    let (file, line, column, text) = split_error(text).unwrap_or((home, 1, None, text));
    let mut location = line_location(file, line);
    if let Some(column) = column {
        location["physicalLocation"]["region"]["startColumn"] = column.max(1).into();
    }
    json!({ "ruleId": rule, "level": "error", "message": message(text), "locations": [location] })
}

/// A suppressed finding is a notification, so that it opens no alert.
fn allowed(Suppressed { finding, in_source, reason }: &Suppressed, home: &str) -> Value {
    let by = if *in_source { "a comment" } else { "a suppressions file" };
    let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    json!({
        "level": "note",
        "message": message(&format!("allowed by {by}{reason}: {}", finding.message)),
        "associatedRule": { "id": finding.kind.name() },
        "locations": [primary_location(finding, home)],
    })
}

fn message(text: &str) -> Value {
    json!({ "text": text })
}

fn location(location: &Location, home: &str) -> Value {
    let Some(span) = location.span.as_ref().filter(|span| is_file_name(&span.file.path)) else {
        let file = Some(location.shader.as_str()).filter(|name| Path::new(name).is_file());
        return named_location(file.unwrap_or(home), &location.to_string());
    };
    let mut place = line_location(&span.file.path, span.line);
    let region = &mut place["physicalLocation"]["region"];
    let column = span.column.max(1) as usize;
    region["startColumn"] = column.into();
    if let Some(text) = span.text().filter(|text| !text.contains('\n')) {
        region["endColumn"] = (column + text.chars().count()).into();
    }
    place
}

/// A running program's shaders may have only labels, such as `program 3`.
fn is_file_name(name: &str) -> bool {
    Path::new(name).extension().is_some() || Path::new(name).is_file()
}

fn step_location(step: &StepSite, home: &str) -> Value {
    match &step.place {
        Some((file, line)) if is_file_name(file) => line_location(file, *line),
        _ => named_location(home, &step.step),
    }
}

/// A place that has a name but no line stands at the top of a file.
fn named_location(file: &str, name: &str) -> Value {
    let mut place = line_location(file, 1);
    place["logicalLocations"] = json!([{ "name": name }]);
    place
}

fn line_location(file: &str, line: u32) -> Value {
    json!({ "physicalLocation": {
        "artifactLocation": { "uri": uri(file) },
        "region": { "startLine": line.max(1) },
    }})
}

/// A relative path stays relative, so that services match it with the repository's files.
fn uri(path: &str) -> String {
    let path = normalised(path);
    let has_drive = path.get(1..3) == Some(":/");
    let (mut uri, rest) = match path.starts_with('/') {
        _ if has_drive => (format!("file:///{}", &path[..2]), &path[2..]),
        true => ("file://".to_owned(), &path[..]),
        false => (String::new(), &path[..]),
    };
    for byte in rest.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}

/// Without `.` and `folder/..`, which an `#include` leaves and no service resolves.
fn normalised(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.trim_start_matches("./").split(['/', '\\']) {
        match (part, parts.last()) {
            (".", _) | ("", Some(_)) => {}
            ("..", Some(&last)) if !matches!(last, ".." | "") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}

#[cfg(test)]
mod tests {
    use super::uri;

    #[test]
    fn paths_become_uri_references() {
        assert_eq!(uri("./my shaders/é.comp"), "my%20shaders/%C3%A9.comp");
        assert_eq!(uri("../src/blur/../common.h"), "../src/common.h");
        assert_eq!(uri("/src/a.comp"), "file:///src/a.comp");
        assert_eq!(uri(r"C:\src\a.comp"), "file:///C:/src/a.comp");
    }
}
