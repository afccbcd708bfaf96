//! Proposals for a race whose help names a barrier, a qualifier that makes memory coherent, or both.

use std::path::Path;

use warpscope_findings::Finding;
use warpscope_report::Problem;
use warpscope_shader::Vocabulary;

use super::statements::{Code, Gap, is_word};
use super::{Edit, Proposal, quoted};
use crate::editor::lsp::sources::{Sources, offset_of, position_of};
use crate::session::{Edited, identity};

/// How many calls and callers are followed, to find a function that leads to both accesses.
const MOST_ANCHORS: usize = 16;

/// A byte in one of the shader's files.
type Anchor<'a> = (&'a Code, usize);

pub fn propose(finding: &Finding, edited: &Edited, sources: &Sources) -> Vec<Proposal> {
    let (Some(help), [earlier, _]) = (&finding.help, &finding.sites[..]) else { return Vec::new() };
    let shaders: Vec<_> =
        edited.shaders().filter(|it| it.name == earlier.location.shader).collect();
    let Some(words) = shaders.first().map(|shader| shader.dialect.vocabulary()) else {
        return Vec::new();
    };
    let files = shaders.iter().flat_map(|shader| &shader.sources.files);
    let mut paths: Vec<_> = files.map(|file| identity(Path::new(&file.path))).collect();
    paths.sort();
    paths.dedup();
    let read = |path: &std::path::PathBuf| Some(Code::new(path.clone(), sources.text(path)?));
    let files: Vec<_> = paths.iter().filter_map(read).collect();

    // Where the help starts otherwise, a barrier is only one of several things to consider.
    let names_barrier = help.starts_with("put `") || help.starts_with("make that barrier `");
    let coherent = coherence(help, words, &files);
    let Some(barrier) = quoted(help).next().filter(|_| names_barrier) else {
        return coherent.filter(|_| help.starts_with("declare `")).into_iter().collect();
    };
    let places = Problem::of_finding(finding).places;
    let anchors = places.iter().filter_map(|place| {
        let code = files.iter().find(|code| code.path == identity(Path::new(&place.path)))?;
        Some(with_callers((code, offset_of(&code.text, place)), &files))
    });
    // The later access is the primary one.
    let Ok([later, earlier]) = <[_; 2]>::try_from(anchors.collect::<Vec<_>>()) else {
        return Vec::new();
    };
    let mut proposals = Vec::new();
    for &(code, later) in &later {
        for &(_, earlier) in earlier.iter().filter(|(other, _)| other.path == code.path) {
            if help.starts_with("make") {
                proposals.extend(replacements(code, [earlier, later], barrier, words));
            }
            proposals.extend(insertions(code, [earlier, later], barrier));
        }
    }
    if let Some(Proposal { title, edits }) = coherent {
        for proposal in &mut proposals {
            proposal.title += &format!(", and d{}", &title[1..]);
            proposal.edits.extend(edits.iter().cloned());
        }
    }
    proposals
}

/// An access, the calls of its function, the calls of their functions, and so on.
fn with_callers<'a>(access: Anchor<'a>, files: &'a [Code]) -> Vec<Anchor<'a>> {
    let (mut anchors, mut next) = (vec![access], 0);
    while let Some(&(code, byte)) = anchors.get(next).filter(|_| anchors.len() < MOST_ANCHORS) {
        let name = code.function_at(byte).unwrap_or_default();
        for file in files {
            anchors.extend(
                file.mentions(name).filter(|&at| file.depth_at(at) > 0).map(|at| (file, at)),
            );
        }
        next += 1;
    }
    anchors
}

fn insertions(code: &Code, [earlier, later]: [usize; 2], barrier: &str) -> Vec<Proposal> {
    let (first, last) = (earlier.min(later), earlier.max(later));
    let common = code.common_depth(first, last);
    let depth = common.unwrap_or_else(|| code.depth_at(first));
    if depth == 0 {
        return Vec::new();
    }
    // If the earlier access stands last, or both are in one statement, they meet as a loop comes
    // round. Then both ways round may lack a barrier.
    let (between, behind) = (code.before(last, depth), code.after(last, depth));
    let mut choices = match common {
        None => vec![vec![behind]],
        Some(_) if earlier < later => vec![vec![between], vec![behind], vec![between, behind]],
        Some(_) => vec![vec![behind], vec![between], vec![between, behind]],
    };
    // The loop may lie outside a branch that holds both, or a deeper one round the later access.
    choices.extend((1..depth).rev().map(|depth| vec![code.after(last, depth)]));
    choices.extend((depth + 1..=code.depth_at(later)).map(|depth| vec![code.before(later, depth)]));
    let propose = |gaps: Vec<Option<&Gap>>| {
        let edits = gaps.into_iter().map(|gap| Some(code.insert(gap?, barrier)));
        let edits: Vec<Edit> = edits.collect::<Option<_>>()?;
        let line = |edit: &Edit| position_of(&code.text, edit.bytes.start - 1).line + 1;
        let side = |edit: &Edit| if edit.text.ends_with('\n') { "after" } else { "in" };
        let lines: Vec<_> =
            edits.iter().map(|it| format!("{} line {}", side(it), line(it))).collect();
        Some(Proposal { title: format!("Insert `{barrier}` {}", lines.join(" and ")), edits })
    };
    choices.into_iter().filter_map(propose).collect()
}

/// The barriers of the same function that order other memory, those between the accesses first.
fn replacements(code: &Code, accesses: [usize; 2], new: &str, words: &Vocabulary) -> Vec<Proposal> {
    let first = accesses[0].min(accesses[1]);
    let function = code.function_at(first);
    let mut found = Vec::new();
    for old in words.barriers.iter().flat_map(|it| quoted(it)).filter(|old| *old != new) {
        let is_near = |at: &usize| code.function_at(*at) == function;
        found.extend(code.mentions(old).filter(is_near).map(|at| (at, old)));
    }
    found.sort_by_key(|(at, _)| (*at < first, at.abs_diff(first)));
    let propose = |(at, old): (usize, &str)| Proposal {
        title: format!("Make the barrier of line {} `{new}`", position_of(&code.text, at).line + 1),
        edits: vec![Edit { path: code.path.clone(), bytes: at..at + old.len(), text: new.into() }],
    };
    found.into_iter().take(2).map(propose).collect()
}

/// For help that ends like ``declare `a` and `b` `coherent` ``.
fn coherence(help: &str, words: &Vocabulary, files: &[Code]) -> Option<Proposal> {
    let (_, wish) = help.rsplit_once("declare ")?;
    let mut edits = Vec::new();
    for name in quoted(wish).filter(|name| *name != words.coherent) {
        let name = name.split(|c| !is_word(c)).next()?;
        let (code, at) = files.iter().find_map(|code| {
            code.mentions(name).find_map(|at| Some((code, declaration_keyword(code, at)?)))
        })?;
        edits.push(Edit::insert(&code.path, at, format!("{} ", words.coherent)));
    }
    edits.dedup();
    (!edits.is_empty()).then(|| Proposal { title: format!("Declare {wish}"), edits })
}

/// The word that the qualifier goes before, in the global declaration that holds a byte.
fn declaration_keyword(code: &Code, byte: usize) -> Option<usize> {
    let start = code.before(byte, 0).map_or(0, |gap| gap.bytes.end).min(byte);
    let heading = code.bare[start..byte].split('{').next()?;
    let is_keyword =
        |word: &&str| ["buffer", "uniform", "var"].contains(word) || word.starts_with("RW");
    let keyword = heading.split(|c| !is_word(c)).find(is_keyword)?;
    code.mentions(keyword).find(|at| *at >= start)
}
