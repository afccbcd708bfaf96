//! What is left of each of a kernel's instructions, once loops are unrolled, constants folded, equal
//! expressions shared and dead code dropped.

use warpscope_kernel::{Function, Instruction, Kind, Storage, VariableId};

use super::program::Program;

#[derive(Clone, Debug)]
pub(crate) struct Survival {
    /// By an instruction's first result, and by site: the share of its copies that compute something.
    values: Vec<f64>,
    sites: Vec<f64>,
    /// The private arrays that live in memory.
    in_memory: Vec<VariableId>,
    pub array_bytes: u32,
}

impl Survival {
    pub(super) fn of(program: &Program, function: &Function) -> Self {
        let is_needed = program.needed_values();
        let mut values = vec![0.0; function.values.count()];
        let mut sites = vec![0.0; function.sites.len()];
        for made in &program.made {
            let computes = |id| is_needed[id as usize] && program.value(id).bits.is_none();
            let share = match (made.kind, made.result) {
                _ if !made.values.clone().any(computes) => continue,
                (Kind::Site(site), _) => &mut sites[site.index()],
                (_, Some(result)) => &mut values[result.index()],
                _ => continue,
            };
            *share += 1.0 / f64::from(program.copies[made.origin as usize].max(1));
        }
        let bytes = |&array: &VariableId| match function.variable(array).storage {
            Storage::Private { bytes } => bytes,
            _ => 0,
        };
        let array_bytes = program.in_memory.iter().map(bytes).fold(0, u32::saturating_add);
        Self { values, sites, in_memory: program.in_memory.clone(), array_bytes }
    }

    /// A store makes no value, so its share says only whether it chooses among registers.
    pub fn share(&self, instruction: &Instruction) -> f64 {
        match instruction.kind {
            Kind::Site(site) => self.sites[site.index()],
            _ => instruction.results.first().map_or(0.0, |value| self.values[value.index()]),
        }
    }

    pub fn is_in_memory(&self, array: VariableId) -> bool {
        self.in_memory.contains(&array)
    }
}
