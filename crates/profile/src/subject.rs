//! What is known of a shader on a device before it runs.

use std::sync::Arc;

use warpscope_commands::Dispatch;
use warpscope_device::{Calculator, Footprint, Occupancy, Timing};
use warpscope_kernel::{AccessKind, Class, Kernel, Site};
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
        let code = Code::new(kernel, &calculator.multiprocessor, &timing);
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
    Some(Port { memory, operation, share: cost.port_share })
}
