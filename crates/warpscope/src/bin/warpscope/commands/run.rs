//! `warpscope run`

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use warpscope::Error;
use warpscope::session::{ROUNDING, Ran, Result, Session, not_run};
use warpscope_gpu::Gpu;
use warpscope_report::{JsonReport, Report};

use crate::flags::{EngineFlags, InputFlags};
use crate::gpu::{self, GpuFlags, Timings};
use crate::output::{self, Format};
use crate::progress;

#[derive(Args)]
pub struct Arguments {
    /// A shader (GLSL, WGSL, HLSL, Slang or SPIR-V), a job (.toml) or a test script
    input: PathBuf,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Print a buffer or an image afterwards, or a range such as B[4..8]
    #[arg(long, value_name = "B", conflicts_with = "format")]
    show: Vec<String>,
    /// With --gpu: run on the engine too, and show where the results differ
    #[arg(long, requires = "gpu")]
    compare: bool,
    /// With --gpu: the timed runs, after a warm-up; 1 runs it just once [default: up to 15]
    #[arg(long, value_name = "N", requires = "gpu", value_parser = clap::value_parser!(u32).range(1..))]
    repeats: Option<u32>,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    gpu: GpuFlags,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    if let Some(gpu) = arguments.gpu.open()? {
        return run_on_device(arguments, &gpu);
    }
    let report = execute(arguments).or_else(|error| not_run(&arguments.input, error))?;
    output::print_report(&report, arguments.format)
}

fn execute(arguments: &Arguments) -> Result<Report> {
    let setup = arguments.engine.choices().settle()?;
    let mut session = Session::open(&arguments.input, &arguments.inputs.to_inputs(), &setup)?;
    show(arguments, progress::shown(&setup, || session.execute())?)
}

/// Prints what `--show` names, unless the run did not get to its results.
fn show(arguments: &Arguments, Ran { report, loaded }: Ran) -> Result<Report> {
    if report.outcome.incomplete.is_empty() {
        let texts = arguments.show.iter().map(|wanted| loaded.show(wanted));
        for text in texts.collect::<Result<Vec<_>>>()? {
            output::print(&(text + "\n"))?;
        }
    }
    Ok(report)
}

#[derive(Serialize)]
struct JsonWithTimings<'a> {
    #[serde(flatten)]
    report: JsonReport<'a>,
    gpu: &'a Timings,
}

fn run_on_device(arguments: &Arguments, gpu: &Gpu) -> Result<u8> {
    let (report, timings) = match measure(arguments, gpu) {
        Ok((report, timings)) => (report, Some(timings)),
        Err(error) => (not_run(&arguments.input, error)?, None),
    };
    match (&timings, arguments.format) {
        (Some(gpu), Format::Json) => {
            output::print_json(&JsonWithTimings { report: report.json(), gpu })?;
            return Ok(report.exit_code());
        }
        (Some(timings), Format::Text) => output::print(&timings.text())?,
        _ => {}
    }
    output::print_report(&report, arguments.format)
}

fn measure(arguments: &Arguments, gpu: &Gpu) -> Result<(Report, Timings)> {
    let setup = arguments.engine.choices().settle()?.like(gpu.info());
    let native = setup.settings().subgroup_size;
    if arguments.engine.subgroup_size.is_some_and(|size| size != native) {
        return Err(Error::bad_input(format!("--subgroup-size: this device's is {native}")));
    }
    let inputs = arguments.inputs.to_inputs();
    let tolerance = arguments.compare.then_some(inputs.tolerance.unwrap_or(ROUNDING));
    let repeats = gpu::repeats(arguments.repeats);
    let mut session = Session::open(&arguments.input, &inputs, &setup)?;
    let (ran, measured) = progress::shown(&setup, || session.execute_on(gpu, repeats, tolerance))?;
    Ok((show(arguments, ran)?, Timings::new(gpu.info(), measured)))
}
