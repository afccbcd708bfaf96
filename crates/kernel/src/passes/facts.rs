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
        shared_pattern_repeats: shared_pattern_repeats(function, flow, &result_used, &[], &[]),
        is_data_independent: data_independent(function, flow),
        follows_arrival: super::commuting::follows_arrival(function, flow, &result_used),
        result_used,
        waiting_loops,
        unpolled_writes,
        non_commuting: Vec::new(),
    };
    Facts { non_commuting: super::commuting::non_commuting(function, flow, &facts), ..facts }
}

impl Kernel {
    /// As [`Facts::shared_pattern_repeats`], for a dispatch of which more is known: by value, that
    /// it is the same in all workgroups, and by block, whether it can run.
    pub fn shared_pattern_repeats_given(
        &self,
        flow: &Flow,
        is_alike: &[bool],
        is_live: &[bool],
    ) -> bool {
        shared_pattern_repeats(&self.function, flow, &self.facts.result_used, is_alike, is_live)
    }
}

fn shared_pattern_repeats(
    function: &Function,
    flow: &Flow,
    result_used: &[bool],
    is_alike: &[bool],
    is_live: &[bool],
) -> bool {
    let is_seed = |i: &Instruction, conditional| match i.kind {
        Kind::Builtin(builtin) => matches!(builtin, Builtin::WorkgroupId(_)),
        Kind::Site(site) => match &function.site(site).action {
            Action::Access(access) => access.class != Class::Uniform,
            _ => conditional,
        },
        _ => false,
    };
    let is_exempt = |value: Value| is_alike.get(value.index()) == Some(&true);
    let differs = Divergence::analyse_except(function, flow, is_seed, is_exempt);
    let mut live =
        function.blocks.iter().enumerate().filter(|it| is_live.get(it.0) != Some(&false));
    live.all(|(index, block)| {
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

fn data_independent(function: &Function, flow: &Flow) -> Vec<bool> {
    let is_bound = |access: &Access, class| {
        access.class == class && matches!(access.target, Target::Variable(_))
    };
    let on_data = Divergence::analyse(function, flow, |i, _| match i.kind {
        Kind::Builtin(Builtin::DispatchIndex) | Kind::ImageSize(_) => true,
        Kind::Site(site) => {
            !function.site(site).access().is_some_and(|it| is_bound(it, Class::Uniform))
        }
        _ => false,
    });
    // Unrolling gives a site several instructions, and all must agree.
    let mut found = vec![None; function.sites.len()];
    for (index, block) in function.blocks.iter().enumerate() {
        for i in &block.instructions {
            let Some((id, site)) = function.site_of(i) else { continue };
            // Whether a compare-and-swap writes depends on the data.
            let plain =
                site.access().filter(|it| is_bound(it, Class::Buffer) && !it.kind.is_atomic());
            let holds = plain.is_some_and(|access| {
                let mut address = i.args[..access.first_data()].iter();
                !on_data.conditional[index]
                    && !address.any(|&arg| on_data.varies_in(flow, arg, index))
            });
            *found[id.index()].get_or_insert(true) &= holds;
        }
    }
    found.into_iter().map(|holds| holds == Some(true)).collect()
}
