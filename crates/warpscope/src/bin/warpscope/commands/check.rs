//! `warpscope check`

use std::path::PathBuf;

use clap::Args;
use warpscope::session::{Batch, Checked, Choices, Result, check_all};
use warpscope_report::exit;

use crate::flags::{EngineFlags, InputFlags, ReportFlags, parse_subgroup_size};
use crate::output::{self, Format};
use crate::progress;

#[derive(Args)]
pub struct Arguments {
    /// Shaders (GLSL, WGSL, HLSL, Slang or SPIR-V), jobs (.toml), test scripts, or folders
    #[arg(required = true, value_name = "INPUT")]
    paths: Vec<PathBuf>,
    /// The most time for choosing the inputs that were not given, for each entry point or job; 0
    /// makes one run on plain defaults [default: 8]
    #[arg(long, value_name = "SECONDS")]
    search: Option<f64>,
    /// Also compare the results of this many shuffled schedules
    #[arg(long, value_name = "N", default_value_t = 0)]
    schedules: u32,
    /// The seed of the first shuffled schedule
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The subgroup sizes at which results must agree [default: 4,8,16,32,64]
    #[arg(long, value_name = "SIZES", value_delimiter = ',', value_parser = parse_subgroup_size)]
    #[arg(conflicts_with = "subgroup_size")]
    sweep: Vec<u32>,
    /// Write one self-contained page with the findings and, for a single input, its profile and pictures
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let &Arguments { search, schedules, seed, .. } = arguments;
    let sweep = arguments.sweep.clone();
    let setup =
        Choices { search, schedules, seed, sweep, ..arguments.engine.choices() }.settle()?;
    arguments.html.as_deref().map(warpscope_job::check_report_path).transpose()?;
    let batch = Batch {
        paths: &arguments.paths,
        inputs: &arguments.inputs.to_inputs(),
        suppressions: arguments.report.suppressions()?,
        deny_warnings: arguments.report.denies_warnings(),
        is_for_page: arguments.html.is_some(),
    };
    let Checked { report, profile } = progress::shown(&setup, || check_all(batch, &setup))?;
    let refusals = report.refusals();
    refusals.iter().for_each(|(_, cause)| output::print_error(cause));
    // CI uploads the SARIF whatever happened.
    if report.rows.len() == 1 && !refusals.is_empty() && arguments.report.format != Format::Sarif {
        return Ok(exit::BAD_INPUT);
    }
    if let Some(path) = &arguments.html {
        super::profile::write_page(path, &report, profile.as_ref(), None)?;
    }
    output::print_report(&report, arguments.report.format)
}
