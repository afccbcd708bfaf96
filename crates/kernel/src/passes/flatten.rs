//! Removes the branch from `a && b` and `a || b` where `b` is a few pure operations.

use crate::flow::Flow;
use crate::*;

/// Past this, skipping the right side when no lane needs it is worth a branch.
const MOST_OPERATIONS: usize = 6;

/// Returns whether there was any to flatten.
pub(super) fn flatten_conditions(function: &mut Function) -> bool {
    let flow = Flow::of(function);
    let mut changed = false;
    for index in (0..function.blocks.len().saturating_sub(1)).rev() {
        let [block, arm] =
            function.blocks.get_disjoint_mut([index, index + 1]).expect("both exist");
        let (Terminator::Branch { condition, edges }, Terminator::Jump(onward)) =
            (&block.terminator, &arm.terminator)
        else {
            continue;
        };
        let Some(side) = edges.iter().position(|edge| edge.target.index() == index + 1) else {
            continue;
        };
        let (&[skipped], &[computed]) = (&edges[1 - side].args[..], &onward.args[..]) else {
            continue;
        };
        let is_cheap =
            |i: &Instruction| matches!(i.kind, Kind::Op(_) | Kind::Recall(_) | Kind::Poison(_));
        if edges[1 - side].target != onward.target
            || onward.target.index() <= index
            || function.values.type_of(computed) != Type::Bool
            || flow.incoming[index + 1].len() > 1
            || !arm.params.is_empty()
            || arm.instructions.len() > MOST_OPERATIONS
            || !arm.instructions.iter().all(is_cheap)
        {
            continue;
        }
        let chosen = function.values.computed(Type::Bool);
        let arms = if side == 0 { [computed, skipped] } else { [skipped, computed] };
        let (args, results) = ([*condition, arms[0], arms[1]][..].into(), [chosen][..].into());
        block.terminator = Terminator::Jump(Edge { target: onward.target, args: vec![chosen] });
        block.instructions.append(&mut arm.instructions);
        block.instructions.push(Instruction {
            kind: Kind::Op(Op::SelectBool),
            args,
            results,
            word: block.word,
        });
        changed = true;
    }
    function.remove_unreachable_blocks();
    changed
}
