//! A profile as an editor shows it, beside and over each line of source.

use warpscope_profile::{AccessProfile, Line, Profile, ShaderProfile};
use warpscope_shader::Span;

use super::occupancy::model;
use super::text::remarks;
use super::units::{mean, percent, time};

pub struct LineNote {
    /// Somewhere on the line.
    pub span: Span,
    /// A few words for the end of the line.
    pub summary: String,
    /// Markdown.
    pub details: String,
}

pub fn line_notes(profile: &Profile) -> Vec<LineNote> {
    let shaders = profile.shaders.iter();
    let lines = shaders.flat_map(|shader| shader.work.lines.iter().map(move |line| (shader, line)));
    lines.filter_map(|(shader, line)| line_note(profile, shader, line)).collect()
}

/// `None` for a line that has no source, or did not run.
fn line_note(profile: &Profile, shader: &ShaderProfile, line: &Line) -> Option<LineNote> {
    let span = line.location.span.clone().filter(|_| line.active_subgroups > 0)?;
    let lanes = percent(line.lane_utilization);
    let share = percent(line.seconds / shader.seconds.max(f64::MIN_POSITIVE));
    let mut summary = vec![format!("{lanes} lanes"), format!("{share} of time")];
    let ways = line.bank_conflict_ways().filter(|ways| *ways >= 1.05);
    summary.extend(ways.map(|ways| format!("{}-way bank conflict", mean(ways))));

    let mut items = vec![
        format!(
            "{lanes} of lanes active; subgroups ran it {} times, and skipped it {} times",
            line.active_subgroups, line.skipped_subgroups
        ),
        format!(
            "cost: about {}, or {share} of the time of `{}`, on {}",
            time(line.seconds),
            shader.shader.entry,
            model(&profile.device, profile.queue),
        ),
    ];
    items.extend(line.accesses.iter().filter_map(access));
    items.extend(remarks(&Line { accesses: Vec::new(), ..line.clone() }));
    let is_here = |at: &Span| at.line == span.line && at.file.path == span.file.path;
    let advice = (profile.advice.iter())
        .filter(|it| it.location.as_ref().and_then(|at| at.span.as_ref()).is_some_and(is_here));
    items.extend(advice.map(|it| format!("{}: {}", it.message, it.help.replace('\n', " "))));
    let details = items.iter().map(|item| format!("- {item}\n")).collect();
    Some(LineNote { span, summary: summary.join(", "), details })
}

fn access(access: &AccessProfile) -> Option<String> {
    let banks = access.bank_conflict_ways.map(|ways| match ways >= 1.05 {
        true => format!("{}-way bank conflict", mean(ways)),
        false => "conflict-free".to_owned(),
    });
    let sectors = access.sectors_per_request.zip(access.ideal_sectors_per_request);
    let sectors = sectors.map(|(used, ideal)| {
        format!("{} sectors per request, and at best {}", mean(used), mean(ideal))
    });
    let lanes = access.atomic_contention.map(|it| format!("{} lanes on one address", mean(it)));
    let figures: Vec<_> = [banks, sectors, lanes].into_iter().flatten().collect();
    let (operation, name) = (access.operation.name(), &access.name);
    (!figures.is_empty()).then(|| format!("`{name}`, {operation}: {}", figures.join("; ")))
}
