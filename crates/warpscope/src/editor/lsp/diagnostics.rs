//! A report's problems as diagnostics.

use std::path::Path;

use warpscope_findings::Severity;
use warpscope_report::{Place, Problem};

use super::messages::{Diagnostic, Location, Placed, Range, Related};
use super::sources::Sources;

const ERROR: u8 = 1;
const WARNING: u8 = 2;
const INFORMATION: u8 = 3;
const HINT: u8 = 4;

/// The tag for code that editors show faded.
const UNNECESSARY: u8 = 1;

fn plain(range: Range, severity: u8, code: &str, message: String) -> Diagnostic {
    let (code, source) = (code.to_owned(), "warpscope".to_owned());
    let (tags, related_information) = Default::default();
    Diagnostic { range, severity, code, source, message, tags, related_information }
}

/// For a run that gave no verdict.
pub fn unchecked(cause: &str) -> Diagnostic {
    let mut range = Range::default();
    range.end.line = 1;
    plain(range, WARNING, "incomplete", format!("not fully checked: {cause}"))
}

/// One diagnostic at the primary place, and a hint that leads to it at each other place.
///
/// `home` is the document that was analysed. If the problem has no place in it, but may come from
/// a file that it includes, the line that names that file shows it too.
pub fn of_problem(problem: &Problem, home: &Path, sources: &Sources) -> Vec<Placed> {
    let located = problem.places.iter().filter_map(|place| Some((place, sources.locate(place)?)));
    let located: Vec<(&Place, Location)> = located.collect();
    let related = |(place, location): &(&Place, Location)| Related {
        location: location.clone(),
        message: if place.label.is_empty() { "here".to_owned() } else { place.label.clone() },
    };
    let severity = match problem.severity {
        _ if problem.code == "never-ran" => HINT,
        Severity::Error => ERROR,
        Severity::Warning => WARNING,
        Severity::Note => INFORMATION,
    };
    let whole = |range| {
        let labelled = located.iter().filter(|(place, _)| !place.label.is_empty());
        Diagnostic {
            tags: if severity == HINT { vec![UNNECESSARY] } else { Vec::new() },
            related_information: labelled.map(related).collect(),
            ..plain(range, severity, problem.code, problem.message.clone())
        }
    };

    let mut all = Vec::new();
    if let Some(((_, primary), others)) = located.split_first() {
        all.push((primary.uri.clone(), whole(primary.range)));
        let heading = problem.message.lines().next().unwrap_or_default();
        let back = Related { location: primary.clone(), message: heading.to_owned() };
        for (place, location) in others.iter().filter(|(_, location)| location != primary) {
            let hint = plain(location.range, HINT, problem.code, place.label.clone());
            let related_information = vec![back.clone()];
            all.push((location.uri.clone(), Diagnostic { related_information, ..hint }));
        }
    }

    let uri = sources.uri(home);
    if all.iter().all(|(other, _)| *other != uri) {
        let mention = located.first().and_then(|(place, _)| mention(&place.path, home, sources));
        // A finding in another shader of the same job is not this file's.
        let is_of_whole_run = matches!(problem.code, "input" | "incomplete" | "expectation");
        let fallback = (located.is_empty() || is_of_whole_run).then_some(1);
        if let Some(line) = mention.filter(|_| severity < INFORMATION).or(fallback) {
            let path = home.display().to_string();
            let place = Place { path, line, columns: None, label: String::new() };
            let mut diagnostic =
                whole(sources.locate(&place).map(|at| at.range).unwrap_or_default());
            if let Some((place, _)) = located.first() {
                let name = Path::new(&place.path).file_name().unwrap_or_default().display();
                diagnostic.message.insert_str(0, &format!("in {name}: "));
                diagnostic.related_information = located.iter().map(related).collect();
            }
            all.push((uri, diagnostic));
        }
    }
    all
}

/// The line of `home` that includes, imports or dispatches a file.
fn mention(file: &str, home: &Path, sources: &Sources) -> Option<u32> {
    let name = Path::new(file).file_stem()?.to_str()?;
    let names_it = |line: &str| {
        let mut words = line.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        words.any(|word| ["include", "import", "path"].contains(&word))
            && line.contains(name)
            && !line.trim_start().starts_with("//")
    };
    Some(sources.text(home)?.split('\n').position(names_it)? as u32 + 1)
}
