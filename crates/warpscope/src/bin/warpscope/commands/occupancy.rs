//! `warpscope occupancy`

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use serde::Serialize;
use warpscope::Error;
use warpscope::session::{Choices, Registers, Result, Session, Setup};
use warpscope_device::{Calculator, Footprint, Queue};
use warpscope_report::exit;
use warpscope_report::profile::{JsonAllocation, JsonOccupancy, allocation_text, occupancy_text};

use crate::flags::{ShaderFlags, parse_subgroup_size};
use crate::gpu::GpuFlags;
use crate::output::{self, PlainFormat};

/// For a workgroup that is described by numbers alone.
const USUAL_REGISTERS: u32 = 32;

#[derive(Args)]
pub struct Arguments {
    /// A shader, a job or a test script, which is compiled and not run
    #[arg(conflicts_with_all = ["invocations", "shared", "scalar_registers"])]
    input: Option<PathBuf>,
    /// With no input: the invocations in a workgroup
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(required_unless_present = "input", conflicts_with_all = ["gpu", "gpu_device"])]
    invocations: Option<u32>,
    /// An invocation's registers: a number, estimate, or auto to ask Mesa's RADV for AMD models;
    /// with no input, 32
    #[arg(long, value_name = "N", default_value = "auto", conflicts_with_all = ["gpu", "gpu_device"])]
    registers: Registers,
    /// With no input: the scalar registers of a subgroup, which can run out on GCN
    #[arg(long, value_name = "N", default_value_t = 0)]
    scalar_registers: u32,
    /// With no input: the shared memory of a workgroup
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u64,
    /// A device model from `warpscope devices`, or a model file [default: h200]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// The subgroup size, on a device that offers two [default: the device's]
    #[arg(long, value_name = "N", value_parser = parse_subgroup_size)]
    subgroup_size: Option<u32>,
    /// The form of the answer
    #[arg(long, value_enum, default_value_t)]
    format: PlainFormat,
    #[command(flatten)]
    shader: ShaderFlags,
    #[command(flatten)]
    gpu: GpuFlags,
}

#[derive(Serialize)]
struct JsonShaders<'a> {
    shaders: Vec<JsonShader<'a>>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct JsonShader<'a> {
    shader: &'a str,
    entry: &'a str,
    #[serde(flatten)]
    allocation: JsonAllocation<'a>,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let queue = arguments.gpu.selection.queue.unwrap_or_default();
    let (device, subgroup_size) = (arguments.device.clone(), arguments.subgroup_size);
    let choices = Choices { device, subgroup_size, ..Choices::default() };
    match &arguments.input {
        Some(input) => of_input(arguments, input, &choices, queue),
        None => of_numbers(arguments, &choices, queue),
    }?;
    Ok(exit::CLEAN)
}

fn calculator(setup: &Setup, queue: Queue) -> Result<Calculator> {
    let (device, size) = (&setup.options.device, setup.settings().subgroup_size);
    let calculator = device.calculator(queue).map_err(Error::bad_input)?.with_subgroup_size(size);
    if calculator.multiprocessor.subgroup_size != size {
        let name = &device.name;
        return Err(Error::bad_input(format!("--subgroup-size: `{name}` does not offer {size}")));
    }
    Ok(calculator)
}

fn of_numbers(arguments: &Arguments, choices: &Choices, queue: Queue) -> Result<()> {
    let setup = choices.settle()?;
    let (device, calculator) = (&setup.options.device, calculator(&setup, queue)?);
    let footprint = Footprint {
        invocations: arguments.invocations.unwrap_or(1),
        registers: match arguments.registers {
            Registers::Given(count) => count,
            Registers::Auto | Registers::Estimate => USUAL_REGISTERS,
        },
        scalar_registers: arguments.scalar_registers,
        shared_bytes: arguments.shared,
    };
    match arguments.format {
        PlainFormat::Text => output::print(&occupancy_text(device, queue, &calculator, footprint)),
        PlainFormat::Json => output::print_versioned(&JsonOccupancy::new(&calculator, footprint)),
    }
}

fn of_input(arguments: &Arguments, input: &Path, choices: &Choices, queue: Queue) -> Result<()> {
    let gpu = arguments.gpu.open()?;
    let setup = match &gpu {
        Some(gpu) if choices.device.is_none() => {
            choices.settle_for(warpscope_gpu::probe::nearest_model(gpu.info()))?
        }
        _ => choices.settle()?,
    };
    if gpu.is_none() {
        calculator(&setup, queue)?;
    }
    let mut session = Session::open(input, &arguments.shader.to_inputs(), &setup)?;
    let found = session.allocations(queue, arguments.registers, gpu.as_ref())?;
    if found.is_empty() {
        return Err(Error::bad_input(format!("{}: it dispatches no shader", input.display())));
    }
    if arguments.format == PlainFormat::Json {
        let notes = found.iter().filter_map(|(shader, it)| it.remark(&shader.name)).collect();
        let shaders = found.iter().map(|(shader, allocation)| JsonShader {
            shader: &shader.name,
            entry: &shader.entry,
            allocation: JsonAllocation::new(allocation),
        });
        return output::print_versioned(&JsonShaders { shaders: shaders.collect(), notes });
    }
    let device = &setup.options.device;
    let texts = found.iter().map(|(shader, it)| allocation_text(device, queue, &shader.name, it));
    output::print(&texts.collect::<Vec<_>>().join("\n"))
}
