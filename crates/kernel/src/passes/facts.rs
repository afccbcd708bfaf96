//! Proves things about a kernel that save observers work.

use super::divergence::Divergence;
use crate::flow::Flow;
use crate::*;

pub(super) fn gather(function: &Function, flow: &Flow) -> Facts {
    let uses = function.use_counts();
    let mut result_used = vec![false; function.sites.len()];
    for instruction in function.instructions() {
        if let Some((id, site)) = function.site_of(instruction) {
            result_used[id.index()] |= site.access().is_some_and(|access| access.kind.is_atomic())
                && instruction.results.iter().any(|result| uses[result.index()] > 0);
        }
    }
    let (waiting_loops, unpolled_writes) = super::waiting::find(function, flow, &result_used);
    let facts = Facts {
        shared_pattern_repeats: shared_pattern_repeats(function, flow, &result_used),
        follows_arrival: super::commuting::follows_arrival(function, flow, &result_used),
        result_used,
        waiting_loops,
        unpolled_writes,
        non_commuting: Vec::new(),
    };
    Facts { non_commuting: super::commuting::non_commuting(function, flow, &facts), ..facts }
}

fn shared_pattern_repeats(function: &Function, flow: &Flow, result_used: &[bool]) -> bool {
    let differs = Divergence::analyse(function, flow, |i, conditional| match i.kind {
        Kind::Builtin(builtin) => matches!(builtin, Builtin::WorkgroupId(_)),
        Kind::Site(site) => match &function.site(site).action {
            Action::Access(access) => access.class != Class::Uniform,
            _ => conditional,
        },
        _ => false,
    });
    function.blocks.iter().enumerate().all(|(index, block)| {
        block.instructions.iter().all(|i| {
            let address = match function.site_of(i).map(|(id, site)| (id, &site.action)) {
                Some((_, Action::Barrier(_))) => &[],
                Some((id, Action::Access(access))) if access.class == Class::Shared => {
                    // What such an atomic orders depends on the data.
                    if result_used[id.index()] {
                        return false;
                    }
                    &i.args[..access.first_data()]
                }
                _ => return true,
            };
            !differs.conditional[index]
                && !address.iter().any(|&arg| differs.varies_in(flow, arg, index))
        })
    })
}
