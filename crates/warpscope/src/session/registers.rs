//! Where a shader's registers come from, and finding them without a run.

use std::process::Command as Process;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use warpscope_commands::{Command, Dispatch};
use warpscope_device::{Device, Queue, Statistics};
use warpscope_gpu::Gpu;
use warpscope_gpu::radv::{PATIENCE, Radv};
use warpscope_profile::{Allocation, DriverCompiler, RegisterChoice, allocate};
use warpscope_shader::Shader;

use super::{Result, Session};
use crate::Error;

static RADV_CHILD: OnceLock<fn() -> Process> = OnceLock::new();

/// Names the command that calls [`warpscope_gpu::radv::serve`]. A program that only links the
/// library has none, and gets estimates.
pub fn use_radv_through(child: fn() -> Process) {
    RADV_CHILD.get_or_init(|| child);
}

/// What the user may say about registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Registers {
    /// From Mesa's RADV if it knows the device, and otherwise estimated.
    #[default]
    Auto,
    Estimate,
    Given(u32),
}

impl FromStr for Registers {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match (text, text.parse()) {
            ("auto", _) => Ok(Self::Auto),
            ("estimate", _) => Ok(Self::Estimate),
            (_, Ok(count @ 1..)) => Ok(Self::Given(count)),
            _ => Err("expected auto, estimate, or a number of registers from 1"),
        }
    }
}

#[derive(Debug)]
struct AskRadv(Radv);

impl DriverCompiler for AskRadv {
    fn statistics(&self, dispatch: &Dispatch) -> std::result::Result<Statistics, String> {
        self.0.statistics(dispatch)
    }
}

/// What a real device's driver has said already.
#[derive(Debug)]
struct Known(Statistics);

impl DriverCompiler for Known {
    fn statistics(&self, _: &Dispatch) -> std::result::Result<Statistics, String> {
        Ok(self.0.clone())
    }
}

impl Registers {
    pub(super) fn for_device(self, device: &Device) -> RegisterChoice {
        let families = device.radv_families.clone();
        match (self, RADV_CHILD.get()) {
            (Self::Given(count), _) => RegisterChoice::Given(count),
            (Self::Auto, Some(&child)) if !families.is_empty() => {
                RegisterChoice::Driver(Arc::new(AskRadv(Radv::new(child, families, PATIENCE))))
            }
            _ => RegisterChoice::Estimate,
        }
    }
}

impl Session {
    /// For each shader that the input dispatches, in order of first use. Nothing runs. With a real
    /// device, its driver gives the registers.
    pub fn allocations(
        &mut self,
        queue: Queue,
        registers: Registers,
        gpu: Option<&Gpu>,
    ) -> Result<Vec<(Arc<Shader>, Allocation)>> {
        let loaded = self.reload()?;
        let (device, usual_size) =
            (&self.setup.options.device, self.setup.settings().subgroup_size);
        let calculator = device.calculator(queue).map_err(Error::bad_input)?;
        let choice = registers.for_device(device);
        let mut found: Vec<(Arc<Shader>, Allocation)> = Vec::new();
        for step in &loaded.workload().steps {
            let Command::Dispatch(dispatch) = &step.command else { continue };
            if found.iter().any(|(known, _)| Arc::ptr_eq(known, &dispatch.shader)) {
                continue;
            }
            let subgroup_size = dispatch.subgroup_size.or(Some(usual_size));
            let choice = match gpu {
                Some(gpu) => {
                    let statistics =
                        gpu.statistics(&Dispatch { subgroup_size, ..dispatch.clone() })?;
                    RegisterChoice::Driver(Arc::new(Known(statistics)))
                }
                None => choice.clone(),
            };
            let allocation = allocate(dispatch, usual_size, calculator, &choice);
            let allocation = allocation.map_err(|error| not_compiled(&dispatch.shader, error))?;
            found.push((dispatch.shader.clone(), allocation));
        }
        Ok(found)
    }
}

fn not_compiled(shader: &Shader, error: warpscope_profile::KernelError) -> Error {
    let cause = format!("{}: {error}", shader.name);
    match error {
        warpscope_profile::KernelError::Unsupported { .. } => Error::unsupported(cause),
        warpscope_profile::KernelError::Invalid { .. } => Error::bad_input(cause),
    }
}
