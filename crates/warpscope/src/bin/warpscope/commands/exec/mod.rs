//! `warpscope exec`

mod libraries;
mod profiles;

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use clap::Args;
use warpscope::Error;
use warpscope::session::{Result, Setup};
use warpscope_exec::{Ended, Options, Sample, Session};
use warpscope_job::{check_report_path, write_whole};
use warpscope_report::Report;

use self::libraries::Driver;
use self::profiles::Profiles;
use crate::flags::{EngineFlags, ReportFlags};
use crate::output::{self, Format};

#[derive(Args)]
pub struct Arguments {
    /// The program and its arguments, after `--`
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
    /// Also write the report to this file: as SARIF if it is named .sarif, and otherwise as JSON
    #[arg(long = "report", value_name = "FILE.json")]
    report_file: Option<PathBuf>,
    /// Offer a Vulkan program only these devices [default: the system's, and then warpscope's own]
    #[arg(long, value_enum)]
    driver: Option<Driver>,
    /// Compare the results of the system's Vulkan driver with warpscope's, dispatch by dispatch
    #[arg(long)]
    compare: bool,
    /// Check only the dispatches whose pipeline or debug region has this in its name
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Check every dispatch however long it takes, or the first N runs of each distinct dispatch
    /// and ever fewer after
    #[arg(long, value_name = "all|N", value_parser = parse_sample)]
    sample: Option<Sample>,
    /// The time for checking every dispatch, past which some are left out and the exit code is 3
    /// [default: 300 in Vulkan until a frame is presented, and otherwise 10]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, conflicts_with = "sample")]
    allowance: Option<Duration>,
    /// Check only the dispatches of frames A up to but not including B
    #[arg(long, value_name = "A..B", value_parser = parse_frames)]
    frames: Option<Range<u64>>,
    /// Write submissions as jobs in this folder; `--only` chooses them
    #[arg(long, value_name = "DIR")]
    capture: Option<PathBuf>,
    /// Also profile submissions; `--only` chooses them
    #[arg(long)]
    profile: bool,
    /// The most submissions to capture or profile from one device
    #[arg(long, value_name = "N", default_value_t = 16)]
    submissions: usize,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

fn parse_sample(text: &str) -> std::result::Result<Sample, &'static str> {
    match text {
        "all" => Ok(Sample::All),
        _ => text.parse().map(Sample::First).or(Err("expected `all`, or a number from 1")),
    }
}

fn parse_seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or("expected 0 or more seconds")
}

fn parse_frames(text: &str) -> std::result::Result<Range<u64>, &'static str> {
    let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
    let frames = text.split_once("..").and_then(|(a, b)| Some(bound(a, 0)?..bound(b, u64::MAX)?));
    frames.filter(|frames| !frames.is_empty()).ok_or("expected a range such as 10..20 or 100..")
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let setup = arguments.engine.choices().settle()?;
    let suppressions = arguments.report.suppressions()?;
    arguments.report_file.as_deref().map(check_report_path).transpose()?;
    // A submission is profiled as a job, so without `--capture` the jobs need a place.
    let scratch = arguments.profile.then(tempfile::tempdir).transpose().map_err(no_scratch)?;
    let capture = arguments.capture.as_deref().or(scratch.as_ref().map(|folder| folder.path()));
    let Ended { status, mut outcome, captured } = launch(arguments, &setup, capture)?;
    if let Some(folder) = &arguments.capture {
        outcome.remarks.push(format!("jobs captured in {}: {}", folder.display(), captured.len()));
    }
    let to_profile = if arguments.profile { &captured[..] } else { &[] };
    let profiles = Profiles::of(to_profile, &setup, &mut outcome);
    let mut report = Report {
        deny_warnings: arguments.report.denies_warnings(),
        origin: origin(&arguments.program),
        ..Report::new(outcome)
    };
    report.suppress(suppressions);
    let document = |format| match format {
        Format::Sarif => Ok(report.sarif()),
        _ => profiles.json(&report),
    };
    match arguments.report.format {
        Format::Text => output::print_aside(&(profiles.text() + &report.text(true))),
        format => output::print_json(&document(format)?)?,
    }
    if let Some(path) = &arguments.report_file {
        let is_sarif = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("sarif"));
        let document = document(if is_sarif { Format::Sarif } else { Format::Json })?;
        write_whole(path, format!("{document:#}\n").as_bytes())?;
    }
    Ok(if status == 0 { report.exit_code() } else { status })
}

/// The file that stands for the program. In `python3 app.py` that is the script, so a file that
/// is named from the current folder comes first.
fn origin(program: &[OsString]) -> String {
    let files = || program.iter().map(Path::new).filter(|path| path.is_file());
    let file = files().find(|path| path.is_relative()).or_else(|| files().next_back());
    file.unwrap_or(Path::new(&program[0])).display().to_string()
}

fn no_scratch(error: io::Error) -> Error {
    Error::bad_input(format!("cannot use the temporary folder: {error}"))
}

/// A real device cannot be given other limits or another subgroup size.
fn driver(arguments: &Arguments) -> Result<Option<Driver>> {
    let is_modelled = arguments.engine.device.is_some() || arguments.engine.subgroup_size.is_some();
    let refusal = match arguments.driver {
        Some(Driver::System) if is_modelled => "`--driver system`",
        _ if !arguments.compare => {
            return Ok(arguments.driver.or(is_modelled.then_some(Driver::Warpscope)));
        }
        None | Some(Driver::System) if !is_modelled => return Ok(Some(Driver::System)),
        _ => "`--compare`",
    };
    Err(Error::bad_input(format!(
        "{refusal} needs the system's driver, but `--driver warpscope`, `--device` and \
         `--subgroup-size` select warpscope's own"
    )))
}

fn launch(arguments: &Arguments, setup: &Setup, capture: Option<&Path>) -> Result<Ended> {
    let driver = driver(arguments)?;
    let session = Session::new(&options(arguments, setup, capture)?).map_err(no_scratch)?;
    let mut command = Command::new(&arguments.program[0]);
    command.args(&arguments.program[1..]);
    if arguments.report.format != Format::Text {
        command.stdout(io::stderr());
    }
    libraries::check_available()?;
    libraries::load_into(&mut command, &session, driver).map_err(no_scratch)?;
    session.run(&mut command).map_err(|error| {
        Error::bad_input(format!("cannot run {}: {error}", arguments.program[0].display()))
    })
}

fn options(arguments: &Arguments, setup: &Setup, capture: Option<&Path>) -> Result<Options> {
    let settings = setup.settings();
    let make_folder = |folder: &Path| {
        let made = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
        made.map_err(|error| Error::bad_input(format!("cannot make {}: {error}", folder.display())))
    };
    Ok(Options {
        device: setup.options.device.clone(),
        subgroup_size: settings.subgroup_size,
        is_device_chosen: arguments.engine.device.is_some(),
        is_subgroup_size_chosen: arguments.engine.subgroup_size.is_some(),
        threads: settings.threads,
        budget: settings.budget,
        print: settings.print,
        only: arguments.only.clone(),
        sample: arguments.sample,
        allowance: arguments.allowance,
        frames: arguments.frames.clone(),
        compares: arguments.compare,
        capture: capture.map(make_folder).transpose()?,
        capture_limit: arguments.submissions,
    })
}
