//! Folds constants and branches, and computes each expression once.

use rustc_hash::FxHashMap;

use super::algebra::{self, Rewrite};
use super::ranges::Ranges;
use super::ssa::Aliases;
use super::{clean, promote};
use crate::flow::{Dominators, Flow};
use crate::*;

/// Nearly every function settles in two rounds; more only tidy.
const ROUNDS: usize = 6;

/// With `keeps_overflows`, an operation that makes an infinity or a NaN from constants is not folded.
pub(super) fn simplify(function: &mut Function, invocations: Option<u32>, keeps_overflows: bool) {
    clean::remove_redundant_params(function);
    for _ in 0..ROUNDS {
        fold(function, invocations, keeps_overflows);
        function.remove_unreachable_blocks();
        promote::drop_needless_recalls(function);
        if !clean::remove_redundant_params(function) {
            break;
        }
    }
    clean::remove_dead_code(function);
    clean::shorten_jumps(function, invocations.is_some());
}

/// One pass in block order, which follows only the edges that folding leaves.
fn fold(function: &mut Function, invocations: Option<u32>, keeps_overflows: bool) {
    let flow = Flow::of(function);
    let count = function.blocks.len();
    let mut folder = Folder {
        aliases: Aliases::new(function),
        definitions: vec![None; function.values.count()],
        available: FxHashMap::default(),
        dominator: Dominators::new(count),
        ranges: Ranges::new(invocations),
        flow: &flow,
        keeps_overflows,
    };
    // By block: for each parameter, the one value that the edges so far pass, if they agree.
    let mut passed: Vec<Option<Vec<Option<Value>>>> = vec![None; count];
    passed[0] = Some(Vec::new());
    for (index, block) in function.blocks.iter_mut().enumerate() {
        let Some(agreed) = passed[index].take() else { continue };
        if flow.loop_at(index).is_none() {
            for (&param, value) in block.params.iter().zip(agreed) {
                folder.aliases.set(param, value.unwrap_or(param));
            }
        }
        block.instructions.retain_mut(|i| folder.keeps(&mut function.values, index, i));
        block.map_uses(|value| folder.aliases.get(value));
        if let Terminator::Branch { condition, edges } = &block.terminator
            && let Some(holds) = function.values.bits(*condition)
        {
            block.terminator = Terminator::Jump(edges[1 - holds as usize].clone());
        }
        for edge in block.terminator.edges().iter().filter(|edge| edge.target.index() > index) {
            let target = edge.target.index();
            if let Some(agreed) = &mut passed[target] {
                agreed
                    .iter_mut()
                    .zip(&edge.args)
                    .for_each(|(a, &arg)| *a = a.filter(|&a| a == arg));
                let common = folder.dominator.common(folder.dominator[target], index);
                folder.dominator.set(target, common);
            } else {
                passed[target] = Some(edge.args.iter().copied().map(Some).collect());
                folder.dominator.set(target, index);
            }
        }
    }
}

struct Folder<'f> {
    aliases: Aliases,
    definitions: Vec<Option<(Op, Values)>>,
    /// The latest results of each expression, and their block.
    available: FxHashMap<(Kind, Values), (Values, usize)>,
    dominator: Dominators,
    ranges: Ranges,
    flow: &'f Flow,
    keeps_overflows: bool,
}

impl Folder<'_> {
    /// Simplifies an instruction in place. False if its results are now other values.
    fn keeps(&mut self, values: &mut ValueTable, block: usize, i: &mut Instruction) -> bool {
        i.args.iter_mut().for_each(|arg| *arg = self.aliases.get(*arg));
        match i.kind {
            Kind::Poison(_) if values.bits(i.args[1]) == Some(0) => {
                self.aliases.set(i.results[0], i.args[0]);
                return false;
            }
            Kind::Trap(_) => return values.bits(i.args[0]) != Some(0),
            Kind::RequireUniform(_) => return values.bits(i.args[0]).is_none(),
            Kind::Op(op) if self.keeps_overflows && op.can_leave_finite() => {
                let constants: Option<Vec<_>> = i.args.iter().map(|&it| values.bits(it)).collect();
                if constants.is_some_and(|operands| op.leaves_finite(&operands)) {
                    return true;
                }
            }
            _ => {}
        }
        while let Kind::Op(op) = i.kind {
            algebra::order_operands(values, op, &mut i.args);
            let definition = |value: Value| self.definitions.get(value.index())?.as_ref();
            match algebra::rewrite(values, definition, op, &i.args) {
                Some(Rewrite::Op(op, args)) => (i.kind, i.args) = (Kind::Op(op), args),
                Some(Rewrite::Value(value)) => {
                    self.aliases.set(i.results[0], value);
                    return false;
                }
                None => {
                    self.definitions[i.results[0].index()] = Some((op, i.args.clone()));
                    break;
                }
            }
        }
        if !i.kind.is_pure() {
            return true;
        }
        self.ranges.follow(values, i);
        if let (Kind::Op(_), &[result]) = (i.kind, &i.results[..])
            && values.type_of(result) == Type::Bool
            && let Some(bits) = self.ranges.settled(values, result)
        {
            self.aliases.set(result, values.constant(Type::Bool, bits));
            return false;
        }
        let key = (i.kind, i.args.clone());
        // Carrying a value out of a loop costs more than computing it again.
        if let Some((results, home)) = self.available.get(&key)
            && self.flow.loops_left(*home, block).next().is_none()
            && self.dominator.dominates(*home, block)
        {
            i.results.iter().zip(results).for_each(|(&new, &old)| self.aliases.set(new, old));
            return false;
        }
        self.available.insert(key, (i.results.clone(), block));
        true
    }
}
