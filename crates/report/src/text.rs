//! The report that people read.

use std::fmt::Write;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use warpscope_findings::{Finding, Incomplete, NeverRan, Severity, Unreached};
use warpscope_shader::{Location, Span};

use crate::verdict::primary_site;
use crate::{Report, Status, pseudocode, searched};

/// Longer lists are cut short; the JSON report has all of them.
const LISTED: usize = 12;
const UNDERLINED: usize = 4;

impl Report {
    pub fn text(&self, colour: bool) -> String {
        let outcome = &self.outcome;
        let mut text = String::new();
        for line in &outcome.printed {
            let [x, y, z] = line.global_id;
            let _ = writeln!(text, "[{x},{y},{z}] {}", printable(line.text.trim_end()));
        }
        let mut blocks: Vec<_> = outcome.findings.iter().map(finding_group).collect();
        blocks.extend(outcome.failed_expectations.iter().map(|failure| expectation_group(failure)));
        blocks.extend(outcome.incomplete.iter().map(incomplete_group));
        blocks.extend(outcome.unreached.iter().map(unreached_group));
        blocks.extend(self.unused_suppressions.iter().map(|unused| {
            let origin = Origin::path(&unused.file).line(unused.line as usize);
            Level::NOTE.primary_title(&unused.message).element(origin)
        }));
        for block in blocks {
            let _ = writeln!(text, "{}\n", render(block, colour));
        }
        let defaulted = outcome.defaulted.iter().map(|(name, value)| format!("{name}: {value}"));
        list(&mut text, "defaulted", defaulted);
        let is_shown = |site: &NeverRan| outcome.unreached.iter().any(|it| it.sites.contains(site));
        let never_ran: Vec<_> = outcome.never_ran.iter().filter(|site| !is_shown(site)).collect();
        list(
            &mut text,
            "never ran",
            never_ran.iter().map(|s| format!("{}: {}", s.location, s.what)),
        );
        for remark in &outcome.remarks {
            let _ = writeln!(text, "note: {}", printable(remark));
        }
        if self.rows.len() > 1 && !text.is_empty() && !text.ends_with("\n\n") {
            text.push('\n');
        }
        text + &self.table() + &self.summary(colour) + "\n"
    }

    /// Such as `2 errors`, for all that there is to count.
    pub(crate) fn tallies(&self) -> Vec<String> {
        let tallies = [
            (self.count(Severity::Error), "error"),
            (self.count(Severity::Warning), "warning"),
            (self.count(Severity::Note), "note"),
            (self.outcome.failed_expectations.len(), "failed expectation"),
            (self.suppressed.len(), "suppressed finding"),
        ];
        let present = tallies.into_iter().filter(|(count, _)| *count > 0);
        present.map(|(count, noun)| counted(count as u64, noun)).collect()
    }

    fn summary(&self, colour: bool) -> String {
        let outcome = &self.outcome;
        let (word, level) = match self.status() {
            _ if self.fails() => ("failed", Level::ERROR),
            Status::Findings => ("passed with warnings", Level::WARNING),
            Status::Incomplete => ("incomplete", Level::WARNING),
            Status::Clean if self.checked => ("clean", Level::NOTE),
            Status::Clean => ("done", Level::NOTE),
        };
        let mut tallies = self.tallies();
        let refused = self.rows.iter().filter(|row| row.refusal.is_some()).count();
        tallies.extend((refused > 0).then(|| counted(refused as u64, "refused input")));
        let work = format!(
            "{} {} in {} ({})",
            if self.checked { "checked" } else { "ran" },
            counted(outcome.invocations, "invocation"),
            counted(outcome.dispatches, "dispatch"),
            duration(outcome.execute_seconds),
        );
        let line =
            if tallies.is_empty() { work } else { format!("{}; {work}", tallies.join(", ")) };
        render(Group::with_title(level.with_name(word).primary_title(line)), colour)
    }
}

pub fn render_finding(finding: &Finding, colour: bool) -> String {
    render(finding_group(finding), colour)
}

/// A name and a title, a place with its source, and a note. An empty line follows.
pub fn render_note(
    (name, title): (&str, &str),
    location: Option<&Location>,
    more: Option<&str>,
    colour: bool,
) -> String {
    let group = (Level::WARNING.with_name(name).primary_title(title))
        .elements(location.map(place))
        .elements(more.map(|text| note(text.to_owned())));
    render(group, colour) + "\n\n"
}

/// Input that could not be used at all. Lines after the first are kept as they are.
pub fn render_error(message: &str, colour: bool) -> String {
    let message = message.strip_prefix("error: ").unwrap_or(message).trim_end();
    let (title, rest) = message.split_once('\n').unwrap_or((message, ""));
    let mut text = render(Group::with_title(Level::ERROR.primary_title(title)), colour);
    for line in rest.lines() {
        let _ = write!(text, "\n{}", printable(line));
    }
    text
}

pub(crate) fn render(group: Group<'_>, colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group])
}

fn finding_group(finding: &Finding) -> Group<'_> {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let steps = finding.steps.iter().map(|step| match &step.place {
        Some((file, line)) => note(format!("{} at {file}:{line} {}", step.step, step.label)),
        None => note(format!("{} {}", step.step, step.label)),
    });
    let title = level.primary_title(&finding.message).id(finding.kind.name());
    let (coded, sites): (Vec<_>, Vec<_>) = finding.sites.iter().partition(|it| it.code.is_some());
    let sites = sites.into_iter().map(|site| {
        let is_primary = primary_site(finding).is_some_and(|primary| std::ptr::eq(primary, site));
        (&site.location, site.label.clone(), is_primary)
    });
    let mut group =
        title.elements(site_elements(sites.collect())).elements(pseudocode::elements(&coded));
    if let (true, Some((file, line))) =
        (finding.sites.is_empty(), finding.steps.last().and_then(|step| step.place.as_ref()))
    {
        group = group.element(Origin::path(file).line(*line as usize));
    }
    group
        .elements(steps)
        .elements(searched::notes(finding).map(note))
        .elements(finding.help.as_deref().map(help))
        .elements(finding.debug.as_deref().map(debug_command))
}

fn debug_command<'a>(arguments: &[String]) -> Element<'a> {
    let words: Vec<_> = arguments.iter().map(|word| searched::shell_word(word)).collect();
    Level::HELP
        .with_name("debug")
        .message(printable(&format!("warpscope debug {}", words.join(" "))))
        .into()
}

/// One snippet for each file, the primary site's first, then the sites that have no source. A site
/// is a place, its label, and whether it is the primary one.
fn site_elements(mut sites: Vec<(&Location, String, bool)>) -> Vec<Element<'_>> {
    sites.sort_by_key(|(.., is_primary)| !is_primary);
    let mut snippets: Vec<(&Span, Snippet<_>)> = Vec::new();
    let mut sourceless = Vec::new();
    for (location, label, is_primary) in sites {
        let Some((span, source, bytes)) = underlined(location) else {
            sourceless.push(note(format!("{location}: {label}")));
            continue;
        };
        let kind = if is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
        let annotation = kind.span(bytes).label(label);
        match snippets.iter_mut().find(|(seen, _)| seen.file == span.file) {
            Some((_, snippet)) => *snippet = snippet.clone().annotation(annotation),
            None => snippets.push((span, snippet(span, source).annotation(annotation))),
        }
    }
    snippets.into_iter().map(|(_, snippet)| snippet.into()).chain(sourceless).collect()
}

/// The source and the bytes to underline, where a binary's debug info does not contradict itself.
fn underlined(location: &Location) -> Option<(&Span, &str, Range<usize>)> {
    let span = location.span.as_ref()?;
    let source = span.file.text.as_deref()?;
    let text = source.get(span.bytes.clone())?;
    let first_line = text.lines().next().unwrap_or_default();
    Some((span, source, span.bytes.start..span.bytes.start + first_line.len()))
}

fn snippet<'a, T: Clone>(span: &'a Span, source: &'a str) -> Snippet<'a, T> {
    Snippet::source(source).path(&span.file.path)
}

fn expectation_group(failure: &str) -> Group<'_> {
    let mut lines = failure.lines();
    let title = Level::ERROR.primary_title(lines.next().unwrap_or_default()).id("expectation");
    title.elements(lines.map(|line| note(line.trim_start().to_owned())))
}

fn incomplete_group(gap: &Incomplete) -> Group<'_> {
    let title = Level::WARNING.with_name("not fully checked").primary_title(&gap.message);
    title.elements(gap.location.as_ref().map(place)).elements(gap.help.as_deref().map(help))
}

fn unreached_group(unreached: &Unreached) -> Group<'_> {
    let title = Level::WARNING.with_name("not fully checked");
    let (shown, rest) = unreached.sites.split_at(unreached.sites.len().min(UNDERLINED));
    let condition =
        unreached.condition.iter().map(|at| (at, searched::condition_label(unreached), false));
    let sites =
        shown.iter().zip(0..).map(|(site, at)| (&site.location, site.what.clone(), at == 0));
    let more = format!("and {} more (`--format json` lists them all)", rest.len());
    title
        .primary_title(searched::unreached_message(unreached))
        .elements(site_elements(condition.chain(sites).collect()))
        .elements((!rest.is_empty()).then(|| note(more)))
        .element(help(searched::UNREACHED_HELP))
}

pub(crate) fn place(location: &Location) -> Element<'_> {
    match underlined(location) {
        Some((span, source, bytes)) => {
            snippet(span, source).annotation(AnnotationKind::Primary.span(bytes)).into()
        }
        None => note(format!("at {location}")),
    }
}

pub(crate) fn note<'a>(text: String) -> Element<'a> {
    Level::NOTE.message(printable(&text)).into()
}

pub(crate) fn help<'a>(text: &str) -> Element<'a> {
    Level::HELP.message(printable(text)).into()
}

/// Names and strings come from shaders, and must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

fn list(text: &mut String, heading: &str, items: impl ExactSizeIterator<Item = String>) {
    let total = items.len();
    if total > 0 {
        let _ = writeln!(text, "{heading}:");
    }
    for item in items.take(LISTED) {
        let _ = writeln!(text, "  {}", printable(&item));
    }
    if total > LISTED {
        let _ = writeln!(text, "  and {} more (`--format json` lists them all)", total - LISTED);
    }
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// A time in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        ..1.0 => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}
