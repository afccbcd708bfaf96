//! Two versions of a shader or a job, line by line. These types are the JSON format too.

use std::fmt::Write;
use std::path::Path;

use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use warpscope_profile::{Line, Profile, ShaderProfile};
use warpscope_shader::SourceFile;

use super::text::{remarks, shortened};
use super::units::{percent, shape, table, time};
use crate::text::{counted, printable};

/// Unless all lines were asked for, text has so many of those that moved most, and as many edits.
const LINES: usize = 8;
/// A smaller change, as a share of the shader's time, is not listed in text.
const NOTABLE: f64 = 0.005;

#[derive(Serialize)]
pub struct Comparison<'a> {
    /// The earlier version, and its time.
    input: &'a str,
    predicted_seconds: f64,
    change_seconds: f64,
    shaders: Vec<ComparedShader<'a>>,
}

#[derive(Serialize)]
struct ComparedShader<'a> {
    before: Option<Version<'a>>,
    after: Option<Version<'a>>,
    /// Between the two versions' figures, in words.
    differences: Vec<String>,
    /// Those that ran or were edited, in the order of the source.
    lines: Vec<ComparedLine<'a>>,
}

#[derive(Serialize)]
struct Version<'a> {
    shader: &'a str,
    seconds: f64,
    workgroups: u64,
    workgroup_size: [u32; 3],
    registers: u32,
    shared_bytes: u64,
    occupancy: f64,
    bottleneck: &'static str,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Edit {
    Same,
    Changed,
    Added,
    Removed,
}

#[derive(Serialize)]
struct ComparedLine<'a> {
    edit: Edit,
    before: Option<Side<'a>>,
    after: Option<Side<'a>>,
    change_seconds: f64,
}

#[derive(Clone, Serialize)]
struct Side<'a> {
    file: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    /// The source, or else the SPIR-V instruction.
    text: &'a str,
    seconds: f64,
    remarks: Vec<String>,
    #[serde(skip)]
    ran: bool,
}

impl<'a> Comparison<'a> {
    /// `input` names the earlier version.
    pub fn new(input: &'a str, before: &'a Profile, after: &'a Profile) -> Self {
        let name = |it: &'a ShaderProfile| (file_name(&it.shader.name), &it.shader.entry);
        let pairs = paired(&before.shaders, &after.shaders, name);
        Self {
            input,
            predicted_seconds: before.predicted_seconds,
            change_seconds: after.predicted_seconds - before.predicted_seconds,
            shaders: pairs.into_iter().map(ComparedShader::new).collect(),
        }
    }

    pub fn text(&self, all_lines: bool) -> String {
        let (before, change) = (self.predicted_seconds, self.change_seconds);
        let mut text = format!(
            "\nagainst {}: {} → {}, {} {}\n",
            self.input,
            time(before),
            time(before + change),
            percent(change.abs() / before.max(f64::MIN_POSITIVE)),
            if change > 0.0 { "more" } else { "less" },
        );
        for shader in &self.shaders {
            if self.shaders.len() > 1 {
                let [before, after] = [&shader.before, &shader.after]
                    .map(|it| it.as_ref().map_or("none".to_owned(), |it| time(it.seconds)));
                let name =
                    shader.after.as_ref().or(shader.before.as_ref()).map_or("", |it| it.shader);
                let _ = writeln!(text, "\n{name}: {before} → {after}");
            }
            text.extend(shader.differences.iter().map(|it| format!("  {it}\n")));
            text += &shader.lines_text(all_lines);
        }
        printable(&text) + "\n"
    }
}

fn file_name(path: &str) -> Option<&std::ffi::OsStr> {
    Path::new(path).file_name()
}

/// Pairs the items with equal keys, and then those that are left in their order.
fn paired<'a, T, K: PartialEq>(
    before: &'a [T],
    after: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> Vec<[Option<&'a T>; 2]> {
    let mut left: Vec<_> = before.iter().collect();
    let mut take =
        |new: &'a T| left.iter().position(|old| key(old) == key(new)).map(|at| left.remove(at));
    let mut pairs: Vec<_> = after.iter().map(|new| [take(new), Some(new)]).collect();
    let mut left = left.into_iter();
    pairs.iter_mut().filter(|[old, _]| old.is_none()).for_each(|[old, _]| *old = left.next());
    pairs.extend(left.map(|old| [Some(old), None]));
    pairs
}

impl<'a> ComparedShader<'a> {
    fn new(versions: [Option<&'a ShaderProfile>; 2]) -> Self {
        let files = versions.map(|it| it.map_or(&[][..], |it| &it.shader.sources.files));
        let mut lines = Vec::new();
        for pair in paired(files[0], files[1], |file| file_name(&file.path)) {
            let [before, after] = [0, 1].map(|at| match (versions[at], pair[at]) {
                (Some(shader), Some(file)) => source_lines(shader, file),
                _ => Vec::new(),
            });
            lines.extend(aligned(before, after, str::trim));
        }
        // An instruction's offset moves with every edit, so its name alone is compared.
        let [before, after] = versions.map(|it| it.map_or(Vec::new(), sourceless_lines));
        lines.extend(aligned(before, after, |text| text.split(' ').next().unwrap_or(text)));
        let differences = match versions {
            [Some(before), Some(after)] => differences(before, after),
            _ => Vec::new(),
        };
        let [before, after] = versions.map(|it| it.map(version));
        Self { before, after, differences, lines }
    }

    fn lines_text(&self, all_lines: bool) -> String {
        let versions = self.before.iter().chain(&self.after);
        let least = NOTABLE * versions.map(|it| it.seconds).fold(f64::MIN_POSITIVE, f64::max);
        let mut moved: Vec<_> = (0..self.lines.len()).collect();
        let size = |at: usize| self.lines[at].change_seconds.abs();
        moved.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
        let edited = moved.iter().filter(|&&at| self.lines[at].edit != Edit::Same).take(LINES);
        let most = moved.iter().filter(|&&at| size(at) >= least).take(LINES);
        let shown: Vec<_> = edited.chain(most).copied().collect();
        let heading = ["old", "new", "before", "after", "change", "", "source"];
        let mut rows = vec![heading.map(String::from).to_vec()];
        let lines = self.lines.iter().enumerate();
        rows.extend(
            lines.filter(|(at, _)| all_lines || shown.contains(at)).map(|(_, it)| it.row()),
        );
        let mut text =
            if rows.len() > 1 { format!("\n{}", table(&rows, 0..5, "  ")) } else { String::new() };
        match self.lines.len() + 1 - rows.len() {
            0 => {}
            left_out => {
                let lines = counted(left_out as u64, "line");
                let _ = writeln!(text, "  {lines} changed less (`--all-lines`)");
            }
        }
        text
    }
}

fn version(shader: &ShaderProfile) -> Version<'_> {
    Version {
        shader: &shader.shader.name,
        seconds: shader.seconds,
        workgroups: shader.work.workgroups,
        workgroup_size: shader.map.workgroup_size,
        registers: shader.footprint.registers,
        shared_bytes: shader.footprint.shared_bytes,
        occupancy: shader.occupancy.fraction,
        bottleneck: shader.work.bottleneck().name(),
    }
}

fn differences(before: &ShaderProfile, after: &ShaderProfile) -> Vec<String> {
    let figures = |it: &ShaderProfile| {
        [
            ("workgroups", format!("{} of {}", it.work.workgroups, shape(it.map.workgroup_size))),
            ("bound by", it.work.bottleneck().description().to_owned()),
            ("lanes active", percent(it.work.lane_utilization)),
            ("occupancy", percent(it.occupancy.fraction)),
            ("registers", it.footprint.registers.to_string()),
            ("shared bytes", it.footprint.shared_bytes.to_string()),
        ]
    };
    let pairs = figures(before).into_iter().zip(figures(after)).filter(|(old, new)| old != new);
    pairs.map(|((name, old), (_, new))| format!("{name}: {old} → {new}")).collect()
}

fn side<'a>(file: &'a str, line: Option<u32>, text: &'a str, cost: Option<&Line>) -> Side<'a> {
    let (seconds, remarks) = cost.map(|line| (line.seconds, remarks(line))).unwrap_or_default();
    Side { file, line, text, seconds, remarks, ran: cost.is_some() }
}

fn source_lines<'a>(shader: &ShaderProfile, file: &'a SourceFile) -> Vec<Side<'a>> {
    let spans = shader.work.lines.iter().filter_map(|it| Some((it.location.span.as_ref()?, it)));
    let costs: std::collections::HashMap<_, _> = spans
        .filter(|(span, _)| span.file.path == file.path)
        .map(|(span, it)| (span.line, it))
        .collect();
    let texts = file.text.as_deref().unwrap_or_default().lines();
    (1..)
        .zip(texts)
        .map(|(at, text)| side(&file.path, Some(at), text, costs.get(&at).copied()))
        .collect()
}

fn sourceless_lines(shader: &ShaderProfile) -> Vec<Side<'_>> {
    let lines = shader.work.lines.iter();
    let lines =
        lines.filter(|it| it.location.span.as_ref().is_none_or(|it| it.file.text.is_none()));
    lines
        .map(|line| {
            let (span, location) = (line.location.span.as_ref(), &line.location);
            let file = span.map_or(&location.shader, |span| &span.file.path);
            side(file, span.map(|span| span.line), &location.instruction, Some(line))
        })
        .collect()
}

/// The lines of two versions side by side. Those that neither ran nor were edited are left out.
fn aligned<'a>(
    before: Vec<Side<'a>>,
    after: Vec<Side<'a>>,
    key: fn(&str) -> &str,
) -> Vec<ComparedLine<'a>> {
    let [old, new] =
        [&before, &after].map(|all| all.iter().map(|it| key(it.text)).collect::<Vec<_>>());
    let mut lines = Vec::new();
    for operation in capture_diff_slices(Algorithm::Patience, &old, &new) {
        let (tag, old, new) = operation.as_tag_tuple();
        let (old, new) = (&before[old], &after[new]);
        let is_code = |side: &&Side<'_>| tag == DiffTag::Equal || !side.text.trim().is_empty();
        let (mut old, mut new) = (old.iter().filter(is_code), new.iter().filter(is_code));
        loop {
            let (before, after) = (old.next().cloned(), new.next().cloned());
            let edit = match (&before, &after) {
                (None, None) => break,
                (None, _) => Edit::Added,
                (_, None) => Edit::Removed,
                _ if tag == DiffTag::Equal => Edit::Same,
                _ => Edit::Changed,
            };
            let seconds = |side: &Option<Side<'_>>| side.as_ref().map_or(0.0, |it| it.seconds);
            let change_seconds = seconds(&after) - seconds(&before);
            if edit != Edit::Same || before.iter().chain(&after).any(|side| side.ran) {
                lines.push(ComparedLine { edit, before, after, change_seconds });
            }
        }
    }
    lines
}

impl ComparedLine<'_> {
    fn row(&self) -> Vec<String> {
        let sides = [self.before.as_ref(), self.after.as_ref()];
        let numbers =
            sides.map(|it| it.and_then(|it| it.line).map_or(String::new(), |it| it.to_string()));
        let times =
            sides.map(|it| it.filter(|it| it.ran).map_or(String::new(), |it| time(it.seconds)));
        let change = match self.change_seconds {
            change if change.abs() < 1e-12 => String::new(),
            change => format!("{}{}", if change < 0.0 { '−' } else { '+' }, time(change.abs())),
        };
        let mark = match self.edit {
            Edit::Same => "",
            Edit::Changed => "~",
            Edit::Added => "+",
            Edit::Removed => "-",
        };
        let source = shortened(sides[1].or(sides[0]).map_or("", |it| it.text));
        let remarks = match sides.map(|it| it.map(|it| it.remarks.join(", "))) {
            [old, new] if old == new => String::new(),
            [Some(old), Some(new)] => {
                let [old, new] =
                    [old, new].map(|it| if it.is_empty() { "none".to_owned() } else { it });
                format!("{old} → {new}")
            }
            [old, new] => old.or(new).unwrap_or_default(),
        };
        numbers.into_iter().chain(times).chain([change, mark.to_owned(), source, remarks]).collect()
    }
}
