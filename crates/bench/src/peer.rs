//! lavapipe, in a process of its own, because it reads its settings once from the environment.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use warpscope_gpu::{Gpu, Repeats, Selection};

use crate::kernel::Kernel;
use crate::{Arguments, Result};

const WIDTH: &str = "LP_NATIVE_VECTOR_WIDTH";

pub struct Peer {
    pub seconds: f64,
    pub result: Vec<u8>,
}

fn open() -> Result<Gpu> {
    Ok(Gpu::open(&Selection { device: Some("llvmpipe".into()), queue: None })?)
}

pub fn version() -> Result<String> {
    Ok(open()?.info().driver.clone())
}

/// The faster of lavapipe's default vector width and its widest. The width sets the subgroup size,
/// so a kernel that requires a size gets only the default.
pub fn measure(arguments: &Arguments, name: &str, kernel: &Kernel) -> Result<Peer> {
    let default = spawn(arguments, name, None)?;
    let requires_size = kernel.workload.steps.iter().any(|step| {
        matches!(&step.command, warpscope_commands::Command::Dispatch(it) if it.subgroup_size.is_some())
    });
    if requires_size {
        return Ok(default);
    }
    // At that width it crashes on many stores to images.
    let wide = spawn(arguments, name, Some("512")).map_or(f64::INFINITY, |wide| wide.seconds);
    Ok(Peer { seconds: default.seconds.min(wide), ..default })
}

fn spawn(arguments: &Arguments, kernel: &str, width: Option<&str>) -> Result<Peer> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(&arguments.folder).args(["--as-peer", "--held-out", "--kernel", kernel]);
    command.args(["--repeats", &arguments.repeats.to_string()]).stderr(Stdio::inherit());
    command.env("LP_NUM_THREADS", arguments.threads.to_string()).env_remove(WIDTH);
    let output = command.envs(width.map(|width| (WIDTH, width))).output()?;
    match output.stdout.split_first_chunk() {
        Some((seconds, result)) if output.status.success() => {
            Ok(Peer { seconds: f64::from_ne_bytes(*seconds), result: result.to_vec() })
        }
        _ => Err(format!("lavapipe failed: {}", output.status).into()),
    }
}

/// The other end of [`spawn`]: writes the time, and then the result.
pub fn serve(kernel: &Kernel, repeats: u32) -> Result<()> {
    let repeats =
        Repeats { warm_up: Duration::from_millis(1), timed: repeats, enough: Duration::MAX };
    let measured = open()?.run(&kernel.workload, repeats)?;
    let mut output = std::io::stdout().lock();
    output.write_all(&measured.host_seconds.to_ne_bytes())?;
    output.write_all(&kernel.results.to_vec())?;
    Ok(output.flush()?)
}
