//! `warpscope tune`

mod candidates;
mod extremes;
mod json;
mod leeway;
mod pin;
mod problem;
mod ranking;
mod results;
mod search;
mod ties;
mod vet;

use std::cmp::Ordering;
use std::path::PathBuf;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use warpscope::Error;
use warpscope::session::{Choices, Profiling, ROUNDING, Result, Setup};
use warpscope_device::{Device, Queue};
use warpscope_findings::{Finding, Kind, Severity};
use warpscope_gpu::Gpu;
use warpscope_job::parse_extent;
use warpscope_queue::PrintFilter;
use warpscope_report::{Suppressions, exit, printable};

use self::candidates::{Varied, invocations};
use self::problem::{Problem, Request};
use self::ranking::Ranking;
use self::results::Results;
use self::search::Tried;
use self::vet::{Sound, Vetter};
use crate::flags::{EngineFlags, InputFlags, read_suppressions};
use crate::gpu::GpuFlags;
use crate::output::{self, PlainFormat};

#[derive(Args)]
pub struct Arguments {
    /// A shader (GLSL, WGSL, HLSL, Slang or SPIR-V) or a job (.toml)
    input: PathBuf,
    /// The invocations to cover, whatever the workgroup size [default: those of the dispatch, or
    /// about a million]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_size)]
    #[arg(conflicts_with = "groups")]
    size: Option<[u32; 3]>,
    /// Try each value of a macro or specialisation constant; may be repeated
    #[arg(long, value_name = "NAME=A,B,...", value_parser = parse_varied)]
    vary: Vec<Varied>,
    /// Of a job's shaders, the one to resize [default: the three costliest, each in turn]
    #[arg(long, value_name = "NAME")]
    shader: Option<String>,
    /// The most time to spend on choosing the open inputs; 0 leaves them at plain defaults
    #[arg(long, value_name = "SECONDS")]
    search: Option<f64>,
    /// Silence the findings that this file's `[[allow]]` tables describe
    #[arg(long, value_name = "FILE.toml")]
    suppressions: Vec<PathBuf>,
    /// Keep candidates whose results differ from those of the shader as written
    #[arg(long)]
    any_results: bool,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: PlainFormat,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    gpu: GpuFlags,
}

fn parse_size(text: &str) -> std::result::Result<[u32; 3], String> {
    let size = parse_extent(text).map_err(|error| error.to_string())?;
    if size.contains(&0) { Err("no axis may be 0".to_owned()) } else { Ok(size) }
}

fn parse_varied(text: &str) -> std::result::Result<Varied, &'static str> {
    let (name, values) = text.split_once('=').unwrap_or_default();
    let values: Vec<String> = values.split(',').map(|value| value.trim().to_owned()).collect();
    if name.is_empty() || values.iter().any(String::is_empty) {
        return Err("write a name, then `=`, then values with commas between them");
    }
    Ok(Varied { name: name.trim().to_owned(), values })
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let inputs = arguments.inputs.to_inputs();
    if !inputs.saves.is_empty() {
        return Err(Error::bad_input("--save: `tune` keeps no results; use `run`"));
    }
    let (gpu, devices) = (arguments.gpu.open()?, devices(arguments)?);
    let (print, search) = (PrintFilter::None, arguments.search);
    let choices = Choices { print, search, ..arguments.engine.choices() };
    let setup = vetting(&choices, &devices, gpu.as_ref())?;
    let request = Request {
        path: &arguments.input,
        inputs: &inputs,
        size: arguments.size,
        shader: arguments.shader.as_deref(),
        varied: &arguments.vary,
        search_seconds: setup.search_seconds,
    };
    let tuner = Tuner {
        suppressions: read_suppressions(&arguments.suppressions)?,
        tolerance: (!arguments.any_results).then_some(inputs.tolerance.unwrap_or(ROUNDING)),
        queue: arguments.gpu.selection.queue.unwrap_or_default(),
        setup: setup.without_search(),
        choices,
        devices,
        gpu,
    };
    let problems = Problem::all(request, &tuner.setup)?;
    let mut all = problems.iter().map(|it| tuner.tune(it)).collect::<Result<Vec<_>>>()?;
    all.sort_by(|a, b| b.interest().partial_cmp(&a.interest()).unwrap_or(Ordering::Equal));
    let headed = |results: &Results<'_>| {
        let name = printable(&results.problem.name);
        format!("`{name}`\n\n{}", results.text(output::colour()))
    };
    match (arguments.format, &all[..]) {
        (PlainFormat::Json, [first, others @ ..]) => output::print_json(&json::json(first, others)),
        (_, [only]) => output::print(&only.text(output::colour())),
        _ => output::print(&all.iter().map(headed).collect::<Vec<_>>().join("\n")),
    }?;
    let codes = all.iter().map(Results::exit_code);
    Ok(codes.filter(|&code| code != exit::CLEAN).min().unwrap_or(exit::CLEAN))
}

/// How candidates are vetted and timed.
struct Tuner {
    choices: Choices,
    setup: Setup,
    suppressions: Suppressions,
    /// `None` accepts any results.
    tolerance: Option<f64>,
    devices: Vec<Device>,
    queue: Queue,
    gpu: Option<Gpu>,
}

impl Tuner {
    fn tune<'a>(&'a self, problem: &'a Problem<'a>) -> Result<Results<'a>> {
        let bar = ProgressBar::new(1).with_finish(ProgressFinish::AndClear);
        let tick = |candidates: usize| {
            bar.set_length(2 * candidates as u64);
            bar.inc(1);
        };
        let mut vetter = Vetter::new(problem, (&self.setup, &self.suppressions), self.tolerance);
        let tried = search::search(problem, &mut vetter, &tick)?;
        let (pin, as_written) = (pin::pin(problem, &tried), std::mem::take(&mut vetter.as_written));
        drop(vetter);
        let Tried { mut sound, mut dropped, given_up } = tried;
        dropped.sort_by_key(|it| it.candidate.workgroup_size.map(invocations));
        bar.set_length(bar.position() + (sound.len() * self.devices.len()) as u64);
        let is_withheld = self.gpu.is_some() && as_written.findings.iter().any(could_harm);
        let rankings = match is_withheld {
            true => Vec::new(),
            false => self.rank((&mut sound, problem.position), &|| bar.inc(1))?,
        };
        Ok(Results { problem, sound, dropped, given_up, rankings, as_written, pin, is_withheld })
    }

    fn rank(
        &self,
        (sound, position): (&mut [Sound], usize),
        tick: &dyn Fn(),
    ) -> Result<Vec<Ranking>> {
        if let Some(gpu) = &self.gpu {
            return Ok(vec![ranking::measured(gpu, sound, tick)?]);
        }
        let profiling = Profiling { queue: self.queue, ..Profiling::default() };
        let by_model = |device: &Device| {
            let options = self.choices.settle_for(device.clone())?.profiler(profiling);
            ranking::modelled(&options, (&mut *sound, position), tick)
        };
        self.devices.iter().map(by_model).collect()
    }
}

/// Whether it can crash or hang a driver. Devices bound the coordinates of images themselves.
fn could_harm(finding: &Finding) -> bool {
    let mut accesses = finding.sites.iter().filter_map(|site| site.access.as_ref());
    finding.severity == Severity::Error
        && match finding.kind {
            Kind::OutOfBounds => !accesses.any(|it| it.element.name.starts_with("texel")),
            Kind::DivergentBarrier | Kind::WorkgroupWait | Kind::Timeout => true,
            _ => false,
        }
}

fn devices(arguments: &Arguments) -> Result<Vec<Device>> {
    match arguments.engine.device.as_deref() {
        Some(_) if arguments.gpu.is_on() => {
            Err(Error::bad_input("--device names a model; with --gpu, use --gpu-device"))
        }
        Some("all") => {
            Ok(Device::built_in().filter(|device| device.timing.is_some()).cloned().collect())
        }
        _ => {
            let device = arguments.engine.choices().settle()?.options.device;
            device.calculator(Queue::default()).map_err(Error::bad_input)?;
            Ok(vec![device])
        }
    }
}

/// Candidates are checked against the limits and subgroup sizes of the devices that are to run
/// them. Among several, the ranking leaves a candidate out for those whose limits it is past.
fn vetting(choices: &Choices, devices: &[Device], gpu: Option<&Gpu>) -> Result<Setup> {
    let device = if let [only] = devices { only.clone() } else { Device::default() };
    let mut setup = choices.settle_for(device)?;
    let is_used = |size: u32| {
        devices
            .iter()
            .filter_map(|device| device.multiprocessor)
            .any(|unit| unit.subgroup_size == size)
    };
    setup.options.sweep.retain(|&size| devices.len() > 1 && is_used(size));
    Ok(match gpu {
        Some(gpu) => setup.like(gpu.info()),
        None => setup,
    })
}
