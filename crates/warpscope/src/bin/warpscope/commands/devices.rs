//! `warpscope devices`

use clap::Args;
use serde::Serialize;
use warpscope::session::Result;
use warpscope_device::Device;
use warpscope_report::exit;
use warpscope_report::profile::{device_text, devices_text};

use crate::output::{self, PlainFormat};

#[derive(Args)]
pub struct Arguments {
    /// A device model or a model file to show in full [default: list them]
    name: Option<String>,
    /// The form of the answer
    #[arg(long, value_enum, default_value_t)]
    format: PlainFormat,
}

#[derive(Serialize)]
struct JsonDevices<'a> {
    devices: &'a [Device],
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let devices = match &arguments.name {
        Some(name) => vec![Device::find(name)?],
        None => Device::built_in().cloned().collect(),
    };
    match (arguments.format, &devices[..]) {
        (PlainFormat::Json, devices) => output::print_versioned(&JsonDevices { devices }),
        (PlainFormat::Text, [device]) => output::print(&device_text(device)),
        (PlainFormat::Text, devices) => output::print(&devices_text(devices)),
    }?;
    Ok(exit::CLEAN)
}
