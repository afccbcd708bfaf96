//! `warpscope tune`

mod candidates;
mod ranking;
mod results;
mod vet;

use std::path::PathBuf;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use warpscope::Error;
use warpscope::session::{Choices, Profiling, ROUNDING, Result, Setup};
use warpscope_device::{Device, Queue};
use warpscope_gpu::Gpu;
use warpscope_job::parse_extent;
use warpscope_queue::PrintFilter;

use self::candidates::{Problem, Varied};
use self::results::Results;
use self::vet::Vetter;
use crate::flags::{EngineFlags, InputFlags};
use crate::gpu::GpuFlags;
use crate::output::{self, PlainFormat};

#[derive(Args)]
pub struct Arguments {
    /// A shader (GLSL, WGSL, HLSL, Slang or SPIR-V) or a job (.toml)
    input: PathBuf,
    /// The invocations to cover, whatever the workgroup size
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_size)]
    #[arg(required_unless_present = "vary", conflicts_with = "groups")]
    size: Option<[u32; 3]>,
    /// Try each value of a macro or specialisation constant; may be repeated
    #[arg(long, value_name = "NAME=A,B,...", value_parser = parse_varied)]
    vary: Vec<Varied>,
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
    let gpu = arguments.gpu.open()?;
    let devices = devices(arguments)?;
    let choices = Choices { print: PrintFilter::None, ..arguments.engine.choices() };
    let setup = vetting(&choices, &devices, gpu.as_ref())?;
    let tolerance = (!arguments.any_results).then_some(inputs.tolerance.unwrap_or(ROUNDING));
    let problem = Problem::new(&arguments.input, inputs, arguments.size, &arguments.vary)?;
    let candidates = problem.candidates(&arguments.vary)?;

    let bar = ProgressBar::new(2 * candidates.len() as u64).with_finish(ProgressFinish::AndClear);
    let mut vetter = Vetter::new(&problem, &setup, tolerance);
    let (mut sound, mut dropped) = (Vec::new(), Vec::new());
    for candidate in candidates {
        match vetter.vet(candidate) {
            Ok(kept) => sound.push(kept),
            Err(refused) => dropped.push(refused),
        }
        bar.inc(1);
    }
    bar.set_length(bar.position() + (sound.len() * devices.len()) as u64);
    let tick = || bar.inc(1);
    let queue = arguments.gpu.selection.queue.unwrap_or_default();
    let profiling = Profiling { queue, ..Profiling::default() };
    let by_model = |device: Device| {
        ranking::modelled(&choices.settle_for(device)?.profiler(profiling), &mut sound, &tick)
    };
    let rankings = match &gpu {
        Some(gpu) => vec![ranking::measured(gpu, &mut sound, &tick)?],
        None => devices.into_iter().map(by_model).collect::<Result<_>>()?,
    };
    drop(bar);

    let results =
        Results { problem: &problem, sound, dropped, rankings, defaulted: vetter.defaulted };
    match arguments.format {
        PlainFormat::Text => output::print(&results.text()),
        PlainFormat::Json => output::print_json(&results.json()),
    }?;
    Ok(results.exit_code())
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
    let mut setup = choices.settle_for(device)?.without_search();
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
