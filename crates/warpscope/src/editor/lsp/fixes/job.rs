//! The proposal for a barrier that a job lacks between two steps.

use std::path::Path;

use warpscope_findings::Finding;

use super::statements::is_word;
use super::{Edit, Proposal, quoted};
use crate::editor::lsp::sources::Sources;
use crate::session::identity;

pub fn propose(finding: &Finding, sources: &Sources) -> Option<Proposal> {
    let [_, later] = &finding.steps[..] else { return None };
    let (file, line) = later.place.as_ref()?;
    let barrier = format!("barrier = [{}]", barrier(finding.help.as_ref()?)?);
    let path = identity(Path::new(file));
    let text = sources.text(&path)?;
    let start = text.split_inclusive('\n').take(line.checked_sub(1)? as usize).map(str::len).sum();
    let step = text[start..].lines().next()?;
    let indent = &step[..step.len() - step.trim_start().len()];
    let new = match step.trim_start().chars().next()? {
        '{' => format!("{indent}{{ {barrier} }},\n"),
        _ => format!("{}\n{indent}{barrier}\n\n", step.split_inclusive("]]").next()?),
    };
    let name = path.file_name()?.display();
    let title = format!("Add `{barrier}` to {name}, before {}", later.step);
    Some(Proposal { title, edits: vec![Edit::insert(&path, start, new)] })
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
