//! A report as an editor lists it: plain messages, each with its places.

use std::ops::Range;
use std::path::Path;

use warpscope_findings::{Finding, Incomplete, Severity, Unreached};
use warpscope_shader::{Location, unsaved};

use crate::verdict::primary_site;
use crate::{Report, searched};

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The kind of a finding, or a name for what is none, such as `unreached`.
    pub code: &'static str,
    pub severity: Severity,
    /// The heading, then the notes and the help on lines of their own.
    pub message: String,
    /// The primary one first. There are none if it concerns the input as a whole.
    pub places: Vec<Place>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub path: String,
    /// From 1.
    pub line: u32,
    /// In characters, from 0. `None` stands for the whole line.
    pub columns: Option<Range<u32>>,
    pub label: String,
}

impl Place {
    fn of_line(path: &str, line: u32, label: String) -> Self {
        Self { path: path.to_owned(), line, columns: None, label }
    }

    /// What runs over several lines is marked on the first.
    fn of(location: &Location, label: String) -> Option<Self> {
        let span = location.span.as_ref()?;
        let start = span.column.saturating_sub(1);
        let marked = span.text().and_then(|text| text.lines().next());
        let columns = marked.map(|text| start..start + text.chars().count() as u32);
        Some(Self { columns, ..Self::of_line(&span.file.path, span.line, label) })
    }
}

impl Problem {
    pub fn of_finding(finding: &Finding) -> Self {
        let primary = primary_site(finding);
        let is_other = |site: &&_| primary.is_some_and(|primary| !std::ptr::eq(primary, *site));
        let (mut places, mut lines) = (Vec::new(), vec![finding.message.clone()]);
        for site in primary.into_iter().chain(finding.sites.iter().filter(is_other)) {
            match Place::of(&site.location, site.label.clone()) {
                Some(place) => places.push(place),
                None => lines.push(format!("note: {}: {}", site.location, site.label)),
            }
        }
        for step in finding.steps.iter().rev() {
            let label = format!("{} {}", step.step, step.label);
            match &step.place {
                Some((file, line)) => places.push(Place::of_line(file, *line, label)),
                None => lines.push(format!("note: {label}")),
            }
        }
        lines.extend(searched::notes(finding).map(|note| format!("note: {note}")));
        lines.extend(finding.help.iter().map(|help| format!("help: {help}")));
        let (code, severity) = (finding.kind.name(), finding.severity);
        Self { code, severity, message: lines.join("\n"), places }
    }

    /// An error that exists only as text. A compiler's has its place in front, and ends with the
    /// line in question and carets under it.
    pub fn of_error(code: &'static str, severity: Severity, text: &str) -> Self {
        let Some((file, line, column, rest)) = split_error(text) else {
            return Self { code, severity, message: text.to_owned(), places: Vec::new() };
        };
        let mut lines: Vec<_> = rest.lines().collect();
        let last = lines.last().filter(|last| lines.len() > 2 && last.trim().starts_with('|'));
        let carets = last.map(|last| last.matches('^').count() as u32);
        lines.truncate(lines.len() - carets.map_or(0, |_| 2));
        let start = column.map(|column| column.saturating_sub(1));
        let columns = start.map(|start| start..start + carets.unwrap_or(0).max(1));
        let place = Place { columns, ..Place::of_line(file, line, String::new()) };
        Self { code, severity, message: lines.join("\n"), places: vec![place] }
    }

    /// It lies where the job says what it expects.
    fn of_expectation(text: &str) -> Self {
        let mut problem = Self::of_error("expectation", Severity::Error, text);
        let origin = text.split_once(" does not match ").and_then(|(_, rest)| split_error(rest));
        problem
            .places
            .extend(origin.map(|(file, line, ..)| Place::of_line(file, line, String::new())));
        problem
    }

    pub fn of_gap(gap: &Incomplete) -> Self {
        let mut problem = Self::of_error("incomplete", Severity::Warning, &gap.message);
        problem.message.insert_str(0, "not fully checked: ");
        problem.message.extend(gap.help.iter().map(|help| format!("\nhelp: {help}")));
        problem.places.splice(..0, gap.location.iter().flat_map(|at| Place::of(at, String::new())));
        problem
    }

    fn of_unreached(unreached: &Unreached) -> Self {
        let sites = unreached.sites.iter();
        let sites = sites.map(|site| (&site.location, format!("this {} never ran", site.what)));
        let condition =
            unreached.condition.iter().map(|at| (at, searched::condition_label(unreached)));
        let heading = searched::unreached_message(unreached);
        Self {
            code: searched::UNREACHED,
            severity: Severity::Warning,
            message: format!("not fully checked: {heading}\nhelp: {}", searched::UNREACHED_HELP),
            places: sites.chain(condition).filter_map(|(at, label)| Place::of(at, label)).collect(),
        }
    }
}

impl Report {
    /// All that the text report would show in a block of its own, and the code that never ran.
    pub fn problems(&self) -> Vec<Problem> {
        let outcome = &self.outcome;
        let mut all: Vec<_> = outcome.findings.iter().map(Problem::of_finding).collect();
        let failures = outcome.failed_expectations.iter();
        all.extend(failures.map(|text| Problem::of_expectation(text)));
        all.extend(outcome.incomplete.iter().map(Problem::of_gap));
        all.extend(outcome.unreached.iter().map(Problem::of_unreached));
        let is_shown = |site: &_| outcome.unreached.iter().any(|it| it.sites.contains(site));
        all.extend(outcome.never_ran.iter().filter(|site| !is_shown(site)).filter_map(|site| {
            Some(Problem {
                code: "never-ran",
                severity: Severity::Note,
                message: format!("this {} never ran", site.what),
                places: vec![Place::of(&site.location, String::new())?],
            })
        }));
        all.extend(self.unused_suppressions.iter().map(|unused| Problem {
            code: "unused-suppression",
            severity: Severity::Note,
            message: unused.message.clone(),
            places: vec![Place::of_line(&unused.file, unused.line, String::new())],
        }));
        all
    }
}

/// The file, line, column and rest of a text that starts with `FILE:LINE[:COLUMN]: `.
pub(crate) fn split_error(text: &str) -> Option<(&str, u32, Option<u32>, &str)> {
    text.lines().next()?.match_indices(": ").find_map(|(end, _)| {
        let (file, line, column) = split_place(&text[..end])?;
        let exists = Path::new(file).is_file() || unsaved::get(Path::new(file)).is_some();
        exists.then(|| (file, line, column, &text[end + 2..]))
    })
}

fn split_place(place: &str) -> Option<(&str, u32, Option<u32>)> {
    fn split_number(text: &str) -> Option<(&str, u32)> {
        let (before, number) = text.rsplit_once(':')?;
        Some((before, number.parse().ok()?))
    }
    let (before, last) = split_number(place)?;
    Some(match split_number(before) {
        Some((file, line)) => (file, line, Some(last)),
        None => (before, last, None),
    })
}
