//! Finding the line that keeps a shader at its size.

use warpscope_kernel::dependence::{Accessing, Dependence, Depth};
use warpscope_kernel::{AccessKind, Builtin, Class, Target};
use warpscope_shader::{Location, Span};

use super::candidates::Candidate;
use super::problem::Problem;
use super::results::describe;
use super::search::Tried;
use super::vet::{Cause, Dropped};

pub struct Pin {
    pub location: Option<Location>,
    pub reason: String,
    /// What became of the nearest other size.
    pub evidence: Option<String>,
}

/// `None` unless the shader is sound as written, and at no other size.
pub fn pin(problem: &Problem<'_>, tried: &Tried) -> Option<Pin> {
    let is_stuck = problem.is_resized()
        && !tried.sound.is_empty()
        && tried.sound.iter().all(|it| it.workgroup_size == problem.own_size());
    if !is_stuck {
        return None;
    }
    let declared = |reason: &str| Pin {
        location: at(problem, problem.shader.size_declaration()),
        reason: reason.to_owned(),
        evidence: None,
    };
    if problem.dispatches.iter().any(|it| it.is_indirect) {
        return Some(declared("its workgroups are counted by an indirect dispatch, for this size"));
    }
    let resized = |it: &&Dropped| it.workgroup_size != Some(problem.own_size());
    let telling = |it: &&Dropped| (it.is_past_limits, it.cause == Cause::Invalid);
    let Some(nearest) = tried.dropped.iter().filter(resized).min_by_key(telling) else {
        return Some(declared(match problem.own_size() {
            [1, 1, 1] => "it runs as one invocation, and more would only repeat its work",
            _ => "the dispatch is too small for any other",
        }));
    };
    let size = describe(
        &Candidate { values: Vec::new(), ..nearest.candidate.clone() },
        nearest.workgroup_size,
    );
    let pin = match (&nearest.location, nearest.cause) {
        (Some(location), _) => {
            Pin { location: Some(location.clone()), ..declared("this is right only at that size") }
        }
        (None, Cause::Results) => {
            results_pin(problem, nearest).unwrap_or_else(|| declared("the results depend on it"))
        }
        (None, Cause::Incomplete) => declared("no other size could be vetted"),
        (None, _) => declared("no other size can run"),
    };
    Some(Pin { evidence: Some(format!("at {size}, {}", nearest.reason)), ..pin })
}

fn at(problem: &Problem<'_>, span: Option<Span>) -> Option<Location> {
    let shader = problem.shader.name.clone();
    span.map(|span| Location { shader, span: Some(span), instruction: String::new() })
}

/// An access that each workgroup makes to an element of its own, or else the line that first sees the workgroup.
fn results_pin(problem: &Problem<'_>, dropped: &Dropped) -> Option<Pin> {
    let function = &problem.kernel.as_ref()?.function;
    let graph = Dependence::of(function);
    let is_result = |it: &&Accessing<'_>| {
        it.access.kind.may_write() && !matches!(it.access.class, Class::Private | Class::Shared)
    };
    let is_named = |it: &&Accessing<'_>| matches!(it.access.target, Target::Variable(id) if dropped.reason.contains(&format!("`{}`", function.variable(id).name)));
    let mut stores: Vec<_> = graph.accesses.iter().filter(is_result).collect();
    if stores.iter().any(is_named) {
        stores.retain(is_named);
    }
    let is_per_workgroup = |it: &&Accessing<'_>| {
        let slice = graph.slice(it.address().iter().copied(), Depth::Addresses);
        let ids: Vec<_> = slice.into_iter().filter_map(|value| graph.builtin(value)).collect();
        !it.access.kind.is_atomic() && !ids.is_empty() && !ids.contains(&Builtin::LocalIndex)
    };
    let place = |it: &Accessing<'_>| problem.shader.locate(it.instruction.word);
    let mut loads = graph.accesses.iter().filter(|it| it.access.kind == AccessKind::Load);
    let (location, reason) = if let Some(it) = stores.iter().copied().find(is_per_workgroup) {
        (place(it), "each workgroup stores a result of its own here")
    } else if let Some(it) = loads.find(is_per_workgroup) {
        (place(it), "each workgroup reads data here that was laid out for this size")
    } else if let Some(location) = at(problem, problem.shader.use_of_workgroup_ids()) {
        (location, "from here on, the work depends on how invocations are grouped")
    } else {
        (place(stores.first()?), "what is stored here depends on it")
    };
    Some(Pin { location: Some(location), reason: reason.to_owned(), evidence: None })
}
