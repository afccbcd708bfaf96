//! Edits that carry out a finding's help.
//!
//! Each kind of fix proposes edits from the text alone, the likeliest first. A proposal is offered
//! only after a check of the edited text has shown that the finding is gone and no other has come.

mod barrier;
mod job;
mod statements;

use std::ops::Range;
use std::path::{Path, PathBuf};

use warpscope_findings::Kind;
use warpscope_report::Problem;
use warpscope_shader::nearest_name;

use self::statements::is_word;
use super::analysis::{Analysis, Verdict};
use super::messages::{self, Fix, Location};
use super::sources::{Sources, offset_of, position_of};
use crate::session::{Edited, identity};

/// Each proposal costs a check, so only so many findings get them, and each only so many.
const MOST_FINDINGS: usize = 12;
const MOST_PROPOSALS: usize = 8;

/// How naga and slangc say it.
const UNKNOWN_NAME: [&str; 2] = ["no definition in scope for identifier", "undefined identifier"];

#[derive(Clone, PartialEq)]
struct Edit {
    path: PathBuf,
    /// In [`Sources::text`].
    bytes: Range<usize>,
    text: String,
}

#[derive(Clone, PartialEq)]
struct Proposal {
    title: String,
    edits: Vec<Edit>,
}

/// What stays the same about a finding when other lines change: its kind, and its files and lines.
type Fault = (&'static str, Vec<(PathBuf, u32)>);

pub fn find(analysis: &Analysis, edited: &Edited, verdict: &Verdict, found: impl Fn(Fix)) {
    let sources = &analysis.sources;
    let offer = |problem: &Problem, proposal: &Proposal| {
        let edits = proposal.edits.iter().filter_map(|edit| edit.for_editor(sources)).collect();
        let diagnostics = analysis.diagnostics([problem.clone()]);
        found(Fix { title: proposal.title.clone(), diagnostics, edits });
    };
    for error in &verdict.errors {
        respelling(error, sources).iter().for_each(|proposal| offer(error, proposal));
    }
    let findings = &verdict.report.outcome.findings;
    let problems: Vec<_> = findings.iter().map(Problem::of_finding).collect();
    // One barrier often ends several races, so what a proposal leaves is remembered.
    let mut tried: Vec<(Proposal, Option<Vec<Fault>>)> = Vec::new();
    for (at, finding) in findings.iter().enumerate().take(MOST_FINDINGS) {
        let proposals = match finding.kind {
            Kind::Race => barrier::propose(finding, edited, sources),
            Kind::MissingBarrier => job::propose(finding, sources).unwrap_or_default(),
            _ => Vec::new(),
        };
        for proposal in proposals.into_iter().take(MOST_PROPOSALS) {
            let known = tried.iter().position(|(other, _)| other.edits == proposal.edits);
            let known = known.unwrap_or_else(|| {
                tried.push((proposal.clone(), faults_after(&proposal, analysis, verdict)));
                tried.len() - 1
            });
            let moved = problems.iter().map(|problem| fault(problem, &proposal.edits, sources));
            let before: Vec<_> = moved.collect();
            let is_better = |after: &Vec<Fault>| {
                !after.contains(&before[at]) && after.iter().all(|fault| before.contains(fault))
            };
            if tried[known].1.as_ref().is_some_and(is_better) {
                offer(&problems[at], &proposal);
                break;
            }
        }
    }
}

/// `None` if less of the edited text could be checked, which may be why a finding is gone.
fn faults_after(proposal: &Proposal, analysis: &Analysis, before: &Verdict) -> Option<Vec<Fault>> {
    let mut edits: Vec<_> = proposal.edits.iter().collect();
    edits.sort_by_key(|edit| edit.bytes.start);
    let mut changed: Vec<(PathBuf, String)> = Vec::new();
    for edit in edits.into_iter().rev() {
        if changed.iter().all(|(path, _)| *path != edit.path) {
            changed.push((edit.path.clone(), analysis.sources.text(&edit.path)?));
        }
        let (_, text) = changed.iter_mut().find(|(path, _)| *path == edit.path)?;
        text.replace_range(edit.bytes.clone(), &edit.text);
    }
    let after = analysis.check(&analysis.open(&changed));
    let gaps = |Verdict { report, errors }: &Verdict| {
        errors.len() + report.outcome.incomplete.len() + report.outcome.unreached.len()
    };
    let problems = after.report.outcome.findings.iter().map(Problem::of_finding);
    let faults = problems.map(|problem| fault(&problem, &[], &analysis.sources));
    (after.errors.is_empty() && gaps(&after) <= gaps(before)).then(|| faults.collect())
}

/// With the lines that it would have after these edits.
fn fault(problem: &Problem, edits: &[Edit], sources: &Sources) -> Fault {
    let moved = problem.places.iter().map(|place| {
        let path = identity(Path::new(&place.path));
        let start = || sources.text(&path).map(|text| offset_of(&text, place));
        let above = edits.iter().filter(|it| it.path == path && Some(it.bytes.start) <= start());
        let added: usize = above.map(|edit| edit.text.matches('\n').count()).sum();
        (path, place.line + added as u32)
    });
    let mut lines: Vec<_> = moved.collect();
    lines.sort();
    (problem.code, lines)
}

/// The name that a compiler's error suggests, or else the file's nearest to one that it does not
/// know. It needs no check: the text has no verdict to lose.
fn respelling(error: &Problem, sources: &Sources) -> Option<Proposal> {
    let place = error.places.first()?;
    let path = identity(Path::new(&place.path));
    let text = sources.text(&path)?;
    let start = offset_of(&text, place);
    let wrong = text[start..].split(|c| !is_word(c)).next()?;
    let (complaint, name) = match error.message.split_once("; did you mean `") {
        Some((complaint, rest)) => (complaint, rest.split('`').next()?),
        None if UNKNOWN_NAME.iter().any(|words| error.message.contains(words)) => {
            let code = text.lines().filter_map(|line| line.split("//").next());
            let words = code.flat_map(|line| line.split(|c| !is_word(c)));
            let names =
                words.filter(|it| *it != wrong && it.starts_with(|c: char| !c.is_numeric()));
            (&*error.message, nearest_name(wrong, names)?)
        }
        None => return None,
    };
    let edit = Edit { path, bytes: start..start + wrong.len(), text: name.to_owned() };
    let proposal = Proposal { title: format!("Change `{wrong}` to `{name}`"), edits: vec![edit] };
    (!wrong.is_empty() && quoted(complaint).any(|it| it == wrong)).then_some(proposal)
}

/// The pieces of code in a finding's text.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

impl Edit {
    fn insert(path: &Path, at: usize, text: String) -> Self {
        Self { path: path.to_owned(), bytes: at..at, text }
    }

    fn for_editor(&self, sources: &Sources) -> Option<(Location, String)> {
        let text = sources.text(&self.path)?;
        let [start, end] = [self.bytes.start, self.bytes.end].map(|at| position_of(&text, at));
        let ending = if sources.raw_text(&self.path)?.contains("\r\n") { "\r\n" } else { "\n" };
        let at = Location { uri: sources.uri(&self.path), range: messages::Range { start, end } };
        Some((at, self.text.replace('\n', ending)))
    }
}
