//! Runs a dispatch with SIMD and tells an observer what happened.

mod access;
mod batch;
mod code;
mod execute;
mod inputs;
mod launch;
mod native;
mod numeric;
mod observer;
mod parallel;
mod paths;
mod placement;
mod pool;
mod schedule;
mod shared;
mod subgroup;
mod taint;
mod thread;
mod undefined;
mod versions;
mod waiting;
mod workgroup;

use std::sync::Arc;

use code::Code;
pub use launch::*;
pub use observer::*;
pub use versions::Compiling;
use versions::Versions;
use warpscope_kernel::Kernel;
pub use warpscope_lanes::{CHUNK, CHUNKS, Mask, Simd, set_bits, widest};

/// A kernel, ready to run.
pub struct Program {
    kernel: Arc<Kernel>,
    code: Code,
    versions: Versions,
}

impl Program {
    pub fn new(kernel: Arc<Kernel>, simd: Simd) -> Self {
        Self::compiling(kernel, simd, Compiling::from_environment())
    }

    pub fn compiling(kernel: Arc<Kernel>, simd: Simd, when: Compiling) -> Self {
        Self {
            code: Code::new(&kernel, simd, false),
            versions: Versions::new(&kernel, simd, when),
            kernel,
        }
    }

    /// A slower program, which tells its observers of each [comparison](Observer::comparison).
    pub fn tracing(kernel: Arc<Kernel>, simd: Simd) -> Self {
        Self {
            code: Code::new(&kernel, simd, true),
            versions: Versions::new(&kernel, simd, Compiling::Never),
            kernel,
        }
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        &self.kernel
    }

    /// Runs a dispatch with nobody watching.
    pub fn run(&self, launch: &Launch<'_>) -> Ran {
        self.dispatch(launch, (0..launch.threads.max(1)).map(|_| None).collect())
    }

    /// Runs a dispatch with one observer per thread, on no more threads than there are observers.
    /// A small dispatch uses only the first.
    pub fn observe<O: Observer>(&self, launch: &Launch<'_>, observers: &mut [O]) -> Ran {
        let observers = observers.iter_mut().take(launch.threads.max(1));
        self.dispatch(launch, observers.map(|observer| Some(observer as _)).collect())
    }

    fn dispatch(&self, launch: &Launch<'_>, observers: Vec<Option<&mut dyn Observer>>) -> Ran {
        let may_wait = !self.kernel.facts.waiting_loops.is_empty();
        let tallies = if launch.groups_to_run() == 0 {
            Vec::new()
        } else if may_wait || launch.schedule != Schedule::default() || observers.is_empty() {
            vec![schedule::run(self, launch, observers.into_iter().next().flatten())]
        } else {
            parallel::run(self, launch, observers)
        };
        thread::sum_up(self, tallies)
    }
}
