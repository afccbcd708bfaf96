//! The proposal for a barrier that a job lacks between two steps.

use std::path::Path;

use warpscope_findings::Finding;

use super::statements::is_word;
use super::{Edit, Proposal, quoted};
use crate::editor::lsp::sources::Sources;
use crate::session::identity;

pub fn propose(finding: &Finding, sources: &Sources) -> Option<Vec<Proposal>> {
    let [_, later] = &finding.steps[..] else { return None };
    let (file, line) = later.place.as_ref()?;
    let path = identity(Path::new(file));
    let name = path.file_name()?.display();
    let (text, mut proposals) = (sources.text(&path)?, Vec::new());
    // A barrier in one API's words decides the job's API, which not all of its shaders may suit.
    for parts in [barrier(finding.help.as_ref()?)?, "\"all\"".to_owned()] {
        let barrier = format!("barrier = [{parts}]");
        let title = format!("Add `{barrier}` to {name}, before {}", later.step);
        for (at, text) in insertions(&text, *line, &barrier)? {
            let edits = vec![Edit::insert(&path, at, text)];
            proposals.push(Proposal { title: title.clone(), edits });
        }
    }
    Some(proposals)
}

/// The ways to put a step before the one that has its action on this line, in that step's style.
fn insertions(text: &str, line: u32, step: &str) -> Option<Vec<(usize, String)>> {
    let start = text.split_inclusive('\n').take(line.checked_sub(1)? as usize).map(str::len).sum();
    let own = text[start..].lines().next()?;
    let indent = &own[..own.len() - own.trim_start().len()];
    let inline = own.match_indices('{').filter_map(|(at, _)| match own[..at].trim() {
        "" => Some((start, format!("{indent}{{ {step} }},\n"))),
        before => before.ends_with(['[', ',']).then(|| (start + at, format!("{{ {step} }}, "))),
    });
    let header = text[..start + own.len()].rfind("steps]]").and_then(|end| {
        let at = text[..end].rfind('\n').map_or(0, |at| at + 1);
        Some((at, format!("{}steps]]\n{indent}{step}\n\n", text.get(at..end)?)))
    });
    Some(header.into_iter().chain(inline).collect())
}

/// From the API's names in the help to a job's.
fn barrier(help: &str) -> Option<String> {
    let names = |code: &str, prefix: &str, suffix: &str| {
        let words = code.split(|c| !is_word(c));
        let names = words.filter_map(|word| word.strip_prefix(prefix)?.strip_suffix(suffix));
        names.map(|name| format!("\"{}\"", name.to_lowercase())).collect::<Vec<_>>().join(", ")
    };
    match quoted(help).collect::<Vec<_>>()[..] {
        [call, ..] if call.starts_with("glMemoryBarrier(") => {
            Some(names(call, "GL_", "_BARRIER_BIT"))
        }
        [.., "ResourceBarrier", name] => Some(format!("\"uav:{name}\"")),
        [.., from, written, to, used] if from.starts_with("VK_PIPELINE_STAGE_") => {
            let [from, to] = [from, to].map(|code| names(code, "VK_PIPELINE_STAGE_", "_BIT"));
            let [written, used] = [written, used].map(|code| names(code, "VK_ACCESS_", "_BIT"));
            Some(format!(
                "{{ src_stage = [{from}], src_access = [{written}], dst_stage = [{to}], \
                 dst_access = [{used}] }}"
            ))
        }
        _ => None,
    }
}
