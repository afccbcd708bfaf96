//! Times `run` and `check` beside lavapipe, by the method in benchmarks/README.md.

mod kernel;
mod peer;
mod results;
mod shortcuts;
mod suite;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use warpscope_findings::{Outcome, Severity};
use warpscope_kernel::Batching;
use warpscope_queue::{Finished, Programs, Queue, Settings};

use crate::kernel::Kernel;
use crate::results::Differences;
use crate::suite::Entry;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Arguments {
    /// A folder with a kernels.csv and its kernels, or with jobs from benchmarks/real/build.py
    #[arg(default_value = "benchmarks")]
    folder: PathBuf,
    /// Only these kernels; `llama*` stands for those that start so
    #[arg(long, value_delimiter = ',')]
    kernel: Vec<String>,
    /// Of a folder of jobs, also the third that is kept out of tuning
    #[arg(long)]
    held_out: bool,
    /// Keep machine code from the run that warms up, as a program's later dispatches do
    #[arg(long)]
    warm: bool,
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
    let entries = chosen(arguments)?;
    if let (true, [entry]) = (arguments.as_peer, &entries[..]) {
        return peer::serve(&Kernel::load(&arguments.folder, entry)?, arguments.repeats)
            .map(|()| true);
    }
    if arguments.shortcuts {
        return shortcuts::of_kernels(arguments, &entries).map(|()| true);
    }
    let peer = if arguments.no_peer { "no peer".to_owned() } else { peer::version()? };
    println!("{:?}, {} threads; {peer}", Settings::default().simd, arguments.threads);
    let (held_out, tuned): (Vec<_>, Vec<_>) = entries.into_iter().partition(Entry::is_held_out);
    let parts = [("kernel", tuned), ("held-out kernel", held_out)];
    let mut all_right = true;
    for (heading, entries) in parts.iter().filter(|(_, entries)| !entries.is_empty()) {
        all_right &= print_table(arguments, heading, entries);
    }
    Ok(all_right)
}

fn chosen(arguments: &Arguments) -> Result<Vec<Entry>> {
    let mut entries = suite::read(&arguments.folder)?;
    entries.retain(|entry| arguments.held_out || !entry.is_held_out());
    let matches = |wanted: &str, entry: &Entry| match wanted.strip_suffix('*') {
        Some(start) => entry.name.starts_with(start),
        None => entry.name == wanted,
    };
    let wanted = &arguments.kernel;
    if let Some(unknown) = wanted.iter().find(|it| !entries.iter().any(|entry| matches(it, entry)))
    {
        let folder = arguments.folder.display();
        return Err(format!("{folder} has no kernel `{unknown}`, or it needs --held-out").into());
    }
    entries.retain(|entry| wanted.is_empty() || wanted.iter().any(|it| matches(it, entry)));
    Ok(entries)
}

/// Returns whether every kernel ran and gave the right results.
fn print_table(arguments: &Arguments, heading: &str, entries: &[Entry]) -> bool {
    let columns = ["lavapipe ms", "run ms", "check ms", "run ×", "check ×"];
    println!();
    print_row(heading, columns.map(String::from), "results");
    let mut all = Vec::new();
    for entry in entries {
        match measure(arguments, entry) {
            Ok((Times { peer, run, check }, remark)) => {
                let figures = [peer * 1e3, run * 1e3, check * 1e3, peer / run, peer / check];
                print_row(&entry.name, figures.map(figure), &remark);
                all.push(figures);
            }
            Err(error) => println!("{:<22} FAILED: {error}", entry.name),
        }
    }
    let mean = |column: usize| {
        (all.iter().map(|row| row[column].ln()).sum::<f64>() / all.len() as f64).exp()
    };
    print_row("geometric mean", [0, 1, 2, 3, 4].map(mean).map(figure), "");
    all.len() == entries.len()
}

fn figure(value: f64) -> String {
    if value.is_nan() { "-".to_owned() } else { format!("{value:.2}") }
}

fn print_row(name: &str, [a, b, c, d, e]: [String; 5], remark: &str) {
    println!("{}", format!("{name:<22} {a:>11} {b:>9} {c:>9} {d:>7} {e:>7}  {remark}").trim_end());
}

fn options(arguments: &Arguments) -> warpscope_check::Options {
    let Arguments { threads, subgroup_size, .. } = *arguments;
    let settings = Settings { threads, subgroup_size, ..Settings::default() };
    warpscope_check::Options { settings, sweep: Vec::new(), ..Default::default() }
}

fn measure(arguments: &Arguments, entry: &Entry) -> Result<(Times, String)> {
    let kernel = Kernel::load(&arguments.folder, entry)?;
    let peer =
        (!arguments.no_peer).then(|| peer::measure(arguments, &entry.name, &kernel)).transpose()?;
    let options = options(arguments);
    let kept = Programs::new(options.settings.simd);
    let programs =
        || if arguments.warm { kept.clone() } else { Programs::new(options.settings.simd) };

    let (run, _) = time(&kernel, arguments.repeats, || {
        let queue = Queue::with_programs(options.settings.clone(), Batching::Fastest, programs());
        queue.run(&kernel.workload, |dispatch| Ok(dispatch.run()))
    })?;
    let (peer, reference) = match peer {
        Some(peer) => (peer.seconds, peer.result),
        None => (f64::NAN, kernel.results.to_vec()),
    };
    let mut differences = kernel.results.compare(&reference);
    let (mut check, mut found) = (f64::NAN, String::new());
    if !arguments.no_check {
        let outcome;
        (check, outcome) = time(&kernel, arguments.repeats, || {
            warpscope_check::check_with(&kernel.workload, &options, &programs())
        })?;
        differences = differences.max(kernel.results.compare(&reference));
        found = kinds_found(&outcome);
    }
    let remark = judge(&kernel, differences, arguments.no_peer)?;
    Ok((Times { peer, run, check }, remark + &found))
}

/// It is an error if the results are wrong, or if there are none.
fn judge(kernel: &Kernel, differences: Differences, is_alone: bool) -> Result<String> {
    let Differences { differing, changed } = differences;
    let count = format!("{differing} of {changed} differ");
    match differing {
        _ if changed == 0 => Err("it changes no value".into()),
        0 => Ok(if is_alone { "" } else { "same" }.to_owned()),
        _ if !differences.are_too_many() => Ok(count),
        _ if kernel.may_have_findings && kernel.results.depends_on_order => {
            Ok("not comparable: ordered by atomics".to_owned())
        }
        _ => Err(count.into()),
    }
}

fn kinds_found(outcome: &Outcome) -> String {
    let faults = outcome.findings.iter().filter(|finding| finding.severity > Severity::Note);
    let kinds: BTreeSet<_> = faults.map(|finding| finding.kind.name()).collect();
    kinds.iter().map(|kind| format!("; finds {kind}")).collect()
}

/// The median seconds, and the outcome of the run that warms up.
fn time(
    kernel: &Kernel,
    repeats: u32,
    execute: impl Fn() -> std::result::Result<Finished, warpscope_queue::Error>,
) -> Result<(f64, Outcome)> {
    let outcome = run_once(kernel, &execute)?;
    let seconds = (0..repeats).map(|_| Ok(run_once(kernel, &execute)?.execute_seconds));
    Ok((warpscope_gpu::median(seconds.collect::<Result<Vec<_>>>()?), outcome))
}

/// It is an error if the run is incomplete, or has a finding that the kernel must not have.
fn run_once(
    kernel: &Kernel,
    execute: impl Fn() -> std::result::Result<Finished, warpscope_queue::Error>,
) -> Result<Outcome> {
    kernel.results.restore();
    let outcome = execute()?.outcome;
    let faults = outcome.findings.iter().filter(|finding| finding.severity > Severity::Note);
    let faults = faults.filter(|_| !kernel.may_have_findings).map(|finding| &finding.message);
    match faults.chain(outcome.incomplete.iter().map(|cause| &cause.message)).next() {
        Some(message) => Err(message.as_str().into()),
        None => Ok(outcome),
    }
}
