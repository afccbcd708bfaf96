//! How fast a device's parts are.

use serde::Serialize;
use warpscope_commands::{Barrier, Command};

use super::lab::{Experiment, buffer, slope, source, time};
use crate::Gpu;
use crate::error::Result;

const LINE_BYTES: u32 = 128;
/// Sizes that only the first-level cache holds, and that the last-level cache does.
const L1_BYTES: u32 = 8 << 10;
const CACHE_BYTES: u32 = 2 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct Rates {
    /// Between workgroup launches, across the device.
    pub launch_ns: f64,
    /// From one small dispatch to the next, with nothing between them and with a barrier.
    pub command_us: f64,
    pub drain_us: f64,
    /// Bytes read and written.
    pub memory_gb_per_second: f64,
    /// The last-level cache: loads of whole lines, stores of whole lines, and loads of part of a line.
    pub cache_gb_per_second: f64,
    pub cache_store_gb_per_second: f64,
    pub cache_giga_requests_per_second: f64,
    /// Multiply-adds of 32-bit floats.
    pub giga_operations_per_second: f64,
    pub arithmetic_latency_ns: f64,
    pub l1_latency_ns: f64,
    pub cache_latency_ns: f64,
    pub memory_latency_ns: f64,
}

/// `resident` workgroups of 128 fill the device.
pub(super) fn measure(gpu: &Gpu, resident: u32) -> Result<Rates> {
    // Larger than any cache, unless the device is so small that it would take long.
    let memory_bytes = if resident > 256 { 512 << 20 } else { 32 << 20 };
    let memory_bytes = 1 << gpu.limits.max_storage_buffer_range.min(memory_bytes).ilog2();
    let empty = Experiment::new(source!("empty"), [32, 1, 1], &[])?;
    let row = resident.clamp(64, 4096);
    let per_row = slope(128, |rows| time(gpu, vec![empty.dispatch([row, rows], [0; 2])?]))?;
    let small = empty.dispatch([1, 1], [0; 2])?;
    let per_round =
        |round: &[Command]| slope(100, |rounds| time(gpu, vec![round; rounds as usize].concat()));
    Ok(Rates {
        launch_ns: 1e9 * per_row / f64::from(row),
        command_us: 1e6 * per_round(std::slice::from_ref(&small))?,
        drain_us: 1e6 * per_round(&[small, Command::Barrier(Barrier::Full)])?,
        memory_gb_per_second: 1e-9 * copy_rate(gpu, memory_bytes)?,
        cache_gb_per_second: 1e-9 * cache_rate(gpu, resident, 1, false)?,
        cache_store_gb_per_second: 1e-9 * cache_rate(gpu, resident, 1, true)?,
        cache_giga_requests_per_second: 1e-9 * cache_rate(gpu, resident, LINE_BYTES / 16, false)?
            / 16.0,
        giga_operations_per_second: 1e-9 / arithmetic(gpu, 2 * resident, 128, 4)?,
        arithmetic_latency_ns: 1e9 * arithmetic(gpu, 1, 1, 1)?,
        l1_latency_ns: 1e9 * latency(gpu, L1_BYTES)?,
        cache_latency_ns: 1e9 * latency(gpu, CACHE_BYTES)?,
        memory_latency_ns: 1e9 * latency(gpu, memory_bytes / 2)?,
    })
}

/// The seconds of each multiply-add.
fn arithmetic(gpu: &Gpu, groups: u32, invocations: u32, chains: u32) -> Result<f64> {
    let experiment =
        Experiment::new(source!("arithmetic"), [invocations, 1, 1], &[("CHAINS", chains)])?;
    let seconds = slope(500, |steps| experiment.time(gpu, groups, [steps, 0.5f32.to_bits()]))?;
    Ok(seconds / (32.0 * f64::from(groups * invocations * chains)))
}

fn copy_rate(gpu: &Gpu, bytes: u32) -> Result<f64> {
    let mut experiment = Experiment::new(source!("stream"), [128, 1, 1], &[])?;
    (experiment.source, experiment.result) = (buffer(bytes)?, buffer(bytes)?);
    let vectors = bytes / 16;
    Ok(2.0 * f64::from(bytes) / experiment.time(gpu, vectors / (128 * 8), [8, 0])?)
}

/// The bytes that are loaded or stored in a second, in vectors that lie `stride` vectors apart.
fn cache_rate(gpu: &Gpu, resident: u32, stride: u32, stores: bool) -> Result<f64> {
    let defines = [("STRIDE", stride), ("STORE", stores.into())];
    let mut experiment = Experiment::new(source!("cache"), [128, 1, 1], &defines)?;
    // Room for every resident workgroup to have a part of its own.
    let bytes = 1 << (resident.min(2048) << 13).max(CACHE_BYTES).ilog2();
    experiment.source = buffer(bytes)?;
    // A device may compress zeros.
    let words = (0..bytes / 4).flat_map(|word| word.wrapping_mul(0x9e37_79b1).to_ne_bytes());
    experiment.source.allocation.write(0, &words.collect::<Vec<_>>());
    let seconds =
        slope(resident.min(4096) * 4, |groups| experiment.time(gpu, groups, [32, bytes / 16]))?;
    Ok(f64::from(32 * 128 * 16) / seconds)
}

/// The seconds of a load that waits for the one before, in a scattered tour of so many bytes.
fn latency(gpu: &Gpu, bytes: u32) -> Result<f64> {
    let mut experiment = Experiment::new(source!("chase"), [1, 1, 1], &[])?;
    experiment.source = buffer(bytes)?;
    if bytes > CACHE_BYTES {
        // Restoring a large result before each run pushes the tour out of the cache.
        experiment.result = buffer(bytes)?;
    }
    let lines = bytes / LINE_BYTES;
    for line in 0..lines {
        // This generator's period is every line.
        let next = line.wrapping_mul(1_664_525).wrapping_add(1_013_904_223) % lines;
        experiment
            .source
            .allocation
            .write((line * LINE_BYTES) as usize, &(next * (LINE_BYTES / 4)).to_ne_bytes());
    }
    Ok(slope(CACHE_BYTES / LINE_BYTES / 8, |steps| experiment.time(gpu, 1, [steps, 0]))? / 8.0)
}
