//! Learns each variable's role from where it flows.

use rustc_hash::FxHashSet;
use warpscope_kernel::dependence::{Definition, Depth};
use warpscope_kernel::flow::Loop;
use warpscope_kernel::{AccessKind, Class, Kind, Op, Value};

use super::{Node, Root, Slice, Subject};
use crate::trace::operand;
use crate::variable::{Role, Stride, Variable, VariableId};

impl Subject<'_> {
    pub(super) fn learn_roles(&mut self) {
        for dispatch in 0..self.codes.len() {
            let graph = self.codes[dispatch].graph.clone();
            let conditions =
                graph.function.blocks.iter().filter_map(|it| it.terminator.condition());
            for id in self.slice(dispatch, conditions, Depth::Choices).variables {
                self.variables[id].role.steers = true;
            }
            let addresses = graph.accesses.iter().flat_map(|it| it.address()).copied();
            for id in self.slice(dispatch, addresses.clone(), Depth::Choices).variables {
                self.variables[id].role.steers |= !self.variables[id].is_groups();
            }
            let addresses = self.slice(dispatch, addresses, Depth::Operands);
            addresses.variables.iter().for_each(|&id| self.variables[id].role.is_index = true);
            let stores = graph.accesses.iter().filter(|it| {
                it.access.kind == AccessKind::Store && it.access.class != Class::Private
            });
            let targets =
                self.slice(dispatch, stores.flat_map(|it| it.address()).copied(), Depth::Operands);
            self.mark(&targets, |role| role.is_target = true);
            let in_address: FxHashSet<_> = addresses.nodes.into_iter().collect();
            let mut exits = Vec::new();
            for around in graph.flow.loops() {
                let own = graph.exits(around).flat_map(|exit| self.comparisons(dispatch, exit));
                exits.extend(own.map(|comparison| (comparison, around)));
            }
            for instruction in graph.function.instructions() {
                if let Kind::Op(Op::FToS | Op::FToU) = instruction.kind
                    && let Some(id) = self.only_variable(dispatch, instruction.args[0])
                {
                    self.variables[id].role.is_whole = true;
                }
                let (Kind::Op(op), &[a, b, ..]) = (instruction.kind, &instruction.args[..]) else {
                    continue;
                };
                let result = instruction.results[0];
                let is_addressing = in_address.contains(&(dispatch, result));
                match op {
                    _ if op.is_comparison() => {
                        let loops = exits.iter().filter(|exit| exit.0 == result).map(|exit| exit.1);
                        self.learn_comparison(dispatch, result, loops.collect());
                    }
                    Op::Mul | Op::MulAdd | Op::Mul64 if is_addressing => {
                        self.learn_product(dispatch, [a, b])
                    }
                    Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::SMod | Op::FDiv => {
                        self.learn_quotient(dispatch, op, [a, b]);
                    }
                    Op::Xor if is_addressing => {
                        let flows = self.flows(dispatch, result);
                        self.mark(&flows, |role| role.is_partner = true);
                    }
                    Op::UShr | Op::SShr => {
                        if let Some(id) = self.only_variable(dispatch, b) {
                            self.variables[id].role.is_shift = true;
                        }
                    }
                    Op::And => self.learn_mask(dispatch, [a, b]),
                    _ => {}
                }
            }
            for accessing in &graph.accesses {
                let indices =
                    accessing.access.memory().into_iter().flat_map(|shape| &shape.indices);
                for (index, &value) in indices.zip(&accessing.address()[1..]) {
                    if let (Some(bound), Some(id)) =
                        (index.bound, self.only_variable(dispatch, value))
                    {
                        let limit = &mut self.variables[id].role.limit;
                        *limit = Some(limit.map_or(bound, |limit| limit.min(bound)));
                    }
                }
            }
        }
    }

    /// A number that also bounds tickets or a loop is a size, whatever else it is compared to.
    pub(super) fn settle_quorums(&mut self) {
        for Variable { role, .. } in &mut self.variables {
            let is_equality = |&((dispatch, comparison), _): &(Node, usize)| {
                matches!(
                    self.codes[dispatch].graph.operation(comparison),
                    Some((Op::Eq | Op::Ne, _))
                )
            };
            role.is_quorum &= role.counts.is_empty() && role.bounds.iter().all(is_equality);
        }
    }

    /// What a value is computed from. The number of workgroups plays none of these roles.
    fn flows(&self, dispatch: usize, value: Value) -> Slice {
        let mut slice = self.slice(dispatch, [value], Depth::Operands);
        slice.variables.retain(|&id| !self.variables[id].is_groups());
        slice
    }

    fn mark(&mut self, slice: &Slice, mut mark: impl FnMut(&mut Role)) {
        slice.variables.iter().for_each(|&id| mark(&mut self.variables[id].role));
    }

    /// The variable that a value is, unchanged but for its type.
    fn only_variable(&self, dispatch: usize, value: Value) -> Option<VariableId> {
        use Op::*;
        let graph = &self.codes[dispatch].graph;
        match graph.operation(value) {
            Some((
                SignExtend8 | SignExtend16 | HToF | UToF | SToF | FToU | FToS | Low,
                &[inner],
            )) => self.only_variable(dispatch, inner),
            _ => self.variables_at((dispatch, graph.original(value))).first().copied(),
        }
        .filter(|&id| !self.variables[id].is_groups())
    }

    fn has_data(&self, slice: &Slice) -> bool {
        slice.variables.iter().any(|&id| self.variables[id].is_many)
    }

    /// `loops` are those that the comparison ends.
    fn learn_comparison(&mut self, dispatch: usize, comparison: Value, loops: Vec<Loop>) {
        let graph = self.codes[dispatch].graph.clone();
        let Some((op, operands)) = graph.operation(comparison) else { return };
        let sides = [0, 1].map(|side| self.flows(dispatch, operands[side]));
        let is_float = matches!(op, Op::FLess | Op::FLessEq | Op::FEq | Op::FNe);
        let is_equality = matches!(op, Op::Eq | Op::Ne | Op::Eq64 | Op::Ne64 | Op::FEq | Op::FNe);
        for side in 0..2 {
            let (own, other) = (&sides[side], &sides[1 - side]);
            if let Some(bits) = graph.function.values.bits(operands[1 - side])
                && let Some(id) = self.only_variable(dispatch, operands[side])
            {
                let variable = &mut self.variables[id];
                let constant = match operand(op, bits) {
                    wrapped if wrapped < 0.0 && !is_float && !variable.scalar.is_signed() => {
                        bits as f64
                    }
                    constant => constant,
                };
                let Role { constants, cases, .. } = &mut variable.role;
                for list in [Some(constants), is_equality.then_some(cases)].into_iter().flatten() {
                    list.extend((!list.contains(&constant)).then_some(constant));
                }
            }
            // Floats that come from data are thresholds, not sizes.
            if is_float && (self.has_data(own) || self.has_data(other)) {
                continue;
            }
            let counts = |around: &&Loop| {
                let is_own = |root: &Root| match *root {
                    Root::Counter(value) => matches!(graph.definition(value),
                        Definition::Parameter { block, .. } if block == around.header),
                    _ => false,
                };
                own.roots.iter().chain(&other.roots).any(is_own)
            };
            if let Some(&around) = loops.iter().find(counts) {
                self.mark(own, |role| role.counts.push((dispatch, around)));
            } else if other.has_id() && !own.has_id() && !(is_float && is_equality) {
                let only_here = own.variables.iter().filter(|id| !other.variables.contains(id));
                let is_arrival = |root: &Root| match *root {
                    Root::Ticket(it) => {
                        graph.load(it).is_some_and(|it| it.access.class != Class::Shared)
                    }
                    _ => false,
                };
                for &id in only_here {
                    let role = &mut self.variables[id].role;
                    role.bounds.push(((dispatch, comparison), side));
                    role.is_quorum |= is_equality && other.roots.iter().any(is_arrival);
                }
            }
        }
    }

    fn learn_product(&mut self, dispatch: usize, factors: [Value; 2]) {
        let sides = factors.map(|factor| self.flows(dispatch, factor));
        for (own, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
            if !own.roots.is_empty() || (other.roots.is_empty() && !self.has_data(other)) {
                continue;
            }
            let code = &self.codes[dispatch];
            let is_flat = code.written.groups[1..] == [1, 1]
                && code.kernel.geometry.workgroup_size[1..] == [1, 1];
            let is_alone = own.variables.len() == 1 && other.variables.is_empty();
            let stride = match &other.roots {
                roots if roots.contains(&Root::Group(2)) && is_alone => Stride::Plane,
                roots if roots.contains(&Root::Local) && is_flat && is_alone => Stride::Invocation,
                _ => Stride::Row,
            };
            self.mark(own, |role| role.stride = role.stride.max(Some(stride)));
            let steps = other.roots.iter().eq([&Root::Group(0)]) && own.variables.len() == 1;
            self.mark(own, |role| role.steps_workgroups |= steps);
        }
    }

    fn learn_quotient(&mut self, dispatch: usize, op: Op, [dividend, divisor]: [Value; 2]) {
        if op == Op::FDiv {
            // An id over a float is a position over a size.
            let Some(id) = self.only_variable(dispatch, divisor) else { return };
            let above = self.flows(dispatch, dividend);
            self.variables[id].role.is_divisor |= above.has_id() && !self.has_data(&above);
        } else {
            let below = self.flows(dispatch, divisor);
            self.mark(&below, |role| role.is_divisor |= below.roots.is_empty());
        }
    }

    fn learn_mask(&mut self, dispatch: usize, [a, b]: [Value; 2]) {
        let values = &self.codes[dispatch].kernel.function.values;
        let masked =
            [(a, b), (b, a)].into_iter().find_map(|(it, mask)| Some((it, values.bits(mask)?)));
        if let Some((value, mask)) = masked
            && let Some(id) = self.only_variable(dispatch, value)
        {
            let masks = &mut self.variables[id].role.masks;
            masks.extend((!masks.contains(&(mask as u32))).then_some(mask as u32));
        }
    }
}
