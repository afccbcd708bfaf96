//! `warpscope profile`

use std::path::{Path, PathBuf};

use clap::Args;
use warpscope::session::{Choices, Profiling, Ran, Result, Session, Setup, not_run};
use warpscope_device::Queue;
use warpscope_findings::Incomplete;
use warpscope_job::{Inputs, Recipe, check_report_path, parse_extent, write_whole};
use warpscope_profile::{Profile, Sampling};
use warpscope_report::Report;
use warpscope_report::profile::{self as render, Comparison};

use crate::flags::{EngineFlags, InputFlags, parse_define};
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
    /// Compare it line by line with an earlier version, which gets the same flags and inputs
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// A macro that only the earlier version gets
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = parse_define, requires = "against")]
    against_define: Vec<(String, String)>,
    /// The earlier version's workgroups [default: those that cover the same invocations]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent, requires = "against")]
    against_groups: Option<[u32; 3]>,
    /// The most time to spend on choosing the open inputs; 0 leaves them at plain defaults
    #[arg(long, value_name = "SECONDS")]
    search: Option<f64>,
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
    execute(arguments)
        .or_else(|error| print(arguments, &not_run(&arguments.input, error)?, None, None))
}

fn print(
    arguments: &Arguments,
    report: &Report,
    profile: Option<&Profile>,
    against: Option<&Comparison<'_>>,
) -> Result<u8> {
    match (arguments.format, profile) {
        (PlainFormat::Json, Some(profile)) => {
            output::print_json(&render::json(report, profile).against(against))
        }
        (PlainFormat::Json, None) => output::print_json(&report.json()),
        (PlainFormat::Text, profile) => {
            let ran = profile.filter(|profile| !profile.timeline.activities.is_empty());
            let text =
                ran.map(|profile| render::text(profile, arguments.all_lines, output::colour()));
            let compared = against.map(|against| against.text(arguments.all_lines));
            let parts = [text, compared, Some(report.text(output::colour()))];
            output::print(&parts.into_iter().flatten().collect::<String>())
        }
    }?;
    Ok(report.exit_code())
}

fn execute(arguments: &Arguments) -> Result<u8> {
    let setup = Choices { search: arguments.search, ..arguments.engine.choices() }.settle()?;
    let profiling = Profiling {
        queue: arguments.queue,
        registers: arguments.registers,
        sampling: arguments.sample,
        picture: arguments.html.is_some() || arguments.trace.is_some(),
    };
    let mut session = Session::open(&arguments.input, &arguments.inputs.to_inputs(), &setup)?;
    let (mut report, profile) = progress::shown(&setup, || session.profile(profiling))
        .map(|(ran, profile)| (ran.report, profile))?;
    let mut earlier = None;
    if let Some(path) = arguments.against.as_ref().filter(|_| report.outcome.is_complete()) {
        let mut other = open_earlier(arguments, path, &profile, &setup)?;
        other.share_inputs(&session);
        let profiling = Profiling { picture: false, ..profiling };
        let (ran, profile) = progress::shown(&setup, || other.profile(profiling))?;
        match ran.report.outcome.incomplete.into_iter().next() {
            Some(gap) => {
                let message = format!("{} was not compared: {}", path.display(), gap.message);
                report.outcome.incomplete.push(Incomplete { message, ..gap });
            }
            None => earlier = Some((path.display().to_string(), profile)),
        }
    }
    let against = earlier.as_ref().map(|(name, earlier)| Comparison::new(name, earlier, &profile));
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
        write_page(path, checked.as_ref().unwrap_or(&report), Some(&profile), against.as_ref())?;
    }
    print(arguments, &report, Some(&profile), against.as_ref())
}

/// It saves and compares nothing. A lone shader covers the invocations that the later version did.
fn open_earlier(
    arguments: &Arguments,
    path: &Path,
    later: &Profile,
    setup: &Setup,
) -> Result<Session> {
    let (saves, expects) = Default::default();
    let mut inputs = Inputs { saves, expects, ..arguments.inputs.to_inputs() };
    let own = &arguments.against_define;
    inputs.defines.retain(|(name, _)| own.iter().all(|(other, _)| other != name));
    inputs.defines.extend_from_slice(own);
    let mut recipe = Recipe::open(path, &inputs)?;
    let covering = || {
        let ([dispatch], false) = (&later.dispatches[..], Recipe::is_job(path)) else {
            return None;
        };
        let size = recipe.shaders().next()?.reflection.workgroup_size;
        let later_size = later.shaders[dispatch.shader].map.workgroup_size;
        let invocations = |axis: usize| dispatch.groups[axis].saturating_mul(later_size[axis]);
        Some([0, 1, 2].map(|axis| invocations(axis).div_ceil(size[axis])))
    };
    let groups = arguments.against_groups.or_else(covering);
    recipe = recipe.with(&Inputs { groups, ..Inputs::default() })?;
    recipe.forget_saves();
    Ok(Session::of_recipe(path, recipe, &inputs, setup))
}

pub fn write_page(
    path: &Path,
    report: &Report,
    profile: Option<&Profile>,
    against: Option<&Comparison<'_>>,
) -> Result<()> {
    let profile = profile.filter(|profile| !profile.dispatches.is_empty());
    Ok(write_whole(path, render::html(&report.origin, report, profile, against).as_bytes())?)
}

fn parse_sampling(text: &str) -> std::result::Result<Sampling, String> {
    match (text, text.parse()) {
        ("auto", _) => Ok(Sampling::Auto),
        ("all", _) => Ok(Sampling::All),
        (_, Ok(workgroups @ 1..)) => Ok(Sampling::Workgroups(workgroups)),
        _ => Err("expected auto, all, or a number of workgroups".to_owned()),
    }
}
