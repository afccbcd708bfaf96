//! What the debugger's prompt prints.

use std::fmt::Write;

use warpscope::session::debug::{Datum, Debugger, Lane, LaneState, Scope, Value, triple};
use warpscope_shader::Span;

const WIDTH: usize = 100;
/// How many lines `list` shows on each side.
const CONTEXT: u32 = 5;
/// A longer array needs a range.
const MOST_ELEMENTS: u64 = 256;

/// A statement on one line.
pub fn statement_text(span: &Span) -> String {
    span.text().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn heading(debugger: &Debugger) -> String {
    let (invocation, dispatch, frame) =
        (debugger.invocation(), debugger.dispatch(), &debugger.frames()[0]);
    let of = if dispatch.count > 1 {
        format!(" of dispatch {}", dispatch.number)
    } else {
        String::new()
    };
    format!(
        "invocation {} in workgroup {}{of}, in {} at {}:{}\n",
        triple(invocation.global_id),
        triple(invocation.workgroup_id),
        frame.function,
        frame.span.file.path,
        frame.span.line,
    )
}

/// The chosen invocation's line. The statement is underlined where the line has others.
pub fn statement(debugger: &Debugger) -> String {
    let (frame, lanes) = (&debugger.frames()[0], debugger.lanes());
    let Span { file, line, column, .. } = &frame.span;
    let source = file
        .text
        .as_deref()
        .unwrap_or_default()
        .lines()
        .nth(*line as usize - 1)
        .unwrap_or_default();
    let own = frame.span.text().unwrap_or_default().lines().next().unwrap_or_default();
    let count = |state| lanes.iter().filter(|lane| lane.state == state).count();
    let state = match debugger.state() {
        LaneState::Active if count(LaneState::Active) == lanes.len() => String::new(),
        LaneState::Active => {
            format!("    [{} of {} active]", count(LaneState::Active), lanes.len())
        }
        LaneState::Barrier => {
            format!("    [{} of {} at a barrier]", count(LaneState::Barrier), lanes.len())
        }
        other => format!("    [{}]", other.name()),
    };
    let state = state + if debugger.is_within_statement() { "    [back from a call]" } else { "" };
    let mut text = format!("{line:>4} | {}{state}\n", source.replace('\t', " "));
    let code = source.split("//").next().unwrap_or_default();
    if frame.instruction.is_some()
        || code.replacen(own, "", 1).contains(|c: char| c.is_alphanumeric())
    {
        let (indent, carets) = (" ".repeat(*column as usize - 1), "^".repeat(own.chars().count()));
        let label = frame.instruction.as_ref().map_or(String::new(), |it| format!(" {it}"));
        let _ = writeln!(text, "     | {indent}{carets}{label}");
    }
    text
}

pub fn source(span: &Span) -> String {
    let lines = (1..).zip(span.file.text.as_deref().unwrap_or_default().lines());
    let near = lines.filter(|(number, _): &(u32, _)| number.abs_diff(span.line) <= CONTEXT);
    near.map(|(at, line)| format!("{at:>4} {} {line}\n", if at == span.line { '>' } else { '|' }))
        .collect()
}

pub fn stack(debugger: &Debugger, chosen: usize) -> String {
    let mut text = String::new();
    for (at, frame) in debugger.frames().iter().enumerate() {
        let (marker, span) = (if at == chosen { '>' } else { ' ' }, &frame.span);
        let place = format!("{}:{}", span.file.path, span.line);
        let _ = writeln!(
            text,
            "{marker} {at}  {} at {place}: {}",
            frame.function,
            statement_text(span)
        );
    }
    text
}

pub fn dispatches(debugger: &Debugger) -> String {
    let chosen = debugger.dispatch().number;
    let line = |(at, label)| format!("{} {at}  {label}\n", if at == chosen { '>' } else { ' ' });
    (1..).zip(debugger.dispatches()).map(line).collect()
}

pub fn variables(values: &[Value], indent: &str) -> String {
    values
        .iter()
        .map(|it| format!("{indent}{}: {} = {}\n", it.name, it.type_name, it.text))
        .collect()
}

pub fn globals(debugger: &Debugger) -> String {
    let scopes = Scope::ALL[1..].iter().map(|&scope| (scope, debugger.variables(scope, 0)));
    let filled = scopes.filter(|(_, values)| !values.is_empty());
    filled
        .map(|(scope, values)| format!("{}\n{}", scope.name(), variables(&values, "  ")))
        .collect()
}

/// An array that does not fit on a line is a table, with the first index of each row.
pub fn value(debugger: &Debugger, value: &Value) -> String {
    let line = variables(std::slice::from_ref(value), "");
    if !value.is_array || line.len() <= WIDTH && matches!(value.datum, Datum::Array(_, 0)) {
        return line;
    }
    let elements = debugger.children(value, 0..MOST_ELEMENTS);
    let cells: Vec<_> = elements.into_iter().map(|it| (it.name, it.text)).collect();
    let mut text = format!("{}: {}\n{}", value.name, value.type_name, table(&cells, usize::MAX));
    if let more @ 1.. = value.children.saturating_sub(MOST_ELEMENTS) {
        let _ =
            writeln!(text, "  and {more} more; a range such as `[{MOST_ELEMENTS}..]` shows them");
    }
    text
}

/// Rows of a power of two of cells, up to `most`, each with the label of its first.
fn table(cells: &[(String, String)], most: usize) -> String {
    let widest = |part: fn(&(String, String)) -> &String| {
        cells.iter().map(|it| part(it).chars().count()).max().unwrap_or(0)
    };
    let (label, width) = (widest(|it| &it.0), widest(|it| &it.1));
    let columns =
        1 << (WIDTH.saturating_sub(label + 3) / (width + 1)).clamp(1, most.min(16)).ilog2();
    let row = |row: &[(String, String)]| {
        let values: String = row.iter().map(|(_, text)| format!(" {text:>width$}")).collect();
        format!("  {:>label$} {}\n", row[0].0, values.trim_end())
    };
    cells.chunks(columns).map(row).collect()
}

/// The mark that follows the value of a lane.
fn mark(state: LaneState) -> char {
    match state {
        LaneState::Active => ' ',
        LaneState::Inactive => '~',
        LaneState::Barrier => '|',
        LaneState::Finished => '.',
    }
}

/// By local index, in one subgroup or in all.
pub fn across(debugger: &Debugger, values: &[Value], subgroup: Option<u32>) -> String {
    let lanes = debugger.lanes();
    let shown = || {
        lanes
            .iter()
            .zip(values)
            .enumerate()
            .filter(|(_, (lane, _))| subgroup.is_none_or(|it| it == lane.invocation.subgroup))
    };
    let cells: Vec<_> = shown()
        .map(|(at, (lane, value))| {
            (format!("{at}:"), format!("{}{}", value.text, mark(lane.state)))
        })
        .collect();
    let states = [LaneState::Inactive, LaneState::Barrier, LaneState::Finished];
    let present =
        states.into_iter().filter(|state| shown().any(|(_, (lane, _))| lane.state == *state));
    let legend: String =
        present.map(|state| format!(", {} {}", mark(state), words(state))).collect();
    let rows = table(&cells, debugger.dispatch().subgroup_size as usize);
    format!("{} by local index{legend}\n{rows}", values[0].expression)
}

fn words(state: LaneState) -> &'static str {
    if state == LaneState::Barrier { "at a barrier" } else { state.name() }
}

/// The local indices that are in each state at each line.
pub fn lanes(debugger: &Debugger) -> String {
    type Group = ((LaneState, Option<u32>), Vec<usize>);
    let mut groups: Vec<Group> = Vec::new();
    for (at, Lane { state, line, .. }) in debugger.lanes().into_iter().enumerate() {
        match groups.iter_mut().find(|(key, _)| *key == (state, line)) {
            Some((_, members)) => members.push(at),
            None => groups.push(((state, line), vec![at])),
        }
    }
    groups.sort_by_key(|((state, line), _)| (*state as u8, *line));
    let row = |((state, line), members): Group| {
        let line = line.map_or(String::new(), |line| format!(" on line {line}"));
        format!("{:>5} {}{line}: {}\n", members.len(), words(state), runs(&members))
    };
    groups.into_iter().map(row).collect()
}

/// Such as `0-3, 8, 12-15`.
fn runs(numbers: &[usize]) -> String {
    let run = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join(", ")
}
