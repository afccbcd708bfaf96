//! An estimate of the registers that a GPU's compiler gives a kernel.
//!
//! It takes the steps that such a compiler takes, on a sketch of the code: `expand` unrolls loops
//! and folds, `schedule` and `latency` order instructions, and `pressure` counts the values that
//! are alive at once. `habits` holds all that differs between compilers.

mod expand;
mod habits;
mod latency;
mod pressure;
mod program;
mod schedule;
mod spills;
mod survival;
mod uniformity;
mod unrolling;

use warpscope_device::{Calculator, Footprint};
use warpscope_kernel::Kernel;
use warpscope_shader::Shader;

use self::habits::Habits;
use self::pressure::{Liveness, Peak};
use self::program::Program;
pub use self::spills::Spills;
pub(crate) use self::survival::Survival;
pub(super) use self::uniformity::varying;

pub(crate) struct Estimate {
    pub footprint: Footprint,
    /// The words that it needs beyond the most registers that it can have.
    pub spilled_words: u32,
    pub survival: Survival,
    program: Program,
    peak: Peak,
}

/// The registers that are alive at once, in two orders of the instructions.
#[derive(Clone, Copy, Debug)]
struct Demand {
    /// With each load where its value is needed.
    least: u32,
    /// With loads moved ahead, to hide their latency.
    eager: u32,
}

pub(crate) fn estimate(shader: &Shader, kernel: &Kernel, calculator: &Calculator) -> Estimate {
    let habits = Habits::of(calculator.multiprocessor.compiler);
    let mut program = expand::expand(shader, &kernel.function, &habits);
    let survival = Survival::of(&program, &kernel.function);
    program.remove_dead_code();
    schedule::sink(&mut program);
    let liveness = Liveness::new(&program);
    schedule::for_few_registers(&mut program, &liveness, &habits);
    let peak = liveness.peak(&program);
    latency::hide(&mut program, &habits);
    let demand = Demand { least: peak.words(), eager: liveness.peak(&program).words() };
    let bare = Footprint {
        invocations: kernel.geometry.invocations,
        shared_bytes: kernel.function.shared_bytes.into(),
        ..Footprint::default()
    };
    let registers = habits.registers(demand, bare, calculator);
    let spilled_words = (demand.least + habits.reserved).saturating_sub(registers);
    Estimate { footprint: Footprint { registers, ..bare }, spilled_words, survival, program, peak }
}

impl Estimate {
    /// By block of the kernel, if so many words are spilled.
    pub fn spills(&self, words: u32) -> Vec<Spills> {
        spills::traffic(&self.program, &self.peak, words)
    }
}
