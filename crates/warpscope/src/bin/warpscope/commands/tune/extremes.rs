//! Resources that keep only an extreme of what each workgroup has reduced. A size that loses some of
//! the values mostly gives the same result there, so comparing results does not vet it.

use warpscope_kernel::dependence::{Accessing, Definition, Dependence, Depth};
use warpscope_kernel::{AccessKind, Action, Atomic, Class, Op};

use super::leeway::{is_elected, is_loaded_in_loop, resource};
use super::problem::Problem;

/// The name of one whose values come through shared memory.
pub fn of_shared_memory(problem: &Problem<'_>) -> Option<String> {
    find(problem, comes_through_shared_memory)
}

/// The name of one to which a workgroup's first invocation gives only its own subgroup's result.
pub fn of_one_subgroup(problem: &Problem<'_>) -> Option<String> {
    find(problem, |graph, atomic| {
        let is_subgroup_s = |value| {
            matches!(graph.definition(value), Definition::Result { instruction, .. }
                if graph.function.site_of(instruction).is_some_and(|it| matches!(it.1.action, Action::Subgroup(_))))
        };
        is_elected(graph, atomic)
            && graph.slice(atomic.data().to_vec(), Depth::Operands).into_iter().any(is_subgroup_s)
            && !comes_through_shared_memory(graph, atomic)
    })
}

fn comes_through_shared_memory(graph: &Dependence<'_>, atomic: &Accessing<'_>) -> bool {
    let slice = graph.slice(atomic.data().to_vec(), Depth::Operands);
    slice.into_iter().filter_map(|it| graph.load(it)).any(|it| it.access.class == Class::Shared)
}

fn find(
    problem: &Problem<'_>,
    is_wanted: impl Fn(&Dependence<'_>, &Accessing<'_>) -> bool,
) -> Option<String> {
    use Op::*;
    let graph = Dependence::of(&problem.kernel.as_ref()?.function);
    let keeps_extreme = |it: &&Accessing<'_>| {
        matches!(
            it.access.kind,
            AccessKind::Atomic(Atomic::Update(UMin | UMax | SMin | SMax | FMin | FMax | And | Or))
        ) && is_wanted(&graph, it)
    };
    // What other workgroups wait for goes into their results, where a loss does show.
    let keepers = graph.accesses.iter().filter(keeps_extreme);
    let at =
        keepers.filter_map(|it| resource(&graph, it)).find(|&at| !is_loaded_in_loop(&graph, at))?;
    Some(problem.shader.reflection.resources[at].display_name())
}
