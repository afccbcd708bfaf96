//! `warpscope profile`

use std::path::{Path, PathBuf};

use clap::Args;
use warpscope::session::{Profiling, Ran, Result, Session, not_run};
use warpscope_device::Queue;
use warpscope_job::{check_report_path, write_whole};
use warpscope_profile::{Profile, Sampling};
use warpscope_report::{Report, profile as render};

use crate::flags::{EngineFlags, InputFlags};
use crate::output::{self, PlainFormat};
use crate::progress;

#[derive(Args)]
pub struct Arguments {
    /// A shader (GLSL, WGSL, HLSL, Slang or SPIR-V), a job (.toml) or a test script
    input: PathBuf,
    /// Write one self-contained page with the findings, the source, occupancy and the timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the timeline as a trace for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// The kind of queue: graphics (as in OpenGL and WebGPU), compute or cuda
    #[arg(long, value_name = "KIND", default_value_t)]
    queue: Queue,
    /// An invocation's registers: a number, estimate, or auto to ask Mesa's RADV for AMD models
    #[arg(long, value_name = "N", default_value = "auto")]
    registers: warpscope::session::Registers,
    /// The workgroups of each dispatch to run: a number, all, or auto to sample huge dispatches
    #[arg(long, value_name = "N", default_value = "auto", value_parser = parse_sampling)]
    sample: Sampling,
    /// List every line, not only the costliest
    #[arg(long)]
    all_lines: bool,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: PlainFormat,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    [&arguments.html, &arguments.trace]
        .into_iter()
        .flatten()
        .try_for_each(|path| check_report_path(path))?;
    let (report, profile) = match execute(arguments) {
        Ok((report, profile)) => (report, Some(profile)),
        Err(error) => (not_run(&arguments.input, error)?, None),
    };
    match (arguments.format, profile) {
        (PlainFormat::Json, Some(profile)) => output::print_json(&render::json(&report, &profile)),
        (PlainFormat::Json, None) => output::print_json(&report.json()),
        (PlainFormat::Text, profile) => {
            let ran = profile.filter(|profile| !profile.timeline.activities.is_empty());
            let text =
                ran.map(|profile| render::text(&profile, arguments.all_lines, output::colour()));
            output::print(&(text.unwrap_or_default() + &report.text(output::colour())))
        }
    }?;
    Ok(report.exit_code())
}

fn execute(arguments: &Arguments) -> Result<(Report, Profile)> {
    let setup = arguments.engine.choices().settle()?;
    let profiling = Profiling {
        queue: arguments.queue,
        registers: arguments.registers,
        sampling: arguments.sample,
        picture: arguments.html.is_some() || arguments.trace.is_some(),
    };
    let mut session = Session::open(&arguments.input, &arguments.inputs.to_inputs(), &setup)?;
    let (report, profile) = progress::shown(&setup, || session.profile(profiling))
        .map(|(ran, profile)| (ran.report, profile))?;
    if let Some(path) = &arguments.trace {
        write_whole(path, render::trace(&profile).as_bytes())?;
    }
    if let Some(path) = &arguments.html {
        // What was too large to profile whole is too large to check in passing.
        let is_sampled = profile.shaders.iter().any(|shader| shader.work.sampled());
        let check = || match progress::shown(&setup, || session.check()) {
            Ok(Ran { mut report, loaded }) => {
                loaded.illustrate(&mut report.outcome);
                Ok(report)
            }
            Err(error) => not_run(&arguments.input, error),
        };
        let checked = (!is_sampled).then(check).transpose()?;
        write_page(path, checked.as_ref().unwrap_or(&report), Some(&profile))?;
    }
    Ok((report, profile))
}

pub fn write_page(path: &Path, report: &Report, profile: Option<&Profile>) -> Result<()> {
    let profile = profile.filter(|profile| !profile.dispatches.is_empty());
    Ok(write_whole(path, render::html(&report.origin, report, profile).as_bytes())?)
}

fn parse_sampling(text: &str) -> std::result::Result<Sampling, String> {
    match (text, text.parse()) {
        ("auto", _) => Ok(Sampling::Auto),
        ("all", _) => Ok(Sampling::All),
        (_, Ok(workgroups @ 1..)) => Ok(Sampling::Workgroups(workgroups)),
        _ => Err("expected auto, all, or a number of workgroups".to_owned()),
    }
}
