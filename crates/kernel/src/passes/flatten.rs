//! If-conversion: replaces a branch by selects where both its arms are a few pure operations.
//!
//! Lanes that disagree run both arms anyway, and without the branch the code around it is one block.

use super::divergence::Divergence;
use crate::flow::Flow;
use crate::*;

/// Past this, skipping an arm when no lane needs it is worth a branch.
const MOST_IN_CONDITION: usize = 6;
const MOST_IN_ARM: usize = 10;

/// One way from a branch to where it meets the other: an edge, perhaps after a block of its own.
struct Arm {
    block: Option<usize>,
    edge: Edge,
}

/// Returns whether there was any to flatten.
pub(super) fn flatten_branches(function: &mut Function) -> bool {
    let flow = Flow::of(function);
    let differs = |i: &Instruction, _| super::differs_between_lanes(function, false, i);
    let varies = Divergence::analyse(function, &flow, differs).varies;
    let mut changed = false;
    for index in (0..function.blocks.len()).rev() {
        let Terminator::Branch { condition, edges } = &function.blocks[index].terminator else {
            continue;
        };
        let (condition, arms) = (*condition, edges.each_ref().map(|it| arm(function, &flow, it)));
        if arms[0].edge.target != arms[1].edge.target || arms[0].edge.target.index() <= index {
            continue;
        }
        if is_short_circuit(function, &arms) {
            merge(function, index, condition, arms);
        } else if varies[condition.index()] && is_assignment(function, &arms) {
            let decided = push(function, index, Kind::Decide, &[condition], Type::Bool);
            merge(function, index, decided, arms);
        } else {
            continue;
        }
        changed = true;
    }
    function.remove_unreachable_blocks();
    changed
}

fn arm(function: &Function, flow: &Flow, edge: &Edge) -> Arm {
    let (index, block) = (edge.target.index(), &function.blocks[edge.target.index()]);
    match &block.terminator {
        Terminator::Jump(onward) if flow.incoming[index].len() == 1 && block.params.is_empty() => {
            Arm { block: Some(index), edge: onward.clone() }
        }
        _ => Arm { block: None, edge: edge.clone() },
    }
}

impl Arm {
    fn instructions<'f>(&self, function: &'f Function) -> &'f [Instruction] {
        self.block.map_or(&[], |index| &function.blocks[index].instructions)
    }
}

/// `a && b` or `a || b`. If `a` is undefined then so is the result, which is reported where it is used.
fn is_short_circuit(function: &Function, arms: &[Arm; 2]) -> bool {
    let is_cheap =
        |i: &Instruction| matches!(i.kind, Kind::Op(_) | Kind::Recall(_) | Kind::Poison(_));
    let is_short =
        |code: &[Instruction]| code.len() <= MOST_IN_CONDITION && code.iter().all(is_cheap);
    matches!(arms[0].edge.args[..], [only] if function.values.type_of(only) == Type::Bool)
        && arms.iter().any(|arm| arm.block.is_none())
        && arms.iter().all(|arm| is_short(arm.instructions(function)))
}

/// The arms must be harmless in the lanes that do not take them. A branch often guards a division or
/// an unset variable, and following such a value would cost the checker more than the branch does.
fn is_assignment(function: &Function, arms: &[Arm; 2]) -> bool {
    let is_set = |&value: &Value| function.values.source(value) != Source::Undefined;
    let is_harmless = |i: &Instruction| match i.kind {
        Kind::Op(Op::FAdd | Op::FSub | Op::FMul | Op::Fma) | Kind::Decide | Kind::Recall(_) => true,
        Kind::Op(Op::DAdd | Op::DSub | Op::DMul | Op::DFma) => true,
        Kind::Op(op) => op.cost().special == 0 && !op.can_leave_finite(),
        _ => false,
    };
    !arms[0].edge.args.is_empty()
        && arms.iter().all(|arm| {
            let code = arm.instructions(function);
            code.len() <= MOST_IN_ARM
                && code.iter().all(|i| is_harmless(i) && i.args.iter().all(is_set))
                && arm.edge.args.iter().all(is_set)
        })
}

fn merge(function: &mut Function, index: usize, condition: Value, arms: [Arm; 2]) {
    for (side, arm) in arms.iter().enumerate() {
        let code = arm.block.map(|block| std::mem::take(&mut function.blocks[block].instructions));
        for mut instruction in code.unwrap_or_default() {
            // An inner branch decides nothing in the lanes that would not have come to it.
            if instruction.kind == Kind::Decide {
                let mut logic =
                    |op, args: &[_]| push(function, index, Kind::Op(op), args, Type::Bool);
                let is_taken = if side == 0 { condition } else { logic(Op::BoolNot, &[condition]) };
                instruction.args[0] = logic(Op::BoolAnd, &[is_taken, instruction.args[0]]);
            }
            function.blocks[index].instructions.push(instruction);
        }
    }
    let [Arm { edge: yes, .. }, Arm { edge: no, .. }] = arms;
    let choose = |(&yes, &no): (&Value, &Value)| match function.values.type_of(yes) {
        _ if yes == no => yes,
        ty => push(function, index, Kind::Op(Op::select(ty)), &[condition, yes, no], ty),
    };
    let args = yes.args.iter().zip(&no.args).map(choose).collect();
    function.blocks[index].terminator = Terminator::Jump(Edge { target: yes.target, args });
}

/// Appends an instruction to a block, at the source of its branch.
fn push(function: &mut Function, block: usize, kind: Kind, args: &[Value], ty: Type) -> Value {
    let (result, block) = (function.values.computed(ty), &mut function.blocks[block]);
    let (args, results) = (args.into(), [result][..].into());
    block.instructions.push(Instruction { kind, args, results, word: block.word });
    result
}
