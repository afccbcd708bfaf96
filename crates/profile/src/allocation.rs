//! The registers that a shader gets on a device: given, from a driver's compiler, or estimated.

use std::fmt;
use std::sync::Arc;

use warpscope_commands::Dispatch;
use warpscope_device::{Calculator, Footprint, Statistics};
use warpscope_kernel::{Batching, Kernel};

use crate::code::registers::{self, Spills, Survival};

/// A driver that compiles for the device that is being modelled.
pub trait DriverCompiler: fmt::Debug + Send + Sync {
    /// The error is a clause that says why there are none.
    fn statistics(&self, dispatch: &Dispatch) -> Result<Statistics, String>;
}

#[derive(Clone, Debug, Default)]
pub enum RegisterChoice {
    #[default]
    Estimate,
    /// Per invocation.
    Given(u32),
    /// Where it has no answer, the estimate stands in.
    Driver(Arc<dyn DriverCompiler>),
}

#[derive(Clone, Debug)]
pub enum RegisterSource {
    /// If a driver was asked, `because` says why it gave no answer.
    Estimated {
        because: Option<String>,
    },
    Given,
    Driver(Statistics),
}

#[derive(Clone, Debug)]
pub struct Allocation {
    /// The device's rules at the shader's subgroup size.
    pub calculator: Calculator,
    pub footprint: Footprint,
    pub source: RegisterSource,
    /// The words of an invocation that do not fit in its registers. Private arrays that live in
    /// memory are not among them.
    pub spilled_words: u32,
    /// By block of the kernel.
    pub spills: Vec<Spills>,
    pub(crate) survival: Survival,
}

/// For a dispatch that is not run. `subgroup_size` applies unless the dispatch requires one.
pub fn allocate(
    dispatch: &Dispatch,
    subgroup_size: u32,
    calculator: Calculator,
    choice: &RegisterChoice,
) -> Result<Allocation, warpscope_kernel::Error> {
    let subgroup_size = dispatch.subgroup_size.unwrap_or(subgroup_size);
    let options = warpscope_kernel::Options { subgroup_size, batching: Batching::WholeSubgroups };
    let kernel = warpscope_kernel::compile(&dispatch.shader, options)?;
    Ok(Allocation::new(dispatch, &kernel, calculator, choice))
}

impl Allocation {
    pub(crate) fn new(
        dispatch: &Dispatch,
        kernel: &Kernel,
        calculator: Calculator,
        choice: &RegisterChoice,
    ) -> Self {
        let subgroup_size = kernel.geometry.subgroup_size;
        let calculator = calculator.with_subgroup_size(subgroup_size);
        let estimate = registers::estimate(&dispatch.shader, kernel, &calculator);
        let (mut footprint, mut spilled_words) = (estimate.footprint, estimate.spilled_words);
        let source = match choice {
            RegisterChoice::Estimate => RegisterSource::Estimated { because: None },
            RegisterChoice::Given(registers) => {
                (footprint.registers, footprint.scalar_registers) = (*registers, 0);
                RegisterSource::Given
            }
            RegisterChoice::Driver(driver) => {
                let sized = Dispatch { subgroup_size: Some(subgroup_size), ..dispatch.clone() };
                match driver.statistics(&sized) {
                    Ok(statistics) => {
                        footprint = reported(&statistics, footprint, &calculator);
                        RegisterSource::Driver(statistics)
                    }
                    Err(cause) => RegisterSource::Estimated { because: Some(cause) },
                }
            }
        };
        // A compiler spills only when it has used all the registers that it may.
        if footprint.registers < estimate.footprint.registers {
            spilled_words = 0;
        }
        if let RegisterSource::Driver(statistics) = &source {
            spilled_words = statistics.spilled_words().unwrap_or(spilled_words);
        }
        let spills = estimate.spills(spilled_words);
        Self { calculator, footprint, source, spilled_words, spills, survival: estimate.survival }
    }

    /// Why the registers are only estimated, if a driver was asked for them.
    pub fn remark(&self, shader: &str) -> Option<String> {
        let RegisterSource::Estimated { because: Some(cause) } = &self.source else { return None };
        Some(format!("the registers of `{shader}` are estimated: {cause}"))
    }
}

fn reported(statistics: &Statistics, estimate: Footprint, calculator: &Calculator) -> Footprint {
    // The shader's own figure is the one that its author knows, so it stays unless it misleads.
    let taken = calculator.shared_allocation(estimate.shared_bytes);
    let shared_bytes = statistics.shared_bytes().map(u64::from);
    let shared_bytes = shared_bytes.filter(|&bytes| calculator.shared_allocation(bytes) != taken);
    let scalars_run_out = calculator.multiprocessor.scalar_registers.is_some();
    Footprint {
        invocations: estimate.invocations,
        registers: statistics.registers().unwrap_or(estimate.registers),
        scalar_registers: statistics.scalar_registers().filter(|_| scalars_run_out).unwrap_or(0),
        shared_bytes: shared_bytes.unwrap_or(estimate.shared_bytes),
    }
}

impl fmt::Display for RegisterSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Estimated { .. } => f.write_str("estimated"),
            Self::Given => f.write_str("given"),
            Self::Driver(statistics) => write!(f, "compiled by {}", statistics.driver),
        }
    }
}
