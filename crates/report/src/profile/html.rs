//! The self-contained HTML page: a fixed script and style sheet, and the profile as data.
//!
//! Nothing from a shader or a job becomes markup. It is all in one JSON block, and the script
//! only ever sets text.

use serde::Serialize;
use warpscope_device::{Calculator, Footprint};
use warpscope_profile::{Picture, Profile, ShaderProfile};

use super::Comparison;
use super::json::{JsonWork, Summary, summary, work};
use super::occupancy::{headline, model, nearest_cliff};
use super::text::remarks;
use crate::json::each;
use crate::{JsonReport, Report, render_finding};

const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = concat!(
    include_str!("page/common.js"),
    include_str!("page/charts.js"),
    include_str!("page/timeline.js"),
    include_str!("page/resources.js"),
    include_str!("page/against.js"),
    include_str!("page/page.js"),
);
/// More workgroups than this are shown only as occupancy over time.
const MOST_SPANS: usize = 20_000;
const CURVE_POINTS: u32 = 256;

#[derive(Serialize)]
struct Page<'a> {
    title: &'a str,
    checked: bool,
    report: JsonReport<'a>,
    /// Each finding as the terminal shows it.
    findings: Vec<String>,
    resources: Vec<PageResource<'a>>,
    profile: Option<PageProfile<'a>>,
    against: Option<&'a Comparison<'a>>,
}

#[derive(Serialize)]
struct PageResource<'a> {
    name: &'a str,
    size: [u64; 2],
    range: [f64; 2],
    width: usize,
    /// For each pixel, six hexadecimal digits, and the one digit of its mark.
    colours: String,
    marks: String,
    counts: [u64; 4],
}

#[derive(Serialize)]
struct PageProfile<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    model: String,
    shaders: Vec<PageShader<'a>>,
    /// The shader of each dispatch.
    dispatches: Vec<usize>,
    picture: Option<PagePicture>,
}

#[derive(Serialize)]
struct PageShader<'a> {
    #[serde(flatten)]
    work: JsonWork<'a>,
    seconds: f64,
    bound_by: &'static str,
    residency: String,
    cliff: Option<String>,
    /// Path and text.
    files: Vec<(&'a str, &'a str)>,
    /// For each line.
    remarks: Vec<Vec<String>>,
    example_lanes: Vec<String>,
    curves: [Curve; 3],
}

/// Occupancy as one quantity varies and the others stay.
#[derive(Serialize)]
struct Curve {
    name: &'static str,
    now: u64,
    /// The quantity, the occupancy and the resident workgroups, wherever those change.
    points: Vec<(u32, f64, u32)>,
}

#[derive(Serialize)]
struct PagePicture {
    column_seconds: f64,
    /// For each multiprocessor, runs of equal cells as length, percent occupancy and dispatch.
    rows: Vec<Vec<u32>>,
    /// Dispatch, multiprocessor, first workgroup, workgroups, and start and end in nanoseconds.
    spans: Option<Vec<[u64; 6]>>,
}

/// Without a profile, the page has only the findings.
pub fn html(
    title: &str,
    report: &Report,
    profile: Option<&Profile>,
    against: Option<&Comparison<'_>>,
) -> String {
    let page = Page {
        against,
        title,
        checked: report.checked,
        report: report.json(),
        findings: each(&report.outcome.findings, |finding| render_finding(finding, false)),
        resources: each(&report.outcome.pictures, resource),
        profile: profile.map(|profile| PageProfile {
            summary: summary(profile),
            model: model(&profile.device, profile.queue),
            shaders: each(&profile.shaders, shader),
            dispatches: each(&profile.dispatches, |dispatch| dispatch.shader),
            picture: profile.timeline.picture.as_ref().map(picture),
        }),
    };
    let data = serde_json::to_string(&page).expect("the page's data has only string keys");
    // With no `<`, nothing in the data can end the script element.
    let data = data.replace('<', "\\u003c");
    format!(include_str!("page/page.html"), style = STYLE, data = data, script = SCRIPT)
}

fn resource(picture: &warpscope_findings::Picture) -> PageResource<'_> {
    let &warpscope_findings::Picture { ref name, size, range, width, ref pixels, counts } = picture;
    let colours =
        pixels.iter().map(|([red, green, blue], _)| format!("{red:02x}{green:02x}{blue:02x}"));
    let marks = pixels.iter().map(|&(_, mark)| char::from(b'0' + mark as u8)).collect();
    PageResource { name, size, range, width, colours: colours.collect(), marks, counts }
}

fn shader(shader: &ShaderProfile) -> PageShader<'_> {
    let (lines, footprint) = (&shader.work.lines, shader.footprint);
    let files = shader.shader.sources.files.iter();
    let hex = |words: &[u64]| words.iter().rev().map(|word| format!("{word:016x}")).collect();
    PageShader {
        work: work(shader, &shader.work),
        seconds: shader.seconds,
        bound_by: shader.work.bottleneck().description(),
        residency: headline(&shader.allocation.calculator, footprint),
        cliff: nearest_cliff(&shader.allocation.calculator, footprint),
        files: files.filter_map(|file| Some((file.path.as_str(), file.text.as_deref()?))).collect(),
        remarks: each(lines, remarks),
        example_lanes: each(lines, |line| hex(&line.example_lanes)),
        curves: curves(&shader.allocation.calculator, footprint),
    }
}

fn curves(calculator: &Calculator, now: Footprint) -> [Curve; 3] {
    let curve = |name, now, most: u32, vary: &dyn Fn(u32) -> Footprint| {
        let point = |amount| {
            let occupancy = calculator.occupancy(vary(amount));
            (amount, occupancy.fraction, occupancy.resident_workgroups)
        };
        let step = most.div_ceil(CURVE_POINTS).next_power_of_two() as usize;
        let mut points: Vec<_> = (1..=most).step_by(step).map(point).collect();
        points.dedup_by_key(|&mut (_, fraction, resident)| (fraction, resident));
        points.push(point(most));
        Curve { name, now, points }
    };
    let (limits, unit) = (&calculator.limits, &calculator.multiprocessor);
    [
        curve(
            "invocations",
            now.invocations.into(),
            limits.workgroup_invocations,
            &|invocations| Footprint { invocations, ..now },
        ),
        curve("registers", now.registers.into(), unit.max_registers, &|registers| Footprint {
            registers,
            ..now
        }),
        curve("shared bytes", now.shared_bytes, limits.shared_bytes, &|bytes| Footprint {
            shared_bytes: bytes.into(),
            ..now
        }),
    ]
}

fn picture(picture: &Picture) -> PagePicture {
    let row = |row| {
        let cell = |column| {
            let (occupancy, dispatch) = picture.cell(row, column);
            // Steps of 5% make long runs; rounding up keeps a lone workgroup visible.
            ((occupancy * 20.0 - 1e-3).ceil() as u32 * 5, dispatch)
        };
        let cells: Vec<_> = (0..picture.columns()).map(cell).collect();
        cells
            .chunk_by(PartialEq::eq)
            .flat_map(|run| [run.len() as u32, run[0].0, run[0].1])
            .collect()
    };
    let nanoseconds = |seconds: f64| (seconds * 1e9).round() as u64;
    let spans = picture.spans.as_ref().filter(|spans| spans.len() <= MOST_SPANS).map(|spans| {
        each(spans, |span| {
            let (start, end) = (nanoseconds(span.start_seconds), nanoseconds(span.end_seconds));
            let (dispatch, row) = (span.dispatch.into(), span.multiprocessor.into());
            [dispatch, row, span.first_workgroup, span.workgroups, start, end]
        })
    });
    let rows = (0..picture.multiprocessors()).map(row).collect();
    PagePicture { column_seconds: picture.column_seconds, rows, spans }
}
