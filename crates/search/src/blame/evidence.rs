//! What a trial must do for its being free of a fault to count as evidence.

use warpscope_findings::{Kind, Severity};
use warpscope_kernel::dependence::Depth;
use warpscope_kernel::{self as kernel, Class, Storage, Target};

use super::charge::{Charge, Located};
use crate::runner::Trial;
use crate::subject::{Code, Node, Root};
use crate::trace::{SiteTrace, Trace};
use crate::variable::{Assignment, Input, VariableId, number};

/// Stores that collide are not kept apart by letting fewer than this share of them happen.
const LEAST_SHARE: f64 = 0.125;

fn traced<'t>(traces: &'t [Trace], (dispatch, accessing): &Located<'_>) -> &'t SiteTrace {
    let kernel::Kind::Site(site) = accessing.instruction.kind else {
        unreachable!("an access is a site")
    };
    &traces[*dispatch].sites[site.index()]
}

impl Charge<'_, '_> {
    /// Whether it only overruns a descriptor array whose length warpscope chose.
    pub fn outruns_open_descriptors(&self, witness: &Trial) -> bool {
        self.finding.kind == Kind::OutOfBounds
            && self.accesses.iter().any(|located @ (dispatch, it)| {
                let Code { written, kernel, .. } = &self.subject.codes[*dispatch];
                let Target::Variable(id) = it.access.target else { return false };
                let Storage::Resource(resource) = kernel.function.variable(id).storage else {
                    return false;
                };
                let mut bound = self.subject.bound(*dispatch, id).iter();
                traced(&witness.traces, located).lacks_descriptor
                    && written.shader.reflection.resources[resource.0 as usize].count.is_none()
                    && bound.all(|it| self.subject.resources[it.0].declared.extent_is_open)
            })
    }

    pub fn is_in_workgroup(&self) -> bool {
        self.accesses
            .iter()
            .all(|(_, it)| matches!(it.access.class, Class::Shared | Class::Private))
    }

    fn address_roots(&self) -> impl Iterator<Item = (usize, Root)> {
        self.accesses.iter().flat_map(|&(dispatch, accessing)| {
            let address = accessing.address().iter().copied();
            self.subject
                .slice(dispatch, address, Depth::Addresses)
                .roots
                .into_iter()
                .map(move |it| (dispatch, it))
        })
    }

    /// Whether each invocation has an address of its own, which the right inputs could keep apart.
    pub fn is_spread(&self) -> bool {
        self.address_roots().any(|(_, root)| root == Root::Local)
    }

    /// Whether these values can count against the fault at all.
    pub fn allows(&self, values: &Assignment, witness: &Assignment) -> bool {
        self.suspects.iter().all(|&id| {
            let (variable, value) = (&self.subject.variables[id], number(&values[id]));
            match variable.input {
                _ if values[id] == witness[id] => true,
                _ if super::is_numeric(&self.finding) => self.allows_operand(id, values, witness),
                Input::Groups { dispatch, axis }
                    if value == Some(1.0) && variable.role.is_index =>
                {
                    self.allows_one_workgroup(values, dispatch, axis)
                }
                // Each invocation would be its own partner, or there would be only one.
                _ if variable.role.is_partner && value == Some(0.0) => false,
                _ if variable.is_parameter() && self.bounds_guard(id) => {
                    value > Some(if variable.role.stride.is_some() { 0.0 } else { 1.0 })
                }
                // A resource so small that an index rounds into it shows nothing.
                Input::Extent { resource, .. } if self.overruns(resource) => {
                    value > number(&witness[id])
                }
                _ => true,
            }
        })
    }

    fn bounds_guard(&self, id: VariableId) -> bool {
        let role = &self.subject.variables[id].role;
        !role.is_quorum
            && !role.synchronises
            && role.bounds.iter().any(|(guard, _)| self.expected_guards.contains(guard))
    }

    fn overruns(&self, resource: usize) -> bool {
        self.finding.kind == Kind::OutOfBounds
            && self.accesses.iter().any(|(dispatch, it)| match it.access.target {
                Target::Variable(variable) => {
                    self.subject.bound(*dispatch, variable).iter().any(|it| it.0 == resource)
                }
                _ => false,
            })
    }

    /// An axis shrinks to one workgroup for an array that is bound or constant. Otherwise workgroups
    /// must still meet along another axis: then it shrinks for an overrun, for rows of fixed length
    /// that a flat index outgrows, or where its workgroups only repeat each other's stores.
    fn allows_one_workgroup(&self, values: &Assignment, dispatch: usize, axis: usize) -> bool {
        let groups = self.subject.groups(dispatch, values);
        let is_addressed =
            |axis: usize| self.address_roots().any(|it| it == (dispatch, Root::Group(axis as u8)));
        if self.finding.kind == Kind::OutOfBounds {
            let is_callers = |(dispatch, it): &Located<'_>| match it.access.target {
                Target::Variable(id) => matches!(
                    self.subject.codes[*dispatch].kernel.function.variable(id).storage,
                    Storage::Resource(_) | Storage::Table(_)
                ),
                _ => true,
            };
            return self.accesses.iter().all(is_callers) || groups != [1; 3];
        }
        let is_excusable = match is_addressed(axis) {
            true => self.accesses.iter().all(|(_, it)| it.access.class == Class::Buffer),
            false => self.finding.severity < Severity::Error,
        };
        self.collides
            && is_excusable
            && (0..3).any(|other| groups[other] > 1 && is_addressed(other))
    }

    /// Whether a trial runs the fault's sites as thoroughly as the witness, so that its being free
    /// of the fault means something.
    pub fn is_matched_by(&self, witness: &Trial, trial: &Trial) -> bool {
        let (before, after) = (&witness.traces, &trial.traces);
        if self.finding.kind == Kind::WorkgroupWait {
            // A loop that need not wait makes one pass, and takes few of its paths.
            let is_run =
                |&(dispatch, block): &(usize, usize)| after[dispatch].blocks[block].lanes > 0;
            return trial.is_sensible() && self.blocks.iter().any(is_run);
        }
        let is_race = self.finding.kind == Kind::Race;
        let runs = |&(dispatch, block): &(usize, usize)| {
            let graph = &self.subject.codes[dispatch].graph;
            // A race between passes of a loop may need two buffers to come round again.
            let enough: f64 = if is_race { 3.0 } else { 2.0 };
            let loops = |around| {
                let passes =
                    |traces: &[Trace]| traces[dispatch].passes(graph, around).unwrap_or(0.0).ceil();
                passes(after) >= enough.min(passes(before))
            };
            after[dispatch].blocks[block].lanes > 0 && graph.flow.loops_around(block).all(loops)
        };
        let still_guards = |&(dispatch, guard): &Node| {
            let is_mixed = |traces: &[Trace]| {
                traces[dispatch].comparisons.get(&guard).is_some_and(|it| it.outcomes == [true; 2])
            };
            // A guard that another one bypasses would have turned invocations away at another bound.
            let is_bypassed = !before[dispatch].comparisons.contains_key(&guard)
                && self.suspects.iter().any(|&id| {
                    let mut bounds = self.subject.variables[id].role.bounds.iter();
                    witness.values[id] != trial.values[id]
                        && bounds.any(|it| it.0 == (dispatch, guard))
                });
            is_mixed(after) || !(is_mixed(before) || is_bypassed)
        };
        // An overrun drops its accesses, which would hide a race.
        let stays_inside =
            |it: &Located<'_>| traced(before, it).overran || !traced(after, it).overran;
        let is_busy = |it: &Located<'_>| traced(after, it).lanes >= traced(before, it).lanes.min(2);
        trial.is_sensible()
            && self.blocks.iter().all(runs)
            && self.expected_guards.iter().all(still_guards)
            && (!is_race || self.accesses.iter().all(|it| stays_inside(it) && is_busy(it)))
            && (!is_race
                || (self.collides && self.has_share(witness, trial, LEAST_SHARE))
                || (!self.collides
                    && self.is_as_busy(witness, trial)
                    && self.still_communicates(before, after)))
    }

    /// Whether several invocations of a trial get to each of the fault's sites.
    pub fn is_run_by(&self, trial: &Trial) -> bool {
        trial.is_sensible() && self.accesses.iter().all(|it| traced(&trial.traces, it).lanes > 2)
    }

    /// Whether about as many of a trial's invocations get to the fault's sites as of the witness's.
    pub fn is_as_busy(&self, witness: &Trial, trial: &Trial) -> bool {
        self.has_share(witness, trial, 2.0 / 3.0)
    }

    fn has_share(&self, witness: &Trial, trial: &Trial, fraction: f64) -> bool {
        self.blocks.iter().all(|&(dispatch, block)| {
            let share = |trial: &Trial| {
                let trace = &trial.traces[dispatch];
                (trace.blocks[block].lanes as f64 / trace.invocations as f64).min(1.0)
            };
            share(trial) >= fraction * share(witness)
        })
    }

    /// A read that raced with a write must not be cured by reading only the invocation's own data.
    fn still_communicates(&self, before: &[Trace], after: &[Trace]) -> bool {
        let (writes, reads): (Vec<&Located<'_>>, Vec<_>) =
            self.accesses.iter().partition(|(_, it)| it.access.kind.may_write());
        reads.into_iter().all(|read| match read.1.access.class {
            Class::Shared => traced(after, read).communicates,
            _ => writes.iter().all(|write| {
                let is_own = |traces| traced(traces, read).digest == traced(traces, write).digest;
                is_own(before) || !is_own(after)
            }),
        })
    }
}
