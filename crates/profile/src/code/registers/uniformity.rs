//! Which of a kernel's values can differ between the lanes of a subgroup.
//!
//! The kernel's own answer is for the engine's batches, which span subgroups and workgroups.

use warpscope_kernel::flow::Flow;
use warpscope_kernel::{Action, Builtin, Class, Function, Instruction, Kind, Scan};
use warpscope_kernel::{SubgroupOp, Target, Value};

pub(crate) struct Varying {
    pub values: Vec<bool>,
    /// By variable, for private arrays.
    pub arrays: Vec<bool>,
}

pub(crate) fn varying(function: &Function, flow: &Flow) -> Varying {
    let mut varies = vec![false; function.values.count()];
    let mut arrays = vec![false; function.variables.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut last_split = None;
        for (index, block) in function.blocks.iter().enumerate() {
            // Lanes that parted since the dominator bring different values to where they meet.
            let arrivals = flow.incoming[index].iter().filter(|from| from.block < index).count();
            let meets = arrivals > 1 && last_split >= Some(flow.dominator[index]);
            for (position, param) in block.params.iter().enumerate() {
                let mut args = flow.incoming[index].iter().map(|from| {
                    function.blocks[from.block].terminator.edges()[from.edge].args[position]
                });
                if !varies[param.index()] && (meets || args.any(|arg| varies[arg.index()])) {
                    (varies[param.index()], changed) = (true, true);
                }
            }
            for instruction in &block.instructions {
                let array = private_variable(function, instruction);
                // Once lanes may have parted, only some of them may make a store.
                if let Some(array) = array.filter(|_| instruction.results.is_empty())
                    && (last_split.is_some()
                        || instruction.args.iter().any(|it| varies[it.index()]))
                {
                    changed |= !std::mem::replace(&mut arrays[array], true);
                }
                let is_own = array.is_some_and(|array| arrays[array]);
                let is_new = instruction.results.first().is_some_and(|it| !varies[it.index()]);
                if is_new && (is_own || result_varies(function, instruction, &varies)) {
                    instruction.results.iter().for_each(|value| varies[value.index()] = true);
                    changed = true;
                }
            }
            if block.terminator.condition().is_some_and(|value| varies[value.index()]) {
                last_split = Some(index);
            }
        }
    }
    Varying { values: varies, arrays }
}

fn private_variable(function: &Function, instruction: &Instruction) -> Option<usize> {
    let access = function.site_of(instruction)?.1.access()?;
    let Target::Variable(variable) = access.target else { return None };
    (access.class == Class::Private).then(|| variable.index())
}

fn result_varies(function: &Function, instruction: &Instruction, varies: &[bool]) -> bool {
    let any = |values: &[Value]| values.iter().any(|value| varies[value.index()]);
    let Some((_, site)) = function.site_of(instruction) else {
        return instruction.kind == Kind::Builtin(Builtin::LocalIndex) || any(&instruction.args);
    };
    match &site.action {
        Action::Access(access) => access.kind.is_atomic() || any(&instruction.args),
        Action::Subgroup(SubgroupOp::Ballot | SubgroupOp::First) => false,
        Action::Subgroup(SubgroupOp::Shuffle) => any(&instruction.args[1..]),
        Action::Subgroup(SubgroupOp::Combine { scan: Scan::Total, cluster, .. }) => *cluster < 32,
        _ => true,
    }
}
