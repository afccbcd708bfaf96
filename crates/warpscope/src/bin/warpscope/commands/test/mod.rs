//! `warpscope test`

mod results;

use std::panic;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use warpscope::Error;
use warpscope::session::{Choices, Ran, Result, Session, Setup, find_tests, isolated};
use warpscope_gpu::Repeats;
use warpscope_job::Inputs;

use self::results::{Results, Test};
use crate::flags::EngineFlags;
use crate::gpu::GpuFlags;
use crate::output;

/// As much as a main thread has, since the compilers recurse.
const STACK_BYTES: usize = 8 << 20;

#[derive(Args)]
pub struct Arguments {
    /// Jobs (.toml), scripts (.amber, .vkscript, .shader_test), or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also run every check, and report the findings
    #[arg(long, conflicts_with_all = ["gpu", "gpu_device"])]
    check: bool,
    /// Run only the tests whose path contains this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Run only part I of N, counted from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<Shard>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    gpu: GpuFlags,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Junit,
}

#[derive(Clone, Copy)]
struct Shard {
    skipped: usize,
    count: usize,
}

fn parse_shard(text: &str) -> std::result::Result<Shard, &'static str> {
    let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
    match numbers {
        Some((index, count)) if (1..=count).contains(&index) => {
            Ok(Shard { skipped: index - 1, count })
        }
        _ => Err("expected I/N with I from 1 to N, such as 2/4"),
    }
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let (paths, start) = (select(arguments)?, Instant::now());
    let choices = Choices { progress: None, ..arguments.engine.choices() };
    let mut setup = choices.settle()?.without_search();
    let workers = setup.settings().threads.min(paths.len()).max(1);
    setup.options.settings.threads /= workers;
    let tests = match arguments.gpu.open()? {
        Some(gpu) => {
            let run = |session: &mut Session| Ok(session.execute_on(&gpu, Repeats::ONCE, None)?.0);
            paths.iter().map(|path| run_test(path, &setup, run)).collect()
        }
        None => {
            let run = if arguments.check { Session::check } else { Session::execute };
            in_parallel(&paths, workers, |path| run_test(path, &setup, run))?
        }
    };
    let results = Results { tests, seconds: start.elapsed().as_secs_f64() };
    match arguments.format {
        Format::Text => output::print(&results.text(output::colour())),
        Format::Json => output::print_json(&results.json()),
        Format::Junit => output::print(&results.junit()),
    }?;
    Ok(results.exit_code())
}

/// Sorted, so that every machine cuts the same shards.
fn select(arguments: &Arguments) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in &arguments.paths {
        paths.extend(find_tests(path)?);
    }
    paths.sort();
    paths.dedup();
    let Arguments { filter, shard, .. } = arguments;
    if !filter.is_empty() {
        paths.retain(|path| filter.iter().any(|text| path.to_string_lossy().contains(text)));
    }
    if paths.is_empty() {
        return Err(Error::bad_input(format!("no test's path has `{}`", filter.join("` or `"))));
    }
    let Shard { skipped, count } = shard.unwrap_or(Shard { skipped: 0, count: 1 });
    Ok(paths.into_iter().skip(skipped).step_by(count).collect())
}

fn in_parallel(
    paths: &[PathBuf],
    workers: usize,
    run: impl Fn(&Path) -> Test + Sync,
) -> Result<Vec<Test>> {
    let (next, bar) = (AtomicUsize::new(0), ProgressBar::new(paths.len() as u64));
    let work = || {
        let claimed = std::iter::from_fn(|| paths.get(next.fetch_add(1, Ordering::Relaxed)));
        claimed.map(|path| run(path)).inspect(|_| bar.inc(1)).collect::<Vec<_>>()
    };
    let mut tests = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let threads = (0..workers).map(spawn).collect::<std::io::Result<Vec<_>>>();
        let threads = threads.map_err(|e| Error::bad_input(format!("no thread started: {e}")))?;
        let ended = threads.into_iter().map(|thread| thread.join());
        Result::Ok(
            ended.flat_map(|t| t.unwrap_or_else(|p| panic::resume_unwind(p))).collect::<Vec<_>>(),
        )
    })?;
    bar.finish_and_clear();
    tests.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(tests)
}

fn run_test(path: &Path, setup: &Setup, run: impl FnOnce(&mut Session) -> Result<Ran>) -> Test {
    let start = Instant::now();
    let ended = isolated(path, || run(&mut Session::open(path, &Inputs::default(), setup)?));
    Test::new(path, ended.map(|ran| ran.report), start.elapsed().as_secs_f64())
}
