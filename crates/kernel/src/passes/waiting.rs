//! Finds the loops that may wait for another invocation. Kernels with one run a subgroup at a
//! time, so the test errs towards waiting but leaves out the common loops that cannot.
//!
//! It also finds what in such a loop has no bearing on when it ends, such as a count of its tries.
//! The engine leaves that out when it asks whether the loop is repeating itself.

use rustc_hash::{FxHashMap, FxHashSet};

use super::divergence::Divergence;
use super::touch::Touch;
use crate::flow::{Flow, Loop};
use crate::*;

/// Returns the loops, and [`Facts::unpolled_writes`].
pub(super) fn find(
    function: &Function,
    flow: &Flow,
    result_used: &[bool],
) -> (Vec<WaitingLoop>, Vec<bool>) {
    let homes = function.defining_blocks();
    let bodies = flow.loops().map(|around| Body::new(function, around, &homes));
    let (mut bodies, polls): (Vec<_>, Vec<_>) =
        bodies.filter_map(|body| body.polls(flow, result_used).map(|polls| (body, polls))).unzip();

    // A write steers if a steering load may read it, and then so do the values that it stores.
    let mut steering_writes = FxHashSet::default();
    loop {
        let loads: Vec<_> = bodies.iter().flat_map(Body::steering_loads).collect();
        let writes = bodies.iter().flat_map(Body::writes);
        let known = steering_writes.len();
        let polled = writes.filter(|write| loads.iter().any(|load| load.may_overlap(write)));
        steering_writes.extend(polled.map(|write| write.site));
        if steering_writes.len() == known {
            break;
        }
        bodies.iter_mut().for_each(|body| body.steer_by(&steering_writes));
    }
    let mut unpolled = vec![false; function.sites.len()];
    for write in bodies.iter().flat_map(Body::writes) {
        unpolled[write.site.index()] = !steering_writes.contains(&write.site);
    }
    let describe = |(body, polls): (&Body<'_>, _)| WaitingLoop {
        blocks: BlockId(body.around.header as u32)..=BlockId(body.around.latch as u32),
        polls,
        state: body.state(flow, &steering_writes),
    };
    (bodies.iter().zip(polls).map(describe).collect(), unpolled)
}

struct Body<'f> {
    function: &'f Function,
    around: Loop,
    homes: &'f [usize],
    accesses: Vec<Touch<'f>>,
    /// What each value defined in the loop is computed from.
    inputs: FxHashMap<Value, Values>,
    /// The values that decide a branch in the loop, or what a polled location holds.
    steering: FxHashSet<Value>,
}

impl<'f> Body<'f> {
    fn new(function: &'f Function, around: Loop, homes: &'f [usize]) -> Self {
        let blocks = &function.blocks[around.header..=around.latch];
        let inputs = inputs(function, around);
        let steering = slice(&inputs, blocks.iter().filter_map(|b| b.terminator.condition()));
        let accesses = Touch::all_in(function, around.header..around.latch + 1).collect();
        Self { function, around, homes, accesses, inputs, steering }
    }

    fn defines(&self, value: Value) -> bool {
        self.around.contains(self.homes[value.index()])
    }

    fn writes(&self) -> impl Iterator<Item = &Touch<'f>> {
        self.accesses.iter().filter(|touch| touch.access.kind.may_write())
    }

    fn steering_loads(&self) -> impl Iterator<Item = &Touch<'f>> {
        let steers = |result: &Value| self.steering.contains(result);
        self.accesses.iter().filter(move |touch| touch.instruction.results.iter().any(steers))
    }

    fn steering_parameters(&self) -> impl Iterator<Item = Value> {
        let parameters = self.function.blocks[self.around.header].params.iter().copied();
        parameters.filter(|parameter| self.steering.contains(parameter))
    }

    fn steer_by(&mut self, sites: &FxHashSet<SiteId>) {
        let writes = self.writes().filter(|write| sites.contains(&write.site));
        let operands = slice(&self.inputs, writes.flat_map(|w| &w.instruction.args).copied());
        self.steering.extend(operands);
    }

    /// Whether a parameter's next value is computed from its last.
    fn is_counter(&self, parameter: Value) -> bool {
        let updates = self.inputs[&parameter].iter().copied();
        slice(&self.inputs, updates.filter(|&update| self.defines(update))).contains(&parameter)
    }

    /// The steering parameters, less counters that only pace the loop, as a growing delay does.
    fn state(&self, flow: &Flow, steering_writes: &FxHashSet<SiteId>) -> Vec<Value> {
        let only_paces = |parameter: Value| {
            let uses = |i: &Instruction, _| i.args.contains(&parameter);
            let dependence = Divergence::analyse(self.function, flow, uses);
            let mut writes = self.writes().filter(|write| steering_writes.contains(&write.site));
            dependence.varies[parameter.index()]
                && !dependence.uneven[self.around.header]
                && !writes.any(|write| dependence.steers(flow, write.instruction, write.block))
        };
        self.steering_parameters()
            .filter(|&one| !(self.is_counter(one) && only_paces(one)))
            .collect()
    }

    /// The accesses on which the loop may wait, if there are any.
    fn polls(&self, flow: &Flow, result_used: &[bool]) -> Option<Vec<SiteId>> {
        let counts = self.steering_parameters().any(|parameter| self.is_counter(parameter));
        let blocks = &self.function.blocks[self.around.header..=self.around.latch];
        let mut sites =
            blocks.iter().flat_map(|b| &b.instructions).filter_map(|i| self.function.site_of(i));
        let synchronises =
            sites.any(|(_, site)| site.barrier().is_some_and(Barrier::stops_workgroup));

        let is_poll = |touch: &&Touch<'_>| match (touch.access.kind, touch.access.class) {
            (AccessKind::Store, _) | (_, Class::Private | Class::Uniform | Class::Texture) => false,
            (AccessKind::Load, Class::Shared) if synchronises => false,
            // Spinning on a plain load is a race, which is reported only if the loop gets to end.
            (AccessKind::Load, class) => {
                touch.access.coherence.is_some() && class != Class::Shared
                    || !counts && !touch.instruction.args.iter().any(|&arg| self.defines(arg))
            }
            (AccessKind::Atomic(Atomic::Load), Class::Shared) if self.scans(flow, touch) => false,
            (AccessKind::Atomic(atomic), _) => {
                result_used[touch.site.index()] && self.can_poll(atomic, touch)
            }
        };
        let mut polls: Vec<SiteId> = self.accesses.iter().filter(is_poll).map(|t| t.site).collect();
        polls.sort();
        polls.dedup();
        if polls.is_empty() {
            return None;
        }

        self.end_depends_on(flow, &polls).then_some(polls)
    }

    /// What was polled may also reach the exit through variables that the loop stores it in.
    fn end_depends_on(&self, flow: &Flow, polls: &[SiteId]) -> bool {
        let mut relays: Vec<&Touch<'_>> = Vec::new();
        loop {
            let is_relayed = |touch: &Touch<'_>| {
                matches!(touch.access.class, Class::Shared | Class::Private)
                    && relays.iter().any(|relay| relay.access.target == touch.access.target)
            };
            let seeds: FxHashSet<Value> = (self.accesses.iter())
                .filter(|touch| polls.contains(&touch.site) || is_relayed(touch))
                .filter_map(|touch| touch.instruction.results.first().copied())
                .collect();
            let depends =
                Divergence::analyse(self.function, flow, |i, _| seeds.contains(&i.results[0]));
            let is_new_relay = |write: &&Touch<'_>| {
                matches!(write.access.class, Class::Shared | Class::Private)
                    && !is_relayed(write)
                    && depends.steers(flow, write.instruction, write.block)
            };
            let more: Vec<_> = self.writes().filter(is_new_relay).collect();
            if depends.uneven[self.around.header] || more.is_empty() {
                return depends.uneven[self.around.header];
            }
            relays.extend(more);
        }
    }

    /// Whether an access moves on to a later element each time that it runs, as in a search through
    /// a table. It then never looks twice at one place.
    fn scans(&self, flow: &Flow, touch: &Touch<'_>) -> bool {
        let indices = &touch.instruction.args[1..touch.access.first_data()];
        let mut counters = self.function.blocks[self.around.header].params.iter();
        flow.innermost_loop(touch.block) == Some(self.around)
            && counters.any(|&counter| {
                indices.iter().any(|&index| index == counter || self.is_successor(index, counter))
                    && self.advances(flow, counter, touch.block)
            })
    }

    /// Whether a value is `counter + 1`.
    fn is_successor(&self, value: Value, counter: Value) -> bool {
        let mut code = self.function.blocks[self.homes[value.index()]].instructions.iter();
        code.any(|i| {
            i.kind == Kind::Op(Op::Add)
                && i.results[0] == value
                && i.args[0] == counter
                && self.function.values.bits(i.args[1]) == Some(1)
        })
    }

    /// Whether each lap keeps a parameter or adds 1 to it, and adds 1 if it runs `block`.
    fn advances(&self, flow: &Flow, counter: Value, block: usize) -> bool {
        let (mut pending, mut seen) = (vec![counter], FxHashSet::default());
        while let Some(parameter) = pending.pop() {
            let home = self.homes[parameter.index()];
            let parameters = &self.function.blocks[home].params;
            let position = parameters.iter().position(|&it| it == parameter);
            let is_own = flow.innermost_loop(home) == Some(self.around)
                && (home != self.around.header || parameter == counter);
            let Some(position) = position.filter(|_| is_own) else { return false };
            for from in flow.incoming[home].iter().filter(|it| self.around.contains(it.block)) {
                let edge = &self.function.blocks[from.block].terminator.edges()[from.edge];
                match edge.args[position] {
                    // Edges lead forward, so a lap that skips `block` has passed it by then.
                    kept if kept == counter && (from.block >= block || home <= block) => {
                        return false;
                    }
                    next if next == counter || self.is_successor(next, counter) => {}
                    merged => pending.extend(seen.insert(merged).then_some(merged)),
                }
            }
        }
        true
    }

    /// Taking a ticket and retrying a lock-free update both make progress on their own. An addition
    /// that the loop takes back does not: that is how a semaphore is tried.
    fn can_poll(&self, atomic: Atomic, touch: &Touch<'_>) -> bool {
        let added = |touch: &Touch<'_>| {
            let operand = touch.constant_operand(self.function)? as u32;
            match touch.access.kind {
                AccessKind::Atomic(Atomic::Update(Op::Add)) => Some(operand),
                AccessKind::Atomic(Atomic::Update(Op::Sub)) => Some(operand.wrapping_neg()),
                _ => None,
            }
        };
        match atomic {
            Atomic::Update(Op::Add | Op::Sub) => added(touch).is_none_or(|amount| {
                let mut others = self.writes().filter(|other| other.may_overlap(touch));
                others.any(|other| added(other) == Some(amount.wrapping_neg()))
            }),
            Atomic::CompareExchange => {
                touch.instruction.args.last().is_some_and(|&expected| !self.defines(expected))
            }
            _ => true,
        }
    }
}

fn inputs(function: &Function, around: Loop) -> FxHashMap<Value, Values> {
    let mut inputs: FxHashMap<Value, Values> = FxHashMap::default();
    for block in &function.blocks[around.header..=around.latch] {
        for i in &block.instructions {
            inputs.extend(i.results.iter().map(|&result| (result, i.args.clone())));
        }
        for edge in block.terminator.edges().iter().filter(|e| around.contains(e.target.index())) {
            let parameters = &function.blocks[edge.target.index()].params;
            for (&parameter, &arg) in parameters.iter().zip(&edge.args) {
                inputs.entry(parameter).or_default().push(arg);
            }
        }
    }
    inputs
}

/// The values, and all that they are computed from.
fn slice(inputs: &FxHashMap<Value, Values>, from: impl Iterator<Item = Value>) -> FxHashSet<Value> {
    let (mut pending, mut seen): (Vec<_>, _) = (from.collect(), FxHashSet::default());
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            pending.extend(inputs.get(&value).into_iter().flatten());
        }
    }
    seen
}
