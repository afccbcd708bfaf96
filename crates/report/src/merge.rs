//! One outcome for several inputs.

use std::fs;
use std::path::PathBuf;

use warpscope_findings::{Finding, Outcome};
use warpscope_shader::Location;

/// Adds the outcome of the input called `name`. What does not say where it came from gets the name.
pub fn merge(all: &mut Outcome, outcome: Outcome, name: &str) {
    let named = |text: String| if text.contains(name) { text } else { format!("{name}: {text}") };
    let earlier = all.findings.len();
    for finding in outcome.findings {
        match all.findings[..earlier].iter_mut().find(|known| is_same_fault(known, &finding)) {
            Some(known) => known.count = known.count.saturating_add(finding.count),
            None => all.findings.push(finding),
        }
    }
    for mut gap in outcome.incomplete {
        gap.message = named(gap.message);
        all.incomplete.push(gap);
    }
    for mut unreached in outcome.unreached {
        unreached.step = Some(unreached.step.map_or(name.to_owned(), named));
        all.unreached.push(unreached);
    }
    let known: Vec<_> = all.never_ran.iter().map(|site| place(&site.location)).collect();
    let new = outcome.never_ran.into_iter().filter(|site| !known.contains(&place(&site.location)));
    all.never_ran.extend(new);
    all.defaulted.extend(outcome.defaulted.into_iter().map(|(input, value)| (named(input), value)));
    all.remarks.extend(outcome.remarks.into_iter().map(named));
    all.failed_expectations.extend(outcome.failed_expectations.into_iter().map(named));
    all.printed.extend(outcome.printed);
    all.dispatches += outcome.dispatches;
    all.invocations = all.invocations.saturating_add(outcome.invocations);
    all.execute_seconds += outcome.execute_seconds;
}

/// Entry points and jobs share code, and so share its faults. The numbers in a heading belong to
/// one occurrence, and so does the order of the two sides of a race.
pub(crate) fn is_same_fault(one: &Finding, other: &Finding) -> bool {
    let heading = |finding: &Finding| finding.message.replace(|c: char| c.is_ascii_digit(), "");
    let places = |finding: &Finding| {
        let mut places: Vec<_> = finding.sites.iter().map(|site| place(&site.location)).collect();
        places.sort();
        places
    };
    let steps = |finding: &Finding| -> Vec<_> {
        finding.steps.iter().map(|step| (step.step.clone(), step.place.clone())).collect()
    };
    (one.kind, one.severity) == (other.kind, other.severity)
        && match one.sites.is_empty() && other.sites.is_empty() {
            true => one.message == other.message && steps(one) == steps(other),
            false => heading(one) == heading(other) && places(one) == places(other),
        }
}

/// Shaders in different folders reach a shared header by different paths.
fn place(location: &Location) -> (PathBuf, String) {
    let (file, within) = match &location.span {
        Some(span) => (&span.file.path, format!("{}:{}", span.line, span.column)),
        None => (&location.shader, location.instruction.clone()),
    };
    (fs::canonicalize(file).unwrap_or_else(|_| file.into()), within)
}
