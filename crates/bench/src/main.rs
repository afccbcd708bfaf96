//! Times `run` and `check` beside lavapipe, by the method in benchmarks/README.md.

mod kernel;
mod peer;
mod shortcuts;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use warpscope_findings::Severity;
use warpscope_queue::{Finished, Settings};

use crate::kernel::{Kernel, Row};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One result in this many may differ from lavapipe's.
const ELEMENTS_PER_DIFFERENCE: usize = 500;

#[derive(Parser)]
struct Arguments {
    /// A folder with a kernels.csv and its kernels
    #[arg(default_value = "benchmarks")]
    folder: PathBuf,
    /// Only these kernels
    #[arg(long, value_delimiter = ',')]
    kernel: Vec<String>,
    #[arg(long, default_value_t = Settings::default().threads)]
    threads: usize,
    /// Timed runs, after one to warm up
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    #[arg(long, default_value_t = 32)]
    subgroup_size: u32,
    /// Leave out lavapipe
    #[arg(long)]
    no_peer: bool,
    /// Leave out `check`
    #[arg(long)]
    no_check: bool,
    /// Instead, time `check` without each of the race checker's shortcuts
    #[arg(long)]
    shortcuts: bool,
    /// With --shortcuts: in place of kernels, these folders of jobs from `warpscope exec --capture`
    #[arg(long, num_args = 1.., requires = "shortcuts")]
    captures: Vec<PathBuf>,
    #[arg(long, hide = true)]
    as_peer: bool,
}

/// Median seconds. What was left out is NaN.
struct Times {
    peer: f64,
    run: f64,
    check: f64,
}

fn main() -> ExitCode {
    match benchmark(&Arguments::parse()) {
        Ok(all_right) => ExitCode::from(u8::from(!all_right)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn benchmark(arguments: &Arguments) -> Result<bool> {
    if !arguments.captures.is_empty() {
        return shortcuts::of_captures(arguments).map(|()| true);
    }
    let mut rows = kernel::read_table(&arguments.folder)?;
    if let Some(unknown) =
        arguments.kernel.iter().find(|name| !rows.iter().any(|row| row.name == **name))
    {
        return Err(format!("kernels.csv has no kernel `{unknown}`").into());
    }
    rows.retain(|row| arguments.kernel.is_empty() || arguments.kernel.contains(&row.name));
    if let (true, [row]) = (arguments.as_peer, &rows[..]) {
        return peer::serve(&Kernel::load(&arguments.folder, row)?, arguments.repeats)
            .map(|()| true);
    }
    if arguments.shortcuts {
        return shortcuts::of_kernels(arguments, &rows).map(|()| true);
    }
    let peer = if arguments.no_peer { "no peer".to_owned() } else { peer::version()? };
    println!("{:?}, {} threads; {peer}\n", Settings::default().simd, arguments.threads);
    print_row(
        "kernel",
        ["lavapipe ms", "run ms", "check ms", "run ×", "check ×"].map(String::from),
        "results",
    );
    let mut all = Vec::new();
    for row in &rows {
        match measure(arguments, row) {
            Ok((times, remark)) => {
                let Times { peer, run, check } = times;
                let figures = [peer * 1e3, run * 1e3, check * 1e3, peer / run, peer / check];
                print_row(&row.name, figures.map(figure), &remark);
                all.push(figures);
            }
            Err(error) => println!("{:<14} FAILED: {error}", row.name),
        }
    }
    let mean = |column: usize| {
        (all.iter().map(|row| row[column].ln()).sum::<f64>() / all.len() as f64).exp()
    };
    print_row("geometric mean", [0, 1, 2, 3, 4].map(mean).map(figure), "");
    Ok(all.len() == rows.len())
}

fn figure(value: f64) -> String {
    if value.is_nan() { "-".to_owned() } else { format!("{value:.2}") }
}

fn print_row(name: &str, [a, b, c, d, e]: [String; 5], remark: &str) {
    println!("{}", format!("{name:<14} {a:>11} {b:>9} {c:>9} {d:>7} {e:>7}  {remark}").trim_end());
}

fn options(arguments: &Arguments) -> warpscope_check::Options {
    let Arguments { threads, subgroup_size, .. } = *arguments;
    let settings = Settings { threads, subgroup_size, ..Settings::default() };
    warpscope_check::Options { settings, sweep: Vec::new(), ..Default::default() }
}

fn measure(arguments: &Arguments, row: &Row) -> Result<(Times, String)> {
    let kernel = Kernel::load(&arguments.folder, row)?;
    let peer = (!arguments.no_peer).then(|| peer::measure(arguments, &row.name)).transpose()?;
    let options = options(arguments);
    let run = time(&kernel, arguments.repeats, || {
        warpscope_queue::run(&kernel.workload, &options.settings)
    })?;
    let reference = peer.as_ref().map_or_else(|| kernel.result(), |peer| peer.result.clone());
    let (mut differing, mut check) = (kernel.differing(&reference), f64::NAN);
    if !arguments.no_check {
        check = time(&kernel, arguments.repeats, || {
            warpscope_check::check(&kernel.workload, &options)
        })?;
        differing = differing.max(kernel.differing(&reference));
    }
    let elements = reference.len() / 4;
    let remark = match differing {
        0 if peer.is_none() => String::new(),
        0 => "same".to_owned(),
        _ => format!("{differing} of {elements} differ"),
    };
    if differing > elements / ELEMENTS_PER_DIFFERENCE {
        return Err(remark.into());
    }
    Ok((Times { peer: peer.map_or(f64::NAN, |peer| peer.seconds), run, check }, remark))
}

fn time(
    kernel: &Kernel,
    repeats: u32,
    execute: impl Fn() -> std::result::Result<Finished, warpscope_queue::Error>,
) -> Result<f64> {
    let seconds: Result<Vec<_>> = (0..=repeats).map(|_| time_once(kernel, &execute)).collect();
    Ok(warpscope_gpu::median(seconds?.into_iter().skip(1)))
}

/// It is an error if the run is not clean.
fn time_once(
    kernel: &Kernel,
    execute: impl Fn() -> std::result::Result<Finished, warpscope_queue::Error>,
) -> Result<f64> {
    kernel.clear_result();
    let outcome = execute()?.outcome;
    let faults = outcome.findings.iter().filter(|finding| finding.severity > Severity::Note);
    let gaps = outcome.incomplete.iter().map(|cause| &cause.message);
    match faults.map(|finding| &finding.message).chain(gaps).next() {
        Some(message) => Err(message.as_str().into()),
        None => Ok(outcome.execute_seconds),
    }
}
