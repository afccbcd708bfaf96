//! `warpscope probe`

use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use warpscope::session::Result;
use warpscope_device::{Device, Limits};
use warpscope_gpu::probe::{Probe, nearest_model};
use warpscope_gpu::{Gpu, Info};
use warpscope_job::{check_writable, write_whole};
use warpscope_report::{duration, exit};

use crate::gpu::SelectionFlags;
use crate::output::{self, PlainFormat};

#[derive(Args)]
pub struct Arguments {
    /// The model file to write [default: named after the device]
    #[arg(short, long, value_name = "FILE.toml")]
    output: Option<PathBuf>,
    /// The model that gives what cannot be measured [default: the nearest built-in one]
    #[arg(long, value_name = "NAME")]
    base: Option<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: PlainFormat,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Serialize)]
struct Json<'a> {
    schema: u32,
    device: &'a str,
    driver: &'a str,
    subgroup_size: u32,
    limits: Limits,
    #[serde(flatten)]
    probe: &'a Probe,
    unmeasured: Vec<String>,
    model_file: String,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    arguments.output.as_deref().map(check_writable).transpose()?;
    let base = arguments.base.as_deref().map(Device::find).transpose()?;
    let selection = arguments.selection.selection();
    let gpu = Gpu::open(&selection)?;
    let info = gpu.info();
    let base = base.unwrap_or_else(|| nearest_model(info));
    let probe = Probe::measure(&gpu, &selection)?;
    let model = probe.model(info, &base);
    let path = arguments.output.clone().unwrap_or_else(|| format!("{}.toml", model.name).into());
    write_whole(&path, model.to_toml().as_bytes())?;
    let (unmeasured, model_file) = (probe.unmeasured(&base), path.display().to_string());
    match arguments.format {
        PlainFormat::Text => {
            let notes: String = unmeasured.iter().map(|gap| format!("note: {gap}\n")).collect();
            let sections = [header(info), residency(info, &probe), times(&probe), notes].join("\n");
            output::print(&format!(
                "{sections}wrote the model; use it with `--device {model_file}`\n"
            ))
        }
        PlainFormat::Json => {
            let Info { name: device, driver, .. } = info;
            let Info { subgroup_size, limits, .. } = *info;
            output::print_json(&Json {
                schema: 1,
                device,
                driver,
                subgroup_size,
                limits,
                probe: &probe,
                unmeasured,
                model_file,
            })
        }
    }?;
    Ok(exit::CLEAN)
}

fn header(info: &Info) -> String {
    let Limits { workgroup_size: [x, y, z], workgroup_invocations, shared_bytes, .. } = info.limits;
    let units =
        info.multiprocessors.map(|count| format!("{count} multiprocessors, ")).unwrap_or_default();
    format!(
        "{}, driver {}\n  {units}subgroups of {}\n  workgroups of up to {x}×{y}×{z}, with \
         {workgroup_invocations} invocations and {shared_bytes} bytes of shared memory\n",
        info.name, info.driver, info.subgroup_size
    )
}

fn residency(info: &Info, probe: &Probe) -> String {
    let scope =
        if probe.multiprocessors.is_some() { "each multiprocessor" } else { "the whole device" };
    let mut text = format!("Workgroups resident on {scope}\n  invocations  shared bytes");
    for queue in &info.queues {
        let _ = write!(text, "{queue:>10}");
    }
    for first in probe.residency.iter().filter(|row| row.queue == info.queue) {
        let _ = write!(text, "\n  {:>11}  {:>12}", first.invocations, first.shared_bytes);
        let mut rows: Vec<_> = probe.residency.iter().collect();
        rows.retain(|row| {
            (row.invocations, row.shared_bytes) == (first.invocations, first.shared_bytes)
        });
        rows.sort_by_key(|row| row.queue);
        for row in rows {
            let _ =
                write!(text, "{:>10}", row.per_multiprocessor(probe.multiprocessors.unwrap_or(1)));
        }
    }
    let shapes =
        probe.mapping.iter().filter(|shape| !shape.in_order).map(|shape| shape.workgroup_size);
    let others: Vec<String> = shapes.map(|[x, y, z]| format!("{x}×{y}×{z}")).collect();
    let verdict = match others[..] {
        [] => format!("in all {} shapes tried", probe.mapping.len()),
        _ => format!("except in workgroups of {}", others.join(", ")),
    };
    text + &format!("\n\nInvocations fill subgroups in order of their local index, {verdict}\n")
}

fn times(Probe { overlap, divergence, rates, .. }: &Probe) -> String {
    let section = |title: &str, rows: &[(&str, String)]| {
        let rows: String =
            rows.iter().map(|(what, figure)| format!("  {what:<44}{figure:>12}\n")).collect();
        format!("{title}\n{rows}")
    };
    let nanoseconds = |value: f64| format!("{value:.1} ns");
    let overlap = [
        ("alone", duration(overlap.alone_seconds)),
        ("with another after it", duration(overlap.unordered_seconds)),
        ("with a barrier between the two", duration(overlap.with_barrier_seconds)),
    ];
    let divergence = [
        ("all lanes agree", duration(divergence.agreeing_seconds)),
        ("whole subgroups go each way", duration(divergence.split_by_subgroup_seconds)),
        ("lanes alternate", duration(divergence.alternating_seconds)),
        ("one live lane in each subgroup", duration(divergence.one_lane_seconds)),
    ];
    let rates = [
        ("launching a workgroup", nanoseconds(rates.launch_ns)),
        ("a small dispatch", duration(rates.command_us * 1e-6)),
        ("a small dispatch and a barrier", duration(rates.drain_us * 1e-6)),
        (
            "copying in device memory, read and written",
            format!("{:.0} GB/s", rates.memory_gb_per_second),
        ),
        ("reading from the last-level cache", format!("{:.0} GB/s", rates.cache_gb_per_second)),
        ("writing to it", format!("{:.0} GB/s", rates.cache_store_gb_per_second)),
        ("reading parts of its lines", format!("{:.0} G/s", rates.cache_giga_requests_per_second)),
        ("float multiply-adds", format!("{:.0} G/s", rates.giga_operations_per_second)),
        ("latency of a multiply-add", nanoseconds(rates.arithmetic_latency_ns)),
        ("latency of the first-level cache", nanoseconds(rates.l1_latency_ns)),
        ("latency of the last-level cache", nanoseconds(rates.cache_latency_ns)),
        ("latency of device memory", nanoseconds(rates.memory_latency_ns)),
    ];
    [
        section("A dispatch with one slow workgroup", &overlap),
        section("Two equally long branches", &divergence),
        section("Rates", &rates),
    ]
    .join("\n")
}
