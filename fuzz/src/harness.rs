//! Takes bytes as far as the command line would, on a small budget.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use warpscope_commands::{Command, Step, Workload};
use warpscope_device::{Device, Footprint, Queue};
use warpscope_findings::Outcome;
use warpscope_job::{Inputs, Ran, Recipe};
use warpscope_queue::{Finished, Settings};
use warpscope_report::{Report, profile as render};
use warpscope_script::Script;
use warpscope_shader::{Language, decode_text};

/// The exit code of the report, or why the input was refused.
pub type Verdict = Result<u8, Box<dyn Error>>;

const BUDGET: u64 = 20_000;
const MOST_STEPS: usize = 256;
const MOST_BYTES: u64 = 8 << 20;

/// A SPIR-V binary, with every input defaulted.
pub fn spirv(bytes: &[u8]) -> Verdict {
    let shader = warpscope_shader::from_spirv("fuzz.spv", bytes, &Default::default())?;
    let inputs = Inputs { default_bytes: Some(4096), ..inputs() };
    let mut recipe = Recipe::from_shader(shader, &inputs)?;
    let (job, outcome) = recipe.run(check)?;
    warpscope_queue::run(&job.workload, &settings())?;
    Ok(report(outcome))
}

/// A job, then the files that it names. Each starts with a line `--- NAME`.
pub fn job(bytes: &[u8]) -> Verdict {
    let folder = tempfile::tempdir()?;
    let mut parts = split(bytes, b"\n--- ").into_iter();
    let text = decode_text(parts.next().unwrap_or_default());
    // A job can save its results anywhere, and an escape can spell a slash.
    if text.contains(['/', '\\']) {
        return Err("the job could name a file outside its folder".into());
    }
    for part in parts {
        let end = part.iter().position(|&byte| byte == b'\n').ok_or("a file has no name")?;
        let name = Path::new(str::from_utf8(&part[..end])?).file_name().unwrap_or_default();
        fs::write(folder.path().join(name), &part[end + 1..])?;
    }
    let mut recipe = Recipe::from_job_text(&folder.path().join("job.toml"), &text, &inputs())?;
    Ok(report(recipe.run(check)?.1))
}

/// A test script. One that requires a version of GLSL is piglit's.
pub fn script(bytes: &[u8]) -> Verdict {
    let text = decode_text(bytes);
    let is_piglit = text.lines().any(|line| line.starts_with("GLSL "));
    let name = if is_piglit { "fuzz.shader_test" } else { "fuzz.amber" };
    let script = Script::parse(Path::new(name), &text)?;
    let (mut outcome, readbacks) = check(&script.workload)?;
    if outcome.incomplete.is_empty() {
        outcome.failed_expectations.extend(script.judge(&readbacks).into_iter().map(|m| m.message));
    }
    Ok(report(outcome))
}

/// A device model: it must survive being written, and serve the calculator and the profiler.
pub fn device(bytes: &[u8]) -> Verdict {
    let device = Device::from_toml(&decode_text(bytes), "fuzz.toml")?;
    let written = device.to_toml();
    assert_eq!(Device::from_toml(&written, "written").unwrap().to_toml(), written);
    render::device_text(&device);
    for queue in [Queue::Graphics, Queue::Compute, Queue::Cuda] {
        let calculator = device.calculator(queue)?;
        for (invocations, registers, shared_bytes) in [(1, 1, 0), (96, 40, 5000), (!0, !0, !0)] {
            let footprint =
                Footprint { invocations, registers, scalar_registers: registers, shared_bytes };
            assert!(calculator.occupancy(footprint).fraction <= 1.0);
            render::occupancy_text(&device, queue, &calculator, footprint);
        }
    }
    let options = warpscope_profile::Options { settings: settings(), device, ..Default::default() };
    let profiled = warpscope_profile::profile(&PREFIX_SUM.build()?.workload, &options)?;
    render::text(&profiled.profile, true, false);
    Ok(report(profiled.finished.outcome))
}

static PREFIX_SUM: LazyLock<Recipe> = LazyLock::new(|| {
    let text = include_str!("../../examples/prefix-sum-fixed.comp");
    let shader = warpscope_shader::compile("sum.comp", text, Language::Glsl, &Default::default());
    Recipe::from_shader(shader.unwrap(), &Inputs::default()).unwrap()
});

fn inputs() -> Inputs {
    Inputs { most_bytes: Some(MOST_BYTES), ..Inputs::default() }
}

fn settings() -> Settings {
    Settings { threads: 1, budget: BUDGET, ..Settings::default() }
}

fn check(workload: &Workload) -> Result<Ran, Box<dyn Error>> {
    let is_large = |step: &Step| match &step.command {
        Command::Dispatch(dispatch) => dispatch.allocations().any(|a| a.len() as u64 > MOST_BYTES),
        _ => false,
    };
    if workload.steps.len() > MOST_STEPS || workload.steps.iter().any(is_large) {
        return Err("the workload is too large to fuzz".into());
    }
    // A budget is for one dispatch, so they share it.
    let dispatches = workload.steps.iter().filter(|s| matches!(s.command, Command::Dispatch(_)));
    let settings = Settings { budget: BUDGET / dispatches.count().max(1) as u64, ..settings() };
    let options = warpscope_check::Options { settings, sweep: vec![8], ..Default::default() };
    let Finished { outcome, readbacks } = warpscope_check::check(workload, &options)?;
    Ok((outcome, readbacks))
}

fn report(outcome: Outcome) -> u8 {
    let report = Report::new(outcome);
    report.text(false);
    report.json();
    report.sarif();
    report.exit_code()
}

fn split<'a>(mut bytes: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    let mut parts = Vec::new();
    while let Some(at) = bytes.windows(separator.len()).position(|window| window == separator) {
        parts.push(&bytes[..at]);
        bytes = &bytes[at + separator.len()..];
    }
    parts.push(bytes);
    parts
}
