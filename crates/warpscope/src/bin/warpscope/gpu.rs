//! The flags that choose a real device, and the times that it measured.

use std::fmt::Write;
use std::time::Duration;

use clap::Args;
use serde::Serialize;
use warpscope::session::Result;
use warpscope_device::Queue;
use warpscope_gpu::{Gpu, Info, Measured, Repeats, Selection};
use warpscope_report::duration;

/// Which real device to use.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Real device", about = None, long_about = None)]
pub struct SelectionFlags {
    /// The Vulkan device, by index or part of its name [default: a discrete GPU if there is one]
    #[arg(long, value_name = "NAME")]
    gpu_device: Option<String>,
    /// The kind of queue: graphics or compute [default: graphics]
    #[arg(long, value_name = "KIND")]
    pub queue: Option<Queue>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Real device", about = None, long_about = None)]
pub struct GpuFlags {
    /// Run on a real Vulkan device
    #[arg(long)]
    gpu: bool,
    #[command(flatten)]
    pub selection: SelectionFlags,
}

impl SelectionFlags {
    pub fn selection(&self) -> Selection {
        Selection { device: self.gpu_device.clone(), queue: self.queue }
    }
}

impl GpuFlags {
    pub fn is_on(&self) -> bool {
        self.gpu || self.selection.gpu_device.is_some()
    }

    pub fn open(&self) -> Result<Option<Gpu>> {
        Ok(self.is_on().then(|| Gpu::open(&self.selection.selection())).transpose()?)
    }
}

/// `None` leaves the number of timed runs to the time that they take.
pub fn repeats(count: Option<u32>) -> Repeats {
    match count {
        None => Repeats::default(),
        Some(1) => Repeats::ONCE,
        Some(timed) => Repeats { timed, enough: Duration::MAX, ..Repeats::default() },
    }
}

/// What `run --gpu` adds to a report. It is also the JSON format.
#[derive(Serialize)]
pub struct Timings {
    device: String,
    driver: String,
    queue: Queue,
    subgroup_size: u32,
    runs: usize,
    dispatches: Vec<DispatchTiming>,
}

#[derive(Serialize)]
struct DispatchTiming {
    step: String,
    repeats: u32,
    seconds: Option<f64>,
    registers: Option<u32>,
}

impl Timings {
    pub fn new(info: &Info, measured: Measured) -> Self {
        let dispatches = measured.dispatches.into_iter().map(|time| {
            let warpscope_gpu::StepTime { label: step, repeats, seconds, registers } = time;
            DispatchTiming { step, repeats, seconds, registers }
        });
        Self {
            device: info.name.clone(),
            driver: info.driver.clone(),
            queue: info.queue,
            subgroup_size: info.subgroup_size,
            runs: measured.runs,
            dispatches: dispatches.collect(),
        }
    }

    pub fn text(&self) -> String {
        let Self { device, driver, queue, runs, .. } = self;
        let medians = if *runs > 1 { format!("; medians of {runs} runs") } else { String::new() };
        let mut text = format!("{device}, {queue} queue, driver {driver}{medians}\n");
        for DispatchTiming { step, repeats, seconds, registers } in &self.dispatches {
            let _ = write!(text, "{:>11}  {step}", seconds.map_or("-".to_owned(), duration));
            if *repeats > 1 {
                let _ = write!(text, ", {repeats} times");
            }
            let _ = writeln!(
                text,
                "{}",
                registers.map(|n| format!(", {n} registers")).unwrap_or_default()
            );
        }
        text
    }
}
