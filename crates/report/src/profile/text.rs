//! A profile for the terminal.

use std::fmt::Write;

use annotate_snippets::{Group, Level};
use warpscope_profile::{ActivityKind, Advice, Line, Profile, ShaderProfile};

use super::json::kind_name;
use super::occupancy::{headline, model, nearest_cliff, registers};
use super::units::{mean, percent, shape, table, time};
use crate::text::{counted, help, place, printable, render};

const ADVICE: usize = 3;
/// Unless all lines were asked for, so many of each shader's costliest are shown.
const LINES: usize = 8;
const ACTIVITIES: usize = 12;
const SOURCE_COLUMNS: usize = 56;
const BAR_COLUMNS: usize = 32;

pub fn text(profile: &Profile, all_lines: bool, colour: bool) -> String {
    let mut text = String::new();
    for (rank, advice) in profile.advice.iter().take(ADVICE).enumerate() {
        let _ = writeln!(text, "{}\n", render(advice_group(profile, rank + 1, advice), colour));
    }
    if profile.advice.is_empty() {
        text += "nothing stands out as worth fixing\n\n";
    }
    for shader in &profile.shaders {
        text += &printable(&shader_text(shader, all_lines));
    }
    if profile.timeline.activities.len() > 1 {
        text += &printable(&timeline(profile));
    }
    let model = printable(&model(&profile.device, profile.queue));
    text + &format!("predicted: {} on {model}\n", time(profile.predicted_seconds))
}

fn advice_group<'a>(profile: &Profile, rank: usize, advice: &'a Advice) -> Group<'a> {
    let saving = format!(
        "{} {} ({} of the time); see `warpscope explain {}`",
        if advice.is_replayed { "in a replay this saves" } else { "could save about" },
        time(advice.saving_seconds),
        percent(advice.saving_seconds / profile.predicted_seconds),
        advice.topic.name(),
    );
    (Level::WARNING.with_name(format!("fix {rank}")).primary_title(&advice.message))
        .elements(advice.location.as_ref().map(place))
        .element(help(&advice.help))
        .element(Level::NOTE.message(saving))
}

fn shader_text(shader: &ShaderProfile, all_lines: bool) -> String {
    let (work, footprint) = (&shader.work, shader.footprint);
    let mut text = format!(
        "{}: {}, bound by {}\n",
        shader.shader.name,
        time(shader.seconds),
        work.bottleneck().description()
    );
    let _ = writeln!(
        text,
        "  {} of {} in {}; {} of lanes active",
        counted(work.workgroups, "workgroup"),
        shape(shader.map.workgroup_size),
        counted(shader.dispatches, "dispatch"),
        percent(work.lane_utilization),
    );
    let calculator = &shader.allocation.calculator;
    let _ = writeln!(text, "  {}", headline(calculator, footprint));
    let _ = writeln!(
        text,
        "  {} and {} shared bytes{}\n",
        registers(&shader.allocation),
        footprint.shared_bytes,
        nearest_cliff(calculator, footprint).map_or(String::new(), |c| format!("; {c}")),
    );
    text + &lines(shader, all_lines) + "\n"
}

fn lines(shader: &ShaderProfile, all_lines: bool) -> String {
    let mut shown: Vec<_> = shader.work.lines.iter().enumerate().collect();
    shown.sort_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds));
    shown.truncate(if all_lines { usize::MAX } else { LINES });
    shown.sort_by_key(|(position, _)| *position);
    let heading = ["line", "time", "lanes", "subgroups", "skipped", "source"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    rows.extend(shown.iter().map(|(_, line)| row(shader, line)));
    let mut text = table(&rows, 0..5, "  ");
    if shown.len() < shader.work.lines.len() {
        let left_out = counted((shader.work.lines.len() - shown.len()) as u64, "cheaper line");
        let _ = writeln!(text, "  and {left_out} (`--all-lines`)");
    }
    text
}

fn row(shader: &ShaderProfile, line: &Line) -> Vec<String> {
    let span = line.location.span.as_ref();
    let number = span.map_or("-".to_owned(), |span| match span.file.path == shader.shader.name {
        true => span.line.to_string(),
        false => format!("{}:{}", span.file.path, span.line),
    });
    let source =
        span.and_then(|s| s.file.text.as_ref()?.lines().nth(s.line.checked_sub(1)? as usize));
    let source = shortened(source.unwrap_or(&line.location.instruction));
    vec![
        number,
        percent(line.seconds / shader.seconds.max(f64::MIN_POSITIVE)),
        percent(line.lane_utilization),
        line.active_subgroups.to_string(),
        line.skipped_subgroups.to_string(),
        source,
        remarks(line).join(", "),
    ]
}

pub(super) fn shortened(source: &str) -> String {
    let source = source.trim().replace('\t', " ");
    match source.char_indices().nth(SOURCE_COLUMNS) {
        Some((end, _)) => format!("{}…", &source[..end]),
        None => source,
    }
}

pub(super) fn remarks(line: &Line) -> Vec<String> {
    let several = |figure: &f64| *figure >= 1.05;
    let mut remarks = Vec::new();
    let sectors =
        |n: f64| format!("{} sector{}/request", mean(n), if several(&n) { "s" } else { "" });
    remarks.extend(line.sectors_per_request().map(sectors));
    let ways = line.bank_conflict_ways().filter(several);
    remarks.extend(ways.map(|ways| format!("{}-way bank conflict", mean(ways))));
    let lanes = line.atomic_contention().filter(several);
    remarks.extend(lanes.map(|lanes| format!("{} lanes on one address", mean(lanes))));
    for branch in line.branches.iter().filter(|branch| branch.divergent > 0) {
        let share = percent(branch.divergent as f64 / branch.executions as f64);
        let select = if branch.becomes_select { " (a select)" } else { "" };
        remarks.push(format!("{share} take both sides{select}"));
    }
    for barrier in line.barriers.iter().filter(|barrier| barrier.wait_share >= 0.005) {
        remarks.push(format!("waiting for {} of the time", percent(barrier.wait_share)));
    }
    remarks
}

fn timeline(profile: &Profile) -> String {
    let all = &profile.timeline.activities;
    let end = all.iter().fold(f64::MIN_POSITIVE, |end, activity| activity.end_seconds.max(end));
    let column =
        |seconds: f64| ((seconds / end * BAR_COLUMNS as f64) as usize).min(BAR_COLUMNS - 1);
    let mut rows = vec![["start", "end", "", "what", "step"].map(String::from).to_vec()];
    for activity in all.iter().take(ACTIVITIES) {
        let covered = column(activity.start_seconds)..=column(activity.end_seconds);
        let works = matches!(activity.kind, ActivityKind::Dispatch | ActivityKind::Transfer);
        let mark = if works { '█' } else { '░' };
        rows.push(vec![
            time(activity.start_seconds),
            time(activity.end_seconds),
            (0..BAR_COLUMNS).map(|at| if covered.contains(&at) { mark } else { '·' }).collect(),
            kind_name(activity.kind).replace('-', " "),
            activity.label.clone(),
        ]);
    }
    if profile.timeline.queues().len() > 1 {
        let queues = all.iter().map(|activity| activity.queue.as_deref().unwrap_or(""));
        for (row, queue) in rows.iter_mut().zip(["queue"].into_iter().chain(queues)) {
            row.insert(3, queue.to_owned());
        }
    }
    let mut text = format!(
        "timeline: the device idles for {}, and the host waits for {}\n{}",
        time(profile.timeline.idle_seconds()),
        time(profile.timeline.host_wait_seconds()),
        table(&rows, 0..2, "  "),
    );
    if all.len() > ACTIVITIES {
        let _ = writeln!(text, "  and {} more (`--html` shows them all)", all.len() - ACTIVITIES);
    }
    text + "\n"
}
