//! Lowers a block's instructions, each by its kind.

use std::ops::Range;

use warpscope_kernel::{AccessKind, Action, Builtin, Shape};

use super::checks::tested_in;
use super::loads::Loads;
use super::stores::Stores;
use super::*;
use crate::analysis::{Access, Memory};
use crate::{Barriers, Place};

impl<'a> Lowering<'a> {
    pub fn straight(&mut self, block: usize, range: Range<usize>) {
        let (analysis, first) = (self.analysis, range.start);
        let instructions = &analysis.function.blocks[block].instructions[range];
        let tested = if analysis.function.is_checked {
            tested_in(instructions)
        } else {
            FxHashSet::default()
        };
        let accesses = Vec::from_iter(instructions.iter().map(|it| analysis.access(it)));
        let (mut loads, mut stores) = (Loads::new(analysis, &accesses), Stores::default());
        for (position, (instruction, access)) in instructions.iter().zip(&accesses).enumerate() {
            let Some(access) = access else {
                self.instruction(instruction, &tested);
                continue;
            };
            instruction.args.iter().for_each(|&arg| self.require_defined(arg));
            if let Memory::Shared { variable, .. } = access.memory
                && !self.interface.shared.contains(&variable)
            {
                self.interface.shared.push(variable);
            }
            match (access.memory, access.shape, access.kind) {
                (Memory::Private { variable, len }, ..) => self.access_array(access, variable, len),
                (_, Shape::Sample(sampling), _) => self.sample(access, sampling),
                (_, Shape::Texel, AccessKind::Load) => self.load_texel(access),
                (.., AccessKind::Load) => self.load(&mut loads, position, access),
                (Memory::Shared { .. }, _, AccessKind::Store) if self.extent.saves_shared => {
                    self.store_now(access);
                }
                (Memory::Shared { .. }, _, AccessKind::Atomic(atomic))
                    if self.extent.saves_shared =>
                {
                    self.update(access, atomic);
                }
                (.., AccessKind::Store) => {
                    let commits =
                        self.extent.commits.contains(&Place { block, position: first + position });
                    self.queue_store(&mut stores, access, commits);
                }
                (.., AccessKind::Atomic(atomic)) => {
                    self.make_stores(&mut stores);
                    self.update(access, atomic);
                }
            }
        }
        self.make_stores(&mut stores);
    }

    /// Any but an access.
    fn instruction(&mut self, instruction: &'a ir::Instruction, tested: &FxHashSet<ir::Value>) {
        let (args, results) = (&instruction.args, &instruction.results);
        let lowered = match instruction.kind {
            ir::Kind::Op(op) => {
                Sum::follow(&mut self.sums, &self.analysis.function.values, instruction);
                self.follow_undefined(instruction);
                let lowered = self.compute(op, args, results[0]);
                if let Some(float) = op.float_result().filter(|_| tested.contains(&results[0])) {
                    self.require_finite(lowered, float);
                }
                lowered
            }
            ir::Kind::Recall(_) | ir::Kind::Poison(_) => {
                if let Some(&is_outside) = args.get(1) {
                    let is_outside = self.words(is_outside);
                    self.forbid(is_outside);
                }
                if let Some(lanes) = self.undefined_lanes(args[0]) {
                    self.undefined.insert(results[0], lanes);
                }
                self.lowered(args[0])
            }
            ir::Kind::Decide => {
                self.require_defined(args[0]);
                self.lowered(args[0])
            }
            ir::Kind::Builtin(Builtin::WorkgroupId(axis)) => {
                let Some(slot) = self.analysis.subject.workgroup_ids[usize::from(axis)] else {
                    return;
                };
                self.read_as(results[0], slot)
            }
            ir::Kind::BufferBytes(variable) | ir::Kind::ImageSize(variable) => {
                return self.measure(variable, instruction);
            }
            ir::Kind::Trap(_) => {
                let is_broken = self.words(args[0]);
                return self.forbid(is_broken);
            }
            ir::Kind::Keep => return self.keep(args[0], results[0]),
            ir::Kind::Forget(variable) if self.analysis.forgets(variable) => {
                return self.forget(variable);
            }
            ir::Kind::Site(site)
                if let Action::Subgroup(op) = self.analysis.function.site(site).action =>
            {
                return self.across_lanes(op, instruction);
            }
            ir::Kind::Site(site)
                if let Action::Barrier(barrier) = self.analysis.function.site(site).action =>
            {
                if barrier.stops_workgroup()
                    && self.analysis.conditions.watching.barriers == Barriers::Divergent
                {
                    let all = u32::MAX >> (32 - self.analysis.subject.kernel.geometry.invocations);
                    let args = [self.active_bits(), self.g.immediate(all)];
                    self.g.branch(Condition::Unequal, args, self.give_up);
                }
                return;
            }
            // The rest were admitted because they have nothing to do.
            _ => return,
        };
        self.define(results[0], lowered);
    }

    fn keep(&mut self, value: ir::Value, kept: ir::Value) {
        let (depth, active) = (self.g.depth(), Some(self.active.vectors));
        let known = self.values.get(&kept).copied();
        let (variable, lowered) =
            (known.unwrap_or_else(|| self.new_variable(kept, depth)), self.lowered(value));
        self.assign(variable, lowered, active);
        self.values.insert(kept, variable);
        if let Some(lanes) = self.undefined_lanes(value) {
            let variable = self.wide_variable(depth);
            self.assign_words(variable, lanes, active);
            self.undefined.insert(kept, variable);
        }
    }

    /// Gives an access's results, those that are read, their values.
    pub fn define_results(
        &mut self,
        access: &Access<'_>,
        mut result: impl FnMut(&mut Self, usize) -> Lowered,
    ) {
        for (position, &value) in access.instruction.results.iter().enumerate() {
            if self.analysis.uses[value.index()] > 0 {
                let lowered = result(self, position);
                self.define(value, lowered);
            }
        }
    }
}
