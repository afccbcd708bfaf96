//! `warpscope occupancy`

use clap::{Args, value_parser};
use warpscope::Error;
use warpscope::session::Result;
use warpscope_device::{Device, Footprint, Queue};
use warpscope_report::exit;
use warpscope_report::profile::{JsonOccupancy, occupancy_text};

use crate::output::{self, PlainFormat};

#[derive(Args)]
pub struct Arguments {
    /// The invocations in a workgroup
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    invocations: u32,
    /// The 32-bit registers of an invocation
    #[arg(long, value_name = "N", default_value_t = 32)]
    registers: u32,
    /// The shared memory of a workgroup
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u64,
    /// A device model from `warpscope devices`, or a model file
    #[arg(long, value_name = "NAME", default_value = "h200")]
    device: String,
    /// The kind of queue: graphics (as in OpenGL and WebGPU), compute or cuda
    #[arg(long, value_name = "KIND", default_value_t)]
    queue: Queue,
    /// The form of the answer
    #[arg(long, value_enum, default_value_t)]
    format: PlainFormat,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let &Arguments { invocations, registers, shared, queue, format, .. } = arguments;
    let device = Device::find(&arguments.device)?;
    let calculator = device.calculator(queue).map_err(Error::bad_input)?;
    let footprint = Footprint { invocations, registers, shared_bytes: shared };
    match format {
        PlainFormat::Text => output::print(&occupancy_text(&device, queue, &calculator, footprint)),
        PlainFormat::Json => output::print_versioned(&JsonOccupancy::new(&calculator, footprint)),
    }?;
    Ok(exit::CLEAN)
}
