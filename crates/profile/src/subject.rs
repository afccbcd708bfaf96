//! What is known of a shader on a device before it runs.

use std::sync::Arc;

use warpscope_commands::Dispatch;
use warpscope_device::{Calculator, Footprint, Occupancy, Timing};
use warpscope_kernel::{AccessKind, Class, Kernel, MemoryShape, Scope, Shape, Site};
use warpscope_shader::Shader;

use crate::code::{Code, SiteCost};
use crate::lines::LineTable;
use crate::watch::Port;
use crate::{Allocation, Memory, Operation, RegisterChoice, SubgroupMap};

pub(crate) struct Subject {
    pub shader: Arc<Shader>,
    pub kernel: Arc<Kernel>,
    pub calculator: Calculator,
    pub timing: Timing,
    pub code: Code,
    /// By site. Private memory and uniforms have none.
    pub ports: Vec<Option<Port>>,
    pub lines: LineTable,
    pub allocation: Allocation,
    pub footprint: Footprint,
    pub occupancy: Occupancy,
}

impl Subject {
    pub fn new(
        dispatch: &Dispatch,
        kernel: &Arc<Kernel>,
        (calculator, timing): (Calculator, Timing),
        registers: &RegisterChoice,
    ) -> Self {
        let shader = &dispatch.shader;
        let allocation = Allocation::new(dispatch, kernel, calculator, registers);
        let Allocation { calculator, footprint, .. } = allocation;
        let code = Code::new(kernel, &calculator.multiprocessor, &timing, &allocation.survival);
        Self {
            shader: shader.clone(),
            kernel: kernel.clone(),
            calculator,
            timing,
            ports: kernel.function.sites.iter().zip(&code.sites).map(port).collect(),
            lines: LineTable::new(shader, &kernel.function, &code),
            code,
            allocation,
            footprint,
            occupancy: calculator.occupancy(footprint),
        }
    }

    /// What a loaded byte takes of one multiprocessor's path to the last-level cache.
    pub fn cache_seconds_per_byte(&self) -> f64 {
        f64::from(self.calculator.multiprocessor.count) / self.timing.cache_gb_per_second * 1e-9
    }

    pub fn map(&self) -> SubgroupMap {
        let geometry = &self.kernel.geometry;
        SubgroupMap {
            workgroup_size: geometry.workgroup_size,
            subgroup_size: geometry.subgroup_size,
        }
    }
}

fn port((site, cost): (&Site, &SiteCost)) -> Option<Port> {
    let access = site.access()?;
    let memory = match access.class {
        Class::Private | Class::Uniform => return None,
        Class::Shared => Memory::Shared,
        Class::Buffer | Class::Counter => Memory::Buffer,
        Class::Image | Class::Texture => Memory::Image,
    };
    let operation = match access.kind {
        AccessKind::Load => Operation::Load,
        AccessKind::Store => Operation::Store,
        AccessKind::Atomic(_) => Operation::Atomic,
    };
    let (instructions, bytes) = access.memory().map_or((1, 1), |shape| transfers(shape, operation));
    Some(Port {
        instructions,
        bytes,
        memory,
        operation,
        share: cost.port_share,
        kept: cost.kept,
        has_sampler: matches!(access.shape, Shape::Sample(_)),
        is_coherent: access.coherence == Some(Scope::Device),
    })
}

/// The machine instructions of an access, and a lane's bytes. One moves up to 16 neighbouring
/// bytes, but three words are stored one by one.
fn transfers(shape: &MemoryShape, operation: Operation) -> (u32, u32) {
    let runs = shape.parts.chunk_by(|a, b| a.offset + a.bytes == b.offset);
    let sizes = runs.map(|run| run.iter().map(|part| part.bytes).sum::<u32>());
    let instructions = sizes.clone().map(|bytes| match (operation, bytes % 16) {
        (Operation::Store, 12) => bytes / 16 + 3,
        _ => bytes.div_ceil(16),
    });
    (instructions.sum::<u32>().max(1), sizes.sum::<u32>().max(1))
}
