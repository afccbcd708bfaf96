//! Which of a kernel's values can differ between the lanes of a subgroup.
//!
//! The kernel's own answer is for the engine's batches, which span subgroups and workgroups.

use warpscope_kernel::flow::Flow;
use warpscope_kernel::{Action, Builtin, Class, Function, Instruction, Kind, Scan, Storage};
use warpscope_kernel::{SubgroupOp, Target, Value};

/// By value.
pub(super) fn varying(function: &Function, flow: &Flow) -> Vec<bool> {
    let mut varies = vec![false; function.values.count()];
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
                let is_new = instruction.results.first().is_some_and(|it| !varies[it.index()]);
                if is_new && result_varies(function, instruction, &varies) {
                    instruction.results.iter().for_each(|value| varies[value.index()] = true);
                    changed = true;
                }
            }
            if block.terminator.condition().is_some_and(|value| varies[value.index()]) {
                last_split = Some(index);
            }
        }
    }
    varies
}

fn result_varies(function: &Function, instruction: &Instruction, varies: &[bool]) -> bool {
    let any = |values: &[Value]| values.iter().any(|value| varies[value.index()]);
    let Some((_, site)) = function.site_of(instruction) else {
        return instruction.kind == Kind::Builtin(Builtin::LocalIndex) || any(&instruction.args);
    };
    match &site.action {
        Action::Access(access) => {
            let is_table = matches!(access.target, Target::Variable(id)
                if matches!(function.variable(id).storage, Storage::Table(_)));
            let is_own = access.class == Class::Private && !is_table;
            is_own || access.kind.is_atomic() || any(&instruction.args)
        }
        Action::Subgroup(SubgroupOp::Ballot | SubgroupOp::First) => false,
        Action::Subgroup(SubgroupOp::Shuffle) => any(&instruction.args[1..]),
        Action::Subgroup(SubgroupOp::Combine { scan: Scan::Total, cluster, .. }) => *cluster < 32,
        _ => true,
    }
}
