//! `warpscope warps`

use clap::Args;
use warpscope::Error;
use warpscope::session::Result;
use warpscope_device::Device;
use warpscope_job::parse_extent;
use warpscope_profile::SubgroupMap;
use warpscope_queue::DEFAULT_SUBGROUP_SIZE;
use warpscope_report::exit;
use warpscope_report::profile::{JsonWarps, warps_text};

use crate::flags::parse_subgroup_size;
use crate::output::{self, PlainFormat};

/// Well past any device's limit.
const MOST_INVOCATIONS: u128 = 16_384;

#[derive(Args)]
pub struct Arguments {
    /// The workgroup's size
    #[arg(value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    size: [u32; 3],
    /// A device model from `warpscope devices`, or a model file
    #[arg(long, value_name = "NAME", default_value = "h200")]
    device: String,
    /// The subgroup size [default: the device's]
    #[arg(long, value_name = "N", value_parser = parse_subgroup_size)]
    subgroup_size: Option<u32>,
    /// The form of the answer
    #[arg(long, value_enum, default_value_t)]
    format: PlainFormat,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let invocations: u128 = arguments.size.into_iter().map(u128::from).product();
    if !(1..=MOST_INVOCATIONS).contains(&invocations) {
        return Err(Error::bad_input(format!(
            "that workgroup has {invocations} invocations; it must have 1 to {MOST_INVOCATIONS}"
        )));
    }
    let native = Device::find(&arguments.device)?.multiprocessor.map(|unit| unit.subgroup_size);
    let subgroup_size = arguments.subgroup_size.or(native).unwrap_or(DEFAULT_SUBGROUP_SIZE);
    let map = SubgroupMap { workgroup_size: arguments.size, subgroup_size };
    match arguments.format {
        PlainFormat::Text => output::print(&warps_text(map, output::colour())),
        PlainFormat::Json => output::print_versioned(&JsonWarps::from(map)),
    }?;
    Ok(exit::CLEAN)
}
